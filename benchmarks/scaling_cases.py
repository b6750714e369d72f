"""What the scaling benchmark times. All the data are simulated."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayescomp as bc
from bayescomp.cli import main as command_line

from .calibration_speed import bump_hunt
from .catalogue.bump_hunt import COUNTS
from .catalogue.record import Array
from .measure import cpu_seconds, peak_megabytes

PER_CALL, BARE = "µs a call", "µs, bare NumPy"
_PRIORS = {"a": bc.Normal(0, 0.1), "b": bc.Normal(0, 0.1)}
_CALLS = 3000


class Step(NamedTuple):
    """CPU time, and the process's peak memory by the end of the step."""

    name: str
    time: float
    megabytes: float


class Clock:
    def __init__(self) -> None:
        self._last = cpu_seconds()

    def lap(self, name: str, unit: float = 1) -> Step:
        start, self._last = self._last, cpu_seconds()
        return Step(name, (self._last - start) / unit, peak_megabytes())


def _logistic(t: Array) -> Array:
    return 1 / (1 + np.exp(-t))


# Each is the distribution given a linear predictor, and ln L by hand without its constants.
_FAMILIES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "normal": (lambda t: bc.Normal(t, 1), lambda t, y: -0.5 * ((y - t) ** 2).sum(axis=-1)),
    "poisson": (
        lambda t: bc.Poisson(np.exp(t)),
        lambda t, y: (y * np.log(rate := np.exp(t)) - rate).sum(axis=-1),
    ),
    "bernoulli": (
        lambda t: bc.Bernoulli(_logistic(t)),
        lambda t, y: np.log(_logistic(t * (2 * y - 1))).sum(axis=-1),
    ),
}


def _regression(family: str, form: str, x: Array, y: Array) -> bc.Hypothesis:
    model, by_hand = _FAMILIES[family]
    if form == "log_likelihood":
        return bc.Hypothesis(form, _PRIORS, log_likelihood=lambda a, b: by_hand(a + b * x, y))
    if form == "pymc":
        import pymc as pm

        with pm.Model() as logistic:
            a, b = (pm.Normal(name, *prior.arguments.values()) for name, prior in _PRIORS.items())
            pm.Bernoulli("y", logit_p=a + b * x, observed=y)
        return bc.Hypothesis.from_pymc(form, logistic)
    column = pd.Series(x) if form == "pandas" else x
    return bc.Hypothesis(form, _PRIORS, model=lambda a, b: model(a + b * column), observed=y)


def calls(family: str, form: str, size: int) -> Iterator[Step]:
    """A regression on one covariate, cut short, and then its formula alone at single points."""
    (model, by_hand), rng = _FAMILIES[family], np.random.default_rng(0)
    x = rng.standard_normal(size)
    y = model(0.05 * x).sample(rng)
    hypothesis, clock = _regression(family, form, x, y), Clock()
    yield clock.lap(PER_CALL, 1e-6 * bc.evidence(hypothesis, seed=1, max_calls=_CALLS).calls)
    points = rng.normal(0, 0.1, (300, 2))
    for a, b in points:
        by_hand(a + b * x, y)
    yield clock.lap(BARE, 1e-6 * len(points))


def waves(count: int, size: int) -> list[bc.Hypothesis]:
    """Rivals of equal cost, with two parameters each. The data are as telling at any size."""
    x, sd = np.linspace(0, 2 * np.pi, size), size**0.5 / 10
    y = np.random.default_rng(0).normal(0.5 * np.sin(x), sd)

    def rival(k: int) -> bc.Hypothesis:
        wave, priors = np.sin(k * x), {"level": bc.Normal(0, 1), "height": bc.Normal(0, 1)}

        def model(level: Array, height: Array) -> bc.Distribution:
            return bc.Normal(level + height * wave, sd)

        return bc.Hypothesis(f"wave {k}", priors, model=model, observed=y)

    return [rival(k) for k in range(1, count + 1)]


def analysis(count: int, size: int) -> Iterator[Step]:
    """All that a user does with a comparison, at default settings."""
    for library in ("arviz", "matplotlib.pyplot", "h5netcdf"):
        __import__(library)
    hypotheses, clock = waves(count, size), Clock()
    result = bc.compare(hypotheses, seed=1, sensitivity=False)
    yield clock.lap("evidences")
    result.sensitivity.table()
    yield clock.lap("sweeps")
    str(result)
    with tempfile.TemporaryDirectory() as folder:
        result.report(Path(folder, "report.html"))
        yield clock.lap("summary and HTML report")
        result.save(Path(folder, "result.nc"))
        yield clock.lap("save")
        bc.load(Path(folder, "result.nc"))
        yield clock.lap("load")
    for name in result:
        result[name].to_arviz(400)
    yield clock.lap("`to_arviz(400)` of each")
    result.calibrate(40 // count)
    yield clock.lap("calibration, 40 data sets in all")


def calibration(data_sets: int) -> Iterator[Step]:
    result, clock = bump_hunt(COUNTS, seed=1), Clock()
    result.calibrate(data_sets // 2)
    yield clock.lap("the bump hunt")


def command(size: int) -> Iterator[Step]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        study, clock = Path(folder, "study.py"), Clock()
        study.write_text(f"from {__name__} import waves\nhypotheses = waves(2, {size})\n")
        outputs = ["--report", f"{folder}/report.html", "--save", f"{folder}/result.nc"]
        if status := command_line(["run", str(study), "--seed", "1", *outputs]):
            raise SystemExit(status)
    yield clock.lap("`run --report --save`")


@dataclass(frozen=True)
class Case:
    """The work is in proportion to the size, which counts `unit`."""

    steps: Callable[[int], Iterator[Step]]
    sizes: tuple[int, int] = (10_000, 100_000)
    unit: str = "data"


CASES = {
    **{family: Case(partial(calls, family, "model")) for family in _FAMILIES},
    "log-likelihood": Case(partial(calls, "normal", "log_likelihood")),
    "pandas": Case(partial(calls, "normal", "pandas")),
    "pymc": Case(partial(calls, "bernoulli", "pymc")),
    "data": Case(partial(analysis, 2)),
    "hypotheses": Case(partial(analysis, size=200), (2, 20), "hypotheses"),
    "calibration": Case(calibration, (20, 200), "data sets"),
    "command": Case(command),
}
