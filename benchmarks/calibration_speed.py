"""Time a calibration of the bump hunt against one comparison for each simulated data set.

    python -m benchmarks.calibration_speed [--data-sets 1000] [--sample 30] [--seed 1]

The sample of data sets is also compared afresh at default settings, without sweeps. That gives
the cost of one comparison, and a check on the calibration's Bayes factors.
"""

import argparse
import time

import numpy as np

import bayescomp as bc
from bayescomp.calibration.cases import Fitted
from bayescomp.calibration.simulation import simulate, sources

from . import markdown
from .catalogue.bump_hunt import BACKGROUND, COUNTS, PEAK, _cubic, _peak
from .catalogue.record import Array
from .environment import machine


def _smooth(c0: Array, c1: Array, c2: Array, c3: Array) -> bc.Distribution:
    return bc.Poisson(_cubic(c0, c1, c2, c3))


def _bump(
    c0: Array, c1: Array, c2: Array, c3: Array, height: Array, mass: Array, width: Array
) -> bc.Distribution:
    return bc.Poisson(_cubic(c0, c1, c2, c3) + _peak(height, mass, width))


def bump_hunt(counts: Array, seed: int) -> bc.Comparison:
    priors = {name: bc.Uniform(*prior.arguments) for name, prior in (BACKGROUND | PEAK).items()}
    background = {name: priors[name] for name in BACKGROUND}
    hypotheses = [
        bc.Hypothesis("background", background, model=_smooth, observed=counts),
        bc.Hypothesis("signal", priors, model=_bump, observed=counts),
    ]
    return bc.compare(hypotheses, seed=seed, sensitivity=False, progress=False)


def simulated_data(result: bc.Comparison, each: int) -> dict[str, Array]:
    """Repeat the simulations of `result.calibrate(each)`, which keeps only their Bayes factors."""
    fits = [Fitted(result[name].live(), result[name].outcome) for name in result]
    return {
        name: simulate(fitted, source, each, result[name].settings.stream(name, "simulate")).data
        for name, fitted, source in zip(result, fits, sources(fits, "mixed", None), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-sets", type=int, default=1000, help="half from each hypothesis")
    parser.add_argument("--sample", type=int, default=30, help="how many to compare afresh")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    each, result = options.data_sets // 2, bump_hunt(COUNTS, options.seed)

    start = time.process_time()
    found = result.calibrate(each)
    shared = time.process_time() - start

    data, pulls, errors = simulated_data(result, each), [], []
    start = time.process_time()
    for true, sets in data.items():
        logs = found.log_bayes_factors("signal", "background", true=true)
        errors.append(found.errors("signal", "background", true=true))
        for i in range(options.sample // 2):
            fresh = bump_hunt(sets[i], options.seed + i).log_bayes_factor("signal", "background")
            gap = bc.Estimate(logs[i], errors[-1][i]) - fresh
            pulls.append(gap.value / gap.error)
    one = (time.process_time() - start) / len(pulls)

    share, worst = shared / (2 * each * one), np.abs(pulls).max()
    typical = np.sqrt(np.mean(np.square(pulls)))
    marks = [
        markdown.Mark(
            "Under a fifth of the time",
            f"{share:.3f}: {shared:.0f} CPU s, against {2 * each:,} × {one:.2f} s",
            share < 0.2,
        ),
        markdown.Mark(
            "No miss above 4 errors", f"{worst:.1f}, in {len(pulls)} data sets", worst < 4
        ),
        markdown.Mark("RMS miss under 1.5 errors", f"{typical:.2f}", typical < 1.5),
    ]
    print(markdown.marks_table(marks))
    print(
        f"\nMedian error of ln B {np.median(errors):.3f}; {found.separate_runs} evidences needed a "
        f"full run. {machine()}."
    )


if __name__ == "__main__":
    main()
