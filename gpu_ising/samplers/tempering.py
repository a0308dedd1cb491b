"""How well replica exchange (parallel tempering) mixes: accepted swaps and round trips."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.engines.engine import Floats, Indices

# The ends of the ladder that a configuration has touched: none, hot, or hot and then cold.
_UNSEEN, _DESCENDING, _ASCENDING = range(3)
# Steps times chains. Counting one step takes nearly as long, and longer than a small ladder's step.
_COUNTED_AT_ONCE = 2**14


class SwapCounter:
    """Counts the swaps of chains ordered (rung, replica), with betas ascending.

    A round trip runs from the rung `hot_end` to the last and back.
    """

    def __init__(self, rungs: int, replicas: int, hot_end: int = 0) -> None:
        self._hot_end = hot_end
        self._counts: dict[str, NDArray[Any]] = {
            "tried": np.zeros(rungs - 1, np.int64),
            "accepted": np.zeros((rungs - 1, replicas), np.int64),
            "round_trips": np.zeros(replicas, np.int64),
            "progress": np.full((rungs, replicas), _UNSEEN, np.int8),
        }
        # The steps that are yet to be counted, with origins from before the first of them.
        self._steps, self._waiting = range(0), list[Indices]()

    @property
    def counters(self) -> dict[str, NDArray[Any]]:
        """The arrays that make up the state, themselves and not copies."""
        self._catch_up()
        return self._counts

    @property
    def round_trips(self) -> NDArray[np.int64]:
        return self.counters["round_trips"]

    def count(self, first_step: int, origins: Indices) -> None:
        """Follow some steps, given where each chain's configuration was before the first."""
        if first_step != self._steps.stop:
            self._catch_up()
        begin = self._steps.start if self._waiting else first_step
        self._waiting.append(self._waiting[-1][-1].take(origins) if self._waiting else origins)
        self._steps = range(begin, first_step + len(origins))
        if len(self._steps) * origins.shape[1] >= _COUNTED_AT_ONCE:
            self._catch_up()

    def rates(self) -> Floats:
        """Each rung's share of accepted swaps with the next hotter one; NaN if none was tried."""
        counts = self.counters
        with np.errstate(invalid="ignore"):
            return np.concatenate([[np.nan], counts["accepted"].mean(axis=1) / counts["tried"]])

    def _catch_up(self) -> None:
        """On copies, so that Ctrl-C leaves nothing half counted."""
        if not self._waiting:
            return
        tried, accepted, trips, progress = (values.copy() for values in self._counts.values())
        path = np.vstack([np.arange(progress.size), *self._waiting]).reshape(-1, *progress.shape)
        steps, parity = len(self._steps), self._steps.start % 2
        tried[parity::2] += (steps + 1) // 2
        tried[1 - parity :: 2] += steps // 2
        accepted += (path[1:, 1:] == path[:-1, :-1]).sum(axis=0)
        if len(progress) > 1:
            trips += _round_trips(progress, path[1:, [self._hot_end, -1]])
        counted = tried, accepted, trips, progress.take(path[-1])
        self._counts, self._waiting = dict(zip(self._counts, counted, strict=True)), []


def _round_trips(progress: NDArray[np.int8], at_ends: Indices) -> NDArray[np.intp]:
    """The trips that each replica completes. This brings the `progress` up to date.

    `at_ends` is (step, hot and cold end, replica). Each configuration's visits are sorted
    together; those to the cold end count only once it has been to the hot one.
    """
    replicas = progress.shape[1]
    visits = np.argsort(at_ends, axis=None, kind="stable")
    visitor, hot = at_ends.take(visits), visits // replicas % 2 == 0
    stored, been_hot = progress.take(visitor), np.where(hot, visitor, -1)
    seen = (stored != _UNSEEN) | (np.maximum.accumulate(been_hot) == visitor)
    after = np.where(hot, _DESCENDING, np.where(seen, _ASCENDING, _UNSEEN))
    first = np.diff(visitor, prepend=-1) > 0
    before = np.where(first, stored, np.roll(after, 1))
    last = np.roll(first, -1)
    progress.put(visitor[last], after[last])
    return np.bincount(visitor[hot & (before == _ASCENDING)] % replicas, minlength=replicas)
