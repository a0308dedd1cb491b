"""Sums over the spins of every step, with any weights: cuda_kernels/projections.cu.

Chains leave a `Trail` of their spins, which is summed once for many steps. The weights are whole
numbers, so every backend gets the same bits in any order of addition.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, KernelBackend
from gpu_ising.backends.bits import as_words, pack_bits, unpack_bits
from gpu_ising.backends.stream import Words
from gpu_ising.engines.engine import (
    MAX_GRAPH_SIZE,
    TRAIL_STRETCH,
    Engine,
    Floats,
    Indices,
    Integers,
    Trail,
)
from gpu_ising.errors import InputError
from gpu_ising.models import Model

KERNELS = "projections.cu"

# Of a trail. With more samples, their sums would fall out of a host's cache.
_MOST_WORDS, _MOST_SAMPLES = 2**22, 2**15
# The time of a term over a stretch, in bit-packed spin updates.
_TERM_COST = 64
_THREADS, _TERMS_IN_A_CREW = 256, 64

_Slots = NDArray[np.int32]


class Projection(ABC):
    """Sums with the `rows` of weights, each (site,), and over the `edges`, (edge, end)."""

    # What `totals` gives, by the names that observables have for their `measure`.
    TOTALS: tuple[str, ...]
    _stock: Array = ()

    def __init__(
        self,
        engine: Engine,
        rows: Iterable[Floats],
        unit: float,
        edges: NDArray[np.int32] | None = None,
    ) -> None:
        self._engine, self._backend, sites = engine, engine.backend, engine.model.n_sites
        self._words, slots = engine.trail_layout or (
            -(-sites // 32),
            np.arange(sites, dtype=np.int32),
        )
        self._scale, self._has_edges = unit * sites, edges is not None
        weights = [np.rint(unit * row).astype(np.int32) for row in rows]
        self._whole_sums = np.reshape([row.sum(dtype=np.int64) for row in weights], (-1, 1, 1))
        edges = np.empty((0, 2), np.int32) if edges is None else edges
        if not isinstance(self._backend, KernelBackend):
            self._weights, self._edges = np.reshape(weights, (-1, sites)), edges
            return
        terms = [*_slot_terms(weights, slots, self._words), _edge_terms(slots[edges])]
        starts = np.cumsum([0, *map(len, terms)], dtype=np.uint32)
        self._terms = tuple(map(self._backend.xp.asarray, (np.concatenate(terms), starts)))

    @staticmethod
    def memory_needed(model: Model, components: int, chains: int, edges: int = 0) -> int:
        """Peak bytes, with those that the host needs to make the terms."""
        if model.n_sites > MAX_GRAPH_SIZE:
            raise InputError(f"this order parameter takes at most 2^28 sites, not {model.name}")
        waves = 1 + 2 * len(model.like_axes)
        return model.n_sites * (16 * (components + 1) * (waves + 2) + 5 * chains) + 80 * edges

    def room(self, chains: int) -> int:
        """The most steps in a trail."""
        steps = min(_MOST_WORDS // self._words, _MOST_SAMPLES) // chains
        return TRAIL_STRETCH * max(steps // TRAIL_STRETCH, 1)

    def new_trail(self, first_step: int, steps: int, chains: int) -> Trail:
        shape = -(-steps // TRAIL_STRETCH), chains, self._words, TRAIL_STRETCH
        return Trail(self._backend.xp.zeros(shape, np.uint32), first_step, steps)

    def mark(self, trail: Trail, step: int) -> None:
        """Add the engine's spins after a step, if it leaves no trail by itself."""
        backend, spins = self._backend, self._engine.spins()
        chains, sites = len(spins), self._engine.model.n_sites
        if not isinstance(backend, KernelBackend):
            trail.after(step)[...] = as_words(np, pack_bits(np, spins.reshape(chains, -1) > 0))
            return
        parts = backend.parts_for(sites, chains)
        grid = chains * parts, backend.block_threads(self._words)
        arguments = backend.xp.ascontiguousarray(spins), sites, chains, step - trail.first_step
        backend.module(KERNELS, {}).launch("mark", *grid, *arguments, parts, trail.words)

    @abstractmethod
    def totals(self, trail: Trail, chains: Indices) -> dict[str, Floats]:
        """Each (chain, step), for chains that are given as (temperature, replica)."""

    def _sums(self, trail: Trail, pairs: Indices) -> Integers:
        """What the kernel `project` gives for pairs of chains, (pair, 2): (row, pair, step).

        They last until the next call.
        """
        backend, xp, rows = self._backend, self._backend.xp, len(self._whole_sums)
        shape = rows + self._has_edges, len(pairs), trail.steps
        if not isinstance(backend, KernelBackend):
            sums, paired = np.empty(shape, np.int64), np.diff(pairs) != 0
            for step in range(trail.steps):
                up = unpack_bits(np, trail.after(trail.first_step + step), self._weights.shape[1])
                marked = up[pairs[:, 0]] ^ up[pairs[:, 1]] & paired
                sums[:rows, :, step] = self._weights @ marked.T.astype(np.int64)
                sums[rows:, :, step] = np.count_nonzero(np.diff(marked[:, self._edges]), (1, 2))
            return sums

        (stretches, chains, *_), sums = trail.words.shape, self._zeros(shape)
        terms, tasks = len(self._terms[0]), stretches * len(pairs)
        parts = backend.parts_for(_TERM_COST * terms, tasks)
        counts = {"chains": chains, "words": self._words, "pairs": len(pairs), "rows": rows}
        counts |= {"steps": trail.steps, "parts": parts}
        useful = min(TRAIL_STRETCH * (1 + terms // _TERMS_IN_A_CREW), _THREADS)
        grid = tasks * parts, backend.block_threads(useful)
        arguments = trail.words, counts, xp.asarray(np.ascontiguousarray(pairs, np.uint32))
        backend.module(KERNELS, {}).launch("project", *grid, *arguments, *self._terms, sums)
        return backend.to_host(sums).view(np.int64)

    def _zeros(self, shape: tuple[int, ...]) -> Array:
        """In the same memory each time: on a host, fresh pages take longer than the sums."""
        if len(self._stock) < (count := math.prod(shape)):
            self._stock = self._backend.xp.empty(count, np.uint64)
        self._stock[:count] = 0
        return self._stock[:count].reshape(shape)


def _slot_terms(weights: list[NDArray[np.int32]], slots: _Slots, words: int) -> Iterator[Words]:
    """The kernel's `SlotTerm`s of each two rows."""
    for rows in zip_longest(weights[::2], weights[1::2], fillvalue=0):
        both = np.zeros((32 * words, 2), np.int32)
        both[slots, 0], both[slots, 1] = rows
        keys = both.view(np.int64).reshape(words, 32)
        bits = np.argsort(keys).astype(np.uint32)
        keys = np.take_along_axis(keys, bits, axis=1)
        firsts = np.flatnonzero(np.insert(keys[:, 1:] != keys[:, :-1], 0, True, axis=1))
        masks = np.bitwise_or.reduceat(1 << bits.ravel(), firsts)
        own = keys.ravel()[firsts]
        columns = (firsts // 32).astype(np.uint32), masks, own.view(np.uint32).reshape(-1, 2)
        yield np.column_stack(columns)[own != 0]


def _edge_terms(ends: _Slots) -> Words:
    """The kernel's `EdgeTerm`s, from the slots of each edge."""
    distinct, times = np.unique(ends.astype(np.int64) @ [2**32, 1], return_counts=True)
    own, other = np.divmod(distinct, 2**32)
    terms = np.column_stack(
        [own // 32, 1 << own % 32, other // 32, (other - own) % 32 + 32 * times]
    )
    terms = terms.astype(np.uint32)[np.lexsort(terms.T[[3, 2, 0]])]
    kinds = terms[:, [0, 2, 3]]
    firsts = np.flatnonzero(np.diff(kinds, axis=0, prepend=~kinds[:1]).any(axis=1))
    terms[firsts, 1] = np.bitwise_or.reduceat(terms[:, 1], firsts)
    return terms[firsts]


def longest_waves(model: Model, axes: tuple[int, ...]) -> list[Floats]:
    """The cosine and the sine of the longest wave along each axis, at the sites."""
    angles = 2 * np.pi / model.size * model.positions().T[list(axes)] if axes else ()
    return [wave(angle) for angle in angles for wave in (np.cos, np.sin)]


def power(amplitudes: Iterable[Floats]) -> Floats:
    """The sum of squares, one by one: the order in which NumPy reduces depends on the shape."""
    return np.asarray(reduce(np.add, map(np.square, amplitudes)))


class OrderProjection(Projection):
    """Of the spins onto `patterns`, (component, site), and their waves along some axes."""

    TOTALS = "order", "fourier_mode"

    def __init__(self, engine: Engine, patterns: Floats, axes: tuple[int, ...]) -> None:
        self._components, self._axes = len(patterns), len(axes)
        waves = [1.0, *longest_waves(engine.model, axes)]
        unit = 2.0 ** (30 - np.frexp(abs(patterns).max())[1])
        super().__init__(engine, (wave * one for wave in waves for one in patterns), unit)

    def totals(self, trail: Trail, chains: Indices) -> dict[str, Floats]:
        whole = 2 * self._sums(trail, chains.reshape(-1, 1).repeat(2, axis=1)) - self._whole_sums
        order, modes = np.split(whole / self._scale, [self._components])
        length = order[0] if len(order) == 1 else np.sqrt(power(order))
        return {"order": length} | (
            {"fourier_mode": power(modes) / self._axes} if self._axes else {}
        )
