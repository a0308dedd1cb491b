"""The run that a sweep's output holds already, in the file or in its checkpoint."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_ising.errors import InputError, IsingError
from gpu_ising.jobs.sweep.continuing import obstacle, other_labels
from gpu_ising.jobs.sweep.description import describe
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.scan_plans import resumed
from gpu_ising.runs.job import Site
from gpu_ising.storage.netcdf import NewerFormat
from gpu_ising.storage.older_streams import say_if_older, too_new
from gpu_ising.storage.outputs import make_folder
from gpu_ising.storage.sweeps import checkpoint as checkpoints
from gpu_ising.storage.sweeps import packing
from gpu_ising.storage.sweeps.checkpoint import Checkpoint
from gpu_ising.storage.sweeps.manifest import Manifest


@dataclass(frozen=True)
class StoredSweep:
    """`manifest` is the run to go on from: in the file if `packed`, else in its checkpoint."""

    path: Path
    overwrite: bool = False
    manifest: Manifest | None = None
    packed: bool = False

    @staticmethod
    def at(site: Site, plan: Plan) -> "StoredSweep":
        """With `overwrite` the run starts afresh, unless the same plan with it was broken off:
        repeating a command must never throw its own work away.
        """
        if not site.overwrite:
            return _found_at(site.path)
        with suppress(InputError):
            stored = checkpoints.read_manifest(checkpoints.folder_of(site.path))
            if stored and stored.replaces and _is_run_of(stored, plan):
                return _found_at(site.path)
        return StoredSweep(site.path, overwrite=True)

    def taken_up(self, plan: Plan) -> Plan:
        """The plan with the stored run's seed, unless the user gave one, and its search's stage."""
        return _taken_up(plan, self.manifest) if self.manifest else plan

    def checkpoint(self, new: Manifest) -> Checkpoint:
        """The stored run as a checkpoint that is ready to go on, or else an empty one."""
        folder = checkpoints.folder_of(self.path)
        if self.manifest:
            say_if_older(self.path, self.manifest.stream_version)
        if self.manifest and not self.packed:
            extends = packing.is_extension(self.manifest, self.path)
            checkpoint = Checkpoint(folder, replace(self.manifest, extends=extends))
            checkpoint.repair(checkpoint.groups)
            return checkpoint
        checkpoints.remove(folder)
        make_folder(folder, self.path)
        if self.manifest is None:
            return Checkpoint(folder, replace(new, replaces=self.overwrite, groups={}))
        checkpoint = Checkpoint(folder, replace(self.manifest, replaces=True, extends=True))
        try:
            packing.unpack(self.path, checkpoint)
        except BaseException:
            checkpoints.remove(folder)
            raise
        return checkpoint


def refuse_unless_continued(stored: Manifest, new: Manifest, path: Path, packed: bool) -> None:
    """Raise an InputError that names the setting, unless `new` resumes or extends `stored`."""
    if reason := too_new(stored.stream_version):
        raise InputError(f"'{path}' {reason}")
    if not (reason := obstacle(stored, new, finished=packed)):
        return
    advice = "choose another name or pass `overwrite=True`"
    if stored.replaces and not packed and path.exists():
        folder = checkpoints.folder_of(path)
        advice = f"choose another name, or move '{folder}' away to go back to the earlier file"
    raise InputError(f"'{path}' holds another run: {reason}; {advice}")


def _found_at(path: Path) -> StoredSweep:
    try:
        packing.recover(path)
    except OSError as error:
        kept = "the run is kept; make room and run the same command again"
        raise IsingError(f"cannot write '{path}': {error.strerror} ({kept})") from error
    if stored := checkpoints.read_manifest(checkpoints.folder_of(path)):
        return StoredSweep(path, manifest=stored)
    if not path.exists():
        return StoredSweep(path)
    try:
        stored = packing.manifest_of(path)
    except NewerFormat:
        raise
    except InputError as error:
        raise InputError(f"{error}; choose another name or pass `overwrite=True`") from error
    checkpoints.remove(checkpoints.folder_of(path))  # what a crash left after the file was written
    return StoredSweep(path, manifest=stored, packed=True)


def _taken_up(plan: Plan, stored: Manifest) -> Plan:
    keys = (model["key"] for model in stored.models)
    steps = dict(zip(keys, stored.coordinates["step"][1], strict=True))
    return resumed(plan.with_stored_defaults(stored.settings), stored).with_stored_moves(steps)


def _is_run_of(stored: Manifest, plan: Plan) -> bool:
    new = describe(_taken_up(plan, stored))
    return stored.describes_same_plan(new) and not other_labels(stored, new)


def holds_run_of(path: Path, plan: Plan) -> bool:
    """A finished run counts only if the seed was given, since a drawn one asks for a new sample."""
    try:
        stored = checkpoints.read_manifest(checkpoints.folder_of(path))
        if stored is None and not plan.seed_drawn and os.access(path, os.W_OK):
            stored = packing.manifest_of(path)
    except InputError:
        return False
    return stored is not None and _is_run_of(stored, plan)


def continued_at(site: Site, plan: Plan) -> StoredSweep | None:
    """The run that the plan would go on from, if any. This takes no lock and repairs nothing."""
    try:
        unfinished = checkpoints.read_manifest(checkpoints.folder_of(site.path))
        stored = unfinished or packing.manifest_of(site.path)
    except InputError:
        return None
    if site.overwrite and not (unfinished and stored.replaces and _is_run_of(stored, plan)):
        return None
    if obstacle(stored, describe(_taken_up(plan, stored)), finished=not unfinished):
        return None
    return StoredSweep(site.path, manifest=stored, packed=not unfinished)
