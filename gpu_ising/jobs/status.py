"""`gpu_ising.status`: how far the run at a path is, read without disturbing it."""

import json
import math
from pathlib import Path
from typing import Any

from gpu_ising.jobs.sample.files import netcdf_of
from gpu_ising.jobs.sweep.loading import results_path
from gpu_ising.storage import time_left
from gpu_ising.storage.netcdf import TABLE, opened
from gpu_ising.storage.outputs import PathLike, exists
from gpu_ising.storage.state_file import is_locked
from gpu_ising.storage.sweeps import packing
from gpu_ising.storage.sweeps.chain_groups import ChainGroup
from gpu_ising.storage.sweeps.checkpoint import folder_of, read_manifest, state_files
from gpu_ising.storage.task_store import FOLDER_SUFFIX, TaskStore, state_path

_COMMANDS = {"correlations": "correlate"}


def status(path: PathLike) -> dict[str, Any]:
    """The `state` of a job's output, and how many of its `points` are `finished`, fit for JSON.

    Each realisation of a point counts as one.
    """
    source = results_path(path)
    source = source.with_suffix("") if source.suffix == FOLDER_SUFFIX else source
    saved = [*state_files(folder_of(source)), *filter(exists, [state_path(source)]), source][0]
    if saved == state_path(source):
        record = _of_tasks(TaskStore.read(source, with_arrays=False))
    else:
        record = (saved == source and _of_a_finished_job(source)) or _of_a_sweep(source)
    state = "running" if is_locked(source) else "finished" if saved == source else "stopped"
    known = {"command": record["command"], "file": str(source), "state": state}
    left = None if saved == source else time_left.read(saved.parent)
    return known | {"saved_at": saved.stat().st_mtime, "time_left": left} | record


def _of_tasks(store: TaskStore, finished: int | None = None) -> dict[str, Any]:
    shown = {"seed", "draws", "representation"}
    return {
        "command": store.command,
        **{name: value for name, value in store.settings.items() if name in shown},
        "points": store.points,
        "finished": store.finished if finished is None else finished,
        "activity": store.activity or None,
        "failure": store.failure or None,
    }


def _of_a_finished_job(source: Path) -> dict[str, Any] | None:
    """None for a sweep."""
    with opened(netcdf_of(source) if exists(source) else source, TABLE) as stored:
        file = stored.file
        if (kind := str(file.attrs["format"]).split()[-1]) == "sweep":
            return None
        points = math.prod(len(file[name]) for name in ("size", "temperature") if name in file)
        settings = json.loads(file.attrs["settings"])
    return _of_tasks(TaskStore(source, _COMMANDS.get(kind, kind), settings, points, False), points)


def _of_a_sweep(source: Path) -> dict[str, Any]:
    manifest = read_manifest(folder_of(source)) or packing.manifest_of(source)
    by_model: dict[str, list[ChainGroup]] = {model["key"]: [] for model in manifest.models}
    batched = {model["key"] for model in manifest.models if "batched" in model}
    groups = [one for one in manifest.groups.values() if one.count or one.model not in batched]
    for group in groups:
        by_model[group.model].append(group)
    names, settings = manifest.coordinates["model"][1], manifest.settings["models"]
    return {
        "command": "sweep",
        "seed": manifest.settings["seed"],
        "backend": manifest.attributes["backend"],
        **_counts(groups),
        "models": [
            {"model": name, "settings": own, **_counts(groups)}
            for name, own, groups in zip(names, settings, by_model.values(), strict=True)
        ],
    }


def _counts(groups: list[ChainGroup]) -> dict[str, Any]:
    """A batch of realisations has the outcomes of its average."""
    averages = {
        (one.model, one.betas): one.outcomes for one in groups if one.count and one.outcomes
    }
    finished = [
        (group.count or 1, outcome.converged)
        for group in groups
        if group.finished
        for outcome in (
            averages.get((group.model, group.betas), ()) if group.count else group.outcomes
        )
    ]
    steps = [group.steps for group in groups if not group.finished]
    return {
        "points": sum(len(group.betas) * (group.count or 1) for group in groups),
        "finished": sum(count for count, _ in finished),
        "converged": sum(count for count, converged in finished if converged),
        "steps_of_unfinished": [min(steps), max(steps)] if steps else None,
    }
