"""Where each site's bit lies; cuda_kernels/packed/layout.cuh describes the arrangement."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from types import ModuleType

import numpy as np

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.backends.bits import as_words
from gpu_ising.errors import InputError

QUAD_STRIDE = 16
GROUP_PAIRS = 4 * QUAD_STRIDE
TILE_WIDTH = 64
# Up to here, the random index of every word fits its 32 bits.
MAX_PADDED_SITES = 2**38
SLAB_BYTES = 2**22
# A torus with fewer sites fills too little of its words and vectors, and is swept as flat planes.
_LEAST_SITES_IN_STRIPS = 2**14


def ceil_div(count: int, divisor: int) -> int:
    return -(-count // divisor)


@dataclass(frozen=True)
class PlaneLayout:
    """The bit planes of a torus with sides (y, x) or (z, y, x)."""

    sides: tuple[int, ...]

    def __post_init__(self) -> None:
        padded = self.depth * 2 * self.padded_pairs * ceil_div(self.width, TILE_WIDTH) * TILE_WIDTH
        if padded > MAX_PADDED_SITES or max(self.sides) >= 2**31:
            raise InputError(
                f"a lattice of {'x'.join(map(str, self.sides))} is too large: "
                "the limit is 2^38 sites (524288x524288), and 2^31 along one side"
            )

    @property
    def depth(self) -> int:
        return self.sides[0] if len(self.sides) == 3 else 1

    @property
    def height(self) -> int:
        return self.sides[-2]

    @property
    def width(self) -> int:
        return self.sides[-1]

    @property
    def pairs(self) -> int:
        return self.height // 2

    @property
    def words(self) -> int:
        return ceil_div(self.width, 32)

    @property
    def padded_pairs(self) -> int:
        """The step in the random index from one strip to the next."""
        return ceil_div(self.pairs, QUAD_STRIDE) * QUAD_STRIDE

    @property
    def folded(self) -> bool:
        """Whether the strips are so short that they lie end to end, and are walked as one."""
        return len(self.sides) == 3 and self.words == 1 and self.pairs < QUAD_STRIDE

    @property
    def swept_flat(self) -> bool:
        """Whether its sweeps are those of `flat.py`, which draw other random numbers."""
        return prod(self.sides) < _LEAST_SITES_IN_STRIPS

    @property
    def pitch(self) -> int:
        return self.pairs if self.folded else self.padded_pairs

    @property
    def strips(self) -> tuple[int, int]:
        """How many strips threads walk along, and the pairs of each."""
        if self.folded:
            return 1, self.depth * self.pairs
        return self.depth * self.words, self.pairs

    @property
    def colour_words(self) -> int:
        return prod(self.plane_shape[1:])

    @cached_property
    def plane_shape(self) -> tuple[int, int, int, int]:
        """(colour, z, word, pair). Spare planes of z let the last vector of a fold be whole."""
        strips, pairs = self.strips
        words = strips * ceil_div(pairs, QUAD_STRIDE) * QUAD_STRIDE
        return 2, ceil_div(words, self.words * self.pitch), self.words, self.pitch

    @cached_property
    def columns(self) -> Array:
        """The bits of each strip's words that are sites, shape (word, 1)."""
        masks = np.full((self.words, 1), 0xFFFFFFFF, np.uint32)
        masks[-1] >>= -self.width % 32
        return masks

    @property
    def words_in_one(self) -> int:
        """How many short words of a narrow lattice share one of a `Trail`."""
        return max(32 >> (self.width - 1).bit_length(), 1)

    def trail_layout(self) -> tuple[int, Array]:
        """The words of a chain in a `Trail`, and each site's slot."""
        z, y, x = np.ogrid[: self.depth, : self.height, : self.width]
        word = (
            (x + y + z) % 2 * self.colour_words + (z * self.words + x // 32) * self.pitch + y // 2
        )
        slots = word * (32 // self.words_in_one) + x % 32
        return 2 * self.colour_words // self.words_in_one, slots.ravel().astype(np.int32)

    def sites_of(self, planes: Array) -> Array:
        """A view of bit planes without their padding."""
        return planes[:, :, : self.depth, :, : self.pairs]

    def to_planes(self, xp: ModuleType, rows: Array, planes: Array | None = None) -> Array:
        """Rows of packed bytes, (n, *sides[:-1], byte), as bit planes (n, *plane_shape).

        The rows may be on the host. `planes` are written over, if they are given.
        """
        rows = rows.reshape(-1, self.depth, self.pairs, 2, rows.shape[-1])
        if planes is None:
            planes = xp.zeros((len(rows), *self.plane_shape), np.uint32)
        for n, z, pair in self._slabs(len(rows)):
            words = as_words(xp, xp.asarray(rows[n, z, pair]))
            colours = words.transpose(0, 3, 1, 4, 2) & xp.asarray(self.columns)
            _exchange(xp, colours[:, 0], colours[:, 1], z)
            self.sites_of(planes)[n, :, z, :, pair] = colours
        return planes

    def to_rows(self, backend: Backend, planes: Array, on_host: bool = False) -> Array:
        """The inverse of `to_planes`."""
        xp, row_bytes = backend.xp, ceil_div(self.width, 8)
        shape = len(planes), self.depth, self.pairs, 2, row_bytes
        rows = (np if on_host else xp).empty(shape, np.uint8)
        for n, z, pair in self._slabs(len(planes)):
            by_pair = (
                self.sites_of(planes)[n, :, z, :, pair].transpose(0, 2, 4, 1, 3).copy(order="C")
            )
            _exchange(xp, by_pair[:, :, :, 0], by_pair[:, :, :, 1], z)
            slab = by_pair.view(np.uint8)[..., :row_bytes]
            rows[n, z, pair] = backend.to_host(slab) if on_host else slab
        return rows.reshape(len(planes), *self.sides[:-1], row_bytes)

    def _slabs(self, lattices: int) -> Iterator[tuple[slice, ...]]:
        """Slices of (lattice, z, pair), so that converting takes little memory of its own."""
        cuts, room = [], SLAB_BYTES // (8 * self.words)
        for count in self.pairs, self.depth, lattices:
            cuts.append(
                [slice(first, first + max(room, 1)) for first in range(0, count, max(room, 1))]
            )
            room //= max(count, 1)
        return product(*cuts[::-1])


def _exchange(xp: ModuleType, first: Array, second: Array, z: slice) -> None:
    """Swap the bits with odd x + z, which turns a pair's rows into its colours, and back."""
    odd = np.uint32(0xAAAAAAAA) >> np.arange(z.start, z.start + first.shape[1], dtype=np.uint32) % 2
    difference = first ^ second
    difference &= xp.asarray(odd[:, None, None])
    first ^= difference
    second ^= difference
