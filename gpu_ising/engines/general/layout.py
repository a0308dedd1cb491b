"""Where each site and edge of a model is kept, which also addresses its random numbers.

Slot 0 is the ghost, always up; a field is an edge to it. The sites follow by colour and falling
degree, in chunks of up to 16. A hub is a chunk by itself.

Chunks and columns address the random draws, so all of this is part of the stream's definition and
nothing in it may be tuned: a change must raise STREAM_VERSION. Only `depth` decides no bit.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpu_ising.engines.bernoulli import CHUNK
from gpu_ising.engines.engine import Integers, Moves, check_graph_size
from gpu_ising.engines.weights import EnergyUnit
from gpu_ising.models import Model

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    Rows = csr_array[np.int64, tuple[int, int]]

# FINE_BITS plus Fields::SHIFT of cuda_kernels/general/bundles.cuh.
_BYTE_SHIFT = 54


def is_complete(model: Model) -> bool:
    return model.all_to_all_coupling is not None


def listed_edges(model: Model) -> int:
    """The edges that a layout holds, counting a field at every site if there is any."""
    return (0 if is_complete(model) else model.n_edges) + model.n_sites * model.has_field


def sweeps_by_colour(model: Model, moves: Moves) -> bool:
    return moves.sweeps > 0 and moves.local != "random-site" and not is_complete(model)


def pitch_of(sites: int) -> int:
    """Bytes of a chain: whole vectors, with room for the ghost and a spare in Wolff's queue."""
    return (sites + 1) // 64 * 64 + 64


def check_limits(model: Model) -> None:
    check_graph_size(
        model,
        0 if is_complete(model) else model.n_edges,
        "is {:,}; only heat-bath and Swendsen-Wang on periodic square and cubic lattices with even "
        "sides go further",
    )


class SlotLayout:
    """A model in slots and integer weights. Parallel edges are merged into one."""

    def __init__(self, model: Model, by_colour: bool) -> None:
        from scipy.sparse import csr_array

        sites, pair, fields = model.n_sites, model.all_to_all_coupling, model.fields()
        edges = model.edges() if pair is None else np.empty((0, 2), np.int32)
        couplings = model.couplings() if pair is None else np.empty(0)
        self.unit = EnergyUnit.fit(edges, couplings, fields, pair or 0.0)
        self.pair_weight = int(self.unit.weights(np.array([pair or 0.0]))[0])
        self._place_sites(model, edges, by_colour)

        felt = np.flatnonzero(fields)
        weights = self.unit.weights(np.concatenate([couplings, fields[felt]]))
        del couplings
        first, second = (self.slot_of_site[end] for end in edges.T)
        owners = np.concatenate([np.maximum(first, second), self.slot_of_site[felt]])
        ends = np.concatenate([np.minimum(first, second), np.zeros(len(felt), np.int32)])
        del first, second
        # Each edge once, in the row of its greater slot.
        self.edges: Rows = csr_array((weights, (owners, ends)), shape=(sites + 1, sites + 1))
        self.edges.eliminate_zeros()

    @property
    def colours(self) -> int:
        return len(self.colour_bounds) // 2

    @cached_property
    def hubs(self) -> int:
        return int(np.diff(self.colour_bounds)[::2].sum())

    @cached_property
    def has_byte_fields(self) -> bool:
        """Whether every site's field is a signed byte times 2^54, as with few whole couplings."""
        if np.bitwise_or.reduce(self.edges.data) % 2**_BYTE_SHIFT:
            return False
        sizes = abs(self.edges)
        sizes.data >>= _BYTE_SHIFT
        return bool((sizes.sum(axis=0) + sizes.sum(axis=1))[1:].max() < 128)

    def neighbours(self) -> "Rows":
        """Each edge in the rows of both its slots."""
        rows: Rows = self.edges + self.edges.T
        return rows

    def chunk_and_lane(self) -> tuple[Integers, Integers]:
        """Of each slot but the ghost's."""
        chunk = np.repeat(np.arange(len(self.first_slots) - 1), np.diff(self.first_slots))
        return chunk, np.arange(1, self.sites + 1) - self.first_slots[chunk]

    def columns(self, rows: "Rows", depth: int = 1) -> "Columns":
        """Rows arranged so that entry 16 c + l is the edge of lane l in column c.

        A stack is a hub, or the other chunks of a colour that share chunk // depth. Its first chunk
        owns all its columns, in which chunk % depth takes every `depth`-th.
        """
        is_hub = np.diff(self.first_slots) == 1
        places = np.arange(len(is_hub)) % depth * ~is_hub
        stacks = np.union1d(np.flatnonzero(places == 0), self.colour_bounds)
        stacks = stacks[stacks < len(is_hub)]
        longest = np.maximum.reduceat(np.diff(rows.indptr), self.first_slots[stacks])
        counts = np.zeros(len(is_hub), np.int64)
        counts[stacks] = np.where(is_hub[stacks], -(-longest // CHUNK), depth * longest)
        bounds = _running_total(counts)
        firsts = np.repeat(bounds[stacks], np.diff(stacks, append=len(is_hub))) + places
        chunk, lane = self.chunk_and_lane()
        strides = np.where(is_hub, 1, CHUNK * depth).astype(np.uint8)[chunk]
        return Columns(rows.indptr, bounds, CHUNK * firsts[chunk] + lane, strides)

    def _place_sites(self, model: Model, edges: NDArray[np.int32], by_colour: bool) -> None:
        self.sites = sites = model.n_sites
        self.pitch = pitch_of(sites)
        degrees = sum((np.bincount(end, minlength=sites) for end in edges.T), np.zeros(sites, int))
        colours = model.colouring() if by_colour else np.zeros(sites, np.int32)
        order = np.lexsort((-degrees, colours))
        self.slot_of_site = np.empty(sites, np.int32)
        self.slot_of_site[order] = np.arange(1, sites + 1)
        self._cut_into_chunks(degrees[order], np.bincount(colours))

    def _cut_into_chunks(self, degrees: Integers, colour_sizes: Integers) -> None:
        starts, counts, first = [], [], 0
        # The longest row of a site that is no hub, summed over the colours.
        self.top_degrees = 0
        for size in colour_sizes[colour_sizes > 0].tolist():
            own = degrees[first : first + size]
            hubs = _count_hubs(own)
            self.top_degrees += 1 + int(own[hubs:].max(initial=0))
            starts += [first + np.arange(hubs), first + np.arange(hubs, size, CHUNK)]
            counts += [hubs, len(starts[-1])]
            first += size
        self.first_slots: Integers = 1 + np.concatenate([*starts, [self.sites]])
        # Each colour's first hub and first other chunk.
        self.colour_bounds = _running_total(np.array(counts))


class Columns:
    """The place of each edge of some rows in a table. `bounds` is each chunk's first column."""

    def __init__(
        self,
        starts: NDArray[np.integer],
        bounds: Integers,
        firsts: Integers,
        strides: NDArray[np.uint8],
    ) -> None:
        self.bounds = bounds
        self._starts, self._firsts, self._strides = starts, firsts, strides

    def entries(self, first_slot: int, end_slot: int) -> Integers:
        """The entry of each edge in the rows of these slots, the ghost's not among them."""
        starts = self._starts[first_slot : end_slot + 1].astype(np.int64)
        sites, lengths = slice(first_slot - 1, end_slot - 1), np.diff(starts)
        strides = self._strides[sites]
        entries = np.arange(starts[0], starts[-1]) * np.repeat(strides, lengths)
        entries += np.repeat(self._firsts[sites] - starts[:-1] * strides, lengths)
        return entries


def _count_hubs(degrees: Integers) -> int:
    """How many of a colour's sites, by falling degree, are hubs.

    A site is one if it has over 16 edges and would leave its chunk over half empty, or if it has
    over 1,024. So is the next site, if one would be left alone in the last chunk.
    """
    eighth = degrees[CHUNK // 2 - 1] if len(degrees) >= CHUNK // 2 else 0
    hubs = int(np.count_nonzero(degrees > min(max(eighth, 16), 1024)))
    return hubs + ((len(degrees) - hubs) % CHUNK == 1)


def _running_total(counts: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
