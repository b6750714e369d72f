"""Decides where to climb from, and which summits matter."""

import math
from functools import partial

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_gaussian
from bayescomp.engine.hilltops import hilltops, survey_spacing
from bayescomp.engine.peaks import Known, Peaks, climb, distinct
from bayescomp.engine.strays import strays
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.engine.trial import Trial
from bayescomp.numerics import Array, log_standard_normal, log_sum, weighted_quantiles

MOST_PEAKS = 2500
_FEW, _GROWTH = 3, 4
_FEW_MODES = 4
_MOST_DIMENSIONS = 100  # beyond this a climber's stencil would fill the memory


def _outliers(
    meter: Meter, cloud: Cloud, trial: Trial, usual: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return high points that the proposal badly underrates, and their log posterior."""
    dims, main = meter.target.dims, trial.proposal.shapes[0]
    # A spike at the heart of a broad mode shows as a huge weight at that mode's centre.
    centres = main.backward(main.mixture.means[:64], rng)
    z = np.concatenate([centres, cloud.z])
    heights = np.r_[meter(centres) + log_standard_normal(centres), cloud.log_posterior]
    # Heavy weights at low points belong to a tail, which refitting mends and climbing cannot.
    middle = weighted_quantiles(cloud.log_posterior, cloud.weights, np.array([0.5]))[0]
    rows = np.flatnonzero(heights > middle - 1)
    ratios = trial.log_ratios(z[rows], heights[rows])
    most = int(np.clip(trial.variance * 8 / dims**2, 2, max(600 // dims**2, 2)))
    rows = rows[np.argsort(-ratios)[: min(int((ratios > usual + 1 + dims / 8).sum()), most)]]
    return z[rows], heights[rows]


def _from_survey(
    meter: Meter, survey: Survey, cloud: Cloud, known: Known, search: float, trial: Trial
) -> Peaks:
    """Climb from the survey's hilltops, and from ever lower ones while many peaks still matter."""
    # Where many modes are known, the highest hilltops are theirs, and the new ones lie lower.
    search = max(search, 1) * max(trial.modes / _FEW_MODES, 1)
    peaks, tried = Peaks.none(meter.target.dims), np.empty(0)
    while True:
        before, (starts, heights) = meter.calls, hilltops(meter, survey, cloud, known, search)
        fresh, tried = ~np.isin(heights, tried), np.r_[tried, heights]
        found = climb(meter, starts[fresh], heights[fresh], survey_spacing(survey), known)
        earlier, peaks = peaks, distinct(peaks + found)
        new = peaks[~np.isin(peaks.heights, earlier.heights)]
        lesser = log_sum(np.sort(new.log_masses)[:-_FEW])
        whole = max(trial.least_log_evidence, log_sum(peaks.log_masses))
        affordable = _GROWTH * (meter.calls - before) < meter.left
        exhausted = lesser < whole + math.log(trial.allowed_thin) or len(tried) > MOST_PEAKS
        if exhausted or not affordable:
            return peaks
        search *= _GROWTH


def new_peaks(
    meter: Meter,
    cloud: Cloud,
    trial: Trial,
    survey: Survey | None,
    search: float,
    outliers: bool,
    rng: np.random.Generator,
) -> Peaks:
    """Climb from suspicious points, and return the peaks with mass that the proposal lacks."""
    dims = meter.target.dims
    peaks = Peaks.none(dims)
    if trial.pilot.outliers is None or meter.left < 1000 or dims > _MOST_DIMENSIONS:
        return peaks
    lowest, high = weighted_quantiles(cloud.log_posterior, cloud.weights, np.array([0.02, 0.7]))
    doubt = trial.pilot.log_evidence.value - trial.least_log_evidence
    usual = math.log(10 + 5 * min(trial.variance, 4)) - doubt / 2

    def known(z: Array, heights: Array, above: float = lowest) -> Array:
        return (heights > above) & (trial.log_ratios(z, heights) < usual)

    spread = fit_gaussian(cloud.z, cloud.weights).factors[0]
    if survey is not None and trial.modes == 1:  # with more modes, there will be more searches
        inner = partial(known, above=high)  # a stray may start on the known mode's own flank
        peaks += climb(meter, *strays(meter, cloud, inner, search, rng), 0.1 * spread, inner)
    if outliers:
        peaks += climb(meter, *_outliers(meter, cloud, trial, usual, rng), 0.03 * spread, known)
    if survey is not None:
        peaks += _from_survey(meter, survey, cloud, known, search, trial)
    peaks = distinct(peaks)
    heavy = peaks.log_masses > trial.least_log_evidence - 8 - math.log(max(len(peaks) / 10, 1))
    return peaks[heavy & (trial.log_ratios(peaks.z, peaks.heights) > usual)]
