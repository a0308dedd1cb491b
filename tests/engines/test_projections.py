"""What is summed over a trail, against the same sums over the spins of each step."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gpu_ising as gi
from gpu_ising.engines import projections
from gpu_ising.samplers import SamplerSpec

GLASS = gi.lattice("cubic", 4, disorder="pm")
IN_A_FIELD = gi.lattice("square", (6, 4), disorder="gaussian", field=0.4)
CASES = {
    "tempering": (GLASS, "tempering", 4, "auto"),
    "in a field": (IN_A_FIELD, "glauber", 5, "overlap"),
    "diluted": (gi.lattice("square", 9, disorder="site:0.8"), "auto", 3, "auto"),
    "by cells": (gi.lattice("triangular", (6, 12)), "glauber", 2, "k=1/3,1/3"),
    "wide rows": (gi.lattice("square", (34, 34), disorder="pm"), "swendsen-wang", 2, "auto"),
    "parallel edges": (gi.lattice("cubic", 2, disorder="gaussian"), "tempering", 2, "overlap"),
    "bit-packed": (gi.lattice("square", 8), "glauber", 2, "k=1/4,0"),
}

# Each takes kernels that no other test builds.
RARE = "by cells", "wide rows", "diluted"


def sweeping(model, algorithm, replicas, order, backend="cpu"):
    threads = 1 if backend == "cpu" else None
    spec = replace(SamplerSpec.of(model, algorithm, None, replicas, 5, order=order), bulk=True)
    return gi.Sampler.from_spec(spec, model, [1.5, 2.5], backend=backend, threads=threads)


def by_definition(model, spins):
    """The series of one step, from spins (temperature, replica, *shape)."""
    one, two, three, four = (np.roll(spins, -r, 1).reshape(*spins.shape[:2], -1) for r in range(4))
    positions = model.positions()[:, list(model.like_axes)]
    waves = np.exp(2j * np.pi * np.insert(positions, 0, 0, axis=1) / model.size) / model.n_sites
    first, second = model.edges()[model.couplings() != 0].T
    q = one * two
    found = {"link_overlap": (q[..., first] * q[..., second]).mean(axis=-1)}
    modes = abs(q @ waves) ** 2
    if model.has_field:
        a, b, c = q + three * four, one * three + two * four, one * four + two * three
        modes = sum(abs(d @ waves) ** 2 for d in (a - b, b - c, c - a)) / 12
        found["connected_overlap"] = modes[..., 0]
    return found | {"overlap_mode": modes[..., 1:].mean(axis=-1)}


@settings(max_examples=12)
@example(cell="cubic", disorder="pm", field=0, replicas=4, steps=35)
@example(cell="honeycomb", disorder="pm", field=0.5, replicas=4, steps=35)
@given(
    cell=st.sampled_from(["square", "honeycomb", "cubic"]),
    disorder=st.sampled_from(["gaussian", "bond:0.6", "site:0.8"]),
    field=st.sampled_from([0, 0.5]),
    replicas=st.integers(4, 6),
    steps=st.integers(1, 40),
)
def test_overlap_series_follow_their_definitions(cell, disorder, field, replicas, steps):
    model = gi.lattice(cell, 4, disorder=disorder, field=field)
    recording, stepping = (sweeping(model, "tempering", replicas, "overlap") for _ in range(2))
    series = recording.record(steps)
    for step in range(steps):
        stepping.step()
        for name, expected in by_definition(model, stepping.spins()).items():
            np.testing.assert_allclose(series[name][..., step], expected, atol=1e-8)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "case", [pytest.param(one, marks=[pytest.mark.slow] * (one in RARE)) for one in CASES]
)
def test_kernels_equal_the_reference_however_steps_are_cut(case, kernel_backend, monkeypatch):
    expected = sweeping(*CASES[case], "numpy").record(45)
    monkeypatch.setattr(projections, "_MOST_WORDS", 1 if case == "in a field" else 2**20)
    sampler = sweeping(*CASES[case], kernel_backend)
    pieces = [sampler.record(steps) for steps in (1, 3, 0, 41)]
    assert expected.keys() & {"overlap_mode", "fourier_mode"}
    for name, values in expected.items():
        np.testing.assert_array_equal(np.concatenate([one[name] for one in pieces], -1), values)


def test_chains_that_lie_across_a_hosts_lanes_leave_the_same_trail():
    case = gi.lattice("square", 8, disorder="gaussian"), "tempering", 32, "auto"
    sampler = sweeping(*case)
    assert sampler._engine._plan.across
    np.testing.assert_equal(sampler.record(35), sweeping(*case, "numpy").record(35))


def test_sums_of_more_slots_than_a_run_do_not_overflow():
    model = gi.lattice("square", 384)
    pattern = np.ones((2, 2)) + np.eye(2)
    sampler = gi.Sampler(model, 0.1, algorithm="glauber", start="ordered", order=pattern, seed=1)
    assert sampler.record(1)["order"].item() == pytest.approx(1.5 / np.sqrt(2.5))


def test_only_sweeps_of_glasses_pay_for_it():
    assert "link_overlap" not in gi.Sampler(GLASS, 2, replicas=4).series_names
    assert "link_overlap" not in sweeping(*CASES["diluted"]).series_names
    # With two replicas, nothing in a field is connected.
    names = set(sweeping(IN_A_FIELD, "glauber", 2, "overlap").series_names)
    assert names == {"energy", "magnetization", "overlap", "link_overlap"}
