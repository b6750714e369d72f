"""Makes a small result that holds every kind of record.

`python -m tests.saved_example PATH` writes it. The files in tests/saved are promises to users:
add one for each release that changes what is stored, and never replace one.
"""

import sys
from dataclasses import replace

from scipy import stats

import bayescomp as bc
from bayescomp.declare.calling import rows_of
from bayescomp.front.loading import remains_of
from bayescomp.reports.arviz_export import extras_of
from bayescomp.storage import netcdf
from bayescomp.storage.remains import SavedComparison

DATA = [0.8, 1.9, 0.3, 1.4]
PRIORS = (
    bc.Bernoulli(0.3), bc.Beta(2, 3), bc.Binomial(5, 0.3), bc.Categorical([0.2, 0.8]),
    bc.Cauchy(1, 2), bc.Dirichlet([1, 2, 3]), bc.DiscreteUniform(1, 4), bc.Exponential(2),
    bc.Gamma(2, 3), bc.HalfCauchy(2), bc.HalfNormal(2, limits=(0, None)), bc.InverseGamma(2, 3),
    bc.LogNormal(1, 2), bc.LogUniform(1, 2), bc.Mixture([0, bc.Normal(0, 1)], [0.3, 0.7]),
    bc.MultivariateNormal([0, 1], [[2, 1], [1, 2]]), bc.Normal(1, 2, shape=3), bc.Poisson(2),
    bc.StudentT(3, 1, 2), bc.Truncated(stats.laplace(1, scale=2), 0),
    bc.Uniform(0, 6, periodic=True),
)  # fmt: skip
_DRAWS = 400


def model(mu):
    return bc.Normal(mu, 1)


def analysed():
    """Return a comparison on which every analysis has been run."""
    null = bc.Hypothesis("null", {"mu": 0}, model=model, observed=DATA)
    shifted = bc.Hypothesis("shifted", {"mu": bc.Uniform(0, 1.2)}, model=model, observed=DATA)
    result = bc.compare([null, shifted], seed=1, tolerance=0.05)
    result.sweep(lambda top: {"mu": bc.Uniform(0, top)}, [1, 2], only="shifted")
    result.grid(lambda a, b: {"mu": bc.Uniform(a, b)}, [0, 0.5], [1, 2], only="shifted")
    result.odds_curve()
    result.ratio_curve("mu", [0.5, 1.0, 3.0])
    result.calibrate(20, 1)
    result.self_test(10, 1)
    result.significance(n=20, seed=1)
    result.sequential([2, 4], seed=1)
    result.intervals()
    result.average(10, 1)
    result.predict(n=10, seed=1)
    return result


def _thinned(evidence):
    posterior, rows = evidence.outcome.posterior, slice(_DRAWS)
    posterior = replace(
        posterior,
        values=rows_of(posterior.values, rows),
        weights=posterior.weights[rows] / posterior.weights[rows].sum(),
        log_likelihood=posterior.log_likelihood[rows],
    )
    outcome, remains = replace(evidence.outcome, posterior=posterior), remains_of(evidence)
    extras = extras_of(evidence.live(), outcome, evidence.settings, 8)
    basis = replace(remains.basis, outcome=outcome)
    return replace(remains, outcome=outcome, basis=basis, extras=extras)


def write(path):
    result = analysed()
    evidences = tuple(map(_thinned, result.evidences.values()))
    standing = replace(result.standing, outcomes={})
    saved = SavedComparison(evidences, standing, result.findings, tuple(result.analyses))
    netcdf.write(path, saved, map(type, [result.findings, *result.analyses]))


if __name__ == "__main__":
    write(sys.argv[1])
