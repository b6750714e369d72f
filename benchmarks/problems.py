"""Every benchmark problem, by name. Calling an entry builds its `Problem`."""

import sys
from collections.abc import Callable, Iterable
from functools import partial

from .catalogue import bump_hunt, geometry, mixtures, real_data, regressions, standard
from .catalogue.real_data import MissingDataError
from .catalogue.record import Problem

Registry = dict[str, Callable[[], Problem]]

STANDARD: Registry = {
    **{f"gaussian-{d}": partial(standard.gaussian, d) for d in (3, 10, 30, 100)},
    "eggbox": standard.eggbox,
    **{f"shells-{d}": partial(standard.shells, d) for d in (2, 10)},
    **{f"loggamma-{d}": partial(standard.loggamma, d) for d in (10, 30)},
    "rosenbrock-6": standard.rosenbrock,
    "schools-centred": partial(standard.schools, centred=True),
    "schools-noncentred": partial(standard.schools, centred=False),
    "bump-hunt": bump_hunt.signal,
    "bump-hunt-background": bump_hunt.background,
    "comb": standard.comb,
    "needle": standard.needle,
}

REAL: Registry = {
    "radiata-1": partial(real_data.radiata, 1),
    "radiata-2": partial(real_data.radiata, 2),
    "diphoton-background": partial(real_data.diphoton, signal=False),
    "diphoton-signal": partial(real_data.diphoton, signal=True),
    "desi-lcdm": partial(real_data.desi, evolving=False),
    "desi-w0wa": partial(real_data.desi, evolving=True),
    "coal-constant": partial(real_data.coal, change=False),
    "coal-change": partial(real_data.coal, change=True),
}

# Hard problems of the kinds that users bring. All of their data are simulated.
OWN: Registry = {
    "mixture-3": partial(mixtures.full, 3, 6),
    "mixture-4": partial(mixtures.full, 4, 5),
    "mixture-4-means": mixtures.means_only,
    "sinusoid-strong": partial(regressions.sinusoid, "strong", 1.7),
    "sinusoid-marginal": partial(regressions.sinusoid, "marginal", 0.6),
    "hierarchy-30": regressions.well_measured_groups,
    "regression-30": regressions.unknown_noise,
    "spike-and-slab-12": regressions.variable_selection,
    "funnel-10": geometry.funnel,
    "angles-6": geometry.angles,
    "concentric-10": geometry.concentric,
    "bounds-20": geometry.against_bounds,
}

PROBLEMS: Registry = STANDARD | REAL | OWN
GROUPS: dict[str, Registry] = {"standard": STANDARD, "real": REAL, "own": OWN, "all": PROBLEMS}


def select(words: Iterable[str]) -> list[Problem]:
    """The problems that these problem and group names stand for, less those without their data."""
    problems = []
    for name in dict.fromkeys(name for word in words for name in GROUPS.get(word, [word])):
        if name not in PROBLEMS:
            raise SystemExit(f"No problem {name!r}. Choose from: {', '.join(GROUPS | PROBLEMS)}.")
        try:
            problems.append(PROBLEMS[name]())
        except MissingDataError as error:
            print(f"Skipping {name}: {error}.", file=sys.stderr)
    if not problems:
        raise SystemExit("No problem is left to run.")
    return problems
