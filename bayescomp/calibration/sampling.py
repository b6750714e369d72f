"""The sampling distribution of a Bayes factor, as a plain record."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import special

from bayescomp.calibration.records import position
from bayescomp.calibration.tails import PValue, counted, crossing_error, reweighted, share
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array, Estimate

_COMMON = 0.25  # above this share, counting does as well as reweighting
_IMPLAUSIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Simulations:
    """Bayes factors of data simulated under one hypothesis.

    Attributes:
        source: Where the parameters came from, in words.
        log_factors: ln B of data set i for hypothesis j over k at [i, j, k]; `errors` match.
        log_possible: Log of the share of parameter draws under which any data are possible.
        unreliable: How many data sets have an evidence that failed its checks.
    """

    source: str
    from_prior: bool
    log_factors: Array
    errors: Array
    log_possible: Estimate
    unreliable: int = 0


@dataclass(frozen=True)
class Rates:
    """How often the evidence points to the true hypothesis, to neither, or to its rival."""

    power: Estimate
    inconclusive: Estimate
    misleading: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Sampling:
    """What the Bayes factors would be for other data from each hypothesis.

    Attributes:
        observed: ln B of the real data for hypothesis j over k at [j, k].
        simulations: By the name of the hypothesis that made the data.
        separate_runs: How many evidences needed a run of their own, beyond the shared draws.
    """

    names: tuple[str, ...]
    seed: int
    tolerance: float
    observed: Array
    observed_errors: Array
    simulations: Mapping[str, Simulations]
    separate_runs: int = 0

    @property
    def n(self) -> int:
        """Data sets simulated under each hypothesis."""
        return len(self.simulations[self.names[0]].log_factors)

    def _pair(self, a: str, b: str) -> tuple[int, int]:
        pair = position(a, self.names), position(b, self.names)
        if a == b:
            raise DeclarationError(f"both names are {a!r}. Name two different hypotheses.")
        return pair

    def _under(self, true: str) -> Simulations:
        return self.simulations[self.names[position(true, self.names)]]

    def observed_log_bayes_factor(self, a: str, b: str) -> Estimate:
        """Return ln B of the real data for `a` over `b`."""
        pair = self._pair(a, b)
        return Estimate(self.observed[pair], self.observed_errors[pair])

    def log_bayes_factors(self, a: str, b: str, *, true: str) -> Array:
        """Return ln B for `a` over `b` in each data set that was simulated under `true`."""
        return self._under(true).log_factors[:, *self._pair(a, b)].copy()

    def errors(self, a: str, b: str, *, true: str) -> Array:
        """Return the error of each of `log_bayes_factors`."""
        return self._under(true).errors[:, *self._pair(a, b)].copy()

    def rates(self, true: str, rival: str, threshold: float = 10) -> Rates:
        """Return how often B reaches `threshold` for `true`, for `rival`, or for neither."""
        if not isinstance(threshold, Real) or not 1 <= float(threshold) < math.inf:
            raise DeclarationError(
                f"threshold is {threshold!r}. It is a Bayes factor, not its logarithm, and must be "
                "at least 1."
            )
        logs, limit = self.log_bayes_factors(true, rival, true=true), math.log(threshold)
        errors, each = self.errors(true, rival, true=true), 1 / self.n
        right = logs >= limit
        wrong = (logs <= -limit) & ~right
        above, below = (crossing_error(logs - edge, errors, each) for edge in (limit, -limit))
        neither = share(~right & ~wrong, math.hypot(above, below) if limit else 0)
        return Rates(share(right, above), neither, share(wrong, below))

    def _gaps(self, a: str, b: str, true: str) -> tuple[Array, Array]:
        """Return how far each ln B lies above the observed one, and the error of that gap."""
        pair, logs = self._pair(a, b), self.log_bayes_factors(a, b, true=true)
        tied = logs == self.observed[pair]
        errors = np.hypot(self.errors(a, b, true=true), self.observed_errors[pair])
        with np.errstate(invalid="ignore"):
            gaps = np.where(np.isnan(logs), -np.inf, logs - self.observed[pair])
        return np.where(tied, 0, gaps), np.where(tied, 0, errors)

    def p_value(self, a: str, b: str) -> PValue:
        """Return the probability, when `b` is true, of a ln B for `a` at least as large as seen.

        If both were simulated from their priors, data from `a` are reweighted to reach small
        values. If no simulation got that far, the result is an upper bound.
        """
        observed = float(self.observed[self._pair(a, b)])
        if math.isnan(observed):
            raise DeclarationError(f"the data are impossible under both {a!r} and {b!r}.")
        if observed == math.inf:
            return PValue(0, 0)
        gaps, errors = self._gaps(a, b, b)
        direct, null, rival = counted(gaps, errors), self.simulations[b], self.simulations[a]
        hits = int((gaps >= 0).sum())
        if not (null.from_prior and rival.from_prior) or hits > _COMMON * self.n:
            return direct
        # Simulations leave out the part of a prior that allows no data; evidences do not.
        shift = null.log_possible - rival.log_possible
        both = np.stack([(gaps, errors), self._gaps(a, b, a)], axis=1)
        found = reweighted(both[0], both[1], observed + shift.value, shift.error)
        if found.is_bound:
            return found if direct.is_bound and found.value < direct.value else direct
        # Reweighting trusts the likelihoods' constants, which counting does not need.
        low, high = np.clip(found.value + np.array([-3, 3]) * found.error, 0, 1)
        chance = min(special.bdtr(hits, self.n, low), special.bdtrc(hits - 1, self.n, high))
        return found if chance > _IMPLAUSIBLE else direct
