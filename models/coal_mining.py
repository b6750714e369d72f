"""Did the rate of British coal-mine disasters change between 1851 and 1962?

The data are yearly counts of explosions with ten or more deaths (Jarrett 1979, Biometrika 66,
191, by way of the R package boot). The exact ln B for these priors is 29.452.
"""

import numpy as np

import bayescomp as bc

years, counts = bc.datasets.coal_mining()
rate_prior = bc.Gamma(2, 1)


def constant(rate):
    return bc.Poisson(rate)


def change(early, late, last_early_year):
    return bc.Poisson(np.where(years <= last_early_year, early, late))


hypotheses = [
    bc.Hypothesis("constant rate", {"rate": rate_prior}, model=constant, observed=counts),
    bc.Hypothesis(
        "change point",
        {
            "early": rate_prior,
            "late": rate_prior,
            "last_early_year": bc.DiscreteUniform(1851, 1961),
        },
        model=change,
        observed=counts,
    ),
]

if __name__ == "__main__":
    result = bc.compare(hypotheses, seed=1)
    print(result, result["change point"], sep="\n\n")
