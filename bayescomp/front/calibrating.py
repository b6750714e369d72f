"""The methods of a comparison that ask about other data."""

from bayescomp.front.core import ComparisonCore


class Calibrating(ComparisonCore):
    pass
