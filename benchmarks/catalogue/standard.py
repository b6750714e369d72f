"""The customary test problems of the nested-sampling literature, and two hidden modes."""

import math
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp, ndtr

from .densities import LOG_ROOT_TWO_PI, log_integral, log_normal, log_normal_mass, log_sum
from .record import Array, Prior, Problem, uniform


def gaussian(d: int) -> Problem:
    """A rotated normal density with axes from 0.05 to 0.5, far inside its box."""
    random = np.random.RandomState(d)  # NumPy freezes this stream across versions
    rotation, _ = np.linalg.qr(random.standard_normal((d, d)))
    axes = np.geomspace(0.05, 0.5, d)
    mean = random.uniform(-1, 1, d)
    whiten = rotation / axes
    constant = np.log(axes).sum() + d * LOG_ROOT_TWO_PI

    def log_likelihood(x: Array, xp: Any = np) -> Array:
        return -0.5 * (((x - mean) @ whiten) ** 2).sum(axis=-1) - constant

    priors = {"x": uniform(-10, 10, d)}
    return Problem(f"gaussian-{d}", priors, log_likelihood, lambda: -d * math.log(20))


def eggbox() -> Problem:
    """Eighteen equal peaks, ten of them cut by the bounds."""

    def log_likelihood(x: Array, y: Array, xp: Any = np) -> Array:
        return (2 + xp.cos(x / 2) * xp.cos(y / 2)) ** 5

    def reference() -> float:
        # The bounds are mirror lines, so the midpoint rule converges exponentially.
        grid = (np.arange(600) + 0.5) * 10 * np.pi / 600
        return logsumexp(log_likelihood(grid[:, None], grid)) - 2 * math.log(grid.size)

    side = uniform(0, 10 * np.pi)
    return Problem("eggbox", {"x": side, "y": side}, log_likelihood, reference)


def shells(d: int) -> Problem:
    """Two thin spherical shells."""
    centre = np.zeros(d)
    centre[0] = 3.5

    def log_likelihood(x: Array, xp: Any = np) -> Array:
        left = xp.sqrt(((x + centre) ** 2).sum(axis=-1))
        right = xp.sqrt(((x - centre) ** 2).sum(axis=-1))
        return xp.logaddexp(log_normal(left, 2, 0.1), log_normal(right, 2, 0.1))

    def reference() -> float:
        log_sphere = math.log(2) + d / 2 * math.log(math.pi) - gammaln(d / 2)
        radial = log_integral(lambda r: (d - 1) * np.log(r) + log_normal(r, 2, 0.1), 1, 3)
        return math.log(2) + log_sphere + radial - d * math.log(12)

    return Problem(f"shells-{d}", {"x": uniform(-6, 6, d)}, log_likelihood, reference)


def loggamma(d: int) -> Problem:
    """Four modes with skewed, heavy tails."""
    scale = 1 / 30
    split = d // 2 + 1

    def log_gamma(x: Array, location: float, xp: Any) -> Array:
        y = (x - location) / scale
        return y - xp.exp(y) - math.log(scale)

    def log_likelihood(x: Array, xp: Any = np) -> Array:
        first, second = x[..., 0], x[..., 1]
        return (
            xp.logaddexp(log_gamma(first, 1 / 3, xp), log_gamma(first, 2 / 3, xp))
            + xp.logaddexp(log_normal(second, 1 / 3, scale), log_normal(second, 2 / 3, scale))
            + log_gamma(x[..., 2:split], 2 / 3, xp).sum(axis=-1)
            + log_normal(x[..., split:], 2 / 3, scale).sum(axis=-1)
            - math.log(4)
        )

    def reference() -> float:
        # Only the log-gamma's left tail leaves the cube.
        low, high = stats.loggamma(1, [1 / 3, 2 / 3], scale).sf(0)
        return math.log((low + high) / 2) + (split - 2) * math.log(high)

    return Problem(f"loggamma-{d}", {"x": uniform(0, 1, d)}, log_likelihood, reference)


def rosenbrock() -> Problem:
    """Three independent curved ridges."""

    def log_likelihood(x: Array, y: Array, xp: Any = np) -> Array:
        return -(100 * (y - x**2) ** 2 + (1 - x) ** 2).sum(axis=-1)

    def over_y(x: Array) -> Array:
        inside = log_normal_mass((-5 - x**2) * math.sqrt(200), (5 - x**2) * math.sqrt(200))
        return inside + 0.5 * math.log(math.pi / 100) - (1 - x) ** 2

    def reference() -> float:
        return 3 * (log_integral(over_y, -5, 5, panels=1000) - math.log(100))

    side = uniform(-5, 5, 3)
    return Problem("rosenbrock-6", {"x": side, "y": side}, log_likelihood, reference)


# Rubin (1981), as rounded in Bayesian Data Analysis.
SCHOOL_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SCHOOL_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def hierarchy(name: str, effects: Array, errors: Array, *, centred: bool) -> Problem:
    """effect ~ N(theta, error), theta ~ N(mu, tau), mu ~ N(0, 5), tau ~ half-Cauchy(5)."""
    groups = len(effects)

    def given_theta(mu: Array, tau: Array, theta: Array, xp: Any = np) -> Array:
        return log_normal(effects, theta, errors).sum(axis=-1)

    def given_offsets(mu: Array, tau: Array, offset: Array, xp: Any = np) -> Array:
        return given_theta(mu, tau, mu + tau * offset)

    def over_the_rest(log_tau: Array) -> Array:
        tau = np.exp(log_tau)
        variance = errors**2 + tau[:, None] ** 2
        precision = (1 / variance).sum(axis=-1) + 1 / 25
        pull = (effects / variance).sum(axis=-1)
        at_zero = log_normal(effects, 0, np.sqrt(variance)).sum(axis=-1)
        marginal = at_zero + 0.5 * pull**2 / precision - 0.5 * np.log(25 * precision)
        return marginal + stats.halfcauchy.logpdf(tau, scale=5) + log_tau

    priors = {"mu": Prior("Normal", (0, 5)), "tau": Prior("HalfCauchy", (5,))}
    if centred:
        priors["theta"] = Prior("Normal", (lambda mu: mu, lambda tau: tau), groups)
    else:
        priors["offset"] = Prior("Normal", (0, 1), groups)
    log_likelihood = given_theta if centred else given_offsets
    return Problem(name, priors, log_likelihood, lambda: log_integral(over_the_rest, -25, 15))


def schools(*, centred: bool) -> Problem:
    name = "schools-centred" if centred else "schools-noncentred"
    return hierarchy(name, SCHOOL_EFFECTS, SCHOOL_ERRORS, centred=centred)


def comb() -> Problem:
    """Half of the evidence is in one tooth, a hundred times narrower than the other fifty."""
    centres = np.r_[0.3, (np.arange(50) + 0.5) / 50]
    widths = np.r_[1e-5, np.full(50, 1e-3)]
    shares = np.r_[0.5, np.full(50, 0.01)]
    log_shares = np.log(shares)

    def log_likelihood(f: Array, xp: Any = np) -> Array:
        return log_sum(log_normal(f, centres, widths) + log_shares, xp)

    def reference() -> float:
        return math.log(shares @ (ndtr((1 - centres) / widths) - ndtr(-centres / widths)))

    return Problem("comb", {"f": uniform(0, 1)}, log_likelihood, reference)


def needle() -> Problem:
    """99% of the evidence is in a peak far from the obvious one, and 30 times narrower."""

    def log_likelihood(x: Array, xp: Any = np) -> Array:
        broad = log_normal(x, 0.3, 0.03).sum(axis=-1)
        return xp.logaddexp(broad, math.log(99) + log_normal(x, 0.8, 0.001).sum(axis=-1))

    return Problem("needle", {"x": uniform(0, 1, 2)}, log_likelihood, lambda: math.log(100))
