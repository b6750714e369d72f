"""Gaussian vectors with missing entries, split exactly into what was seen and what was not."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bayescomp.errors import DeclarationError
from bayescomp.numerics import LOG_2PI, Array


def split_normal(whole: Variable, gaps: Array, seen: Variable) -> tuple[Variable, Variable]:
    """Return the marginal log density of each row's seen entries, and the rest given those."""
    if type(whole.owner.op).__name__ != "MvNormalRV":
        raise DeclarationError(
            f"{seen.name!r} has missing entries, which can be integrated out exactly for MvNormal "
            "and the ordinary distributions of one variable only. Drop the incomplete rows."
        )
    mean, cov = whole.owner.op.dist_params(whole.owner)
    shape, size = gaps.shape, gaps.shape[-1]
    gaps = gaps.reshape(-1, size)
    mean = pt.broadcast_to(mean, shape).reshape(gaps.shape)
    cov = pt.broadcast_to(cov, (*shape, size)).reshape((*gaps.shape, size))
    place = np.maximum(np.cumsum(~gaps) - 1, 0).reshape(gaps.shape)
    residual = (seen[place] - mean) * ~gaps
    # Each gap becomes an independent standard normal at zero, whose density is then taken out.
    padded = pt.switch(gaps[:, :, None] | gaps[:, None, :], np.eye(size), cov)
    log_density = pm.logp(pm.MvNormal.dist(np.zeros(size), padded), residual)
    cross = cov * ~gaps[:, None, :]
    gain = cross @ pt.linalg.inv(padded)
    centre, spread = mean + (gain * residual[:, None, :]).sum(-1), cov - gain @ cross.mT
    row, column = np.nonzero(gaps)
    joint = spread[row[:, None], column[:, None], column] * (row[:, None] == row)
    missing = pm.MvNormal.dist(centre[row, column], (joint + joint.T) / 2, shape=len(row))
    return log_density + gaps.sum(axis=-1) * LOG_2PI / 2, missing
