"""What a benchmark problem is, in terms that belong to no sampler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, Signature, signature
from typing import Any

# A NumPy, JAX or PyTensor array. Likelihoods take the matching namespace as `xp`.
Array = Any


@dataclass(frozen=True)
class Prior:
    """A distribution, by its name and positional arguments in bayescomp.

    An argument may be a function of earlier parameters, which it names.
    """

    family: str
    arguments: tuple[Any, ...]
    size: int | None = None
    periodic: bool = False

    @cached_property
    def _parents_by_argument(self) -> list[tuple[str, ...]]:
        return [tuple(signature(a).parameters) if callable(a) else () for a in self.arguments]

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self._parents_by_argument for name in names))

    @property
    def dimensions(self) -> int:
        """The free dimensions: a simplex has one fewer than it has entries."""
        return len(self.arguments[0]) - 1 if self.family == "Dirichlet" else self.size or 1

    def arguments_given(self, values: Mapping[str, Array]) -> list[Any]:
        return [
            argument(*[values[name] for name in names]) if names else argument
            for argument, names in zip(self.arguments, self._parents_by_argument, strict=True)
        ]


@dataclass(frozen=True)
class Problem:
    """Priors and a likelihood whose evidence is known.

    `log_likelihood` names every parameter, follows bayescomp's batch convention and takes an
    array namespace as `xp`. `reference` gives ln Z; it is a function so that a timed process
    never pays for it. `allowed_share` is the prior mass that meets `constraint`.
    """

    name: str
    priors: Mapping[str, Prior]
    log_likelihood: Callable[..., Array]
    reference: Callable[[], float]
    reference_error: float = 0.0
    constraint: Callable[..., Array] | None = None
    allowed_share: float = 1.0

    @cached_property
    def log_evidence(self) -> float:
        return float(self.reference())

    @property
    def dimensions(self) -> int:
        return sum(prior.dimensions for prior in self.priors.values())

    def hypothesis(self, **options: Any) -> Any:
        """The problem as a `bayescomp.Hypothesis`, to which `options` are passed."""
        import bayescomp as bc  # here, so that peers run without it

        if self.constraint is not None:
            options["constraint"] = self.constraint
        priors = {name: _declare(prior, bc) for name, prior in self.priors.items()}
        return bc.Hypothesis(self.name, priors, log_likelihood=self.log_likelihood, **options)


def _declare(prior: Prior, bc: Any) -> Any:
    keywords: dict[str, Any] = {"shape": prior.size} if prior.size else {}
    if prior.periodic:
        keywords["periodic"] = True

    def distribution(*parents: Array, **values: Array) -> Any:
        values.update(zip(prior.parents, parents, strict=False))
        arguments = prior.arguments_given(values)
        if prior.family == "SpikeAndSlab":
            share, sd = arguments
            return bc.Mixture([0.0, bc.Normal(0, sd)], [1 - share, share], **keywords)
        return getattr(bc, prior.family)(*arguments, **keywords)

    if not prior.parents:
        return distribution()
    # bayescomp learns a prior's parents from the names of its arguments.
    named = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in prior.parents]
    distribution.__signature__ = Signature(named)  # type: ignore[attr-defined]
    return distribution


def uniform(low: float, high: float, size: int | None = None) -> Prior:
    return Prior("Uniform", (low, high), size)
