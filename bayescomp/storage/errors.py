"""What can go wrong with files and with results that came from them."""

from bayescomp.errors import BayescompError


class StorageError(BayescompError):
    """A saved result, a report or a checkpoint cannot be read or written."""


class NeedsLikelihoodError(BayescompError):
    """A loaded result was asked for something that takes its likelihood."""
