"""All that decides a sampler's chains apart from the model and the temperatures, decided once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from gpu_ising.checks import as_seed, check_count
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.models.energy_scale import check_energy_scale
from gpu_ising.models.model import require_model
from gpu_ising.observables import measured_on
from gpu_ising.observables.bulk import bulk_lattice
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.observables.functions import own_observables
from gpu_ising.observables.observable import Observable, SpinFunction
from gpu_ising.observables.order import OrderParameter
from gpu_ising.observables.overlap_fluctuations import overlap_fluctuations
from gpu_ising.observables.wrapping import OPEN_BONDS, WRAPPING
from gpu_ising.samplers.configurations import GivenStart, configurations
from gpu_ising.samplers.method import Method, choose_method
from gpu_ising.samplers.order_choice import GivenOrder, choose_order
from gpu_ising.samplers.starts import NAMED_STARTS, Start, competing_starts, packed

# Only replicas that never act on each other can show, by disagreeing, that they are stuck.
_TWO_PAIRS = 4


@dataclass(frozen=True)
class SamplerSpec:
    """How to sample a model, or any draw of its disorder. A job makes one and hands it around."""

    method: Method
    # The first replicas take the user's configurations, and the others the rest in turn.
    starts: tuple[Start, ...]
    replicas: int
    seed: int
    # The user's own, which are measured beside the model's.
    observables: tuple[Observable, ...] = ()
    # Whether `record` also measures what only a sweep uses: for the bulk estimates, and in a glass.
    bulk: bool = False
    # Without one, a frustrated or disordered model is taken for a glass.
    order: OrderParameter | None = None
    # From this beta on, the replicas that the user gave no start begin in the ground state.
    ordered_beta: float = math.inf
    # Whether it also measures the bonds of the cluster move; see `with_wrapping`.
    wrapping: bool = False
    # The betas of the user's own rungs, in the place of the hidden ones.
    ladder: tuple[float, ...] | None = None
    # Whether a sweep runs the realisations in batches, with no `Sampler`.
    batched: bool = False

    @classmethod
    def of(
        cls,
        model: Model,
        algorithm: str = "auto",
        start: GivenStart = None,
        replicas: int = 1,
        seed: int | str | None = None,
        *,
        dynamics: bool = False,
        observables: Mapping[str, SpinFunction] | None = None,
        order: GivenOrder | None = None,
        ladder: tuple[float, ...] | None = None,
        independent: bool = True,
    ) -> Self:
        """Check the choices, and resolve the defaults for this model.

        With `dynamics`, the path matters: chains make the algorithm's own moves and no others,
        from the method's plain start. A job that counts on `independent` replicas gets no move
        that joins them.
        """
        name = start if isinstance(start, str) and start in NAMED_STARTS else None
        check_energy_scale(require_model(model))
        chosen = None if order is None else choose_order(model, order)
        ordered_beta = chosen and chosen.ordered_beta
        replicas = check_count("replicas", replicas, least=1)
        method = choose_method(
            model,
            algorithm,
            name,
            dynamics=dynamics,
            orders=bool(ordered_beta),
            has_ladder=ladder is not None,
            may_pair=not independent and replicas >= _TWO_PAIRS,
        )
        if method.pairs_replicas and (independent or replicas == 1):
            cure = "which this job needs independent; use 'tempering'"
            raise InputError(
                f"algorithm {method.algorithm!r} joins pairs of replicas, "
                + (cure if independent else "so give at least 2 `replicas`")
            )
        plain = name or dynamics
        starts = NAMED_STARTS[method.start] if plain else competing_starts(model, method)
        if start is not None and not name:
            given = packed(configurations(start, model), model)
            if len(given) > replicas:
                raise InputError(f"{len(given)} starts need as many replicas, not {replicas}")
            starts = (*(one.tobytes() for one in given), *starts)
        seed = as_seed(seed)
        own = own_observables(observables)
        spec = cls(method, starts, replicas, seed, own, order=chosen, ladder=ladder)
        # There a random start could only leave walls between domains, for a very long time.
        cold = ordered_beta and not (plain or method.tempering)
        return replace(spec, ordered_beta=ordered_beta) if ordered_beta and cold else spec

    def recorded(self, model: Model) -> dict[str, Observable]:
        """What is measured after each step, by the name of its series."""
        built_in = measured_on(model, self.replicas, self.order)
        if self.batched and self.order and self.order.has_length(model):
            built_in.append(FOURIER_MODE)
        of_bonds = (WRAPPING, OPEN_BONDS) if self.wrapping else ()
        in_glass = self.bulk and self.order and self.order.name == "overlap"
        of_glass = overlap_fluctuations(model, self.replicas) if in_glass else ()
        return {one.series: one for one in (*built_in, *of_glass, *of_bonds, *self.observables)}

    def projects(self, model: Model) -> bool:
        """Whether the order parameter takes a `Projection` of the spins after each step."""
        with_mode = FOURIER_MODE.series in self.recorded(model)
        return not (self.order is None or self.order.is_totalled(model, with_mode))

    def with_wrapping(self, model: Model) -> Self:
        """The same chains, which measure how their clusters wrap if this model's engine can."""
        torus, moves = model.torus, self.method.moves
        plain = torus is not None and not (torus.field or torus.mixed_signs or self.projects(model))
        fused = moves.cluster == "swendsen-wang" and moves.local == "glauber"
        return replace(self, wrapping=plain and fused)

    def measures_bulk(self, model: Model) -> bool:
        """Whether the chains of this model keep `ScaleBins`."""
        own_order = self.order is None or (
            not self.order.tile
            and self.order.name == ("staggered" if model.staggered else "magnetization")
        )
        wanted = self.bulk and own_order and self.method.couples == "nothing"
        return wanted and bulk_lattice(model) is not None

    @property
    def n_given(self) -> int:
        """The number of the user's own configurations."""
        return sum(isinstance(start, bytes) for start in self.starts)

    @property
    def replica_starts(self) -> list[Start]:
        """The start of each replica."""
        given, own = self.starts[: self.n_given], self.starts[self.n_given :]
        return [*given, *own * -(-self.replicas // len(own))][: self.replicas]

    @property
    def start_names(self) -> str:
        """The starts in words, such as 'both' or 'annealed, random, ordered'."""
        if self.starts == NAMED_STARTS[self.method.start]:
            return self.method.start
        names = ("given" if isinstance(one, bytes) else one for one in self.replica_starts)
        return ", ".join(dict.fromkeys(names))
