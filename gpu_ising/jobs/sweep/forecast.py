"""The time of a sweep: the `courses` of its points, at the cost of their steps."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpu_ising.analysis.binning import Floats
from gpu_ising.analysis.scaling.critical import MIN_SIZES
from gpu_ising.backends import Backend, select_backend
from gpu_ising.backends.limits import usable_cores
from gpu_ising.jobs.sweep import miniature, mixes
from gpu_ising.jobs.sweep.averages.costs import packing_seconds
from gpu_ising.jobs.sweep.averages.schedule import Schedule
from gpu_ising.jobs.sweep.courses import (
    COLUMNS,
    LEAST,
    LIKELY,
    MADE,
    MOST,
    Course,
    course,
    has_miniature,
    is_glassy,
)
from gpu_ising.jobs.sweep.miniature import Fluctuations, Miniature
from gpu_ising.jobs.sweep.naming import model_keys
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.resources import batch_chains, batch_load, full_batch
from gpu_ising.jobs.sweep.scan_plans import each_value
from gpu_ising.jobs.sweep.search import stages
from gpu_ising.jobs.sweep.step_times import StepTime, judging_time, step_time
from gpu_ising.models import Model
from gpu_ising.runs.clock import Clock
from gpu_ising.runs.needs import TimeLeft
from gpu_ising.runs.pools import Pool, Pools
from gpu_ising.samplers import seconds_per_step
from gpu_ising.samplers.convergence import Series
from gpu_ising.samplers.timing import step_size
from gpu_ising.storage.sweeps.chain_groups import ChainGroup, Mix

_Answer = TypeVar("_Answer")
StoredSeriesOf = Callable[[ChainGroup], Series | None]

_TRIAL_SECONDS, _MOST_MINIATURES = 1.0, 8
# Sites and edges. A larger graph would take seconds to set up, and much memory beside a run's.
_LARGEST_TIMED = 2**21
_LEAST_OWN_STEPS = 64
# What else a point costs, in judgements of it: its chains and files; and its share of an analysis.
_KEEPING, _ANALYSING = 2.0, 3.0
_NEW = ChainGroup("", 0, ())


class Prediction(NamedTuple):
    """The seconds of a plan, and the steps of each of its models, from the start on."""

    plan: Plan
    made: float
    least: float
    most: float
    likely: float
    likely_steps: list[int]
    # Why `likely` is only a lower bound, if it is.
    doubt: str

    @property
    def left(self) -> TimeLeft:
        """A search has no bound on its points."""
        most = self.most - self.made if self.doubt and not self.plan.search else None
        return TimeLeft(self.likely - self.made, bool(self.doubt), most)


class Forecast:
    """Predicts one sweep as it goes on. Each trial is made once, by a worker that may run it."""

    def __init__(self, pools: Pools, clock: Clock, is_running: bool) -> None:
        self._pools, self._clock, self._is_running = pools, clock, is_running
        self._critical_beta: float | None = None
        self._miniatures: dict[int, Miniature] | None = None
        self._step_times: dict[tuple[Any, ...], tuple[StepTime, int]] = {}
        self._own: dict[str, tuple[int, Fluctuations]] = {}
        self._judging_time = cache(judging_time)

    def predict(
        self,
        plan: Plan,
        groups: Mapping[str, ChainGroup],
        series: StoredSeriesOf,
    ) -> Prediction:
        """For a plan whose `groups` are so far, and have stored these `series`."""
        if self._miniatures is None:
            self._miniatures = self._try_miniatures(plan)
        plan, stored = self.whole(plan), defaultdict(list)
        for group in groups.values():
            stored[group.model].append(group)
        busy: defaultdict[Pool, Floats] = defaultdict(lambda: np.zeros(COLUMNS))
        judging, longest, steps, doubt = 0 * busy[self._pools.main], 0.0, [], ""
        for index, key in enumerate(model_keys(plan.models)):
            if plan.specs[index].batched:
                pool = self._pool(plan, index)
                busy[pool] += _of_batches(plan, index, stored[key], pool) / pool.capacity()
                steps.append(0)
                doubt = _why_only_a_bound(plan, index) if plan.settings.sweeps is None else doubt
                continue
            courses = list(self._courses(plan, index, stored[key], series))
            pool, (together, alone) = self._pool(plan, index), self._stepping(plan, index, courses)
            busy[pool] += together / pool.capacity()
            judging += self._judging(plan, index, courses)
            longest = max(longest, alone)
            steps.append(round(sum(one.draws * one.steps[LIKELY].mean() for one in courses)))
            if any(one.is_bound for one in courses):
                doubt = _why_only_a_bound(plan, index)
        # The GPU and the CPU work at the same time, but no two workers share a point.
        seconds = np.max(list(busy.values()), axis=0) + judging
        made, least, most = seconds[[MADE, LEAST, MOST]].tolist()
        likely = max(float(seconds[LIKELY].mean()), made + longest)
        steps = [count // plan.settings.realisations for count in steps]
        return Prediction(plan, made, min(least, likely), max(most, likely), likely, steps, doubt)

    def _pool(self, plan: Plan, index: int) -> Pool:
        return self._pools.pool_for([batch_load(plan, index)])

    def _ask(self, pool: Pool, question: Callable[[Backend], _Answer]) -> _Answer:
        return pool.ask(partial(_on_backend, question), self._clock)[0]

    def whole(self, plan: Plan) -> Plan:
        """The plan with the stages that its search has yet to choose."""
        if not plan.search:
            return plan
        variance, taus = None, {}
        rising = sorted(enumerate(plan.models), key=lambda one: one[1].n_sites)
        for index, model in rising:
            if (small := (self._miniatures or {}).get(index)) and small.critical_beta:
                taus[str(model.n_sites)] = float(small.at(model, small.critical_beta).taus.max())
                variance = small.tc_variance(model, rising[0][1], plan.settings.replicas)
        guesses = self._critical_beta, variance, taus
        return each_value(plan, lambda own: stages.foreseen(own, *guesses))

    def _try_miniatures(self, plan: Plan) -> dict[int, Miniature]:
        """Sizes of one model share theirs. Of many different models, some stand for the rest."""
        families = defaultdict(list)
        for index in sorted(range(len(plan.models)), key=lambda at: -plan.models[at].n_sites):
            small = plan.models[index].shrunk(miniature.SITES)
            is_tried = has_miniature(plan, index) and not plan.specs[index].batched
            if is_tried and step_size(small) <= miniature.LARGEST:
                families[small.fingerprint, miniature.dimension(plan.models[index])].append(index)
        kin, found = list(families.values()), dict[int, Miniature]()
        for part in np.array_split(np.arange(len(kin)), min(len(kin), _MOST_MINIATURES) or 1):
            if members := [index for at in part for index in kin[at]]:
                seconds = _TRIAL_SECONDS * len(part) / len(kin)
                found |= dict.fromkeys(members, self._try_miniature(plan, members, seconds))
        return found

    def _try_miniature(self, plan: Plan, members: list[int], seconds: float) -> Miniature:
        model, spec = plan.models[members[0]], plan.specs[members[0]]
        small, critical = model.shrunk(miniature.SITES), None
        pool = self._pools.pool_for([spec.method.load(small, spec.replicas)])
        if small is not model or plan.search:
            critical = self._ask(pool, partial(miniature.critical_beta, model))
        self._critical_beta = self._critical_beta or critical
        blank = Miniature(small.n_sites, miniature.dimension(model), spec.method, critical)
        plan = self.whole(plan)
        betas = [
            blank.rescaled(plan.models[index], plan.betas[place])[1]
            for index in members
            for place in plan.planned[index]
        ]
        return self._ask(pool, partial(miniature.tried, blank, small, spec, betas, seconds))

    def _courses(
        self, plan: Plan, index: int, groups: Sequence[ChainGroup], series: StoredSeriesOf
    ) -> Iterator[Course]:
        model, small = plan.models[index], (self._miniatures or {}).get(index)
        begun = defaultdict(list)
        for group in filter(lambda group: group.steps, groups):
            for beta in group.betas:
                begun[beta].append(group)
        for place in plan.planned[index]:
            beta, least = float(plan.betas[place]), plan.least_steps[index].get(place, 0)
            scaled = small.at(model, beta) if small else None
            if (count := plan.realisations_at(index, place) - len(begun[beta])) > 0:
                yield course(plan, index, place, _NEW, scaled)._replace(draws=count)
            for group in begun[beta]:
                if group.steps < least:
                    group = replace(group, finished=False)
                is_needless = group.finished or is_glassy(plan, index)
                own = None if is_needless else self._own_data(group, model, series)
                yield course(plan, index, place, group, scaled, own)

    def _own_data(
        self, group: ChainGroup, model: Model, series: StoredSeriesOf
    ) -> Fluctuations | None:
        """What a point's own series show. They are read again once they have doubled."""
        steps, found = self._own.get(group.key, (_LEAST_OWN_STEPS // 2, None))
        stored = series(group) if group.steps >= 2 * steps else None
        if stored and (length := stored["energy"].shape[1]) >= 2 * steps:
            self._own[group.key] = length, (found := miniature.fluctuations(stored, model))
        return found

    def _stepping(self, plan: Plan, index: int, courses: list[Course]) -> tuple[Floats, float]:
        """The seconds of a model's steps, and those that its longest point has left by itself."""
        seconds, alone = np.zeros(COLUMNS), np.zeros(len(courses))
        for sweeps in {0, *(one.sweeps for one in courses)}:
            steps = np.zeros((len(plan.betas), COLUMNS))
            own = np.array([one.steps_of(sweeps) for one in courses])
            for one, made in zip(courses, own, strict=True):
                steps[one.place] += one.draws * made
            shared, each = self._step_time(plan, index, sweeps, steps[:, LIKELY].mean(axis=1))
            longest = steps.max(axis=0) / len(plan.companions[index])
            batched = np.maximum(longest, steps.sum(axis=0) / full_batch(plan, index))
            seconds += shared * batched + each * steps.sum(axis=0)
            alone += (shared + each) * (own[:, LIKELY].mean(axis=1) - own[:, MADE])
        return seconds, float(alone.max())

    def _step_time(self, plan: Plan, index: int, sweeps: int, steps: Floats) -> StepTime:
        """Models that are alike, and of about one size, share a trial."""
        model, size = plan.models[index], step_size(plan.models[index])
        key = plan.methods[index], sweeps, type(model), bool(model.torus), size.bit_length()
        if key not in self._step_times:
            self._step_times[key] = self._time_a_step(plan, index, sweeps, steps), size
        (shared, each), tried = self._step_times[key]
        return StepTime(shared * size / tried, each * size / tried)

    def _time_a_step(self, plan: Plan, index: int, sweeps: int, steps: Floats) -> StepTime:
        """A cluster move's cost depends on beta, so each is tried in proportion to its `steps`."""
        model, spec, pool = plan.models[index], plan.specs[index], self._pool(plan, index)
        count = full_batch(plan, index)
        small = model if spec.observables else model.shrunk(miniature.SITES)
        if self._is_running and step_size(small) > _LARGEST_TIMED:  # the run's pace corrects this
            load = batch_load(plan, index)
            nanoseconds = load.on_one_thread if pool.backend != "cuda" else load.on_busy_h100
            return StepTime(0, nanoseconds / count / 1e9)
        if spec.method.couples == "temperatures":
            trial = partial(seconds_per_step, model, spec.method)
            ladder = self._ask(pool, partial(trial, chains=batch_chains(plan, index, count)))
            return StepTime(0, ladder / len(plan.planned[index]))
        shares = (np.arange(count) + 0.5) / count
        betas = np.quantile(plan.betas, shares, weights=steps + 1e-9, method="inverted_cdf")
        betas += 1e-6 * shares * (plan.betas.max() or 1)  # a sampler refuses repeats
        spec = mixes.mixed(spec, replace(_NEW, mixes=(Mix(0, sweeps),)))
        return self._ask(pool, partial(step_time, model, spec, betas.tolist()))

    def _judging(self, plan: Plan, index: int, courses: list[Course]) -> Floats:
        """The seconds of all that this process does with a model's series."""
        names = tuple(plan.specs[index].recorded(plan.models[index]))
        once, each, storing = self._judging_time(names, plan.settings.replicas)
        is_analysed = plan.search or len(plan.models) >= MIN_SIZES
        seconds = np.zeros(COLUMNS)
        for one in courses:
            judged = (once + each * one.checks) @ (one.checks[:, None] <= one.steps)
            last = (once + each * one.steps) * (one.steps > 0)
            last[MADE] = 0
            besides = storing * one.steps + (_KEEPING + is_analysed * _ANALYSING) * last
            seconds += one.draws * (judged + besides)
        return seconds


def _of_batches(plan: Plan, index: int, groups: Sequence[ChainGroup], pool: Pool) -> Floats:
    """The seconds of a model whose realisations run in batches, by the model of their cost."""
    load, schedule = batch_load(plan, index), Schedule.of(plan.settings_of(index))
    threads = min(load.threads, pool.threads or usable_cores())
    on_gpu = max(load.latency, load.on_busy_h100)
    step = (on_gpu if pool.backend == "cuda" else load.on_one_thread / threads) / 1e9
    made = sum(group.count * group.steps for group in groups) / plan.settings.realisations
    steps = np.full(COLUMNS, max(made, schedule.goal(0)), np.float64)
    steps[[MADE, MOST]] = made, max(made, schedule.last)
    if groups and not plan.search and all(group.finished for group in groups):
        steps[:] = made
    # Each round after the first doubles the run.
    firsts = steps / schedule.goal(0)
    rounds = np.minimum(firsts, 1) + np.log2(np.maximum(firsts, 1))
    packing = packing_seconds(plan.models[index], plan.settings.realisations)
    return np.asarray(step * steps + packing * rounds)


def _on_backend(
    question: Callable[[Backend], _Answer], backend: str | Backend, threads: int | None
) -> _Answer:
    return question(select_backend(backend, threads))


def _why_only_a_bound(plan: Plan, index: int) -> str:
    what = "a glass or a tempering ladder" if is_glassy(plan, index) else "it"
    name = plan.models[index].name
    return f"No time can be predicted for {name}: a short trial does not show how {what} relaxes."
