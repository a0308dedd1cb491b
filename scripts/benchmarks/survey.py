"""Every algorithm, model family, backend and command, on inputs that nothing was tuned to.

Calls last only 0.03 s, so these figures find gaps and are less exact than those of other groups.
"""

import sys
import tempfile
import time

import numpy as np

import gpu_ising as gi
from scripts import peers
from scripts.benchmarks.measuring import (
    beside,
    group,
    nanoseconds,
    nanoseconds_after_setup,
    new_sampler,
    ours,
    timed,
    verdict,
)

SECONDS = 0.03
LOCAL, CLUSTERS = ("glauber", "metropolis"), ("swendsen-wang", "wolff")
J1_J2 = {(1, 0): 1, (0, 1): 1, (1, 1): -0.3, (1, -1): -0.3}

# The lattice, its side, the temperature (None is Tc), chains, algorithms and other settings.
LATTICES = [
    *(("square", side, None, 1, LOCAL + CLUSTERS, {}) for side in (10, 50, 250, 251, 1002)),
    ("square", 6000, None, 1, ("glauber", "swendsen-wang"), {}),
    *(("square", side, None, 2000, ("glauber", "swendsen-wang"), {}) for side in (10, 11)),
    *(("square", 250, far, 1, LOCAL + CLUSTERS, {}) for far in (1, 3, 10)),
    ("square", 250, 2.5, 1, LOCAL, {"field": 0.1}),
    ("custom", 250, 1.3, 1, LOCAL, {"offsets": J1_J2}),
    ("chain", 10_000, 1, 1, LOCAL + CLUSTERS, {}),
    *((kind, 150, None, 1, LOCAL + CLUSTERS, {}) for kind in ("triangular", "honeycomb")),
    *(("cubic", side, None, 1, LOCAL + CLUSTERS, {}) for side in (10, 35)),
    ("bcc", 20, 6.35, 1, (*LOCAL, "swendsen-wang"), {}),
    ("fcc", 20, 9.8, 1, (*LOCAL, "swendsen-wang"), {}),
    ("square", 250, None, 1, ("auto", "random-site", "huber"), {}),
    ("hypercubic", 10, 6.68, 1, ("auto",), {"dimension": 4}),
    ("square", 250, 2.269, 1, ("auto",), {"periodic": False}),
    ("complete", 100_000, 1, 1, ("auto", "glauber", "random-site", *CLUSTERS), {}),
]

COMMANDS = [
    "info",
    "bench --size 250",
    "sweep --size 10,20,50 --temperature 2.2:2.35:6 --seed 1 --out run.nc",
    "status run.nc",
    "analyze run.nc",
    "plot run.nc --out run.png",
    "sweep --size 1002 --temperature 3 --sweeps 300 --replicas 2 --seed 1 --out hot.nc",
    "sweep --lattice cubic --size 6 --disorder pm --temperature 1.2,2 --seed 1 --out glass.nc",
    "sweep --lattice complete --size 10000 --temperature 0.8,1,1.2 --seed 1 --out complete.nc",
    "sample --size 250 --temperature tc --draws 100 --seed 1 --out draws.nc",
    "correlate --size 50 --temperature 2.5 --seed 1",
    "partition --size 50 --temperature 2.5 --seed 1",
    "mixing curie-weiss --size 250 --alpha 1.5",
    "ground-state --lattice cubic --size 7 --disorder pm --seed 1",
]

# The job, its lattice with the settings, and its options: a small case and a large one of each.
JOBS = [
    ("sweep", ("square", 10), {}, {"temperature": 2.5}),
    ("sweep", ("square", 1002), {}, {"temperature": 3}),
    ("sweep", ("cubic", 4), {"disorder": "pm"}, {"temperature": 0.9, "realisations": 300}),
    ("sweep", ("square", 90), {"disorder": "site:0.8"}, {"temperature": 2.2, "realisations": 200}),
    ("sample", ("square", 10), {}, {"temperature": 2.5, "draws": 10}),
    ("sample", ("square", 700), {}, {"temperature": 2.5, "draws": 50}),
    ("correlations", ("square", 10), {}, {"temperature": 2.5}),
    ("correlations", ("square", 300), {}, {"temperature": 2.5}),
    ("partition", ("triangular", 9), {}, {"temperature": 3}),
    ("partition", ("square", 14), {"disorder": "gaussian"}, {"temperature": 1}),
    ("ground_state", ("square", 7), {"disorder": "gaussian"}, {}),
    ("ground_state", ("cubic", 7), {"disorder": "pm"}, {}),
]


@group
def survey():
    yield from lattices()
    yield from ladders()
    yield from graphs()
    yield from numpy_backend()
    yield from jobs()
    yield from commands()


def row(case, own, others, unit="a spin"):
    target = verdict("2x", min(others.values()) >= 2 * own) if others else ""
    return case, f"{own:.3g} ns {unit}", beside(own, others), target


def lattices():
    for kind, side, temperature, chains, algorithms, settings in LATTICES:
        model = gi.lattice(kind, side, **settings)
        temperature = temperature or model.critical_temperature
        for algorithm in algorithms:
            case = f"{algorithm}, {model.name}, T = {temperature:.3g}"
            case += f", {chains:,} chains" * (chains > 1)
            if algorithm == "wolff":
                yield wolff_row(case, model, kind, side, temperature)
                continue
            own = ours(model, algorithm, "cpu", chains, temperature, seconds=SECONDS)
            runs = lattice_peers(model, kind, side, temperature, algorithm, settings)
            times = {name: nanoseconds(run, spins, SECONDS) for name, run, spins in runs}
            if model.n_edges < 10**5 and chains == 1:
                times |= dwave(model, temperature, algorithm)
            yield row(case, own, times)


def lattice_peers(model, kind, side, temperature, algorithm, settings):
    """Each peer that runs the case, with its spins. Any local update is a peer of ours."""
    cluster = algorithm == "swendsen-wang"
    if not (cluster or algorithm in LOCAL):
        return
    if kind in (*peers.MCISING_LATTICES, "custom") and (side % 2 == 0 or kind != "triangular"):
        terms = {"j2": J1_J2[1, 1] * (kind == "custom"), "field": settings.get("field", 0)}
        case = "square" if kind == "custom" else kind, side, temperature
        method = "swendsen_wang" if cluster else "metropolis"
        yield "mcising", peers.mcising_run(*case, method, **terms), model.n_sites
    if kind in peers.PEAPODS_AXES and not settings and model.n_sites < 10**7:
        run = peers.peapods_run(kind, side, temperature, cluster, gibbs=algorithm == "glauber")
        yield "peapods", run, side ** peers.PEAPODS_AXES[kind]


def dwave(model, temperature, algorithm):
    if algorithm not in LOCAL:
        return {}
    run = peers.dwave_run(model, temperature, 1, algorithm)
    return {"dwave-samplers": nanoseconds_after_setup(run, model.n_sites, SECONDS)}


def wolff_row(case, model, kind, side, temperature):
    """A cluster holds N <m^2> spins on average, which counts ours."""
    settled = new_sampler(model, "auto", temperature=temperature)
    settled.step(30)
    sampler = new_sampler(model, "wolff", temperature=temperature)
    sampler.set_spins(settled.spins())
    steps = max(10**7 // model.n_sites, 10)
    began = time.perf_counter()
    sampler.step(steps)
    taken = time.perf_counter() - began
    size = model.n_sites * np.mean(settled.record(4 * steps)["magnetization"] ** 2)
    clusters = steps * (int(sampler._engine.flips[0]) - 0.5)
    others = {}
    if kind in peers.MCISING_LATTICES:
        others["mcising"] = peers.mcising_wolff_nanoseconds(kind, side, temperature, 5 * 10**6)
    return row(case, taken / clusters / size * 1e9, others, "a flipped spin")


def ladders():
    """Peers get our rungs, and swap as often as we do."""
    for kind, side, disorder, cold, hot in [
        ("cubic", 4, "pm", 0.9, 2),
        ("cubic", 6, "gaussian", 0.9, 2),
        ("cubic", 10, "pm", 1.1, 2),
        ("square", 10, None, 2, 3),
        ("square", 50, None, 2, 3),
    ]:
        model, replicas = gi.lattice(kind, side, disorder=disorder), 2 if disorder else 1
        sampler = new_sampler(model, "tempering", "cpu", replicas, [cold, hot])
        rungs, sweeps = 1 / sampler.ladder[sampler.ladder > 0], sampler.method.moves.sweeps
        spins = replicas * sweeps * model.n_sites
        own = nanoseconds(sampler.record, spins * len(sampler.ladder), SECONDS)
        runs = {"peapods": peers.peapods_ladder(kind, side, disorder, rungs, replicas, sweeps)}
        if not disorder:
            runs["mcising"] = peers.mcising_ladder(kind, side, rungs, sweeps)
        times = {name: nanoseconds(run, spins * len(rungs), SECONDS) for name, run in runs.items()}
        yield row(f"tempering, {model.name}, {len(sampler.ladder)} rungs", own, times)


def graphs():
    import networkx

    regular = networkx.random_regular_graph(3, 10_000, seed=1)
    hubs = networkx.barabasi_albert_graph(20_000, 3, seed=1)
    for name, model in [
        ("3-regular, 10,000 nodes, ±J", gi.graph(regular, disorder="pm")),
        ("hubs, 20,000 nodes, Gaussian", gi.graph(hubs, disorder="gaussian")),
        ("Sherrington-Kirkpatrick, n = 200", gi.lattice("complete", 200, disorder="gaussian")),
    ]:
        for algorithm, temperature in [
            *((local, far) for local in LOCAL for far in (0.1, 1, 3)),
            ("swendsen-wang", 3),
        ]:
            own = ours(model, algorithm, temperature=temperature, seconds=SECONDS)
            others = dwave(model, temperature, algorithm)
            yield row(f"{algorithm}, {name}, T = {temperature}", own, others)


def numpy_backend():
    for kind, side in ("square", 50), ("square", 1002), ("triangular", 251):
        model = gi.lattice(kind, side)
        for algorithm in "glauber", "swendsen-wang":
            own = ours(model, algorithm, "numpy", seconds=SECONDS)
            yield row(f"`numpy` {algorithm}, {model.name}", own, {})


def jobs():
    """CPU time. A call under a second is repeated, since the first one imports and compiles."""
    for name, shape, settings, options in JOBS:
        for _ in range(2):
            model, began = gi.lattice(*shape, **settings), time.process_time()
            getattr(gi, name)(model, **options, seed=1, backend="cpu", threads=1)
            if (taken := time.process_time() - began) > 1:
                break
        given = "".join(f", {key} {value}" for key, value in (settings | options).items())
        yield f"`gi.{name}`, {model.name}{given}", f"{taken:.2g} s", "", ""


def commands():
    with tempfile.TemporaryDirectory() as folder:
        for line in COMMANDS:
            taken, _ = timed([sys.executable, "-m", "gpu_ising", *line.split()], folder)
            yield f"`gpu-ising {line.split(' --seed')[0]}`", f"{taken:.2f} s", "", ""
