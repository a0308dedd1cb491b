"""What a sampler records after each step, sorted by how it is measured."""

from gpu_ising.engines.engine import Engine
from gpu_ising.engines.overlap_projection import OverlapProjection
from gpu_ising.engines.projections import OrderProjection, Projection
from gpu_ising.observables.fourier_mode import FOURIER_MODE
from gpu_ising.observables.overlap_fluctuations import CONNECTED_OVERLAP, LINK_OVERLAP, OVERLAP_MODE
from gpu_ising.samplers.resources import require_memory
from gpu_ising.samplers.spec import SamplerSpec


class Measures:
    """`totals` and `projected` name each series' source in the engine or in the `projection`."""

    projection: Projection | None = None

    def __init__(self, spec: SamplerSpec, engine: Engine, chains: int) -> None:
        model = engine.model
        recorded = spec.recorded(model)
        totals = {n: one.measure for n, one in recorded.items() if isinstance(one.measure, str)}
        self.names = tuple(recorded)
        self.functions = [one for one in recorded.values() if callable(one.measure)]
        self.overlaps = any(one.paired for one in recorded.values())
        if spec.order and spec.projects(model):
            needed = Projection.memory_needed(model, spec.order.components, chains)
            require_memory(engine.backend, needed, f"the order parameter of {model.name}")
            axes = model.like_axes if FOURIER_MODE.series in recorded else ()
            self.projection = OrderProjection(engine, spec.order.patterns(model), axes)
        elif LINK_OVERLAP.series in recorded:
            needed = Projection.memory_needed(model, 1, chains, model.n_edges)
            require_memory(engine.backend, needed, f"the overlaps of {model.name}")
            axes = model.like_axes if OVERLAP_MODE.series in recorded else ()
            self.projection = OverlapProjection(engine, axes, CONNECTED_OVERLAP.series in recorded)
        own = self.projection.TOTALS if self.projection else ()
        self.projected = {n: key for n, key in totals.items() if key in own}
        self.totals = {n: key for n, key in totals.items() if key not in own}
