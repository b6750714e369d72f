"""Refits a proposal until it covers the posterior, checking it forwards and in reverse."""

import math
from dataclasses import replace

import numpy as np

from bayescomp.engine.cloud import Cloud, blend
from bayescomp.engine.fitting import fit_gaussian
from bayescomp.engine.mixture import Mixture, cholesky, joined, moments
from bayescomp.engine.peaks import Peaks
from bayescomp.engine.proposal import Proposal, Shape, fit_shapes
from bayescomp.engine.reverse import Walk
from bayescomp.engine.scouting import MOST_PEAKS, new_peaks
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.engine.trial import EASY, Trial
from bayescomp.engine.weighing import Sample, weigh
from bayescomp.numerics import Array, log_sum

_ROUNDS = 14
_LONG, _LOOSE_MARGIN = 100_000, 0.2  # draws; nats a point
_CROWD = 24  # peaks
_FUTILE_SHARE = 0.1
_SUSPICIOUS = 0.7  # a variance of the weights that shows that the fit has the wrong shape


def _short_axes(shape: Shape, mean: Array, covariance: Array, pilot: Sample) -> list[int]:
    """Return the warped coordinates along which a pilot's heavy weights lay far out."""
    drawn = pilot.cloud()
    squares = (shape.forward(drawn.z)[0] - mean) ** 2 / (np.diag(covariance) + 1e-300)
    reach = np.average(squares, axis=0, weights=drawn.weights**2)
    return [int(axis) for axis in np.argsort(-reach)[:3] if reach[axis] > 1.7]


def _guarded(shape: Shape, mean: Array, covariance: Array, pilot: Sample | None) -> Shape:
    """Add margins to a fitted shape: missing mass costs far more than spare draws."""
    mixture = shape.mixture
    mixture = replace(mixture, weights=0.85 * mixture.weights + 0.15 / len(mixture))
    axes = shape.drivers
    if pilot is not None and len(mixture) <= 2 and len(mean) > 6:
        axes = sorted({*axes, *_short_axes(shape, mean, covariance, pilot)})
    if axes:
        # Student-t tails are thin along any one of many axes, so ridges get their own extension.
        along = covariance[axes] / np.sqrt(np.diag(covariance)[axes])[:, None]
        factors = cholesky(covariance + 3 * along[:, :, None] * along[:, None, :])
        ridges = Mixture(np.full(len(along), 1 / len(along)), mean + 0 * along, factors)
        mixture = joined([mixture, ridges], [0.85, 0.15])
    return replace(shape, mixture=mixture, tails=0.15)


class Adapter:
    """Holds what is known of a posterior, and turns it into ever better proposals.

    Attributes:
        rich: Whether plain fits have failed, so that warps are worth their time.
        surprised: Whether climbing has found real mass that the exploration had missed.
    """

    def __init__(
        self, meter: Meter, cloud: Cloud, tolerance: float, rng: np.random.Generator
    ) -> None:
        self.meter, self.cloud, self.tolerance, self.rng = meter, cloud, tolerance, rng
        self.peaks = Peaks.none(meter.target.dims)
        self.last: Trial | None = None
        self.rich = self.surprised = False
        self._futile = 0  # calls spent on climbs from outliers that found nothing
        # A loose tolerance can overlook more, so its pilots and walks are shorter.
        self._precise = tolerance <= 0.02
        self._care = float(np.clip(math.sqrt(0.01 / tolerance), 0.55, 1))

    def _size(self) -> int:
        """Return how many points the next fit deserves."""
        dims = self.meter.target.dims
        least = max(int(1000 * self._care), dims * dims)
        if self.last is None:
            return least
        components = len(self.last.proposal.shapes[0].mixture)
        least = max(least, 12 * (dims + 2) * components)
        most = max(3000 if self.last.variance < 15 else 6000, 2 * least)
        return int(min(max(least, 1.6 * self.last.pilot.count), most, 20_000))

    def learn(self, cloud: Cloud, share: float) -> None:
        self.cloud = blend([self.cloud, cloud], [1 - share, share])

    def _crowded(self) -> bool:
        """Say whether the posterior is a crowd of peaks that have nearly all been climbed."""
        if len(self.peaks) < _CROWD or self.last is None:
            return False
        # The cloud may lack the same peaks, but the measured evidence does not.
        complete = log_sum(self.peaks.log_masses) > self.last.least_log_evidence - 0.2
        return complete and self.peaks.explained_share(self.cloud) > 0.8

    def _propose_peaks(self) -> tuple[Proposal, int, Array]:
        """Use a crowd of peaks as it is: a fit needs many points for each, and does no better."""
        broad = Shape(fit_gaussian(self.cloud.z, self.cloud.weights), tails=0.5)
        prior = Shape(Mixture.standard(self.meter.target.dims))
        shapes = broad, prior, Shape(self.peaks.mixture(), tails=0.2)
        covariance = moments(self.cloud.z, self.cloud.weights)[1]
        return Proposal(shapes, np.array([0.15, 0.1, 0.75])), len(self.peaks), covariance

    def _propose(self) -> tuple[Proposal, int, Array]:
        """Return a proposal, its count of modes, and the cloud's covariance in its warped space."""
        target = self.meter.target
        self.cloud = self.cloud.thinned(3 * self._size(), self.rng)
        if self._crowded():
            return self._propose_peaks()
        # A slightly flattened posterior has tails that follow its own ridges.
        cloud = self.cloud.flattened(1 - 0.3 / math.sqrt(target.dims + 1)).capped()
        cloud = cloud.thinned(
            min(2 * self._size(), 12_000 if target.dims < 60 else 20_000), self.rng
        )
        # A short final sample cannot repay a fine fit.
        fine = self.rich and (self._precise or (self.last is not None and self.last.draws > _LONG))
        best, plain, other = fit_shapes(
            cloud, self.meter, self.rng, self.rich, fine, 0 if fine else _LOOSE_MARGIN
        )
        # A chain of components marks a curved ridge, whose ends no plain mixture would reach.
        if self._precise and not self.rich and len(best.mixture) > 2 * best.mixture.modes():
            self.rich = True
            best, plain, other = fit_shapes(cloud, self.meter, self.rng, warp=True, overlap=True)
        mean, covariance = moments(best.forward(cloud.z)[0], cloud.weights)
        parts = [
            (0.9, _guarded(best, mean, covariance, self.last.pilot if self.last else None)),
            (0.02, Shape(Mixture.standard(target.dims))),
        ]
        if other is not None:  # warps carry a ridge on past its last points, up to any bound
            parts.append(
                (0.1, replace(other, tails=0.5))
                if other is plain
                else (0.25, replace(other, tails=0.15))
            )
        if len(plain.mixture) > 1:
            parts.append((0.02, Shape(fit_gaussian(cloud.z, cloud.weights), tails=1.0)))
        if self.peaks and self.last:  # drop those that the fit has taken over
            ratios = self.peaks.heights - best.log_density(self.peaks.z)
            self.peaks = self.peaks[ratios > self.last.pilot.log_evidence.value + 1]
        if self.peaks and self.last:
            log_share = log_sum(self.peaks.log_masses) - self.last.pilot.log_evidence.value
            parts.append(
                (0.1 + 0.4 * math.exp(min(log_share, 0)), Shape(self.peaks.mixture(), tails=0.5))
            )
        shares, shapes = zip(*parts, strict=True)
        return Proposal(shapes, np.array(shares)), plain.mixture.modes(), covariance

    def _round(self) -> Trial:
        proposal, modes, covariance = self._propose()
        count = self._size()
        if self.last is not None:  # a costly proposal deserves a long look for what it lacks
            count = max(count, min(self.last.draws // 25, 2 * self.last.pilot.count, 50_000))
        pilot = weigh(self.meter, proposal, max(min(count, self.meter.left // 6), 2), self.rng)
        trial = Trial(proposal, pilot, self.tolerance, modes, pilot.variance)
        if pilot.outliers is not None:
            self._absorb(trial)
        walkers = min(int(self._size() * self._care / 3), 1000, self.meter.left // 32)
        if walkers >= 30:
            walk = Walk(self.meter, proposal.shapes[0], covariance, self.cloud, self.rng)
            visited, scouts = walk.everywhere(walkers), None
            if pilot.outliers is not None:
                if self._precise or pilot.variance * self._care > _SUSPICIOUS:
                    visited, scouts = walk.from_the_edge(visited, trial, self._care)
                trial = trial.checked_against(visited)
            self.learn(visited, 0.15)
            if scouts:
                self.learn(scouts, 0.04)
        self.last = trial if pilot.outliers is not None else self.last
        return trial

    def _absorb(self, trial: Trial) -> None:
        """Add a pilot's draws to the cloud, and fade the points that it shows to hold no mass."""
        cloud, drawn = self.cloud, trial.pilot.cloud().capped()
        fading = np.clip(trial.log_ratios(cloud.z, cloud.log_posterior) + 5, -25, 0)
        self.cloud = Cloud.weighted(cloud.z, cloud.log_likelihood, np.log(cloud.weights) + fading)
        share = min(max(drawn.size / (drawn.size + cloud.size), 0.2), 0.7)
        self.learn(drawn, share / (share + (1 - share) * float(cloud.weights @ np.exp(fading))))

    def look_for_peaks(self, trial: Trial, survey: Survey | None, search: float) -> bool:
        """Add the peaks that a proposal lacks; return whether they hold mass enough to matter."""
        # Until warps have been tried, heavy weights most likely mean a bend, not a peak.
        outliers = self.rich or trial.variance < EASY
        outliers &= self._futile < _FUTILE_SHARE * self.meter.calls
        before = self.meter.calls
        found = new_peaks(self.meter, self.cloud, trial, survey, search, outliers, self.rng)
        self._futile += 0 if found or survey else self.meter.calls - before
        peaks = self.peaks + found
        self.peaks = peaks[np.argsort(-peaks.log_masses)[:MOST_PEAKS]]
        log_shares = found.log_masses - trial.pilot.log_evidence.value
        self.surprised |= log_sum(log_shares) > math.log(0.05)
        return log_sum(log_shares[trial.is_thin(found.z, found.heights)]) > math.log(
            trial.allowed_thin
        )

    def settle(self, survey: Survey | None = None, search: float = 1.0) -> Trial:
        """Refit while that mends a thin spot or saves more draws than it costs."""
        least_cost, stalled = math.inf, 0
        for number in range(_ROUNDS):
            before, trial = self.last, self._round()
            if self.meter.left < 12 * trial.pilot.count:
                break
            found = self.look_for_peaks(trial, None if number else survey, search)
            self.rich |= trial.variance >= EASY or not trial.covered
            # A leap in the evidence is new mass, which has yet to be fitted and walked over.
            if found or (before and trial.leaps_from(before)):
                stalled = 0
                continue
            stalled = 0 if trial.cost < 0.75 * least_cost else stalled + 1
            # While the weights are still improving fast, the fit has not reached its tails.
            improving = number > 0 and trial.cost < 0.6 * least_cost
            least_cost = min(least_cost, trial.cost)
            settled = _SUSPICIOUS if trial.proposal.shapes[0].drivers else EASY
            if improving and self._precise and trial.variance > settled:
                continue
            cheap = trial.variance < EASY or trial.draws < 20 * trial.pilot.count
            patience = 2 if trial.variance < 15 else 6
            if trial.covered and (cheap or (stalled >= patience and trial.cost < 2 * least_cost)):
                break
        return trial
