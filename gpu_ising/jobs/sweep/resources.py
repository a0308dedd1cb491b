"""The memory and disk that a sweep needs."""

import bisect
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpu_ising.backends import Backend, backend_for
from gpu_ising.backends.costs import Load
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.averages import costs
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.stopping import checks
from gpu_ising.names import BACKENDS
from gpu_ising.notation import format_bytes
from gpu_ising.runs.job import Runner
from gpu_ising.runs.pools import Pools
from gpu_ising.samplers import memory_needed
from gpu_ising.samplers.scales import state_bytes
from gpu_ising.storage.sweeps.chain_groups import BATCH
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.spool import MOVE_BYTES

# Enough to fill a GPU. Beyond it, smaller batches finish their points sooner and stop faster.
_BATCH_SITES = 2**26
# Hidden rungs could hardly span so large a model, and looking for them lists all its couplings.
_LADDERLESS_SITES = 2**24
# Two checkpoints, and a third or the results file while it is being written.
_COPIES_OF_SPINS = 3


class Placed(NamedTuple):
    """The backend of a model's full batches, and how many temperatures fit in its memory."""

    backend: str
    batch_size: int


def survey(plan: Plan, runner: Runner) -> list[Placed]:
    """How each model runs. Its batches must fit every worker that may get them."""
    indices, placed = range(len(plan.models)), {}
    pools = [runner.pools.pool_for([batch_load(plan, index)]) for index in indices]
    for pool in dict.fromkeys(pools):
        own = [index for index in indices if pools[index] is pool]
        for index, *answers in zip(
            own, *pool.ask(partial(_place, plan, own), runner.clock), strict=True
        ):
            placed[index] = min(answers, key=lambda answer: answer.batch_size)
    return [placed[index] for index in indices]


def _place(
    plan: Plan, models: list[int], backend: str | Backend, threads: int | None
) -> list[Placed]:
    chosen = {index: backend_for([batch_load(plan, index)], backend, threads) for index in models}
    return [Placed(one.name, batch_size(plan, index, one)) for index, one in chosen.items()]


def what_runs_where(plan: Plan, backends: Sequence[str]) -> str:
    """Given each model's backend: 'cpu', or 'cuda for size 512 and cpu for sizes 8, 16'."""
    if len(set(backends)) == 1:
        return backends[0]
    parts = []
    for name in sorted(set(backends), key=BACKENDS.index):
        own = [str(m.size) for m, on in zip(plan.models, backends, strict=True) if on == name]
        parts.append(f"{name} for {'sizes' if len(own) > 1 else 'size'} {', '.join(own)}")
    return " and ".join(parts)


def room(plan: Plan, pools: Pools) -> tuple[list[Backend], int]:
    """Each model's backend, of pools in this process, and the memory of the largest batch."""
    backends, memory = [], 0
    for index, (model, method) in enumerate(zip(plan.models, plan.methods, strict=True)):
        backend = pools.pool_for([batch_load(plan, index)]).here
        assert backend
        chains = batch_chains(plan, index, batch_size(plan, index, backend))
        if plan.specs[index].batched:
            rungs, batches = _rungs(plan, index), -(-plan.settings.realisations // BATCH)
            at_once = min(batches, costs.batches_at_once(model, rungs))
            judging = costs.judging_bytes(rungs, plan.settings.realisations)
            memory = max(memory, at_once * costs.memory_bytes(model, rungs), judging)
        else:
            memory = max(memory, memory_needed(model, method, backend, chains, bulk=True))
        backends.append(backend)
    return backends, memory


def check_room(plan: Plan, folder: Path, stored: Manifest | None) -> None:
    """Refuse a sweep whose shortest series would not fit beside what a checkpoint has `stored`."""
    first = first_checks(plan)
    needed, free = disk_bytes(plan, first), shutil.disk_usage(folder).free
    for group in stored.groups.values() if stored else ():
        needed -= 8 * group.steps * len(group.points) * len(group.names) * plan.settings.replicas
        needed -= (_COPIES_OF_SPINS - 1) * (group.chains.length if group.chains else 0)
    if needed > free:
        what, fewer = f"series of {sum(first) // plan.n_points:,} steps", "`sweeps`, `replicas`"
        if all(spec.batched for spec in plan.specs):
            what, fewer = "the chains and moments", "`realisations`"
        raise InputError(
            f"{what} need {format_bytes(needed)} of disk in '{folder}', "
            f"which has {format_bytes(free)} free; use fewer {fewer} or points"
        )


def first_checks(plan: Plan) -> list[int]:
    """For each model, the steps of all its points together if each stops at its first check."""
    return [
        sum(
            next(checks(model, plan.settings, least.get(at, 0), spec.measures_bulk(model)))
            for at in own
        )
        for model, spec, own, least in zip(
            plan.models, plan.specs, plan.planned, plan.least_steps, strict=True
        )
    ]


def disk_bytes(plan: Plan, steps: list[int]) -> int:
    chains = plan.settings.realisations * plan.settings.replicas
    series = spins = 0
    each = zip(plan.models, plan.specs, steps, plan.planned, strict=True)
    for index, (model, spec, count, own) in enumerate(each):
        if spec.batched:
            spins += costs.stored_bytes(model, _rungs(plan, index), plan.settings.realisations)
            continue
        series += 8 * chains * count * len(spec.recorded(model))
        spins += chains * len(own) * model.n_sites // 8
        spins += chains * len(own) * state_bytes(model) if spec.measures_bulk(model) else 0
    return series + min(series, MOVE_BYTES) + _COPIES_OF_SPINS * spins


def _rungs(plan: Plan, index: int) -> int:
    betas = plan.betas[list(plan.planned[index])].tolist()
    return len(costs.ladder_of(plan.models[index], plan.specs_run[index], betas)[0]) if betas else 0


def batch_chains(plan: Plan, index: int, temperatures: int) -> int:
    whole_ladder = plan.methods[index].couples == "temperatures" and plan.planned[index]
    return (_rungs(plan, index) if whole_ladder else temperatures) * plan.settings.replicas


def full_batch(plan: Plan, index: int) -> int:
    """The temperatures that run together if memory is no object."""
    filling = _BATCH_SITES // (plan.settings.replicas * plan.models[index].n_sites)
    return max(1, min(plan.shared_points(index), filling))


def batch_load(plan: Plan, index: int, temperatures: int | None = None) -> Load:
    """A step of so many temperatures of a model, or of a full batch. A ladder is always whole."""
    model, method, replicas = plan.models[index], plan.methods[index], plan.settings.replicas
    if plan.specs[index].batched:
        return costs.step_load(model, method, _rungs(plan, index) or 1, plan.settings.realisations)
    if method.couples == "temperatures" and model.n_sites >= _LADDERLESS_SITES:
        return method.load(model, (len(plan.planned[index]) or 1) * replicas)
    return method.load(model, batch_chains(plan, index, temperatures or full_batch(plan, index)))


def batch_size(plan: Plan, index: int, backend: Backend) -> int:
    """How many temperatures of a model to run together. Raises InputError if it cannot fit."""
    model, method, replicas = plan.models[index], plan.methods[index], plan.settings.replicas

    def needed(temperatures: int) -> int:
        return memory_needed(model, method, backend, temperatures * replicas, bulk=True)

    free, count = backend.free_memory(), plan.shared_points(index)
    if plan.specs[index].batched:
        if (least := costs.memory_bytes(model, _rungs(plan, index))) > free:
            raise InputError(
                f"{model.name} needs {format_bytes(least)} of memory for a batch of realisations, "
                f"and the {backend.name} backend has {format_bytes(free)} free; "
                "use a smaller size or fewer temperatures"
            )
        return max(1, count)
    whole_ladder = method.couples == "temperatures"
    least = count if whole_ladder and count else 1
    if whole_ladder and count and needed(least) <= free:
        least = _rungs(plan, index)
    if needed(least) > free:
        raise InputError(
            f"{model.name} needs {format_bytes(needed(least))} of memory for {least * replicas} "
            f"chains, and the {backend.name} backend has {format_bytes(free)} free; "
            "use a smaller size or fewer `replicas`"
        )
    if whole_ladder:
        return max(1, count)
    # Half of the memory, since dropping finished points copies the rest.
    fitting = bisect.bisect_right(range(1, count + 1), free // 2, key=needed)
    return max(1, min(fitting, full_batch(plan, index)))
