"""Realisations that are running: an engine, and the bins of time that its sums go into."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_ising.analysis.averages import TIME_BLOCKS
from gpu_ising.backends import Backend, select_backend
from gpu_ising.engines.engine import Floats, Indices
from gpu_ising.engines.realisations.engine import STRATA, BatchLadder
from gpu_ising.engines.realisations.layout import SharedLayout, whole_of
from gpu_ising.engines.realisations.moments import moment_names
from gpu_ising.engines.realisations.select import realisation_engine
from gpu_ising.jobs.sweep.averages import records
from gpu_ising.jobs.sweep.averages.method import CLUSTERS, HOUDAYER
from gpu_ising.jobs.sweep.averages.records import BINS, ENGINE_STATE, OF_BINS, TRACKED, Record
from gpu_ising.jobs.sweep.averages.schedule import Schedule, needed_trips
from gpu_ising.models import Model
from gpu_ising.samplers import SamplerSpec
from gpu_ising.samplers.ladder import Ladder
from gpu_ising.storage.sweeps.chain_groups import pack_chains, unpack_chains

_SHORTEST_BLOCK = 4


@dataclass(frozen=True)
class Cohort:
    """Realisations that have made the same steps: those `chosen` of batches that begin at the
    numbers `firsts`. It holds all that a worker needs, and no file.
    """

    model: Model
    spec: SamplerSpec
    ladder: Ladder
    schedule: Schedule
    firsts: tuple[int, ...]
    chosen: tuple[Indices, ...]

    @cached_property
    def layout(self) -> SharedLayout:
        order, model = self.spec.order, self.model
        assert order
        pattern = None if order.name == "overlap" else order.patterns(whole_of(model))[0]
        has_mode = any(one.is_mode for one in self.spec.recorded(model).values())
        return SharedLayout(model, pattern, model.like_axes if has_mode else ())

    @property
    def rungs(self) -> BatchLadder:
        ladder, step = self.ladder, self.spec.method.step
        clustered = (
            len(ladder.betas) if CLUSTERS in step else ladder.cold_rungs * (HOUDAYER in step)
        )
        return BatchLadder(ladder.betas, ladder.hot_end, clustered)


class CohortStepper:
    """It starts from the `packed` record of each batch, or else afresh."""

    can_be_abandoned, held_bytes = False, 0

    def __init__(
        self,
        cohort: Cohort,
        packed: Sequence[bytes],
        goal: int,
        backend: str | Backend,
        threads: int | None,
    ) -> None:
        self._cohort, self._schedule, self.goal = cohort, cohort.schedule, goal
        self._backend = backend = select_backend(backend, threads)
        numbers = [first + own for first, own in zip(cohort.firsts, cohort.chosen, strict=True)]
        ends = np.cumsum([0, *map(len, numbers)])
        self._parts = list(map(slice, ends[:-1], ends[1:]))
        # Each half holds every stratum, so that their difference is free of what a stratum shares.
        self._halves = [
            [np.flatnonzero(own // STRATA % 2 == half) for half in (0, 1)] for own in numbers
        ]
        self._engine = realisation_engine(
            cohort.layout, np.concatenate(numbers), cohort.rungs, cohort.spec.seed, backend
        )
        self._records = list(map(unpack_chains, packed)) or self._first_records()
        own = {
            name: np.concatenate(
                [
                    one[name][chosen]
                    for one, chosen in zip(self._records, cohort.chosen, strict=True)
                ]
            )
            for name in records.OF_REALISATIONS
        }
        self.steps = self._summed_to = int(own.pop("steps")[0])
        self._engine.restore({name: own.pop(name) for name in ENGINE_STATE}, self.steps)
        self._own, self._summed = own, self._sums_by_half()

    @property
    def done(self) -> bool:
        return self.steps >= self.goal

    def advance(self, most: int) -> None:
        end = min(self.goal, self.steps + most)
        while self.steps < end:
            if self._schedule.begins_bin(self.steps) and self._bin_start < self.steps:
                self._begin_bin()
            block_end = (
                self.steps
                + self._block_length
                - (self.steps - self._bin_start) % self._block_length
            )
            stop = min(block_end, self._schedule.next_boundary(self.steps), self.goal)
            count = min(stop, end) - self.steps
            self._engine.advance(self.steps, count)
            self.steps += count
            if self.steps == stop:
                self._end_block()
            if self._schedule.may_settle(self.steps):
                enough = records.round_trips(self._engine.tallies()) >= needed_trips(
                    self._records[0]
                )
                self._own["settled"][enough & (self._own["settled"] == 0)] = self.steps
        self._backend.synchronize()  # the caller times this

    def take_output(self) -> None:
        pass

    def hand_in(self) -> tuple[int, list[tuple[bytes, int]]]:
        """The steps; and each batch's record, with the mean steps of its realisations."""
        self._end_block()
        own = self._engine.state() | self._own
        handed = []
        for record, chosen, part in zip(
            self._records, self._cohort.chosen, self._parts, strict=True
        ):
            record["histograms"] = record["histograms"].astype(np.uint32)
            for name, values in own.items():
                record[name][chosen] = values[part]
            record["steps"][chosen] = self.steps
            counts, is_used = (
                record["histograms"],
                np.isin(record["block_starts"], record["bin_starts"]),
            )
            record["histograms"] = counts.astype(np.min_scalar_type(counts.max(initial=0)))
            record |= {name: record[name][is_used] for name in OF_BINS}
            handed.append((pack_chains(record), int(np.ceil(record["steps"].mean()))))
        return self.steps, handed

    @property
    def _bin_start(self) -> int:
        return int(self._own["bin_starts"][:, 0].max())

    @property
    def _block_length(self) -> int:
        """The bin that holds a long burn-in is of no use, and so needs no blocks."""
        length = self._bin_start - self._schedule.burn_in
        return max(length // TIME_BLOCKS, _SHORTEST_BLOCK) if length > 0 else self.goal

    def _first_records(self) -> list[Record]:
        state, layout, ladder = self._engine.first_state(), self._cohort.layout, self._cohort.ladder
        count, rungs, sums = state["sums"].shape
        state |= {name: np.zeros(count, np.int64) for name in ("steps", "settled")}
        state["bin_starts"] = np.tile([0, *[-1] * (BINS - 1)], (count, 1))
        state["earlier"] = np.zeros((count, BINS - 1, rungs, len(TRACKED)))
        shared = {
            "block_starts": np.zeros(0, np.int64),
            "block_sums": np.zeros((0, TIME_BLOCKS, 2, rungs, sums - 1)),
            "block_counts": np.zeros((0, TIME_BLOCKS, 2)),
            "n_sites": np.array(layout.model.n_sites),
            "energy_scale": np.array(layout.energy_scale),
            **{name: np.array(value) for name, value in ladder._asdict().items()},
        }
        return [
            {name: values[part].copy() for name, values in state.items()} | shared
            for part in self._parts
        ]

    def _sums_by_half(self) -> Floats:
        """(batch, half, rung, moment), each added up alike whichever batches run together."""
        sums, parts = self._engine.sums()[..., :-1], zip(self._parts, self._halves, strict=True)
        return np.array(
            [[sums[part][half].sum(axis=0) for half in halves] for part, halves in parts]
        )

    def _end_block(self) -> None:
        paired, start = self._cohort.layout.paired, self._bin_start
        count = records.measurements(self._summed_to, self.steps, paired)
        block, self._summed_to = (
            (self._summed_to - start) // self._block_length % TIME_BLOCKS,
            self.steps,
        )
        if not count:
            return
        before, self._summed = self._summed, self._sums_by_half()
        for record, halves, added in zip(
            self._records, self._halves, self._summed - before, strict=True
        ):
            if start not in record["block_starts"]:
                for name in OF_BINS:
                    record[name] = np.insert(
                        record[name], 0, start * (name == "block_starts"), axis=0
                    )
            place = record["block_starts"].tolist().index(start), block
            record["block_sums"][place] += added
            record["block_counts"][place] += [count * len(half) for half in halves]

    def _begin_bin(self) -> None:
        own, paired = self._own, self._cohort.layout.paired
        counts = np.maximum(records.measurements(own["bin_starts"][:, 0], self.steps, paired), 1)
        tracked = self._engine.sums()[..., list(map(moment_names(paired).index, TRACKED))]
        for name, latest in (
            ("earlier", tracked / counts[:, None, None]),
            ("bin_starts", self.steps),
        ):
            own[name] = np.roll(own[name], 1, axis=1)
            own[name][:, 0] = latest
        self._engine.clear_sums()
        self._summed[...] = 0
