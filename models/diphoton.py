"""Was there a particle at 750 GeV? The ATLAS diphoton spectrum of December 2015.

The counts are B. J. Kavanagh's digitisation of the plot in the ATLAS note (CDS record 2114853),
and the shapes and ranges are from his paper, arXiv:1601.07330. He finds a local significance of
3.6 sigma, and gives no evidence. His mass window was chosen after the bump was seen, so the
declared ln B of 3.32 leaves out most of the look-elsewhere cost. The first sweep puts it back.
"""

from _diphoton import Spectrum
from _downloads import fetch

import bayescomp as bc

spectrum = Spectrum(fetch("ATLASdata.txt"))
lightest, heaviest = spectrum.edges[[0, -1]]


def smooth(log10_n, a, b):
    return bc.Poisson(spectrum.background(log10_n, a, b))


def with_resonance(log10_n, a, b, mass, alpha, log10_events):
    peak = 10.0**log10_events * spectrum.resonance(mass, alpha)
    return bc.Poisson(spectrum.background(log10_n, a, b) + peak)


def mass_window(width):
    """A window of this many GeV, as near to centred on 750 GeV as the spectrum allows."""
    low = max(750 - width / 2, lightest)
    return {"mass": bc.Uniform(low, low + width, limits=(lightest, heaviest))}


background = dict.fromkeys(["log10_n", "a", "b"], bc.Uniform(-25, 25))
resonance = mass_window(100) | {
    "alpha": bc.Uniform(0.01, 0.1),  # the width, over the mass
    "log10_events": bc.Uniform(-2, 2),
}
hypotheses = [
    bc.Hypothesis("background", background, model=smooth, observed=spectrum.counts),
    bc.Hypothesis(
        "resonance", background | resonance, model=with_resonance, observed=spectrum.counts
    ),
]

windows = [100, 200, 400, 800, heaviest - lightest]
widths = [bc.Uniform(0.01, 0.1), bc.LogUniform(5e-6, 0.1), bc.Uniform(0.001, 0.01)]


def further_analyses(result):
    result.sweep(mass_window, windows)
    result.sweep("alpha", widths)
    result.significance(n=0)  # the local significance alone
