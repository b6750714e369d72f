"""Which distribution of this library each of PyMC's is, given its operation's own arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from bayescomp import distributions as d
from bayescomp.declare.from_pymc import scalars as s
from bayescomp.distributions.composite import Spike


def _triangular(low: Any, peak: Any, high: Any) -> Any:
    return stats.triang((peak - low) / (high - low), low, high - low)


def _truncated_normal(mean: Any, sd: Any, low: Any, high: Any) -> Any:
    return d.Truncated(d.Normal(mean, sd), low, high)


# Gamma and Exponential hold a scale, and HalfNormal a location that is always zero.
OF_ONE_VARIABLE: dict[str, Callable[..., Any]] = {
    "NormalRV": d.Normal,
    "HalfNormalRV": lambda _, sd: d.HalfNormal(sd),
    "TruncatedNormalRV": _truncated_normal,
    "UniformRV": d.Uniform,
    "LogNormalRV": d.LogNormal,
    "CauchyRV": d.Cauchy,
    "HalfCauchyRV": d.HalfCauchy,
    "StudentTRV": d.StudentT,
    "HalfStudentTRV": lambda nu, scale: d.Truncated(d.StudentT(nu, 0.0, scale), 0.0),
    "ExponentialRV": lambda scale: d.Exponential(1 / scale),
    "GammaRV": lambda shape, scale: d.Gamma(shape, 1 / scale),
    "InvGammaRV": d.InverseGamma,
    "BetaRV": d.Beta,
    "LaplaceRV": s.Laplace,
    "AsymmetricLaplaceRV": lambda rate, kappa, location: s.Laplace(location, 1 / rate, kappa),
    "KumaraswamyRV": s.Kumaraswamy,
    "VonMisesRV": lambda mu, kappa: s.VonMises(mu, kappa, periodic=True),
    "ExGaussianRV": s.ExGaussian,
    "WeibullBetaRV": lambda shape, scale: stats.weibull_min(shape, scale=scale),
    "ParetoRV": lambda shape, least: stats.pareto(shape, scale=least),
    "TriangularRV": _triangular,
    "GumbelRV": lambda location, scale: stats.gumbel_r(location, scale),
    "LogisticRV": lambda location, scale: stats.logistic(location, scale),
    "MoyalRV": lambda location, scale: stats.moyal(location, scale),
    "WaldRV": lambda mean, shape, shift: stats.invgauss(mean / shape, shift, shape),
    "RiceRV": lambda ratio, scale: stats.rice(ratio, scale=scale),
    "SkewNormalRV": lambda location, scale, alpha: stats.skewnorm(alpha, location, scale),
    "SkewStudentTRV": lambda a, b, location, scale: stats.jf_skew_t(a, b, location, scale),
    "DiracDeltaRV": Spike,
    "DiscreteUniformRV": d.DiscreteUniform,
    "BernoulliRV": d.Bernoulli,
    "BinomialRV": d.Binomial,
    "PoissonRV": d.Poisson,
    "GeometricRV": lambda p: stats.nbinom(1, p, loc=1),
    "NegBinomialRV": lambda n, p: stats.nbinom(n, p),
    "BetaBinomialRV": lambda n, a, b: s.tabulated(stats.betabinom, n, n, a, b),
    "HyperGeometricRV": lambda good, bad, n: s.tabulated(stats.hypergeom, n, good + bad, good, n),
}


def _autoregressive_field(mean: Any, links: Any, alpha: Any, tau: Any, *_: Any) -> Any:
    degrees = np.eye(links.shape[-1]) * links.sum(axis=-1)[..., None]
    precision = tau[..., None, None] * (degrees - alpha[..., None, None] * links)
    return d.MultivariateNormal(mean, np.linalg.inv(precision))


# With the number of axes that each argument has for one draw.
OF_ARRAYS: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    "CategoricalRV": (d.Categorical, (1,)),
    "DirichletRV": (d.Dirichlet, (1,)),
    "MvNormalRV": (d.MultivariateNormal, (1, 2)),
    "CARRV": (_autoregressive_field, (1, 2, 0, 0)),
}

IMPROPER = {
    "FlatRV": "Flat",
    "HalfFlatRV": "HalfFlat",
    "ICARRV": "ICAR",
}
