"""What is measured, a file each. Every `Observable` in a file of this package is built in.

Assessing, reweighting, stopping, storing, tables and figures loop over these.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.observables.bulk import BULK
from gpu_ising.observables.observable import Observable, Quantity, Role, SpinFunction, mean
from gpu_ising.observables.order import OrderParameter

_LAST = 10**6


@cache
def built_in() -> tuple[Observable, ...]:
    """All of them, by rank."""
    files = (import_module(f"{__name__}.{file.name}") for file in iter_modules(__path__))
    found = {one for file in files for one in vars(file).values() if isinstance(one, Observable)}
    return tuple(sorted(found, key=lambda one: (one.rank, one.series)))


def plain(name: str, function: SpinFunction | None = None) -> Observable:
    """A user's observable. Its stored series can be analysed without the function."""
    estimate = Quantity(name, mean, heading=name, label=name)
    return Observable(name, name, Role.PLAIN, _LAST, (estimate,), function)


def measured_on(
    model: Model, replicas: int, order: OrderParameter | None = None
) -> list[Observable]:
    """Those that a sampler of this model records by itself, if it follows this order."""
    of_spins = (one for one in built_in() if one.role is not Role.BONDS)
    own = [one for one in of_spins if not one.applies or one.applies(model, replicas)]
    return order.among(own, model, replicas) if order else own


def of_series(series_names: Iterable[str], has_field: bool = False) -> list[Observable]:
    """Those of a point with these series, the energy first. Unknown series are a user's."""
    names = list(series_names)
    if not {"energy", "magnetization"} <= set(names):
        raise InputError(f"the series must include energy and magnetization, not {sorted(names)}")
    known = [one for one in built_in() if one.series in names]
    own = [plain(name) for name in names if all(name != one.series for one in known)]
    left_out = {Role.BONDS} if has_field else {Role.BONDS, Role.SIGNED}
    return [one for one in known if one.role not in left_out] + own


def order_parameter(observables: Sequence[Observable]) -> Observable:
    """The one among these that orders in the model."""
    return [one for one in observables if one.role is Role.ORDER][-1]


def with_mean(name: str) -> Observable:
    """The built-in one whose mean has this name, as in a result's `order_parameter`."""
    return next(one for one in built_in() if one.estimates and one.mean == name)


def leading(observables: Sequence[Observable]) -> dict[str, Observable]:
    """Those that have an autocorrelation time tau_KEY in a result, and must meet a precision."""
    own = {one.series: one for one in observables if one.role is Role.PLAIN}
    return {"energy": observables[0], "order": order_parameter(observables), **own}


def quantities(own_names: Iterable[str] = ()) -> dict[str, Quantity]:
    """Every built-in estimate and curve by its name, and those of a user's observables."""
    every = (*built_in(), *map(plain, own_names))
    named = [each for one in every for each in (*one.estimates, *one.curves)]
    return {each.name: each for each in (*named, *BULK)}
