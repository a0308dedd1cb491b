"""The time to the best known cuts of the Gset (Helmberg and Rendl), beside dwave-samplers.

GSET names a folder that holds the files G1, G11 and G22; without it, the groups that need them are
skipped. Times on one thread are CPU time.
"""

import gc
import math
import os
import time
from copy import copy
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

import gpu_ising as gi
from scripts import peers
from scripts.benchmarks.measuring import beside, group, verdict

BEST_CUTS = {"G1": 11_624, "G11": 564, "G22": 13_359}
SEEDS, HARD_SEEDS = 200, 10
# The peer's sweep counts, of which the best is taken, and the sweeps that each is given in all.
PEER_SWEEPS = {"G1": (100, 300, 1000, 3000), "G11": (1000, 3000, 10_000, 30_000)}
PEER_BUDGET = {"G1": 300_000, "G11": 1_000_000}


def read(name):
    return gi.read_graph(Path(os.environ["GSET"], name), convention="maxcut")


def seconds_of(run, clock=time.process_time):
    began = clock()
    return run(), clock() - began


def seconds_to_cut(model, cut, seeds, threads=1, clock=time.process_time):
    """Of whole calls, each on a copy that has cached nothing. One that fails counts as infinite."""
    gi.ground_state(model, max_searches=2, threads=threads)  # compiles
    gc.collect()  # of all that was imported, which takes longer than a search
    for seed in range(seeds):
        options = {"target": cut, "seed": seed, "backend": "cpu", "threads": threads}
        result, seconds = seconds_of(lambda o=options: gi.ground_state(copy(model), **o), clock)
        yield seconds if result["objective"] >= cut else math.inf


def peer_seconds_to_cut(model, cut, sweeps, reads):
    """t log(0.01) / log(1 - p), for a read that takes t and succeeds with probability p."""
    anneal = peers.dwave_annealer(model)
    energies, seconds = seconds_of(lambda: anneal(reads, sweeps))
    seconds -= seconds_of(lambda: anneal(1, 1))[1]
    failed = np.mean(model.objective_of_energy(energies) < cut)
    tries = math.inf if failed == 1 else max(math.log(0.01) / math.log(failed or 0.01), 1)
    return seconds / reads * tries


@group
def cuts():
    for name in PEER_SWEEPS if "GSET" in os.environ else ():
        model, cut = read(name), BEST_CUTS[name]
        times = list(seconds_to_cut(model, cut, SEEDS))
        own = np.quantile(times, 0.99, method="higher")
        peer, sweeps = min(
            (peer_seconds_to_cut(model, cut, count, PEER_BUDGET[name] // count), count)
            for count in PEER_SWEEPS[name]
        )
        targets = [verdict("4x", peer >= 4 * own)]
        targets += [verdict("0.02 s", own <= 0.02)] if name == "G11" else []
        yield (
            f"Seconds to the cut {cut:,} of {name} with probability 99%",
            f"{own:.3g} (median {np.median(times):.3g})",
            beside(own, {f"dwave-samplers with {sweeps:,} sweeps": peer}),
            "; ".join(targets),
        )


@group
def hard_cut():
    if "GSET" in os.environ:
        cut = BEST_CUTS["G22"]
        times = list(seconds_to_cut(read("G22"), cut, HARD_SEEDS, 2, time.perf_counter))
        yield (
            f"Seconds to the cut {cut:,} of G22 on two threads, {HARD_SEEDS} seeds",
            f"at most {max(times):.3g} (median {np.median(times):.3g})",
            "",
            verdict("60 s", max(times) <= 60),
        )


@group
def unaided_cut():
    if "GSET" in os.environ:
        runs = [gi.ground_state(read("G22"), seed=seed, threads=2) for seed in range(HARD_SEEDS)]
        cuts = sorted(int(result["objective"]) for result in runs)
        yield "Cuts of G22 without a target", ", ".join(map(str, cuts)), "", ""


def generated_models():
    rng = np.random.default_rng(1)
    yield "Gaussian square 64", gi.lattice("square", 64, disorder="gaussian")
    yield "Gaussian cubic 12", gi.lattice("cubic", 12, disorder="gaussian")
    yield "Sherrington-Kirkpatrick 500", gi.lattice("complete", 500, disorder="gaussian")
    for name, network in [
        ("3-regular", nx.random_regular_graph(3, 10_000, seed=1)),
        ("scale-free", nx.barabasi_albert_graph(5000, 3, seed=1)),
    ]:
        yield f"{name} cut, {len(network):,} nodes", gi.graph(network, convention="maxcut")
    sizes = 10 ** rng.uniform(-3, 3, 3 * 10**3)
    edges = gi.lattice("cubic", 10).edges()
    yield "cubic 10 over six decades", gi.graph(edges, couplings=sizes * rng.choice([-1, 1], 3000))


@group
def low_states():
    for name, model in generated_models():
        gi.ground_state(model, max_searches=1, threads=1)
        options = {"seed": 1, "backend": "cpu", "threads": 1, "max_time": 3}
        result, own = seconds_of(lambda m=model, o=options: gi.ground_state(m, **o))
        anneal = peers.dwave_annealer(model)
        short, long = (seconds_of(lambda a=anneal, n=n: a(1, n))[1] for n in (100, 1100))
        sweeps = int(own / (long - short) * 1000)
        peer = min(anneal(reads, sweeps // reads).min() for reads in (1, 16))
        yield (
            f"Lowest energy in {own:.2g} s, {name}",
            f"{result['energy'].item():.7g}",
            f"dwave-samplers {peer:.7g}",
            "",
        )


@group
def ocean():
    import dimod

    from gpu_ising.ocean import IsingSampler

    model, sampler = gi.lattice("square", 10, disorder="gaussian"), IsingSampler("cpu", 1)
    bqm = dimod.BQM.from_numpy_vectors(
        model.fields(), (*model.edges().T, model.couplings()), 0, "SPIN"
    )
    for options in {}, {"beta": 0.5, "num_sweeps": 100}, {"beta": 0.5}:
        call = partial(sampler.sample, bqm, **options)
        seconds = min(seconds_of(call)[1] for _ in range(5))
        yield f"`IsingSampler`, 10 reads of 100 spins, {options}", f"{1e3 * seconds:.3g} ms", "", ""
