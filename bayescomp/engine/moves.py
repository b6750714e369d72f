"""Whole-array Metropolis moves that leave prior × L^power × [ln L > floor] unchanged."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayescomp.engine.proposal import Shape
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array, log_standard_normal, log_sum_rows


@dataclass(frozen=True)
class Level:
    """One of the distributions on the way from the prior to the posterior."""

    floor: float = -np.inf
    power: float = 0.0


POSTERIOR = Level(power=1.0)


class Walkers:
    """Markov chains that step together."""

    def __init__(self, z: Array, log_likelihood: Array, level: Level, meter: Meter) -> None:
        self.z, self.log_likelihood = z.copy(), log_likelihood.copy()
        self.level, self.meter = level, meter

    def consider(self, trial: Array, log_hastings: Array, rng: np.random.Generator) -> Array:
        """Accept or reject one trial point for each chain; return which were accepted."""
        margin = log_standard_normal(trial) - log_standard_normal(self.z) + log_hastings
        margin += rng.standard_exponential(len(trial))
        # With no power of L in the target, the prior alone can reject, which saves the call.
        rows = np.flatnonzero(margin > (-np.inf if self.level.power else 0))
        found = self.meter(trial[rows])
        good = found > self.level.floor
        if self.level.power:
            good &= margin[rows] + self.level.power * (found - self.log_likelihood[rows]) > 0
        rows = rows[good]
        self.z[rows], self.log_likelihood[rows] = trial[rows], found[good]
        accepted = np.zeros(len(trial), bool)
        accepted[rows] = True
        return accepted


def slide(shape: Shape, z: Array, step: float, rng: np.random.Generator) -> Array:
    """Take a Crank-Nicolson step inside one component: reversible with respect to the shape."""
    mixture, y = shape.mixture, shape.forward(z)[0]
    which = np.zeros(len(z), int)
    if len(mixture) > 1:
        logs = mixture.component_logs(y)
        edges = np.cumsum(np.exp(logs - log_sum_rows(logs))[:-1], axis=0)
        which = (edges < rng.random(len(z))).sum(axis=0)
    centre = mixture.means[which]
    noise = mixture.coloured(which, rng.standard_normal(z.shape))
    return shape.backward(centre + np.sqrt(1 - step**2) * (y - centre) + step * noise, rng)


def ridge_step(
    shape: Shape, z: Array, covariance: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Propose a random step along one warped coordinate; the shape's density plays no part."""
    y, log_jacobian = shape.forward(z)
    choices = np.r_[np.arange(z.shape[1]), np.repeat(shape.drivers, 2 * z.shape[1])].astype(int)
    column = rng.choice(choices, len(z))
    length = 1.5 * rng.standard_normal(len(z)) / np.sqrt(np.diag(covariance)[column])
    trial = shape.backward(y + length[:, None] * covariance[column], rng)
    return trial, log_jacobian - shape.forward(trial)[1]


def blind_step(
    z: Array, others: Array, periodic: tuple[int, ...], rng: np.random.Generator
) -> tuple[Array, Array]:
    """Propose with no fitted density; return trial points and their log Hastings ratios.

    Most steps are differences of other points, at many scales. The rest redraw one coordinate
    from the prior, or jitter, so that copies of a single point can still spread.
    """
    count, dims = z.shape
    first, second = rng.integers(len(others), size=(2, count))
    kind = rng.random(size=(count,))
    scale = 2.4 / np.sqrt(2 * dims) * 10 ** (0.2 - 2.2 * rng.random(count) ** 2.5)
    scale[kind < 0.05] = 1.0  # a whole difference hops between like modes
    # Some steps move one coordinate alone, which suits sharp peaks with heavy tails.
    single = np.sqrt(dims) * (np.arange(dims) == rng.integers(dims, size=(count, 1)))
    scales = scale[:, None] * np.where(kind[:, None] > 0.55, single, 1)
    trial = z + scales * (others[first] - others[second])
    log_hastings, columns = np.zeros(count), list(periodic)
    if columns:  # step round the circle, so that the seam is no wall
        here, a, b = (ndtr(x[:, columns]) for x in (z, others[first], others[second]))
        turned = (here + scales[:, columns] * ((a - b + 0.5) % 1 - 0.5)) % 1
        trial[:, columns] = ndtri(np.clip(turned, 1e-17, 1 - 2e-16))
        log_hastings = 0.5 * (trial[:, columns] ** 2 - z[:, columns] ** 2).sum(axis=1)
    jitter = np.flatnonzero((kind > 0.9) | (others[first] == others[second]).all(axis=1))
    log_hastings[jitter] = 0
    size = 10 ** (-5 * rng.random((len(jitter), 1)) ** 2) / np.sqrt(dims)
    trial[jitter] = z[jitter] + size * rng.standard_normal((len(jitter), dims))
    redraw = np.flatnonzero((kind > 0.75) & (kind <= 0.9))
    column = rng.integers(dims, size=len(redraw))
    trial[redraw] = z[redraw]
    trial[redraw, column] = rng.standard_normal(len(redraw))
    log_hastings[redraw] = 0.5 * (trial[redraw, column] ** 2 - z[redraw, column] ** 2)
    return trial, log_hastings
