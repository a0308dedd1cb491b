"""The bit-packed kernels give the bits of their NumPy reference."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.backends import select_backend

# Sides of 2; partial words, quads and tiles; one tile that wraps; several tiles each way; folds.
# Up to 2^14 sites, sweeps are of flat planes.
SQUARES = [(2, 2), (2, 66), (6, 6), (130, 2), (34, 32), (64, 64), (100, 100), (258, 194)]
CUBES = [(2, 2, 2), (6, 4, 10), (18, 34, 66), (2, 130, 4), (14, 30, 32), (20, 30, 32)]
CASES = [
    *((sides, {}) for sides in SQUARES + CUBES),
    ((70, 238), {"coupling": -0.7}),
    ((70, 238), {"field": -0.05}),
    ((18, 34), {"coupling": -0.7}),
    ((4, 6), {"field": 0.4}),
    ((14, 18, 68), {"disorder": "pm", "field": 0.1}),
]


@cache
def torus(sides, **options):
    return gi.lattice("square" if len(sides) == 2 else "cubic", sides, **options)


def history(model, backend, algorithm, temperatures, first_step=0, seed=5):
    sampler = gi.Sampler(
        model,
        temperatures,
        algorithm=algorithm,
        replicas=2,
        start="both",
        seed=seed,
        backend=backend,
    )
    sampler.restore(sampler.state() | {"steps": np.array(first_step)})
    seen = {"start": sampler.spins()}
    sampler.step(2)
    seen |= sampler.record(2)
    return seen | {
        "spins": sampler.spins(),
        "packed": sampler.spins(packed=True),
        "last energy": sampler.energy(),
    }


@cache
def reference_history(model, *arguments):
    return history(model, "numpy", *arguments)


def assert_same_history(model, backend, algorithm, temperatures, *start):
    found = history(model, backend, algorithm, temperatures, *start)
    expected = reference_history(model, algorithm, tuple(temperatures), *start)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name)


@pytest.mark.kernels
@pytest.mark.parametrize("algorithm", ["glauber", "swendsen-wang"])
@pytest.mark.parametrize(("sides", "options"), CASES, ids=str)
def test_kernels_equal_the_reference(kernel_backend, sides, options, algorithm):
    critical = 2.27 if len(sides) == 2 else 4.51
    assert_same_history(torus(sides, **options), kernel_backend, algorithm, [critical, 1.2])


@pytest.mark.parametrize("algorithm", ["glauber", "auto"])
@pytest.mark.parametrize("temperatures", [3, 9, 19])
def test_bundles_of_any_size_change_no_bit(algorithm, temperatures):
    ladder = np.linspace(1, 4, temperatures)
    assert_same_history(torus((18, 6)), select_backend("cpu", 1), algorithm, ladder)


@pytest.mark.kernels
def test_mixed_steps_far_along_and_at_extreme_temperatures(kernel_backend):
    temperatures = [np.inf, 2.3, 1e-3]
    assert_same_history(torus((66, 72)), kernel_backend, "auto", temperatures, 2**32 - 2)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("sides", "options", "algorithm"),
    [
        ((4, 6, 4), {"disorder": "pm"}, "tempering"),
        ((4, 6), {"field": 0.4}, "tempering"),
        ((4, 6, 4), {"disorder": "pm"}, "glauber"),
        ((14, 18, 68), {"disorder": "pm", "field": 0.1}, "swendsen-wang"),
    ],
    ids=str,
)
def test_swaps_and_overlaps_equal_the_reference(kernel_backend, sides, options, algorithm):
    def run(backend):
        settings = {"algorithm": algorithm, "replicas": 3, "seed": 1, "backend": backend}
        sampler = gi.Sampler(torus(sides, **options), [3.2, 4.5, 3], **settings)
        sampler.step(1)
        return sampler.record(4), sampler.state()

    found, expected = run(kernel_backend), run("numpy")
    np.testing.assert_equal(found, expected)
    if algorithm == "tempering":
        assert 0 < expected[1]["accepted"].sum() < 3 * expected[1]["tried"].sum()


@pytest.mark.kernels
def test_spins_that_are_set_come_back(kernel_backend):
    for sides in (6, 38), (4, 6, 70), (6, 4, 10):
        sampler = gi.Sampler(torus(sides), [2.0, 3.0], replicas=2, backend=kernel_backend)
        spins = np.random.default_rng(0).choice(np.int8([-1, 1]), (2, 2, *sides))
        sampler.set_spins(spins)
        np.testing.assert_array_equal(sampler.spins(), spins)
        axes = tuple(range(2, spins.ndim))
        bonds = sum((spins * np.roll(spins, 1, axis)).mean(axis=axes) for axis in axes)
        np.testing.assert_allclose(sampler.energy(), -bonds, atol=1e-14)
        # Bits past the end of a row must not reach the lattice.
        sampler.set_spins(np.full_like(sampler.spins(packed=True), 255), packed=True)
        np.testing.assert_array_equal(sampler.magnetization(), 1)


@pytest.mark.kernels
@pytest.mark.parametrize("algorithm", ["glauber", "swendsen-wang"])
def test_a_large_lattice_equals_the_reference(kernel_backend, algorithm, request):
    side = 1000 if request.config.getoption("--backend") in ("cpu", "cuda") else 200
    assert_same_history(torus((side, side)), kernel_backend, algorithm, [2.269])


even = st.integers(1, 70).map(lambda half: 2 * half)
small_even = st.integers(1, 10).map(lambda half: 2 * half)


@settings(max_examples=25)
@given(
    sides=st.tuples(even, even) | st.tuples(small_even, small_even, even),
    coupling=st.sampled_from([1.0, -1.0, 0.3, 0.0]),
    field=st.sampled_from([0.0, 0.0, 0.2, -3.0]),
    disorder=st.sampled_from([None, "pm"]),
    algorithm=st.sampled_from(["glauber", "swendsen-wang"]),
    temperature=st.floats(0.3, 8),
    seed=st.integers(0, 2**70),
    threads=st.integers(1, 3),
)
def test_any_torus_equals_the_reference(
    sides, coupling, field, disorder, algorithm, temperature, seed, threads
):
    model = torus(sides, coupling=coupling, field=field, disorder=disorder)
    assert_same_history(model, select_backend("cpu", threads), algorithm, [temperature], 0, seed)


@pytest.mark.parametrize("sides", [(70, 98), (6, 10, 36), (6, 4, 10)], ids=str)
@pytest.mark.parametrize("slab_bytes", [1, 100, 700])
def test_slabs_change_no_bit(monkeypatch, sides, slab_bytes):
    def sampler(backend):
        return gi.Sampler(
            torus(sides), [2, 3, 4, 5], replicas=2, start="random", seed=1, backend=backend
        )

    for module in "layout", "kernels":
        monkeypatch.setattr(f"gpu_ising.engines.packed.{module}.SLAB_BYTES", slab_bytes)
    sliced, reference = sampler("cpu"), sampler("numpy")
    reference.step(1)
    sliced.restore(reference.state())
    for own in sliced, reference:
        own.keep([0, 2, 3])
        own.step(1)
    np.testing.assert_equal(sliced.state(), reference.state())


def test_another_seed_gives_other_spins():
    spins = [history(torus((8, 8)), "cpu", "glauber", [3.0], seed=s)["spins"] for s in (1, 2)]
    assert (spins[0] != spins[1]).any()
