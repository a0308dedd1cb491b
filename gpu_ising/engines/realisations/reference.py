"""The NumPy twin of cuda_kernels/realisations/, on spins (realisation, rung, replica, place)."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.stream import Purpose, Stream
from gpu_ising.engines.components import least_sites
from gpu_ising.engines.engine import Floats, Integers
from gpu_ising.engines.realisations.engine import (
    STRATA,
    SWEEPS,
    RealisationEngine,
    State,
    cell_shift,
    levels,
)
from gpu_ising.engines.realisations.layout import FINE_DIGITS, WAVE_UNIT
from gpu_ising.engines.realisations.moments import PAIRS, REPLICAS, moments
from gpu_ising.engines.variates import exponential_variate

Flags = NDArray[np.bool_]

_VOTERS = 63


class RealisationReference(RealisationEngine):
    """A spin is True if it is up. Vacancies and the ghost are down."""

    def restore(self, state: State, next_step: int) -> None:
        layout = self.layout
        self._kept = {name: values.copy() for name, values in state.items() if name != "spins"}
        spins = np.unpackbits(state["spins"], -1, layout.ghost + 1, "little").view(bool)
        self._spins = spins[..., [*layout.sites, layout.ghost]] & self._present[:, None, None]

    def state(self) -> State:
        spins = np.packbits(self._spins[..., self.layout.places], -1, "little")
        return {"spins": spins} | {name: values.copy() for name, values in self._kept.items()}

    def sums(self) -> Floats:
        return self._kept["sums"].copy()

    def tallies(self) -> Integers:
        return self._kept["tallies"].copy()

    def clear_sums(self) -> None:
        self._kept["sums"][..., :-1] = self._kept["histograms"][...] = 0

    @cached_property
    def _present(self) -> Flags:
        return np.pad(self._draws.present, ((0, 0), (0, 1)))

    @property
    def _weights(self) -> Integers:
        return self._draws.weights[:, None, None]

    def _step(self, step: int, seed_bound: int, measures: bool) -> None:
        self._swap(step)
        if self.clustered:
            first = step % 3 * 2
            for unit in (first, first + 1) if self.layout.paired else range(REPLICAS):
                self._flip_clusters(step, unit, seed_bound)
        for substep in range(SWEEPS):
            self._sweep(Stream(self.keys[:, None], step, Purpose.GLAUBER, substep))
        if measures:
            self._measure()

    def _differences(self, values: Flags, edges: slice | Integers = slice(None)) -> Flags:
        first, second = self.layout.ends[edges].T
        return values[..., first] ^ values[..., second]

    def _energies(self) -> Integers:
        return np.asarray(
            np.where(self._differences(self._spins), self._weights, -self._weights).sum(-1)
        )

    def _swap(self, step: int) -> None:
        energies, rungs = self._energies(), len(self.betas)
        headings, tallies = self._kept["headings"], self._kept["tallies"]
        for colder in range(step % 2 + 1, rungs, 2):
            pair = slice(colder - 1, colder + 1)
            stream = Stream(self.keys[colder], step, Purpose.SWAPS)
            cost = (energies[:, colder - 1] - energies[:, colder]) // 2 * self.gaps[colder]
            accepted = cost <= exponential_variate(stream, np.arange(REPLICAS))
            tallies[:, colder, 0] += accepted
            for values, where in (
                (self._spins, accepted[:, None, :, None]),
                (headings, accepted[:, None]),
            ):
                values[:, pair] = np.where(where, values[:, pair][:, ::-1], values[:, pair])
        hot = np.s_[:, : self.hot_end + 1]
        tallies[:, :, 1][hot] += headings[hot] == 2
        headings[:, -1] = 2 * (headings[:, -1] > 0)
        headings[hot] = 1

    @cached_property
    def _edges_by_colour(self) -> list[tuple[Integers, Integers]]:
        """The edges at each colour's sites, and the site of each within its colour."""
        ends, found = self.layout.ends, []
        for begin, end in pairwise(self.layout.colour_starts.tolist()):
            edges, sides = np.nonzero((begin <= ends) & (ends < end))
            found.append((edges, ends[edges, sides] - begin))
        return found

    def _sweep(self, stream: Stream) -> None:
        random = np.stack(stream.draw(np.arange(self.layout.ghost)), axis=1)
        allowed = levels(random >> 1, self.level_scales[:, None, None])
        colours = pairwise(self.layout.colour_starts.tolist())
        for (begin, end), (edges, sites) in zip(colours, self._edges_by_colour, strict=True):
            own, weights = np.s_[..., begin:end], self._weights[..., edges]
            held = np.where(self._differences(self._spins, edges), -weights, weights)
            half_cost = np.zeros((end - begin, *held.shape[:-1]), np.int64)
            np.add.at(half_cost, sites, np.moveaxis(held, -1, 0))
            flips = (np.moveaxis(half_cost, 0, -1) <= allowed[own]) & (random[own] & 7 != 0)
            self._spins[own] ^= flips & self._present[:, None, None][own]

    def _flip_clusters(self, step: int, unit: int, seed_bound: int) -> None:
        layout, spins, weights = self.layout, self._spins, self._draws.weights[:, None]
        may_flip = self._present[:, None]
        if layout.paired:
            replicas = list(PAIRS[unit])
            opposite = spins[:, :, replicas[0]] ^ spins[:, :, replicas[1]]
            bonds = ~self._differences(opposite) & (weights != 0)
            bonds[..., layout.n_links :] = False
            may_flip = opposite if layout.model.has_field else may_flip
        else:
            replicas, stream = [unit], Stream(self.keys[:, None], step, Purpose.BONDS, unit)
            strata = (self.numbers % STRATA << 30).astype(np.uint32)[:, None, None]
            random = stream.draw(np.arange(len(layout.ends)))[0] ^ strata
            held = np.where(self._differences(spins[:, :, unit]), -weights, weights)
            bonds = held > levels(random >> 1, self.level_scales[:, None])
        labels = least_sites(layout.ends, bonds.reshape(-1, len(layout.ends)), layout.ghost + 1)
        random = Stream(self.keys[:, None], step, Purpose.FLIPS, unit).draw(
            np.arange(layout.ghost + 1)
        )[0]
        pattern, site = np.nonzero(((random < seed_bound) & may_flip).reshape(labels.shape))
        is_sown = np.zeros(labels.shape, bool)
        is_sown[pattern, labels[pattern, site]] = True
        members = np.take_along_axis(is_sown, labels, 1).reshape(*spins.shape[:2], -1)
        voters = np.arange(_VOTERS) * layout.ghost // _VOTERS if layout.paired else [layout.ghost]
        inverted = members[..., voters].mean(axis=-1, keepdims=True) > 0.5
        flips = ((members ^ inverted) & may_flip)[:, -self.clustered :, None]
        spins[:, -self.clustered :, replicas] ^= flips

    def _measure(self) -> None:
        layout, kept, n_sites = self.layout, self._kept, self.layout.model.n_sites
        per_site, spins = 1 / n_sites, np.moveaxis(self._spins, 2, 0)
        e = np.moveaxis(self._energies(), 2, 0) * (per_site / 2**FINE_DIGITS)
        signals, link_overlap = spins, None
        if layout.paired:
            signals = np.array([spins[a] ^ spins[b] for a, b in PAIRS])
            linked = self._draws.weights[:, None, : layout.n_links] != 0
            differing = self._differences(signals, slice(layout.n_links)) & linked
            link_overlap = 1 - differing.sum(axis=(0, -1)) / (3 * np.maximum(linked.sum(-1), 1))
            for cells in signals.sum(axis=-1) >> cell_shift(n_sites):
                kept["histograms"] += cells[..., None] == np.arange(self.cells)
        signs = (self._present[:, None] - 2 * signals.astype(np.int64))[..., :-1]
        x = signs @ layout.pattern.astype(np.int64) * per_site
        waves = np.einsum("awp,urtp->awurt", layout.waves, signs) * (per_site / WAVE_UNIT)
        m = 2 * spins.sum(axis=-1) * per_site - 1
        found = moments(e, m, x, waves, link_overlap, layout.model.has_field)
        kept["sums"][..., :-1] += np.stack(found, axis=-1)
        kept["sums"][..., -1] = np.minimum(kept["sums"][..., -1], e.min(axis=0))
