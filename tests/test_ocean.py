"""`IsingSampler` by dimod's own checks, and against enumeration."""

import unittest
from functools import partial

import dimod
import dimod.testing
import numpy as np
import pytest

import gpu_ising as gi
from gpu_ising.jobs.sample import api
from gpu_ising.ocean import IsingSampler
from tests.jobs.sample.test_distribution import chance_of_counts

SAMPLER = IsingSampler(threads=1)


@dimod.testing.load_sampler_bqm_tests(IsingSampler)
class TestDimodsOwnModels(unittest.TestCase):
    def test_interface(self):
        dimod.testing.assert_sampler_api(SAMPLER)


def glass(n, vartype, seed=1):
    rng = np.random.default_rng(seed)
    bqm = dimod.BQM(rng.normal(size=n), np.triu(rng.normal(size=(n, n)), 1), 2.5, vartype)
    return bqm.relabel_variables({0: "a", 1: ("b", 2), 2: 99}, inplace=False)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("reads", [1, 129, 300])
def test_the_first_read_is_the_ground_state(vartype, reads):
    bqm = glass(14, vartype)
    found = SAMPLER.sample(bqm, num_reads=reads, seed=1)
    dimod.testing.assert_sampleset_energies(found, bqm)
    assert (len(found), found.vartype) == (reads, bqm.vartype)
    assert found.first.sample == dimod.ExactSolver().sample(bqm).first.sample


def test_the_seed_fixes_the_reads_on_every_backend():
    bqm, options = glass(40, "SPIN"), {"num_reads": 200, "num_sweeps": 5}
    found = SAMPLER.sample(bqm, **options)
    assert len(found.aggregate()) > 10
    assert IsingSampler("numpy").sample(bqm, seed=found.info["seed"], **options) == found
    assert SAMPLER.sample(bqm, seed=found.info["seed"] + 1, **options) != found


@pytest.mark.parametrize(("vartype", "sweeps"), [("SPIN", None), ("BINARY", None), ("BINARY", 50)])
def test_reads_at_a_beta_are_boltzmann_samples(vartype, sweeps):
    bqm = glass(5, vartype)
    found = SAMPLER.sample(bqm, beta=0.6, num_reads=4000, num_sweeps=sweeps, seed=1)

    def in_order(samples):
        columns = [samples.variables.index(name) for name in bqm.variables]
        return (samples.record.sample[:, columns] > 0) @ (1 << np.arange(5))

    exact = dimod.ExactSolver().sample(bqm)
    energies = exact.record.energy[np.argsort(in_order(exact))]
    states = in_order(found)
    right, wrong = (np.exp(-beta * energies) for beta in (0.6, 0.72))
    assert chance_of_counts(states, right / right.sum()) > 1e-3
    assert chance_of_counts(states, wrong / wrong.sum()) < 1e-6


def test_chains_that_do_not_converge_give_no_samples(monkeypatch):
    monkeypatch.setattr(api, "sample", partial(api.sample, max_sweeps=20))
    with pytest.raises(gi.IsingError, match="give `num_sweeps`"):
        SAMPLER.sample(glass(20, "SPIN"), beta=5, seed=1)


def test_it_works_under_a_composite_and_without_couplings():
    tracked = dimod.TruncateComposite(SAMPLER, 2)
    assert tracked.sample_qubo({(0, 0): -1, (0, 1): 3, (1, 1): -2}).record.energy.tolist() == [
        -2,
        -2,
    ]
    assert len(SAMPLER.sample_ising({"a": 0, "b": 1}, {}, beta=0, num_reads=7)) == 7
    assert len(SAMPLER.sample(dimod.BQM("SPIN"), beta=1, num_reads=3)) == 3


@pytest.mark.parametrize(
    "options", [{"num_reads": 0}, {"num_sweeps": 2.5}, {"beta": -1}, {"beta": [1, 2]}, {"seed": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(gi.InputError, match=next(iter(options))):
        SAMPLER.sample(glass(5, "SPIN"), **options)


def test_an_unknown_option_warns_as_dimod_asks():
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        SAMPLER.sample(glass(5, "SPIN"), annealing_time=20)
