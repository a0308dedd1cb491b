"""The drafts of a sampling run: begun afresh or from a stored run, and moved into place."""

import json
import logging
import math
import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from gpu_ising.backends import Backend, backend_for
from gpu_ising.errors import InputError, IsingError
from gpu_ising.jobs.sample import extending, files, renewing
from gpu_ising.jobs.sample.plan import SamplePlan
from gpu_ising.notation import format_bytes
from gpu_ising.runs.job import Runner, Site
from gpu_ising.runs.task_job import resumes
from gpu_ising.samplers.thermalisation import Spacing
from gpu_ising.storage import task_store
from gpu_ising.storage.checksums import DamagedFile
from gpu_ising.storage.ledger import LEDGER, NETCDF_DRAFT, NPY_DRAFT, Ledger
from gpu_ising.storage.netcdf import NewerFormat
from gpu_ising.storage.older_streams import first_version, say_if_older
from gpu_ising.storage.outputs import Output, make_folder, move_over
from gpu_ising.storage.state_file import first_difference, versions_of
from gpu_ising.storage.task_store import TaskStore, state_path

_log = logging.getLogger("gpu_ising")


def adopt(plan: SamplePlan, stored: dict[str, Any]) -> tuple[SamplePlan, str | None]:
    """The plan with what it leaves open taken from a stored run, and how the two still differ."""
    adopted = replace(plan, seed=stored["seed"]) if plan.seed_is_drawn else plan
    if plan.is_thinned and plan.settings.replicas is None:
        # The default grows with the draws, but an extension has the chains it has.
        adopted = replace(adopted, replicas=stored["replicas"])
    if plan.settings.start is None and stored["start"] == "ordered" and plan.model.in_pieces:
        # Samples of format 1 name this as the default start of a lattice in pieces.
        adopted = replace(adopted, settings=replace(plan.settings, start="ordered"))
    return adopted, first_difference(stored, adopted.record())


class Drafting:
    """The store's notes have the "spacings" that pilots found, the "draft_bytes" once the drafts
    are laid out, the number of draws of a file that the run "extends", and whether the drafts are
    "sealed": complete, and perhaps some of them in place.
    """

    store: TaskStore

    def __init__(self, site: Site, plan: SamplePlan, runner: Runner) -> None:
        self._site, self.plan, self._runner, self._path = site, plan, runner, site.path
        self._npy, self._folder = files.is_npy(site.path), state_path(site.path).parent
        self._targets = {NPY_DRAFT: site.path} if self._npy else {}
        self._targets[NETCDF_DRAFT] = Output.named(files.netcdf_of(site.path), True).path

    @property
    def spacings(self) -> list[Any]:
        return self.store.notes["spacings"]  # type: ignore[no-any-return]

    @property
    def extends(self) -> int:
        return int(self.store.notes["extends"])

    @property
    def is_drawn(self) -> bool:
        return self.store.finished == self.store.points

    def spacing_of_jobs(self) -> list[Spacing]:
        """What the pilots found, or else what the user gave."""
        given = Spacing(self.plan.settings.burn_in or 0, self.plan.settings.thinning or 1, math.nan)
        return [Spacing(*found) for found in self.spacings] or [given] * len(self.plan.jobs)

    def begin(self) -> TaskStore | None:
        """Settle the `plan` and the store to go on from. None means that the files hold the run."""
        asked, overwrite = self.plan, self._site.overwrite
        if resumes(self._site, "sample", self._resume):
            return self.store
        self.plan = asked
        self.store = self._new_store(overwrite)
        if self._site.private:
            return self.store
        if any(path.exists() for path in self._targets.values()) and not (
            overwrite or self._extend()
        ):
            return None
        task_store.remove(self._path)
        needed, free = files.disk_bytes(self.plan), shutil.disk_usage(self._path.parent).free
        if needed > free:
            raise InputError(
                f"'{self._path}' needs {format_bytes(needed)} of disk, and {format_bytes(free)} "
                "is free; use fewer `draws`, or `store='packed'`"
            )
        make_folder(self._folder, self._path)
        return self.store

    def drafts(self) -> Ledger:
        """The drafts, open for writing. The first call lays them out."""
        if not self.store.notes["draft_bytes"]:
            layout = self._layout(None)
            for name, buffer in layout.buffers.items():
                buffer.save(self._folder / name)
            Ledger.blank(self._folder, layout.regions).save()
            self._copy_kept_draws()
            self.store.notes["draft_bytes"] = self._draft_bytes()
        return Ledger.read(self._folder)

    def publish(self) -> None:
        """Move the sealed drafts into place. After a crash, it can be called again."""
        moves = {self._folder / name: self._targets[name] for name in self._draft_bytes()}
        for target in moves.values():
            if target.exists() and not self.store.overwrite:
                raise InputError(
                    f"'{target}' appeared during the run; move it away and run the command again"
                )
        for draft, target in moves.items():
            move_over(draft, target)
        task_store.remove(self._path)

    def _new_store(self, overwrite: bool, spacings: Any = (), extends: int = 0) -> TaskStore:
        notes = {"spacings": list(spacings), "draft_bytes": {}, "extends": extends, "sealed": False}
        points = len(self.plan.betas)
        return TaskStore(self._path, "sample", self.plan.record(), points, overwrite, notes=notes)

    def _extend(self) -> bool:
        """Take up the finished file, or return False if the plan asks for nothing more."""
        advice = "choose another name or pass `overwrite=True`"
        try:
            with files.open_samples(self._path) as finished:
                stored, attributes = json.loads(finished.attrs["settings"]), finished.attrs
                self.plan, difference = adopt(self.plan, stored)
                difference = difference or extending.other_labels(finished, self.plan)
                obstacle = extending.obstacle(finished, self.plan)
                spacings = [] if obstacle else extending.spacings(finished, self.plan)
        except InputError as error:
            cause = f" ({error})" if isinstance(error, DamagedFile | NewerFormat) else ""
            existing = next(path for path in self._targets.values() if path.exists())
            raise InputError(f"'{existing}' exists{cause}; {advice}") from None
        if not difference:
            _log.warning("'%s' already holds this run; for new draws, %s", self._path, advice)
            return False
        if obstacle:
            raise InputError(f"'{self._path}' exists, and its {obstacle}; {advice}")
        _log.warning("Extending the %d draws in '%s'", stored["draws"], self._path)
        say_if_older(self._path, attributes["stream_version"])
        self.store = self._new_store(True, spacings, stored["draws"])
        self.store.first_stream_version = first_version(attributes)
        return True

    def _resume(self, store: TaskStore) -> bool:
        """Take up the stopped run, or return False if it holds nothing that is worth keeping."""
        self.store = store
        format_version, stream_version = versions_of(state_path(self._path))
        asked, difference = adopt(self.plan, store.settings)
        self.plan = replace(asked, draws=store.settings["draws"]) if difference else asked
        if difference and (self._site.overwrite or not self._is_shortened(asked)):
            if store.failure and not store.notes["draft_bytes"]:
                return False
            raise InputError(f"'{self._folder}' holds a run whose {difference}")

        moved = [path for name, path in self._targets.items() if name not in self._draft_bytes()]
        is_complete = store.notes["sealed"] or (format_version == 1 and self.is_drawn)
        store.notes["sealed"] = is_complete and bool(moved) and all(path.exists() for path in moved)
        if not store.notes["sealed"]:
            if self.extends:
                extending.require_unchanged(self._path, self.plan, self.extends)
            ledger = self._ledger(format_version, stream_version)
            if difference and not self._shorten(asked.draws, ledger):
                return False
            if ledger:
                self._repair(ledger)
        return True

    def _is_shortened(self, asked: SamplePlan) -> bool:
        """Whether only fewer draws are asked for, and no temperature has all of them yet."""
        fewer = asked.settings.draws is not None and asked.draws < self.plan.draws
        alike = asked.sweeps is None and asked.needs_pilot == self.plan.needs_pilot
        same = not first_difference(self.store.settings, self.plan.record())
        return fewer and alike and same and not self.store.finished

    def _shorten(self, draws: int, ledger: Ledger | None) -> bool:
        """End the run at these draws or where it is. False if it adds nothing to its file."""
        made = self.extends
        for name, (dims, _) in files.variables(self.plan).items():
            if ledger and "draw" in dims:
                each = max(1, ledger.regions[name].blocks.bytes_from(2))
                made = max(made, -(-int(ledger.written[name].max()) // each))
        if max(made, draws) <= self.extends:
            task_store.remove(self._path)
            return False
        # The chains are past their last draw, so they cannot end before the next.
        self.plan = replace(self.plan, draws=min(max(draws, made + 1), self.plan.draws))
        self.store.settings = self.plan.record()
        if self.plan.draws > draws:
            _log.warning("%d draws are made, so the run ends at %d", made, self.plan.draws)
        return True

    def _ledger(self, format_version: int, stream_version: int) -> Ledger | None:
        """That of the drafts. Without it nothing vouches for them, so the drawing starts again."""
        if not self.store.notes["draft_bytes"]:
            return None
        if format_version == 1 and not (self._folder / LEDGER).exists():
            ledger = renewing.ledger_of_version_1(
                self._folder, self.plan, self._npy, stream_version
            )
            ledger.save()
            return ledger
        try:
            return Ledger.read(self._folder)
        except InputError as error:
            _log.warning("%s; drawing again from the start", error)
            self.store.forget(lambda key: key.startswith("draws "))
            self.store.notes["draft_bytes"] = {}
            return None

    def _repair(self, ledger: Ledger) -> None:
        """Begin the jobs whose draws are damaged again, and bring the drafts up to date."""
        plan = self.plan
        with closing(ledger):
            damaged = dict(reversed(ledger.damaged_rows()))
            for number, rows in enumerate(plan.jobs):
                if (row := min(damaged.keys() & rows, default=None)) is not None:
                    file = self._folder / ledger.regions[damaged[row]].file
                    _log.warning(
                        "%r at T = %.7g in '%s' is cut off or damaged; drawing it again",
                        *(damaged[row], plan.temperatures[row], file),
                    )
                    self.store.forget(f"draws {number}".__eq__)
                    for written in ledger.written.values():
                        written[rows[0] : rows[-1] + 1] = 0
            if damaged or ledger.regions["energy"].blocks.shape[1] != plan.draws:
                self.store.save()  # first, so that no state outlives what it counts on
            renewing.renew(ledger, self._layout(ledger))
            ledger.save()
        self._copy_kept_draws()

    def _copy_kept_draws(self) -> None:
        if self.extends:
            with closing(Ledger.read(self._folder)) as drafts:
                extending.copy_draws(self._path, self.plan, drafts)
                drafts.save()

    def seal(self) -> None:
        """Check the drafts, which takes long and may be interrupted, and complete them."""
        if self.store.notes["sealed"]:
            return
        if self.extends:
            extending.require_unchanged(self._path, self.plan, self.extends)
        with closing(Ledger.read(self._folder)) as ledger:
            if ledger.damaged_rows():
                raise IsingError(f"the draws in '{self._folder}' were damaged during the run")
            self._runner.signals.armed = False
            renewing.renew(ledger, layout := self._layout(ledger))
            renewing.seal(ledger, layout, self._targets[NETCDF_DRAFT] if self.extends else None)
        self.store.notes["sealed"] = True
        self.store.save()

    def _layout(self, ledger: Ledger | None) -> files.DraftLayout:
        plan, runner = self.plan, self._runner
        if (length := ledger and renewing.chain_bytes(ledger)) is None and plan.keeps_chains:
            length = runner.pools.pool_for(plan.loads).ask(
                partial(_chain_bytes, plan), runner.clock
            )[0]
        first_stream = self.store.first_stream_version
        return files.layout_of(plan, self.spacing_of_jobs(), self._npy, first_stream, length or 0)

    def _draft_bytes(self) -> dict[str, int]:
        drafts = (self._folder / name for name in self._targets)
        return {draft.name: draft.stat().st_size for draft in drafts if draft.exists()}


def _chain_bytes(plan: SamplePlan, backend: str | Backend, threads: int | None) -> int:
    sampler = plan.sampler(plan.betas[plan.jobs[0]], backend_for(plan.loads, backend, threads))
    return sum(values.nbytes for values in sampler.state().values())
