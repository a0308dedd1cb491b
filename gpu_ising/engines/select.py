"""Picks the engine for a model, so that the user never has to."""

from functools import cache

from gpu_ising.backends.backend import Backend, KernelBackend
from gpu_ising.engines.engine import MAX_GRAPH_SIZE, Engine, Moves
from gpu_ising.engines.general.kernels import GeneralKernels
from gpu_ising.engines.general.layout import check_limits
from gpu_ising.engines.general.reference import GeneralReference
from gpu_ising.engines.packed.cell_engine import CellReference
from gpu_ising.engines.packed.cell_kernels import CellKernels
from gpu_ising.engines.packed.dual_kernels import DualKernels
from gpu_ising.engines.packed.dual_reference import DualReference
from gpu_ising.engines.packed.kernels import PackedKernels
from gpu_ising.engines.packed.reference import PackedReference
from gpu_ising.engines.packed.supercells import supercell_of
from gpu_ising.engines.packed.wolff_kernels import WolffKernels
from gpu_ising.engines.packed.wolff_reference import WolffReference
from gpu_ising.engines.subgraphs.ghost_graph import check_size
from gpu_ising.engines.subgraphs.huber_on_edges import HuberOnEdges
from gpu_ising.engines.subgraphs.huber_on_faces import HuberOnFaces, has_faces
from gpu_ising.engines.subgraphs.select import reducer_class
from gpu_ising.models import Model


def is_bit_packed(model: Model) -> bool:
    """Whether heat-bath and Swendsen-Wang moves of this model run at one bit a spin."""
    torus = model.torus
    # Mixed signs that happen to be unfrustrated order in a pattern that a torus cannot measure.
    return torus is not None and not (torus.mixed_signs and model.staggered)


def has_packed_sweeps(model: Model) -> bool:
    """Whether steps of heat-bath sweeps alone run at one bit a spin."""
    return is_bit_packed(model) or supercell_of(model) is not None


def sweeps_cells(model: Model, moves: Moves) -> bool:
    """Whether these are heat-bath sweeps alone, on a lattice that is packed by its unit cell."""
    alone = moves.local == "glauber" and moves.sweeps > 0 and not moves.cluster
    return alone and not is_bit_packed(model) and has_packed_sweeps(model)


def has_packed_wolff(model: Model, moves: Moves) -> bool:
    """Whether these are Wolff flips whose clusters can be grown a word at a time."""
    torus = model.torus
    plain = torus is not None and not torus.field and not torus.mixed_signs
    return moves == Moves(cluster="wolff") and plain and model.n_sites <= MAX_GRAPH_SIZE


def engine_class(
    model: Model, moves: Moves, backend: Backend, clamped: bool = False
) -> type[Engine]:
    """The fastest engine that can make these moves on this model, with some spins `clamped`."""
    kernels = isinstance(backend, KernelBackend)
    if clamped:
        check_limits(model)
        return GeneralKernels if kernels else GeneralReference
    if moves.cluster == "huber":
        if has_faces(model):
            return _built_on(HuberOnFaces, holder=DualKernels if kernels else DualReference)
        check_size(model)
        holder = engine_class(model, Moves(), backend)
        return _built_on(HuberOnEdges, holder=holder, reducer=reducer_class(backend))
    if has_packed_wolff(model, moves):
        return WolffKernels if kernels else WolffReference
    if is_bit_packed(model) and moves.local == "glauber" and moves.cluster != "wolff":
        return PackedKernels if kernels else PackedReference
    check_limits(model)
    if sweeps_cells(model, moves):
        return CellKernels if kernels else CellReference
    return GeneralKernels if kernels else GeneralReference


@cache
def _built_on(engine: type[Engine], **parts: type) -> type[Engine]:
    """A subclass that knows its parts, so that its memory can be told without building it."""
    return type(engine.__name__, (engine,), parts)
