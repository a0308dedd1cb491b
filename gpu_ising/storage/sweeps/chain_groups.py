"""A group of chains is stopped, moved and resumed by itself: a point, a tempering ladder, or
the ladders of a batch of realisations.
"""

import io
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpu_ising.analysis import Assessment, Estimate
from gpu_ising.analysis.moments import Moments
from gpu_ising.backends import STREAM_VERSION
from gpu_ising.errors import InputError

# Stored keys are the names of fields, but for this one. Renaming a field must not change them.
_SWAPS_KEY = "travel"
_DISTRIBUTION_KEY = "overlap_distribution"
# The realisations in a full batch: the bits of a CPU's widest vector.
BATCH = 512


@dataclass(frozen=True)
class Outcome:
    """What is known of one point. Its `assessment` is None if it never reached its last check."""

    steps: int
    assessment: Assessment | None = None
    converged: bool = False
    message: str = ""
    tempering: dict[str, float] = field(default_factory=dict)
    lowest_energy: float | None = None
    # The densities of P(q) and their errors, over the bins of `analysis.glass.OVERLAP_EDGES`.
    overlap_distribution: tuple[list[float], list[float]] | None = None

    @property
    def satisfied(self) -> bool:
        """Whether the point has converged and is as precise as was asked."""
        return self.converged and not self.message


class SwapStatistics(NamedTuple):
    """How well a tempering ladder has mixed so far."""

    round_trips: int
    swap_rates: list[float]
    unbroken: bool
    # Each rung's swap rate with the next hotter one, on a ladder that the user gave.
    of_rungs: list[float] | None = None


class Mix(NamedTuple):
    """After so many steps, a step is `sweeps` heat-bath sweeps alone; with 0, the method's own."""

    after: int
    sweeps: int


class Extent(NamedTuple):
    """Where a group's packed chains lie in a file, and their CRC-32."""

    file: str
    offset: int
    length: int
    checksum: int


@dataclass(frozen=True)
class ChainGroup:
    """A group after `steps` steps. It is named by values, never by places in a plan.

    `checksums` and `outcomes` go with `betas`. A group that is being extended keeps its last
    outcomes until it has `finished` again. `stream_version` is the one under which its chains were
    last stored: those of another may have another layout, so the two must not share a batch.

    A group with a `count` is a batch of so many realisations, from `realisation` on. It has no
    series: its `chains` hold its moments too, and `steps` is their mean. The `outcomes` of the
    first are those of the average over all, which has asked for runs 2^`doublings` times as long.
    """

    model: str
    realisation: int
    betas: tuple[float, ...]
    steps: int = 0
    names: tuple[str, ...] = ()
    checksums: tuple[int, ...] = ()
    chains: Extent | None = None
    swaps: SwapStatistics | None = None
    outcomes: tuple[Outcome, ...] = ()
    finished: bool = False
    stream_version: int = STREAM_VERSION
    mixes: tuple[Mix, ...] = ()
    count: int = 0
    doublings: int = 0

    @property
    def sweeps_alone(self) -> int:
        """The `sweeps` of its present mix."""
        return self.mixes[-1].sweeps if self.mixes else 0

    @property
    def cluster_steps(self) -> int:
        """The steps that were the method's own."""
        spans = pairwise([Mix(0, 0), *self.mixes, Mix(self.steps, 0)])
        return sum(end.after - mix.after for mix, end in spans if not mix.sweeps)

    @property
    def points(self) -> list[str]:
        """The name of each point that has series."""
        betas = () if self.count else self.betas
        return [point_name(self.model, beta, self.realisation) for beta in betas]

    @property
    def key(self) -> str:
        """The name of the group, which is that of its first point."""
        first = point_name(self.model, self.betas[0], self.realisation)
        return f"{first}+{self.count}" if self.count else first

    def as_json(self) -> dict[str, Any]:
        """The group in plain types. Python's JSON keeps every bit of a float."""
        outcomes = [
            {**vars(one), "assessment": one.assessment and vars(one.assessment)}
            for one in self.outcomes
        ]
        for one in outcomes:
            if not one[_DISTRIBUTION_KEY]:
                del one[_DISTRIBUTION_KEY]
        stored = {**vars(self), "outcomes": outcomes}
        stored[_SWAPS_KEY] = stored.pop("swaps")
        unused = [name for name in ("mixes", "count", "doublings") if not stored[name]]
        return {name: value for name, value in stored.items() if name not in unused}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `as_json`."""
        fields = dict(stored)
        for name in ("betas", "names", "checksums"):
            fields[name] = tuple(stored[name])
        fields["mixes"] = tuple(Mix(*mix) for mix in stored.get("mixes", ()))
        fields["chains"] = stored["chains"] and Extent(*stored["chains"])
        fields["swaps"] = fields.pop(_SWAPS_KEY) and SwapStatistics(*stored[_SWAPS_KEY])
        fields["outcomes"] = tuple(map(_outcome, stored["outcomes"]))
        group = cls(**fields)
        for name in (*group.points, group.chains.file if group.chains else ""):
            if not re.fullmatch(r"[\w.+-]*", name):  # these become the names of files
                raise InputError(f"the stored run is damaged: {name!r} is not the name of a point")
        return group


def ladders_of(groups: Iterable[ChainGroup]) -> list[list[ChainGroup]]:
    """The batches of realisations among these, by ladder and in their order."""
    ladders = defaultdict(list)
    for group in sorted(groups, key=lambda group: group.realisation):
        if group.count:
            ladders[group.model, group.betas].append(group)
    return list(ladders.values())


def point_name(model: str, beta: float, realisation: int) -> str:
    """A name that is also that of the point's series file."""
    return f"{model}_{beta!r}_{realisation}"


def pack_chains(state: Mapping[str, NDArray[Any]]) -> bytes:
    """A sampler's state as the bytes of an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, **state)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack_chains(
    packed: bytes, without: str = "", only: Container[str] | None = None
) -> dict[str, NDArray[Any]]:
    """The inverse of `pack_chains`, for all arrays or some."""
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return {
            name: arrays[name] for name in arrays if name != without and name in (only or arrays)
        }


def _outcome(stored: dict[str, Any]) -> Outcome:
    distribution = tuple(stored.get(_DISTRIBUTION_KEY) or ()) or None
    nested: dict[str, Any] = {
        "assessment": _assessment(stored["assessment"]),
        _DISTRIBUTION_KEY: distribution,
    }
    return Outcome(**stored | nested)


def _assessment(stored: dict[str, Any] | None) -> Assessment | None:
    if stored is None:
        return None
    kinds = {"estimates": Estimate, "autocorrelation_times": Estimate, "moments": Moments}
    tables: dict[str, Any] = {
        table: {name: kind(*values) for name, values in stored[table].items()}
        for table, kind in kinds.items()
    }
    return Assessment(**stored | tables)
