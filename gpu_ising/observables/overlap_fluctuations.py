"""How the overlap q_i = s_i s'_i of two replicas varies in space: its longest mode, and on edges.

The glass's correlation length is that of Palassini and Caracciolo, Phys. Rev. Lett. 82, 5128
(1999). A sweep of a disordered model measures these, where the overlap is its order parameter.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.models import Model
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.observables.observable import Observable, Quantity, Role, mean

# In errors. The spread of a few dozen realisations leaves about ten at Tc, and fewer far above it.
_CLEAR = 4
# For the connected correlations in a field.
LEAST_REPLICAS = 4


def is_a_glass_length(value: ArrayLike, error: ArrayLike, side: float) -> NDArray[np.bool_]:
    """Whether the length stands out of its noise. The field reads xi / L below Tc too."""
    value, error = np.asarray(value), np.asarray(error)
    return np.asarray((error > 0) & (value > _CLEAR * error))


def _unless_asked(model: Model, replicas: int) -> bool:
    return False


# The mean of |q(k_min)|^2 / N^2 over the model's `like_axes`; in a field, its connected part.
OVERLAP_MODE = Observable(
    "overlap_mode",
    "F_q",
    Role.AUXILIARY,
    rank=51,
    measure="overlap_mode",
    applies=_unless_asked,
    paired=True,
    estimates=(
        FOURIER_MODE.estimates[0]._replace(
            name="glass_correlation_length",
            label=r"glass correlation length $\xi$",
            connected=True,
        ),
    ),
    curves=tuple(one._replace(connected=True) for one in FOURIER_MODE.curves),
    is_meaningful=is_a_glass_length,
)
# The mean of q_i q_j over the edges whose coupling is not zero.
LINK_OVERLAP = Observable(
    "link_overlap",
    "q_l",
    Role.AUXILIARY,
    rank=52,
    measure="link_overlap",
    applies=_unless_asked,
    paired=True,
    estimates=(Quantity("link_overlap", mean, "link overlap", r"link overlap $q_l$"),),
)
# In a field, what the overlap's mode is at k = 0: it has the mean chi_SG / N.
CONNECTED_OVERLAP = Observable(
    "connected_overlap",
    "G_q",
    Role.AUXILIARY,
    rank=53,
    measure="connected_overlap",
    applies=_unless_asked,
    paired=True,
    estimates=(),
)


def overlap_fluctuations(model: Model, replicas: int) -> list[Observable]:
    """Those that a sweep measures if it follows the overlap."""
    if not model.disordered or replicas == 1 or model.all_to_all_coupling is not None:
        return []
    connected = model.has_field and replicas >= LEAST_REPLICAS
    has_mode = bool(model.like_axes) and (connected or not model.has_field)
    return [*[OVERLAP_MODE] * has_mode, LINK_OVERLAP, *[CONNECTED_OVERLAP] * connected]
