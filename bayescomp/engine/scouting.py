"""Decides where to climb from, and which summits matter."""

import math

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_gaussian
from bayescomp.engine.hilltops import hilltops, survey_spacing
from bayescomp.engine.peaks import Peaks, climb
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.engine.trial import Trial
from bayescomp.numerics import Array, log_standard_normal, weighted_quantiles

_MOST_DIMENSIONS = 100  # beyond this a climber's stencil would fill the memory


def _outliers(
    meter: Meter, cloud: Cloud, trial: Trial, usual: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return high points that the proposal badly underrates, and their log posterior."""
    dims, main = meter.target.dims, trial.pilot.proposal.shapes[0]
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
    lowest = weighted_quantiles(cloud.log_posterior, cloud.weights, np.array([0.02]))[0]
    usual = math.log(10 + 5 * min(trial.variance, 4))

    def known(z: Array, heights: Array) -> Array:
        return (heights > lowest) & (trial.log_ratios(z, heights) < usual)

    climbs = []
    if outliers:
        inner = 0.03 * fit_gaussian(cloud.z, cloud.weights).factors[0]
        climbs.append((*_outliers(meter, cloud, trial, usual, rng), inner))
    if survey is not None:
        climbs.append((*hilltops(meter, survey, cloud, known, search), survey_spacing(survey)))
    for starts, heights, factor in climbs:
        if len(starts):
            peaks += climb(meter, starts, heights, factor, known)
    heavy = peaks.log_masses > trial.pilot.log_evidence.value - 8
    return peaks[heavy & (trial.log_ratios(peaks.z, peaks.heights) > usual)]
