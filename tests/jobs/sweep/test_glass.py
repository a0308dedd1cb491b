"""A glass's own observables, against sums over all the states of a small one."""

import csv
import json
from itertools import product

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.analysis.glass import OVERLAP_EDGES, overlap_densities
from gpu_ising.cli import tables
from gpu_ising.samplers import spec

TEMPERATURES = [1.2, 2.0]
ERRORS, DRAWS = 4, 8


def glass(field=0.0):
    return gi.lattice("square", (4, 3), disorder="gaussian", field=field)


def swept(model, realisations, **more):
    settings = {"temperatures": TEMPERATURES, "sweeps": 2**13, "seed": 1, "threads": 1}
    return gi.sweep(model, realisations=realisations, **settings | more)


def exact_sums(model, temperature, connected=True):
    """chi at k = 0 and at k_min, the link overlap, <q^2>, <q^4> and the 64 densities of q."""
    sites, (first, second) = model.n_sites, model.edges().T
    states = np.array(list(product((1, -1), repeat=sites)), float)
    gains = states[:, first] * states[:, second] @ model.couplings() + states @ model.fields()
    weights = np.exp((gains - gains.max()) / temperature)
    weights /= weights.sum()
    means, pairs = weights @ states, states.T * weights @ states
    squares = (pairs - connected * np.outer(means, means)) ** 2
    x = model.positions()[:, model.like_axes]
    at_k = (squares * np.cos(2 * np.pi / model.size * (x[:, None] - x)).mean(axis=-1)).sum()
    # Two replicas differ by the pattern d with the probability sum over s of w(s) w(s xor d).
    by_pattern = np.fft.ifftn(np.fft.fftn(weights.reshape((2,) * sites)) ** 2).real.ravel()
    differing = np.bincount(np.bitwise_count(np.arange(len(states))), by_pattern)
    q = 1 - 2 * np.arange(sites + 1) / sites
    link = (pairs[first, second] ** 2).mean()
    moments = squares.sum() / sites, at_k / sites, link, differing @ q**2, differing @ q**4
    return np.array([*moments, *overlap_densities(differing, sites, has_field=True)])


def exact(model, temperature, realisations, connected=True):
    each = [exact_sums(model.realisation(k), temperature, connected) for k in range(realisations)]
    at_zero, at_k, link, second, fourth, *densities = np.mean(each, axis=0)
    return {
        "glass_susceptibility": at_zero,
        "glass_correlation_length": np.sqrt(at_zero / at_k - 1) / 2 / np.sin(np.pi / model.size),
        "link_overlap": link,
        "moment_ratio": fourth / second**2,
        "binder_ratio": (3 - fourth / second**2) / 2,
        "overlap_distribution": np.array(densities),
    }


@pytest.fixture(scope="module")
def averaged(tmp_path_factory):
    return swept(glass(), DRAWS, out=tmp_path_factory.mktemp("glass") / "glass.nc")


@pytest.mark.parametrize("field", [0.0, 0.6])
def test_one_realisation_agrees_with_enumeration(field):
    result = swept(glass(field), 1).isel(size=0)
    assert "q" not in result.dims
    for temperature in TEMPERATURES:
        point, expected = result.sel(temperature=temperature), exact(glass(field), temperature, 1)
        densities = expected.pop("overlap_distribution")
        for name, value in expected.items():
            assert abs(point[name] - value) < ERRORS * point[f"{name}_error"] < 0.2 * abs(value)

        band, line = gi.plots.overlap_distribution(point).axes[0].patches
        drawn, errors = line.get_data().values, band.get_data().values - line.get_data().values
        assert (abs(drawn - densities) < ERRORS * errors + 1e-3).all()
        assert errors.max() < 0.05 * densities.max()
        if field:  # what is not connected must fail
            wrong = exact(glass(field), temperature, 1, connected=False)
            distance = abs(point.glass_susceptibility - wrong["glass_susceptibility"])
            assert distance > ERRORS * point.glass_susceptibility_error


@pytest.mark.parametrize("field", [0.0, 0.6])
def test_an_average_is_that_of_its_realisations_moments(field, averaged):
    """Its errors hold their spread, but the same draws differ from it by thermal noise alone."""
    result = swept(glass(field), DRAWS) if field else averaged
    for temperature in TEMPERATURES:
        point = result.sel(size=4, temperature=temperature)
        for name, value in exact(glass(field), temperature, DRAWS).items():
            np.testing.assert_allclose(point[name], value, rtol=0.04, atol=0.01, err_msg=name)


def test_xi_over_l_is_reweighted(averaged):
    (curves,) = (one.curves([1.5]) for one in gi.analyze(averaged).reweightings.values())
    expected = exact(glass(), 1.5, DRAWS)
    expected["xi_over_l"] = expected["glass_correlation_length"] / 4
    for name in "xi_over_l", "link_overlap", "moment_ratio", "binder_ratio":
        assert curves[name].value.item() == pytest.approx(expected[name], rel=0.02)


@given(sites=st.integers(1, 3000), per_cell=st.integers(1, 20), has_field=st.booleans())
def test_even_counts_give_a_flat_distribution(sites, per_cell, has_field):
    counts = np.ones(sites + 1)
    counts[[0, -1]] = 0.5  # q = 1 and -1 have a neighbour on one side only
    cells = np.add.reduceat(counts, np.arange(0, sites + 1, per_cell))
    np.testing.assert_allclose(overlap_densities(cells, sites, per_cell, has_field=has_field), 0.5)


def test_replicas_that_agree_have_an_overlap_of_one():
    densities = overlap_densities([7] + [0] * 100, 100, has_field=True)
    assert densities[-1] * np.diff(OVERLAP_EDGES)[-1] == 1
    assert overlap_densities([7] + [0] * 100, 100)[0] == densities[-1] / 2


def test_the_distribution_is_in_files_and_json_but_not_in_tables(averaged):
    assert averaged.overlap_distribution.dims == ("size", "temperature", "q")
    xr.testing.assert_equal(gi.load(averaged.encoding["source"]), averaged)
    for part in averaged, averaged.isel(temperature=[1]):
        record = json.loads(tables.as_json(part, None))
        assert record["q"] == averaged.q.values.tolist()
        last = averaged.overlap_distribution_error.values[0, -1]
        assert record["points"][-1]["overlap_distribution_error"] == last.tolist()
    rows = list(csv.DictReader(tables.as_csv(averaged).splitlines()))
    assert len(rows) == len(averaged.drop_dims("q").to_dataframe()) == 2
    assert "moment_ratio" in rows[0]
    assert "overlap_distribution" not in rows[0]
    assert tables.as_table(averaged).splitlines()[1].split()[-4:-2] == ["xi/L", "[q^4]/[q^2]^2"]


def test_figures(averaged):
    assert [one.get_label() for one in gi.plots.crossings(averaged).axes] == [
        "xi_over_l",
        "binder_ratio",
    ]
    assert "link_overlap" in [one.get_label() for one in gi.plot(averaged).axes]

    def drawn(result, **choice):
        (panel,) = gi.plots.overlap_distribution(result, temperature=2, **choice).axes
        return panel.patches[1].get_data().values

    np.testing.assert_array_equal(drawn(averaged), averaged.overlap_distribution[0, 1])
    each = [drawn(averaged, realisation=draw) for draw in range(DRAWS)]
    np.testing.assert_allclose(np.mean(each, axis=0), drawn(averaged), atol=0.01)
    np.testing.assert_allclose(np.mean(each, axis=0), drawn(averaged.drop_dims("q")))
    with pytest.raises(gi.InputError, match="did not measure the overlap"):
        gi.plots.overlap_distribution(gi.sweep(sizes=4, temperatures=3, sweeps=100))


def test_a_scan_of_the_field_has_a_distribution_at_each_value():
    result = swept(glass(), 2, fields=[0, 0.3, 0.6], temperatures=2, sweeps=1024)
    assert result.overlap_distribution.dims == ("size", "field", "temperature", "q")
    means = (result.overlap_distribution * result.q).mean("q").values.ravel()
    assert means[0] == pytest.approx(0)
    assert (np.diff(means) > 0).all()
    assert len(json.loads(tables.as_json(result, None))["points"]) == 3
    assert "xi/L" in tables.as_table(result)
    assert gi.plot(result).axes
    assert len(gi.plots.overlap_distribution(result.sel(field=0.3)).axes) == 1


def test_points_that_were_stored_without_these_series_go_on_without_them(tmp_path, monkeypatch):
    path, recorded = tmp_path / "older.nc", spec.overlap_fluctuations
    first = glass().fingerprint

    def but_for_the_first(model, replicas):
        return [] if model.fingerprint == first else recorded(model, replicas)

    with monkeypatch.context() as patch:
        patch.setattr(spec, "overlap_fluctuations", but_for_the_first)
        swept(glass(), 2, sweeps=512, out=path)
    result = swept(glass(), 2, sweeps=1024, out=path)
    assert result.steps.min() == 1024
    assert result.link_overlap.isnull().all()
    assert result.moment_ratio.notnull().all()
    (curves,) = gi.analyze(result).curves.values()
    assert "xi_over_l" not in curves
