"""Replacing a sampler's model, clamping its spins, and its means, against enumeration."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.theory import state_probabilities
from tests.engines.general.chains import hub_graph

PAIRS = np.transpose(np.triu_indices(6, 1))
NAMED = gi.graph([("a", "b", 1.0), ("b", "c", -0.5), ("c", "a", 0.7)], fields={"a": 0.2})
LOCAL = ["glauber", "metropolis", "random-site"]


def drawn(model, seed, zeros=0.0):
    rng = np.random.default_rng(seed)
    values = (
        rng.normal(0, 0.6, n) * (rng.random(n) >= zeros) for n in (model.n_edges, model.n_sites)
    )
    return model.with_couplings(*values)


def exact_means(model, temperature, clamp=None):
    sites = model.n_sites
    spins = 2 * (np.arange(2**sites)[:, None] >> np.arange(sites) & 1) - 1
    chances = state_probabilities(model, temperature)
    if clamp is not None:
        chances = chances * (spins * np.ravel(clamp) >= 0).all(axis=1)
    return chances @ np.hstack([spins, spins[:, model.edges()].prod(axis=2)]) / chances.sum()


def deviation(spins, model, exact):
    """In standard errors, for independent configurations."""
    spins = spins.reshape(-1, model.n_sites)
    found = np.hstack([spins, spins[:, model.edges()].prod(axis=2)]).mean(axis=0)
    return (abs(found - exact) / np.sqrt((1 - exact**2 + 1e-9) / len(spins))).max()


@pytest.mark.parametrize("algorithm", ["auto", *LOCAL, "swendsen-wang", "wolff", "tempering"])
def test_chains_reach_the_law_of_each_new_model(algorithm):
    first = gi.graph(PAIRS, 0.0)
    sampler = gi.Sampler(first, 1.5, algorithm=algorithm, replicas=600, seed=1, backend="numpy")
    before = first
    for model in drawn(first, 1), drawn(first, 2, zeros=0.5):
        spins = sampler.spins()
        sampler.model = model
        np.testing.assert_array_equal(sampler.spins(), spins)
        np.testing.assert_allclose(6 * sampler.energy(), model.objective(spins), atol=1e-12)
        sampler.step(4 if algorithm == "tempering" else 20)
        assert deviation(sampler.spins(), model, exact_means(model, 1.5)) < 4
        assert deviation(sampler.spins(), model, exact_means(before, 1.5)) > 6
        before = model


@pytest.mark.parametrize(
    ("model", "algorithm"),
    [
        *product([drawn(gi.graph(PAIRS), 3)], ["auto", *LOCAL]),
        (gi.lattice("square", (2, 4)), "auto"),
        (gi.lattice("complete", 6, field=0.1), "glauber"),
    ],
    ids=str,
)
def test_each_chain_has_the_law_given_its_own_clamp(model, algorithm):
    clamps = np.zeros((2, model.n_sites), int)
    clamps[0, [0, 4]], clamps[1, 1] = (1, -1), -1
    options = {"algorithm": algorithm, "replicas": 1200, "seed": 1, "backend": "numpy"}
    sampler = gi.Sampler(model, 2.0, clamp=np.tile(clamps, (600, 1)), **options)
    sampler.step(4 if sampler.method.tempering else 30)
    for first, clamp in enumerate(clamps):
        spins = sampler.spins()[0, first::2].reshape(600, -1)
        assert (spins * clamp >= 0).all()
        assert deviation(spins, model, exact_means(model, 2.0, clamp)) < 4
    sampler.clamp = None
    assert sampler.method == gi.Sampler(model, 2.0, algorithm=algorithm, backend="numpy").method
    sampler.step(4 if sampler.method.tempering else 30)
    spins = sampler.spins().reshape(1200, -1)
    assert deviation(spins, model, exact_means(model, 2.0)) < 4
    # Overwriting the spins of free chains, a common mistake, is not the conditional law.
    overwritten = np.where(clamps[1], clamps[1], spins)
    assert deviation(overwritten, model, exact_means(model, 2.0, clamps[1])) > 4


def restricted(visible, hidden):
    return gi.graph(np.argwhere(np.ones((visible, hidden))) + np.array([0, visible]))


GRAPHS = {
    "hubs": hub_graph(),
    "dense": gi.graph(np.transpose(np.triu_indices(21, 1))),
    "restricted": restricted(35, 18),
    "multigraph": gi.graph([(0, 1), (1, 0), (1, 2), (2, 1), (4, 2), (0, 1)], n_nodes=6),
}


def learning_history(model, algorithm, replicas, backend, clamps=True):
    sampler = gi.Sampler(
        model, [1, 3], algorithm=algorithm, replicas=replicas, seed=1, backend=backend
    )
    rng, history = np.random.default_rng(0), []
    for turn in range(3):
        sampler.model = drawn(model, turn, zeros=turn / 2)
        if clamps and turn:
            clamp = rng.integers(-1, 2, (replicas, model.n_sites))
            clamp[:, :35] = 1 if turn == 2 and model.n_sites > 35 else clamp[:, :35]
            sampler.clamp = clamp
        history += [*sampler.means(1), sampler.spins(), sampler.energy()]
    return history


def assert_same(ours, theirs):
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(own, other)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("graph", "algorithm", "replicas"),
    [
        *product(GRAPHS, ["glauber"], [1]),
        *(pytest.param(graph, "glauber", 6, marks=pytest.mark.slow) for graph in GRAPHS),
        ("multigraph", "glauber", 67),
        ("restricted", "glauber", 60),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in product(
                GRAPHS, [*LOCAL[1:], "tempering", "swendsen-wang", "wolff"], [1, 30]
            )
        ),
    ],
)
def test_kernels_learn_as_their_reference(kernel_backend, graph, algorithm, replicas):
    case, clamps = (GRAPHS[graph], algorithm, replicas), algorithm in (*LOCAL, "tempering")
    assert_same(*(learning_history(*case, one, clamps) for one in (kernel_backend, "numpy")))


@pytest.mark.kernels
@pytest.mark.slow
@pytest.mark.parametrize("algorithm", LOCAL)
def test_kernels_clamp_the_complete_graph_as_their_reference(kernel_backend, algorithm):
    def history(backend):
        clamp = np.random.default_rng(0).integers(-1, 2, (2, 270))
        options = {"algorithm": algorithm, "replicas": 2, "seed": 1, "clamp": clamp}
        sampler = gi.Sampler(gi.lattice("complete", 270), 1.0, **options, backend=backend)
        sampler.model = gi.lattice("complete", 270, coupling=2, field=0.1)
        return *sampler.means(2), sampler.energy()

    assert_same(history(kernel_backend), history("numpy"))


@settings(max_examples=20)
@given(st.sampled_from(sorted(GRAPHS)), st.integers(1, 140), st.integers(0, 3), st.booleans())
def test_means_are_those_of_the_spins(graph, replicas, steps, on_edges):
    model = drawn(GRAPHS[graph], replicas)
    options = {"algorithm": "glauber", "replicas": replicas, "seed": 1, "backend": "cpu"}
    sampler, twin = (gi.Sampler(model, [1, 2], **options, threads=1) for _ in range(2))
    pairs = model.edges() if on_edges else np.array([(3, 3), (5, 0)])
    spins = np.hstack([twin.step(min(steps, 1)) or twin.spins() for _ in range(max(steps, 1))])
    means = sampler.means(steps, pairs=None if on_edges else pairs)
    assert_same(means, (spins.mean(axis=1), spins[..., pairs].prod(axis=-1).mean(axis=1)))
    assert sampler.steps == steps


@pytest.mark.parametrize("backend", ["numpy", "cpu"])
@pytest.mark.parametrize("options", [{}, {"disorder": "pm"}], ids=str)
def test_a_lattice_takes_a_new_field(backend, options):
    model, other = (gi.lattice("square", 4, field=field, **options) for field in (0, 3))
    sampler = gi.Sampler(model, 1.0, replicas=40, seed=1, backend=backend)
    sampler.record(1)
    sampler.model = other
    series = sampler.record(20)
    assert tuple(series) == gi.Sampler(other, 1.0, replicas=2, backend="numpy").series_names
    assert deviation(sampler.spins(), other, exact_means(other, 1.0)) < 5
    np.testing.assert_array_equal(sampler.means().spins, sampler.spins().mean(axis=1))


def test_a_ladder_follows_the_model():
    sampler = gi.Sampler(gi.graph(PAIRS, 0.0), 0.3, algorithm="tempering", backend="numpy")
    sampler.model = model = drawn(sampler.model, 1)
    assert len(sampler.ladder) > 1
    np.testing.assert_array_equal(sampler.ladder, gi.Sampler(model, 0.3, backend="numpy").ladder)


@pytest.mark.parametrize("algorithm", ["glauber", "swendsen-wang", "tempering"])
def test_a_new_sampler_of_the_present_model_goes_on_bit_for_bit(algorithm):
    first, options = drawn(gi.graph(PAIRS), 0), {"algorithm": algorithm, "seed": 1, "replicas": 3}
    sampler = gi.Sampler(first, 1.0, **options, backend="numpy")
    unchanged = sampler.state()
    sampler.model = model = drawn(first, 1, zeros=0.3)
    sampler.step(2)
    resumed, stale = (gi.Sampler(one, 1.0, **options, backend="numpy") for one in (model, first))
    resumed.restore(sampler.state())
    for one, state in (stale, sampler.state()), (sampler, unchanged):
        with pytest.raises(gi.InputError, match="belongs to another"):
            one.restore(state)
    assert_same(resumed.record(20).values(), sampler.record(20).values())
    sampler.model = first
    sampler.restore(unchanged)
    assert_same(stale.record(3).values(), sampler.record(3).values())


def test_matrices_may_differ_in_their_zeros():
    matrix = np.triu(np.random.default_rng(0).normal(size=(6, 6)), 1)
    for first in gi.from_matrix(0 * matrix), gi.graph(PAIRS, 0.0):
        sampler = gi.Sampler(first, 1.0, algorithm="glauber", start="random", backend="numpy")
        for own in matrix, matrix * (matrix > 0), 2 * matrix:
            sampler.model = gi.from_matrix(own)
            (spins,) = sampler.spins()[0]
            assert 6 * sampler.energy() == pytest.approx(-spins @ own @ spins)
            assert sampler.means().products.shape == (1, np.count_nonzero(own))


def test_a_clamp_by_label_outlasts_every_other_change():
    options = {"algorithm": "glauber", "replicas": 3, "seed": 1, "threads": 1}
    sampler = gi.Sampler(NAMED, [1, 2, 3], **options)
    state = sampler.state()
    sampler.clamp = {"a": [[1], [-1], [-1]], "c": [1, -1, 1]}
    assert sampler.clamp[1].tolist() == [[-1, 0, 1], [-1, 0, -1], [-1, 0, 1]]
    for change in (
        lambda: sampler.restore(state),
        lambda: sampler.set_spins(np.ones(3)),
        lambda: setattr(sampler, "model", drawn(NAMED, 1)),
        lambda: setattr(sampler, "beta", [0, 0.1, 0.2]),
        lambda: sampler.keep([2, 0]),
    ):
        change()
        for _ in range(3):
            assert (sampler.spins() * sampler.clamp >= 0).all()
            sampler.step()
    assert sampler.clamp[:, 0, 0].tolist() == [-1, 1]


def test_a_lattices_sites_go_by_number_or_index():
    sampler = gi.Sampler(gi.lattice("square", 4), 2, clamp={(1, 2): -1, 3: -1}, backend="numpy")
    assert np.argwhere(sampler.clamp[0, 0]).tolist() == [[0, 3], [1, 2]]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("model", np.ones((3, 3)), "expected a model"),
        ("model", gi.graph([("a", "b"), ("b", "c")]), r"other edges: it lacks \('a', 'c'\)"),
        ("model", gi.graph([("b", "a"), ("b", "c"), ("c", "a")], labels=[*"bac"]), "node 'b'"),
        ("model", gi.graph(PAIRS), "shape"),
        ("model", NAMED.with_couplings(1e200), "strongest coupling"),
        ("clamp", {"z": 1}, "'z', which is not a node"),
        ("clamp", {"a": 2}, r"\+1 or -1"),
        ("clamp", {"a": [1, 1], "b": [1, 1, 1]}, "one a chain"),
        ("clamp", [1, np.nan, 0], r"\+1 or -1"),
        ("clamp", [1, 257, 0], r"\+1 or -1"),
        ("clamp", [True, False, True], "2 \\* x - 1"),
        ("clamp", np.ones((4, 3)), "shape"),
        ("clamp", 1, "shape"),
        ("clamp", [[[1, 0, 0]], [[-1, 0, 0]]], "one clamp"),
    ],
)
def test_a_refused_assignment_changes_nothing(name, value, cause):
    sampler, twin = (gi.Sampler(NAMED, [1, 2], replicas=2, seed=1, backend="numpy") for _ in "ab")
    with pytest.raises(gi.InputError, match=cause):
        setattr(sampler, name, value)
    assert_same(sampler.record(1).values(), twin.record(1).values())


@pytest.mark.parametrize("algorithm", ["swendsen-wang", "wolff", "huber", "houdayer"])
def test_cluster_moves_refuse_a_clamp(algorithm):
    with pytest.raises(gi.InputError, match="cannot hold spins fixed"):
        gi.Sampler(
            gi.graph(PAIRS), 2, algorithm=algorithm, replicas=2, clamp={0: 1}, backend="numpy"
        )


def test_hubers_chain_takes_only_ferromagnets():
    model = gi.graph(PAIRS, 0.1)
    sampler = gi.Sampler(model, 1, algorithm="huber", replicas=400, seed=1, backend="numpy")
    with pytest.raises(gi.InputError, match="frustrated loop"):
        sampler.model = drawn(model, 1)
    sampler.model = stronger = model.with_couplings(0.3)
    sampler.step(10)
    assert deviation(sampler.spins(), stronger, exact_means(stronger, 1.0)) < 4


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: NAMED.with_couplings([1, 2]), r"one an edge \(3\)"),
        (lambda: NAMED.with_couplings([1, 2, np.inf]), "finite"),
        (lambda: NAMED.with_couplings(fields={"z": 1}), "not a node"),
        (lambda: gi.Sampler(NAMED, 1, backend="numpy").means(pairs=[(0, 3)]), "from 0 to 2"),
        (lambda: gi.Sampler(NAMED, 1, backend="numpy").means(-1), "steps"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(gi.InputError, match=cause):
        call()


def test_new_couplings_give_the_model_that_graph_would():
    couplings = np.array([0.5, 0.0, -2.0])
    model = NAMED.with_couplings(couplings)
    built = gi.graph(NAMED.labels[NAMED.edges()], couplings, {"a": 0.2})
    couplings[0] = 9
    assert model.fingerprint == built.fingerprint
    assert model.labels.tolist() == built.labels.tolist()
