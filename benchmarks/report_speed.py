"""CPU seconds to write each kind of report, and to start the command line.

Run it with `python -m benchmarks.report_speed`. Each case has a new process, so that its first
report pays for importing matplotlib, as a user's does.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bayescomp as bc

from .catalogue.bump_hunt import BINS, COUNTS
from .environment import ONE_THREAD, machine

SUFFIXES = ("html", "md", "tex", "json")


def bump_hunt() -> bc.Comparison:
    """Sixty Poisson bins; four and seven parameters, with the default sweeps."""

    def model(c0, c1, c2, c3, height=0, mass=0, width=1):  # noqa: ANN001, ANN202
        peak = height * np.exp(-0.5 * ((BINS - mass) / width) ** 2)
        return bc.Poisson(c0 + c1 * BINS + c2 * BINS**2 + c3 * BINS**3 + peak)

    smooth = {"c0": bc.Uniform(0, 100)} | dict.fromkeys(["c1", "c2", "c3"], bc.Uniform(-50, 50))
    peak = {"height": bc.Uniform(0, 50), "mass": bc.Uniform(-1, 1), "width": bc.Uniform(0.02, 0.2)}
    priors = {"background": smooth, "signal": smooth | peak}
    return bc.compare(
        [bc.Hypothesis(name, p, model=model, observed=COUNTS) for name, p in priors.items()], seed=1
    )


def twenty_hypotheses() -> bc.Comparison:
    """Polynomials with 1 to 20 coefficients, on 200 points."""
    x = np.linspace(-1, 1, 200)
    y = np.sin(3 * x) + np.random.default_rng(0).normal(0, 0.3, len(x))

    def polynomial(size: int) -> bc.Hypothesis:
        basis = np.polynomial.legendre.legvander(x, size - 1).T
        priors = {"c": bc.Normal(0, 1, shape=size)}
        return bc.Hypothesis(
            f"{size} terms", priors, model=lambda c: bc.Normal(c @ basis, 0.3), observed=y
        )

    return bc.compare(map(polynomial, range(1, 21)), seed=1, sensitivity=False)


def million_data() -> bc.Comparison:
    """A slope against none. The budget is tiny, since only the report is timed."""
    x = np.linspace(-1, 1, 1_000_000)
    y = np.random.default_rng(0).normal(0.002 * x)
    hypotheses = [
        bc.Hypothesis(name, {"b": b}, model=lambda b: bc.Normal(b * x, 1), observed=y)
        for name, b in {"level": 0, "slope": bc.Normal(0, 0.005)}.items()
    ]
    return bc.compare(hypotheses, seed=1, tolerance=0.1, max_calls=2000, sensitivity=False)


CASES = {case.__name__: case for case in (bump_hunt, twenty_hypotheses, million_data)}


def time_case(name: str) -> None:
    result, cells = CASES[name](), [name.replace("_", " ")]
    with tempfile.TemporaryDirectory() as folder:
        for suffix in SUFFIXES:
            start = time.process_time()
            result.report(Path(folder, f"report.{suffix}"))
            cells.append(f"{time.process_time() - start:.2f}")
        cells.append(f"{Path(folder, 'report.html').stat().st_size / 1000:.0f}")
    print(f"| {' | '.join(cells)} |", flush=True)


def child_seconds(*arguments: str, quiet: bool = False) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command, environment = [sys.executable, "-m", *arguments], os.environ | ONE_THREAD
    subprocess.run(command, env=environment, check=True, capture_output=quiet)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    print(machine())
    print(f"bayescomp --help: {child_seconds('bayescomp', '--help', quiet=True):.2f} s\n")
    print(f"| case | {' | '.join(SUFFIXES)} | page, kB |\n{'| --- ' * 6}|", flush=True)
    for name in CASES:
        child_seconds("benchmarks.report_speed", name)


if __name__ == "__main__":
    time_case(sys.argv[1]) if sys.argv[1:] else main()
