"""Which order parameter a model has, or which one the user asks for."""

import math
import zlib
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_ising.analysis.rare_events import SMALL_SET
from gpu_ising.checks import shown
from gpu_ising.errors import InputError
from gpu_ising.models import Model, wave_vectors
from gpu_ising.models.edge_model import balance_couplings
from gpu_ising.models.energy_scale import check_energy_scale
from gpu_ising.models.lattices import Lattice
from gpu_ising.models.values import Reals, finite_reals
from gpu_ising.names import spelt_like
from gpu_ising.observables.order import OrderParameter
from gpu_ising.samplers.cuts import has_short_walls
from gpu_ising.samplers.order_pilot import described, lattice_order

GivenOrder = str | ArrayLike

_UNIFORM, _OVERLAP = OrderParameter("magnetization", "uniform"), OrderParameter("overlap")
_NAMES = "auto", "magnetization", "staggered", "overlap"
_MOST_PATTERNS, _MOST_TILE_SITES = 64, 2**24
# In cells. A thinner film or ladder may order quite unlike its infinite lattice.
_THINNEST = 3
_LONGEST_DEFAULT_PERIOD = 16
_DRAWS_OF_A_PATTERN = 16


def choose_order(model: Model, given: GivenOrder = "auto") -> OrderParameter:
    """The model's own order parameter, or one that is named, at a wave vector, or of patterns."""
    if not isinstance(given, str):
        chosen = _of_patterns(model.clean, given)
    elif (name := order_setting(given)).startswith("k="):
        chosen = _at_wave_vector(model.clean, name)
    elif name == "auto":
        return _found(model)
    elif name == "overlap":
        return _OVERLAP
    else:
        chosen = _UNIFORM if name == "magnetization" else _staggered(model)
    return in_place_of(_found(model), chosen, model)


def in_place_of(found: OrderParameter, chosen: OrderParameter, model: Model) -> OrderParameter:
    """Another order parameter than the model's own, which still decides how cold chains start."""
    guarded = chosen.name == "order" and model.frustrated and found.ordered_beta is None
    return replace(chosen, ordered_beta=found.ordered_beta, guarded=guarded)


def order_setting(given: GivenOrder) -> str:
    """The choice in the one spelling that is stored. Patterns are known by a digest."""
    if not isinstance(given, str):
        values = finite_reals("order", given).round(9) + 0.0
        return f"patterns {zlib.crc32(values.astype('<f8').tobytes()):08x}"
    if name := spelt_like(given, _NAMES):
        return name
    key, _, text = "".join(given.lower().replace("\N{MINUS SIGN}", "-").split()).partition("=")
    try:
        parts = text.strip("()").split(",")
        if key == "k" and all(len(part) < 20 and "e" not in part for part in parts):
            return "k=" + ",".join(str(Fraction(part)) for part in parts)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(
        f"unknown order {shown(given)}; choose from {', '.join(_NAMES)}, or give a wave vector in "
        "fractions of the reciprocal vectors, such as k=1/2,0"
    )


def order_period(model: Model, given: GivenOrder) -> int:
    """The least side that fits the order along every axis; 1 where that is not known."""
    name = order_setting(given)
    if name.startswith("k="):
        period = math.lcm(*(Fraction(part).denominator for part in name[2:].split(",")))
        return period if period <= _LONGEST_DEFAULT_PERIOD else 1
    check_energy_scale(model)
    return math.lcm(*_found(model).periods) if name == "auto" else 1


def _found(model: Model) -> OrderParameter:
    if model.disordered:
        return _of_disorder(model)
    if model.staggered or not model.frustrated:
        return OrderParameter("staggered", "Néel") if model.staggered else _UNIFORM
    if not (isinstance(model, Lattice) and (found := _of_thick_lattice(model))):
        return _OVERLAP
    (order, ground), geometry = found, model.geometry
    axes = zip(geometry.sides, geometry.periodic, order.periods, strict=True)
    twisted = model.bond_couplings is None
    if any(wraps and side % period for side, wraps, period in axes):
        sides = "x".join(map(str, order.periods))
        misfit = f"does not fit its order ({order.description}), which repeats every {sides} cells"
        return replace(_OVERLAP, periods=order.periods, misfit=misfit)
    plain = order.ordered_beta and not (twisted or has_short_walls(model) or model.in_pieces)
    if plain and model.n_sites > SMALL_SET and model.competing_orders[0].energy == ground:
        return order
    return replace(order, ordered_beta=None, guarded=order.name == "order")


def _of_thick_lattice(model: Lattice) -> tuple[OrderParameter, float] | None:
    return lattice_order(model) if min(model.geometry.sides) >= _THINNEST else None


def _of_disorder(model: Model) -> OrderParameter:
    """That of the clean model, unless the signs are so random that a glass comes first."""
    clean, bias = model.clean, model.mean_sign
    branching = 2 * model.n_edges / model.n_sites - 1
    # On a tree, with t = tanh(J / T), order needs branching bias t > 1; a glass, branching t^2 > 1.
    if not clean.balanced or (bias < 1 and (bias <= 0 or branching * bias**2 <= 1)):
        return _OVERLAP
    return _staggered(model) if clean.staggered else _UNIFORM


def _staggered(model: Model) -> OrderParameter:
    order, clean = OrderParameter("staggered", "Néel"), model.clean
    if clean.staggered and (shared := _pattern_of_all_draws(model)) is not None:
        return order.of_patterns(shared.reshape(1, *clean.shape))
    if clean.staggered and model.mean_sign == 1:
        return order
    if clean.staggered:
        return order.of_patterns(clean.order_pattern().reshape(1, *clean.shape).astype(np.float64))
    if isinstance(clean, Lattice) and clean.geometry.cell.n_sites == 1 and not _odd_ring(clean):
        corners = np.indices((2,) * len(clean.shape)).sum(axis=0)
        return order.of_patterns(1.0 - 2 * (corners[None] % 2))
    if (colours := clean.colouring()).max() != 1:
        raise InputError(f"{model.name} has no two sublattices; give `order` a wave vector")
    return order.of_patterns(1.0 - 2 * (colours != colours[0]).reshape(1, *clean.shape))


def _pattern_of_all_draws(model: Model) -> Reals | None:
    """Of a family with missing bonds, whose pieces take their signs from the other draws' bonds."""
    first = model.clean
    if not (model.disordered and "family" in model.settings()) or first.couplings().all():
        return None
    signs = np.zeros(first.n_edges)
    for draw in (model.realisation(number).clean for number in range(_DRAWS_OF_A_PATTERN)):
        if draw.structure != first.structure or (signs * draw.couplings() < 0).any():
            return None
        signs = np.sign(signs + draw.couplings())
    gauge = balance_couplings(first.n_sites, first.edges(), signs)
    return None if gauge is None else gauge.signs.astype(np.float64)


def _odd_ring(model: Lattice) -> bool:
    axes = zip(model.geometry.sides, model.geometry.periodic, strict=True)
    return any(wraps and side % 2 for side, wraps in axes)


def _at_wave_vector(model: Model, text: str) -> OrderParameter:
    """Plane waves at the sites' true positions."""
    if not isinstance(model, Lattice):
        raise InputError(f"{model.name} has no wave vectors; in Python, `order` takes patterns")
    geometry, wave = model.geometry, tuple(map(Fraction, text[2:].split(",")))
    cell, sides = geometry.cell, geometry.sides
    if len(wave) != len(sides):
        raise InputError(f"`order` {text} must have an entry for each of {len(sides)} axes")

    def fits(k: wave_vectors.WaveVector) -> bool:
        axes = zip(k, sides, geometry.periodic, strict=True)
        return not any(wraps and side % x.denominator for x, side, wraps in axes)

    if not fits(wave):
        period = "x".join(map(str, wave_vectors.periods([wave])))
        raise InputError(f"{model.name} does not fit `order` {text}, whose period is {period}")
    bulk = model.bulk(sides)
    couplings = None if bulk is None else bulk.bond_couplings
    waves = [wave] if couplings is None else wave_vectors.star(cell, couplings, wave)
    waves = list(filter(fits, waves))
    periods = wave_vectors.periods(waves)
    box = tuple(map(min, periods, sides))
    if np.prod(box, dtype=float) * cell.n_sites * len(waves) > _MOST_TILE_SITES:
        raise InputError(f"the period of `order` {text} is too long; write fractions, such as 1/3")
    modes = [(k, np.exp(2j * np.pi * cell.basis @ np.array(k, float))) for k in waves]
    patterns = wave_vectors.plane_waves(modes, box)
    order = OrderParameter("order", described(wave_vectors.reduced(waves), patterns), periods)
    return order.of_patterns(patterns.reshape(-1, *box, *model.shape[len(box) :]))


def _of_patterns(model: Model, given: Any) -> OrderParameter:
    values, shape = finite_reals("order", given), model.shape
    if values.ndim in (1, 2) and values.shape[-1] == model.n_sites:
        values = values.reshape(-1, *shape)
    values = values[None] if values.ndim == len(shape) else values
    tiles = (
        values.ndim == len(shape) + 1 and values.size and not np.mod(shape, values.shape[1:]).any()
    )
    if not (tiles and (isinstance(model, Lattice) or values.shape[1:] == shape)):
        raise InputError(
            f"`order` takes a pattern of the shape {shape}, or on a lattice one that tiles it, or "
            f"several along a first axis; not the shape {np.shape(given)}"
        )
    if not (values.any() and len(values) <= _MOST_PATTERNS):
        raise InputError(f"`order` takes up to {_MOST_PATTERNS} patterns, not all of them zero")
    patterns = wave_vectors.orthonormal(values)
    if len(values) == 1 and (patterns * values).sum() < 0:
        patterns = 0.0 - patterns
    count = len(patterns)
    return OrderParameter("order", f"{count} given pattern{'s' if count > 1 else ''}").of_patterns(
        patterns
    )
