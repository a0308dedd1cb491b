"""Chains that go on while their model or their clamp is replaced, as in a learning loop.

What follows from the model is made anew from the present one, except the moves. So no result
depends on the models that came before, other than through the spins.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.checks import check_count
from gpu_ising.engines.engine import Engine, Floats, Indices
from gpu_ising.engines.general.chains import GeneralEngine
from gpu_ising.engines.general.changing import ChangingLayout
from gpu_ising.engines.pairs import ProductSums
from gpu_ising.engines.select import engine_class
from gpu_ising.errors import InputError, cuda_errors
from gpu_ising.models import Model
from gpu_ising.models.energy_scale import check_energy_scale
from gpu_ising.models.model import require_model
from gpu_ising.samplers import changes
from gpu_ising.samplers.chain_table import Member, nearest
from gpu_ising.samplers.chains import MarkovChains
from gpu_ising.samplers.ladder import build_ladder
from gpu_ising.samplers.resources import require_memory

# A sum, a mean, and the two sites of a pair while they are listed.
_BYTES_PER_MEAN, _BYTES_PER_PAIR = 16, 40


class Means(NamedTuple):
    """Over the replicas: of s, (temperature, *model.shape), and of s s', (temperature, pair)."""

    spins: Floats
    products: Floats


class ChangingChains(MarkovChains):
    """What `Sampler` needs to take another model or clamp, and to give the means to learn by."""

    _first_model: Model
    # Whether the user left the moves to `auto`.
    _is_auto = False

    @cuda_errors()
    def means(self, steps: int = 0, *, pairs: ArrayLike | None = None) -> Means:
        """The means over the replicas of each spin, and of s s' on each of `model.edges()`.

        With `steps`, the chains advance, and the spins after each step count instead of the present
        ones. `pairs` are rows of two site numbers, to be measured in place of the edges.
        """
        steps, model = check_count("steps", steps, least=0), self.model
        listed = None if pairs is None else changes.as_pairs(pairs, model)
        chains = self._table.shown.reshape(-1, self.replicas)
        count = model.n_sites + (model.n_edges if listed is None else len(listed))
        needed = count * (_BYTES_PER_MEAN * len(chains) + _BYTES_PER_PAIR)
        require_memory(self.backend, needed + 2 * chains.size * model.n_sites, f"{count:,} means")
        products = self._on_edges if listed is None else ProductSums(self._engine, listed)
        sums = self.backend.xp.zeros((len(chains), count), np.int64)
        for _ in range(max(steps, 1)):
            if steps:
                self.step()
            products.add(chains, sums)
        means = self.backend.to_host(sums) / (self.replicas * max(steps, 1))
        return Means(means[:, : model.n_sites].reshape(-1, *model.shape), means[:, model.n_sites :])

    @cached_property
    def _on_edges(self) -> ProductSums:
        return ProductSums(self._engine, self.model.edges())

    @cuda_errors()
    def _change_model(self, model: Model) -> None:
        changes.check_same_nodes(self.model, require_model(model))
        same_edges = changes.lists_same_edges(self.model, model)
        first = vars(self).setdefault("_first_model", self.model)
        if not same_edges:
            changes.check_same_pairs(first, model)
        check_energy_scale(model)
        for move in self.method.step:
            if move.check:
                move.check(model)
        self._change(model, self._clamp, True, same_edges)

    @cuda_errors()
    def _change_clamp(self, given: changes.GivenClamp) -> None:
        clamp = None
        if given is not None:
            if self._device.is_on_gpu(given, "clamp") and self.backend.xp is np:
                given = self._device.to_host(given)
            chains = len(self._table.betas), self.replicas
            clamp = changes.as_clamp(self.backend, given, chains, self.model)
            if self._swaps and not (clamp == clamp[:1]).all():
                raise InputError(
                    "tempering swaps a replica's spins between its temperatures, so they need one "
                    "clamp; to clamp each by itself, use algorithm='glauber'"
                )
            clamp = clamp[:1] if self._swaps else clamp
        if (clamp is None) != (self._clamp is None):
            self._change(self.model, clamp, self._changing)
        self._clamp = clamp
        self._hold()

    def _change(self, model: Model, clamp: Array, changing: bool, same_edges: bool = True) -> None:
        """Go on from the present spins. Whatever is refused is so before anything has changed."""
        if len(self._members) > 1 or self._scales or self.spec.wrapping:
            raise InputError("the chains of a sweep can take no other model and no clamp")
        table, engine, clamped = self._table, self._engine, clamp is not None
        method = self.spec.method
        method = changes.clamped_method(method, self._is_auto) if clamped else method
        kind = engine_class(model, method.moves, self.backend, clamped)
        ladder, is_new = table.ladder, model is not self.model
        if self._swaps and is_new:
            ladder = build_ladder(model, table.betas, self.spec.ladder)
        same_rungs = ladder is table.ladder or (
            np.array_equal(ladder.betas, table.ladder.betas) and ladder[1:] == table.ladder[1:]
        )
        fits = type(engine) is kind and (engine.moves, engine.changing) == (method.moves, changing)
        if len(ladder.betas) > len(table.ladder.betas):
            self._require_memory(len(ladder.betas), model, method, clamped)
        keeps = fits and same_edges and (not is_new or engine.change_model(model))
        if not keeps:
            self._require_memory(len(ladder.betas), model, method, clamped)
            if changing and issubclass(kind, GeneralEngine):
                needed = ChangingLayout.memory_needed(model)
                require_memory(Backend(), needed, f"replacing the couplings of {model.name}")

        if not same_rungs:
            engine.take(table.chains_of(nearest(table.ladder.betas, ladder.betas)))
        if not clamped:
            engine.clamp(None, table.shown)
        if not keeps:
            self._engine: Engine = kind(model, method.moves, self.backend)
            self._engine.changing = changing
            vars(self).pop("_on_edges", None)
        if is_new or not keeps:
            vars(self).pop("_measures", None)
        vars(self).update(model=model, method=method)
        same_keys, swaps = same_rungs and changing == self._changing, self._swaps
        self._members, self._clamp, self._changing = [Member(self.spec, model)], clamp, changing
        if same_keys:
            self._assign_engine()
        else:
            self._assign(table.member_of, table.temperatures, table.betas, ladder)
        if len(self._table) == len(table):
            self._swaps = swaps
        if not keeps:
            self._engine.set_packed_spins(engine.packed_spins())
        if not (keeps and same_rungs):
            self._hold()


def means_over(sampler: ChangingChains, chains: Indices) -> Floats:
    """The means of s and then of s s' on the edges, over each row of a sampler's chains."""
    backend, products = sampler.backend, sampler._on_edges
    sums = backend.xp.zeros((len(chains), products.count), np.int64)
    products.add(sampler._table.shown[chains], sums)
    return np.asarray(backend.to_host(sums) / chains.shape[1])
