"""bayescomp against `pm.sample_smc`, on the same PyMC models and with default settings.

    python -m benchmarks.pymc_speed [--seeds 4]

Each time is the CPU time of a fresh process up to its first answer, imports included. An earlier
process has filled PyTensor's cache of compiled code, which only `sample_smc` needs. Further
seeds then give the RMS error against the exact value.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from typing import Any

from .environment import CHECKOUT, ONE_THREAD, machine, version
from .markdown import number, table

NAMES = [
    "radiata pine",
    "eight schools, centred",
    "eight schools, non-centred",
    "coal mining",
    "30 coefficients",
]
SWEEPS = "sweeps"
WIDTHS = (0.2, 0.5, 1, 2, 5)


def _smc(model: Any, seed: int) -> float:
    """Return the log of the mean evidence of two chains, the default on up to two cores."""
    import numpy as np
    import pymc as pm
    from scipy.special import logsumexp

    trace = pm.sample_smc(model=model, chains=2, cores=1, random_seed=seed, progressbar=False)
    stages = np.array(trace.sample_stats["log_marginal_likelihood"].values.tolist(), dtype=object)
    logs = np.hstack(stages.ravel().tolist()).astype(float)
    logs = logs[np.isfinite(logs)]
    return float(logsumexp(logs) - math.log(len(logs)))


def _bayescomp(model: Any, seed: int) -> float:
    import bayescomp as bc

    return bc.evidence(bc.Hypothesis.from_pymc("model", model), seed=seed).log_evidence.value


def _miss(tool: str, name: str, seed: int) -> float:
    from . import pymc_problems as problems

    if name != SWEEPS:
        model, exact = problems.PROBLEMS[name]()
        return (_smc if tool == "smc" else _bayescomp)(model, seed) - exact
    pooled = problems.pooled_schools()
    if tool == "smc":
        for model in (pooled, *(problems.eight_schools(False, width)[0] for width in WIDTHS)):
            _smc(model, seed)
    else:
        import bayescomp as bc

        bc.compare({"pooled": pooled, "varying": problems.eight_schools(False)[0]}, seed=seed)
    return math.nan


def _run_here(tool: str, name: str, seeds: int) -> None:
    misses = [_miss(tool, name, 1)]
    seconds = sum(os.times()[:4])  # children too: PyTensor runs a compiler
    misses += [_miss(tool, name, seed) for seed in range(2, seeds + 1)]
    print("\n" + json.dumps([seconds, math.sqrt(sum(m * m for m in misses) / seeds)]))


def measure(tool: str, name: str, seeds: int) -> tuple[float, float]:
    """Return the seconds and the RMS error."""
    for count in (1, seeds) if tool == "smc" else (seeds,):
        command = [sys.executable, "-m", "benchmarks.pymc_speed", "--seeds", str(count)]
        printed = subprocess.check_output(
            [*command, "--child", tool, name], cwd=CHECKOUT, env=os.environ | ONE_THREAD, text=True
        )
    return tuple(json.loads(printed.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return _run_here(*options.child, options.seeds)
    rows = []
    for name in NAMES:
        ours, theirs = (measure(tool, name, options.seeds) for tool in ("bayescomp", "smc"))
        gain = theirs[0] * theirs[1] ** 2 / (ours[0] * ours[1] ** 2)
        rows.append([name, *(number(x, 2) for x in (*ours, *theirs, gain))])
        print(*rows[-1], sep="  ", file=sys.stderr)
    print(f"PyMC {version('pymc')}, {machine()}, {options.seeds} seeds\n")
    print(table(["Model", "Seconds", "Error", "SMC seconds", "SMC error", "Gain"], rows))
    ours, theirs = (measure(tool, SWEEPS, 1) for tool in ("bayescomp", "smc"))
    print(f"\nTwo models, all sweeps: {ours[0]:.1f} s. SMC, five widths: {theirs[0]:.1f} s.")


if __name__ == "__main__":
    main()
