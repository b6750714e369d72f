"""Helpers for the tests of PyMC models."""

import warnings

import numpy as np

import bayescomp as bc
from bayescomp.declare.evaluator import Evaluator

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version
    import pymc as pm
    import pytensor

OLD_PYMC = pm.__version__.startswith("5.")
# PyTensor's own Python backend is the reference, and needs no compiler.
PYTHON = pytensor.compile.Mode("py", "fast_compile")


def no_compiler():
    return pytensor.config.change_flags(cxx="", mode=PYTHON)


def read(build, name="model", **options):
    """Return the hypothesis of the model that a function declares."""
    with no_compiler(), pm.Model() as model:
        build()
    return bc.Hypothesis.from_pymc(name, model, **options)


def prior_draws(hypothesis, count, seed=0):
    z = np.random.default_rng(seed).standard_normal((count, hypothesis.prior.dims))
    return z, hypothesis.prior.values(z)


def batch_log_likelihood(hypothesis, values, count):
    """Return ln L of a batch, and require that it did go as a batch."""
    likelihood = Evaluator(hypothesis).likelihood
    found = likelihood(values, count)
    assert likelihood.slow_reason is None
    return found
