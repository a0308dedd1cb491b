"""`gpu-ising ground-state`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import gpu_ising as gi
from gpu_ising.cli import options, render
from gpu_ising.cli.running import Invocation, config_option, run_options
from gpu_ising.errors import Interrupted
from gpu_ising.jobs.defaults import SEARCH_REPEATS, SEARCH_SECONDS

if TYPE_CHECKING:
    import xarray as xr

_MOST_SPINS_SHOWN = 256
_STOPS = {
    "target": "at --target",
    "repeats": "once the best had been found often enough",
    "max_searches": "at --max-searches",
    "max_time": "at --max-time",
    "interrupted": "early",
}


@click.command("ground-state", short_help="Search for the lowest state, best cut or QUBO optimum.")
@config_option
@options.model_options
@click.option("--target", type=float, help="Stop at this cut, QUBO value or total energy.")
@click.option(
    "--repeats",
    type=int,
    help=f"Stop once the best has been found so often. Without a target that is {SEARCH_REPEATS} "
    "times by default: fewer for a large model, and more where searches miss it.",
)
@click.option(
    "--max-searches",
    type=int,
    help="Stop after so many searches. Unlike --max-time, this repeats on any machine.",
)
@click.option("--seed", type=int, help="Drawn, printed and stored if left out.")
@options.backend_options
@run_options(
    "A netCDF file, from which a later run searches on; a new ground-state.nc by default.",
    f"Stop with the best so far after 90, 45m or 2:00:00; {SEARCH_SECONDS} s by default.",
)
def ground_state(**given: Any) -> None:
    """Search for the lowest state: the largest cut, or the best value of a QUBO.

    Independent annealing searches run until one of the limits below. The answer is the best state
    found, and no proof that there is none better.

    \b
    gpu-ising ground-state --lattice cubic --size 8 --disorder gaussian
    gpu-ising ground-state --graph G22 --convention maxcut --target 13359 --json
    """
    call = Invocation(given, Path("ground-state.nc"))
    model, show = call.choice.build_one("ground-state"), _as_json if call.as_json else _as_text
    try:
        result = gi.ground_state(model, **given, **call.options())
    except Interrupted as interrupt:
        if interrupt.result is not None:
            click.echo(show(interrupt.result, model, given["target"]))
        raise
    if call.dry_run:
        call.print_needs(result)
        return
    click.echo(show(result, model, given["target"]))
    call.say_written(result)


def _reaches(result: "xr.Dataset", model: "gi.Model", target: float) -> bool:
    """The `stop` does not tell, if the model was solved at once."""
    from gpu_ising.jobs.ground_state import reaches

    return reaches(model, result["objective"].item(), target)


def _as_json(result: "xr.Dataset", model: "gi.Model", target: float | None) -> str:
    record = {name: result.attrs[name] for name in ("model", "sense", "stop", "backend")}
    reached = None if target is None else _reaches(result, model, target)
    record |= {"seed": int(result.attrs["seed"]), "target": target, "target_reached": reached}
    record |= {str(name): result[name].values for name in result.data_vars if name != "spins"}
    file = result.encoding.get("file")
    nodes = result["site"].values if "site" in result.coords else model.labels
    spins = {"nodes": nodes, "spins": result["spins"].values}
    return render.as_json(record | {"file": file and str(file)} | spins)


def _as_text(result: "xr.Dataset", model: "gi.Model", target: float | None) -> str:
    stop, energy = result.attrs["stop"], result["energy"].item()
    rows = {"energy": f"{energy:z.12g} ({energy / model.n_sites:z.8g} a spin)"}
    if name := model.objective_name:
        rows = {name: f"{result['objective'].item():z.15g}"} | rows
    if stop == "solved":
        rows["found"] = "at once, since this model needs no search"
    else:
        times, searches, first = (result[n].item() for n in ("times_found", "searches", "found_in"))
        rows["found"] = f"in {times:,} of {searches:,} searches, first in number {first:,}"
        rows["stopped"] = _STOPS[stop]
    if target is not None:
        bound = "at most" if result.attrs["sense"] == "min" else "at least"
        reached = "reached" if _reaches(result, model, target) else "not reached"
        rows["target"] = f"{name or 'energy'} of {bound} {target:.15g}: {reached}"
    if model.n_sites <= _MOST_SPINS_SHOWN:
        spins = result["spins"].values.ravel()
        if model.labels is None:
            rows["spins"] = "".join("+" if spin > 0 else "-" for spin in spins)
        else:
            for name, spin in ("up", 1), ("down", -1):
                rows[name] = " ".join(map(str, model.labels[spins == spin])) or "(none)"
    lines = [result.attrs["model"]]
    for name, text in rows.items():
        wrapped = textwrap.wrap(text, 80, break_on_hyphens=False)
        lines.append(f"{name:12}" + f"\n{'':12}".join(wrapped))
    if stop != "solved":
        lines.append("This is the best state found, and no proof that there is none better.")
    return "\n".join(lines)
