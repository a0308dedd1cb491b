"""What all realisations of a model share: sites and edges, a unit of energy, and what is measured.

Sites are numbered by colour, and a ghost that stays down comes last. A field h is a coupling -h
to it. A diluted model lies on the sites of the whole one.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.engines.engine import Floats, Integers
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.models.graph_model import Diluted

MOST_SITES, MOST_EDGES = 2**16, 2**18
# The binary digits of the first draw's largest coupling or field, and of any other draw's.
FINE_DIGITS, _MOST_DIGITS = 24, 32
WAVE_UNIT = 2**20
# So that nine in ten couplings, and fields, are right to a part in 10^4.
_WIDEST_RANGE = 2**12
_FEW_VALUES, _MOST_DENOMINATOR = 16, 100
_ONE_AT_A_TIME = "pass `series=True` to run them one at a time"


class DrawnWeights(NamedTuple):
    """Of each realisation: the weight of each of the layout's `ends`, and which sites are there."""

    weights: Integers
    present: NDArray[np.bool_]


def whole_of(model: Model) -> Model:
    return model.whole if isinstance(model, Diluted) else model


def obstacle(models: Iterable[Model]) -> str:
    """Why these draws of a model cannot share words; empty if they can."""
    first, *others = models
    whole = whole_of(first)
    if whole.n_sites > MOST_SITES or not 0 < whole.n_edges <= MOST_EDGES:
        return f"a batch takes 1 to {MOST_EDGES:,} edges, and up to {MOST_SITES:,} sites"
    if not all(_is_like(first, other) for other in others):
        return "their sites or edges differ"
    sizes = [abs(values[values != 0]) for values in (first.couplings(), first.fields())]
    largest = max(values.max(initial=0) for values in sizes)
    if not len(sizes[0]) or any(
        largest > _WIDEST_RANGE * np.quantile(values, 0.1) for values in sizes if len(values)
    ):
        return "their couplings and fields span too wide a range"
    return ""


def _is_like(first: Model, other: Model) -> bool:
    alike = (first.n_sites, first.has_field) == (other.n_sites, other.has_field)
    return alike and whole_of(first).structure == whole_of(other).structure


def _divisor(values: Floats) -> float | None:
    """What they are all small multiples of, if anything."""
    sizes = np.unique(abs(values[values != 0]))
    if len(sizes) > _FEW_VALUES:
        return None
    ratios = [Fraction(one).limit_denominator(_MOST_DENOMINATOR) for one in sizes / sizes[0]]
    if not np.allclose(np.array(ratios, float), sizes / sizes[0], 1e-12, 0):
        return None
    return float(sizes[0] / math.lcm(*(ratio.denominator for ratio in ratios)))


class SharedLayout:
    """For the draws of a model. The order parameter is the overlap, or has a `pattern` of signs on
    the whole model's sites. Its longest modes are measured along the `axes`.
    """

    def __init__(self, model: Model, pattern: Floats | None, axes: tuple[int, ...]) -> None:
        self.model, self.whole, self.axes = model, whole_of(model), axes
        self.paired, self.ghost = pattern is None, self.whole.n_sites
        colours = self.whole.colouring()
        # The model's site at each place, and the place of each.
        self.sites = np.argsort(colours, kind="stable")
        self.places = np.argsort(self.sites)
        self.colour_starts = np.concatenate([[0], np.bincount(colours).cumsum()])
        self.pattern = np.ones(self.ghost) if pattern is None else pattern[self.sites]
        self.n_links = self.whole.n_edges
        to_ghost = np.column_stack([self.places, np.full(self.ghost, self.ghost)])
        self.ends = np.vstack([self.places[self.whole.edges()], *[to_ghost] * model.has_field])

    @cached_property
    def unit(self) -> float:
        """The energy of a weight of 1. Values such as 1, 0.25 and 0.3 are whole multiples of it."""
        couplings = self.model.couplings()
        values = np.append(couplings, self.model.fields())
        base = _divisor(values) or _divisor(couplings) or 1.0
        return math.ldexp(base, math.frexp(abs(values).max() / base)[1] - FINE_DIGITS)

    @property
    def energy_scale(self) -> float:
        """The energy in units of which the moments are."""
        return math.ldexp(self.unit, FINE_DIGITS)

    @cached_property
    def waves(self) -> Integers:
        """The pattern times the cosine and the sine along each axis, (axis, 2, place)."""
        places = self.whole.positions()[self.sites].T[list(self.axes)] if self.axes else ()
        angles = np.reshape(places, (-1, self.ghost)) * (2 * np.pi / self.whole.size)
        waves = np.stack([np.cos(angles), np.sin(angles)], axis=1) * self.pattern
        return np.asarray(np.rint(WAVE_UNIT * waves), np.int64)

    def draws(self, numbers: Iterable[int]) -> DrawnWeights:
        """The realisations with these numbers."""
        numbers = list(numbers)
        weights = np.zeros((len(numbers), len(self.ends)), np.int64)
        present = np.ones((len(numbers), self.ghost), bool)
        edges = self.ends[: self.n_links].T
        for row, number in enumerate(numbers):
            draw = self.model.realisation(number)
            if not _is_like(self.model, draw):
                raise InputError(
                    f"realisation {number} of {draw.name} has other sites, edges or fields than "
                    f"the first ones; {_ONE_AT_A_TIME}"
                )
            values, kept = np.zeros(len(self.ends)), np.arange(self.ghost)
            values[: self.n_links] = whole_of(draw).couplings()
            if isinstance(draw, Diluted):
                kept, present[row] = draw.sites, False
                present[row, self.places[kept]] = True
                values[: self.n_links] *= present[row, edges[0]] & present[row, edges[1]]
            if draw.has_field:
                values[self.n_links + kept] = -draw.fields()
            if abs(values).max() >= self.unit * (2**_MOST_DIGITS - 1):
                raise InputError(
                    f"realisation {number} of {draw.name} has a coupling or field far beyond "
                    f"those of the first; {_ONE_AT_A_TIME}"
                )
            weights[row] = np.rint(values / self.unit)
        return DrawnWeights(weights, present)
