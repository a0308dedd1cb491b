"""The folder NAME.checkpoint, which holds a sweep until it has finished.

Series and chains reach the disk before the state file that names them, and the state before that
one is kept with all that it names. docs/long-runs.md describes the layout.
"""

import logging
import re
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_ising.backends import STREAM_VERSION
from gpu_ising.errors import InputError, IsingError
from gpu_ising.storage import time_left
from gpu_ising.storage.outputs import exists, sync_file
from gpu_ising.storage.state_file import DamagedState, read_state, write_state
from gpu_ising.storage.sweeps.chain_groups import ChainGroup, Extent, SwapStatistics
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.spool import Series, SeriesFile

FOLDER_SUFFIX = ".checkpoint"
_KIND = "sweep"
_STATES = _LATEST, _EARLIER = "state.npz", "state-before.npz"
DRAFTS = "draft.nc", "moving.nc", "complete.nc"
# Only files with such names are ever deleted: a user may keep others in the folder.
_CHAINS = re.compile(r"[0-9a-f]{32}\.chains")
_SERIES = re.compile(r"[0-9a-f]{20}(-\d+)?_[\d.e+-]+_\d+\.f64")
_MOST_UNSAVED_BYTES = 2**28

_log = logging.getLogger("gpu_ising")


def folder_of(output: Path) -> Path:
    """Where the run that writes `output` keeps its checkpoint."""
    return output.with_name(output.name + FOLDER_SUFFIX)


def state_files(folder: Path) -> list[Path]:
    """The state files that exist, the latest first."""
    return [folder / name for name in _STATES if exists(folder / name)]


def read_manifest(folder: Path) -> Manifest | None:
    """The last good state in a folder, or None if it has no state file."""
    damage = None
    # The latest is tried again, since a running sweep may be replacing both files.
    for path in (folder / name for name in (*_STATES, _LATEST)):
        try:
            manifest = Manifest.from_json(read_state(path, _KIND)[0])
        except DamagedState as error:
            damage = damage or error
        except InputError as error:
            if exists(path) and not isinstance(error.__cause__, FileNotFoundError):
                raise
        else:
            if damage:
                _log.warning("%s; using the checkpoint before it", damage)
            return manifest
    if damage:
        raise DamagedState(f"{damage}, and no earlier one is left; move '{folder}' away to go on")
    return None


def series_files(folder: Path, manifest: Manifest, group: ChainGroup) -> list[SeriesFile]:
    """The files in a checkpoint that hold a group's series."""
    replicas = manifest.attributes["replicas"]
    return [
        SeriesFile(folder / f"{point}.f64", group.names, replicas, group.steps, checksum)
        for point, checksum in zip(group.points, group.checksums, strict=False)
    ]


def read_chains(folder: Path, extent: Extent) -> bytes:
    """Packed chains that a checkpoint has saved."""
    with (path := folder / extent.file).open("rb") as file:
        file.seek(extent.offset)
        packed = file.read(extent.length)
    if zlib.crc32(packed) != extent.checksum:
        raise DamagedState(f"'{path}' is cut off or damaged")
    return packed


def remove(folder: Path) -> None:
    """Delete a checkpoint, its states first, so that none outlives what it names."""
    forget(folder)
    with suppress(OSError):
        for path in list(folder.iterdir()):
            name = path.name
            if (
                name in (*DRAFTS, f"{_LATEST}.new", time_left.NAME, f"{time_left.NAME}.new")
                or _CHAINS.fullmatch(name)
                or _SERIES.fullmatch(name)
            ):
                path.unlink()
        folder.rmdir()


def forget(folder: Path) -> None:
    """Delete the state files alone."""
    for path in reversed(state_files(folder)):
        path.unlink()


class Checkpoint:
    """The groups of a run, with their series and chains. `save` makes them durable."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._growing: dict[str, list[SeriesFile]] = {}
        self._unsaved_chains: dict[str, bytes] = {}
        self._unsaved_bytes = 0
        self._unsynced: set[Path] = set()
        self._named_before = self._named_files()

    @property
    def groups(self) -> dict[str, ChainGroup]:
        """Every group, as of its last `commit`."""
        return self.manifest.groups

    def series(self, group: ChainGroup) -> list[SeriesFile]:
        """The series of a group's points; none if it has not started."""
        return series_files(self.folder, self.manifest, group)

    def chains(self, group: ChainGroup) -> bytes:
        """The packed chains of a group that has started."""
        if group.chains is None:
            return self._unsaved_chains[group.key]
        return read_chains(self.folder, group.chains)

    def extent(self, group: ChainGroup) -> Extent:
        """The length and checksum of `chains`, and where they lie if they have been saved."""
        if group.chains:
            return group.chains
        packed = self._unsaved_chains[group.key]
        return Extent("", 0, len(packed), zlib.crc32(packed))

    def append(self, key: str, points: Iterable[Series], names: tuple[str, ...]) -> None:
        """Add steps to each point of a group. They count from its next `commit`."""
        if key not in self._growing:
            group = self.groups[key]
            if not group.steps:
                group = replace(group, names=names, checksums=(0,) * len(group.betas))
            elif not set(group.names) <= set(names):  # a point keeps the series that it began with
                raise IsingError(
                    f"the stored run measured {', '.join(group.names)}, and this gpu_ising "
                    f"measures {', '.join(names)}; go on with the version that started it"
                )
            self._growing[key] = self.series(group)
        for file, series in zip(self._growing[key], points, strict=True):
            file.append(series)
            self._unsynced.add(file.path)

    def commit(
        self,
        key: str,
        chains: bytes,
        swaps: SwapStatistics | None,
        stream_version: int = STREAM_VERSION,
    ) -> None:
        """Move a group on to the end of what was appended, where its chains are these."""
        files = self._growing.pop(key)
        self.keep(
            key,
            chains,
            steps=files[0].steps,
            names=files[0].names,
            checksums=tuple(file.checksum for file in files),
            swaps=swaps,
            stream_version=stream_version,
        )

    def keep(self, key: str, chains: bytes, **changes: Any) -> None:
        """Give a group these chains, and new values of other fields."""
        self._unsaved_bytes += len(chains) - len(self._unsaved_chains.get(key, b""))
        self._unsaved_chains[key] = chains
        self.groups[key] = replace(self.groups[key], chains=None, **changes)

    @property
    def crowded(self) -> bool:
        """Whether unsaved chains take so much memory that it is time to `save`."""
        return self._unsaved_bytes > _MOST_UNSAVED_BYTES

    def shelve_chains(self) -> None:
        """Move the unsaved chains from memory to files."""
        # Apart, so that finished chains do not keep the outdated ones of others on the disk.
        for finished in (True, False):
            self._write_chains(
                [k for k in self._unsaved_chains if self.groups[k].finished == finished]
            )

    def save(self) -> None:
        """Write a checkpoint. If that fails, the one before it is untouched."""
        self.folder.mkdir(exist_ok=True)
        self.shelve_chains()
        for path in self._unsynced:
            sync_file(path)
        self._unsynced.clear()
        latest = self.folder / _LATEST
        if latest.exists():
            latest.replace(self.folder / _EARLIER)
        write_state(latest, _KIND, self.manifest.as_json(), {})
        named = self._named_files()
        kept = named | self._named_before
        for path in self.folder.glob("*.chains"):
            if _CHAINS.fullmatch(path.name) and path.name not in kept:
                path.unlink()
        self._named_before = named

    def repair(self, keys: Iterable[str]) -> bool:
        """Take each of these groups whose files are damaged back to its last good state.

        If there is any, that is said and True is returned.
        """
        try:
            read_state(self.folder / _LATEST, _KIND)
        except InputError:  # or the next `save` would put it in the place of the good one
            (self.folder / _LATEST).unlink(missing_ok=True)
        damaged = [self.groups[key] for key in keys if not self._is_intact(self.groups[key])]
        if not damaged:
            return False
        try:
            earlier = Manifest.from_json(read_state(self.folder / _EARLIER, _KIND)[0]).groups
        except InputError:
            earlier = {}
        lost = 0
        for group in damaged:
            good = earlier.get(group.key)
            if good is None or not self._is_intact(good):
                good = ChainGroup(group.model, group.realisation, group.betas, count=group.count)
            self._unsaved_bytes -= len(self._unsaved_chains.pop(group.key, b""))
            self.groups[group.key] = replace(good, finished=False)
            lost += (group.steps - good.steps) * len(group.betas)
        self._named_before |= self._named_files()
        _log.warning(
            "files in '%s' are cut off or damaged; running %s steps again",
            self.folder,
            f"{lost:,}",
        )
        return True

    def _is_intact(self, group: ChainGroup) -> bool:
        try:
            if group.chains:
                self.chains(group)
        except (FileNotFoundError, DamagedState):
            return False
        return all(file.is_intact() for file in self.series(group))

    def _named_files(self) -> set[str]:
        return {group.chains.file for group in self.groups.values() if group.chains}

    def _write_chains(self, keys: list[str]) -> None:
        if not keys:
            return
        path, extents = self.folder / f"{uuid.uuid4().hex}.chains", {}
        try:
            with path.open("wb") as file:
                for key in keys:
                    extent = self.extent(self.groups[key])
                    extents[key] = extent._replace(file=path.name, offset=file.tell())
                    file.write(self._unsaved_chains[key])
            sync_file(path)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        for key, extent in extents.items():
            self.groups[key] = replace(self.groups[key], chains=extent)
            self._unsaved_bytes -= len(self._unsaved_chains.pop(key))
