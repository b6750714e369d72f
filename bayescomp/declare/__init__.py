"""Turns declarations of priors and likelihoods into one batched target for the engine."""
