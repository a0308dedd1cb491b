import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.backends.backend import Module
from gpu_ising.engines.replicas import Replicas
from gpu_ising.engines.variates import portable_log
from gpu_ising.samplers.ladder import MAX_HIDDEN_RUNGS, build_ladder
from gpu_ising.samplers.tempering import SwapCounter
from gpu_ising.theory import enumerate_model
from tests.engines.packed.test_physics import deviation

GLASS = gi.lattice("square", (4, 4), disorder="pm", disorder_seed=1)
FERROMAGNET = gi.lattice("square", 4)


def worst_deviation(model, temperatures):
    sampler = gi.Sampler(model, temperatures, algorithm="tempering", replicas=32, seed=0)
    sampler.step(100)
    energies = sampler.record(1000)["energy"].mean(axis=-1)
    exact = [enumerate_model(model, temperature).energy for temperature in temperatures]
    return max(map(deviation, energies, exact))


@pytest.mark.parametrize(("model", "temperatures"), [(FERROMAGNET, [3, 2, 2.5]), (GLASS, [0.7, 2])])
def test_swaps_leave_each_temperature_in_equilibrium(model, temperatures):
    assert worst_deviation(model, temperatures) < 4


def test_swaps_by_the_energy_per_spin_fail(monkeypatch):
    def per_spin(keys, count, gaps):
        return Replicas(keys, count, gaps / FERROMAGNET.n_sites)

    monkeypatch.setattr("gpu_ising.samplers.chain_table.Replicas", per_spin)
    assert worst_deviation(FERROMAGNET, [3, 2, 2.5]) > 4


def test_the_overlap_is_that_of_neighbouring_replicas():
    sampler = gi.Sampler(GLASS, [0.7, 2], replicas=3, seed=0)
    series = sampler.record(7)
    spins = sampler.spins()
    expected = (spins * np.roll(spins, -1, axis=1)).mean(axis=(2, 3))
    np.testing.assert_array_equal(series["overlap"][..., -1], expected)
    np.testing.assert_array_equal(series["energy"][..., -1], sampler.energy())


def test_a_ladder_is_the_same_in_any_order_on_any_backend_and_in_pieces():
    first = gi.Sampler(GLASS, [0.7, 2], replicas=2, seed=4, backend="cpu")
    second = gi.Sampler(GLASS, [2, 0.7], replicas=2, seed=4, backend="numpy")
    first.step(20)
    second.record(9)
    second.step(11)
    np.testing.assert_array_equal(first.spins(), second.spins()[::-1])
    np.testing.assert_array_equal(first.round_trips, second.round_trips)


def test_hidden_rungs_carry_a_lone_temperature():
    sampler = gi.Sampler(gi.lattice("square", 12, disorder="pm"), 0.6, replicas=2, seed=0)
    sampler.step(2000)
    assert sampler.ladder_is_unbroken
    assert sampler.spins().shape == (1, 2, 12, 12)
    assert 0.2 < sampler.swap_rates[0] < 1
    assert sampler.round_trips.min() >= 5


def test_a_ladder_too_long_to_cross_is_approached_from_both_sides():
    model = gi.lattice("square", 128, disorder="pm")
    two_sided, given = (
        gi.Sampler(model, 0.1, replicas=2, start=s, seed=0) for s in (None, "random")
    )
    for sampler in two_sided, given:
        sampler.step(20)
    annealed, quenched = two_sided.energy()[0]
    assert not two_sided.ladder_is_unbroken
    assert annealed < quenched - 0.02
    assert quenched == given.energy()[0, 1] == pytest.approx(given.energy()[0, 0], abs=0.02)


def test_round_trips_when_every_swap_is_accepted():
    rungs = 5
    ladder = Replicas(np.zeros((rungs, 2), np.uint32), 1, np.ones(rungs - 1))
    swaps = SwapCounter(rungs, 1)
    for step in range(2 * rungs * 20):
        swaps.count(step, ladder.sources(step, np.zeros(rungs))[None])
    # Each configuration goes round in 2 x rungs steps, once it has first touched the hot end.
    assert rungs * 19 <= swaps.round_trips[0] <= rungs * 20
    np.testing.assert_array_equal(swaps.rates(), [np.nan, 1, 1, 1, 1])


@given(st.integers(1, 5), st.integers(1, 3), st.lists(st.integers(1, 40), min_size=1, max_size=4))
def test_statistics_of_many_steps_follow_each_configuration(rungs, replicas, calls):
    rng, chains = np.random.default_rng(0), rungs * replicas
    ladder = Replicas(
        rng.integers(2**32, size=(chains, 2), dtype=np.uint32), replicas, np.ones(rungs - 1)
    )
    swaps, step = SwapCounter(rungs, replicas), 0
    visits, accepted = np.full(chains, "", object), np.zeros((rungs - 1, replicas), int)
    for steps in calls:
        origins = [np.arange(chains)]
        for sources in (ladder.sources(step + k, rng.normal(size=chains)) for k in range(steps)):
            origins.append(origins[-1][sources])
            accepted += (sources > np.arange(chains)).reshape(rungs, -1)[:-1]
            visits = visits[sources]
            visits[:replicas] += "h"
            visits[-replicas:] += "c" * (rungs > 1)
        swaps.count(step, np.array(origins[1:]))
        step += steps
    trips = np.reshape([seen.lstrip("c").count("ch") for seen in visits], (rungs, -1)).sum(axis=0)
    np.testing.assert_array_equal(swaps.round_trips, trips)
    np.testing.assert_array_equal(swaps.counters["accepted"], accepted)
    tried = [(step + 1 - pair % 2) // 2 for pair in range(rungs - 1)]
    assert swaps.counters["tried"].tolist() == tried


@pytest.mark.parametrize("algorithm", ["tempering", "glauber"])
def test_ctrl_c_as_a_launch_returns_leaves_whole_steps(monkeypatch, request, algorithm):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    interrupted, unbroken = (
        gi.Sampler(GLASS, [0.7, 2], algorithm=algorithm, replicas=2, seed=0, backend="cpu")
        for _ in range(2)
    )
    launch = Module.launch

    def launch_and_interrupt(*arguments):
        launch(*arguments)
        signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Module, "launch", launch_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            interrupted.step(10**6)
    assert 0 < interrupted.steps < 10**6
    unbroken.step(interrupted.steps)
    np.testing.assert_equal(interrupted.state(), unbroken.state())


def test_spins_and_temperatures_can_be_set_under_tempering():
    sampler = gi.Sampler(GLASS, [0.7, 2], replicas=2, seed=0)
    spins = np.random.default_rng(0).choice([-1, 1], (2, 2, 4, 4))
    sampler.set_spins(spins)
    sampler.temperature = [3, 0.3]
    np.testing.assert_array_equal(sampler.spins(), spins)
    with pytest.raises(gi.InputError, match="ladder"):
        sampler.keep([0])


@given(
    st.lists(st.floats(0, 1e6), min_size=1, max_size=5, unique=True), st.sampled_from([4, 30, 300])
)
def test_a_ladder_holds_the_given_betas_and_is_bounded(betas, side):
    ladder, *_ = build_ladder(gi.lattice("square", side, coupling=-1, field=1), np.array(betas))
    assert (np.diff(ladder) > 0).all()
    assert set(betas) <= set(ladder)
    assert len(ladder) <= len(betas) + MAX_HIDDEN_RUNGS


@given(st.floats(2**-53, 1))
def test_portable_log(value):
    assert portable_log(np.array([value]))[0] == pytest.approx(np.log(value), abs=1e-14)
