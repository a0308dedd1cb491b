"""Launches cuda_kernels/realisations/: a launch a step, with a block for each rung and bundle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, KernelBackend, aligned_zeros
from gpu_ising.engines.engine import Floats, Integers
from gpu_ising.engines.realisations.engine import SWEEPS, RealisationEngine, State, cell_shift
from gpu_ising.engines.realisations.layout import FINE_DIGITS, WAVE_UNIT, SharedLayout
from gpu_ising.engines.realisations.moments import PAIRS, REPLICAS
from gpu_ising.engines.realisations.tables import (
    SEGMENT,
    NeighbourRows,
    Planes,
    packed_words,
    rung_table,
    segment_tables,
)

KERNELS = "realisations/kernels.cu"
# The words of a bundle, and the rows that a thread counts: on the host, and on a GPU.
HOST_SHAPE, GPU_SHAPE = (16, 64), (1, 8)


def defines(
    layout: SharedLayout,
    rows: NeighbourRows,
    planes: Planes,
    clusters: bool,
    shape: tuple[int, int],
) -> dict[str, int]:
    return {
        "BUNDLE": shape[0],
        "PART_ROWS": shape[1],
        "GROUP": rows.group,
        "MORE_ROWS": int(rows.has_more),
        "DIGITS": planes.digits,
        "FIELD_DIGITS": planes.field_digits,
        "LOAD_DIGITS": planes.load_digits,
        "PAIRED": int(layout.paired),
        "AXES": len(layout.axes),
        "CLUSTERS": int(clusters),
        "SEGMENT": SEGMENT,
        "WAVE_UNIT": WAVE_UNIT,
    }


class RealisationKernels(RealisationEngine):
    """Realisation 32 w + b of a bundle is bit b of its word w. Those past the last are idle."""

    backend: KernelBackend

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        layout, backend, count = self.layout, self.backend, len(self.numbers)
        shape = HOST_SHAPE if backend.xp is np else GPU_SHAPE
        self._words, rows = shape[0], NeighbourRows(layout)
        self._bundles = [slice(at, at + 32 * shape[0]) for at in range(0, count, 32 * shape[0])]
        planes = Planes(layout, rows, self._draws)
        self._module = backend.module(
            KERNELS, defines(layout, rows, planes, self.clustered > 0, shape)
        )
        self._blocks = len(self._bundles) * len(self.betas)
        useful = max(int(np.diff(layout.colour_starts).max()), 32 * REPLICAS)
        if not (self.clustered or planes.digits):  # short phases would mostly wait at barriers
            useful = min(useful, 32 * max(round(backend.resident_blocks(32) / self._blocks), 1))
        self._threads = backend.block_threads(useful)

        per_count = 2.0**planes.shift / rows.times_counted
        scales = np.array([per_count / 2**FINE_DIGITS, 1]) * (1 / layout.model.n_sites)
        of_rungs = rung_table(self.keys, self.level_scales / 2**planes.shift, self.gaps * per_count)
        tables = {
            "neighbours": rows.neighbours,
            "colour_starts": layout.colour_starts,
            "edges": rows.edges,
            "owners": rows.owners,
            "more_rows": rows.more_rows,
            "in_order": np.append(layout.places, layout.ghost),
            **segment_tables(layout),
            "of_rungs": np.append(scales.view(np.uint32), of_rungs),
        }
        ends = np.cumsum([table.size for table in tables.values()]).tolist()
        scratch = self._scratch_words(rows, planes, len(tables["segments"]), shape[1])
        self._plan = {
            "sites": layout.ghost + 1,
            "rows": len(rows.owners),
            "counted_rows": rows.counted,
            "colours": len(layout.colour_starts) - 1,
            "rungs": len(self.betas),
            "hot_end": self.hot_end,
            "first_clustered": len(self.betas) - self.clustered,
            "has_field": layout.model.has_field,
            "cells": self.cells,
            "cell_shift": cell_shift(layout.model.n_sites),
            "scratch": scratch,
            **dict(zip(list(tables)[1:], ends, strict=False)),
        }
        joined = np.concatenate([table.ravel().astype(np.uint32) for table in tables.values()])
        disorder = [planes.of_bundle(own, self.numbers[own], shape[0]) for own in self._bundles]
        constants = self._in_slots(planes.constants(), "edge").view(np.uint64)
        self._fixed = [self._upload(one) for one in (joined, np.array(disorder), constants)]
        self._scratch = self._zeros((self._blocks, scratch), np.uint32)
        self._present = self._draws.present
        del self._draws

    def restore(self, state: State, next_step: int) -> None:
        layout, self._next_step = self.layout, next_step
        shape = 2, len(self._bundles), len(self.betas)
        spins = np.zeros((*shape[1:], layout.ghost + 1, REPLICAS, self._words), np.uint32)
        for bundle, own in enumerate(self._bundles):
            present = packed_words(self._present[own].T, self._words)[:, None]
            for rung in range(len(self.betas)):
                bits = np.unpackbits(state["spins"][own, rung].T.copy(), 0, layout.ghost, "little")
                spins[bundle, rung, :-1] = packed_words(bits, self._words)[layout.sites] & present
        self._spins = self._zeros((2, *spins.shape), np.uint32)
        self._spins[next_step % 2] = self.backend.xp.asarray(spins)
        headings = self._in_slots(state["headings"].astype(np.uint32))
        self._headings = self._upload(np.array([headings, headings]))
        self._energies = self._zeros(self._headings.shape, np.uint64)
        self._tallies, self._histograms = (
            self._upload(self._in_slots(state[name].astype(np.uint32)))
            for name in ("tallies", "histograms")
        )
        self._sums = self._upload(self._in_slots(state["sums"]).view(np.uint64))
        self._launch(next_step, 0, 0, False)

    def state(self) -> State:
        layout, half = self.layout, self._next_step % 2
        words = self.backend.to_host(self._spins[half]).view(np.uint8)
        spins = np.empty(
            (len(self.numbers), len(self.betas), REPLICAS, -(-layout.ghost // 8)), np.uint8
        )
        for bundle, own in enumerate(self._bundles):
            for rung in range(len(self.betas)):
                bits = np.unpackbits(
                    words[bundle, rung, layout.places], -1, len(spins[own]), "little"
                )
                spins[own, rung] = _packed_sites(bits).T
        return {
            "spins": spins,
            "headings": self._from_slots(self._headings[half]).astype(np.uint8),
            "tallies": self.tallies(),
            "sums": self.sums(),
            "histograms": self._from_slots(self._histograms),
        }

    def sums(self) -> Floats:
        return self._from_slots(self._sums).view(np.float64)

    def tallies(self) -> Integers:
        return self._from_slots(self._tallies)

    def clear_sums(self) -> None:
        self._sums[:, :, :-1] = 0
        self._histograms[...] = 0

    def _step(self, step: int, seed_bound: int, measures: bool) -> None:
        self._launch(step, SWEEPS, seed_bound, measures)
        self._next_step = step + 1

    def _launch(self, step: int, sweeps: int, seed_bound: int, measures: bool) -> None:
        self._module.launch(
            "realisations_step",
            self._blocks,
            self._threads,
            self._plan,
            step,
            sweeps,
            seed_bound,
            measures,
            *self._fixed,
            self._spins,
            self._energies,
            self._headings,
            self._tallies,
            self._sums,
            self._histograms,
            self._scratch,
        )

    def _scratch_words(
        self, rows: NeighbourRows, planes: Planes, segments: int, part_rows: int
    ) -> int:
        """Room for the largest of the flood, the energies and the other counts."""
        parts, width = -(-rows.counted // part_rows), (2 * part_rows * rows.group).bit_length()
        flood = (self.clustered > 0) * (2 * (self.layout.ghost + 1) + rows.edges.size)
        energies = parts * REPLICAS * (planes.digits + width)
        counts = (
            segments * (len(PAIRS) + REPLICAS) * SEGMENT.bit_length() + parts * len(PAIRS) * width
        )
        return max(flood, energies, counts) * self._words

    def _zeros(self, shape: tuple[int, ...], dtype: type) -> Array:
        xp = self.backend.xp
        return aligned_zeros(shape, dtype) if xp is np else xp.zeros(shape, dtype)

    def _upload(self, values: NDArray[Any]) -> Array:
        on_device = self._zeros(values.shape, values.dtype.type)
        on_device[...] = self.backend.xp.asarray(values)
        return on_device

    def _in_slots(self, values: NDArray[Any], padding: Any = "constant") -> NDArray[Any]:
        """(realisation, ...) as (bundle, ..., bit, word)."""
        idle = -len(values) % (32 * self._words)
        padded = np.pad(values, [(0, idle), *[(0, 0)] * (values.ndim - 1)], padding)
        by_bundle = padded.reshape(len(self._bundles), self._words, 32, *values.shape[1:])
        return np.ascontiguousarray(np.moveaxis(by_bundle, (1, 2), (-1, -2)))

    def _from_slots(self, slots: Array) -> NDArray[Any]:
        by_bundle = np.moveaxis(self.backend.to_host(slots), (-1, -2), (1, 2)).copy()
        padded = len(self._bundles) * 32 * self._words
        return by_bundle.reshape(padded, *by_bundle.shape[3:])[: len(self.numbers)]


def _packed_sites(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`packbits` along the first axis, where NumPy's own is slow."""
    packed = bits[::8].copy()
    for bit in range(1, 8):
        packed[: len(bits[bit::8])] |= bits[bit::8] * np.uint8(1 << bit)
    return packed
