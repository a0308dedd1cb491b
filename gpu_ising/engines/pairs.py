"""Sums over pairs of sites: cuda_kernels/pairs.cu and its NumPy twin."""

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, Backend, KernelBackend
from gpu_ising.engines.engine import Engine, Indices

KERNELS = "pairs.cu"
# The time of packing a spin, and of a word of a product, in bit-packed spin updates.
_PACKING_COST, _PRODUCT_COST = 4, 16


def count_matches(
    backend: Backend, keys: Array, shifts: NDArray[np.uint32], periodic: bool
) -> NDArray[np.int64]:
    """For uint32 keys (chain, site), count the i with keys[i] == keys[i + shift], by shift."""
    chains, sites = keys.shape
    if not isinstance(backend, KernelBackend):
        counts = []
        for shift in shifts.tolist():
            matching = keys == np.roll(keys, -shift, axis=1)
            counts.append(matching[:, : sites if periodic else sites - shift].sum(axis=1))
        return np.stack(counts, axis=1)

    xp, pairs = backend.xp, chains * len(shifts)
    parts = backend.parts_for(sites, pairs)
    matches = xp.zeros((chains, len(shifts)), np.uint64)
    grid = pairs * parts, backend.block_threads(sites)
    arguments = keys, sites, int(periodic), xp.asarray(shifts), len(shifts), parts, matches
    backend.module(KERNELS, {}).launch("count_matches", *grid, *arguments)
    return backend.to_host(matches).view(np.int64)


class ProductSums:
    """Sums s at each site, and then s s' at each of some pairs, over an engine's chains."""

    def __init__(self, engine: Engine, pairs: NDArray[np.integer]) -> None:
        self._engine, self._pairs, self._listed = engine, pairs, None
        self.count = engine.model.n_sites + len(pairs)

    def add(self, chains: Indices, sums: Array) -> None:
        """Add to int64 sums (row, `count`) on the device those over the chains (row, member)."""
        backend, sites, (rows, members) = (
            self._engine.backend,
            self._engine.model.n_sites,
            chains.shape,
        )
        if not isinstance(backend, KernelBackend):
            spins = self._engine.spins().reshape(-1, sites)[chains]
            bits = np.packbits(spins.transpose(0, 2, 1) > 0, axis=-1)
            differing = np.bitwise_count(bits[:, self._pairs[:, 0]] ^ bits[:, self._pairs[:, 1]])
            sums[:, :sites] += spins.sum(axis=1, dtype=np.int64)
            sums[:, sites:] += members - 2 * differing.sum(axis=-1, dtype=np.int64)
            return

        xp, module, words = backend.xp, backend.module(KERNELS, {}), -(-members // 64)
        spins, slot_of_site = self._engine.grouped_spins()
        if self._listed is None:
            listed = np.concatenate([np.arange(sites), self._pairs.ravel()])
            listed = listed if slot_of_site is None else slot_of_site[listed]
            self._listed = xp.asarray(listed.astype(np.uint32))
        _, slots, size = spins.shape
        bits = xp.empty((rows, slots, words), np.uint64)
        parts = backend.parts_for(_PACKING_COST * 32 * slots, 2 * rows * words)
        grid = 2 * rows * words * parts, backend.block_threads(slots)
        given = spins, slots, size, xp.asarray(chains, np.int64), members
        module.launch("pack_chains", *grid, *given, parts, bits)
        parts = backend.parts_for(_PRODUCT_COST * words * self.count, rows)
        grid = rows * parts, backend.block_threads(self.count)
        given_bits = bits, slots, members, self._listed, sites, len(self._pairs)
        module.launch("add_products", *grid, *given_bits, parts, sums)
