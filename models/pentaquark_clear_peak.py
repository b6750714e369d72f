"""The 27-fold swing: `pentaquark.py` with fifteen times the events. The counts are SIMULATED.

The peak is now so well measured that its whole posterior lies within ±25% of the best fit. Going
to ±75% then changes no estimate, but triples three ranges, and so divides B by 3³ = 27.
"""

from _pentaquark import around, declare, simulate

counts, best = simulate(exposure=15)


def fraction(f):
    return around(best, f)


hypotheses = declare(counts, fraction(0.5))
sweeps = [(fraction, [0.25, 0.5, 0.75])]
