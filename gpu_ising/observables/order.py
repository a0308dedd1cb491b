"""The choice of a model's order parameter, and the observable of one that has no name of its own.

That is the length of the vector of sum p s / N over orthogonal patterns p of mean square 1. With a
single pattern, the series keeps its sign.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from gpu_ising.models import Model
from gpu_ising.models.graph_model import Diluted
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.observables.magnetization import MAGNETIZATION
from gpu_ising.observables.observable import (
    Floats,
    Observable,
    Quantity,
    Role,
    binder_cumulant,
    mean,
    susceptibility,
)
from gpu_ising.observables.overlap import OVERLAP
from gpu_ising.observables.staggered import STAGGERED

ORDER = Observable(
    "order",
    r"\psi",
    Role.ORDER,
    rank=42,
    measure="order",
    applies=lambda model, replicas: False,  # unless an `OrderParameter` names it
    estimates=(
        Quantity("order", mean, "order", r"order parameter $\langle|\psi|\rangle$"),
        Quantity(
            "order_susceptibility",
            susceptibility,
            "order suscept.",
            r"susceptibility $\chi_\psi$",
            logarithmic=True,
        ),
        Quantity("order_binder", binder_cumulant, "order Binder", r"Binder cumulant $U_\psi$"),
    ),
)

OrderName = Literal["magnetization", "staggered", "overlap", "order"]
_OBSERVABLES = dict(magnetization=MAGNETIZATION, staggered=STAGGERED, overlap=OVERLAP, order=ORDER)  # noqa: C408
# A random field whose mean is within so many standard errors of zero favours neither sign.
_BY_CHANCE = 5


@dataclass(frozen=True)
class OrderParameter:
    """What the tables, the Binder cumulant, xi and the scaling follow."""

    name: OrderName
    description: str = ""
    # The cells along each axis after which the order repeats, where that is known.
    periods: tuple[int, ...] = ()
    # From this beta on, the model is known to sit in its ground state's phase. If there is one,
    # nothing glassy stands in the way, and chains need no tempering.
    ordered_beta: float | None = None
    # Whether the overlap is recorded too, to show chains that are stuck.
    guarded: bool = False
    # Why this size has not the order of its lattice.
    misfit: str = ""
    # Patterns that repeat to fill the model, in place of its `order_pattern`; bytes, for equality.
    tile: bytes = b""
    tile_shape: tuple[int, ...] = (1,)

    def of_patterns(self, patterns: Floats) -> Self:
        """The same with patterns of the shape (component, *sides)."""
        return replace(self, tile=patterns.tobytes(), tile_shape=patterns.shape)

    @property
    def components(self) -> int:
        return self.tile_shape[0]

    def patterns(self, model: Model) -> Floats:
        """Their values on a model's sites, (component, site)."""
        if not self.tile:
            own = model.order_pattern() if self.name == "staggered" else np.ones(model.n_sites)
            return own[None].astype(np.float64)
        if isinstance(model, Diluted):
            return self.patterns(model.whole)[:, model.sites]
        tile = np.frombuffer(self.tile).reshape(self.tile_shape)
        for axis, side in enumerate(model.shape, start=1):
            tile = tile.take(np.arange(side), axis, mode="wrap")
        return tile.reshape(len(tile), -1)

    def among(self, own: list[Observable], model: Model, replicas: int) -> list[Observable]:
        """What is measured, given those that apply to the model by themselves."""
        chosen = {MAGNETIZATION, _OBSERVABLES[self.name], *[OVERLAP] * self.guarded}
        if replicas == 1:
            chosen.discard(OVERLAP)
        if self.has_length(model) and not (model.disordered and model.has_field):
            chosen.add(FOURIER_MODE)
        others = {one for one in own if one not in (STAGGERED, OVERLAP, FOURIER_MODE)}
        return sorted(others | chosen, key=lambda one: (one.rank, one.series))

    def has_length(self, model: Model) -> bool:
        """Whether its longest mode gives xi. With disorder and a field that takes the connected
        one, which only batches of realisations measure.
        """
        return self.name != "overlap" and bool(model.like_axes) and not self.feels_field(model)

    def is_totalled(self, model: Model, with_mode: bool) -> bool:
        """Whether the engines' own totals are those of this order."""
        own_pattern = self.name == "staggered" or not model.staggered
        return not self.tile and (not with_mode or (own_pattern and bool(model.fourier_axes)))

    def feels_field(self, model: Model) -> bool:
        """Whether a field favours one of the ordered states, and so leaves no transition."""
        if not model.has_field:
            return False
        uniform = model.uniform_field is not None
        if self.name == "overlap" or (uniform and self.name == "magnetization"):
            return True
        if uniform and not self.tile:
            return False
        if uniform:  # the patterns of a lattice's own orders have no mean over whole periods
            return bool(
                abs(np.frombuffer(self.tile).reshape(self.components, -1).mean(1)).max() > 1e-6
            )
        if not model.disordered:
            return True
        if model.clean is not model:
            return self.feels_field(model.clean)
        pulls = self.patterns(model) * model.fields()
        return bool(
            (abs(pulls.mean(1)) * math.sqrt(model.n_sites) > _BY_CHANCE * pulls.std(1)).any()
        )
