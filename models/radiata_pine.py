"""Does density, or density adjusted for resin, better predict the strength of radiata pine?

Neither regression contains the other, so no likelihood-ratio test applies. The 42 specimens are
from Williams (1959), Regression Analysis; the table and the priors are those of Friel & Wyse
(arXiv:1111.1957). The exact Bayes factor is 4553.6, for the adjusted density.
"""

from _downloads import fetch
from _pine import read_pine

import bayescomp as bc

strength, density, adjusted_density = read_pine(fetch("radiata_friel_data.csv"))

# tau is the precision of the scatter, and the other two priors scale with it.
priors = {
    "tau": bc.Gamma(3, 180000),
    "alpha": lambda tau: bc.Normal(3000, (0.06 * tau) ** -0.5),
    "beta": lambda tau: bc.Normal(185, (6 * tau) ** -0.5),
}


def regression_on(x):
    return lambda alpha, beta, tau: bc.Normal(alpha + beta * x, tau**-0.5)


hypotheses = [
    bc.Hypothesis(name, priors, model=regression_on(x), observed=strength)
    for name, x in {"density": density, "adjusted density": adjusted_density}.items()
]
