"""Time bayescomp beside its peers. Finished runs are kept, so the command resumes.

pip install -r benchmarks/requirements.txt
python -m benchmarks.speed gaussian-3 bump-hunt --samplers bayescomp dynesty
"""

import argparse
import sys
from pathlib import Path

from . import runs
from .catalogue.record import Problem
from .environment import CHECKOUT, commit, version
from .markdown import rewrite, split_page
from .measure import measure
from .options import command_parser, positive
from .peers import CHAIN_DIMENSIONS, SAMPLERS
from .problems import select
from .speed_report import report


def fill(path: Path, name: str, problem: Problem, seeds: range, time_limit: int | None) -> None:
    """Make the runs that the file lacks, stopping at the first that does not finish."""
    sampler = SAMPLERS[name]
    limit = time_limit or sampler.time_limit
    for seed in seeds:
        key = name, problem.name, seed
        run = runs.load(path).get(key)
        deserves_longer = run is not None and run.status == "timeout" and run.time_limit < limit
        if run is None or run.status == "failed" or deserves_longer:
            release = version(sampler.distribution)
            run = runs.Run(*key, release, commit(), limit, **measure(*key, limit))
            runs.append(path, run)
            outcome = f"{run.seconds:.2f} s" if run.status == "done" else run.status
            print(f"{problem.name}, {name}, seed {seed}: {outcome} {run.message}", file=sys.stderr)
        if run.status != "done":
            if sampler.fallback and problem.dimensions < CHAIN_DIMENSIONS:
                fill(path, sampler.fallback, problem, seeds, time_limit)
            return


def _arguments() -> argparse.Namespace:
    parser = command_parser("speed", __doc__, problems=["standard", "real"], seeds=3)
    add = parser.add_argument
    fallbacks = {sampler.fallback for sampler in SAMPLERS.values()}
    unasked = [name for name in SAMPLERS if name not in fallbacks]
    add("--samplers", nargs="+", choices=SAMPLERS, default=unasked)
    add("--time-limit", type=positive, help="CPU seconds a run (peers: 120; nautilus: 600)")
    add("--results", type=Path, default=CHECKOUT / "benchmarks" / "results" / "speed.jsonl")
    add("--table-only", action="store_true", help="run nothing; report what the file holds")
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    if arguments.docs:
        split_page(arguments.docs, "speed")  # refuse a page without markers before the work
    problems = select(arguments.problems)
    for name in [] if arguments.table_only else arguments.samplers:
        if version(SAMPLERS[name].distribution) is None:
            print(f"Skipping {name}: install benchmarks/requirements.txt.", file=sys.stderr)
            continue
        for problem in problems:
            fill(arguments.results, name, problem, range(arguments.seeds), arguments.time_limit)
    text = report(problems, list(runs.load(arguments.results).values()))
    print(text)
    if arguments.docs:
        rewrite(arguments.docs, "speed", text)


if __name__ == "__main__":
    main()
