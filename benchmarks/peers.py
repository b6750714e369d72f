"""How each sampler is run: its defaults, and the fastest form of the problem that it accepts."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .catalogue.record import Array, Problem
from .forms import FLOOR, periodic_axes, prior_transform, pymc_model, vector_log_likelihood

# From this many dimensions on, dynesty's default is a chain, and UltraNest's docs advise one.
CHAIN_DIMENSIONS = 10


@dataclass(frozen=True)
class Answer:
    """`sampling_seconds` is the CPU time without compiling, for samplers that compile."""

    log_evidence: float
    stated_error: float | None
    calls: int
    sampling_seconds: float | None = None


@dataclass(frozen=True)
class Sampler:
    """`imports` are loaded before the clock starts. `time_limit` is in CPU seconds.

    `fallback` names the sampler to try where this one's rejection sampling stalls.
    """

    run: Callable[[Problem, int], Answer]
    distribution: str
    imports: tuple[str, ...]
    time_limit: int = 120
    fallback: str | None = None


def run_bayescomp(problem: Problem, seed: int, **options: Any) -> Answer:
    import bayescomp as bc

    result = bc.evidence(problem.hypothesis(**options), seed=seed, progress=False)
    return Answer(result.log_evidence.value, result.log_evidence.error, int(result.calls))


def run_dynesty(problem: Problem, seed: int, sample: str = "auto") -> Answer:
    """dynesty takes one point at a time only."""
    import dynesty

    log_likelihood = vector_log_likelihood(problem)
    sampler = dynesty.NestedSampler(
        lambda x: float(log_likelihood(x)),
        prior_transform(problem),
        problem.dimensions,
        sample=sample,
        periodic=periodic_axes(problem) or None,
        rstate=np.random.default_rng(seed),
    )
    sampler.run_nested(print_progress=False)
    results = sampler.results
    return Answer(results.logz[-1], results.logzerr[-1], int(sampler.ncall))


def run_nautilus(problem: Problem, seed: int) -> Answer:
    import nautilus

    periodic = periodic_axes(problem)
    sampler = nautilus.Sampler(
        prior_transform(problem),
        vector_log_likelihood(problem),
        n_dim=problem.dimensions,
        periodic=np.array(periodic) if periodic else None,
        vectorized=True,
        seed=seed,
    )
    # Its docs ask for this wherever the evidence must be unbiased.
    sampler.run(discard_exploration=True)
    return Answer(sampler.log_z, sampler.n_eff**-0.5, int(sampler.n_like))


def run_ultranest(problem: Problem, seed: int, *, chain: bool = False) -> Answer:
    import ultranest
    from ultranest import popstepsampler

    np.random.seed(seed)  # noqa: NPY002 (UltraNest draws from the global stream)
    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    log_likelihood, transform = vector_log_likelihood(problem), prior_transform(problem)
    d, periodic = problem.dimensions, periodic_axes(problem)
    names = [f"x{axis}" for axis in range(transform(np.full(d, 0.5)).size)]

    def sloped_floor(x: Array) -> Array:
        # Its docs advise a slope, since it handles a flat floor by adding live points.
        value = log_likelihood(x)
        return np.where(value > FLOOR, value, FLOOR * (1 + np.abs(x).sum(axis=-1)))

    sampler = ultranest.ReactiveNestedSampler(
        names[:d],
        sloped_floor,
        transform,
        derived_param_names=names[d:],
        wrapped_params=[axis in periodic for axis in range(d)],
        vectorized=True,
    )
    if chain or d >= CHAIN_DIMENSIONS:
        sampler.stepsampler = popstepsampler.PopulationSimpleSliceSampler(
            popsize=100,
            nsteps=2 * d,
            generate_direction=popstepsampler.generate_mixture_random_direction,
        )
    result = sampler.run(show_status=False, viz_callback=False)
    return Answer(result["logz"], result["logzerr"], int(result["ncall"]))


def run_blackjax(problem: Problem, seed: int) -> Answer:
    """Nested slice sampling on the unit cube: 1000 live points, a tenth replaced each step."""
    import blackjax
    import jax
    import jax.numpy as jnp
    from blackjax.ns.utils import finalise, log_weights

    jax.config.update("jax_enable_x64", True)
    live, d = 1000, problem.dimensions
    transform = prior_transform(problem, jnp, jax.scipy.special.ndtri)
    log_likelihood = vector_log_likelihood(problem, jnp)
    algorithm = blackjax.nss(
        lambda u: jnp.where(jnp.all((u > 0) & (u < 1)), 0.0, -jnp.inf),
        # A slope under the floor, since tied points would bias the volumes.
        lambda u: jnp.fmax(log_likelihood(transform(u)), FLOOR * (2 + u[0])),
        num_inner_steps=max(5, 2 * d),
        num_delete=live // 10,
    )

    def advance(key: Array, state: Any) -> tuple[Array, Any, Any]:
        key, subkey = jax.random.split(key)
        return key, *algorithm.step(subkey, state)

    key = jax.random.key(seed)
    state = jax.jit(algorithm.init)(np.random.default_rng(seed).random((live, d)))
    step = jax.jit(advance)
    jax.block_until_ready(step(*step(key, state)[:2]))  # compile; both results are dropped
    start = time.process_time()
    dead = []
    while not float(state.integrator.logZ_live) - float(state.integrator.logZ) < -3:
        key, state, info = step(key, state)
        dead.append(info)
    sampling_seconds = time.process_time() - start

    # Joined in NumPy: compiling a concatenation of hundreds of arrays would take seconds.
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *dead)
    run = finalise(state, [joined], update_info=False)
    log_z = logsumexp(np.asarray(log_weights(key, run)), axis=0)
    # Each slice also tries its two ends. Calls wasted in finished lanes of a batch are left out.
    moves = joined.update_info
    calls = live + int((moves.num_expansions + moves.num_shrink + 2).sum())
    return Answer(log_z.mean(), log_z.std(), calls, sampling_seconds)


def run_pymc(problem: Problem, seed: int) -> Answer:
    """Sequential Monte Carlo: two chains of 2000, in turn. It states no error."""
    import pymc as pm
    from pymc.smc.kernels import IMH

    draws, chains = 2000, 2
    stages: list[tuple[int, float]] = []
    log_z: list[float] = []

    class Metered(IMH):
        def step(self) -> Any:
            start = time.process_time()
            statistics = super().step()
            stages.append((self.n_steps * draws, time.process_time() - start))
            if self.beta == 1:
                log_z.append(self.log_marginal_likelihood)
            return statistics

    pm.sample_smc(
        draws,
        Metered,
        model=pymc_model(problem),
        chains=chains,
        cores=1,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
    calls, seconds = np.sum(stages, axis=0)
    return Answer(logsumexp(log_z) - math.log(chains), None, int(calls) + chains * draws, seconds)


_BAYESCOMP = ("bayescomp:Hypothesis", "bayescomp:Uniform", "bayescomp:evidence")  # lazy names
_ULTRANEST = ("ultranest", "ultranest.popstepsampler")

SAMPLERS = {
    "bayescomp": Sampler(run_bayescomp, "bayescomp", _BAYESCOMP, 900),
    "bayescomp-pointwise": Sampler(
        partial(run_bayescomp, vectorized=False), "bayescomp", _BAYESCOMP, 900
    ),
    "dynesty": Sampler(run_dynesty, "dynesty", ("dynesty",), fallback="dynesty-rwalk"),
    "dynesty-rwalk": Sampler(partial(run_dynesty, sample="rwalk"), "dynesty", ("dynesty",)),
    "ultranest": Sampler(run_ultranest, "ultranest", _ULTRANEST, fallback="ultranest-slice"),
    "ultranest-slice": Sampler(partial(run_ultranest, chain=True), "ultranest", _ULTRANEST),
    "blackjax": Sampler(run_blackjax, "blackjax", ("blackjax",)),
    "pymc": Sampler(run_pymc, "pymc", ("pymc", "arviz")),
    "nautilus": Sampler(run_nautilus, "nautilus-sampler", ("nautilus",), 600),
}
