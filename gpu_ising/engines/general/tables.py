"""Writes a layout into the flat arrays that cuda_kernels/general/tables.cuh reads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from gpu_ising.backends.backend import aligned_zeros
from gpu_ising.backends.stream import Words
from gpu_ising.engines.bernoulli import CHUNK
from gpu_ising.engines.engine import Integers
from gpu_ising.engines.fourier_modes import site_weights
from gpu_ising.engines.general.layout import Columns, SlotLayout
from gpu_ising.engines.weights import FINE_BITS, split
from gpu_ising.errors import InputError
from gpu_ising.models import Model

if TYPE_CHECKING:
    from gpu_ising.engines.general.layout import Rows

OCTET = 8
_IRREGULAR = 2**31
_OPENS, _CLOSES = 2**31, 2**30
_MAX_ENTRIES = 2**32 - 2**16
_EDGES_AT_ONCE = 2**18


def layout_words(layout: SlotLayout) -> Words:
    high, low = divmod(layout.pair_weight % 2**64, 2**32)
    header = [layout.sites, layout.pitch, layout.colours, len(layout.first_slots) - 1, low, high]
    unit = np.array(layout.unit.factors, "<f8").view("<u4")
    sections = [np.array(header), unit, layout.colour_bounds, layout.first_slots]
    return np.concatenate(sections).astype(np.uint32)


def octets(columns: Columns) -> int:
    """The runs of eight columns, the last of which may be short."""
    return -(-int(columns.bounds[-1]) // OCTET)


def column_table(layout: SlotLayout, rows: "Rows", depth: int = 1) -> Words:
    """Rows in columns of 16, with a summary of each column that is regular."""
    columns = layout.columns(rows, depth)
    count = OCTET * octets(columns)
    table = _Table(columns.bounds, count, CHUNK * count, rows.data)
    cuts = np.searchsorted(rows.indptr, np.arange(0, rows.nnz, _EDGES_AT_ONCE)).clip(min=1)
    for first, end in pairwise([*cuts.tolist(), layout.sites + 1]):
        edges = slice(rows.indptr[first], rows.indptr[end])
        table.write(columns.entries(first, end), rows, edges)

    for first in range(0, count, _EDGES_AT_ONCE // CHUNK):
        part = slice(first, first + _EDGES_AT_ONCE // CHUNK)
        ends, coarse = table.ends.reshape(-1, CHUNK)[part], table.coarse.reshape(-1, CHUNK)[part]
        steps = (ends[:, :1] > 0) * np.arange(CHUNK, dtype=np.uint32)
        for kind, values in enumerate((ends - steps, coarse)):
            regular = (values == values[:, :1]).all(axis=1)
            table.summaries[part, kind] = np.where(regular, values[:, 0], np.uint32(_IRREGULAR))
    widths = np.diff(columns.bounds)
    table.owners[: columns.bounds[-1]] = np.repeat(
        np.stack([layout.first_slots[:-1], layout.first_slots[1:] - 1], 1), widths, axis=0
    )
    table.owners[columns.bounds[:-1][widths > 0], 1] |= _OPENS
    table.owners[columns.bounds[1:][widths > 0] - 1, 1] |= _CLOSES
    table.owners[OCTET - 1 : columns.bounds[-1] : OCTET, 1] |= _CLOSES
    scattered = 2 * np.count_nonzero(table.summaries[:, 0] == _IRREGULAR) > count
    bare = np.flatnonzero(widths == 0)
    table.words[6:8] = scattered, count // OCTET
    if len(bare):
        table.words[8:10] = bare[0], bare[-1] + 1
    return table.words


def row_table(rows: "Rows") -> Words:
    """Rows as they are, for moves that visit one site at a time."""
    table = _Table(rows.indptr.astype(np.int64), 0, rows.nnz, rows.data)
    for first in range(0, rows.nnz, _EDGES_AT_ONCE):
        edges = slice(first, first + _EDGES_AT_ONCE)
        table.write(edges, rows, edges)
    return table.words


def take_numbers(words: Words) -> Words:
    """The weight of each entry of a table whose weights are small, and so all in their fine parts.

    The table then has no weights in its summaries, so that any can be written into it.
    """
    summaries, owners, _, _, fine = CHUNK * words[:5].astype(np.int64)
    words[summaries + 1 : owners : 2] = _IRREGULAR
    return words[fine:].copy()


def stacked(tables: Sequence[Words]) -> Words:
    """Those of a batch's models, at a stride that the first names, with the most octets of any."""
    if len(tables) == 1:
        return tables[0]
    stride = max(map(len, tables))
    words = aligned_zeros((len(tables) * stride,), np.uint32).reshape(-1, stride)
    for row, own in zip(words, tables, strict=True):
        row[: len(own)] = own
    words[:, 10:12] = stride // CHUNK, words[:, 7].max()
    return words.reshape(-1)


def mode_table(model: Model, layout: SlotLayout) -> Words:
    """For each Fourier axis and slot, a 16-bit cosine below a 16-bit sine."""
    table = np.zeros((len(model.fourier_axes), layout.pitch), np.uint32)
    for weights, axis in zip(table, model.fourier_axes, strict=True):
        cosines, sines = site_weights(model, axis).astype(np.uint16).astype(np.uint32)
        weights[layout.slot_of_site] = np.broadcast_to(cosines | sines << 16, model.shape).ravel()
    return table


class _Table:
    """A header of where the sections begin, in units of 16 words, and then the sections."""

    def __init__(self, bounds: Integers, columns: int, entries: int, weights: Integers) -> None:
        if entries > _MAX_ENTRIES:
            raise InputError(f"this graph needs {entries:,} entries, over the limit of 2^32")
        has_fine = bool(np.bitwise_or.reduce(weights) % 2**FINE_BITS)
        lengths = np.array(
            [CHUNK + len(bounds), 2 * columns, 2 * columns, entries, entries, entries * has_fine]
        )
        offsets = np.cumsum(-(-lengths // CHUNK))
        self.words = aligned_zeros((CHUNK * int(offsets[-1]),), np.uint32)
        summaries, owners, self.ends, self.coarse, self.fine = (
            self.words[CHUNK * offset :][:length]
            for offset, length in zip(offsets[:-1], lengths[1:], strict=True)
        )
        self.summaries, self.owners = summaries.reshape(-1, 2), owners.reshape(-1, 2)
        self.words[:5] = *offsets[:4], offsets[4] * has_fine
        if len(weights) and not has_fine and weights.min() == weights.max():
            self.words[5] = (weights[0] >> FINE_BITS) % 2**32
        self.words[CHUNK:][: len(bounds)] = bounds

    def write(self, entries: Integers | slice, rows: "Rows", edges: slice) -> None:
        coarse, fine = split(rows.data[edges])
        self.ends[entries] = rows.indices[edges]
        self.coarse[entries] = coarse.astype(np.uint32)
        if len(self.fine):
            self.fine[entries] = fine.astype(np.uint32)
