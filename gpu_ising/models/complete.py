"""The complete graph: Curie-Weiss or, with disorder, Sherrington-Kirkpatrick."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.errors import InputError
from gpu_ising.models.disorder import Disorder
from gpu_ising.models.edge_model import EdgeModel
from gpu_ising.models.values import Reals, digest

MAX_LISTED_SITES = 10_000


class Complete(EdgeModel):
    """Every pair of n sites coupled by J/n; with random signs, by J/sqrt(n) times its factor."""

    def __init__(
        self, n_sites: int, strengths: Reals, fields: Reals, disorder: Disorder | None
    ) -> None:
        super().__init__(strengths, fields, disorder)
        self._n_sites = n_sites
        if not self._uniform:
            self._require_listable()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._n_sites,)

    @property
    def n_edges(self) -> int:
        return math.comb(self._n_sites, 2)

    @property
    def size(self) -> int:
        return self._n_sites

    @property
    def name(self) -> str:
        return f"complete {self._n_sites}"

    @property
    def all_to_all_coupling(self) -> float | None:
        return float(self._strengths) / self._n_sites if self._uniform else None

    @property
    def critical_temperature(self) -> float | None:
        if self._uniform and self._strengths > 0 and not self.has_field:
            return float(self._strengths)
        return None

    def edges(self) -> NDArray[np.int32]:
        self._require_listable()
        return np.stack(np.triu_indices(self._n_sites, 1), axis=1, dtype=np.int32)

    def colouring(self) -> NDArray[np.int32]:
        return np.arange(self._n_sites, dtype=np.int32)

    def melting_temperature(self, least: float) -> float:
        return least if self.statistically_uniform else super().melting_temperature(least)

    def shrunk(self, sites: int) -> "Complete":
        if self._n_sites <= sites or self._strengths.ndim or self._fields.ndim:
            return self
        return Complete(sites, self._strengths, self._fields, self._disorder)

    def settings(self) -> dict[str, Any]:
        return {"lattice": "complete", "size": [self._n_sites], **super().settings()}

    @property
    def _uniform(self) -> bool:
        return self._strengths.ndim == 0 and self._disorder is None

    def _require_listable(self) -> None:
        if self._n_sites > MAX_LISTED_SITES:
            raise InputError(
                f"cannot list the {self.n_edges:,} edges of a complete graph of "
                f"{self._n_sites:,} sites; the limit is {MAX_LISTED_SITES:,} sites"
            )

    def _structure_digest(self) -> bytes:
        return digest(f"complete {self._n_sites}")

    def _edge_strengths(self) -> Reals:
        self._require_listable()
        # Either scaling keeps the energy per spin finite as n grows.
        strengths = super()._edge_strengths()
        strengths /= (
            math.sqrt(self._n_sites) if self._disorder and not self._diluted else self._n_sites
        )
        return strengths

    @property
    def _known_unbalanced(self) -> bool:
        return self._uniform and self._n_sites > 2 and bool(self._strengths < 0)

    @property
    def _known_connected(self) -> bool:
        return bool(self._strengths.all())

    @property
    def statistically_uniform(self) -> bool:
        return self._strengths.ndim == 0 and not self._diluted
