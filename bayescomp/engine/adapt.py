"""Refits a proposal until it covers the posterior, checking it forwards and in reverse."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayescomp.engine.cloud import Cloud, blend
from bayescomp.engine.fitting import fit_gaussian
from bayescomp.engine.mixture import Mixture
from bayescomp.engine.moves import POSTERIOR, Walkers, blind_step
from bayescomp.engine.peaks import climb, hilltops, survey_spacing
from bayescomp.engine.proposal import Proposal, Shape, fit_shapes
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.engine.weighing import Sample, weigh
from bayescomp.numerics import Array, log_standard_normal, weighted_quantiles

AIM = 0.6  # share of the tolerance aimed at, so that a ratio of two evidences meets it too
_ROUNDS = 10
_TAILS = 0.15


@dataclass(frozen=True)
class Trial:
    """A proposal, and what a pilot sample and the reverse check made of it."""

    pilot: Sample
    draws: int  # needed to reach the tolerance
    thin_share: float
    modes: int

    def thin(self, cloud: Cloud, tolerance: float) -> float:
        """Return the share of a cloud where one draw would outweigh the whole error."""
        limit = math.log(max(self.draws * tolerance, 30))
        return float(cloud.weights @ (self.log_ratios(cloud.z, cloud.log_posterior) > limit))

    def log_ratios(self, z: Array, log_posterior: Array) -> Array:
        """Return the log of posterior over proposal."""
        return log_posterior - self.pilot.proposal.log_density(z) - self.pilot.log_evidence.value


class Adapter:
    """Holds what is known of a posterior, and turns it into ever better proposals."""

    def __init__(
        self, meter: Meter, cloud: Cloud, tolerance: float, rng: np.random.Generator
    ) -> None:
        self.meter, self.cloud, self.tolerance, self.rng = meter, cloud, tolerance, rng
        self.peaks: list[Mixture] = []
        self.rounds = 0
        self.components = 1
        self.rich = False

    @property
    def allowed_thin(self) -> float:
        return max(0.3 * self.tolerance, 0.002)

    def _size(self) -> int:
        """Return how many points the next fit deserves."""
        dims = self.meter.target.dims
        least = max(1000, dims * dims, 12 * (dims + 2) * self.components)
        return int(min(least * 1.5 ** min(self.rounds, 6), max(12_000, 3 * least), 40_000))

    def learn(self, cloud: Cloud, share: float) -> None:
        self.cloud = blend([self.cloud, cloud], [1 - share, share])

    def _propose(self) -> tuple[Proposal, int]:
        target = self.meter.target
        self.cloud = self.cloud.thinned(3 * self._size(), self.rng)
        # A slightly flattened posterior has tails that follow its own ridges.
        cloud = self.cloud.flattened(1 - 0.3 / math.sqrt(target.dims + 1)).capped()
        cloud = cloud.thinned(2 * self._size(), self.rng)
        best, plain = fit_shapes(cloud, target.periodic, self.rich, self.rich)
        self.components = len(best.mixture)
        # Small components get more than their share: missing mass costs more than spare draws.
        weights = 0.85 * best.mixture.weights + 0.15 / self.components
        parts = [(0.9, Shape(replace(best.mixture, weights=weights), best.warps, _TAILS))]
        if best is not plain:
            parts.append((0.1, replace(plain, tails=0.5)))
        if len(plain.mixture) > 1:
            parts.append((0.02, Shape(fit_gaussian(cloud.z, cloud.weights), tails=1.0)))
        parts.append((0.02, Shape(Mixture.standard(target.dims))))
        parts += [(0.15 / len(self.peaks), Shape(peak, tails=0.5)) for peak in self.peaks]
        shares, shapes = zip(*parts, strict=True)
        return Proposal(shapes, np.array(shares)), plain.mixture.modes()

    def _wander(self) -> Cloud | None:
        """Move posterior points by steps that know nothing of the proposal."""
        count = max(self._size() // 3, 300) if self.meter.target.dims < 50 else 1000
        steps = min(6 if self.rounds == 0 else 12, self.meter.left // (8 * count))
        if steps < 2:
            return None
        walkers = Walkers(*self.cloud.sample(count, self.rng), POSTERIOR, self.meter)
        others, visited = walkers.z.copy(), []
        for step in range(steps):
            walkers.consider(*blind_step(walkers.z, others, self.rng), self.rng)
            if step % 2:
                visited.append((walkers.z.copy(), walkers.log_likelihood.copy()))
        return Cloud.even(*(np.concatenate(part) for part in zip(*visited, strict=True)))

    def _round(self) -> Trial:
        proposal, modes = self._propose()
        pilot = weigh(
            self.meter, proposal, max(min(self._size(), self.meter.left // 6), 2), self.rng
        )
        wanderers = self._wander()
        self.rounds += 1
        if pilot.outliers is None:
            if wanderers is not None:
                self.learn(wanderers, 0.7)
            return Trial(pilot, 1 << 40, 1.0, modes)
        trial = Trial(pilot, self._draws(pilot.variance), 1.0, modes)
        drawn = pilot.cloud()
        self.learn(drawn.capped(), min(max(drawn.size / (drawn.size + self.cloud.size), 0.2), 0.7))
        if wanderers is None:
            return trial
        # The posterior mean of the weight is its second moment, with regions the pilot missed.
        ratios = np.exp(np.minimum(trial.log_ratios(wanderers.z, wanderers.log_posterior), 50))
        seen = np.minimum(ratios, max(trial.draws * self.tolerance, 30)) @ wanderers.weights - 1
        trial = replace(trial, draws=self._draws(max(pilot.variance, seen)))
        trial = replace(trial, thin_share=trial.thin(wanderers, self.tolerance))
        self.learn(wanderers, 0.2)
        return trial

    def _draws(self, variance: float) -> int:
        return int(max(variance, 0.25) / (AIM * self.tolerance) ** 2) + 500

    def look_for_peaks(self, trial: Trial, survey: Survey | None, search: float) -> bool:
        """Climb from suspicious points; return whether that found mass that the proposal lacks."""
        if trial.pilot.outliers is None or self.meter.left < 1000:
            return False
        cloud, dims = self.cloud, self.meter.target.dims
        lowest = weighted_quantiles(cloud.log_posterior, cloud.weights, np.array([0.02]))[0]
        usual = math.log(10 + 5 * min(trial.pilot.variance, 4))

        def known(z: Array, heights: Array) -> Array:
            return (heights > lowest) & (trial.log_ratios(z, heights) < usual)

        # A spike at the heart of a broad mode shows as a huge weight at that mode's centre.
        main = trial.pilot.proposal.shapes[0]
        centres = main.backward(main.mixture.means[:64])
        z = np.concatenate([centres, cloud.z])
        heights = np.r_[self.meter(centres) + log_standard_normal(centres), cloud.log_posterior]
        top = np.argsort(-heights)[:200]
        ratios = trial.log_ratios(z[top], heights[top])
        odd = top[np.argsort(-ratios)[: min(int((ratios > usual + 2).sum()), 4)]]
        inner = 0.1 * fit_gaussian(cloud.z, cloud.weights).factors[0]
        climbs = [(z[odd], heights[odd], inner)]
        if survey is not None:
            climbs.append((*hilltops(self.meter, survey, known, search), survey_spacing(survey)))
        before = len(self.peaks)
        for starts, start_heights, factor in climbs:
            if len(starts):
                found, log_masses = climb(
                    self.meter, starts, start_heights, factor, known, self.rng
                )
                tops = log_masses - np.log(np.linalg.det(found.factors) + 1e-300) - 0.92 * dims
                heavy = log_masses > trial.pilot.log_evidence.value - 8 - dims / 2
                heavy &= trial.log_ratios(found.means, tops) > usual
                if heavy.any():
                    even = np.full(heavy.sum(), 1 / heavy.sum())
                    self.peaks.append(Mixture(even, found.means[heavy], found.factors[heavy]))
        return len(self.peaks) > before

    def settle(self, survey: Survey | None = None, search: float = 1.0) -> Trial:
        """Refit while that mends a thin spot or saves more draws than it costs."""
        best: Trial | None = None
        stalled = 0
        for number in range(_ROUNDS):
            trial = self._round()
            if number < 4 and self.look_for_peaks(trial, None if number else survey, search):
                best, stalled = None, 0
                continue
            covered = trial.thin_share <= self.allowed_thin
            improved = best is None or self._cost(trial) < 0.75 * self._cost(best)
            stalled = 0 if improved else stalled + 1
            # An early pilot can look good only because it has not yet met a thin spot.
            if best is None or self._cost(trial) < 1.5 * self._cost(best) or not covered:
                best = trial
            if covered and (best.draws < 25 * self._size() or (self.rich and stalled)):
                break
            if self.meter.left < 12 * self._size():
                break
            self.rich = True
        return best or trial

    def _cost(self, trial: Trial) -> float:
        return trial.draws * max(trial.thin_share / self.allowed_thin, 1) ** 2
