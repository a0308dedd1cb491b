"""Thousands of realisations of the disorder, in batches."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gpu_ising as gi
from gpu_ising.engines.realisations.engine import SWEEPS
from gpu_ising.samplers.ladder import build_ladder
from scripts.benchmarks.measuring import group, timed, verdict

TEMPERATURES = np.linspace(1.1, 1.6, 6)
# At T = 1.1 and L = 4, 6, 8, from the validation data of peapods; and Tc, from arXiv:1310.2910.
_LENGTHS = (0.6205, 0.0038), (0.6362, 0.0033), (0.6446, 0.0035)
_RATIOS = (1.492, 0.006), (1.486, 0.005), (1.486, 0.005)
_TC = 1.1019, 0.0029


@group
def realisations():
    """Whole sweeps on one thread: drawing the disorder, swaps, measurements and the analysis."""
    for disorder, count, steps, target in ("pm", 4096, 1024, 25), ("gaussian", 512, 256, 500):
        model = gi.lattice("cubic", 8, disorder=disorder)
        options = {"seed": 1, "backend": "cpu", "threads": 1}
        gi.sweep(model, TEMPERATURES, realisations=512, sweeps=1, **options)  # compiles
        began = time.process_time()
        gi.sweep(model, TEMPERATURES, realisations=count, sweeps=steps, **options)
        chains = 4 * count * len(build_ladder(model, 1 / TEMPERATURES).betas)
        each = 1e12 * (time.process_time() - began) / (chains * model.n_sites * SWEEPS * steps)
        case = f"{model.name}, {disorder}, {count:,} realisations"
        yield case, f"{each:.3g} ps an update", "", verdict(f"{target} ps", each <= target)


def _study(temperatures, folder):
    command = "sweep --lattice cubic --size 4,6,8 --disorder pm --realisations 4096 --seed 1"
    out = Path(folder, f"{temperatures}.nc")
    arguments = [*command.split(), "--temperature", temperatures, "--out", out]
    return timed([sys.executable, "-m", "gpu_ising", *arguments])[0], out


def _misses(values, errors, known):
    known, spread = np.transpose(known)
    return abs(np.asarray(values) - known) / np.hypot(errors, spread)


@group
def glass():
    """The cubic glass from the command line, on all cores."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, out = _study("1.1:1.6:6", folder)
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        disk = out.stat().st_size / 1e6
        figures = f"{seconds:.0f} s, {memory:.0f} MB of memory, a file of {disk:.0f} MB"
        is_met = seconds <= 300 and memory <= 1000 and disk <= 200
        yield "L = 4, 6, 8, T = 1.1 to 1.6", figures, "", verdict("300 s, 1 GB, 200 MB", is_met)
        seconds, out = _study("0.9:1.6:8", folder)
        result = gi.load(out)
    at = result.sel(temperature=1.1)
    for name, known, unit in (
        ("glass_correlation_length", _LENGTHS, at["size"]),
        ("moment_ratio", _RATIOS, 1),
    ):
        values, errors = ((at[name + end] / unit).values for end in ("", "_error"))
        figures = ", ".join(map(gi.analysis.format_estimate, values, errors))
        worst = _misses(values, errors, known).max()
        yield f"{name}, T = 1.1", figures, "", verdict(f"three errors ({worst:.1f})", worst < 3)
    tc, nu = (
        gi.analysis.Estimate(result.attrs[n], result.attrs[f"{n}_error"]) for n in ("tc", "nu")
    )
    miss = _misses(*tc, _TC)
    figures = f"{seconds:.0f} s, Tc {tc}, nu {nu}"
    yield "T = 0.9 to 1.6", figures, "", verdict(f"three errors ({miss:.1f})", miss < 3)
