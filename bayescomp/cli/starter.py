"""The study that `bayescomp init` writes."""

STARTER = '''\
"""Is there a peak in this spectrum? Run it with: bayescomp run study.py --report report.html"""

import numpy as np

import bayescomp as bc

# Simulated data. Put your own here.
mass = np.linspace(1.40, 1.70, 40)
truth = 40 * np.exp(-2 * (mass - 1.55)) + 25 * np.exp(-0.5 * ((mass - 1.53) / 0.01) ** 2)
counts = np.random.default_rng(1).poisson(truth)

# A prior is a distribution, or a number to fix the parameter.
background = {"level": bc.Uniform(20, 60), "slope": bc.Normal(0, 2)}
peak = {"height": bc.Uniform(0, 50), "centre": bc.Uniform(1.45, 1.65), "width": 0.01}


# A model takes the parameters that it names, and returns the distribution of the data.
def smooth(level, slope):
    return bc.Poisson(level * np.exp(slope * (mass - 1.55)))


def bump(level, slope, height, centre, width):
    shape = np.exp(-0.5 * ((mass - centre) / width) ** 2)
    return bc.Poisson(level * np.exp(slope * (mass - 1.55)) + height * shape)


hypotheses = [
    bc.Hypothesis("background", background, model=smooth, observed=counts),
    bc.Hypothesis("signal", background | peak, model=bump, observed=counts),
]

# Optional: what you believed before the data. Without it, the hypotheses start equal.
prior_probabilities = {"background": 0.9, "signal": 0.1}

# Optional: other priors to try, besides the sweeps that always run.
sweeps = {"height": [bc.Uniform(0, 100), bc.HalfNormal(20), bc.Exponential(0.1)]}
'''
