"""The annealing kernels against NumPy, and the parts of a search against what they promise."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.backends import Backend, select_backend
from gpu_ising.engines.annealing.annealer import CHAINS, SearchPlan, annealer, search_key
from gpu_ising.engines.annealing.landscape import Landscape
from tests import hard_models
from tests.awkward_models import awkward_case

MODELS = {
    "sums in bytes": gi.lattice("cubic", 3, disorder="pm", coupling=0.3, field=0.3),
    "real values": gi.lattice("triangular", 6, disorder="gaussian", random_field="gaussian:0.5"),
    "long rows": gi.lattice("complete", 35, disorder="gaussian"),
    "hubs": hard_models.hubs(3, 50)[0],
    "blocks": hard_models.blocks(14, 4, 1e12)[0],
}
PLANS = [SearchPlan(2, 9, CHAINS), SearchPlan(2**31 + 5, 6, 3)]


def piloted(model, backend, searches=2):
    chains = annealer(Landscape.of(model), search_key(model, 1), backend, searches)
    chains.pilot()
    return chains


@cache
def reference(name):
    return piloted(MODELS[name], Backend()).complete(PLANS)


@pytest.mark.kernels
@pytest.mark.parametrize("name", MODELS)
def test_kernels_equal_numpy(name, kernel_backend):
    np.testing.assert_equal(piloted(MODELS[name], kernel_backend).complete(PLANS), reference(name))


@pytest.mark.kernels
def test_a_search_may_change_its_backend_at_every_step(kernel_backend):
    both = [piloted(MODELS["blocks"], backend) for backend in (kernel_backend, Backend())]
    both[0].start(PLANS[0])
    depths = set()
    while not (ended := both[0].advance(1)[1]):
        both[1].restore(state := both[0].state())
        both.reverse()
        depths.add(state["stages"][0].depth)
    assert len(depths) > 1
    np.testing.assert_equal(ended[0], reference("blocks")[0])


@pytest.mark.parametrize("name", ["sums in bytes", "real values", "hubs"])
def test_each_chain_keeps_the_lowest_state_that_it_has_met(name):
    chains = piloted(MODELS[name], select_backend("cpu", 1))
    chains.rates[:] = chains.rates[0]  # so hot that the last state is rarely the best
    landscape, met = chains.landscape, []
    chains.start(SearchPlan(2, 20, CHAINS))
    for _ in range(20):
        chains.advance(1)
        bits = np.unpackbits(chains.state()["spins"][0, :, None], axis=1, bitorder="little")
        met.append(landscape.energies(bits.reshape(-1, CHAINS).T))
    while not (ended := chains.advance(99)[1]):
        pass
    kept = landscape.energies(ended[0].chains)
    assert (np.min(met, axis=0) < met[-1]).any()
    np.testing.assert_allclose(kept, np.sort(np.min(met, axis=0)), rtol=1e-7)
    assert ended[0].energy <= kept.min()


def test_no_two_chains_or_searches_share_random_numbers():
    model = gi.lattice("square", 32, disorder="pm")
    plans = [SearchPlan(number, 1, CHAINS) for number in (2, 3)]
    starts = np.vstack(
        [one.chains for one in piloted(model, select_backend("cpu")).complete(plans)]
    )
    spins = 1.0 - 2 * starts
    overlaps = (spins @ spins.T)[np.triu_indices(len(spins), 1)] / np.sqrt(model.n_sites)
    assert abs(overlaps.std() - 1) < 4 / np.sqrt(2 * len(overlaps))
    assert np.abs(overlaps).max() < 5.5


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.randoms())
def test_contraction_keeps_a_ground_state_and_crossing_never_loses(index, random):
    model = awkward_case(index).model
    landscape = Landscape.of(model)
    states = (hard_models.all_states(landscape.sites) < 0).view(np.uint8)
    energies = model.objective(landscape.spins(states))
    assert energies.min() == pytest.approx(hard_models.lowest_energy(model), rel=1e-12)
    if landscape.sites:
        pair = [random.randrange(len(states)) for _ in "ab"]
        chains = annealer(landscape, search_key(model, 1), select_backend("cpu", 1), 0)
        crossed = chains.crossed(*states[pair])
        assert landscape.energies(crossed[None]) <= landscape.energies(states[pair]).min()


def test_the_schedule_passes_over_the_gap_between_two_scales():
    lattice = gi.lattice("square", 8, disorder="pm")
    edges, couplings = lattice.edges(), lattice.couplings()
    model = gi.graph(
        np.vstack((edges, edges + 64)), couplings=np.append(couplings, 1e9 * couplings)
    )
    steps = np.diff(np.log(piloted(model, select_backend("cpu", 1)).rates[:-1]))
    assert steps.min() > 0
    assert np.count_nonzero(steps > 0.1) == 1
    assert 100 < steps.argmax() < 156
