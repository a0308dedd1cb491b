"""The command as a real process."""

import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import gpu_ising as gi
from gpu_ising.cli import main


def test_help_imports_no_heavy_library():
    script = (
        "import sys\n"
        "from gpu_ising.cli import main\n"
        "for command in [[], *([name] for name in main.commands)]:\n"
        "    main([*command, '--help'], standalone_mode=False)\n"
        "print(sorted({'numpy', 'xarray', 'matplotlib', 'rich'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.count("Usage:") == 1 + len(main.commands)
    assert output.endswith("[]\n")


@pytest.mark.parametrize("group", [[], ["mixing"]])
def test_help_cuts_no_summary_of_a_command_short(group):
    text = CliRunner().invoke(main, [*group, "--help"], terminal_width=78).output
    assert "..." not in text.partition("Commands:")[2]
    assert "Commands:" in text


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_ends_a_long_point_with_one_line_and_keeps_the_rest(tmp_path, number):
    line = "-m gpu_ising sweep --size 4,4096 --temperature tc --seed 1 --out run.nc --threads 1"
    with subprocess.Popen(
        [sys.executable, *line.split(), "--quiet", "--backend", "cpu"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while len(list(tmp_path.glob("*/*.f64"))) < 2:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            process.send_signal(number)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert errors == (
        "Interrupted: 1 of 2 points have a result; the same command again goes on with 'run.nc'\n"
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.nc", "run.nc.checkpoint"]
    kept = gi.load(tmp_path / "run.nc")
    assert kept.converged.values.ravel().tolist() == [True, False]
    assert gi.series(kept, size=4096).sizes["step"] > 0
