"""Reduce the series of one point to energy histograms of moments, one for each jackknife block."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.analysis.binning import Floats, StoredSeries, as_replicas
from gpu_ising.analysis.correlation import Autocorrelation
from gpu_ising.analysis.resampling import MAX_BLOCKS, blocks_per_replica
from gpu_ising.checks import instance_of, whole_number
from gpu_ising.errors import InputError
from gpu_ising.models.values import finite_number
from gpu_ising.observables import of_series, order_parameter
from gpu_ising.observables.observable import Observable, Role

# A bin stands at the mean energy of its samples, which loses width^2 / 12 of the variance.
_BINS_PER_SPREAD = 32
_ROUNDING = 1e-12
_WINDOW_SAMPLES = 2**17


@dataclass(frozen=True)
class Histogram:
    """One point, in at most a few megabytes however long its series were.

    `sums` is (bin, moment, block), of 1, |m|, m^2, m^4 and each of the `others`, with
    each sample weighted by the share of an independent one that it is worth. Bin i covers
    `width` * (`indices`[i] +- 1/2); widths are powers of two, so that points share bins. The
    energies are totals over the `copies` replicas that one sample takes: two for the overlap.
    """

    beta: float
    n_sites: int
    order: Observable
    copies: int
    usable_blocks: int
    width: float
    indices: NDArray[np.int64]
    energies: Floats
    sums: Floats
    has_field: bool = False
    others: tuple[Observable, ...] = ()

    @property
    def counts(self) -> Floats:
        """The independent samples in each bin."""
        return np.asarray(self.sums[:, 0].sum(axis=1))

    def with_only(self, others: tuple[Observable, ...]) -> "Histogram":
        """The point without the rest of its `others`."""
        if others == self.others:
            return self
        moments = [*range(4), *(4 + self.others.index(one) for one in others)]
        return replace(self, sums=self.sums[:, moments], others=others)


def histogram(
    series: Mapping[str, ArrayLike | StoredSeries],
    *,
    beta: float,
    n_sites: int,
    tau: float,
    burn_in: int = 0,
    has_field: bool = False,
    coupled: bool = False,
) -> Histogram:
    """Reduce one point. The series are (replica, step), per spin, with the burn-in removed.

    They are named as for `assess`, with `has_field` and `coupled`. `tau` is the longest of the
    point's autocorrelation times, in steps. Under tempering, give as `burn_in` the number of steps
    that were removed, so that a block spans the same time at every temperature.
    """
    n_sites, burn_in = whole_number("n_sites", n_sites, 1), whole_number("burn_in", burn_in, 0)
    if min(finite_number("beta", beta), finite_number("tau", tau)) < 0:
        raise InputError(f"beta and tau must not be negative, unlike {beta} and {tau}")
    instance_of("series", series, Mapping)  # type: ignore[type-abstract]
    observables = of_series(series)
    order = order_parameter(observables)
    others = tuple(
        one
        for one in observables
        if one.role in (Role.AUXILIARY, Role.PLAIN)
        and any(not (has_field and each.connected) for each in one.estimates)
    )
    names = [one.series for one in (observables[0], order, *others)]
    energy, *measured = (
        one if isinstance(one := series[name], StoredSeries) else as_replicas(one) for name in names
    )
    if any(rows.shape != energy.shape for rows in measured):
        shapes = [rows.shape for rows in (energy, *measured)]
        raise InputError(f"the series {', '.join(names)} must have one shape, not {shapes}")
    if energy.shape[1] < MAX_BLOCKS // 2:
        raise InputError(f"{energy.shape[1]} steps are too few to reweight")

    paired, (n_rows, n_steps) = order.paired, energy.shape
    if paired and n_rows < 2:
        raise InputError("an overlap needs the energies of at least 2 replicas, not 1")
    independent = 1 if paired or coupled else n_rows
    stride = max(1, _WINDOW_SAMPLES // n_rows)
    windows = [slice(first, min(first + stride, n_steps)) for first in range(0, n_steps, stride)]

    def totals(window: slice) -> Floats:
        """The overlap of replicas r and r + 1 is weighted by the energy of both."""
        rows = _finite(energy[:, window])
        return (rows + np.roll(rows, -1, axis=0) if paired else rows).ravel() * n_sites

    width = _width(map(totals, windows))
    indices, energies = np.zeros(0, np.int64), np.zeros(0)
    sums = np.zeros((0, len(names) + 2, MAX_BLOCKS))
    for window in windows:
        values = totals(window)
        merged, bins = _bin(values, width, indices)
        if len(merged) > len(indices):
            old = np.searchsorted(merged, indices)
            grown = np.zeros(len(merged)), np.zeros((len(merged), *sums.shape[1:]))
            grown[0][old], grown[1][old] = energies, sums
            indices, (energies, sums) = merged, grown
        energies += np.bincount(bins, values, len(indices))
        cells = bins * MAX_BLOCKS
        cells.reshape(n_rows, -1)[...] += _blocks(independent, n_steps, burn_in, window)
        moments = _moments(*(_finite(rows[:, window]).ravel() for rows in measured))
        for place, moment in enumerate(moments):
            sums[:, place] += np.bincount(cells, moment, sums[:, 0].size).reshape(-1, MAX_BLOCKS)
    length = (burn_in + n_steps) * independent
    affordable = blocks_per_replica(1, length, [Autocorrelation(tau, 0.0, 0.0)])
    return Histogram(
        beta=float(beta),
        n_sites=n_sites,
        order=order,
        copies=1 + paired,
        usable_blocks=1 << affordable.bit_length() - 1,
        width=width,
        indices=indices,
        energies=energies / sums[:, 0].sum(axis=1),
        sums=sums / (max(2 * tau, 1.0) * (1 + paired)),
        has_field=has_field,
        others=others,
    )


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise InputError("the series holds a NaN or an infinite value")
    return values


def _width(windows: Iterator[Floats]) -> float:
    counts, means, variances = np.transpose([(len(w), w.mean(), w.var()) for w in windows])
    variance = np.average(variances + (means - np.average(means, weights=counts)) ** 2, 0, counts)
    finest = max(math.sqrt(variance) / _BINS_PER_SPREAD, _ROUNDING * abs(means[0])) or 1.0
    return float(2.0 ** math.floor(math.log2(finest)))


def _bin(
    totals: Floats, width: float, known: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The indices of the bins that are known or occupied, and each sample's place among those."""
    index = np.rint(totals / width).astype(np.int64)
    least = index.min()
    index -= least
    counts = np.bincount(index)
    indices = np.union1d(known, np.flatnonzero(counts) + least)
    return indices, np.searchsorted(indices, least + np.arange(len(counts)))[index]


def _blocks(n_rows: int, n_steps: int, burn_in: int, window: slice) -> NDArray[np.int64]:
    """The block of each sample of a window, with the rows laid end to end, burn-in included."""
    run = burn_in + n_steps
    time = np.arange(n_rows)[:, None] * run + burn_in + np.arange(window.start, window.stop)
    return np.asarray(time * MAX_BLOCKS // (n_rows * run))


def _moments(order: Floats, *others: Floats) -> Iterator[Floats | None]:
    yield None
    power = np.abs(order)
    yield power
    yield np.square(power, out=power)
    yield np.square(power, out=power)
    yield from others
