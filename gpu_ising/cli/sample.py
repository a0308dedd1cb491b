"""`gpu-ising sample`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import gpu_ising as gi
from gpu_ising import names
from gpu_ising.cli import options, render
from gpu_ising.cli.headings import heading
from gpu_ising.cli.messages import show
from gpu_ising.cli.running import Invocation, config_option, run_options
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import MAX_SWEEPS
from gpu_ising.jobs.sample import settings as defaults
from gpu_ising.storage.outputs import Output

if TYPE_CHECKING:
    import xarray as xr


@click.command(short_help="Draw configurations, or follow a quench, and picture them.")
@config_option
@options.model_options
@options.temperature_options
@click.option(
    "--draws",
    type=int,
    help=f"Configurations at each temperature: up to {defaults.DRAWS} by default, 1 in dynamics.",
)
@click.option(
    "--representation",
    type=click.Choice(names.REPRESENTATIONS, case_sensitive=False),
    default="spins",
    help="What to draw: spins (the default), random clusters or even subgraphs.",
)
@click.option("--perfect", is_flag=True, help="Exact draws, by coupling from the past.")
@click.option("--burn-in", type=int, help="Steps before the first draw; found by default.")
@click.option("--thinning", type=int, help="Steps between a chain's draws; found by default.")
@click.option(
    "--max-sweeps",
    type=int,
    help=f"The cap on steps to find them, {MAX_SWEEPS:,} by default, or on a perfect draw's.",
)
@click.option("--quench", is_flag=True, help="Follow heat-bath dynamics from random spins.")
@click.option("--schedule", metavar="LIST", help="The same, through temperatures such as 4:1:100.")
@click.option(
    "--field-schedule", metavar="LIST", help="The same, through fields such as 1:-1:50,-1:1:50."
)
@click.option(
    "--sweeps", type=int, help=f"Steps of the dynamics, {defaults.DYNAMICS_SWEEPS:,} by default."
)
@options.sampler_options
@click.option("--replicas", type=int, help="Chains side by side; chosen to fit by default.")
@click.option(
    "--store",
    type=click.Choice(names.STORES, case_sensitive=False),
    default="int8",
    help="A byte a spin or edge (the default), a bit, or nothing.",
)
@click.option("--snapshot", metavar="FILE", help="Draw configurations as .png, .pdf or .svg.")
@click.option("--animation", metavar="FILE", help="Draw them as a .gif.")
@click.option(
    "--show",
    type=click.Choice(names.SHOWN, case_sensitive=False),
    default="spins",
    help="What pictures show: spins (the default), clusters, or one draw in all three forms.",
)
@click.option(
    "--frames", type=int, help=f"Pictures to keep, {defaults.ANIMATION_FRAMES} for an animation."
)
@click.option(
    "--plot",
    metavar="FILE",
    help="Draw energy and magnetisation against time, or a hysteresis loop.",
)
@run_options("A .nc or .npy file; a new sample.nc by default.")
def sample(snapshot: str | None, animation: str | None, plot: str | None, **given: Any) -> None:
    """Draw configurations, or follow a quench or a schedule, and picture them.

    Draws are equilibrated and practically independent. Without --out, sample.nc and sample.png
    are written. After an interruption, the same command goes on where it stopped, and with
    more --draws it extends a finished --out file.

    \b
    gpu-ising sample --size 512 --temperature tc
    gpu-ising sample --size 16 --temperature 2:3:11 --draws 10000 --out train.npy
    gpu-ising sample --size 256 --temperature 1.5 --quench --animation quench.gif
    gpu-ising sample --size 16 --temperature tc --perfect --representation subgraphs
    """
    call = Invocation(given, Path("sample.nc"))
    if given["show"] == "representations":
        options.refuse("with --show representations", animation=animation)
    if given["frames"] == 0:
        options.refuse("with --frames 0", snapshot=snapshot, animation=animation)
    elif animation and given["frames"] is None:
        given["frames"] = defaults.ANIMATION_FRAMES
    model = call.choice.build_one("sample")
    if snapshot:
        from gpu_ising.samplers.images import view_of

        view_of(model)
    course = "time_series" if given["field_schedule"] is None else "hysteresis"
    figures = _figures(call, {"snapshots": snapshot, "animate": animation, course: plot})
    with gi.sample(model, **given, **call.options()) as data:
        if call.dry_run:
            call.print_needs(data)
            return
        path, is_new = data.encoding["file"], data.encoding["written"]
        unasked = call.out is None and not (figures or call.as_json)
        if unasked and course == "hysteresis":
            figures[course] = Output.first_free(path.with_suffix(".png"))
        elif "picture" in data and (
            unasked or ("picture_clusters" in data and is_new and not snapshot)
        ):
            figures["snapshots"] = Output.first_free(path.with_suffix(".png"))
        drawn = [_draw(data, *figure) for figure in figures.items()]
        beside = [path.with_suffix(".meta.nc")] if "npy_dimensions" in data.attrs else []
        summary = _summary(data, [path, *beside, *drawn])
    columns = {name: name for name in summary["points"][0] if name != "beta"}
    formats = dict.fromkeys(columns, ".5g") | {"tau": ".2g", "burn_in": "", "thinning": ""}
    lines = [
        heading(model.name, model.settings()),
        *render.table(summary["points"], columns, **formats),
    ]
    show(render.as_json(summary) if call.as_json else "\n".join(lines))
    call.say_written(data, [*(beside if is_new else []), *drawn])


def _figures(call: Invocation, asked: dict[str, str | None]) -> dict[str, Output]:
    """A checked place for each figure, by the name of the function that draws it."""
    figures: dict[str, Output] = {}
    for name, path in asked.items():
        if path is None:
            continue
        if name == "animate" and Path(path).suffix.lower() != ".gif":
            raise InputError(f"the animation '{path}' must end in .gif")
        figure = call.figure(path, is_animation=name == "animate")
        if any(figure.path.resolve() == other.path.resolve() for other in figures.values()):
            raise InputError(f"two figures cannot both be written to '{path}'")
        figures[name] = figure
    return figures


def _draw(data: "xr.Dataset", name: str, output: Output) -> Path:
    from gpu_ising import plots

    if name == "snapshots" and "picture_clusters" in data:
        name = "representations"
    if name == "animate":
        return output.write(lambda draft: plots.animate(data, draft))
    return output.write(lambda draft: plots.save(getattr(plots, name)(data), draft))


def _summary(data: "xr.Dataset", written: list[Path]) -> dict[str, Any]:
    settings = json.loads(data.attrs["settings"])
    points = []
    for index in range(data.sizes["temperature"]):
        point = data.isel(temperature=index)
        if "step" in point.dims:
            last = point.isel(step=-1)
            values = {f"final_{n}": last[n].mean().item() for n in ("energy", "magnetization")}
        elif settings["perfect"]:
            values = {"mean_energy": point["energy"].mean().item()}
        else:
            values = {name: point[name].values.item() for name in ("burn_in", "thinning", "tau")}
        points.append({name: point[name].item() for name in ("temperature", "beta")} | values)
    return {
        **{name: data.attrs[name] for name in ("kind", "model", "algorithm", "representation")},
        **{name: settings[name] for name in ("seed", "draws", "replicas", "sweeps")},
        "points": points,
        "files": [str(path) for path in written],
    }
