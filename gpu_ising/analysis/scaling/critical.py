"""The critical point from several sizes, or the reason why the data give none."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from gpu_ising.analysis.reweighting.curves import Curve, Reweighting
from gpu_ising.analysis.scaling import reasons
from gpu_ising.analysis.scaling.crossings import Crossing, search_crossings
from gpu_ising.analysis.scaling.fits import CriticalEstimate, fit_scaling
from gpu_ising.checks import instances_of
from gpu_ising.errors import InputError
from gpu_ising.observables.fourier_mode import XI_OVER_L

MIN_SIZES = 3
# Sizes far below the largest add more corrections than precision, unless they are needed.
_WIDEST_RATIO = 10
_SIZES_ALWAYS_KEPT = 4
_REFINEMENTS = 3


@dataclass(frozen=True)
class Scaling:
    """The outcome of finite-size scaling. Either `estimates` or `reason` is empty.

    `estimates` has "temperature", "nu", "gamma_over_nu" and "beta_over_nu", fitted to `sizes`.
    `reason` and `notes` are sentences for the user. `bracket` bounds the temperatures between which
    a crossing lies if there is one; 0 and inf stand for a side on which nothing is known.
    """

    estimates: dict[str, CriticalEstimate] = field(default_factory=dict)
    reason: str = ""
    notes: tuple[str, ...] = ()
    sizes: tuple[float, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    bracket: tuple[float, float] = (0.0, math.inf)

    def collapse(self, reweighting: Reweighting) -> dict[str, Curve]:
        """One size's U, xi/L, chi L^(-gamma/nu) and |m| L^(beta/nu), under their plain names.

        Each is against x = (T / Tc - 1) L^(1/nu). The errors are those of the curves alone.
        An overlap without disorder has a further L^(2 beta/nu) and L^(beta/nu).
        """
        order = reweighting.order
        return {
            name: self.scaled(reweighting, name, curve)
            for name, curve in reweighting.curves().items()
            if name in (order.binder, XI_OVER_L, order.response, order.mean)
        }

    def scaled(self, reweighting: Reweighting, name: str, curve: Curve) -> Curve:
        """Values of one observable of that size, against T, as they stand in the `collapse`."""
        if self.reason:
            raise InputError(f"there is no collapse without a critical point. {self.reason}")
        value = {name: estimate.value for name, estimate in self.estimates.items()}
        size, order = _size_of(reweighting), reweighting.order
        gamma, beta, power = value["gamma_over_nu"], value["beta_over_nu"], reweighting.order_power
        powers = {order.response: 2 * (power - 1) * beta - gamma, order.mean: power * beta}
        x = (curve.x / value["temperature"] - 1) * size ** (1 / value["nu"])
        factor = size ** powers.get(name, 0)
        return Curve(x, curve.value * factor, curve.error * factor)


def finite_size_scaling(
    reweightings: Iterable[Reweighting], *, ordering_field: bool = False
) -> Scaling:
    """Estimate Tc and the exponents from one reweighting for each size, and from nothing else.

    Set `ordering_field` if a field acts on the order parameter, as a uniform one does in a
    ferromagnet: a weak one leaves crossings on small lattices, but no transition.
    """
    given = sorted(instances_of("reweightings", reweightings, Reweighting), key=_size_of)
    sizes = {_size_of(one): one for one in given}
    if len(sizes) < len(given):
        raise InputError(f"each size must come once, not {_listed(map(_size_of, given))}")
    if any(one.order.paired and (one.has_field or ordering_field) for one in given):
        return Scaling(reason=reasons.FIELD_ON_THE_ORDER)
    if ordering_field:
        return Scaling(reason=reasons.FIELD_ON_A_FERROMAGNET)
    if len({one.order for one in given}) > 1:
        return Scaling(reason=reasons.UNLIKE_ORDERS)
    if len(sizes) < 2:
        return Scaling(reason=f"A crossing needs two sizes, and Tc needs {MIN_SIZES}.")
    found = _scaling(sizes)
    if given[0].averaged and found.reason and len(sizes) >= MIN_SIZES:
        return replace(found, reason=found.reason + reasons.MORE_REALISATIONS)
    return found


def _scaling(sizes: dict[float, Reweighting]) -> Scaling:
    crossings, comparisons = search_crossings(sizes)
    fitted = _fitted(list(sizes))
    advice = reasons.FIT_THE_ORDER if sizes[fitted[0]].order_power > 1 else ""
    if reason := reasons.contradiction([one for one in comparisons if one.sizes[0] in fitted]):
        return Scaling(reason=reason + advice)
    found = Scaling(crossings=tuple(crossings), bracket=reasons.bracket(comparisons))
    if not crossings:
        return replace(found, reason=reasons.why_no_crossing(comparisons) + advice)
    anchor = max(crossings, key=lambda crossing: crossing.sizes[::-1])
    beta = 1 / anchor.temperature.value
    reaching = _reaching(sizes, beta)
    notes = [
        f"Size {size:g} is left out: its converged points do not reach T = {1 / beta:.5g}."
        for size in sizes
        if size not in reaching
    ]
    found = replace(found, notes=tuple(notes))
    where = f"Sizes {_listed(anchor.sizes)} cross at T = {anchor.temperature}"
    if len(reaching) < MIN_SIZES:
        return replace(
            found,
            reason=f"{where}, but two sizes cannot show how far that is from Tc; "
            "run a third size at this temperature.",
        )
    if reaching[-1] > anchor.sizes[1]:
        return replace(
            found,
            reason=f"{where}, but size {reaching[-1]:g} does not clearly cross them; "
            "run it for longer or over a wider range, to tell whether there is a transition.",
        )

    used = {size: sizes[size] for size in _fitted(reaching)}
    estimates = _fit(used, beta)
    if not estimates:
        return replace(
            found,
            reason=f"{where}, but the sizes fit no one Tc and nu; they are too small or too alike, "
            "the runs are too short, or this order parameter has no continuous transition.",
        )
    if sizes[fitted[0]].averaged:
        estimates = _covering(estimates, crossings)
    notes += _remarks(used, estimates["nu"])
    return replace(found, estimates=estimates, sizes=tuple(used), notes=tuple(notes))


def _covering(
    estimates: dict[str, CriticalEstimate], crossings: Iterable[Crossing]
) -> dict[str, CriticalEstimate]:
    """Widen all errors alike, where the largest sizes' U and xi/L cross clearly apart.

    Disorder can make corrections far larger than the fit's prior allows, as a random field does.
    """
    largest = {one.name: one.temperature for one in sorted(crossings, key=lambda c: c.sizes[::-1])}
    values, errors = np.transpose(list(largest.values()))
    excess = max(np.ptp(values) ** 2 - np.square(errors).sum(), 0) / 4
    share = math.sqrt(excess) / estimates["temperature"].error
    return {
        name: CriticalEstimate(*one[:2], *(math.hypot(e, share * one.error) for e in one[2:]))
        for name, one in estimates.items()
    }


def _fitted(sizes: list[float]) -> list[float]:
    wide = sum(size * _WIDEST_RATIO >= sizes[-1] for size in sizes)
    return sizes[-max(wide, _SIZES_ALWAYS_KEPT) :]


def _fit(sizes: dict[float, Reweighting], beta: float) -> dict[str, CriticalEstimate]:
    """The estimates, or none if Tc leaves the data or 1/nu is not clearly above zero."""
    for _ in range(_REFINEMENTS):
        found = fit_scaling(sizes, beta)
        if not (found and found["temperature"].value > 0):
            return {}
        beta = 1 / found["temperature"].value
        if len(_reaching(sizes, beta)) < len(sizes):
            return {}
    temperature, inverse = found.pop("temperature"), found.pop("inverse_nu")
    if not inverse.value > 2 * inverse.error:
        return {}
    nu = CriticalEstimate(1 / inverse.value, *(error / inverse.value**2 for error in inverse[1:]))
    return {"temperature": temperature, "nu": nu, **found}


def _reaching(sizes: dict[float, Reweighting], beta: float) -> list[float]:
    return [size for size, one in sizes.items() if one.supports(np.array([beta]))[0]]


def _remarks(used: dict[float, Reweighting], nu: CriticalEstimate) -> Iterator[str]:
    """What the exponents are not to be mistaken for."""
    (small, first), *_, (large, last) = used.items()
    if last.order_power > 1:
        yield (
            "gamma/nu and beta/nu are those of the spins' own order, found from the overlap, "
            "which without disorder scales as its square."
        )
    elif last.order.paired:
        yield "gamma/nu and beta/nu are those of the overlap, the order parameter of a spin glass."
    dimension = math.log(last.n_sites / first.n_sites, large / small)
    if nu.value - nu.error < 1 / dimension:
        yield (
            f"nu is within its error of 1/{dimension:.2g}, or below: the transition may be of "
            "first order, and then these are no critical exponents."
        )


def _size_of(reweighting: Reweighting) -> float:
    if reweighting.size is None:
        raise InputError("finite-size scaling needs the linear size: pass size= to reweight")
    return reweighting.size


def _listed(sizes: Iterable[float]) -> str:
    *others, last = (f"{size:g}" for size in sizes)
    return f"{', '.join(others)} and {last}"
