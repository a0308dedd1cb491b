"""Which chains a sampler runs: one for each rung and replica, in that order."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.stream import chain_keys
from gpu_ising.engines.engine import Floats, Indices, runs_of
from gpu_ising.engines.replicas import Replicas
from gpu_ising.models import Model
from gpu_ising.samplers.ladder import Ladder, earlier_rungs
from gpu_ising.samplers.spec import SamplerSpec


class Member(NamedTuple):
    """A model of a sampler. Several have one `sharing.batch_key`, and no ladder."""

    spec: SamplerSpec
    model: Model


class ChainTable:
    """The rungs are the user's temperatures or, under tempering, a ladder that includes them.

    `member_of` is the index of each temperature's member. Those of one lie side by side. The keys
    of a model that is `changing` do not depend on it, so they outlast its couplings.
    """

    def __init__(
        self,
        members: Sequence[Member],
        member_of: Indices,
        temperatures: Floats,
        betas: Floats,
        ladder: Ladder,
        changing: bool = False,
    ) -> None:
        (spec, model), self.member_of = members[0], member_of
        self.temperatures, self.betas, self.ladder = temperatures, betas, ladder
        self.replicas, rungs = spec.replicas, ladder.betas
        tempering = spec.method.couples == "temperatures"
        # The rung of each of the user's temperatures, and the chains on those rungs.
        self.rung_of = np.searchsorted(rungs, betas) if tempering else np.arange(len(betas))
        self.shown = self.chains_of(self.rung_of)
        of_rung = np.zeros(len(rungs), np.intp) if tempering else member_of
        self.member_of_chain = np.repeat(of_rung, spec.replicas)
        keys = []
        for index, own in runs_of(of_rung):
            named = product(rungs[own].tolist(), range(spec.replicas))
            fingerprint = b"changing" if changing else members[index].model.fingerprint
            keys.append(chain_keys(spec.seed, fingerprint, named))
        self.keys, self._named = np.concatenate(keys), (spec, model, fingerprint)
        gaps = model.n_sites * np.diff(rungs) if tempering else None
        self.joined = Replicas(self.keys, spec.replicas, gaps)
        # Configurations that travel a ladder to its hot end forget their state by themselves.
        self.stranded = ladder.too_long or ladder.ends_cold or not tempering

    def __len__(self) -> int:
        return len(self.keys)

    def chains_of(self, rungs: Indices) -> Indices:
        return (rungs[:, None] * self.replicas + np.arange(self.replicas)).ravel()

    @property
    def cold(self) -> Indices:
        """The chains on the ladder's cold rungs, (rung, replica)."""
        chains = np.arange(len(self)).reshape(-1, self.replicas)
        return chains[len(chains) - self.ladder.cold_rungs :]

    def sources_in(self, stored_keys: NDArray[np.uint32]) -> Indices | None:
        """Which stored chain each chain of a ladder goes on from; None if they are another's.

        A stored ladder may have other hidden rungs. A new rung copies the nearest.
        """
        (spec, model, fingerprint), rungs = self._named, self.ladder.betas
        possible = rungs if spec.ladder else np.union1d(rungs, earlier_rungs(model, self.betas))
        keys = chain_keys(spec.seed, fingerprint, product(possible.tolist(), range(self.replicas)))
        places = {key.tobytes(): place for place, key in enumerate(stored_keys)}
        sources = np.array([places.get(key.tobytes(), -1) for key in keys])
        known = np.flatnonzero(sources[:: self.replicas] >= 0)
        has_others = self.ladder.unbroken and (sources >= 0).sum() < len(stored_keys)
        if has_others or not np.isin(rungs if spec.ladder else self.betas, possible[known]).all():
            return None
        found: Indices = sources[self.chains_of(known[nearest(possible[known], rungs)])]
        return found


def nearest(betas: Floats, rungs: Floats) -> Indices:
    """For each rung, the index of the closest of `betas`."""
    indices: Indices = np.abs(rungs[:, None] - betas).argmin(axis=1)
    return indices
