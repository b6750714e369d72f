"""Integrates a likelihood over a standard normal prior: arrays in, a frozen record out."""
