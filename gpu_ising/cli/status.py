"""`gpu-ising status`."""

import time
from typing import Any

import click

import gpu_ising as gi
from gpu_ising.cli import render
from gpu_ising.cli.headings import heading
from gpu_ising.cli.messages import show


@click.command(short_help="Show how far a run is.")
@click.argument("result")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
def status(result: str, as_json: bool) -> None:
    """Show how far a run is, as of its last checkpoint. RESULT is its --out."""
    found = gi.status(result)
    show(render.as_json(found) if as_json else _as_text(found))


def _as_text(found: dict[str, Any]) -> str:
    from gpu_ising.notation import format_seconds
    from gpu_ising.runs.needs import TimeLeft

    saved = f"saved {format_seconds(max(1, time.time() - found['saved_at']))} ago"
    named = (f"{name} {found[name]}" for name in ("command", "backend", "seed") if name in found)
    lines = [
        f"{found['file']}: {found['state']}, {found['finished']} of {found['points']} points done",
        ", ".join([saved, *named]),
    ]
    if left := found["time_left"]:
        lines[0] += f", {TimeLeft(**left).after(0)} left"
    if "representation" in found:
        lines.append(f"{found['draws']:,} draws of {found['representation']} at each temperature")
    if found.get("activity"):
        lines.append(found["activity"])
    if "models" in found:
        rows = [["model", "points", "finished", "converged", "steps of the rest"]]
        for model in found["models"]:
            span = " to ".join(dict.fromkeys(f"{n:,}" for n in model["steps_of_unfinished"] or ()))
            counts = [str(model[name]) for name in ("points", "finished", "converged")]
            rows.append([heading(model["model"], model["settings"]), *counts, span or "-"])
        lines += ["", *render.aligned(rows)]
    if found["state"] == "stopped":
        lines += ["", found.get("failure") or "Run the same command again to go on."]
    return "\n".join(lines)
