"""What a sampler asks of a batch of chains, whichever way they are stored and updated."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.backends.bits import pack_bits, unpack_bits
from gpu_ising.backends.stream import Words
from gpu_ising.engines.replicas import Replicas
from gpu_ising.errors import InputError
from gpu_ising.models import Model

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Integers = NDArray[np.int64]

JUMP_INTERVAL = 16
TRAIL_STRETCH = 32
# Of sites, and of edges, in the engines that list them.
MAX_GRAPH_SIZE = 2**28


@dataclass(frozen=True)
class Moves:
    """One step: a cluster move if there is one, then `sweeps` sweeps of local updates."""

    cluster: Literal["swendsen-wang", "wolff", "huber"] | None = None
    local: Literal["glauber", "metropolis", "random-site"] = "glauber"
    sweeps: int = 0
    # Whether to measure the bonds of a Swendsen-Wang move, as a packed torus without a field can.
    wrapping: bool = False


class Measurements(NamedTuple):
    """Per spin, each of shape (step, chain). `order` weights spins by the model's order pattern."""

    energy: Floats
    magnetization: Floats
    order: Floats
    # Of the order pattern, where the model has `fourier_axes`.
    fourier_mode: Floats | None = None
    # With `Moves.wrapping`.
    open_bonds: Floats | None = None
    wrapping: Floats | None = None

    @classmethod
    def joined(cls, pieces: Iterable["Measurements"]) -> "Measurements":
        """The steps of all pieces, one after another."""
        series = zip(*pieces, strict=True)
        return cls(*(np.concatenate(own) for own in series if own[0] is not None))

    def taken(self, chains: Indices) -> "Measurements":
        """The values of these chains, (step, chain), at each step."""
        steps = np.arange(len(chains))[:, None]
        return Measurements(*(values[steps, chains] for values in self if values is not None))


class JointRecord(NamedTuple):
    """Each of shape (step, chain), after that step's swaps."""

    measured: Measurements
    # The chain that had each chain's configuration before the first step.
    origins: Indices
    overlap: Floats | None


class Trail(NamedTuple):
    """The spins after each of so many steps, as in cuda_kernels/trail.cuh."""

    words: Array  # uint32 (stretch, chain, word, step in the stretch)
    first_step: int
    steps: int

    def after(self, step: int) -> Array:
        """A view of the words of one step, (chain, word)."""
        stretch, place = divmod(step - self.first_step, TRAIL_STRETCH)
        return self.words[stretch, :, :, place]


class ModelBatch(NamedTuple):
    """Models with one `Engine.batch_key`, and the one that each chain samples.

    A model's chains lie side by side, and their number is always a multiple of `unit`.
    """

    models: tuple[Model, ...]
    of_chain: Indices
    unit: int


def runs_of(indices: Indices) -> list[tuple[int, slice]]:
    """Each index with the stretch in which it repeats."""
    ends = [*(np.flatnonzero(np.diff(indices)) + 1).tolist(), len(indices)]
    return [(int(indices[first]), slice(first, end)) for first, end in pairwise([0, *ends])]


class Engine(ABC):
    """Chains of one model, or of a `batch` of them. After construction, call `assign`, then `start`
    or `set_spins`.
    """

    state_names: tuple[str, ...] = ("spins",)
    # Whether every `JUMP_INTERVAL`th step begins with a jump: a move between states that single
    # flips cannot join, and whose relative weight is known. Set it before `assign`.
    jumps = False
    # Set it before `assign` too, always with the same models. `start` knows only the first.
    batch: ModelBatch | None = None
    # Set it before `assign` too, if the model will be replaced.
    changing = False
    # Only for an engine with a `trail_layout`. It fills it as it records, after each step's swaps.
    trail: Trail | None = None

    def __init__(self, model: Model, moves: Moves, backend: Backend) -> None:
        self.model = model
        self.moves = moves
        self.backend = backend
        self._xp = backend.xp

    @classmethod
    @abstractmethod
    def memory_needed(cls, model: Model, moves: Moves, chains: int) -> int:
        """Peak bytes of arrays on the backend's device, computed without allocating them."""

    @classmethod
    def batch_key(cls, model: Model, moves: Moves, jumps: bool) -> Hashable | None:
        """Equal for models that can be in one `batch`; None if this engine takes one at a time."""
        return None

    @classmethod
    def most_models(cls, model: Model, chains: int) -> int:
        """In a batch, if each is like this and has so many chains."""
        return sys.maxsize

    @property
    def models(self) -> tuple[Model, ...]:
        return self.batch.models if self.batch else (self.model,)

    @property
    def runs(self) -> list[tuple[int, slice]]:
        """For each model that has chains, its index among the `models`, and those chains."""
        return runs_of(self.batch.of_chain) if self.batch else [(0, slice(None))]

    def per_chain(self, of_models: Any) -> Any:
        """Values by model along a first axis, as values by chain; of a lone model, its own."""
        return np.asarray(of_models)[self.batch.of_chain] if self.batch else of_models[0]

    def step_cost(self, chains: int) -> int:
        """Roughly how long a step takes, counted in bit-packed spin updates."""
        sweeps = self.moves.sweeps + 8 * bool(self.moves.cluster)
        return 16 * (self.model.n_sites + 64) * chains * sweeps

    def jumps_before(self, step: int) -> bool:
        return self.jumps and step > 0 and step % JUMP_INTERVAL == 0

    @abstractmethod
    def assign(self, keys: Words, betas: Floats) -> None:
        """Give each chain its random key, (chain, 2), and inverse temperature. Spins stay."""

    def change_model(self, model: Model) -> bool:
        """Take other couplings and fields on the same edges, if it can. Then call `assign`."""
        return False

    def clamp(self, signs: Array | None, rows: Indices) -> None:
        """Set chain i to `signs[rows[i]]`, int8 (row, site), and hold it there but for the zeros.

        None frees all. Call it again after spins are written or chains are dropped.
        """
        if signs is not None:
            raise NotImplementedError(f"{type(self).__name__} cannot clamp spins")

    @abstractmethod
    def start(self, random: NDArray[np.bool_]) -> None:
        """Give the marked chains random spins, and the others the ordered start."""

    @abstractmethod
    def take(self, chains: Indices) -> None:
        """Make chain i hold the spins of `chains[i]`. If their number changes, call `assign`."""

    @abstractmethod
    def advance(self, first_step: int, steps: int) -> None:
        """Run the steps numbered from `first_step`."""

    @abstractmethod
    def record(self, first_step: int, steps: int) -> Measurements:
        """Like `advance`, measuring after each step."""

    def record_jointly(self, first_step: int, steps: int, replicas: Replicas) -> JointRecord:
        """Like `record`, with the swaps and overlaps that `replicas` asks for after each step."""
        pieces, origins, overlaps = [], [np.arange(replicas.chains)], []
        for step in range(first_step, first_step + steps):
            measured = self.record(step, 1)
            sources = replicas.sources(step, measured.energy[0])
            if replicas.swaps:
                self.take(sources)
            pieces.append(measured.taken(sources[None]))
            origins.append(origins[-1][sources])
            if replicas.overlaps:
                overlaps.append(self.overlaps(replicas.partners))
        overlap = np.array(overlaps) if overlaps else None
        return JointRecord(Measurements.joined(pieces), np.array(origins[1:]), overlap)

    @abstractmethod
    def measure(self) -> Measurements:
        """Measure the present spins, as one step."""

    def overlaps(self, partners: Indices) -> Floats:
        """sum(s s') / N between each chain and its partner."""
        return (self.model.n_sites - 2 * self.count_differences(partners)) / self.model.n_sites

    @abstractmethod
    def count_differences(self, partners: Indices) -> Integers:
        """The sites at which each chain differs from its partner."""

    @abstractmethod
    def spins(self) -> Array:
        """A fresh int8 array of +1 and -1 on the device, (chain, *model.shape)."""

    @abstractmethod
    def set_spins(self, spins: Array) -> None:
        """Copy in an array such as `spins` returns."""

    @abstractmethod
    def open_bonds(self, step: int) -> tuple[Array, Array | None]:
        """Bonds as a Swendsen-Wang move opens them, with this step's draws; the spins stay.

        They are bool (chain, edge) and, in a field, the ties to the ghost, bool (chain, site).
        """

    @abstractmethod
    def label(self, bonds: Array) -> Array:
        """The least site of each site's cluster, int64 (pattern, site), for bool (pattern, edge).

        Needs neither `assign` nor spins.
        """

    def grouped_spins(self) -> tuple[Array, NDArray[np.int32] | None]:
        """The spins, to be read only, as int8 (group, slot, chain in the group) with 1 for up.

        Each site's slot comes with them, unless it is its own number.
        """
        spins = self._xp.ascontiguousarray(self.spins())
        return spins.reshape(len(spins), -1, 1), None

    @property
    def trail_layout(self) -> tuple[int, NDArray[np.int32]] | None:
        """The words of a chain in a `trail`, and each site's slot; None if it leaves no trail."""
        return None

    def bit_planes(self) -> Array | None:
        """The spins themselves, if kernels hold them as `packed/layout.py` says."""
        return None

    def state(self) -> dict[str, NDArray[Any]]:
        """Fresh host arrays of all that chains carry from step to step, with the spins packed."""
        return {"spins": self.backend.to_host(self.packed_spins())}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Copy in what `state` returns."""
        self.set_packed_spins(self._xp.asarray(state["spins"]))

    def packed_spins(self) -> Array:
        """The spins on the device, with the last axis packed into bytes, lowest bit first."""
        return pack_bits(self._xp, self.spins() > 0)

    def set_packed_spins(self, packed: Array) -> None:
        """Copy in an array such as `packed_spins` returns."""
        self.set_spins(as_signs(unpack_bits(self._xp, packed, self.model.shape[-1])))


def as_signs(bits: Array) -> Array:
    """Turn bytes of 0 and 1 into int8 of -1 and +1, in place."""
    signs = bits.view(np.int8)
    signs *= 2
    signs -= 1
    return signs


def check_graph_size(model: Model, edges: int, limit: str) -> None:
    """Refuse a model that is too large to list. `limit` ends the message; {} is the number."""
    for what, count in ("sites", model.n_sites), ("edges", edges):
        if count > MAX_GRAPH_SIZE:
            raise InputError(
                f"{model.name} has {count:,} {what}, but the limit {limit.format(MAX_GRAPH_SIZE)}"
            )
