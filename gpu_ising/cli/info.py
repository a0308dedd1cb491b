"""`gpu-ising info`."""

import json
import platform

import click

from gpu_ising import __version__
from gpu_ising.errors import BackendError
from gpu_ising.names import BACKENDS


@click.command(short_help="List the backends and their devices.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def info(as_json: bool) -> None:
    """List the backends, their devices, and why one is unavailable."""
    from gpu_ising.backends import open_backend

    backends = {}
    for name in BACKENDS[1:]:
        try:
            backend = open_backend(name)
            detail = f"{backend.describe()}, {backend.free_memory() / 1e9:.1f} GB free"
            backends[name] = {"available": True, "detail": detail}
        except BackendError as error:
            backends[name] = {"available": False, "detail": str(error)}
    chosen = next(name for name, found in backends.items() if found["available"])
    roles = {chosen: "chosen by auto"}
    if chosen == "cuda" and backends["cpu"]["available"]:
        roles = {"cuda": "auto: large work", "cpu": "auto: small work"}

    if as_json:
        click.echo(json.dumps({"version": __version__, "auto": chosen, "backends": backends}))
        return
    click.echo(f"gpu-ising {__version__}, Python {platform.python_version()}")
    for name, found in backends.items():
        state = roles.get(name, "available" if found["available"] else "unavailable")
        click.echo(f"{name:6} {state:16} {found['detail']}")
