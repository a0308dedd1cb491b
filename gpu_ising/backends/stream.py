"""Random numbers as a pure function of chain, step, purpose and place: Philox4x32-10.

No generator state is kept. The key names the chain (see `chain_keys`), and the counter is

    word 0   step, low 32 bits
    word 1   index: a word of 32 sites, a site or an edge, as the purpose defines it
    word 2   substep: which pass within the step
    word 3   step, high 16 bits | purpose, 8 bits | number of the draw at this index, 8 bits

cuda_kernels/philox.cuh is the twin of this module. Any change to the bits that a seed gives
must raise STREAM_VERSION, once between releases; storage/older_streams.py lets stored runs go on.
"""

import hashlib
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

STREAM_VERSION = 2
MAX_STEPS = 2**48

Words = NDArray[np.uint32]


class Purpose(IntEnum):
    """Every use of random numbers. Kernels see these as PURPOSE_START and so on."""

    START = 0
    GLAUBER = 1
    BONDS = 2
    FLIPS = 3
    SWAPS = 4
    SINGLE_SITES = 5
    WOLFF = 6
    PILOT = 7
    EXTRA_BONDS = 8
    CYCLES = 9
    TOGGLES = 10
    PAST = 11
    JUMPS = 12
    ANNEALING = 13
    OWN_MOVES = 255  # moves outside the engines' launches, told apart by the substep


def chain_keys(seed: int, fingerprint: bytes, chains: Iterable[tuple[float, int]]) -> Words:
    """The key of each (beta, replica), shape (chains, 2). A chain's place in a batch is unused."""
    common = hashlib.blake2b(b"%x:%b" % (seed, fingerprint), digest_size=8)
    digests = []
    for beta, replica in chains:
        digest = common.copy()
        digest.update(struct.pack("<dQ", beta, replica))
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u4").astype(np.uint32).reshape(-1, 2)


def philox(counter: Iterable[ArrayLike], key: Iterable[ArrayLike]) -> list[Words]:
    """The four output words for four counter words and two key words, which all broadcast."""
    c0, c1, c2, c3 = (np.atleast_1d(np.asarray(word, np.uint32)) for word in counter)
    key0, key1 = (np.atleast_1d(np.asarray(word, np.uint32)) for word in key)
    for _ in range(10):
        high0, low0 = _multiply_wide(c0, 0xD2511F53)
        high1, low1 = _multiply_wide(c2, 0xCD9E8D57)
        c0, c1, c2, c3 = high1 ^ c1 ^ key0, low1, high0 ^ c3 ^ key1, low0
        key0 = key0 + np.uint32(0x9E3779B9)
        key1 = key1 + np.uint32(0xBB67AE85)
    return [c0, c1, c2, c3]


def _multiply_wide(words: Words, factor: int) -> tuple[Words, Words]:
    product = words.astype(np.uint64)
    product *= np.uint64(factor)
    product >>= np.uint64(32)
    return product.astype(np.uint32), words * np.uint32(factor)


@dataclass(frozen=True)
class Stream:
    """The random numbers of some chains for one step, purpose and substep.

    `keys` has shape (..., 2); its leading axes, `step` and `substep` broadcast with the index.
    """

    keys: Words
    step: int | NDArray[np.integer[Any]]
    purpose: Purpose
    substep: int | NDArray[np.integer[Any]] = 0

    def draw(self, index: ArrayLike, number: int = 0) -> list[Words]:
        """Four random words for each index."""
        label = (self.step >> 32) << 16 | int(self.purpose) << 8 | number
        counter = (self.step & 0xFFFFFFFF, index, self.substep, label)
        return philox(counter, (self.keys[..., 0], self.keys[..., 1]))
