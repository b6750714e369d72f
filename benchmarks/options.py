"""The command-line options that the benchmarks share."""

import argparse
from pathlib import Path

from .problems import GROUPS


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def docs_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m benchmarks.{name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--docs", type=Path, help="rewrite the report between this page's markers")
    return parser


def command_parser(
    name: str, description: str | None, *, problems: list[str], seeds: int
) -> argparse.ArgumentParser:
    parser = docs_parser(name, description)
    choices = f"problem names or the groups {', '.join(GROUPS)} (default: {' '.join(problems)})"
    parser.add_argument("problems", nargs="*", default=problems, help=choices)
    parser.add_argument("--seeds", type=positive, default=seeds, help=f"default: {seeds}")
    return parser
