"""Runs searches side by side: cuda_kernels/annealing.cu, and its reference in NumPy.

A search has stages. Each anneals CHAINS chains and crosses their best states into one. Spins on
which the chains then agree become blocks, which the next stage anneals, as in the renormalisation
of Houdayer and Martin (cond-mat/9901276).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Backend, KernelBackend
from gpu_ising.backends.costs import Load
from gpu_ising.backends.stream import Purpose, Stream, Words, chain_keys
from gpu_ising.engines.annealing.landscape import LEVELS, QUENCH, Downs, Landscape, Rates, signs
from gpu_ising.engines.bernoulli import all_high_bits
from gpu_ising.engines.components import least_sites
from gpu_ising.models import Model

KERNELS = "annealing.cu"
WIDTH, CHAINS = 16, 128
MAX_SWEEPS = 2**30

_PILOT_SWEEPS, _PILOT_MINIMA = 6, 4
# A stage is the last if so many of its chains have each reached its outcome.
_CHAINS_THAT_SETTLE = 4
# A site takes as long as so many of its edges.
_EDGES_IN_A_SITE = 16
# A block's threads share the edges of a site that has more, unless its colour has sites for all.
_LONG_ROW, _CREWS = 32, 16
# Of a launch, since each takes a GPU some microseconds however little it does.
_MOST_PHASES = 2**14
_SHORTEST_BYTE_RUN = 8
_SITES_AT_ONCE = 4096
# Of a slot, for a site and for each end of an edge; and the most for all slots but the first.
_SITE_BYTES, _ENTRY_BYTES, _MOST_BYTES = 73, 16, 2**30


class SearchPlan(NamedTuple):
    """What a search finds depends on its `number` and `sweeps`, the model and the seed alone.

    Number 1 is the pilot. The best states of the first stage's `kept` lowest chains come back too.
    """

    number: int
    sweeps: int
    kept: int = 0


class Found(NamedTuple):
    """`energy` is twice H, in the landscape's unit and without its constant."""

    number: int
    energy: int
    downs: Downs
    chains: Downs


@dataclass
class _Annealing:
    """A stage. Its steps are sweeps, one that ranks the chains, and crossings."""

    plan: SearchPlan
    landscape: Landscape
    rates: Rates
    sweeps: int
    depth: int = 0
    made: int = 0
    so_far: Found | None = None

    @property
    def crossings(self) -> int:
        """One costs about a sweep, and gains most on sparse graphs, which have many domains."""
        degree: int = self.landscape.weights.nnz // self.landscape.sites
        return min(self.sweeps // min(max(degree**2 // 8, 2), 16), CHAINS - 1)

    @property
    def steps_left(self) -> int:
        return self.sweeps + 1 + self.crossings - self.made


def search_key(model: Model, seed: int) -> Words:
    key: Words = chain_keys(seed, model.fingerprint, [(0.0, 0)])[0]
    return key


def sweep_load(landscape: Landscape, searches: int) -> Load:
    """A sweep of so many searches. The figures are rough."""
    work, phases = _work(landscape), len(landscape.colours)
    threads = max(searches, work / phases / 2**15)
    return Load(1.5 * searches * work, threads, searches * work / 70, 20_000 + 2_000 * phases)


def memory_needed(landscape: Landscape, searches: int) -> int:
    """The most that an `annealer` for so many searches takes."""
    return _slot_bytes(landscape) * (1 + _most_slots(landscape, searches))


def _work(landscape: Landscape) -> int:
    return int(landscape.weights.nnz + _EDGES_IN_A_SITE * landscape.sites)


def _slot_bytes(landscape: Landscape) -> int:
    return int(_SITE_BYTES * landscape.sites + _ENTRY_BYTES * landscape.weights.nnz)


def _most_slots(landscape: Landscape, searches: int) -> int:
    return max(min(4 * searches, _MOST_BYTES // _slot_bytes(landscape)), 1)


class Annealer(ABC):
    """Has slots, each of which runs a search at a time. The kernel describes its arrays."""

    def __init__(self, landscape: Landscape, key: Words, backend: Backend, slots: int) -> None:
        self.landscape, self.backend, self._key = landscape, backend, key
        self.rates = np.full(LEVELS + 1, QUENCH, np.float32)
        # Whether a search may end with this state.
        self.is_enough: Callable[[Downs], bool] = lambda downs: False
        self._stages: list[_Annealing | None] = [None] * slots
        xp, sites = backend.xp, landscape.sites
        self._arrays = {
            "spins": xp.zeros((slots, sites, WIDTH), np.uint8),
            "best": xp.zeros((slots, sites, WIDTH), np.uint8),
            "marks": xp.zeros((slots, WIDTH + CHAINS), np.uint8),
            "energies": xp.zeros((slots, 2 * CHAINS), np.int64),
            "states": xp.zeros((slots, sites), np.uint8),
        }

    @property
    def free_slots(self) -> int:
        return sum(stage is None for stage in self._stages)

    @property
    def under_way(self) -> list[Found]:
        """What the searches that have not ended have found in their finished stages."""
        return [stage.so_far for stage in self._stages if stage and stage.so_far]

    def start(self, plan: SearchPlan) -> None:
        """In a free slot."""
        stage = _Annealing(plan, self.landscape, self.rates, plan.sweeps)
        self._stages[self._stages.index(None)] = stage

    def advance(self, most: int) -> tuple[int, list[Found]]:
        """Go on until a stage ends, for so many steps at most. Gives the steps, and what ended."""
        running = {slot: stage for slot, stage in enumerate(self._stages) if stage}
        steps, ended = min(most, *(stage.steps_left for stage in running.values())), []
        self._advance(running, steps)
        for slot, stage in running.items():
            stage.made += steps
            if not stage.steps_left:
                found, self._stages[slot] = self._conclude(slot, stage)
                ended += [] if self._stages[slot] else [found]
        return steps, ended

    def complete(self, plans: list[SearchPlan]) -> list[Found]:
        """Run these to their ends, in launches that Ctrl-C need not wait long for."""
        work = CHAINS * _work(self.landscape) * min(len(plans), len(self._stages))
        phases = _MOST_PHASES // len(self.landscape.colours)
        most, waiting = 1 + min(self.backend.updates_per_call // work, phases), plans[::-1]
        ended: list[Found] = []
        while len(ended) < len(plans):
            while waiting and self.free_slots:
                self.start(waiting.pop())
            ended += self.advance(most)[1]
        return sorted(ended)

    def pilot(self) -> Found:
        """Quench some chains, and set the `rates` from the minima in which they end."""
        (found,) = self.complete([SearchPlan(1, _PILOT_SWEEPS, _PILOT_MINIMA)])
        self.rates = self.landscape.rates(found.chains)
        return found

    def state(self) -> dict[str, NDArray[Any]]:
        """For another annealer of this landscape, on any backend. It is not for a file."""
        arrays = {name: self.backend.to_host(one).copy() for name, one in self._arrays.items()}
        return arrays | {"stages": np.array(_copies(self._stages, None))}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._stages = _copies(state["stages"], self.landscape)
        self._arrays = {name: self.backend.xp.asarray(state[name].copy()) for name in self._arrays}

    @abstractmethod
    def crossed(self, downs: Downs, other: Downs) -> Downs:
        """A state with those domains reversed whose reversal lowers it. It is as low as both."""

    @abstractmethod
    def _advance(self, running: dict[int, _Annealing], steps: int) -> None: ...

    def _conclude(self, slot: int, stage: _Annealing) -> tuple[Found, _Annealing | None]:
        """What the search has found by the end of this stage, and its next one."""
        whole, own, plan, before = self.landscape, stage.landscape, stage.plan, stage.so_far
        arrays, to_host = self._arrays, self.backend.to_host
        best, downs = (to_host(arrays[name][slot, : own.sites]) for name in ("best", "states"))
        order = to_host(arrays["marks"][slot, WIDTH:])
        lowest = self.crossed(before.downs, whole.downs(own.spins(downs))) if before else downs
        lowest, energy = whole.descended(lowest)
        kept = before.chains if before else _chains(best, order[: plan.kept])
        found = Found(plan.number, energy, lowest, kept)
        if plan.number == 1 or self.is_enough(lowest):
            return found, None
        energies = own.energies(np.vstack((downs, _chains(best, order[:_CHAINS_THAT_SETTLE]))))
        # A short search is not worth new tables unless its blocks are beyond doubt.
        doubt = min(plan.sweeps // 16, CHAINS // 4)
        if np.ptp(energies) <= own.tolerance or not (blocks := own.of_blocks(best, downs, doubt)):
            return found, None
        rates = blocks.rates(blocks.descended(blocks.downs(own.spins(downs)))[0][None])
        sweeps = max(plan.sweeps // 2, _PILOT_SWEEPS)
        return found, _Annealing(plan, blocks, rates, sweeps, stage.depth + 1, 0, found)


def _copies(stages: Iterable[_Annealing | None], whole: Any) -> list[_Annealing | None]:
    """With `whole` as the landscape of first stages, which need not travel between workers."""
    return [one and replace(one, landscape=one.landscape if one.depth else whole) for one in stages]


def _chains(best: Downs, numbers: NDArray[np.uint8]) -> Downs:
    """Some chains' states, (chain, site), from (site, lane)."""
    return np.asarray(best.T[numbers % WIDTH] >> numbers[:, None] // WIDTH & 1, np.uint8)


def annealer(landscape: Landscape, key: Words, backend: Backend, searches: int) -> Annealer:
    """One with a slot or more: so many, or four times as many if blocks would otherwise be idle."""
    if isinstance(backend, KernelBackend):
        return KernelAnnealer(landscape, key, backend, searches)
    return ReferenceAnnealer(landscape, key, backend, 1)


class KernelAnnealer(Annealer):
    """Blocks go first to searches of their own, and those that are left share them.

    The tables have a region for the whole landscape, and then one for each slot's later stages.
    """

    def __init__(
        self, landscape: Landscape, key: Words, backend: KernelBackend, searches: int
    ) -> None:
        self._threads = backend.block_threads(2 * _work(landscape) // len(landscape.colours))
        # A GPU's block is slow by itself, so it is worth a barrier for less work.
        self._grain = max(backend.updates_per_task // (4 if self._threads == 1 else 24), 1)
        self._blocks = backend.resident_blocks(self._threads)
        wanted = max(min(searches, self._blocks), self._blocks // self._useful_blocks(landscape))
        super().__init__(landscape, key, backend, min(wanted, _most_slots(landscape, searches)))
        self._module, self._new_counters = backend.module(KERNELS, {}), backend.team_counters
        self._allocate()

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        super().restore(state)
        self._allocate()

    def crossed(self, downs: Downs, other: Downs) -> Downs:
        xp, blocks = self.backend.xp, self._useful_blocks(self.landscape)
        state, extent = (
            xp.asarray(downs.copy()),
            xp.asarray(self._extent(0, self.landscape, blocks)),
        )
        self._launch("cross", 1, blocks, extent, state, xp.asarray(other))
        return self.backend.to_host(state)

    def _advance(self, running: dict[int, _Annealing], steps: int) -> None:
        slots = max(running) + 1
        blocks = max(min(self._blocks // slots, self._useful_blocks(self.landscape)), 1)
        # A free slot has made all of no steps.
        plans = np.zeros((slots, 13 + LEVELS + 1), np.uint32)
        for slot, stage in running.items():
            plans[slot, :8] = self._extent(slot + 1 if stage.depth else 0, stage.landscape, blocks)
            own = stage.plan.number, stage.depth, stage.sweeps, stage.made, stage.made + steps
            plans[slot, 8:13], plans[slot, 13:] = own, stage.rates.view(np.uint32)
        arguments = self.backend.xp.asarray(plans), LEVELS, *self._key, *self._arrays.values()
        self._launch("anneal", slots, blocks, *arguments)

    def _useful_blocks(self, landscape: Landscape) -> int:
        return max(min(self._blocks, _work(landscape) // len(landscape.colours) // self._grain), 1)

    def _allocate(self) -> None:
        xp, sites, slots = self.backend.xp, self.landscape.sites, len(self._stages)
        entries = self.landscape.weights.nnz
        narrow = sites + 1, 2 * entries, 2 * sites, 2 * sites + 2
        self._tables = [xp.empty((slots + 1, length), np.uint32) for length in narrow]
        self._tables += [xp.empty((slots + 1, length), np.int64) for length in (entries, sites)]
        self._held: dict[int, tuple[Landscape, tuple[int, int]]] = {}
        forests, costs = (xp.empty((slots, sites), kind) for kind in (np.uint32, np.int64))
        self._scratch = forests, costs, self._new_counters(slots)

    def _extent(self, region: int, landscape: Landscape, blocks: int) -> NDArray[np.uint32]:
        """The kernel's `Extent` of a landscape, which is put in that region unless it is there."""
        if region not in self._held or self._held[region][0] is not landscape:
            run, quantum, tables = _tables(landscape)
            for whole, own in zip(self._tables, tables, strict=True):
                whole[region, : own.size] = self.backend.xp.asarray(own.astype(whole.dtype).ravel())
            self._held[region] = landscape, (run, quantum)
        run, quantum = self._held[region][1]
        sizes = landscape.sites, landscape.weights.nnz, len(landscape.colours) - 1
        parts = min(blocks, self._useful_blocks(landscape))
        return np.array([region, *sizes, parts, run, quantum % 2**32, quantum >> 32], np.uint32)

    def _launch(self, kernel: str, slots: int, blocks: int, *arguments: Any) -> None:
        whole = self.landscape.sites, self.landscape.weights.nnz, *self._tables, blocks
        grid = slots * blocks, self._threads
        self._module.launch(kernel, *grid, *whole, *arguments, *self._scratch)


def _tables(landscape: Landscape) -> tuple[int, int, list[NDArray[Any]]]:
    """The kernel's `byte_run` and `quantum`, and the arrays of its `Landscape`."""
    coarse, shifts, colours = landscape.coarse, landscape.shifts, landscape.colours
    degrees = np.diff(coarse.indptr)
    weights = coarse.data << np.repeat(shifts, degrees)
    sizes = np.abs(weights[weights != 0])
    quantum = int(sizes.min()) if len(sizes) else 1
    run = 127 * quantum // int(sizes.max(initial=1))
    if run < _SHORTEST_BYTE_RUN or quantum % (1 << shifts.max()) or (sizes % quantum).any():
        run = 0
    entries = np.empty((coarse.nnz, 2), np.int32)
    entries[:, 0], entries[:, 1] = coarse.indices, weights // quantum if run else -2 * coarse.data
    all_up = coarse @ np.ones(landscape.sites, np.int64) + landscape.coarse_fields
    shares = np.add.reduceat(degrees, colours[:-1]) // (_CREWS // 2)
    is_hub = degrees > np.repeat(np.maximum(shares, _LONG_ROW), np.diff(colours))
    ends_of_hubs = np.append(colours[:-1] + np.add.reduceat(is_hub, colours[:-1]), 0)
    pairs = np.stack((all_up, 1 << shifts), axis=1), np.stack((colours, ends_of_hubs), axis=1)
    return run, quantum, [coarse.indptr, entries, *pairs, landscape.weights.data, landscape.fields]


class ReferenceAnnealer(Annealer):
    """The same in NumPy."""

    def crossed(self, downs: Downs, other: Downs) -> Downs:
        return _crossed(self.landscape, downs, other)

    def _advance(self, running: dict[int, _Annealing], steps: int) -> None:
        for slot, stage in running.items():
            spins, best, marks, energies, state = (one[slot] for one in self._arrays.values())
            landscape, sweeps, order = stage.landscape, stage.sweeps, marks[WIDTH:]
            spins, best, state = (one[: landscape.sites] for one in (spins, best, state))
            present, lowest = energies[:CHAINS], energies[CHAINS:]
            for step in range(stage.made, stage.made + steps):
                if step == 0:
                    spins[:], present[:] = 0, 0
                if step <= sweeps:
                    best ^= (best ^ spins) & marks[:WIDTH]
                if step < sweeps:
                    level = step * LEVELS // sweeps if step + 2 < sweeps else LEVELS
                    address = stage.depth << 32 | step, Purpose.ANNEALING, stage.plan.number
                    rate = stage.rates[level] * bool(step)
                    present += _sweep(landscape, spins, Stream(self._key, *address), rate)
                    improved = (present <= lowest) | (step == 0)
                    lowest[improved], marks[:WIDTH] = present[improved], _packed(improved)
                elif step == sweeps:
                    order[:] = np.argsort(lowest, kind="stable")
                    state[:] = _chains(best, order[:1])[0]
                else:
                    state[:] = _crossed(landscape, state, _chains(best, order[[step - sweeps]])[0])


def _sweep(landscape: Landscape, packed: Downs, stream: Stream, rate: np.float32) -> Any:
    """Returns half of each chain's change of energy. Without a rate, half of the spins flip."""
    downs = np.unpackbits(packed[:, None], axis=1, bitorder="little").reshape(-1, CHAINS)
    spins, fields = signs(downs).astype(np.int64), landscape.coarse_fields[:, None]
    units, changes = 1 << landscape.shifts[:, None], np.zeros(CHAINS, np.int64)
    log_of_one = np.float32(2**16 if rate else 2**15).view(np.int32)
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


def _crossed(landscape: Landscape, downs: Downs, other: Downs) -> Downs:
    weights, differ = landscape.weights.tocoo(), downs != other
    inside = differ[weights.row] == differ[weights.col]
    domains = least_sites(np.stack(weights.coords, axis=1), inside[None], landscape.sites)[0]
    borders = type(weights)((weights.data * ~inside, weights.coords), weights.shape).tocsr()
    for kind in True, False:
        spins, costs = signs(downs).astype(np.int64), np.zeros(landscape.sites, np.int64)
        np.add.at(costs, domains, spins * (borders @ spins + landscape.fields))
        downs = downs ^ ((differ == kind) & (costs[domains] < kind))
    return downs


def _packed(chains: NDArray[np.bool_]) -> Downs:
    """(..., chain) as (..., lane)."""
    return np.packbits(chains.reshape(*chains.shape[:-1], -1, WIDTH), -2, "little")[..., 0, :]
