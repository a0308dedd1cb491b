"""Local updates in NumPy: the twins of cuda_kernels/general/sweep.cuh and sequential.cuh."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.stream import Stream, Words
from gpu_ising.engines import bernoulli
from gpu_ising.engines.bernoulli import CHUNK, Booleans, HighBits, Spins
from gpu_ising.engines.engine import Floats, Integers, Moves
from gpu_ising.engines.general.layout import SlotLayout

# Updates of the complete graph that are solved for together.
_STRETCH = 4096


def as_integers(spins: Spins) -> Integers:
    """+1 and -1."""
    return 2 * spins.astype(np.int64) - 1


def row_entries(
    starts: NDArray[np.integer], slots: Integers
) -> tuple[Integers, Integers, Integers]:
    """For all edges of the slots' rows: the place of its slot, its rank in the row, its entry."""
    first = starts[slots].astype(np.int64)
    lengths = starts[slots + 1] - first
    owner = np.repeat(np.arange(len(slots)), lengths)
    rank = np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
    return owner, rank, first[owner] + rank


class LocalUpdates:
    """Sweeps of one kind. A stream's keys have the shape (chain, 2). `held` marks clamped spins."""

    def __init__(self, layout: SlotLayout, moves: Moves) -> None:
        self._layout, self._local = layout, moves.local
        self._rows = layout.neighbours()
        chunk, lane = layout.chunk_and_lane()
        self._places = CHUNK * chunk + lane
        bounds = layout.first_slots[layout.colour_bounds[::2]].tolist()
        self._colours = [(np.arange(a, b), self._rows[a:b]) for a, b in pairwise(bounds)]

    def by_colour(
        self, spins: Spins, rates: Floats, stream: Stream, held: Booleans | None = None
    ) -> None:
        high_bits = bernoulli.column_high_bits(stream, len(self._layout.first_slots) - 1)
        signs = np.ascontiguousarray(as_integers(spins[:, : self._layout.sites + 1]).T)
        for slots, rows in self._colours:
            own_high_bits, low_bits = (
                high_bits[:, self._places[slots - 1]],
                bernoulli.low_bits_at(stream, slots),
            )
            fields = np.asarray(rows @ signs).T
            new = self._updated(rates[:, None], spins[:, slots], fields, own_high_bits, low_bits)
            if held is not None:
                new = np.where(held[:, slots], spins[:, slots], new)
            spins[:, slots], signs[slots] = new, as_integers(new).T

    def in_turn(
        self,
        spins: Spins,
        rates: Floats,
        stream: Stream,
        complete: bool,
        held: Booleans | None = None,
    ) -> None:
        held = np.zeros(spins.shape, bool) if held is None else held
        sites, chains = self._layout.sites, np.arange(len(spins))
        random = replace(stream, keys=stream.keys[:, None]).draw(np.arange(sites))
        slots = 1 + np.broadcast_to(np.arange(sites), random[0].shape)
        if self._local == "random-site":
            slots = 1 + bernoulli.choose(sites, random)
        high_bits, low_bits = random[2].astype(np.uint16), random[3]
        if complete:
            fields = self._rows[:, [0]].toarray()[:, 0]
            for first in range(0, sites, _STRETCH):
                part = np.s_[:, first : first + _STRETCH]
                draws = high_bits[part], low_bits[part]
                self._all_pairs(spins, held, rates, slots[part], fields, *draws)
            return
        for slot, high, low in zip(slots.T, high_bits.T, low_bits.T, strict=True):
            chain, _, entry = row_entries(self._rows.indptr, slot)
            pulls = self._rows.data[entry] * as_integers(spins[chain, self._rows.indices[entry]])
            field = np.zeros(len(spins), np.int64)
            np.add.at(field, chain, pulls)
            new = self._updated(rates, spins[chains, slot], field, high, low)
            spins[chains, slot] = np.where(held[chains, slot], spins[chains, slot], new)

    def _all_pairs(
        self,
        spins: Spins,
        held: Booleans,
        rates: Floats,
        slots: Integers,
        fields: Integers,
        high_bits: HighBits,
        low_bits: Words,
    ) -> None:
        """Guess all outcomes, and correct them until they agree. Each pass fixes at least one."""
        chains = np.arange(len(spins))[:, None]
        order = np.argsort(slots, axis=1, kind="stable")
        by_slot = slots[chains, order]
        repeats = by_slot[:, 1:] == by_slot[:, :-1]
        earlier, is_last = np.full(slots.shape, -1), np.ones(slots.shape, bool)
        earlier[chains, order[:, 1:]] = np.where(repeats, order[:, :-1], -1)
        is_last[chains, order[:, :-1]] = ~repeats

        total = 2 * spins[:, 1:].sum(axis=1, dtype=np.int64, keepdims=True) - self._layout.sites
        initial = guess = spins[chains, slots]
        while True:
            old = np.where(earlier < 0, initial, guess[chains, earlier])
            changes = as_integers(guess) - as_integers(old)
            others = total + np.cumsum(changes, axis=1) - as_integers(guess)
            # A wrong guess cannot put the total out of range, so this does not overflow.
            field = self._layout.pair_weight * others + fields[slots]
            new = self._updated(rates[:, None], old, field, high_bits, low_bits)
            new = np.where(held[chains, slots], initial, new)
            if np.array_equal(new, guess):
                break
            guess = new
        spins[np.nonzero(is_last)[0], slots[is_last]] = guess[is_last]

    def _updated(
        self,
        rates: Floats,
        spins: Spins,
        fields: Integers,
        high_bits: HighBits,
        low_bits: Words | Callable[[Booleans], Words],
    ) -> Spins:
        if self._local == "metropolis":
            flips = bernoulli.draw(
                "metropolis", rates, -as_integers(spins) * fields, high_bits, low_bits
            )
            return spins ^ flips
        return bernoulli.draw("glauber", rates, fields, high_bits, low_bits).view(np.uint8)
