"""The `bayescomp` command. It loads NumPy only once the arguments have been read."""

import io
import sys
from collections.abc import Sequence

from bayescomp.cli.arguments import Exit, parser
from bayescomp.errors import BayescompError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # ± and Greek, in any locale
    arguments = parser().parse_args(argv)
    try:
        from bayescomp.cli import commands

        return getattr(commands, arguments.command)(arguments)
    except BayescompError as error:
        print(f"bayescomp: {error}", file=sys.stderr)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        print("bayescomp: interrupted.", file=sys.stderr)
        return Exit.INTERRUPTED
