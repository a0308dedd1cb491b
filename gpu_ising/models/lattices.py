"""Ising models on regular lattices. Uniform ones hold no array that grows with their size."""

import copy
import math
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpu_ising.models.blocks import CONTRAST
from gpu_ising.models.cells import CELLS, hypercubic
from gpu_ising.models.disorder import Disorder
from gpu_ising.models.edge_model import EdgeModel, balance_couplings
from gpu_ising.models.gauge import Gauge
from gpu_ising.models.geometry import Geometry
from gpu_ising.models.model import Torus
from gpu_ising.models.orders import Order, periodic_orders
from gpu_ising.models.symmetries import lattice_symmetries
from gpu_ising.models.unit_cells import cell_settings
from gpu_ising.models.values import Reals, collapsed, digest, summary

# Tc / |J|, and whether the lattice is bipartite, so that it holds for either sign of J.
_CRITICAL_POINTS = {
    CELLS["square"]: (2.269185314213022, True),  # 2 / ln(1 + sqrt 2)
    CELLS["triangular"]: (3.6409569065073493, False),  # 4 / ln 3
    CELLS["honeycomb"]: (1.5186514350004141, True),  # 2 / ln(2 + sqrt 3)
    CELLS["kagome"]: (2.143319440105504, False),  # 4 / ln(3 + 2 sqrt 3)
    CELLS["dice"]: (2.4054566951996526, True),  # 2 / arcosh((1 + sqrt 3) / 2)
    CELLS["cubic"]: (1 / 0.221654626, True),  # arXiv:1806.03558
    CELLS["bcc"]: (1 / 0.1573725, True),  # this and the next two: numberdb.org/T154
    CELLS["fcc"]: (1 / 0.102069, False),
    CELLS["diamond"]: (1 / 0.3697398, True),
}
_SLAB_EDGES = 4096
# Random couplings give the axes of an isotropic lattice means that differ by less than this share.
_UNLIKE_MEANS = 0.25


class Lattice(EdgeModel):
    """A lattice with one coupling for each bond of its cell or, if `per_edge`, for each edge."""

    kind: str
    geometry: Geometry
    # Of an antiperiodic lattice: those axes, and the couplings before their edges were reversed.
    _twist: tuple[tuple[bool, ...], Reals, bool] | None = None

    def __init__(
        self,
        kind: str,
        geometry: Geometry,
        strengths: Reals,
        per_edge: bool,
        fields: Reals,
        disorder: Disorder | None,
    ) -> None:
        super().__init__(strengths, fields, disorder)
        vars(self).update(kind=kind, geometry=geometry)
        self._per_edge = per_edge

    @property
    def shape(self) -> tuple[int, ...]:
        return self.geometry.shape

    @property
    def dimension_names(self) -> tuple[str, ...]:
        count = len(self.geometry.sides)
        names = "xyz"[:count] if count <= 3 else [f"axis_{axis}" for axis in range(count)]
        return (*names, "site")[: len(self.shape)]

    @property
    def n_edges(self) -> int:
        return sum(self.geometry.edge_counts)

    @property
    def size(self) -> int:
        return self.geometry.sides[0]

    @property
    def name(self) -> str:
        periodic = self.geometry.periodic
        boundary = "" if all(periodic) else ", partly open" if any(periodic) else ", open"
        if self._twist:
            boundary += ", antiperiodic" if all(self._twist[0]) else ", partly antiperiodic"
        return f"{self.kind} {'x'.join(map(str, self.geometry.sides))}{boundary}"

    @property
    def homogeneous(self) -> bool:
        alike = self._repeats and not collapsed(self._strengths).ndim and not self._fields.ndim
        return alike and all(self.geometry.periodic)

    @cached_property
    def fourier_axes(self) -> tuple[int, ...]:
        if self.frustrated:
            plain = self._repeats and (not self.has_field or (self.homogeneous and self.staggered))
        else:
            plain = not self.has_field and (self._disorder is None or self._diluted)
        return self.like_axes if plain else ()

    @cached_property
    def like_axes(self) -> tuple[int, ...]:
        if not (self.geometry.periodic[0] and self.size > 1) or self._twist:
            return ()
        # A mean over unlike axes is no length: cold, uncoupled layers would give 0.22 L.
        stiffness = self._stiffness()
        alike = np.isclose(stiffness, stiffness[0], _UNLIKE_MEANS if self._per_edge else 1e-6, 0)
        alike &= np.equal(self.geometry.sides, self.size) & self.geometry.periodic
        return tuple(np.flatnonzero(alike).tolist())

    def _stiffness(self) -> Reals:
        """For each axis, the sum over a cell's bonds of the mean |J| times the squared length."""
        strengths = abs(self._strengths)
        if self._per_edge:
            parts = np.split(strengths, np.cumsum(self.geometry.edge_counts)[:-1])
            strengths = np.array([part.sum() / max(len(part), 1) for part in parts])
        return np.asarray(strengths @ np.square(self.geometry.cell.bond_vectors))

    def positions(self) -> Reals:
        return self.geometry.positions()

    def twisted(self, axes: tuple[bool, ...]) -> "Lattice":
        """The lattice with every edge reversed that passes the end of one of these axes."""
        passes = np.sum([self.geometry.crossings(int(one)) for one in np.flatnonzero(axes)], axis=0)
        other = copy.copy(self)
        other._twist = axes, self._strengths, self._per_edge
        other._strengths, other._per_edge = (
            self._edge_strengths() * (1 - passes % 2 * 2) + 0.0,
            True,
        )
        return other

    def _varied(self, scale: float, field: float) -> EdgeModel:
        other = super()._varied(scale, field)
        if self._twist and isinstance(other, Lattice):
            other._twist = self._twist[0], self._twist[1] * scale + 0.0, self._twist[2]
        return other

    def bulk(self, sides: tuple[int, ...]) -> "Lattice | None":
        """A periodic box of the infinite lattice without disorder, if all its cells are alike."""
        _, strengths, per_edge = self._twist or ((), self._strengths, self._per_edge)
        if per_edge or (fields := self.clean._fields).ndim:
            return None
        box = Geometry(self.geometry.cell, sides, (True,) * len(sides))
        return Lattice(self.kind, box, strengths, False, fields, None)

    @property
    def bond_couplings(self) -> Reals | None:
        """The coupling of each bond of the cell, if every cell has the same."""
        return self._strengths if self._repeats else None

    def edges(self) -> NDArray[np.int32]:
        return self.geometry.edges()

    def shrunk(self, sites: int) -> Self:
        if self.n_sites <= sites or self._per_edge or self._fields.ndim:
            return self
        other = copy.copy(self)
        vars(other).update(geometry=self.geometry.shrunk(sites))
        return other

    def settings(self) -> dict[str, Any]:
        settings = {
            "lattice": self.kind,
            "size": list(self.geometry.sides),
            "periodic": list(self.geometry.periodic),
            **super().settings(),
            "coupling": summary(collapsed(self._twist[1] if self._twist else self._strengths)),
        }
        if self._twist:
            settings["antiperiodic"] = list(self._twist[0])
        if self.kind == "cell":
            settings["cell"] = cell_settings(self.geometry.cell)
        if self.kind == "custom":
            settings["offsets"] = [list(bond.offset) for bond in self.geometry.cell.bonds]
        return settings

    @cached_property
    def torus(self) -> Torus | None:
        geometry = self.geometry
        magnitude = collapsed(np.abs(self._strengths))
        if (
            geometry.cell not in (hypercubic(2), hypercubic(3))
            or not all(geometry.periodic)
            or any(side % 2 for side in geometry.sides)
            or magnitude.ndim
            or self._fields.ndim
            or (self._disorder and (self._disorder.name != "pm" or not magnitude))
        ):
            return None
        signed = collapsed(self._strengths)
        mixed_signs = bool(magnitude and (self._disorder or signed.ndim))
        coupling = magnitude if mixed_signs else signed
        return Torus(geometry.sides, float(coupling), float(self._fields), mixed_signs)

    @property
    def critical_temperature(self) -> float | None:
        known = _CRITICAL_POINTS.get(self.geometry.cell)
        if known is None or self.has_field or not self._repeats or 1 in self.geometry.sides:
            return None
        temperature, either_sign = known
        coupling = collapsed(self._strengths)
        if coupling.ndim or coupling == 0 or (coupling < 0 and not either_sign):
            return None
        return temperature * abs(float(coupling))

    def colouring(self) -> NDArray[np.int32]:
        colours = self.geometry.colouring()
        return super().colouring() if colours is None else colours

    @property
    def staggered(self) -> bool:
        if self._repeats and not self._ferromagnetic and self._folded_balance is not None:
            return True
        return super().staggered

    def order_pattern(self) -> NDArray[np.int8]:
        if self._repeats and self.staggered and self._folded_balance is not None:
            return self.geometry.unfold(self._folded_balance.signs)
        return super().order_pattern()

    @cached_property
    def competing_orders(self) -> list[Order]:
        if not self._repeats:
            return []
        return periodic_orders(self.geometry, self._acting_strengths, float(self._fields.mean()))

    def symmetries(self) -> list[NDArray[np.int32]]:
        if not self._repeats or self._fields.ndim:
            return []
        return lattice_symmetries(self.geometry, self._strengths)

    def melting_temperature(self, least: float) -> float:
        if self._per_edge:
            return super().melting_temperature(least)
        if self._disorder and not self.mean_sign:
            return least
        # Mean-field theory, for an order that satisfies every coupling.
        total = float(abs(self._strengths) @ np.array(self.geometry.edge_counts, float))
        return max(least, float(f"{2 * total / self.n_sites:.3g}"))

    def _structure_digest(self) -> bytes:
        geometry = self.geometry
        bonds = [tuple(bond) for bond in geometry.cell.bonds]
        return digest(f"lattice {bonds} {geometry.shape} {geometry.periodic} {self._per_edge}")

    def _edge_strengths(self) -> Reals:
        if self._per_edge:
            return self._strengths.copy()
        return np.repeat(self._strengths, self.geometry.edge_counts)

    @property
    def _repeats(self) -> bool:
        """Whether every cell has the same couplings."""
        return not self._per_edge and self._disorder is None

    @property
    def _acting_strengths(self) -> Reals:
        """The coupling of each bond of the cell; zero if an open box is too small for it."""
        return np.where([count > 0 for count in self.geometry.edge_counts], self._strengths, 0.0)

    @property
    def _connected_cells(self) -> bool:
        """Whether repeating, nonzero couplings tie each cell to the next along every axis."""
        return self._repeats and self._known_connected

    @cached_property
    def _folded_balance(self) -> Gauge | None:
        """Signs of period two that satisfy the repeating couplings, if there are any."""
        folded = self.geometry.folded()
        couplings = np.repeat(self._acting_strengths, folded.edge_counts)
        return balance_couplings(folded.n_sites, folded.edges(), couplings)

    @property
    def _ferromagnetic(self) -> bool:
        if self._repeats:
            return bool(self._acting_strengths.min() >= 0)
        return super()._ferromagnetic

    @cached_property
    def _known_unbalanced(self) -> bool:
        if self._connected_cells:
            return not self._ferromagnetic and self._folded_balance is None
        return not self._per_edge and self._slab_is_unbalanced()

    def _slab_is_unbalanced(self) -> bool:
        """Whether the first few layers are frustrated, as a spin glass's all but surely are."""
        geometry = self.geometry
        slab = geometry.slab(2 + _SLAB_EDGES // math.prod(geometry.sides[1:]))
        couplings = np.repeat(self._strengths, slab.edge_counts)
        if self._disorder:
            starts = np.cumsum([0, *geometry.edge_counts[:-1]], dtype=object)
            couplings *= np.concatenate(
                [
                    self._disorder.factors(self.n_edges, start, count)
                    for start, count in zip(starts, slab.edge_counts, strict=True)
                ]
            )
        return balance_couplings(slab.n_sites, slab.edges(), couplings) is None

    @property
    def _known_connected(self) -> bool:
        if self._per_edge:
            acting = np.full(len(self.geometry.cell.bonds), self._strengths.all())
        else:
            acting = self._acting_strengths != 0
        return self.geometry.spans_axes(compress(self.geometry.cell.bonds, acting))

    @property
    def statistically_uniform(self) -> bool:
        strengths = abs(self._strengths)
        return bool(CONTRAST * strengths.min() > strengths.max())

    def _binding(self, edges: NDArray[np.int32]) -> Reals:
        return abs(self.couplings() if self._diluted else self._edge_strengths())
