"""Does the effect of coaching differ between eight schools? Two ordinary PyMC models.

The effects on test scores are from Rubin (1981), as rounded in Bayesian Data Analysis. For these
priors, quadrature gives ln Z = -30.8442 for one effect and -31.3113 for varying effects.
"""

import numpy as np
import pymc as pm

import bayescomp as bc

effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
coords = {"school": list("ABCDEFGH")}

with pm.Model(coords=coords) as pooled:
    mu = pm.Normal("mu", 0, 5)
    pm.Normal("effect", mu, errors, observed=effects, dims="school")

with pm.Model(coords=coords) as varying:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("offset", dims="school"), dims="school")
    pm.Normal("effect", theta, errors, observed=effects, dims="school")

hypotheses = [
    bc.Hypothesis.from_pymc("one effect", pooled),
    bc.Hypothesis.from_pymc("varying effects", varying),
]

sweeps = {"tau": [bc.HalfCauchy(1), bc.HalfCauchy(5), bc.HalfCauchy(25)]}
