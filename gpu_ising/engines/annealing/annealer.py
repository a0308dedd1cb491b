"""Runs searches side by side: cuda_kernels/annealing.cu, and its reference in NumPy."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Backend, KernelBackend
from gpu_ising.backends.costs import Load
from gpu_ising.backends.stream import Purpose, Stream, Words, chain_keys
from gpu_ising.engines.annealing.landscape import LEVELS, QUENCH, Downs, Landscape, signs
from gpu_ising.engines.bernoulli import all_high_bits
from gpu_ising.engines.components import least_sites
from gpu_ising.models import Model

KERNELS = "annealing.cu"
WIDTH, CHAINS = 16, 128
# Of each slot: the spins, the best spins, the outcome, and what crossing needs.
BYTES_PER_SITE = 2 * WIDTH + 1 + 4 + 8
# Of the tables, for each end of an edge.
BYTES_PER_ENTRY = 16
MAX_SWEEPS = 2**30

_PILOT_SWEEPS, _PILOT_MINIMA = 6, 4
# A site takes as long as so many of its edges.
_EDGES_IN_A_SITE = 16
# A block's threads share the edges of a site that has more, unless its colour has sites for all.
_LONG_ROW, _CREWS = 32, 16
_SHORTEST_BYTE_RUN = 8
_SITES_AT_ONCE = 4096


class SearchPlan(NamedTuple):
    """What a search finds depends on these, the model and the seed alone. Number 1 is the pilot."""

    number: int
    sweeps: int
    crossings: int

    @classmethod
    def of(cls, landscape: Landscape, number: int, sweeps: int) -> "SearchPlan":
        """A crossing costs about a sweep, and gains most on sparse graphs, with many domains."""
        sweeps_each = min(max((landscape.weights.nnz // landscape.sites) ** 2 // 8, 2), 16)
        return cls(number, sweeps, min(sweeps // sweeps_each, CHAINS - 1))


class Found(NamedTuple):
    """`energy` is twice H, in the landscape's unit and without its constant."""

    number: int
    energy: int
    downs: Downs


def search_key(model: Model, seed: int) -> Words:
    key: Words = chain_keys(seed, model.fingerprint, [(0.0, 0)])[0]
    return key


def sweep_load(landscape: Landscape, searches: int) -> Load:
    """A sweep of so many searches. The figures are rough."""
    work, phases = (
        landscape.weights.nnz + _EDGES_IN_A_SITE * landscape.sites,
        len(landscape.colours),
    )
    threads = max(searches, work / phases / 2**15)
    return Load(1.5 * searches * work, threads, searches * work / 70, 20_000 + 2_000 * phases)


class Annealer(ABC):
    """Has slots, each of which runs a search at a time. The kernel describes its arrays."""

    def __init__(self, landscape: Landscape, key: Words, backend: Backend, slots: int) -> None:
        self.landscape, self.backend, self._key = landscape, backend, key
        self.rates = np.full(LEVELS + 1, QUENCH, np.float32)
        xp, sites = backend.xp, landscape.sites
        self._plans = np.tile(np.array([0, 2, 0, 0], np.uint32), (slots, 1))
        self._arrays = {
            "spins": xp.zeros((slots, sites, WIDTH), np.uint8),
            "best": xp.zeros((slots, sites, WIDTH), np.uint8),
            "marks": xp.zeros((slots, WIDTH + CHAINS), np.uint8),
            "energies": xp.zeros((slots, 2 * CHAINS + 1), np.int64),
            "states": xp.zeros((slots, sites), np.uint8),
        }

    @property
    def steps_left(self) -> NDArray[np.int64]:
        """Of each slot; 0 if it is free."""
        _, made, sweeps, crossings = self._plans.T.astype(np.int64)
        left: NDArray[np.int64] = sweeps + crossings + 2 - made
        return left

    def start(self, slot: int, search: SearchPlan) -> None:
        self._plans[slot] = search.number, 0, search.sweeps, search.crossings

    def advance(self, steps: int) -> list[Found]:
        """Take every search up to so many steps further. Returns those that have now ended."""
        left = self.steps_left
        self._advance(steps)
        self._plans[:, 1] += np.minimum(left, steps).astype(np.uint32)
        to_host, energies, states = self.backend.to_host, *self._of("energies", "states")
        return [
            Found(int(self._plans[at, 0]), int(energies[at, -1]), to_host(states[at]).copy())
            for at in np.flatnonzero((left > 0) & (left <= steps)).tolist()
        ]

    def complete(self, searches: list[SearchPlan]) -> list[Found]:
        """Run these in the first slots, in launches that Ctrl-C need not wait long for."""
        for slot, search in enumerate(searches):
            self.start(slot, search)
        work = CHAINS * len(searches) * (self.landscape.weights.nnz + self.landscape.sites)
        outcomes = []
        while self.steps_left.any():
            outcomes += self.advance(1 + min(self.backend.updates_per_call // work, 2**10))
        return sorted(outcomes)

    def pilot(self) -> Found:
        """Quench some chains, and set the `rates` from the minima in which they end."""
        (outcome,) = self.complete([SearchPlan(1, _PILOT_SWEEPS, 0)])
        self.rates = self.landscape.rates(self.best_states(0, _PILOT_MINIMA))
        return outcome

    def best_states(self, slot: int, count: int) -> Downs:
        """Those of the lowest chains of a search that has ended, (chain, site)."""
        best, marks = (self.backend.to_host(array[slot]) for array in self._of("best", "marks"))
        bit, lane = np.divmod(marks[WIDTH:][:count], WIDTH)
        states: Downs = best.T[lane] >> bit[:, None] & 1
        return states

    def state(self) -> dict[str, NDArray[Any]]:
        arrays = {name: self.backend.to_host(one).copy() for name, one in self._arrays.items()}
        return arrays | {"plans": self._plans.copy()}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._plans = state["plans"].copy()
        self._arrays = {name: self.backend.xp.asarray(state[name].copy()) for name in self._arrays}

    @abstractmethod
    def crossed(self, downs: Downs, other: Downs) -> Downs:
        """A state with those domains reversed whose reversal lowers it. It is as low as both."""

    @abstractmethod
    def _advance(self, steps: int) -> None: ...

    def _of(self, *names: str) -> list[Any]:
        return [self._arrays[name] for name in names]


def annealer(landscape: Landscape, key: Words, backend: Backend, searches: int) -> Annealer:
    """One with up to so many slots, or four times as many if blocks would otherwise be idle.

    It has at least one.
    """
    if isinstance(backend, KernelBackend):
        return KernelAnnealer(landscape, key, backend, searches)
    return ReferenceAnnealer(landscape, key, backend, 1)


class KernelAnnealer(Annealer):
    """Blocks go first to searches of their own, and those that are left share one."""

    def __init__(
        self, landscape: Landscape, key: Words, backend: KernelBackend, searches: int
    ) -> None:
        xp, coarse, colours = backend.xp, landscape.coarse, landscape.colours
        work = (coarse.nnz + _EDGES_IN_A_SITE * landscape.sites) // (len(colours) - 1)
        self._threads = backend.block_threads(2 * work)
        blocks = backend.resident_blocks(self._threads)
        # A GPU's block is slow by itself, so it is worth a barrier for less work.
        grain = backend.updates_per_task // (4 if self._threads == 1 else 24)
        most_parts = max(1, min(blocks, work // max(grain, 1)))
        slots = max(min(searches, blocks), min(4 * searches, blocks // most_parts), 1)
        self._parts, self._most_parts = min(blocks // slots, most_parts), most_parts
        super().__init__(landscape, key, backend, slots)
        self._module, self._counters = backend.module(KERNELS, {}), backend.team_counters
        all_up = coarse @ np.ones(landscape.sites, np.int64) + landscape.coarse_fields
        self._in_bytes, values = _in_quanta(landscape)
        narrow = (
            coarse.indptr,
            np.stack((coarse.indices, values), axis=1, dtype=np.uint32, casting="unsafe"),
            np.stack((all_up, 1 << landscape.shifts), axis=1),
            np.stack((colours, np.append(_ends_of_hubs(landscape), 0)), axis=1),
        )
        self._tables = [xp.asarray(table.astype(np.uint32)) for table in narrow]
        self._tables += map(xp.asarray, (landscape.weights.data, landscape.fields))
        self._scratch: tuple[Any, ...] = ()

    def crossed(self, downs: Downs, other: Downs) -> Downs:
        state, others = map(self.backend.xp.asarray, (downs.copy(), other))
        self._launch("cross", 1, self._most_parts, state, others)
        return self.backend.to_host(state)

    def _advance(self, steps: int) -> None:
        xp, slots = self.backend.xp, 1 + int(np.flatnonzero(self.steps_left)[-1])
        rates, plans = xp.asarray(self.rates.view(np.uint32)), xp.asarray(self._plans)
        arguments = rates, *self._key, steps, plans, *self._arrays.values()
        self._launch("anneal", slots, self._parts, *arguments)

    def _launch(self, kernel: str, slots: int, parts: int, *arguments: Any) -> None:
        xp, sites, count = self.backend.xp, self.landscape.sites, len(self._plans)
        if not self._scratch or len(self._scratch[0]) != count:
            forests, costs = (xp.empty((count, sites), kind) for kind in (np.uint32, np.int64))
            self._scratch = forests, costs, self._counters(count)
        colours = len(self.landscape.colours) - 1
        size = {"sites": sites, "entries": self.landscape.weights.nnz, "colours": colours}
        size |= {"levels": LEVELS, "parts": parts} | self._in_bytes
        grid = slots * parts, self._threads
        self._module.launch(kernel, *grid, size, *self._tables, *arguments, *self._scratch)


def _in_quanta(landscape: Landscape) -> tuple[dict[str, int], NDArray[np.int64]]:
    """The weights as the kernel sums them: in bytes if they are small multiples of one quantum."""
    coarse, shifts = landscape.coarse, landscape.shifts
    weights = coarse.data << np.repeat(shifts, np.diff(coarse.indptr))
    sizes = np.abs(weights[weights != 0])
    quantum = int(sizes.min()) if len(sizes) else 1
    run = 127 * quantum // int(sizes.max(initial=1))
    if run < _SHORTEST_BYTE_RUN or quantum % (1 << shifts.max()) or (sizes % quantum).any():
        return {"byte_run": 0, "quantum": 0}, -2 * coarse.data
    return {"byte_run": run, "quantum": quantum}, weights // quantum


def _ends_of_hubs(landscape: Landscape) -> NDArray[np.int64]:
    """For each colour, the end of the first sites, which a GPU's block updates together."""
    degrees, firsts = np.diff(landscape.weights.indptr), landscape.colours[:-1]
    shares = np.add.reduceat(degrees, firsts) // (_CREWS // 2)
    is_hub = degrees > np.repeat(np.maximum(shares, _LONG_ROW), np.diff(landscape.colours))
    ends: NDArray[np.int64] = firsts + np.add.reduceat(is_hub, firsts)
    return ends


class ReferenceAnnealer(Annealer):
    """The same in NumPy."""

    def crossed(self, downs: Downs, other: Downs) -> Downs:
        landscape, differ = self.landscape, downs != other
        weights = landscape.weights.tocoo()
        inside = differ[weights.row] == differ[weights.col]
        domains = least_sites(np.stack(weights.coords, axis=1), inside[None], landscape.sites)[0]
        borders = type(weights)((weights.data * ~inside, weights.coords), weights.shape)
        for kind in True, False:
            spins, costs = signs(downs).astype(np.int64), np.zeros(landscape.sites, np.int64)
            np.add.at(costs, domains, spins * (borders @ spins + landscape.fields))
            downs = downs ^ ((differ == kind) & (costs[domains] < kind))
        return downs

    def _advance(self, steps: int) -> None:
        for slot, (number, made, sweeps, crossings) in enumerate(self._plans.tolist()):
            spins, best, marks, energies, state = (one[slot] for one in self._arrays.values())
            for step in range(made, min(made + steps, sweeps + crossings + 2)):
                if step == 0:
                    spins[:], energies[:] = 0, 0
                present, lowest = energies[:CHAINS], energies[CHAINS:-1]
                if step <= sweeps:
                    best ^= (best ^ spins) & marks[:WIDTH]
                if step < sweeps:
                    level = step * LEVELS // sweeps if step + 2 < sweeps else LEVELS
                    stream = Stream(self._key, step, Purpose.ANNEALING, number)
                    present += self._sweep(spins, stream, self.rates[level] * bool(step))
                    improved = (present <= lowest) | (step == 0)
                    lowest[improved], marks[:WIDTH] = present[improved], _packed(improved)
                elif step == sweeps:
                    marks[WIDTH:] = np.argsort(lowest, kind="stable")
                    state[:] = self.best_states(slot, 1)[0]
                elif step <= sweeps + crossings:
                    state[:] = self.crossed(state, self.best_states(slot, step - sweeps + 1)[-1])
                else:
                    own, landscape = signs(state).astype(np.int64), self.landscape
                    energies[-1] = -(own * (landscape.weights @ own + 2 * landscape.fields)).sum()

    def _sweep(self, packed: Downs, stream: Stream, rate: np.float32) -> NDArray[np.int64]:
        """Returns half of each chain's change of energy."""
        landscape, changes = self.landscape, np.zeros(CHAINS, np.int64)
        downs = np.unpackbits(packed[:, None], axis=1, bitorder="little").reshape(-1, CHAINS)
        spins, fields = signs(downs).astype(np.int64), landscape.coarse_fields[:, None]
        units = 1 << landscape.shifts[:, None]
        log_of_one = np.float32(2**16 if stream.step else 2**15).view(np.int32)
        cuts = np.union1d(landscape.colours, np.arange(0, landscape.sites, _SITES_AT_ONCE))
        for own in map(slice, cuts[:-1], cuts[1:]):
            index = np.arange(own.start * WIDTH, own.stop * WIDTH).reshape(-1, WIDTH)
            uniform = all_high_bits(stream.draw(index), axis=1).reshape(-1, CHAINS) | 1
            allowed = (log_of_one - uniform.astype(np.float32).view(np.int32)).astype(np.float32)
            costs = spins[own] * (landscape.coarse[own] @ spins + fields[own])
            flips = costs.astype(np.float32) * (rate * units[own].astype(np.float32)) < allowed
            changes += (costs * flips * units[own]).sum(axis=0)
            spins[own] *= 1 - 2 * flips
        packed[:] = _packed(spins < 0)
        return changes


def _packed(chains: NDArray[np.bool_]) -> Downs:
    """(..., chain) as (..., lane)."""
    return np.packbits(chains.reshape(*chains.shape[:-1], -1, WIDTH), -2, "little")[..., 0, :]
