"""What a measurement of four replicas adds to a realisation's sums: the twin of moments.cuh.

A product of two thermal means is taken between different replicas at one time, as in a sample
variance, so no moment is biased however short the run. Energies are per spin, in units of the
layout's `energy_scale`. Sums run in a fixed order, so that every backend rounds alike.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from gpu_ising.engines.engine import Floats

REPLICAS = 4
# Each two in a row take all four replicas.
PAIRS = (0, 1), (2, 3), (0, 2), (1, 3), (0, 3), (1, 2)

# `order` is |q| or the absolute order parameter, and `mode` its longest Fourier mode. That
# is connected in a field, and `connected_order_2` is then the same at k = 0. Each `_energy` is the
# joint cumulant with the energy, which gives the derivative by beta (not of a glass in a field).
_COMMON = (
    *("energy", "energy_variance", "energy_variance_energy"),
    *("magnetization", "magnetization_variance"),
    *("abs_magnetization", "abs_magnetization_variance", "magnetization_2", "magnetization_4"),
    *(name + end for name in ("order", "order_2", "order_4", "mode") for end in ("", "_energy")),
)
# A gap is what two replicas have over the others that began otherwise. Its mean is zero.
GAPS = "energy_gap", "order_gap", "sign_gap"


def moment_names(paired: bool) -> tuple[str, ...]:
    """In the order of the sums."""
    if paired:
        return *_COMMON, "connected_order_2", "link_overlap"
    at_zero = "connected_order_2", "connected_order_2_energy"
    return *_COMMON, *at_zero, "order_variance", "order_variance_energy", *GAPS


def moments(
    e: Floats, m: Floats, x: Floats, waves: Floats, link_overlap: Floats | None, has_field: bool
) -> list[Floats]:
    """From the energy and magnetisation of each replica, and the order parameter `x` and its
    `waves`, (axis, 2, ...), of each replica or, with a `link_overlap`, of each pair.
    """
    paired, per_axis = link_overlap is not None, 1 / max(len(waves), 1)
    (mean_e, d_e), (mean_m, d_m), (mean_abs, d_abs) = map(_centred, (e, m, abs(m)))
    found = [mean_e, _variance(d_e), _variance_with(d_e, d_e), mean_m, _variance(d_m), mean_abs]
    found += [_variance(d_abs), _sum(m * m) * 0.25, _sum(m * m * (m * m)) * 0.25]
    power = _sum([0 * x, *(wave * wave * per_axis for axis in waves for wave in axis)])
    of_units = np.array([d_e[a] + d_e[b] for a, b in PAIRS]) if paired else d_e

    def with_energy(values: Floats) -> list[Floats]:
        return [_sum(values) * (1 / len(x)), _sum(values * of_units) * (1 / 3)]

    def connected(values: Floats) -> Floats:
        if paired:
            return np.array([_connected(values), 0 * mean_e])
        centred = _centred(values)[1]
        return np.array([_variance(centred), _variance_with(centred, d_e)])

    found += [*with_energy(abs(x)), *with_energy(x * x), *with_energy(x * x * (x * x))]
    if has_field:
        each = (connected(wave) * per_axis for axis in waves for wave in axis)
        found += list(_sum([np.zeros((2, *mean_e.shape)), *each]))
    else:
        found += with_energy(power)
    if link_overlap is not None:
        return [*found, _connected(x), link_overlap]
    found += list(connected(x)) if has_field else with_energy(x * x)
    order = _centred(abs(x))[1]
    gaps = d_e[0] + d_e[1], order[0] + order[1], x[0] - x[1]
    return [*found, _variance(order), _variance_with(order, d_e), *gaps]


def _sum(terms: Iterable[Floats]) -> Floats:
    return reduce(np.add, terms)


def _centred(values: Floats) -> tuple[Floats, Floats]:
    mean = _sum(values) * 0.25
    return mean, values - mean


def _variance(centred: Floats) -> Floats:
    return _sum(centred * centred) * (1 / 3)


def _variance_with(centred: Floats, other: Floats) -> Floats:
    """Fisher's k-statistic of third order."""
    return _sum(centred * centred * other) * (2 / 3)


def _connected(overlaps: Sequence[Floats] | Floats) -> Floats:
    """The mean of ((s_a - s_b) . (s_c - s_d))^2 / 4, which is the sum of squared covariances."""
    matchings = np.add(overlaps[::2], overlaps[1::2])
    differences = matchings - np.roll(matchings, -1, axis=0)
    return _sum(differences * differences) * (1 / 12)
