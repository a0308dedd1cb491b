"""The engine for batches of realisations on a backend."""

from gpu_ising.backends.backend import Backend, KernelBackend
from gpu_ising.engines.engine import Integers
from gpu_ising.engines.realisations.engine import BatchLadder, RealisationEngine
from gpu_ising.engines.realisations.kernels import RealisationKernels
from gpu_ising.engines.realisations.layout import SharedLayout
from gpu_ising.engines.realisations.reference import RealisationReference


def realisation_engine(
    layout: SharedLayout, numbers: Integers, rungs: BatchLadder, seed: int, backend: Backend
) -> RealisationEngine:
    kind = RealisationKernels if isinstance(backend, KernelBackend) else RealisationReference
    return kind(layout, numbers, rungs, seed, backend)
