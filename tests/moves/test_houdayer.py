"""Houdayer's move: its kernel, its distribution, and where `auto` and the jobs use it."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import gpu_ising as gi
from gpu_ising.analysis import assess, histogram
from gpu_ising.backends import Backend
from gpu_ising.backends.stream import Purpose, Stream
from gpu_ising.engines.overlap_clusters import OverlapClusters
from gpu_ising.moves.houdayer import helps
from gpu_ising.samplers import method
from gpu_ising.theory import enumerate_model

GLASS = gi.lattice("square", 24, disorder="pm")
RING = [(0, 1, 1.0), (1, 2, -0.7), (2, 3, 1.2), (3, 4, 0.5), (4, 0, 0.9)]


def exchanged(model, spins, backend=None, step=0):
    """The spins (chain, site) after a move on chains 0 and 1, 2 and 3, ..."""
    backend, chains = backend or Backend(), len(spins)
    keys = np.arange(2 * chains, dtype=np.uint32).reshape(chains, 1, 2)
    on_device = backend.xp.array(spins, np.int8)
    clusters = OverlapClusters(model, backend, np.arange(chains).reshape(-1, 2))
    clusters.exchange(on_device, Stream(keys, step, Purpose.OWN_MOVES, 2**31 + 5))
    return backend.to_host(on_device)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "model",
    [
        gi.lattice("square", (18, 21), disorder="gaussian"),
        gi.lattice("triangular", 9, disorder="bond:0.6", field=0.2),
        gi.graph([(0, leaf) for leaf in range(1, 70)]),
        gi.graph([], n_nodes=3),
    ],
    ids=lambda model: model.name,
)
def test_the_kernel_equals_its_reference(kernel_backend, model):
    spins = np.random.default_rng(0).choice([-1, 1], (12, model.n_sites))
    spins[1], spins[3] = spins[0], -spins[2]
    expected = exchanged(model, spins, step=2**40)
    assert np.array_equal(exchanged(model, spins, kernel_backend, 2**40), expected)
    assert not np.array_equal(expected, spins)


@pytest.mark.kernels
def test_a_sampler_has_the_same_bits_however_it_is_run(kernel_backend):
    model = gi.lattice("square", 8, disorder="pm")
    whole, first, second = (
        gi.Sampler(model, 0.8, algorithm="houdayer", replicas=3, seed=1, backend=backend)
        for backend in ("numpy", kernel_backend, kernel_backend)
    )
    whole.step(18)
    first.record(5)
    second.restore(first.state())
    second.step(13)
    np.testing.assert_equal(second.state(), whole.state())


@given(st.integers(0, 2**32), st.integers(2, 30), st.booleans())
def test_a_pair_keeps_its_energy_and_its_overlaps_and_does_not_change_places(seed, sites, field):
    rng = np.random.default_rng(seed)
    edges = [(a, b, rng.normal()) for a, b in rng.integers(sites, size=(sites, 2)) if a != b]
    model = gi.graph(edges, fields=rng.normal(size=sites) * field, n_nodes=sites)
    before = rng.choice([-1, 1], (8, sites))
    after = exchanged(model, before)
    totals = [model.objective(one).reshape(-1, 2).sum(axis=1) for one in (before, after)]
    np.testing.assert_allclose(*totals, atol=1e-9)
    differs = before[::2] != before[1::2]
    assert np.array_equal(after[::2] != after[1::2], differs)
    assert np.array_equal((differs & (after == before)[::2]).any(axis=1), differs.any(axis=1))


@pytest.mark.parametrize(
    ("field", "believed", "is_right"),
    [
        (0, gi.graph(RING), True),
        (0.4, gi.graph(RING, fields=0.4), True),
        (0.4, gi.graph(RING), False),  # reverses sites that agree, against the field
        (0, gi.graph(RING[:-1]), False),  # lets clusters part along a bond
    ],
)
def test_exact_pairs_stay_exact(field, believed, is_right):
    states = 1 - 2 * (np.arange(32)[:, None] >> np.arange(5) & 1)
    weights = np.exp(-gi.graph(RING, fields=field).objective(states) / 3)
    weights /= weights.sum()
    before = np.random.default_rng(0).choice(32, 60_000, p=weights)
    after = (exchanged(believed, states[before]) < 0) @ 2 ** np.arange(5)
    counts = np.bincount(after[::2] * 32 + after[1::2], minlength=1024)
    expected = np.outer(weights, weights).ravel() * counts.sum()
    assert (chisquare(counts, expected).pvalue > 1e-3) == is_right
    assert (after != before).mean() > 0.05


@pytest.mark.parametrize("field", [0, 0.3])
def test_a_sweep_agrees_with_enumeration(field):
    model = gi.lattice("square", 4, disorder="pm", disorder_seed=1, field=field)
    result = gi.sweep(model, [0.8, 1.5], algorithm="houdayer", seed=1, threads=1).squeeze("size")
    exact = enumerate_model(model, [0.8, 1.5])
    for name in "energy", "specific_heat", "abs_magnetization":
        assert (abs(result[name] - getattr(exact, name)) < 4 * result[f"{name}_error"]).all()


def test_the_blocks_of_coupled_replicas_span_them():
    rows = np.repeat(np.random.default_rng(0).normal(size=(2, 1, 8192)), 4, axis=1)
    series = {"energy": rows[0], "magnetization": rows[1]}
    for coupled, share in (True, 1), (False, 0.5):
        found = assess(series, n_sites=1, beta=1, burn_in=0, coupled=coupled).estimates["energy"]
        assert found.error == pytest.approx(share / np.sqrt(8192), rel=0.3)
    sums = histogram(series, beta=1, n_sites=1, tau=0.5, coupled=True).sums
    assert not (sums[:, 0] % 4).any()


def random_signs(graph):
    rng = np.random.default_rng(0)
    return gi.graph([(a, b, rng.choice([-1, 1])) for a, b in graph.edges])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (GLASS, True),
        (gi.lattice("square", 16, disorder="gaussian"), True),
        (gi.lattice("square", 20, random_field="gaussian:1"), True),
        (gi.lattice("triangular", 32, disorder="pm", field=0.2), True),
        (random_signs(nx.grid_2d_graph(20, 20)), True),
        (gi.lattice("square", 20, coupling=-1, disorder="site:0.8", field=1), True),
        (gi.lattice("cubic", 8, coupling=-1, disorder="site:0.8", field=1), False),
        (gi.lattice("square", 16, disorder="pm"), False),
        (gi.lattice("square", 4096, disorder="pm"), False),
        (gi.lattice("cubic", 8, disorder="pm"), False),
        (gi.lattice("triangular", 30, coupling=-1), False),
        (random_signs(nx.random_regular_graph(6, 400, seed=1)), False),
        (gi.lattice("complete", 400, disorder="gaussian"), False),
    ],
)
def test_it_helps_where_clusters_do_not_percolate(model, expected):
    assert helps(model) == helps(model.realisation(3)) == expected


def test_auto_takes_it_only_with_two_pairs_and_free_spins():
    def algorithm(**options):
        return gi.Sampler(GLASS, 0.5, backend="numpy", **options).method.algorithm

    assert algorithm(replicas=4) == "houdayer"
    assert algorithm(replicas=3) == algorithm(replicas=4, clamp={0: 1}) == "tempering"
    with pytest.raises(gi.InputError, match="at least 2 `replicas`"):
        algorithm(algorithm="houdayer")


@pytest.mark.parametrize("job", [gi.sample, gi.correlations])
def test_jobs_that_need_independent_replicas_refuse_it(job):
    with pytest.raises(gi.InputError, match="needs independent"):
        job(GLASS, 0.5, algorithm="houdayer")


def test_a_run_that_began_without_it_goes_on_without_it(monkeypatch, tmp_path):
    options = {"temperature": 0.5, "seed": 1, "threads": 1}
    with monkeypatch.context() as patch:
        patch.setattr(method, "helps", lambda _: False)
        gi.sweep(GLASS, sweeps=40, out=tmp_path / "run.nc", **options)
    longer = gi.sweep(GLASS, sweeps=80, out=tmp_path / "run.nc", **options)
    plain = gi.sweep(GLASS, sweeps=80, algorithm="tempering", **options)
    assert np.array_equal(gi.series(longer).energy, gi.series(plain).energy)
    assert gi.sweep(GLASS, sweeps=40, **options).algorithm.item() == "houdayer"
