"""PyMC models as hypotheses. Importing this package imports PyMC."""

from bayescomp.declare.from_pymc.hypothesis import PyMCHypothesis, prior_from_pymc, pymc_hypothesis

__all__ = ["PyMCHypothesis", "prior_from_pymc", "pymc_hypothesis"]
