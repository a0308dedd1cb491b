"""Correlations and cluster sizes against exact answers, to four standard errors."""

import json

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import gpu_ising as gi
from gpu_ising.backends import Backend
from gpu_ising.cli import main
from gpu_ising.engines.pairs import count_matches
from gpu_ising.samplers.structure import StructureProbe, distances
from gpu_ising.theory import enumerate_model, state_probabilities
from tests.samplers.test_learning import PAIRS, drawn, exact_means


def deviation(point, name, exact):
    difference = np.abs(point[name].values - exact)
    return np.max(difference / (point[f"{name}_error"].values + 1e-9))


def exact_correlation(model, temperature):
    """Along the first axis, relative to the order pattern."""
    states = np.arange(2**model.n_sites)[:, None] >> np.arange(model.n_sites) & 1
    spins = ((2 * states - 1) * model.order_pattern()).astype(np.int8).reshape(-1, *model.shape)
    chances, side = state_probabilities(model, temperature), model.size
    kept = side if model.geometry.periodic[0] else None
    return [
        chances
        @ (spins * np.roll(spins, -r, 1))[:, : kept or side - r].reshape(len(spins), -1).mean(1)
        for r in distances(model)
    ]


@pytest.mark.parametrize(
    ("kind", "size", "options"),
    [
        ("square", 4, {}),
        ("square", (6, 2), {"coupling": -1}),
        ("square", 4, {"field": -0.4}),
        ("square", (5, 3), {"periodic": False}),
        ("honeycomb", (4, 2), {"field": 0.2}),
        ("triangular", 4, {"coupling": -1}),
    ],
    ids=str,
)
def test_the_correlation_function_of_small_lattices(kind, size, options):
    model = gi.lattice(kind, size, **options)
    point = gi.correlations(model, 3.0, draws=4096, seed=0).isel(temperature=0)
    assert deviation(point, "correlation", exact_correlation(model, 3.0)) < 4
    assert deviation(point, "correlation", exact_correlation(model, 2.0)) > 4


def test_a_glass_has_the_mean_square_of_its_correlations():
    model = gi.lattice("square", 4, disorder="gaussian", disorder_seed=1)
    spins = 2 * (np.arange(2**16)[:, None] >> np.arange(16) & 1) - 1.0
    pairs = (spins.T * state_probabilities(model, 1.0)) @ spins
    exact = [np.mean(np.diag(np.roll(pairs, 4 * r, axis=0)) ** 2) for r in distances(model)]
    point = gi.correlations(model, 1.0, seed=0).isel(temperature=0)
    assert point.attrs["correlation_is_squared"]
    assert deviation(point, "correlation", exact) < 4
    assert deviation(point, "correlation", exact_correlation(model, 1.0)) > 4


def exact_squares(model, temperature, axes=(0,), connected=True):
    """The mean of (<s s'> - <s><s'>)^2 at each distance, in a periodic lattice."""
    sites = np.arange(model.n_sites)
    spins = 2 * (np.arange(2**model.n_sites)[:, None] >> sites & 1) - 1.0
    weighted = spins.T * state_probabilities(model, temperature)
    squares = (weighted @ spins - connected * np.outer(*[weighted.sum(axis=1)] * 2)) ** 2
    shifted = [
        [np.roll(sites.reshape(model.shape), r, a).ravel() for a in axes] for r in distances(model)
    ]
    return squares[sites, shifted].mean(axis=(1, 2))


def test_a_glass_in_a_field_has_connected_correlations():
    model = gi.lattice("square", 4, disorder="gaussian", field=0.5)
    point = gi.correlations(model, 1.2, draws=4096, seed=0, threads=1).isel(temperature=0)
    assert point.attrs["correlation_is_connected"]
    assert deviation(point, "correlation", exact_squares(model, 1.2)) < 4
    assert deviation(point, "correlation", exact_squares(model, 1.2, connected=False)) > 4


@pytest.mark.parametrize(("disorder", "field"), [("pm:0.05", 0), ("pm", 0.4)])
def test_a_glass_is_averaged_over_its_realisations(disorder, field):
    """With few negative bonds, some draws are no glass, and must be measured as one."""
    model = gi.lattice("square", 4, disorder=disorder, field=field)
    result = gi.correlations(model, 2.0, realisations=6, seed=0, threads=1)
    each = [exact_squares(model.realisation(draw), 2.0, (0, 1)) for draw in range(6)]
    # The same draws differ from their exact mean by thermal noise alone.
    thermal = 1 / np.sqrt(6 * 1024)
    np.testing.assert_allclose(result.correlation[0], np.mean(each, axis=0), atol=3 * thermal)
    spread = np.std(each, axis=0, ddof=1) / np.sqrt(6)
    np.testing.assert_allclose(result.correlation_error[0], spread, atol=thermal)
    assert "mean_spin" not in result
    assert "6 realisations" in gi.plots.correlations(result).legends[0].get_title().get_text()


def test_clusters_are_averaged_over_realisations_by_their_moments():
    model = gi.lattice("square", 4, disorder="bond:0.7")
    point = gi.correlations(model, 1.8, realisations=4, seed=0, threads=1).isel(temperature=0)
    m = 2 * np.bitwise_count(np.arange(2**16)) / 16 - 1
    weights = np.mean([state_probabilities(model.realisation(k), 1.8) for k in range(4)], axis=0)
    second, fourth = weights @ m**2, weights @ m**4
    assert point.mean_cluster_size == pytest.approx(16 * second, rel=0.04)
    assert point.binder == pytest.approx(1 - fourth / 3 / second**2, abs=0.015)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gi.lattice("square", 4), "applies only to models with"),
        (gi.lattice("complete", 7, disorder="gaussian"), "has no distances"),
    ],
)
def test_realisations_are_refused_where_they_give_nothing(model, message):
    with pytest.raises(gi.InputError, match=message):
        gi.correlations(model, 1, realisations=2)


@pytest.mark.parametrize(
    "model",
    [
        drawn(gi.graph(PAIRS), 1),
        gi.graph([(0, 1, 1), (1, 2, -0.5), (3, 4, 2), (0, 1, 0.2)], fields={0: 0.3, 5: -1}),
        gi.lattice("complete", 7, disorder="gaussian"),
        gi.lattice("square", 4, disorder="pm", field=0.3),
    ],
    ids=["frustrated", "in pieces", "no field", "glass"],
)
def test_the_means_of_any_graph(model):
    point = gi.correlations(model, 1.5, seed=0, threads=1).isel(temperature=0)

    def worst(temperature):
        spins, products = np.split(exact_means(model, temperature), [model.n_sites])
        return max(
            deviation(point, "mean_spin", spins), deviation(point, "edge_correlation", products)
        )

    assert worst(1.5) < 4 < worst(0.8)
    assert point["edge_correlation_error"].max() < 1.6 / 1024**0.5


def test_the_command_names_the_nodes_of_a_frustrated_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ring.txt").write_text("x y -1\ny z -1\nz x -0.5\n")
    command = "correlate --graph ring.txt --field 0.2 --temperature 1,2 --draws 320 --seed 1"
    rows = [line.split() for line in CliRunner().invoke(main, command).stdout.splitlines()]
    assert ["x", "z", "-0.5"] in [row[:3] for row in rows]
    stored = gi.load("correlations.nc")
    assert len(gi.plots.correlations(stored).axes) == 2
    report = json.loads(CliRunner().invoke(main, f"{command} --json").stdout)
    assert (report["node"], report["second_node"]) == ([*"xyz"], [*"yzz"])
    assert report["points"][1]["mean_spin"] == stored["mean_spin"].values[1].tolist()


def test_stored_means_are_not_given_for_other_labels(tmp_path):
    options = {"draws": 320, "out": tmp_path / "run.nc"}
    first, second = (gi.graph([(0, 1), (1, 2)], [1, 2], labels=[*own]) for own in ("abc", "cba"))
    gi.correlations(first, 2, **options)
    with pytest.raises(gi.InputError, match="its digest of labels was"):
        gi.correlations(second, 2, **options)


@pytest.mark.parametrize("temperature", [0.17, 0.4, 8.0])
def test_what_no_draw_showed_has_a_bound(temperature):
    point = gi.correlations(gi.lattice("chain", 16), temperature, seed=0).isel(temperature=0)
    assert point.attrs["replicas"] == 32
    point, p = point.isel(distance=slice(1, None)), np.tanh(1 / temperature)
    errors = {name: point[name].values for name in point if name.endswith("_error")}
    assert len(errors) == 6
    assert [name for name, error in errors.items() if (error == 0).any()] == []
    r = point["distance"].values
    assert deviation(point, "correlation", (p**r + p ** (16 - r)) / (1 + p**16)) < 4


def test_improved_moments_are_those_of_the_magnetisation():
    model = gi.lattice("square", 4)
    point, exact = gi.correlations(model, 3.0, draws=4096, seed=0), enumerate_model(model, 3.0)
    second = exact.susceptibility * 3.0 + 16 * exact.abs_magnetization**2
    assert deviation(point, "mean_cluster_size", second) < 4
    assert deviation(point, "binder", exact.binder) < 4


def test_a_long_ring():
    point = gi.correlations(gi.lattice("chain", 2000), 1.0, seed=0).isel(temperature=0)
    t = p = np.tanh(1.0)  # on a tree, a bond is open with chance tanh(J / T)
    near = point.sel(distance=slice(20))
    assert deviation(near, "correlation", t ** near["distance"].values) < 4
    assert deviation(point, "correlation_length", np.sqrt(t) / (1 - t)) < 4
    small = point.sel(cluster_size=slice(16))
    exact = [np.mean((1 - p) ** 2 * p ** (np.arange(s, 2 * s) - 1)) for s in (1, 2, 4, 8, 16)]
    assert deviation(small, "cluster_density", exact) < 4


def test_the_correlation_length_of_the_critical_torus():
    point = gi.correlations(gi.lattice("square", 32), "tc", draws=4096, seed=0)
    assert deviation(point, "correlation_length", 0.9050488 * 32) < 4


def test_clusters_lower_the_error_where_it_is_hot():
    sampler = gi.Sampler(gi.lattice("square", 32), 3.0, replicas=64, seed=0)
    sampler.step(30)
    improved, plain = (
        StructureProbe(sampler, use).measure()["correlation"] for use in (True, False)
    )
    assert improved[:, 10].std() < plain[:, 10].std() / 3


@pytest.mark.kernels
@pytest.mark.parametrize("periodic", [True, False])
def test_the_kernel_counts_as_numpy_does(kernel_backend, periodic):
    keys = np.random.default_rng(0).integers(3, size=(2, 1003)).astype(np.uint32)
    shifts = np.array([0, 1, 17, 501], np.uint32)
    found = count_matches(kernel_backend, kernel_backend.xp.asarray(keys), shifts, periodic)
    np.testing.assert_array_equal(found, count_matches(Backend(), keys, shifts, periodic))


@pytest.mark.kernels
@pytest.mark.parametrize(("side", "field"), [(6, 0), (6, 0.1), (5, 0), (5, 0.1)])
def test_backends_measure_the_same(kernel_backend, side, field):
    def measured(backend):
        model = gi.lattice("square", side, field=field)
        sampler = gi.Sampler(model, [2.0, 3.0], replicas=2, seed=1, backend=backend)
        sampler.step(2)
        return StructureProbe(sampler).measure()

    found, expected = measured(kernel_backend), measured("numpy")
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-12, err_msg=name)


def test_an_unconverged_temperature_has_no_estimates():
    model = gi.lattice("square", 64)
    result = gi.correlations(
        model, [5, "tc"], algorithm="glauber", max_sweeps=1024, draws=320, seed=0
    )
    assert result["converged"].values.tolist() == [True, False]
    assert np.isnan(result["correlation"][1]).all()
    assert len(gi.plots.correlations(result).axes[0].containers) == 1


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["correlate", "--size", "8", "--beta", "0,0.3", "--seed", "1"]
    assert "corr. length" in CliRunner().invoke(main, command).stdout
    assert (tmp_path / "correlations.png").exists()
    report = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    hot, warm = sorted(report["points"], key=lambda point: point["beta"])
    assert (hot["temperature"], hot["correlation"]) == (None, [1, 0, 0, 0, 0])
    stored = xr.load_dataset(report["file"]).swap_dims(temperature="beta")
    assert stored["correlation"].sel(beta=0.3).values.tolist() == warm["correlation"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 8,16", "one size"),
        ("--size 8 --draws 5", "from 320 to"),
        (f"--size 8 --draws {10**24}", "from 320 to"),
        ("--size 50 --lattice complete", "no distances"),
        ("--size 100000", "2^30"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["correlate", "--temperature", "2", *arguments.split()])
    assert result.exit_code == 2
    assert cause in result.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_the_distances_of_a_small_lattice_have_short_labels():
    result = gi.correlations(gi.lattice("square", 16), 3, draws=320, seed=0)
    panel = gi.plots.correlations(result).axes[0]
    labels = {label.get_text() for label in panel.get_xticklabels(which="both")}
    assert {"1", "2", "4", "8"} <= labels
    assert not any("times" in label for label in labels)


@pytest.mark.parametrize("name", ["g.csv", "g.PNG"])
def test_netcdf_is_not_written_under_another_formats_name(name, tmp_path):
    command = ["correlate", "--size", "4", "--temperature", "3", "--out", str(tmp_path / name)]
    assert "writes netCDF" in CliRunner().invoke(main, command).stderr
    assert not list(tmp_path.iterdir())


def test_staggered_correlations_are_called_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "correlate --size 4 --coupling -1 --temperature 3 --draws 320 --seed 1"
    assert "staggered" in CliRunner().invoke(main, command).stdout
    figure = gi.plots.correlations(gi.load("correlations.nc"))
    assert figure.axes[0].get_ylabel().startswith("staggered")
