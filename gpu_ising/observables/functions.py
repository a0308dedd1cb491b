"""Observables that are functions of the spins: checking a user's, and calling them."""

import re
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from gpu_ising.checks import shown
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.observables import built_in, plain, quantities
from gpu_ising.observables.observable import Floats, Observable, SpinFunction

# What stands beside observables in results, their files, tables and reweighted curves.
_TAKEN = frozenset(
    """algorithm beta binder_slope burn_in chains checksums converged crc32
    critical_temperature disordered exact_solution family fingerprint frustrated
    independent_samples length log_ratio_slope log_second_moment_slope lowest_energy
    lowest_total message model n_sites n_realisations name_list name_lists node node_label
    offset order_components order_name order_parameter ordering_field overlap_distribution
    planned q realisation replica round_trips sample second_moment series sides size start
    state step steps swap_rate tau temperature""".split()  # noqa: SIM905
)
_LARGEST = 1e50  # its fourth power is summed
# Trial configurations have so many of 256 spins up.
_TRIAL_SHARES = 128, 166, 205, 243
_MOST_SITES_WIDENED = 2**24


class _Portable:
    """A function that goes to workers by value: they do not run the script that defines it."""

    def __init__(self, name: str, function: SpinFunction | bytes) -> None:
        self._name = name
        self._function: Any = function

    def __call__(self, spins: Any) -> Any:
        if isinstance(self._function, bytes):  # here, so that a failure names the observable
            self._function = cloudpickle.loads(self._function)
        return self._function(spins)

    def __reduce__(self) -> tuple[Any, ...]:
        function = self._function
        try:
            pickled = function if isinstance(function, bytes) else cloudpickle.dumps(function)
        except Exception as error:
            raise InputError(
                f"the observable {self._name!r} cannot be pickled, which workers need: {error}"
            ) from error
        return _Portable, (self._name, pickled)


def own_observables(given: Mapping[str, SpinFunction] | None) -> tuple[Observable, ...]:
    """A user's `observables=`, checked, in the order of their names."""
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise InputError(f"observables takes a dict such as {{'name': f}}, not {shown(given)}")
    taken = {*_TAKEN, *quantities(), *(one.series for one in built_in())}
    for name, function in given.items():
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name)):
            raise InputError(
                f"{shown(name)} cannot name an observable: "
                "use up to 64 ASCII letters, digits and underscores, with a letter first"
            )
        if name in taken or name.endswith("_error") or name.startswith(("tau_", "outdated_")):
            raise InputError(
                f"{name!r} cannot name an observable: results use that name, "
                "or its beginning or ending, for something else"
            )
        if not callable(function):
            raise InputError(f"the observable {name!r} must be a function, not {shown(function)}")
    return tuple(plain(name, _Portable(name, given[name])) for name in sorted(given))


def evaluate(observable: Observable, spins: Any, backend: Any, *, finite: bool = True) -> Floats:
    """Its function of a backend's spins (chain, *shape): one checked number a chain."""
    assert callable(observable.measure)
    name, lent = f"the observable {observable.series!r}", spins.copy()
    try:
        returned = observable.measure(lent)
        values: Floats = backend.to_host(returned)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{name} raised {type(error).__name__}: {error}") from error
    if lent.shape != spins.shape or not (lent == spins).all():
        raise InputError(f"{name} alters the spins that it is given; let it work on a copy")
    if values.dtype.kind not in "biuf" or np.ma.is_masked(returned):
        raise InputError(f"{name} must return real numbers, not {shown(returned)}")
    if values.shape != (len(spins),):
        raise InputError(
            f"{name} must return one number a chain: given spins of the shape {spins.shape}, "
            f"that is the shape {(len(spins),)}, not {values.shape}"
        )
    values = values.astype(np.float64)
    if finite and len(bad := values[~(abs(values) <= _LARGEST)]):
        raise InputError(f"{name} returned {bad[0]:g}; it must be finite and within {_LARGEST:g}")
    return values


def fingerprint(observable: Observable, model: Model, backend: Any) -> str:
    """A digest of its values on fixed spins, by which a stored run knows the function again.

    Most mistakes in the function show here, before any work.
    """
    words = np.random.PCG64(0).random_raw(-(-model.n_sites // 8)).astype("<u8", copy=False)
    draws = words.view(np.uint8)[: model.n_sites].reshape(model.shape)
    spins = backend.xp.asarray(2 * np.array([draws < up for up in _TRIAL_SHARES], np.int8) - 1)
    values = wide = np.nan_to_num(
        evaluate(observable, spins, backend, finite=False), posinf=0, neginf=0
    )
    with suppress(InputError):  # a kernel may take int8 alone
        if model.n_sites <= _MOST_SITES_WIDENED:
            wide = np.append(values[:2], evaluate(observable, spins[2:].astype(np.int32), backend))
    scale = abs(values).max() or 1.0
    if not np.allclose(values, wide, 0, 1e-4 * scale + 1e-12):
        raise InputError(
            f"the observable {observable.series!r} gives two values for the same spins. It must "
            "depend on one chain's spins alone; they are int8, so convert them with astype before "
            "@ or einsum, which would overflow"
        )
    # Functions that differ only in ordered states, or where most spins are down, agree so far.
    with suppress(InputError), warnings.catch_warnings(action="ignore"):  # it may have no value
        spins[0], spins[1], spins[2:] = 1, -1, -spins[2:]
        more = evaluate(observable, spins, backend, finite=False)
        return _digest(values, np.nan_to_num(more, posinf=0, neginf=0))
    return _digest(values)


def _digest(*trials: Floats) -> str:
    """Of rounded values, since the last bits differ between machines."""
    digits = ""
    for values in trials:
        scale = abs(values).max() or 1.0
        digits += f"{scale:.4e} {np.rint(1e5 * values / scale).astype(int).tolist()}"
    return f"{zlib.crc32(digits.encode()):08x}"
