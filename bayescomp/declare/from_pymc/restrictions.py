"""Transforms and Potentials that cut or reshape a model's prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from bayescomp.declare.from_pymc.program import Function, Output
from bayescomp.declare.from_pymc.snapshot import Random, Snapshot
from bayescomp.declare.prior import JointPrior
from bayescomp.errors import DeclarationError

_PROBES = 4000
_FLOOR = -500.0  # a penalty this large stands for -inf


def probes(prior: JointPrior, names: Sequence[str]) -> dict[str, Any]:
    """Return the same draws from the prior every time, for some parameters and their parents."""
    needed = prior.ancestry(names)
    z = np.random.default_rng(0).standard_normal((_PROBES, needed.dims))
    return {**prior.fixed, **needed.values(z)}


def _chain(transform: Any) -> list[Any]:
    links = getattr(transform, "transform_list", None)
    return [transform] if links is None else [t for link in links for t in _chain(link)]


def transform_name(variable: Random) -> str:
    return _chain(variable.transform)[-1].name


def _direction(variable: Random, test: Function, values: dict[str, Any]) -> int:
    """Return 1 or -1 if a transform allows just the rising or the falling vectors, and else 0."""
    drawn = values[variable.name]
    rising = np.sort(drawn, axis=-1)
    allowed = test(values, _PROBES)[0]
    for sign, ordered in ((1, rising), (-1, rising[..., ::-1])):
        already = (drawn == ordered).reshape(_PROBES, -1).all(axis=1)
        held = test(values | {variable.name: ordered}, _PROBES)[0]
        if held.mean() > 0.99 and (allowed == already).mean() > 0.999:  # but for ties
            return sign
    return 0


def reachable(variable: Random, source: Snapshot, prior: JointPrior) -> tuple[Variable, int]:
    """Return the condition that a variable's own transform puts on it, and its direction."""
    transform, x, inputs = variable.transform, variable.value, variable.draw.owner.inputs
    free = transform.forward(x, *inputs)
    reached = (pt.abs(free) < np.inf).all()
    gap = pt.abs(transform.backward(free, *inputs) - x).max() / pt.abs(x).max()
    test = source.function([reached, gap])
    values, name = probes(prior, list(test.shapes)), transform_name(variable)
    # A plain ordering is stated as one, so that it still holds when a sweep moves the bounds.
    if name == "ordered" and (sign := _direction(variable, test, values)):
        return (sign * x[..., 1:] > sign * x[..., :-1]).all(), sign
    held, gaps = test(values, _PROBES)
    if (gaps[held] > 1e-4).any():
        raise DeclarationError(
            f"the {name} transform of {variable.name!r} does not just cut off part of its prior, "
            "so the prior has no defined mass. Use a distribution with that support, such as "
            "Dirichlet, ZeroSumNormal or VonMises."
        )
    return reached, 0


def has_finite_mass(log_weight: Output, prior: JointPrior) -> bool:
    """Say whether a weighted prior dies away along rays that go far into its tails."""
    needed = prior.ancestry(log_weight.names)
    if not needed.dims:
        return True
    axes = np.eye(needed.dims)
    rays = np.vstack([axes, np.random.default_rng(0).standard_normal((50, needed.dims))])
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    radii = np.r_[np.arange(0, 12.1, 0.5), 18]
    z = (radii[:, None, None] * np.vstack([rays, -rays])).reshape(-1, needed.dims)
    logs = log_weight(**prior.fixed, **needed.values(z)).reshape(len(radii), -1)
    peaks = np.where(np.isnan(logs), -np.inf, logs).max(axis=1) - radii**2 / 2
    return not -np.inf < peaks[:-1].max() < peaks[-1] + 3


@dataclass(frozen=True, eq=False)
class Potential:
    """A Potential, and the side of Bayes' rule on which it counts."""

    name: str
    total: Function
    is_prior: bool

    def _cut(self, prior: JointPrior) -> tuple[float, float] | None:
        """Return the share of the prior that it allows and its value there, if it only cuts."""
        (logs,) = self.total(probes(prior, list(self.total.shapes)), _PROBES)
        level = float(logs.max()) if logs.max() > _FLOOR else 0.0
        kept = logs == level
        flat = kept.sum() > 1 or (kept.any() and level == 0) or (logs == logs[0]).all()
        only_cuts = flat and not kept.all() and (kept | (logs < level + _FLOOR)).all()
        return (float(kept.mean()), level) if only_cuts else None

    def cut_note(self, prior: JointPrior) -> str | None:
        if self.is_prior or (cut := self._cut(prior)) is None:
            return None
        share, level = cut
        effect = f"lowers ln Z by over {math.log(_PROBES / 3):.0f}"
        if share:
            shift = math.log(share) + level
            effect = f"{'lowers' if shift < 0 else 'raises'} ln Z by about {abs(shift):.2f}"
        return (
            f"The Potential {self.name!r} only cuts off part of the prior, and leaves about "
            f"{share:.0%}. Counted as likelihood, it {effect}. If it restricts the prior, use "
            f"Hypothesis.from_pymc(..., prior_potentials=[{self.name!r}])."
        )

    def note(self, prior: JointPrior) -> str:
        if self.is_prior:
            return f"The Potential {self.name!r} counts as prior, and the prior is renormalised."
        return self.cut_note(prior) or (
            f"The Potential {self.name!r} counts as likelihood, with its constants as written. "
            "If it belongs to the prior, name it in prior_potentials=."
        )
