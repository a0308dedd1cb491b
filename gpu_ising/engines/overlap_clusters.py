"""Houdayer's move on pairs of replicas: cuda_kernels/overlap_clusters.cu and its NumPy twin.

The clusters are the connected sets of sites at which the two replicas differ and, without a field,
also those at which they agree. Each is reversed in both replicas with probability 1/2.

The largest of either kind stays. Reversing all would only make the two replicas change places,
and a configuration would then seem to travel a tempering ladder while it lies at the cold end.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, Backend, KernelBackend
from gpu_ising.backends.stream import Stream
from gpu_ising.engines.components import least_sites
from gpu_ising.engines.engine import Indices
from gpu_ising.models import Model

KERNELS = "overlap_clusters.cu"


class OverlapClusters:
    """The move on a batch of chains. `pairs` are rows of two of them."""

    def __init__(self, model: Model, backend: Backend, pairs: Indices) -> None:
        self._backend, self._pairs, self._sites = backend, pairs, model.n_sites
        self._edges = model.edges()[model.couplings() != 0]
        self._symmetric = not model.has_field
        self._tables: list[Array] = []

    @staticmethod
    def memory_needed(model: Model, chains: int) -> int:
        """Bytes, with the spins at a byte each."""
        return 16 * model.n_edges + chains * (7 * model.n_sites + model.n_edges // 2)

    def exchange(self, spins: Array, stream: Stream) -> None:
        """Change int8 spins (chain, site) in place. The stream has the keys of all chains."""
        backend, sites, edges = self._backend, self._sites, len(self._edges)
        if not isinstance(backend, KernelBackend):
            firsts, seconds = self._pairs.T
            differs = spins[firsts] != spins[seconds]
            turned = self._turned(differs, replace(stream, keys=stream.keys[firsts]))
            for chains in (firsts, seconds):
                spins[chains] *= np.where(turned, np.int8(-1), np.int8(1))
            return
        xp, count = backend.xp, len(self._pairs)
        if not self._tables:
            given = self._edges.T, self._pairs, stream.keys
            self._tables = [xp.asarray(np.ascontiguousarray(one, np.uint32)) for one in given]
            self._tables += [xp.empty(count * (sites + edges), np.uint8)]
            self._tables += [xp.empty(2 * count * sites, np.uint32)]
        numbers = sites, edges, int(self._symmetric), stream.step, stream.substep
        grid = count, backend.block_threads(sites)
        module = backend.module(KERNELS, {})
        module.launch("exchange_clusters", *grid, *numbers, spins, *self._tables)

    def _turned(self, differs: NDArray[np.bool_], stream: Stream) -> NDArray[np.bool_]:
        first, second = differs[:, self._edges[:, 0]], differs[:, self._edges[:, 1]]
        roots = least_sites(self._edges, (first == second) & (first | self._symmetric), self._sites)
        turns = (stream.draw(np.arange(self._sites))[0] & 1 == 1) & (differs | self._symmetric)
        sizes = np.array([np.bincount(own, minlength=self._sites) for own in roots])
        for kind in (differs, ~differs):
            pairs = np.flatnonzero(kind.any(axis=1))
            turns[pairs, (sizes * kind)[pairs].argmax(axis=1)] = False
        return np.take_along_axis(turns, roots, axis=1)
