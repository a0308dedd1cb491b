"""The one life cycle of a job: its options checked, its output locked, and a stop made good."""

import itertools
import math
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, NoReturn, Self, TypedDict

import xarray as xr

from gpu_ising.backends import Backend
from gpu_ising.errors import (
    BackendError,
    InputError,
    Interrupted,
    IsingError,
    cannot_write,
    cuda_errors,
)
from gpu_ising.names import BackendName
from gpu_ising.notation import Duration, parse_duration
from gpu_ising.runs.clock import Clock, OutOfTime
from gpu_ising.runs.job import Job, Site
from gpu_ising.runs.placement import Devices, Placement
from gpu_ising.runs.progress import Progress, ProgressOption
from gpu_ising.runs.scheduler import Scheduler
from gpu_ising.storage import task_store
from gpu_ising.storage.outputs import Output, PathLike, as_path, exists, numbered
from gpu_ising.storage.state_file import OutputBusy, locked
from gpu_ising.storage.sweeps import checkpoint, packing


class DefaultName(NamedTuple):
    """Of name.nc, name-2.nc, ...: the file that holds this very run, or else the first free one."""

    first: Path


class RunOptions(TypedDict, total=False):
    """How a job runs; none of it changes a number. `sweep`, `sample`, `correlations`,
    `partition` and `ground_state` all take these. Only the last ends normally at `max_time`.

    Attributes:
        backend, threads: as for `Sampler`.
        devices: the GPUs to use, such as [0, 2]; by default the best and those like it.
        workers: that many processes on this machine's cores instead.
        scheduler: the address of a Dask scheduler to run on.
        executor: any `concurrent.futures.Executor` to run on. With this or `scheduler`, `workers`
            is the number of pieces to hand out at once, and `threads` is 1 by default.
        out: the file for the result, with a checkpoint beside it while the job runs. A run that is
            already there goes on, unless `overwrite` is set.
        max_time: save and stop after this many seconds, or a time such as '12h'.
        checkpoint_every: a fixed time between checkpoints.
        progress: True shows it on standard error; a function is given its lines.
        dry_run: run nothing, and return a Dataset whose `attrs` say what the job would take.
    """

    backend: BackendName | Backend
    threads: int | None
    devices: Devices | None
    workers: int | None
    scheduler: str | None
    executor: Executor | None
    out: PathLike | DefaultName | None
    overwrite: bool
    max_time: Duration | None
    checkpoint_every: Duration | None
    progress: ProgressOption
    dry_run: bool


def run(make_job: Callable[[], Job], options: RunOptions) -> xr.Dataset:
    """A job's result. Ctrl-C, SIGTERM and `max_time` raise `Interrupted`, after saving."""
    began, out = time.monotonic(), options.get("out")
    for name in options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    given = {name: value for name, value in options.items() if name in Placement.__annotations__}
    placement = Placement(**given)  # type: ignore[arg-type]
    clock = _clock(job := make_job(), options, began)
    overwrite = bool(options.get("overwrite"))
    if options.get("dry_run"):
        if isinstance(out, DefaultName):
            out, overwrite = next(_candidates(job, out.first)), False
        if out is not None:
            job.look_at(Site(as_path(out), overwrite))
        needs = job.needs(placement)
        return xr.Dataset(attrs=needs.record | {"summary": str(needs)})
    with _site(job, out, overwrite) as site, ExitStack() as exits:
        folder = None if site.private else Path(f"{site.path}{job.folder_suffix}")
        progress = Progress(options.get("progress"), job.has_fixed_length, folder)
        scheduler = Scheduler(job, placement, clock, progress, exits)
        try:
            with cuda_errors():
                job.open(site)
                return job.run(scheduler)
        except (KeyboardInterrupt, Exception) as error:
            scheduler.signals.armed = False
            # Ctrl-C reaches a compiler that is running, too.
            is_echo = scheduler.signals.received and isinstance(error, BackendError)
            _stop(job, site, KeyboardInterrupt() if is_echo else error)


def _clock(job: Job, options: RunOptions, began: float) -> Clock:
    max_time, every = options.get("max_time"), options.get("checkpoint_every")
    allowed = math.inf if max_time is None else parse_duration(max_time, "max_time")
    interval = None if every is None else parse_duration(every, "checkpoint_every")
    if options.get("out") is not None:
        return Clock(began + allowed, interval)
    if every is not None or (max_time is not None and not job.has_partial_results):
        name = "max_time" if every is None else "checkpoint_every"
        raise InputError(f"`{name}` does not apply without `out`, where the unfinished run is kept")
    return Clock(began + allowed, math.inf, math.inf)


class _PrivateFolder:
    """Holds the files of a run that has no `out`, for as long as its result needs them."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="gpu-ising-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __deepcopy__(self, memo: object) -> Self:
        return self


@contextmanager
def _site(job: Job, out: PathLike | DefaultName | None, overwrite: bool) -> Iterator[Site]:
    if out is None:
        private = _PrivateFolder()
        yield Site(private.path / "result.nc", private=private)
    elif not isinstance(out, DefaultName):
        # Whether a file that exists may be replaced is for the job to say, under the lock.
        with locked(path := Output.named(out, overwrite=True).path):
            for folder in unfinished(path):
                if folder.suffix != job.folder_suffix:
                    _discard(folder, overwrite)
            yield Site(path, overwrite)
    else:
        with ExitStack() as held:
            yield Site(next(path for path in _candidates(job, out.first) if _lock(path, held)))


def unfinished(path: Path) -> list[Path]:
    """The folders that hold an unfinished run of this output, by whatever job."""
    sweep, state = checkpoint.folder_of(path), task_store.state_path(path)
    is_there = checkpoint.state_files(sweep) or packing.is_packing(path), exists(state)
    return list(itertools.compress((sweep, state.parent), is_there))


def _discard(folder: Path, overwrite: bool) -> None:
    """If another job's run stayed, it would replace this one's result when it went on."""
    if not overwrite:
        raise InputError(
            f"'{folder}' holds an unfinished run of another command; "
            "choose another `out`, or pass `overwrite=True` to discard that run"
        )
    if folder.suffix == checkpoint.FOLDER_SUFFIX:
        checkpoint.remove(folder)
    else:
        task_store.remove(folder.with_suffix(""))


def _candidates(job: Job, first: Path) -> Iterator[Path]:
    beside = first.parent.glob(f"{first.stem}*{first.suffix}*")
    used = {path if path.suffix == first.suffix else path.with_suffix("") for path in beside}
    stored = filter(job.is_stored_at, sorted(path for path in used if path.suffix == first.suffix))
    free = (path for path in numbered(first) if not (os.path.lexists(path) or unfinished(path)))
    return itertools.chain(stored, free)


def _lock(path: Path, held: ExitStack) -> bool:
    try:
        Output.named(path, overwrite=True)
        held.enter_context(locked(path))
    except OutputBusy:
        return False
    except InputError as error:
        raise InputError(f"{error}; give `out`") from None
    return True


def _stop(job: Job, site: Site, error: BaseException) -> NoReturn:
    """Whatever stopped the run, keep what can be kept and say what that is."""
    stopped = error
    if isinstance(error, OSError) and not isinstance(error, ConnectionError):
        stopped = IsingError(cannot_write(error.filename or site.path, error))
    try:
        kept, result = job.suspend()
    except (OSError, IsingError) as failure:
        lost = f"the last checkpoint of '{site.path}' is intact; run the same command again"
        cause = stopped if isinstance(stopped, IsingError) else failure
        raise IsingError(f"{cause}" if site.private else f"{cause} ({lost})") from error
    if not kept:
        raise stopped from error.__cause__
    if isinstance(stopped, KeyboardInterrupt | OutOfTime):
        raise Interrupted(kept, result, isinstance(stopped, OutOfTime)) from None
    if isinstance(stopped, IsingError | OSError | EOFError | MemoryError):
        kind = type(stopped) if isinstance(stopped, InputError | BackendError) else IsingError
        explained = kind(f"{str(stopped) or 'out of memory'} ({kept})")
        explained.result = result
        raise explained from error
    stopped.add_note(kept)
    raise stopped
