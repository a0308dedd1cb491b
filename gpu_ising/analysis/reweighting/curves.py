"""Observables of one model at any temperature that its points support."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.resampling import MAX_BLOCKS, replicates
from gpu_ising.analysis.reweighting.bonds import Wrapping
from gpu_ising.analysis.reweighting.density import Density, Flags, Stretch, densities
from gpu_ising.analysis.reweighting.histogram import Histogram
from gpu_ising.checks import instances_of
from gpu_ising.errors import InputError
from gpu_ising.models.values import as_array, finite_number
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.observable import Averages, Observable
from gpu_ising.observables.wrapping import WRAPPING

_STEPS_PER_SPREAD = 8
_MIN_STEPS = 6
_FARTHEST_EXTRAPOLATION = 0.5  # of beta, where the energy hardly fluctuates
CONNECTED_MOMENT = "connected_second_moment"


class Curve(NamedTuple):
    """Values along an axis, with one standard error. NaN marks what the data do not support."""

    x: Floats
    value: Floats
    error: Floats


class Local(NamedTuple):
    """A curve's replicates at one beta, and their first two derivatives by beta."""

    value: Floats
    slope: Floats
    curvature: Floats


def inverse(values: ArrayLike) -> Floats:
    """Temperatures from betas or betas from temperatures, with 0 and inf allowed."""
    array = np.atleast_1d(as_array("temperatures or betas", values).astype(np.float64))
    if array.ndim > 1 or not (array >= 0).all():
        raise InputError(f"expected temperatures or betas of at least 0, not {values!r:.60}")
    with np.errstate(divide="ignore"):
        return 1 / array


def jackknife_error(values: Floats) -> Floats:
    """The standard error along the last axis: the full sample, then each block left out."""
    return np.asarray(values[..., 1:].std(axis=-1) * math.sqrt(values.shape[-1] - 2))


@dataclass(frozen=True, eq=False)
class Reweighting:
    """The joined points of one model, or of its disorder realisations; see `reweight`.

    `order` names the order parameter's curves: `order.mean`, `order.response`, `order.binder`.
    """

    n_sites: int
    size: float | None
    order: Observable
    copies: int
    realisations: Sequence[Sequence[Stretch]]
    has_field: bool = False
    others: tuple[Observable, ...] = ()
    wrapping: Wrapping | None = None
    # Whether it is a disorder average.
    averaged: bool = False

    @property
    def order_power(self) -> int:
        """The power of the spins' own order parameter as which `order` scales.

        The overlap multiplies two copies. Only in a disorder average is it the order itself.
        """
        return 2 if self.order.paired and not self.averaged else 1

    def curves(self, temperature: ArrayLike | None = None) -> dict[str, Curve]:
        """Every observable against the temperature; by default on a rising grid fit to draw.

        Besides those of a point there are "second_moment" <m^2>, "log_second_moment_slope"
        d ln<m^2>/d beta, "log_ratio_slope" d ln(<m^2>^2/<m^4>)/d beta, "binder_slope" dU/d beta
        and, with a Fourier mode, "xi_over_l" and "log_xi_slope" d ln(xi)/d beta. An overlap in a
        field has no susceptibility here: that takes four replicas, and the weights are of two.
        Batches of a magnet in a field also have "connected_second_moment", <m^2> - <m>^2.
        """
        beta = self.grid[::-1] if temperature is None else inverse(temperature)
        if np.isinf(beta).any():
            raise InputError("cannot reweight to a temperature of 0")
        return {
            name: Curve(inverse(beta), values[:, 0], jackknife_error(values))
            for name, values in self.resampled(beta).items()
        }

    def log_z_difference(self, from_beta: float, to_beta: float) -> Estimate:
        """log Z(to_beta) - log Z(from_beta); NaN unless overlapping histograms join the two."""
        beta = np.array([finite_number("beta", from_beta), finite_number("beta", to_beta)])
        if (beta < 0).any():
            raise InputError(f"need finite betas of at least 0, not {from_beta} and {to_beta}")
        joined = all(np.ptp(_owners(groups, beta)) == 0 for groups in self.realisations)
        if not (joined and self.supports(beta, fluctuations=False).all()):
            return Estimate(math.nan, math.nan)
        start, end = self._averages(beta)["log_z"] / self.copies
        return Estimate(float(end[0] - start[0]), float(jackknife_error(end - start)))

    def window(self, temperature: float) -> float:
        """The change of temperature that moves the energy by about its own spread."""
        spread = float(np.interp(inverse(temperature)[0], self.points[0], self.points[2]))
        return temperature**2 / spread if spread else math.inf

    @cached_property
    def points(self) -> Floats:
        """The beta, mean total energy and its spread of each point, shape (3, point)."""
        groups = self.realisations[0]
        return np.concatenate([[g.betas, g.means, g.spreads] for g in groups], axis=1)

    @cached_property
    def grid(self) -> Floats:
        """Rising betas that resolve every curve, with an unsupported one in each gap."""
        pieces = []
        for group in self.realisations[0]:
            ends, spreads = group.betas[[0, -1]], group.spreads[[0, -1]]
            reach = np.minimum(1 / np.maximum(spreads, 1e-300), _FARTHEST_EXTRAPOLATION * ends[1])
            knots = np.concatenate(
                [[max(ends[0] - reach[0], 0)], group.betas, [ends[1] + reach[1]]]
            )
            for hot, cold in pairwise(knots):
                length = (cold - hot) * np.interp([hot, cold], group.betas, group.spreads).max()
                steps = max(_MIN_STEPS, math.ceil(_STEPS_PER_SPREAD * length))
                pieces.append(np.linspace(hot, cold, steps + 1))
        return np.unique(np.concatenate([*pieces, _borders(self.realisations[0])]))

    def supports(self, beta: Floats, *, fluctuations: bool = True) -> Flags:
        """Whether the histograms of every realisation support each beta."""
        supported = np.ones(len(beta), dtype=bool)
        for groups in reversed(self.realisations):  # the last may have the fewest points
            owners = _owners(groups, beta)
            for index in set(owners[supported].tolist()):
                mine = supported & (owners == index)
                supported[mine] &= groups[index].supports(beta[mine], fluctuations=fluctuations)
        return supported

    def resampled(self, beta: Floats) -> dict[str, Floats]:
        """Each observable as (beta, replicate), the full sample first; NaN if unsupported."""
        supported = self.supports(beta)
        # One point of the data stands in, so that the names are there even if nothing else is.
        found = self._observables(np.append(beta[supported], self.points[0, 0]))
        for one in self.others:
            if one.is_meaningful and one.mean in found and self.size:
                first = found[one.mean]
                withheld = ~one.is_meaningful(first[:, 0], jackknife_error(first), self.size)
                for quantity in (*one.estimates, *one.curves):
                    found[quantity.name][withheld] = np.nan
        rows = np.cumsum(supported) - 1
        return {name: np.where(supported[:, None], v[rows], np.nan) for name, v in found.items()}

    def local(self, beta: float) -> dict[str, Local]:
        """Each observable around a supported beta above 0, and any wrapping probability."""
        step = beta * min(1e-3, 1e-2 * self.window(1 / beta) * beta)
        betas = beta + step * np.array([-1.0, 0.0, 1.0])
        found = self._observables(betas)
        if self.wrapping and (wrapped := self.wrapping.resampled(betas)) is not None:
            found[WRAPPING.series] = wrapped
        return {
            name: Local(at, (above - below) / (2 * step), (above - 2 * at + below) / step**2)
            for name, (below, at, above) in found.items()
        }

    def with_bonds(self, points: Sequence[Histogram], coupling: float) -> "Reweighting":
        """The same with the `bond_histogram` of some of its points."""
        n_blocks = self._averages(self.points[0, :1])["energy"].shape[-1] - 1
        return replace(self, wrapping=Wrapping(points, coupling, n_blocks))

    def _averages(self, beta: Floats) -> dict[str, Floats]:
        each = [_averages(groups, beta) for groups in self.realisations]
        if len(each) == 1:
            return each[0]
        n_blocks = min(len(each), MAX_BLOCKS)
        starts = np.arange(n_blocks) * len(each) // n_blocks
        counts = np.diff(starts, append=len(each))
        return {
            name: replicates(np.add.reduceat(np.hstack([e[name] for e in each]), starts, 1), counts)
            for name in each[0]
        }

    def _observables(self, beta: Floats) -> dict[str, Floats]:
        found, b, sites = self._averages(beta), beta[:, None], self.n_sites
        second, fourth, spins = found["mean 2"], found["mean 3"], self.copies * sites
        energy = Averages(sites, self.size, found["energy"] / spins)
        order = Averages(sites, self.size, found["mean 1"], second, fourth, slope=found["slope 2"])
        averages = {
            ENERGY: energy._replace(fluctuation=lambda p: b**p * found["energy_variance"] / spins),
            self.order: order._replace(
                fluctuation=lambda p: sites * (b**p * found["order_variance"])
            ),
        }
        for moment, one in enumerate(self.others, start=4):
            if self.size or not one.is_mode:
                mean, slope = found[f"mean {moment}"], found[f"slope {moment}"]
                averages[one] = Averages(sites, self.size, mean, slope=slope, order=order)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = {
                quantity.name: quantity.formula(own)
                for one, own in averages.items()
                for quantity in (*one.estimates, *one.curves)
                if not (quantity.connected and self.has_field)
            }
            log_slope = order.slope / second
            ratio_slope = 2 * log_slope - found["slope 3"] / fourth
            values |= {
                "second_moment": second,
                "log_second_moment_slope": log_slope,
                "log_ratio_slope": ratio_slope,
                "binder_slope": ratio_slope * fourth / (3 * second**2),
            }
        if "connected_order_2" in found:
            values[CONNECTED_MOMENT] = found["connected_order_2"]
        return {name: np.where(np.isfinite(v), v, np.nan) for name, v in values.items()}


def reweight(points: Iterable[Histogram], *, size: float | None = None) -> Reweighting:
    """Join the histograms of one model. Its linear `size` L is needed for xi/L and for scaling.

    A series that only some of the points have gets no curve.
    """
    ordered = sorted(instances_of("points", points, Histogram), key=lambda point: point.beta)
    if not ordered:
        raise InputError("there are no points to reweight")
    if size is not None and finite_number("size", size) < 1:
        raise InputError(f"the size must be at least 1, not {size}")
    if len({(p.n_sites, p.order, p.has_field) for p in ordered}) > 1:
        raise InputError("the points to reweight differ in their number of sites or their series")
    first = ordered[0]
    shared = tuple(one for one in first.others if all(one in point.others for point in ordered))
    groups = densities([point.with_only(shared) for point in ordered])
    kind = first.n_sites, size, first.order, first.copies
    return Reweighting(*kind, [groups], first.has_field, shared)


def average_reweightings(realisations: Iterable[Reweighting]) -> Reweighting:
    """Average the moments over disorder realisations, taken one at a time, and resample those."""
    kinds, only = set(), None
    kept: list[list[Stretch]] = []
    for one in instances_of("realisations", realisations, Reweighting):
        only = None if kept else one
        kinds.add((one.n_sites, one.size, one.order, one.has_field, one.others))
        for groups in one.realisations:
            if not all(isinstance(group, Density) for group in groups):
                raise InputError("an average of batches of realisations cannot be averaged again")
            kept.append(
                [group.without_replicates() for group in groups if isinstance(group, Density)]
            )
    if len(kinds) != 1:
        raise InputError(f"a disorder average needs realisations of one kind, not {len(kinds)}")
    return only or replace(one, realisations=kept, averaged=True)


def _borders(groups: Sequence[Stretch]) -> Floats:
    return np.array([(hot.betas[-1] + cold.betas[0]) / 2 for hot, cold in pairwise(groups)])


def _owners(groups: Sequence[Stretch], beta: Floats) -> NDArray[np.intp]:
    """The index of the group that is nearest to each beta."""
    return np.searchsorted(_borders(groups), beta)


def _averages(groups: Sequence[Stretch], beta: Floats) -> dict[str, Floats]:
    owners = _owners(groups, beta)
    parts = [groups[i].averages(beta[owners == i]) for i in sorted(set(owners.tolist()))]
    places = np.argsort(np.argsort(owners, kind="stable"))
    return {name: np.concatenate([part[name] for part in parts])[places] for name in parts[0]}
