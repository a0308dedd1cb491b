"""What the files hold, and that it depends on the settings and the seed alone."""

import json
import tracemalloc
from functools import partial

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ising as gi

SQUARE = gi.lattice("square", 8)
FIXED = {"burn_in": 3, "thinning": 2, "seed": 1}


def energies(model, spins):
    flat = spins.reshape(*spins.shape[: -len(model.shape)], -1).astype(float)
    ends = flat[..., model.edges()]
    return -(ends.prod(axis=-1) @ model.couplings() + flat @ model.fields()) / model.n_sites


@settings(max_examples=12)
@given(
    model=st.sampled_from(
        [gi.lattice("square", (4, 10)), gi.lattice("honeycomb", 3), gi.lattice("chain", 13)]
    ),
    draws=st.integers(1, 20),
    replicas=st.integers(1, 7),
)
def test_packed_and_plain_spins_agree_with_their_measurements(model, draws, replicas):
    options = {"draws": draws, "replicas": replicas, **FIXED}
    plain = gi.sample(model, [3, 2], **options)
    packed = gi.sample(model, [3, 2], store="packed", **options)
    spins = plain["spins"].values
    assert (spins.shape, spins.dtype) == ((2, draws, *model.shape), np.int8)
    assert np.array_equal(packed["spins"], np.packbits(spins > 0, axis=-1, bitorder="little"))
    assert np.allclose(plain["energy"], energies(model, spins))
    assert np.allclose(plain["magnetization"], spins.reshape(2, draws, -1).mean(axis=2))


def test_numpy_and_xarray_open_the_files(tmp_path):
    expected = gi.sample(SQUARE, [2, "tc"], draws=9, seed=5)
    for name in ("a.nc", "b.npy"):
        gi.sample(SQUARE, [2, "tc"], draws=9, seed=5, out=tmp_path / name).close()
    assert {path.name for path in tmp_path.iterdir()} == {"a.nc", "b.npy", "b.meta.nc"}
    stored = xr.load_dataset(tmp_path / "a.nc")
    assert stored.identical(expected)
    assert np.array_equal(np.load(tmp_path / "b.npy", mmap_mode="r"), expected["spins"])
    with gi.open_samples(tmp_path / "b.npy") as joined:
        assert joined.equals(expected)
    assert stored.attrs["seed"] == json.loads(stored.attrs["settings"])["seed"] == 5
    assert (stored["thinning"] >= 5 * stored["tau"]).all()

    with h5py.File(tmp_path / "a.nc", "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(gi.InputError, match="format version 99"):
        gi.open_samples(tmp_path / "a.nc")


def test_nodes_keep_their_labels():
    model = gi.graph([("left", "é"), ("é", "right")])
    data = gi.sample(model, 1, draws=4, **FIXED)
    assert data["spins"]["node"].values.tolist() == model.labels.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 3, "draws": 10, "frames": 3, "show": "clusters"},
        {"schedule": "3,1.5,3", "sweeps": 20, "draws": 3, "replicas": 2},
    ],
)
def test_backends_and_threads_change_nothing(options):
    reference = gi.sample(SQUARE, seed=4, backend="numpy", **options)
    for threads in (1, 2):
        assert gi.sample(SQUARE, seed=4, threads=threads, **options).identical(reference)
    assert not gi.sample(SQUARE, seed=5, **options)["spins"].equals(reference["spins"])


def test_a_temperature_does_not_depend_on_the_others():
    alone, together = gi.sample(SQUARE, 2.5, seed=1), gi.sample(SQUARE, [2, 2.5], seed=1)
    assert together.sel(temperature=[2.5]).equals(alone)


def test_a_schedule_is_heat_bath_at_each_temperature_in_turn():
    model = gi.lattice("square", 8, coupling=-1)
    data = gi.sample(model, schedule=[4, 1, 4], sweeps=30, draws=3, replicas=2, seed=7)
    sampler = gi.Sampler(model, 4, algorithm="glauber", start="random", replicas=2, seed=7)
    assert np.array_equal(data["energy"][:, 0], sampler.energy())
    for stage, temperature in enumerate([4, 1, 4]):
        sampler.temperature = temperature
        series, steps = sampler.record(10), slice(10 * stage + 1, 10 * stage + 11)
        for name in ("energy", "magnetization", "staggered_magnetization"):
            assert np.array_equal(data[name][0, steps].T, series[name][0])
        assert np.array_equal(data["spins"][:, stage], sampler.spins())
    assert data["draw_step"].values.tolist() == [10, 20, 30]


@pytest.mark.parametrize("side", [8, (4, 6, 2)])
def test_the_staggered_magnetization_is_known_from_the_start(side):
    model = gi.lattice("square" if side == 8 else "cubic", side, coupling=-1)
    data = gi.sample(model, 1, quench=True, sweeps=2, replicas=3, seed=1)
    start = gi.Sampler(model, 1, algorithm="glauber", start="random", replicas=3, seed=1).spins()
    expected = (start.reshape(3, -1) * model.order_pattern()).mean(axis=1)
    assert np.allclose(data["staggered_magnetization"][0, 0], expected)


def test_a_quench_starts_hot_and_heating_starts_ordered():
    model = gi.lattice("square", 64)
    quench = gi.sample(model, [1, 1.5], quench=True, sweeps=50, seed=1)
    assert quench.attrs["algorithm"] == "glauber"
    assert (abs(quench["energy"][:, 0]) < 0.1).all()
    assert (quench["energy"][:, -1] < -1.5).all()
    assert gi.sample(model, schedule="1:4:5", sweeps=5, seed=1)["energy"][0, 0, 0] == -2


def test_memory_does_not_grow_with_the_draws(tmp_path):
    def peak(draws):
        tracemalloc.start()
        out = tmp_path / f"{draws}.npy"
        gi.sample(gi.lattice("square", 32), 3, draws=draws, replicas=500, out=out, **FIXED).close()
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(20_000) < 1.2 * peak(2000)


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 1100, "replicas": 3, "burn_in": 2, "thinning": 1},
        {"draws": 5, "perfect": True, "representation": "subgraphs", "show": "representations"},
        {"draws": 3, "quench": True, "sweeps": 9, "replicas": 2, "store": "packed"},
    ],
    ids=["equilibrium", "perfect", "quench"],
)
def test_a_result_in_memory_is_that_of_a_file(options, tmp_path):
    run = partial(gi.sample, gi.lattice("square", 6), [2, 3], seed=1, **options)
    with run(out=tmp_path / "run.nc") as stored:
        xr.testing.assert_identical(run(), stored)
