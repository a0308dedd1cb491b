import numpy as np
import pytest

import gpu_ising as gi
from gpu_ising.mixing.history import History
from gpu_ising.mixing.slopes import measured_slope
from gpu_ising.theory.states import spin_table

SMALL = gi.lattice("square", (2, 4), periodic=False)


def exact_tau(algorithm, observable, temperature=2.0):
    """1/2 + sum of rho in a sampler's steps, from the transition matrix."""
    chain = gi.theory.ising_chain(SMALL, temperature, algorithm)
    updates = {"random-site": SMALL.n_sites, "jerrum-sinclair": SMALL.n_edges}.get(algorithm, 1)
    spins = spin_table(SMALL.n_sites, chain.states)
    values = {
        "energy": spins[:, SMALL.edges()].prod(axis=2).sum(axis=1),
        "order": spins.sum(axis=1),
        "abs-order": abs(spins.sum(axis=1)),
    }[observable]
    if algorithm == "jerrum-sinclair":
        values = np.bitwise_count(chain.states)
    later = values = values - chain.stationary @ values
    total = 0.0
    for _ in range(300):
        for _ in range(updates):
            later = chain.matrix @ later
        total += chain.stationary @ (values * later)
    return 0.5 + total / (chain.stationary @ values**2)


@pytest.mark.parametrize(
    ("algorithm", "observable"),
    [
        ("glauber", "order"),
        ("glauber", "energy"),
        ("random-site", "abs-order"),
        ("swendsen-wang", "energy"),
        ("jerrum-sinclair", "energy"),
    ],
)
def test_times_match_the_transition_matrix(algorithm, observable):
    (point,) = gi.mixing.autocorrelation(
        SMALL, 2, algorithm=algorithm, observable=observable, precision=0.02, seed=1
    ).points
    assert point["tau_error"] <= 0.02 * point["tau"]
    assert abs(point["tau"] - exact_tau(algorithm, observable)) < 4 * point["tau_error"]


def test_the_slowest_observable_depends_on_the_algorithm():
    study = gi.mixing.autocorrelation(SMALL, 2, algorithm="glauber,swendsen-wang", seed=1)
    local, cluster = study.points
    assert local["observable"] == "order"
    assert cluster["observable"] != "order"


def test_a_sign_that_never_turns_is_refused_and_left_out_of_the_fit():
    models = [gi.lattice("square", side) for side in (2, 4, 32)]
    study = gi.mixing.autocorrelation(models, 2, max_sweeps=30_000, seed=1)
    assert [point["converged"] for point in study.points] == [True, True, False]
    assert study.points[2]["tau"] is None
    assert "abs-order" in study.points[2]["message"]
    assert study.fits[0]["sizes"] == [2, 4]


@pytest.mark.parametrize(("temperature", "steps"), [("tc", 2000), ("tc", 1), (0.05, 2000)])
def test_short_and_frozen_runs_have_no_time(temperature, steps):
    model = gi.lattice("square", 32)
    (point,) = gi.mixing.autocorrelation(model, temperature, max_sweeps=steps, seed=1).points
    assert (point["converged"], point["tau"], point["seconds_per_sample"]) == (False, None, None)
    assert point["steps"] <= steps


def test_wide_bins_keep_the_time_of_a_known_series():
    from scipy.signal import lfilter

    random, state = np.random.default_rng(1), np.zeros((4, 1))

    def record(steps):
        series, state[...] = lfilter([1], [1, -0.9], random.normal(size=(4, steps)), zi=state)
        return {"x": 1e6 + series}

    history = History(record, 4, precision=0.03)
    while history.extend(500_000):
        pass
    verdict = history.judge()
    assert verdict.converged
    tau, error = verdict.times["x"]
    assert abs(tau - 9.5) < 4 * error < 0.15 * 9.5


def test_a_bent_line_widens_the_error_of_its_slope():
    x, errors = np.arange(4.0), np.full(4, 1e-3)
    assert measured_slope(x, 2 * x, errors) == pytest.approx((2, 1e-3 / 5**0.5))
    assert measured_slope(x, 2 * x + (x == 0), errors).error > 0.25
    assert measured_slope(x[:1], x[:1], errors[:1]) is None


def test_hubers_chain_needs_fewer_steps_than_jerrum_sinclair():
    study = gi.mixing.huber(gi.lattice("square", 4), precision=0.1, seed=1)
    ratios = {point["algorithm"]: point["steps_over_huber"] for point in study.points}
    assert ratios["huber"] == 1
    assert ratios["jerrum-sinclair"] > 5


@pytest.mark.slow
def test_error_bars_are_calibrated():
    def deviation(seed):
        (point,) = gi.mixing.autocorrelation(SMALL, 2, observable="order", seed=seed).points
        return (point["tau"] - exact) / point["tau_error"]

    exact = exact_tau("glauber", "order")
    deviations = np.array([deviation(seed) for seed in range(200)])
    assert abs(deviations.mean()) < 0.5
    assert 0.6 < deviations.std() < 1.2


@pytest.mark.slow
def test_glauber_has_the_known_exponent_in_two_dimensions():
    models = [gi.lattice("square", side) for side in (4, 6, 8, 12, 16)]
    (fit,) = gi.mixing.autocorrelation(models, precision=0.04, max_sweeps=10**7, seed=1).fits
    print(fit)
    assert abs(fit["z"] - 2.1665) < min(3 * fit["z_error"], 0.1)


def test_no_study_joins_its_replicas():
    with pytest.raises(gi.InputError, match="houdayer"):
        gi.mixing.autocorrelation(gi.lattice("square", 4, disorder="pm"), 2, algorithm="houdayer")
