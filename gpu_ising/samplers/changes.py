"""Checks what a running sampler is given: another model, spins to clamp, or pairs to measure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.backends.backend import Array, Backend
from gpu_ising.checks import shown
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.models.graph_model import Graph
from gpu_ising.models.labels import name_of, positions
from gpu_ising.models.row_sources import as_mapping
from gpu_ising.models.values import as_array
from gpu_ising.moves.heat_bath import heat_bath
from gpu_ising.moves.jumps import JUMPS
from gpu_ising.samplers.method import AUTO, Method

GivenClamp = Mapping[Any, ArrayLike] | ArrayLike | None

_CLAMP_VALUES = "clamp takes +1 or -1 for a spin that is held, and 0 for a free one"


def lists_same_edges(model: Model, other: Model) -> bool:
    """Whether two models of one shape have the same edges in the same order."""
    if model.n_edges != other.n_edges:
        return False
    if not isinstance(model, Graph) and model.structure == other.structure:
        return True  # a lattice may be too large to list them
    return _are_equal(model.edges(), other.edges())


def check_same_nodes(model: Model, other: Model) -> None:
    advice = "make a new Sampler for it"
    if other.shape != model.shape:
        raise InputError(f"the new model has the shape {other.shape}, not {model.shape}; {advice}")
    if model.labels is None and other.labels is None:
        return
    own, others = (_labels(one) for one in (model, other))
    if not _are_equal(own, others):
        site = next(
            k for k in range(len(own)) if own[k : k + 1].tolist() != others[k : k + 1].tolist()
        )
        raise InputError(
            f"site {site} of the new model is node {name_of(site, others)}, not "
            f"{name_of(site, own)}; build it with labels=sampler.model.labels, or {advice}"
        )


def check_same_pairs(first: Model, other: Model) -> None:
    """Refuse a model that joins other sites. A matrix stands for all pairs, and lists no zeros."""
    matrices = [isinstance(one, Graph) and one.is_from_matrix for one in (first, other)]
    if all(matrices):
        return
    own, others = (np.unique(_pair_numbers(one)) for one in (first, other))
    added, lacking = np.setdiff1d(others, own), np.setdiff1d(own, others)
    if len(added) or (len(lacking) and not matrices[1]):
        ends = divmod(int((added if len(added) else lacking)[0]), first.n_sites)
        edge = ", ".join(name_of(end, first.labels) for end in ends)
        raise InputError(
            f"the new model has other edges: it {'adds' if len(added) else 'lacks'} ({edge}). Give "
            "both models every edge, with a coupling of 0 where need be, or make a new Sampler"
        )


def clamped_method(method: Method, is_auto: bool) -> Method:
    """The method without the moves that were added to the user's choice and turn many spins."""
    if method.algorithm == AUTO:
        return Method("glauber", (heat_bath(1),), method.start)
    method = method.unpaired if is_auto else method
    if method.moves.cluster or any(move.has_own_launch for move in method.step):
        raise InputError(
            f"algorithm {method.algorithm!r} cannot hold spins fixed; "
            "to clamp, use auto, glauber, metropolis, random-site or tempering"
        )
    if not method.jumps:
        return method
    return replace(method, step=tuple(move for move in method.step if move != JUMPS))


def as_clamp(backend: Backend, given: Any, chains: tuple[int, int], model: Model) -> Array:
    """A copy on the device, int8 (temperature or 1, replica or 1, site), with 0 for a free spin."""
    if (named := as_mapping(given)) is not None:
        given = _by_site(named, model)
    signs = given if backend.is_on_gpu(given, "clamp") else as_array("clamp", given)
    if signs.dtype.kind == "b":
        raise InputError(f"{_CLAMP_VALUES}; for binary data x, pass 2 * x - 1")
    with np.errstate(invalid="ignore"):
        small = signs.astype(np.int8)
    if signs.size and not (small.min() >= -1 and small.max() <= 1 and (small == signs).all()):
        raise InputError(_CLAMP_VALUES)
    axes = len(model.shape) if signs.shape[-len(model.shape) :] == model.shape else 1
    leading = signs.shape[:-axes]
    fits = all(n in (1, full) for n, full in zip(leading[::-1], chains[::-1], strict=False))
    if (axes == 1 and signs.shape[-1:] != (model.n_sites,)) or len(leading) > 2 or not fits:
        raise InputError(
            f"clamp must have the shape {(*chains, *model.shape)}, or that without its first "
            f"axes, not {signs.shape}"
        )
    by_site = small.reshape(*(1,) * (2 - len(leading)), *leading, model.n_sites)
    return backend.xp.ascontiguousarray(backend.xp.asarray(by_site))


def as_pairs(given: ArrayLike, model: Model) -> NDArray[np.integer]:
    """Rows of two site numbers."""
    pairs = as_array("pairs", given)
    if not pairs.size:
        return np.zeros((0, 2), np.int32)
    rows = pairs.ndim == 2 and pairs.shape[1] == 2 and pairs.dtype.kind in "iu"
    if not (rows and pairs.min() >= 0 and pairs.max() < model.n_sites):
        raise InputError(
            f"pairs must be rows of two site numbers from 0 to {model.n_sites - 1}, "
            f"not {shown(given)}"
        )
    return pairs


def _by_site(named: Mapping[Any, Any], model: Model) -> NDArray[Any]:
    """The array of a mapping from each node's label, or a lattice site's number or index."""
    if model.labels is None:
        sites = [_site_of(name, model) for name in named]
    else:
        sites = positions("the clamp's keys", named, model.labels).tolist()
    values = [as_array(f"the clamp of {shown(name)}", value) for name, value in named.items()]
    try:
        leading = np.broadcast_shapes(*{value.shape for value in values})
    except ValueError:
        raise InputError("the clamp's values must each be one spin, or one a chain") from None
    kind = np.result_type(*{value.dtype for value in values}) if values else np.int8
    signs = np.zeros((*leading, model.n_sites), kind)
    for site, value in zip(sites, values, strict=True):
        signs[..., site] = value
    return signs.reshape(*leading, *model.shape)


def _site_of(name: Any, model: Model) -> int:
    shape = model.shape if isinstance(name, tuple) else (model.n_sites,)
    try:
        return int(np.ravel_multi_index(name if isinstance(name, tuple) else (name,), shape))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the clamp's keys name {shown(name)}, which is not a node") from None


def _labels(model: Model) -> NDArray[Any]:
    return np.arange(model.n_sites) if model.labels is None else model.labels


def _are_equal(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """At once, if they are views of one array."""
    return first.__array_interface__ == second.__array_interface__ or np.array_equal(first, second)


def _pair_numbers(model: Model) -> NDArray[np.int64]:
    ends = np.sort(model.edges(), axis=1).astype(np.int64)
    return ends[:, 0] * model.n_sites + ends[:, 1]
