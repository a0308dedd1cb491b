"""The group `series` of a results file: where each point's series lie, and their checksums."""

import zlib
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from gpu_ising.analysis.binning import Floats, StoredSeries
from gpu_ising.errors import InputError
from gpu_ising.storage.checksums import DamagedFile
from gpu_ising.storage.netcdf import StoredFile
from gpu_ising.storage.sweeps.chain_groups import ChainGroup
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.results_file import stored_manifest
from gpu_ising.storage.sweeps.spool import FLOAT, windows

# A point's indices along the models, temperature and realisation. In a scan, the file has two
# dimensions for the models.
Place = tuple[int, int, int]


def places_of(manifest: Manifest) -> dict[str, Place]:
    """That of each point, by its name."""
    sizes = {model["key"]: index for index, model in enumerate(manifest.models)}
    temperatures = {beta: index for index, beta in enumerate(manifest.coordinates["beta"][1])}
    return {
        point: (sizes[group.model], temperatures[beta], group.realisation)
        for group in manifest.groups.values()
        for point, beta in zip(group.points, group.betas, strict=False)
    }


def index_of(manifest: Manifest) -> dict[str, NDArray[Any]]:
    """The group's small variables. A point's `name_list` is its place among the `name_lists`."""
    sides = len(manifest.models), len(manifest.coordinates["beta"][1])
    length, crc32, name_list = np.zeros((3, *sides, manifest.attributes["realisations"]), np.int64)
    places, lists = places_of(manifest), dict[tuple[str, ...], int]()
    for group in manifest.groups.values():
        for point, checksum in zip(group.points, group.checksums, strict=True):
            place = places[point]
            length[place], crc32[place] = group.steps, checksum
            name_list[place] = lists.setdefault(group.names, len(lists))
    return {
        "offset": length.cumsum().reshape(length.shape) - length,
        "length": length,
        "crc32": crc32,
        "name_list": name_list,
        "name_lists": np.array([" ".join(names) for names in lists], object),
    }


def by_place(stored: NDArray[Any]) -> NDArray[Any]:
    """A small variable of the file, to be indexed by a `Place`."""
    return stored.reshape(-1, *stored.shape[-2:])


def point_title(model: str, temperature: float, realisation: int, realisations: int) -> str:
    """Such as 'square 8x8 at T = 2.5', for messages."""
    which = f", realisation {realisation}" if realisations > 1 else ""
    return f"{model} at T = {temperature:.7g}{which}"


def stored_chains(stored: StoredFile, manifest: Manifest, group: ChainGroup) -> bytes:
    """The packed chains of a group, from a results file."""
    if (extent := group.chains) is None:
        raise InputError(f"'{stored.path}' does not hold the chains to go on from")
    packed: bytes = stored.file["state/chains"][
        extent.offset : extent.offset + extent.length
    ].tobytes()
    if zlib.crc32(packed) != extent.checksum:
        (_, models), (_, temperatures), (_, betas) = map(
            manifest.coordinates.__getitem__, ("model", "temperature", "beta")
        )
        model = models[[one["key"] for one in manifest.models].index(group.model)]
        where = model, temperatures[betas.index(group.betas[0])], group.realisation
        title = point_title(*where, manifest.attributes["realisations"])
        raise DamagedFile(f"'{stored.path}' is damaged: the chains of {title} fail their checksum")
    return packed


class SeriesGroup:
    """Reads the series of a results file. Those of a point are checked before any is handed out."""

    def __init__(self, stored: StoredFile) -> None:
        self._stored, self._variables = stored, dict[str, h5py.Dataset]()
        self.models = stored.read("model").ravel().tolist()
        self.temperatures = stored.read("temperature").tolist()
        if "series/crc32" in stored.file:
            names = "offset", "length", "crc32", "name_list"
            self._index = {name: by_place(stored.read(f"series/{name}")) for name in names}
            self._index["name_lists"] = stored.read("series/name_lists")
        else:  # format version 1 has the same checksums in its manifest
            self._index = index_of(Manifest.from_json(stored_manifest(stored)))

    def series(self, place: Place) -> dict[str, StoredSeries]:
        """A point's series by name; none if it was not planned."""
        for _ in self.checked_blocks(place):
            pass
        variables, rows = self._locate(place)
        return {name: _in_file(variable, rows) for name, variable in variables.items()}

    def checked_blocks(self, place: Place) -> Iterator[Floats]:
        """A point's steps in blocks (step, name, replica). DamagedFile is raised after the last."""
        variables, rows = self._locate(place)
        if not variables:
            return
        checksum, replicas = 0, next(iter(variables.values())).shape[1]
        for window in windows(len(rows), len(variables) * replicas):
            part = slice(rows.start + window.start, rows.start + window.stop)
            block = np.stack([one[part] for one in variables.values()], axis=1, dtype=FLOAT)
            checksum = zlib.crc32(block.data, checksum)
            yield block
        if checksum != self._index["crc32"][place]:
            raise DamagedFile(
                f"'{self._stored.path}' is damaged or was edited: the series of "
                f"{self.title(place)} fail their checksum"
            )

    def title(self, place: Place) -> str:
        """A point's name in messages."""
        where = self.models[place[0]], self.temperatures[place[1]], place[2]
        return point_title(*where, self._index["crc32"].shape[2])

    def _locate(self, place: Place) -> tuple[dict[str, h5py.Dataset], range]:
        first, steps = (int(self._index[name][place]) for name in ("offset", "length"))
        names = self._index["name_lists"][self._index["name_list"][place]].split() if steps else []
        for name in set(names) - self._variables.keys():
            self._variables[name] = self._stored.file["series"][name]
        return {name: self._variables[name] for name in names}, range(first, first + steps)


def _in_file(variable: h5py.Dataset, rows: range) -> StoredSeries:
    whole = StoredSeries((variable.shape[1], rows.stop), lambda at: variable[at.start : at.stop].T)
    return whole.after(rows.start)
