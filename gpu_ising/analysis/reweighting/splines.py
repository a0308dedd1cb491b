"""Curves of a disorder average that has moments and no histograms.

Each rung gives a moment and its derivative by beta. A cubic Hermite spline is fitted to both, in
every jackknife replicate; its breaks are far enough apart that noise does not bend it. Two further
replicates hold the spline's own error, the quartic term that it lacks between two breaks.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from gpu_ising.analysis.averages import DisorderSample
from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.reweighting.density import Flags

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

# In spreads of the energy. A spline's own error grows as the fourth power of its gaps.
_NARROWEST_GAP, _WIDEST_GAP, _REACH = 0.5, 2.2, 0.25
# Times 1 / beta. The energy of a small or cold model hardly spreads, but its curves still bend.
_LEAST_RATE = 5
# Where the order grows slowly, as in a glass, the breaks lie up to so many times further apart.
_SMOOTHEST = 4
_FROZEN = 1e-30
# The names of `Density.averages` for the moments.
_NUMBERED = {"order": 1, "order_2": 2, "order_4": 3, "mode": 4}
# These are fitted by their logarithms.
_POSITIVE = *_NUMBERED, "connected_order_2"


class Spline:
    """Rungs that lie close together, as a `Stretch`.

    `knots` has each curve's values and slopes, (2, rung, replicate), and `weights` each rung's.
    """

    def __init__(self, betas: Floats, weights: Floats, knots: dict[str, Floats]) -> None:
        self.betas, firsts = np.unique(betas, return_index=True)
        self.means, variances = (
            knots[name][0, firsts, 0] for name in ("energy", "energy_variance")
        )
        self.spreads = np.sqrt(variances)
        spreads = np.interp(betas, self.betas, self.spreads)
        value, slope = knots["order_2"][..., 0]
        rates = np.clip(abs(slope) / np.maximum(value, 1e-300), spreads / _SMOOTHEST, spreads)
        lengths = np.append(0, _gaps(betas, rates)).cumsum()
        breaks = [0]
        for rung, length in enumerate(lengths):
            if min(length - lengths[breaks[-1]], lengths[-1] - length) >= _NARROWEST_GAP:
                breaks.append(rung)
        is_wide = _gaps(betas, spreads).sum() >= _NARROWEST_GAP
        self._breaks = betas[[*breaks, -1] if is_wide else breaks]
        # A slope's noise is about that of its value times the spread.
        windows = 1 / np.maximum(spreads, 1 / max(betas[-1], 1e-300))
        scales = np.concatenate([weights, weights * windows])
        self._functions = _functions(self._breaks, min(len(self.betas) + 1, 3))
        design = np.vstack(self._basis(betas)[:2])[:, : -len(self._breaks) + 1 or None]
        solve = np.linalg.pinv(design * scales[:, None]) * scales
        self._logarithmic = {
            name for name in knots if name in _POSITIVE and (knots[name][0] > 0).all()
        }
        self._fits = {
            name: self._with_own_error(
                solve @ np.vstack([np.log(v), s / v] if name in self._logarithmic else [v, s]),
                lengths[-1],
            )
            for name, (v, s) in knots.items()
        }

    def _with_own_error(self, fit: Floats, length: float) -> Floats:
        """The cubic term's jump at either end of a piece shows the quartic term within it.

        A lone piece may hold a symmetric peak, which only its curvature and its `length` show.
        """
        widths = np.diff(self._breaks)
        terms = self._functions.c[:, : len(widths), : len(fit)] @ fit[:, 0]
        jumps = np.diff(terms[1], prepend=0, append=0)
        quartics = np.array([jumps[:-1], jumps[1:]]) / (4 * widths)
        if len(widths) == 1:
            quartics[1] = (terms[2] + 1.5 * widths * terms[1]) * (length / widths) ** 2 / 8
        whole = np.pad(np.column_stack([fit, fit[:, 0], fit[:, 0]]), ((0, len(widths)), (0, 0)))
        whole[len(fit) :, -2:] = quartics.T
        return whole

    def _basis(self, beta: Floats) -> list[Floats]:
        """Each function, its derivative and its integral, (beta, function)."""
        curve = self._functions
        return [one(beta) for one in (curve, curve.derivative(), curve.antiderivative())]

    def averages(self, beta: Floats) -> dict[str, Floats]:
        """As of a `Density`."""
        values, slopes, integrals = self._basis(beta)
        found = {"log_z": -integrals @ self._fits["energy"]}
        for name, fit in self._fits.items():
            value, slope = values @ fit, slopes @ fit
            if name in self._logarithmic:
                value, slope = np.exp(value), np.exp(value) * slope
            number = _NUMBERED.get(name)
            found |= (
                {f"mean {number}": value, f"slope {number}": slope} if number else {name: value}
            )
        return found

    def supports(self, beta: Floats, *, fluctuations: bool) -> Flags:
        """Whether each beta lies among the rungs, or just beyond them."""
        beyond = abs(beta - np.clip(beta, self.betas[0], self.betas[-1]))
        spreads = np.interp(beta, self.betas, self.spreads)
        return np.asarray(
            beyond * np.maximum(spreads, _LEAST_RATE / max(self.betas[-1], 1e-300)) <= _REACH
        )


def splines(parts: Sequence[tuple[DisorderSample, Flags]]) -> list[Spline]:
    """Join the marked rungs of some ladders of one model, in runs without a wide gap."""
    betas = np.concatenate([ensemble.betas[used] for ensemble, used in parts])
    counts = [np.full(used.sum(), ensemble.lengths.shape[1]) for ensemble, used in parts]
    order, each = np.argsort(betas), [_knots(*part) for part in parts]
    knots = {name: np.concatenate([own[name] for own in each], 1)[:, order] for name in each[0]}
    betas, weights = betas[order], np.sqrt(np.concatenate(counts))[order]
    gaps = _gaps(betas, np.sqrt(knots["energy_variance"][0, :, 0]))
    ends = [0, *(np.flatnonzero(gaps > _WIDEST_GAP) + 1), len(betas)]
    return [
        Spline(betas[own], weights[own], {name: one[:, own] for name, one in knots.items()})
        for own in (slice(*pair) for pair in pairwise(ends))
    ]


def _functions(breaks: Floats, terms: int) -> "PPoly":
    """Those of the fit, and then (x - a)^2 (x - b)^2 on each piece. One break has a polynomial."""
    from scipy.interpolate import CubicHermiteSpline, PPoly

    if (count := len(breaks)) == 1:
        return PPoly(np.eye(terms)[:, None], [breaks[0], 2 * breaks[0] + 1])
    unit, widths = np.eye(2 * count), np.diff(breaks)
    cubics = np.insert(CubicHermiteSpline(breaks, unit[:count], unit[count:]).c, 0, 0, axis=0)
    quartics = [np.diag(factor * widths**power) for power, factor in enumerate((1, -2, 1, 0, 0))]
    return PPoly(np.concatenate([cubics, quartics], axis=-1), breaks)


def _gaps(betas: Floats, rates: Floats) -> Floats:
    """The steps in beta, times the rates at which the curves change."""
    steps, floor = np.diff(betas), _LEAST_RATE / np.maximum(betas[1:], 1e-300)
    return np.asarray(steps * np.maximum((rates[1:] + rates[:-1]) / 2, floor))


def _knots(ensemble: DisorderSample, used: Flags) -> dict[str, Floats]:
    """Of the total energy, and of the other moments per spin."""
    of, total = ensemble.replicates(), ensemble.n_sites * ensemble.energy_scale
    of = of | {"energy_energy": of["energy_variance"]}
    factors = dict.fromkeys([*_NUMBERED, "order_variance"], 1.0)
    if "connected_order_2_energy" in of:
        # Curves take xi from order_2 over the mode, so a magnet's mode is scaled to give its own.
        at_zero = np.maximum(of["connected_order_2"], _FROZEN)
        ratio, mode = of["order_2"] / at_zero, of["mode"] * (at_zero > _FROZEN)
        growth = of["order_2_energy"] - ratio * of["connected_order_2_energy"]
        of["mode_energy"] = of["mode_energy"] * ratio * (mode > 0) + mode / at_zero * growth
        of["mode"] = mode * ratio
        if (of["connected_order_2"] != of["order_2"])[:, 0].any():  # in a field
            factors["connected_order_2"] = 1.0
    factors |= {"energy": total, "energy_variance": total * total}
    return {
        name: factor * np.array([of[name][used], -total * of[f"{name}_energy"][used]])
        for name, factor in factors.items()
        if name in of
    }
