"""The Edwards-Anderson overlap q = sum s s' / N of two replicas: a spin glass's order parameter."""

from functools import partial

import numpy as np

from gpu_ising.models import Model
from gpu_ising.observables.observable import (
    Averages,
    Floats,
    Observable,
    Quantity,
    Role,
    binder_cumulant,
    mean,
)
from gpu_ising.observables.staggered import has_staggered_order


def _applies(model: Model, replicas: int) -> bool:
    glassy = model.frustrated or model.disordered
    return glassy and replicas > 1 and not has_staggered_order(model, replicas)


def _glass_susceptibility(q: Averages) -> Floats:
    """N <q^2>."""
    return np.asarray(q.n_sites * q.second)


def _linear_in_binder(offset: float, slope: float, q: Averages) -> Floats:
    return offset + slope * binder_cumulant(q)


# The field's forms of the Binder cumulant U, each with the offset and slope that give it from U:
# g = (3 - [q^4] / [q^2]^2) / 2, and the ratio itself.
BINDER_FORMS = {"binder_ratio": (0.0, 1.5), "moment_ratio": (3.0, -3.0)}
BINDER_RATIO, MOMENT_RATIO = (
    Quantity(name, partial(_linear_in_binder, *form), label=label)
    for (name, form), label in zip(
        BINDER_FORMS.items(), ("Binder ratio $g$", "ratio $[q^4]/[q^2]^2$"), strict=True
    )
)

OVERLAP = Observable(
    "overlap",
    "q",
    Role.ORDER,
    rank=40,
    measure="overlap",
    applies=_applies,
    paired=True,
    estimates=(
        Quantity("overlap", mean, "overlap |q|", r"overlap $\langle|q|\rangle$"),
        Quantity(
            "overlap_susceptibility",
            _glass_susceptibility,
            "suscept. of q",
            r"overlap susceptibility $\chi_q$",
            logarithmic=True,
            connected=True,
        ),
        Quantity(
            "overlap_binder", binder_cumulant, "Binder of q", r"overlap Binder cumulant $U_q$"
        ),
        Quantity("glass_susceptibility", _glass_susceptibility, connected=True),
    ),
    curves=(BINDER_RATIO, MOMENT_RATIO),
)
