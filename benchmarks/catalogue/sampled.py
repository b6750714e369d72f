"""Reference values that have no closed form. `python -m benchmarks.references` writes them."""

import json
from collections.abc import Callable
from pathlib import Path

PATH = Path(__file__).with_name("sampled.json")


def sampled_reference(name: str) -> tuple[Callable[[], float], float]:
    """A problem's `reference` and `reference_error`."""
    entry = json.loads(PATH.read_text())[name]
    return lambda: entry["log_evidence"], entry["error"]
