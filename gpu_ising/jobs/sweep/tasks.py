"""The work that is left of a sweep, and the one place where measurements enter its checkpoint."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby

from gpu_ising.backends.costs import Load
from gpu_ising.jobs.sweep.batches import Batch, Part, Stepper
from gpu_ising.jobs.sweep.mixes import choice_steps, choose, mixed
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.resources import batch_load
from gpu_ising.jobs.sweep.stopping import checks, judge_group
from gpu_ising.runs.job import Task
from gpu_ising.runs.pieces import Begin, Running
from gpu_ising.samplers.scales import scale_powers
from gpu_ising.samplers.sharing import batch_key
from gpu_ising.storage.sweeps.chain_groups import Outcome, SwapStatistics, unpack_chains
from gpu_ising.storage.sweeps.checkpoint import Checkpoint
from gpu_ising.storage.sweeps.spool import Series

_BYTES_PER_EDGE = 24


@dataclass(eq=False)
class BatchTask(Task):
    """Groups that have made `steps`, and are next judged at `goal`.

    They are of one realisation of `model`, or of models that share its batches and its schedule.
    """

    plan: Plan
    checkpoint: Checkpoint
    model: int
    groups: tuple[str, ...]
    steps: int
    least: int
    load_of: Callable[[int], Load]

    def __post_init__(self) -> None:
        self.goal = self._stop_from(self.steps)
        self._describe()

    def _describe(self) -> None:
        model = self.plan.models[self.model]
        points = len(self.groups) * len(self.checkpoint.groups[self.groups[0]].betas)
        self.name: Hashable = self.groups
        self.label = f"{model.name}: {points} running, step"
        self.step_cost, self.loads = points * model.n_sites, [self.load_of(len(self.groups))]

    def begin(self) -> tuple[Begin, int]:
        plan, groups = self.plan, [self.checkpoint.groups[key] for key in self.groups]
        model, parts = plan.models[self.model], []
        for (key, draw), own in groupby(groups, lambda group: (group.model, group.realisation)):
            values = tuple(plan.given_values[beta] for group in own for beta in group.betas)
            index, drawn = plan.places[key], draw if plan.settings.realisations > 1 else None
            parts.append(
                Part(mixed(plan.specs[index], groups[0]), plan.models[index], drawn, values)
            )
        batch = Batch(tuple(parts), plan.given_as_beta, any(one.mixes for one in groups))
        chains = [self.checkpoint.chains(group) for group in groups] if self.steps else []
        is_listed = model.torus is None and model.all_to_all_coupling is None
        sent = sum(map(len, chains)) + (
            _BYTES_PER_EDGE * model.n_edges * len(parts) if is_listed else 0
        )
        return partial(Stepper, batch, self.groups, chains, self.goal), sent

    def deliver(self, output: list[Series]) -> None:
        for series in output:
            count, _, steps = series["energy"].shape
            each = count // len(self.groups)
            for place, key in enumerate(self.groups):
                rows = range(place * each, (place + 1) * each)
                points = ({name: values[row] for name, values in series.items()} for row in rows)
                self.checkpoint.append(key, points, tuple(series))
            self.steps += steps

    def accept(self, handed: tuple[list[bytes], SwapStatistics | None]) -> None:
        chains, swaps = handed
        for key, packed in zip(self.groups, chains, strict=True):
            self.checkpoint.commit(key, packed, swaps)

    def review(self) -> None:
        if self.steps < self.goal:
            return
        plan, groups = self.plan, self.checkpoint.groups
        following, kept, has_changed = self._check_from(self.steps + 1), [], False
        is_check = following is None or self._check_from(self.steps) == self.steps
        settings = plan.settings_of(self.model)
        for key in self.groups:
            group, scales, outcomes = groups[key], None, tuple[Outcome, ...]()
            index = plan.places[group.model]
            model, spec = plan.models[index], plan.specs[index]
            series = [file.read() for file in self.checkpoint.series(group)]
            if spec.measures_bulk(model):
                scales = scale_powers(unpack_chains(self.checkpoint.chains(group), without="spins"))
            if is_check:
                last, coupled = not following, spec.method.pairs_replicas
                outcomes = judge_group(group, series, model, settings, last, scales, coupled)
            if outcomes:
                groups[key] = replace(group, outcomes=outcomes, finished=True)
                continue
            kept.append(key)
            if scales and self.steps in choice_steps(model, spec):
                groups[key] = choose(group, series[0], scales, model)
                has_changed |= groups[key] is not group
        # Groups with other moves need other batches, which `tasks_left` makes.
        self.done = has_changed or not (kept and following)
        if not self.done:
            self.groups, self.goal = tuple(kept), self._stop_from(self.steps + 1)
            self._describe()

    def narrow(self, running: Running) -> None:
        assert isinstance(running, Stepper)
        running.go_on(self.groups, self.goal)

    def halves(self) -> Sequence[Task]:
        half = len(self.groups) // 2
        parts = (self.groups[:half], self.groups[half:]) if half else ()
        split = [replace(self, groups=groups) for groups in parts]
        for task in split:
            task.goal = self.goal
        return split

    @property
    def least_goal(self) -> int:
        return self._check_from(self.goal) or self.goal

    def _stop_from(self, steps: int) -> int:
        """The next step at which the groups are judged, or choose their moves."""
        check = self._check_from(steps) or steps
        choices = choice_steps(self.plan.models[self.model], self.plan.specs[self.model])
        return min([check, *(step for step in choices if step >= steps)])

    def _check_from(self, steps: int) -> int | None:
        model, spec = self.plan.models[self.model], self.plan.specs[self.model]
        schedule = checks(
            model, self.plan.settings_of(self.model), self.least, spec.measures_bulk(model)
        )
        return next((check for check in schedule if check >= steps), None)


def tasks_left(plan: Plan, checkpoint: Checkpoint, sizes: Sequence[int]) -> Iterator[BatchTask]:
    """Unfinished groups, batched where they are equally far, in the order of the models."""
    firsts: dict[Hashable, int] = {}

    @cache
    def leader(index: int, draw: int) -> int:
        """The first companion whose draw is like this one's, as all their first draws are."""
        model, spec, others = plan.models[index], plan.specs[index], plan.companions[index]
        drawn = batch_key(spec, model.realisation(draw)) if draw and others[1:] else None
        return firsts.setdefault((others[0], draw, drawn, choice_steps(model, spec)), index)

    batches: dict[tuple[int, ...], list[str]] = {}
    least_steps = checkpoint.manifest.least_steps()
    for group in sorted(checkpoint.groups.values(), key=lambda group: plan.places[group.model]):
        if not (group.finished or group.count):
            first = leader(plan.places[group.model], group.realisation)
            alike = first, group.realisation, group.steps, least_steps(group), group.stream_version
            batches.setdefault((*alike, group.sweeps_alone), []).append(group.key)
    loads = cache(partial(batch_load, plan))
    for (model, _, steps, least, *_), keys in sorted(batches.items()):
        size = 1 if plan.methods[model].couples == "temperatures" else sizes[model]
        for first in range(0, len(keys), size):
            groups = tuple(keys[first : first + size])
            yield BatchTask(plan, checkpoint, model, groups, steps, least, partial(loads, model))
