"""Whether the rows of results are sizes of one model, and which side they scale by."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

_IN_WORDS = {"fingerprint": "edges, couplings or fields", "periodic": "boundaries"}


def unlike(rows: Sequence[xr.Dataset]) -> str:
    """How two of them differ in more than their size; empty if none do."""
    families: list[dict[str, Any]] = [json.loads(row["family"].item()) for row in rows]
    if (film := _film(rows)) is not None:
        for family, sides in zip(families, film, strict=True):
            family["shape"] = (sides // np.gcd.reduce(sides)).tolist()
    for row, family in zip(rows, families, strict=True):
        for key in families[0] | family:
            if families[0].get(key) != family.get(key):
                names = f"{rows[0]['model'].item()} and {row['model'].item()}"
                return f"{names} differ in their {_IN_WORDS.get(key, key)}"
    return ""


def scaling_sides(rows: Sequence[xr.Dataset]) -> list[int]:
    """The L of each: its `size`, or of films the first side that grows."""
    film = _film(rows)
    return [row["size"].item() for row in rows] if film is None else film[:, 0].tolist()


def are_planes(rows: Sequence[xr.Dataset]) -> bool:
    """Whether they are lattices of two dimensions, or films that grow in two."""
    film = _film(rows)
    return (len(rows[0]["sides"].item().split("x")) if film is None else film.shape[1]) == 2


def _film(rows: Sequence[xr.Dataset]) -> NDArray[np.int64] | None:
    """The sides that grow, (row, axis), if two or more do and another does not."""
    listed = [row["sides"].item().split("x") for row in rows]
    if len(set(map(len, listed))) > 1:
        return None
    sides = np.array(listed, np.int64)
    growing = sides[:, np.ptp(sides, axis=0) > 0]
    return growing if 1 < growing.shape[1] < sides.shape[1] else None
