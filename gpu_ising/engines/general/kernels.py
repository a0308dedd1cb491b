"""Launches the kernels of cuda_kernels/general/, on a GPU or on the host."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, KernelBackend, Module
from gpu_ising.backends.stream import Purpose, Words
from gpu_ising.engines.bernoulli import CHUNK
from gpu_ising.engines.engine import Indices, Integers, Measurements, Moves, Trail
from gpu_ising.engines.general import launches, tables
from gpu_ising.engines.general.chains import GeneralEngine
from gpu_ising.engines.general.changing import ChangingLayout, ChangingTable
from gpu_ising.engines.general.groups import as_rows, regrouped
from gpu_ising.engines.general.jumps import JumpKernel
from gpu_ising.engines.general.layout import (
    SlotLayout,
    is_complete,
    listed_edges,
    pitch_of,
    sweeps_by_colour,
)
from gpu_ising.engines.general.plan import LaunchPlan, plan
from gpu_ising.engines.kernel_engine import Joint, KernelEngine
from gpu_ising.engines.wolff_rounds import PILOT_ROUNDS, launch_pieces
from gpu_ising.models import Model

# Peak bytes while tables are built, for an edge and for a site.
_TABLE_BYTES = 80, 64
# For a slot: up to five copies while spins are restored, and a word of work or a group's filling.
_CHAIN_BYTES = 9


class GeneralKernels(GeneralEngine, KernelEngine):
    """The general engine as kernels. Spins are uint8 (group, slot, position in the group)."""

    _spins: Array
    _held = 0  # chains in `_spins`
    _marks: Array = None  # of the clamped spins, laid out as `_spins`
    _neighbours: tuple[int, Array | None] = 0, None  # the depth, and the table
    _OF_THE_WEIGHTS = (
        *GeneralEngine._OF_THE_WEIGHTS,
        *("_layout_words", "_weights", "_probes", "_jump_kernel"),
    )

    @classmethod
    def memory_needed(cls, model: Model, moves: Moves, chains: int) -> int:
        edges, pitch = listed_edges(model), pitch_of(model.n_sites)
        per_chain = _CHAIN_BYTES * pitch
        if moves.cluster:
            per_chain += 4 * pitch if is_complete(model) else pitch + edges // 2
        for_tables = _TABLE_BYTES[0] * edges + _TABLE_BYTES[1] * model.n_sites
        return 8 * KernelBackend.words_cleared_at_once + for_tables + chains * per_chain

    def step_cost(self, chains: int) -> int:
        own = self._plan_for(chains)
        paid_for = self.backend.chains_paid_for(chains, own.parts == 1)
        # However little a phase does, it takes about as long as a serial update.
        phase = self.backend.updates_per_call // self.backend.serial_updates_per_call
        phases = 1 + self.moves.sweeps * (own.colours + self.layout.hubs // own.parts)
        return max(self._chain_cost * paid_for, phases * phase, own.serial.cost)

    def take(self, chains: Indices) -> None:
        size = self._plan_for(len(chains)).group_size
        self._spins, self._held = regrouped(self.backend, self._spins, chains, size), len(chains)

    def clamp(self, signs: Array | None, rows: Indices) -> None:
        if (signs is None) != (self._marks is None):
            vars(self).pop("_module", None)
        if signs is None:
            self._marks = None
            return
        backend, sites, (_, pitch, size) = self.backend, self.layout.sites, self._spins.shape
        if self._marks is None or self._marks.shape != self._spins.shape:
            # Those that fill up the last group stay marked, so that clamped layers are passed over.
            self._marks = self._xp.ones(self._spins.shape, np.uint8)
        parts = backend.parts_for(launches.ENTRY_COST * sites, len(rows))
        grid = len(rows) * parts, backend.block_threads(sites)
        given = signs, self._xp.asarray(rows, np.int64), self._slot_of_site, sites
        arguments = *given, pitch, size, parts, self._spins, self._marks
        backend.module(launches.CHANGE_KERNELS, {}).launch("graph_clamp", *grid, *arguments)

    def grouped_spins(self) -> tuple[Array, NDArray[np.int32] | None]:
        return self._spins.view(np.int8), self.layout.slot_of_site

    @property
    def trail_layout(self) -> tuple[int, NDArray[np.int32]]:
        return self.layout.pitch // 32, self.layout.slot_of_site

    def measure(self) -> Measurements:
        totals = self._xp.zeros((1, self._chains, self._total_count), np.uint64)
        self._launch_steps(0, 0, 1, totals, Joint.of(self._chains), clusters=False, sweeps=0)
        return self._observables(self._fetch(totals))

    @cached_property
    def _chain_cost(self) -> int:
        return launches.chain_cost(self.model, self.moves)

    @cached_property
    def _layout_words(self) -> Array:
        return self._xp.asarray(tables.layout_words(self.layout))

    @cached_property
    def _edges(self) -> Array:
        return self._tables(lambda layout: tables.column_table(layout, layout.edges))

    @cached_property
    def _row_table(self) -> Array | None:
        if not launches.is_sequential(self.model, self.moves):
            return None
        return self._tables(lambda layout: tables.row_table(layout.neighbours()))

    def _tables(self, write: Callable[[SlotLayout], Words]) -> Array:
        """A table as it is kept. Kernels take it `_filled`."""
        if isinstance(self.layout, ChangingLayout):
            return ChangingTable(self.backend, write(self.layout.numbered))
        return self._xp.asarray(tables.stacked(list(map(write, self.layouts))))

    def _filled(self, table: Array) -> Array:
        return table.filled(self._weights) if isinstance(table, ChangingTable) else table

    @cached_property
    def _weights(self) -> Array:
        assert isinstance(self.layout, ChangingLayout)
        return self._xp.asarray(self.layout.weights)

    @cached_property
    def _probes(self) -> tuple[Array | None, Array, int]:
        modes = tables.mode_table(self.model, self.layout)
        return self._pattern, self._xp.asarray(modes), len(modes)

    @cached_property
    def _module(self) -> Module:
        width, depth = self._plan.width, self._plan.depth
        across = self._plan.across
        byte_fields = (
            width > 1 and not across and all(layout.has_byte_fields for layout in self.layouts)
        )
        kinds = byte_fields, bool(self.batch), self._marks is not None, across
        defines = launches.defines(self.moves, self._complete, width, depth, *kinds)
        return self.backend.module(launches.KERNELS, defines)

    @cached_property
    def _jump_kernel(self) -> JumpKernel:
        return JumpKernel(self._jump_tables, self.backend)

    def _plan_for(self, chains: int) -> LaunchPlan:
        if chains == self._chains:
            return self._plan
        unit = self.batch.unit if self.batch else 0
        return plan(self.backend, self.model, self.moves, self.layout, chains, unit)

    def _prepare(self) -> None:
        xp, layout, chains = self._xp, self.layout, len(self._keys)
        of_models = (self.batch.of_chain, self._pair_weights) if self.batch else ()
        words = np.concatenate([self._rates.view(np.int64), *of_models]).view(np.uint64)
        self._randomness = xp.asarray(self._keys), xp.asarray(words)
        self._device_betas = xp.asarray(self._betas.view(np.uint64)) if self.jumps else None
        has_gaps = self._complete and self.moves.cluster
        self._device_powers = xp.asarray(self._powers) if has_gaps else None
        if chains == self._chains:
            return
        self._plan: LaunchPlan = self._plan_for(chains)
        self._chains = chains
        self._teams = lru_cache(partial(self._plan.teams, self.backend, self._chain_cost))
        self.__dict__.pop("_module", None)
        by_colour, depth = sweeps_by_colour(self.model, self.moves), self._plan.depth
        self._work = self._bonds = None
        if by_colour and self._neighbours[0] != depth:
            self._neighbours = 0, None
            table = self._tables(lambda own: tables.column_table(own, own.neighbours(), depth))
            self._neighbours = depth, table
        # Only teams of several blocks count, and there are no more of those than blocks that fit.
        self._counters = self.backend.team_counters(min(self._plan.groups, self._plan.resident))
        if self.moves.cluster or launches.keeps_fields(self.model, self.moves, layout):
            self._work = xp.empty(chains * layout.pitch * (1 + self._complete), np.uint32)
        if self.moves.cluster == "swendsen-wang" and not self._complete:
            octets = max(tables.octets(own.columns(own.edges)) for own in self.layouts)
            self._bonds = xp.empty(chains * octets * CHUNK, np.uint8)

    def _rows(self) -> Array:
        return as_rows(self.backend, self._spins, self._held)

    def _set_rows(self, rows: Array) -> None:
        self._spins, self._held = rows.reshape(*rows.shape, 1), len(rows)
        if self._plan_for(self._held).group_size > 1:
            self.take(np.arange(self._held))

    def _pilot(self, spins: Array) -> Array:
        flips = self._xp.empty(self._chains, np.uint32)
        self._flip_in_pieces(spins, Joint.of(self._chains), 0, 0, flips, Purpose.PILOT)
        return flips

    def _run(self, first_step: int, steps: int, totals: Array | None, joint: Joint) -> None:
        clusters, sweeps = bool(self.moves.cluster), self.moves.sweeps
        if not self._plan.cluster_parts and not self._plan.serial.in_pieces:
            self._launch_steps(first_step, 0, steps, totals, joint, clusters, sweeps, self.trail)
            return
        in_turn = 0 if sweeps_by_colour(self.model, self.moves) else sweeps
        for row, step in enumerate(range(first_step, first_step + steps)):
            if self._plan.cluster_parts:
                self._launch_cluster_phases(joint, row, step)
            elif self.moves.cluster == "wolff":
                self._flip_in_pieces(self._spins, joint, row, step, self.flips, Purpose.WOLFF)
            elif clusters:
                self._launch_steps(step, row, 1, None, joint, clusters, 0)
            for sweep in range(in_turn):
                self._sweep_in_pieces(joint, row, step, sweep)
            if sweeps > in_turn or totals is not None:
                self._launch_steps(step, row, 1, totals, joint, False, sweeps - in_turn, self.trail)

    def _jump(self, step: int, joint: Joint) -> None:
        cost, own, (keys, rates) = launches.pass_cost(self.model), self._plan, self._randomness
        chains = keys, self._device_betas, rates[self._chains :] if self.batch else None
        grid = own.parts, own.teams(self.backend, cost, 1, 1)[1]["team_blocks"], own.threads
        self._jump_kernel.launch(*grid, self._counters, self._spins, step, joint, *chains)

    def _launch_steps(
        self,
        step: int,
        row: int,
        steps: int,
        totals: Array | None,
        joint: Joint,
        clusters: bool,
        sweeps: int,
        trail: Trail | None = None,
    ) -> None:
        teams, shape = self._teams(joint.team_chains, steps)
        blocks = shape["team_blocks"]
        # Tables are built on first use, so none is given in vain.
        probes = (None, None, 0) if totals is None else self._probes
        edges = self._edges if clusters or totals is not None else None
        listed = edges, self._neighbours[1] if sweeps else None, self._row_table
        graph = self._layout_words, *map(self._filled, listed), *probes
        chains = self._spins, *self._randomness, *joint, self._device_powers, self.flips
        run = step, row, steps, int(clusters), sweeps, self._counters if blocks > 1 else None
        arguments = *graph, *chains, self._work, self._bonds, shape, *run, totals, self._marks
        marked = (trail.words, step - trail.first_step) if trail else (None, 0)
        self._module.launch("graph_steps", teams * blocks, self._plan.threads, *arguments, *marked)

    def _at_step(
        self, table: Array, spins: Array, joint: Joint, row: int, step: int
    ) -> tuple[Array, ...]:
        """The arguments with which the kernels for a part of a move begin."""
        chains = spins, *self._randomness, joint.batch, joint.log
        return self._layout_words, self._filled(table), *chains, row, step

    def _launch_cluster_phases(self, joint: Joint, row: int, step: int) -> None:
        own = self._plan
        arguments = *self._at_step(self._edges, self._spins, joint, row, step), self._work
        phases = {"open": own.parts, "join": own.cluster_parts, "flip": own.cluster_parts}
        for phase, parts in phases.items():
            grid = self._chains * parts, own.threads
            self._module.launch(f"graph_{phase}", *grid, *arguments, self._bonds, parts)

    def _flip_in_pieces(
        self, spins: Array, joint: Joint, row: int, step: int, flips: Array, purpose: Purpose
    ) -> None:
        serial, rounds = self._plan.serial, PILOT_ROUNDS if purpose == Purpose.PILOT else 1
        state = *self._at_step(self._row_table, spins, joint, row, step), self._work
        arguments = *state, self._device_powers, flips, purpose, rounds, serial.piece
        grid = self._chains, serial.threads
        launch = partial(self._module.launch, "graph_flip_piece", *grid, *arguments)
        launch_pieces(self.backend, self._chains, rounds, launch)

    def _sweep_in_pieces(self, joint: Joint, row: int, step: int, sweep: int) -> None:
        sites, piece = self.layout.sites, self._plan.serial.piece
        state = self._at_step(self._row_table, self._spins, joint, row, step)
        arguments = *state, self._xp.zeros(self._chains, np.int32), sweep
        grid = self._chains, self.backend.block_threads(1)
        for begin in range(0, sites, piece):
            end = min(begin + piece, sites)
            self._module.launch("graph_sweep_piece", *grid, *arguments, begin, end, self._marks)
            self.backend.synchronize()

    def count_differences(self, partners: Indices) -> Integers:
        xp, own = self._xp, self._plan
        differing = xp.zeros(self._chains, np.uint64)
        chains = self._layout_words, self._spins, self._chains, own.bundles, own.parts
        arguments = *chains, xp.asarray(partners, np.int64), differing
        self._module.launch("graph_overlap", own.groups * own.parts, own.threads, *arguments)
        return self._fetch(differing)
