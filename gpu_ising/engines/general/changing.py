"""The layout of a model whose couplings and fields are replaced between steps, as in learning."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gpu_ising.backends.backend import Array, KernelBackend
from gpu_ising.backends.stream import Words
from gpu_ising.engines.general import launches, tables
from gpu_ising.engines.general.layout import SlotLayout, listed_edges
from gpu_ising.engines.weights import EdgeEnds, EnergyUnit
from gpu_ising.models import Model

if TYPE_CHECKING:
    from gpu_ising.engines.general.layout import Rows

# For an edge or a site.
_PEAK_BYTES = 160


class ChangingLayout(SlotLayout):
    """Each edge and each site's field has its entries even while it is zero, so no entry moves.

    `numbered` is the same layout, with each weight replaced by its place in `weights`.
    """

    has_byte_fields = False

    def __init__(self, model: Model, by_colour: bool) -> None:
        from scipy.sparse import csr_array

        edges, slots = model.edges(), model.n_sites + 1
        self._place_sites(model, edges, by_colour)
        self.pair_weight = 0
        self._ends = EdgeEnds(edges)
        ends = self.slot_of_site[edges.T].astype(np.int64)
        pairs = np.concatenate([ends.max(axis=0), self.slot_of_site]) * slots
        pairs[: len(edges)] += ends.min(axis=0)
        pairs, firsts, merged = np.unique(pairs, return_index=True, return_inverse=True)
        # The first of some parallel edges takes the weights of the others. Place 0 stays zero.
        self._repeats = np.flatnonzero(firsts[merged] != np.arange(len(merged)))
        self._takers = firsts[merged[self._repeats]]
        self.numbered = numbered = SlotLayout.__new__(SlotLayout)
        vars(numbered).update(vars(self))
        rows, columns = (index.astype(np.int32) for index in np.divmod(pairs, slots))
        numbered.edges = csr_array((1 + firsts, (rows, columns)), shape=(slots, slots))
        self.weigh(model)

    @staticmethod
    def memory_needed(model: Model) -> int:
        """Peak bytes on the host, with its tables."""
        return _PEAK_BYTES * (listed_edges(model) + model.n_sites)

    def weigh(self, model: Model) -> None:
        """Take the couplings and fields of a model on the same edges."""
        couplings, fields = model.couplings(), model.fields()
        self.unit = EnergyUnit.fit(self._ends, couplings, fields, 0.0)
        self.weights = self.unit.weights(np.concatenate([[0.0], couplings, fields]))
        if len(self._repeats):
            np.add.at(self.weights, 1 + self._takers, self.weights[1 + self._repeats])
        vars(self).pop("edges", None)

    @cached_property
    def edges(self) -> "Rows":  # type: ignore[override]
        return self._weighed(self.numbered.edges)

    def neighbours(self) -> "Rows":
        return self._weighed(self._numbered_neighbours)

    @cached_property
    def _numbered_neighbours(self) -> "Rows":
        return self.numbered.neighbours()

    def _weighed(self, numbered: "Rows") -> "Rows":
        rows = copy(numbered)
        rows.data = self.weights[numbered.data]
        return rows


class ChangingTable:
    """A table on the device, made from one of a `numbered` layout, and the launch that fills it."""

    def __init__(self, backend: KernelBackend, numbered: Words) -> None:
        self._backend, self._weights = backend, None
        self._sources = backend.xp.asarray(tables.take_numbers(numbered))
        self._words = backend.xp.asarray(numbered)

    def filled(self, weights: Array) -> Array:
        """The table with these weights, which are on the device."""
        if weights is not self._weights:
            backend, entries, self._weights = self._backend, len(self._sources), weights
            grid = (
                backend.parts_for(launches.ENTRY_COST * entries, 1),
                backend.block_threads(entries),
            )
            arguments = self._words, self._sources, entries, weights
            backend.module(launches.CHANGE_KERNELS, {}).launch("graph_weigh", *grid, *arguments)
        return self._words
