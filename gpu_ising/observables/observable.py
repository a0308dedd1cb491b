"""What an observable is: a number measured after every step, and the estimates that follow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_ising.models import Model

Floats = NDArray[np.float64]
# From spins (chain, *shape), as a NumPy or CuPy array, to one number a chain.
SpinFunction = Callable[[Any], Any]


class Role(Enum):
    """How an observable is treated. Those of the spins, unless auxiliary, must converge."""

    ENERGY = auto()
    # A mean over the spins, taken absolute. The last that a model has is its order parameter.
    ORDER = auto()
    SIGNED = auto()  # such a mean with its sign, which only a field gives a meaning
    AUXILIARY = auto()  # it follows the order parameter, and may enter formulas beside it
    BONDS = auto()  # of the cluster move, in a search: only stored, for finite-size scaling
    PLAIN = auto()  # any function of the spins


class Averages(NamedTuple):
    """Thermal averages of an observable x, from one point or reweighted, on jackknife samples.

    Of a reweighted observable that is neither the energy nor the order parameter, only `mean` and
    `slope` are known. An auxiliary one has the order parameter's averages in `order`.
    """

    n_sites: int
    side: Any  # None if the model has no linear size
    mean: Floats
    second: Any = None  # <x^2>
    fourth: Any = None
    fluctuation: Any = None  # takes p, and gives N var(x) / T^p
    slope: Any = None  # reweighted: d<x>/d beta, or d<x^2>/d beta of the order parameter
    order: Any = None


def mean(x: Averages) -> Floats:
    return x.mean


def susceptibility(x: Averages) -> Floats:
    """N var(x) / T."""
    return np.asarray(x.fluctuation(1))


def binder_cumulant(x: Averages) -> Floats:
    return binder(x.second, x.fourth)


def binder(second: Floats, fourth: Floats) -> Floats:
    """U = 1 - <x^4> / (3 <x^2>^2); NaN for an x that is always zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(fourth > 0, 1 - fourth / (3 * second * second), np.nan)


class Quantity(NamedTuple):
    """A variable of the result, with its column's heading (if it has one) and its axis label."""

    name: str
    formula: Callable[[Averages], Floats]
    heading: str = ""
    label: str = ""
    logarithmic: bool = False  # it may span decades
    connected: bool = False  # in a field it takes four replicas, and cannot be reweighted


@dataclass(frozen=True)
class Observable:
    """A series and its estimates: first its mean, then any response and Binder cumulant."""

    series: str
    symbol: str
    role: Role
    rank: int  # its place in results and files
    estimates: tuple[Quantity, ...]
    # The name of a total that the kernels measure within their launch, or else a function.
    measure: str | SpinFunction | None = field(compare=False)
    # Takes the model and the number of replicas; None stands for always.
    applies: Callable[[Model, int], bool] | None = None
    paired: bool = False  # it is measured between each replica and the next
    curves: tuple[Quantity, ...] = ()  # what only reweighting gives
    # Takes the first estimate, its error and the side. Where it is false, all are withheld.
    is_meaningful: Callable[[Any, Any, float], NDArray[np.bool_]] | None = None

    def __hash__(self) -> int:
        return hash((self.series, self.rank))

    @property
    def absolute(self) -> bool:
        return self.role is Role.ORDER

    @property
    def is_mode(self) -> bool:
        """Whether it is a longest Fourier mode, which gives a length and takes a linear size."""
        return self.is_meaningful is not None

    @property
    def title(self) -> str:
        """What messages call the values that are averaged."""
        if self.role is Role.PLAIN:
            return f"observable {self.series}"
        words = "order parameter" if self.series == "order" else self.series.replace("_", " ")
        return f"absolute {words}" if self.absolute and not self.paired else words

    @property
    def label(self) -> str:
        """The axis label of the series itself."""
        words = self.series.replace("_", " ").replace("iz", "is")
        return self.series if self.role is Role.PLAIN else f"{words} ${self.symbol}$"

    @property
    def mean(self) -> str:
        return self.estimates[0].name

    @property
    def response(self) -> str:
        return self.estimates[1].name

    @property
    def binder(self) -> str:
        return self.estimates[2].name
