"""Gibbs sampling on a Pegasus graph, and a step of learning beside plain NumPy.

A step takes new couplings, sweeps every chain once, takes the means, and moves the couplings.
Run it with one BLAS thread: OPENBLAS_NUM_THREADS=1.
"""

import time
import timeit
import warnings

import numpy as np

import gpu_ising as gi
from scripts.benchmarks.measuring import beside, group, new_sampler, verdict

CHAINS, RATE, STEPS = 100, 1e-3, 100


def pegasus():
    with warnings.catch_warnings(action="ignore"):
        import dwave_networkx

    rng = np.random.default_rng(0)
    edges = np.array(dwave_networkx.pegasus_graph(14).edges)
    model = gi.graph(edges)
    model = model.with_couplings(
        rng.normal(0, 0.3, model.n_edges), rng.normal(0, 0.3, model.n_sites)
    )
    sampler = new_sampler(model, "glauber", chains=64, temperature=1.0)
    own = 1e6 * milliseconds(sampler.step) / (64 * model.n_sites)
    return "Gibbs on Pegasus-14, 64 chains", f"{own:.3g} ns", "", verdict("2 ns", own <= 2)


def our_step(edges, couplings, fields, by_matrix=False):
    model = gi.graph(edges, couplings, fields)
    sampler = new_sampler(model, "glauber", chains=CHAINS, temperature=1.0)
    wanted = np.tanh(couplings), np.tanh(fields)
    couplings, fields, matrix = couplings.copy(), fields.copy(), np.zeros((len(fields),) * 2)
    ends = tuple(np.ascontiguousarray(edges.T))

    def step():
        if by_matrix:
            matrix[ends] = couplings
            sampler.model = gi.from_matrix(matrix, fields)
        else:
            sampler.model = model.with_couplings(couplings, fields)
        spins, products = sampler.means(1)
        couplings[:] += RATE * (wanted[0] - products[0])
        fields[:] += RATE * (wanted[1] - spins[0])

    return step


def numpy_dense_step(matrix, fields, kind):
    rng, sites = np.random.default_rng(1), len(fields)
    matrix, fields = matrix.astype(kind), fields.astype(kind)
    wanted = np.tanh(matrix), np.tanh(fields)
    spins = rng.choice([-1, 1], (sites, CHAINS)).astype(kind)

    def step():
        # A spin turns up if its local field is above half a logistic variate.
        uniform = 2 * rng.random(spins.shape, kind) - 1 + np.finfo(kind).epsneg
        bars = np.arctanh(uniform) - fields[:, None]
        for site in range(sites):
            spins[site] = np.sign(matrix[site] @ spins - bars[site])
        matrix[:] += RATE * (wanted[0] - spins @ spins.T / CHAINS)
        np.fill_diagonal(matrix, 0)
        fields[:] += RATE * (wanted[1] - spins.mean(axis=1))

    return step


def numpy_restricted_step(matrix, fields, kind):
    rng, matrix = np.random.default_rng(1), matrix.astype(kind)
    biases = np.split(fields.astype(kind), [len(matrix)])
    wanted = np.tanh(matrix), *map(np.tanh, biases)
    hidden = rng.choice([-1, 1], (CHAINS, matrix.shape[1])).astype(kind)

    def drawn(local_fields):
        return np.sign(np.tanh(local_fields) + 1 - 2 * rng.random(local_fields.shape, kind))

    def step():
        visible = drawn(hidden @ matrix.T + biases[0])
        hidden[:] = drawn(visible @ matrix + biases[1])
        matrix[:] += RATE * (wanted[0] - visible.T @ hidden / CHAINS)
        biases[0] += RATE * (wanted[1] - visible.mean(axis=0))
        biases[1] += RATE * (wanted[2] - hidden.mean(axis=0))

    return step


def milliseconds(step):
    """Of processor time, over all threads."""
    step()
    return 1e3 * min(timeit.repeat(step, timer=time.process_time, repeat=5, number=STEPS)) / STEPS


def row(case, step, peer, factor):
    """The target is against NumPy in double precision, which is still coarser than our weights."""
    own = milliseconds(step)
    others = {f"NumPy {kind}": milliseconds(peer(kind)) for kind in ("float64", "float32")}
    target = verdict(f"{factor} x NumPy", own <= factor * others["NumPy float64"])
    return f"a learning step, {case}", f"{own:.3g} ms", beside(own, others), target


def dense(by_matrix):
    rng = np.random.default_rng(0)
    upper, fields = np.triu(rng.normal(0, 0.1, (100, 100)), 1), rng.normal(0, 0.1, 100)
    step = our_step(np.argwhere(upper), upper[upper != 0], fields, by_matrix)
    case = "100 fully connected spins" + (", by `from_matrix`" if by_matrix else "")
    return row(case, step, lambda kind: numpy_dense_step(upper + upper.T, fields, kind), 1)


def restricted():
    rng = np.random.default_rng(0)
    matrix, fields = rng.normal(0, 0.05, (784, 128)), rng.normal(0, 0.1, 912)
    step = our_step(np.argwhere(matrix) + np.array([0, 784]), matrix.ravel(), fields)
    case = "784 x 128 restricted machine"
    return row(case, step, lambda kind: numpy_restricted_step(matrix, fields, kind), 2)


@group
def learning():
    yield pegasus()
    yield dense(by_matrix=False)
    yield dense(by_matrix=True)
    yield restricted()
