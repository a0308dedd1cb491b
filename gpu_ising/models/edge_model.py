"""What lattices and graphs share: fields, disorder, and the order that the edges allow."""

import copy
import dataclasses
from abc import abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpu_ising.checks import whole_number
from gpu_ising.errors import InputError
from gpu_ising.models.blocks import Partition, binding_energies, components, nested_blocks
from gpu_ising.models.colouring import colour_graph
from gpu_ising.models.disorder import Disorder, RandomField
from gpu_ising.models.families import Family
from gpu_ising.models.gauge import Gauge, find_gauge
from gpu_ising.models.model import Model
from gpu_ising.models.stiffness import melting_temperature
from gpu_ising.models.values import (
    Reals,
    collapsed,
    digest,
    finite_product,
    finite_reals,
    read_only,
    summary,
)


def balance_couplings(n_sites: int, edges: NDArray[np.int32], couplings: Reals) -> Gauge | None:
    """Signs that satisfy every coupling, if there are any. A zero coupling asks nothing."""
    if not couplings.all():
        edges, couplings = edges[couplings != 0], couplings[couplings != 0]
    return find_gauge(n_sites, edges, couplings < 0)


class EdgeModel(Model):
    """A model whose answers follow from its edges; subclasses add closed forms.

    `strengths` are the couplings before disorder, as compactly as the subclass can hold
    them, and `fields` is one number or one a site.
    """

    _random_field: RandomField | None = None
    _mean_fields: Reals  # beside a random field, those that it is added to
    _family: Family | None = None

    def __init__(self, strengths: Reals, fields: Reals, disorder: Disorder | None) -> None:
        self._strengths = strengths
        self._fields = fields
        self._disorder = disorder

    def __repr__(self) -> str:
        return f"<Ising model: {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        """Pickles and copies leave out cached values, which bear the names of properties."""
        kind, cached = type(self), (property, cached_property)
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(kind, k, 0), cached)}

    @abstractmethod
    def _structure_digest(self) -> bytes:
        """A digest of which sites are joined, and of how `strengths` map to the edges."""

    def _edge_strengths(self) -> Reals:
        """A new array of each edge's coupling before disorder."""
        return np.full(self.n_edges, self._strengths)

    @cached_property
    def fingerprint(self) -> bytes:
        disorder = dataclasses.astuple(self._disorder) if self._disorder else None
        description = f"{self._structure_digest().hex()} {disorder}"
        if self._family and self._family.is_random:  # equal draws must not share their noise
            description += f" draw {self._family.realisation}"
        return digest(description, self._strengths, self._fields)

    @property
    def structure(self) -> bytes:
        return self._structure_digest()

    def couplings(self) -> Reals:
        couplings = self._edge_strengths()
        if self._disorder:
            couplings *= self._disorder.factors(self.n_edges, 0, self.n_edges)
        return couplings

    def fields(self) -> Reals:
        return np.full(self.n_sites, self._fields)

    @cached_property
    def has_field(self) -> bool:
        return bool(self._fields.any())

    @property
    def uniform_field(self) -> float | None:
        return None if self._fields.ndim else float(self._fields)

    @property
    def disordered(self) -> bool:
        return bool(
            self._disorder or self._random_field or (self._family and self._family.is_random)
        )

    @property
    def mean_sign(self) -> float:
        return self._disorder.mean_sign if self._disorder else 1.0

    @cached_property
    def clean(self) -> "EdgeModel":
        if not (self._disorder or self._random_field):
            return self
        other = copy.copy(self)
        other._disorder = other._random_field = other._family = None
        other._fields = self._mean_fields if self._random_field else self._fields
        return other

    def realisation(self, index: int) -> Model:
        index = whole_number("the realisation", index, least=0)
        if self._family and self._family.is_random:
            return self.member_of(dataclasses.replace(self._family, realisation=index), self)
        return self._drawn(index) if self.disordered else self

    def _drawn(self, index: int) -> "EdgeModel":
        other = copy.copy(self)
        if self._disorder:
            other._disorder = dataclasses.replace(self._disorder, realisation=index)
        if self._random_field:
            other = other.in_field(dataclasses.replace(self._random_field, realisation=index))
        return other

    def varied(self, scale: float = 1.0, field: float = 0.0) -> "EdgeModel":
        if family := self._family:
            changed = {"scale": family.scale * scale, "field": family.field + field}
            return self.member_of(dataclasses.replace(family, **changed))  # type: ignore[arg-type]
        return self._varied(scale, field)

    def _varied(self, scale: float, field: float) -> "EdgeModel":
        other = copy.copy(self)
        if scale != 1:
            other._strengths = finite_product("coupling", self._strengths, scale)
        other._fields = collapsed(finite_reals("field", self.clean._fields + field))
        other._random_field = None
        return other.in_field(self._random_field)

    def in_field(self, draw: RandomField | None) -> Self:
        """The model with this random field, in the place of any other."""
        if draw is None:
            return self
        other = copy.copy(self)
        other._mean_fields = self._mean_fields if self._random_field else self._fields
        other._random_field = draw
        with np.errstate(over="ignore"):
            drawn = other._mean_fields + draw.factors(self.n_sites, 0, self.n_sites)
        other._fields = collapsed(finite_reals("random_field", drawn))
        return other

    @staticmethod
    def member_of(family: Family, first: Model | None = None) -> "EdgeModel":
        """The family's model, which must have the shape of its `first` draw."""
        model = family.call(family.realisation)
        assert isinstance(model, EdgeModel)
        if first and model.shape != first.shape:
            raise InputError(
                f"draws of size {family.size} must have one shape, but realisation "
                f"{family.realisation} has {model.shape} and another {first.shape}"
            )
        if family.realisation and model.disordered and not family.uses_rng:
            model = model._drawn(family.realisation)
        model = copy.copy(model)
        model._family = family
        return model

    def settings(self) -> dict[str, Any]:
        fields = self._mean_fields if self._random_field else self._fields
        settings = {"coupling": summary(self._strengths), "field": summary(fields)}
        for key, draw in ("disorder", self._disorder), ("random_field", self._random_field):
            if draw:
                settings[key] = draw.kind
                settings |= {"disorder_seed": draw.seed, "realisation": draw.realisation}
        return settings | (self._family.settings() if self._family else {})

    def colouring(self) -> NDArray[np.int32]:
        return read_only(self._colouring)

    @cached_property
    def _colouring(self) -> NDArray[np.int32]:
        return colour_graph(self.n_sites, self.edges())

    @property
    def in_pieces(self) -> bool:
        if not self._strengths.any():
            return self.n_sites > 1
        return (self._diluted or not self._known_connected) and bool(self._pieces.any())

    @property
    def _diluted(self) -> bool:
        return bool(self._disorder and self._disorder.dilutes)

    def pieces(self) -> Partition:
        return read_only(self._pieces) if self.in_pieces else super().pieces()

    @cached_property
    def blocks(self) -> list[Partition]:
        if not self._strengths.any() or (self.statistically_uniform and not self.in_pieces):
            return []
        edges = self.edges()
        return nested_blocks(self.n_sites, edges, self._binding(edges)) if len(edges) else []

    def melting_temperature(self, least: float) -> float:
        if least not in self._melting:
            couplings = self.couplings()
            self._melting[least] = melting_temperature(self.n_sites, self.edges(), couplings, least)
        return self._melting[least]

    @cached_property
    def _melting(self) -> dict[float, float]:
        return {}

    @cached_property
    def _pieces(self) -> Partition:
        if not self._strengths.any():
            return np.arange(self.n_sites, dtype=np.int32)
        return components(self.n_sites, self.edges()[self.couplings() != 0])

    @property
    def _known_connected(self) -> bool:
        """True if the model is seen to be in one piece without building every edge."""
        return False

    def _binding(self, edges: NDArray[np.int32]) -> Reals:
        """How strongly each edge holds its two sites together."""
        return binding_energies(self.n_sites, edges, self.couplings())

    @cached_property
    def _balance(self) -> Gauge | None:
        # Dilution leaves pieces, each of which could take either sign: they keep the whole's.
        if self._diluted and self.clean._balance is not None:
            return self.clean._balance
        return balance_couplings(self.n_sites, self.edges(), self.couplings())

    @cached_property
    def _ferromagnetic(self) -> bool:
        """Whether no coupling is negative."""
        if self._disorder is None or self._diluted:
            return self.n_edges == 0 or bool(self._strengths.min() >= 0)
        return not self._known_unbalanced and bool((self.couplings() >= 0).all())

    @property
    def _known_unbalanced(self) -> bool:
        """True if the couplings are seen to be frustrated without building every edge."""
        return False

    @property
    def staggered(self) -> bool:
        return not (self._ferromagnetic or self._known_unbalanced or self._balance is None)

    @property
    def balanced(self) -> bool:
        return self._ferromagnetic or self.staggered

    @cached_property
    def frustrated(self) -> bool:
        if not self.balanced:
            return True
        if not self.has_field:
            return False
        if self._fields.ndim == 0:
            return not self._ferromagnetic
        return bool((self.ordered_spins() * self._fields < 0).any())

    def order_pattern(self) -> NDArray[np.int8]:
        if self.staggered and self._balance is not None:
            return self._balance.signs.copy()
        return np.ones(self.n_sites, dtype=np.int8)

    def ordered_spins(self) -> NDArray[np.int8]:
        """The order pattern, with each piece turned along its net field."""
        spins = self.order_pattern()
        if not self.has_field:
            return spins
        if not self.staggered and (self._fields.min() >= 0 or self._fields.max() <= 0):
            return -spins if self._fields.min() < 0 else spins
        pull = self._fields * spins
        if not self.in_pieces:
            return -spins if pull.sum() < 0 else spins
        return np.where(np.bincount(self._pieces, pull)[self._pieces] < 0, -spins, spins)
