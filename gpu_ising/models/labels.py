"""The names of a graph's nodes."""

from collections.abc import Collection, Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.checks import shown
from gpu_ising.errors import InputError
from gpu_ising.models.values import digest


def label_array(labels: Any) -> NDArray[Any]:
    """Labels as a new array of integers, of strings or, if they are neither, of objects."""
    if isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype != object:
        return labels.copy()
    if isinstance(labels, str) or not isinstance(labels, Collection):
        raise InputError(f"labels must be a list with one name a node, not {shown(labels)}")
    objects = np.fromiter(labels, dtype=object, count=len(labels))
    types = set(map(type, objects))
    if all(issubclass(kind, str) for kind in types):
        return objects.astype(np.str_)
    if all(issubclass(kind, Integral) for kind in types):
        return np.array(objects.tolist())
    if not all(issubclass(kind, Hashable) for kind in types):
        raise InputError(f"labels must be hashable, unlike {shown(labels)}")
    return objects


def storable(labels: NDArray[Any]) -> NDArray[Any]:
    """As a file holds them: whole numbers, or else text."""
    return labels if labels.dtype.kind in "iuU" else np.array(list(map(str, labels)))


def labels_setting(labels: NDArray[Any] | None) -> dict[str, str]:
    """For a stored run that answers by label, since a model's fingerprint leaves them out."""
    return {} if labels is None else {"digest of labels": digest("", storable(labels)).hex()}


def name_of(node: Any, labels: NDArray[Any] | None) -> str:
    """The node at this position, for a message."""
    return shown(node if labels is None else labels[node])


def positions(what: str, names: Iterable[Any], labels: NDArray[Any]) -> NDArray[np.int64]:
    """Where each of `names` stands in `labels`."""
    position = {label: index for index, label in enumerate(labels.tolist())}
    try:
        return np.fromiter(map(position.__getitem__, names), dtype=np.int64)
    except KeyError as error:
        raise InputError(f"{what} name {shown(error.args[0])}, which is not a node") from None


def distinct(labels: NDArray[Any]) -> NDArray[Any]:
    """The labels, if no two are the same."""
    if labels.dtype.kind in "iu" and (labels[1:] > labels[:-1]).all():
        return labels  # as from most files, which then need not wait for pandas to load
    import pandas as pd

    repeated = pd.Series(labels, copy=False).duplicated().to_numpy()
    if repeated.any():
        raise InputError(f"the label {shown(labels[repeated.argmax()])} names two nodes")
    return labels
