"""A model as annealing sees it: in whole numbers, without the spins that others decide."""

import math
from bisect import bisect
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from gpu_ising.engines.engine import Integers
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.models.blocks import components
from gpu_ising.models.colouring import colour_graph
from gpu_ising.models.energy_scale import check_energy_scale
from gpu_ising.models.gauge import find_gauge

# A byte a site, which is 1 if its spin is down.
Downs = NDArray[np.uint8]
Nodes = NDArray[np.integer[Any]]
Rates = NDArray[np.float32]
Matrix = Any  # a csr_array of int64

MAX_TERMS = 2**28
LEVELS = 256
# The rate of a sweep that takes no step uphill.
QUENCH = 2.0**40

# The sum of all |weights| stays below 2^59, and a row's in its own unit below 2^30.
_TOTAL_BITS, _ROW_BITS = 59, 29
# Contracting goes on for so many rounds, and then while it takes away this share of the sites.
_SURE_ROUNDS, _WORTH_A_ROUND = 4, 1 / 32
# The share of the sites that blocks should leave.
_LEAST_LEFT, _MOST_LEFT = 0.5, 0.8
# A spin whose flip costs dE needs sweeps at temperatures from dE / _HOT down to dE / _COLD.
_HOT, _COLD = 3.5, 8.5
# Temperatures are binned by the leading bits of their floats, eight bins an octave.
_BIN_BITS = 20


class Landscape:
    """Sites are in order of colour, and within it of falling degree.

    `weights` and `fields` are exact to 2^-59 of their sum. Sweeps use `coarse` and `coarse_fields`,
    in which each site has a unit of its own, 2^`shifts`, so that weak parts keep their digits.
    """

    def __init__(self, whole: "_Contraction", tolerance: int) -> None:
        matrix, node, self._sign = whole.without_dominant_edges()
        # Energies that differ by no more are taken as equal, as 0.1 + 0.2 and 0.3 should be.
        self.tolerance = tolerance
        couplings, self.sites = matrix[1:, 1:], matrix.shape[0] - 1
        rows, ends, degrees = _rows(couplings), couplings.indices, np.diff(couplings.indptr)
        edges = np.stack((rows[ends < rows], ends[ends < rows]), axis=1, dtype=np.int32)
        colours = colour_graph(self.sites, edges)
        order = np.lexsort((-degrees, colours))
        self._node = np.concatenate(([0], 1 + np.argsort(order)))[node]
        self.colours = np.concatenate(([0], np.cumsum(np.bincount(colours))))
        self.weights: Matrix = couplings[order][:, order]
        self.weights.sort_indices()
        self.fields: Integers = matrix[:1, 1:].toarray()[0, order]
        loads = abs(self.weights) @ np.ones(self.sites, np.int64) + np.abs(self.fields)
        self.shifts: Integers = np.maximum(np.frexp(loads)[1].astype(np.int64) - _ROW_BITS, 0)

    @classmethod
    def of(cls, model: Model) -> "Landscape":
        sites = np.arange(1, model.n_sites + 1, dtype=np.int32)
        matrix, tolerance = _with_ghost(model)
        return cls(_Contraction(matrix, sites, np.ones(len(sites), np.int8)), tolerance)

    def of_blocks(self, chains: Downs, downs: Downs, doubt: int) -> "Landscape | None":
        """This landscape with a spin for each block, if that leaves far fewer.

        No single flip reverses a block that is bound far more strongly than it is tied to the
        rest. Its edges are known by being the same in nearly all annealed `chains`, whose spins
        are the bits of (site, byte), and in the low state `downs`. At most `doubt` chains differ.
        """
        held, (rows, ends) = (
            np.flatnonzero(self.fields),
            (_rows(self.weights), self.weights.indices),
        )
        once, ghost = ends < rows, np.zeros_like(held)
        first, second = np.append(rows[once], held) + 1, np.append(ends[once] + 1, ghost)
        spins = np.append(np.uint8(0), downs)
        changes = np.vstack((np.zeros_like(chains[:1]), chains ^ 255 * downs[:, None]))
        dissent = sum(np.bitwise_count(one[first] ^ one[second]) for one in changes.view("u8").T)
        if np.count_nonzero(dissent <= doubt) < (1 - _MOST_LEFT) * self.sites:
            return None
        edges = np.stack((first, second), axis=1, dtype=np.int32)

        def left(most: int) -> int:
            roots = components(len(spins), edges[dissent <= most])
            return int(np.count_nonzero(roots == np.arange(len(spins)))) - 1

        # Doubtful edges are taken only while the blocks stay small, for they soon percolate.
        most = bisect(range(1, doubt + 1), False, key=lambda n: left(n) < _LEAST_LEFT * self.sites)
        if not 0 < left(most) <= _MOST_LEFT * self.sites:
            return None
        firm = np.flatnonzero(dissent <= most)
        values = np.append(self.weights.data[once], self.fields[held])
        half, pairs = _summed(len(spins), first, second, values), (first[firm], second[firm])
        whole = _Contraction(half + half.T, self._node, self._sign)
        blocks = Landscape(whole.joined(*pairs, spins[pairs[0]] != spins[pairs[1]]), self.tolerance)
        return blocks if blocks.sites else None

    @cached_property
    def coarse(self) -> Matrix:
        """An edge is rounded to the coarser unit of its two ends, to be the same at both."""
        weights = self.weights
        own = self.shifts[_rows(weights)]
        both = np.maximum(own, self.shifts[weights.indices])
        values = _rounded(weights.data, both) << both - own
        return csr_array((values, weights.indices, weights.indptr), weights.shape)

    @property
    def coarse_fields(self) -> Integers:
        return _rounded(self.fields, self.shifts)

    def spins(self, downs: Downs) -> NDArray[np.int8]:
        """The model's spins, (..., site), for states (..., site of the landscape)."""
        ghost = np.zeros((*downs.shape[:-1], 1), np.uint8)
        return signs(np.concatenate((ghost, downs), axis=-1))[..., self._node] * self._sign

    def downs(self, spins: NDArray[np.int8]) -> Downs:
        """The state that `spins` came from."""
        downs = np.zeros(self.sites + 1, np.uint8)
        downs[self._node] = spins != self._sign
        return downs[1:]

    def energies(self, states: Downs) -> Integers:
        """Twice H of each of (state, site)."""
        spins = signs(states).T.astype(np.int64)
        energies: Integers = -(spins * (self.weights @ spins + 2 * self.fields[:, None])).sum(
            axis=0
        )
        return energies

    def descended(self, downs: Downs) -> tuple[Downs, int]:
        """A state that no single flip lowers, and twice its H."""
        spins = signs(downs).astype(np.int64)
        local = self.weights @ spins + self.fields
        while len(unstable := np.flatnonzero((costs := spins * local) < 0)):
            # Of two neighbours that would both flip, the first does.
            edges = self.weights[unstable]
            rows, ends = _rows(edges), edges.indices
            flips = np.ones(len(unstable), np.int64)
            flips[rows[(costs[ends] < 0) & (ends < unstable[rows])]] = 0
            changes = -2 * flips * spins[unstable]
            spins[unstable] += changes
            local += changes @ edges
        return (spins < 0).view(np.uint8), -int(costs.sum() + (spins * self.fields).sum())

    def rates(self, minima: Downs) -> Rates:
        """A schedule of LEVELS rising rates and then QUENCH, from some local minima (state, site).

        Sweeps go where spins freeze, by what their flips cost in those minima, and so pass over
        the gap between two scales. No library function enters, whose last bit could vary.
        """
        costs = np.abs(self.weights @ signs(minima).T.astype(np.int64) + self.fields[:, None])
        # What is left where couplings cancel is rounding, and sets no scale.
        costs = costs[costs >> self.shifts[:, None] > 64]
        if not len(costs):
            costs = np.abs(self.weights.data)
        hot, cold = (_bins(2 * costs / ratio) for ratio in (_HOT, _COLD))
        count = hot.max() + 1
        freezing = np.bincount(cold, minlength=count) - np.bincount(hot, minlength=count)
        time = np.cumsum(np.cumsum(freezing))
        wanted = time[-1] * (LEVELS - 0.5 - np.arange(LEVELS)) / LEVELS
        bins = np.searchsorted(time, wanted)
        within = (wanted - time[bins - 1]) / (time[bins] - time[bins - 1])
        temperatures = ((bins + within) * 2**_BIN_BITS).astype(np.int32).view(np.float32)
        # The kernel compares half of dE with -log2 of a uniform number, in units of 2^-23.
        rates = 2**24 / 0.6931471805599453 / temperatures.astype(np.float64)
        return np.append(rates, QUENCH).astype(np.float32)


def check_size(model: Model) -> None:
    """Refuse at once a model whose tables could not be built."""
    edges = 0 if model.all_to_all_coupling is not None else model.n_edges
    if max(model.n_sites, edges) > MAX_TERMS:
        raise InputError(
            f"a search for ground states takes at most {MAX_TERMS:,} sites and as many edges, "
            f"but {model.name} has {model.n_sites:,} and {model.n_edges:,}"
        )
    check_energy_scale(model, sampled=False)


def solve_at_once(model: Model) -> NDArray[np.int8] | Landscape:
    """A ground state, if that takes no search, and else what is left to search."""
    if not model.frustrated:
        return model.ordered_spins()
    if (coupling := model.all_to_all_coupling) is not None:
        # Whatever number of spins are up, they are best those in the highest fields.
        order = np.argsort(-(fields := model.fields()), kind="stable")
        totals = np.arange(-model.n_sites, model.n_sites + 1, 2, dtype=np.float64)
        gains = coupling / 2 * totals**2 + 2 * np.append(0, np.cumsum(fields[order]))
        spins = np.full(model.n_sites, -1, np.int8)
        spins[order[: gains.argmax()]] = 1
        return spins
    landscape = Landscape.of(model)
    return landscape if landscape.sites else landscape.spins(np.zeros(0, np.uint8))


def signs(downs: Downs) -> NDArray[np.int8]:
    return 1 - 2 * downs.view(np.int8)


def _bins(values: NDArray[Any]) -> NDArray[np.int32]:
    return values.astype(np.float32).view(np.int32) >> _BIN_BITS


def _rounded(values: Integers, shifts: Integers) -> Integers:
    """Over 2^shifts, and alike for either sign."""
    rounded: Integers = np.sign(values) * (np.abs(values) + (1 << shifts >> 1) >> shifts)
    return rounded


def _rows(matrix: Matrix) -> NDArray[np.int32]:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _summed(nodes: int, rows: NDArray[Any], ends: NDArray[Any], values: Integers) -> Matrix:
    matrix = coo_array((values, (rows, ends)), shape=(nodes, nodes)).tocsr()
    matrix.eliminate_zeros()
    return matrix


def _with_ghost(model: Model) -> tuple[Matrix, int]:
    """The symmetric matrix of whole weights, and how far rounding can move twice an energy.

    Fields are edges to node 0, a spin that stays up.
    """
    (first, second), fields = model.edges().T + 1, model.fields()
    held = np.flatnonzero(fields).astype(np.int32)
    values = np.concatenate((model.couplings(), fields[held]))
    first, second = np.append(first, held + 1), np.append(second, np.zeros_like(held))
    exponent = _TOTAL_BITS - math.frexp(np.abs(values).sum())[1]
    weights = np.rint(np.ldexp(values, exponent)).astype(np.int64)
    half = _summed(model.n_sites + 1, first, second, weights)
    # Whole numbers, or a QUBO's quarters of them, were never rounded.
    is_exact = exponent >= 2 and not (4 * values % 1).any()
    return half + half.T, 0 if is_exact else 2**8 + 2 * len(values)


class _Contraction(NamedTuple):
    """A matrix whose node 0 is the ghost, and the node and relative sign of each site."""

    matrix: Matrix
    node: Nodes
    sign: NDArray[np.int8]

    def joined(self, first: Nodes, second: Nodes, opposed: NDArray[np.bool_]) -> "_Contraction":
        """With these pairs of nodes as one. Some state must have exactly those `opposed`."""
        count, rows, ends = self.matrix.shape[0], _rows(self.matrix), self.matrix.indices
        gauge = find_gauge(count, np.stack((first, second), axis=1, dtype=np.int32), opposed)
        assert gauge
        merged = (np.cumsum(gauge.roots == np.arange(count), dtype=np.int32) - 1)[gauge.roots]
        values = self.matrix.data * (gauge.signs[rows] * gauge.signs[ends])
        rows, ends = merged[rows], merged[ends]
        matrix = _summed(merged.max() + 1, rows, ends, values * (rows != ends))
        return _Contraction(matrix, merged[self.node], self.sign * gauge.signs[self.node])

    def without_dominant_edges(self) -> "_Contraction":
        """With the ends of each edge joined that outweighs all others at one of them.

        Every ground state satisfies such an edge, since that end would otherwise flip. A node
        without edges may as well follow the ghost.
        """
        rest, rounds = self, 0
        while True:
            matrix, rows = rest.matrix, _rows(rest.matrix)
            loads = abs(matrix) @ np.ones(matrix.shape[0], np.int64)
            dominant = np.flatnonzero(2 * np.abs(matrix.data) > loads[rows])
            lone = np.flatnonzero(loads[1:] == 0) + 1
            enough = 1 if rounds < _SURE_ROUNDS else _WORTH_A_ROUND * len(loads)
            if len(dominant) + len(lone) < enough:
                return rest
            first: Nodes = np.concatenate((rows[dominant], lone))
            second = np.concatenate((matrix.indices[dominant], np.zeros_like(lone)))
            rest = rest.joined(first, second, np.append(matrix.data[dominant] < 0, lone < 0))
            rounds += 1
