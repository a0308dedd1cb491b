"""Measures, on the device, how spins are correlated in space and how large their clusters are.

Given the Fortuin-Kasteleyn clusters of a ferromagnet, two spins agree if they share a cluster and
are independent otherwise. Averaging over the clusters' signs exactly gives the improved estimators,
whose variance is never larger than that of the spins' own.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.engines.engine import Floats, Moves
from gpu_ising.engines.fourier_modes import MODE_UNIT, site_weights
from gpu_ising.engines.pairs import count_matches
from gpu_ising.engines.select import engine_class
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.models.lattices import Lattice
from gpu_ising.samplers.changing_chains import means_over
from gpu_ising.samplers.clusters import cluster_sizes
from gpu_ising.samplers.method import Method
from gpu_ising.samplers.resources import memory_needed
from gpu_ising.samplers.sampler import Sampler

MAX_SITES = 2**30

# When it is hot, every site is a cluster. The labeller and CuPy's temporaries take the rest.
_BYTES_PER_SITE = 96
# A host takes chains of so many sites in all at a time, since each is read some dozens of times.
_SITES_IN_THE_CACHE = 2**16
_EVERY_DISTANCE_UP_TO = 32
_DISTANCES_PER_DOUBLING = 8
# The sites and edges up to which each has a mean, unless a model has nothing else to show.
_MOST_MEANS, _MOST_MEANS_OF_A_LATTICE = 2**20, 2**16


def distances(model: Model) -> NDArray[np.int64]:
    """In cells, up to half the first side: all up to 32, then eight to each doubling."""
    if not isinstance(model, Lattice):
        return np.zeros(0, np.int64)
    longest = model.size // 2
    steps = np.arange(_DISTANCES_PER_DOUBLING * longest.bit_length())
    spaced = np.rint(_EVERY_DISTANCE_UP_TO * 2 ** (steps / _DISTANCES_PER_DOUBLING))
    every = np.concatenate([np.arange(_EVERY_DISTANCE_UP_TO), spaced.astype(np.int64)])
    return np.append(every[every < longest], longest)


def size_bins(model: Model) -> NDArray[np.int64]:
    """The least cluster size of each bin: 1, 2, 4, ..."""
    return 2 ** np.arange(model.n_sites.bit_length())


def check_measurable(model: Model) -> None:
    if model.n_sites > MAX_SITES:
        raise InputError(f"correlations are measured on at most 2^30 sites, not {model.n_sites:,}")
    if model.all_to_all_coupling is not None:
        raise InputError("the complete graph has no distances; a sweep gives its susceptibility")


def has_means(model: Model) -> bool:
    """Whether each site and edge is measured by itself. Where all are alike, G(1) says it all."""
    count = model.n_sites + model.n_edges
    if isinstance(model, Lattice):
        return not model.homogeneous and count <= _MOST_MEANS_OF_A_LATTICE
    return model.frustrated or count <= _MOST_MEANS


def is_glass(model: Model) -> bool:
    """Whether like bonds of a frustrated lattice differ in sign, so that <s s'> has either."""
    if not (isinstance(model, Lattice) and model.frustrated) or model.homogeneous:
        return False
    bonds = np.split(model.couplings(), np.cumsum(model.geometry.edge_counts)[:-1])
    return any(alike.min(initial=0) < 0 < alike.max(initial=0) for alike in bonds)


class Survey(NamedTuple):
    """What is measured in a model, and alike in every other draw of its disorder."""

    # The replicas in one measurement: a glass takes two, and in a field four.
    together: int
    clusters: bool
    means: bool
    axes: tuple[int, ...]

    @classmethod
    def of(cls, model: Model, averaged: bool = False) -> Self:
        """If the draws are `averaged`, a site or edge means nothing, and like axes are alike."""
        together = (4 if model.has_field else 2) if is_glass(model) else 1
        axes = model.like_axes if averaged else () if model.frustrated else model.fourier_axes
        return cls(together, not model.frustrated, has_means(model) and not averaged, axes or (0,))


def probe_memory(model: Model, method: Method, backend: Backend, chains: int) -> int:
    """Peak bytes on the backend's device of a sampler's chains and a probe that measures them."""
    arrays = chains * (_BYTES_PER_SITE * model.n_sites + model.n_edges)
    if has_means(model):
        arrays += 8 * (chains + 1) * (model.n_sites + model.n_edges)
    return memory_needed(model, method, backend, chains) + arrays


class StructureProbe:
    """Measures a sampler's chains, one row a chain, with spins relative to the order pattern.

    A glass has a row for each two replicas, one taken relative to the other; in a field, for four.
    """

    def __init__(
        self, sampler: Sampler, improved: bool = True, survey: Survey | None = None
    ) -> None:
        self._sampler, self._model, self._backend = sampler, sampler.model, sampler.backend
        model, self._xp = sampler.model, sampler.backend.xp
        check_measurable(model)
        self._survey = survey or Survey.of(model)
        self._improved, self._distances = improved and self._survey.clusters, distances(model)
        self._pattern = self._xp.asarray(model.order_pattern())
        moves = Moves(cluster="swendsen-wang")
        self._labeller = engine_class(model, moves, self._backend)(model, moves, self._backend)

    def measure(self) -> dict[str, Floats]:
        """`correlation` (chain, distance); and from clusters `cluster_density` (chain, bin),
        `largest_cluster` and, at zero field, `m2`, `m4` and `fourier_mode`, each (chain,).

        With `has_means`, also `mean_spin` (chain, site) and `edge_correlation` (chain, edge), which
        are of the spins as they are.
        """
        measured, model = self._measure_structure(), self._model
        if self._survey.means:
            chains = np.arange(len(self._sampler.beta) * self._sampler.replicas)
            means = means_over(self._sampler, chains.reshape(-1, self._survey.together))
            measured["mean_spin"], measured["edge_correlation"] = np.hsplit(means, [model.n_sites])
        return measured

    def _measure_structure(self) -> dict[str, Floats]:
        xp, sites = self._xp, self._model.n_sites
        if not (self._improved or len(self._distances)):
            return {}
        if not self._improved:
            spins = self._sampler.spins(device=xp is not np).reshape(-1, sites)
            if (together := self._survey.together) == 4:
                return {"correlation": self._connected_squares(spins)}
            agreeing = spins[::2] == spins[1::2] if together == 2 else spins == self._pattern
            return {"correlation": 2 * self._share_of_matches(agreeing) - 1}

        bonds, ties = self._sampler.bonds()
        labels = self._labeller.label(
            bonds.reshape(bonds.shape[0] * bonds.shape[1], bonds.shape[2])
        )
        ties = None if ties is None else ties.reshape(labels.shape)
        at_once = max(1, _SITES_IN_THE_CACHE // sites) if xp is np else len(labels)
        parts = [slice(first, first + at_once) for first in range(0, len(labels), at_once)]
        each = [
            self._of_clusters(labels[one], ties if ties is None else ties[one]) for one in parts
        ]
        return {name: np.concatenate([one[name] for one in each]) for name in each[0]}

    def _of_clusters(self, labels: Array, ties: Array | None) -> dict[str, Floats]:
        xp = self._xp
        labels += self._model.n_sites * xp.arange(len(labels))[:, None]
        measured = self._cluster_statistics(labels)
        if ties is not None:  # all that is tied to the ghost is one cluster
            tied = xp.zeros(labels.size, bool)
            tied[labels[ties]] = True
            labels[tied[labels]] = labels.size
        if len(self._distances):
            measured["correlation"] = self._share_of_matches(labels)
        return measured

    def _connected_squares(self, spins: Array) -> Floats:
        """(<s s'> - <s><s'>)^2, as in engines/overlap_projection.py, from each four replicas.

        A site counts only if its four spins split two and two, which they can do in three ways.
        Two such sites give 8/3 if they split alike, and else -4/3.
        """
        xp, (one, *others) = self._xp, (spins[first::4] for first in range(4))
        split = one + others[0] + others[1] + others[2] == 0
        way = (one == others[1]) + 2 * (one == others[2]).astype(np.int8)
        apart = xp.arange(3, 3 + spins.shape[1], dtype=np.uint32)  # keys that match no other site's
        alike, both = (
            self._share_of_matches(xp.where(split, key, apart)) for key in (way, 0 * way)
        )
        squares: Floats = 4 * alike - 4 / 3 * both
        squares[:, 0] = 8 / 3 * self._backend.to_host(split.sum(axis=1)) / spins.shape[1]
        return squares

    def _share_of_matches(self, keys: Array) -> Floats:
        model, xp = self._model, self._xp
        assert isinstance(model, Lattice)
        periodic, layer = model.geometry.periodic[0], model.n_sites // model.size
        shifts = (self._distances * layer).astype(np.uint32)
        keys = keys.astype(np.uint32).reshape(-1, *model.shape)
        axes = self._survey.axes
        matches = np.zeros((len(keys), len(shifts)))
        for axis in axes:
            turned = xp.ascontiguousarray(xp.moveaxis(keys, 1 + axis, 1)).reshape(len(keys), -1)
            matches += count_matches(self._backend, turned, shifts, periodic)
        return matches / len(axes) / (model.n_sites - shifts * (not periodic))

    def _cluster_statistics(self, labels: Array) -> dict[str, Floats]:
        xp, model, (chains, sites) = self._xp, self._model, labels.shape
        flat = labels.ravel()
        counted = cluster_sizes(self._backend, flat)
        roots = xp.flatnonzero(counted)
        sizes, chain = counted[roots], roots // sites

        def total(values: Array) -> Floats:
            return self._backend.to_host(xp.bincount(chain, values, minlength=chains))

        bins = len(size_bins(model))
        bin_of = xp.frexp(sizes.astype(np.float64))[1] - 1
        counts = xp.bincount(chain * bins + bin_of, minlength=chains * bins).reshape(chains, bins)
        widths = np.diff(size_bins(model), append=sites + 1)
        largest = self._backend.to_host(counted.reshape(chains, sites).max(axis=1))
        del counted, bin_of
        measured = {
            "cluster_density": self._backend.to_host(counts) / widths / sites,
            "largest_cluster": largest / sites,
        }
        if not model.has_field:
            squares = xp.square(sizes / sites)
            measured["m2"] = total(squares)
            measured["m4"] = 3 * measured["m2"] ** 2 - 2 * total(squares * squares)
            del squares
        if model.fourier_axes:
            power = xp.zeros(len(roots))
            for axis in model.fourier_axes:
                for weights in site_weights(model, axis) / MODE_UNIT:
                    power += xp.square(self._cluster_sums(flat, weights)[roots])
            measured["fourier_mode"] = total(power) / len(model.fourier_axes) / sites**2
        return measured

    def _cluster_sums(self, labels: Array, weights: Floats) -> Array:
        """For each of the flat labels, the sum of weights that broadcast to the model's shape."""
        xp, shape = self._xp, self._model.shape
        chains = labels.size // self._model.n_sites
        every = xp.broadcast_to(xp.asarray(weights), (chains, *shape)).ravel()
        return xp.bincount(labels, every, minlength=labels.size)
