"""The `gpu-ising` command. Commands import NumPy only when they run, so `--help` is quick."""

import click

from gpu_ising import __version__
from gpu_ising.cli.analyze import analyze
from gpu_ising.cli.bench import bench
from gpu_ising.cli.correlate import correlate
from gpu_ising.cli.ground_state import ground_state
from gpu_ising.cli.info import info
from gpu_ising.cli.mixing import mixing
from gpu_ising.cli.partition import partition
from gpu_ising.cli.plot import plot
from gpu_ising.cli.sample import sample
from gpu_ising.cli.status import status
from gpu_ising.cli.sweep import sweep
from gpu_ising.cli.typed import MainGroup


@click.group(
    cls=MainGroup,
    commands=[
        *(sweep, analyze, status, sample, partition, ground_state),
        *(mixing, plot, correlate, info, bench),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gpu-ising")
def main() -> None:
    """A fast Ising sampler for GPUs and CPUs, with error bars that can be trusted."""
