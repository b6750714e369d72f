"""The exploring step done by dynesty, with its random walk taken a whole queue at a time."""

import math
import warnings
from typing import Any

import numpy as np
from dynesty import NestedSampler
from dynesty.internal_samplers import InternalSampler, SamplerReturn
from scipy.special import ndtr, ndtri

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.explore import Exploration, explore, shortfall
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array, Estimate

_CUBE_EDGE = 1e-11  # the unit cube cannot follow a posterior much further out than this


class _InOrder:
    """dynesty keeps a queue only when it has a pool."""

    map = staticmethod(map)


def _batched_walk(meter: Meter, rng: np.random.Generator) -> InternalSampler:
    dims = meter.target.dims
    steps = 25 + 3 * dims

    class BatchedWalk(InternalSampler):
        scale: float

        @property
        def update_bound_interval_ratio(self) -> int:
            return steps

        def prepare_sampler(self, *, loglstar: float, points: Any, axes: Any, **_: Any) -> list:
            u, axes = np.array(points), np.array(axes)
            found, accepted = meter(ndtri(u)), 0
            for _step in range(steps):
                noise = rng.standard_normal((*u.shape, 1)) * self.scale / math.sqrt(dims)
                trial = u + (axes @ noise)[..., 0]
                rows = np.flatnonzero(((trial > 0) & (trial < 1)).all(axis=1))
                values = meter(ndtri(trial[rows]))
                rows, values = rows[values > loglstar], values[values > loglstar]
                u[rows], found[rows] = trial[rows], values
                accepted += len(rows)
            self.scale *= math.exp(accepted / (steps * len(u)) - 0.35)
            return [
                SamplerReturn(p, p, v, steps, [], None, {}) for p, v in zip(u, found, strict=True)
            ]

        @staticmethod
        def sample(args: SamplerReturn) -> SamplerReturn:
            return args

    return BatchedWalk(ndim=dims)


def explore_with_dynesty(
    meter: Meter, survey: Survey, live: int, rng: np.random.Generator
) -> Exploration:
    """Run dynesty from the survey's points, and hand back the same record as `explore`."""
    live = max(live * 5 // 8, 2 * meter.target.dims + 10)
    if len(survey.z) < live or np.ptp(survey.log_likelihood) == 0:
        return explore(meter, survey, live, rng)  # dynesty needs a full set of distinct points
    rows = rng.choice(len(survey.z), live, replace=False)
    u, reserve, left = ndtr(survey.z[rows]), meter.left // 3, 0.0

    def one_point(point: Array) -> float:
        return float(meter(ndtri(point)[None])[0])

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="dynesty")  # our own checks judge the run
        sampler = NestedSampler(
            one_point,
            lambda point: point,
            meter.target.dims,
            nlive=live,
            sample=_batched_walk(meter, rng),
            bootstrap=0,
            first_update={"min_ncall": 0, "min_eff": 101},
            live_points=(u, u.copy(), survey.log_likelihood[rows]),
            queue_size=max(live // 5, 2),
            pool=_InOrder(),
            rstate=rng,
        )
        for step in sampler.sample(dlogz=0.1, save_bounds=False):
            if np.minimum(step.ustar, 1 - step.ustar).min() < _CUBE_EDGE:
                return explore(meter, survey, live, rng)
            if meter.left < reserve:
                left = shortfall(sampler.live_logl, meter.target.dims)
                break
        for _ in sampler.add_live_points():
            pass
        result = sampler.results
    cloud = Cloud.weighted(ndtri(result.samples_u), result.logl, result.logwt)
    typical = cloud.log_likelihood[np.argmax(cloud.weights)]
    information = cloud.weights @ (cloud.log_likelihood - typical) + (typical - result.logz[-1])
    error = math.hypot(math.sqrt(max(information, 0.01) / live), survey.log_volume.error)
    estimate = Estimate(result.logz[-1] + survey.log_volume.value, error)
    return Exploration(cloud, estimate, live, left)
