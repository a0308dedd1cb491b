"""Four replicas of many realisations on one ladder of temperatures.

A step is a round of tempering swaps, a cluster move if there is one, and Metropolis sweeps. All
realisations share the thermal noise, and no two chains of one realisation do. So a realisation's
bits depend on its number, and not on which others run beside it.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Backend
from gpu_ising.backends.stream import Purpose, Stream, Words, chain_keys
from gpu_ising.engines.engine import Floats, Integers
from gpu_ising.engines.realisations.layout import SharedLayout
from gpu_ising.engines.realisations.moments import REPLICAS, moment_names
from gpu_ising.engines.variates import portable_log

# Arrays that run over (realisation, rung, ...). `spins` (replica, site) are packed along the whole
# model's sites. `headings` (replica) are 0 before a configuration's first visit to the hot end, 1
# after it and 2 after the cold end. `tallies` (2, replica) count a rung's swaps with the next
# hotter one, and the round trips that end in it. `sums` (moment) end in the lowest energy.
# `histograms` (cell) count pairs of replicas by their differing sites.
State = dict[str, NDArray[Any]]

SWEEPS = 8
# Realisations open their bonds with one of so many variants of a random number, in turn.
STRATA = 4
_STEPS_PER_OVERLAP = 4
_MOST_CELLS = 96
_FEWEST_SEEDS, _MORE_SEEDS = 2, 3


def measuring_interval(paired: bool) -> int:
    """The steps from one measurement to the next."""
    return _STEPS_PER_OVERLAP if paired else 1


def cell_shift(n_sites: int) -> int:
    """A cell of the histogram holds 2^this consecutive numbers of differing sites."""
    return (n_sites // _MOST_CELLS).bit_length()


def levels(uniform: NDArray[Any], scale: float | Floats) -> Integers:
    """From 31 random bits, a number that reaches k with the probability exp(-k / scale)."""
    variate = -portable_log((uniform + 0.5) / 2**31)
    whole: Integers = np.minimum(variate * scale, 2.0**60).astype(np.int64)
    return whole


class BatchLadder(NamedTuple):
    """Ascending betas. Round trips turn at `hot_end`; the last `clustered` flip clusters."""

    betas: Floats
    hot_end: int = 0
    clustered: int = 0


class RealisationEngine(ABC):
    """The realisations with these `numbers`. Call `restore` first."""

    def __init__(
        self,
        layout: SharedLayout,
        numbers: Integers,
        rungs: BatchLadder,
        seed: int,
        backend: Backend,
    ) -> None:
        self.layout, self.numbers, self.backend = layout, numbers, backend
        betas, self.hot_end, self.clustered = rungs
        self.betas = betas
        # No replica has the number of these keys, which serve all four.
        named = ((beta, 2**63) for beta in betas.tolist())
        self.keys: Words = chain_keys(seed, layout.model.fingerprint, named)
        self.level_scales = 0.5 / np.maximum(betas * layout.unit, 1e-290)
        self.gaps = np.diff(betas, prepend=betas[0]) * (2 * layout.unit)
        n_sites = layout.model.n_sites
        self.cells = (n_sites >> cell_shift(n_sites)) + 1 if layout.paired else 0
        self._draws = layout.draws(numbers.tolist())

    def first_state(self) -> State:
        """Random spins. But with a pattern, two replicas begin in it, one of them reversed."""
        layout, shape = self.layout, (len(self.numbers), len(self.betas), REPLICAS)
        stream = Stream(self.keys[:, None], 0, Purpose.START, self.numbers[:, None, None])
        runs = np.arange(-(-layout.ghost // 128))
        words = np.stack([np.stack(stream.draw(runs, one), -1) for one in range(REPLICAS)], 2)
        spins = words.astype("<u4").reshape(*shape, -1).view(np.uint8)
        spins = spins[..., : -(-layout.ghost // 8)]
        # A random configuration is as good as one that comes from the hot end.
        headings = np.ones(shape, np.uint8)
        if not layout.paired:
            up = layout.pattern[layout.places] > 0
            spins[:, :, :2], headings[:, :, :2] = np.packbits([up, ~up], -1, "little"), 0
        sums = np.zeros((*shape[:2], len(moment_names(layout.paired)) + 1))
        sums[..., -1] = np.inf
        counts = {"tallies": (*shape[:2], 2, REPLICAS), "histograms": (*shape[:2], self.cells)}
        zeros = {name: np.zeros(own, np.uint32) for name, own in counts.items()}
        return {"spins": spins, "headings": headings, "sums": sums, **zeros}

    def advance(self, first_step: int, steps: int) -> None:
        """Run the steps numbered from `first_step`."""
        interval, sites = measuring_interval(self.layout.paired), self.layout.ghost
        for step in range(first_step, first_step + steps):
            # Few seeds find the large clusters. Ever more rarely, many find the small ones.
            seeds = _FEWEST_SEEDS * _MORE_SEEDS ** ((step ^ (step + 1)).bit_length() - 1)
            self._step(step, min(2**32 * seeds // sites, 2**31), (step + 1) % interval == 0)

    @abstractmethod
    def _step(self, step: int, seed_bound: int, measures: bool) -> None:
        """A site is a seed of the cluster move if 32 random bits are below the bound."""

    @abstractmethod
    def restore(self, state: State, next_step: int) -> None:
        """Copy in what `state` returns."""

    @abstractmethod
    def state(self) -> State:
        """Fresh host arrays."""

    @abstractmethod
    def sums(self) -> Floats:
        """Those of the `state`, alone."""

    @abstractmethod
    def tallies(self) -> Integers:
        """Those of the `state`, alone."""

    @abstractmethod
    def clear_sums(self) -> None:
        """Begin the moments and histograms afresh. The lowest energy stays."""
