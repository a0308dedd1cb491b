"""Couplings and fields in fixed point, and the probabilities that follow from them.

cuda_kernels/bernoulli.cuh computes the same probabilities.
"""

import math
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gpu_ising.engines.engine import Floats, Integers

Rule = Literal["glauber", "metropolis", "bond"]

FINE_BITS = 31
# The sum of |weight| at a site stays below 2^61, and so that of the coarse parts fits 32 bits.
_LOAD_BITS = 61
_CERTAIN = 2**48
_LN_2 = 0.6931471805599453
# At this rate one unit of energy makes every probability 0 or 1.
_SATURATING_RATE = 64
_FIRST_TRIED, _LONG_RUN = 16, 8
_EXACT = Context(prec=40, traps=[])


class EdgeEnds:
    """Edges whose values are often summed at their sites. A run with one end is summed first."""

    def __init__(self, edges: NDArray[np.integer]) -> None:
        self._ends = []
        for end in edges.T.astype(np.intp, order="C"):
            starts = np.flatnonzero(np.diff(end, prepend=-1))
            has_runs = 0 < _LONG_RUN * len(starts) <= len(end)
            self._ends.append((end[starts], starts) if has_runs else (end, None))

    def add(self, values: Floats, sums: Floats) -> None:
        for sites, starts in self._ends:
            np.add.at(sums, sites, values if starts is None else np.add.reduceat(values, starts))


def _scaled(values: Floats, exponent: int, out: Floats | None = None) -> Floats:
    """Times 2^exponent. A product is quicker, where that power is a double."""
    if abs(exponent) < 1000:
        return np.multiply(values, 2.0**exponent, out=out)
    return np.ldexp(values, exponent, out=out)


@dataclass(frozen=True)
class EnergyUnit:
    """The energy of a weight of 1: `base` * 2^`exponent`."""

    base: float
    exponent: int

    @classmethod
    def fit(
        cls, edges: NDArray[np.integer] | EdgeEnds, couplings: Floats, fields: Floats, pair: float
    ) -> "EnergyUnit":
        """The finest unit that cannot overflow. `pair` couples every two sites besides."""
        every = np.concatenate([couplings, fields, [pair] * bool(pair)], dtype=np.float64)
        if (largest := float(np.abs(every, out=every).max(initial=0))) == 0:
            return cls(1.0, 0)
        # Multiples of the smallest value, such as +-0.3, then need no fine part.
        least = float(every.min() or every.min(initial=largest, where=every > 0))
        parts = every[:_FIRST_TRIED], every  # a few are enough to tell of most real values
        whole = largest < least * 2**30 and not any((own / least % 1).any() for own in parts)
        base, top = 2 * math.frexp(least)[0] if whole else 1.0, math.frexp(largest)[1]
        sizes = _scaled(every, -top, every)
        load = sizes[len(couplings) :][: len(fields)] + math.ldexp(abs(pair), -top) * len(fields)
        if isinstance(edges, EdgeEnds):
            edges.add(sizes[: len(couplings)], load)
        else:
            for end in edges.T:
                load += np.bincount(end, sizes[: len(couplings)], len(fields))
        return cls(base, top + math.frexp(load.max() / base)[1] - _LOAD_BITS)

    def weights(self, energies: Floats) -> Integers:
        """The nearest whole numbers of units."""
        scaled = _scaled(energies, -self.exponent)
        if self.base != 1:
            scaled /= self.base
        weights: Integers = np.rint(scaled, out=scaled).astype(np.int64)
        return weights

    @property
    def factors(self) -> tuple[float, float, float]:
        """Doubles whose product is the unit, which may itself be too small for one."""
        half = self.exponent // 2
        return self.base, 2.0**half, 2.0 ** (self.exponent - half)

    def rates(self, betas: Floats) -> Floats:
        """2 beta / ln 2 for one unit, so that a Boltzmann factor is 2^-(rate * local field)."""
        fraction, exponent = np.frexp(betas)
        scaled = np.ldexp(
            fraction * (2 * self.base / _LN_2),
            np.minimum(np.maximum(exponent + self.exponent, -900), 16),
        )
        rates: Floats = np.minimum(scaled, _SATURATING_RATE)
        return rates


def split(weights: Integers) -> tuple[Integers, Integers]:
    """The coarse and fine parts: weight = coarse * 2^31 + fine, with |fine| at most 2^30."""
    coarse = (weights + 2 ** (FINE_BITS - 1)) >> FINE_BITS
    return coarse, weights - (coarse << FINE_BITS)


def probabilities(rule: Rule, rates: Floats, local_fields: Integers) -> Integers:
    """Of a Bernoulli draw, in units of 2^-48, by IEEE operations that all platforms round alike.

    With x = rate * local field it is 1 / (1 + 2^-x), 7/8 min(1, 2^x) or max(0, 1 - 2^-x).
    """
    x = np.minimum(rates * np.abs(local_fields), 60)
    whole = np.floor(x)
    exponent, series = (whole - x) * _LN_2, np.ones_like(x)
    for k in range(16, 0, -1):
        series *= exponent * (1 / k)
        series += 1
    decay = np.ldexp(series, -whole.astype(np.int32))
    scaled = decay / (1 + decay) if rule == "glauber" else decay * (1 if rule == "bond" else 0.875)
    probability = (scaled * _CERTAIN + 0.5).astype(np.int64)
    if rule == "metropolis":
        return np.where(local_fields < 0, probability, _CERTAIN // 8 * 7)
    return np.where(
        local_fields < 0, probability if rule == "glauber" else 0, _CERTAIN - probability
    )


def gap_powers(rates: Floats, pair_weight: int, sites: int) -> NDArray[np.uint64]:
    """(1 - p)^(2^k) in units of 2^-64, (chain, k), for the complete graph's bond probability p."""
    rows = [_powers(rate, abs(pair_weight), sites.bit_length()) for rate in rates.tolist()]
    return np.array(rows, np.uint64)


@lru_cache(maxsize=4096)
def _powers(rate: float, weight: int, digits: int) -> tuple[int, ...]:
    exponent = _EXACT.multiply(_EXACT.multiply(Decimal(rate), -weight), _EXACT.ln(2))
    powers = (_EXACT.exp(max(_EXACT.multiply(exponent, 2**k), Decimal(-99))) for k in range(digits))
    return tuple(min(round(Fraction(power) * 2**64), 2**64 - 1) for power in powers)
