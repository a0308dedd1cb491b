"""Launches cuda_kernels/packed/cells.cu, on a GPU or on the host."""

from functools import cached_property, lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, KernelBackend
from gpu_ising.backends.bits import pad_last_axis
from gpu_ising.backends.source import Defines
from gpu_ising.backends.stream import Words
from gpu_ising.engines.engine import Floats, Indices, Integers, Measurements, Moves
from gpu_ising.engines.fourier_modes import site_weights
from gpu_ising.engines.general.jumps import JumpKernel
from gpu_ising.engines.kernel_engine import Joint, KernelEngine
from gpu_ising.engines.packed.cell_engine import CellEngine
from gpu_ising.engines.packed.flat import FLAT_FIELDS, FlatTables, room_for_members
from gpu_ising.engines.packed.launches import StepLaunch, has_threaded_blocks
from gpu_ising.engines.packed.layout import ceil_div
from gpu_ising.engines.packed.supercells import Supercell
from gpu_ising.models import Model

KERNELS = "packed/cells.cu"
# Longer planes fill a host's vectors by themselves.
_MOST_BUNDLED_WORDS = 128
# A byte of cuda_kernels/packed/cell_totals.cuh counts so many rows.
_MOST_ROWS_IN_A_SPAN = 255
# In bit-packed updates of a torus.
_COST_OF_A_SITE, _COST_OF_A_BYTE, _COST_OF_A_JUMP = 2, 8, 64


def in_bundles(supercell: Supercell, threaded: bool) -> bool:
    """Whether the lattice is so small that it is swept on a copy, in shared memory."""
    words = ceil_div(prod(supercell.box), 32)
    fits = room_for_members(len(supercell.members), words, threaded) > 0
    return fits and (threaded or words <= _MOST_BUNDLED_WORDS)


def defines(supercell: Supercell, mode_axes: int, threaded: bool = True) -> Defines:
    """What cuda_kernels/packed/cells.cu is compiled with."""
    own = {"MODE_AXES": mode_axes, "IN_BUNDLES": int(in_bundles(supercell, threaded))}
    return {**supercell.stencil.defines(threaded), **own}


class CellKernels(CellEngine, KernelEngine):
    """Spins are flat planes on the device, uint32 (chain, plane, word)."""

    def __init__(self, model: Model, moves: Moves, backend: KernelBackend) -> None:
        super().__init__(model, moves, backend)
        xp, supercell, threaded = self._xp, self._supercell, has_threaded_blocks(backend)
        self._module = backend.module(KERNELS, defines(supercell, self._mode_axes, threaded))
        self._planes = planes = supercell.planes(model, copied=False)
        self._flat = FlatTables.of(xp, planes)
        self._copies = None
        if in_bundles(supercell, threaded):
            self._copies = FlatTables.of(xp, supercell.planes(model, True), *planes.own_rows())
        self._origins = xp.asarray(np.concatenate(supercell.origins()))
        names = "first_coupling", "second_coupling", "field"
        bits = np.array(self._energies, np.float64).view(np.uint64).tolist()
        self._energy_bits = dict(zip(names, bits, strict=True))
        self._chain_cost = _COST_OF_A_SITE * 32 * len(planes.slots) * planes.words * moves.sweeps
        self._mode_weights = xp.asarray(self._weights()) if self._mode_axes else None
        self._pattern = self._to_planes(-xp.asarray(model.order_pattern())[None])

    @classmethod
    def memory_needed(cls, model: Model, moves: Moves, chains: int) -> int:
        """Nearly all is for spins as bytes, while they are read or written."""
        return (model.n_sites + 4096) * (16 + 3 * chains)

    def step_cost(self, chains: int) -> int:
        return self._chain_cost * self.backend.chains_paid_for(chains, self._steps.parts == 1)

    def assign(self, keys: Words, betas: Floats) -> None:
        super().assign(keys, betas)
        xp, backend, chains = self._xp, self.backend, len(keys)
        self._draws = xp.asarray(self._keys), xp.asarray(self._probabilities)
        self._beta_bits = xp.asarray(self._betas.view(np.uint64))
        if self.jumps:
            self._model_of = xp.asarray(self.batch.of_chain, np.uint64) if self.batch else None
            self._slots = xp.ones((chains, self.model.n_sites + 1), np.uint8)
        if chains == self._chains:
            return
        self._chains, planes = chains, self._planes
        self._steps = plan = StepLaunch.of_planes(backend, planes, chains, bool(self._copies))
        self._teams = lru_cache(partial(plan.teams, backend, self._chain_cost))
        self._counters = backend.team_counters(min(chains, backend.parallel_blocks))
        self._cells = self._describe(plan.walks.parts * plan.threads)
        enough = backend.parallel_blocks * backend.updates_to_fill_a_block
        updates = _COST_OF_A_SITE * chains * prod(planes.box)
        self._fills_device = not self._copies and updates >= enough
        none = dict.fromkeys(FLAT_FIELDS, 0), None
        self._bundled = self._copies.arguments(plan.members) if self._copies else none

    def take(self, chains: Indices) -> None:
        self._spins: Array = self._spins[self._xp.asarray(chains)]

    @cached_property
    def trail_layout(self) -> tuple[int, NDArray[np.int32]]:
        (origins, offsets), words = self._supercell.origins(), self._planes.words
        slots = np.empty(self.model.n_sites, np.int32)
        for plane, offset in enumerate(offsets):
            slots[origins + offset] = 32 * words * plane + np.arange(len(origins))
        return words * len(offsets), slots

    def measure(self) -> Measurements:
        return self._observables(self._totals(self._spins))

    def count_differences(self, partners: Indices) -> Integers:
        return self._totals(self._spins ^ self._spins[self._xp.asarray(partners)])[0, :, 2]

    def spins(self) -> Array:
        spins = self._xp.empty((len(self._spins), self.model.n_sites), np.uint8)
        self._convert("cell_unpack", self._spins, spins, 0, np.int8(-1).view(np.uint8))
        return spins.view(np.int8).reshape(-1, *self.model.shape)

    def set_spins(self, spins: Array) -> None:
        self._spins = self._to_planes(spins)

    def _run(self, first_step: int, steps: int, totals: Array | None, joint: Joint) -> None:
        trail = self.trail
        if joint.log is None and self._fills_device:
            for row in range(steps):
                for substep in range(self.moves.sweeps * len(self._planes.slots)):
                    self._walk("cell_glauber", self._spins, *self._draws, first_step + row, substep)
                if totals is not None:
                    self._measure(self._spins, totals[row])
                if trail:
                    words = self._spins[..., : self._planes.words].reshape(self._chains, -1)
                    trail.after(first_step + row)[...] = words
            return
        teams = self._teams(self._chains, joint.team_chains, steps)
        grid = ceil_div(self._chains, teams["chains"]) * teams["blocks"], self._steps.threads
        lattice = self._cells, teams, self._counters, *self._flat, *self._bundled
        moves = self._spins, *self._draws, first_step, steps, self.moves.sweeps
        outputs = self._pattern, self._mode_weights, totals, *joint, self._energy_bits
        marked = (trail.words, first_step - trail.first_step) if trail else (None, 0)
        self._module.launch("cell_steps", *grid, *lattice, *moves, *outputs, *marked)

    def _jump(self, step: int, joint: Joint) -> None:
        backend, sites, slots = self.backend, self.model.n_sites, self._slots
        self._convert("cell_unpack", self._spins, slots, 1, 0)
        parts = backend.parts_for(_COST_OF_A_JUMP * sites, self._chains)
        grid = parts, parts, backend.block_threads(sites)
        state = self._counters, slots[..., None], step, joint, self._draws[0], self._beta_bits
        self._jump_kernel.launch(*grid, *state, self._model_of)
        self._convert("cell_pack", self._spins, slots, 1)

    @cached_property
    def _jump_kernel(self) -> JumpKernel:
        return JumpKernel(self._jump_tables, self.backend)

    def _totals(self, spins: Array) -> Integers:
        totals = self._new_totals(1)
        self._measure(spins, totals)
        return self._fetch(totals)

    def _measure(self, spins: Array, totals: Array) -> None:
        self._walk("cell_measure", spins, self._pattern, self._mode_weights, totals)

    def _walk(self, kernel: str, *arguments: Any) -> None:
        (flat, tables), parts = self._flat, self._steps.walks.parts
        grid = self._chains * parts, self._steps.threads
        self._module.launch(kernel, *grid, self._cells, flat, parts, tables, *arguments)

    def _to_planes(self, spins: Array) -> Array:
        xp, planes = self._xp, self._planes
        packed = xp.zeros((len(spins), len(planes.slots), planes.pitch), np.uint32)
        by_site = xp.ascontiguousarray(spins, np.int8).reshape(len(spins), -1)
        self._convert("cell_pack", packed, by_site.view(np.uint8), 0)
        return packed

    def _convert(self, kernel: str, planes: Array, rows: Array, *more: Any) -> None:
        backend, chains = self.backend, len(planes)
        parts = backend.parts_for(_COST_OF_A_BYTE * self.model.n_sites, chains)
        grid = chains * parts, backend.block_threads(prod(self._planes.box))
        arguments = self._whole, self._flat.flat, parts, planes, self._origins, rows, rows.shape[1]
        self._module.launch(kernel, *grid, *arguments, *more)

    @cached_property
    def _whole(self) -> dict[str, int]:
        return self._describe(1)

    def _describe(self, threads: int) -> dict[str, int]:
        """The kernels' `Cells`, if so many threads measure a chain."""
        planes, (first, second) = self._planes, self._supercell.edge_counts
        width, rows, count = planes.box[-1], prod(planes.box[:-1]), len(planes.slots)
        span = ceil_div(count * ceil_div(width, 32) * rows, threads)
        return {
            "sites": self.model.n_sites,
            "first_edges": first,
            "second_edges": second,
            "chain_words": count * planes.pitch,
            "width": width,
            "rows": rows,
            "span": ceil_div(rows, ceil_div(rows, min(span, _MOST_ROWS_IN_A_SPAN))),
        }

    def _weights(self) -> Words:
        """Those of the Fourier modes, as `sum_modes` reads them."""
        supercell, sides = self._supercell, self._supercell.geometry.sides
        weights = [site_weights(self.model, a).reshape(2, n, -1) for a, n in enumerate(sides)]
        places = np.indices(supercell.box[:-1]).reshape(len(sides) - 1, prod(supercell.box[:-1]))
        by_column, by_row = [], []
        for cell, site in supercell.members:
            *others, last = (
                own[:, first::period, site]
                for own, first, period in zip(weights, cell, supercell.periods, strict=True)
            )
            by_column.append(pad_last_axis(np, last, 32).ravel())
            by_row.append(
                np.array([own[:, x] for own, x in zip(others, places, strict=True)], np.int32)
            )
        by_row = [own.reshape(-1, places.shape[1]).T.ravel() for own in by_row]
        return np.concatenate([*by_column, *by_row]).view(np.uint32)
