"""The prior-sensitivity analysis as users hold it."""

from bayescomp.reports.sensitivity_text import verdict_text
from bayescomp.reports.text import sensitivity_text
from bayescomp.sensitivity.findings import Findings


class Sensitivity(Findings):
    """How far the priors can move a comparison: the findings as data, and in words."""

    @property
    def verdict(self) -> str:
        """Whether the priors can change the winner, and the range of B."""
        return verdict_text(self)

    def __repr__(self) -> str:
        return sensitivity_text(self)
