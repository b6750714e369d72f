"""Batched nested sampling, which hands a long descent over to tempering."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from bayescomp.engine.cloud import Cloud, blend
from bayescomp.engine.mixing import Mixer
from bayescomp.engine.moves import Level
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array, Estimate, effective_size, log_sum, normalised, resample

_KEPT = 0.4  # share of the live points that survives a level
_RESOLVED = 0.35  # effective share of live points at which plain averaging finishes the sum
_NESTED_DEPTH = 10.0  # nats of compression after which tempering is the cheaper way down


@dataclass(frozen=True)
class Exploration:
    """Where the posterior lies, a coarse evidence, and signs of how the search went.

    `memory` is the worst mean correlation that chains kept with their starts, and `insertion`
    a z-score of new points' likelihood ranks among the old, which should be uniform.
    """

    cloud: Cloud
    log_evidence: Estimate
    live: int
    finished: bool
    modes: int = 1
    memory: float = 0.0
    insertion: float = 0.0


def live_points(dims: int, scale: float) -> int:
    return int(max(800, 50 * min(dims, 24), 24 * dims) * scale)


def _rank_score(new: Array, old: Array) -> float:
    """Mann-Whitney z-score of new likelihoods among old ones."""
    old = np.sort(old)
    ranks = (np.searchsorted(old, new) + np.searchsorted(old, new, side="right")) / (2 * len(old))
    return float((ranks.mean() - 0.5) / math.sqrt((1 / len(old) + 1 / len(new)) / 12))


def _next_power(log_likelihood: Array, room: float) -> float:
    """Return the largest rise in the power of L that keeps enough of the population."""
    gaps = log_likelihood - log_likelihood.max()

    def surplus(log_rise: float) -> float:
        return effective_size(np.exp(math.exp(log_rise) * gaps)) / len(gaps) - _KEPT

    if surplus(math.log(room)) >= 0:
        return room
    return math.exp(brentq(surplus, -math.log(-100 * gaps.min()), math.log(room), xtol=0.02))


class _Descent:
    """The live points and the running sums of one exploration."""

    def __init__(self, meter: Meter, survey: Survey, live: int, rng: np.random.Generator) -> None:
        self.z, self.log_likelihood = survey.z, survey.log_likelihood
        self.log_volume, self.variance = survey.log_volume.value, survey.log_volume.error**2
        self.base = self.live = live
        self.rng, self.mixer = rng, Mixer(meter, rng)
        self.reserve = meter.left // 3  # for the measuring step
        self.floor = -np.inf
        self.dead: list[tuple[Array, Array, Array]] = []
        self.scores: list[float] = []
        self.memory = 0.0

    def affordable(self) -> bool:
        return self.mixer.meter.left - self.reserve > 3 * self.live

    def resolved(self) -> bool:
        size = effective_size(normalised(self.log_likelihood))
        return size >= _RESOLVED * self.live or np.ptp(self.log_likelihood) == 0

    def _charge(self, size: float) -> None:
        """Add the variance of one step; chains that remember their starts count for less."""
        memory = min(self.mixer.memory, 0.9)
        self.variance += (1 / size - 1 / len(self.z)) * (1 + memory) / (1 - memory)

    def _spread(self, cloud: Cloud, count: int, level: Level) -> tuple[Array, Array]:
        moved = self.mixer.spread(cloud, resample(cloud.weights, count, self.rng), level)
        self.memory = max(self.memory, self.mixer.memory)
        # Every component needs points of its own in each half, or small modes die by chance.
        wanted = 25 * (self.z.shape[1] + 2) * self.mixer.components
        self.live = min(max(self.live, wanted), 6 * self.base)
        return moved

    def raise_floor(self) -> None:
        values, count = self.log_likelihood, len(self.z)
        kept = int(_KEPT * min(self.live, count))
        self.floor = np.partition(values, count - kept - 1)[count - kept - 1]
        if self.floor == values.max():  # a plateau on top survives whole
            self.floor = values[values < self.floor].max()
        alive = values > self.floor
        log_weights = values[~alive] + self.log_volume - math.log(count)
        self.dead.append((self.z[~alive], values[~alive], log_weights))
        self.log_volume += math.log(alive.mean())
        self._charge(alive.sum())
        self.z, self.log_likelihood = self.z[alive], values[alive]
        self.refill()

    def refill(self) -> None:
        if len(self.z) < self.live:
            cloud = Cloud.even(self.z, self.log_likelihood)
            z, values = self._spread(cloud, self.live - len(self.z), Level(self.floor))
            self.scores.append(_rank_score(values, self.log_likelihood))
            self.z = np.concatenate([self.z, z])
            self.log_likelihood = np.concatenate([self.log_likelihood, values])

    def temper(self) -> tuple[Cloud, float, bool]:
        """Return the posterior above the floor, its log mass, and whether it was reached."""
        power, log_mass = 0.0, self.log_volume
        while True:
            affordable = self.affordable()
            rise = _next_power(self.log_likelihood, 1 - power) if affordable else 1 - power
            log_weights = rise * self.log_likelihood
            log_mass += log_sum(log_weights) - math.log(len(self.z))
            distinct = Cloud.even(self.z, self.log_likelihood)
            values = distinct.log_likelihood
            cloud = Cloud.weighted(
                distinct.z, values, np.log(distinct.weights) + rise * (values - values.max())
            )
            size = effective_size(normalised(log_weights))
            self._charge(size)
            if rise == 1 - power:
                return cloud, log_mass, size >= 0.9 * _RESOLVED * min(self.live, len(self.z))
            power += rise
            self.z, self.log_likelihood = self._spread(cloud, self.live, Level(self.floor, power))


def explore(meter: Meter, survey: Survey, live: int, rng: np.random.Generator) -> Exploration:
    """Compress from the survey to the posterior, dropping most live points at each level."""
    descent = _Descent(meter, survey, live, rng)
    if descent.affordable():
        descent.refill()
    deepest = descent.log_volume - _NESTED_DEPTH
    while descent.log_volume > deepest and descent.affordable() and not descent.resolved():
        descent.raise_floor()
    if descent.resolved():
        values, count = descent.log_likelihood, len(descent.z)
        cloud, finished = Cloud.weighted(descent.z, values, values), True
        log_mass = descent.log_volume + log_sum(values) - math.log(count)
        descent.variance += 1 / cloud.size - 1 / count
    else:
        cloud, log_mass, finished = descent.temper()
    if descent.dead:
        z, values, log_weights = (np.concatenate(part) for part in zip(*descent.dead, strict=True))
        log_masses = np.array([log_mass, log_sum(log_weights)])
        log_mass, shares = log_sum(log_masses), normalised(log_masses)
        if shares[1] > 1e-9:
            dead = Cloud.weighted(z, values, log_weights)
            cloud = blend([cloud, dead], list(np.maximum(shares, 1e-9)))
    insertion = sum(descent.scores) / math.sqrt(max(len(descent.scores), 1))
    estimate = Estimate(log_mass, math.sqrt(max(descent.variance, 0)))
    modes = descent.mixer.modes
    return Exploration(cloud, estimate, descent.live, finished, modes, descent.memory, insertion)
