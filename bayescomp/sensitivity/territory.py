"""One hypothesis's side of the sweeps: where its functions work, and what lies out there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescomp.analysis.integral import SHADOW, Effort
from bayescomp.analysis.measurement import Measurement, effort_for
from bayescomp.analysis.pool import differing
from bayescomp.analysis.settings import Settings
from bayescomp.declare.blocks import Block
from bayescomp.declare.failures import Failures
from bayescomp.declare.prior import JointPrior
from bayescomp.distributions.reshaped import Remapped
from bayescomp.errors import NoSupportError
from bayescomp.sensitivity import variations as v

_PROBES = 96
_REACHED = 4.5  # a failure further out in a prior's tail cannot move the evidence
_ENVELOPE_TOLERANCE = 0.03


class Territory:
    """The state that one hypothesis carries through all the sweeps.

    Attributes:
        base: The declared run, and the searches that serve every sweep.
        fit: Posterior mean of ln L under the declared prior.
    """

    def __init__(self, measurement: Measurement, fit: float, settings: Settings) -> None:
        self.base, self.fit, self.settings = measurement, fit, settings
        self.declared, self.evaluator = measurement.prior, measurement.evaluator
        self.failures = Failures()
        self._full = replace(effort_for(self.evaluator, settings, "sweeps"), failures=self.failures)
        self._spent_before = self.evaluator.calls
        self._declared_calls = sum(m.run.calls for m in measurement.pool.members)

    def effort(self, tolerance: float) -> Effort:
        """Return what one more run may spend. Sweeps always explore with the batch engine."""
        left = self._full.max_calls - self._declared_calls
        left -= self.evaluator.calls - self._spent_before
        most = max(10 * self._declared_calls, 1_000_000)
        rng, search = self._full.rng, self.settings.search
        return Effort(rng, tolerance, min(left, most), search, failures=self.failures)

    def probe(self, prior: JointPrior) -> str | None:
        """Try a changed prior, mostly near its edges; return what failed there, if anything."""
        z = self._full.rng.standard_normal((_PROBES, prior.dims))
        for name in differing(self.declared, prior):
            z[:, prior.columns[name]] = np.clip(2 * z[:, prior.columns[name]], -4, 4)
        failures = Failures()
        self.evaluator.target(prior, failures).log_likelihood(z)
        return str(failures.first()) if failures.count else None

    def failure_within(self, prior: JointPrior) -> str | None:
        """Return a failure that some run has met inside a prior, if there is one."""
        if not self.failures.count:
            return None
        for values, explain in self.failures.merged():
            reached = np.ones(len(next(iter(values.values()))), bool)
            for name in values:
                block, x = prior.blocks[name], values[name]
                if block.example.continuous and reached.any():
                    near = np.abs(block.to_normal(values)).max(axis=1) < _REACHED
                    undefined = np.isnan(x).reshape(len(x), -1).any(axis=1)
                    reached &= undefined | (near & (block.log_density(values) > -np.inf))
            if reached.any():
                return str(explain(int(reached.argmax())))
        return None

    def outer_block(self, name: str, steps: Sequence[Block]) -> Block:
        """Return a block that spans some steps of a parameter; the last is the widest in scale."""
        block = self.declared.blocks[name]
        if isinstance(block.example, v.Range) and not block.parents:
            others = [step.example for step in steps]
            return block.varied(partial(v.spanning, others=others))  # type: ignore[arg-type]
        return steps[-1]

    def _envelope(self, outer: Mapping[str, Block]) -> JointPrior:
        """Return a prior with half of each scalar's mass as declared, and half spread wide."""
        blocks = dict(outer)
        for name, block in outer.items():
            if block.size == 1 and not block.example.event_dims and len(self.declared.blocks) > 1:
                knots, images = v.blend_knots(self.declared.blocks[name].example, block.example)
                blocks[name] = block.varied(partial(Remapped, knots=knots, images=images))
        return self.declared.changed(blocks)

    def search_widely(self, outer: Mapping[str, Block]) -> None:
        """Look for modes under all the widened priors at once.

        If that runs off to a far better fit, it says nothing of the other parameters' sweeps, so
        they get a second search without the parameters that led it away.
        """
        for _ in range(2):
            effort = self.effort(_ENVELOPE_TOLERANCE)
            if not outer or effort.max_calls < 2000:
                return
            try:
                self.base = self.base.search(self._envelope(outer), effort, tuple(outer))
            except NoSupportError:
                return
            assert self.base.integral is not None
            if self.base.integral.latest.sample.fit <= self.fit + SHADOW:
                return
            fits = {
                n: self.base.pool.read(self.declared.changed({n: b})).fit for n, b in outer.items()
            }
            calm = {name: block for name, block in outer.items() if fits[name] < self.fit + 1}
            outer = calm if len(calm) < len(outer) else {}
