"""What it means for a result to agree with a known value, and a model to try things on."""

import math
from pathlib import Path

import numpy as np
import pytest

import bayescomp as bc

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="no ../shared/data")


def assert_agrees(estimate, exact, exact_error=0.0):
    """Require agreement within four combined standard errors, and an error worth having."""
    error = math.hypot(estimate.error, exact_error)
    assert error < 0.06, f"{estimate} is too coarse to test"
    assert abs(estimate.value - exact) <= 4 * error + 1e-6, f"{estimate} misses {exact:.6f}"


def assert_calibrated(estimates, exact):
    """Require the misses of many runs to be the size of their stated errors."""
    pulls = np.array([(estimate.value - exact) / estimate.error for estimate in estimates])
    assert np.abs(pulls).max() < 4.5
    assert 0.5 < np.sqrt(np.mean(pulls**2)) < 1.5


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * math.log(2 * math.pi)


def one_datum(name="free", y=1.0, prior=None, **options):
    """One datum y ~ N(mu, 1). With mu ~ N(0, 1) and y = 1, ln Z = -1.515512."""
    priors = {"mu": bc.Normal(0, 1) if prior is None else prior}
    return bc.Hypothesis(name, priors, model=lambda mu: bc.Normal(mu, 1), observed=y, **options)
