"""Where replicas start: from each state that competes in the model, and from the user's own.

A chain cannot show a state that it never visits, so replicas that agree prove something only if
they came from all sides.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.stream import Purpose, Stream, Words
from gpu_ising.models import Model
from gpu_ising.samplers.method import Method

# A state that the model suggests, or a configuration as the bytes of `packed`.
Start = (
    Literal["random", "ordered", "ground state", "rival order", "field", "turned", "annealed"]
    | bytes
)

NAMED_STARTS: dict[str, tuple[Start, ...]] = {
    "ordered": ("ordered",),
    "random": ("random",),
    "both": ("ordered", "random"),
}
MOST_STARTS = 6  # that compete in any model


def competing_starts(model: Model, method: Method) -> tuple[Start, ...]:
    """The starts that replicas take in turn, those that matter most first."""
    turned: tuple[Start, ...] = ("turned",) if method.jumps and model.in_pieces else ()
    if not model.frustrated:
        return ("ordered", *turned) if turned else NAMED_STARTS[method.start]
    if method.start == "ordered":
        # An antiferromagnet in a field: a random start would only freeze into domains.
        return ("ordered", "field", *turned)
    orders = model.competing_orders[:2]
    saturated = any(order.magnetization == 1 for order in orders)
    if len(orders) > 1:
        field: tuple[Start, ...] = ("field",) if model.has_field and not saturated else ()
        return "random", "ground state", "rival order", "annealed", *field, *turned
    if model.has_field:
        return "annealed", "random", "ordered", "field", *turned
    return "annealed", "random", "ordered", *(turned or ("random",))


def packed(spins: NDArray[Any], model: Model) -> NDArray[np.uint8]:
    """Configurations (..., site) as `Engine.packed_spins` holds them."""
    up = (spins > 0).reshape(*spins.shape[:-1], *model.shape)
    return np.packbits(up, axis=-1, bitorder="little")


def packed_start(start: Start, model: Model, keys: Words) -> NDArray[np.uint8]:
    """A start that engines do not make themselves, for one chain or for each of these."""
    shape = (*model.shape[:-1], -(-model.shape[-1] // 8))
    if isinstance(start, bytes):
        return np.frombuffer(start, np.uint8).reshape(shape)
    if start == "ordered":
        return packed(model.ordered_spins(), model)
    if start == "field":
        if (field := model.uniform_field) is None:
            return packed(np.where(model.fields(), model.fields(), model.ordered_spins()), model)
        return np.full(shape, 0xFF if field >= 0 else 0, np.uint8)
    if start == "turned":
        pieces, piece_of = np.unique(model.pieces(), return_inverse=True)
        draws = Stream(keys[:, None], 0, Purpose.START, substep=1).draw(np.arange(len(pieces)))[0]
        return packed((draws & 1 == 1)[:, piece_of] ^ (model.ordered_spins() > 0), model)
    return packed(model.competing_orders[start == "rival order"].tiled(), model)
