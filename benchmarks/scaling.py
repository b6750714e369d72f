"""Time each kind of work on a small and a large input, each in a fresh process.

python -m benchmarks.scaling poisson hypotheses --docs docs/scaling.md
"""

import argparse
import json
import sys

from .environment import machine, version
from .markdown import Mark, marks_table, number, rewrite, split_page, table
from .measure import in_fresh_process
from .options import docs_parser
from .scaling_cases import BARE, CASES, Step

_NOISE = 1.2  # between timings of the same work on a shared machine
_MOST_MEGABYTES = 1000

Pair = tuple[str, Step, Step]


def measure(name: str, size: int) -> list[Step]:
    child = in_fresh_process("benchmarks.scaling", "--child", name, size)
    if child.returncode:
        raise SystemExit(f"{name} failed at size {size}:\n{child.stderr}")
    return [Step(*step) for step in json.loads(child.stdout.splitlines()[-1])]


def _against_work(pair: Pair) -> float:
    name, small, large = pair
    few, many = CASES[name].sizes
    return (large.time / many) / (small.time / few)


def _row(pair: Pair) -> list[str]:
    name, small, large = pair
    sizes = f"{' to '.join(map(number, CASES[name].sizes))} {CASES[name].unit}"
    figures = small.time, large.time, _against_work(pair)
    return [name, sizes, small.name, *(number(x, 2) for x in figures), f"{large.megabytes:.0f}"]


def report(pairs: list[Pair]) -> str:
    worst = max((pair for pair in pairs if pair[1].name != BARE), key=_against_work)
    fullest, _, peak = max(pairs, key=lambda pair: pair[2].megabytes)
    marks = [
        Mark(
            f"Time grows no faster than the work, to within {_NOISE - 1:.0%}",
            f"{_against_work(worst):.2f} at most ({worst[0]}: {worst[1].name})",
            _against_work(worst) <= _NOISE,
        ),
        Mark(
            "Memory under 1 GB",
            f"{peak.megabytes:.0f} MB at most ({fullest})",
            peak.megabytes < _MOST_MEGABYTES,
        ),
    ]
    header = ["Case", "Sizes", "Step", "Small", "Large", "Growth over work", "Peak MB"]
    software = f"{machine()}, PyMC {version('pymc')}. bayescomp {version('bayescomp')}."
    return "\n\n".join([software, table(header, map(_row, pairs)), marks_table(marks)])


def main() -> None:
    parser = docs_parser("scaling", __doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        name, size = options.child
        return print("\n" + json.dumps(list(CASES[name].steps(int(size)))))
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case {min(unknown)!r}; choose from {', '.join(CASES)}")
    if options.docs:
        split_page(options.docs, "scaling")  # refuse a page without markers before the work
    pairs: list[Pair] = []
    for name in options.cases or CASES:
        print(name, file=sys.stderr)
        steps = zip(*(measure(name, size) for size in CASES[name].sizes), strict=True)
        pairs += [(name, small, large) for small, large in steps]
    print(text := report(pairs))
    if options.docs:
        rewrite(options.docs, "scaling", text)


if __name__ == "__main__":
    main()
