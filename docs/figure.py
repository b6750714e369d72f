"""Draw the README's figure: `python docs/figure.py` writes docs/sensitivity.png."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import bayescomp as bc

mass = np.linspace(1.40, 1.70, 40)


def expected(level: float, slope: float, height: float = 0, centre: float = 0) -> bc.Poisson:
    peak = height * np.exp(-0.5 * ((mass - centre) / 0.01) ** 2)
    return bc.Poisson(level * np.exp(slope * (mass - 1.55)) + peak)


counts = expected(40, -2, 15, 1.53).sample(np.random.default_rng(1))
background = {"level": bc.Uniform(20, 60), "slope": bc.Normal(0, 2)}
peak = {"height": bc.Uniform(0, 50), "centre": bc.Uniform(1.45, 1.65)}
result = bc.compare(
    [
        bc.Hypothesis("background", background, model=expected, observed=counts),
        bc.Hypothesis("signal", background | peak, model=expected, observed=counts),
    ],
    seed=1,
)
print(result)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.9), layout="constrained")
result.plot.fit(ax=left).set_ylabel("simulated counts")
result.plot.sensitivity(ax=right)
figure.savefig(Path(__file__).with_name("sensitivity.png"), dpi=130)
