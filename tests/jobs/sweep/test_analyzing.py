"""`analyze` on results and files, and what a sweep says of glasses and their lowest energy."""

import json

import numpy as np
import pytest

import gpu_ising as gi
from gpu_ising.analysis import histogram
from gpu_ising.analysis.reweighting import histogram as histograms
from gpu_ising.jobs.sweep import analyzing
from tests.analysis.test_scaling import misses

GRID = {"sizes": "6,10,16", "temperatures": [2.1, 2.28, 2.5], "sweeps": 3000, "threads": 1}


@pytest.fixture(scope="module")
def result():
    return gi.sweep(**GRID, seed=1)


def test_a_sweep_ends_with_the_analysis_of_its_series(result):
    found = gi.analyze(result)
    assert max(misses(found.scaling, "square").values()) < 3
    assert json.loads(result.attrs["analysis"]) == found.summary()
    parts = (found.critical[f"nu_{kind}_error"] for kind in ("statistical", "systematic"))
    assert result.attrs["nu_error"] == pytest.approx(np.hypot(*parts))
    temperature, value, error = found.curves["square 16x16"]["specific_heat"]
    exact = gi.theory.kaufman(16, 16, temperature).specific_heat
    assert np.nanmax(abs(value - exact) / error) < 4
    peak = found.peaks["square 16x16"]["specific_heat"].height
    assert abs(peak.value - exact.max()) < 4 * peak.error


def test_files_add_up_but_one_chain_counts_once(result, tmp_path):
    alone = gi.analyze(result).critical
    gi.sweep(**GRID | {"sweeps": 1000}, seed=1, out=tmp_path / "shorter.nc")
    assert gi.analyze([tmp_path / "shorter.nc", result, result]).critical == alone
    assert gi.analyze(result.sel(size=16), result.sel(size=[6, 10])).critical == alone
    one, both = (
        gi.analyze(*given).curves["square 16x16"]["energy"].error
        for given in ([result], [result, gi.sweep(**GRID, seed=2)])
    )
    assert 0.55 < np.nanmedian(both) / np.nanmedian(one) < 0.87


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"coupling": 2}, "square 4x4, J = 2 and square 6x6 differ in their coupling"),
        ({"lattice": "triangular"}, "lattice"),
        ({"sizes": "4x8"}, "shape"),
    ],
)
def test_unlike_models_are_refused_by_name(result, change, named):
    with pytest.raises(gi.InputError, match=named):
        gi.analyze(result, gi.sweep(**{"sizes": 4, "temperatures": 2, "sweeps": 5} | change))


def test_a_checkpoint_alone_gives_what_is_finished(result, tmp_path, during):
    out, seen = tmp_path / "run.nc", []
    during(20, 1, lambda: seen.append((out.exists(), gi.analyze(out))))
    gi.sweep(**GRID | {"sizes": "6,10,16,20"}, seed=1, out=out, checkpoint_every=1e-9)
    [(had_file, found)] = seen
    assert not had_file
    assert "square 20x20 is left out" in found.scaling.notes[-1]
    assert found.peaks["square 6x6"] == gi.analyze(result).peaks["square 6x6"]


def test_a_failing_analysis_loses_no_sweep(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(analyzing, "analyze", lambda result: 1 / 0)
    gi.sweep(**GRID | {"sweeps": 600}, seed=1, out=tmp_path / "run.nc")
    assert gi.load(tmp_path / "run.nc").converged.all()
    assert "analysis failed" in caplog.text


def test_windows_do_not_change_a_histogram(result, monkeypatch):
    raw = gi.series(result, size=16, temperature=2.28)
    series = {name: raw[name].values for name in raw}
    whole = histogram(series, beta=0.4, n_sites=256, tau=1)
    monkeypatch.setattr(histograms, "_WINDOW_SAMPLES", 100)
    pieces = histogram(series, beta=0.4, n_sites=256, tau=1)
    np.testing.assert_allclose(pieces.sums, whole.sums)
    np.testing.assert_allclose(pieces.energies, whole.energies)


def test_a_glass_is_reweighted_by_its_overlap_and_finds_its_ground_states():
    glass = gi.lattice("square", 4, disorder="gaussian")
    result = gi.sweep(glass, temperatures=[0.6, 1, 1.6], realisations=3, sweeps=1500, seed=1)
    [joined] = gi.analyze(result).reweightings.values()
    curves = joined.curves([1, 1.3])
    assert curves["overlap"].value[0] == pytest.approx(result.overlap[0, 1].item(), abs=0.02)
    draws = [glass.realisation(k) for k in range(3)]
    exact = np.array([gi.theory.enumerate_model(one, [1.3, 1e-3]).energy for one in draws])
    assert curves["energy"].value[1] == pytest.approx(exact[:, 0].mean(), abs=0.01)
    assert result.lowest_energy[0, 0].item() == pytest.approx(exact[:, 1].mean(), abs=1e-6)


def test_a_glass_without_a_ladder_is_refused_or_explained(caplog, steps_made):
    options = {"sizes": 96, "disorder": "pm", "temperatures": 0.02, "max_sweeps": 40, "seed": 1}
    with pytest.raises(gi.InputError, match="one replica"):
        gi.sweep(**options, replicas=1)
    assert not steps_made
    message = gi.sweep(**options).message.item()
    assert "a smaller size or a higher temperature" in message
    assert "max-sweeps" not in message
    assert caplog.text.count("tempering ladder, so that is off") == 1
