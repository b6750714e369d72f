"""Reads a study file, and reports its mistakes by its own lines."""

import runpy
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from operator import methodcaller
from pathlib import Path
from typing import Any

from bayescomp.declare.hypothesis import Hypothesis
from bayescomp.errors import BayescompError, DeclarationError, UnknownNameError, suggestion

_SWEEPS = '{"mass": [bc.Uniform(1, 2), bc.Normal(1.5, 0.1)]}'
_LIBRARIES = (Path(__file__).resolve().parents[1], Path(sysconfig.get_path("stdlib")).resolve())


@dataclass(frozen=True)
class Study:
    """What a study file defines. Each of `steps` runs one further analysis on the result."""

    hypotheses: Any
    prior_probabilities: Any
    steps: list[Callable[[Any], object]]


def _is_users(frame: traceback.FrameSummary, path: Path) -> bool:
    file = Path(frame.filename).resolve()
    library = any(map(file.is_relative_to, _LIBRARIES)) or "-packages" in str(file)
    return file == path.resolve() or not (library or frame.filename.startswith("<"))


def _users_lines(error: BaseException | None, path: Path) -> list[traceback.FrameSummary]:
    """Return the user's frames in the deepest cause that has any."""
    if error is None:
        return []
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame, path)]
    return _users_lines(error.__cause__, path) or own or _users_lines(error.__context__, path)


@contextmanager
def mistakes_by_line(path: Path) -> Iterator[None]:
    """Turn a failure in the user's code into an error that shows only the user's lines."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = _users_lines(error, path)
        if not frames and not isinstance(error, SyntaxError):
            raise
        if isinstance(error, BayescompError):
            message = str(error)
        else:
            message = "".join(traceback.format_exception_only(error)).rstrip()
        lines = "".join(traceback.format_list(frames[-4:]))
        raise DeclarationError(f"the study stopped.\n{lines}{message}") from None


def _sweeps(given: Any, hypotheses: Any) -> list[Callable[[Any], object]]:
    """Check what can be checked before the run, and return a step for each sweep."""
    items = list(given.items()) if isinstance(given, Mapping) else given
    pairs = isinstance(items, list | tuple) and all(
        isinstance(item, list | tuple) and len(item) == 2 for item in items
    )
    if not pairs:
        raise DeclarationError(f"sweeps must be a dict such as {_SWEEPS}, not {given!r:.60}.")
    if isinstance(hypotheses, list | tuple) and all(isinstance(h, Hypothesis) for h in hypotheses):
        known = dict.fromkeys(name for hypothesis in hypotheses for name in hypothesis.priors)
        for name, _ in items:
            if isinstance(name, str) and name not in known:
                raise UnknownNameError(
                    f"sweeps names {name!r}, which is no parameter. {suggestion(name, known)}"
                )
    return [methodcaller("sweep", *item) for item in items]


def _refuse_misspelling(names: Mapping[str, Any]) -> None:
    """Prior probabilities under a slightly wrong name would silently become equal ones."""
    for near in get_close_matches("prior_probabilities", list(names), cutoff=0.72):
        if "prior_probabilities" not in names and isinstance(names[near], Mapping):
            numbers = all(isinstance(value, int | float) for value in names[near].values())
            if numbers and names[near]:
                raise DeclarationError(
                    f"the study defines {near!r}, which is not read. Call it prior_probabilities, "
                    "or set prior_probabilities = None for equal ones."
                )


def read_study(path: Path) -> Study:
    """Run the file, without its `__main__` block. Modules beside it can be imported."""
    if not path.is_file():
        raise DeclarationError(
            f"there is no study file {str(path)!r}. `bayescomp init` writes one."
        )
    if path.suffix.lower() in (".nc", ".ipynb"):
        raise DeclarationError(
            f"{str(path)!r} is not a Python file. For a saved result, use `bayescomp report`."
        )
    sys.path.insert(0, str(path.resolve().parent))
    argv, sys.argv = sys.argv, [str(path)]  # the study's own argparse must not see our options
    try:
        with mistakes_by_line(path):
            names = runpy.run_path(str(path.absolute()), run_name="__study__")
    finally:
        sys.argv = argv
    if "hypotheses" not in names:
        near = get_close_matches("hypotheses", list(names), n=1)
        raise DeclarationError(
            f"{str(path)!r} defines no `hypotheses`{f', only {near[0]!r}' if near else ''}. Set it "
            "to a list of bc.Hypothesis at the top level, outside any `__main__` block."
        )
    _refuse_misspelling(names)
    steps = _sweeps(names.get("sweeps", []), names["hypotheses"])
    steps += [names["further_analyses"]] if "further_analyses" in names else []
    return Study(names["hypotheses"], names.get("prior_probabilities"), steps)
