"""A problem in the forms that other samplers take: the unit cube (NumPy or JAX), or PyMC."""

import math
from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np
from scipy import special

from .catalogue.record import Array, Problem

# Finite, because UltraNest refuses -inf; every peer treats it as zero likelihood.
FLOOR = -1e100


def _quantiles(xp: Any, ndtri: Callable[..., Array]) -> dict[str, Callable[..., Array]]:
    def gamma(u: Array, shape: float, rate: float) -> Array:
        if xp is np:
            return special.gammaincinv(shape, u) / rate
        # JAX lacks this inverse; in these coordinates a table is good to about 1e-7.
        scores = np.linspace(-7, 7, 8001)
        table = np.log(special.gammaincinv(shape, special.ndtr(scores)))
        return xp.exp(xp.interp(ndtri(u), scores, table)) / rate

    def dirichlet(u: Array, alpha: Array) -> Array:
        if np.any(np.asarray(alpha) != 1):
            raise ValueError(f"Only the flat Dirichlet has a unit-cube form here, not {alpha}.")
        left = xp.cumprod(u ** (1 / np.arange(len(alpha) - 1, 0, -1)), axis=-1)
        one = xp.ones_like(u[..., :1])
        return -xp.diff(xp.concatenate([one, left, 0 * one], axis=-1), axis=-1)

    def spike_and_slab(u: Array, share: float, sd: float) -> Array:
        # The spike takes the middle of the interval, which keeps the map continuous.
        tail = xp.minimum(xp.minimum(u, 1 - u) / share, 0.5)
        return sd * xp.sign(0.5 - u) * ndtri(tail)

    return {
        "Uniform": lambda u, low, high: low + (high - low) * u,
        "LogUniform": lambda u, low, high: low * (high / low) ** u,
        "DiscreteUniform": lambda u, low, high: xp.floor(low + (high - low + 1) * u),
        "Normal": lambda u, mean, sd: mean + sd * ndtri(u),
        "HalfCauchy": lambda u, scale: scale * xp.tan(np.pi / 2 * u),
        "Gamma": gamma,
        "Dirichlet": dirichlet,
        "SpikeAndSlab": spike_and_slab,
    }


def _reader(problem: Problem, *, cube: bool) -> Callable[[Array], dict[str, Array]]:
    """Split a point or a batch into named parameters, shaped by the batch convention."""
    of_batch: dict[str, Any] = {}
    of_point: dict[str, Any] = {}
    start = 0
    for name, prior in problem.priors.items():
        simplex = prior.family == "Dirichlet"
        stop = start + prior.dimensions + (simplex and not cube)
        of_batch[name] = (..., slice(start, stop))
        of_point[name] = slice(start, stop) if prior.size or simplex else start
        start = stop

    def read(x: Array) -> dict[str, Array]:
        return {name: x[at] for name, at in (of_point if x.ndim == 1 else of_batch).items()}

    return read


def prior_transform(
    problem: Problem, xp: Any = np, ndtri: Callable[..., Array] = special.ndtri
) -> Callable[[Array], Array]:
    """Unit cube to parameter vector, for one point or a batch."""
    priors = problem.priors
    if all(prior.family == "Uniform" and not prior.parents for prior in priors.values()):
        # As a peer's user would write it: this runs once a call in point-by-point samplers.
        low, high = np.array([p.arguments for p in priors.values() for _ in range(p.dimensions)]).T
        width = high - low
        return lambda u: low + width * u

    quantiles = _quantiles(xp, ndtri)
    read = _reader(problem, cube=True)

    def transform(u: Array) -> Array:
        values = read(u)
        for name, prior in priors.items():
            values[name] = quantiles[prior.family](values[name], *prior.arguments_given(values))
        return xp.hstack(list(values.values()))

    return transform


def _constrained(problem: Problem, xp: Any) -> Callable[[Mapping[str, Array]], Array]:
    """ln L with the constraint folded in, and scaled so that the evidence is unchanged."""
    constraint, log_likelihood = problem.constraint, problem.log_likelihood
    if constraint is None:
        return lambda values: log_likelihood(**values, xp=xp)
    names = list(signature(constraint).parameters)

    def folded(values: Mapping[str, Array]) -> Array:
        inside = log_likelihood(**values, xp=xp) - math.log(problem.allowed_share)
        allowed = constraint(*[values[name] for name in names])
        return xp.where(allowed[..., 0] if allowed.ndim > inside.ndim else allowed, inside, -np.inf)

    return folded


def vector_log_likelihood(problem: Problem, xp: Any = np) -> Callable[[Array], Array]:
    """ln L of `prior_transform`'s output: a number for a point, shape (n,) for a batch."""
    read = _reader(problem, cube=False)
    evaluate = _constrained(problem, xp)

    def log_likelihood(x: Array) -> Array:
        value = evaluate(read(x))
        return value if x.ndim == 1 else value.reshape(-1)

    return log_likelihood


def periodic_axes(problem: Problem) -> list[int]:
    flags = [p.periodic for p in problem.priors.values() for _ in range(p.dimensions)]
    return [axis for axis, periodic in enumerate(flags) if periodic]


def pymc_model(problem: Problem) -> Any:
    """The priors as PyMC's own distributions, and the likelihood as a potential."""
    import pymc as pm
    import pytensor.tensor as pt

    def log_uniform(name: str, low: float, high: float, shape: int | None) -> Array:
        return pt.exp(pm.Uniform(name, math.log(low), math.log(high), shape=shape))

    def spike_and_slab(name: str, share: float, sd: float, shape: int | None) -> Array:
        slab = pm.Normal(name, 0, sd, shape=shape)
        return pm.Bernoulli(f"{name}_included", share, shape=shape) * slab

    composed = {"LogUniform": log_uniform, "SpikeAndSlab": spike_and_slab}
    with pm.Model() as model:
        values: dict[str, Array] = {}
        for name, prior in problem.priors.items():
            family: Any = composed.get(prior.family) or getattr(pm, prior.family)
            # PyMC 5 stores small integer literals as int8, which overflows.
            arguments = [
                np.float64(a) if isinstance(a, int | float) else a
                for a in prior.arguments_given(values)
            ]
            values[name] = family(name, *arguments, shape=prior.size)
        pm.Potential("log_likelihood", pt.maximum(_constrained(problem, pt)(values), FLOOR))
    return model
