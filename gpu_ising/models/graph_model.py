"""The Ising model on a list of edges."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.checks import shown
from gpu_ising.errors import InputError
from gpu_ising.models.disorder import Disorder, RandomField, disorder_from_options
from gpu_ising.models.edge_model import EdgeModel
from gpu_ising.models.gauge import Gauge
from gpu_ising.models.labels import positions
from gpu_ising.models.row_sources import as_mapping
from gpu_ising.models.terms import Objective
from gpu_ising.models.values import (
    Reals,
    collapsed,
    digest,
    each_finite,
    finite_number,
    finite_product,
    finite_reals,
    read_only,
    site_fields,
)

Fields = ArrayLike | Mapping[Any, float]


class Graph(EdgeModel):
    """A model given by a list of edges. Build one with `graph`, which checks the input."""

    _from_matrix = False

    def __init__(
        self,
        n_nodes: int,
        edges: NDArray[np.int32],
        strengths: Reals,
        fields: Reals,
        labels: NDArray[Any] | None,
        disorder: Disorder | None,
        objective: Objective | None = None,
    ) -> None:
        super().__init__(collapsed(strengths) if len(edges) else np.array(1.0), fields, disorder)
        self._n_nodes = n_nodes
        self._edges = edges
        self._labels = labels
        self._objective = objective
        # The changes since the source was read: the factor of its couplings, and further fields.
        self._scale = 1.0
        self._added = np.array(0.0)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._n_nodes,)

    @property
    def n_edges(self) -> int:
        return len(self._edges)

    @property
    def size(self) -> int:
        return self._n_nodes

    @property
    def name(self) -> str:
        return f"graph of {self._n_nodes} nodes and {self.n_edges} edges"

    @property
    def labels(self) -> NDArray[Any] | None:
        return None if self._labels is None else read_only(self._labels)

    @property
    def is_from_matrix(self) -> bool:
        """Whether its source had an entry for every pair, of which the zeros became no edges."""
        return self._from_matrix

    def edges(self) -> NDArray[np.int32]:
        return read_only(self._edges)

    def settings(self) -> dict[str, Any]:
        return {"n_nodes": self._n_nodes, "n_edges": self.n_edges, **super().settings()}

    def with_couplings(
        self, couplings: ArrayLike | None = None, fields: Fields | None = None
    ) -> "Graph":
        """The model with these J and h on the same nodes and edges, which are not checked again.

        `couplings` is one number or one for each of `edges()`, and `fields` is as for `graph`.
        What is left out stays. The new model has no disorder and no objective of a source.
        """
        strengths = self.couplings() if couplings is None else finite_reals("couplings", couplings)
        if strengths.shape not in ((), (self.n_edges,)):
            raise InputError(
                f"couplings must be one number or one an edge ({self.n_edges}), "
                f"not shape {strengths.shape}"
            )
        own = self._fields if fields is None else node_fields(fields, self._n_nodes, self._labels)
        other = Graph(self._n_nodes, self._edges, strengths, own, self._labels, None)
        other._from_matrix = self._from_matrix
        if "_colouring" in vars(self):
            other._colouring = self._colouring
        return other

    def replace(
        self,
        *,
        scale: float = 1.0,
        field: Fields = 0.0,
        disorder: str | None = None,
        random_field: str | None = None,
        disorder_seed: int = 0,
    ) -> "Graph":
        """This graph with couplings times `scale`, `field` added, and new disorder.

        The fields that come from a QUBO's weights are scaled too, so that -1 maximises it.
        `field` is one number, one a node, or a mapping from label to h. Without `disorder` or
        `random_field`, the graph keeps the one that it has.
        """
        scale, source = finite_number("coupling", scale), self._objective
        strengths = self._strengths
        if scale != 1:
            strengths = finite_product("couplings", strengths, scale)
        more = node_fields(field, self._n_nodes, self._labels)
        added = self._added if source is None else sum_of_fields(self._added, more)
        if source is not None and source.binary:
            own = finite_product("fields", source.fields, self._scale * scale)
            fields = sum_of_fields(own, added)
        else:
            fields = sum_of_fields(self.clean._fields, more)
        draw, field_draw = disorder_from_options(disorder, random_field, disorder_seed)
        other = Graph(self._n_nodes, self._edges, strengths, fields, self._labels, None, source)
        other._scale, other._added = self._scale * scale, added
        other._from_matrix = self._from_matrix
        changed = disordered(other, draw or self._disorder, field_draw or self._random_field)
        assert isinstance(changed, Graph)
        return changed

    def _varied(self, scale: float, field: float) -> EdgeModel:
        return self.replace(scale=scale, field=field)

    @property
    def sense(self) -> str:
        if (source := self._objective) is None:
            return "min"
        return "max" if source.factor * (self._scale if source.scales_whole else 1) < 0 else "min"

    @property
    def has_other_signs(self) -> bool:
        """Whether the source's linear terms are not the h of H: it is dimod's, or a QUBO."""
        source = self._objective
        return source is not None and (source.binary or source.convention == "dimod")

    @property
    def objective_name(self) -> str | None:
        if (source := self._objective) is None or not self._follows(source):
            return None
        if source.binary:
            return "QUBO value"
        return {"maxcut": "cut", "dimod": "objective"}.get(source.convention)

    @property
    def offset(self) -> float:
        return self._objective.offset if self._objective else 0.0

    def objective(self, spins: ArrayLike) -> Any:
        if (source := self._objective) is None:
            return super().objective(spins)
        as_read = Graph(self._n_nodes, self._edges, source.couplings, source.fields, None, None)
        return source.factor * as_read.objective(spins) + source.offset

    def objective_of_energy(self, energy: Any) -> Any:
        energy = super().objective_of_energy(energy)
        if (source := self._objective) is None:
            return energy
        if not self._follows(source):
            raise InputError(
                "a field, disorder or scale has changed this model, so that its energy no longer "
                "fixes the source's objective; pass the spins to objective()"
            )
        return source.factor / self._scale * energy + source.offset

    def _follows(self, source: Objective) -> bool:
        """Whether H still fixes the source's objective."""
        scaled_apart = self._scale != 1 and not source.scales_whole
        return not (scaled_apart or not self._scale or self._added.any() or self.disordered)

    def _structure_digest(self) -> bytes:
        return digest(f"graph {self._n_nodes}", self._edges)


def _places_of_least(values: Reals, count: int) -> NDArray[np.intp]:
    """In rising order, and without a sort. Of equal values, the first count as less."""
    last = np.partition(values, count - 1)[count - 1]
    chosen = values < last
    chosen[np.flatnonzero(values == last)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


class Diluted(Graph):
    """A model with a fixed number of its sites kept at random. The spins are those of these alone.

    `sites` holds their numbers in the `whole` model.
    """

    whole: EdgeModel
    sites: NDArray[np.intp]

    def __init__(self, whole: EdgeModel, draw: Disorder) -> None:
        edges, count = whole.edges(), round(draw.parameter * whole.n_sites)
        if not count:
            raise InputError(f"`disorder` {draw.kind} keeps none of {whole.n_sites:,} sites")
        sites = _places_of_least(draw.factors(whole.n_sites, 0, whole.n_sites), count)
        places = np.full(whole.n_sites, -1, np.int32)
        places[sites] = np.arange(count)
        ends = places.take(edges)
        kept = np.flatnonzero(np.minimum(*ends.T) >= 0)
        fields = collapsed(whole.fields()[sites])
        labels = None if whole.labels is None else whole.labels[sites]
        super().__init__(count, ends.take(kept, 0), whole.couplings()[kept], fields, labels, None)
        vars(self).update(whole=whole, sites=read_only(sites))
        self._vacancies = draw

    @property
    def size(self) -> int:
        return self.whole.size

    @property
    def name(self) -> str:
        return self.whole.name

    @property
    def disordered(self) -> bool:
        return True

    @property
    def clean(self) -> EdgeModel:
        return self.whole

    @property
    def like_axes(self) -> tuple[int, ...]:
        return self.whole.like_axes

    def positions(self) -> Reals:
        return self.whole.positions()[self.sites]

    def settings(self) -> dict[str, Any]:
        own, draw = super().settings(), self._vacancies
        drawn = {"disorder": draw.kind, "disorder_seed": draw.seed, "realisation": draw.realisation}
        more = {key: own[key] for key in ("random_field", "family") if key in own}
        return self.whole.settings() | more | drawn

    def replace(self, **changes: Any) -> Graph:
        raise InputError("change the whole model, and dilute it after that")

    def shrunk(self, sites: int) -> EdgeModel:
        if (whole := self.whole.shrunk(sites)) is self.whole:
            return self
        assert isinstance(whole, EdgeModel)
        return disordered(whole, self._vacancies, self._random_field)

    def _varied(self, scale: float, field: float) -> EdgeModel:
        return disordered(self.whole.varied(scale, field), self._vacancies, self._random_field)

    def _drawn(self, index: int) -> EdgeModel:
        field = self._random_field and replace(self._random_field, realisation=index)
        return disordered(self.whole, replace(self._vacancies, realisation=index), field)

    def _structure_digest(self) -> bytes:
        return digest(f"{super()._structure_digest().hex()} {astuple(self._vacancies)}")

    @cached_property
    def _balance(self) -> Gauge | None:
        if (gauge := self.whole._balance) is None:
            return super()._balance
        signs = gauge.signs[self.sites]
        return Gauge(self._pieces, signs * signs[0])


def disordered(model: EdgeModel, draw: Disorder | None, field: RandomField | None) -> EdgeModel:
    """A model that has just been built, with these draws."""
    if draw and draw.name == "site":
        return Diluted(model, draw).in_field(field)
    model._disorder = draw
    return model.in_field(field)


def node_fields(fields: Any, n_nodes: int, labels: NDArray[Any] | None) -> Reals:
    """Checked fields, from one number, one a node, or a mapping from label to h."""
    named = as_mapping(fields)
    # The index 0 to n - 1 of a Series counts the sites, unless those are their names.
    counts = named is None and hasattr(fields, "to_dict")
    if counts and labels is not None and set(labels.tolist()) == set(range(n_nodes)):
        named = dict(enumerate(fields)) if fields.shape == (n_nodes,) else None
    if named is None:
        return site_fields("fields", fields, (n_nodes,), n_nodes)
    what = "the entries of the fields' index" if hasattr(fields, "index") else "the fields"
    nodes = positions(what, named, np.arange(n_nodes) if labels is None else labels)
    values = np.zeros(n_nodes)
    keys = list(named)
    values[nodes] = each_finite(list(named.values()), lambda k: f"the field of {shown(keys[k])}")
    return collapsed(values)


def sum_of_fields(first: Reals, second: Reals) -> Reals:
    with np.errstate(over="ignore"):
        return collapsed(finite_reals("fields", first + second))
