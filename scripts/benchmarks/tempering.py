"""Tempering ladders, and Houdayer's moves beside those of peapods, in CPU seconds of one thread."""

import time

import numpy as np

import gpu_ising as gi
from scripts import peers
from scripts.benchmarks.measuring import group, verdict

REPLICAS, COLDEST = 4, 0.3
# In J, of the whole lattice: a quarter of the gap above the ground state.
TOLERANCE = 1.0


def seconds_to_equilibrium(run, energy, sites, most=np.inf):
    """Until the mean energy over the latest half of the run is within TOLERANCE of `energy`.

    `run(n)` makes n more steps and returns their mean energy a spin. The run is looked at whenever
    it has grown by a factor of 2^(1/4). Returns the seconds, and whether it got there by `most`.
    """
    began, lengths, means = time.process_time(), [], []
    while True:
        lengths.append(max(round(sum(lengths) * (2**0.25 - 1)), 16))
        means.append(run(lengths[-1]))
        excess = (np.average(means[-4:], weights=lengths[-4:]) - energy) * sites
        seconds = time.process_time() - began
        if excess < TOLERANCE or seconds > most:
            return seconds, excess < TOLERANCE


def _seconds_of_a_batch(glass, realisations, energy, options):
    """Of the shortest whole sweep, of 2^k steps, whose latter half is within TOLERANCE."""
    steps, excess = 16, np.inf
    while excess >= TOLERANCE:
        steps, began = 2 * steps, time.process_time()
        result = gi.sweep(glass, COLDEST, realisations=realisations, sweeps=steps, **options)
        seconds = time.process_time() - began
        excess = (gi.moments(result).energy.mean() - energy) * glass.n_sites
    return seconds


@group
def houdayer_in_a_batch():
    yield from houdayer(256, patience=10)


@group
def houdayer(realisations=2, patience=40):
    """Both take the same couplings, rungs and replicas, and start at random.

    The peer is stopped once it has taken `patience` times as long.
    """
    glass = gi.lattice("square", 32, disorder="pm")
    options = {"replicas": REPLICAS, "seed": 1, "backend": "cpu", "threads": 1}
    gi.sweep(glass, COLDEST, realisations=realisations, sweeps=32, **options)  # compiles
    began = time.process_time()
    result = gi.sweep(glass, COLDEST, realisations=realisations, **options).squeeze()
    seconds, energy = time.process_time() - began, float(result.energy)
    case = f"{glass.name}, T = {COLDEST}, {realisations} realisations"
    yield f"{case}: a default sweep", f"{seconds:.3g} s", "", verdict("converges", result.converged)
    if not result.converged:
        return

    models = [glass.realisation(index) for index in range(realisations)]
    samplers = [
        gi.Sampler(one, COLDEST, start="random", **options | {"seed": 2}) for one in models[:2]
    ]
    if realisations == len(samplers):
        own, _ = seconds_to_equilibrium(
            lambda steps: np.mean([one.record(steps)["energy"].mean() for one in samplers]),
            energy,
            glass.n_sites,
        )
    else:
        own = _seconds_of_a_batch(glass, realisations, energy, options | {"seed": 2})
    run = peers.peapods_glass(models, 1 / samplers[0].ladder, REPLICAS)
    other, arrived = seconds_to_equilibrium(run, energy, glass.n_sites, patience * own)
    peer = f"peapods {'' if arrived else 'over '}{other:.3g} s ({other / own:.0f}x)"
    yield f"{case}: to equilibrium", f"{own:.2g} s", peer, verdict("2x", other >= 2 * own)


@group
def ladders():
    """The time in which one replica's ladder completes a round trip, with four replicas running."""
    for kind, side, temperature, disorder in [
        ("cubic", 12, 1.1, {"disorder": "pm"}),
        ("cubic", 8, 1.1, {"disorder": "pm:0.2"}),
        ("square", 16, 0.2, {"disorder": "gaussian"}),
        ("square", 16, 0.2, {"random_field": "gaussian:1.5"}),
    ]:
        model = gi.lattice(kind, side, **disorder)
        options = {"algorithm": "tempering", "replicas": REPLICAS, "backend": "cpu", "threads": 1}
        sampler = gi.Sampler(model, temperature, seed=1, **options)
        sampler.step(2000)
        began, before = time.process_time(), sampler.round_trips.mean()
        sampler.step(8000)
        each = (time.process_time() - began) / (sampler.round_trips.mean() - before)
        rungs = f"{len(sampler.ladder)} rungs up to T = {1 / sampler.ladder[0]:.3g}"
        yield (
            f"a round trip, {model.name}, T = {temperature}, {rungs}",
            f"{each * 1e3:.2g} ms",
            "",
            "",
        )
