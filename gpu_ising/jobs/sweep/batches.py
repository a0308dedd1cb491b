"""Chains that share one sampler. A batch holds all that a worker needs, and no file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_ising.backends import Backend
from gpu_ising.models import Model
from gpu_ising.samplers import Sampler, SamplerSpec
from gpu_ising.samplers.chain_table import Member
from gpu_ising.storage.sweeps.chain_groups import SwapStatistics, pack_chains, unpack_chains
from gpu_ising.storage.sweeps.spool import Series
from gpu_ising.temperatures import as_temperatures

_STRETCH_STEPS = 2**13
_STRETCH_MEASUREMENTS = 2**19


class Part(NamedTuple):
    """The temperatures (or betas) of one realisation of a model."""

    spec: SamplerSpec
    model: Model
    realisation: int | None
    values: tuple[float, ...]

    def drawn(self) -> Model:
        return self.model if self.realisation is None else self.model.realisation(self.realisation)


@dataclass(frozen=True)
class Batch:
    """Parts with one `sharing.batch_key`."""

    parts: tuple[Part, ...]
    given_as_beta: bool
    # Whether the chains may have been stored under other moves than the specs'.
    is_mixed: bool = False

    def sampler(self, backend: str | Backend, threads: int | None) -> Sampler:
        """The chains, at their start."""
        name = "beta" if self.given_as_beta else "temperature"
        members = [Member(part.spec, part.drawn()) for part in self.parts]
        temperatures = [as_temperatures(**{name: part.values}) for part in self.parts]  # type: ignore[arg-type]
        return Sampler.of_members(members, temperatures, backend, threads)


class Stepper:
    """A batch that is running. It starts from `chains`, packed for each group, or else afresh."""

    can_be_abandoned = False

    def __init__(
        self,
        batch: Batch,
        groups: tuple[str, ...],
        chains: Sequence[bytes],
        goal: int,
        backend: str | Backend,
        threads: int | None,
    ) -> None:
        self.sampler, self._groups, self.goal = batch.sampler(backend, threads), groups, goal
        self._stretches: list[Series] = []
        self.held_bytes = 0
        left_out = "method" if batch.is_mixed else ""
        if states := [unpack_chains(packed, left_out) for packed in chains]:
            self.sampler.restore(
                {
                    name: np.concatenate([state[name] for state in states]) if first.ndim else first
                    for name, first in states[0].items()
                }
            )

    @property
    def steps(self) -> int:
        return self.sampler.steps

    @property
    def done(self) -> bool:
        return self.steps >= self.goal

    def advance(self, most: int) -> None:
        chains = len(self.sampler.beta) * self.sampler.replicas
        fitting = min(_STRETCH_STEPS, max(1, _STRETCH_MEASUREMENTS // chains))
        self._stretches.append(
            series := self.sampler.record(min(self.goal - self.steps, most, fitting))
        )
        self.held_bytes += sum(values.nbytes for values in series.values())

    def take_output(self) -> list[Series]:
        """Stretches of series, name -> (temperature, replica, step)."""
        stretches, self._stretches, self.held_bytes = self._stretches, [], 0
        return stretches

    def hand_in(self) -> tuple[list[bytes], SwapStatistics | None]:
        return self.chains(), self.swaps()

    def go_on(self, groups: tuple[str, ...], goal: int) -> None:
        """Keep these of its groups, and run them further."""
        if groups != self._groups:
            kept = set(groups)
            self.sampler.keep([index for index, key in enumerate(self._groups) if key in kept])
        self._groups, self.goal = groups, goal

    def chains(self) -> list[bytes]:
        """The packed state of each group. Without tempering, its arrays run over the chains."""
        state = self.sampler.state()
        count = 1 if self.sampler.method.couples == "temperatures" else len(self.sampler.beta)
        parts = {
            name: np.split(values, count) if values.ndim else [values] * count
            for name, values in state.items()
        }
        return [pack_chains({name: parts[name][index] for name in state}) for index in range(count)]

    def swaps(self) -> SwapStatistics | None:
        """How the ladder has mixed, if there is one."""
        trips, rates = self.sampler.round_trips, self.sampler.swap_rates
        if trips is None or rates is None:
            return None
        own = self.sampler.ladder_swap_rates if self.sampler.spec.ladder else None
        of_rungs = None if own is None else own[1:].tolist()
        unbroken = bool(self.sampler.ladder_is_unbroken)
        return SwapStatistics(int(trips.min()), rates.tolist(), unbroken, of_rungs)
