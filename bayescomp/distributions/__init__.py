"""One set of distributions, for priors and for data models."""

from bayescomp.distributions.base import Distribution
from bayescomp.distributions.composite import Mixture, Truncated
from bayescomp.distributions.continuous import (
    Beta,
    Cauchy,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
    LogUniform,
    Normal,
    StudentT,
    Uniform,
)
from bayescomp.distributions.discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    DiscreteUniform,
    Poisson,
)
from bayescomp.distributions.from_scipy import as_distribution
from bayescomp.distributions.multivariate import Dirichlet, MultivariateNormal

__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Dirichlet", "DiscreteUniform",
    "Distribution", "Exponential", "Gamma", "HalfCauchy", "HalfNormal", "InverseGamma",
    "LogNormal", "LogUniform", "Mixture", "MultivariateNormal", "Normal", "Poisson", "StudentT",
    "Truncated", "Uniform", "as_distribution",
]  # fmt: skip
