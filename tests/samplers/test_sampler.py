"""The Sampler's interface, and what must not change a chain's bits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ising as gi

MODEL = gi.lattice("square", (6, 10))
BACKENDS = ["cpu", "numpy"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_shapes_and_types(backend):
    sampler = gi.Sampler(MODEL, [2.0, 3.0], replicas=3, backend=backend)
    series = sampler.record(5)
    spins = sampler.spins()
    assert (spins.shape, spins.dtype, set(spins.ravel())) == ((2, 3, 6, 10), np.int8, {-1, 1})
    assert sampler.steps == 5
    np.testing.assert_array_equal(series["energy"][..., -1], sampler.energy())
    np.testing.assert_allclose(sampler.magnetization(), spins.mean(axis=(2, 3)))
    packed = np.packbits(spins > 0, axis=-1, bitorder="little")
    np.testing.assert_array_equal(sampler.spins(packed=True), packed)


@pytest.mark.parametrize("backend", BACKENDS)
def test_spins_are_copied_both_ways(backend):
    sampler = gi.Sampler(MODEL, 5.0, backend=backend)
    given_spins = np.ones((1, 1, 6, 10), np.int8)
    sampler.set_spins(given_spins)
    sampler.spins()[...] = -1
    assert sampler.magnetization() == 1
    sampler.step(2)
    assert (given_spins == 1).all()


@settings(max_examples=30)
@given(
    algorithm=st.sampled_from(["auto", "glauber", "swendsen-wang"]),
    temperatures=st.lists(
        st.integers(10, 40).map(lambda t: t / 10), min_size=1, max_size=4, unique=True
    ),
    replicas=st.integers(2, 4),
    pieces=st.lists(st.integers(0, 5), max_size=4),
)
def test_batching_and_splitting_change_no_bit(algorithm, temperatures, replicas, pieces):
    together = gi.Sampler(MODEL, temperatures, algorithm=algorithm, replicas=replicas, seed=9)
    for steps in pieces:
        together.record(steps)
    alone = gi.Sampler(MODEL, temperatures[-1], algorithm=algorithm, replicas=2, seed=9)
    alone.step(sum(pieces))
    np.testing.assert_array_equal(together.spins()[-1:, :2], alone.spins())

    together.keep([len(temperatures) - 1])
    for sampler in together, alone:
        sampler.step(3)
    np.testing.assert_array_equal(together.spins()[:, :2], alone.spins())


@pytest.mark.parametrize("side", [6, 5])
@pytest.mark.parametrize("algorithm", ["auto", "wolff", "tempering"])
def test_a_state_moves_between_backends(side, algorithm):
    def make(backend, seed=2):
        model = gi.lattice("square", side)
        return gi.Sampler(
            model, [1.5, 3], algorithm=algorithm, replicas=2, seed=seed, backend=backend
        )

    unbroken, resumed = make("cpu"), make("numpy")
    unbroken.step(31)
    state = unbroken.state()
    unbroken.step(12)
    resumed.restore(state)
    resumed.step(12)
    np.testing.assert_equal(resumed.state(), unbroken.state())
    with pytest.raises(gi.InputError, match="another seed"):
        make("cpu", seed=3).restore(state)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("kind", "size", "coupling"),
    [
        ("square", 70, 1),
        ("square", (34, 8), -1),
        ("square", (8200, 2), 1),
        ("cubic", (6, 4, 6), 1),
        ("square", 9, 1),
        ("honeycomb", 5, -1),
    ],
)
def test_the_fourier_mode_is_that_of_the_spins(kernel_backend, kind, size, coupling):
    model = gi.lattice(kind, size, coupling=coupling)
    sampler = gi.Sampler(model, [0.1, 2.4], algorithm="glauber", seed=1, backend=kernel_backend)
    mode = sampler.record(3)["fourier_mode"][:, 0, -1]
    order = sampler.spins()[:, 0] * model.order_pattern().reshape(model.shape)
    waves = [np.fft.fft(order, axis=1 + axis).take(1, 1 + axis) for axis in model.fourier_axes]
    if kind == "honeycomb":  # the second site of a cell lies a third of the way across
        waves = [wave * np.exp([0, -2j * np.pi / 3 / size]) for wave in waves]
    powers = [abs(wave.reshape(2, -1).sum(axis=1) / model.n_sites) ** 2 for wave in waves]
    np.testing.assert_allclose(mode, np.mean(powers, axis=0), rtol=1e-3, atol=1e-9)


def test_a_drawn_seed_repeats_the_run():
    first, other = gi.Sampler(MODEL, 3.0), gi.Sampler(MODEL, 3.0)
    again = gi.Sampler(MODEL, 3.0, seed=first.seed)
    assert first.seed != other.seed
    np.testing.assert_array_equal(first.record(9)["energy"], again.record(9)["energy"])


@pytest.mark.parametrize(
    ("options", "algorithm", "start"),
    [
        ({}, "auto", "both"),
        ({}, "swendsen-wang", "both"),
        ({}, "glauber", "ordered"),
        ({"disorder": "pm"}, "auto", "random"),
    ],
)
def test_default_starts(options, algorithm, start):
    model = gi.lattice("square", 32, **options)
    sampler = gi.Sampler(model, 2.0, algorithm=algorithm, replicas=2, seed=1)
    ordered = {"both": [True, False], "ordered": [True, True], "random": [False, False]}[start]
    assert sampler.method.start == start
    assert list(sampler.magnetization()[0] == 1) == ordered


def test_an_antiferromagnet_in_a_field_needs_no_ladder_unless_its_edges_are_open():
    periodic, open_box = (
        gi.Sampler(gi.lattice("square", 8, coupling=-1, field=0.5, periodic=p), 1.0).method
        for p in (True, False)
    )
    assert (periodic.tempering, periodic.start, open_box.tempering) == (False, "ordered", True)


def test_a_graph_in_pieces_does_not_start_all_ordered():
    for edges, start in ([(0, 1), (2, 3)], "both"), ([(0, 1), (1, 2)], "ordered"):
        assert gi.Sampler(gi.graph(edges), 1.0, algorithm="glauber").method.start == start


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_temperature_can_be_changed(backend):
    sampler = gi.Sampler(gi.lattice("square", 64), 0.1, seed=1, backend=backend)
    sampler.step(1)
    assert sampler.energy() == -2
    sampler.beta = 0
    assert (sampler.energy(), sampler.temperature) == (-2, np.inf)
    sampler.step(1)
    assert abs(sampler.energy()) < 5 * np.sqrt(2) / 64


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"temperature": float("nan")}, "positive, not nan"),
        ({"temperature": -1}, "positive, not -1"),
        ({"temperature": [2, 0]}, "positive, not 0"),
        ({"temperature": 1e-300}, "1e-300"),
        ({"temperature": "warm"}, "'warm'"),
        ({"temperature": []}, "non-empty"),
        ({"temperature": [2, 2.0]}, "listed twice"),
        ({"beta": -0.5}, "not negative, not -0.5"),
        ({"beta": np.inf}, "finite"),
        ({}, "either a temperature or a beta"),
        ({"temperature": 2, "beta": 0.5}, "not both"),
        ({"temperature": 2, "replicas": 0}, "replicas"),
        ({"temperature": 2, "replicas": 10**12}, "not enough memory"),
        ({"temperature": 2, "seed": -1}, "seed"),
        ({"temperature": 2, "seed": 1.5}, "seed"),
        ({"temperature": 2, "algorithm": "sw"}, "unknown algorithm 'sw'"),
        ({"temperature": 2, "start": "hot"}, "unknown start 'hot'"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(gi.InputError, match=cause):
        gi.Sampler(MODEL, **options)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda s: s.step(-1), "steps"),
        (lambda s: s.step(2**48 + 1), "2\\^48"),
        (lambda s: s.record(10**13), "not enough memory"),
        (lambda s: s.set_spins(np.zeros((6, 10))), "\\+1 or -1"),
        (lambda s: s.set_spins(np.ones((10, 6))), "shape"),
        (lambda s: s.set_spins(np.ones((3, 6, 10))), "shape"),
        (lambda s: s.set_spins(np.ones((6, 2)), packed=True), "uint8"),
        (lambda s: setattr(s, "temperature", [1, 2]), "expected 1"),
        (lambda s: s.keep([5]), "from 0 to 0"),
        (lambda s: s.keep("all"), "from 0 to 0"),
        (lambda s: s.restore(None), "another"),
        (
            lambda s: s.restore(gi.Sampler(MODEL, 2.0, algorithm="glauber", seed=s.seed).state()),
            "another seed, model, temperature or algorithm",
        ),
    ],
)
def test_misuse_is_named_and_changes_nothing(misuse, cause):
    sampler = gi.Sampler(MODEL, 2.0, start="random")
    before = sampler.spins()
    with pytest.raises(gi.InputError, match=cause):
        misuse(sampler)
    np.testing.assert_array_equal(sampler.spins(), before)


@pytest.mark.parametrize("name", ["field", "method", "replicas", "seed", "steps"])
def test_an_assignment_that_could_do_nothing_raises(name):
    for owner in gi.Sampler(MODEL, 2.0), MODEL:
        with pytest.raises(AttributeError, match=name):
            setattr(owner, name, 1)
