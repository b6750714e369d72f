"""`python -m bayescomp`."""

import sys

from bayescomp.cli import main

if __name__ == "__main__":
    sys.exit(main())
