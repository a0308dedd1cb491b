"""Where the rungs of a tempering ladder stand, and ladders that the user gives."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.cli.sweep import sweep as sweep_command
from gpu_ising.samplers import ladder
from gpu_ising.samplers.ladder import build_ladder
from gpu_ising.theory import enumerate_model
from tests.samplers.test_jumps import clique

SMALL = gi.lattice("square", 4, disorder="pm", disorder_seed=1)
GLASS = gi.lattice("square", 16, disorder="pm")
SEEDED = {"seed": 1, "threads": 1}


def hottest(model):
    return 1 / build_ladder(model, np.array([1.0])).betas[0]


@pytest.mark.parametrize(
    ("model", "tanh"),
    [
        (gi.lattice("cubic", 12, disorder="pm"), 5**-0.5),
        (GLASS, 3**-0.5),
        (gi.lattice("square", 16, disorder="pm:0.1"), 1 / (3 * 0.8)),
        (gi.lattice("cubic", 8, random_field="gaussian:2"), 1 / 5),
    ],
)
def test_a_disordered_lattice_is_heated_to_its_bethe_temperature(model, tanh):
    assert hottest(model) == pytest.approx(1 / np.arctanh(tanh), rel=0.01)


def test_a_graph_is_heated_until_what_is_planted_in_it_melts():
    glass = [(*ends, j) for ends, j in zip(GLASS.edges(), GLASS.couplings(), strict=True)]
    signs = np.random.default_rng(0).choice([-1, 1], 256)
    planted = [(a, b, signs[a] * signs[b]) for a, b, _ in clique(range(0, 256, 21), 1)]
    assert hottest(gi.graph(glass)) == pytest.approx(2, rel=0.01)
    assert hottest(gi.graph(glass + planted)) > 1 / np.arctanh(1 / 11)


@pytest.mark.parametrize("disorder", ["pm", "pm:0.1"])
def test_every_gap_is_crossed_and_few_too_easily(disorder):
    sampler = gi.Sampler(gi.lattice("square", 16, disorder=disorder), 0.3, replicas=2, **SEEDED)
    sampler.step(2000)
    rates = sampler.ladder_swap_rates[1:]
    assert rates.min() > 0.25
    assert np.median(rates) < 0.65


def test_a_far_hotter_temperature_does_not_stop_round_trips():
    sampler = gi.Sampler(GLASS, [1, np.inf], replicas=2, **SEEDED)
    sampler.step(500)
    assert sampler.ladder_swap_rates[1] == 0
    assert sampler.round_trips.min() > 10


def test_a_stored_ladder_with_more_rungs_goes_on(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ladder, "_lean_scales", ladder._cautious_scales)
        stored = gi.Sampler(GLASS, [0.5, 1], replicas=2, **SEEDED)
    stored.step(500)
    sampler = gi.Sampler(GLASS, [0.5, 1], replicas=2, **SEEDED)
    sampler.restore(stored.state())
    assert len(sampler.ladder) < len(stored.ladder)
    assert np.array_equal(sampler.spins(), stored.spins())
    assert sampler.round_trips.tolist() == stored.round_trips.tolist() != [0, 0]
    with pytest.raises(gi.InputError, match="belongs to another"):
        gi.Sampler(GLASS, 0.5, replicas=2, **SEEDED).restore(stored.state())


@given(*[st.lists(st.floats(0.01, 100), min_size=1, max_size=6, unique=True)] * 2)
def test_given_rungs_take_the_place_of_the_hidden_ones(betas, own):
    assert build_ladder(GLASS, np.array(betas), tuple(own)).betas.tolist() == sorted({*betas, *own})


@pytest.mark.parametrize("model", [SMALL, gi.lattice("square", 4)], ids=["glass", "ferromagnet"])
def test_a_sweep_on_a_given_ladder_is_tempered_and_right(model):
    result = gi.sweep(model, 1.6, ladder="2:4:3", **SEEDED).squeeze()
    assert (result.algorithm, result.round_trips >= 10) == ("tempering", True)
    assert abs(result.energy - enumerate_model(model, 1.6).energy) < 4 * result.energy_error


def test_a_sparse_ladder_ends_at_the_first_check_and_names_its_gap():
    result = gi.sweep(GLASS, 0.5, ladder=[0.6, 1.6], **SEEDED).squeeze()
    assert (result.converged, result.steps, np.isnan(result.energy)) == (False, 4096, True)
    assert "too sparse: 0.00% of the swaps between T = 0.6 and 1.6" in result.message.item()


def test_a_gap_that_slows_a_ladder_is_named_too():
    result = gi.sweep(GLASS, 0.5, ladder="0.6,0.7,0.8,1.1,1.6", sweeps=1000, **SEEDED)
    assert "of 10 round trips; the ladder is too sparse" in result.message.item()


def test_a_lone_glass_renews_its_cold_rungs_many_times():
    cold_rungs = build_ladder(GLASS, np.array([2.0])).cold_rungs
    assert gi.sweep(GLASS, 0.5, **SEEDED).round_trips >= 16 * cold_rungs > 64


def test_temperatures_added_to_a_run_need_a_hot_end_of_their_own(tmp_path):
    options = {"ladder": [0.6, 0.7], "sweeps": 64, "out": tmp_path / "run.nc", **SEEDED}
    gi.sweep(GLASS, "0.8:1.6:8", **options)
    result = gi.sweep(GLASS, "0.5,0.8:1.6:8", **options).sel(temperature=0.5)
    assert "too cold to melt" in result.message.item()


def test_a_sampler_warns_of_a_cold_ladder(caplog):
    gi.Sampler(GLASS, 0.3, ladder=0.4)
    assert "too cold to melt" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ladder": "0.4,0.6"}, r"ends at T = 0\.6, too cold .* up to about T = 1\.52"),
        ({"ladder": "1,-2"}, "in `ladder`, temperature must be positive"),
        ({"ladder": []}, "in `ladder`"),
        ({"ladder": "1:2:2000"}, "at most 1,024 rungs"),
        ({"ladder": 2, "algorithm": "glauber"}, "is for tempering"),
        ({"ladder": 2, "temperature": None}, "goes with given temperatures"),
    ],
)
def test_a_ladder_that_cannot_be_used_is_refused(options, cause):
    with pytest.raises(gi.InputError, match=cause):
        gi.sweep(GLASS, **{"temperature": 0.3} | options)


def test_a_run_file_carries_the_ladder_and_another_one_is_another_run(tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(sweep_command, list(map(str, arguments)), catch_exceptions=False)
        return done.stdout

    first, second, config = tmp_path / "first.nc", tmp_path / "second.nc", tmp_path / "run.toml"
    options = [
        "--size",
        "4",
        "--disorder",
        "pm",
        "--temperature",
        "1",
        "--sweeps",
        "50",
        "--ladder",
        "1.9,0.49,inf",
    ]
    run(*options, "--out", first)
    config.write_text(run("--print-config", first))
    run("--config", config, "--out", second)
    assert gi.series(gi.load(second)).energy.equals(gi.series(gi.load(first)).energy)
    assert json.loads(gi.load(second).attrs["settings"])["ladder"] == [0, 1 / 1.9, 1 / 0.49]
    with pytest.raises(gi.InputError, match=r"ladder was .*0\.49"):
        gi.sweep(sizes=4, disorder="pm", temperature=1, sweeps=50, out=first)
