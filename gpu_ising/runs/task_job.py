"""Jobs whose tasks are kept in a `TaskStore`, and those among them whose result is one table."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from gpu_ising import __version__
from gpu_ising.backends import Backend, backend_for
from gpu_ising.backends.costs import Load
from gpu_ising.checks import as_seed
from gpu_ising.errors import BackendError, InputError, IsingError
from gpu_ising.runs.job import Job, Runner, Site, Task
from gpu_ising.runs.pieces import Begin
from gpu_ising.samplers.resources import require_memory
from gpu_ising.storage import task_store
from gpu_ising.storage.netcdf import TABLE, opened, with_checksums
from gpu_ising.storage.older_streams import say_if_older, stream_attributes
from gpu_ising.storage.outputs import Output, exists
from gpu_ising.storage.state_file import first_difference, versions_of
from gpu_ising.storage.task_store import Arrays, TaskStore, state_path

_log = logging.getLogger("gpu_ising")


class Resumable(ABC):
    """The work of a task, which can be stopped between any two calls of `advance`.

    If it cannot succeed, `advance` raises an IsingError; its state is kept all the same.
    """

    steps: Any
    goal: Any
    # Whether Ctrl-C may break off `advance`, which then leaves the work as it was.
    can_be_abandoned = False
    held_bytes = 0

    @property
    def done(self) -> bool:
        return bool(self.steps >= self.goal)

    @abstractmethod
    def advance(self, most: int) -> None:
        """Make up to so many steps. However they are cut up, the result is the same."""

    @abstractmethod
    def state(self) -> Arrays:
        """What `restore` takes."""

    @abstractmethod
    def restore(self, state: Arrays) -> None: ...

    def result(self) -> Arrays:
        """What is kept once the work is done."""
        return {}

    def take_output(self) -> Any:
        """What was made since the last call and is too large to keep; `held_bytes` counts it."""
        return ()


class _Handed(NamedTuple):
    steps: int
    goal: int
    done: bool
    arrays: Arrays
    failure: IsingError | None


class _AtWork:
    """A `Resumable` as the runner drives it."""

    def __init__(
        self,
        build: Callable[[Backend], Resumable],
        loads: Sequence[Load],
        state: Arrays | None,
        backend: str | Backend,
        threads: int | None,
    ) -> None:
        self._backend = backend_for(loads, backend, threads)
        self._work = build(self._backend)
        self._failure: IsingError | None = None
        if state:
            self._work.restore(state)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._work, name)

    @property
    def done(self) -> bool:
        return self._work.done or self._failure is not None

    def advance(self, most: int) -> None:
        try:
            self._work.advance(most)
        except (BackendError, InputError):
            raise
        except IsingError as failure:
            self._failure = failure
        self._backend.synchronize()  # the caller times this

    def hand_in(self) -> _Handed:
        work = self._work
        arrays = work.result() if work.done else work.state()
        return _Handed(work.steps, work.goal, work.done, arrays, self._failure)


@dataclass(eq=False)
class StoredTask(Task):
    """`build(backend)` makes the work at its start, and is pickled to workers.

    `goal` and `step_cost` are estimates, for the order of tasks and for the forecast.
    """

    store: TaskStore
    name: str
    label: str
    build: Callable[[Backend], Resumable]
    loads: Sequence[Load]
    goal: int
    step_cost: int
    # The points of the job's result that this task finishes.
    points: int = 0
    # Takes each `Resumable.take_output`.
    on_output: Callable[[Any], None] = lambda output: None
    # What the work is restored from until it has a state of its own.
    first_state: Callable[[], Arrays] = dict
    # Whether what other tasks have found has made this one pointless.
    is_needless: Callable[[], bool] = bool

    def __post_init__(self) -> None:
        self.done = self.name in self.store.done
        self.steps = int(self.store.result_of(self.name).get("steps", 0))
        self.goal = max(self.goal, self.steps)

    @property
    def result(self) -> Arrays:
        return self.store.result_of(self.name)

    def begin(self) -> tuple[Begin, int]:
        state = self.store.arrays.get(self.name) or self.first_state()
        sent = sum(values.nbytes for values in state.values())
        return partial(_AtWork, self.build, self.loads, state), sent

    def deliver(self, output: Any) -> None:
        self.on_output(output)

    def accept(self, handed: _Handed) -> None:
        store = self.store
        self.steps, self.goal, self.done = handed.steps, handed.goal, handed.done
        store.arrays[self.name] = handed.arrays
        if self.done:
            store.done[self.name], self.goal = self.points, self.steps
        store.activity = f"{self.label} {self.steps:,} of {self.goal:,}"
        if handed.failure:
            store.failure = str(handed.failure)
            raise handed.failure

    def review(self) -> None:
        self.done = self.done or self.is_needless()


def place(
    runner: Runner,
    loads: Sequence[Load],
    memory: Callable[[Backend], int] | None = None,
    what: str = "",
) -> str:
    """The name of the backend for these loads. Raises InputError if `what` would not fit there."""
    return runner.pools.pool_for(loads).ask(partial(_place, loads, memory, what), runner.clock)[0]


def _place(
    loads: Sequence[Load], memory: Callable[[Backend], int] | None, what: str, *wanted: Any
) -> str:
    backend = backend_for(loads, *wanted)
    require_memory(backend, memory(backend) if memory else 0, what)
    return backend.name


def resumes(site: Site, command: str, take_up: Callable[[TaskStore], bool]) -> bool:
    """Whether the site has a stopped run that `take_up` accepts; that raises for another run."""
    if not exists(state := state_path(site.path)):
        return False
    try:
        store, (_, stream_version) = TaskStore.read(site.path, command), versions_of(state)
        store.overwrite |= site.overwrite
        if not take_up(store):
            return False
    except InputError as error:
        if site.overwrite:
            return False
        advice = "pass `overwrite=True` to discard that run"
        advice = f"move '{state.parent}' away" if site.path.exists() else advice
        raise InputError(f"{error}; choose another `out`, or {advice}") from error
    store.failure = ""
    _log.warning("Going on with the unfinished run in '%s'", store.folder)
    if store.finished < store.points:
        say_if_older(site.path, stream_version)
    return True


class TaskJob(Job):
    """A subclass sets `store` in `open`, once there is something to keep."""

    folder_suffix = task_store.FOLDER_SUFFIX
    command: str
    site: Site
    store: TaskStore | None = None

    @abstractmethod
    def difference(self, stored: dict[str, Any]) -> str | None:
        """How the job differs from a run with these settings, in what the user has fixed."""

    def is_stored_at(self, path: Path) -> bool:
        with suppress(InputError):
            stored = TaskStore.read(path, self.command, with_arrays=False)
            return not (path.exists() or self.difference(stored.settings))
        return False

    def save(self) -> None:
        if self.store and not self.site.private:
            self.store.save()

    def suspend(self) -> tuple[str, xr.Dataset | None]:
        self.save()
        if not self.store or self.site.private or self.store.failure:
            return "", None
        return f"the run is saved in '{self.store.folder}'; the same command goes on", None


class TableJob(TaskJob):
    """A job whose result fits in memory. A subclass gives its `settings`, `needs` and `compute`."""

    # The last word of its file's `format`.
    kind: str
    points: int

    def __init__(self, seed: int | str | None) -> None:
        self.seed, self._seed_is_drawn = as_seed(seed), seed is None
        self._finished: xr.Dataset | None = None

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Everything but the seed that decides the numbers, fit for JSON."""

    @abstractmethod
    def compute(self, runner: Runner, store: TaskStore) -> xr.Dataset:
        """The result, from `StoredTask`s that the runner completes."""

    def goes_on_from(self, result: xr.Dataset) -> dict[str, Arrays] | None:
        """If the job can improve on a finished result of its own: what its store then holds."""
        return None

    def difference(self, stored: dict[str, Any]) -> str | None:
        seed = stored.get("seed") if self._seed_is_drawn else self.seed
        return first_difference(stored, self.settings() | {"seed": seed})

    def open(self, site: Site) -> None:
        self.site, path = site, site.path
        if resumes(site, self.command, self._resume):
            return
        if path.exists() and not site.overwrite:
            self._take_finished(path)
        else:
            task_store.remove(path)
            settings = self.settings() | {"seed": self.seed}
            self.store = TaskStore(path, self.command, settings, self.points, site.overwrite)

    def run(self, runner: Runner) -> xr.Dataset:
        path, store = self.site.path, self.store
        if store is None:
            assert self._finished
            return self._finished
        runner.save()  # keeps a drawn seed, however early the run is killed
        try:
            result = self.compute(runner, store)
        except InputError:
            if not (store.done or store.arrays):  # it would only stand in the way of a better try
                self.store = None
                task_store.remove(path)
            raise
        result = result.assign_attrs(
            format=f"{TABLE.name} {self.kind}",
            format_version=TABLE.version,
            **stream_attributes(store.first_stream_version),
            seed=self.seed if self.seed < 2**63 else str(self.seed),  # netCDF has no wider integer
            settings=json.dumps(store.settings),
            package_version=__version__,
        )
        runner.signals.armed = False
        if self.site.private:
            result.encoding.update(file=None, written=False)
            return result
        written = Output(path, store.overwrite).write(with_checksums(result).save)
        task_store.remove(path)
        return self.site.tied(result, written)

    def _resume(self, stored: TaskStore) -> bool:
        if difference := self.difference(stored.settings):
            raise InputError(f"'{stored.folder}' holds a run whose {difference}")
        self.store, self.seed = stored, stored.settings["seed"]
        return True

    def _take_finished(self, path: Path) -> None:
        advice, difference = "choose another name or pass `overwrite=True`", None
        with suppress(InputError, KeyError), opened(path, TABLE) as stored:
            # The settings in a file of format version 1 do not tell all that decided its numbers.
            if stored.checksums and stored.file.attrs["format"] == f"{TABLE.name} {self.kind}":
                result = stored.dataset()
                difference = self.difference(settings := json.loads(result.attrs["settings"]))
                if not difference and (arrays := self.goes_on_from(result)):
                    store = TaskStore(path, self.command, settings, self.points, True)
                    self.store, self.seed, store.arrays = store, settings["seed"], arrays
                    _log.warning("Going on from the result in '%s'", path)
                    return
                if not difference:
                    self._finished = self.site.tied(result)
                    _log.warning("'%s' already holds this run; for a new one, %s", path, advice)
                    return
        cause = f", and its {difference}" if difference else ""
        raise InputError(f"'{path}' exists{cause}; {advice}")
