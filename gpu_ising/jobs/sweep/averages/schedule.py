"""How long each realisation runs. It follows from its own round trips, and from the average.

A realisation has settled once its configurations have made a round trip each, on average. It then
runs as long again, and is measured in that time alone: had the same steps decided when to stop,
the average would lean towards the states in which round trips are quick.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpu_ising.engines.engine import Integers
from gpu_ising.jobs.sweep.averages.records import Record, joined
from gpu_ising.jobs.sweep.settings import Settings

FIRST_CHECK, _FIRST_BIN = 256, 8
TRIPS_PER_RUNG = 1.0
# The last few, which cannot move the average, end at this multiple of the median run.
_LONGEST_RUN = 32


def few(realisations: int) -> float:
    """So many, each wrong by the spread between realisations, move the mean by half an error."""
    return math.sqrt(realisations) / 2


def needed_trips(record: Record) -> float:
    """Those of each replica's ladder, in a realisation that has settled."""
    return float(record["unbroken"] * TRIPS_PER_RUNG * (len(record["betas"]) - record["hot_end"]))


class Schedule(NamedTuple):
    """Steps count from 0, but powers of two from the end of the user's `burn_in`."""

    burn_in: int
    last: int
    is_fixed: bool

    @classmethod
    def of(cls, settings: Settings) -> Self:
        skipped, length = settings.burn_in or 0, settings.sweeps or settings.max_sweeps or 0
        return cls(skipped, skipped + length, settings.sweeps is not None)

    def next_boundary(self, step: int) -> int:
        """The first power of two after this step."""
        return self.burn_in + max(1 << max(step - self.burn_in, 0).bit_length(), _FIRST_BIN)

    def begins_bin(self, step: int) -> bool:
        """The last bin is never shorter than all before it."""
        return step == self.next_boundary(step - 1) and 2 * step - self.burn_in <= self.last

    def may_settle(self, step: int) -> bool:
        return step == self.next_boundary(step - 1) and 2 * (step - self.burn_in) >= FIRST_CHECK

    def goal(self, step: int) -> int:
        """Where realisations that have made these steps are next looked at."""
        check = max(self.next_boundary(step), self.burn_in + FIRST_CHECK)
        return self.last if self.is_fixed else min(check, self.last)

    def unfinished(self, records: Sequence[Record], doublings: int) -> NDArray[np.bool_]:
        """Which of a ladder's realisations go on, once the average has asked for `doublings`."""
        steps, settled = joined(records, "steps"), joined(records, "settled")
        if self.is_fixed:
            return steps < self.last
        ends: Integers = self.burn_in + ((settled - self.burn_in) << 1 + doublings)
        going = steps < np.where(settled, np.minimum(ends, self.last), self.last)
        is_late = steps >= _LONGEST_RUN * np.median(steps)
        are_last = (going <= is_late).all() and going.sum() <= few(len(steps)) / 2
        if are_last and steps.any():
            going &= (settled > 0) | [
                step != self.next_boundary(step - 1) for step in steps.tolist()
            ]
        return going
