"""Guesses, from names and shapes, which parameters are the components of a mixture."""

import re
from collections import defaultdict
from functools import partial

import numpy as np

from bayescomp.declare.prior import JointPrior
from bayescomp.distributions import Dirichlet
from bayescomp.engine.symmetry import Relabelling
from bayescomp.numerics import Array

_NUMBERED = re.compile(r"(.*?)(\d+|(?<=_)[a-zA-Z]$)(\D*)")
_MOST_COMPONENTS = 12


def _reorder_shares(prior: Dirichlet, columns: slice, z: Array, orders: Array) -> None:
    rows = (np.abs(z[:, columns]) < 8).all(axis=1) & (np.diff(orders, axis=1) < 0).any(axis=1)
    shares = np.take_along_axis(prior.from_normal(z[rows, columns]), orders[rows], axis=1)
    z[rows, columns] = np.clip(prior.to_normal(shares), -prior.reach, prior.reach)


def _families(prior: JointPrior) -> dict[int, list[Array | partial]]:
    """Return, by number of components, the columns of each vector or numbered set of parameters."""
    families: dict[int, list[Array | partial]] = defaultdict(list)
    numbered = defaultdict(list)
    for name, block in prior.blocks.items():
        span, example = prior.columns[name], block.example
        columns = np.arange(span.start, span.stop)
        if isinstance(example, Dirichlet):
            if len(block.shape) == 1 and not block.parents and np.ptp(example.alpha) == 0:
                families[block.shape[0]].append(partial(_reorder_shares, example, span))
            continue
        if len(block.shape) > example.event_dims:
            families[block.shape[0]].append(columns.reshape(block.shape[0], -1))
        if match := _NUMBERED.fullmatch(name):
            numbered[match[1], match[3], block.size].append((len(name), name, columns))
    for members in numbered.values():
        families[len(members)].append(np.array([columns for *_, columns in sorted(members)]))
    return families


def relabellings(prior: JointPrior) -> tuple[Relabelling, ...]:
    """Return the likely ways for components to trade places; the engine tests each."""
    found = []
    for count, families in sorted(_families(prior).items(), reverse=True):
        # One family of that size may have nothing to do with the rest.
        subsets = [families, *(families[:i] + families[i + 1 :] for i in range(len(families))[:5])]
        for subset in subsets if 2 <= count <= _MOST_COMPONENTS else ():
            slots = [family for family in subset if isinstance(family, np.ndarray)]
            others = tuple(family for family in subset if isinstance(family, partial))
            if slots and len(np.unique(np.hstack(slots))) == np.hstack(slots).size:
                found.append(Relabelling(np.hstack(slots), others))
    return tuple(found)
