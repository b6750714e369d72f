"""Published data sets. All but the coal table are read from the folder `BAYESCOMP_DATA` names."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp

from ..environment import CHECKOUT
from .densities import LOG_ROOT_TWO_PI, gauss_legendre, log_normal, poisson_likelihood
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
    table = np.loadtxt(_data_file("radiata_friel_data.csv"), delimiter=",", skiprows=1)
    strength, density = table[:, 1], table[:, 1 + model] - table[:, 1 + model].mean()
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


def _resonance_shares(edges: Array, mass: Array, alpha: Array, xp: Any) -> Array:
    """Each bin's share of 1 / ((m² - M²)² + alpha² M⁴), integrated in closed form."""
    # The poles are at ±(p ± iq), with (p + iq)² = M² (1 + i alpha).
    p = mass * xp.sqrt((xp.sqrt(1 + alpha**2) + 1) / 2)
    q = mass**2 * alpha / (2 * p)
    angle = xp.arctan2(q, edges - p) + xp.arctan2(q, edges + p)
    ratio = ((edges - p) ** 2 + q**2) / ((edges + p) ** 2 + q**2)
    primitive = p * angle + q * xp.log(ratio) / 2
    return (primitive[..., 1:] - primitive[..., :-1]) / (primitive[..., -1:] - primitive[..., :1])


def diphoton(*, signal: bool) -> Problem:
    """ATLAS's 2015 diphoton spectrum, as digitised by Kavanagh (arXiv:1601.07330)."""
    centres, counts = np.loadtxt(_data_file("ATLASdata.txt"), unpack=True)
    edges = np.r_[centres - 20, centres[-1] + 20]
    nodes, weights = gauss_legendre(edges, 4)
    x = nodes.ravel() / 13000
    log_x, log_rest = np.log(x), np.log(1 - x ** (1 / 3))
    into_bins = np.repeat(np.eye(len(counts)), 4, axis=0) * weights.reshape(-1, 1) / 40
    poisson = poisson_likelihood(counts)

    def smooth(log10_n: Array, a: Array, b: Array, xp: Any) -> Array:
        return xp.exp(math.log(10) * log10_n + a * log_x + b * log_rest) @ into_bins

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
        peak = 10.0**log10_events * _resonance_shares(edges, mass, alpha, xp)
        return poisson(smooth(log10_n, a, b, xp) + peak, xp)

    priors = dict.fromkeys(("log10_n", "a", "b"), uniform(-25, 25))
    if not signal:
        name = "diphoton-background"
        return Problem(name, priors, background_only, *sampled_reference(name))
    priors.update(mass=uniform(700, 800), alpha=uniform(0.01, 0.1), log10_events=uniform(-2, 2))
    return Problem("diphoton-signal", priors, with_resonance, *sampled_reference("diphoton-signal"))


def desi(*, evolving: bool) -> Problem:
    """DESI DR2 BAO distances (arXiv:2503.14738) in a flat universe without radiation."""
    rows = np.loadtxt(_data_file("desi_gaussian_bao_ALL_GCcomb_mean.txt"), dtype=str)
    z, observed, kinds = rows[:, 0].astype(float), rows[:, 1].astype(float), rows[:, 2]
    factor = np.linalg.cholesky(np.loadtxt(_data_file("desi_gaussian_bao_ALL_GCcomb_cov.txt")))
    whiten = np.linalg.inv(factor).T
    constant = np.log(np.diag(factor)).sum() + len(z) * LOG_ROOT_TWO_PI

    nodes, weights = (a.ravel() for a in gauss_legendre(np.unique(np.r_[0, z]), 4))
    up_to_z = weights[:, None] * (nodes[:, None] < z)
    stretch = 1 + np.r_[z, nodes]
    cubed, log_stretch, elapsed = stretch**3, np.log(stretch), 1 - 1 / stretch
    # Each distance is z^i DM^j DH^k.
    powers = {"DM_over_rs": (0, 1, 0), "DH_over_rs": (0, 0, 1), "DV_over_rs": (1 / 3, 2 / 3, 1 / 3)}
    i, j, k = np.array([powers[kind] for kind in kinds]).T
    prefactor = 2997.92458 * z**i

    def fit(omega_m: Array, h_rd: Array, dark_energy: Array, xp: Any) -> Array:
        hubble = 1 / xp.sqrt(omega_m * cubed + (1 - omega_m) * dark_energy)
        comoving = hubble[..., len(z) :] @ up_to_z
        predicted = prefactor * comoving**j * hubble[..., : len(z)] ** k / h_rd
        return -0.5 * (((predicted - observed) @ whiten) ** 2).sum(axis=-1) - constant

    def lcdm(omega_m: Array, h_rd: Array, xp: Any = np) -> Array:
        return fit(omega_m, h_rd, 1.0, xp)

    def w0wa(omega_m: Array, h_rd: Array, w0: Array, wa: Array, xp: Any = np) -> Array:
        return fit(omega_m, h_rd, xp.exp(3 * (1 + w0 + wa) * log_stretch - 3 * wa * elapsed), xp)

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
