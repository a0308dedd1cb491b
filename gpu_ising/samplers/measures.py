"""What a sampler records after each step, sorted by how it is measured."""

from gpu_ising.backends import Backend
from gpu_ising.engines.projections import Projection
from gpu_ising.models import Model
from gpu_ising.samplers.resources import require_memory
from gpu_ising.samplers.spec import SamplerSpec


class Measures:
    """`totals` and `projected` name each series' source in the engine or in the `projection`."""

    def __init__(self, spec: SamplerSpec, model: Model, backend: Backend, chains: int) -> None:
        recorded = spec.recorded(model)
        totals = {n: one.measure for n, one in recorded.items() if isinstance(one.measure, str)}
        self.names = tuple(recorded)
        self.functions = [one for one in recorded.values() if callable(one.measure)]
        self.overlaps = any(one.paired for one in recorded.values())
        self.projection, self.projected = None, {}
        if spec.order and spec.projects(model):
            needed = Projection.memory_needed(model, spec.order.components, chains)
            require_memory(backend, needed, f"the order parameter of {model.name}")
            axes = model.like_axes if "fourier_mode" in recorded else ()
            self.projection = Projection(model, spec.order.patterns(model), axes, backend)
            self.projected = {n: key for n, key in totals.items() if key in Projection.TOTALS}
        self.totals = {n: key for n, key in totals.items() if n not in self.projected}
