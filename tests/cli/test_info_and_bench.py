import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from gpu_ising.backends import select_backend
from gpu_ising.cli import main
from gpu_ising.samplers import self_check, timing
from tests import strict_cupy


def invoke(*arguments):
    return CliRunner().invoke(main, arguments)


def test_info_says_what_works_and_why_not():
    report = json.loads(invoke("info", "--json").stdout)
    assert report["backends"]["numpy"]["available"]
    assert report["backends"][report["auto"]]["available"]
    text = invoke("info").stdout
    assert "chosen by auto" in text
    cuda = report["backends"]["cuda"]
    assert cuda["available"] or cuda["detail"] in text


def test_bench_times_both_algorithms():
    report = json.loads(invoke("bench", "--size", "32", "--backend", "cpu", "--json").stdout)
    cases = [(case["algorithm"], case["size"]) for case in report["cases"]]
    assert cases == [("glauber", 32), ("swendsen-wang", 32)]
    assert all(case["spins_per_ns"] > 0 for case in report["cases"])


def test_info_says_how_auto_shares_the_work(workstation):
    workstation()
    lines = invoke("info").stdout.splitlines()
    assert lines[1].startswith("cuda   auto: large work no GPU, 4 GiB")
    assert lines[2].startswith("cpu    auto: small work")


def test_bench_checks_a_gpu_first_and_times_only_finished_work(workstation, monkeypatch):
    machine = workstation()

    def one_trial(run):
        run(2)
        assert machine.queued == 0
        return 1.0

    monkeypatch.setattr(timing, "best_seconds", one_trial)
    result = invoke("bench", "--size", "32", "--json")
    assert result.exit_code == 0, result.exception
    assert "give the same bits as NumPy" in result.stderr
    assert json.loads(result.stdout)["checked"] == list(self_check.TRIALS)


@pytest.mark.parametrize("name", [name for name in self_check.TRIALS if "clusters" in name])
def test_the_check_gives_a_chain_of_clusters_several_blocks(workstation, monkeypatch, name):
    machine = workstation(launches=[])
    monkeypatch.setattr(self_check, "TRIALS", {name: self_check.TRIALS[name]})
    self_check.check_kernels(select_backend("cuda"))
    launches = Counter(machine.launches)
    repeated = [blocks for (_, blocks), count in launches.items() if count > 1]
    assert max(repeated) >= 2 * self_check.REPLICAS


@pytest.mark.parametrize(
    ("file", "purpose", "caught_by"),
    [
        ("packed", "BONDS", "bit-packed clusters"),
        ("packed", "SWAPS", "bit-packed tempering"),
        ("general", "GLAUBER", "general heat-bath"),
        ("realisations", "FLIPS", "batches of realisations"),
        ("annealing.cu", "ANNEALING", "annealing"),
    ],
)
def test_bench_catches_a_wrong_kernel(workstation, monkeypatch, file, purpose, caught_by):
    """The planted kernels are good samplers, but draw one kind of random numbers elsewhere."""
    workstation()
    build = strict_cupy.RawModule

    def planted(code, options):
        if f'#line 1 "{file}' in code:
            code = code.replace(f"#define PURPOSE_{purpose} ", f"#define PURPOSE_{purpose} 1 ^ ")
        return build(code=code, options=options)

    monkeypatch.setattr(strict_cupy, "RawModule", planted)
    kind = caught_by.split()[-1]
    trials = {name: trial for name, trial in self_check.TRIALS.items() if kind in name}
    monkeypatch.setattr(self_check, "TRIALS", trials)
    result = invoke("bench", "--size", "32")
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"gives other bits than NumPy in: {caught_by}. " in result.stderr.splitlines()[-1]


def test_bench_refuses_too_large_a_lattice_in_one_line():
    result = invoke("bench", "--size", "500000", "--replicas", "1000")
    assert result.exit_code == 2
    assert result.stderr.splitlines()[-1].startswith("Error: not enough memory")


def test_gpu_check_fails_without_a_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = Path(__file__).parents[2] / "scripts" / "gpu_check"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("gpu_check needs a GPU")
