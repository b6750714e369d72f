"""The benchmark problems as comparisons: rivals together, and every other against a point."""

from collections.abc import Iterable, Iterator

import bayescomp as bc

from .problems import select

RIVALS = [
    ("bump-hunt", "bump-hunt-background"),
    ("radiata-2", "radiata-1"),
    ("diphoton-signal", "diphoton-background"),
    ("desi-w0wa", "desi-lcdm"),
    ("coal-change", "coal-constant"),
]


def comparisons(words: Iterable[str]) -> Iterator[list[bc.Hypothesis]]:
    """Yield the hypotheses of each comparison that involves one of these problems or groups."""
    done: set[str] = set()
    for problem in select(words):
        if problem.name in done:
            continue
        names = next((pair for pair in RIVALS if problem.name in pair), (problem.name,))
        done.update(names)
        hypotheses = [each.hypothesis() for each in select(names)]
        if len(hypotheses) == 1:
            level = problem.log_evidence - 2
            hypotheses.append(bc.Hypothesis("point", {}, log_likelihood=lambda at=level: at))
        yield hypotheses
