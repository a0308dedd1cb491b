"""`gpu_ising.analyze`: from the series of sweeps to curves, peaks and the critical point."""

import itertools
import json
import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import xarray as xr

from gpu_ising import analysis
from gpu_ising.analysis import Curve, Peak, Reweighting, Scaling
from gpu_ising.analysis.first_order import Discontinuity
from gpu_ising.analysis.scaling import reasons
from gpu_ising.analysis.scaling.critical import MIN_SIZES
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep import families, phases
from gpu_ising.jobs.sweep.averages.results import interpolated
from gpu_ising.jobs.sweep.field_jumps import is_at, jump_in_the_field
from gpu_ising.jobs.sweep.histograms import Draws, collect, partly_measured, reweighted
from gpu_ising.jobs.sweep.isotherms import critical_fields
from gpu_ising.jobs.sweep.loading import is_batched, load, parts_of, rows_of, scan_of
from gpu_ising.jobs.sweep.outdated import OUTDATED_MODE, has_outdated_mode, without_outdated
from gpu_ising.observables.energy import ENERGY
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.observables.magnetization import SIGNED
from gpu_ising.observables.overlap_fluctuations import OVERLAP_MODE
from gpu_ising.storage.outputs import PathLike
from gpu_ising.storage.sweeps.reading import reading

Source = xr.Dataset | PathLike

# With fewer, their scatter says too little about the error.
_LEAST_REALISATIONS = 8

_log = logging.getLogger("gpu_ising")


@dataclass(frozen=True, eq=False)
class Analysis:
    """What `analyze` found. Tables are keyed by a model's name, in rising size."""

    results: tuple[xr.Dataset, ...]
    reweightings: dict[str, Reweighting]
    scaling: Scaling
    # Of a scan, the analysis of each value.
    scan: dict[float, "Analysis"] = field(default_factory=dict)
    # Of a scan of the field at one temperature, each transition, in the form of `critical`.
    critical_fields: tuple[dict[str, Any], ...] | None = None
    discontinuity: Discontinuity | None = None

    @cached_property
    def curves(self) -> dict[str, dict[str, Curve]]:
        """For each model and observable: temperatures, values and one standard error."""
        return {model: joined.curves() for model, joined in self.reweightings.items()}

    @cached_property
    def peaks(self) -> dict[str, dict[str, Peak]]:
        """The maxima of the specific heat and the order parameter's susceptibility, if in range."""
        return {
            model: {
                name: peak
                for name in (ENERGY.response, joined.order.response)
                if name in self.curves[model] and (peak := analysis.find_peak(joined, name))
            }
            for model, joined in self.reweightings.items()
        }

    @property
    def critical(self) -> dict[str, Any] | None:
        """Tc as `temperature`, and the exponents, each with its errors; None without a crossing."""
        estimates = self.scaling.estimates
        return _critical(self.scaling.sizes, **estimates) if estimates else None

    @property
    def first_order(self) -> dict[str, Any] | None:
        """The `temperature` or `field` of a first-order transition, and its `latent_heat`."""
        if not ((found := self.discontinuity) and found.resolved):
            return None
        bracket = found.bracket and list(found.bracket)
        return _critical(found.sizes, **found.estimates) | {"bracket": bracket}

    @property
    def unresolved(self) -> dict[str, Any] | None:
        """A transition whose order the sizes cannot tell, with its place if that is sound."""
        found = self.discontinuity
        return _critical(found.sizes, **found.estimates) if found and not found.resolved else None

    def summary(self) -> dict[str, Any]:
        """All but the curves, fit for JSON."""
        if self.scan:
            name = scan_of(self.results[0])
            parts = [{name: value, **one.summary()} for value, one in self.scan.items()]
            return Analysis((), {}, self.scaling).summary() | {"scan": parts}
        if self.critical_fields is not None:
            fields = {"critical_fields": list(self.critical_fields)}
            return replace(self, critical_fields=None).summary() | fields
        peaks = [
            {"model": model, "size": self.reweightings[model].size, "observable": name}
            | _flat(temperature=peak.temperature, height=peak.height)
            for model, own in self.peaks.items()
            for name, peak in own.items()
        ]
        crossings = [
            {"observable": one.name, "sizes": list(one.sizes)}
            | _flat(temperature=one.temperature, value=one.value)
            for one in sorted(self.scaling.crossings)
        ]
        return {
            "critical": self.critical,
            "first_order": self.first_order,
            "unresolved": self.unresolved,
            "reason": self.scaling.reason or None,
            "notes": list(self.scaling.notes),
            "crossings": crossings,
            "peaks": peaks,
        }

    def __repr__(self) -> str:
        found = ", ".join(f"{name} {value}" for name, value in self.scaling.estimates.items())
        return f"<Analysis of {len(self.reweightings)} models: {found or self.scaling.reason}>"


def analyze(results: Source | Iterable[Source], *more: Source) -> Analysis:
    """Reweight the converged points of sweeps, and scale their sizes to the critical point.

    Each is what `sweep` or `load` returned, a selection from that, or a path. Several must be of
    one model. Chains that they share (one seed, model and temperature) count once.
    """
    loaded = load_all(results, *more)
    if any(map(scan_of, loaded)):
        return _of_each_value(loaded)
    rows = sorted(
        (row for one in loaded for row in rows_of(one)), key=lambda r: r["n_sites"].item()
    )
    if len(loaded) > 1 and (unlike := families.unlike(rows)):
        raise InputError(f"cannot analyze these together: {unlike}")

    models: dict[str, Draws] = {}
    batched: dict[str, list[xr.Dataset]] = {}
    sized = list(zip(rows, families.scaling_sides(rows), strict=True))
    shapes = {row["model"].item(): (row, side) for row, side in sized}
    # The mode runs along the first axis, which may be a film's thickness.
    across = any(side != row["size"] for row, side in sized)
    outdated = dict.fromkeys(
        row["model"].item() for row in rows if FOURIER_MODE.mean in row and has_outdated_mode(row)
    )
    reweightings, notes = {}, [f"{model} has no xi: {OUTDATED_MODE}." for model in outdated]
    may_jump, unpaired = phases.may_be_first_order(rows), {}
    with ExitStack() as files:
        for result in loaded:
            read = files.enter_context(reading(result))
            for row in rows_of(result):
                if is_batched(row):
                    batched.setdefault(row["model"].item(), []).append(row)
                else:
                    collect(row, read, models.setdefault(row["model"].item(), {}))
        for model, (row, side) in shapes.items():
            left_out = [n for one in rows if one["model"] == model for n in partly_measured(one)]
            if model in outdated or across:
                left_out += [FOURIER_MODE.series, OVERLAP_MODE.series]
            if joined := interpolated(batched.get(model, ()), side, with_mode=not across):
                reweightings[model] = joined
                if models.pop(model, None):
                    notes.append(f"Of {model}, only the realisations that ran in batches are used.")
            elif draws := models.get(model):
                reweightings[model] = analysis.average_reweightings(
                    reweighted(row, side, draw, chains.values(), left_out)
                    for (_, draw), chains in draws.items()
                )
                if may_jump and (order := reweightings[model].order).paired:
                    (chains,) = draws.values()
                    unpaired[model] = reweighted(row, side, 0, chains.values(), [order.series])
            else:
                notes.append(f"{model} is left out: it has no converged point.")
    fewest = min((len(draws) for draws in models.values() if draws), default=_LEAST_REALISATIONS)
    if reason := _obstacle(rows, fewest, 2):
        scaling = Scaling(reason=reason)
    else:
        scaling = analysis.finite_size_scaling(reweightings.values())
    sign = None
    if may_jump and (sign := phases.find_discontinuity(loaded, reweightings | unpaired, scaling)):
        scaling = Scaling(reason=sign.reason, crossings=scaling.crossings)
    scaling = replace(scaling, notes=(*notes, *scaling.notes))
    return Analysis(loaded, reweightings, scaling, discontinuity=sign)


def _of_each_value(scans: tuple[xr.Dataset, ...]) -> Analysis:
    name, *others = set(map(scan_of, scans))
    if others:
        raise InputError("cannot analyze these together: they do not all scan the same thing")
    if len({beta for one in scans for beta in one["beta"].values.flat}) == 1:
        return _of_an_isotherm(scans)
    parts: dict[Any, list[xr.Dataset]] = {}
    for value, part in (pair for one in scans for pair in parts_of(one).items()):
        parts.setdefault(value, []).append(part)
    found = {value: analyze(own) for value, own in parts.items()}
    every = {model: one for own in found.values() for model, one in own.reweightings.items()}
    return Analysis(scans, every, Scaling(reason=f"Each {name} has its own analysis."), found)


def _of_an_isotherm(scans: tuple[xr.Dataset, ...]) -> Analysis:
    if scan_of(scans[0]) != "field":
        return Analysis(scans, {}, Scaling(reason="A critical point needs several temperatures."))
    if any(is_batched(row) for one in scans for row in rows_of(one)):
        reason = "A critical field is found from raw series; run the sweep with `series=True`."
        return Analysis(scans, {}, Scaling(reason=reason))
    with ExitStack() as files:
        readers = [files.enter_context(reading(one)) for one in scans]
        every = [
            (r.squeeze(), read)
            for one, read in zip(scans, readers, strict=True)
            for r in rows_of(one)
        ]
        # Where the field acts on the order parameter, nothing can cross.
        usable = [point for point in every if not point[0]["ordering_field"]]
        points = usable if len({row["field"].item() for row, _ in usable}) > 1 else every
        by_field: dict[float, list[xr.Dataset]] = {}
        for row, _ in points:
            by_field.setdefault(row["field"].item(), []).append(row)
        draws = min(one.attrs["realisations"] for one in scans)
        reasons_against = [_obstacle(rows, draws, MIN_SIZES) for rows in by_field.values()]
        if len({row["order_parameter"].item() for row, _ in points}) > 1:
            reasons_against.append("The order parameter changes along the scan; select a part.")
        reason = next(filter(None, reasons_against), "")
        crossed = [] if reason else critical_fields(points)
        sign = jump_in_the_field(every, crossed)
    found = tuple(_critical(**one) for one in crossed if not (sign and is_at(sign, one["field"])))
    reason = sign.reason if sign else reason
    if not (found or reason):
        reason = (
            "The sizes give no critical field: they do not clearly cross in this range, or the "
            "fields are too far apart for their histograms to overlap."
        )
    return Analysis(scans, {}, Scaling(reason=reason), critical_fields=found, discontinuity=sign)


def _critical(sizes: Sequence[float], **estimates: analysis.CriticalEstimate) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, estimate in estimates.items():
        found[name], found[f"{name}_error"] = estimate.value, estimate.error
        found[f"{name}_statistical_error"] = estimate.statistical
        found[f"{name}_systematic_error"] = estimate.systematic
    return found | {"sizes": list(sizes)}


def load_all(results: Source | Iterable[Source], *more: Source) -> tuple[xr.Dataset, ...]:
    """The results that `analyze` is given."""
    several = isinstance(results, Iterable) and not isinstance(results, xr.Dataset | str)
    given: Any = results if several else [results]
    if loaded := tuple(without_outdated(_loaded(one)) for one in itertools.chain(given, more)):
        return loaded
    raise InputError("there is no result to analyze")


def obstacle_to_scaling(result: xr.Dataset, least_sizes: int = MIN_SIZES) -> str:
    """Why no amount of sampling would take these models to a Tc; empty if it might."""
    return _obstacle(rows_of(result), result.attrs["realisations"], least_sizes)


def with_analysis(result: xr.Dataset) -> xr.Dataset:
    """A finished result with `analysis` among its attributes, and Tc and the exponents if found.

    A failure here must not cost the sweep, so it is only reported.
    """
    try:
        summary = analyze(result).summary()
        text = json.dumps(summary, allow_nan=False)
    except Exception as error:
        _log.warning("the sweep is kept, but its analysis failed: %s", str(error) or repr(error))
        return result
    along = [_numbers(one) for one in summary.get("scan", ())]
    for name in dict.fromkeys(name for own in along for name in own):
        values = [own.get(name, math.nan) for own in along]
        result = result.assign_coords({name: (scan_of(result), values)})
    return result.assign_attrs(analysis=text, **_numbers(summary))


def _numbers(summary: dict[str, Any]) -> dict[str, float]:
    found = summary["critical"] or summary["first_order"] or summary["unresolved"] or {}
    names = (name for name in found if name not in ("sizes", "bracket"))
    return {name.replace("temperature", "tc").replace("field", "hc"): found[name] for name in names}


def _loaded(source: Source) -> xr.Dataset:
    if isinstance(source, xr.Dataset):
        needed = {"converged", "burn_in", "tau_order", "family", "settings", "stream_version"}
        if not needed <= {*source.variables, *source.attrs}:
            raise InputError("that dataset is not the result of a sweep, or lacks variables of it")
        return source
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        raise InputError(f"expected the result of a sweep or its path, not {source!r:.60}")
    return load(source)


def _obstacle(rows: Sequence[xr.Dataset], realisations: int, least_sizes: int) -> str:
    if unlike := families.unlike(rows):
        return f"No finite-size scaling: {unlike}."
    if rows[0]["ordering_field"]:
        uniform = isinstance(json.loads(rows[0]["family"].item()).get("field"), float)
        ferromagnet = uniform and not rows[0]["frustrated"]
        return reasons.FIELD_ON_A_FERROMAGNET if ferromagnet else reasons.FIELD_ON_THE_ORDER
    sides = set(families.scaling_sides(rows))
    if len(sides) < least_sizes:
        return f"A crossing needs two sizes of a lattice, and Tc needs {MIN_SIZES}."
    if len(sides) < len({row["model"].item() for row in rows}):
        return "No finite-size scaling: a size comes twice."
    if len({row["order_parameter"].item() for row in rows}) > 1:
        return reasons.UNLIKE_ORDERS
    in_random_field = list(filter(_feels_random_field, rows))
    if in_random_field and families.are_planes(rows):
        return reasons.RANDOM_FIELD_IN_A_PLANE
    if rows[0]["disordered"] and realisations < _LEAST_REALISATIONS:
        return f"Tc of a disordered model needs at least {_LEAST_REALISATIONS} `realisations`."
    if not all(FOURIER_MODE.mean in row and is_batched(row) for row in in_random_field):
        return reasons.RANDOM_FIELD
    return ""


def _feels_random_field(row: xr.Dataset) -> bool:
    """Whether it is a disordered magnet in a field, which the disorder makes random."""
    in_field = SIGNED.response in row and bool(row[SIGNED.response].notnull().any())
    if "field" in row.coords and "random_field" not in row["family"].item():
        in_field &= bool(row["field"])
    return in_field and bool(row["disordered"])


def _flat(**estimates: analysis.Estimate) -> dict[str, float | None]:
    return {
        name + suffix: number if math.isfinite(number) else None
        for name, estimate in estimates.items()
        for suffix, number in zip(("", "_error"), estimate, strict=True)
    }
