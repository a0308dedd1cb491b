"""A check, in seconds, that a backend gives the bits of the NumPy reference."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu_ising.backends import Backend
from gpu_ising.engines.annealing.annealer import CHAINS, SearchPlan, annealer, search_key
from gpu_ising.engines.annealing.landscape import Landscape
from gpu_ising.engines.realisations.engine import BatchLadder
from gpu_ising.engines.realisations.layout import SharedLayout
from gpu_ising.engines.realisations.select import realisation_engine
from gpu_ising.errors import BackendError
from gpu_ising.models import Model, lattice
from gpu_ising.names import Algorithm, LatticeName
from gpu_ising.samplers.ladder import build_ladder
from gpu_ising.samplers.sampler import Sampler

REPLICAS, _REALISATIONS = 2, 40


class Trial(NamedTuple):
    """A short run, and what it gives on a backend."""

    outcome: Callable[["Trial", Model, Backend], list[Any]]
    lattice: LatticeName
    size: int
    temperature: float = 0
    algorithm: Algorithm = "auto"
    steps: int = 4
    disorder: str | None = None

    def on(self, backend: Backend) -> list[Any]:
        return self.outcome(self, lattice(self.lattice, self.size, disorder=self.disorder), backend)


def _chains(trial: Trial, model: Model, backend: Backend) -> list[Any]:
    """The steps are made twice: without measuring, and then with."""
    sampler = Sampler(
        model,
        trial.temperature,
        algorithm=trial.algorithm,
        replicas=REPLICAS,
        start="both",
        seed=1,
        backend=backend,
    )
    sampler.step(trial.steps)
    return [*sampler.record(trial.steps).values(), sampler.spins(packed=True)]


def _batch(trial: Trial, model: Model, backend: Backend) -> list[Any]:
    betas = build_ladder(model, np.array([1 / trial.temperature])).betas
    layout, numbers = SharedLayout(model, None, model.like_axes), np.arange(_REALISATIONS)
    engine = realisation_engine(layout, numbers, BatchLadder(betas, 0, len(betas)), 1, backend)
    engine.restore(engine.first_state(), 0)
    engine.advance(0, trial.steps)
    return [values for _, values in sorted(engine.state().items())]


def _search(trial: Trial, model: Model, backend: Backend) -> list[Any]:
    chains = annealer(Landscape.of(model), search_key(model, 1), backend, 1)
    return [*chains.pilot(), *chains.complete([SearchPlan(2, trial.steps, kept=CHAINS)])[0]]


# The lattices for clusters are large enough for several blocks to share a chain.
TRIALS = {
    "bit-packed heat-bath": Trial(_chains, "square", 200, 2.3, "glauber"),
    "bit-packed clusters": Trial(_chains, "square", 520, 2.3, "swendsen-wang", 2),
    "bit-packed tempering": Trial(_chains, "square", 8, 0.8, "tempering", disorder="pm"),
    "bit-packed cells": Trial(_chains, "kagome", 40, 2.1, "glauber"),
    "bit-packed Wolff": Trial(_chains, "square", 40, 2.3, "wolff", 2),
    "general heat-bath": Trial(_chains, "triangular", 97, 3.6, "glauber"),
    "general clusters": Trial(_chains, "triangular", 300, 3.6, "swendsen-wang", 2),
    "general tempering": Trial(_chains, "triangular", 6, 1.0, "houdayer", disorder="gaussian"),
    "batches of realisations": Trial(_batch, "square", 12, 0.8, steps=8, disorder="pm"),
    "Gaussian batches": Trial(_batch, "square", 6, 0.8, disorder="gaussian"),
    "annealing": Trial(_search, "square", 24, steps=16, disorder="gaussian"),
}


def check_kernels(backend: Backend) -> list[str]:
    """The names of the trials. Raises BackendError if any gives other bits than NumPy."""
    wrong = [
        name
        for name, trial in TRIALS.items()
        if not all(map(np.array_equal, trial.on(backend), trial.on(Backend())))
    ]
    if wrong:
        raise BackendError(
            f"{backend.describe()} gives other bits than NumPy in: {', '.join(wrong)}. "
            "Do not trust its results; use `backend='cpu'`, and please report this line"
        )
    return list(TRIALS)
