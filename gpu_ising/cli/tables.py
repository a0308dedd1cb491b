"""A sweep's result as text: a table for people, JSON and CSV for programs."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr

from gpu_ising.analysis.glass import Q
from gpu_ising.cli import render
from gpu_ising.cli.headings import headings
from gpu_ising.cli.render import Row
from gpu_ising.cli.scan_headings import scan_headings
from gpu_ising.jobs.sweep.loading import (
    axis_of,
    has_isotherms,
    own_names,
    rows_of,
    scan_of,
    uncrowded,
)
from gpu_ising.jobs.sweep.outdated import without_outdated
from gpu_ising.jobs.sweep.result import UNFINISHED, tau_names
from gpu_ising.jobs.sweep.scans import SYMBOLS
from gpu_ising.observables import built_in, plain, with_mean
from gpu_ising.observables.bulk import BULK, bulk_leads
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.fourier_mode import XI_OVER_L
from gpu_ising.observables.magnetization import MAGNETIZATION, SIGNED
from gpu_ising.observables.observable import Role
from gpu_ising.observables.overlap import MOMENT_RATIO, OVERLAP
from gpu_ising.observables.overlap_fluctuations import OVERLAP_MODE

_ANY_MODEL = {"model": ""}
_DIAGNOSTICS = {
    "lowest_total": "lowest total energy",
    "n_realisations": "realisations",
    "moves": "a step",
    "swap_rate": "swap rate",
    "round_trips": "round trips",
}


def points(result: xr.Dataset, *, with_lists: bool = False) -> list[Row]:
    """One record for each planned point, with None for a missing number.

    It is flat, unless it comes `with_lists` of the variables that run along `q`.
    """
    result = without_outdated(result)
    where = ["size", *(name for name in SYMBOLS if name in result.coords), "temperature", "beta"]
    listed = [str(name) for name, values in result.data_vars.items() if Q in values.dims]
    names = [*where, "model", "n_sites", *(str(n) for n in result.data_vars if n not in listed)]
    arrays = xr.broadcast(*(result[name] for name in names))
    columns = [array.values.ravel().tolist() for array in arrays]
    for name in listed if with_lists else ():
        values = result[name].transpose(*arrays[0].dims, Q).values.reshape(-1, result.sizes[Q])
        columns.append([own.tolist() if np.isfinite(own).all() else None for own in values])
        names.append(name)
    rows = [
        {name: None if value != value else value for name, value in zip(names, row, strict=True)}
        for row in zip(*columns, strict=True)
    ]
    return [row for row in rows if row.pop("planned", True)]


def listed_points(*results: xr.Dataset) -> Row:
    """For JSON: the `points` with their lists, and the values of `q` if there are any."""
    rows = [row for result in results for row in points(result, with_lists=True)]
    centres = next((one[Q].values.tolist() for one in results if Q in one.dims), None)
    return {"points": rows} | ({Q: centres} if centres else {})


def as_json(result: xr.Dataset, path: str | None) -> str:
    """One object, with the analysis if the sweep made one."""
    return render.as_json(
        {
            **listed_points(result),
            **json.loads(result.attrs.get("analysis", '{"critical": null, "first_order": null}')),
            "order": [_order_of(row) for row in rows_of(result)],
            "search": json.loads(result.attrs.get("choices", "null")),
            "seed": int(result.attrs["seed"]),
            "backend": result.attrs["backend"],
            "file": path,
            "finished": bool(result.attrs["finished"]),
            "settings": json.loads(result.attrs["settings"]),
        }
    )


def as_csv(result: xr.Dataset) -> str:
    """A header and one line for each point."""
    rows, text = points(result), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({**row, "converged": json.dumps(row["converged"])} for row in rows)
    return text.getvalue().rstrip("\n")


def as_table(result: xr.Dataset) -> str:
    """For each model or isotherm, a title and its estimates in the form -1.4142(12)."""
    is_along = has_isotherms(result)
    axis = str(scan_of(result)) if is_along else axis_of(result)
    draws = result.attrs["realisations"]
    averaged = (
        f", averaged over {'up to ' if 'n_realisations' in result else ''}{draws} realisations"
        if draws > 1
        else ""
    )
    sections = []
    kinds = {row["model"].item(): row for row in rows_of(result)}
    for title, group in _isotherms(result, kinds) if is_along else _by_model(result):
        rows = list(map(_with_summaries, group))
        model = rows[0]["model"]
        first, further = _columns(kinds[model], rows, leads_signed=axis == "field")
        blocks = [
            "\n".join(render.table(rows, {axis: render.AXES[axis]} | columns, **_FORMATS))
            for columns in (first, further)
            if columns
        ]
        order = _order_name(kinds[model])
        sections.append(f"{title}{averaged}{order and f'; order: {order}'}\n" + "\n\n".join(blocks))
    return "\n\n".join(sections)


def _by_model(result: xr.Dataset) -> Iterator[tuple[str, Iterable[Row]]]:
    titles = headings(result)
    for model, group in itertools.groupby(points(uncrowded(result)), lambda row: row["model"]):
        yield titles[model], group


def _isotherms(
    result: xr.Dataset, kinds: dict[str, xr.Dataset]
) -> Iterator[tuple[str, Iterable[Row]]]:
    """The points of each size and temperature, parted where the order parameter changes."""
    axis, rows = axis_of(result), points(result)
    count, each = result.sizes["temperature"], len(rows) // result.sizes["size"]
    for size, title in enumerate(scan_headings(result)):
        for first in range(size * each, size * each + count):
            along = rows[first : (size + 1) * each : count]
            at = f"{title}, {render.AXES[axis]} = {along[0][axis]:.7g}"
            runs = itertools.groupby(along, lambda row: _order_of(kinds[row["model"]]) | _ANY_MODEL)
            yield from ((at, group) for _, group in runs)


def shortfalls(result: xr.Dataset) -> Iterator[str]:
    """One line for each model and reason that left points unconverged or imprecise."""
    axis = axis_of(result)
    grouped: dict[tuple[str, bool, str], list[str]] = {}
    for row in points(result):
        if row["message"] not in ("", UNFINISHED):
            key = row["model"], row["converged"], row["message"]
            grouped.setdefault(key, []).append(f"{row[axis]:g}")
    for (model, converged, message), values in grouped.items():
        verdict = "Precision not reached" if converged else "Not converged"
        yield f"{verdict}: {model} at {render.AXES[axis]} = {', '.join(values)}: {message}."
    if shortfall := json.loads(result.attrs.get("choices", "{}")).get("shortfall"):
        yield shortfall


def _order_of(model: xr.Dataset) -> Row:
    order = {"model": model["model"].item(), "variable": model["order_parameter"].item()}
    return order | {"name": _order_name(model) or None}


def _order_name(model: xr.Dataset) -> str:
    return str(model["order_name"].item()) if "order_name" in model.coords else ""


def _columns(
    model: xr.Dataset, rows: list[Row], leads_signed: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The headings of two blocks, of a short line each. The model's own order parameter leads."""

    def filled(columns: dict[str, str]) -> dict[str, str]:
        has_values = {name for row in rows for name in columns if row.get(name) is not None}
        return {
            name: heading for name, heading in columns.items() if heading and name in has_values
        }

    order = with_mean(model["order_parameter"].item())
    paired = itertools.zip_longest(ENERGY.estimates, order.estimates)
    first = {each.name: each.heading for pair in paired for each in pair if each and each.heading}
    auxiliary: dict[str, str] = {}
    further: dict[str, str] = {}
    for one in (*built_in(), *map(plain, own_names(model))):
        if one not in (ENERGY, order):
            shown = one.estimates[:1] if one.role is Role.ORDER else one.estimates
            block = auxiliary if one.role is Role.AUXILIARY else further
            block |= {each.name: each.heading for each in shown}
    further |= _DIAGNOSTICS if model["frustrated"] else _DIAGNOSTICS | {"lowest_total": ""}
    bulk = {each.name: each.heading for each in BULK}
    if order is OVERLAP and model["disordered"] and MOMENT_RATIO.name in model:
        ratio = "[q^4]/[q^2]^2" if model.attrs["realisations"] > 1 else "<q^4>/<q^2>^2"
        first |= filled({XI_OVER_L: "xi/L"}) | {MOMENT_RATIO.name: ratio}
        auxiliary = {order.mean: first.pop(order.mean)} | auxiliary
        del first[order.binder], auxiliary[OVERLAP_MODE.mean]
    if leads_signed:
        signed = {each.name: further.pop(each.name) for each in SIGNED.estimates}
        energy = {each.name: first.pop(each.name) for each in ENERGY.estimates}
        first, auxiliary = signed | energy, first | auxiliary
    elif bulk_leads(*([row.get(name) for row in rows] for name in ("converged", BULK[0].name))):
        moved = {name: first.pop(name) for name in (order.response, order.binder)}
        first, bulk = first | filled(bulk), moved
    elif order is MAGNETIZATION:  # its headings are short
        first, auxiliary = first | filled(auxiliary), {}
    return first | {"tau": "tau", "steps": "steps"}, filled(bulk | auxiliary | further)


def _energy(row: Row) -> str:
    if row["converged"]:
        return render.cell(row, "energy")
    return "unfinished" if row["message"] == UNFINISHED else "not converged"


def _with_summaries(row: Row) -> Row:
    tau = max(row[name] or 0 for name in tau_names(row)) if row["converged"] else None
    lowest = row["lowest_energy"]
    sweeps = row.get("sweeps_alone")
    moves = None if sweeps is None else f"{sweeps:.0f} sweeps" if sweeps else "clusters"
    if row.get(OVERLAP_MODE.mean) is not None:
        row = row | {
            XI_OVER_L + s: row[OVERLAP_MODE.mean + s] / row["size"] for s in ("", "_error")
        }
    return row | {"tau": tau, "moves": moves, "lowest_total": lowest and lowest * row["n_sites"]}


_FORMATS: dict[str, render.Format] = {"energy": _energy, "tau": ".1f", "swap_rate": ".2f"}
