"""A check, in seconds, that a backend gives the bits of the NumPy reference."""

from typing import Any, NamedTuple

import numpy as np

from gpu_ising.backends import Backend
from gpu_ising.engines.realisations.engine import BatchLadder
from gpu_ising.engines.realisations.layout import SharedLayout
from gpu_ising.engines.realisations.select import realisation_engine
from gpu_ising.errors import BackendError
from gpu_ising.models import lattice
from gpu_ising.names import Algorithm, LatticeName
from gpu_ising.samplers.ladder import build_ladder
from gpu_ising.samplers.sampler import Sampler

REPLICAS = 2


class Trial(NamedTuple):
    """A short run. Its steps are made twice: without measuring, and then with."""

    lattice: LatticeName
    size: int
    temperature: float
    algorithm: Algorithm
    steps: int
    disorder: str | None = None
    realisations: int = 1


# The lattices for clusters are large enough for several blocks to share a chain.
TRIALS = {
    "bit-packed heat-bath": Trial("square", 200, 2.3, "glauber", 4),
    "bit-packed clusters": Trial("square", 520, 2.3, "swendsen-wang", 2),
    "bit-packed tempering": Trial("square", 8, 0.8, "tempering", 4, "pm"),
    "bit-packed cells": Trial("kagome", 40, 2.1, "glauber", 4),
    "bit-packed Wolff": Trial("square", 40, 2.3, "wolff", 2),
    "general heat-bath": Trial("triangular", 97, 3.6, "glauber", 4),
    "general clusters": Trial("triangular", 300, 3.6, "swendsen-wang", 2),
    "general tempering": Trial("triangular", 6, 1.0, "tempering", 4, "gaussian"),
    "batches of realisations": Trial("square", 12, 0.8, "houdayer", 4, "pm", realisations=40),
}


def check_kernels(backend: Backend) -> list[str]:
    """The names of the trials. Raises BackendError if any gives other bits than NumPy."""
    wrong = [
        name
        for name, trial in TRIALS.items()
        if not all(map(np.array_equal, _outcome(trial, backend), _outcome(trial, Backend())))
    ]
    if wrong:
        raise BackendError(
            f"{backend.describe()} gives other bits than NumPy in: {', '.join(wrong)}. "
            "Do not trust its results; use `backend='cpu'`, and please report this line"
        )
    return list(TRIALS)


def _outcome(trial: Trial, backend: Backend) -> list[Any]:
    model = lattice(trial.lattice, trial.size, disorder=trial.disorder)
    if trial.realisations > 1:
        betas = build_ladder(model, np.array([1 / trial.temperature])).betas
        layout, numbers = SharedLayout(model, None, model.like_axes), np.arange(trial.realisations)
        engine = realisation_engine(layout, numbers, BatchLadder(betas, 0, len(betas)), 1, backend)
        engine.restore(engine.first_state(), 0)
        engine.advance(0, 2 * trial.steps)
        return [values for _, values in sorted(engine.state().items())]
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
