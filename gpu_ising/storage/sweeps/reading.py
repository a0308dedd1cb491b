"""The raw series of a result, a window at a time, or its batches: from its checkpoint or file."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr
from numpy.typing import NDArray

from gpu_ising.analysis.binning import StoredSeries
from gpu_ising.errors import InputError
from gpu_ising.storage.checksums import DamagedFile
from gpu_ising.storage.netcdf import StoredFile
from gpu_ising.storage.sweeps.chain_groups import ChainGroup, ladders_of, unpack_chains
from gpu_ising.storage.sweeps.checkpoint import (
    folder_of,
    read_chains,
    read_manifest,
    series_files,
    state_files,
)
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.results_file import open_results, stored_manifest
from gpu_ising.storage.sweeps.series_group import SeriesGroup, point_title, stored_chains


class Stored(NamedTuple):
    """A point's series, name -> (replica, step), its beta and its burn-in."""

    series: dict[str, StoredSeries]
    beta: float
    burn_in: int


# Takes a model's name, a temperature and a realisation.
Reader = Callable[[str, float, int], Stored]
Records = list[dict[str, NDArray[Any]]]


@contextmanager
def reading(result: xr.Dataset) -> Iterator[Reader]:
    """Open the series behind a result. They can be read, and are then checked, within the block."""
    with _behind(result) as found:
        yield _file_reader(found) if isinstance(found, StoredFile) else _checkpoint_reader(*found)


def stored_ladders(result: xr.Dataset, model: str) -> Iterator[tuple[Sequence[float], Records]]:
    """The betas and the records, without spins, of each ladder of a model that runs in batches."""
    with _behind(result) as found:
        if isinstance(found, StoredFile):
            manifest = Manifest.from_json(stored_manifest(found))
        else:
            manifest = found[1]

        def record(group: ChainGroup) -> dict[str, NDArray[Any]]:
            assert group.chains
            if isinstance(found, StoredFile):
                return unpack_chains(stored_chains(found, manifest, group), without="spins")
            return unpack_chains(read_chains(found[0], group.chains), without="spins")

        key = manifest.models[manifest.coordinates["model"][1].index(model)]["key"]
        for groups in ladders_of(one for one in manifest.groups.values() if one.model == key):
            if begun := list(takewhile(lambda group: group.steps, groups)):
                yield begun[0].betas, list(map(record, begun))


@contextmanager
def _behind(result: xr.Dataset) -> Iterator[StoredFile | tuple[Path, Manifest]]:
    """The file, or the folder and manifest of the checkpoint, that a result was made from."""
    if result.encoding.get("source") is None:
        raise InputError("this dataset is not tied to a file; pass what sweep or load returned")
    source, settings = Path(result.encoding["source"]), result.attrs.get("settings")
    folder = folder_of(source)
    try:
        # A finished file may stand beside the checkpoint of a run that is to replace it.
        beside = result.encoding.get("beside_checkpoint")
        manifest = None if beside else _cached_manifest(folder, *_versions(folder))
        if manifest and _holds(manifest, result):
            yield folder, manifest
            return
    except (FileNotFoundError, EOFError) as error:
        raise InputError(
            f"the series of '{source}' are being moved into it, or are damaged; wait for the "
            "run, or run its command again"
        ) from error
    if not source.is_file():
        raise InputError(f"the series were in '{source}', which is gone")
    with open_results(source) as stored:
        if "series" not in stored.file and "state" not in stored.file:
            raise InputError(f"'{source}' holds estimates but no raw series")
        if stored.file.attrs["settings"] != settings:
            raise InputError(f"'{source}' now holds the series of another run; load it again")
        yield stored


def _holds(manifest: Manifest, result: xr.Dataset) -> bool:
    """A search that is running may be a stage further by now, with the same chains and more."""
    if manifest.attributes["settings"] == result.attrs.get("settings"):
        return True
    same_seed = str(manifest.attributes["seed"]) == str(result.attrs.get("seed"))
    return same_seed and "search" in manifest.settings and not result.attrs.get("finished")


def _versions(folder: Path) -> Iterator[tuple[int, int]]:
    for path in state_files(folder):
        with suppress(FileNotFoundError):  # a running sweep replaces them
            yield path.stat().st_ino, path.stat().st_mtime_ns


@lru_cache(maxsize=1)
def _cached_manifest(folder: Path, *versions: object) -> Manifest | None:
    """Users ask for the series of every point in turn."""
    return read_manifest(folder)


def _file_reader(stored: StoredFile) -> Reader:
    if "series" not in stored.file:
        return lambda *point: Stored({}, math.nan, 0)
    group, betas, burn_ins = SeriesGroup(stored), stored.read("beta"), stored.read("burn_in")
    burn_ins = burn_ins.reshape(-1, len(betas))

    def read(model: str, temperature: float, realisation: int) -> Stored:
        place = group.models.index(model), group.temperatures.index(temperature)
        series = group.series((*place, realisation))
        return Stored(series, float(betas[place[1]]), int(burn_ins[place]))

    return read


def _checkpoint_reader(folder: Path, manifest: Manifest) -> Reader:
    columns = {name: values for name, (_, values) in manifest.coordinates.items()}
    groups, burn_ins = {}, dict[tuple[str, float], int]()
    for group in manifest.groups.values():
        for index, beta in enumerate(group.betas if group.steps and group.points else ()):
            groups[group.model, beta, group.realisation] = group
            if group.outcomes and (found := group.outcomes[index].assessment):
                burn_ins[group.model, beta] = max(
                    found.burn_in, burn_ins.get((group.model, beta), 0)
                )

    def read(model: str, temperature: float, realisation: int) -> Stored:
        key = manifest.models[columns["model"].index(model)]["key"]
        beta = columns["beta"][columns["temperature"].index(temperature)]
        group = groups.get((key, beta, realisation))
        file = series_files(folder, manifest, group)[group.betas.index(beta)] if group else None
        if file and not file.is_intact():
            title = point_title(
                model, temperature, realisation, manifest.attributes["realisations"]
            )
            raise DamagedFile(
                f"the series of {title} in '{folder}' are damaged, or are being moved into the "
                "results file; wait for the run, or run its command again"
            )
        return Stored(file.read() if file else {}, beta, burn_ins.get((key, beta), 0))

    return read
