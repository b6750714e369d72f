"""Tail probabilities from simulations, with their errors, or bounds where nothing got that far."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayescomp.numerics import Array, Estimate, effective_size

_CONFIDENCE = 0.95
_SMALLEST = 1e-300
_FEWEST = 3  # effective data sets behind a reweighted estimate


def sigmas(p: float, two_sided: bool = False) -> float:
    """Return the distance in standard deviations at which a Gaussian tail holds `p`."""
    return float(-special.ndtri(p / 2 if two_sided else p)) + 0.0


@dataclass(frozen=True)
class PValue(Estimate):
    """A tail probability. If `is_bound`, `value` is only an upper limit, at 95% confidence."""

    is_bound: bool = False

    @property
    def sigmas(self) -> float:
        """The one-sided Gaussian equivalent; a lower limit if `is_bound`."""
        return sigmas(self.value)

    @property
    def two_sided_sigmas(self) -> float:
        return sigmas(self.value, two_sided=True)

    def __str__(self) -> str:
        return f"< {self.value:.2g}" if self.is_bound else f"{self.value:.3g} ± {self.error:.2g}"


def _bound(value: float) -> PValue:
    value = max(value, _SMALLEST)
    return PValue(value, value / 3, is_bound=True)


def upper_limit(hits: int, count: int) -> float:
    """Return the Clopper-Pearson upper limit on a share."""
    return float(special.betaincinv(hits + 1, count - hits, _CONFIDENCE)) if hits < count else 1.0


def crossing_error(gaps: Array, errors: Array, weights: Array | float) -> float:
    """Return how much weight crosses a threshold when every value moves by its own error.

    Values from shared draws move together, so their errors are not taken to average out.
    """
    with np.errstate(all="ignore"):
        near = np.nan_to_num(np.exp(-0.5 * (gaps / errors) ** 2))
    return float((weights * near).sum() / math.sqrt(2 * math.pi))


def share(hits: Array, crossing: float = 0.0) -> Estimate:
    """Return the share of simulations that hit. Its error is never zero, even if none did."""
    count = len(hits)
    smoothed = (hits.sum() + 0.5) / (count + 1)
    return Estimate(hits.mean(), math.hypot(math.sqrt(smoothed * (1 - smoothed) / count), crossing))


def counted(gaps: Array, errors: Array) -> PValue:
    """Return the share of simulated values at or above a threshold, given their gaps from it."""
    hits, crossing = gaps >= 0, crossing_error(gaps, errors, 1 / len(gaps))
    if not hits.any():
        return _bound(min(upper_limit(0, len(gaps)) + 2 * crossing, 1))
    found = share(hits, crossing)
    return PValue(found.value, found.error)


def reweighted(gaps: Array, errors: Array, threshold: float, scale_error: float) -> PValue:
    """Return P(ln B >= threshold) under the null, from data simulated under both hypotheses.

    Rows 0 and 1 hold the null's data sets and the alternative's. Among them all, a data set is
    1 + B times as common as among the null's alone, so each counts 1 / (1 + B).
    """
    count, hits = gaps.shape[1], gaps >= 0
    logs = -np.logaddexp(0, gaps + threshold)
    scale = -float(np.logaddexp(0, threshold))
    relative = np.exp(np.minimum(logs - scale, 5)) / count
    weights = np.where(hits, relative, 0)
    if weights.max() < 1e-100 or effective_size(weights.ravel()) < _FEWEST:
        # No data set with ln B above t weighs more than e^-t, so band by band these are bounds.
        edges = np.array([0, 1, 2, 4, 8, 16])
        limits = [upper_limit(int((hits[1] & (gaps[1] < e)).sum()), count) for e in edges[1:]]
        shares = np.diff([0, *limits, upper_limit(int(hits[1].sum()), count)])
        return _bound(min(float(shares @ np.exp(-edges)) * math.exp(-max(threshold, -700)), 1))
    sampling = math.sqrt(count * weights.var(axis=1).sum())
    # Weights fall as ln B rises, which offsets what crosses the threshold; the larger is kept.
    own = float((weights * np.minimum(errors, 1)).sum())
    noise = max(crossing_error(gaps, errors, relative), own)
    error = math.hypot(sampling, noise, scale_error * weights.sum())
    value = float(weights.sum()) * math.exp(scale)
    return PValue(min(value, 1), error * math.exp(scale)) if value > _SMALLEST else _bound(value)
