"""`gpu-ising sweep`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import gpu_ising as gi
from gpu_ising.cli import options
from gpu_ising.cli.messages import OUT_OF_TIME, say, show
from gpu_ising.cli.running import Invocation, config_option, run_options
from gpu_ising.jobs.defaults import MAX_SWEEPS, REPLICAS
from gpu_ising.storage.outputs import Output

if TYPE_CHECKING:
    import xarray as xr

_DEFAULT_FILE = Path("sweep.nc")


def _print_run_file(context: click.Context, _: click.Parameter, result: str | None) -> None:
    if result is not None:
        from gpu_ising.cli.repeat import repeating_run_file

        click.echo(repeating_run_file(result))
        context.exit()


@click.command(short_help="Estimate observables over sizes and temperatures; find Tc.")
@config_option
@click.option(
    "--print-config",
    metavar="RESULT",
    is_eager=True,
    expose_value=False,
    callback=_print_run_file,
    help="Print the TOML file that repeats a stored run, and stop.",
)
@options.model_options
@click.option(
    "--couplings",
    metavar="LIST",
    help="Scan these values of the entries written J in --coupling or --offset, or else of a "
    "factor on all couplings. A range in such an entry scans too, as does a list in --field.",
)
@click.option(
    "--realisations",
    default=1,
    help="Draws of the disorder to average over. From 32 on they run in batches, with no series.",
)
@click.option(
    "--series",
    is_flag=True,
    help="Keep raw series even of 32 realisations or more, which then run one at a time.",
)
@click.option(
    "--order",
    metavar="NAME|k=...",
    default="auto",
    help="The order parameter, in place of the one that is found: "
    "magnetization, staggered, overlap, or a wave vector such as k=1/2,0.",
)
@options.temperature_options
@click.option(
    "--ladder",
    metavar="LIST",
    help="Further temperatures for parallel tempering, in place of those that it would add.",
)
@options.sampler_options
@click.option(
    "--replicas",
    type=int,
    help=f"Chains for each point; by default one for each start, and at least {REPLICAS}.",
)
@click.option("--sweeps", type=int, help="Run this many steps, instead of until convergence.")
@click.option("--burn-in", type=int, help="Steps to run first and leave out; detected by default.")
@click.option(
    "--precision", type=float, help="The relative error wanted for energy and order parameter."
)
@click.option("--tc-precision", type=float, help="Run until the error of Tc is at most this.")
@click.option(
    "--max-sweeps", type=int, help=f"The cap on a point's steps, {MAX_SWEEPS:,} by default."
)
@run_options("The results file, sweep.nc by default. A run that it holds is resumed or extended.")
@click.option("--no-save", is_flag=True, help="Write no results file.")
@click.option("--plot", metavar="FILE", help="Draw a .png, .pdf or .svg figure.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV instead of the table.")
def sweep(no_save: bool, plot: str | None, as_csv: bool, **given: Any) -> None:
    """Estimate observables, with error bars, over sizes, temperatures, and fields or couplings.

    Each point runs until it has converged. Without temperatures, the sweep finds the transition
    itself; three sizes or more give Tc and the exponents. With no options it takes three square
    lattices, and writes sweep.nc and sweep.png. If a run is broken off, the same command goes on.

    \b
    gpu-ising sweep --size 16,32,64,128
    gpu-ising sweep --size 32,64,128 --temperature 2.2:2.35:16 --out run.nc
    gpu-ising sweep --size 32 --temperature 2.5 --field -1:1:21
    gpu-ising sweep --lattice cubic --size 4,6 --disorder pm --realisations 512 --temperature 1,2
    gpu-ising sweep --graph couplings.csv --temperature 1,1.5,2 --json
    """
    call = Invocation(given, None if no_save else _DEFAULT_FILE)
    if call.as_json or call.dry_run:
        options.refuse("with --json" if call.as_json else "with --dry-run", csv=as_csv)
    if no_save:
        every = call.options()["checkpoint_every"]
        options.refuse("with --no-save", out=call.out, checkpoint_every=every)
    if call.out is None and plot is None:
        options.refuse("without --out or --plot", overwrite=call.overwrite)
    figure = None if plot is None or call.dry_run else call.figure(plot)
    choice = call.choice
    paths = {option: str(file.resolve()) for option, file in choice.files.items()}
    result = gi.sweep(
        **choice.arguments(),
        sources=asdict(choice) | paths if paths else None,
        **given,
        **call.options(),
    )
    if call.dry_run:
        call.print_needs(result)
        return
    path = result.encoding["file"]
    _print(result, path, call.as_json, as_csv)
    if not result.attrs["finished"]:
        from gpu_ising.jobs.sweep.result import how_far

        say(f"Stopped at --max-time: {how_far(result, path)}")
        raise click.exceptions.Exit(OUT_OF_TIME)
    if result.encoding["written"] and not (figure or call.out or call.as_json or as_csv):
        figure = Output.first_free(path.with_suffix(".png"))
    drawn = [figure.write(lambda draft: gi.plots.save(gi.plot(result), draft))] if figure else []
    call.say_written(result, drawn)


def _print(result: "xr.Dataset", path: Path | None, as_json: bool, as_csv: bool) -> None:
    from gpu_ising.cli import findings, tables

    if as_json:
        show(tables.as_json(result, str(path) if path else None))
    else:
        show(tables.as_csv(result) if as_csv else tables.as_table(result))
    if "analysis" in result.attrs and not (as_json or as_csv):
        show("\n" + findings.as_text(json.loads(result.attrs["analysis"])))
    for line in tables.shortfalls(result):
        say(line)
