"""Spreads resampled copies over a level, learning how much effort that takes."""

import math

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_gaussian
from bayescomp.engine.moves import Level, Walkers, blind_step, slide
from bayescomp.engine.proposal import Shape, fit_shapes
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array

_WARY_STEPS = 9
_WARP_MARGIN = 0.2  # nats a point; warps that gain less slow each step by more than they save


class Mixer:
    """Moves each half of a population under a fit to the other half.

    A fit to the moving points themselves overrates them, and biases the evidence.
    """

    def __init__(self, meter: Meter, rng: np.random.Generator) -> None:
        self.meter, self.rng = meter, rng
        self.reference = np.eye(meter.target.dims)
        self.step = 0.6
        self.effort = 0  # 0: one Gaussian; 1: a mixture; 2: warps too
        self.idle = 0  # levels to wait before another try at a richer fit
        self.failed_tries = 0
        self.warped: Shape | None = None
        self.stale = False
        self.jump_rates = [1.0, 0.0]  # the latest without warps, and with them
        self.wary = False  # set while the population is seen to lag behind its level
        self.components = 1
        self.modes = 1
        self.memory = 0.0

    def _fit_warps(self, cloud: Cloud, level: Level) -> None:
        """Warps have few parameters, so both halves share them, and so do two nested levels."""
        dims = self.meter.target.dims
        funnelled = self.wary and dims <= 20  # in more dimensions a funnel is all but straight
        self.effort = 2 if funnelled else self.effort
        if self.effort < 2 or cloud.size < 12 * dims:
            self.warped = None
        elif self.warped is None or self.stale or level.power:
            margin = 0 if funnelled else _WARP_MARGIN
            best, plain, _ = fit_shapes(cloud, self.meter, self.rng, warp=True, margin=margin)
            # Points spread by a plain fit flatter it, so warps that have proved better are kept.
            proven = self.warped if self.jump_rates[1] > 1.2 * self.jump_rates[0] else None
            self.jump_rates[0] *= 1.15  # later levels tend to be plainer, so the proof wears off
            self.warped, self.stale = proven if best is plain else best, False
            self.modes = max(self.modes, plain.mixture.modes())
        else:
            self.stale = True

    def _fit(self, cloud: Cloud) -> Shape:
        if (self.effort or self.meter.symmetry) and cloud.size > 3 * self.meter.target.dims + 6:
            if self.warped:
                shape = self.warped.refitted(cloud)
            else:
                shape = fit_shapes(cloud, self.meter, self.rng, warp=False).best
                self.modes = max(self.modes, shape.mixture.modes())
            if len(shape.mixture) > 1 or shape.warps or shape.fold:
                self.components = max(self.components, len(shape.mixture))
                return shape
        return Shape(fit_gaussian(cloud.z, cloud.weights, self.reference))

    def spread(self, cloud: Cloud, parents: Array, level: Level) -> tuple[Array, Array]:
        """Return new points and their ln L, one from each of the listed rows of the cloud."""
        side = self.rng.permutation(len(cloud.z)) % 2
        halves = [cloud.part(rows) if rows.any() else cloud for rows in (side == 1, side == 0)]
        self.components = 1
        self._fit_warps(cloud, level)
        shapes = [self._fit(half) for half in halves]
        self.reference = fit_gaussian(cloud.z, cloud.weights, self.reference).factors[0]
        parents = parents[np.argsort(side[parents], kind="stable")]
        walkers = Walkers(cloud.z[parents], cloud.log_likelihood[parents], level, self.meter)
        split = int((side[parents] == 0).sum())
        groups = [slice(0, split), slice(split, None)]
        jump_rate = self._walk(walkers, list(zip(groups, shapes, halves, strict=True)))
        self.jump_rates[self.warped is not None] = jump_rate
        self._adjust_effort(
            jump_rate < (0.55 if level.power else 0.22) * min(40 / cloud.z.shape[1], 1)
        )
        return walkers.z, walkers.log_likelihood

    def _adjust_effort(self, struggling: bool) -> None:
        self.idle -= 1
        if self.effort == 2 and self.warped is None:
            self.failed_tries += 1
            self.effort, self.idle = 1, min(self.failed_tries + 1, 5)
        if self.effort == 1 and self.components == 1 and (self.idle > 0 or not struggling):
            self.effort = 0
        elif struggling and self.idle <= 0:
            self.effort = min(self.effort + 1, 2)

    def _walk(self, walkers: Walkers, groups: list[tuple[slice, Shape, Cloud]]) -> float:
        """Step until the chains forget their starts; return the share of first jumps accepted."""
        rng, (count, dims), periodic = self.rng, walkers.z.shape, self.meter.target.periodic

        def density(z: Array) -> Array:
            return np.concatenate([shape.log_density(z[rows]) for rows, shape, _ in groups])

        log_q, memory = density(walkers.z), np.ones(count)
        rates = {"jump": 1.0, "slide": 0.0}
        # The mean correlation that chains may keep with their starts. Many levels compound it.
        first_rate, forgotten = 0.0, 0.3 if dims <= 12 else 0.2
        for number in range(min(14 + dims // 2, 26)):
            if self.meter.left < count:
                break
            if number % 5 == 4:
                steps = [
                    blind_step(walkers.z[rows], half.z, periodic, rng) for rows, _, half in groups
                ]
                trial, log_hastings = (np.concatenate(part) for part in zip(*steps, strict=True))
                accepted = walkers.consider(trial, log_hastings, rng)
                log_q = density(walkers.z)
                continue
            jump = number % 5 == 0 or rates["jump"] > max(rates["slide"], 0.2)
            z = walkers.z
            trial = np.concatenate([
                shape.draw(len(z[rows]), rng) if jump else slide(shape, z[rows], self.step, rng)
                for rows, shape, _ in groups
            ])  # fmt: skip
            trial_q = density(trial)
            accepted = walkers.consider(trial, log_q - trial_q, rng)
            log_q[accepted] = trial_q[accepted]
            kept = 0.0 if jump else math.sqrt(1 - self.step**2)
            memory[accepted] *= kept
            rate = float(accepted.mean())
            rates["jump" if jump else "slide"] = rate * (1 - kept)
            if not jump:
                self.step = min(max(self.step * math.exp(rate - 0.3), 0.01), 0.95)
            first_rate = first_rate if number else rate
            if memory.mean() < forgotten and (number >= _WARY_STEPS or not self.wary):
                break
        self.memory = float(memory.mean())
        return first_rate
