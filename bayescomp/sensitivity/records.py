"""The plain results of sweeps."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayescomp.numerics import Estimate


@dataclass(frozen=True)
class SweepPoint:
    """Every hypothesis's evidence under one changed set of priors.

    Attributes:
        factor: The width really reached, over the declared one. For a location sweep it is the
            shift in widths or scales; for a change of family it is NaN.
        prior: The changed priors, in words.
        conflict: Whether the priors shut out what the data favour.
        reliable: Whether every run behind the point passed its checks.
    """

    factor: float
    prior: str
    log_evidences: Mapping[str, Estimate]
    conflict: bool = False
    reliable: bool = True

    def rival(self, name: str) -> str:
        """Return the strongest hypothesis other than the named one."""
        others = (other for other in self.log_evidences if other != name)
        return max(others, key=lambda other: self.log_evidences[other].value)

    def lead(self, name: str) -> Estimate:
        """Return ln B of a hypothesis over its strongest rival here."""
        return self.log_evidences[name] - self.log_evidences[self.rival(name)]


@dataclass(frozen=True)
class Curve:
    """One sweep, with its points in order of factor.

    Attributes:
        kind: "width", "lower", "upper", "joint", "location" or "family".
        parameters: What was changed.
        hypotheses: Where it was changed.
        origin: The factor of the declared prior.
        held_back: Why the sweep stopped short of its usual reach, with the remedy.
        ended: Why it could not go on, if a function failed or the budget ran out.
        finished: False if the budget ran out.
    """

    kind: str
    parameters: tuple[str, ...]
    hypotheses: tuple[str, ...]
    points: tuple[SweepPoint, ...]
    origin: float = 1.0
    held_back: str | None = None
    ended: tuple[str, ...] = ()
    finished: bool = True

    @property
    def parameter(self) -> str:
        return ", ".join(self.parameters)

    @property
    def counted(self) -> list[SweepPoint]:
        """The points that count towards the verdict."""
        return [point for point in self.points if not point.conflict]
