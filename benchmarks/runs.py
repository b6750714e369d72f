"""The speed benchmark's results file: one JSON line a run, appended as each run ends."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .environment import version
from .peers import SAMPLERS

Key = tuple[str, str, int]


@dataclass(frozen=True)
class Run:
    """`status` is "done", "timeout" or "failed"; only a run that is done has figures."""

    sampler: str
    problem: str
    seed: int
    version: str | None
    commit: str | None
    time_limit: int
    status: str
    log_evidence: float = float("nan")
    stated_error: float | None = None
    calls: int = 0
    seconds: float = float("nan")
    sampling_seconds: float | None = None
    peak_megabytes: float = float("nan")
    message: str = ""

    @property
    def key(self) -> Key:
        return self.sampler, self.problem, self.seed


def load(path: Path) -> dict[Key, Run]:
    """The latest of each run, less those made by another version than the one now installed."""
    lines = path.read_text().splitlines() if path.exists() else []
    installed = {name: version(sampler.distribution) for name, sampler in SAMPLERS.items()}
    runs = (Run(**json.loads(line)) for line in lines)
    return {run.key: run for run in runs if installed[run.sampler] in (None, run.version)}


def append(path: Path, run: Run) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(asdict(run)) + "\n")
