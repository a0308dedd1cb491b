"""What one step consists of, and where chains start, for each model and algorithm."""

from dataclasses import dataclass, replace
from functools import cached_property

from gpu_ising.backends.costs import Load
from gpu_ising.checks import one_of
from gpu_ising.engines.costs import step_load
from gpu_ising.engines.engine import Moves
from gpu_ising.engines.select import has_packed_sweeps, is_bit_packed
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.models.energy_scale import check_energy_scale
from gpu_ising.models.model import require_model
from gpu_ising.moves import Move, algorithms
from gpu_ising.moves.heat_bath import heat_bath
from gpu_ising.moves.houdayer import HOUDAYER, helps
from gpu_ising.moves.jumps import JUMPS, needs_jumps
from gpu_ising.moves.move import Couples
from gpu_ising.moves.replica_exchange import REPLICA_EXCHANGE
from gpu_ising.moves.swendsen_wang import SWENDSEN_WANG
from gpu_ising.names import STARTS

# What `auto` makes of a model without frustration.
AUTO = "swendsen-wang+glauber"
# Heat-bath sweeps in a step. Bit-packed ones are so cheap that many pay for themselves.
_PACKED_SWEEPS_PER_CLUSTER_MOVE = 8
_SWEEPS_PER_CLUSTER_MOVE = 1
# Without clusters: enough that measuring is the lesser cost.
_PACKED_SWEEPS_ALONE, _SWEEPS_ALONE = 32, 8


@dataclass(frozen=True)
class Method:
    """An algorithm and a start, with `auto` and the defaults resolved."""

    algorithm: str
    step: tuple[Move, ...]
    # The plain start, to which `SamplerSpec` adds the states that compete with it.
    start: str = "random"

    @cached_property
    def moves(self) -> Moves:
        """The part of the step that an engine fuses into one launch."""
        return Moves(**{key: value for move in self.step for key, value in move.fused.items()})

    @property
    def couples(self) -> Couples:
        """The chains that must run, stop and be resampled together."""
        joined = {move.couples for move in self.step}
        return next((one for one in ("temperatures", "replicas") if one in joined), "nothing")

    @property
    def tempering(self) -> bool:
        return REPLICA_EXCHANGE in self.step

    @property
    def pairs_replicas(self) -> bool:
        """Whether replicas depend on each other, so that a block of an error bar must span them."""
        return any(move.couples == "replicas" for move in self.step)

    @property
    def unpaired(self) -> "Method":
        """Plain tempering in the place of `houdayer`."""
        if HOUDAYER not in self.step:
            return self
        return Method("tempering", tuple(one for one in self.step if one != HOUDAYER), self.start)

    @property
    def jumps(self) -> bool:
        return JUMPS in self.step

    @property
    def description(self) -> str:
        """One step, in words."""
        return " and ".join(move.description for move in self.step if move.description)

    def load(self, model: Model, chains: int) -> Load:
        """The work of a step. Under tempering, `chains` counts hidden rungs too."""
        return step_load(model, self.moves, chains, self.tempering)


def choose_method(
    model: Model,
    algorithm: str = "auto",
    start: str | None = None,
    *,
    dynamics: bool = False,
    orders: bool = False,
    has_ladder: bool = False,
    may_pair: bool = False,
) -> Method:
    """The method for a model. It depends on nothing else, so every backend runs the same chain.

    A frustrated model that `orders` plainly has no use for tempering, nor for clusters. A user's
    ladder asks for tempering. Only with `may_pair` does `auto` let replicas act on each other.
    """
    require_model(model)
    check_energy_scale(model)
    algorithm = one_of("algorithm", algorithm, ("auto", *algorithms()))
    start = start and one_of("start", start, STARTS)

    glassy = algorithm == "auto" and model.frustrated and not (orders or _is_neel_in_a_field(model))
    if algorithm == "auto" and (glassy or has_ladder):
        algorithm = "houdayer" if glassy and may_pair and helps(model) else "tempering"
    if algorithm == "auto" and orders:
        sweeps = _PACKED_SWEEPS_ALONE if has_packed_sweeps(model) else _SWEEPS_ALONE
        method = Method("glauber", (heat_bath(sweeps),))
    elif algorithm == "auto":
        packed = is_bit_packed(model)
        local = heat_bath(_PACKED_SWEEPS_PER_CLUSTER_MOVE if packed else _SWEEPS_PER_CLUSTER_MOVE)
        method = Method(AUTO, (SWENDSEN_WANG, local))
    else:
        method = Method(algorithm, algorithms()[algorithm])
    if has_ladder and not method.tempering:
        raise InputError(f"`ladder` is for tempering, which algorithm {algorithm!r} does not do")
    for move in method.step:
        if move.check:
            move.check(model)
    if not dynamics and needs_jumps(model, bool(method.moves.cluster)):
        method = replace(method, step=(*method.step, JUMPS))
    return replace(method, start=start or _default_start(model, method.moves))


def _is_neel_in_a_field(model: Model) -> bool:
    """Only the field frustrates such a model, and its two ordered states are alike: no glass."""
    return model.frustrated and model.staggered and model.homogeneous


def _default_start(model: Model, moves: Moves) -> str:
    """Below Tc, local moves take about L^2 sweeps to order a random start, and often leave stripes.

    A field pins the clusters of an antiferromagnet, so cluster moves do not rescue it.
    """
    if model.frustrated:
        return "ordered" if _is_neel_in_a_field(model) else "random"
    # Separate pieces would all stay the way up that the ordered start gave them, and agree.
    return "both" if moves.cluster or model.in_pieces else "ordered"
