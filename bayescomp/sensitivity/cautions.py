"""What the declared priors and the posteriors show without any sweep."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from bayescomp.analysis.pool import Points
from bayescomp.declare.blocks import Block, physical_limits
from bayescomp.distributions import Truncated
from bayescomp.distributions.base import show
from bayescomp.numerics import Array
from bayescomp.sensitivity.plans import Group
from bayescomp.sensitivity.records import Caution
from bayescomp.sensitivity.variations import Range


def _pressed(block: Block, z: Array) -> Iterator[str]:
    """Yield each chosen bound at which the posterior is concentrated, and still dense."""
    ends = zip((1, -1), block.example.support, physical_limits(block.example), strict=True)
    for side, bounds, limit in ends:
        bound = np.broadcast_to(bounds, block.shape).ravel()
        distance = ndtr(side * z)  # as a share of the prior
        mean = distance.mean(axis=0)
        dense = (mean < 0.3) & ((distance < mean / 4).mean(axis=0) > 0.1)
        # A size that is merely consistent with zero lies there too, but falls off like a bell.
        chosen = (bound != limit) & ((bound != 0) | (distance.std(axis=0) > 0.9 * mean))
        for value in bound[dense & chosen & np.isfinite(bound)][:1]:
            yield f"{'lower' if side > 0 else 'upper'} bound, {show(value)}"


def _hugging(block: Block, z: Array) -> bool:
    """Say whether a range is centred on the posterior more closely than foresight explains."""
    shares, (low, high) = ndtr(z), block.example.support
    sd, offset = shares.std(axis=0), np.abs(shares.mean(axis=0) - 0.5)
    at_ends = (np.abs(shares - 0.5) > 0.45).mean(axis=0)
    # A weak peak on a pedestal that fills the range has a large sd too, but narrow quartiles.
    bell = np.subtract(*np.quantile(shares, [0.75, 0.25], axis=0)) > 0.9 * sd
    tight = bell & (sd > 0.08) & (offset < 0.5 * sd)
    # A range about zero, or from zero, is a natural choice whatever the data.
    natural = np.all((low == -high) | (low == 0) | (high == 0))
    return not natural and bool(np.all((at_ends < 0.05) & (tight | (offset < 0.08 * sd))))


def _of_ranges(group: Group, posteriors: Mapping[str, Points]) -> Iterator[Caution]:
    found: dict[tuple[str, str], list[str]] = {}
    for name in group.hypotheses:
        prior = posteriors[name].prior
        block = prior.blocks[group.block.name]
        z = posteriors[name].z[:, prior.columns[block.name]]
        for bound in _pressed(block, z):
            found.setdefault(("pressed", bound), []).append(name)
        if isinstance(block.example, Range) and _hugging(block, z):
            found.setdefault(("hugging", str(block)), []).append(name)
    for (kind, detail), names in found.items():
        yield Caution(kind, group.block.name, tuple(names), detail)


def cautions(groups: Sequence[Group], posteriors: Mapping[str, Points]) -> tuple[Caution, ...]:
    """Return the cautions on some parameters, given equally weighted posterior points."""
    found: list[Caution] = []
    for group in groups:
        example = group.block.example
        bounded = isinstance(example, Range | Truncated) and example.continuous
        if bounded and not example.periodic and not group.block.parents:
            found += _of_ranges(group, posteriors)
    for name in dict.fromkeys(group.block.name for group in groups):
        twins = [group for group in groups if group.block.name == name]
        if len(twins) > 1:
            where = tuple(hypothesis for group in twins for hypothesis in group.hypotheses)
            priors = "; ".join(f"{group.block} in {group.hypotheses[0]}" for group in twins[:3])
            found.append(Caution("different", name, where, priors + "; …" * (len(twins) > 3)))
    return tuple(found)
