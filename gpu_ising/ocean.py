"""A sampler for D-Wave's Ocean tools. It needs the extra `dimod`."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends import Backend, backend_for
from gpu_ising.checks import as_seed, instance_of, whole_number
from gpu_ising.engines.annealing.annealer import (
    CHAINS,
    MAX_SWEEPS,
    SearchPlan,
    annealer,
    search_key,
    sweep_load,
)
from gpu_ising.engines.annealing.landscape import Landscape, check_size, solve_at_once
from gpu_ising.errors import cuda_errors
from gpu_ising.models import Model
from gpu_ising.models.graphs import from_terms
from gpu_ising.models.network_sources import dimod_terms
from gpu_ising.models.values import finite_number
from gpu_ising.names import BackendName
from gpu_ising.samplers import Sampler
from gpu_ising.samplers.resources import require_memory

try:
    dimod: Any = import_module("dimod")
except ImportError as error:
    raise ImportError('gpu_ising.ocean needs dimod; run: pip install "gpu-ising[dimod]"') from error

_ANNEALING_SWEEPS = 256
_MAX_READS = 2**24
# Of a read: its spin, in the sample set too, and dimod's working copies.
_BYTES_A_SPIN = 4


class IsingSampler(dimod.Sampler):  # type: ignore[misc]
    """Low states of a binary quadratic model, or its Boltzmann samples.

    `backend` and `threads` are as for `gpu_ising.Sampler`.
    """

    def __init__(self, backend: BackendName | Backend = "auto", threads: int | None = None) -> None:
        self._backend, self._threads = backend, threads

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {"num_reads": [], "num_sweeps": [], "beta": [], "seed": []}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    @cuda_errors()
    def sample(
        self,
        bqm: Any,
        *,
        num_reads: int = 10,
        num_sweeps: int | None = None,
        beta: float | None = None,
        seed: int | str | None = None,
        **unknown: Any,
    ) -> Any:
        """A `dimod.SampleSet` of `num_reads` states, with the seed in its `info`.

        Without `beta`, they are the lowest that 128 chains or more find in `num_sweeps` sweeps of
        annealing, 256 by default. With it, they are drawn with weights exp(-beta * energy): by
        `gpu_ising.sample`, which first finds how long to wait, or else each by `num_sweeps`
        heat-bath sweeps from a random start, whether or not that is enough.
        """
        self.remove_unknown_kwargs(**unknown)
        instance_of("the model", bqm, dimod.BinaryQuadraticModel)
        reads, seed = whole_number("num_reads", num_reads, 1, _MAX_READS), as_seed(seed)
        if num_sweeps is not None:
            num_sweeps = whole_number("num_sweeps", num_sweeps, 1, MAX_SWEEPS)
        info = {"seed": seed} | ({} if beta is None else {"beta": finite_number("beta", beta)})
        states, labels = np.empty((reads, 0), np.int8), list(bqm.variables)
        if labels:
            require_memory(Backend(), _BYTES_A_SPIN * reads * len(labels), f"{reads:,} reads")
            model = from_terms(dimod_terms(bqm, labels))
            if beta is None:
                states = self._annealed(model, reads, num_sweeps or _ANNEALING_SWEEPS, seed)
            else:
                states = self._drawn(model, beta, reads, num_sweeps, seed)
        if bqm.vartype is dimod.BINARY:
            states = (states > 0).view(np.int8)
        return dimod.SampleSet.from_samples_bqm((states, labels), bqm, info=info)

    def _annealed(self, model: Model, reads: int, sweeps: int, seed: int) -> NDArray[np.int8]:
        check_size(model)
        if not isinstance(landscape := solve_at_once(model), Landscape):
            return np.tile(landscape, (reads, 1))
        count = -(-reads // CHAINS)
        backend = backend_for([sweep_load(landscape, count)], self._backend, self._threads)
        chains = annealer(landscape, search_key(model, seed), backend, count)
        chains.pilot()
        # Each search gives its share of the reads, with its outcome in place of its lowest chain.
        plans = [SearchPlan(2 + k, sweeps, (reads + k) // count) for k in range(count)]
        shares = [(found.downs[None], found.chains[1:]) for found in chains.complete(plans)]
        return landscape.spins(np.concatenate([states for share in shares for states in share]))

    def _drawn(
        self, model: Model, beta: float, reads: int, sweeps: int | None, seed: int
    ) -> NDArray[np.int8]:
        common: Any = {
            "beta": beta,
            "seed": seed,
            "backend": self._backend,
            "threads": self._threads,
        }
        if sweeps is None:
            # These load xarray and HDF5, which the other paths need not wait for.
            from gpu_ising.jobs.pilot import NotConverged
            from gpu_ising.jobs.sample.api import sample

            try:
                with sample(model, draws=reads, frames=0, **common) as result:
                    return np.asarray(result["spins"][0], np.int8)
            except NotConverged as error:
                raise NotConverged(
                    f"the chains reach no equilibrium at beta = {beta:g}; lower it, give "
                    "`num_sweeps` to draw unchecked, or leave `beta` out for low states"
                ) from error
        sampler = Sampler(model, algorithm="glauber", replicas=reads, start="random", **common)
        sampler.step(sweeps)
        spins: NDArray[np.int8] = sampler.spins()[0]
        return spins
