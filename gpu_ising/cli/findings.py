"""An analysis as text and as JSON: peaks, crossings and the critical point."""

import textwrap

from gpu_ising.cli.render import AXES, Row, table
from gpu_ising.cli.tables import listed_points
from gpu_ising.jobs.sweep.analyzing import Analysis

_CRITICAL = {
    "temperature": "Tc",
    "nu": "nu",
    "gamma_over_nu": "gamma/nu",
    "beta_over_nu": "beta/nu",
}
_JUMPS = {"magnetization_jump": "jump of m", "latent_heat": "latent heat"}
_KINDS = {"first_order": "First-order transition", "unresolved": "Transition of unresolved order"}
_WIDTH = 100


def as_text(summary: Row) -> str:
    """The tables of an `Analysis.summary`, and last the critical point or why there is none."""
    if "scan" in summary:
        return _along_a_scan(summary["scan"])
    if fields := summary.get("critical_fields"):
        return "\n\n".join(map("\n".join, filter(None, [*map(_critical, fields), _jump(summary)])))
    layouts = {
        "peaks": {"model": "Peaks", "observable": "of", "temperature": "T", "height": "height"},
        "crossings": {
            "sizes": "Crossings",
            "observable": "of",
            "temperature": "T",
            "value": "value",
        },
    }
    sections = [
        table(summary[name], headings, observable=_observable, sizes=_sizes)
        for name, headings in layouts.items()
        if summary[name]
    ]
    verdict = _critical(summary["critical"]) if summary["critical"] else [summary["reason"]]
    verdict = _jump(summary) or verdict
    return "\n\n".join(map("\n".join, [*sections, [*summary["notes"], *verdict]]))


def as_record(found: Analysis) -> Row:
    """The points of all the results, the summary, and each model's curves."""
    curves = []
    for model, own in found.curves.items():
        record = {"model": model, "size": found.reweightings[model].size}
        columns = {"temperature": own["energy"].x}
        for name, curve in own.items():
            columns |= {name: curve.value, f"{name}_error": curve.error}
        curves.append(record | columns)
    return {
        **listed_points(*found.results),
        **found.summary(),
        "curves": curves,
        "finished": all(result.attrs["finished"] for result in found.results),
    }


def _along_a_scan(parts: list[Row]) -> str:
    """A line for each value, and then why those that have no critical point have none."""
    name = next(iter(parts[0]))
    lines = []
    for kind, title in ({"critical": "Critical point"} | _KINDS).items():
        placed = [part for part in parts if "temperature" in (part.get(kind) or ())]
        if rows := [{**part[kind], name: part[name]} for part in placed]:
            columns = {key: label for key, label in (_CRITICAL | _JUMPS).items() if key in rows[0]}
            title = title.replace("point", "points").replace("ransition", "ransitions")
            lines += [f"{title}, with total errors", *table(rows, {name: AXES[name], **columns})]
    remarks: dict[str, list[str]] = {}
    for part in parts:
        for remark in filter(None, (*part["notes"], part["reason"])):
            remarks.setdefault(remark, []).append(f"{part[name]:g}")
    said = [f"{AXES[name]} = {', '.join(values)}: {text}" for text, values in remarks.items()]
    return "\n".join(lines + said)


def _jump(summary: Row) -> list[str]:
    """A transition that is of first order or may be, after the evidence."""
    for kind, title in _KINDS.items():
        if found := summary.get(kind):
            placed = "temperature" in found or "field" in found
            numbers = ["", *_critical(found, title)] if placed else []
            return [*textwrap.wrap(summary["reason"], _WIDTH), *numbers]
    return []


def _critical(critical: Row, what: str = "Critical point") -> list[str]:
    kinds = {kind: kind for kind in ("statistical", "systematic")}
    rows = [
        {"name": label, "value": critical[name], "value_error": critical[f"{name}_error"]}
        | {kind: critical[f"{name}_{kind}_error"] for kind in kinds}
        for name, label in ({"field": "hc"} | _CRITICAL | _JUMPS).items()
        if name in critical
    ]
    headings = {"name": "", "value": "value(total error)", **kinds}
    sizes = ", ".join(map(str, critical["sizes"]))
    title = f"{what}, from size{'s' if len(critical['sizes']) > 1 else ''} {sizes}"
    if bracket := critical.get("bracket"):
        title += f": it lies between {bracket[0]:.5g} and {bracket[1]:.5g}"
    return [title, *table(rows, headings, statistical=".2g", systematic=".2g")]


def _observable(row: Row) -> str:
    name: str = row["observable"]
    return name.replace("xi_over_l", "xi/L").replace("binder", "Binder").replace("_", " ")


def _sizes(row: Row) -> str:
    return " and ".join(map(str, row["sizes"]))
