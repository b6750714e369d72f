"""The methods of a comparison that show and write it."""

from bayescomp.front.core import ComparisonCore


class Reporting(ComparisonCore):
    pass
