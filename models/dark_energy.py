"""Does dark energy evolve? w0waCDM against LCDM, on the BAO distances of DESI's second release.

The data are from arXiv:2503.14738. The prior on w0 and wa is that of Ong, Yallup & Handley
(arXiv:2511.10631), who find ln B = -1.47 ± 0.11 with a full Boltzmann code. The ranges of the
other two parameters are this study's choice. Quadrature gives ln B = -1.409.
"""

from _desi import FILES, Survey
from _downloads import fetch

import bayescomp as bc

survey = Survey(*map(fetch, FILES))


def constant(omega_m, h_rd):
    return bc.MultivariateNormal(survey.predict(omega_m, h_rd), survey.covariance)


def evolving(omega_m, h_rd, w0, wa):
    distances = survey.predict(omega_m, h_rd, survey.dark_energy(w0, wa))
    return bc.MultivariateNormal(distances, survey.covariance)


def matter_dominates_early(w0, wa):
    return w0 + wa < 0


def prior_size(size):
    """The published ranges, scaled about the cosmological constant: w0 = -1, wa = 0."""
    return {"w0": bc.Uniform(-1 - 2 * size, -1 + 2 * size), "wa": bc.Uniform(-3 * size, 2 * size)}


shared = {"omega_m": bc.Uniform(0.01, 0.99), "h_rd": bc.Uniform(10, 1000)}  # h_rd in Mpc
hypotheses = [
    bc.Hypothesis("LCDM", shared, model=constant, observed=survey.distances),
    bc.Hypothesis(
        "w0waCDM",
        shared | prior_size(1),
        model=evolving,
        observed=survey.distances,
        constraint=matter_dominates_early,  # the prior is renormalised over what this allows
    ),
]

sweeps = [(prior_size, [0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5, 2, 3])]
