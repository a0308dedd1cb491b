"""A problem's numbers as its source states them, and their translation into J and h."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.errors import InputError
from gpu_ising.models.values import Reals, collapsed, finite_reals


@dataclass(frozen=True)
class Terms:
    """Edges between nodes 0 to n_nodes - 1, with whatever else their source held.

    A `vartype`, SPIN or BINARY, declares dimod's energy: sum w x x' + sum v x + offset, with the
    `weights` w and the `fields` v. Without one, a convention says what the signs mean.
    """

    n_nodes: int
    edges: NDArray[Any]
    weights: Reals | None = None
    labels: NDArray[Any] | None = None
    fields: Reals | None = None
    vartype: str | None = None
    offset: float = 0.0
    either_sign: str | None = None  # the name of the weights or fields, if that leaves it open
    from_matrix: bool = False


@dataclass(frozen=True)
class Objective:
    """What a source minimises or maximises: factor * H + offset, with H of these J and h."""

    couplings: Reals
    fields: Reals
    factor: float = 1.0
    offset: float = 0.0
    binary: bool = False  # h is made of the same weights as J, so the two scale together
    convention: str = "physics"

    @property
    def scales_whole(self) -> bool:
        """Whether a factor on the couplings is one on all of H."""
        return self.binary or not self.fields.any()


def translate(terms: Terms, convention: str | None) -> Objective:
    """J and h of H = -sum J s s' - sum h s, each one number or an array, and the way back."""
    weights = np.array(1.0) if terms.weights is None else terms.weights
    fields = np.array(0.0) if terms.fields is None else terms.fields
    binary, offset = terms.vartype == "BINARY", terms.offset
    if terms.vartype and convention not in (None, "dimod", "physics" if binary else None):
        raise InputError(
            f"the source declares a {terms.vartype} model with dimod's signs, "
            f"which convention {convention!r} contradicts"
        )
    convention = convention or ("dimod" if terms.vartype else "physics")
    sign = 1.0 if convention == "physics" else -1.0
    factor = 1.0
    with np.errstate(over="ignore", invalid="ignore"):
        if binary:
            weights = np.broadcast_to(weights, len(terms.edges))
            fields = np.broadcast_to(fields, terms.n_nodes)
            factor, offset = -sign, offset + weights.sum() / 4 + fields.sum() / 2
            weights, fields = _binary_to_spin(terms.edges, weights, fields)
        elif convention == "maxcut":
            if fields.any():
                raise InputError("a max-cut problem has no fields")
            # The cut is sum w (1 - s s')/2.
            factor, offset = -0.5, offset + np.broadcast_to(weights, len(terms.edges)).sum() / 2
    couplings = collapsed(finite_reals("couplings", sign * weights))
    fields = collapsed(finite_reals("fields", sign * fields))
    return Objective(couplings, fields, factor, float(offset), binary, convention)


def _binary_to_spin(edges: NDArray[Any], quadratic: Reals, linear: Reals) -> tuple[Reals, Reals]:
    """Put x = (1 + s)/2 into sum Q x x' + sum q x, and drop the constant."""

    def per_node(of_edges: Reals, of_nodes: Reals) -> Reals:
        total = of_nodes / 2
        for end in edges.T:
            total += np.bincount(end, of_edges, len(of_nodes)) / 4
        return total

    biases = per_node(quadratic, linear)
    # Terms that cancel, as in max-cut, must not leave rounding behind as a field.
    biases[np.abs(biases) < 1e-14 * per_node(np.abs(quadratic), np.abs(linear))] = 0
    return quadratic / 4, biases


def summed_pairs(edges: NDArray[Any], weights: Reals) -> tuple[NDArray[np.int64], Reals]:
    """Each pair of nodes once, in rising order, with the sum of its weights."""
    keys = np.minimum(*edges.T).astype(np.int64) << 32 | np.maximum(*edges.T).astype(np.int64)
    keys, pair = np.unique(keys, return_inverse=True)
    sums = np.bincount(pair, weights, len(keys)).astype(np.float64, copy=False)
    return np.stack((keys >> 32, keys & 0xFFFFFFFF), axis=1), sums
