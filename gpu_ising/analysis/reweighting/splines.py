"""Curves of a disorder average that has moments and no histograms.

Each rung gives a moment and its derivative by beta. A cubic Hermite spline is fitted to both, in
every jackknife replicate; its breaks are far enough apart that noise does not bend it.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gpu_ising.analysis.averages import DisorderSample
from gpu_ising.analysis.binning import Floats

Flags = NDArray[np.bool_]

# In spreads of the energy. A spline's own error grows as the fourth power of its gaps.
_NARROWEST_GAP, _WIDEST_GAP, _REACH = 0.5, 2.2, 0.25
# The names of `Density.averages` for the moments, which are positive and are fitted by logarithm.
_NUMBERED = {"order": 1, "order_2": 2, "order_4": 3, "mode": 4}


class Spline:
    """Rungs that lie close together, with the interface of a `Density`.

    `knots` has each curve's values and slopes, (2, rung, replicate), and `weights` each rung's.
    """

    def __init__(self, betas: Floats, weights: Floats, knots: dict[str, Floats]) -> None:
        self.betas, firsts = np.unique(betas, return_index=True)
        self.means, variances = (
            knots[name][0, firsts, 0] for name in ("energy", "energy_variance")
        )
        self.spreads = np.sqrt(variances)
        spreads, breaks = np.interp(betas, self.betas, self.spreads), [betas[0]]
        for beta, spread in zip(betas, spreads, strict=True):
            if min(beta - breaks[-1], betas[-1] - beta) * spread >= _NARROWEST_GAP:
                breaks.append(beta)
        is_wide = np.ptp(betas) * spreads.max() >= _NARROWEST_GAP
        self._breaks = np.array([*breaks, betas[-1]] if is_wide else breaks)
        scales = np.concatenate(
            [weights, weights / np.maximum(spreads, 1e-300).clip(1 / max(betas[-1], 1e-300))]
        )
        solve = np.linalg.pinv(np.vstack(self._basis(betas)[:2]) * scales[:, None]) * scales
        self._logarithmic = {
            name for name in knots if name in _NUMBERED and (knots[name][0] > 0).all()
        }
        self._fits = {
            name: solve @ np.vstack([np.log(v), s / v] if name in self._logarithmic else [v, s])
            for name, (v, s) in knots.items()
        }

    def _basis(self, beta: Floats) -> list[Floats]:
        """Each function of the fit, its derivative and its integral, (beta, function)."""
        from scipy.interpolate import CubicHermiteSpline, PPoly

        if (count := len(self._breaks)) > 1:
            curve = CubicHermiteSpline(self._breaks, *np.split(np.eye(2 * count), 2))
        else:
            terms = np.eye(min(len(self.betas) + 1, 3))[:, None]
            curve = PPoly(terms, [self._breaks[0], 2 * self._breaks[0] + 1])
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
        return np.asarray(beyond * np.maximum(spreads, 10 / max(self.betas[-1], 1e-300)) <= _REACH)


def splines(parts: Sequence[tuple[DisorderSample, Flags]]) -> list[Spline]:
    """Join the marked rungs of some ladders of one model, in runs without a wide gap."""
    betas = np.concatenate([ensemble.betas[used] for ensemble, used in parts])
    counts = [np.full(used.sum(), ensemble.lengths.shape[1]) for ensemble, used in parts]
    order, each = np.argsort(betas), [_knots(*part) for part in parts]
    knots = {name: np.concatenate([own[name] for own in each], 1)[:, order] for name in each[0]}
    betas, weights = betas[order], np.sqrt(np.concatenate(counts))[order]
    spreads = np.sqrt(knots["energy_variance"][0, :, 0])
    gaps = np.diff(betas) * (spreads[1:] + spreads[:-1]) / 2
    ends = [0, *(np.flatnonzero(gaps > _WIDEST_GAP) + 1), len(betas)]
    return [
        Spline(betas[own], weights[own], {name: one[:, own] for name, one in knots.items()})
        for own in (slice(*pair) for pair in pairwise(ends))
    ]


def _knots(ensemble: DisorderSample, used: Flags) -> dict[str, Floats]:
    """Of the total energy, and of the other moments per spin."""
    of, total = ensemble.replicates, ensemble.n_sites * ensemble.energy_scale
    of = of | {"energy_energy": of["energy_variance"]}
    factors = dict.fromkeys([*_NUMBERED, "order_variance"], 1.0)
    factors |= {"energy": total, "energy_variance": total * total}
    return {
        name: factor * np.array([of[name][used], -total * of[f"{name}_energy"][used]])
        for name, factor in factors.items()
        if name in of
    }
