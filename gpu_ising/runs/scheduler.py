"""Takes tasks to their end: in this process one after another, or on workers, the largest first."""

import heapq
import itertools
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

from gpu_ising.backends import Backend
from gpu_ising.runs import pools
from gpu_ising.runs.clock import Clock, OutOfTime
from gpu_ising.runs.job import Job, Task
from gpu_ising.runs.pieces import Paced, Piece, run_piece
from gpu_ising.runs.placement import Placement
from gpu_ising.runs.pools import Pool, Pools, lost_workers, result_of
from gpu_ising.runs.progress import Progress
from gpu_ising.samplers.signals import StopSignals

_PIECE_SECONDS = 2.0
# A piece lasts a second longer for each so many bytes sent, which then cost a few percent.
_BYTES_PER_SECOND = 10**7
_LEAST_UPDATES_TO_SPLIT = 2**22


class Scheduler:
    """The `Runner` of one job. Its workers end with `exits`."""

    def __init__(
        self, job: Job, placement: Placement, clock: Clock, progress: Progress, exits: ExitStack
    ) -> None:
        self._job, self._placement, self.clock, self._progress = job, placement, clock, progress
        self.signals, self._exits = exits.enter_context(StopSignals()), exits
        # A run makes some headway however little time it is given, so that repeating it ends.
        self._has_advanced = False
        progress.foresee = partial(job.foresee, self)

    @cached_property
    def pools(self) -> Pools:
        return self._exits.enter_context(self._placement.open())

    def say(self, line: str) -> None:
        self._progress.say(line)

    def save(self, began: float | None = None) -> None:
        began = began or time.monotonic()
        with self.signals.deferred():
            self._job.save()
        self.clock.saved(began)

    def complete(self, tasks: Sequence[Task], later: int = 0) -> None:
        if not (tasks := [task for task in tasks if not task.done]):
            return
        with self._progress.following(tasks, later):
            busy = set(map(self._pool_of, tasks))
            if len(busy) == 1 and (here := busy.pop().here):
                for task in tasks:
                    self._run_here(task, here)
            else:
                self._run_on_workers(tasks)

    def _pool_of(self, task: Task) -> Pool:
        """A task can move to the CPU as its points finish."""
        return self.pools.pool_for(task.loads)

    @property
    def _is_out_of_time(self) -> bool:
        return self.clock.seconds_left <= 0 and self._has_advanced

    def _run_here(self, task: Task, here: Backend) -> None:
        """The chains are copied out only at a goal, a checkpoint or a stop, which loses nothing."""
        paced, backend = None, here
        self._review(task)
        while not task.done:
            if self._is_out_of_time:
                raise OutOfTime
            if (wanted := self._pool_of(task).here or here) is not backend:
                paced, backend = None, wanted
            if paced:
                task.narrow(paced.running)
            paced = paced or Paced(task.begin()[0](backend, None))
            with self.signals.deferred():
                self._advance(task, paced)
                began = time.monotonic()
                self._accept(task, paced.running.hand_in(), began)
            self._review(task)

    def _advance(self, task: Task, paced: Paced) -> None:
        running, signals, clock = paced.running, self.signals, self.clock
        goes_on = True
        while goes_on:
            try:
                signals.armed = running.can_be_abandoned and not signals.received
                goes_on = paced.advance()
                signals.armed = False
            except KeyboardInterrupt:
                if not running.can_be_abandoned:
                    raise
                signals.armed, signals.received = False, True
            task.deliver(running.take_output())
            self._progress.report(task, running.steps, running.goal)
            is_due = signals.received or clock.seconds_left <= 0 or clock.save_is_due
            goes_on &= not (is_due or task.done)  # what it has delivered may have settled it

    def _accept(self, task: Task, handed: Any, began: float) -> None:
        task.accept(handed)
        self._has_advanced = True
        self._progress.report(task, task.steps, task.goal)
        if self.clock.save_is_due or self._job.is_crowded:
            self.save(began)

    def _review(self, task: Task) -> None:
        task.review()
        self._progress.expect([task])

    def _run_on_workers(self, tasks: Sequence[Task]) -> None:
        """All pools work at once. A stop gives up only the pieces that are out."""
        queues: defaultdict[Pool, _Queue] = defaultdict(lambda: _Queue(self._progress))
        out: dict[Future[Any], tuple[Pool, Task]] = {}
        run_name, serials = uuid.uuid4(), Counter[Task]()

        def fill(pool: Pool) -> None:
            workers, own = pool.capacity(), [task for on, task in out.values() if on is pool]
            while queues[pool] and len(own) < workers:
                self._review(task := queues[pool].take(own, workers))
                if task.done:
                    continue
                own.append(task)
                begin, sent = task.begin()
                seconds = min(_PIECE_SECONDS + sent / _BYTES_PER_SECOND, self.clock.seconds_left)
                where = pool.backend, pool.threads
                piece = Piece((run_name, task.name), serials[task], begin, seconds, *where)
                serials[task] += 1
                with lost_workers():
                    out[pool.executor.submit(run_piece, piece)] = pool, task

        for task in tasks:
            queues[self._pool_of(task)].put(task)
        try:
            while any(queues.values()) or out:
                for pool in () if self._is_out_of_time else queues:
                    fill(pool)
                is_idle = any(queues.values()) and not out
                if is_idle or self.clock.seconds_left < -pools.GRACE_SECONDS:
                    raise OutOfTime
                for future in wait(out, pools.POLL_SECONDS, FIRST_COMPLETED).done:
                    (pool, task), (output, handed) = out.pop(future), result_of(future)
                    with self.signals.deferred():
                        task.deliver(output)
                        self._accept(task, handed, time.monotonic())
                    self._review(task)
                    if not task.done:
                        # Taking turns lets the last tasks end together. Before that it would
                        # only cost new chains for each piece, and keep those of every task.
                        queue, workers = queues[self._pool_of(task)], pool.capacity()
                        queue.put(task, first=workers == 1 or len(queue) > workers)
        finally:
            for future in out:
                future.cancel()


class _Queue:
    """Tasks that wait, the largest first. One that is more than a worker's share is split."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._updates, self._order = progress, 0, itertools.count()
        self._heap: list[tuple[bool, int, int, Task]] = []

    def __len__(self) -> int:
        return len(self._heap)

    def put(self, task: Task, first: bool = False) -> None:
        heapq.heappush(self._heap, (not first, -task.updates_left, next(self._order), task))
        self._updates += task.updates_left

    def take(self, running: Iterable[Task], workers: int) -> Task:
        share = (self._updates + sum(task.updates_left for task in running)) / workers
        while True:
            task = heapq.heappop(self._heap)[-1]
            self._updates -= task.updates_left
            is_large = task.updates_left > max(share, _LEAST_UPDATES_TO_SPLIT)
            if not (halves := task.halves() if is_large else ()):
                return task
            self._progress.expect(halves, instead_of=task)
            for half in halves:
                self.put(half)
