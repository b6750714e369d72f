"""The methods of a comparison that ask about other priors."""

from bayescomp.front.core import ComparisonCore


class Sweeping(ComparisonCore):
    pass
