"""How a batch of chains is cut into bundles, tasks and teams. No choice here changes a bit."""

import math
from dataclasses import dataclass

import numpy as np

from gpu_ising.backends.backend import KernelBackend
from gpu_ising.backends.source import MAX_BLOCK_THREADS
from gpu_ising.engines.bernoulli import CHUNK
from gpu_ising.engines.engine import Moves
from gpu_ising.engines.general import launches
from gpu_ising.engines.general.launches import ACROSS, DEEP, MOST_BUNDLES, WIDE
from gpu_ising.engines.general.layout import SlotLayout, is_complete, listed_edges
from gpu_ising.models import Model

# A block that waits for its team's phase is cheaper than one that is launched, by this factor.
_TASKS_PER_BLOCK = 4
# The updates of a colour for each thread that fits the device, from which wide bundles, deep
# stacks, and both at once leave enough threads at work.
_WIDE_LOAD, _DEEP_LOAD, _WIDE_AND_DEEP_LOAD = 2, 3, 8
# The sites for each thread from which the phases of Swendsen-Wang get launches of their own.
_SEPARATE_LOAD = 8
# Where a thread has much to do, small blocks spread more evenly over the multiprocessors.
_SMALL_BLOCK = 128
# About what a thread takes in an ordinary kernel, a large one, and one that only walks a forest.
_REGISTERS, _LARGE_REGISTERS, _FOREST_REGISTERS = 128, 168, 40
# The edges of a colour that make it worth sharing a bundle with another host thread.
_LEAST_SHARED_EDGES = 2**16
# Full vectors of chains are quicker than vectors of sites by 1 + degree / 10, up to a limit.
_DEGREE_OF_A_GAIN, _MOST_GAIN = 10, 3
# A launch may have this many calls' worth of serial updates before its step is cut into pieces.
_CALLS_IN_A_PIECE = 4


@dataclass(frozen=True)
class LaunchPlan:
    """The words are those of cuda_kernels/general/bundles.cuh and sweep.cuh."""

    chains: int
    colours: int
    width: int
    bundles: int
    depth: int
    threads: int
    resident: int  # blocks that run at once
    parts: int  # tasks that share a group's phase
    cluster_parts: int  # blocks a chain, if the phases of Swendsen-Wang are launches; else 0
    serial: "Serial"
    across: bool = False  # see cuda_kernels/general/across.cuh

    def __post_init__(self) -> None:
        assert not self.across or (self.width, self.bundles, self.threads) == (WIDE, ACROSS, 1)

    @property
    def group_size(self) -> int:
        return self.width * self.bundles

    @property
    def groups(self) -> int:
        return -(-self.chains // self.group_size)

    def teams(
        self, backend: KernelBackend, chain_cost: int, team_chains: int, steps: int
    ) -> tuple[int, dict[str, int]]:
        """The number of teams and their `Shape`, if so many consecutive chains keep in step."""
        groups = min(math.lcm(team_chains, self.group_size) // self.group_size, self.groups)
        teams = -(-self.groups // groups)
        cost = groups * self.group_size * chain_cost
        blocks = min(
            backend.useful_blocks(groups * self.parts, cost, steps), -(-self.resident // teams)
        )
        shape = {"bundles": self.bundles, "parts": self.parts, "colours": self.colours}
        return teams, {**shape, "team_groups": groups, "team_blocks": blocks}


@dataclass(frozen=True)
class Serial:
    """The moves that visit one site after another."""

    threads: int
    cost: int  # of a step, in bit-packed spin updates
    piece: int  # the sites that a launch may visit in each chain
    in_pieces: bool  # whether a step visits more

    @classmethod
    def plan(cls, backend: KernelBackend, model: Model, moves: Moves, chains: int) -> "Serial":
        # A block can share a Wolff cluster.
        shared = moves.cluster == "wolff" and not is_complete(model)
        threads = backend.block_threads(max(model.n_sites // 4, 1) if shared else 1)
        registers = _LARGE_REGISTERS if shared else _REGISTERS
        if chains > backend.resident_blocks(threads, registers):
            threads = backend.block_threads(min(threads, _SMALL_BLOCK))
        # Chains that do not fit the device wait for others, and four edges take an update's time.
        waves = -(-chains // backend.resident_blocks(threads, registers))
        updates_per_site = waves * (1 + listed_edges(model) / (2 * model.n_sites))
        sites_per_call = backend.serial_updates_per_call / updates_per_site
        visits = model.n_sites * launches.serial_passes(model, moves)
        piece = math.ceil(_CALLS_IN_A_PIECE * sites_per_call)
        cost = int(backend.updates_per_call * visits / sites_per_call)
        return cls(threads, cost, piece, visits > piece)


def plan(
    backend: KernelBackend,
    model: Model,
    moves: Moves,
    layout: SlotLayout,
    chains: int,
    unit: int = 0,
) -> LaunchPlan:
    """The plan for so many chains, in groups whose size divides `unit`."""
    serial = Serial.plan(backend, model, moves, chains)
    is_serial = launches.is_sequential(model, moves)
    is_dense = launches.keeps_fields(model, moves, layout)
    width, bundles, depth = (
        (1, 1, 1) if is_serial or is_dense else _grain(backend, moves, layout, chains, unit)
    )
    across = not is_serial and _runs_across(backend, model, moves, chains, unit)
    if across:
        width, bundles, depth = WIDE, ACROSS, 1
    size, colours = width * bundles, layout.colours
    groups = -(-chains // size)

    # A thread takes a site of a stack, or an edge of a hub.
    useful = bundles * max(layout.sites // (depth * colours), 2 * layout.edges.nnz // layout.sites)
    threads = backend.block_threads(max(useful, 1))
    if depth > 1 or width > 1:
        threads = backend.block_threads(min(max(useful, 1), _SMALL_BLOCK))
    in_one_block = serial.cost > 0 and not serial.in_pieces
    if in_one_block:
        threads = serial.threads
    is_large = launches.is_large(moves, is_complete(model), width, depth)
    resident = backend.resident_blocks(threads, _LARGE_REGISTERS if is_large else _REGISTERS)

    least_task = max(backend.updates_per_block // _TASKS_PER_BLOCK, 1)
    phase_cost = size * launches.pass_cost(model) // colours
    parts = (
        1 if in_one_block or is_dense else max(1, min(resident // groups, phase_cost // least_task))
    )
    if depth > 1 and not moves.cluster:
        # With no more blocks than the largest colour needs, they are spread evenly.
        stacks = int(np.diff(layout.colour_bounds)[1::2].max()) // depth + 2
        parts = min(parts, -(-stacks * CHUNK * bundles // threads))

    cluster_parts = 0
    crowded = chains * layout.sites >= _SEPARATE_LOAD * resident * threads
    if moves.cluster and not is_serial and parts > 1 and threads > 1 and crowded:
        # With no more blocks than run at once, a warp's threads have more nearly equal work.
        cluster_parts = max(parts, backend.resident_blocks(threads, _FOREST_REGISTERS) // chains)
    return LaunchPlan(
        chains,
        colours,
        width,
        bundles,
        depth,
        threads,
        resident,
        parts,
        cluster_parts,
        serial,
        across,
    )


def _runs_across(
    backend: KernelBackend, model: Model, moves: Moves, chains: int, unit: int
) -> bool:
    """Whether host threads are quicker with a chain in each byte of a vector, full or not."""
    size, threads = WIDE * ACROSS, backend.parallel_blocks
    if backend.block_threads(MAX_BLOCK_THREADS) > 1 or moves.cluster or unit % size:
        return False
    if model.fourier_axes:  # its columns need no gathers, and its modes would
        return False
    gain = min(1 + 2 * model.n_edges / model.n_sites / _DEGREE_OF_A_GAIN, _MOST_GAIN)
    return size * -(-chains // (size * threads)) <= gain * -(-chains // threads)


def _grain(
    backend: KernelBackend, moves: Moves, layout: SlotLayout, chains: int, unit: int
) -> tuple[int, int, int]:
    """The width, the bundles in a group, and the depth."""
    can_widen = not moves.cluster and _wastes_little(chains, WIDE) and unit % WIDE == 0
    threads = backend.block_threads(MAX_BLOCK_THREADS)
    resident = backend.resident_blocks(threads)
    if threads == 1:
        parts = WIDE * layout.edges.nnz // (layout.colours * _LEAST_SHARED_EDGES)
        tasks = -(-chains // WIDE) * max(parts, 1)
        return WIDE if can_widen and tasks >= resident else 1, 1, 1

    load = chains * layout.sites / (layout.colours * resident * threads)
    # A colour's stacks are padded by at most two of its longest rows in each of their lanes.
    padding = 2 * DEEP * CHUNK * layout.top_degrees
    deep = moves.sweeps and load >= _DEEP_LOAD and padding <= 2 * layout.edges.nnz + layout.sites
    depth = DEEP if deep else 1
    if not can_widen or load < (_WIDE_AND_DEEP_LOAD if deep else _WIDE_LOAD):
        return 1, 1, depth
    bundles = math.gcd(MOST_BUNDLES, unit // WIDE)
    while not _wastes_little(chains, WIDE * bundles):
        bundles //= 2
    return WIDE, bundles, depth


def _wastes_little(chains: int, group_size: int) -> bool:
    """Whether filling up the last group adds at most a third, or a sixth beyond whole bundles."""
    if group_size == WIDE:
        return 3 * (-chains % WIDE) <= chains
    return 6 * (-chains % group_size - -chains % WIDE) <= chains
