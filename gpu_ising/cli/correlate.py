"""`gpu-ising correlate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import gpu_ising as gi
from gpu_ising.cli import options, render
from gpu_ising.cli.headings import headings
from gpu_ising.cli.messages import show
from gpu_ising.cli.running import Invocation, config_option, run_options
from gpu_ising.jobs.defaults import CORRELATION_DRAWS, MAX_SWEEPS
from gpu_ising.storage.outputs import Output

if TYPE_CHECKING:
    import xarray as xr

_COLUMNS = {
    "correlation_length": "corr. length",
    "mean_cluster_size": "mean cluster",
    "largest_cluster": "largest / N",
    "binder": "Binder",
}
_MOST_ROWS = 20
_NOTES = "seed", "replicas", "realisations", "correlation_is_squared", "correlation_is_connected"


@click.command(short_help="Measure correlations and the sizes of clusters.")
@config_option
@options.model_options
@options.temperature_options
@click.option(
    "--draws",
    type=int,
    default=CORRELATION_DRAWS,
    show_default=True,
    help="Configurations to measure.",
)
@click.option("--realisations", default=1, help="Draws of the disorder to average over.")
@click.option(
    "--max-sweeps", type=int, help=f"The cap on steps to converge, {MAX_SWEEPS:,} by default."
)
@options.sampler_options
@run_options("A netCDF file; a new correlations.nc by default.")
@click.option("--plot", metavar="FILE", help="Draw the result as .png, .pdf or .svg.")
def correlate(plot: str | None, **given: Any) -> None:
    """Measure correlations by distance or on each edge, and the sizes of clusters.

    \b
    gpu-ising correlate --size 128 --temperature 2.2,tc,2.4
    gpu-ising correlate --graph network.txt --temperature 1
    gpu-ising correlate --lattice cubic --size 6 --disorder pm --realisations 32 --temperature 1.5
    """
    call = Invocation(given, Path("correlations.nc"))
    figure = call.figure(plot) if plot else None
    result = gi.correlations(call.choice.build_one("correlate"), **given, **call.options())
    if call.dry_run:
        call.print_needs(result)
        return
    path, names = result.encoding["file"], ["temperature", "beta", *map(str, result.data_vars)]
    columns = [result[name].values.tolist() for name in names]
    points = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    axes = {str(name): result[name].values for name in result.coords if name not in names}
    notes = {name: int(result.attrs[name]) for name in _NOTES if name in result.attrs}
    record = {"points": points, **axes, **notes, "file": str(path)}
    show(render.as_json(record) if call.as_json else _as_table(result, points))
    if not (figure or call.out or call.as_json) and result["converged"].any():
        figure = Output.first_free(path.with_suffix(".png"))
    drawn = figure and figure.write(
        lambda draft: gi.plots.save(gi.plots.correlations(result), draft)
    )
    call.say_written(result, [drawn] if drawn else [])


def _as_table(result: "xr.Dataset", points: list[render.Row]) -> str:
    columns = {"temperature": "T"} | {n: text for n, text in _COLUMNS.items() if n in result}
    symbol = "G_SG" if result.attrs["correlation_is_squared"] else "G"
    for place, distance in enumerate(
        result["distance"].values if "distance" in result.dims else ()
    ):
        if distance in (1, 2, 4):
            name = f"{symbol}({distance})"
            columns[name] = name
            for point in points:
                point[name] = point["correlation"][place]
                point[f"{name}_error"] = point["correlation_error"][place]
    count = result.attrs.get("realisations", 1)
    averaged = f", averaged over {count} realisations" if count > 1 else ""
    lines = [
        *(heading + averaged for heading in headings(result).values()),
        *(render.table(points, columns) if columns.keys() - {"temperature"} else ()),
    ]
    for point in points:
        if point["message"]:
            lines.append(f"Not converged at T = {point['temperature']:g}: {point['message']}.")
    if (
        "correlation_length" in result
        and (result["correlation_length"] > result["distance"][-1]).any()
    ):
        lines.append("A length above half the side shows order across the lattice, not a decay.")
    if result.attrs.get("correlation_is_connected"):
        lines.append("G_SG(r) is the mean of (<s s'> - <s><s'>)^2, as in any glass in a field.")
    elif result.attrs["correlation_is_squared"]:
        lines.append("G_SG(r) is the mean of <s s'>^2, since in a glass <s s'> has either sign.")
    if result.attrs.get("spins_are_staggered"):
        lines.append(
            "The quantities above are staggered: spins count relative to the ordered pattern."
        )
    if "mean_spin" in result and "distance" not in result.dims:
        lines += _means(result)
    return "\n".join(lines)


def _means(result: "xr.Dataset") -> list[str]:
    """Tables of the first nodes, if they have fields, and of the first edges."""
    shown = result.isel(node=slice(_MOST_ROWS), edge=slice(_MOST_ROWS))
    kinds = [
        (
            "edge_correlation",
            "<s s'>",
            {"first_node": "edge", "second_node": "", "edge_coupling": "J"},
        )
    ]
    if result["node_field"].any():
        kinds.insert(0, ("mean_spin", "<s>", {"node": "node", "node_field": "h"}))
    lines = []
    for name, symbol, columns in kinds:
        cells = {key: shown[key].values.tolist() for key in columns}
        for row, temperature in enumerate(result["temperature"].values):
            key = f"{symbol} {row}"
            columns[key] = f"{symbol} at T = {temperature:g}"
            cells[key], cells[f"{key}_error"] = (
                shown[name].values[row],
                shown[f"{name}_error"].values[row],
            )
        rows = [dict(zip(cells, own, strict=True)) for own in zip(*cells.values(), strict=True)]
        lines += ["", *render.table(rows, columns, edge_coupling=".4g", node_field=".4g")]
        if (count := result[name].shape[1]) > _MOST_ROWS:
            lines.append(f"The file and --json have all {count:,} {result[name].dims[1]}s.")
    if not result["node_field"].any():
        lines.append("Without a field, every <s> is 0.")
    return lines
