"""A swept prior that depends on other parameters, evaluated without a new trial of its batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescomp.declare.batching import Values
from bayescomp.declare.blocks import Block
from bayescomp.distributions import Distribution
from bayescomp.numerics import Array


@dataclass(frozen=True, eq=False)
class _Vouched(Block):
    """A block whose user's function has already been checked on batches throughout a run."""

    def _batched(self, method: str, takes: tuple[int, ...], gives: tuple[int, ...]) -> Any:
        checked = super()._batched(method, takes, gives)
        caller = checked.caller

        def direct(values: Values, count: int) -> Array:
            if count < 2:
                return checked(values, count)
            batch, row = caller.together(values, count), np.array([count // 2])
            if isinstance(batch, str) or not checked.same(
                batch[row], caller.singly(values, row), batch
            ):
                return checked(values, count)
            return batch.astype(float)

        return direct


def varied(block: Block, change: Callable[[Distribution], Distribution]) -> Block:
    """Return a block with a change made to its distribution."""
    new = block.varied(change)
    if type(block) is not Block or block.build is None or not block._from_normal.caller.rows:
        return new
    return _Vouched(new.name, new.example, new.shape, new.parents, new.build)
