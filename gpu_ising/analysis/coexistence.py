"""The distribution of one size's energy at its transition: one peak, or two and a barrier.

The barrier is that of Lee and Kosterlitz, Phys. Rev. Lett. 65, 137 (1990): ln(peak / valley), at
the temperature that makes the peaks equally high.
"""

import math
from dataclasses import dataclass

import numpy as np

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.reweighting.curves import Curve, Reweighting, jackknife_error
from gpu_ising.analysis.reweighting.density import Density
from gpu_ising.analysis.reweighting.peaks import Peak, find_peak
from gpu_ising.observables.energy import ENERGY

# The distribution is smoothed over this share of its spread, and over so many T: levels further
# apart than that are not both occupied, so the comb of a discrete energy leaves no peaks.
_KERNEL_IN_SPREADS, _KERNEL_IN_T = 1 / 10, 2.5
_KERNEL_IN_PEAKS, _DRAWN_POINTS = 1 / 4, 400
_GRID = np.linspace(-3.5, 3.5, 141)  # in spreads
# A peak is at least this share of the highest, which keeps the noise of the tails out.
_LEAST_HEIGHT = 0.05
_LEAST_BARRIER = 0.03
SIGNIFICANCE = 3.0
# So high a barrier is hardly crossed, and what is left of the valley is the kernel's.
UNCROSSED = 8.0


@dataclass(frozen=True, eq=False)
class Coexistence:
    """One size at the maximum of its specific heat, `heat`. Energies are per spin.

    `barrier` and `gap`, the distance of the peaks, are None unless there clearly are two.
    `distribution` is the probability density of the energy at `temperature`, where they are then
    equally high. `binder_dip` is the lowest Binder cumulant less that of a disordered phase.
    """

    size: float
    n_sites: int
    heat: Peak
    temperature: float
    distribution: Curve
    barrier: Estimate | None
    gap: Estimate | None
    binder_dip: Estimate

    @property
    def barrier_in_words(self) -> str:
        if self.barrier and self.barrier.value > UNCROSSED:
            return f"over {UNCROSSED:g}"
        return str(self.barrier or 0)


def coexistence(
    joined: Reweighting, components: int = 1, resolution: float | None = None
) -> Coexistence | None:
    """None unless the histograms cover the peak of the specific heat.

    `components` counts those of the order parameter, and `resolution` is the spacing of the total
    energy's levels, if that is not set by the temperature.
    """
    if not (heat := find_peak(joined, ENERGY.response)):
        return None
    beta, n_sites = 1 / heat.temperature.value, joined.n_sites
    group = min(joined.realisations[0], key=lambda one: abs(one.betas - beta).min())
    assert isinstance(group, Density)  # only a disorder average has no histograms
    mean = float(group.averages(np.array([beta]))["energy"][0, 0])
    spread = math.sqrt(heat.height.value * n_sites) / beta
    floor = resolution or _KERNEL_IN_T / beta
    width = math.hypot(_KERNEL_IN_SPREADS * spread, floor)
    energies = mean + spread * _GRID
    logs = np.log(_smoothed(group, beta, energies, width))
    barrier = gap = None
    if corners := _deepest_valley(logs[:, 0]):
        low, valley, high = corners
        tilt = (logs[high] - logs[low]) / (energies[high] - energies[low])
        level = logs - tilt * (energies - energies[low])[:, None]
        depth = _estimate(level[low] - level[valley])
        if depth.value > max(SIGNIFICANCE * depth.error, _LEAST_BARRIER):
            cold, hot = (_vertex(energies, level, at) for at in (low, high))
            barrier, gap = depth, _estimate((hot - cold) / n_sites)
            beta += float(tilt[0])
            width = min(width, math.hypot(_narrower_peak(group, beta, energies[valley]), floor))
    return Coexistence(
        size=joined.size or n_sites,
        n_sites=n_sites,
        heat=heat,
        temperature=1 / beta,
        distribution=_distribution(group, beta, energies, width, n_sites),
        barrier=barrier,
        gap=gap,
        binder_dip=_binder_dip(joined, heat.temperature.value, components),
    )


def _smoothed(group: Density, beta: float, energies: Floats, width: float) -> Floats:
    """The probability about each total energy, (energy, replicate), up to a factor."""
    exponents = -beta * group.energies - group.log_denominators
    distances = (energies[:, None] - group.origin - group.energies) / width
    kernel = np.exp(np.maximum(exponents - exponents.max() - distances**2 / 2, -150))
    return np.asarray(np.einsum("ij,jk->ik", kernel, group.table[:, 0]))


def _narrower_peak(group: Density, beta: float, valley: float) -> float:
    """A kernel that leaves the shape of both peaks, for drawing."""
    exponents = -beta * group.energies - group.log_denominators
    weights = np.exp(exponents - exponents.max()) * group.table[:, 0, 0]
    below = group.origin + group.energies < valley
    sides = (np.cov(group.energies[one], aweights=weights[one], ddof=0) for one in (below, ~below))
    return _KERNEL_IN_PEAKS * math.sqrt(min(map(float, sides)))


def _distribution(group: Density, beta: float, span: Floats, width: float, n_sites: int) -> Curve:
    """The density of the energy per spin, as far as the span and the samples reach."""
    seen = group.origin + group.energies
    energies = np.linspace(max(span[0], seen.min()), min(span[-1], seen.max()), _DRAWN_POINTS)
    density = _smoothed(group, beta, energies, width)
    density /= density.sum(axis=0) * (energies[1] - energies[0]) / n_sites
    return Curve(energies / n_sites, density[:, 0], jackknife_error(density))


def _deepest_valley(logs: Floats) -> tuple[int, int, int] | None:
    """The places a < b < c with b furthest below the chord, which spans the mean.

    A change of the temperature only tilts ln P, so that distance is the barrier.
    """
    high = np.flatnonzero(logs > logs.max() + math.log(_LEAST_HEIGHT))
    a, b, c = np.ix_(high[_GRID[high] < 0], np.arange(len(logs)), high[_GRID[high] > 0])
    depths = (logs[a] + (logs[c] - logs[a]) * (b - a) / (c - a) - logs[b]) * (a < b) * (b < c)
    if not depths.max(initial=0) > 0:
        return None
    i, j, k = np.unravel_index(depths.argmax(), depths.shape)
    return int(a.flat[i]), int(j), int(c.flat[k])


def _vertex(energies: Floats, logs: Floats, top: int) -> Floats:
    """The position of a peak in each replicate, by a parabola."""
    top = min(max(top, 2), len(logs) - 3)
    left, middle, right = logs[[top - 2, top, top + 2]]
    curvature = min(left[0] - 2 * middle[0] + right[0], -1e-9)
    return np.asarray(energies[top] + (energies[1] - energies[0]) * (left - right) / curvature)


def _binder_dip(joined: Reweighting, temperature: float, components: int) -> Estimate:
    """The dip lies just above the transition, where the ordered phase is a rare visitor."""
    curve = joined.curves(1 / joined.grid[(joined.grid > 0) & (joined.grid <= 1 / temperature)])
    _, values, errors = curve[joined.order.binder]
    at = np.nan_to_num(values + SIGNIFICANCE * errors, nan=np.inf).argmin()
    # Without order, n Gaussian components have U = 2/3 (1 - 1/n).
    return Estimate(float(values[at]) - 2 / 3 * (1 - 1 / components), float(errors[at]))


def _estimate(replicates: Floats) -> Estimate:
    return Estimate(float(replicates[0]), float(jackknife_error(replicates)))
