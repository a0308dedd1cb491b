"""Which models can run in one batch: those that differ only in their couplings or fields."""

import math
from collections.abc import Hashable
from dataclasses import replace

from gpu_ising.backends import Backend
from gpu_ising.engines.select import engine_class
from gpu_ising.models import Model
from gpu_ising.models.values import digest
from gpu_ising.observables.bulk import bulk_lattice
from gpu_ising.observables.overlap_fluctuations import LINK_OVERLAP
from gpu_ising.samplers.scales import interval
from gpu_ising.samplers.spec import SamplerSpec


def batch_key(spec: SamplerSpec, model: Model) -> Hashable | None:
    """Equal for models whose chains can share a sampler; None for one that needs its own.

    They make the same moves in the same kernels, and are measured alike. Their starts may differ.
    """
    method, order = spec.method, spec.order
    if method.couples == "temperatures" or any(move.has_own_launch for move in method.step):
        return None
    engine = engine_class(model, method.moves, Backend())
    if (kernels := engine.batch_key(model, method.moves, method.jumps)) is None:
        return None
    projected = (
        order and spec.projects(model) and (digest("", order.patterns(model)), model.like_axes)
    )
    if LINK_OVERLAP.series in spec.recorded(model):
        projected = digest("", model.couplings() != 0), model.like_axes
    scales = None
    if spec.measures_bulk(model) and (own := bulk_lattice(model)):
        scales = own.axes, own.sides, own.margins, own.directions, *own.channels, interval(model)
    rest = replace(
        spec,
        method=replace(method, start=""),
        starts=(),
        ordered_beta=math.inf,
        order=None,
        observables=(),
    )
    return engine, kernels, rest, tuple(spec.recorded(model)), projected, scales


def most_models(spec: SamplerSpec, model: Model, temperatures: int) -> int:
    """How many such models, each with so many temperatures, gain from being in one batch."""
    engine = engine_class(model, spec.method.moves, Backend())
    return max(1, engine.most_models(model, temperatures * spec.replicas))
