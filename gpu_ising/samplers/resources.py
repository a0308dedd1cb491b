"""How much memory a batch of chains takes."""

from gpu_ising.backends import Backend
from gpu_ising.engines.overlap_clusters import OverlapClusters
from gpu_ising.engines.packed.kernels import PackedKernels
from gpu_ising.engines.pyramid import Pyramid
from gpu_ising.engines.select import engine_class
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.observables.bulk import bulk_lattice
from gpu_ising.samplers.method import Method

# A chain's key, probabilities and measurements, as Python objects and arrays.
_BYTES_PER_CHAIN = 256
# Below this it is not worth asking the system how much is free.
_SURELY_FITS = 2**24


def memory_needed(
    model: Model,
    method: Method,
    backend: Backend,
    chains: int,
    bulk: bool = False,
    clamped: bool = False,
) -> int:
    """Peak bytes on the backend's device. Under tempering, `chains` counts hidden rungs too."""
    engine = engine_class(model, method.moves, backend, clamped)
    # Swaps, overlaps, jumps and competing starts work on copies of the spins.
    copies = 3 if method.tempering or method.jumps else 1
    needed = copies * engine.memory_needed(model, method.moves, chains) + _BYTES_PER_CHAIN * chains
    if method.pairs_replicas:
        needed += OverlapClusters.memory_needed(model, chains)
    if bulk and bulk_lattice(model):
        needed += Pyramid(model, backend).memory_needed(chains, engine is PackedKernels)
    return needed


def require_memory(backend: Backend, needed: int, what: str) -> None:
    """Refuse, before any allocation, what the device cannot hold."""
    if needed > _SURELY_FITS and needed > (free := backend.free_memory()):
        raise InputError(
            f"not enough memory for {what}: it needs {needed / 1e9:,.1f} GB on the "
            f"{backend.name} backend, which has {free / 1e9:,.1f} GB free"
        )
