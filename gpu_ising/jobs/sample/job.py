"""Sampling as a job: a pilot for each temperature or ladder, and then its draws."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gpu_ising.backends import Backend
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import MAX_SWEEPS
from gpu_ising.jobs.pilot import Pilot, StrictPilot
from gpu_ising.jobs.sample import extending, files
from gpu_ising.jobs.sample.drafting import Drafting, adopt
from gpu_ising.jobs.sample.drawing import Dynamics, Equilibrium
from gpu_ising.jobs.sample.perfect import Perfect
from gpu_ising.jobs.sample.plan import SamplePlan
from gpu_ising.jobs.sample.writing import HeldArrays, deliver
from gpu_ising.notation import counted
from gpu_ising.runs.job import Runner, Site
from gpu_ising.runs.needs import Needs
from gpu_ising.runs.placement import Placement
from gpu_ising.runs.task_job import StoredTask, TaskJob, place
from gpu_ising.samplers import seconds_per_step
from gpu_ising.samplers.resources import require_memory
from gpu_ising.samplers.thermalisation import (
    BURN_IN_IN_TAUS,
    THINNING_IN_TAUS,
    Spacing,
    trial_runs,
)
from gpu_ising.storage.ledger import Ledger
from gpu_ising.storage.task_store import TaskStore

# What storing takes on one core: for each turn of the chains to give a draw, and for each byte.
_SECONDS_A_TURN, _SECONDS_A_BYTE = 3e-4, 3e-9


class SampleJob(TaskJob):
    command = "sample"

    def __init__(self, plan: SamplePlan) -> None:
        self._plan, self.has_fixed_length = plan, not plan.needs_pilot
        self._drafts: Ledger | None = None

    def needs(self, placement: Placement) -> Needs:
        """Nothing short of a draw tells when the chains of a perfect sample will meet."""
        plan, settings = self._plan, self._plan.settings
        (backend,) = placement.local_backends([plan.loads])
        require_memory(backend, plan.memory_bytes(backend), f"the chains of {plan.model.name}")
        burn_in = BURN_IN_IN_TAUS / 2 if settings.burn_in is None else settings.burn_in
        work = {plan.replicas: plan.steps(burn_in, settings.thinning or THINNING_IN_TAUS / 2)}
        for chains, least in trial_runs(plan.spec).items() if plan.needs_pilot else ():
            work[chains] = work.get(chains, 0) + least
        probe = partial(seconds_per_step, plan.model, plan.method, backend)
        each = (count * probe(chains * plan.rungs) for chains, count in work.items())
        turns, disk = plan.draws // (1 if plan.sweeps else plan.replicas), files.disk_bytes(plan)
        storing = len(plan.jobs) * turns * _SECONDS_A_TURN + disk * _SECONDS_A_BYTE
        replicas = counted(plan.replicas, "chain")
        source = f"by {plan.algorithm}" if settings.perfect else f"from {replicas}"
        return Needs(
            {"draws": plan.draws, "replicas": plan.replicas},
            {"draws": f"{plan.draws:,} at each temperature, {source}"},
        ).on(
            backend,
            None if settings.perfect else sum(each) * len(plan.jobs) + storing,
            plan.needs_pilot,
            plan.memory_bytes(backend),
            disk,
        )

    def difference(self, stored: dict[str, Any]) -> str | None:
        return adopt(self._plan, stored)[1]

    def open(self, site: Site) -> None:
        self.site, plan = site, self._plan
        if site.path.suffix.lower() not in (".nc", ".npy"):
            raise InputError(f"`out` must end in .nc or .npy, not '{site.path}'")
        if files.is_npy(site.path) and plan.settings.store == "none":
            raise InputError(
                "a .npy file holds the draws alone; with `store='none'`, write a .nc file"
            )
        if site.private:
            require_memory(
                Backend(), files.disk_bytes(plan), "the draws (give `out` to keep them on disk)"
            )

    def run(self, runner: Runner) -> xr.Dataset:
        plan = self._plan
        backend = place(runner, plan.loads, plan.memory_bytes, f"the chains of {plan.model.name}")
        drafting = Drafting(self.site, plan, runner)
        # This may read or copy every draw. A signal is as harmless to it as a crash.
        self.store = store = drafting.begin()
        if store is None:
            return self.site.tied(files.open_samples(self.site.path))
        self._plan = plan = drafting.plan
        work = counted(plan.sweeps, "step") if plan.sweeps else counted(plan.draws, "draw")
        runner.say(
            f"{work} of {plan.model.name} by {plan.algorithm}, backend {backend}, seed {plan.seed}"
        )
        runner.save()  # keeps a drawn seed, however early the run is killed
        # Every pilot comes first, so that one which fails costs no draws.
        if plan.needs_pilot:
            self._find_spacings(runner, store, drafting.spacings)
        if self.site.private:
            self._draw(runner, drafting, held := HeldArrays(plan))
            described = files.describe(plan, drafting.spacing_of_jobs(), store.first_stream_version)
            shape = np.squeeze(plan.model.shape)[()]  # as netCDF gives it back
            return described.assign(held.variables).assign_attrs(shape=shape)
        if not drafting.is_drawn:
            self._drafts = drafting.drafts()
            self._draw(runner, drafting, self._drafts)
            runner.save()
            self._close_drafts()
        drafting.seal()
        runner.signals.armed = False
        drafting.publish()
        self.store = None
        return self.site.tied(files.open_samples(self.site.path), written=self.site.path)

    def save(self) -> None:
        # The drafts come first: a checkpoint vouches for all that was written before it.
        if self._drafts:
            self._drafts.save()
        super().save()

    def suspend(self) -> tuple[str, xr.Dataset | None]:
        try:
            return super().suspend()
        finally:
            self._close_drafts()

    def _close_drafts(self) -> None:
        drafts, self._drafts = self._drafts, None
        if drafts:
            drafts.close()

    def _find_spacings(self, runner: Runner, store: TaskStore, spacings: list[Any]) -> None:
        plan, settings = self._plan, self._plan.settings
        cap = settings.max_sweeps or MAX_SWEEPS
        loads = Pilot.loads(plan.model, plan.spec, plan.rungs)
        pilots = [
            StoredTask(
                store,
                f"pilot {number}",
                f"{self._where(job)}: finding burn-in and thinning, step",
                partial(StrictPilot, plan.model, plan.spec, plan.betas[job].tolist(), cap),
                loads,
                goal=max(trial_runs(plan.spec).values()),
                step_cost=plan.step_cost,
            )
            for number, job in list(enumerate(plan.jobs))[len(spacings) :]
        ]
        runner.complete(pilots)
        for found in (Spacing.of(pilot.result["spacing"]) for pilot in pilots):
            burn_in = found.burn_in if settings.burn_in is None else settings.burn_in
            spacings.append(Spacing(burn_in, settings.thinning or found.thinning, found.tau))

    def _draw(self, runner: Runner, drafting: Drafting, drafts: Ledger | HeldArrays) -> None:
        spaced = enumerate(drafting.spacing_of_jobs())
        runner.complete([self._draws(drafting, drafts, *each) for each in spaced])

    def _draws(
        self, drafting: Drafting, drafts: Ledger | HeldArrays, number: int, spacing: Spacing
    ) -> StoredTask:
        plan, job, kept = self._plan, self._plan.jobs[number], drafting.extends
        task = StoredTask(
            drafting.store,
            f"draws {number}",
            f"{self._where(job)}, step",
            partial(Dynamics, plan, job),
            plan.loads,
            goal=int(plan.steps(spacing.burn_in, spacing.thinning)),
            step_cost=plan.step_cost,
            points=len(job),
            on_output=partial(deliver, drafts),
        )
        if plan.settings.perfect:
            task.label, task.goal = f"{self._where(job)}, draw", plan.draws
            task.build = partial(Perfect, plan, job, kept)
        elif plan.sweeps is None:
            task.label = f"{self._where(job)}: drawing, step"
            task.build = partial(Equilibrium, plan, job, spacing, kept)
            if kept:
                task.first_state = lambda: {
                    "finished": extending.last_chains(self.site.path, job[0])
                }
        return task

    def _where(self, job: list[int]) -> str:
        plan = self._plan
        if plan.schedule or len(job) > 1:
            return "schedule" if plan.schedule else f"{len(job)} temperatures"
        among = f" ({job[0] + 1} of {len(plan.jobs)})" if len(plan.jobs) > 1 else ""
        return f"T = {plan.temperatures[job[0]]:.5g}{among}"
