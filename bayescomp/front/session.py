"""The surroundings of a computation: one BLAS thread, a progress bar, and restarts."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from bayescomp.declare.batching import until_consistent
from bayescomp.declare.evaluator import Evaluator
from bayescomp.errors import DeclarationError

T = TypeVar("T")
_QUIET_SECONDS = 1.5


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class Session:
    """Options that change how work is done, but never its result."""

    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.progress not in (None, True, False):
            raise DeclarationError(f"progress must be True, False or None, not {self.progress!r}.")

    def _shows_progress(self) -> bool:
        if self.progress is not None:
            return self.progress
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    def run(self, stage: str, evaluators: Sequence[Evaluator], work: Callable[[], T]) -> T:
        """Do work that calls the evaluators."""
        bar = tqdm(
            unit=" calls",
            unit_scale=True,
            delay=0 if self.progress else _QUIET_SECONDS,
            leave=False,
            disable=not self._shows_progress(),
        )

        def advance(name: str, calls: int) -> None:
            bar.set_description_str(f"{stage}: {name}", refresh=False)
            bar.update(calls)

        for evaluator in evaluators:
            evaluator.on_calls = partial(advance, evaluator.hypothesis.name)
        try:
            # Threads only slow matrices this small, and would change the last bits.
            with bar, _threads().limit(limits=1, user_api="blas"):
                return until_consistent(work)
        finally:
            for evaluator in evaluators:
                evaluator.on_calls = None
