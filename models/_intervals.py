"""Recipes for 90% intervals from a count, and their exact coverage.

A recipe is an array with one (low, high) row for each possible count.
"""

import numpy as np
from scipy import optimize, stats

LEVEL = 0.9
TAIL = (1 - LEVEL) / 2
Z = stats.norm.isf(TAIL)


def shortest(posterior):
    """Return the shortest credible interval of a SciPy distribution with one mode."""

    def ends(below):
        return posterior.ppf([below, below + LEVEL])

    inner = optimize.minimize_scalar(lambda below: np.ptp(ends(below)), bounds=(0, 1 - LEVEL)).x
    return min(map(ends, (0, inner, 1 - LEVEL)), key=np.ptp)


def credible(posteriors):
    """Return the central and shortest recipes, from the exact posterior after each count."""
    return {
        "credible, central": np.array([posterior.interval(LEVEL) for posterior in posteriors]),
        "credible, shortest": np.array([shortest(posterior) for posterior in posteriors]),
    }


def feldman_cousins(pmf, counts, best_fits, grid):
    """Return the recipe of Feldman & Cousins (arXiv:physics/9711021), on a grid of true values.

    Each value rejects the counts of lowest likelihood ratio, up to 10% of its probability. If
    `counts` leaves out a tail, the intervals of the last few counts are too short.
    """
    chances = pmf(counts, grid[:, None])
    order = np.argsort(chances / pmf(counts, best_fits), axis=1)
    ranked = np.take_along_axis(chances, order, axis=1)
    accepted = np.empty(chances.shape, bool)
    np.put_along_axis(accepted, order, ranked.cumsum(axis=1) > 1 - LEVEL, axis=1)
    # Round outwards, so that values between the grid's points are covered too.
    ends = np.array([np.flatnonzero(column)[[0, -1]] + [-1, 1] for column in accepted.T])
    return grid.take(ends, mode="clip")


def coverage(recipe, pmf, truths):
    """Return how often the recipe's interval holds the true value, at each of `truths`."""
    truths = np.reshape(truths, (-1, 1))
    holds = (recipe[:, 0] <= truths) & (truths <= recipe[:, 1])
    return (holds * pmf(np.arange(len(recipe)), truths)).sum(axis=1)


def table(evidence, parameter, recipes, pmf, best_fit, truths):
    """Return each recipe's interval for the observed count, and its coverage, as text."""
    lines = [
        f"{'90% interval':<32}{'low':>8}{'high':>8}   coverage at {best_fit:<5g}  least   mean"
    ]
    for kind in ("central", "shortest"):
        low, high = found = evidence.interval(parameter, LEVEL, kind)
        errors = f"   (Monte Carlo errors {found.low_error:.3f} and {found.high_error:.3f})"
        lines.append(f"  {f'this run, {kind}':<30}{low:8.3f}{high:8.3f}{errors}")
    for name, recipe in recipes.items():
        low, high = recipe[int(evidence.observed)]
        here, anywhere = coverage(recipe, pmf, best_fit)[0], coverage(recipe, pmf, truths)
        shares = f"{here:19.3f}{anywhere.min():8.3f}{anywhere.mean():7.3f}"
        lines.append(f"  {name:<30}{low:8.3f}{high:8.3f}{shares}")
    span = f"The least and mean coverage are over true values from {truths[0]:g} to {truths[-1]:g}."
    return "\n".join([*lines, span])
