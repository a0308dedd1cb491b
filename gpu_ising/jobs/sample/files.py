"""The files of a sampling run. docs/samples.md describes their layout.

Each is laid out in full before the first draw, with every array contiguous. Draws then go in as
plain bytes at known offsets, so neither a kill nor a full disk can upset HDF5.
"""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import h5netcdf
import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpu_ising import __version__
from gpu_ising.engines.subgraphs.ghost_graph import count_edges
from gpu_ising.jobs.sample.plan import SamplePlan
from gpu_ising.models.labels import storable
from gpu_ising.models.lattices import Lattice
from gpu_ising.representations import edge_ends, edge_strengths
from gpu_ising.samplers.thermalisation import Spacing
from gpu_ising.storage.blocks import Blocks, CheckedArray
from gpu_ising.storage.checksums import GROUP, DamagedFile, damaged
from gpu_ising.storage.ledger import NETCDF_DRAFT, NPY_DRAFT, Region
from gpu_ising.storage.netcdf import Format, StoredFile, in_memory, opened
from gpu_ising.storage.older_streams import stream_attributes
from gpu_ising.storage.outputs import PathLike, as_path
from gpu_ising.storage.sparse_buffer import SparseBuffer

# Version 1 lacks the group `checksums`.
SAMPLE = Format("gpu_ising sample", 2, "a file of `sample`")
# The bytes of each job's last state. xarray does not look into the group.
CHAINS = "chains/state"
# The checksums of the blocks of all large arrays, end to end.
BLOCK_SUMS = f"{GROUP}/blocks"

# The length of each dimension, and the type.
Variable = tuple[dict[str, int], np.dtype[Any]]


def is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def netcdf_of(path: Path) -> Path:
    """The file itself or, for a .npy, the one beside it that holds all but the draws."""
    return path.with_suffix(".meta.nc") if is_npy(path) else path


def series_names(plan: SamplePlan) -> list[str]:
    """What is measured at each draw or, in dynamics, at each step."""
    staggered = plan.sweeps is not None and plan.model.staggered and not plan.model.disordered
    return ["energy", "magnetization", *["staggered_magnetization"] * staggered]


def variables(plan: SamplePlan) -> dict[str, Variable]:
    """The arrays that are filled as the run goes."""
    first = {"temperature": len(plan.betas)}
    draws = measured = first | {"draw": plan.draws}
    if plan.sweeps is not None:
        draws = draws | {"replica": plan.replicas}
        measured = first | {"step": plan.sweeps + 1, "replica": plan.replicas}
    found: dict[str, Variable] = dict.fromkeys(series_names(plan), (measured, np.dtype("<f8")))
    stored, edges = plan.settings.representation, {"edge": count_edges(plan.model)}
    entries = _site_dimensions(plan) if stored == "spins" else dict(edges)
    if plan.settings.store == "int8":
        found[stored] = draws | entries, np.dtype("i1" if stored == "spins" else bool)
    elif plan.settings.store == "packed":
        name, length = entries.popitem()
        found[stored] = draws | entries | {f"{name}_byte": -(-length // 8)}, np.dtype("u1")
    if plan.settings.show == "representations":
        for name in ("picture_clusters", "picture_subgraphs"):
            found[name] = first | {"frame": plan.frames} | edges, np.dtype(bool)
    if plan.view:
        pixels = dict(zip(("pixel_0", "pixel_1", "pixel_site"), plan.view.shape, strict=True))
        found["picture"] = first | {"frame": plan.frames} | pixels, np.dtype("u1")
    return found


def disk_bytes(plan: SamplePlan) -> int:
    arrays = sum(
        math.prod(dims.values()) * kind.itemsize for dims, kind in variables(plan).values()
    )
    chains = len(plan.jobs) * plan.rungs * plan.replicas * plan.keeps_chains
    edges = 16 * count_edges(plan.model) * plan.has_edges
    return arrays + chains * (8 + plan.model.n_sites // 8) + edges


class DraftLayout(NamedTuple):
    """The drafts without their arrays, where those go, and the rest of the root group."""

    buffers: dict[str, SparseBuffer]
    regions: dict[str, Region]
    description: xr.Dataset


def layout_of(
    plan: SamplePlan, spacings: list[Spacing], npy: bool, first_stream: int, chain_bytes: int
) -> DraftLayout:
    """The drafts, complete but for the values of `variables`, the chains and checksums.

    `first_stream` is the version of the random stream under which the run was begun.
    """
    empty, description = variables(plan), describe(plan, spacings, first_stream)
    buffers, npy_offset = {}, None
    if npy:
        dims, kind = empty.pop(plan.settings.representation)
        description.attrs["npy_dimensions"] = " ".join(dims)
        header = {"descr": kind.str, "fortran_order": False, "shape": tuple(dims.values())}
        buffers[NPY_DRAFT] = buffer = SparseBuffer()
        np.lib.format.write_array_header_1_0(buffer, header)
        npy_offset = buffer.tell()
        buffer.truncate(npy_offset + math.prod(dims.values()) * kind.itemsize)
    buffers[NETCDF_DRAFT] = buffer = in_memory(description)
    with h5netcdf.File(buffer, "a") as file:
        for name, (dims, kind) in empty.items():
            for dim in [dim for dim in dims if dim not in file.dimensions]:
                file.dimensions[dim] = dims[dim]
            variable = file.create_variable(name, tuple(dims), "i1" if kind.kind == "b" else kind)
            if kind.kind == "b":
                variable.attrs["dtype"] = "bool"  # netCDF has none; xarray reads this
            # HDF5 gives an array its place in the file at the first write.
            variable[tuple(n - 1 for n in dims.values())] = 0
        if plan.keeps_chains:
            group = file.create_group("chains")
            group.dimensions = {"job": len(plan.jobs), "byte": chain_bytes}
            group.create_variable("state", ("job", "byte"), "u1")[0, 0] = 0
    with h5py.File(buffer, "r") as file:
        return DraftLayout(buffers, regions_in(file, plan, npy_offset), description)


def regions_in(file: h5py.File, plan: SamplePlan, npy_offset: int | None) -> dict[str, Region]:
    """Where the arrays lie in a netCDF draft and, if its header has this length, a .npy."""
    arrays = {name: (tuple(dims.values()), kind) for name, (dims, kind) in variables(plan).items()}
    if plan.keeps_chains:
        arrays[CHAINS] = file[CHAINS].shape, np.dtype("u1")
    regions = {}
    for name, (shape, kind) in arrays.items():
        blocks = Blocks.of(shape, kind, first_axis=1)
        if npy_offset and name == plan.settings.representation:
            regions[name] = Region(NPY_DRAFT, npy_offset, blocks)
        else:
            regions[name] = Region(NETCDF_DRAFT, file[name].id.get_offset(), blocks)
    return regions


def open_samples(path: PathLike) -> xr.Dataset:
    """Open the .nc or .npy file of `sample`. Its arrays stay on disk until they are used.

    What is read is checked: a part that fails its checksum raises InputError, which names it.
    """
    source = as_path(path)
    with opened(netcdf_of(source), SAMPLE) as stored, ExitStack() as on_failure:
        data = on_failure.enter_context(stored.lazy_dataset())
        draws = data.attrs["representation"]
        if is_npy(source):
            data[draws] = data.attrs["npy_dimensions"].split(), mapped(source)
        for name, (blocks, sums) in block_checksums(stored).items():
            if name in data:
                holder = source if name == draws else stored.path
                plain = data.variables[name]
                data[name] = CheckedArray(plain, plain.dims, blocks, sums, holder, name).variable()
                data[name].attrs = plain.attrs
            elif name != CHAINS and not (name == draws and "npy_dimensions" in data.attrs):
                raise damaged(stored.path, f"the variable {name!r}")
        on_failure.pop_all()
    return data


def block_checksums(stored: StoredFile) -> dict[str, tuple[Blocks, NDArray[np.uint32]]]:
    """The blocks of each large array in a finished file, and their checksums."""
    if stored.checksums is None:
        return {}
    arrays = {name: Blocks.from_json(one) for name, one in stored.checksums.arrays.items()}
    ends = np.cumsum([math.prod(blocks.counts) for blocks in arrays.values()])
    tables = np.split(stored.read(BLOCK_SUMS), ends[:-1])
    return dict(zip(arrays, zip(arrays.values(), tables, strict=True), strict=True))


def mapped(path: Path) -> np.memmap[Any, Any]:
    """The array of a .npy file, left on disk."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except Exception as error:  # NumPy raises half a dozen kinds for a bad header
        raise DamagedFile(f"'{path}' is missing, cut off or damaged") from error


def _site_dimensions(plan: SamplePlan) -> dict[str, int]:
    return dict(zip(plan.model.dimension_names, plan.model.shape, strict=True))


def describe(plan: SamplePlan, spacings: list[Spacing], first_stream: int) -> xr.Dataset:
    """The result without its `variables`."""
    model = plan.model
    data = xr.Dataset(
        coords={"temperature": plan.temperatures, "beta": ("temperature", plan.betas)},
        attrs={
            **SAMPLE.attributes,
            **stream_attributes(first_stream),
            "gpu_ising_version": __version__,
            "kind": "schedule" if plan.stages else "quench" if plan.sweeps else "equilibrium",
            "model": model.name,
            "shape": list(model.shape),
            "critical_temperature": model.critical_temperature or math.nan,
            "algorithm": plan.algorithm,
            "step": "a sweep of the edges" if plan.settings.perfect else plan.method.description,
            "representation": plan.settings.representation,
            "replicas": plan.replicas,
            "store": plan.settings.store,
            "seed": plan.seed if plan.seed < 2**63 else str(plan.seed),
            "settings": json.dumps(plan.record()),
        },
    )
    if (labels := model.labels) is not None:
        data.coords["node"] = storable(labels)
    if plan.is_thinned:
        each = [spacing for job, spacing in zip(plan.jobs, spacings, strict=True) for _ in job]
        for name, values in zip(Spacing._fields, zip(*each, strict=True), strict=True):
            data[name] = "temperature", list(values)
    elif plan.sweeps:
        data.coords["draw_step"] = "draw", plan.draw_steps
    if plan.schedule:
        data["stage_temperature"] = "stage", list(plan.schedule)
    if plan.field_schedule:
        data["stage_field"] = "stage", list(plan.field_schedule)
    if plan.stages:
        data["stage_end"] = "stage", plan.stage_ends
    if view := plan.view:
        data.attrs |= {
            "picture_shows": plan.settings.show,
            "picture_geometry": view.geometry,
            "picture_note": view.note,
        }
        if plan.sweeps is not None:
            data.coords["frame_step"] = "frame", plan.frame_steps
        if view.geometry == "graph" and model.n_edges:
            data["edges"] = ("edge", "end"), model.edges()
    if plan.has_edges:
        data = data.drop_vars("edges", errors="ignore")
        data["edges"] = ("edge", "end"), edge_ends(model).astype(np.int32)
        data["edge_strength"] = "edge", edge_strengths(model)
    if plan.settings.show == "representations" and isinstance(model, Lattice):
        # On a side of 1 or 2, an edge's ends do not tell which way round it goes.
        offsets = [bond.offset for bond in model.geometry.cell.bonds] + [(0, 0)]
        counts = [*model.geometry.edge_counts, count_edges(model) - model.n_edges]
        data["edge_offset"] = ("edge", "axis"), np.repeat(offsets, counts, axis=0)
    return data
