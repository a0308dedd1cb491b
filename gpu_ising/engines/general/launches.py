"""How the general engine is compiled and cut into blocks. No choice here changes a bit."""

from gpu_ising.backends.source import Defines
from gpu_ising.engines.engine import Moves
from gpu_ising.engines.general.layout import SlotLayout, is_complete, listed_edges, sweeps_by_colour
from gpu_ising.engines.wolff_rounds import PILOT_SWEEPS
from gpu_ising.models import Model

KERNELS, REGROUP_KERNELS = "general/kernels.cu", "general/regroup.cu"
JUMP_KERNELS, CHANGE_KERNELS = "general/jumps.cu", "general/changes.cu"
_CLUSTER_MOVES = {None: "NO_CLUSTERS", "swendsen-wang": "SWENDSEN_WANG", "wolff": "WOLFF"}
# The time of visiting a site or one end of an edge, in bit-packed spin updates.
_SWEEP_COST, _CLUSTER_COST, _SEQUENTIAL_COST = 4, 16, 128
# The same for writing a table's entry or a clamped spin.
ENTRY_COST = 16
# The chains in a wide bundle, the most bundles in a group, and the chunks in a deep stack.
WIDE, MOST_BUNDLES, DEEP = 4, 32, 8
# The bundles that a host thread takes at once, a lane each.
ACROSS = 16


def is_large(moves: Moves, complete: bool, width: int = 1, depth: int = 1) -> bool:
    """Whether a thread of `graph_steps` needs over 128 registers, lest it spill."""
    if width > 1:
        return depth == 1 or moves.local == "metropolis"
    return moves.cluster == "wolff" and not complete


def defines(
    moves: Moves,
    complete: bool,
    width: int = 1,
    depth: int = 1,
    byte_fields: bool = False,
    many_models: bool = False,
    clamped: bool = False,
    across: bool = False,
) -> Defines:
    """What cuda_kernels/general/kernels.cu is compiled with."""
    return {
        "CLUSTER_MOVE": _CLUSTER_MOVES[moves.cluster],
        "LOCAL_RULE": "METROPOLIS" if moves.local == "metropolis" else "HEAT_BATH",
        "RANDOM_SITE": int(moves.local == "random-site"),
        "COMPLETE": int(complete),
        "WIDTH": width,
        "DEPTH": depth,
        "BYTE_FIELDS": int(byte_fields),
        "MANY_MODELS": int(many_models),
        "CLAMPED": int(clamped),
        "ACROSS": ACROSS * across,
        "STEPS_KERNEL": "LARGE_KERNEL" if is_large(moves, complete, width, depth) else "KERNEL",
        "PILOT_SWEEPS": PILOT_SWEEPS,
    }


def is_sequential(model: Model, moves: Moves) -> bool:
    """Whether a step has a part that visits one site after another, and so needs `rows`."""
    in_turn = moves.sweeps > 0 and not sweeps_by_colour(model, moves)
    return in_turn or moves.cluster == "wolff" or is_complete(model)


def keeps_fields(model: Model, moves: Moves, layout: SlotLayout) -> bool:
    """Whether sweeps are those of cuda_kernels/general/dense.cuh, with a block to a chain."""
    return layout.hubs == layout.sites and not moves.cluster and sweeps_by_colour(model, moves)


def pass_cost(model: Model) -> int:
    """The time of one parallel pass over a chain, in bit-packed spin updates."""
    return _SWEEP_COST * (model.n_sites + 2 * listed_edges(model) + 64)


def chain_cost(model: Model, moves: Moves) -> int:
    """The time of one chain's step and measurement, in bit-packed spin updates."""
    local = _SWEEP_COST if sweeps_by_colour(model, moves) else _SEQUENTIAL_COST
    cluster = _SEQUENTIAL_COST if moves.cluster == "wolff" else _CLUSTER_COST
    if is_complete(model):
        cluster = 2 * _SEQUENTIAL_COST
    passes = (moves.sweeps * local + bool(moves.cluster) * cluster) // _SWEEP_COST
    return pass_cost(model) * (passes + 1)


def serial_passes(model: Model, moves: Moves) -> int:
    """How often a step visits all sites one after another, at worst."""
    in_turn = 0 if sweeps_by_colour(model, moves) else moves.sweeps
    return in_turn + 2 * (moves.cluster == "wolff" or (is_complete(model) and bool(moves.cluster)))
