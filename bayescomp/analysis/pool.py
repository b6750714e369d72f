"""Measuring draws from several runs, pooled so that any nearby prior is a reweighting.

A draw's weight under a prior is L × prior / Σ (count × proposal), summed over every run in the
pool (the balance heuristic of Veach and Guibas). Priors in one pool differ only in continuous
blocks, so the other blocks cancel.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescomp.declare.batching import Values, rows_of
from bayescomp.declare.blocks import Block
from bayescomp.declare.prior import JointPrior
from bayescomp.engine.cloud import Cloud
from bayescomp.engine.run import Run
from bayescomp.numerics import Array, Estimate, log_standard_normal, log_sum_rows


def differing(a: JointPrior, b: JointPrior) -> list[str]:
    return [name for name, block in b.blocks.items() if a.blocks[name] is not block]


def poolable(a: JointPrior, b: JointPrior) -> bool:
    """Say whether draws made under one prior can be reweighted to the other."""
    if set(a.blocks) != set(b.blocks) or any(a.fixed[n] is not b.fixed[n] for n in a.fixed):
        return False
    return all(
        old.example.continuous
        and new.example.continuous
        and (old.shape, old.size) == (new.shape, new.size)
        for old, new in ((a.blocks[name], b.blocks[name]) for name in differing(a, b))
    )


@dataclass(frozen=True, eq=False)
class Draws:
    """The draws of one run that have any weight."""

    prior: JointPrior
    run: Run
    _densities: dict[Block, Array] = field(default_factory=dict)
    _proposals: dict["Draws", Array] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Array:
        weights = self.run.sample.log_weights
        return np.flatnonzero(weights > weights.max() - 200)

    @cached_property
    def values(self) -> Values:
        return self.prior.values(self.run.sample.z[self.rows])

    @property
    def count(self) -> int:
        return len(self.run.sample.z)

    def log_prior(self, prior: JointPrior, without: Collection[str] = ()) -> Array:
        total = np.zeros(len(self.rows))
        for name, block in prior.blocks.items():
            if block.example.continuous and name not in without:
                if block not in self._densities:
                    self._densities[block] = block.log_density(self.values)
                total += self._densities[block]
        return total

    def normal(self, prior: JointPrior, rows: Array) -> Array:
        """Return the normal coordinates that some rows have under another prior."""
        own, z = self.run.sample.z[self.rows[rows]], np.empty((len(rows), prior.dims))
        values = rows_of(self.values, rows)
        for name, block in prior.blocks.items():
            same = block is self.prior.blocks[name]
            found = own[:, self.prior.columns[name]] if same else block.to_normal(values)
            z[:, prior.columns[name]] = (
                found if same else np.nan_to_num(found, posinf=40, neginf=-40)
            )
        return z

    def log_proposal(self, other: "Draws") -> Array:
        """Return the density of another run's proposal at these draws, in parameter space."""
        if other not in self._proposals:
            logs, sample = self.log_prior(other.prior), other.run.sample
            if other is self:
                logs += sample.log_likelihood[self.rows] - sample.log_weights[self.rows]
            else:
                rows = np.flatnonzero(logs > -np.inf)
                z = self.normal(other.prior, rows)
                logs[rows] += sample.proposal.log_density(z) - log_standard_normal(z)
            self._proposals[other] = logs
        return self._proposals[other]

    def forget(self, kept: Collection["Draws"]) -> None:
        """Drop what was cached for runs that have left the pool."""
        blocks = {block for draws in kept for block in draws.prior.blocks.values()}
        for block in set(self._densities) - blocks:
            del self._densities[block]
        for other in set(self._proposals) - set(kept):
            del self._proposals[other]


@dataclass(frozen=True)
class Reading:
    """An integral under one prior, read from a pool.

    Attributes:
        fit: Posterior mean of ln L.
        size: Effective number of draws.
        rows: Rows of the pool that `weights`, which sum to one, belong to.
    """

    log_evidence: Estimate
    fit: float
    size: float
    rows: Array
    weights: Array
    reliable: bool = True


@dataclass(frozen=True, eq=False)
class Pool:
    """Runs of one integrand under different priors. The first is the reference."""

    members: tuple[Draws, ...]
    _rests: dict[tuple[str, ...], tuple[Array, Array, Values]] = field(default_factory=dict)

    def plus(self, draws: Draws) -> "Pool":
        return Pool((*self.members, draws))

    @property
    def prior(self) -> JointPrior:
        return self.members[0].prior

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *(len(member.rows) for member in self.members)])

    @cached_property
    def log_likelihood(self) -> Array:
        return np.concatenate([m.run.sample.log_likelihood[m.rows] for m in self.members])

    def values(self, names: Collection[str], rows: Array) -> Values:
        return {n: np.concatenate([m.values[n] for m in self.members])[rows] for n in names}

    @cached_property
    def _log_mixture(self) -> Array:
        parts = []
        for member in self.members:
            member.forget(self.members)
            logs = [member.log_proposal(other) + math.log(other.count) for other in self.members]
            parts.append(log_sum_rows(np.array(logs)))
        return np.concatenate(parts)

    def _rest(self, changed: list[Block]) -> tuple[Array, Array, Values]:
        """Return the rows that the unchanged blocks allow, their part of the weight, and values."""
        names = tuple(block.name for block in changed)
        needed = sorted({*names, *(parent for block in changed for parent in block.parents)})
        key = (*names, "", *needed)
        if key not in self._rests:
            logs = np.concatenate([m.log_prior(self.prior, without=names) for m in self.members])
            rows = np.flatnonzero((logs > -np.inf) & (self._log_mixture > -np.inf))
            logs = logs[rows] + self.log_likelihood[rows] - self._log_mixture[rows]
            self._rests.clear()  # a sweep asks for one set of names many times, then moves on
            self._rests[key] = rows, logs, self.values(needed, rows)
        return self._rests[key]

    def read(self, prior: JointPrior) -> Reading:
        """Reweight every draw to a prior. Whether the draws cover it is the caller's concern."""
        changed = [prior.blocks[name] for name in differing(self.prior, prior)]
        rows, logs, values = self._rest(changed)
        for block in changed:
            logs = logs + block.log_density(values)
        top = logs.max(initial=-np.inf)
        if top == -np.inf:
            return Reading(Estimate(-np.inf, np.inf), -np.inf, 0.0, rows[:0], logs[:0])
        kept = logs > top - 40
        rows, weights = rows[kept], np.exp(logs[kept] - top)
        total = weights.sum()
        weights /= total
        # Each run is a stratum of fixed size, so its mean weight adds no variance.
        sums = np.diff(np.r_[0, np.cumsum(weights)][np.searchsorted(rows, self.starts)])
        squares = float(weights @ weights)
        variance = squares - sum(s * s / m.count for s, m in zip(sums, self.members, strict=True))
        estimate = Estimate(top + math.log(total), math.sqrt(max(variance, 0)))
        return Reading(
            estimate, float(self.log_likelihood[rows] @ weights), 1 / squares, rows, weights
        )

    def guide(self, prior: JointPrior, reading: Reading) -> Cloud:
        """Return a reading's posterior in the normal coordinates of its prior."""
        heavy = reading.weights > 1e-3 / len(reading.rows)
        rows, parts = reading.rows[heavy], []
        for member, start, end in zip(self.members, self.starts, self.starts[1:], strict=False):
            parts.append(member.normal(prior, rows[(rows >= start) & (rows < end)] - start))
        log_weights = np.log(reading.weights[heavy])
        return Cloud.weighted(np.concatenate(parts), self.log_likelihood[rows], log_weights)
