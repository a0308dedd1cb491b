"""Sweeps of many realisations, which run in batches: against enumeration, and as stored runs."""

import json
from functools import cache
from itertools import product

import numpy as np
import pytest
import xarray as xr

import gpu_ising as gi
from gpu_ising.analysis import averages
from gpu_ising.analysis.reweighting.curves import jackknife_error
from gpu_ising.analysis.reweighting.splines import Spline
from gpu_ising.cli.repeat import repeating_run_file
from gpu_ising.engines.realisations import engine, reference
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.averages import judging, records
from gpu_ising.theory import enumerate_model
from tests.jobs.sweep import test_glass

ERRORS, COUNT, STEPS = 4.5, 40, 2**12
TEMPERATURES = [1.0, 1.6, 2.4]
GLASS = gi.lattice("square", (4, 3), disorder="pm")


def two_couplings(size, rng):
    return gi.lattice("square", (4, 3), coupling=rng.choice([1, 0.25], 24))


def small(**options):
    return gi.lattice("square", (4, 3), **options)


# name -> the model, and more arguments of the sweep
CASES = {
    "pm": (GLASS, {}),
    "sites": (small(disorder="site:0.75", field=0.5), {}),
    "houdayer": (GLASS, {"algorithm": "houdayer"}),
    "gaussian": (small(disorder="gaussian"), {}),
    "gaussian-houdayer-field": (small(disorder="gaussian", field=0.4), {"algorithm": "houdayer"}),
    "sites-houdayer": (
        gi.lattice("triangular", 4, coupling=-1, disorder="site:0.8"),
        {"algorithm": "houdayer", "order": "overlap", "sweeps": 8 * STEPS},
    ),
    "bonds": (small(disorder="bond:0.7"), {}),
    "biased": (small(disorder="pm:0.1"), {}),
    "random-field": (small(random_field="gaussian:1.5"), {}),
    "diluted-antiferromagnet": (
        gi.lattice("square", 4, coupling=-1, disorder="site:0.8", field=1),
        {},
    ),
    "family": (
        gi.models.edge_model.EdgeModel.member_of(
            gi.models.families.Family(two_couplings, 4, 0).tried()
        ),
        {},
    ),
}
QUICK = "pm", "sites"
cases = pytest.mark.parametrize(
    "case", [pytest.param(one, marks=() if one in QUICK else pytest.mark.slow) for one in CASES]
)


def swept(model=GLASS, **more):
    settings = {"temperatures": TEMPERATURES, "realisations": COUNT, "seed": 1, "threads": 1}
    return gi.sweep(model, **settings | more)


@cache
def long_run(case):
    return swept(CASES[case][0], **{"sweeps": STEPS} | CASES[case][1])


@cache
def enumerated(model, temperatures=tuple(TEMPERATURES)):
    return [enumerate_model(model.realisation(k), list(temperatures)) for k in range(COUNT)]


def exact(model, name, **more):
    """(temperature, realisation)"""
    return np.array([getattr(one, name) for one in enumerated(model, **more)]).T


def worst_lane(result, model):
    """In errors, allowing each replica only one independent sample in eight steps."""
    found, betas = gi.moments(result), 1 / np.array(TEMPERATURES)[:, None]
    samples = 4 * (found.steps - found.burn_in).values / 8
    variances = {
        "energy": exact(model, "specific_heat") / betas**2 / model.n_sites,
        "abs_magnetization": exact(model, "susceptibility") / betas / model.n_sites,
    }
    return max(
        (abs(found[name].values - exact(model, name)) / np.sqrt(variance / samples + 1e-9)).max()
        for name, variance in variances.items()
    )


@cases
def test_each_lane_samples_its_own_realisation(case):
    assert "batch of realisations" in long_run(case).step.item()
    assert worst_lane(long_run(case), CASES[case][0]) < ERRORS


def test_a_batch_that_runs_too_hot_fails(monkeypatch):
    right = engine.portable_log
    monkeypatch.setattr(engine, "portable_log", lambda values: 1.1 * right(values))
    assert worst_lane(swept(sweeps=STEPS), GLASS) > ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("case", ["houdayer", "bonds"])
def test_a_flood_that_stops_short_fails(case, monkeypatch):
    right = reference.least_sites
    monkeypatch.setattr(
        reference, "least_sites", lambda ends, bonds, n: right(ends[::2], bonds[:, ::2], n)
    )
    monkeypatch.setattr(reference, "SWEEPS", 1)
    model, more = CASES[case]
    assert worst_lane(swept(model, sweeps=STEPS, backend="numpy", **more), model) > ERRORS


@cases
def test_averages_are_those_of_the_exact_values(case):
    """Their errors hold the spread of the disorder too, so they are also held to 3%."""
    result, model = long_run(case).squeeze("size"), CASES[case][0]
    names = ["energy", "specific_heat", "abs_magnetization", "susceptibility"]
    expected = [{name: exact(model, name)[at].mean() for name in names} for at in range(3)]
    if "overlap" in result:
        for own, temperature in zip(expected, TEMPERATURES, strict=True):
            own |= test_glass.exact(model, temperature, COUNT)
            del own["overlap_distribution"]
    for at, own in enumerate(expected):
        for name, value in own.items():
            found, error = (result[name + end].values[at] for end in ("", "_error"))
            # The Binder ratio passes through zero, and follows from the moment ratio.
            share = {"specific_heat": 0.08, "binder_ratio": np.inf}.get(name, 0.03)
            assert abs(found - value) < min(ERRORS * error, share * abs(value)), name


@pytest.mark.slow
def test_the_length_in_a_random_field_is_the_connected_one():
    model, temperatures = gi.lattice("square", 4, random_field="pm:1"), [2.0, 2.2, 2.4]
    states = np.array(list(product((1, -1), repeat=16)), float)
    (first, second), waves = model.edges().T, np.exp(0.5j * np.pi * model.positions())
    modes, variances = states @ np.column_stack([np.ones(16), waves]), np.zeros((3, 3))
    for draw in map(model.realisation, range(512)):
        gains = (states[:, first] * states[:, second]).sum(axis=1) + states @ draw.fields()
        weights = np.exp(np.outer(1 / np.array(temperatures), gains))
        weights /= weights.sum(axis=1, keepdims=True)
        variances += weights @ abs(modes) ** 2 - abs(weights @ modes) ** 2
    expected = np.sqrt(variances[:, 0] / variances[:, 1:].mean(axis=1) - 1) / np.sqrt(2)
    result = swept(model, temperatures=temperatures[::2], realisations=512, sweeps=STEPS)
    np.testing.assert_allclose(result.correlation_length[0], expected[::2], rtol=0.01)
    (joined,) = gi.analyze(result).reweightings.values()
    np.testing.assert_allclose(
        4 * joined.curves(temperatures)["xi_over_l"].value, expected, rtol=0.01
    )
    connected = joined.curves(temperatures)["connected_second_moment"].value
    np.testing.assert_allclose(connected, variances[:, 0] / (512 * 16**2), rtol=0.01)


def test_a_random_field_gets_no_tc_from_its_binder_cumulants_alone():
    model = {"lattice": "cubic", "sizes": [3, 4, 5], "random_field": "pm:1"}
    result = gi.sweep(**model, realisations=8, temperatures=[7], sweeps=512, seed=1)
    assert "connected correlation length" in json.loads(result.attrs["analysis"])["reason"]
    assert "correlation_length" not in result


@pytest.mark.parametrize(
    "model",
    [
        {"random_field": "pm:1"},
        {"coupling": -1, "disorder": "site:0.8", "field": 0.5},
        {"lattice": "cubic", "sizes": "3x3x2,4x4x2,5x5x2", "random_field": "pm:1"},
    ],
    ids=["random-field", "diluted-antiferromagnet", "film"],
)
def test_a_random_field_leaves_a_plane_no_transition(model):
    settings = {"sizes": [4, 6, 8], "realisations": 2, "temperatures": [6], "sweeps": 256}
    found = json.loads(gi.sweep(**settings | model, seed=1).attrs["analysis"])
    assert "in two dimensions any random field" in found["reason"]


@pytest.mark.slow
def test_gamma_in_a_random_field_is_that_of_the_thermal_susceptibility():
    """gamma/nu is 1.485 (Fytas and Martin-Mayor, 2013). That of N <m^2> is 3 - 2 beta/nu."""
    model = {"lattice": "cubic", "sizes": [4, 6, 8], "random_field": "pm:1.3"}
    found = gi.sweep(**model, realisations=1024, temperatures="3.2:4.2:5", seed=1).attrs
    assert abs(found["gamma_over_nu"] - 1.485) < 3 * found["gamma_over_nu_error"]
    assert found["gamma_over_nu"] + 2 * found["beta_over_nu"] < 2.7


def diluted(sign):
    return lambda size, rng: gi.lattice("square", size, coupling=sign * (rng.random(288) < 0.5))


@pytest.mark.parametrize("series", [False, True])
def test_a_diluted_family_has_the_pattern_of_its_whole_lattice(series):
    neel = gi.lattice("square", 12, coupling=-1).order_pattern().reshape(12, 12)

    def in_a_field(size, rng):
        return diluted(-1.0)(size, rng).varied(field=0.7 * series)

    settings = {"sizes": [12], "temperatures": [1.5 if series else 0.6], "sweeps": 1024}
    found = swept(in_a_field, **settings, series=series, realisations=4 if series else COUNT)
    assert ("batch" in found.step.item()) != series
    if series:  # in a field, loose spins all point one way
        same_chains = swept(in_a_field, **settings, order=neel, realisations=4)
        expected = pytest.approx(same_chains.order.item())
    else:
        expected = pytest.approx(swept(diluted(1.0), **settings).abs_magnetization.item(), abs=0.01)
    assert found.staggered_magnetization.item() == expected


def test_draws_that_order_in_different_patterns_each_keep_their_own():
    def mattis(size, rng):
        signs = rng.choice([1.0, -1.0], (size, size))
        return gi.lattice("square", size, coupling=[signs * np.roll(signs, -1, a) for a in (0, 1)])

    lines = []
    result = swept(mattis, sizes=[4], temperatures=[1.5], sweeps=256, progress=lines.append)
    exact = enumerate_model(gi.lattice("square", 4), [1.5]).abs_magnetization
    assert abs(result.staggered_magnetization - exact) < 4 * result.staggered_magnetization_error
    assert any("one at a time: they order in different patterns" in line for line in lines)


def test_the_overlap_distribution_is_the_exact_one():
    found = long_run("pm").overlap_distribution.values[0, 0]
    expected = test_glass.exact(GLASS, TEMPERATURES[0], COUNT)["overlap_distribution"]
    np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.parametrize(("case", "name"), [("pm", "overlap"), ("sites", "abs_magnetization")])
def test_curves_between_the_rungs_are_the_exact_ones(case, name):
    between, model = (1.15, 1.4, 2.0), CASES[case][0]
    (joined,) = gi.analyze(long_run(case)).reweightings.values()
    curves = joined.curves(between)
    for own in "energy", name:
        expected = exact(model, own, temperatures=between).mean(axis=1)
        np.testing.assert_allclose(curves[own].value, expected, rtol=0.008)
    log_z = exact(model, "log_z", temperatures=between).mean(axis=1)
    difference = joined.log_z_difference(1 / between[2], 1 / between[0])
    assert difference.value == pytest.approx(log_z[0] - log_z[2], rel=0.005)
    assert np.isnan(joined.curves([0.5])["energy"].value).all()


def exact_disorder_average(model, temperature):
    """Over all signs of a 3x3 glass. Those of a spanning tree can be gauged away."""
    edges, states = model.edges(), np.array(list(product((1, -1), repeat=9)))
    tree = np.zeros(len(edges), bool)
    for site in range(1, 9):
        tree[np.flatnonzero(edges.max(axis=1) == site)[0]] = True
    signs = np.ones((2**10, len(edges)))
    signs[:, ~tree] = list(product((1, -1), repeat=10))
    energies = -signs @ (states[:, edges[:, 0]] * states[:, edges[:, 1]]).T
    weights = np.exp(-energies / temperature)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = (weights * energies).sum(axis=1)
    pairs = np.einsum("ds,si,sj->dij", weights, states, states)
    return {
        "energy": mean.mean() / 9,
        "specific_heat": ((weights * energies**2).sum(1) - mean**2).mean() / 9 / temperature**2,
        "glass_susceptibility": (pairs**2).sum(axis=(1, 2)).mean() / 9,
        "link_overlap": (pairs[:, edges[:, 0], edges[:, 1]] ** 2).mean(),
    }


def misses(seeds, **more):
    """In errors, by name, each (seed, temperature)."""
    model, found = gi.lattice("square", 3, disorder="pm"), {}
    expected = [exact_disorder_average(model, one) for one in TEMPERATURES]
    for seed in range(seeds):
        own = gi.lattice("square", 3, disorder="pm", disorder_seed=seed)
        result = swept(own, seed=seed, **more).squeeze("size")
        for name in expected[0]:
            miss = (result[name] - [one[name] for one in expected]) / result[f"{name}_error"]
            found.setdefault(name, []).append(miss.values)
    return {name: np.array(own) for name, own in found.items()}


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"realisations": 64}, {"realisations": 2048, "sweeps": 512}])
def test_errors_cover_although_the_thermal_noise_is_shared(settings):
    for name, own in misses(100, **settings).items():
        ratio = np.sqrt(np.nanmean(own**2))
        print(settings, name, f"miss / error {ratio:.2f}, worst {np.nanmax(abs(own)):.1f}")
        assert np.isnan(own).mean() < 0.05
        assert 0.75 < ratio < 1.25


@pytest.mark.slow
def test_errors_that_ignore_the_shared_noise_do_not_cover(monkeypatch):
    monkeypatch.setattr(records, "shared_noise", lambda sums, counts: 0 * sums[:, 0])
    monkeypatch.setattr(judging, "_SIGNIFICANT", np.inf)
    assert np.sqrt(np.mean(misses(20, realisations=2048, sweeps=512)["energy"] ** 2)) > 2


@pytest.mark.parametrize("common", [0, 0.3])
def test_the_error_of_a_synthetic_average_covers(common):
    """Each realisation has its own mean and noise, and all have the `common` noise."""
    rng, misses, alone = np.random.default_rng(1), [], []
    for _ in range(400):
        blocks = 0.1 * rng.normal(size=200) + rng.normal(size=(32, 200))
        blocks += common * rng.normal(size=(32, 1))
        halves = np.stack([blocks[:, half::2].sum(axis=1) for half in (0, 1)], axis=1)
        shared = averages.shared_noise(halves, np.full((32, 2), 100.0))
        for own, noise in (misses, shared), (alone, 0 * shared):
            own.append(np.divide(*averages.Sample(blocks.mean(axis=0), noise).estimate()))
    assert np.std(misses) == pytest.approx(1, abs=0.13)
    assert (np.std(alone) > 2) == bool(common)


@pytest.mark.parametrize(
    ("model", "temperature", "name"),
    [
        (GLASS, 0.3, "specific_heat"),
        (small(disorder="site:0.92", field=0.5), 0.8, "specific_heat"),
        (small(disorder="site:0.92", field=0.5), 1.3, "signed_susceptibility"),
    ],
)
def test_errors_allow_for_events_that_no_realisation_saw(model, temperature, name):
    expected = exact(model, name, temperatures=(temperature,)).mean()
    for seed in range(6):
        result = swept(model, temperatures=[temperature], sweeps=256, seed=seed)
        assert not abs(result[name] - expected).item() > 3 * result[f"{name}_error"].item()
        assert not result.tau_energy.item() > 256


@pytest.mark.slow
def test_errors_allow_for_the_turning_of_a_block_that_all_realisations_have():
    def two_rings(size, rng):
        ends = product((0, size), range(size), (1, 2, 3))
        bonds = [(at + k, at + (k + d) % size, rng.choice([1, 1.25])) for at, k, d in ends]
        return gi.graph([*bonds, (0, size, 2.0)])

    temperatures = np.array([0.45, 0.55])
    apart = 1 / (1 + np.exp(4 / temperatures))
    for seed in range(6):
        result = swept(two_rings, sizes=[40], temperatures=temperatures, seed=seed)
        miss = result.susceptibility - 80 / temperatures * apart * (1 - apart)
        assert (abs(miss) < 3 * result.susceptibility_error).all()


def test_the_errors_of_curves_allow_for_unseen_events_too():
    (joined,) = gi.analyze(swept(temperatures=[0.3, 1.0], sweeps=1024)).reweightings.values()
    _, value, error = joined.curves([0.35])["specific_heat"]
    assert abs(value - exact(GLASS, "specific_heat", temperatures=(0.35,)).mean()) < 3 * error


@pytest.mark.parametrize("rungs", [2, 3, 5])
def test_a_spline_through_exact_moments_states_its_own_error(rungs):
    def knots(beta):
        values, slopes = 1 / np.cosh(2 * beta - 3), -2 * np.tanh(2 * beta - 3)
        return np.repeat(np.array([values, values * slopes])[..., None], 100, axis=-1)

    betas, between = np.linspace(1, 2, rungs), np.linspace(1, 2, 41)
    named = dict.fromkeys(("energy", "energy_variance", "order_2"), knots(betas))
    found = Spline(betas, np.ones(rungs), named).averages(between)["energy"]
    miss, error = abs(found[:, 0] - knots(between)[0, :, 0]), jackknife_error(found)
    assert miss.max() > 1e-4
    assert (miss < 3 * error + 1e-12).all()
    assert error.max() < 5 * miss.max()


def test_an_average_without_a_tc_asks_for_realisations():
    result = swept(None, sizes=[3, 4, 5], disorder="pm", temperatures=[1.5, 2], sweeps=256)
    assert "more `realisations`" in gi.analyze(result).scaling.reason


def test_a_model_with_five_competing_starts_runs_in_batches():
    model = gi.lattice("square", 4, coupling=-1, disorder="site:0.7", field=2)
    assert "batch of realisations" in swept(model, sweeps=8).step.item()


HARD = {"model": gi.lattice("square", 10, disorder="pm"), "temperatures": [0.4, 1.0]}


def test_slow_realisations_run_longer_and_all_are_averaged():
    result = swept(**HARD)
    found = gi.moments(result)
    assert result.converged.all()
    assert len(set(found.steps.values.flat)) > 1
    assert (found.burn_in == found.steps // 2).all()
    np.testing.assert_allclose(found.energy.mean("realisation"), result.energy[0], rtol=1e-12)


@pytest.mark.parametrize(("sweeps", "reason"), [(3, "too short"), (128, "too few round trips")])
def test_an_average_that_is_out_of_equilibrium_has_no_estimates(sweeps, reason):
    result = swept(gi.lattice("square", 20, disorder="pm"), temperatures=[0.3], sweeps=sweeps)
    assert reason in result.message.item()
    assert np.isnan(result.energy.item())


@pytest.mark.parametrize("test", ["drifts", pytest.param("link overlap", marks=pytest.mark.slow)])
def test_each_test_of_the_average_sees_a_quench_by_itself(test, monkeypatch):
    monkeypatch.setattr(judging, "_SLOW", 0)
    if test != "drifts":
        monkeypatch.setattr(judging, "_SIGNIFICANT", np.inf)
    model = gi.lattice("square", 20, disorder="pm" if test == "drifts" else "gaussian")
    result = swept(model, temperatures=[0.2], sweeps=64, realisations=256, algorithm="tempering")
    assert test in result.message.item()


def test_a_precision_that_the_disorder_prevents_asks_for_realisations_not_steps():
    result = swept(temperatures=[1.0], precision=0.001)
    assert "raise `realisations` to about" in result.message.item()
    assert result.converged.item()
    assert result.steps.item() <= 1024
    assert "even 100,000" in swept(temperatures=[1.0], precision=1e-9).message.item()


def assert_same(result, expected):
    xr.testing.assert_allclose(
        result.drop_vars("message"), expected.drop_vars("message"), rtol=1e-9
    )
    xr.testing.assert_equal(gi.moments(result), gi.moments(expected))


def test_a_run_that_is_stopped_again_and_again_ends_the_same(tmp_path):
    settings, out = {"realisations": 600, "max_sweeps": 512}, tmp_path / "run.nc"
    for _ in range(5):
        assert not swept(out=out, max_time=1e-9, **settings).attrs["finished"]
        assert len(list(tmp_path.glob("run.nc.checkpoint/*"))) <= 5
    assert gi.status(out)["points"] == 3 * 600
    assert_same(swept(out=out, **settings), swept(**settings))
    assert gi.status(out)["converged"] == 3 * 600


def test_the_reference_and_workers_give_the_same_average():
    settings = {"realisations": 520, "sweeps": 64, "temperatures": [2.0]}
    for where in {"backend": "numpy"}, {"workers": 2}:
        assert_same(swept(**settings | where), swept(**settings))


def test_realisations_and_steps_can_be_raised_and_temperatures_added(tmp_path):
    out = tmp_path / "run.nc"
    first = gi.moments(swept(out=out, sweeps=256))
    raised = swept(out=out, sweeps=256, realisations=530)
    xr.testing.assert_equal(gi.moments(raised).isel(realisation=slice(COUNT)), first)
    assert_same(raised, swept(sweeps=256, realisations=530))
    assert_same(swept(out=out, sweeps=512, realisations=530), swept(sweeps=512, realisations=530))
    more = swept(out=out, sweeps=512, realisations=530, temperatures=[*TEMPERATURES, 3.0])
    assert more.converged.all()
    with pytest.raises(InputError, match="realisations"):
        swept(out=out, sweeps=512, realisations=100, temperatures=[*TEMPERATURES, 3.0])


def test_a_few_realisations_can_be_raised_to_many_and_keep_their_series(tmp_path):
    settings = {"out": tmp_path / "run.nc", "sweeps": 256, "temperatures": [2.0]}
    series = gi.series(swept(realisations=2, **settings), realisation=1).energy.values
    assert gi.series(swept(realisations=3, **settings), realisation=2).sizes["step"] == 256
    result = swept(**settings)
    np.testing.assert_array_equal(gi.series(result, realisation=1).energy, series)
    assert result.energy.item() == swept(**settings | {"out": None}).energy.item()


def test_series_are_kept_on_request_and_a_stored_run_keeps_its_kind(tmp_path):
    settings = {"sweeps": 32, "temperatures": [3.0], "realisations": 32}
    batched, kept = tmp_path / "batched.nc", tmp_path / "kept.nc"
    with pytest.raises(InputError, match="series=True"):
        gi.series(swept(out=batched, **settings))
    with pytest.raises(InputError, match="keep no `series`"):
        swept(out=batched, series=True, **settings)
    swept(out=kept, series=True, **settings)
    result = swept(out=kept, **settings | {"sweeps": 40})
    assert gi.series(result, realisation=31).sizes["step"] == 40
    assert ["series = true" in repeating_run_file(one) for one in (kept, batched)] == [True, False]
    with pytest.raises(InputError, match="did not run in batches"):
        gi.moments(result)


def test_a_damaged_batch_is_run_again_and_a_damaged_file_is_refused(tmp_path):
    out = tmp_path / "run.nc"
    swept(out=out, sweeps=256, max_time=1e-9)
    for path in tmp_path.glob("run.nc.checkpoint/*.chains"):
        path.write_bytes(bytes(100))
    assert_same(swept(out=out, sweeps=256), swept(sweeps=256))
    data = bytearray(out.read_bytes())
    data[data.index(b"block_sums.npy") + 500] ^= 1
    out.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        gi.analyze(out)


def test_draws_that_cannot_share_words_run_one_at_a_time_and_say_why():
    def ring_with_a_chord(size, rng):
        ring = [(site, (site + 1) % size) for site in range(size)]
        return gi.graph([*ring, (0, int(rng.integers(2, size - 1)))])

    lines = []
    result = swept(ring_with_a_chord, sizes=[8], temperatures=[3], sweeps=8, progress=lines.append)
    assert "batched" not in json.loads(result.attrs["settings"])["models"][0]
    assert any("one at a time: their sites or edges differ" in line for line in lines)
    needs = swept(ring_with_a_chord, sizes=[8], temperatures=[3], sweeps=8, dry_run=True)
    assert "one at a time" in needs.attrs["summary"]


def test_a_late_draw_that_does_not_fit_is_refused():
    def mostly_mild(size, rng):
        return small(coupling=np.append(np.ones(23), 1e4 if rng.random() < 0.01 else 0.5))

    with pytest.raises(InputError, match=r"far beyond those of the first.*series=True"):
        swept(mostly_mild, sizes=[4], realisations=512, sweeps=8)


def test_a_dry_run_counts_no_series():
    needs = swept(gi.lattice("cubic", 8, disorder="pm"), realisations=4096, dry_run=True).attrs
    assert needs["disk_bytes"]["most"] < 2e8
    assert 0 < needs["seconds"]["least"] < needs["seconds"]["most"]


def test_a_dry_run_counts_what_many_realisations_take_on_the_host():
    needs = swept(realisations=100_000, sweeps=8, dry_run=True).attrs
    assert needs["seconds"]["expected"] > 1
    assert needs["memory_bytes"] > 5e8


def test_a_dry_run_leaves_no_time_to_batches_that_have_finished(tmp_path):
    swept(out=tmp_path / "run.nc", temperatures=[2.0])
    again = {"out": tmp_path / "run.nc", "dry_run": True}
    assert swept(temperatures=[2.0], **again).attrs["seconds"]["most"] == 0
    assert swept(temperatures=[2.0, 3.0], **again).attrs["seconds"]["most"] > 0
