"""Puts draws and their pictures into the representation that was asked for, and into the drafts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.backends.bits import pack_bits, unpack_bits
from gpu_ising.engines.engine import as_signs
from gpu_ising.jobs.sample.files import CHAINS, variables
from gpu_ising.jobs.sample.plan import SamplePlan
from gpu_ising.representations import clusters_to_subgraph, spins_to_clusters
from gpu_ising.runs.task_job import Resumable
from gpu_ising.samplers.images import bond_picture, cluster_picture, spin_picture
from gpu_ising.storage.ledger import Ledger

_UNPACKED_AT_ONCE = 2**22
_BYTES_OF_A_WRITE = 512


class Write(NamedTuple):
    """Values from variable[start] on. With a `width`, they are rows of so many packed spins."""

    name: str
    start: tuple[int, int]
    values: NDArray[Any]
    width: int = 0


class HeldArrays:
    """Takes the place of the drafts in a run without `out`, which writes no file."""

    def __init__(self, plan: SamplePlan) -> None:
        self.variables = {
            name: (tuple(dims), np.zeros(tuple(dims.values()), kind))
            for name, (dims, kind) in variables(plan).items()
        }

    def write(self, name: str, index: tuple[int, int], values: NDArray[Any], skip: int = 0) -> None:
        """As `Ledger.write`. The chains' last state is of use only in a file."""
        if name != CHAINS:
            row, first = index
            self.variables[name][1][row, first:].reshape(-1)[skip:][: values.size] = values.ravel()


def deliver(drafts: Ledger | HeldArrays, writes: list[Write]) -> None:
    """Spins travel packed, and are unpacked a strip at a time."""
    for name, index, values, width in writes:
        if not width:
            drafts.write(name, index, values)
            continue
        strip = max(1, _UNPACKED_AT_ONCE // width)
        for first in range(0, len(values), strip):
            spins = as_signs(unpack_bits(np, values[first : first + strip], width))
            drafts.write(name, index, spins, skip=first * width)


class Writer(Resumable):
    """Work that gives draws. `index` is a temperature's, and `packed` holds spins on the device."""

    def __init__(self, plan: SamplePlan, backend: Backend) -> None:
        self._plan, self._backend, self._writes = plan, backend, list[Write]()

    def write(self, name: str, index: tuple[int, int], values: Array, width: int = 0) -> None:
        self._writes.append(Write(name, index, values, width))
        self.held_bytes += values.nbytes + _BYTES_OF_A_WRITE

    def take_output(self) -> list[Write]:
        writes, self._writes, self.held_bytes = self._writes, [], 0
        return writes

    def draws(self, index: int, first: int, packed: Array, clusters: Array | None = None) -> None:
        """Store equilibrium draws from number `first` on, with the clusters they came from.

        A draw's random numbers follow from its number, so its three forms belong together.
        """
        plan, stored = self._plan, self._plan.settings.representation
        pictured = range(first, min(first + len(packed), plan.frames))
        all_three = bool(pictured) and plan.settings.show == "representations"
        if clusters is None and (stored != "spins" or all_three):
            spins = as_signs(unpack_bits(self._backend.xp, packed, plan.model.shape[-1]))
            clusters = spins_to_clusters(
                plan.model,
                spins,
                beta=plan.betas[index],
                seed=plan.reduction_seed(index),
                first=first,
                backend=self._backend,
            )
        forms = {} if clusters is None else {"clusters": self._backend.xp.asarray(clusters)}
        if stored == "subgraphs" or all_three:
            seed = plan.reduction_seed(index)
            forms["subgraphs"] = clusters_to_subgraph(
                plan.model, forms["clusters"], seed=seed, first=first, backend=self._backend
            )

        if stored == "spins":
            self.spins(index, first, packed)
        else:
            states = forms[stored]
            states = (
                pack_bits(self._backend.xp, states) if plan.settings.store == "packed" else states
            )
            self.write(stored, (index, first), self._backend.to_host(states))
        for name, states in forms.items() if all_three else ():
            shown = self._backend.to_host(states[: len(pictured)])
            self.write(f"picture_{name}", (index, first), shown)
        for place, draw in enumerate(pictured):
            bonds = forms["clusters"][place, : plan.model.n_edges] if forms else None
            self.picture(index, draw, packed[place], plan.betas[index], bonds)

    def spins(self, index: int, draw: int, packed: Array) -> None:
        """Store consecutive configurations from spins[index, draw] on."""
        store, width = self._plan.settings.store, self._plan.model.shape[-1]
        if store != "none":
            rows = self._backend.to_host(packed.reshape(-1, packed.shape[-1]))
            self.write("spins", (index, draw), rows, width if store == "int8" else 0)

    def picture(
        self, index: int, frame: int, packed: Array, beta: float, bonds: Array | None = None
    ) -> None:
        """Store the picture of one configuration. Clusters are drawn unless `bonds` has them."""
        plan = self._plan
        assert plan.view is not None
        if plan.settings.show != "clusters":
            picture = spin_picture(plan.model, plan.view, packed, self._backend)
        elif bonds is None:
            seed = plan.derived_seed(2 + frame)
            picture = cluster_picture(plan.model, plan.view, packed, beta, seed, self._backend)
        else:
            picture = bond_picture(plan.model, plan.view, bonds, self._backend)
        self.write("picture", (index, frame), picture)
