"""From a finished checkpoint to the results file, and back again to extend it.

Long series are moved rather than copied: from their ends backwards, each stretch is cut off its
file once the draft has it on disk. The draft's layout is complete by then, so the move only fills
in bytes, and `recover` can finish it after a crash.
"""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpu_ising.errors import InputError
from gpu_ising.storage.additions import carry_additions, keep_unless_carried
from gpu_ising.storage.checksums import Checksums, DamagedFile
from gpu_ising.storage.netcdf import in_memory, with_checksums
from gpu_ising.storage.outputs import Output, exists, move_over
from gpu_ising.storage.sparse_buffer import SparseBuffer
from gpu_ising.storage.sweeps import checkpoint as checkpoints
from gpu_ising.storage.sweeps.checkpoint import Checkpoint
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.results_file import MANIFEST, open_results, stored_manifest
from gpu_ising.storage.sweeps.series_group import (
    Place,
    SeriesGroup,
    by_place,
    index_of,
    places_of,
    stored_chains,
)
from gpu_ising.storage.sweeps.spool import FLOAT, MOVE_BYTES, SeriesFile

_DRAFT, _MOVING, _COMPLETE = checkpoints.DRAFTS

_log = logging.getLogger("gpu_ising")


def pack(checkpoint: Checkpoint, result: xr.Dataset, output: Path, with_chains: bool) -> Path:
    """Turn a finished checkpoint into the results file, and return where that went."""
    folder = checkpoint.folder
    draft = folder / _DRAFT
    moving = sum(file.steps * file.step_bytes for _, file in _files(checkpoint)) > MOVE_BYTES
    continues = _continues(checkpoint.manifest, output)
    try:
        if moving:
            checkpoint.save()
        _save(_lay_out(result, checkpoint, with_chains), draft, output if continues else None)
        if with_chains:
            _fill_chains(draft, checkpoint)
        if moving:
            draft = move_over(draft, folder / _MOVING)
        if _series_names(checkpoint.manifest):
            _fill(draft, checkpoint, moving)
    except BaseException:
        (folder / _DRAFT).unlink(missing_ok=True)
        raise
    return _publish(draft, checkpoint.manifest, output, continues)


def recover(output: Path) -> Path | None:
    """Finish a `pack` that was broken off, if there is one, and return the results file."""
    folder = checkpoints.folder_of(output)
    for name in (_MOVING, _COMPLETE):
        if not exists(draft := folder / name):
            continue
        try:
            manifest = manifest_of(draft)
            if name == _MOVING:
                _fill(draft, Checkpoint(folder, manifest), moving=True)
            _check(draft, manifest)
        except DamagedFile as error:
            if not checkpoints.state_files(folder):
                raise
            # Out of the run's way, but not deleted: it may hold the only copy of some series.
            aside = Output.first_free(output.with_stem(f"{output.stem}-damaged")).take(draft)
            _log.warning("%s; it is now '%s', and the checkpoint goes on", error, aside)
            return None
        return _publish(draft, manifest, output, _continues(manifest, output))
    return None


def is_packing(output: Path) -> bool:
    """Whether a finished run is part of the way into its results file."""
    return any(exists(checkpoints.folder_of(output) / name) for name in (_MOVING, _COMPLETE))


def manifest_of(path: Path) -> Manifest:
    """The manifest in a results file. Raises InputError if the file has none."""
    with open_results(path) as stored:
        return Manifest.from_json(stored_manifest(stored))


def is_extension(manifest: Manifest, output: Path) -> bool:
    """Whether a checkpoint began as the file at its output, rather than afresh."""
    if manifest.extends is not None or not manifest.replaces:
        return bool(manifest.extends)
    try:
        earlier = manifest_of(output)
    except InputError:
        return False
    return manifest.contains(earlier) and all(
        manifest.groups[key].outcomes for key in earlier.groups
    )


def unpack(path: Path, checkpoint: Checkpoint) -> None:
    """Copy the series and chains of a results file into a checkpoint that has its manifest."""
    places = places_of(checkpoint.manifest)
    with open_results(path) as stored:
        series = SeriesGroup(stored) if places else None
        for group in list(checkpoint.groups.values()):
            packed = stored_chains(stored, checkpoint.manifest, group)
            if not (series and group.points):
                checkpoint.keep(group.key, packed)
            else:
                checkpoint.groups[group.key] = replace(group, steps=0)
                # In step, since the points of a ladder are appended together.
                sources = [series.checked_blocks(places[point]) for point in group.points]
                for blocks in zip(*sources, strict=True):
                    rows = (block.transpose(1, 2, 0) for block in blocks)
                    points = (dict(zip(group.names, own, strict=True)) for own in rows)
                    checkpoint.append(group.key, points, group.names)
                checkpoint.commit(group.key, packed, group.swaps, group.stream_version)
            if checkpoint.crowded:
                checkpoint.shelve_chains()


def write_snapshot(result: xr.Dataset, manifest: Manifest, output: Path) -> None:
    """Put the estimates of an unfinished run at its output, unless a file there is worth more."""
    earlier = output if output.exists() else None
    if earlier is None or _is_snapshot(output, manifest):
        draft = checkpoints.folder_of(output) / _DRAFT
        _save(with_checksums(result.assign_attrs(finished=0)), draft, earlier)
        if earlier:
            _keep_additions(earlier, draft)
        move_over(draft, output)


def _is_snapshot(path: Path, manifest: Manifest) -> bool:
    with suppress(InputError), open_results(path) as stored:
        finished, seed = (np.asarray(stored.file.attrs[n]).item() for n in ("finished", "seed"))
        return bool(finished == 0 and seed == manifest.attributes["seed"])
    return False


def _continues(manifest: Manifest, output: Path) -> bool:
    """Whether the file at the output is an earlier stage of this very run."""
    with suppress(InputError):
        if is_extension(manifest, output):
            return manifest.contains(manifest_of(output))
    return _is_snapshot(output, manifest)


def _files(checkpoint: Checkpoint) -> Iterator[tuple[Place, SeriesFile]]:
    places = places_of(checkpoint.manifest)
    for group in checkpoint.groups.values():
        yield from zip(map(places.__getitem__, group.points), checkpoint.series(group), strict=True)


def _series_names(manifest: Manifest) -> list[str]:
    groups = (group for group in manifest.groups.values() if group.points)
    return list(dict.fromkeys(name for group in groups for name in group.names))


def _lay_out(result: xr.Dataset, checkpoint: Checkpoint, with_chains: bool) -> SparseBuffer:
    """The file with all but the series and chains, and room set aside for those."""
    names, buffer = _series_names(checkpoint.manifest), in_memory(result)
    large = [f"series/{name}" for name in names]
    with h5netcdf.File(buffer, "a") as file:
        small = _lay_out_series(file, result, checkpoint.manifest) if names else {}
        if with_chains:
            small[MANIFEST], chain_bytes = _packed_manifest(checkpoint)
            large.append("state/chains")
            state = file.create_group("state")
            state.dimensions = {"chain_byte": chain_bytes, "manifest_byte": len(small[MANIFEST])}
            state.create_variable("chains", ("chain_byte",), "u1")[-1] = 0
            state.create_variable("manifest", ("manifest_byte",), data=small[MANIFEST])
        Checksums.of(result, small, dict.fromkeys(large)).store(file)
    return buffer


def _lay_out_series(
    file: h5netcdf.File, result: xr.Dataset, manifest: Manifest
) -> dict[str, NDArray[Any]]:
    """Make the group `series`, and return its small variables."""
    dims, shape = (*result["burn_in"].dims, "realisation"), (*result["burn_in"].shape, -1)
    index = {
        n: one.reshape(shape) if one.ndim > 1 else one for n, one in index_of(manifest).items()
    }
    group = file.create_group("series")
    group.dimensions = {
        "realisation": result.attrs["realisations"],
        "sample": index["length"].sum(),
        "replica": result.attrs["replicas"],
        "name_lists": len(index["name_lists"]),
    }
    for name, values in index.items():
        if values.dtype.kind == "O":
            group.create_variable(name, (name,), h5py.string_dtype(), data=values)
        else:
            group.create_variable(name, dims, data=values)
    # Writing one value allocates them all, as a hole in the file.
    for name in _series_names(manifest):
        group.create_variable(name, ("sample", "replica"), FLOAT)[-1, -1] = np.nan
    return {f"series/{name}": values for name, values in index.items()}


def _packed_manifest(checkpoint: Checkpoint) -> tuple[NDArray[np.uint8], int]:
    """The manifest as the results file has it, and the length of all chains."""
    groups, chain_bytes = {}, 0
    for key, group in checkpoint.groups.items():
        extent = checkpoint.extent(group)._replace(file="", offset=chain_bytes)
        groups[key] = replace(group, chains=extent)
        chain_bytes += extent.length
    text = json.dumps(replace(checkpoint.manifest, groups=groups).as_json()).encode()
    return np.frombuffer(text, np.uint8), chain_bytes


def _save(buffer: SparseBuffer, draft: Path, earlier: Path | None) -> None:
    if earlier:
        with open_results(earlier) as old:
            carry_additions(old, buffer)
    buffer.save(draft)


def _keep_additions(earlier: Path, draft: Path) -> None:
    with open_results(draft) as new, open_results(earlier) as old:
        keep_unless_carried(old, new.file)


def _fill_chains(draft: Path, checkpoint: Checkpoint) -> None:
    with open_results(draft) as stored:
        start = stored.file["state/chains"].id.get_offset()
    with draft.open("r+b") as target:
        target.seek(start)
        target.writelines(map(checkpoint.chains, checkpoint.groups.values()))


def _fill(draft: Path, checkpoint: Checkpoint, moving: bool) -> None:
    """Write into the draft whatever the series files still hold."""
    with open_results(draft) as stored:
        offsets, group = by_place(stored.read("series/offset")), stored.file["series"]
        starts = {name: group[name].id.get_offset() for name in _series_names(checkpoint.manifest)}
    held_twice, new_lengths = 0, {}
    with draft.open("r+b") as target:
        for place, source in _files(checkpoint):
            left = min(source.steps, source.path.stat().st_size // source.step_bytes)
            for block in reversed(list(source.blocks(left))):
                values = dict(zip(source.names, source.window(block).swapaxes(0, 1), strict=True))
                for name, start in starts.items():
                    rows = np.full((len(block), source.replicas), values.get(name, np.nan), FLOAT)
                    target.seek(start + (int(offsets[place]) + block.start) * rows[0].nbytes)
                    target.write(rows.data)
                held_twice += len(block) * source.step_bytes
                new_lengths[source.path] = block.start * source.step_bytes
                if moving and held_twice >= MOVE_BYTES // 2:
                    target.flush()
                    os.fsync(target.fileno())
                    while new_lengths:
                        os.truncate(*new_lengths.popitem())
                    held_twice = 0


def _check(draft: Path, manifest: Manifest) -> None:
    with open_results(draft) as stored:
        stored.dataset()
        if places := places_of(manifest):
            series = SeriesGroup(stored)
            for place in places.values():
                series.series(place)


def _publish(draft: Path, manifest: Manifest, output: Path, continues: bool) -> Path:
    """If someone else has taken the output's name, the next free one is used."""
    draft = move_over(draft, draft.with_name(_COMPLETE))
    ours = continues or (manifest.replaces and not manifest.extends)
    ours = ours or (output.is_file() and not output.stat().st_size)  # claimed just before a crash
    if continues:
        _keep_additions(output, draft)
    checkpoints.forget(draft.parent)
    path = Output(output, overwrite=ours).take(draft)
    checkpoints.remove(draft.parent)
    if path != output:
        _log.warning("'%s' appeared during the run, so the result is in '%s'", output, path)
    return path
