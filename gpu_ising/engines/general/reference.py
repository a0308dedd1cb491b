"""The general engine in NumPy and SciPy: the reference for its kernels, and the fallback."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array
from gpu_ising.backends.stream import Purpose, Stream, Words
from gpu_ising.engines.bernoulli import Booleans, Spins
from gpu_ising.engines.engine import Floats, Indices, Integers, Moves
from gpu_ising.engines.fourier_modes import mode_sums
from gpu_ising.engines.general import launches
from gpu_ising.engines.general.chains import COUNTS, GeneralEngine
from gpu_ising.engines.general.clusters import SwendsenWangOnGraph
from gpu_ising.engines.general.complete import CompleteClusters, geometric_gaps
from gpu_ising.engines.general.jumps import jump
from gpu_ising.engines.general.layout import SlotLayout, is_complete, listed_edges, sweeps_by_colour
from gpu_ising.engines.general.local import LocalUpdates
from gpu_ising.engines.general.wolff import WolffOnGraph
from gpu_ising.engines.reference_engine import ReferenceEngine
from gpu_ising.engines.weights import split
from gpu_ising.engines.wolff_rounds import Flip, wolff_pilot, wolff_step
from gpu_ising.models import Model

# The time of a round of NumPy calls on short arrays, in bit-packed spin updates.
_CALL_COST = 2**17


class GeneralReference(GeneralEngine, ReferenceEngine):
    """The general engine without kernels."""

    _spins: Spins
    _marks: Booleans | None = None  # of the clamped spins
    _OF_THE_WEIGHTS = (*GeneralEngine._OF_THE_WEIGHTS, "_by_model")

    @classmethod
    def memory_needed(cls, model: Model, moves: Moves, chains: int) -> int:
        edges, sites = listed_edges(model), model.n_sites + 128
        return 100 * (edges + sites) + chains * (100 * sites + (80 if moves.cluster else 4) * edges)

    def step_cost(self, chains: int) -> int:
        model, moves = self.model, self.moves
        rounds = model.n_sites if launches.is_sequential(model, moves) else self.layout.colours
        calls = rounds * (moves.sweeps + bool(moves.cluster))
        return 4 * chains * launches.chain_cost(model, moves) + _CALL_COST * calls

    def clamp(self, signs: Array | None, rows: Indices) -> None:
        self._marks = None
        if signs is not None:
            self._marks = self._in_slots(signs != 0)[rows] > 0
            self._spins = np.where(self._marks, self._in_slots(signs)[rows], self._spins)

    @cached_property
    def _by_model(self) -> list["_MovesOfModel"]:
        return [
            _MovesOfModel(one, layout, self.moves)
            for one, layout in zip(self.models, self.layouts, strict=True)
        ]

    def _prepare(self) -> None:
        """Nothing but the keys and rates depends on the chains."""

    def _each_model(self, spins: Spins) -> Iterator[tuple[int, slice, "_ChainsOfModel"]]:
        for index, own in self.runs:
            yield (
                index,
                own,
                _ChainsOfModel(spins[own], self._keys[own], self._rates[own], self._powers[own]),
            )

    def _pilot(self, spins: Spins) -> Integers:
        flips = []
        for index, _, chains in self._each_model(spins):
            stream = Stream(chains.keys, 0, Purpose.PILOT)
            flipper = self._by_model[index].flipper(chains, stream)
            flips.append(wolff_pilot(flipper, stream, self.layout.sites))
        return np.concatenate(flips)

    def _rows(self) -> Spins:
        return self._spins

    def _set_rows(self, rows: Spins) -> None:
        self._spins = rows

    def _step(self, step: int) -> None:
        for index, own, chains in self._each_model(self._spins):
            moves = self._by_model[index]
            if self.jumps_before(step):
                jump(self._jump_tables[index], chains.spins, step, chains.keys, self._betas[own])
            if self.moves.cluster == "wolff":
                stream = Stream(chains.keys, step, Purpose.WOLFF)
                wolff_step(
                    moves.flipper(chains, stream), stream, self.layout.sites, self.flips[own]
                )
            elif self.moves.cluster:
                moves.move_all_clusters(chains, step)
            for sweep in range(self.moves.sweeps):
                moves.sweep(chains, step, sweep, None if self._marks is None else self._marks[own])

    def _totals(self) -> Integers:
        spins = self._spins
        counts = np.zeros((len(spins), self._total_count), np.int64)
        for index, own in self.runs:
            edges = self.layouts[index].edges
            differ = np.repeat(spins[own, : edges.shape[0]], np.diff(edges.indptr), axis=1)
            differ ^= spins[own, edges.indices]
            for kind, weights in enumerate(split(edges.data)):
                counts[own, kind] = weights.sum() - 2 * np.einsum("ce,e->c", differ, weights)
        counts[:, 2] = np.count_nonzero(spins, axis=1)
        if self._pattern is not None:
            counts[:, 3] = np.count_nonzero(spins != self._pattern, axis=1)
        if self.model.fourier_axes:
            agreeing = spins == (1 if self._pattern is None else self._pattern)
            sums = mode_sums(self.model, agreeing.take(self._slot_of_site, axis=1))
            counts[:, COUNTS:] = sums.reshape(len(spins), -1)
        return counts


class _ChainsOfModel(NamedTuple):
    """Those of one model. Moves change their spins in place."""

    spins: Spins
    keys: Words
    rates: Floats
    powers: NDArray[np.uint64]


class _MovesOfModel:
    """Those of one model."""

    def __init__(self, model: Model, layout: SlotLayout, moves: Moves) -> None:
        self._layout, self._moves = layout, moves
        self._complete, self._by_colour = is_complete(model), sweeps_by_colour(model, moves)

    @cached_property
    def _local(self) -> LocalUpdates:
        return LocalUpdates(self._layout, self._moves)

    @cached_property
    def _swendsen_wang(self) -> SwendsenWangOnGraph:
        return SwendsenWangOnGraph(self._layout)

    @cached_property
    def _wolff(self) -> WolffOnGraph:
        return WolffOnGraph(self._layout)

    def sweep(self, chains: _ChainsOfModel, step: int, sweep: int, held: Booleans | None) -> None:
        spins, keys, rates, _ = chains
        if self._by_colour:
            self._local.by_colour(spins, rates, Stream(keys, step, Purpose.GLAUBER, sweep), held)
        else:
            stream = Stream(keys, step, Purpose.SINGLE_SITES, sweep)
            self._local.in_turn(spins, rates, stream, self._complete, held)

    def move_all_clusters(self, chains: _ChainsOfModel, step: int) -> None:
        bonds, flips = (Stream(chains.keys, step, use) for use in (Purpose.BONDS, Purpose.FLIPS))
        if not self._complete:
            self._swendsen_wang.move(chains.spins, chains.rates, bonds, flips)
            return
        for chain, clusters in enumerate(self._complete_clusters(chains, bonds)):
            clusters.swendsen_wang(_of_chain(bonds, chain), _of_chain(flips, chain))

    def flipper(self, chains: _ChainsOfModel, stream: Stream) -> Flip:
        if not self._complete:
            return self._wolff.flipper(chains.spins, chains.rates, stream)
        clusters = list(self._complete_clusters(chains, stream))

        def flip(own: Stream, chosen: Integers, seeds: Integers) -> Integers:
            pairs = zip(chosen.tolist(), seeds.tolist(), strict=True)
            return np.array([clusters[c].flip(_of_chain(own, c), seed) for c, seed in pairs])

        return flip

    def _complete_clusters(
        self, chains: _ChainsOfModel, stream: Stream
    ) -> Iterator[CompleteClusters]:
        for chain, spins in enumerate(chains.spins):
            gaps = geometric_gaps(_of_chain(stream, chain), chains.powers[chain])
            yield CompleteClusters(self._layout, spins, chains.rates[chain], gaps)


def _of_chain(stream: Stream, chain: int) -> Stream:
    return replace(stream, keys=stream.keys[chain])
