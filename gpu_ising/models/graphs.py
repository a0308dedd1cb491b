"""Ising models from edges, matrices, QUBOs, networkx graphs and dimod models."""

import logging
import sys
from collections.abc import Collection, ItemsView, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.checks import one_of, shown, whole_number
from gpu_ising.errors import InputError
from gpu_ising.models import naming
from gpu_ising.models.graph_model import Fields, Graph, node_fields, sum_of_fields
from gpu_ising.models.labels import distinct, label_array, name_of, positions
from gpu_ising.models.matrix_sources import is_sparse, matrix_terms, qubo_terms
from gpu_ising.models.network_sources import dimod_terms, networkx_terms
from gpu_ising.models.numbering import Nodes
from gpu_ising.models.row_sources import as_mapping, row_terms
from gpu_ising.models.terms import Terms, summed_pairs, translate
from gpu_ising.models.values import MAX_INDEXED_SITES, finite_number, finite_reals
from gpu_ising.names import CONVENTIONS, Convention


def graph(
    source: Any,
    couplings: ArrayLike | None = None,
    fields: Fields | None = None,
    *,
    n_nodes: int | None = None,
    labels: Collection[Any] | None = None,
    weight: naming.Pick = naming.AUTO,
    node_field: naming.Pick = naming.AUTO,
    convention: Convention | None = None,
    disorder: str | None = None,
    random_field: str | None = None,
    disorder_seed: int = 0,
) -> Graph:
    """The Ising model H = -sum J s s' - sum h s on any graph.

    Parameters
    ----------
    source
        Rows (u, v) or (u, v, J), where every row is an edge, repeats too; a DataFrame of them;
        a dict {(u, v): J}; a symmetric or triangular SciPy sparse matrix with a zero diagonal;
        an undirected networkx graph; or a dimod BinaryQuadraticModel, which keeps its energies.
    couplings
        One number, which multiplies any weights, or one an edge for an unweighted source.
    fields
        h: one number, one a node, or a mapping from label to h. It adds to the source's.
    n_nodes, labels
        The number of nodes, or the name of each. With either, or with a field for each
        node, whole numbers in the rows count from 0; else the nodes are those that the rows and
        a mapping of fields name.
    weight, node_field
        The column or attribute that holds the weights, and the node attribute that holds the
        fields; None for none. By default they are told by their names, as in graph files.
    convention
        What the weights w and fields v mean: 'physics' (J = w, h = v; the default), 'dimod'
        (J = -w, h = -v) or 'maxcut' (J = -w).
    disorder, random_field, disorder_seed
        As for `lattice`.
    """
    convention = _convention(convention)
    names = None if labels is None else distinct(label_array(labels))
    n_nodes = None if n_nodes is None else whole_number("n_nodes", n_nodes, 1)
    named = as_mapping(fields)
    listed = finite_reals("fields", 0.0 if fields is None or named is not None else fields)
    # The index of a Series may be left over from a filter, so it declares no nodes.
    declared = [] if named is None or hasattr(fields, "index") else list(named)
    nodes = Nodes(n_nodes, names, len(listed) if listed.ndim == 1 else 0, declared)
    terms = _source_terms(source, nodes, weight, node_field, convention)
    if terms.either_sign and not (convention or terms.vartype):
        raise InputError(
            f"the name {terms.either_sign!r} comes with either sign: set convention to 'physics' "
            "(J = w) or 'dimod' (J = -w), pass a dimod model itself, or use from_qubo"
        )
    if n_nodes not in (None, terms.n_nodes):
        raise InputError(f"the graph has {terms.n_nodes} nodes, but n_nodes gives {n_nodes}")
    terms, scale = _with_couplings(_labelled(terms, names), couplings)
    model = _with_fields(terms, listed if named is None else fields, convention, scale)
    return model.replace(disorder=disorder, random_field=random_field, disorder_seed=disorder_seed)


def from_matrix(
    matrix: Any,
    fields: Fields | None = None,
    *,
    labels: Collection[Any] | None = None,
    diagonal: str | None = None,
    convention: Convention | None = None,
) -> Graph:
    """The model H = -sum_{i<j} J_ij s_i s_j - sum h_i s_i from a matrix of couplings.

    Parameters
    ----------
    matrix
        An array, nested lists, a SciPy sparse matrix, or a DataFrame, whose names become the
        labels. It is triangular, or symmetric up to rounding; each pair counts once.
    fields, labels, convention
        As for `graph`.
    diagonal
        What to do with a diagonal that is not zero: take it as 'fields', or 'ignore' it.
    """
    names = None if labels is None else distinct(label_array(labels))
    terms = _labelled(matrix_terms(matrix, diagonal), names)
    return _with_fields(terms, 0.0 if fields is None else fields, _convention(convention), 1.0)


def from_qubo(
    qubo: Any, offset: float = 0.0, *, sense: str = "min", labels: Collection[Any] | None = None
) -> Graph:
    """The model of the objective x^T Q x + offset, where x = 1 is spin +1 and x = 0 is spin -1.

    Parameters
    ----------
    qubo
        A dict {(u, v): Q}, or a square matrix as for `from_matrix`. Both (u, v) and (v, u)
        count, and (u, u) is the linear term.
    offset
        The constant term.
    sense
        'min' or 'max': whether low temperatures favour small or large values.
    labels
        The name of each variable.
    """
    if isinstance(sense, str) and sense.lower()[3:] in ("imise", "imize"):
        sense = sense[:3]
    sense = one_of("sense", sense, ("min", "max"))
    names = None if labels is None else distinct(label_array(labels))
    if _is_dimod(qubo):
        raise InputError("from_qubo takes a dict or a matrix; pass a dimod model to graph")
    if isinstance(qubo, tuple) and qubo and isinstance(qubo[0], Mapping):
        raise InputError("pass a QUBO and its offset apart: from_qubo(*pair)")
    mapping = None if is_sparse(qubo) else as_mapping(qubo)
    terms = qubo_terms(qubo) if mapping is None else _qubo_dict_terms(mapping, names)
    terms = replace(_labelled(terms, names), offset=finite_number("the offset", offset))
    return from_terms(terms, "dimod" if sense == "min" else "physics")


def from_terms(terms: Terms, convention: str | None = None) -> Graph:
    """The model of a source's terms. For BINARY ones, the convention 'physics' maximises."""
    _check_count(terms.n_nodes)
    edges = np.array(terms.edges, dtype=np.int32, order="C")
    loops = np.flatnonzero(edges[:, 0] == edges[:, 1])
    if loops.size:
        node = name_of(edges[loops[0], 0], terms.labels)
        raise InputError(
            f"edge {loops[0]} joins node {node} to itself; remove it, "
            "pass its weight in fields if it is one, or use from_qubo for a QUBO"
        )
    source = translate(terms, convention)
    stated = terms.vartype or terms.offset or convention not in (None, "physics")
    kept = source if stated else None
    model = Graph(terms.n_nodes, edges, source.couplings, source.fields, terms.labels, None, kept)
    model._from_matrix = terms.from_matrix
    return model


def _convention(convention: str | None) -> Convention | None:
    return None if convention is None else one_of("convention", convention, CONVENTIONS)


def _check_count(n_nodes: int) -> None:
    if not 1 <= n_nodes <= MAX_INDEXED_SITES:
        raise InputError(f"a graph needs 1 to {MAX_INDEXED_SITES:,} nodes, not {n_nodes:,}")


def _is_dimod(source: Any) -> bool:
    return any(kind.__module__.startswith("dimod.") for kind in type(source).__mro__)


def _source_terms(
    source: Any, nodes: Nodes, weight: naming.Pick, node_field: naming.Pick, convention: str | None
) -> Terms:
    # An object can only come from a library that is already imported.
    networkx, dimod = sys.modules.get("networkx"), sys.modules.get("dimod")
    if networkx and isinstance(source, networkx.Graph):
        return networkx_terms(source, weight, node_field)
    if naming.is_name(node_field):
        raise InputError("node_field names an attribute of a networkx graph's nodes; use fields")
    is_model = dimod and isinstance(source, dimod.BinaryQuadraticModel)
    if is_model or is_sparse(source):
        if weight != naming.AUTO:
            raise InputError("weight picks a column or attribute, but this source has none")
        return dimod_terms(source) if is_model else matrix_terms(source)
    if dimod and _is_dimod(source):
        if not isinstance(source, dimod.views.quadratic.Quadratic | ItemsView):
            raise InputError(
                f"a dimod {type(source).__name__} is no Ising model; pass a BinaryQuadraticModel"
            )
        view = getattr(source, "_mapping", source)
        if getattr(getattr(view, "_model", None), "vartype", None) is dimod.BINARY:
            raise InputError("these are the biases of a BINARY model; pass the model itself")
        if convention is None:
            logging.getLogger(__name__).warning(
                "Took dimod's biases as J, whose sign is the opposite. For dimod's energies, "
                "pass the model itself; to keep J, set convention='physics'."
            )
    terms = row_terms(source, nodes, weight)
    if convention != "dimod" and (mapping := as_mapping(source)) is not None:
        _refuse_both_directions(mapping)
    elif convention != "dimod" and _is_listed_both_ways(terms):
        logging.getLogger(__name__).warning(
            "Each edge is listed both as (u, v) and as (v, u), so its coupling counts twice. "
            "Keep one of the two to count it once."
        )
    return terms


def _is_listed_both_ways(terms: Terms) -> bool:
    """As by the nonzero entries of a symmetric matrix."""
    rising = terms.edges[:, 0] < terms.edges[:, 1]
    if not 0 < 2 * np.count_nonzero(rising) == len(rising):
        return False
    weights = 1.0 if terms.weights is None else terms.weights
    return not summed_pairs(terms.edges, np.where(rising, weights, -weights))[1].any()


def _refuse_both_directions(couplings: Mapping[Any, Any]) -> None:
    if not isinstance(next(iter(couplings.values()), None), Mapping):
        pairs = set(couplings)  # dimod's view holds a pair once, but finds it either way round
        for u, v in couplings:
            if u != v and (v, u) in pairs:
                raise InputError(
                    f"the dict has both {shown((u, v))} and {shown((v, u))}, which may be one "
                    "coupling or two: keep one, or pass rows (u, v, J), which add up"
                )


def _qubo_dict_terms(qubo: Mapping[Any, Any], labels: NDArray[Any] | None) -> Terms:
    rows = row_terms(qubo, Nodes(labels=labels))
    if rows.weights is None:
        raise InputError("the values of a QUBO's dict must be numbers")
    pairs, sums = summed_pairs(rows.edges, rows.weights)
    linear, own = np.zeros(rows.n_nodes), pairs[:, 0] == pairs[:, 1]
    linear[pairs[own, 0]] = sums[own]
    return Terms(rows.n_nodes, pairs[~own], sums[~own], rows.labels, linear, "BINARY")


def _labelled(terms: Terms, labels: NDArray[Any] | None) -> Terms:
    if labels is None:
        return terms
    if len(labels) != terms.n_nodes:
        raise InputError(f"the graph has {terms.n_nodes} nodes, but there are {len(labels)} labels")
    own = [] if terms.labels is None else terms.labels.tolist()
    if own != list(range(len(own))) and set(own) == set(labels.tolist()):
        # The source's own names in another order: each node keeps its name, and moves.
        place = positions("the nodes", own, labels)
        fields = None if terms.fields is None else terms.fields[np.argsort(place)]
        terms = replace(terms, edges=place[terms.edges], fields=fields)
    return replace(terms, labels=labels)


def _with_couplings(terms: Terms, couplings: ArrayLike | None) -> tuple[Terms, float]:
    """The terms with any couplings that were given one an edge, and the factor of them all."""
    if couplings is None:
        return terms, 1.0
    if isinstance(couplings, Mapping) or getattr(getattr(couplings, "index", 0), "nlevels", 1) > 1:
        raise InputError(
            "a dict or Series of couplings by pair is itself the source: graph(J, fields=h)"
        )
    given = finite_reals("couplings", couplings)
    if not given.ndim:
        return terms, float(given)
    if terms.weights is not None:
        raise InputError("the edges have weights, so couplings must be one number to scale by")
    if given.shape != (len(terms.edges),):
        raise InputError(
            f"couplings must be one number or one an edge ({len(terms.edges)}), "
            f"not shape {given.shape}"
        )
    return replace(terms, weights=given), 1.0


def _with_fields(terms: Terms, fields: Any, convention: str | None, scale: float) -> Graph:
    """Fields follow the convention. They complete bare weights, and change a whole problem."""
    _check_count(terms.n_nodes)
    given = node_fields(fields, terms.n_nodes, terms.labels)
    if terms.vartype:
        added = -given if convention == "dimod" else given
        return from_terms(terms, convention).replace(scale=scale, field=added)
    total = given if terms.fields is None else sum_of_fields(given, terms.fields)
    model = from_terms(replace(terms, fields=total), convention)
    return model if scale == 1 else model.replace(scale=scale)
