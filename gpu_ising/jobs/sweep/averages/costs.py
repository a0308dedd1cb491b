"""The ladder of a batch of realisations, and about what it takes in time, memory and disk."""

from collections.abc import Sequence

import numpy as np

from gpu_ising.backends.costs import Load
from gpu_ising.engines.realisations.engine import SWEEPS
from gpu_ising.engines.realisations.layout import FINE_DIGITS, whole_of
from gpu_ising.engines.realisations.moments import REPLICAS
from gpu_ising.jobs.sweep.averages.method import CLUSTERS, HOUDAYER
from gpu_ising.models import Model
from gpu_ising.samplers import Method, SamplerSpec
from gpu_ising.samplers.ladder import Ladder, build_ladder
from gpu_ising.storage.sweeps.chain_groups import BATCH

# Nanoseconds on one thread, for a realisation's site with six neighbours: an update with couplings
# of one size, what each binary digit of the sizes adds, and each cluster move.
_UPDATE, _DIGIT, _CLUSTER_MOVES = 0.008, 0.009, {HOUDAYER: 0.1, CLUSTERS: 0.8}
_GAIN_OF_AN_H100, _LAUNCH = 40, 40_000
# To draw a realisation, pack it and store it again: in all, and for each site and edge.
_PACKING, _PACKING_EACH = 90_000, 100
_MOST_BYTES_AT_ONCE = 2**28
# A realisation's sums, histogram and share of the blocks of time, at one rung.
_BYTES_OF_MOMENTS = 640


def ladder_of(model: Model, spec: SamplerSpec, betas: Sequence[float]) -> Ladder:
    """All realisations take that of the first."""
    own = np.sort(betas)
    return build_ladder(model, own, spec.ladder) if spec.method.tempering else Ladder(own)


def step_load(model: Model, method: Method, rungs: int, realisations: int) -> Load:
    """A CPU works on whole batches."""
    whole, batches = whole_of(model), -(-realisations // BATCH)
    site = SWEEPS * (_UPDATE + _DIGIT * _digits(model))
    site += sum(_CLUSTER_MOVES.get(move, 0) for move in method.step)
    each = site * REPLICAS * rungs * max(whole.n_sites, whole.n_edges / 3)
    return Load(
        each * batches * BATCH, batches * rungs, each * realisations / _GAIN_OF_AN_H100, _LAUNCH
    )


def packing_seconds(model: Model, realisations: int) -> float:
    """What a round takes on the host, beside its steps."""
    whole = whole_of(model)
    return realisations * (_PACKING + _PACKING_EACH * (whole.n_sites + whole.n_edges)) / 1e9


def judging_bytes(rungs: int, realisations: int) -> int:
    """An average is judged on the moments of all its realisations, and a copy of them."""
    return 2 * realisations * rungs * _BYTES_OF_MOMENTS


def memory_bytes(model: Model, rungs: int) -> int:
    """Of one batch while it runs: chains and their copies, scratch, moments, and the disorder."""
    sites, edges = whole_of(model).n_sites, whole_of(model).n_edges
    of_a_rung = (24 * sites + 2 * edges) // 8 + 4 * _BYTES_OF_MOMENTS
    return BATCH * (rungs * of_a_rung + (sites + edges) * (12 + _digits(model)))


def batches_at_once(model: Model, rungs: int) -> int:
    return max(1, _MOST_BYTES_AT_ONCE // memory_bytes(model, rungs))


def stored_bytes(model: Model, rungs: int, realisations: int) -> int:
    return realisations * rungs * (REPLICAS * whole_of(model).n_sites // 8 + _BYTES_OF_MOMENTS)


def _digits(model: Model) -> int:
    sizes = np.unique(abs(np.append(model.couplings(), model.fields() if model.has_field else [])))
    is_plain = len(sizes) == 1 and whole_of(model) is model
    return 0 if is_plain else 2 if len(sizes) <= 4 else FINE_DIGITS
