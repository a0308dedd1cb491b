"""Averages over realisations that share their thermal noise, from each one's moments.

The spread between realisations holds all noise but the part that they share. That part shows in
how their mean varies with time, less what the difference of two halves of them shows. Both become
replicates of one jackknife.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.rare_events import UNSEEN_EVENTS, Excitation
from gpu_ising.analysis.reweighting.curves import jackknife_error
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.magnetization import MAGNETIZATION
from gpu_ising.observables.observable import Averages, Observable
from gpu_ising.observables.overlap_fluctuations import LINK_OVERLAP

TIME_BLOCKS, _REALISATION_BLOCKS = 32, 128
# About this share of a glass's realisations pays the same for the flip of a given spin.
_ALIKE_IN_A_GLASS = 1 / 3
# A smaller variance of a moment is only rounding.
_FROZEN = 1e-24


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
    samples: float  # of all replicas of a realisation in its last bin, on average

    @property
    def moments(self) -> Mapping[str, Sample]:
        return self.bins[0]

    def estimates(
        self,
        observables: Sequence[Observable],
        order: Observable,
        side: int,
        fields: Floats,
        domains: Sequence[Excitation],
    ) -> dict[str, tuple[Floats, Floats]]:
        """The value and error of each quantity at each rung. Ratios are of averaged moments.

        No error is smaller than the shift from unseen events; see `replicates`.
        """
        of, found = self.replicates(fields, domains), {}
        for observable in observables:
            for quantity in observable.estimates:
                connected = quantity.connected and len(fields) > 0
                with np.errstate(divide="ignore", invalid="ignore"):
                    values = quantity.formula(
                        self._averages(of, observable, order, side, connected)
                    )
                value = values[:, 0]
                error = np.fmax(jackknife_error(values[:, :-1]), abs(values[:, -1] - value))
                if observable.is_meaningful:
                    value = np.where(observable.is_meaningful(value, error, side), value, np.nan)
                found[quantity.name] = value, np.where(np.isnan(value), np.nan, error)
        return found

    def replicates(
        self, fields: ArrayLike = (), domains: Sequence[Excitation] = (Excitation(0),)
    ) -> dict[str, Floats]:
        """Of each moment, (rung, replicate). The last is shifted by events that went unseen.

        `fields` holds the mean field of some realisations, if they have one. `domains` has,
        for each rung, the reversal of many spins that they all may have missed.
        """
        found = {name: sample.replicates() for name, sample in self.moments.items()}
        means = {name: own[:, 0] for name, own in found.items()}
        shifts = self._unseen(means, np.asarray(fields), np.array(domains).T)
        return {
            name: np.column_stack([own, own[:, 0] + shifts.get(name, 0)])
            for name, own in found.items()
        }

    def _unseen(
        self, mean: Mapping[str, Floats], fields: Floats, domains: Floats
    ) -> dict[str, Floats]:
        """What a few rare flips would add to the moments: of one spin, of a domain, or of all.

        They need rare random numbers, and so come to all realisations at once or to none.
        """
        sites, is_glass = self.n_sites, LINK_OVERLAP.series in mean
        samples = max(self.samples, UNSEEN_EVENTS)
        share = UNSEEN_EVENTS / samples * (_ALIKE_IN_A_GLASS if is_glass else 1)
        # A flip costs 4|e| on average, and none above T ln(samples N) is expected even once.
        betas = np.maximum(self.betas * self.energy_scale, 1e-300)
        cost = np.minimum(4 * abs(mean["energy"]), math.log(samples * sites) / betas) / sites
        found = {"energy": share * cost, "energy_variance": share * cost * cost}
        for name in "mode", "connected_order_2", "link_overlap":
            found[name] = np.full(len(betas), share * (2 / sites) ** 2)
        for name, absolute in ("magnetization", "abs_magnetization"), ("order", "order"):
            # A domain counts as far as it is ordered.
            size, probability = np.sqrt(mean[f"{name}_2"]), np.minimum(domains[1], share)
            turned = size * np.minimum(2 * domains[0] / sites, 1)
            is_worse = probability * turned**2 > share * (2 / sites) ** 2
            weight, jump = (
                np.where(is_worse, probability, share),
                np.where(is_worse, turned, 2 / sites),
            )
            for own in name, absolute:
                found |= {own: weight * jump, f"{own}_variance": weight * jump * jump}
            for power in 2, 4:
                found[f"{name}_{power}"] = weight * ((size - jump) ** power - size**power)
        if len(fields):
            size = abs(mean["magnetization"])
            costs = 2 * sites * np.outer(abs(fields), self.betas * size)
            reversals = np.minimum(np.exp(-costs).mean(axis=0), share)
            for name, shift in {
                "magnetization": 2 * size,
                "magnetization_variance": 4 * size * size,
                "energy_variance": np.square(2 * size * fields.mean() / self.energy_scale),
            }.items():
                found[name] = np.maximum(found[name], reversals * shift)
        return found

    def _averages(
        self,
        of: Mapping[str, Floats],
        one: Observable,
        order: Observable,
        side: int,
        connected: bool,
    ) -> Averages:
        sites, beta = self.n_sites, self.betas[:, None]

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
            at_zero = of["order_2" if order.paired and not connected else "connected_order_2"]
            return averages("mode")._replace(order=averages("order")._replace(second=at_zero))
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
        variance = variances.mean(axis=0)
        each /= np.where(variance > _FROZEN, variance, np.inf)
        errors = each.std(axis=0, ddof=1) / math.sqrt(len(each))
        return list(map(Estimate, np.maximum(each.mean(axis=0), 0.5).tolist(), errors.tolist()))
