"""Problems with exact evidences, written as a PyMC user would. None of this imports bayescomp."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
from scipy import stats

from models._pine import read_pine

from .catalogue import real_data
from .catalogue.standard import SCHOOL_EFFECTS, SCHOOL_ERRORS
from .environment import CHECKOUT

_PINE = "radiata_friel_data.csv"


def has_pine() -> bool:
    try:
        return real_data._data_file(_PINE).is_file()
    except real_data.MissingDataError:
        return False


def radiata_pine() -> tuple[pm.Model, float]:
    strength, _, adjusted = read_pine(real_data._data_file(_PINE))
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 180000)
        alpha = pm.Normal("alpha", 3000, tau=0.06 * tau)
        beta = pm.Normal("beta", 185, tau=6 * tau)
        mean = alpha + beta * adjusted
        pm.Normal("strength", mean, tau=tau, observed=strength)
    return model, -301.704602


def pooled_schools() -> pm.Model:
    with pm.Model() as model:
        pm.Normal("effect", pm.Normal("mu", 0, 5), SCHOOL_ERRORS, observed=SCHOOL_EFFECTS)
    return model


def eight_schools(centred: bool, width: float = 1) -> tuple[pm.Model, float]:
    """The exact value is that at a `width` of 1."""
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5 * width)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("offset", 0, 1, shape=8))
        pm.Normal("effect", theta, SCHOOL_ERRORS, observed=SCHOOL_EFFECTS)
    return model, -31.3113


def coal_mining() -> tuple[pm.Model, float]:
    years, counts = np.loadtxt(CHECKOUT / "bayescomp" / "data" / "coal_mining.csv", delimiter=",").T
    with pm.Model() as model:
        last = pm.DiscreteUniform("last", 1851, 1961)
        rate = pm.math.switch(years <= last, pm.Gamma("early", 2, 1), pm.Gamma("late", 2, 1))
        pm.Poisson("count", rate, observed=counts)
    return model, -176.467899


def regression() -> tuple[pm.Model, float]:
    """Thirty coefficients from 100 simulated points."""
    rng = np.random.default_rng(30)
    x = rng.standard_normal((100, 30))
    y = rng.normal(x @ rng.standard_normal(30))
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Normal("beta", 0, 1, shape=30), 1, observed=y)
    return model, float(stats.multivariate_normal(cov=x @ x.T + np.eye(100)).logpdf(y))


PROBLEMS: dict[str, Callable[[], tuple[pm.Model, float]]] = {
    "radiata pine": radiata_pine,
    "eight schools, centred": partial(eight_schools, True),
    "eight schools, non-centred": partial(eight_schools, False),
    "coal mining": coal_mining,
    "30 coefficients": regression,
}
