"""Sweeps of the models that run on the general engine."""

import numpy as np
import pytest
import xarray as xr

import gpu_ising as gi
from gpu_ising.runs.runner import DefaultName
from tests.exact_values import ENUMERATED
from tests.jobs.sweep.checks import assert_agrees


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("open_4x4", {"sizes": 4, "periodic": False}),
        ("triangular_3x3", {"lattice": "triangular", "sizes": 3}),
        ("triangular_3x3_antiferro", {"lattice": "triangular", "sizes": 3, "coupling": -1}),
        ("triangular_4x4", {"offsets": [(1, 0), (0, 1), (1, 1)], "sizes": 4}),
        ("open_cubic_2x3x4", {"lattice": "cubic", "sizes": "2x3x4", "periodic": False}),
    ],
)
def test_lattices_agree_with_enumeration(name, options):
    rows = ENUMERATED[name]["values"]
    assert_agrees(gi.sweep(temperatures=[row["T"] for row in rows], seed=1, **options), rows)


def test_a_graph_agrees_with_enumeration_and_keeps_its_labels(tmp_path):
    system = ENUMERATED["mixed_10"]
    labels = [f"spin ${index}" for index in range(system["n"])]
    model = gi.graph(system["edges"], system["J"], system["h"], labels=labels)
    temperatures = [row["T"] for row in system["values"]]
    gi.sweep(model, temperatures=temperatures, seed=1, out=tmp_path / "run.nc")
    stored = xr.load_dataset(tmp_path / "run.nc")
    assert_agrees(stored, system["values"])
    assert stored.node.values.tolist() == labels


def test_several_graphs_keep_their_labels():
    models = [gi.graph([("a", "b")]), gi.graph([("x", "y"), ("y", "z")])]
    result = gi.sweep(models, temperatures=2, sweeps=50, seed=1)
    assert result.node_label.values.tolist() == [["a", "b", ""], ["x", "y", "z"]]


def test_a_stored_run_does_not_answer_for_other_labels(tmp_path):
    def path(labels):
        return gi.graph([(0, 1), (1, 2)], [1, 2], labels=labels and [*labels])

    options = {"temperatures": 2, "sweeps": 50, "seed": 1, "out": tmp_path / "run.nc"}
    gi.sweep(path("abc"), **options)
    for labels in "cba", None:
        with pytest.raises(gi.InputError, match="its nodes have other labels"):
            gi.sweep(path(labels), **options)
    longer = gi.graph([(0, 1), (1, 2), (2, 3)], labels=[*"wxyz"])
    assert gi.sweep([longer, path("abc")], **options).node_label[1, 0] == "a"
    with pytest.raises(gi.InputError, match="its nodes have other labels"):
        gi.sweep([longer, path("cba")], **options)
    unnamed = options | {"out": DefaultName(options["out"])}
    assert gi.sweep([longer, path("cba")], **unnamed).node_label[1, 0] == "c"


@pytest.mark.parametrize("first_is_frustrated", [True, False])
def test_all_realisations_temper_if_one_does(first_is_frustrated):
    rings = (gi.lattice("chain", 6, disorder="pm", disorder_seed=seed) for seed in range(100))
    wanted = [first_is_frustrated, not first_is_frustrated]
    ring = next(one for one in rings if [one.realisation(k).frustrated for k in (0, 1)] == wanted)
    result = gi.sweep(ring, temperatures=[2, 3], realisations=2, sweeps=300, seed=1)
    assert result.algorithm.item() == "tempering"
    assert result.round_trips.notnull().all()


def test_realisations_may_differ_in_being_frustrated():
    ring = gi.lattice("chain", 6, disorder="pm")
    assert {ring.realisation(k).frustrated for k in range(4)} == {True, False}
    result = gi.sweep(ring, temperatures=2, realisations=4, sweeps=1500, seed=1)
    exact = np.mean([gi.theory.enumerate_model(ring.realisation(k), 2).energy for k in range(4)])
    assert result.energy.item() == pytest.approx(exact, abs=0.015)
    assert 0 < result.overlap.item() < 1
