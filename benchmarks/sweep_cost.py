"""Measure what the default sensitivity analysis costs, over a plain comparison in the same run."""

import time

import numpy as np

import bayescomp as bc

from .comparisons import comparisons
from .environment import machine
from .markdown import Mark, marks_table, number, rewrite, table
from .options import command_parser
from .problems import REAL, STANDARD

TARGETS = {"likelihood calls": 3, "CPU time": 4}
USUAL = list(STANDARD | REAL)


def _calls(result: bc.Comparison) -> int:
    return sum(result[name].live().evaluator.calls for name in result)


def cost(hypotheses: list[bc.Hypothesis], seed: int) -> tuple[float, float, float, float, bool]:
    """Return the plain calls and seconds, the ratios with sweeps, and whether those finished."""
    start = time.process_time()
    result = bc.compare(hypotheses, seed=seed, sensitivity=False)
    calls, seconds = _calls(result), time.process_time() - start
    complete = result.sensitivity.complete
    return calls, seconds, _calls(result) / calls, (time.process_time() - start) / seconds, complete


def main() -> None:
    options = command_parser("sweep_cost", __doc__, problems=USUAL, seeds=1)
    arguments, rows, ratios = options.parse_args(), [], []
    cost(next(comparisons(["gaussian-3"])), 0)  # so that no import is timed
    for hypotheses in comparisons(arguments.problems):
        runs = np.array([cost(hypotheses, seed) for seed in range(1, arguments.seeds + 1)])
        means = np.exp(np.log(runs[:, :4]).mean(axis=0))
        ratios.append(means[2:])
        finished = "yes" if runs[:, 4].all() else "no"
        rows.append([hypotheses[0].name, *(number(mean, 2) for mean in means), finished])
        print(*rows[-1], flush=True)
    overall = np.exp(np.log(ratios).mean(axis=0))
    marks = [
        Mark(f"At most {most} times the {what} (geometric mean)", number(ratio, 2), ratio <= most)
        for (what, most), ratio in zip(TARGETS.items(), overall.tolist(), strict=True)
    ]
    header = ["Comparison", "Plain calls", "Plain seconds", "× calls", "× time", "Finished"]
    print(report := "\n\n".join([table(header, rows), marks_table(marks), f"On {machine()}."]))
    if arguments.docs:
        rewrite(arguments.docs, "sweep_cost", report)


if __name__ == "__main__":
    main()
