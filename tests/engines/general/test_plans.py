"""However a batch is cut into bundles, teams, launches and pieces, its bits are the reference's."""

from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import gpu_ising as gi
from gpu_ising.backends import select_backend
from gpu_ising.engines.general import kernels, plan
from gpu_ising.engines.general.layout import SlotLayout
from gpu_ising.engines.replicas import Replicas
from tests.engines.general.chains import MOVES, NUMPY, history, hub_graph, started
from tests.launch_shapes import cuda_without_a_gpu
from tests.strict_cupy import limited_memory

MODELS = {
    "whole weights": lambda: gi.lattice("square", (19, 18), coupling=-1, field=1, periodic=False),
    "signs": lambda: gi.lattice("cubic", (3, 5, 18), disorder="pm"),
    "scattered": lambda: random_graph(300, 700),
    "gaussian": lambda: gi.lattice("triangular", (9, 34), disorder="gaussian", field=0.2),
    "hubs": hub_graph,
    "dense": lambda: gi.lattice("complete", 19, disorder="gaussian"),
    "small": lambda: gi.lattice("triangular", 5, coupling=-1),
    "complete": lambda: gi.lattice("complete", 40, field=np.linspace(-0.2, 0.3, 40)),
    "complete, negative": lambda: gi.lattice("complete", 18, coupling=-3),
}


def random_graph(sites, edges):
    rng = np.random.default_rng(0)
    ends = rng.integers(sites, size=(edges, 2))
    ends = ends[ends[:, 0] != ends[:, 1]]
    return gi.graph(ends, rng.choice([-1.0, 1.0], len(ends)), n_nodes=sites)


@cache
def joint_reference(*case):
    return joint_history(NUMPY, *case)


def joint_history(backend, name, moves, rungs, replicas, swaps=True, overlaps=True):
    """Two joint runs, the second from where the first left the configurations, and a plain one."""
    model, ladder = MODELS[name](), np.linspace(0.3, 0.36, rungs)
    engine = started(model, MOVES[moves], backend, np.repeat(ladder, replicas))
    gaps = model.n_sites * np.diff(ladder) if swaps else None
    joined, found = Replicas(engine._keys, replicas, gaps, overlaps), []
    for first_step, steps in (0, 3), (3, 1):
        measured, origins, overlap = engine.record_jointly(first_step, steps, joined)
        found += [origins, *measured, overlap]
    return found + history(engine, steps=1)


def assert_joint_run_equals_reference(backend, *case):
    for mine, theirs in zip(joint_history(backend, *case), joint_reference(*case), strict=True):
        np.testing.assert_array_equal(mine, theirs)


def force(monkeypatch, **choices):
    def forced(backend, *arguments):
        # Only a GPU gets deep stacks, and its words are scalars.
        vectors = backend.name == "cpu" and "-DSCALAR_WORDS" not in backend._compiler._command
        shallow = {"depth": 1} if vectors else {}
        return replace(plan.plan(backend, *arguments), **{"across": False} | choices | shallow)

    monkeypatch.setattr(kernels, "plan", forced)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("name", "moves"),
    [
        *(("small", moves) for moves in MOVES),
        *(("complete", moves) for moves in ("glauber", "swendsen-wang+glauber", "wolff")),
        ("gaussian", "swendsen-wang+glauber"),
        ("dense", "glauber"),
    ],
)
def test_swaps_and_overlaps_on_the_device(kernel_backend, name, moves):
    origins = joint_reference(name, moves, 3, 2)[0]
    assert (origins != np.arange(6)).any()
    assert_joint_run_equals_reference(kernel_backend, name, moves, 3, 2)


@pytest.mark.kernels
@pytest.mark.parametrize(("swaps", "overlaps"), [(True, False), (False, True)])
@pytest.mark.parametrize(("rungs", "replicas"), [(1, 2), (4, 3), (5, 1)])
def test_swaps_or_overlaps_alone(kernel_backend, rungs, replicas, swaps, overlaps):
    case = "small", "glauber", rungs, replicas, swaps, overlaps
    assert_joint_run_equals_reference(kernel_backend, *case)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("name", "moves", "width", "bundles", "depth", "parts"),
    [
        ("whole weights", "glauber", 4, 1, 8, 1),
        ("scattered", "glauber", 4, 8, 8, 2),
        ("signs", "metropolis", 4, 2, 8, 3),
        ("gaussian", "glauber", 4, 2, 8, 3),
        ("hubs", "glauber", 4, 32, 8, 2),
        ("hubs", "metropolis", 4, 2, 1, 1),
        ("scattered", "swendsen-wang+glauber", 1, 1, 8, 2),
    ],
)
def test_bundles_and_stacks_change_no_bit(
    kernel_backend, monkeypatch, name, moves, width, bundles, depth, parts
):
    force(monkeypatch, width=width, bundles=bundles, depth=depth, parts=parts)
    assert_joint_run_equals_reference(kernel_backend, name, moves, 3, 3)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("name", "moves", "parts", "replicas", "swaps"),
    [
        ("hubs", "glauber", 1, 23, True),
        ("dense", "glauber", 1, 23, False),
        ("whole weights", "glauber", 3, 3, False),
        ("small", "glauber", 2, 3, True),
        pytest.param("gaussian", "metropolis", 2, 23, True, marks=pytest.mark.slow),
    ],
)
def test_chains_in_a_hosts_lanes_change_no_bit(
    kernel_backend, monkeypatch, name, moves, parts, replicas, swaps
):
    if kernel_backend.block_threads(2) > 1:
        pytest.skip("only for blocks of one thread")
    force(monkeypatch, width=4, bundles=16, depth=1, parts=parts, across=True)
    assert_joint_run_equals_reference(kernel_backend, name, moves, 3, replicas, swaps)


def test_many_chains_share_a_hosts_vectors():
    model, backend = MODELS["dense"](), select_backend("cpu", 1)
    layout = SlotLayout(model, by_colour=True)
    plans = (plan.plan(backend, model, MOVES["glauber"], layout, n) for n in (4, 40, 100))
    assert [one.across for one in plans] == [False, True, True]


@pytest.mark.kernels
@pytest.mark.parametrize("cluster_parts", [0, 3])
@pytest.mark.parametrize("name", ["gaussian", "hubs"])
def test_launches_for_the_phases_change_no_bit(kernel_backend, monkeypatch, name, cluster_parts):
    force(monkeypatch, parts=2, cluster_parts=cluster_parts)
    assert_joint_run_equals_reference(kernel_backend, name, "swendsen-wang+glauber", 3, 2)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("name", "moves"),
    [
        ("small", "random-site"),
        ("small", "wolff"),
        ("complete", "metropolis"),
        ("complete", "swendsen-wang+glauber"),
        ("complete", "wolff"),
        ("complete, negative", "wolff"),
    ],
)
def test_pieces_change_no_bit(kernel_backend, name, moves):
    hasty = copy(kernel_backend)
    hasty.serial_updates_per_call = 4
    assert started(MODELS[name](), MOVES[moves], hasty, [1] * 6)._plan.serial.in_pieces
    assert_joint_run_equals_reference(hasty, name, moves, 3, 2)


@pytest.mark.parametrize("moves", ["glauber", "metropolis"])
@pytest.mark.parametrize("name", ["scattered", "gaussian"])
def test_the_rare_draws_of_bundles_and_stacks_agree(monkeypatch, name, moves):
    """Each case makes 600,000 draws or more, and one in 65,536 ties in its high bits."""
    for backend, width, depth in (
        (select_backend("cpu"), 4, 1),
        (cuda_without_a_gpu(), 4, 8),
        (cuda_without_a_gpu(), 1, 1),
    ):
        force(monkeypatch, width=width, bundles=min(width, 2), depth=depth)
        assert_joint_run_equals_reference(backend, name, moves, 4, 90)
    force(monkeypatch, width=4, bundles=16, depth=1, across=True)
    assert_joint_run_equals_reference(select_backend("cpu"), name, moves, 4, 90)


@pytest.mark.parametrize(("degree", "fits"), [(127, True), (128, False)])
def test_fields_are_bytes_only_where_they_fit(degree, fits):
    star = gi.graph([(0, leaf) for leaf in range(1, degree + 1)])
    assert SlotLayout(star, by_colour=True).has_byte_fields == fits


def launches_of(monkeypatch, run):
    """The kernel and arguments of each launch that `run` makes."""
    made, launch = [], kernels.Module.launch

    def noted(module, kernel, blocks, threads, *arguments):
        made.append((kernel, arguments))
        launch(module, kernel, blocks, threads, *arguments)

    monkeypatch.setattr(kernels.Module, "launch", noted)
    run()
    return made


def test_a_ladder_runs_in_one_launch(monkeypatch):
    model = gi.lattice("triangular", 11, coupling=-1)
    sampler = gi.Sampler(model, [1, 2], replicas=2, seed=1, backend=cuda_without_a_gpu())
    assert [kernel for kernel, _ in launches_of(monkeypatch, lambda: sampler.record(20))] == [
        "graph_steps"
    ]


@pytest.mark.parametrize("algorithm", ["random-site", "wolff"])
def test_no_launch_gives_a_gpu_thread_over_100_000_sites(monkeypatch, algorithm):
    """At infinite temperature Wolff's clusters are single sites, and its pilot visits 8 N."""
    backend, options = cuda_without_a_gpu(), {"beta": 0, "algorithm": algorithm, "seed": 1}
    for side, steps in (500, 1), (50, 100):
        model = gi.lattice("square", side)
        visits = model.n_sites * (steps + 8 * (algorithm == "wolff"))
        made = launches_of(
            monkeypatch, lambda m=model, n=steps: gi.Sampler(m, **options, backend=backend).step(n)
        )
        assert len(made) > visits / 100_000


@pytest.mark.parametrize(
    ("degrees", "hubs"),
    [([1025] * 9 + [1024] * 9, 9), ([18, 17, 17, 16, 16], 3), (range(60, 40, -1), 7 + 1)],
    ids=["over 1,024", "over 16", "over the eighth, and a stray site"],
)
def test_the_rule_for_hubs_is_that_of_the_stream(degrees, hubs):
    """Chunks address the draws, so another rule needs another STREAM_VERSION."""
    edges = [(hub, 60 + leaf) for hub, degree in enumerate(degrees) for leaf in range(degree)]
    assert SlotLayout(gi.graph(edges, n_nodes=60 + max(degrees)), by_colour=False).hubs == hubs


@pytest.mark.parametrize("moves", ["glauber", "swendsen-wang+glauber", "wolff"])
@pytest.mark.parametrize("chains", [1, 3, 200])
@pytest.mark.parametrize("kind", ["chain", "complete"])
def test_saving_and_moving_chains_take_no_more_memory_than_planned(kind, moves, chains):
    model = gi.lattice(kind, 3001)
    with limited_memory() as pool:
        engine = started(model, MOVES[moves], cuda_without_a_gpu(), [0.5] * chains)
        engine.record(0, 1)
        engine.restore(engine.state())
        engine.take(np.arange(chains)[::-1])
    assert 0 < pool.peak <= engine.memory_needed(model, MOVES[moves], chains)
