"""A distribution passed through a monotone function, as `pm.CustomDist(dist=...)` writes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bayescomp import distributions as d
from bayescomp.distributions.base import Bounds, Distribution, Rule, show
from bayescomp.distributions.composite import Wrapped
from bayescomp.numerics import Array

Map = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Form:
    """A function of a variable x and a number c, with its inverse and its derivative in x."""

    words: str
    forward: Map
    inverse: Map
    slope: Map
    positive: bool = False  # whether it is monotone only for x above zero


_POWER = Form(
    "{x} ** {c}", np.power, lambda y, c: y ** (1 / c), lambda x, c: c * x ** (c - 1), True
)
_SUM = Form("({x} + {c})", np.add, np.subtract, lambda x, c: 1.0 + 0 * x)
_PRODUCT = Form("({x} * {c})", np.multiply, np.divide, lambda x, c: c + 0 * x)
_FROM = Form("({c} - {x})", lambda x, c: c - x, lambda y, c: c - y, lambda x, c: 0 * x - 1.0)
_EXPONENT = Form(
    "{c} ** {x}",
    lambda x, c: c**x,
    lambda y, c: np.log(y) / np.log(c),
    lambda x, c: np.log(c) * c**x,
)
_INTO = Form("({c} / {x})", lambda x, c: c / x, lambda y, c: c / y, lambda x, c: -c / x**2, True)
_LOG = Form("log({x})", lambda x, _: np.log(x), lambda y, _: np.exp(y), lambda x, _: 1 / x, True)
_SIGMOID = Form(
    "sigmoid({x})", lambda x, _: expit(x), lambda y, _: logit(y), lambda x, _: expit(x) * expit(-x)
)
# By operation and the position of the variable among its inputs; with c if it takes only one.
FORMS: dict[tuple[str, int], tuple[Form, float | None]] = {
    ("Add", 0): (_SUM, None),
    ("Add", 1): (_SUM, None),
    ("Mul", 0): (_PRODUCT, None),
    ("Mul", 1): (_PRODUCT, None),
    ("Sub", 0): (Form("({x} - {c})", np.subtract, np.add, _SUM.slope), None),
    ("Sub", 1): (_FROM, None),
    ("TrueDiv", 0): (Form("({x} / {c})", np.divide, np.multiply, lambda x, c: 1 / c + 0 * x), None),
    ("TrueDiv", 1): (_INTO, None),
    ("Pow", 0): (_POWER, None),
    ("Pow", 1): (_EXPONENT, None),
    ("Neg", 0): (_PRODUCT, -1.0),
    ("Reciprocal", 0): (_INTO, 1.0),
    ("Sqrt", 0): (_POWER, 0.5),
    ("Sqr", 0): (_POWER, 2.0),
    ("Exp", 0): (_EXPONENT, np.e),
    ("Log", 0): (_LOG, 0.0),
    ("Sigmoid", 0): (_SIGMOID, 0.0),
}


@dataclass(frozen=True, eq=False, repr=False)
class Monotone(Wrapped):
    """The distribution of `form` applied to a continuous variable and the number `c`."""

    distribution: Any
    form: Form
    c: Any
    nested = ("distribution", "form")

    @property
    def _direction(self) -> Array:
        with np.errstate(all="ignore"):
            return np.sign(self.form.slope(np.ones(()), self.c))

    @property
    def support(self) -> Bounds:
        with np.errstate(all="ignore"):
            a, b = (self.form.forward(np.asarray(x), self.c) for x in self.distribution.support)
        return np.minimum(a, b), np.maximum(a, b)

    def rules(self) -> list[Rule]:
        inside = np.logical_or(not self.form.positive, self.distribution.support[0] >= 0)
        holds = inside & (np.abs(self._direction) == 1) & self.distribution.continuous
        return [
            *super().rules(),
            (holds, "the function must be monotone and the variable continuous"),
        ]

    def _log_density(self, x: Array) -> Array:
        inner = self.form.inverse(x, self.c)
        logs = self.distribution.log_density(inner) - np.log(np.abs(self.form.slope(inner, self.c)))
        return np.where(np.isnan(logs), -np.inf, logs)

    def _from_normal(self, z: Array) -> Array:
        return self.form.forward(self.distribution.from_normal(z * self._direction), self.c)

    def _to_normal(self, x: Array) -> Array:
        inner = self.form.inverse(np.clip(x, *self.support), self.c)
        return self._direction * self.distribution.to_normal(inner)

    def __repr__(self) -> str:
        if self.form.words == _EXPONENT.words and np.all(self.c == np.e):
            return f"exp({self.distribution!r})"
        return self.form.words.format(x=repr(self.distribution), c=show(self.c))


def applied(form: Form, inner: Distribution, c: Any) -> Distribution:
    """Return the distribution of a function of a variable, as a named family if it is one."""
    if form.words == _EXPONENT.words and isinstance(inner, d.Uniform) and np.all(c > 1):
        return d.LogUniform(c**inner.low, c**inner.high)
    return Monotone(inner, form, c)
