"""Plain records of the self-test, significances, sequential evidence and averages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayescomp.analysis.intervals import Interval, check_interval, interval_ends
from bayescomp.calibration.tails import PValue, sigmas
from bayescomp.errors import UnknownNameError, suggestion
from bayescomp.numerics import Array, Estimate

FALSE_ALARMS = 0.001  # how often a sound comparison may fail the self-test


def position(name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise UnknownNameError(f"there is no hypothesis {name!r}. {suggestion(name, names)}")
    return names.index(name)


@dataclass(frozen=True)
class Bin:
    """Data sets that gave a hypothesis about the same probability, and how often it was true."""

    count: int
    probability: float
    share: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class SelfTest:
    """Whether hypotheses given probability p were true in a share p of simulated data sets.

    Attributes:
        truths: For each data set, the position in `names` of the hypothesis that made it.
        probabilities: One row for each data set, at equal prior probabilities.
        p_value: How often exact probabilities would look at least this wrong.
        offsets: By how much each ln Z seems too high, beside those of its rivals.
    """

    names: tuple[str, ...]
    seed: int
    truths: Array
    probabilities: Array
    p_value: float
    offsets: Mapping[str, Estimate]
    unreliable: int = 0

    @property
    def passed(self) -> bool:
        return self.p_value > FALSE_ALARMS

    def bins(self, name: str, count: int = 5) -> list[Bin]:
        """Group the data sets by the probability of `name`, into `count` equal ranges."""
        column = position(name, self.names)
        given, true = self.probabilities[:, column], self.truths == column
        which = np.minimum((given * count).astype(int), count - 1)
        found = []
        for rows in (which == k for k in np.unique(which)):
            p, size = given[rows], int(rows.sum())
            share = Estimate(true[rows].mean(), math.sqrt(p @ (1 - p)) / size)
            found.append(Bin(size, float(p.mean()), share))
        return found


@dataclass(frozen=True, eq=False, repr=False)
class Significance:
    """The Bayes factor of `alternative` over the `null` nested in it, beside its p-values.

    Attributes:
        log_likelihood_ratio: Of the two best fits, within the ranges of the priors.
        dof: Parameters that must take special values for the alternative to become the null.
        two_sided: Whether the effect can have either sign; sigmas here follow that convention.
        local_p_value: Asymptotic, from Wilks's theorem, with no look-elsewhere effect.
        global_p_value: The share of data simulated under the null with as large a ratio.
        bayes_p_value: The share of those data with as large a Bayes factor.
        simulated_ratios: The log likelihood ratio of each of those data sets.
        source: Where their parameters came from, in words.
    """

    alternative: str
    null: str
    log_bayes_factor: Estimate
    log_likelihood_ratio: float
    dof: int
    two_sided: bool
    local_p_value: float
    local_sigmas: float
    global_p_value: PValue | None = None
    bayes_p_value: PValue | None = None
    simulated_ratios: Array | None = None
    source: str = ""
    seed: int | None = None

    @property
    def global_sigmas(self) -> float | None:
        if self.global_p_value is None:
            return None
        return sigmas(self.global_p_value.value, self.two_sided)


@dataclass(frozen=True, eq=False, repr=False)
class Sequential:
    """Evidences as observations accumulate.

    Attributes:
        steps: How many observations each row has seen; the last has seen them all.
        log_evidences: One column for each of `names`, with `errors` to match.
        reliable: Whether each row passed its checks.
        unit: What `steps` counts; after updates, whole data sets.
    """

    names: tuple[str, ...]
    steps: Array
    log_evidences: Array
    errors: Array
    reliable: Array
    unit: str = "observations"

    def log_bayes_factors(self, a: str, b: str) -> list[Estimate]:
        """Return ln B for `a` over `b` at each of `steps`."""
        columns = [position(name, self.names) for name in (a, b)]
        return [
            Estimate(x, dx) - Estimate(y, dy) if a != b else Estimate(0, 0)
            for (x, y), (dx, dy) in zip(
                self.log_evidences[:, columns], self.errors[:, columns], strict=True
            )
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Intervals:
    """Credible intervals: `by_hypothesis[name][parameter]`, and `averaged[parameter]`."""

    level: float
    kind: str
    by_hypothesis: Mapping[str, Mapping[str, Interval]]
    averaged: Mapping[str, Interval]


@dataclass(frozen=True, eq=False, repr=False)
class Average:
    """Equally weighted draws from all hypotheses, each in proportion to its probability.

    Attributes:
        truths: For each draw, the position in `names` of the hypothesis that it came from.
        draws: By name; NaN where that hypothesis has no such parameter.
    """

    names: tuple[str, ...]
    probabilities: Mapping[str, float]
    truths: Array
    draws: Mapping[str, Array]

    @property
    def hypotheses(self) -> Array:
        """The name of the hypothesis behind each draw."""
        return np.array(self.names)[self.truths]

    def __getitem__(self, name: str) -> Array:
        if name not in self.draws:
            raise UnknownNameError(f"nothing is named {name!r}. {suggestion(name, self.draws)}")
        return self.draws[name]


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """Model-averaged draws of one quantity, with the draws along the first axis of `values`.

    Attributes:
        truths: For each draw, the position in `names` of the hypothesis that it came from.
        observed: The real data, if the draws are replicas of them.
    """

    names: tuple[str, ...]
    probabilities: Mapping[str, float]
    truths: Array
    values: Array
    observed: Array | None = None

    @property
    def mean(self) -> Array:
        return self.values.mean(axis=0)

    def interval(self, level: float = 0.9, kind: str = "central") -> tuple[Array, Array]:
        """Return the low and high ends of a credible interval for each component."""
        check_interval(level, kind)
        columns, even = self.values.reshape(len(self.values), -1).T, np.ones(len(self.values))
        ends = np.array([interval_ends(x, even, level, kind) for x in columns])
        low, high = ends.T.reshape(2, *self.values.shape[1:])
        return low, high
