"""Calibration, sequences and updates of PyMC models."""

import numpy as np
import pymc as pm
from scipy import stats

import bayescomp as bc

from .known import assert_agrees, log_normal
from .test_calibration import assert_share, compared
from .test_sequential import Y, exact


def models(y, split=False):
    for name in ("zero", "free"):
        with pm.Model() as model:
            mu = pm.Normal("mu", 0, 1) if name == "free" else 0.0
            for k, part in enumerate(np.array_split(y, 1 + split)):
                pm.Normal(f"y{k}", mu, 1, observed=part)
        yield bc.Hypothesis.from_pymc(name, model)


def log_factor(y):
    return exact(y) - log_normal(y, 0, 1).sum()


def test_one_observed_variable():
    y = Y[:6]
    result, p = compared(*models(y)), 2 * stats.norm.sf(abs(y.sum()) / 6**0.5)
    assert_share(result.calibrate(400).p_value("free", "zero"), p)
    assert abs(result.significance(n=0).local_p_value - p) < 0.002
    assert_agrees(result.sequential().log_bayes_factors("free", "zero")[2], log_factor(y[:3]))
    step = result.update(list(models(Y[6:])))
    assert_agrees(step.joint.log_bayes_factor("free", "zero"), log_factor(Y))
    assert result.predict(n=50).values.shape == (50, 6)


def test_several_observed_variables():
    y = Y[:4]
    found = compared(*models(y, split=True)).calibrate(100)
    assert_share(found.p_value("free", "zero"), 2 * stats.norm.sf(abs(y.sum()) / 2))
