"""What figures need from a hypothesis's functions, as a small plain record."""

import inspect
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from bayescomp.analysis.measurement import Measurement, Outcome
from bayescomp.analysis.posterior import Posterior
from bayescomp.analysis.settings import Settings
from bayescomp.declare.batching import Values
from bayescomp.declare.evaluator import Evaluator
from bayescomp.declare.failures import Failures
from bayescomp.distributions import Bernoulli, Binomial, Categorical, Distribution, Poisson
from bayescomp.numerics import Array, weighted_quantiles

MOST_SCALARS = 200
MOST_DATA = 1000
_PRIOR_DRAWS = 8192
_LEVELS = ndtr(np.linspace(-3.6, 3.6, 61))
_BINS = 48


@dataclass(frozen=True, eq=False)
class Profile:
    """One scalar's prior and posterior, as the probability in each bin.

    The bins span the prior too, unless the posterior would then be too thin to see.

    Attributes:
        prior_range: The prior's central 95% interval.
        logarithmic: Whether the bins are even in the logarithm.
    """

    edges: Array
    prior: Array
    posterior: Array
    prior_range: tuple[float, float]
    logarithmic: bool


@dataclass(frozen=True, eq=False)
class FitBand:
    """A model's prediction at no more than `MOST_DATA` evenly spaced data.

    Attributes:
        size: The number of data in all.
        rows: Positions in the flattened data.
        band: The 2.5%, 50% and 97.5% posterior quantiles of the prediction, shape (3, rows).
        scatter: Half the central 68% range of each datum, at the best-fitting draw.
        covariates: Arrays as long as the data that the model reads, by their names in its code.
    """

    size: int
    rows: Array
    observed: Array
    band: Array
    scatter: Array
    covariates: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Sketch:
    """Profiles by scalar, named as in `Posterior.marginals`; and the fit, or why there is none."""

    profiles: dict[str, Profile]
    fit: FitBand | None = None
    no_fit: str = ""


def scalars(values: Values, posterior: Posterior) -> dict[str, Array]:
    """Return the columns of a batch by label, such as `theta[0]`."""
    return {
        f"{name}[{', '.join(map(str, index))}]" if shape else name: column
        for name, shape in posterior.shapes.items()
        for index, column in zip(
            np.ndindex(shape), values[name].reshape(len(values[name]), -1).T, strict=True
        )
    }


def _window(prior: Array, posterior: Array) -> tuple[float, float]:
    """Return the range to show, given the range of each."""
    low, high = min(prior[0], posterior[0]), max(prior[1], posterior[1])
    width = posterior[1] - posterior[0]
    if high - low > 4 * width > 0:
        low, high = max(low, posterior[0] - width / 3), min(high, posterior[1] + width / 3)
    return (low, high) if high > low else (low - 0.5, high + 0.5)


def _profile(prior: Array, posterior: Array, weights: Array) -> Profile:
    low, middle, high = np.quantile(prior, [0.025, 0.5, 0.975])
    ends = weighted_quantiles(posterior, weights, np.array([0.002, 0.998]))
    knots, discrete = np.quantile(prior, _LEVELS), posterior.dtype.kind == "i"
    # A log axis is for a prior that spans decades on both sides of its median, and is still felt.
    decades = knots[0] > 0 and 8 * low < middle < high / 8 and 0 < 30 * ends[0] < ends[1]
    logarithmic = bool(decades and not discrete)
    flat = knots[-1] - knots[0] < 1.3 * (high - low)
    reach = np.array([knots[0], knots[-1]] if flat else [low, high])
    if logarithmic:
        edges = np.exp(np.linspace(*_window(np.log(reach), np.log(ends)), _BINS + 1))
    else:
        edges = np.linspace(*_window(reach, ends), _BINS + 1)
    if discrete:
        step = np.ceil((edges[-1] - edges[0] + 1) / _BINS)
        edges = np.arange(np.floor(edges[0]), np.ceil(edges[-1]) + step + 1, step) - 0.5
    if len(np.unique(knots)) < len(knots) or discrete:
        shares = np.histogram(prior, edges)[0] / len(prior)
    else:  # interpolation stays smooth in a window that holds few of the draws
        warp = np.log if logarithmic else np.asarray
        shares = np.diff(np.interp(warp(edges), warp(knots), _LEVELS))
    bins = np.clip(np.searchsorted(edges, posterior, side="right"), 0, len(edges))
    found = np.bincount(bins - (posterior == edges[-1]), weights, len(edges) + 1)[1:-1]
    return Profile(edges, shares, found, (float(low), float(high)), logarithmic)


def _profiles(
    evaluator: Evaluator, posterior: Posterior, rng: np.random.Generator
) -> dict[str, Profile]:
    prior = evaluator.hypothesis.prior
    if not prior.dims:
        return {}
    z = ndtri(qmc.Sobol(prior.dims, seed=int(rng.integers(1 << 62))).random(_PRIOR_DRAWS) + 2**-31)
    if allowed := evaluator.target(prior, Failures()).allowed:
        z = z[allowed(z)]
    if len(z) < 100:  # a tight constraint leaves too few draws to show the prior
        return {}
    columns, found = scalars(posterior.values, posterior), {}
    for label, drawn in islice(scalars(prior.values(z), posterior).items(), MOST_SCALARS):
        found[label] = _profile(drawn[np.isfinite(drawn)], columns[label], posterior.weights)
    return found


def _at_rows(distribution: Distribution, shape: tuple[int, ...], rows: Array) -> Distribution:
    """Return the distribution of some of the data, so that a million cost no more than that."""
    cut: Any = {n: np.broadcast_to(a, shape).flat[rows] for n, a in distribution.arguments.items()}
    return replace(distribution, shape=None, **cut)


def _prediction(
    distribution: Distribution, shape: tuple[int, ...], rows: Array, score: float
) -> Array:
    """Return a quantile of each datum, by its normal score; for counts, 0 gives their mean."""
    if not distribution.nested and not distribution.event_dims:
        distribution = _at_rows(distribution, shape, rows)
        shape, rows = rows.shape, np.arange(len(rows))
    if score == 0 and isinstance(distribution, Poisson | Bernoulli | Binomial):
        return np.prod(list(distribution.arguments.values()), axis=0)  # the rate, p or n p
    if score and distribution.event_dims:  # a score would move all the components at once
        rng = np.random.default_rng(0)
        draws = [distribution.sample(rng, shape).flat[rows] for _ in range(100)]
        return np.quantile(draws, ndtr(score), axis=0)
    values = distribution.from_normal(np.full(distribution.normal_shape(shape), score))
    return np.broadcast_to(values, shape).flat[rows]


def _covariates(model: Any, data: Array, rows: Array) -> dict[str, Array]:
    """Return what the data might be plotted against."""
    if not inspect.isfunction(model):
        return {}
    seen = inspect.getclosurevars(model)
    defaults = {name: p.default for name, p in inspect.signature(model).parameters.items()}
    found = {}
    for name, value in {**seen.globals, **seen.nonlocals, **defaults}.items():
        if getattr(value, "shape", None) == data.shape:
            array = np.asarray(value)
            if array.dtype.kind in "fiu" and not np.array_equal(array, data):
                found[name] = array.flat[rows].astype(float)
    return dict(islice(sorted(found.items()), 8))


def _fit(evaluator: Evaluator, posterior: Posterior, rng: np.random.Generator) -> FitBand | str:
    """Return the fit, or why there is none."""
    model, caller = evaluator.data_model, evaluator.likelihood.caller
    if model is None:
        return "it was not declared with model= and observed="
    top = int(posterior.log_likelihood.argmax())
    best = caller.point(posterior.values, top)
    if not np.allclose(model.log_likelihood(best), posterior.log_likelihood[top], 1e-6, 1e-4):
        return "its data or code have changed since the run"
    if isinstance(model.distribution(best), Categorical):
        return "its data are categories"
    data = np.atleast_1d(model.observed)
    rows = np.linspace(0, data.size - 1, min(data.size, MOST_DATA)).round().astype(int)

    def at(row: int, score: float) -> Array:
        distribution = model.distribution(caller.point(posterior.values, row))
        return _prediction(distribution, data.shape, rows, score)

    count = min(max(20_000_000 // data.size, 60), 200) if posterior.shapes else 1
    curves = [at(row, 0.0) for row in posterior.rows(count, rng)]
    band = np.quantile(curves, [0.025, 0.5, 0.975], axis=0)
    covariates = _covariates(evaluator.hypothesis.model, data, rows)
    return FitBand(
        data.size, rows, data.flat[rows], band, (at(top, 1) - at(top, -1)) / 2, covariates
    )


def sketch(measurement: Measurement, outcome: Outcome, settings: Settings) -> Sketch:
    """Call a hypothesis's functions for all that figures will need.

    They may have been edited since the run, and their failure must not stop a report or a save.
    """
    evaluator, posterior = measurement.evaluator, outcome.posterior
    if outcome.fit == -np.inf:
        return Sketch({}, no_fit="the data are impossible under it")
    rng, profiles = settings.stream(outcome.name, "sketch"), {}
    try:
        with np.errstate(all="ignore"):
            profiles = _profiles(evaluator, posterior, rng)
            fit = _fit(evaluator, posterior, rng)
    except Exception as error:
        fit = f"its functions now raise {error!r:.100}"
    return Sketch(profiles, no_fit=fit) if isinstance(fit, str) else Sketch(profiles, fit)
