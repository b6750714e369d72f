"""The plain results of sweeps."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayescomp.numerics import Estimate

CONFLICT = 2.0  # fall in the posterior mean of ln L
LOADED = "was loaded from a file, without its likelihood"


@dataclass(frozen=True)
class SweepPoint:
    """Every hypothesis's evidence under one changed set of priors.

    Attributes:
        factor: The width really reached, over the declared one. For a location sweep it is the
            shift in widths or scales; for a change of family it is NaN. In a user's sweep it is
            the swept number, or NaN for a list of priors.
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
        kind: "width", "lower", "upper", "joint", "location", "family" or "user".
        parameters: What was changed.
        hypotheses: Where it was changed.
        origin: The factor of the declared prior; NaN if that is not on the curve.
        held_back: Why the sweep stopped short of its usual reach, with the remedy.
        ended: Why it could not go on, if a function failed or a run could not be finished.
        finished: False if the budget ran out, or a point could not be measured.
        slope: d ln B / d ln width at the declared prior, for a width or a joint sweep.
        label: The name of the swept number, in a user's sweep.
    """

    kind: str
    parameters: tuple[str, ...]
    hypotheses: tuple[str, ...]
    points: tuple[SweepPoint, ...]
    origin: float = 1.0
    held_back: str | None = None
    ended: tuple[str, ...] = ()
    finished: bool = True
    slope: Estimate | None = None
    label: str = ""

    @property
    def parameter(self) -> str:
        return ", ".join(self.parameters)

    @property
    def counted(self) -> list[SweepPoint]:
        """The points that count towards the verdict."""
        return [point for point in self.points if not point.conflict]


@dataclass(frozen=True)
class Ceiling:
    """The largest ln B of a hypothesis over a simpler rival that any prior on its extras can give.

    Attributes:
        parameters: The extra parameters. The others are integrated over their declared priors.
        at: The values of the extras on which that prior puts all its mass.
    """

    hypothesis: str
    rival: str
    parameters: tuple[str, ...]
    log_bayes_factor: Estimate
    at: Mapping[str, str]


@dataclass(frozen=True)
class Caution:
    """Something about a declared prior that a referee would ask about.

    Attributes:
        kind: "pressed" if the posterior lies against a bound, "hugging" if the range is hardly
            wider than the posterior, "different" if the hypotheses disagree on the prior,
            "missed" if the sweeps found mass inside the declared priors that the run had missed.
        detail: The bound, the range, the priors, or the shortfall in ln Z, in words.
    """

    kind: str
    parameter: str
    hypotheses: tuple[str, ...]
    detail: str
