"""The kernels for many realisations give the bits of their reference, in any batch."""

import networkx as nx
import numpy as np
import pytest

import gpu_ising as gi
from gpu_ising.backends import Backend
from gpu_ising.engines.realisations.engine import BatchLadder
from gpu_ising.engines.realisations.kernels import GPU_SHAPE, RealisationKernels, defines
from gpu_ising.engines.realisations.layout import SharedLayout, whole_of
from gpu_ising.engines.realisations.reference import RealisationReference
from gpu_ising.engines.realisations.tables import NeighbourRows, Planes

BETAS = np.array([0, 0.3, 0.45, 0.7, 30])
STAR = nx.compose(nx.star_graph(20), nx.path_graph(24))
# name -> the model, whether its order is the overlap, and whether it makes cluster moves
CASES = {
    "cubic-pm": (gi.lattice("cubic", 4, disorder="pm"), True, False),
    "diluted-in-a-field": (gi.lattice("square", 7, disorder="site:0.8", field=0.5), False, True),
    "square-pm-houdayer": (gi.lattice("square", 12, disorder="pm"), True, True),
    "gaussian-in-a-field": (gi.lattice("square", 5, disorder="gaussian", field=0.3), True, True),
    "honeycomb-pm": (gi.lattice("honeycomb", 3, disorder="pm:0.1"), False, False),
    "bonds-antiferromagnet": (
        gi.lattice("square", 18, coupling=-1, disorder="bond:0.7"),
        False,
        True,
    ),
    "random-field": (
        gi.lattice("cubic", 3, periodic=False, random_field="gaussian:1"),
        False,
        False,
    ),
    "real-magnet": (
        gi.lattice("square", 4, coupling=(1, 2**0.5), disorder="bond:0.8"),
        False,
        True,
    ),
    "hub": (gi.graph(STAR, disorder="pm"), True, True),
    "cubic-gaussian": (gi.lattice("cubic", 3, disorder="gaussian"), True, False),
    "fcc": (gi.lattice("fcc", 2, disorder="gaussian"), True, False),
    "complete": (gi.lattice("complete", 19, disorder="gaussian"), True, False),
}
QUICK = list(CASES)[:2]


def layout_of(case):
    model, paired, _ = CASES[case]
    pattern = None if paired else whole_of(model).clean.order_pattern().astype(float)
    return SharedLayout(model, pattern, model.like_axes)


def gpu_defines(case):
    rows = NeighbourRows(layout := layout_of(case))
    return defines(layout, rows, Planes(layout, rows, layout.draws([0])), CASES[case][2], GPU_SHAPE)


def started(kind, case, backend, numbers):
    layout, clusters = layout_of(case), CASES[case][2]
    engine = kind(layout, np.array(numbers), BatchLadder(BETAS, 1, 4 * clusters), 1, backend)
    engine.restore(engine.first_state(), 0)
    return engine


def assert_same(state, expected):
    assert state.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(state[name], values, name)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "case", [pytest.param(one, marks=() if one in QUICK else pytest.mark.slow) for one in CASES]
)
def test_kernels_equal_the_reference(kernel_backend, case):
    numbers = range(3, 40)
    reference = started(RealisationReference, case, Backend(), numbers)
    kernels = started(RealisationKernels, case, kernel_backend, numbers)
    for first, steps in (0, 5), (5, 7):
        for engine in reference, kernels:
            engine.clear_sums()
            engine.advance(first, steps)
        assert_same(kernels.state(), reference.state())
        kernels.restore(reference.state(), first + steps)
    assert reference.state()["tallies"][:, 1:].any()


@pytest.mark.parametrize("case", ["cubic-pm", "square-pm-houdayer", "gaussian-in-a-field"])
def test_a_realisation_does_not_depend_on_its_batch(case):
    chosen, backend = [2, 511, 515, 599], gi.backends.select_backend("cpu")
    few = started(RealisationReference, case, Backend(), chosen)
    many = started(RealisationKernels, case, backend, range(600))
    for engine in few, many:
        engine.advance(0, 24)
    assert_same({name: values[chosen] for name, values in many.state().items()}, few.state())
