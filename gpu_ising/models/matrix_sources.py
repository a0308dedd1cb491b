"""Dense and sparse matrices, of couplings or of a QUBO, as terms."""

import sys
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.checks import one_of, shown
from gpu_ising.errors import InputError
from gpu_ising.models import naming
from gpu_ising.models.labels import distinct, label_array, name_of
from gpu_ising.models.terms import Terms
from gpu_ising.models.values import Reals, finite_reals, read_only

# Two entries are one number if they agree to six digits, or to what an inversion leaves of the
# largest entry.
_RELATIVE, _OF_LARGEST, _OF_LARGEST_IN_SINGLE = 1e-6, 1e-10, 1e-5
_MOST_REMEMBERED_NODES = 1024
_ENTRIES_OR_ARRAY = (
    "pass entries as a dict {(u, v): w}, to from_qubo or graph, and a matrix as a NumPy array"
)


def is_sparse(source: Any) -> bool:
    # An object can only come from a library that is already imported.
    sparse = sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(source))


def matrix_terms(matrix: Any, diagonal: str | None = None) -> Terms:
    """A symmetric or triangular matrix of weights, in which each pair counts once.

    A diagonal is refused, unless `diagonal` says that it holds "fields", or to "ignore" it.
    """
    diagonal = None if diagonal is None else one_of("diagonal", diagonal, ("fields", "ignore"))
    values, labels = _unlabelled(matrix)
    edges, upper, lower, own = _entries(values)
    if own.any() and diagonal is None:
        node = name_of(np.flatnonzero(own)[0], labels)
        raise InputError(
            f"the matrix has a diagonal entry at node {node}; "
            "use from_matrix with diagonal='fields' or diagonal='ignore', or from_qubo for a QUBO"
        )
    if upper.any() and lower.any():
        dtype = (values if is_sparse(values) else np.asarray(values)).dtype
        if (upper != lower).any() and (unequal := _unequal(upper, lower, own, dtype)).any():
            first = int(unequal.argmax())
            i, j = (name_of(end, labels) for end in edges[first])
            raise InputError(
                f"a coupling matrix must be symmetric or triangular, but entry ({i}, {j}) is "
                f"{upper[first]} and ({j}, {i}) is {lower[first]}"
            )
        weights = upper + (lower - upper) / 2
    else:
        weights = upper + lower
    fields = own if diagonal == "fields" else None
    return Terms(len(own), edges, weights, labels, fields, from_matrix=True)


def qubo_terms(matrix: Any) -> Terms:
    """The QUBO x^T Q x, in which both triangles count."""
    values, labels = _unlabelled(matrix)
    edges, upper, lower, own = _entries(values)
    with np.errstate(over="ignore"):
        weights = upper + lower
    if not weights.all():
        edges, weights = edges[weights != 0], weights[weights != 0]
    return Terms(len(own), edges, weights, labels, own, "BINARY", from_matrix=True)


def could_be_matrix(table: NDArray[Any]) -> bool:
    """Whether rows of edges also read as a square matrix, symmetric or triangular."""
    if table.ndim != 2 or table.shape[0] != table.shape[1]:
        return False
    try:
        _, upper, lower, own = _entries(table)
    except InputError:
        return False
    return not (upper.any() and lower.any() and _unequal(upper, lower, own, table.dtype).any())


def is_two_edges(table: NDArray[Any]) -> bool:
    """Whether a table is two different edges, such as (0, 1) and (1, 2), symmetric by chance."""
    pairs = {frozenset(row) for row in table.tolist()}
    return table.shape == (2, 2) and table.min() >= 0 and [*map(len, pairs)] == [2, 2]


def _unlabelled(matrix: Any) -> tuple[Any, NDArray[Any] | None]:
    """A DataFrame's values, with the columns in the order of the rows, and their names."""
    if not (hasattr(matrix, "columns") and hasattr(matrix, "index")):
        tuples = isinstance(matrix, list) and all(isinstance(row, tuple) for row in matrix)
        if tuples and len(matrix) == 3 and all(map(_is_entry, matrix)):
            raise InputError(f"these rows may be entries (u, v, w); {_ENTRIES_OR_ARRAY}")
        return matrix, None
    rows, columns = matrix.index.tolist(), matrix.columns.tolist()
    if len(columns) == 3 and set(rows) != set(columns) and naming.end_columns([*map(str, columns)]):
        raise InputError(f"the columns {shown(columns)} name entries; {_ENTRIES_OR_ARRAY}")
    if len(rows) + 1 == len(columns) and list(map(str, matrix.iloc[:, 0])) == list(
        map(str, columns[1:])
    ):
        matrix = matrix.set_index(columns[0])  # the rows' names, as read_csv leaves them
        rows, columns = matrix.index.tolist(), columns[1:]
    if len(rows) != len(columns):
        return matrix.to_numpy(), None
    counting = list(range(len(rows)))
    # read_csv gives the same names as numbers down the side and as text along the top.
    column_of = {str(name): k for k, name in enumerate(columns)}
    if len(column_of) == len(rows) and set(column_of) == set(map(str, rows)):
        labels = None if rows == counting else label_array(rows)
        return matrix.to_numpy()[:, [column_of[str(name)] for name in rows]], labels
    as_by_r = rows == [k + 1 for k in counting] and not any(map(str.isdigit, column_of))
    if as_by_r or counting in (rows, columns):
        names = columns if as_by_r or rows == counting else rows
        return matrix.to_numpy(), distinct(label_array(names))
    stray = next((name for name in rows if str(name) not in column_of), None)
    cause = "a name is repeated" if stray is None else f"no column is named {shown(stray)}"
    raise InputError(f"a matrix's rows and columns must name the same nodes, but {cause}")


def _is_entry(row: tuple[Any, ...]) -> bool:
    return len(row) == 3 and all(isinstance(end, Integral) and int(end) >= 0 for end in row[:2])


def _entries(matrix: Any) -> tuple[NDArray[np.int32], Reals, Reals, Reals]:
    """The pairs i < j with an entry, in rising order; entries (i, j) and (j, i); the diagonal."""
    what = "the matrix's entries"
    if not is_sparse(matrix):
        if np.ma.is_masked(matrix):
            raise InputError("the matrix has masked entries; pass its filled(0)")
        matrix = finite_reals(what, matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a matrix must be square, not of shape {matrix.shape}")
    if isinstance(matrix, np.ndarray):
        if len(matrix) <= _MOST_REMEMBERED_NODES:
            edges, above, below = _remembered_places((matrix != 0).tobytes(), len(matrix))
            return edges, matrix.take(above), matrix.take(below), matrix.diagonal().copy()
        present = _pairs_present(matrix != 0)
        edges = np.stack(np.nonzero(present), axis=1, dtype=np.int32)
        return edges, matrix[present], matrix.T[present], matrix.diagonal().copy()

    from scipy import sparse

    matrix = sparse.csr_array(matrix, copy=True)
    matrix.data = finite_reals(what, matrix.data)
    matrix.sum_duplicates()
    # As real and imaginary parts, the two triangles share one list of pairs.
    both = sparse.triu(matrix, 1, format="csr") + 1j * sparse.triu(matrix.T, 1, format="csr")
    both.sort_indices()
    pairs = both.tocoo()
    edges = np.stack((pairs.row, pairs.col), axis=1, dtype=np.int32)
    return edges, pairs.data.real, pairs.data.imag, matrix.diagonal()


def _pairs_present(entries: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.triu(entries | entries.T, 1)


@lru_cache(maxsize=1)
def _remembered_places(entries: bytes, nodes: int) -> tuple[NDArray[Any], ...]:
    """The pairs, and the places of their two entries. A learning loop asks for the same again."""
    rows, columns = np.nonzero(_pairs_present(np.frombuffer(entries, bool).reshape(nodes, nodes)))
    edges = np.stack((rows, columns), axis=1, dtype=np.int32)
    return read_only(edges), rows * nodes + columns, columns * nodes + rows


def _unequal(upper: Reals, lower: Reals, own: Reals, dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Where the two triangles differ by more than rounding."""
    if dtype.kind in "biu":
        return np.not_equal(upper, lower)
    size = np.maximum(np.abs(upper), np.abs(lower))
    share = _OF_LARGEST_IN_SINGLE if dtype.kind == "f" and dtype.itemsize < 8 else _OF_LARGEST
    allowed = _RELATIVE * size + share * max(size.max(), np.abs(own).max())
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(upper - lower) > allowed)
