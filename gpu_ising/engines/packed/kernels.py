"""Launches cuda_kernels/packed/kernels.cu, on a GPU or on the host."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, KernelBackend, Module
from gpu_ising.backends.bits import pack_bits, pad_last_axis, unpack_bits
from gpu_ising.backends.stream import Words
from gpu_ising.engines.engine import Floats, Indices, Measurements, Moves, as_signs
from gpu_ising.engines.fourier_modes import mode_weights
from gpu_ising.engines.kernel_engine import Joint, KernelEngine
from gpu_ising.engines.packed import physics
from gpu_ising.engines.packed.flat import FLAT_FIELDS, FlatTables
from gpu_ising.engines.packed.launches import (
    CLUSTER_COST,
    PhaseLaunches,
    StepLaunch,
    Tiling,
    defines,
    fills_device,
    has_threaded_blocks,
)
from gpu_ising.engines.packed.layout import SLAB_BYTES, TILE_WIDTH, PlaneLayout, ceil_div
from gpu_ising.models import Model

# For each row and column, while the weights of the Fourier modes are made.
_MODE_BYTES = 32
_NO_TRAIL = None, 0, 0


def _cluster_buffers(model: Model, threaded: bool = True) -> list[tuple[int, np.dtype[Any]]]:
    """The length and type of one chain's bonds, codes, forest and used slots."""
    layout = PlaneLayout(model.shape)
    tiling = Tiling.of(layout, threaded)
    tiles = tiling.count(layout)
    return [
        ((len(model.shape) + model.has_field) * 2 * layout.colour_words, np.dtype(np.uint32)),
        (tiles * tiling.rows * (TILE_WIDTH + 2 * threaded), np.dtype(f"u{tiling.code_bytes}")),
        (tiles * tiling.slots, np.dtype(np.uint64)),
        (tiles, np.dtype(np.uint32)),
    ]


class PackedKernels(KernelEngine):
    """Spins are bit planes on the device, (chain, *layout.plane_shape)."""

    _spins: Array = None

    def __init__(self, model: Model, moves: Moves, backend: KernelBackend) -> None:
        super().__init__(model, moves, backend)
        self._torus = physics.torus_of(model)
        self._layout = PlaneLayout(self._torus.sides)
        self._defines = defines(self._torus, has_threaded_blocks(backend))
        if moves.wrapping:
            self._defines = {**self._defines, "WRAPPING": 1}
        self._module = backend.module("packed/kernels.cu", self._defines)
        self._signs = self._sign_planes() if self._torus.mixed_signs else None
        self._total_count = physics.count_of_totals(model, moves.wrapping)
        energies = np.array([abs(self._torus.coupling), self._torus.field])
        self._energy_bits = energies.view(np.uint64).tolist()
        passes = moves.sweeps + CLUSTER_COST * bool(moves.cluster)
        self._chain_cost = 64 * self._layout.colour_words * passes

    @classmethod
    def memory_needed(cls, model: Model, moves: Moves, chains: int) -> int:
        plane = 8 * PlaneLayout(model.shape).colour_words
        buffers = _cluster_buffers(model) if moves.cluster else []
        signs = 2 * len(model.shape) * plane * physics.torus_of(model).mixed_signs
        own = plane + sum(length * dtype.itemsize for length, dtype in buffers)
        return signs + _MODE_BYTES * sum(model.shape) + chains * own

    def step_cost(self, chains: int) -> int:
        return self._chain_cost * self.backend.chains_paid_for(chains, self._steps.parts == 1)

    def assign(self, keys: Words, betas: Floats) -> None:
        self._keys = self._xp.array(keys)
        self._terms = physics.ChainTerms.of(self, betas)
        self._probabilities = self._xp.asarray(self._terms.probabilities)
        if self.jumps:
            rates = self._xp.asarray(self._terms.reversal_rates.view(np.uint64))
            self._for_jumps = rates, self._xp.empty(len(keys) * self._total_count, np.uint64)
        if len(keys) != self._chains:
            self._prepare(len(keys), bool(self.moves.cluster))

    def start(self, random: NDArray[np.bool_]) -> None:
        layout = self._layout
        self._spins = self._xp.zeros((self._chains, *layout.plane_shape), np.uint32)
        if not random.all():
            self._write_ordered_start()
        wanted = self._xp.asarray(random.astype(np.uint8))
        self._walk("torus_randomise", self._spins, self._keys, wanted)

    def take(self, chains: Indices) -> None:
        spins, at_once = self._spins, max(SLAB_BYTES // self._spins[0].nbytes, 1)
        if len(chains) <= at_once or (np.diff(chains) <= 0).any():
            self._spins = spins[self._xp.asarray(chains)]
            return
        # Chains are dropped in place, since a batch that fills the device has no room for a copy.
        self._spins = spins[: len(chains)]
        for first in range(0, len(chains), at_once):
            some = self._xp.asarray(chains[first : first + at_once])
            self._spins[first : first + at_once] = spins[some if at_once > 1 else chains[first]]

    @cached_property
    def trail_layout(self) -> tuple[int, NDArray[np.int32]] | None:
        """The kernels of a clean torus have no registers to spare for it."""
        return self._layout.trail_layout() if self._torus.mixed_signs else None

    def measure(self) -> Measurements:
        return self._observables(self._totals(self._spins))

    def count_differences(self, partners: Indices) -> NDArray[np.int64]:
        differing = self._totals(self._spins ^ self._spins[self._xp.asarray(partners)])[0]
        return np.asarray(differing[:, 1] + differing[:, 2])

    def spins(self) -> Array:
        return as_signs(unpack_bits(self._xp, self.packed_spins(), self._layout.width))

    def set_spins(self, spins: Array) -> None:
        self.set_packed_spins(pack_bits(self._xp, spins > 0))

    def packed_spins(self) -> Array:
        return self._layout.to_rows(self.backend, self._spins)

    def set_packed_spins(self, packed: Array) -> None:
        reused = (
            self._spins if self._spins is not None and len(self._spins) == len(packed) else None
        )
        self._spins = self._layout.to_planes(self._xp, packed, reused)

    def bit_planes(self) -> Array:
        return self._spins

    def state(self) -> dict[str, NDArray[Any]]:
        return {"spins": self._layout.to_rows(self.backend, self._spins, on_host=True)}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.set_packed_spins(state["spins"])

    def open_bonds(self, step: int) -> tuple[Array, Array | None]:
        xp, layout, dimension = self._xp, self._layout, len(self.model.shape)
        count = dimension + self.model.has_field
        planes = xp.zeros((self._chains * count, *layout.plane_shape), np.uint32)
        self._walk(
            "torus_bonds", self._spins, self._signs, self._keys, self._probabilities, step, planes
        )
        bits = unpack_bits(xp, layout.to_rows(self.backend, planes), layout.width).view(np.bool_)
        bits = bits.reshape(self._chains, count, -1)
        ties = bits[:, dimension] if self.model.has_field else None
        return bits[:, dimension - 1 :: -1].reshape(self._chains, -1), ties

    def label(self, bonds: Array) -> Array:
        xp, patterns, dimension = self._xp, len(bonds), len(self.model.shape)
        self._prepare(patterns, cluster=True)
        by_axis = bonds.reshape(patterns, dimension, *self.model.shape)[:, ::-1]
        planes = self._clusters[0].reshape(patterns, -1, 2 * self._layout.colour_words)
        planes[:, :dimension] = self._to_planes(by_axis).reshape(patterns, dimension, -1)
        planes[:, dimension:] = 0
        labels = xp.empty((patterns, self.model.n_sites), np.int64)
        self._tiles("torus_label", xp.zeros((patterns, 2), np.uint32), 0, labels)
        self._tiles("torus_merge", None)
        self._tiles("torus_resolve", labels)
        return labels

    def _prepare(self, chains: int, cluster: bool) -> None:
        backend, layout = self.backend, self._layout
        self._chains = chains
        self._phases = PhaseLaunches.plan(backend, layout, chains)
        self._steps = StepLaunch.plan(backend, layout, chains, cluster, self.moves.sweeps > 0)
        self._teams = lru_cache(partial(self._steps.teams, backend, self._chain_cost))
        self._fills_device = fills_device(backend, layout, chains, cluster)
        # Only teams of several blocks count, and no more of those than fit the device.
        self._counters = backend.team_counters(min(chains, backend.parallel_blocks))
        self._flat = self._flat_sweeps()
        # Dropped first, so that old and new buffers never take memory together.
        self._clusters: tuple[Array, ...] = ()
        if cluster:
            buffers = _cluster_buffers(self.model, has_threaded_blocks(backend))
            self._clusters = tuple(self._xp.empty(chains * n, dtype) for n, dtype in buffers)

    def _run(self, first_step: int, steps: int, totals: Array | None, joint: Joint) -> None:
        state = self._spins, self._signs, self._keys, self._probabilities
        sweeps = self.moves.sweeps
        if joint.log is not None or self.trail or not self._fills_device:
            kernel = "torus_steps" if self._clusters else "torus_sweeps"
            self._launch_whole_steps(kernel, first_step, steps, totals, joint, *self._clusters)
            return
        for row, step in enumerate(range(first_step, first_step + steps)):
            if self.moves.cluster:
                self._walk("torus_bonds", *state, step, self._clusters[0])
                self._tiles("torus_label", self._keys, step, None)
                self._tiles("torus_merge", None if totals is None else totals[row])
                self._tiles("torus_flip", self._spins)
            if not self._layout.swept_flat:
                for half_sweep in range(2 * sweeps):
                    self._walk("torus_glauber", *state, step, half_sweep)
            elif sweeps:
                self._launch_whole_steps("torus_sweeps", step, 1, None, Joint.of(self._chains))
            if totals is not None:
                self._walk("torus_measure", *state[:2], self._mode_weights, totals[row])

    def _launch_whole_steps(
        self, kernel: str, first: int, steps: int, totals: Array | None, joint: Joint, *more: Any
    ) -> None:
        state = self._steps.sweeps.geometry, self._spins, self._signs, self._keys
        moves = self._probabilities, first, steps, self.moves.sweeps
        outputs = self._mode_weights, totals, *joint, *self._energy_bits
        trail = self.trail
        marked = (
            (trail.words, first - trail.first_step, self._layout.words_in_one)
            if trail
            else _NO_TRAIL
        )
        arguments = *state, *moves, *outputs, *self._flat, *marked, *more
        self._launch_steps(self._module, kernel, joint, steps, *arguments)

    def _flat_sweeps(self) -> tuple[dict[str, int], Array]:
        """The last arguments of a kernel that sweeps."""
        if not (self._layout.swept_flat and self.moves.sweeps):
            return dict.fromkeys(FLAT_FIELDS, 0), None
        return self._flat_tables.arguments(self._steps.members)

    @cached_property
    def _flat_tables(self) -> FlatTables:
        layout = self._layout
        words = np.arange(2 * layout.colour_words).reshape(1, *layout.plane_shape)
        rows = layout.sites_of(words)[0].swapaxes(-1, -2)
        lengths = np.broadcast_to(np.bitwise_count(layout.columns[:, 0]), rows.shape)
        planes = physics.flat_planes(self.model)[0]
        return FlatTables.of(self._xp, planes, rows.reshape(2, -1), lengths.reshape(2, -1))

    def _jump(self, step: int, joint: Joint) -> None:
        state = self._spins, self._signs, self._keys, step, joint.batch, joint.log
        self._launch_steps(self._module, "torus_jump", joint, 1, *state, *self._for_jumps)

    def _launch_steps(
        self, module: Module, kernel: str, joint: Joint, steps: int, *arguments: Any
    ) -> None:
        plan = self._steps
        teams = self._teams(self._chains, joint.team_chains, steps)
        grid = ceil_div(self._chains, teams["chains"]) * teams["blocks"], plan.threads
        module.launch(kernel, *grid, plan.walks.geometry, teams, self._counters, *arguments)

    def _walk(self, kernel: str, *arguments: Any) -> None:
        self._launch(kernel, self._phases.walks.parts, self._phases.walk_threads, *arguments)

    def _tiles(self, kernel: str, *arguments: Any) -> None:
        parts, threads = self._phases.tile_parts, self._phases.tile_threads
        self._launch(kernel, parts, threads, *arguments, *self._clusters)

    def _launch(self, kernel: str, parts: int, threads: int, *arguments: Any) -> None:
        blocks = self._chains * parts
        self._module.launch(kernel, blocks, threads, self._phases.walks.geometry, parts, *arguments)

    def _totals(self, spins: Array) -> NDArray[np.int64]:
        totals = self._new_totals(1)
        self._walk("torus_measure", spins, self._signs, self._mode_weights, totals)
        return self._fetch(totals)

    def _observables(self, totals: NDArray[np.int64]) -> Measurements:
        return physics.from_totals(self.model, totals, self._terms)

    def _to_planes(self, bits: Array) -> Array:
        return self._layout.to_planes(self._xp, pack_bits(self._xp, self._xp.asarray(bits)))

    def _sign_planes(self) -> Array:
        directions = []
        for axis, forward in enumerate(physics.negative_couplings(self.model)):
            directions += [np.roll(forward, 1, ~axis), forward]
        return self._to_planes(np.stack(directions))

    @cached_property
    def _mode_weights(self) -> Array | None:
        if not self.model.fourier_axes:
            return None
        layout = self._layout
        x, y, z = map(mode_weights, (layout.width, layout.height, layout.depth))
        by_word = [y[:, 0::2], y[:, 1::2]]
        if layout.folded:
            by_word = [*(np.tile(row, layout.depth) for row in by_word), z.repeat(layout.pairs, 1)]
        length = layout.colour_words if layout.folded else layout.pitch
        parts = [pad_last_axis(np, x, 32), *(pad_last_axis(np, part, length) for part in by_word)]
        return self._xp.asarray(np.hstack(parts if layout.folded else [*parts, z]).view(np.uint32))

    def _write_ordered_start(self) -> None:
        if self._torus.mixed_signs:
            self._spins[...] = self._to_planes(
                self.model.ordered_spins().reshape(self.model.shape) > 0
            )
            return
        # Without disorder the start depends on a site's colour alone, and needs no array of sites.
        columns = self._xp.asarray(self._layout.columns)
        all_up = self._torus.field >= 0
        for colour, up in enumerate(
            (True, False) if self._torus.coupling < 0 else (all_up, all_up)
        ):
            if up:
                self._layout.sites_of(self._spins)[:, colour] = columns
