"""Fit the scaling laws to all sizes and quantities at once, in every jackknife replicate.

At the critical point, and up to corrections, the ratios <m^2>^2/<m^4>, <|m|>^2/<m^2>, xi/L and the
wrapping probability do not depend on L, the slopes of their logarithms grow as L^(1/nu), and
<m^2> ~ L^(-2 beta/nu). Without disorder, N <q^2> is the sum of G(r)^2, so the moments of an
overlap q stand for the squares of those of m. In a random field, N <m^2> grows far faster than the
susceptibility, so gamma/nu is fitted to <m^2> - <m>^2.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.estimate import format_estimate
from gpu_ising.analysis.reweighting.curves import (
    CONNECTED_MOMENT,
    Local,
    Reweighting,
    jackknife_error,
)
from gpu_ising.analysis.scaling.corrections import fit_with_corrections
from gpu_ising.observables.fourier_mode import XI_OVER_L
from gpu_ising.observables.wrapping import WRAPPING

# A size's covariance is noisy, and has much the same shape as the others'. So theirs counts as
# this many blocks of its own.
_BORROWED_BLOCKS = 32
# The sizes of corrections that move several quantities together, beside those of one alone. Three
# mimic a change of Tc or of an exponent, so the data say little about them. They are set so that
# the errors cover known critical points, at sizes where corrections are strong.
_SHIFT_OF_TEMPERATURE, _OF_ALL_SLOPES, _OF_THE_MOMENT = 1.5, 2.0, 3.0
# The two ratios of moments mostly move as one. Without a third, nothing shows by how much.
_APART, _UNSEEN_SHIFT = 0.3, 5.0
# Over ln L. Disorder takes a magnet's 1/nu to its limit too slowly for any fit to see: in two
# dimensions slopes grow as L / sqrt(ln L), and in three they cross over from the clean model's.
_CROSSOVER = 1 / 3


class CriticalEstimate(NamedTuple):
    """A critical quantity with its statistical and systematic errors.

    `drift` is the part of the systematic error that runs a hundred times as long would leave.
    """

    value: float
    statistical: float
    systematic: float
    drift: float

    @property
    def error(self) -> float:
        """The two errors, added in quadrature."""
        return math.hypot(self.statistical, self.systematic)

    def __str__(self) -> str:
        return format_estimate(self.value, self.error)


class _Term(NamedTuple):
    """A logarithm of one size, with its replicates, and its derivative by beta.

    `law` names the power of L that it follows, and `unit` is a correction of relative size 1.
    """

    values: Floats
    slope: float
    law: str = ""
    unit: float = 1.0
    of_moments: bool = False


def fit_scaling(sizes: dict[float, Reweighting], beta: float) -> dict[str, CriticalEstimate]:
    """The estimates, with 1/nu, to first order about a beta; none unless sizes order on cooling.

    Sizes rise, and are independent: a replicate leaves out one block of one size.
    """
    curves = [one.local(beta) for one in sizes.values()]
    found = _fit(sizes, beta, curves, "second_moment")
    if found and all(CONNECTED_MOMENT in own for own in curves):
        found["gamma_over_nu"] = _fit(sizes, beta, curves, CONNECTED_MOMENT)["gamma_over_nu"]
    return found


def _fit(
    sizes: dict[float, Reweighting], beta: float, curves: list[dict[str, Local]], moment: str
) -> dict[str, CriticalEstimate]:
    """With gamma/nu and beta/nu from this curve."""
    found = [_terms(*pair, moment) for pair in zip(sizes.values(), curves, strict=True)]
    terms = [[own[name] for name in found[0] if all(name in one for one in found)] for own in found]
    laws = np.array([term.law for term in terms[0]])
    if "slope" not in laws:
        return {}
    lengths = np.array(list(sizes), dtype=np.float64)
    slopes = np.array([[term.slope for term in own] for own in terms])
    if next(iter(sizes.values())).averaged:
        # Noise in a curvature would pass for knowledge of Tc. By scaling, it grows as the slopes.
        growth = np.exp(np.log(slopes[:, laws == ""]).mean(axis=1, keepdims=True))
        slopes[:, laws == "slope"] = growth * (slopes / growth)[:, laws == "slope"].mean(axis=0)
    powers = [np.outer(np.log(lengths), laws == law) for law in ("slope", "moment")]
    constants = np.broadcast_to(np.eye(len(laws)), (len(lengths), len(laws), len(laws)))
    data, noise, ends = _replicates([np.array([term.values for term in own]) for own in terms])
    design = np.dstack([-slopes, *powers, constants])
    fit = fit_with_corrections(lengths, data, noise, design, _directions(terms[-1], slopes[-1]))

    def estimate(parameter: int, origin: float, factor: float) -> CriticalEstimate:
        values = fit.values[parameter]
        by_size = np.split(values, ends[:-1])[1:]
        noise = math.hypot(*(jackknife_error(np.append(values[0], part)) for part in by_size))
        errors = noise, math.sqrt(fit.systematic[parameter]), math.sqrt(fit.lasting[parameter])
        return CriticalEstimate(
            origin + factor * float(values[0]), *(abs(factor) * error for error in errors)
        )

    first, *_, last = sizes.values()
    dimension = math.log(last.n_sites / first.n_sites, lengths[-1] / lengths[0])
    inverse_nu = estimate(1, 0, 1)
    if last.averaged and not last.order.paired:
        crossover = _CROSSOVER / math.log(lengths[-1])
        errors = (math.hypot(error, crossover) for error in inverse_nu[2:])
        inverse_nu = CriticalEstimate(*inverse_nu[:2], *errors)
    return {
        "temperature": estimate(0, 1 / beta, -1 / beta**2),
        "inverse_nu": inverse_nu,
        "gamma_over_nu": estimate(2, dimension, 1 / last.order_power),
        "beta_over_nu": estimate(2, 0, -0.5 / last.order_power),
    }


def _terms(one: Reweighting, curves: dict[str, Local], moment: str) -> dict[str, _Term]:
    """What a size has to offer. Each curve is an array (derivative, replicate)."""
    local = {name: np.array(curve) for name, curve in curves.items()}
    second, binder = _logarithm(local["second_moment"]), local[one.order.binder]
    ratios = {
        "fourth": -_logarithm(3 * ([[1], [0], [0]] - binder)),
        "first": 2 * _logarithm(local[one.order.mean]) - second,
    }
    ratios |= {n: _logarithm(local[n]) for n in (XI_OVER_L, WRAPPING.series) if n in local}
    terms = {}
    for name, (value, slope, curvature) in ratios.items():
        if np.isfinite(curvature).all() and slope[0] > 0:
            # The other ratios tend to 1 with order, so their logarithms set their own scale.
            unit = 1.0 if name == XI_OVER_L else abs(value[0])
            of_moments = name in ("fourth", "first")
            terms[name] = _Term(value, slope[0], "", unit, of_moments)
            growth = math.log(slope[0]) + slope / slope[0] - 1
            terms[f"{name} slope"] = _Term(growth, curvature[0] / slope[0], "slope", 1, of_moments)
    value, slope, _ = _logarithm(local[moment])
    return terms | {"second": _Term(value, slope[0], "moment", _OF_THE_MOMENT)}


def _directions(terms: list[_Term], slopes: Floats) -> Floats:
    """Independent ways in which corrections move the terms, (term, direction)."""
    laws, units, of_moments = map(np.array, zip(*(one[2:] for one in terms), strict=True))
    shift = _UNSEEN_SHIFT if of_moments[laws == ""].all() else _SHIFT_OF_TEMPERATURE
    return np.column_stack(
        [
            np.diag(units * np.where(of_moments, _APART, 1)),
            *(units * of_moments * (laws == law) for law in ("", "slope")),
            shift * units[0] * slopes / slopes[0],
            _OF_ALL_SLOPES * (laws == "slope"),
        ]
    )


def _logarithm(curve: Floats) -> Floats:
    value, slope, curvature = curve
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array([np.log(value), slope / value, curvature / value - (slope / value) ** 2])


def _replicates(by_size: list[Floats]) -> tuple[Floats, Floats, list[int]]:
    """The data as (size, quantity, replicate), their covariances, and where each size's end."""
    blocks = np.array([own.shape[1] - 1 for own in by_size])
    ends = np.cumsum([1, *blocks]).tolist()
    # Weights that come from the same blocks make the jackknife too small by about this factor.
    freedom = (blocks - 1).sum()
    widening = freedom / max(freedom - len(by_size[0]) + 2, 1)
    data = np.repeat([own[:, :1] for own in by_size], ends[-1], axis=2)
    for row, own in enumerate(by_size):
        data[row, :, ends[row] : ends[row + 1]] += widening * (own[:, 1:] - own[:, :1])
    weights = (blocks - 1)[:, None, None]
    noise = widening**2 * weights * np.array([np.cov(own[:, 1:], bias=True) for own in by_size])
    levels = np.exp(np.log(noise.diagonal(0, 1, 2)).mean(axis=1))[:, None, None]
    shape = np.average(noise / levels, axis=0, weights=blocks)
    shape += 1e-9 * np.diag(shape.diagonal())  # a few sites have fewer moments than this fits
    noise = (weights * noise + _BORROWED_BLOCKS * levels * shape) / (weights + _BORROWED_BLOCKS)
    return data, noise, ends
