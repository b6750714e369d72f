"""A proposal on trial: what a pilot sample and the reverse check made of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.proposal import Proposal
from bayescomp.engine.weighing import Sample
from bayescomp.numerics import Array

AIM = 0.6  # share of the tolerance aimed at, so that a ratio of two evidences meets it too
EASY = 1.5  # a variance of the weights so low that refitting would cost more than it saves
_DRAWS_PER_MODE = 24  # so that every mode is there when the draws are reweighted


@dataclass(frozen=True)
class Trial:
    """The verdict on one proposal.

    Attributes:
        variance: Relative variance of one weight.
        thin_share: Share of the posterior where the proposal is too thin; 1 if it was not checked.
    """

    proposal: Proposal
    pilot: Sample
    tolerance: float
    modes: int
    variance: float
    thin_share: float = 1.0

    @property
    def draws(self) -> int:
        """How many draws reach the tolerance. A pilot understates the variance of heavy weights."""
        margin = 1.5 if self.variance > EASY else 1.0
        draws = int(margin * min(max(self.variance, 0.25), 1e6) / (AIM * self.tolerance) ** 2) + 500
        return max(draws, _DRAWS_PER_MODE * self.modes)

    @property
    def allowed_thin(self) -> float:
        return max(0.3 * self.tolerance, 0.002)

    @property
    def covered(self) -> bool:
        return self.thin_share <= self.allowed_thin

    @property
    def cost(self) -> float:
        return self.draws * max(self.thin_share / self.allowed_thin, 1) ** 2

    @property
    def _heavy(self) -> float:
        """The weight, over the mean, at which one draw would outweigh the whole error."""
        return max(self.draws * self.tolerance, 30)

    @property
    def least_log_evidence(self) -> float:
        """A value to judge new mass against, which one lucky draw cannot inflate."""
        return self.pilot.log_evidence.value - 3 * min(self.pilot.log_evidence.error, 1)

    def leaps_from(self, earlier: "Trial") -> bool:
        rise = self.pilot.log_evidence - earlier.pilot.log_evidence
        return rise.value > 0.3 + 2 * min(rise.error, 0.5)

    def log_ratios(self, z: Array, log_posterior: Array) -> Array:
        """Return the log of posterior over proposal."""
        return log_posterior - self.proposal.log_density(z) - self.pilot.log_evidence.value

    def is_thin(self, z: Array, log_posterior: Array) -> Array:
        return self.log_ratios(z, log_posterior) > math.log(self._heavy)

    def thin(self, cloud: Cloud) -> float:
        """Return the share of a cloud where the proposal is too thin."""
        return float(cloud.weights @ self.is_thin(cloud.z, cloud.log_posterior))

    def checked_against(self, cloud: Cloud) -> "Trial":
        """Judge the proposal at posterior points that it did not draw."""
        # The posterior mean of the weight is its second moment, with regions the pilot missed.
        ratios = np.minimum(self.log_ratios(cloud.z, cloud.log_posterior), math.log(self._heavy))
        trial = replace(self, variance=max(self.variance, np.exp(ratios) @ cloud.weights - 1))
        return replace(trial, thin_share=trial.thin(cloud))
