"""How well replica exchange (parallel tempering) mixes: accepted swaps and round trips."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.engines.engine import Floats, Indices

# The ends of the ladder that a configuration has touched: none, hot, or hot and then cold.
_UNSEEN, _DESCENDING, _ASCENDING = range(3)


class SwapCounter:
    """Counts the swaps of chains ordered (rung, replica), with betas ascending.

    A round trip runs from the rung `hot_end` to the last and back.
    """

    def __init__(self, rungs: int, replicas: int, hot_end: int = 0) -> None:
        self._hot_end = hot_end
        self.tried = np.zeros(rungs - 1, np.int64)
        self.accepted = np.zeros((rungs - 1, replicas), np.int64)
        self.round_trips = np.zeros(replicas, np.int64)
        self.progress = np.full((rungs, replicas), _UNSEEN, np.int8)

    @property
    def counters(self) -> dict[str, NDArray[Any]]:
        """The arrays that make up the state, themselves and not copies."""
        names = "tried", "accepted", "round_trips", "progress"
        return {name: getattr(self, name) for name in names}

    def count(self, first_step: int, origins: Indices) -> None:
        """Follow some steps, given where each chain's configuration was before the first."""
        steps, shape = len(origins), self.progress.shape
        path = np.vstack([np.arange(self.progress.size), origins]).reshape(-1, *shape)
        self.tried[first_step % 2 :: 2] += (steps + 1) // 2
        self.tried[1 - first_step % 2 :: 2] += steps // 2
        self.accepted += (path[1:, 1:] == path[:-1, :-1]).sum(axis=0)
        if shape[0] > 1:
            self._count_round_trips(path[1:, [self._hot_end, -1]])
        self.progress = self.progress.take(path[-1])

    def rates(self) -> Floats:
        """Each rung's share of accepted swaps with the next hotter one; NaN if none was tried."""
        with np.errstate(invalid="ignore"):
            return np.concatenate([[np.nan], self.accepted.mean(axis=1) / self.tried])

    def _count_round_trips(self, at_ends: Indices) -> None:
        """`at_ends` is (step, hot and cold end, replica). Each configuration's visits are sorted
        together; those to the cold end count only once it has been to the hot one."""
        replicas = len(self.round_trips)
        visits = np.argsort(at_ends, axis=None, kind="stable")
        visitor, hot = at_ends.take(visits), visits // replicas % 2 == 0
        stored, been_hot = self.progress.take(visitor), np.where(hot, visitor, -1)
        seen = (stored != _UNSEEN) | (np.maximum.accumulate(been_hot) == visitor)
        after = np.where(hot, _DESCENDING, np.where(seen, _ASCENDING, _UNSEEN))
        first = np.diff(visitor, prepend=-1) > 0
        before = np.where(first, stored, np.roll(after, 1))
        returned = visitor[hot & (before == _ASCENDING)]
        self.round_trips += np.bincount(returned % replicas, minlength=replicas)
        last = np.roll(first, -1)
        self.progress.put(visitor[last], after[last])
