"""`gpu-ising partition`."""

import json
from itertools import groupby
from typing import Any

import click

import gpu_ising as gi
from gpu_ising.cli import options, render
from gpu_ising.cli.headings import headings
from gpu_ising.cli.messages import say, show
from gpu_ising.cli.running import Invocation, config_option, run_options
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import MAX_SWEEPS
from gpu_ising.names import PARTITION_METHODS

_COLUMNS = {
    "log_z": "log Z",
    "free_energy": "free energy",
    "energy": "energy",
    "entropy": "entropy",
}


@click.command(short_help="Find log Z, the free energy and the entropy.")
@config_option
@options.model_options
@options.temperature_options
@click.option(
    "--method",
    type=click.Choice(PARTITION_METHODS, case_sensitive=False),
    default="auto",
    help="auto is exact where that is cheap, and otherwise a ladder from beta = 0.",
)
@click.option(
    "--precision",
    type=float,
    help="The error wanted for log Z. By default 0.01, or what a fixed effort gives.",
)
@click.option(
    "--max-sweeps",
    default=MAX_SWEEPS,
    help=f"The cap on a chain's steps, {MAX_SWEEPS:,} by default.",
)
@click.option("--seed", type=int, help="Drawn and printed if left out.")
@options.backend_options
@run_options("A netCDF file for the result, which a stopped run goes on from. None by default.")
def partition(**given: Any) -> None:
    """Find log Z, and the free energy and entropy per spin, with error bars.

    \b
    gpu-ising partition --size 16 --temperature 2.5 --json
    gpu-ising partition --lattice cubic --size 8 --beta 0:0.3:4 --precision 0.02
    """
    from gpu_ising.cli import tables

    if given["temperature"] is None and given["beta"] is None:
        raise InputError("give --temperature or --beta, such as --temperature 2.5")
    call = Invocation(given, None)
    if call.out is None:
        options.refuse("without --out", overwrite=call.overwrite)
    result = gi.partition(call.choice.build(), **given, **call.options())
    if call.dry_run:
        call.print_needs(result)
        return
    points, notes = tables.points(result), result.attrs
    record = {"points": points, "seed": int(notes["seed"]), "backend": notes["backend"] or None}
    axis = "beta" if given["temperature"] is None else "temperature"
    if call.as_json:
        show(render.as_json(record | {"settings": json.loads(notes["settings"])}))
    else:
        show(_table(points, axis, headings(result)))
    for line in tables.shortfalls(result):
        say(line)
    call.say_written(result)


def _table(points: list[render.Row], axis: str, titles: dict[str, str]) -> str:
    columns = {axis: render.AXES[axis], **_COLUMNS, "method": "method"}
    formats: dict[str, render.Format] = {
        **dict.fromkeys(_COLUMNS, "z.12g"),
        "log_z": lambda row: (
            render.cell(row, "log_z", "z.12g") if row["converged"] else "not converged"
        ),
        "method": lambda row: f"exact ({row['solution']})" if row["solution"] else row["method"],
    }
    return "\n\n".join(
        "\n".join([titles[model], *render.table(group, columns, **formats)])
        for model, group in groupby(points, lambda point: point["model"])
    )
