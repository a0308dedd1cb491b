"""The overlap q_i = s_i s'_i of two replicas in space: its longest modes, and its link overlap.

In a field q_i has a mean, and the connected susceptibility takes four replicas. With
A = q12 + q34, B = q13 + q24 and C = q14 + q23, the difference A - B is the transform of
(s1 - s4)(s2 - s3), so that chi(k) / N = <|A - B|^2 + |B - C|^2 + |C - A|^2> / 12.
"""

from functools import reduce

import numpy as np

from gpu_ising.engines.engine import Engine, Floats, Indices, Integers, Trail
from gpu_ising.engines.projections import Projection, longest_waves, power

_UNIT = 2.0**29
# The pairs of four replicas, (term, pairing, 2): the two terms of each of A, B and C.
_PAIRINGS = np.array([[(0, 1), (0, 2), (0, 3)], [(2, 3), (1, 3), (1, 2)]])


class OverlapProjection(Projection):
    """Replica r is measured with the next or, if `connected`, with the next three."""

    TOTALS = "overlap_mode", "connected_overlap", "link_overlap"

    def __init__(self, engine: Engine, axes: tuple[int, ...], connected: bool) -> None:
        model, self._axes, self._connected = engine.model, len(axes), connected
        rows = [*[np.ones(model.n_sites)] * connected, *longest_waves(model, axes)]
        edges = model.edges()[model.couplings() != 0]
        self._n_edges = len(edges)
        super().__init__(engine, rows, _UNIT, edges)

    def totals(self, trail: Trail, chains: Indices) -> dict[str, Floats]:
        groups = np.stack([np.roll(chains, -shift, axis=1).ravel() for shift in range(4)], axis=1)
        pairs, following = groups[:, :2], np.arange(chains.size)
        if self._connected:
            # Among four replicas, all have one group of four, and there are only six pairs.
            fours, four_of = np.unique(np.sort(groups), axis=0, return_inverse=True)
            wanted = np.concatenate([np.sort(pairs), fours[:, _PAIRINGS].reshape(-1, 2)])
            pairs, places = np.unique(wanted, axis=0, return_inverse=True)
            following, terms = places[: chains.size], places[chains.size :].reshape(-1, 2, 3)
        sums = self._sums(trail, pairs)
        differing, broken = sums[:-1], sums[-1]
        found = {"link_overlap": (1 - broken * (2 / max(self._n_edges, 1)))[following]}

        # A row at a time, so that the temporaries stay in the cache.
        unit = (2 / self._scale) ** 2
        if self._connected:
            powers = (_of_differences(row[terms].sum(axis=1)) for row in differing)
            found["connected_overlap"] = (next(powers) * (unit / 12))[four_of]
            if self._axes:
                found["overlap_mode"] = (reduce(np.add, powers) * (unit / 12 / self._axes))[four_of]
        elif self._axes:
            waves = (
                row - whole / 2 for row, whole in zip(differing, self._whole_sums, strict=True)
            )
            found["overlap_mode"] = power(waves) * (unit / self._axes)
        return found


def _of_differences(pairings: Integers) -> Floats:
    """|A - B|^2 + |B - C|^2 + |C - A|^2, from sums (group, pairing, step)."""
    a, b, c = pairings.swapaxes(0, 1)
    return power(np.subtract(*two, dtype=np.float64) for two in ((a, b), (b, c), (c, a)))
