"""What a move is: an update of the spins that leaves the Boltzmann distribution as it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from gpu_ising.backends.stream import Stream
    from gpu_ising.engines.engine import Engine, Floats, Indices
    from gpu_ising.models import Model

BoundMove = Callable[["Stream"], None]

# The chains that a move joins. They must run, stop and be resampled together.
Couples = Literal["nothing", "replicas", "temperatures"]


@dataclass(frozen=True)
class Move:
    """A move that engines fuse into their one launch, or one that brings its own `apply`."""

    name: str
    # Stored runs are resumed only if these words are the same, so they must never change.
    description: str
    # What it sets in the engines' `Moves`.
    fused: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # Called before each step's launch, with random numbers of its own and each chain's beta.
    apply: "Callable[[Engine, Stream, Floats], None] | None" = None
    # In the place of `apply`, for a move that keeps tables and is for a ladder's cold rungs. It is
    # given their chains, (rung, replica), and returns what is called with each step's stream.
    bind: "Callable[[Engine, Indices], BoundMove] | None" = None
    # Raises InputError for a model that the move cannot sample.
    check: "Callable[[Model], None] | None" = None
    couples: Couples = "nothing"
    # A move with a launch of its own comes before the steps whose number is a multiple of this.
    interval: int = 1

    @property
    def has_own_launch(self) -> bool:
        return bool(self.apply or self.bind)

    def bound(self, engine: "Engine", betas: "Floats", cold: "Indices") -> "BoundMove | None":
        """What makes the move on these chains; None if it needs no launch."""
        if apply := self.apply:
            return lambda stream: apply(engine, stream, betas)
        return self.bind(engine, cold) if self.bind and len(cold) else None
