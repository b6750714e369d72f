"""One integrand under changing priors: reweight where the draws suffice, and run where not."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from bayescomp.analysis.pool import Draws, Pool, Reading, differing, poolable
from bayescomp.declare.failures import Failures
from bayescomp.declare.prior import JointPrior
from bayescomp.engine.explore import explore
from bayescomp.engine.run import Explorer, Run, integrate, refine
from bayescomp.engine.target import Target
from bayescomp.numerics import Estimate

# A search that went on to a fit this much better may have dropped what a narrower prior needs.
SHADOW = 3.0
_MOST_BOOST = np.log(12.0)
_PROBES = np.linspace(-5.5, 5.5, 45)


@dataclass(frozen=True)
class Effort:
    """What a new run may spend, and what it must reach."""

    rng: np.random.Generator
    tolerance: float
    max_calls: int
    search: float = 1.0
    explorer: Explorer = explore
    failures: Failures | None = None


@dataclass(frozen=True)
class Searched:
    """A prior under which modes were looked for, and the posterior mean of ln L found there.

    `spans` names the parameters whose default sweeps the prior was built to contain.
    """

    prior: JointPrior
    fit: float
    spans: Collection[str] = ()


def contains(old: JointPrior, new: JointPrior) -> bool:
    """Say whether `new` nowhere has much more density than `old`, far tails included."""
    base = np.random.default_rng(0).standard_normal((len(_PROBES), new.dims))
    for name in differing(old, new):
        z = base.copy()
        z[:, new.columns[name]] = _PROBES[:, None]
        if new.blocks[name].size > 1:  # one component at a time, too
            one = np.random.default_rng(1).integers(new.blocks[name].size, size=len(z))
            base[np.arange(len(z)), new.columns[name].start + one] = _PROBES
        needed = new.ancestry([name, *old.blocks[name].parents])
        columns = np.concatenate([np.arange(new.dims)[new.columns[n]] for n in needed.blocks])
        values = needed.values(np.concatenate([z, base])[:, columns])
        with np.errstate(invalid="ignore"):
            boost = new.blocks[name].log_density(values) - old.blocks[name].log_density(values)
        if (boost > _MOST_BOOST * new.blocks[name].size).any():
            return False
    return True


@dataclass(frozen=True, eq=False)
class Integral:
    """The draws made so far for one integrand, and where modes have been looked for."""

    target: Callable[[JointPrior, Failures | None], Target]
    pool: Pool
    searched: tuple[Searched, ...]

    @classmethod
    def start(
        cls,
        target: Callable[[JointPrior, Failures | None], Target],
        prior: JointPrior,
        effort: Effort,
    ) -> "Integral":
        draws = Draws(prior, _search(target(prior, effort.failures), effort))
        return cls(target, Pool((draws,)), (Searched(prior, draws.run.sample.fit),))

    @property
    def latest(self) -> Run:
        return self.pool.members[-1].run

    def covers(self, prior: JointPrior, reading: Reading, sweeping: bool = False) -> bool:
        """Say whether a search has already seen every mode that matters under a prior."""
        changed = set(differing(self.pool.prior, prior))
        return any(
            searched.fit <= reading.fit + SHADOW
            and ((sweeping and changed <= set(searched.spans)) or contains(searched.prior, prior))
            for searched in reversed(self.searched)
        )

    def search(self, prior: JointPrior, effort: Effort, spans: Collection[str] = ()) -> "Integral":
        """Add a full run under a prior."""
        run = _search(self.target(prior, effort.failures), effort)
        searched = self.searched
        if not run.diagnostics.problems:
            searched = (*searched, Searched(prior, run.sample.fit, spans))
        return Integral(self.target, self.pool.plus(Draws(prior, run)), searched)

    def settle(
        self, prior: JointPrior, effort: Effort, sweeping: bool = False
    ) -> tuple["Integral", Reading]:
        """Return the integral under a prior to within the tolerance, and all that was learnt."""
        if not poolable(self.pool.prior, prior):
            fresh = Integral.start(self.target, prior, effort)
            return fresh, fresh._vouched(prior)
        reading = self.pool.read(prior)
        if reading.size > 10 + 2 * prior.dims and self.covers(prior, reading, sweeping):
            if reading.log_evidence.error <= effort.tolerance:
                return self, reading
            target, guide = self.target(prior, effort.failures), self.pool.guide(prior, reading)
            run = refine(
                target, guide, effort.rng, tolerance=effort.tolerance, max_calls=effort.max_calls
            )
            if not run.diagnostics.problems:
                topped = replace(self, pool=self.pool.plus(Draws(prior, run)))
                return topped, topped._vouched(prior)
        searched = self.search(prior, effort)
        return searched, searched._vouched(prior)

    def _vouched(self, prior: JointPrior) -> Reading:
        """Read the prior of the latest run, deferring to that run where it knows better."""
        reading, own = self.pool.read(prior), self.latest.log_evidence
        if self.latest.diagnostics.problems:
            error = max(own.error, reading.log_evidence.error)
            return replace(reading, log_evidence=Estimate(own.value, error), reliable=False)
        # A very long run keeps only some of its draws.
        return replace(reading, log_evidence=min(own, reading.log_evidence, key=lambda e: e.error))


def _search(target: Target, effort: Effort) -> Run:
    return integrate(
        target,
        effort.rng,
        tolerance=effort.tolerance,
        max_calls=effort.max_calls,
        search=effort.search,
        explorer=effort.explorer,
    )
