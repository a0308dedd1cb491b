"""The work that is left of a sweep's batches of realisations.

A ladder's batches go on in rounds. Each round takes the realisations that have made the fewest
steps and need more, packs them together, and doubles their run. Then the average is judged.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpu_ising.jobs.sweep.averages import costs
from gpu_ising.jobs.sweep.averages.judging import Judgement
from gpu_ising.jobs.sweep.averages.records import Record, joined
from gpu_ising.jobs.sweep.averages.schedule import Schedule
from gpu_ising.jobs.sweep.averages.stepper import Cohort, CohortStepper
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.runs.job import Task
from gpu_ising.runs.pieces import Begin
from gpu_ising.samplers.ladder import Ladder
from gpu_ising.storage.sweeps.chain_groups import ChainGroup, ladders_of, unpack_chains
from gpu_ising.storage.sweeps.checkpoint import Checkpoint


@dataclass(eq=False)
class CohortTask(Task):
    """A cohort of these batches, from `steps` to `goal`."""

    checkpoint: Checkpoint
    cohort: Cohort
    groups: tuple[str, ...]
    steps: int
    goal: int

    def __post_init__(self) -> None:
        model, count = self.cohort.model, sum(map(len, self.cohort.chosen))
        rungs = len(self.cohort.ladder.betas)
        self.name: Hashable = self.groups, self.goal
        self.label = f"{model.name}: {count:,} realisations running, step"
        self.loads = [costs.step_load(model, self.cohort.spec.method, rungs, count)]
        self.step_cost = int(self.loads[0].on_one_thread)

    def begin(self) -> tuple[Begin, int]:
        groups = [self.checkpoint.groups[key] for key in self.groups]
        packed = list(map(self.checkpoint.chains, groups)) if self.steps else []
        return partial(CohortStepper, self.cohort, packed, self.goal), sum(map(len, packed))

    def deliver(self, output: None) -> None:
        pass

    def accept(self, handed: tuple[int, list[tuple[bytes, int]]]) -> None:
        self.steps, records = handed
        names = tuple(self.cohort.spec.recorded(self.cohort.model))
        for key, (packed, steps) in zip(self.groups, records, strict=True):
            self.checkpoint.keep(key, packed, steps=steps, names=names)
        self.done = self.steps >= self.goal

    def halves(self) -> Sequence[Task]:
        half = len(self.groups) // 2
        return [self.part(own) for own in (slice(half), slice(half, None))] if half else ()

    def part(self, own: slice) -> "CohortTask":
        """The task of some of its batches."""
        cohort = replace(
            self.cohort, firsts=self.cohort.firsts[own], chosen=self.cohort.chosen[own]
        )
        return replace(self, cohort=cohort, groups=self.groups[own])


def cohorts_left(plan: Plan, checkpoint: Checkpoint) -> Iterator[CohortTask]:
    """The next round of each ladder. One that has nothing left to run is judged here."""
    for groups in ladders_of(checkpoint.groups.values()):
        if not all(group.finished for group in groups):
            yield from _next_round(plan, checkpoint, groups)


def _next_round(
    plan: Plan, checkpoint: Checkpoint, groups: list[ChainGroup]
) -> Iterator[CohortTask]:
    index = plan.places[groups[0].model]
    model, spec, settings = plan.models[index], plan.specs_run[index], plan.settings_of(index)
    schedule, doublings = Schedule.of(settings), max(group.doublings for group in groups)
    records = [_progress(checkpoint, group) for group in groups]
    steps, going = joined(records, "steps"), schedule.unfinished(records, doublings)
    if not going.any():
        whole = [unpack_chains(checkpoint.chains(group), without="spins") for group in groups]
        outcomes, wants_more = Judgement(whole, model, spec, settings).outcomes(
            groups[0].betas,
            is_rough=plan.search and not checkpoint.manifest.least_steps()(groups[0]),
        )
        while wants_more and not going.any() and np.median(steps) < schedule.last:
            doublings += 1
            going = schedule.unfinished(records, doublings)
        for group in groups:
            own = () if group.realisation or going.any() else tuple(outcomes)
            checkpoint.groups[group.key] = replace(
                group, outcomes=own, finished=not going.any(), doublings=doublings
            )
    if not going.any():
        return
    made = int(steps[going].min())
    by_group = np.split(going & (steps == made), [group.realisation for group in groups[1:]])
    groups = [group for group, own in zip(groups, by_group, strict=True) if own.any()]
    chosen = tuple(np.flatnonzero(own) for own in by_group if own.any())
    stored = next((one for one in records if "betas" in one), None)
    ladder = _stored_ladder(stored) if stored else costs.ladder_of(model, spec, groups[0].betas)
    firsts = tuple(group.realisation for group in groups)
    cohort = Cohort(model, spec, ladder, schedule, firsts, chosen)
    task = CohortTask(
        checkpoint, cohort, tuple(one.key for one in groups), made, schedule.goal(made)
    )
    most = costs.batches_at_once(model, len(ladder.betas))
    yield from (task.part(slice(first, first + most)) for first in range(0, len(chosen), most))


def _progress(checkpoint: Checkpoint, group: ChainGroup) -> Record:
    if not group.steps:
        return dict.fromkeys(("steps", "settled"), np.zeros(group.count, np.int64))
    return unpack_chains(checkpoint.chains(group), only=("steps", "settled", *Ladder._fields))


def _stored_ladder(record: Record) -> Ladder:
    """A run keeps its rungs, whatever rule made them."""
    return Ladder(record["betas"], *(record[name].item() for name in Ladder._fields[1:]))
