"""Reads the radiata pine table."""

import numpy as np


def read_pine(path):
    """Return the strengths, then the density and the resin-adjusted density, each less its mean."""
    _, strength, density, adjusted = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    return strength, density - density.mean(), adjusted - adjusted.mean()
