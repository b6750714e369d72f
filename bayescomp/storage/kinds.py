"""Every kind of record that a file can hold, by the name that it has there.

These names, and the names of the records' fields, are the file format. A class may be renamed or
moved. A field may be added if it has a default, but never renamed or removed.
"""

from bayescomp import distributions as d
from bayescomp.analysis.intervals import Interval
from bayescomp.analysis.measurement import Outcome
from bayescomp.analysis.posterior import Posterior
from bayescomp.analysis.reweighting import Basis, PriorDraws
from bayescomp.analysis.settings import Settings
from bayescomp.analysis.sketch import FitBand, Profile, Sketch
from bayescomp.analysis.standing import Standing
from bayescomp.calibration import records as calibration
from bayescomp.calibration.sampling import Sampling, Simulations
from bayescomp.calibration.tails import PValue
from bayescomp.distributions.composite import Spike
from bayescomp.engine.run import Diagnostics
from bayescomp.numerics import Estimate
from bayescomp.reports.arviz_export import Extras
from bayescomp.sensitivity import records as sweeps
from bayescomp.sensitivity.analyses import Grid, OddsCurve, RatioCurve
from bayescomp.sensitivity.findings import Findings
from bayescomp.storage.remains import Claim, Remains, SavedComparison

KINDS: dict[str, type] = {
    "comparison": SavedComparison,
    "standing": Standing,
    "evidence": Remains,
    "claim": Claim,
    "outcome": Outcome,
    "settings": Settings,
    "estimate": Estimate,
    "diagnostics": Diagnostics,
    "posterior": Posterior,
    "basis": Basis,
    "prior_draws": PriorDraws,
    "sketch": Sketch,
    "profile": Profile,
    "fit_band": FitBand,
    "arviz_extras": Extras,
    # Sweeps
    "findings": Findings,
    "curve": sweeps.Curve,
    "sweep_point": sweeps.SweepPoint,
    "ceiling": sweeps.Ceiling,
    "caution": sweeps.Caution,
    "grid": Grid,
    "odds_curve": OddsCurve,
    "ratio_curve": RatioCurve,
    # Calibration and prediction
    "calibration": Sampling,
    "simulations": Simulations,
    "p_value": PValue,
    "self_test": calibration.SelfTest,
    "significance": calibration.Significance,
    "sequential": calibration.Sequential,
    "intervals": calibration.Intervals,
    "interval": Interval,
    "average": calibration.Average,
    "prediction": calibration.Prediction,
    # Priors
    "bernoulli": d.Bernoulli,
    "beta": d.Beta,
    "binomial": d.Binomial,
    "categorical": d.Categorical,
    "cauchy": d.Cauchy,
    "dirichlet": d.Dirichlet,
    "discrete_uniform": d.DiscreteUniform,
    "exponential": d.Exponential,
    "gamma": d.Gamma,
    "half_cauchy": d.HalfCauchy,
    "half_normal": d.HalfNormal,
    "inverse_gamma": d.InverseGamma,
    "log_normal": d.LogNormal,
    "log_uniform": d.LogUniform,
    "mixture": d.Mixture,
    "multivariate_normal": d.MultivariateNormal,
    "normal": d.Normal,
    "poisson": d.Poisson,
    "spike": Spike,
    "student_t": d.StudentT,
    "truncated": d.Truncated,
    "uniform": d.Uniform,
}
