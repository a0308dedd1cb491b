"""The results file: estimates in the root group, ragged raw series in the group `series`.

The series stay out of the root so that `where`, `to_dataframe` and the like never broadcast a
result against millions of steps. docs/results.md describes the layout.
"""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gpu_ising.checks import whole_number
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.outdated import OUTDATED_MODE, has_outdated_mode, with_outdated_set_aside
from gpu_ising.jobs.sweep.result import assemble, how_far, with_binder_forms
from gpu_ising.jobs.sweep.scans import SYMBOLS
from gpu_ising.notation import parse_numbers
from gpu_ising.storage.netcdf import TABLE, Format, OtherFormat, opened
from gpu_ising.storage.outputs import PathLike, as_path
from gpu_ising.storage.sweeps.checkpoint import folder_of, read_manifest
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.packing import is_extension
from gpu_ising.storage.sweeps.reading import reading
from gpu_ising.storage.sweeps.results_file import SWEEP, open_results

_log = logging.getLogger("gpu_ising")


def load(path: PathLike) -> xr.Dataset:
    """Read the result of a sweep or of `correlate`. Raw series stay on disk until they are used.

    A sweep that is still running, or was stopped, is read as of its last checkpoint, and has
    `attrs['finished'] == 0`. Until a run with `overwrite` has finished, this gives the file that
    it will replace; the new run's path is NAME.checkpoint.

    Raises InputError, naming the part, if the file fails a checksum.
    """
    result = load_quietly(path, TABLE)
    if result.encoding["beside_checkpoint"]:
        folder = folder_of(results_path(path))
        _log.warning("'%s' is to be replaced by the unfinished run in '%s'", path, folder)
    elif not result.attrs.get("finished", True):
        _log.warning("'%s' is unfinished: %s", path, how_far(result, None))
    return result


def load_quietly(path: PathLike, *others: Format) -> xr.Dataset:
    """`load` without warnings, for a sweep or a file of the `others` formats."""
    source = results_path(path)
    manifest = read_manifest(folder_of(source))
    if manifest and (_is_checkpoint(as_path(path)) or not _awaits_replacement(source, manifest)):
        result, beside = assemble(manifest), False
    else:
        with opened(source, SWEEP, *others) as stored:
            if stored.file.attrs["format"] == "gpu_ising sample":
                raise OtherFormat(f"'{source}' holds samples, not {SWEEP.title}; see open_samples")
            result = with_binder_forms(with_outdated_set_aside(stored.dataset()))
            beside = manifest is not None
    result.encoding.update(source=str(source.resolve()), beside_checkpoint=beside)
    return result


def results_path(path: PathLike) -> Path:
    """The results file that a user means, who may have named its checkpoint or a link to it."""
    given = as_path(path)
    if _is_checkpoint(given):
        return given.with_suffix("")
    if not given.name:
        raise InputError(f"there is no file '{given}'")
    return Path(os.path.realpath(given)) if os.path.islink(given) else given  # noqa: PTH114


def _is_checkpoint(path: Path) -> bool:
    return path.suffix == ".checkpoint" and os.path.isdir(path)  # noqa: PTH112


def _awaits_replacement(source: Path, manifest: Manifest) -> bool:
    """Whether the file holds a finished sweep, and the checkpoint another that was begun afresh."""
    if manifest.replaces and not is_extension(manifest, source):
        with suppress(InputError), open_results(source) as stored:
            return bool(stored.file.attrs["finished"])
    return False


def series(
    result: xr.Dataset | PathLike,
    *,
    size: int | str | None = None,
    temperature: float | str | None = None,
    beta: float | None = None,
    field: float | str | None = None,
    coupling: float | str | None = None,
    realisation: int = 0,
) -> xr.Dataset:
    """The raw series of one point, per spin, over (replica, step), burn-in included.

    `result` is what `sweep` or `load` returned, or the file's path. `size` is a size, sides such
    as '8x16', or a name from `result.model`. `field` or `coupling` picks a value of a scan.
    A choice with one option can be left out.
    """
    chosen, model = chosen_model(result, size, field, coupling)
    value = _pick_temperature(chosen, temperature, beta)
    if whole_number("realisation", realisation) not in range(count := chosen.attrs["realisations"]):
        raise InputError(f"realisation {realisation!r} is not one of 0 to {count - 1}")
    with reading(chosen) as read:
        stored, beta, burn_in = read(model, value, realisation)
        values = {name: rows[:, :] for name, rows in stored.items()}
    if "fourier_mode" in values and np.any(has_outdated_mode(chosen) & (chosen["model"] == model)):
        _log.warning("the series fourier_mode of %s gives no length: %s", model, OUTDATED_MODE)
    if not values:
        cause = (
            ": realisations that run in batches keep moments instead; "
            "a sweep with `series=True` keeps series"
        )
        cause *= any(map(is_batched, rows_of(chosen)))
        raise InputError(f"no series was stored for {model} at T = {value:g}{cause}")
    return xr.Dataset(
        {name: (("replica", "step"), rows.copy()) for name, rows in values.items()},
        {"step": np.arange(1, values["energy"].shape[1] + 1)},
        {"model": model, "temperature": value, "beta": beta, "burn_in": burn_in},
    )


def chosen_model(
    result: xr.Dataset | PathLike,
    size: int | str | None,
    field: float | str | None,
    coupling: float | str | None,
) -> tuple[xr.Dataset, str]:
    """A result at one value of its scan, and the name of one of its models."""
    chosen = result if isinstance(result, xr.Dataset) else load_quietly(result)
    if chosen.attrs.get("format") != SWEEP.name:
        raise InputError("this takes what gpu_ising.sweep returns, not another dataset")
    chosen = at_value(chosen, field, coupling)
    return chosen, _pick_model(chosen, size)


def is_batched(row: xr.Dataset) -> bool:
    """Whether a size of a result has moments in the place of series."""
    models, own = json.loads(row.attrs["settings"])["models"], row["fingerprint"].item()
    return any("batched" in one for one in models if one["fingerprint"] == own)


def slowest_series(
    result: xr.Dataset, size: str | None, temperature: str | None, realisation: int | None
) -> xr.Dataset:
    """`series`, by default of the largest size that has run, at the point with the longest tau."""

    def taus(row: xr.Dataset) -> Any:
        return row["tau_order"].fillna(np.inf).where(row["steps"] > 0, -1).values

    rows = rows_of(result)
    if size is not None:
        picked = {_pick_model(part, size) for part in parts_of(result).values()}
        rows = [row for row in rows if row["model"].item() in picked]
    row = max(rows, key=lambda one: (one["steps"].any(), one["n_sites"], taus(one).max()))
    chosen = temperature or row["temperature"].values[taus(row).argmax()]
    return series(row, temperature=chosen, realisation=realisation or 0)


def selection(
    result: xr.Dataset, size: int | str | None, temperature: float | str | None
) -> xr.Dataset:
    """The part of a result at a size and a temperature, named as for `series`; None keeps all."""
    places = {}
    if size is not None:
        places["size"] = _column(result, "model").index(_pick_model(result, size))
    if temperature is not None:
        places["temperature"] = _pick(result, "temperature", temperature)
    return result.isel(places, missing_dims="ignore")


def series_index(result: xr.Dataset) -> xr.Dataset:
    """The part of a result that `series` needs beside the raw series; far quicker to write."""
    return result.reset_coords()[["model", "beta", "burn_in"]]


def axis_of(result: xr.Dataset) -> str:
    """'beta' or 'temperature': whichever the sweep was given, and so is best shown against."""
    return "beta" if "betas" in json.loads(result.attrs["settings"]) else "temperature"


def scan_of(result: xr.Dataset) -> str | None:
    """'field' or 'coupling', if the result has that dimension."""
    return next((name for name in SYMBOLS if name in result.dims), None)


def has_isotherms(result: xr.Dataset) -> bool:
    """Whether a scan is best shown against its values: all share fewer temperatures, or one."""
    name, count = scan_of(result), result.sizes.get("temperature", 1)
    return bool(name) and "planned" not in result and count < max(result.sizes[name], 2)


def parts_of(result: xr.Dataset) -> dict[float | None, xr.Dataset]:
    """The result at each scanned value; without a scan, the whole at None."""
    if (name := scan_of(result)) is None:
        return {None: result}
    return {value: result.isel({name: at}) for at, value in enumerate(_column(result, name))}


def at_value(
    result: xr.Dataset, field: float | str | None, coupling: float | str | None
) -> xr.Dataset:
    """The part of a scan at one field or coupling; the whole if neither is given."""
    for name, asked in zip(SYMBOLS, (field, coupling), strict=True):
        if asked is None:
            continue
        if name not in result.coords:
            raise InputError(f"{name} does not apply, since the sweep did not scan it")
        place = _pick(result, name, asked)
        result = result.isel({name: place}) if name in result.dims else result
    return result


def own_names(result: xr.Dataset) -> list[str]:
    """The names of the user's observables."""
    return list(json.loads(result.attrs["settings"]).get("observables", ()))


def planned_part(model: xr.Dataset) -> xr.Dataset:
    """One size of a result, without the temperatures that were planned only for other sizes."""
    return model.isel(temperature=model["planned"].values) if "planned" in model else model


def uncrowded(result: xr.Dataset) -> xr.Dataset:
    """For tables and figures: of a search's long runs, only the temperatures in their middles."""
    stages = json.loads(result.attrs.get("choices", "{}")).get("stages", ())
    runs = [own for one in stages if one["aim"] == "sharpen" for own in one["points"].values()]
    beside = {point[0] for own in runs for point in own[1:]} - {own[0][0] for own in runs}
    kept = ~result["temperature"].isin(list(beside)).values
    return result.isel(temperature=kept) if kept.ndim and kept.any() else result


def rows_of(result: xr.Dataset) -> list[xr.Dataset]:
    """Each model of a result, or of a selection from one, as a dataset over the temperature."""
    if (name := result.attrs.get("format", SWEEP.name)) != SWEEP.name:
        raise OtherFormat(f"this is a file of {name.split()[-1]}, not {SWEEP.title}")
    for dim in ("size", "temperature"):
        if dim not in result.dims:
            result = result.expand_dims(dim)
    if not result["beta"].ndim:
        result = result.assign_coords(beta=("temperature", [result["beta"].item()]))
    parts = parts_of(result).values()
    return [part.isel(size=index) for index in range(result.sizes["size"]) for part in parts]


def _column(result: xr.Dataset, name: str) -> list[Any]:
    return list(np.ravel(result[name].values).tolist())


def _pick_model(result: xr.Dataset, size: int | str | None) -> str:
    names: list[str] = _column(result, "model")
    asked = str(size).replace("\N{MULTIPLICATION SIGN}", "x")
    if len(parts := parts_of(result)) > 1:
        if asked in names:
            return asked
        _pick(result, str(scan_of(result)), None)
    result = next(iter(parts.values()))
    rows = zip(names, map(str, _column(result, "size")), _column(result, "sides"), strict=True)
    matches = [row[0] for row in rows if size is None or asked in row]
    if len(matches) != 1:
        raise InputError(f"size={size!r} must pick exactly one of: {', '.join(names)}")
    return matches[0]


def _pick_temperature(
    result: xr.Dataset, temperature: float | str | None, beta: float | None
) -> float:
    if temperature is not None and beta is not None:
        raise InputError("give temperature or beta, not both")
    what, asked = ("temperature", temperature) if beta is None else ("beta", beta)
    return float(_column(result, "temperature")[_pick(result, what, asked)])


def _pick(result: xr.Dataset, what: str, asked: float | str | None) -> int:
    """The place of a value, perhaps rounded, along a coordinate."""
    values = np.array(_column(result, what))
    matches = np.ones(len(values), bool)
    if asked is not None:
        known = [one for one in _column(result, "critical_temperature") if not np.isnan(one)]
        wanted, *more = parse_numbers(asked, what, known[0] if known else None)
        if more:
            raise InputError(f"{what}={asked!r} must be one number, not a list or a range")
        matches = values == wanted if wanted in values else np.isclose(values, wanted, 1e-5, 0)
    if matches.sum() != 1:
        listed = np.array2string(values, separator=", ", threshold=30, max_line_width=10**6)
        raise InputError(f"{what}={asked!r} must pick exactly one of: {listed}")
    return int(matches.argmax())
