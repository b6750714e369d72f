"""DESI's BAO distances, and those of a flat universe without radiation.

`xp` is the array namespace; the benchmarks pass JAX's or PyTensor's.
"""

import numpy as np
from scipy.special import roots_sh_legendre

FILES = [f"desi_gaussian_bao_ALL_GCcomb_{part}.txt" for part in ("mean", "cov")]
HUBBLE_DISTANCE = 2997.92458  # Mpc / h
# Each kind of distance is z^i DM^j DH^k, over the sound horizon.
POWERS = {"DM_over_rs": (0, 1, 0), "DH_over_rs": (0, 0, 1), "DV_over_rs": (1 / 3, 2 / 3, 1 / 3)}


class Survey:
    def __init__(self, mean_path, covariance_path):
        redshifts, distances, kinds = np.genfromtxt(mean_path, dtype=str, unpack=True)
        z, self.distances = redshifts.astype(float), distances.astype(float)
        self.covariance = np.loadtxt(covariance_path)

        # DM is the integral of DH, by Gaussian quadrature between neighbouring redshifts.
        edges = np.unique(np.r_[0, z])
        nodes, weights = (np.outer(np.diff(edges), part) for part in roots_sh_legendre(4))
        nodes = (edges[:-1, None] + nodes).ravel()
        self._up_to_z = weights.reshape(-1, 1) * (nodes[:, None] < z)
        stretch = 1 + np.r_[z, nodes]
        self._cubed, self._log_stretch, self._elapsed = stretch**3, np.log(stretch), 1 - 1 / stretch
        i, self._j, self._k = np.array([POWERS[kind] for kind in kinds]).T
        self._prefactor = HUBBLE_DISTANCE * z**i

    def dark_energy(self, w0, wa, xp=np):
        """Its density over today's, for an equation of state w = w0 + wa z / (1 + z)."""
        return xp.exp(3 * (1 + w0 + wa) * self._log_stretch - 3 * wa * self._elapsed)

    def predict(self, omega_m, h_rd, dark_energy=1.0, xp=np):
        """The distances, in the order of the data."""
        hubble = 1 / xp.sqrt(omega_m * self._cubed + (1 - omega_m) * dark_energy)
        count = len(self.distances)
        comoving = hubble[..., count:] @ self._up_to_z
        return self._prefactor * comoving**self._j * hubble[..., :count] ** self._k / h_rd
