"""Published data sets, with the readers and the physics of the case studies.

All but the coal table are read from the folder that `BAYESCOMP_DATA` names, which
`python models/_downloads.py` fills.
"""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp

from models import _desi, _diphoton, _pine

from ..environment import CHECKOUT
from .densities import LOG_ROOT_TWO_PI, log_normal, poisson_likelihood
from .record import Array, Prior, Problem, uniform
from .sampled import sampled_reference


class MissingDataError(FileNotFoundError):
    """A problem's data file is not on this machine."""


def _data_file(name: str) -> Path:
    folder = os.environ.get("BAYESCOMP_DATA") or CHECKOUT.parent / "shared" / "data" / "downloads"
    path = Path(folder) / name
    if not path.is_file():
        raise MissingDataError(f"{name} is not in {folder}; set BAYESCOMP_DATA to its folder")
    return path


def radiata(model: int) -> Problem:
    """Strength of radiata pine against density (1) or resin-adjusted density (2).

    Data of Williams (1959), with the priors of Friel & Wyse (2012).
    """
    strength, *densities = _pine.read_pine(_data_file("radiata_friel_data.csv"))
    density = densities[model - 1]
    priors = {
        "tau": Prior("Gamma", (3, 180000)),
        "alpha": Prior("Normal", (3000, lambda tau: (0.06 * tau) ** -0.5)),
        "beta": Prior("Normal", (185, lambda tau: (6 * tau) ** -0.5)),
    }

    def log_likelihood(tau: Array, alpha: Array, beta: Array, xp: Any = np) -> Array:
        return log_normal(strength, alpha + beta * density, tau**-0.5, xp).sum(axis=-1)

    def reference() -> float:
        shape = np.eye(len(strength)) + 1 / 0.06 + np.outer(density, density) / 6
        return stats.multivariate_t(3000 + 185 * density, shape * 180000 / 3, df=6).logpdf(strength)

    return Problem(f"radiata-{model}", priors, log_likelihood, reference)


def diphoton(*, signal: bool) -> Problem:
    """ATLAS's 2015 diphoton spectrum, as digitised by Kavanagh (arXiv:1601.07330)."""
    spectrum = _diphoton.Spectrum(_data_file("ATLASdata.txt"))
    smooth, poisson = spectrum.background, poisson_likelihood(spectrum.counts)

    def background_only(log10_n: Array, a: Array, b: Array, xp: Any = np) -> Array:
        return poisson(smooth(log10_n, a, b, xp), xp)

    def with_resonance(
        log10_n: Array,
        a: Array,
        b: Array,
        mass: Array,
        alpha: Array,
        log10_events: Array,
        xp: Any = np,
    ) -> Array:
        peak = 10.0**log10_events * spectrum.resonance(mass, alpha, xp)
        return poisson(smooth(log10_n, a, b, xp) + peak, xp)

    priors = dict.fromkeys(("log10_n", "a", "b"), uniform(-25, 25))
    if not signal:
        name = "diphoton-background"
        return Problem(name, priors, background_only, *sampled_reference(name))
    priors.update(mass=uniform(700, 800), alpha=uniform(0.01, 0.1), log10_events=uniform(-2, 2))
    return Problem("diphoton-signal", priors, with_resonance, *sampled_reference("diphoton-signal"))


def desi(*, evolving: bool) -> Problem:
    """DESI DR2 BAO distances (arXiv:2503.14738) in a flat universe without radiation."""
    survey = _desi.Survey(*map(_data_file, _desi.FILES))
    factor = np.linalg.cholesky(survey.covariance)
    whiten = np.linalg.inv(factor).T
    constant = np.log(np.diag(factor)).sum() + len(factor) * LOG_ROOT_TWO_PI

    def fit(omega_m: Array, h_rd: Array, dark_energy: Array, xp: Any) -> Array:
        misses = survey.predict(omega_m, h_rd, dark_energy, xp) - survey.distances
        return -0.5 * ((misses @ whiten) ** 2).sum(axis=-1) - constant

    def lcdm(omega_m: Array, h_rd: Array, xp: Any = np) -> Array:
        return fit(omega_m, h_rd, 1.0, xp)

    def w0wa(omega_m: Array, h_rd: Array, w0: Array, wa: Array, xp: Any = np) -> Array:
        return fit(omega_m, h_rd, survey.dark_energy(w0, wa, xp), xp)

    priors = {"omega_m": uniform(0.01, 0.99), "h_rd": uniform(10, 1000)}
    if not evolving:
        return Problem("desi-lcdm", priors, lcdm, *sampled_reference("desi-lcdm"))
    return Problem(
        "desi-w0wa",
        priors | {"w0": uniform(-3, 1), "wa": uniform(-3, 2)},
        w0wa,
        *sampled_reference("desi-w0wa"),
        constraint=lambda w0, wa: w0 + wa < 0,
        allowed_share=15.5 / 20,
    )


def coal(*, change: bool) -> Problem:
    """Yearly British coal-mine explosions (Jarrett 1979): one Poisson rate, or two in turn."""
    # Read as a file, so that a peer's process never imports bayescomp.
    counts = np.loadtxt(CHECKOUT / "bayescomp" / "data" / "coal_mining.csv", delimiter=",")[:, 1]
    index = np.arange(len(counts), dtype=float)
    poisson = poisson_likelihood(counts)
    prior = Prior("Gamma", (2, 1))

    def one_rate(rate: Array, xp: Any = np) -> Array:
        return poisson(rate * np.ones(len(counts)), xp)

    def two_rates(early: Array, late: Array, years: Array, xp: Any = np) -> Array:
        return poisson(xp.where(years > index, early, late), xp)

    def over_rate(part: Array) -> float:
        shape = 2 + part.sum()
        return gammaln(shape) - shape * math.log(1 + len(part)) - gammaln(part + 1).sum()

    def over_years() -> float:
        terms = [over_rate(counts[:k]) + over_rate(counts[k:]) for k in range(1, len(counts))]
        return logsumexp(terms) - math.log(len(terms))

    if not change:
        return Problem("coal-constant", {"rate": prior}, one_rate, lambda: over_rate(counts))
    years = Prior("DiscreteUniform", (1, len(counts) - 1))
    priors = {"early": prior, "late": prior, "years": years}
    return Problem("coal-change", priors, two_rates, over_years)
