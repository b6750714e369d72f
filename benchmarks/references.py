"""Compute the reference evidences that have no closed form, with no help from bayescomp.

    python -m benchmarks.references

Randomised quasi-Monte Carlo importance sampling in the unit cube. The parameters that the data
pin down are drawn from a Student t about the best fit; a peak's own parameters are drawn from
their prior, so no mode can be missed. The error is the scatter of independent replicates.
"""

import argparse
import json
import math

import numpy as np
from scipy import optimize, stats
from scipy.special import logsumexp, ndtri

from .catalogue.record import Array, Problem
from .catalogue.sampled import PATH
from .forms import prior_transform, vector_log_likelihood
from .problems import select

# How many leading parameters the data pin down.
PINNED = {
    "bump-hunt": 4,
    "bump-hunt-background": 4,
    "diphoton-background": 3,
    "diphoton-signal": 3,
    "desi-lcdm": 2,
    "desi-w0wa": 2,
}
TAIL = 5  # the proposal's degrees of freedom
BATCH = 2**13
REPLICATES = 16

# The pinned parameters' mean, as coefficients of `_features`, and their Cholesky factor.
Proposal = tuple[Array, Array]


def _features(free: Array) -> Array:
    """A quadratic in the free parameters, so that the pinned ones can follow them."""
    padded = np.column_stack([np.ones(len(free)), free])
    rows, columns = np.triu_indices(padded.shape[1])
    return padded[:, rows] * padded[:, columns]


def _log_likelihood(problem: Problem, u: Array) -> Array:
    inside = np.all((u > 0) & (u < 1), axis=1)
    values = np.full(len(u), -np.inf)
    values[inside] = vector_log_likelihood(problem)(prior_transform(problem)(u[inside]))
    return values


def _draw(problem: Problem, proposal: Proposal, sobol: stats.qmc.Sobol) -> tuple[Array, Array]:
    """A batch of points in the cube, with their log weights."""
    coefficients, factor = proposal
    k = len(factor)
    q = sobol.random(BATCH)
    t = ndtri(q[:, :k]) / np.sqrt(stats.chi2.ppf(q[:, -1:], TAIL) / TAIL)
    free = q[:, k:-1]
    u = np.hstack([_features(free) @ coefficients + t @ factor.T, free])
    log_q = stats.multivariate_t(np.zeros(k), df=TAIL).logpdf(t) - np.log(np.diag(factor)).sum()
    return u, _log_likelihood(problem, u) - log_q


def _sobol(problem: Problem, random: np.random.Generator) -> stats.qmc.Sobol:
    return stats.qmc.Sobol(problem.dimensions + 1, bits=52, seed=random)


def _adapt(problem: Problem, random: np.random.Generator) -> Proposal:
    """Start broad at the best fit, then refit to tempered weights until they settle."""
    k, d = PINNED[problem.name], problem.dimensions
    best = optimize.differential_evolution(
        lambda u: np.minimum(-_log_likelihood(problem, u.T), 1e100),
        [(0, 1)] * d,
        tol=1e-4,
        seed=random,
        polish=False,
        vectorized=True,
        updating="deferred",
    ).x
    coefficients = np.zeros((_features(best[None, k:]).size, k))
    coefficients[0] = best[:k]
    proposal = coefficients, 0.02 * np.eye(k)
    sobol = _sobol(problem, random)
    for _ in range(25):
        batches = [_draw(problem, proposal, sobol) for _ in range(4)]
        u, log_weights = map(np.concatenate, zip(*batches, strict=True))
        weights = np.exp(log_weights - log_weights.max())
        while weights.sum() ** 2 < 200 * (weights**2).sum():
            log_weights /= 2
            weights = np.exp(log_weights - log_weights.max())
        root = np.sqrt(weights / weights.sum())[:, None]
        design, target = root * _features(u[:, k:]), root * u[:, :k]
        coefficients = np.linalg.lstsq(design, target, rcond=None)[0]
        residuals = target - design @ coefficients
        proposal = coefficients, 1.2 * np.linalg.cholesky(residuals.T @ residuals)
    return proposal


def estimate(problem: Problem, batches: int, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    proposal = _adapt(problem, random)
    replicates = []
    for _ in range(REPLICATES):
        sobol = _sobol(problem, random)
        sums = [logsumexp(_draw(problem, proposal, sobol)[1]) for _ in range(batches)]
        replicates.append(logsumexp(sums) - math.log(batches * BATCH))
    return {
        "log_evidence": round(float(logsumexp(replicates)) - math.log(REPLICATES), 6),
        "error": float(f"{stats.sem(replicates):.2g}"),
        "draws": REPLICATES * batches * BATCH,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.references", description=__doc__)
    parser.add_argument("--batches", type=int, default=64, help="a replicate (default: 64)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", action="store_true", help=f"store the values in {PATH.name}")
    parser.add_argument("problems", nargs="*", default=list(PINNED))
    arguments = parser.parse_args()
    stored = json.loads(PATH.read_text())
    for problem in select(arguments.problems):
        entry = estimate(problem, arguments.batches, arguments.seed)
        print(f"{problem.name}: {entry}; stored {problem.log_evidence}", flush=True)
        stored[problem.name] = entry
    if arguments.write:
        PATH.write_text(json.dumps(stored, indent=2) + "\n")


if __name__ == "__main__":
    main()
