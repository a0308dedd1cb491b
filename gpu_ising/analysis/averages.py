"""Averages over realisations that share their thermal noise, from each one's moments.

The spread between realisations holds all noise but the part that they share. That part shows in
how their mean varies with time, less what the difference of two halves of them shows. Both become
replicates of one jackknife.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.reweighting.curves import jackknife_error
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.magnetization import MAGNETIZATION
from gpu_ising.observables.observable import Averages, Observable

TIME_BLOCKS, _REALISATION_BLOCKS = 32, 128


class Sample(NamedTuple):
    """A quantity of each realisation, (realisation, ...), and what each block of time adds to the
    noise that they share, (block, ...). Any linear combination of samples is one too.
    """

    values: Floats
    shared: Floats

    def plus(self, other: "Sample", factor: float | Floats = 1.0) -> "Sample":
        return Sample(self.values + factor * other.values, self.shared + factor * other.shared)

    def replicates(self) -> Floats:
        """The mean and its jackknife replicates, along a last axis.

        A realisation's block follows from its number, so that samples of other runs go with these.
        """
        count, mean = len(self.values), self.values.mean(axis=0)
        spread = np.zeros((_REALISATION_BLOCKS, *mean.shape))
        for first in range(0, count, _REALISATION_BLOCKS):
            own = self.values[first : first + _REALISATION_BLOCKS]
            spread[: len(own)] += own - mean
        blocks = min(count, _REALISATION_BLOCKS)
        deviations = np.concatenate(
            [spread * math.sqrt(blocks / (blocks - 1)) / count, self.shared]
        )
        deviations *= math.sqrt(len(deviations) / (len(deviations) - 1))
        return np.moveaxis(np.concatenate([[mean], mean - deviations]), 0, -1)

    def estimate(self) -> tuple[Floats, Floats]:
        """The mean and its error."""
        replicates = self.replicates()
        return replicates[..., 0], jackknife_error(replicates)


def shared_noise(sums: Floats, counts: Floats) -> Floats:
    """`Sample.shared`, from two halves' sums (block, half, ...) of so many measurements."""
    counts = counts.reshape(*counts.shape, *[1] * (sums.ndim - 2))
    totals, blocks = np.maximum(counts.sum(axis=0), 1), np.count_nonzero(counts.sum(axis=1))
    halves = (sums - counts * sums.sum(axis=0) / totals) / totals
    both = np.average(halves, axis=1, weights=totals.ravel())
    variance = np.square(both).sum(axis=0)
    of_their_own = np.square(halves[:, 0] - halves[:, 1]).sum(axis=0) / 4 * counts.any(axis=0).all()
    share = np.maximum(variance - of_their_own, 0) / np.maximum(variance, 1e-300)
    return np.asarray(both * np.sqrt(share * blocks / max(blocks - 1, 1)))


@dataclass(frozen=True)
class DisorderSample:
    """All realisations on a ladder. The samples are over the rungs, by the moments' names.

    `bins` are logarithmic in time, and begin with each realisation's last, in which it is measured.
    `lengths` are their steps, (bin, realisation). Energies are in units of `energy_scale`.
    """

    betas: Floats
    n_sites: int
    energy_scale: float
    bins: Sequence[Mapping[str, Sample]]
    lengths: NDArray[np.int64]

    @property
    def moments(self) -> Mapping[str, Sample]:
        return self.bins[0]

    def estimates(
        self, observables: Sequence[Observable], order: Observable, side: int, has_field: bool
    ) -> dict[str, tuple[Floats, Floats]]:
        """The value and error of each quantity at each rung. Ratios are of averaged moments."""
        found = {}
        for observable in observables:
            for quantity in observable.estimates:
                averages = self._averages(observable, order, side, quantity.connected and has_field)
                with np.errstate(divide="ignore", invalid="ignore"):
                    replicates = quantity.formula(averages)
                value, error = replicates[:, 0], jackknife_error(replicates)
                if observable.is_meaningful:
                    value = np.where(observable.is_meaningful(value, error, side), value, np.nan)
                found[quantity.name] = value, np.where(np.isnan(value), np.nan, error)
        return found

    @cached_property
    def replicates(self) -> dict[str, Floats]:
        """Of each moment, (rung, replicate)."""
        return {name: sample.replicates() for name, sample in self.moments.items()}

    def _averages(self, one: Observable, order: Observable, side: int, connected: bool) -> Averages:
        of, sites, beta = self.replicates, self.n_sites, self.betas[:, None]

        def averages(name: str, powers: str = "", scale: float = 1.0) -> Averages:
            second = of.get(f"connected_{powers}_2" if connected else f"{powers}_2")
            variance = of.get(f"{name}_variance")
            plain = Averages(sites, side, scale * of[name], second, of.get(f"{powers}_4"))
            return plain._replace(
                fluctuation=lambda p: sites * (beta * scale) ** p * scale ** (2 - p) * variance
            )

        if one is ENERGY:
            return averages("energy", scale=self.energy_scale)
        if one is MAGNETIZATION:
            return averages("abs_magnetization", "magnetization")
        if one is order:
            return averages("order", "order")
        if one.is_mode:
            return averages("mode")._replace(order=averages("order", "order"))
        return averages(one.series)

    def thermal_variance(self, name: str) -> Floats:
        """Each realisation's, of a moment that the earlier bins have, (realisation, rung)."""
        last, before = self.lengths[:2, :, None]
        change = self.moments[name].values - self.bins[1][name].values
        return np.asarray(np.square(change) * before / (last + before))

    def thermal_share(self, name: str) -> Floats:
        """The part of a mean's variance that longer runs would lower."""
        sample, own = self.moments[name], self.thermal_variance(name)
        thermal = own.mean(axis=0) / len(own) + np.square(sample.shared).sum(axis=0)
        return np.asarray(thermal / np.maximum(np.square(sample.estimate()[1]), 1e-300))

    def autocorrelation_times(self, name: str, variances: Floats, replicas: int) -> list[Estimate]:
        """At each rung, the mean over realisations, weighted by their thermal `variances`."""
        each = self.thermal_variance(name) * self.lengths[0, :, None] * replicas / 2
        each /= np.maximum(variances.mean(axis=0), 1e-300)
        errors = each.std(axis=0, ddof=1) / math.sqrt(len(each))
        return list(map(Estimate, np.maximum(each.mean(axis=0), 0.5).tolist(), errors.tolist()))
