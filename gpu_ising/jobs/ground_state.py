"""`gpu_ising.ground_state`: independent searches of growing length, tallied in their order."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Unpack

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpu_ising.backends import Backend, select_backend
from gpu_ising.backends.stream import Words
from gpu_ising.checks import check_count
from gpu_ising.engines.annealing.annealer import (
    CHAINS,
    MAX_SWEEPS,
    Annealer,
    Found,
    SearchPlan,
    annealer,
    memory_needed,
    search_key,
    sweep_load,
)
from gpu_ising.engines.annealing.landscape import (
    Downs,
    Landscape,
    Rates,
    check_size,
    solve_at_once,
)
from gpu_ising.errors import BackendError
from gpu_ising.jobs.defaults import SEARCH_REPEATS, SEARCH_SECONDS
from gpu_ising.jobs.sweep.naming import full_names
from gpu_ising.models import Model
from gpu_ising.models.graph_model import Diluted
from gpu_ising.models.labels import labels_setting, storable
from gpu_ising.models.model import require_model
from gpu_ising.models.values import finite_number
from gpu_ising.notation import format_bytes, format_seconds
from gpu_ising.runs.clock import OutOfTime
from gpu_ising.runs.job import Runner
from gpu_ising.runs.needs import Needs, Outlook, TimeLeft
from gpu_ising.runs.placement import Placement
from gpu_ising.runs.runner import RunOptions, run
from gpu_ising.runs.task_job import Resumable, StoredTask, TableJob
from gpu_ising.samplers.resources import require_memory
from gpu_ising.storage.task_store import Arrays, TaskStore

_FIRST_SWEEPS, _LEAST_REPEATS = 32, 6
# Searches double in length each time that about so many sites have been searched.
_SITES_IN_A_DOUBLING, _MOST_IN_A_DOUBLING = 2**15, 2**10
# For a site or an edge, at the peak.
_BYTES_TO_BUILD, _BYTES_TO_VALUE = 200, 32
_COUNTS = "searches", "found_in", "times_found"


def ground_state(
    model: Model,
    *,
    target: float | None = None,
    repeats: int | None = None,
    max_searches: int | None = None,
    seed: int | str | None = None,
    **options: Unpack[RunOptions],
) -> xr.Dataset:
    """The lowest state that annealing finds: its `spins`, total `energy` and `objective`.

    The objective is in the source's own terms, such as the weight of a cut. Independent searches
    run until it reaches `target`, until the best has been found `repeats` times, or until
    `max_searches` or `max_time`, which is a minute by default. Without a target, `repeats` is 32
    by default, and from 2,048 sites on falls to 6; searches that miss the best can double it.
    `attrs["stop"]` says which, and `times_found` and `searches` how often the best was found. That
    is evidence and no proof. A model that needs no search, such as an unfrustrated one, gets none.

    `options` are those of every job; see `RunOptions`. A run whose `out` holds an earlier result
    searches on from it.
    """
    check_size(require_model(model))
    extra_repeats = 0
    if repeats is None and target is None:
        # Within two doublings, or an easy model would take as long as a hard one.
        extra_repeats = min(2 * _in_a_doubling(model.n_sites), SEARCH_REPEATS)
        repeats = max(extra_repeats, _LEAST_REPEATS)
    goal = _Goal(
        None if target is None else finite_number("target", target),
        None if repeats is None else check_count("repeats", repeats, least=1),
        None if max_searches is None else check_count("max_searches", max_searches, least=1),
        extra_repeats,
    )
    if options.get("max_time") is None:
        options["max_time"] = SEARCH_SECONDS
    return run(lambda: GroundStateJob(model, goal, seed), options)


class _Goal(NamedTuple):
    """When to stop. A stored run may go on under another."""

    target: float | None
    repeats: int | None
    max_searches: int | None
    # Where searches miss the best, a lower state is likelier to hide: each asks for two more
    # repeats, up to so many in all.
    extra_repeats: int = 0


def reaches(model: Model, objective: float, target: float) -> bool:
    """Whether that is as good as the target, to the digits that the command prints."""
    short = (objective - target) * (1 if _sense(model) == "min" else -1)
    offset = model.offset if model.objective_name else 0
    slack = 1e-11 * min(abs(target), abs(target - offset)) + 1e-14 * abs(offset)
    # Whole numbers are told apart as far as floats hold them.
    return short <= (min(slack, 0.25) if abs(target) < 2**53 else slack)


def _objective(model: Model, spins: NDArray[np.int8]) -> float:
    """H, if the source has no objective of its own or a change to the model has parted the two."""
    return float(model.objective(spins) if model.objective_name else Model.objective(model, spins))


def _sense(model: Model) -> str:
    return model.sense if model.objective_name else "min"


def _is_enough(model: Model, target: float | None, landscape: Landscape, downs: Downs) -> bool:
    return target is not None and reaches(model, _objective(model, landscape.spins(downs)), target)


def _in_a_doubling(sites: int) -> int:
    """A small model gains most from many searches, and a large one from long ones."""
    return min(max(_SITES_IN_A_DOUBLING // sites, 1), _MOST_IN_A_DOUBLING)


def _search(landscape: Landscape, number: int) -> SearchPlan:
    doublings, within = divmod(number - 1, count := _in_a_doubling(landscape.sites))
    length = (count + within) << min(doublings - 1, 32) if doublings else within
    return SearchPlan(number, min(_FIRST_SWEEPS * length, MAX_SWEEPS))


class _Searching(Resumable):
    """Makes the searches `first`, `first` + `stride` and so on, for as long as it is advanced."""

    def __init__(
        self,
        landscape: Landscape,
        key: Words,
        rates: Rates,
        is_enough: Callable[[Downs], bool],
        first: int,
        stride: int,
        backend: Backend,
    ) -> None:
        self._next, self._stride = first, stride
        self._annealer = annealer(
            landscape, key, backend, -(-_in_a_doubling(landscape.sites) // stride)
        )
        self._annealer.rates, self._annealer.is_enough = rates, is_enough
        self._outcomes: list[Found] = []
        self.steps, self.goal = 0, 1

    def advance(self, most: int) -> None:
        """It returns as soon as a search ends, since that may be the last."""
        while self._annealer.free_slots:
            self._annealer.start(_search(self._annealer.landscape, self._next))
            self._next += self._stride
        steps, ended = self._annealer.advance(most)
        self._outcomes += ended
        self.steps, self.goal = self.steps + steps, self.goal + steps

    def take_output(self) -> tuple[list[Found], list[Found]]:
        outcomes, self._outcomes = self._outcomes, []
        return outcomes, self._annealer.under_way

    def state(self) -> Arrays:
        return self._annealer.state() | {
            "next": np.array(self._next),
            "steps": np.array(self.steps),
        }

    def restore(self, state: Arrays) -> None:
        self._annealer.restore(state)
        self._next, self.steps = int(state["next"]), int(state["steps"])
        self.goal = self.steps + 1


@dataclass
class _Tally:
    """The best so far. Searches count in their order, wherever and whenever they ended."""

    model: Model
    goal: _Goal
    spins: NDArray[np.int8]
    # The searches so far, the one that led to the best, and how many found it: that and later ones.
    searches: int = 1
    found_in: int = 1
    times_found: int = 1

    def __post_init__(self) -> None:
        self._waiting: dict[int, Found] = {}
        self._value()

    def _value(self) -> None:
        self.objective = _objective(self.model, self.spins)

    @property
    def stop(self) -> str | None:
        target, repeats, max_searches, extra_repeats = self.goal
        if target is not None and reaches(self.model, self.objective, target):
            return "target"
        misses = max(self.searches - self.times_found - 1, 0)  # the pilot's says nothing
        if self.times_found >= (repeats or math.inf) + min(2 * misses, extra_repeats):
            return "repeats"
        return "max_searches" if self.searches >= (max_searches or math.inf) else None

    def begin(self, crosser: Annealer) -> None:
        self._crosser, landscape = crosser, crosser.landscape
        self._downs, self._energy = landscape.descended(landscape.downs(self.spins))

    def add(self, outcomes: list[Found], is_last: bool = False) -> None:
        """At the last, a search that has given nothing no longer holds up the later ones."""
        self._waiting = {outcome.number: outcome for outcome in outcomes} | self._waiting
        landscape = self._crosser.landscape
        for number in sorted(self._waiting):
            if self.stop or (number > self.searches + 1 and not is_last):
                break
            outcome = self._waiting.pop(number)
            if number <= self.searches:  # made again, after the workers changed
                continue
            downs, energy = landscape.descended(self._crosser.crossed(self._downs, outcome.downs))
            self.searches = number
            if energy < self._energy - landscape.tolerance:
                self._downs, self._energy, self.spins = downs, energy, landscape.spins(downs)
                self.found_in, self.times_found = self.searches, 1
                self._value()
            elif outcome.energy <= self._energy + landscape.tolerance:
                self.times_found += 1

    def arrays(self) -> Arrays:
        return {"spins": self.spins} | {name: np.array(getattr(self, name)) for name in _COUNTS}

    def __str__(self) -> str:
        return (
            f"best {self.objective:.12g}, found in {self.times_found} of {self.searches} searches"
        )


class _SearchTask(StoredTask):
    def deliver(self, output: Any) -> None:
        super().deliver(output)
        self.review()


class GroundStateJob(TableJob):
    """A checkpoint holds the tally. Searches that were under way begin again, to the same end."""

    command = kind = "ground-state"
    points = 1
    has_partial_results = True

    def __init__(self, model: Model, goal: _Goal, seed: int | str | None) -> None:
        super().__init__(seed)
        self._model, self._goal, self._backend = model, goal, ""
        self._tally: _Tally | None = None
        self._began = time.monotonic()

    def settings(self) -> dict[str, Any]:
        """Sources that count in different terms can have one H, and so one fingerprint."""
        model, objective = self._model, "H"
        if name := model.objective_name:
            factor = model.objective_of_energy(1.0) - model.offset
            objective = f"{name} = {model.offset:.17g} {factor:+g} H"
        described = model.settings() | {"fingerprint": model.fingerprint.hex()}
        return {"model": described, "objective": objective} | labels_setting(model.labels)

    @cached_property
    def _landscape(self) -> Landscape | NDArray[np.int8]:
        model = self._model
        terms = model.n_sites + (model.n_edges if model.all_to_all_coupling is None else 0)
        each = _BYTES_TO_BUILD if model.frustrated else _BYTES_TO_VALUE
        require_memory(Backend(), each * terms, f"the tables of {model.name}")
        return solve_at_once(model)

    def needs(self, placement: Placement) -> Needs:
        if not isinstance(landscape := self._landscape, Landscape):
            return Needs({"sites_searched": 0}, {"search": "none: the model is solved at once"})
        (backend,) = placement.local_backends([self._loads(landscape)])
        memory, sites = self._require_memory(landscape, backend), landscape.sites
        record = {"sites_searched": sites, "backend": backend.name, "memory_bytes": memory}
        lines = {
            "search": f"over {sites:,} of {self._model.n_sites:,} sites, {CHAINS} chains at a time",
            "backend": f"{backend.name}, with {format_bytes(backend.free_memory())} free",
            "time": f"at most `max_time`, which is {format_seconds(SEARCH_SECONDS)} by default",
            "memory": format_bytes(memory),
        }
        return Needs(record, lines)

    def foresee(self, runner: Runner) -> Outlook:
        """No search can tell when it will succeed, so this is the time until the limit."""
        left = max(runner.clock.seconds_left, 0)
        return Outlook(time.monotonic() - self._began, TimeLeft(left))

    def goes_on_from(self, result: xr.Dataset) -> dict[str, Arrays] | None:
        arrays = {name: result[name].to_numpy() for name in ("spins", *_COUNTS)}
        is_final = result.attrs["stop"] in ("solved", self._stored(arrays).stop)
        return None if is_final else {"best": arrays}

    def compute(self, runner: Runner, store: TaskStore) -> xr.Dataset:
        if not isinstance(landscape := self._landscape, Landscape):
            return self._result(_Tally(self._model, self._goal, landscape), "solved")
        pool = runner.pools.pool_for(loads := self._loads(landscape))
        here, key = pool.here or _beside_workers(), search_key(self._model, self.seed)
        self._backend = here.name if pool.here else str(getattr(pool.backend, "name", pool.backend))
        self._require_memory(landscape, here)
        runner.say(f"{self._model.name}, backend {self._backend}, seed {self.seed}")
        crosser = annealer(landscape, key, here, 0)
        first = landscape.spins(crosser.pilot().downs)
        stored = store.arrays.get("best")
        tally = self._stored(stored) if stored else _Tally(self._model, self._goal, first)
        tally.begin(crosser)
        self._tally = tally

        def tasks(workers: int) -> Iterator[StoredTask]:
            is_enough = partial(_is_enough, self._model, self._goal.target, landscape)
            build = partial(_Searching, landscape, key, crosser.rates, is_enough)
            unsaved = replace(store, arrays={}, done={})
            for number in range(tally.searches + 1, tally.searches + 1 + workers):
                own = partial(build, number, workers)
                task = _SearchTask(
                    unsaved, f"searches {number}", "", own, loads, 1, landscape.sites
                )
                task.on_output = partial(take, task)
                task.is_needless = lambda: bool(tally.stop) or pool.capacity() != workers
                yield task

        under_way: dict[str, list[Found]] = {}

        def take(task: StoredTask, output: tuple[list[Found], list[Found]]) -> None:
            ended, under_way[task.name] = output
            tally.add(ended)
            task.label = f"{tally}; step"

        with suppress(OutOfTime):
            while not tally.stop:
                runner.complete(list(tasks(pool.capacity())))
        # At the time limit, a large model's best state may be that of a search that was cut short.
        stop = tally.stop or "max_time"
        with runner.signals.deferred():
            tally.add([found for own in under_way.values() for found in own], is_last=True)
        return self._result(tally, "target" if tally.stop == "target" else stop)

    def save(self) -> None:
        if self.store and self._tally:
            self.store.arrays["best"], self.store.activity = self._tally.arrays(), str(self._tally)
        super().save()

    def suspend(self) -> tuple[str, xr.Dataset | None]:
        kept, _ = super().suspend()
        if self._tally is None:
            return kept, None
        result = self._result(self._tally, "interrupted").assign_attrs(seed=self.seed)
        return kept or "the best state so far is in this exception's `result`", result

    def _stored(self, arrays: Arrays) -> _Tally:
        counts = (int(arrays[name]) for name in _COUNTS)
        return _Tally(self._model, self._goal, arrays["spins"].ravel(), *counts)

    def _loads(self, landscape: Landscape) -> list[Any]:
        return [sweep_load(landscape, min(_in_a_doubling(landscape.sites), SEARCH_REPEATS))]

    def _require_memory(self, landscape: Landscape, backend: Backend) -> int:
        memory = memory_needed(landscape, _in_a_doubling(landscape.sites))
        memory += memory_needed(landscape, 0)
        require_memory(backend, memory, f"a search of {self._model.name}")
        return memory

    def _result(self, tally: _Tally, stop: str) -> xr.Dataset:
        model, spins = self._model, tally.spins
        coordinates: dict[str, Any] = {}
        if (labels := model.labels) is not None:
            coordinates["node"] = labels if self.site.private else storable(labels)
        elif isinstance(model, Diluted):
            coordinates["site"] = "node", model.sites
        (name,) = full_names([model])
        return xr.Dataset(
            {
                "spins": (model.dimension_names, spins.reshape(model.shape)),
                "energy": Model.objective(model, spins)
                if model.objective_name
                else tally.objective,
                "objective": tally.objective,
                **{name: getattr(tally, name) for name in _COUNTS},
            },
            coordinates,
            {"model": name, "sense": _sense(model), "stop": stop, "backend": self._backend},
        )


def _beside_workers() -> Backend:
    """For the pilot and the tally, which must not take a GPU's memory from its worker."""
    with suppress(BackendError):
        return select_backend("cpu", 1)
    return Backend()
