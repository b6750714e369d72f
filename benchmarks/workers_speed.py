"""How much faster more workers make a run, by the wall clock, start-up included.

The likelihood takes 2 ms a point, batched or not. It keeps a core busy, so use an idle machine
with enough cores; or pass --sleep, which judges the scheduling alone.
"""

import argparse
import time

import numpy as np

import bayescomp as bc


def costly(seconds: float, vectorized: bool, sleep: bool) -> bc.Hypothesis:
    def log_likelihood(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if sleep:
            time.sleep(seconds * np.size(a))
        else:
            end = time.thread_time() + seconds * np.size(a)
            while time.thread_time() < end:
                pass
        return -0.5 * ((a - 1) ** 2 + (b - a) ** 2) / 0.3**2

    priors = {"a": bc.Normal(0, 2), "b": bc.Normal(0, 2)}
    return bc.Hypothesis("costly", priors, log_likelihood=log_likelihood, vectorized=vectorized)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workers_speed", description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[2])
    parser.add_argument("--milliseconds", type=float, default=2.0)
    parser.add_argument("--sleep", action="store_true")
    options = parser.parse_args()
    bc.evidence(costly(0, True, True), seed=1)  # so that no timing includes the imports
    print(
        "| Likelihood | Workers | Calls | Seconds | Speed-up | Same bits |\n" + "| --- " * 6 + "|"
    )
    for way, vectorized in (("point by point", False), ("batched", True)):
        hypothesis, runs = costly(options.milliseconds / 1000, vectorized, options.sleep), []
        for workers in (1, *options.workers):
            start = time.perf_counter()
            found = bc.evidence(hypothesis, seed=1, workers=workers, progress=False)
            runs.append((time.perf_counter() - start, found.log_evidence))
            seconds, same = runs[-1][0], "yes" if runs[-1][1] == runs[0][1] else "NO"
            ratio = runs[0][0] / seconds
            print(f"| {way} | {workers} | {found.calls} | {seconds:.1f} | {ratio:.2f} | {same} |")


if __name__ == "__main__":
    main()
