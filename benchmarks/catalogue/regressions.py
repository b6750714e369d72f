"""Everyday fits to simulated data: a period search, many groups and many coefficients."""

import itertools
import math
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from .densities import LOG_ROOT_TWO_PI, log_integral, log_normal, log_normal_mass
from .record import Array, Prior, Problem, uniform
from .standard import hierarchy


def sinusoid(label: str, true_amplitude: float) -> Problem:
    """100 uneven observations in unit noise, searched over about 1500 independent frequencies."""
    random = np.random.RandomState(0)
    times = np.sort(random.uniform(0, 1000, 100))
    low, high, loudest = 0.01, 1.5, 5

    def wave(frequency: Array, amplitude: Array, phase: Array, xp: Any = np) -> Array:
        return amplitude * xp.cos(2 * np.pi * frequency * times + phase)

    data = wave(0.7312, true_amplitude, 1.0) + random.standard_normal(times.size)

    def log_likelihood(frequency: Array, amplitude: Array, phase: Array, xp: Any = np) -> Array:
        return log_normal(data, wave(frequency, amplitude, phase, xp), 1.0).sum(axis=-1)

    def given_frequency(frequency: Array) -> Array:
        # ln L = noise + A overlap - A² norm² / 2, so the amplitude integrates in closed form.
        turns = np.exp(2j * np.pi * frequency[:, None] * times)
        phases = np.exp(2j * np.pi * np.arange(128) / 128)
        overlap = np.outer(turns @ data, phases).real
        norm = np.sqrt((times.size + np.outer((turns**2).sum(axis=1), phases**2).real) / 2)
        snr = overlap / norm
        terms = snr**2 / 2 + log_normal_mass(-snr, loudest * norm - snr) - np.log(loudest * norm)
        return logsumexp(terms, axis=1) + LOG_ROOT_TWO_PI - math.log(phases.size)

    def reference() -> float:
        ratio = log_integral(given_frequency, low, high, panels=6000) - math.log(high - low)
        return ratio + log_normal(data, 0, 1.0).sum()

    priors = {
        "frequency": uniform(low, high),
        "amplitude": uniform(0, loudest),
        "phase": Prior("Uniform", (0, 2 * np.pi), periodic=True),
    }
    return Problem(f"sinusoid-{label}", priors, log_likelihood, reference)


def well_measured_groups() -> Problem:
    """Thirty groups, each known far better than their spread: hard once non-centred."""
    random = np.random.RandomState(30)
    errors = random.uniform(0.1, 0.4, 30)
    effects = random.normal(random.normal(2, 3, 30), errors)
    return hierarchy("hierarchy-30", effects, errors, centred=True)


def _predictors(random: np.random.RandomState, count: int, rows: int, correlation: float) -> Array:
    lags = np.abs(np.arange(count)[:, None] - np.arange(count))
    return np.linalg.cholesky(correlation**lags) @ random.standard_normal((count, rows))


def unknown_noise() -> Problem:
    """Thirty correlated coefficients from 100 points, with a noise level to be found."""
    random = np.random.RandomState(31)
    design = _predictors(random, 30, 100, 0.7)
    data = random.normal(random.standard_normal(30) @ design, 0.5)

    def log_likelihood(beta: Array, sigma: Array, xp: Any = np) -> Array:
        return log_normal(data, beta @ design, sigma, xp).sum(axis=-1)

    def reference() -> float:
        variances, axes = np.linalg.eigh(4 * design.T @ design)

        def over_beta(log_sigma: Array) -> Array:
            sd = np.sqrt(variances + np.exp(2 * log_sigma[:, None]))
            return log_normal(data @ axes, 0, sd).sum(axis=-1)

        return log_integral(over_beta, math.log(0.01), math.log(10)) - math.log(math.log(1000))

    priors = {"beta": Prior("Normal", (0, 2), 30), "sigma": Prior("LogUniform", (0.01, 10))}
    return Problem("regression-30", priors, log_likelihood, reference)


def variable_selection() -> Problem:
    """Twelve correlated predictors, each exactly zero with prior probability 0.7."""
    random = np.random.RandomState(12)
    design = _predictors(random, 12, 60, 0.8)
    data = random.normal(np.array([1.5, 0, 0, -0.8, 0, 0, 0, 0.35, 0, 0, 0.2, 0]) @ design)
    share, slab = 0.3, 2.0

    def log_likelihood(beta: Array, xp: Any = np) -> Array:
        return log_normal(data, beta @ design, 1.0).sum(axis=-1)

    def given_subset(included: Array) -> float:
        used = slab * design[included]
        precision, pull = np.eye(len(used)) + used @ used.T, used @ data
        gain = (pull @ np.linalg.solve(precision, pull) - np.linalg.slogdet(precision)[1]) / 2
        return gain + stats.bernoulli.logpmf(included, share).sum()

    def reference() -> float:
        subsets = np.array(list(itertools.product([False, True], repeat=len(design))))
        return logsumexp([given_subset(s) for s in subsets]) + log_normal(data, 0, 1.0).sum()

    priors = {"beta": Prior("SpikeAndSlab", (share, slab), len(design))}
    return Problem("spike-and-slab-12", priors, log_likelihood, reference)
