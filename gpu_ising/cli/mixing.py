"""`gpu-ising mixing` and its parts."""

from collections.abc import Callable
from typing import Any

import click

from gpu_ising.cli import options
from gpu_ising.cli.headings import details
from gpu_ising.cli.messages import say, show
from gpu_ising.cli.options import Command, choice, together
from gpu_ising.cli.plot import figure_output
from gpu_ising.cli.typed import TypedGroup
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import MAX_SWEEPS
from gpu_ising.names import EXACT_CHAINS, MEASURED_CHAINS, MIXING_OBSERVABLES, MONOTONE_CHAINS

_cases = together(options.model_options, options.temperature_options)
_eps = click.option(
    "--eps", default=0.25, show_default=True, help="The total-variation distance to reach."
)
_outputs = together(
    click.option("--plot", metavar="FILE", help="Draw the result as .png, .pdf or .svg."),
    options.overwrite_option,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table."),
)
_running = together(
    click.option("--seed", type=int, help="Drawn and printed if left out."),
    options.backend_options,
    click.option("--quiet", is_flag=True, help="Show no progress, only warnings."),
)
_measuring = together(
    click.option("--precision", default=0.05, show_default=True, help="tau's relative error."),
    click.option("--replicas", default=16, show_default=True, help="Independent chains."),
    click.option("--max-sweeps", default=MAX_SWEEPS, show_default=True, help="The cap on steps."),
    _running,
)


def _algorithms(choices: tuple[str, ...], default: str) -> Callable[[Command], Command]:
    text = f"One or more of {', '.join(choices)}."
    return click.option(
        "--algorithm", metavar="LIST", default=default, show_default=True, help=text
    )


@click.group(
    cls=TypedGroup, invoke_without_command=True, short_help="Bound or measure mixing times."
)
@click.pass_context
def mixing(context: click.Context) -> None:
    """How long must a chain run? Bounds, exact times and measurements."""
    if context.invoked_subcommand is None:
        show(context.get_help())


@mixing.command(short_help="The high-temperature bound, for any model.")
@_cases
@_eps
@_outputs
def bound(**given: Any) -> None:
    """The high-temperature bound for any model, or why it does not apply.

    \b
    gpu-ising mixing bound --size 64,1024 --temperature 3:8:11
    """
    _run("bound", **given)


@mixing.command()
@click.option("--size", metavar="LIST", help="Numbers of sites; 16 to 1,024 by default.")
@click.option("--alpha", metavar="LIST", help="Values of n/T; 0.5,1,1.5 by default.")
@_eps
@_outputs
def curie_weiss(**given: Any) -> None:
    """Exact times on the complete graph, beside their bounds.

    \b
    gpu-ising mixing curie-weiss --size 64 --alpha 1.5 --json
    """
    _run("curie_weiss", **given)


@mixing.command()
@_cases
@_algorithms(EXACT_CHAINS, "random-site")
@_eps
@click.option("--gap-only", is_flag=True, help="Leave out t_mix, which takes longer.")
@_outputs
def exact(**given: Any) -> None:
    """The gap and t_mix of any algorithm on a small model.

    \b
    gpu-ising mixing exact --size 3 --open --beta 0.2,0.8 --algorithm huber,glauber
    """
    _run("exact", **given)


@mixing.command(short_help="An upper estimate of a ferromagnet's t_mix.")
@_cases
@together(choice("--algorithm", MONOTONE_CHAINS, "The Markov chain", default="glauber"))
@_eps
@click.option("--confidence", default=0.95, show_default=True, help="That the bound holds.")
@click.option("--pairs", type=int, help="Coupled pairs; 64 by default, or as many as eps needs.")
@click.option("--max-sweeps", type=int, help="The cap on a pair's sweeps; by default, by size.")
@_running
@_outputs
def coalescence(**given: Any) -> None:
    """An upper estimate of a ferromagnet's t_mix, by the monotone coupling.

    \b
    gpu-ising mixing coalescence --size 32,64,128 --temperature 2.6,3
    """
    _run("coalescence", **given)


@mixing.command(short_help="Autocorrelation times against L, and the exponent z.")
@_cases
@_algorithms(MEASURED_CHAINS, "glauber")
@together(choice("--observable", MIXING_OBSERVABLES, "Whose time is fitted", default="slowest"))
@_measuring
@_outputs
def autocorrelation(**given: Any) -> None:
    """Autocorrelation times against L, and the exponent z; by default at Tc.

    \b
    gpu-ising mixing autocorrelation --size 6,8,12,16 --algorithm glauber,wolff
    """
    _run("autocorrelation", **given)


@mixing.command(short_help="Race Huber's chain against three others.")
@_cases
@_measuring
@_outputs
def huber(**given: Any) -> None:
    """Race Huber's chain against Jerrum-Sinclair, Swendsen-Wang and Glauber.

    \b
    gpu-ising mixing huber --size 4,6,8
    """
    _run("huber", **given)


def _run(part: str, plot: str | None, overwrite: bool, as_json: bool, **given: Any) -> None:
    import gpu_ising as gi
    from gpu_ising.cli import mixing_tables
    from gpu_ising.cli.model_choice import ModelChoice

    inputs, ran = [], ""
    if "graph" in given:
        choice = ModelChoice.take(given)
        if choice.size is None and choice.graph is None:
            raise InputError("give a --size, such as 4,6,8, or a --graph")
        given["model"], inputs = choice.build(), choice.inputs
        ran = details(given["model"][0].settings())  # the sizes share their couplings and fields
    figure = figure_output(plot, overwrite, inputs) if plot else None
    if not given.pop("quiet", True):
        given["progress"] = say

    study = getattr(gi.mixing, part)(**{k: v for k, v in given.items() if v is not None})
    show(mixing_tables.as_json(study) if as_json else mixing_tables.as_table(study, ran))
    for line in mixing_tables.notes(study):
        say(line)
    if figure:
        drawn = gi.plots.mixing_times(study)
        say(f"Wrote {figure.write(lambda draft: gi.plots.save(drawn, draft))}")
