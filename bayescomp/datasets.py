"""Small public data sets that ship with the library."""

from importlib.resources import files

import numpy as np

from bayescomp.numerics import Array


def coal_mining() -> tuple[Array, Array]:
    """Return years from 1851 to 1962, and the British mine explosions with ten or more deaths.

    The dates are Jarrett's (1979, Biometrika 66, 191), from the R package boot.
    """
    lines = (files("bayescomp") / "data" / "coal_mining.csv").read_text("utf-8").splitlines()
    years, counts = np.loadtxt(lines, delimiter=",", dtype=int, unpack=True)
    return years, counts
