"""What the general engine's kernels and their reference share: spins in slots, and observables."""

from abc import abstractmethod
from collections.abc import Hashable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.backends.bits import unpack_bits
from gpu_ising.backends.stream import Purpose, Stream, Words
from gpu_ising.engines.engine import (
    Engine,
    Floats,
    Integers,
    Measurements,
    Moves,
    as_signs,
)
from gpu_ising.engines.fourier_modes import fourier_mode
from gpu_ising.engines.general.changing import ChangingLayout
from gpu_ising.engines.general.jump_tables import JumpTables
from gpu_ising.engines.general.layout import SlotLayout, is_complete, listed_edges, sweeps_by_colour
from gpu_ising.engines.subgraphs.select import reducer_class
from gpu_ising.engines.weights import FINE_BITS, gap_powers
from gpu_ising.models import Model

# The totals that come before those of the Fourier modes.
COUNTS = 4
_SITES_PER_DRAW = 128
# Over the models of a batch: the sites and edges of their tables, which then take under 100 MB, and
# the sites of their chains. So many fill a GPU, and wide groups of one model do better from there.
_MOST_SHARED_ENTRIES, _FILLING_SITES = 2**21, 2**23


class EngineOnGraph(Engine):
    """Draws that are addressed by the model's own sites and edges, however the spins are stored."""

    _keys: Words
    _betas: Floats

    @classmethod
    def batch_key(cls, model: Model, moves: Moves, jumps: bool) -> Hashable:
        """The edges, what spins are compared with, and the shape of a jump."""
        pattern = model.order_pattern().tobytes() if model.staggered else None
        shape = JumpTables(model).shared if jumps else None
        return model.structure, model.fourier_axes, pattern, shape

    @classmethod
    def most_models(cls, model: Model, chains: int) -> int:
        tables = _MOST_SHARED_ENTRIES // (model.n_sites + listed_edges(model))
        return min(tables, _FILLING_SITES // (chains * model.n_sites))

    def open_bonds(self, step: int) -> tuple[Array, Array | None]:
        reducer, edges = reducer_class(self.backend)(self.model, self.backend), self.model.n_edges
        reducer.assign(self._keys, self._betas)
        bonds = reducer.open_bonds(step, self.spins())
        return bonds[:, :edges], bonds[:, edges:] if self.model.has_field else None

    def _fair_bits(self, chains: NDArray[np.bool_]) -> Array:
        """The random start of the marked chains, as bytes (chain, site)."""
        xp, sites = self._xp, self.model.n_sites
        stream = Stream(self._keys[chains, None], 0, Purpose.START)
        words = np.stack(stream.draw(np.arange(-(-sites // _SITES_PER_DRAW))), axis=-1)
        return unpack_bits(xp, xp.asarray(words.reshape(len(words), -1)), sites)


class GeneralEngine(EngineOnGraph):
    """A chain's spins are a row of `layout.pitch` bytes on the device: one a slot, 1 for up."""

    # Under Wolff, each chain's flips in a step.
    flips: Array = None
    # The cached properties that follow from the couplings and fields.
    _OF_THE_WEIGHTS: tuple[str, ...] = "_jump_tables", "_pattern"

    def __init__(self, model: Model, moves: Moves, backend: Backend) -> None:
        super().__init__(model, moves, backend)
        self._complete = is_complete(model)
        self._total_count = COUNTS + 2 * len(model.fourier_axes)

    @classmethod
    def batch_key(cls, model: Model, moves: Moves, jumps: bool) -> Hashable:
        """Models share their slots, and each has its own tables."""
        # Wolff's pilot runs from the first model's ordered start.
        start = model.ordered_spins().tobytes() if moves.cluster == "wolff" else None
        return super().batch_key(model, moves, jumps), is_complete(model), start

    @cached_property
    def layouts(self) -> list[SlotLayout]:
        """That of each of the `models`. Only their edges and units differ."""
        kind = ChangingLayout if self.changing and not self._complete else SlotLayout
        return [kind(one, sweeps_by_colour(one, self.moves)) for one in self.models]

    @property
    def layout(self) -> SlotLayout:
        return self.layouts[0]

    def assign(self, keys: Words, betas: Floats) -> None:
        runs = [(self.layouts[index], chains) for index, chains in self.runs]
        self._keys, self._betas = keys.copy(), betas.copy()
        self._rates = np.concatenate([own.unit.rates(betas[chains]) for own, chains in runs])
        self._units = np.transpose(self.per_chain([own.unit.factors for own in self.layouts]))
        self._pair_weights = self.per_chain([own.pair_weight for own in self.layouts])
        self._powers = np.zeros((len(keys), 1), np.uint64)
        if self._complete and self.moves.cluster:
            self._powers = np.concatenate(
                [
                    gap_powers(self._rates[chains], own.pair_weight, own.sites)
                    for own, chains in runs
                ]
            )
        self._prepare()
        if self.moves.cluster == "wolff":
            self.flips = self._pilot(self._ordered_start())

    def change_model(self, model: Model) -> bool:
        if is_complete(model) or not isinstance(self.layout, ChangingLayout):
            return False
        self.layout.weigh(model)
        self.model, self._total_count = model, COUNTS + 2 * len(model.fourier_axes)
        for name in self._OF_THE_WEIGHTS:
            vars(self).pop(name, None)
        return True

    def start(self, random: NDArray[np.bool_]) -> None:
        xp, sites = self._xp, self.model.n_sites
        rows = self._ordered_start()
        if random.any():
            rows[xp.asarray(np.flatnonzero(random)), 1 : sites + 1] = self._fair_bits(random)
        self._set_rows(rows)

    def spins(self) -> Array:
        by_site = self._rows().take(self._slot_of_site, axis=1)
        return as_signs(by_site).reshape(-1, *self.model.shape)

    def set_spins(self, spins: Array) -> None:
        self._set_rows(self._in_slots(spins))

    @abstractmethod
    def _prepare(self) -> None:
        """Get ready for the chains that were just assigned."""

    @abstractmethod
    def _pilot(self, spins: Array) -> Array:
        """Each chain's Wolff flips in a step, from throw-away chains that start at `spins`."""

    @abstractmethod
    def _rows(self) -> Array:
        """The spins, (chain, slot), which the caller must not change."""

    @abstractmethod
    def _set_rows(self, rows: Array) -> None:
        """Take over such an array."""

    @cached_property
    def _jump_tables(self) -> list[JumpTables]:
        return [JumpTables(one, self.layout.slot_of_site) for one in self.models]

    @cached_property
    def _slot_of_site(self) -> Array:
        return self._xp.asarray(self.layout.slot_of_site)

    @cached_property
    def _pattern(self) -> Array | None:
        return self._in_slots(self.model.order_pattern()[None]) if self.model.staggered else None

    def _ordered_start(self) -> Array:
        return self._xp.tile(self._in_slots(self.model.ordered_spins()[None]), (len(self._keys), 1))

    def _in_slots(self, spins: Array) -> Array:
        slots = self._xp.zeros((len(spins), self.layout.pitch), np.uint8)
        slots[:, 0] = 1
        slots[:, self._slot_of_site] = self._xp.asarray(spins).reshape(len(spins), -1) > 0
        return slots

    def _observables(self, sums: Integers) -> Measurements:
        """What the totals of cuda_kernels/general/measure.cuh say; `energy_of` there is a twin."""
        sites, (base, first, second) = self.layout.sites, self._units
        coarse, fine, up, astray = sums[..., :COUNTS].transpose(2, 0, 1)
        total_spin = 2 * up - (sites + 2)
        weight = coarse * -(2.0**FINE_BITS) - fine
        if self._complete:
            weight -= (total_spin * total_spin - sites) * (self._pair_weights / 2)
        magnetization = total_spin / sites
        order = magnetization if self._pattern is None else (sites - 2 * astray) / sites
        mode = None
        if self.model.fourier_axes:
            mode = fourier_mode(self.model, sums[..., COUNTS:].reshape(*sums.shape[:2], -1, 2))
        return Measurements(weight / sites * base * first * second, magnetization, order, mode)
