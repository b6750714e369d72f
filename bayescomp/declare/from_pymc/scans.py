"""`pytensor.scan`, stepped through for a whole batch at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.scan.op import Scan, ScanInfo

from bayescomp.numerics import Array


def is_recurrence(op: Scan) -> bool:
    """Say whether a scan is a fixed number of steps over arrays; PyTensor runs any other."""
    special = op.info.as_while or op.info.n_mit_mot or op.info.n_untraced_sit_sot
    return not special and all(isinstance(x.type, pt.TensorType) for x in op.inner_inputs)


def recurrence(
    info: ScanInfo, step: Callable[..., list[Array]], batched: bool, *inputs: Array
) -> Any:
    """Return the histories of a scan's outputs, given its inputs in PyTensor's order."""
    arrays = [np.asarray(x) if batched else np.asarray(x)[None] for x in inputs]
    rows = max(map(len, arrays))
    steps, *arrays = (np.broadcast_to(x, (rows, *x.shape[1:])) for x in arrays)
    if (steps != steps[0]).any():
        raise ValueError("the number of steps of a scan differs between points")
    taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    sequences, rest = arrays[: info.n_seqs], arrays[info.n_seqs :]
    fixed, starts = rest[len(taps) + info.n_nit_sot :], [-min(lags) for lags in taps]
    histories = [list(x.swapaxes(0, 1)[:start]) for x, start in zip(rest, starts, strict=False)]
    histories += [[] for _ in range(info.n_nit_sot)]
    for t in range(steps[0]):
        past = [
            history[lag] for history, lags in zip(histories, taps, strict=False) for lag in lags
        ]
        found = step(*(x[:, t] for x in sequences), *past, *fixed)
        for history, x in zip(histories, found, strict=True):
            history.append(x if len(x) == rows else np.broadcast_to(x, (rows, *x.shape[1:])))
    stacks = [np.stack(history, axis=1) for history in histories]
    stacks = stacks if batched else [x[0] for x in stacks]
    return stacks if len(stacks) > 1 else stacks[0]
