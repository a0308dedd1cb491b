import numpy as np
import pytest
import xarray as xr

import gpu_ising as gi
from gpu_ising.jobs.partition import job
from tests.representations.small_models import MODELS

QUANTITIES = "log_z", "free_energy", "energy", "entropy"
STRIP = gi.lattice("square", (2, 30), periodic=False, disorder="gaussian")
CASES = {
    "ladder-torus": ("ladder", gi.lattice("square", 16), [1.5, 2.27, 4], 0.05),
    "ladder-field": ("ladder", gi.lattice("triangular", 4, field=0.3), [3, 6], 0.03),
    "ladder-glass": ("ladder", gi.lattice("square", 4, disorder="gaussian"), [0.8, 2], 0.05),
    "ladder-complete": ("ladder", gi.lattice("complete", 50), [0.8, 2], 0.05),
    "ladder-strip": ("ladder", STRIP, [1, 3], 0.1),
    "js-torus": ("jerrum-sinclair", gi.lattice("square", 4), [2.27], 0.03),
    "js-uniform-field": ("jerrum-sinclair", gi.lattice("square", 3, field=-0.4), [2.5], 0.03),
    "js-unequal-fields": ("jerrum-sinclair", MODELS["antiferromagnet"], [1.2], 0.02),
    "js-dumbbell": ("jerrum-sinclair", MODELS["dumbbell"], [1.5], 0.02),
}


def deviations(method, model, temperatures, precision, seed):
    """In standard errors, (quantity, temperature)."""
    found = gi.partition(model, temperatures, method=method, precision=precision, seed=seed)
    exact = gi.partition(model, temperatures, method="exact")
    assert (found["method"] == method).all()
    assert (found["log_z_error"] <= (precision or np.inf)).all()
    return np.concatenate([(found[q] - exact[q]) / found[f"{q}_error"] for q in QUANTITIES])


@pytest.mark.parametrize("case", CASES)
def test_estimates_agree_with_exact_answers(case):
    assert abs(deviations(*CASES[case], seed=1)).max() < 4


def test_a_ladder_whose_chains_run_too_cold_fails_that_test(monkeypatch):
    def colder(spec, model, beta, build=gi.Sampler.from_spec, **options):
        return build(spec, model, beta=1.01 * beta, **options)

    monkeypatch.setattr(gi.Sampler, "from_spec", colder)
    assert abs(deviations(*CASES["ladder-torus"], seed=1)[0]).max() > 6


@pytest.mark.parametrize("method", ["ladder", "jerrum-sinclair"])
def test_frozen_and_nearly_free_spins(method):
    assert abs(deviations(method, gi.lattice("square", 4), [1e-3, 1e3], 0.1, seed=2)).max() < 4


def test_auto_falls_back_on_the_ladder_and_a_seed_fixes_the_result():
    model = gi.lattice("cubic", 4)
    first = gi.partition(model, 20.0, precision=0.1)
    again = gi.partition(model, 20.0, precision=0.1, seed=first.attrs["seed"], backend="numpy")
    assert first["method"].item() == "ladder"
    assert first.equals(again)


@pytest.mark.parametrize("method", ["ladder", "jerrum-sinclair"])
def test_a_run_that_has_not_converged_gives_no_number(method):
    result = gi.partition(gi.lattice("square", 8), 2.0, method=method, max_sweeps=40, seed=1)
    assert not result["converged"].item()
    assert all(np.isnan(result[name].item()) for name in QUANTITIES)
    assert "max_sweeps" in result["message"].item()


def test_temperatures_above_a_glass_that_does_not_converge_are_kept():
    model = gi.lattice("cubic", 4, disorder="gaussian")
    result = gi.partition(model, [0.2, 20], max_sweeps=300, seed=1)
    assert result["converged"].values.tolist() == [[False, True]]


def test_a_gap_between_histograms_gives_no_number(monkeypatch):
    monkeypatch.setattr(job, "place_rungs", lambda rounds, model, coldest, *_: [0.0, coldest])
    result = gi.partition(gi.lattice("square", 16), 2.0, method="ladder", seed=1)
    assert "jumps" in result["message"].item()
    assert np.isnan(result["log_z"].item())


def test_a_precision_out_of_reach_is_reported_with_the_estimate():
    model = gi.lattice("square", 4)
    result = gi.partition(model, 3.0, method="ladder", precision=1e-200, max_sweeps=9000, seed=1)
    assert result["converged"].item()
    assert "above 1e-200" in result["message"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "square"}, "expected a model"),
        ({"model": []}, "expected a model"),
        ({"temperature": None}, "temperature or a beta"),
        ({"temperature": -1}, "positive"),
        ({"method": "guess"}, "guess"),
        ({"backend": "abacus"}, "abacus"),
        ({"precision": 0}, "precision"),
        ({"precision": np.nan}, "precision"),
        ({"temperature": 1e-50, "method": "ladder"}, "at the coldest"),
        ({"max_sweeps": 0}, "max_sweeps"),
        ({"model": gi.lattice("cubic", 4), "method": "exact"}, "no exact log Z"),
        ({"model": gi.lattice("cubic", 512)}, "a ladder takes at most"),
        ({"model": gi.lattice("square", 64), "method": "jerrum-sinclair"}, "at most 1,024"),
        (
            {"model": gi.lattice("square", 3, coupling=-1), "method": "jerrum-sinclair"},
            "frustrated",
        ),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(gi.InputError, match=message):
        gi.partition(**{"model": gi.lattice("square", 4), "temperature": 2.0} | options)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_errors_are_calibrated(case):
    """Over 120 seeds the mean deviation has the error 0.09, and their spread 0.07."""
    found = np.array([deviations(*CASES[case], seed=seed) for seed in range(100, 220)])
    print(case, found.mean(axis=0).round(2).tolist(), found.std(axis=0).round(2).tolist())
    assert abs(found.mean(axis=0)).max() < 0.5
    spreads = found.std(axis=0)
    assert spreads.max() < 1.35
    if case == "ladder-complete":
        # Above Tc, var(H) is of order 1, so the bound on unseen excitations sets these two errors.
        spreads[2:, -1] = np.nan
    assert np.nanmin(spreads) > 0.68


@pytest.mark.slow
def test_hundreds_of_short_rungs_add_up_to_no_bias():
    model = gi.lattice("square", 128)
    found = [deviations("ladder", model, [2.27], 5.0, seed)[0, 0] for seed in range(16)]
    print(np.round(found, 2))
    assert abs(np.mean(found)) < 1
    assert 0.5 < np.std(found) < 1.6


@pytest.mark.parametrize(
    ("model", "temperature", "log_z"),
    [
        (
            gi.graph([(i, j, 10) for i in range(13) for j in range(i)], fields={0: 1}, n_nodes=31),
            0.13,
            781 / 0.13 + np.log1p(np.exp(-2 / 0.13)) + 18 * np.log(2),
        ),
        (gi.lattice("cubic", 4, field=0.001), 0.01, 192.064 / 0.01 + np.log1p(np.exp(-12.8))),
    ],
    ids=["block", "cubic"],
)
def test_a_weak_field_splits_the_ground_state_when_it_is_cold(model, temperature, log_z):
    found = gi.partition(model, temperature, precision=0.03, seed=1)
    assert found["method"].item() == "ladder"
    assert abs(found["log_z"] - log_z) < 4 * found["log_z_error"]


def test_a_wide_seed_is_stored_and_repeats_the_run(tmp_path):
    model, options = gi.lattice("square", 3), {"method": "ladder", "precision": 0.5}
    first = gi.partition(model, 2, seed=2**70, **options)
    first.to_netcdf(tmp_path / "z.nc")
    seed = xr.load_dataset(tmp_path / "z.nc").attrs["seed"]
    assert gi.partition(model, 2, seed=seed, **options).identical(first)
