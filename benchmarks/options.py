"""The command-line options that the validation and the speed benchmark share."""

import argparse
from pathlib import Path

from .problems import GROUPS


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def command_parser(
    name: str, description: str | None, *, problems: list[str], seeds: int
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m benchmarks.{name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    choices = f"problem names or the groups {', '.join(GROUPS)} (default: {' '.join(problems)})"
    parser.add_argument("problems", nargs="*", default=problems, help=choices)
    parser.add_argument("--seeds", type=positive, default=seeds, help=f"default: {seeds}")
    parser.add_argument("--docs", type=Path, help="rewrite the report between this page's markers")
    return parser
