"""A sweep as a job: the stored run taken up, each stage's plan executed, the result written."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import xarray as xr

from gpu_ising.analysis.scaling.critical import MIN_SIZES
from gpu_ising.backends import joined_names
from gpu_ising.errors import IsingError
from gpu_ising.jobs.sweep import dry_run, loading, resources, stored
from gpu_ising.jobs.sweep.analyzing import with_analysis
from gpu_ising.jobs.sweep.averages.tasks import cohorts_left
from gpu_ising.jobs.sweep.continuing import carried_over
from gpu_ising.jobs.sweep.description import describe
from gpu_ising.jobs.sweep.forecast import Forecast
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.result import assemble, how_far
from gpu_ising.jobs.sweep.scan_plans import following
from gpu_ising.jobs.sweep.stopping import ladder_is_off
from gpu_ising.jobs.sweep.tasks import BatchTask, tasks_left
from gpu_ising.notation import counted
from gpu_ising.runs.job import Job, Runner, Site
from gpu_ising.runs.needs import Needs, Outlook
from gpu_ising.runs.placement import Placement
from gpu_ising.samplers.convergence import Series
from gpu_ising.storage.sweeps import packing
from gpu_ising.storage.sweeps.chain_groups import ChainGroup
from gpu_ising.storage.sweeps.checkpoint import FOLDER_SUFFIX, Checkpoint, folder_of

_ATTEMPTS = 3

_log = logging.getLogger("gpu_ising")


class SweepJob(Job):
    """Each stage of a search extends the one before it, and the first what the output holds."""

    folder_suffix, has_partial_results = FOLDER_SUFFIX, True

    def __init__(self, plan: Plan) -> None:
        self._plan, self.has_fixed_length = plan, plan.settings.sweeps is not None
        self._checkpoint: Checkpoint | None = None
        self._groups_at_start: dict[str, ChainGroup] = {}
        self._tasks: list[BatchTask] = []
        self._forecast: Forecast | None = None
        self._made_before = 0.0
        self._without_ladder: set[int] = set()

    def needs(self, placement: Placement) -> Needs:
        return dry_run.needs(self._plan, placement, self._groups_at_start, self._series)

    def look_at(self, site: Site) -> None:
        if found := stored.continued_at(site, self._plan):
            self._plan, manifest = found.taken_up(self._plan), found.manifest
            assert manifest
            self._groups_at_start = carried_over(manifest, describe(self._plan))
            self._checkpoint = None if found.packed else Checkpoint(folder_of(site.path), manifest)

    def foresee(self, runner: Runner) -> Outlook:
        assert self._checkpoint
        if not self._forecast:
            self._forecast = Forecast(runner.pools, runner.clock, is_running=True)
            before = self._forecast.predict(self._plan, self._groups_at_start, lambda _: None)
            self._made_before = before.made
        groups = dict(self._checkpoint.groups)
        for task in self._tasks:  # which may be past their last checkpoint
            behind = [key for key in task.groups if groups[key].steps < task.steps]
            groups |= {key: replace(groups[key], steps=task.steps) for key in behind}
        found = self._forecast.predict(self._plan, groups, self._series)
        return Outlook(found.made - self._made_before, found.left)

    def _series(self, group: ChainGroup) -> Series | None:
        """As of its last checkpoint, if it is in one."""
        checkpoint = self._checkpoint
        files = checkpoint.series(checkpoint.groups[group.key]) if checkpoint else []
        return files[0].read() if files else None

    def is_stored_at(self, path: Path) -> bool:
        return stored.holds_run_of(path, self._plan)

    def open(self, site: Site) -> None:
        self._site, self._found = site, stored.StoredSweep.at(site, self._plan)
        self._plan = self._found.taken_up(self._plan)

    def run(self, runner: Runner) -> xr.Dataset:
        plan = self._plan
        pairs = zip(plan.models, plan.specs, strict=True)
        misfits = (f"{one.name} {s.order.misfit}" for one, s in pairs if s.order and s.order.misfit)
        for misfit in dict.fromkeys(misfits):
            _log.warning("%s, so it is treated as a glass", misfit)
        for line in plan.why_not_batched():
            runner.say(line)
        while checkpoint := self.advance(plan, runner):
            if not plan.search or plan.choices["done"]:
                return self._finish(checkpoint, runner)
            runner.save()
            plan = following(plan, self._site.tied(assemble(checkpoint.manifest)))
        return self._site.tied(loading.load(self._site.path))

    def advance(self, plan: Plan, runner: Runner) -> Checkpoint | None:
        """Run a plan to its end. None means that the results file holds it already."""
        manifest, found, checkpoint = describe(plan), self._found, self._checkpoint
        before = checkpoint.manifest if checkpoint else found.manifest
        packed = found.packed and not checkpoint
        if before:
            stored.refuse_unless_continued(before, manifest, found.path, packed)
            if packed and before.describes_same_plan(manifest):
                runner.say(self._opening_line(str(before.attributes["backend"])))
                return None
        backends, sizes = zip(*resources.survey(plan, runner), strict=True)
        resources.check_room(plan, found.path.parent, None if packed else before)
        manifest.attributes["backend"] = joined_names(backends)
        if checkpoint is None:
            runner.say(self._opening_line(resources.what_runs_where(plan, backends)))
            checkpoint = found.checkpoint(manifest)
        with runner.signals.deferred():
            manifest.groups = carried_over(checkpoint.manifest, manifest)
            manifest.replaces = checkpoint.manifest.replaces
            manifest.extends = checkpoint.manifest.extends
            if not self._checkpoint:
                self._groups_at_start = dict(manifest.groups)
            checkpoint.manifest, self._checkpoint, self._plan = manifest, checkpoint, plan
            if not self._site.private:
                runner.save()
        left = [key for key, group in checkpoint.groups.items() if not group.finished]
        # Points are judged from series on disk, so those are checked afterwards.
        for _ in range(_ATTEMPTS):
            while True:
                self._tasks = list(tasks_left(plan, checkpoint, sizes))
                self._warn_of_missing_ladders(self._tasks)
                if not (tasks := [*self._tasks, *cohorts_left(plan, checkpoint)]):
                    break
                runner.complete(tasks)
            if not checkpoint.repair(left):
                return checkpoint
        raise IsingError(f"the disk of '{checkpoint.folder}' keeps damaging what is written")

    def save(self) -> None:
        if self._checkpoint:
            self._checkpoint.save()

    @property
    def is_crowded(self) -> bool:
        return bool(self._checkpoint and self._checkpoint.crowded)

    def suspend(self) -> tuple[str, xr.Dataset | None]:
        if (checkpoint := self._checkpoint) is None:
            return "", None
        site, manifest = self._site, checkpoint.manifest
        result = site.tied(assemble(manifest))
        if not packing.is_packing(site.path):
            checkpoint.save()
        if not site.private:
            with suppress(OSError):  # the checkpoint holds the same and more
                packing.write_snapshot(result, manifest, site.path)
        return how_far(result, None if site.private else site.path), result

    def _finish(self, checkpoint: Checkpoint, runner: Runner) -> xr.Dataset:
        site, manifest = self._site, checkpoint.manifest
        result = assemble(manifest)
        if "search" in manifest.settings or result.sizes["size"] >= MIN_SIZES:
            runner.save()  # the analysis reads the series through the checkpoint
            result = with_analysis(site.tied(result))
        runner.signals.armed = False
        written = loading.series_index(result) if site.private else result
        has_moments = any(group.count for group in manifest.groups.values())
        path = packing.pack(checkpoint, written, site.path, has_moments or not site.private)
        self._checkpoint = None
        return site.tied(result, written=path)

    def _opening_line(self, backend: str) -> str:
        plan, found = self._plan, self._found
        algorithms = " and ".join(dict.fromkeys(method.algorithm for method in plan.methods))
        work = "A search for the transition" if plan.search else counted(plan.n_points, "point")
        line = f"{work} by {algorithms}, backend {backend}, seed {plan.settings.seed}"
        state = "finished" if found.packed else "unfinished"
        return f"{line}, from the {state} run in '{found.path}'" if found.manifest else line

    def _warn_of_missing_ladders(self, tasks: list[BatchTask]) -> None:
        for task in tasks:
            model, group = task.plan.models[task.model], task.checkpoint.groups[task.groups[0]]
            tempers = task.plan.methods[task.model].tempering and not group.realisation
            is_new = tempers and task.model not in self._without_ladder
            if is_new and ladder_is_off(model, group, task.plan.settings):
                self._without_ladder.add(task.model)
                _log.warning(
                    "%s is too large or too cold for a tempering ladder, so that is off: "
                    "cold points may never converge",
                    model.name,
                )
