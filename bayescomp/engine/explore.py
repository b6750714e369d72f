"""Batched nested sampling, which hands a long descent over to tempering."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.mixing import Mixer
from bayescomp.engine.moves import Level
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array, Estimate, effective_size, log_sum, normalised, resample

_KEPT = 0.4  # share of the live points that survives a level
_RESOLVED = 0.35  # effective share of live points at which plain averaging finishes the sum
_MOST_UNREST = 5.0  # a running sum of rank scores, whose chance spread is 1.4
_FAR_TAIL = 5.0  # standard deviations of the prior
_COOLER = 15  # how far below a transition the power of L must be for nested sampling to pass it
_NESTED_DEPTH = 10.0  # nats of compression after which tempering is the cheaper way down


@dataclass(frozen=True)
class Exploration:
    """Where the posterior lies, a coarse evidence, and signs of how the search went.

    `shortfall` is zero unless the budget ended the search. `memory` is the worst mean
    correlation that chains kept with their starts, and `insertion` a z-score of new points'
    likelihood ranks among the old, which should be uniform.
    """

    cloud: Cloud
    log_evidence: Estimate
    live: int
    shortfall: float
    modes: int = 1
    memory: float = 0.0
    insertion: float = 0.0

    @property
    def finished(self) -> bool:
        return self.shortfall == 0


def shortfall(live: Array, dims: int) -> float:
    """Return a generous guess at the climb in ln L that unfinished live points had left."""
    return 1 + float(live.max() - np.median(live)) * math.sqrt(dims)


def live_points(dims: int, scale: float) -> int:
    return int(max(800, 40 * min(dims, 25), 14 * dims) * scale)


def _rank_score(new: Array, old: Cloud) -> float:
    """Return how far new likelihoods rank above old ones, in standard errors (Mann-Whitney)."""
    order = np.argsort(old.log_likelihood)
    values, below = old.log_likelihood[order], np.r_[0, np.cumsum(old.weights[order])]
    ranks = below[np.searchsorted(values, new)] + below[np.searchsorted(values, new, side="right")]
    return float((ranks.mean() - 1) / 2 / math.sqrt((1 / old.size + 1 / len(new)) / 12))


def _next_rise(log_likelihood: Array, room: float) -> float:
    """Return the largest rise in the power of L that keeps enough of the population."""
    gaps = log_likelihood - log_likelihood.max()

    def surplus(log_rise: float) -> float:
        return effective_size(np.exp(math.exp(log_rise) * gaps)) / len(gaps) - _KEPT

    if surplus(math.log(room)) >= 0:
        return room / 2
    return math.exp(brentq(surplus, -math.log(-100 * gaps.min()), math.log(room), xtol=0.02))


@dataclass(frozen=True)
class _State:
    """Live points that sample a level, the log of that level's mass, and the points left behind.

    `drift` is the rank score of the newest points among those that they were copied from.
    """

    z: Array
    log_likelihood: Array
    level: Level
    log_mass: float
    variance: float
    dead: tuple[tuple[Array, Array, Array], ...] = ()
    drift: float = 0.0

    @property
    def log_weights(self) -> Array:
        """Each live point's part of the evidence."""
        room = 1 - self.level.power
        return room * self.log_likelihood + (self.log_mass - math.log(len(self.z)))

    @property
    def sliding(self) -> bool:
        return self.drift > max(3.5, 0.12 * math.sqrt(len(self.z)))

    @property
    def in_transition(self) -> bool:
        """Whether a tempered level is sliding, or has a long tail, towards a far better fit."""
        gaps = self.level.power * (self.log_likelihood - self.log_likelihood.mean())
        variance = float(gaps.var())
        # Around a single peak this variance is d/2, and the tail points the other way.
        tailed = variance > self.z.shape[1] + 2 and np.mean(gaps**3) > 0.3 * variance**1.5
        return self.sliding or tailed

    @property
    def size(self) -> float:
        return effective_size(normalised((1 - self.level.power) * self.log_likelihood))


class _Descent:
    """The two kinds of step from one level to the next."""

    def __init__(self, meter: Meter, live: int, rng: np.random.Generator, lightly: bool) -> None:
        self.base = live
        self.live = min(live, max(live // 2, 40 * meter.target.dims)) if lightly else live
        self.rng, self.mixer = rng, Mixer(meter, rng)
        self.reserve = meter.left // 3  # for the measuring step
        self.memory = self.unrest = 0.0
        self.slid = False

    def affordable(self) -> bool:
        return self.mixer.meter.left - self.reserve > 3 * self.live

    def resolved(self, state: _State) -> bool:
        return state.size >= _RESOLVED * self.live or np.ptp(state.log_likelihood) == 0

    def _variance(self, state: _State, size: float) -> float:
        """Add the variance of one step; chains that remember their starts count for less."""
        memory = min(self.mixer.memory, 0.9)
        return state.variance + (1 / size - 1 / len(state.z)) * (1 + memory) / (1 - memory)

    def _spread(self, cloud: Cloud, count: int, level: Level) -> tuple[Array, Array, float]:
        z, values = self.mixer.spread(cloud, resample(cloud.weights, count, self.rng), level)
        self.memory = max(self.memory, self.mixer.memory)
        # Every component needs points of its own in each half, or small modes die by chance.
        wanted = 25 * (z.shape[1] + 2) * (self.mixer.components - 1)
        wanted = max(wanted, self.base if self.mixer.effort == 2 else 0)
        self.live = min(max(self.live, wanted), 6 * self.base)
        drift = _rank_score(values, cloud)
        # Jumps can look accepted while the points shrink away from a funnel's neck, level by level.
        self.unrest = 0.7 * self.unrest + drift
        lagging = self.slid or self.unrest > (1.5 if self.mixer.wary else _MOST_UNREST)
        # Far out in the prior's tail they lag for hundreds of nats, which a climb crosses at once.
        self.mixer.wary = lagging and np.abs(z.mean(axis=0)).max() < _FAR_TAIL
        return z, values, drift

    def refill(self, state: _State) -> _State:
        if len(state.z) >= self.live:
            return state
        cloud = Cloud.even(state.z, state.log_likelihood)
        z, values, drift = self._spread(cloud, self.live - len(state.z), state.level)
        z, values = np.concatenate([state.z, z]), np.concatenate([state.log_likelihood, values])
        return replace(state, z=z, log_likelihood=values, drift=drift)

    def raise_floor(self, state: _State) -> _State:
        """Take a step of nested sampling. Ties at the floor all die together."""
        values, count = state.log_likelihood, len(state.z)
        dying = count - int(_KEPT * min(self.live, count))
        floor = np.partition(values, dying - 1)[dying - 1]
        if floor == values.max():  # a plateau on top survives whole
            floor = values[values < floor].max()
        alive, log_weights = values > floor, state.log_weights
        # Older points with no weight beside the newest are dropped, to bound the memory.
        dead = [part for part in state.dead if part[2].max() > log_weights.max() - 25]
        dead.append((state.z[~alive], values[~alive], log_weights[~alive]))
        log_mass, variance = (
            state.log_mass + math.log(alive.mean()),
            self._variance(state, alive.sum()),
        )
        level = replace(state.level, floor=floor)
        return self.refill(
            _State(state.z[alive], values[alive], level, log_mass, variance, tuple(dead))
        )

    def raise_power(self, state: _State) -> _State:
        """Take a step of tempering, which compresses far more in many dimensions."""
        rise = _next_rise(state.log_likelihood, 1 - state.level.power)
        log_weights = rise * state.log_likelihood
        log_mass = state.log_mass + log_sum(log_weights) - math.log(len(state.z))
        variance = self._variance(state, effective_size(normalised(log_weights)))
        level = replace(state.level, power=state.level.power + rise)
        cloud = Cloud.weighted(state.z, state.log_likelihood, log_weights).merged()
        z, values, drift = self._spread(cloud, self.live, level)
        return _State(z, values, level, log_mass, variance, state.dead, drift)


def explore(
    meter: Meter, survey: Survey, live: int, rng: np.random.Generator, lightly: bool = False
) -> Exploration:
    """Compress from the survey to the posterior, dropping most live points at each level.

    With `lightly`, half the live points serve for as long as the levels are easy to fill.
    """
    descent, volume = _Descent(meter, live, rng, lightly), survey.log_volume
    state = _State(survey.z, survey.log_likelihood, Level(), volume.value, volume.error**2)
    state = descent.refill(state) if descent.affordable() else state
    # In many dimensions a few nats of nesting find no more than tempering does, at far more cost.
    stint, scores = _NESTED_DEPTH * min(12 / meter.target.dims, 1) ** 2, []
    nested_until = state.log_mass - stint
    tempered: list[_State] = []
    while descent.affordable() and not descent.resolved(state):
        if state.log_mass > nested_until and not tempered:
            state = descent.raise_floor(state)
            scores.append(state.drift)
            continue
        tempered.append(state)
        state = descent.raise_power(state)
        while len(tempered) > 1 and _COOLER * tempered[1].level.power < state.level.power:
            del tempered[0]
        if state.in_transition:
            # Tempering has met a phase transition, as when a noise level is free. Nested sampling
            # has none, so it takes over from before the trouble began.
            descent.slid |= state.sliding
            descent.mixer.wary |= descent.slid
            state, tempered, stint = tempered[0], [], max(2 * stint, _NESTED_DEPTH)
            nested_until = state.log_mass - stint
    parts = [*state.dead, (state.z, state.log_likelihood, state.log_weights)]
    z, values, log_weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    variance = max(state.variance + 1 / state.size - 1 / len(state.z), 0)
    # In many dimensions the levels' errors do not average out: at 30 the sum scatters twice as far.
    error = math.sqrt(variance) * min(max(meter.target.dims / 15, 1), 2.5)
    return Exploration(
        cloud=Cloud.weighted(z, values, log_weights).merged(),
        log_evidence=Estimate(log_sum(log_weights), error),
        live=descent.live,
        shortfall=0 if descent.resolved(state) else shortfall(state.log_likelihood, z.shape[1]),
        modes=descent.mixer.modes,
        memory=descent.memory,
        insertion=sum(scores) / math.sqrt(max(len(scores), 1)),
    )
