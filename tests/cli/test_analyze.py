"""`analyze`, the kinds of `plot`, and a search from the command line."""

from pathlib import Path

import pytest

import gpu_ising as gi
from tests.cli.test_sweep import files, strict_json
from tests.exact_values import TC

SEARCH = "sweep --size 4,8,16 --max-sweeps 1500 --threads 1"


def test_a_search_is_printed_resumed_repeated_and_drawn(cli):
    assert strict_json(cli(f"{SEARCH} --dry-run --json").stdout)["n_points"] > 20
    assert cli(f"{SEARCH} --seed 1 --max-time 1e-9").exit_code == 75
    assert cli("plot sweep.nc --out early.svg").exit_code == 0
    swept = strict_json(cli(f"{SEARCH} --json").stdout)
    assert files() == ["early.svg", "sweep.nc"]
    critical = swept["critical"]
    assert abs(critical["temperature"] - TC) < 3 * critical["temperature_error"]

    analysed = strict_json(cli("analyze sweep.nc --json --plot both.pdf").stdout)
    assert (analysed["critical"], analysed["points"]) == (critical, swept["points"])
    assert len(analysed["curves"][0]["binder_error"]) > 20
    text = cli("analyze sweep.nc").stdout
    assert gi.analysis.format_estimate(critical["nu"], critical["nu_error"]) in text

    Path("run.toml").write_text(cli("sweep --print-config sweep.nc").stdout)
    assert cli("sweep --config run.toml --no-save").stdout.endswith(text)
    for kind in ("crossings", "collapse", "series", "autocorrelation"):
        cli(f"plot sweep.nc --kind {kind}")
        assert Path(f"sweep-{kind}.png").read_bytes().startswith(b"\x89PNG")


def test_without_a_crossing_there_is_no_number(cli):
    swept = cli("sweep --size 4,6,8 --temperature 3.5,4 --sweeps 1000 --seed 1 --out hot.nc")
    assert "No crossing" in swept.stdout.splitlines()[-1]
    analysed = strict_json(cli("analyze hot.nc --json").stdout)
    assert analysed["critical"] is None
    assert "No crossing" in analysed["reason"]
    for line, named in [
        ("plot hot.nc --kind collapse", "No crossing"),
        ("plot hot.nc --size 4", "--size does not apply"),
        ("plot hot.nc --kind series --temperature 2", "must pick"),
        ("analyze hot.nc gone.nc", "gone.nc"),
    ]:
        run = cli(line)
        assert (run.exit_code, named in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "leading", "cumulant", "further", "panel"),
    [
        ("--coupling -1", "staggered |m|", "Binder", "xi", "staggered_magnetization"),
        ("--disorder pm", "suscept. of q", "<q^4>/<q^2>^2", "lowest total", "overlap"),
    ],
)
def test_the_models_own_order_parameter_leads(cli, options, leading, cumulant, further, panel):
    table = cli(f"sweep --size 4 --temperature 2 --sweeps 900 --seed 1 --out a.nc {options}").stdout
    assert leading in table.splitlines()[1]
    assert cumulant in table.splitlines()[1]
    assert further in table
    assert "Binder" not in table.replace(cumulant, "", 1)
    panels = [one.get_label() for one in gi.plot("a.nc").axes]
    assert panels[0] == panel
    assert "binder" not in panels
