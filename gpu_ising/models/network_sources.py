"""networkx graphs and dimod models as terms. Neither library is imported for it."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.checks import shown
from gpu_ising.errors import InputError
from gpu_ising.models import naming
from gpu_ising.models.labels import label_array
from gpu_ising.models.terms import Terms, summed_pairs
from gpu_ising.models.values import Reals, each_finite, finite_number, finite_reals


def networkx_terms(network: Any, weight: naming.Pick, node_field: naming.Pick) -> Terms:
    """An undirected graph, with its weights on the edges and its fields on the nodes."""
    if network.is_directed():
        raise InputError("the graph is directed, but couplings are not; pass its to_undirected()")
    nodes = list(network)
    if set(nodes) == set(range(len(nodes))):
        nodes.sort()
    return attribute_terms(network, nodes, label_array(nodes), weight, node_field)


def attribute_terms(
    network: Any,
    nodes: Sequence[Any],
    labels: NDArray[Any],
    weight: naming.Pick,
    node_field: naming.Pick,
) -> Terms:
    """Any networkx graph with its nodes in this order."""
    position = {node: k for k, node in enumerate(nodes)}
    ends: list[Any] = []
    records = []
    for first, second, attributes in network.edges(data=True):
        ends += first, second
        records.append(attributes)
    edges = np.fromiter(map(position.__getitem__, ends), np.int32).reshape(-1, 2)
    # read_graphml leaves a file's default values on the graph.
    on_edges = naming.edge_weights(records, weight, network.graph.get("edge_default"))
    on_nodes = naming.node_fields(
        [network.nodes[node] for node in nodes], node_field, network.graph.get("node_default")
    )
    naming.refuse_on_whole_graph(
        network.graph, None if on_edges else weight, None if on_nodes else node_field
    )
    # dimod.to_networkx_graph sets the vartype on the object; a copy keeps that of the nodes.
    stated = (network.nodes[nodes[0]] if nodes else {}) | network.graph | vars(network)
    vartype = str(stated.get("vartype", "")).upper().removeprefix("VARTYPE.")
    names = [found[0] for found in (on_edges, on_nodes) if found]
    return Terms(
        len(nodes),
        edges,
        attribute_numbers(on_edges, 1, lambda k: f"edge {shown(tuple(ends[2 * k : 2 * k + 2]))}"),
        labels,
        attribute_numbers(on_nodes, 0, lambda k: f"node {shown(nodes[k])}"),
        vartype if vartype in ("SPIN", "BINARY") else None,
        finite_number("the offset", getattr(network, "offset", network.graph.get("offset", 0))),
        next(filter(naming.has_either_sign, names), None),
    )


def attribute_numbers(
    found: tuple[str, Sequence[Any]] | None, missing: float, owner: Callable[[int], str]
) -> Reals | None:
    """An attribute's values as numbers. `owner` names the edge or node that has a bad one."""
    if found is None:
        return None
    name, values = found[0], [missing if value is None else value for value in found[1]]
    return each_finite(values, lambda k: f"{name!r} of {owner(k)}")


def dimod_terms(model: Any, order: list[Any] | None = None) -> Terms:
    """A BinaryQuadraticModel, SPIN or BINARY. Whole numbers are put in rising order.

    With an `order`, the nodes are its variables by number, and have no labels.
    """
    nodes = order or list(model.variables)
    if not order and all(isinstance(node, Integral) for node in nodes):
        nodes.sort()
    linear, (rows, columns, quadratic), offset = model.to_numpy_vectors(variable_order=nodes)
    # The order of the edges enters the random keys, so it must not be dimod's to choose.
    edges, weights = summed_pairs(
        np.stack((rows, columns), axis=1), finite_reals("the quadratic biases", quadratic)
    )
    fields = finite_reals("the linear biases", linear)
    offset = finite_number("the offset", offset)
    labels = None if order else label_array(nodes)
    return Terms(len(nodes), edges, weights, labels, fields, model.vartype.name, offset)
