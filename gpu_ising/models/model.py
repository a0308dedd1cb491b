"""What every Ising model tells the samplers: H = -sum J s s' - sum h s, each edge once."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.errors import InputError
from gpu_ising.models.values import Reals, as_array

if TYPE_CHECKING:
    from gpu_ising.models.orders import Order

_BATCH = 1 << 22


@dataclass(frozen=True)
class Torus:
    """A periodic square or cubic lattice with even sides, one |J| and a uniform field.

    With `mixed_signs`, `coupling` is |J| and `Model.couplings()` has the shape
    (axis, *sides) when reshaped: the bond from each site to its successor along each axis.
    """

    sides: tuple[int, ...]
    coupling: float
    field: float
    mixed_signs: bool = False


class Model(ABC):
    """An immutable Ising model. Sites are numbered row-major over `shape`.

    Properties are cheap on regular lattices of any size; methods may build per-site arrays.
    """

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a model cannot be changed; make another with the new {name}")
        super().__setattr__(name, value)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one configuration."""

    @property
    def dimension_names(self) -> tuple[str, ...]:
        """What a result calls the axes of `shape`."""
        return ("node",)

    @property
    def n_sites(self) -> int:
        """The number of spins, N."""
        return math.prod(map(int, self.shape))

    @property
    @abstractmethod
    def n_edges(self) -> int:
        """The number of edges, parallel ones counted separately."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The size shown in tables: the first side of a lattice, else the number of nodes."""

    @property
    @abstractmethod
    def name(self) -> str:
        """A short description for people, such as 'square 64x64'."""

    @property
    @abstractmethod
    def fingerprint(self) -> bytes:
        """A digest of the Hamiltonian, the same on every machine; it enters the random keys."""

    @property
    def structure(self) -> bytes:
        """A digest that is the same for models on the same sites and edges."""
        return self.fingerprint

    @property
    @abstractmethod
    def has_field(self) -> bool:
        """Whether any site feels a field."""

    @property
    @abstractmethod
    def frustrated(self) -> bool:
        """Whether no configuration satisfies every coupling and every field at once."""

    @property
    def balanced(self) -> bool:
        """Whether the couplings alone are unfrustrated."""
        return self.staggered or not self.frustrated

    @property
    @abstractmethod
    def staggered(self) -> bool:
        """Whether the couplings alone are unfrustrated and order in a pattern of both signs."""

    @abstractmethod
    def edges(self) -> NDArray[np.int32]:
        """The two sites of each edge, shape (n_edges, 2). There are no self-edges."""

    @abstractmethod
    def couplings(self) -> NDArray[np.float64]:
        """J of each edge, shape (n_edges,)."""

    @abstractmethod
    def fields(self) -> NDArray[np.float64]:
        """h of each site, shape (n_sites,)."""

    @abstractmethod
    def colouring(self) -> NDArray[np.int32]:
        """A proper colouring with colours 0, 1, ..., shape (n_sites,), the same on every run."""

    @abstractmethod
    def order_pattern(self) -> NDArray[np.int8]:
        """Signs that define the order parameter: all +1 unless `staggered`. Site 0 has +1."""

    @abstractmethod
    def ordered_spins(self) -> NDArray[np.int8]:
        """The ordered start, shape (n_sites,): a ground state unless `frustrated`."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What defines the model, fit for JSON; arrays appear as a short summary."""

    @property
    def critical_temperature(self) -> float | None:
        """Tc of the infinite system, where it is known."""
        return None

    @property
    def uniform_field(self) -> float | None:
        """h if every site feels the same, else None."""
        fields = self.fields()
        return float(fields[0]) if (fields == fields[0]).all() else None

    @property
    def homogeneous(self) -> bool:
        """Whether this is a periodic lattice with one coupling and one field throughout."""
        return False

    @property
    def in_pieces(self) -> bool:
        """Whether the model has parts with no coupling between them."""
        return False

    def pieces(self) -> NDArray[np.int32]:
        """For each site, the least site of its piece."""
        return np.zeros(self.n_sites, np.int32)

    @property
    def blocks(self) -> list[NDArray[np.int32]]:
        """Partitions like `pieces` into ever larger strongly bound blocks, short of the whole."""
        return []

    @property
    def competing_orders(self) -> list["Order"]:
        """Periodic ground states in this field and in others, by their energy in this one."""
        return []

    def symmetries(self) -> list[NDArray[np.int32]]:
        """Permutations of the sites that are known to keep H."""
        return []

    @property
    def statistically_uniform(self) -> bool:
        """True if no part is built to be bound more strongly than another."""
        return False

    def melting_temperature(self, least: float) -> float:
        """A temperature from `least` up at which even the stiffest part is disordered."""
        return least

    @property
    def fourier_axes(self) -> tuple[int, ...]:
        """The first axis and those like it, along which the correlation length is measured.

        They are the `like_axes` of a lattice whose order, if it has one, is likely to be
        `order_pattern`, and is not set by a field. Engines total its longest Fourier modes.
        """
        return ()

    @property
    def like_axes(self) -> tuple[int, ...]:
        """The first axis of a lattice if it wraps, and the others of its length and stiffness."""
        return ()

    def positions(self) -> Reals:
        """The coordinates of a lattice's sites, in units of its lattice vectors, (site, axis)."""
        raise InputError(f"the sites of {self.name} have no positions")

    @property
    def labels(self) -> NDArray[Any] | None:
        """The user's name for each site, if the model came with names."""
        return None

    @property
    def torus(self) -> Torus | None:
        """The model as a `Torus`, if it is one; those get the bit-packed kernels."""
        return None

    @property
    def all_to_all_coupling(self) -> float | None:
        """J of each pair if this is the complete graph, whose edges samplers must not build."""
        return None

    @property
    def disordered(self) -> bool:
        """Whether the couplings, sites or fields are one seeded draw from an ensemble."""
        return False

    @property
    def mean_sign(self) -> float:
        """The mean sign of the disorder's factors on the couplings; 1 if it changes none."""
        return 1.0

    @property
    def clean(self) -> "Model":
        """The model without its `disorder` and `random_field`."""
        return self

    def realisation(self, index: int) -> "Model":
        """Draw number `index` of the disorder; a model without disorder returns itself."""
        return self

    def shrunk(self, sites: int) -> "Model":
        """The model on about so many sites, for a trial; itself if it has no smaller sizes."""
        return self

    @abstractmethod
    def varied(self, scale: float = 1.0, field: float = 0.0) -> "Model":
        """The model with its couplings times `scale`, and a uniform `field` added to its own."""

    @property
    def sense(self) -> str:
        """'min' or 'max': what a low energy does to the source's objective."""
        return "min"

    @property
    def objective_name(self) -> str | None:
        """What to call the source's objective, if it has one that is not H but follows from it."""
        return None

    @property
    def offset(self) -> float:
        """The source's objective where H = 0."""
        return 0.0

    def objective(self, spins: ArrayLike) -> Any:
        """The value of configurations of +1 and -1 in the source's own terms.

        That is a dimod model's energy, a QUBO's value or the weight of a cut, whatever has been
        replaced since. For any other model it is H. `spins` has the shape (..., *shape).
        """
        return _total_energies(self, spins)[()]

    def objective_of_energy(self, energy: Any) -> Any:
        """The objective at a total energy H, or its mean at a mean; a number or any array."""
        values = as_array("the energy", energy)
        return energy if hasattr(energy, "dims") else values.astype(np.float64)[()]


def require_model(given: object) -> Model:
    """The argument, if it is a model."""
    if not isinstance(given, Model):
        raise InputError(f"expected a model from lattice, graph or read_graph, not {given!r:.60}")
    return given


def require_models(given: object) -> list[Model]:
    """One model or several, as a list."""
    return list(map(require_model, given if isinstance(given, list | tuple) and given else [given]))


def _total_energies(model: Model, spins: Any) -> Reals:
    """H of each configuration in `spins`, whose last axes are the model's shape or its sites."""
    spins = as_array("spins", spins)
    axes = len(model.shape) if spins.shape[-len(model.shape) :] == model.shape else 1
    if axes == 1 and spins.shape[-1:] != (model.n_sites,):
        raise InputError(f"spins must end in the shape {model.shape}, unlike {spins.shape}")
    rows = spins.reshape(-1, model.n_sites)
    fields, uniform = model.fields(), model.all_to_all_coupling
    if uniform is None:
        (first, second), couplings = model.edges().T, model.couplings()
    energies = np.empty(len(rows))
    step = max(1, _BATCH // (model.n_sites + (model.n_edges if uniform is None else 0)))
    for start in range(0, len(rows), step):
        batch = rows[start : start + step]
        if not ((batch == 1) | (batch == -1)).all():
            raise InputError("spins must be +1 or -1; for binary variables x, pass 2 * x - 1")
        if uniform is None:
            bonds = (batch[:, first] * batch[:, second]) @ couplings
        else:
            bonds = uniform * (batch.sum(axis=1, dtype=np.float64) ** 2 - model.n_sites) / 2
        energies[start : start + step] = 0.0 - bonds - batch @ fields
    return energies.reshape(spins.shape[:-axes])
