"""`ground_state` against exact answers, and its life as a job."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import dimod
import networkx as nx
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.cli import main
from gpu_ising.engines.annealing.landscape import Landscape
from gpu_ising.jobs import ground_state as job
from gpu_ising.runs import scheduler
from gpu_ising.runs.clock import OutOfTime
from tests import hard_models
from tests.awkward_models import awkward_case
from tests.hard_models import all_states, lowest_energy

search = partial(gi.ground_state, seed=1, threads=1)
GLASS = gi.lattice("cubic", 8, disorder="gaussian")
HARD = {
    "pieces": partial(hard_models.pieces, 100, 8),
    "blocks": partial(hard_models.blocks, 16, 12, 1e3),
    "blocks beyond 32 bits": partial(hard_models.blocks, 16, 5, 1e10),
    "strip": partial(hard_models.strip, 300, 6),
    "hubs": partial(hard_models.hubs, 6, 400),
}


def assert_is_lowest(result, model, lowest):
    assert result["energy"] == gi.Model.objective(model, result["spins"].values)
    assert result["energy"].item() == pytest.approx(lowest, rel=1e-14, abs=0)


@st.composite
def small_models(draw):
    """With parallel edges, isolated nodes, zeros, ties and any mix of scales."""
    n = draw(st.integers(2, 12))
    ends = st.lists(st.integers(0, n - 1), min_size=2, max_size=2, unique=True)
    edges = draw(st.lists(ends, min_size=n, max_size=5 * n))
    sizes = draw(
        st.sampled_from([[1], [0, 1, 2], [0.1, 0.2, 0.3], [1e-6, 1, 1e6], [1e-200, 3e-200]])
    )
    values = st.sampled_from([sign * size for size in sizes for sign in (1, -1)])
    couplings, fields = (draw(st.lists(values, min_size=k, max_size=k)) for k in (len(edges), n))
    network = nx.empty_graph(n, nx.MultiGraph)
    network.add_weighted_edges_from((*pair, j) for pair, j in zip(edges, couplings, strict=True))
    return gi.graph(network, fields=fields if draw(st.booleans()) else 0)


@settings(max_examples=100)
@given(small_models() | st.integers(0, 10**6).map(lambda index: awkward_case(index).model))
def test_small_models_equal_enumeration(model):
    assert_is_lowest(search(model, repeats=3), model, lowest_energy(model))


@pytest.mark.parametrize("name", HARD)
def test_large_models_equal_their_exact_answers(name):
    model, lowest = HARD[name]()
    result = search(model, repeats=4)
    assert_is_lowest(result, model, lowest)
    assert (result.attrs["stop"], result["times_found"]) == ("repeats", 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD)
def test_many_large_models_by_default(name):
    for seed in range(1, 5):
        model, lowest = HARD[name](seed)
        assert_is_lowest(search(model), model, lowest)


def test_single_flips_alone_would_fail(monkeypatch):
    monkeypatch.setattr(Landscape, "of_blocks", lambda *_: None)
    model, lowest = hard_models.blocks(16, 12, 1e3)
    assert search(model, max_searches=2)["energy"] > lowest + 0.1


@pytest.mark.parametrize(
    "model",
    [
        gi.lattice("square", 4, coupling=-1),
        gi.lattice("chain", 9, field=-0.5),
        gi.graph([(0, 1, -1.0), (2, 3, 2.0)], n_nodes=6, fields=[1, -1, 0, -2, -3, 0]),
        gi.lattice("complete", 11, coupling=-1, field=0.3),
        gi.lattice("complete", 12, random_field="gaussian:0.8"),
        gi.graph(nx.balanced_tree(2, 3), fields=np.random.default_rng(1).normal(size=15) / 4),
    ],
    ids=lambda model: model.name,
)
def test_what_needs_no_search_gets_none(model, monkeypatch):
    monkeypatch.setattr(job, "annealer", None)
    assert_is_lowest(result := search(model), model, lowest_energy(model))
    assert result.attrs["stop"] == "solved"


def test_a_vast_complete_graph_lists_no_edges():
    assert search(gi.lattice("complete", 10**6, coupling=-1))["spins"].sum() == 0


def test_the_value_and_the_target_are_in_the_terms_of_the_source():
    weights = np.triu(np.random.default_rng(2).integers(-9, 10, (12, 12))).astype(float)
    bits = (all_states(12) + 1) // 2
    values = np.einsum("si,ij,sj->s", bits, weights, bits)
    bqm = dimod.BQM(weights, "BINARY").relabel_variables({0: ("a", 1), 1: "b"}, inplace=False)
    bqm.offset = 100.5
    for model, best in [
        (gi.graph(nx.petersen_graph(), convention="maxcut"), 12),
        (gi.from_qubo(weights), values.min()),
        (gi.from_qubo(weights).replace(scale=-1), values.max()),
        (gi.graph(bqm), values.min() + 100.5),
    ]:
        result = search(model, target=best)
        assert (result["objective"], result.attrs["stop"]) == (best, "target")
        beyond = best + (0.5 if model.sense == "max" else -0.5)
        assert search(model, target=beyond, max_searches=3).attrs["stop"] == "max_searches"
    by_label = (result["spins"].to_series() + 1) // 2
    assert bqm.energy(by_label.to_dict()) == best


def test_a_changed_model_is_valued_by_its_energy():
    cut = gi.graph(nx.petersen_graph(), convention="maxcut")
    for model in cut.replace(field=0.7), gi.graph(nx.petersen_graph()).replace(scale=-2):
        result = search(model, target=(lowest := lowest_energy(model)))
        assert result["objective"] == result["energy"] == pytest.approx(lowest)
        assert (result.attrs["sense"], result.attrs["stop"]) == ("min", "target")


def test_the_time_limit_keeps_the_finished_stages_of_a_search(monkeypatch):
    advance = job._Searching.advance

    def stopping(work, most):
        if work._annealer.under_way:
            raise OutOfTime
        advance(work, most)

    model = gi.lattice("square", 40, disorder="gaussian")
    pilot, whole = (search(model, max_searches=count)["energy"] for count in (1, 2))
    monkeypatch.setattr(job._Searching, "advance", stopping)
    assert whole < search(model)["energy"] < pilot


def test_no_single_flip_lowers_the_answer():
    model = gi.lattice("complete", 150, disorder="gaussian", field=0.1)
    result = search(model, max_searches=1)
    flipped = result["spins"].values * (1 - 2 * np.eye(150))
    assert model.objective(flipped).min() > result["energy"]


def test_rounding_does_not_keep_equal_states_apart():
    couplings = np.random.default_rng(3).choice([0.1, 0.2, -0.3], 2 * 12**2)
    result = search(gi.graph(gi.lattice("square", 12).edges(), couplings=couplings), repeats=8)
    assert result["searches"] == result["found_in"] + 7


def test_whole_numbers_are_told_apart_however_large():
    model, lowest = hard_models.hubs(3, 200)
    edges = np.vstack((model.edges(), model.n_sites + np.arange(2)))
    model = gi.graph(edges, couplings=np.append(model.couplings(), 2.0**52))
    assert search(model, target=lowest - 2**52, max_searches=30)["energy"] == lowest - 2**52
    assert search(model, target=lowest - 2**52 - 1, max_searches=2).attrs["stop"] != "target"


def test_a_target_allows_for_rounding_and_no_more():
    shifted = gi.from_qubo({(0, 0): 0.004}, offset=1e9)
    assert job.reaches(shifted, 1e9 + 1e-6, 1e9)
    assert not job.reaches(shifted, 1e9 + 0.004, 1e9)
    assert job.reaches(GLASS, np.nextafter(-1e20, 0), -1e20)


def test_a_printed_energy_serves_as_a_target():
    for number in range(4):
        model = gi.lattice("square", 6, disorder="gaussian", disorder_seed=number)
        printed = float(f"{search(model, repeats=3)['energy'].item():.12g}")
        assert search(model, target=printed, max_searches=5).attrs["stop"] == "target"


def test_where_it_runs_changes_nothing(monkeypatch):
    run = partial(gi.ground_state, GLASS, seed=1, max_searches=7)
    result = run(threads=1)
    assert result["found_in"] > 2
    monkeypatch.setattr(scheduler, "_PIECE_SECONDS", 0)
    with ThreadPoolExecutor(3) as executor:
        xr.testing.assert_equal(run(executor=executor), result)
    xr.testing.assert_equal(run(threads=3), result)
    xr.testing.assert_equal(run(max_searches=2, backend="numpy"), run(max_searches=2))


@pytest.mark.slow
def test_worker_processes_change_nothing():
    xr.testing.assert_equal(search(GLASS, workers=2), search(GLASS))


def test_the_time_limit_is_an_end_from_which_a_later_run_goes_on(tmp_path):
    out = tmp_path / "run.nc"
    early = gi.ground_state(GLASS, out=out, max_time=1e-9)
    assert (early.attrs["stop"], gi.status(out)["state"]) == ("max_time", "finished")
    for searches in 3, 6, 6:
        result = gi.ground_state(GLASS, out=out, max_searches=searches)
    assert not result.encoding["written"]
    assert result["energy"] < early["energy"]
    xr.testing.assert_equal(gi.load(out), search(GLASS, seed=early.seed, max_searches=6))
    with pytest.raises(gi.InputError, match="exists, and its realisation was 0"):
        gi.ground_state(GLASS.realisation(1), out=out)
    assert [path.name for path in tmp_path.iterdir()] == ["run.nc"]


def test_a_stored_result_is_not_given_in_the_terms_of_another_source(tmp_path):
    def qubo(names="abc", sign=1, **options):
        return gi.from_qubo(dict.fromkeys(combinations(names, 2), sign), **options)

    search(qubo(), out=(out := tmp_path / "run.nc"))
    assert not search(qubo(), out=out).encoding["written"]
    for other, what in [
        (qubo(offset=10), "objective"),
        (qubo(sign=-1, sense="max"), "objective"),
        (qubo("xyz"), "digest of labels"),
    ]:
        assert other.fingerprint == qubo().fingerprint
        with pytest.raises(gi.InputError, match=f"its {what} was"):
            search(other, out=out)


def test_the_time_limit_keeps_what_a_search_found_out_of_turn(monkeypatch):
    expected, take_output = search(GLASS, max_searches=3), job._Searching.take_output

    def without_the_second(work):
        ended, _ = take_output(work)
        if work._next > 5:
            raise OutOfTime
        return [found for found in ended if found.number != 2], []

    monkeypatch.setattr(job._Searching, "take_output", without_the_second)
    result = search(GLASS)
    assert result.attrs["stop"] == "max_time"
    assert result["energy"].item() == pytest.approx(expected["energy"].item(), rel=0.005)


def test_searches_that_miss_the_best_ask_for_more_repeats(monkeypatch):
    monkeypatch.setattr(job, "SEARCH_REPEATS", 6)
    result = search(GLASS)
    assert (misses := result["searches"] - result["times_found"] - 1) > 0
    assert result["times_found"] == min(6 + 2 * misses, 12)
    assert search(GLASS, repeats=6)["times_found"] == 6
    assert search(gi.lattice("triangular", 3, coupling=-1))["times_found"] == 6


@pytest.fixture
def ctrl_c_in_the_fourth_search(monkeypatch):
    add = job._Tally.add

    def interrupted(tally, ended, **options):
        add(tally, ended, **options)
        if ended and tally.searches == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(job._Tally, "add", interrupted)


@pytest.mark.usefixtures("ctrl_c_in_the_fourth_search")
def test_ctrl_c_keeps_the_best_so_far(tmp_path, monkeypatch):
    for out in None, tmp_path / "run.nc":
        with pytest.raises(gi.Interrupted) as stopped:
            search(GLASS, out=out)
        assert stopped.value.result["searches"] == 3
    assert "of 3 searches" in gi.status(out)["activity"]
    resumed = search(GLASS, out=out, max_searches=6)
    monkeypatch.undo()
    xr.testing.assert_identical(resumed, search(GLASS, max_searches=6))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("G1", {}, "expected a model"),
        (GLASS, {"target": np.nan}, "target"),
        (GLASS, {"repeats": 0}, "repeats must be"),
        (GLASS, {"max_searches": 1.5}, "max_searches must be"),
        (gi.lattice("square", 40_000, disorder="pm"), {}, "at most 268,435,456 sites"),
        (gi.lattice("triangular", 3, coupling=-1e200), {}, "strongest coupling"),
    ],
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises(gi.InputError, match=message):
        search(model, **options)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, f"ground-state {line}", catch_exceptions=False)


def test_the_command_names_the_cut_and_its_sides(cli, tmp_path):
    (tmp_path / "g.csv").write_text("source,target,weight\na,b,2\nb,`out`,3\n`out`,a,4\n")
    line = "--graph g.csv --convention maxcut"
    assert json.loads(cli(f"{line} --dry-run --json").stdout)["sites_searched"] == 0
    rows = dict(row.split(maxsplit=1) for row in cli(line).stdout.splitlines())
    assert (rows["cut"], {rows["up"], rows["down"]}) == ("7", {"a b", "`out`"})
    found = json.loads(cli(f"{line} --json").stdout)
    spins = dict(zip(found["nodes"], found["spins"], strict=True))
    assert (found["objective"], found["energy"], spins["a"] * spins["`out`"]) == (7, -5, -1)
    assert gi.load(found["file"])["spins"].sel(node="a") == spins["a"]


def test_the_command_says_how_it_read_the_target_and_whether_it_is_met(cli, tmp_path):
    (tmp_path / "g.txt").write_text("a b 2\nb c 3\n")
    line = "--graph g.txt --convention maxcut --target"
    assert "cut of at least 5: reached" in cli(f"{line} 5").stdout
    assert "cut of at least 6: not reached" in cli(f"{line} 6").stdout
    assert "energy of at most 6: reached" in cli(f"{line} 6 --field 1").stdout
    assert json.loads(cli(f"{line} 6 --json").stdout)["target_reached"] is False


def test_the_spins_of_a_diluted_lattice_come_with_their_sites(cli):
    found = json.loads(cli("--size 5 --coupling -1 --disorder site:0.8 --json").stdout)
    spins = np.zeros((5, 5))
    spins.flat[found["nodes"]] = found["spins"]
    assert found["energy"] == sum((spins * np.roll(spins, 1, axis)).sum() for axis in (0, 1))


def test_the_command_ends_well_at_its_time_limit(cli):
    line = "--size 20 --disorder gaussian --target -9999 --out run.nc"
    assert json.loads(cli(f"{line} --dry-run --json").stdout)["memory_bytes"] > 0
    done = cli(f"{line} --max-time 1e-9")
    assert done.exit_code == 0
    assert all(words in done.stdout for words in ("--max-time", "not reached", "no proof"))
    assert gi.load("run.nc")["spins"].dims == ("x", "y")


@pytest.mark.usefixtures("ctrl_c_in_the_fourth_search")
def test_an_interrupted_command_prints_its_best(cli):
    done = cli("--size 20 --disorder gaussian --threads 1 --json")
    assert (done.exit_code, json.loads(done.stdout)["stop"]) == (130, "interrupted")
