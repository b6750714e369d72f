"""The ATLAS diphoton spectrum, and the counts that a background and a resonance put in its bins.

`xp` is the array namespace; the benchmarks pass JAX's or PyTensor's.
"""

import math

import numpy as np
from scipy.special import roots_sh_legendre

BIN_WIDTH, COLLISION_ENERGY = 40, 13000  # GeV


class Spectrum:
    def __init__(self, path):
        self.centres, self.counts = np.loadtxt(path, unpack=True)
        self.edges = np.r_[self.centres, self.centres[-1] + BIN_WIDTH] - BIN_WIDTH / 2
        nodes, weights = roots_sh_legendre(4)
        x = (self.edges[:-1, None] + BIN_WIDTH * nodes).ravel() / COLLISION_ENERGY
        self._log_x, self._log_rest = np.log(x), np.log(1 - x ** (1 / 3))
        self._into_bins = np.kron(np.eye(len(self.counts)), weights[:, None])

    def background(self, log10_n, a, b, xp=np):
        """Each bin's mean of N x^a (1 - x^(1/3))^b, where x is the mass over 13 TeV."""
        logs = math.log(10) * log10_n + a * self._log_x + b * self._log_rest
        # Wide sweeps would overflow, and inf times the zeros of the matrix is NaN.
        return xp.exp(xp.minimum(logs, 600.0)) @ self._into_bins

    def resonance(self, mass, alpha, xp=np):
        """Each bin's share of 1 / ((m² - M²)² + alpha² M⁴), integrated in closed form."""
        # The poles are at ±(p ± iq), with (p + iq)² = M² (1 + i alpha).
        p = mass * xp.sqrt((xp.sqrt(1 + alpha**2) + 1) / 2)
        q = mass**2 * alpha / (2 * p)
        below, above = self.edges - p, self.edges + p
        angle = xp.arctan2(q, below) + xp.arctan2(q, above)
        area = p * angle + q * xp.log((below**2 + q**2) / (above**2 + q**2)) / 2
        return (area[..., 1:] - area[..., :-1]) / (area[..., -1:] - area[..., :1])
