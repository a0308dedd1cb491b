"""Frustrated models far beyond enumeration, each with its lowest energy from another method."""

from itertools import combinations

import numpy as np

import gpu_ising as gi


def all_states(n):
    return 1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1)


def lowest_energy(model):
    return gi.Model.objective(model, all_states(model.n_sites)).min()


def pieces(count, size, seed=0):
    """Small glasses in random fields, on scales from 10^-4 to 10^4, and as many isolated nodes."""
    rng, pairs = np.random.default_rng(seed), np.array(list(combinations(range(size), 2)))
    scales = 10 ** rng.uniform(-4, 4, (count, 1))
    couplings, fields = (scales * rng.normal(size=(count, n)) for n in (len(pairs), size))
    parts = (gi.graph(pairs, couplings=j, fields=h) for j, h in zip(couplings, fields, strict=True))
    edges = (pairs + size * np.arange(count)[:, None, None]).reshape(-1, 2)
    fields = np.append(fields, np.zeros(count))
    model = gi.graph(edges, n_nodes=len(fields), couplings=couplings.ravel(), fields=fields)
    return model, sum(map(lowest_energy, parts))


def blocks(count, size, strength, seed=0):
    """Rigid cliques in a hidden gauge, which are the spins of a small glass."""
    rng, pairs = np.random.default_rng(seed), np.array(list(combinations(range(count), 2)))
    weak = rng.normal(size=len(pairs))
    within = np.array(list(combinations(range(size), 2))) + size * np.arange(count)[:, None, None]
    edges = np.vstack((size * pairs + rng.integers(size, size=pairs.shape), *within))
    rigid = np.full(len(edges) - len(pairs), strength)
    gauge = rng.choice([-1, 1], count * size)[edges].prod(axis=1)
    model = gi.graph(edges, couplings=gauge * np.append(weak, rigid))
    return model, lowest_energy(gi.graph(pairs, couplings=weak)) - rigid.sum()


def strip(length, width, seed=0):
    """An open Gaussian strip in a random field, by dynamic programming from column to column."""
    rng, sites = np.random.default_rng(seed), np.arange(length * width).reshape(length, width)
    along, across = rng.normal(size=(length - 1, width)), rng.normal(size=(length, width - 1))
    fields, column = 0.3 * rng.normal(size=sites.shape), all_states(width)
    own = -across @ (column[:, 1:] * column[:, :-1]).T - fields @ column.T
    lowest = own[0]
    for couplings, energies in zip(along, own[1:], strict=True):
        lowest = (lowest - column * couplings @ column.T).min(axis=1) + energies
    ends = (sites[:-1], sites[1:]), (sites[:, :-1], sites[:, 1:])
    edges = np.vstack([np.stack(pair, axis=-1).reshape(-1, 2) for pair in ends])
    return gi.graph(edges, couplings=np.append(along, across), fields=fields.ravel()), lowest.min()


def hubs(count, triangles, seed=0):
    """Hubs that share many small triangles, which are independent once the hubs are set."""
    rng, inner = np.random.default_rng(seed), np.array([[0, 1], [1, 2], [0, 2]])
    spokes, rims = rng.choice([-1, 1], (triangles, 3, count)), rng.choice([-3, 3], (triangles, 3))
    own, held = all_states(3), all_states(count)
    energies = -(rims @ own[:, inner].prod(axis=2).T)[..., None] - own @ spokes @ held.T
    sites = count + np.arange(3 * triangles).reshape(-1, 3)
    to_hubs = np.stack(np.broadcast_arrays(sites[..., None], np.arange(count)), axis=-1)
    edges = np.vstack((to_hubs.reshape(-1, 2), sites[:, inner].reshape(-1, 2)))
    return gi.graph(edges, couplings=np.append(spokes, rims)), energies.min(axis=1).sum(
        axis=0
    ).min()
