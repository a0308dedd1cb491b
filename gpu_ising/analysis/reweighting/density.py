"""The density of states of points whose histograms overlap, with its jackknife replicates.

These are the equations of Ferrenberg and Swendsen, the same as those of MBAR:
Z(beta) = sum over bins of count exp(-beta E) / D(E), D(E) = sum over points of n exp(-beta E) / Z.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.reweighting.histogram import Histogram
from gpu_ising.errors import InputError

Flags = NDArray[np.bool_]

# Counts of independent samples.
_SHARED = 10  # by two neighbours, which fixes the ratio of their Z to about 30%
_BEHIND_A_MEAN = 50
_BEHIND_A_VARIANCE = 10

_LOSS_BY_EXTRAPOLATION = 3  # a Gaussian keeps 1/e of its samples when shifted by its spread
_TOLERANCE = 1e-9
_ROUNDING = 1e-12
_MAX_ITERATIONS = 50
_CHUNK = 1 << 20
_SMALL_PRODUCT = 1 << 25


class Stretch(Protocol):
    """Points that lie close enough together to give curves between them; see `Density`."""

    @property
    def betas(self) -> Floats: ...

    @property
    def means(self) -> Floats: ...

    @property
    def spreads(self) -> Floats: ...

    def averages(self, beta: Floats) -> dict[str, Floats]: ...

    def supports(self, beta: Floats, *, fluctuations: bool) -> Flags: ...


@dataclass(frozen=True)
class Density:
    """A connected group of points. `table` is (bin, moment, replicate), the full sample first.

    `betas`, `means` and `spreads` describe the points; the last two are of the total energy.
    """

    betas: Floats
    means: Floats
    spreads: Floats
    origin: float
    energies: Floats
    log_denominators: Floats
    table: Floats

    def averages(self, beta: Floats) -> dict[str, Floats]:
        """Thermal averages, each (beta, replicate). A slope is the derivative by beta.

        "mean K" and "slope K" are those of the histograms' moment K, counted from 1 for |m|.
        """
        parts = [self._averages(part) for part in self._chunks(beta)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def supports(self, beta: Floats, *, fluctuations: bool) -> Flags:
        """Whether enough independent samples stand behind the means, or the variances too."""
        nearest = np.clip(beta, self.betas[0], self.betas[-1])
        close = abs(beta - nearest) * np.interp(beta, self.betas, self.spreads) <= 1 + _TOLERANCE
        for_mean, for_variance = self._samples(beta)
        at_ends = self._samples(self.betas[[0, -1]])[0]
        least = np.where(beta == nearest, 0, np.where(beta < nearest, *at_ends))
        enough = for_mean >= np.maximum(least / _LOSS_BY_EXTRAPOLATION, _BEHIND_A_MEAN)
        # A frozen point has no spread, which would otherwise let it reach any temperature.
        needed = _BEHIND_A_VARIANCE * (fluctuations | (abs(beta - nearest) > _ROUNDING * beta))
        return np.asarray(close & enough & (for_variance >= needed))

    def without_replicates(self) -> "Density":
        """The full sample alone, which is all that a disorder average needs."""
        return replace(self, table=self.table[..., :1].copy())

    def _chunks(self, beta: Floats) -> list[Floats]:
        return np.array_split(beta, 1 + len(beta) * len(self.energies) // _CHUNK)

    def _weights(self, beta: Floats) -> tuple[Floats, Floats, Floats]:
        """A sample's weight in each bin, (beta, bin); log of their scale; the mean energy."""
        weights, log_scale = _exponentials(-beta[:, None] * self.energies - self.log_denominators)
        counts = self.table[:, 0, 0]
        return weights, log_scale, weights @ (counts * self.energies) / (weights @ counts)

    def _samples(self, beta: Floats) -> Floats:
        """Kish's effective sample size of the weights, and of the terms of the energy variance."""
        counts, parts = self.table[:, 0, 0], []
        for part in self._chunks(beta):
            weights, _, centre = self._weights(part)
            terms = np.stack([weights, weights * (self.energies - centre[:, None]) ** 2])
            parts.append((terms @ counts) ** 2 / np.maximum(terms**2 @ counts, 1e-300))
        samples = np.concatenate(parts, axis=1)
        samples[1] *= np.ptp(self.energies) > _ROUNDING * abs(self.origin)
        return samples

    def _averages(self, beta: Floats) -> dict[str, Floats]:
        weights, log_scale, centre = self._weights(beta)
        deviations = self.energies - centre[:, None]
        flat, shape = self.table.reshape(len(self.table), -1), (len(beta), *self.table.shape[1:])
        plain = _product(weights, flat).reshape(shape)
        weights *= deviations
        with_energy = _product(weights, flat).reshape(shape)
        z = plain[:, 0]
        means, mixed = plain / z[:, None], with_energy / z[:, None]
        slopes = means * mixed[:, :1] - mixed
        moments = range(1, self.table.shape[1])
        return {
            "log_z": np.log(z) + (log_scale - beta * self.origin)[:, None],
            "energy": (self.origin + centre)[:, None] + mixed[:, 0],
            "energy_variance": _product(weights * deviations, self.table[:, 0]) / z
            - mixed[:, 0] ** 2,
            "order_variance": means[:, 2] - means[:, 1] ** 2,
            **{f"mean {moment}": means[:, moment] for moment in moments},
            **{f"slope {moment}": slopes[:, moment] for moment in moments},
        }


def densities(points: Sequence[Histogram]) -> list[Density]:
    """Solve each run of points, in rising beta, in which neighbours overlap."""
    n_blocks = min(point.usable_blocks for point in points)
    groups = [([points[0]], [0.0])]
    for hot, cold in pairwise(points):
        log_ratio, shared = _link(hot, cold)
        if shared < _SHARED:
            groups.append(([cold], [0.0]))
        else:
            groups[-1][0].append(cold)
            groups[-1][1].append(groups[-1][1][-1] + log_ratio)
    return [_solve(group, np.array(log_z), n_blocks) for group, log_z in groups]


def _link(hot: Histogram, cold: Histogram) -> tuple[float, float]:
    """Bennett's log(Z_cold / Z_hot), by bisection, and the samples that the two points share."""
    n_hot, n_cold = hot.counts.sum(), cold.counts.sum()
    counts = np.concatenate([hot.counts, cold.counts])
    works = (hot.beta - cold.beta) * np.concatenate([hot.energies, cold.energies])
    odds, low, high = works + np.log(n_cold / n_hot), works.min(), works.max()
    for _ in range(_MAX_ITERATIONS):
        middle = (low + high) / 2
        is_cold = (1 + np.tanh((odds - middle) / 2)) / 2
        low, high = (middle, high) if counts @ is_cold > n_cold else (low, middle)
        if high - low < 1e-3:
            break
    return float(middle), float(counts @ (is_cold * (1 - is_cold)))


def _solve(points: Sequence[Histogram], log_z: Floats, n_blocks: int) -> Density:
    energies, blocks = _pool(points, n_blocks)
    table = _leave_one_out(blocks)
    by_point = np.array([p.sums[:, 0].sum(axis=0).reshape(n_blocks, -1).sum(1) for p in points])
    sizes, counts = _leave_one_out(by_point), table[:, 0]
    betas = np.array([point.beta for point in points])
    origin = float(energies.mean())
    energies -= origin

    # Newton's method for log(n / Z), with that of the first point held.
    offsets = np.log(sizes[:, 0]) - log_z - (betas - betas[0]) * origin
    for _ in range(_MAX_ITERATIONS):
        shares, log_scale = _exponentials(offsets - energies[:, None] * betas)
        total = shares.sum(axis=1)
        shares /= total[:, None]
        claimed = counts[:, 0] @ shares
        hessian = np.diag(claimed) - (shares.T * counts[:, 0]) @ shares
        inverse = np.linalg.inv(hessian[1:, 1:])
        step = inverse @ (claimed - sizes[:, 0])[1:]
        largest = abs(step).max(initial=0)
        if largest < _TOLERANCE * max(1, np.ptp(offsets) * 1e-3):
            break
        offsets[1:] -= step / max(1, largest)
    else:
        raise InputError("the energy histograms contradict each other: are they of one model?")

    # A replicate lies so near the full sample that the same Hessian serves.
    factors = sizes / sizes[:, :1]
    for _ in range(_MAX_ITERATIONS):
        step = inverse @ (factors * (shares.T @ (counts / (shares @ factors))) - sizes)[1:]
        factors[1:] *= np.exp(-np.clip(step, -1, 1))
        if abs(step).max(initial=0) < _TOLERANCE:
            break
    table /= (shares @ factors)[:, None]

    means = np.array([np.average(p.energies, weights=p.counts) for p in points])
    variances = [
        np.average((p.energies - mean) ** 2, weights=p.counts)
        for p, mean in zip(points, means, strict=True)
    ]
    log_denominators = log_scale + np.log(total)
    return Density(betas, means, np.sqrt(variances), origin, energies, log_denominators, table)


def _pool(points: Sequence[Histogram], n_blocks: int) -> tuple[Floats, Floats]:
    """Add up the bins that points share: their mean energies, and (bin, moment, block) sums."""
    widths = np.concatenate([np.full(len(p.indices), p.width) for p in points])
    keys = widths + 1j * np.concatenate([p.indices for p in points])
    distinct, places = np.unique(keys, return_inverse=True)
    n_moments = points[0].sums.shape[1]
    energies, blocks = np.zeros(len(distinct)), np.zeros((len(distinct), n_moments, n_blocks))
    ends = np.cumsum([len(p.indices) for p in points])
    for point, place in zip(points, np.split(places, ends[:-1]), strict=True):
        blocks[place] += point.sums.reshape(len(place), n_moments, n_blocks, -1).sum(axis=-1)
        energies[place] += point.counts * point.energies
    return energies / blocks[:, 0].sum(axis=1), blocks


def _product(left: Floats, right: Floats) -> Floats:
    """On a busy machine, waking the threads of BLAS takes far longer than a small product."""
    small = left.size * right.shape[1] < _SMALL_PRODUCT
    return np.asarray(np.einsum("ij,jk->ik", left, right)) if small else left @ right


def _leave_one_out(blocks: Floats) -> Floats:
    total = blocks.sum(axis=-1, keepdims=True)
    return np.concatenate([total, total - blocks], axis=-1)


def _exponentials(exponents: Floats) -> tuple[Floats, Floats]:
    """exp of each row over its largest entry, in place, and the log of that entry."""
    largest = exponents.max(axis=1)
    exponents -= largest[:, None]
    # The floor keeps denormal numbers, which are slow, out of the products that follow.
    return np.exp(np.maximum(exponents, -150, out=exponents), out=exponents), largest
