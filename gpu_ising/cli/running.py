"""The options that every long job shares, and what a command makes of them."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpu_ising.cli import options, render
from gpu_ising.cli.messages import say, show
from gpu_ising.cli.plot import figure_output
from gpu_ising.cli.run_file import read_run_file
from gpu_ising.errors import InputError
from gpu_ising.storage.outputs import Output, exists

if TYPE_CHECKING:
    import xarray as xr

    from gpu_ising.runs.runner import RunOptions

_PASSED_ON = [
    "backend",
    "threads",
    "devices",
    "workers",
    "scheduler",
    "checkpoint_every",
    "dry_run",
]

config_option = click.option(
    "--config",
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=read_run_file,
    help="A TOML file of these options; the command line wins over it.",
)


def run_options(
    out: str, max_time: str = "Save and stop after 90, 45m or 2:00:00."
) -> Callable[[options.Command], options.Command]:
    """The arguments are the help on --out and --max-time."""
    return options.together(
        click.option("--devices", metavar="LIST", help="The GPUs to use, such as 0,2."),
        click.option("--workers", type=int, help="Run in this many processes on this machine."),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler."),
        click.option("--max-time", metavar="TIME", help=max_time),
        click.option(
            "--checkpoint-every", metavar="TIME", help="A fixed time between checkpoints."
        ),
        click.option("--out", metavar="FILE", help=out),
        options.overwrite_option,
        click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table."),
        click.option("--quiet", is_flag=True, help="Show no progress, only warnings."),
        click.option("--dry-run", is_flag=True, help="Print the time, memory and disk needed."),
    )


class Invocation:
    """Takes the options of `run_options` and the model's out of `given`, and reads the models."""

    def __init__(self, given: dict[str, Any], default: Path | None) -> None:
        self._began = time.monotonic()
        from gpu_ising.cli.model_choice import ModelChoice
        from gpu_ising.notation import parse_duration

        self.out, self.overwrite = given.pop("out"), given.pop("overwrite")
        self.as_json, self.quiet = given.pop("as_json"), given.pop("quiet")
        self._default, self._passed = default, {name: given.pop(name) for name in _PASSED_ON}
        self.dry_run, max_time = self._passed["dry_run"], given.pop("max_time")
        self._seconds = max_time and parse_duration(max_time, "max-time")
        self.choice = ModelChoice.take(given)
        if self.out is not None:
            if Path(self.out).suffix.lower() in {".csv", ".json", ".png", ".pdf", ".svg"}:
                raise InputError(
                    f"--out writes netCDF, not '{self.out}'; see --csv, --json and --plot"
                )
            # Before a large graph is read.
            Output.named(self.out, overwrite=True, inputs=self.choice.inputs)

    def options(self) -> "RunOptions":
        """What to pass to the job's function. The time so far counts against --max-time."""
        from gpu_ising.runs.runner import DefaultName

        left = self._seconds and max(self._began + self._seconds - time.monotonic(), 1e-6)
        passed: Any = self._passed | {
            "out": self._default and DefaultName(self._default) if self.out is None else self.out,
            "overwrite": self.overwrite,
            "max_time": left,
            "progress": not self.quiet,
        }
        return passed  # type: ignore[no-any-return]

    def figure(self, path: str, is_animation: bool = False) -> Output:
        """A run that goes on takes the next free name, since --overwrite would start it afresh."""
        from gpu_ising.runs.runner import unfinished

        target = self._default if self.out is None else Path(self.out).expanduser()
        if target and not self.overwrite and (exists(target) or unfinished(target)):
            path = str(Output.first_free(Path(path).expanduser()).path)
        check = Output.named if is_animation else figure_output
        return check(path, self.overwrite, [*self.choice.inputs, *filter(None, [target])])

    def say_written(self, result: "xr.Dataset", others: Sequence[Path] = ()) -> None:
        files = [result.encoding["file"], *others] if result.encoding["written"] else others
        if files and not self.quiet:
            say(f"Wrote {' and '.join(map(str, files))}")

    def print_needs(self, result: "xr.Dataset") -> None:
        """What a dry run has found."""
        record = dict(result.attrs)
        summary = record.pop("summary")
        show(render.as_json(record) if self.as_json else summary)
