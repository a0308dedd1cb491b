"""The tables and bit planes that cuda_kernels/realisations/rung.cuh reads."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.stream import Words
from gpu_ising.engines.engine import Floats, Integers
from gpu_ising.engines.realisations.engine import levels
from gpu_ising.engines.realisations.layout import DrawnWeights, SharedLayout

SEGMENT = 64
_WIDEST_ROW, _BOUNDS = 12, 16


class NeighbourRows:
    """Each site's edges in rows of `group`: first a row for every site, then the further ones.

    `edges` and `neighbours` are (k, row). An empty entry has an edge past the last, to the ghost.
    """

    def __init__(self, layout: SharedLayout) -> None:
        sites, ends = layout.ghost + 1, layout.ends
        degrees = np.bincount(ends.ravel(), minlength=sites)
        most, usual = degrees[:-1].max(), np.quantile(degrees[:-1], 0.9, method="higher")
        self.group = int(most if most <= _WIDEST_ROW else np.clip(usual, 4, 8))
        self.is_regular = bool((degrees[:-1] == self.group).all()) and not degrees[-1]
        more = np.maximum(-(-degrees // self.group) - 1, 0)
        self.more_rows = sites + np.concatenate([[0], more.cumsum()])
        self.owners = np.concatenate([np.arange(sites), np.repeat(np.arange(sites), more)])
        order = np.argsort(ends.ravel(), kind="stable")
        owner = ends.ravel()[order]
        further, k = np.divmod(
            np.arange(len(order)) - (degrees.cumsum() - degrees)[owner], self.group
        )
        row = np.where(further, self.more_rows[owner] + further - 1, owner)
        self.has_fields_last = bool(degrees[-1]) and not more[:-1].any()
        if self.has_fields_last:
            k[ends.ravel()[order ^ 1] == layout.ghost] = self.group - 1
        self.edges = np.full((self.group, len(self.owners)), len(ends))
        self.neighbours = np.full_like(self.edges, layout.ghost)
        self.edges[k, row], self.neighbours[k, row] = order // 2, ends.ravel()[order ^ 1]
        self.has_more = len(self.owners) > sites
        # One of two colours has every edge once.
        is_halved = len(layout.colour_starts) == 3 and not (degrees[-1] or self.has_more)
        self.times_counted = 1 if is_halved else 2
        self.counted = int(layout.colour_starts[1]) if is_halved else len(self.owners)

    def loads(self, sizes: NDArray[Any]) -> Integers:
        """Each site's sum of `sizes`, (edge, realisation), as (site, realisation)."""
        by_row = reduce(np.add, (sizes[edges] for edges in self.edges))
        sites = len(self.more_rows) - 1
        np.add.at(by_row, self.owners[sites:], by_row[sites:].copy())
        return np.asarray(by_row[:sites])


def segment_tables(layout: SharedLayout) -> dict[str, Integers]:
    """For each axis, or just once, the sites in runs of `SEGMENT` that have the same weights."""
    starts, segments, weights = [0], list[Integers](), list[Integers]()
    for waves in layout.waves if layout.axes else np.zeros((1, 2, layout.ghost), np.int64):
        own = np.vstack([layout.pattern.astype(np.int64), waves])
        kinds, kind_of, counts = np.unique(own.T, axis=0, return_inverse=True, return_counts=True)
        members = np.split(np.argsort(kind_of.ravel(), kind="stable"), counts.cumsum()[:-1])
        for kind, sites in zip(kinds, members, strict=True):
            padded = np.pad(sites, (0, -len(sites) % SEGMENT), constant_values=layout.ghost)
            segments += list(padded.reshape(-1, SEGMENT))
            weights += [kind] * (len(padded) // SEGMENT)
        starts.append(len(segments))
    return {
        "axis_starts": np.array(starts),
        "segments": np.array(segments),
        "waves": np.array(weights),
    }


def rung_table(keys: Words, level_scales: Floats, gaps: Floats) -> Words:
    """A row for each rung. Bound k is the number of random values whose level is above k."""
    bounds, scales = np.zeros((len(keys), _BOUNDS), np.int64), level_scales[:, None]
    for digit in reversed(range(32)):
        tried = np.minimum(bounds + 2**digit, 2**31)
        bounds = np.where(levels(tried - 1, scales) > np.arange(_BOUNDS), tried, bounds)
    reals = np.column_stack([level_scales, gaps]).view(np.uint32)
    return np.hstack([keys, reals, bounds.astype(np.uint32)])


class Planes:
    """The disorder in bit planes. Sizes drop the `shift` low digits that are zero in all."""

    def __init__(self, layout: SharedLayout, rows: NeighbourRows, draws: DrawnWeights) -> None:
        self._layout, self._rows, self._draws = layout, rows, draws
        used = in_links = largest_load = 0
        for first in range(0, len(draws.weights), 32):
            sizes = abs(self._by_edge(slice(first, first + 32)))
            used |= int(np.bitwise_or.reduce(sizes, axis=None))
            in_links |= int(np.bitwise_or.reduce(sizes[: layout.n_links], axis=None))
            largest_load = max(largest_load, int(rows.loads(sizes)[:-1].max()))
        self.shift = _low_zeros(used)
        self.field_digits = _low_zeros(in_links >> self.shift) if rows.has_fields_last else 0
        is_plain = rows.is_regular and used >> self.shift == 1 and draws.weights.all()
        self.digits = 0 if is_plain else max((used >> self.shift).bit_length(), 1)
        # Rounded up a little, so that batches of one model share their compiled kernel.
        self.digits += -self.digits % 4 if self.digits > 16 else 0
        usual_load = rows.group * (2 ** max(self.digits, 1) - 1)
        self.load_digits = max(largest_load >> self.shift, usual_load).bit_length()

    def of_bundle(self, own: slice, numbers: Integers, words: int) -> Words:
        """The couplings, the sites' planes and the strata of these realisations."""
        weights, edges = self._by_edge(own), self._rows.edges
        planes, of_sites = [packed_words(weights < 0, words)], []
        if self.digits:
            sizes, is_link = (
                abs(weights) >> self.shift,
                np.arange(len(weights)) < self._layout.n_links,
            )
            planes += [
                packed_words((weights != 0) & is_link[:, None], words),
                *_sliced(sizes, self.digits, words),
            ]
            present = np.pad(self._draws.present[own].T, ((0, 1), (0, 0)))
            of_sites = [
                packed_words(present, words),
                *_sliced(self._rows.loads(sizes), self.load_digits, words),
            ]
        by_row = np.array(planes)[:, edges].reshape(-1, edges.shape[1], words)
        parts = [_in_runs(np.array(own)) for own in (by_row, of_sites) if len(own)]
        return np.concatenate([*parts, np.ravel(_sliced(numbers[None], 2, words))])

    def constants(self) -> Integers:
        """Those of moments.cuh, (realisation, constant)."""
        layout, (weights, present), times = self._layout, self._draws, self._rows.times_counted
        sizes = np.array([abs(row).sum() for row in weights]) >> self.shift
        links = np.maximum(np.count_nonzero(weights[:, : layout.n_links], axis=1), 1)
        waves = np.vstack([layout.pattern, *layout.waves]).astype(np.float64)
        projected = [row @ waves.T for row in present]
        return np.column_stack([times * sizes, times * links, np.array(projected, np.int64)])

    def _by_edge(self, own: slice) -> Integers:
        """Weights (edge, realisation), with a zero for the empty entries."""
        return np.pad(self._draws.weights[own].T, ((0, 1), (0, 0)))


def _in_runs(planes: Words) -> Words:
    """(plane, row, word) as `plane_of` in rung.cuh reads it."""
    count, rows, words = planes.shape
    run = 32 if words == 1 else 1
    padded = np.pad(planes, ((0, 0), (0, -rows % run), (0, 0)))
    return padded.reshape(count, -1, run * words).swapaxes(0, 1).ravel()


def _low_zeros(number: int) -> int:
    return max((number & -number).bit_length() - 1, 0)


def packed_words(bits: NDArray[Any], words: int) -> Words:
    """The last axis, of realisations, as so many words."""
    packed = np.zeros((*bits.shape[:-1], 4 * words), np.uint8)
    packed[..., : -(-bits.shape[-1] // 8)] = np.packbits(np.ascontiguousarray(bits), -1, "little")
    return packed.view(np.uint32)


def _sliced(numbers: Integers, digits: int, words: int) -> list[Words]:
    planes = []
    for low in range(0, digits, 8):
        byte = np.ascontiguousarray((numbers >> low).astype(np.uint8))
        planes += [packed_words(byte & 1 << bit, words) for bit in range(min(digits - low, 8))]
    return planes
