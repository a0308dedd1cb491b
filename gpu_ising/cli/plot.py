"""`gpu-ising plot`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from gpu_ising.cli.messages import say
from gpu_ising.cli.options import overwrite_option, refuse
from gpu_ising.errors import InputError
from gpu_ising.storage.outputs import Output

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
_OF_SWEEPS = (
    "observables",
    "crossings",
    "collapse",
    "scaling",
    "isotherms",
    "phase-diagram",
    "histograms",
)
_OF_POINTS = ("series", "autocorrelation")


@click.command(short_help="Draw the results of sweeps.")
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--kind",
    type=click.Choice([*_OF_SWEEPS, "overlap", *_OF_POINTS], case_sensitive=False),
    default="observables",
    show_default=True,
    help="The figure; scaling is the crossings above the collapse, and overlap is P(q).",
)
@click.option("--size", help="The size to draw. For series, the largest by default.")
@click.option("--temperature", help="Its temperature. For series, that of the longest tau.")
@click.option("--field", help="Of a scan, the one field to draw.")
@click.option("--coupling", help="Of a scan, the one coupling to draw.")
@click.option("--realisation", type=int, help="One draw of the disorder. For series, 0.")
@click.option("--out", metavar="FILE", help="A .png, .pdf or .svg file; RESULT.png by default.")
@click.option("--dpi", type=click.IntRange(30, 1200), help="Dots per inch, 200 by default.")
@overwrite_option
def plot(
    results: tuple[Path, ...],
    kind: str,
    out: str | None,
    dpi: int | None,
    overwrite: bool,
    field: str | None,
    coupling: str | None,
    **point: Any,
) -> None:
    """Draw the results of sweeps: observables, crossings, a collapse, distributions, series."""
    from gpu_ising import plots
    from gpu_ising.jobs.sweep.analyzing import load_all
    from gpu_ising.jobs.sweep.loading import at_value, results_path, slowest_series

    if kind in _OF_SWEEPS:
        refuse(f"with --kind {kind}", **point)
    elif kind in _OF_POINTS and len(results) > 1:
        raise InputError(f"--kind {kind} takes one file, not {len(results)}")
    loaded = tuple(at_value(one, field, coupling) for one in load_all(results))
    first = results_path(results[0])
    default = first.with_name(first.stem + f"-{kind}" * (kind != "observables") + ".png")
    if out is None and not overwrite:
        output = Output.first_free(default)
    else:
        output = figure_output(out or default, overwrite, results)
    if kind == "overlap":
        figure = plots.overlap_distribution(loaded, **point)
    else:
        draw = getattr(plots, "plot" if kind == "observables" else kind.replace("-", "_"))
        figure = draw(loaded if kind in _OF_SWEEPS else slowest_series(loaded[0], **point))
    say(f"Wrote {output.write(lambda draft: plots.save(figure, draft, dpi))}")


def figure_output(path: str | Path, overwrite: bool, others: Iterable[Path]) -> Output:
    """A checked place for a figure, which is none of the command's `others` files."""
    if Path(path).suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"the figure '{path}' must end in {', '.join(FIGURE_SUFFIXES)}")
    return Output.named(path, overwrite, others)
