"""Which sweeps run their realisations in batches, and what a step of those is."""

from dataclasses import replace

from gpu_ising.engines.realisations import layout
from gpu_ising.engines.realisations.engine import SWEEPS
from gpu_ising.engines.realisations.moments import REPLICAS
from gpu_ising.jobs.sweep.settings import FEW_REALISATIONS, Settings
from gpu_ising.models import Model
from gpu_ising.moves import Move
from gpu_ising.moves.replica_exchange import REPLICA_EXCHANGE
from gpu_ising.samplers import Method, SamplerSpec
from gpu_ising.samplers.starts import MOST_STARTS, NAMED_STARTS

_SWEEPS = Move("metropolis", f"{SWEEPS} Metropolis sweeps in a batch of realisations")
HOUDAYER = Move("houdayer", "a Houdayer move", couples="replicas")
CLUSTERS = Move("clusters", "a flip of Fortuin-Kasteleyn clusters")
# With clusters no ladder is needed, but the temperatures share a launch, and swaps cost little.
_SWAPS = Move("swaps", "swaps between the temperatures", couples="temperatures")
_DRAWS_TRIED = 8


def obstacle(model: Model, spec: SamplerSpec, settings: Settings) -> str:
    """Why many realisations of this model must run one at a time; empty if they need not."""
    if settings.algorithm not in ("auto", "tempering", "houdayer"):
        return f"batches do not run algorithm {settings.algorithm!r}"
    if settings.start is not None or spec.observables:
        return "batches take no `start` and no `observables`"
    # A model may have been given a replica for each start, but batches have starts of their own.
    if not (1 < settings.replicas <= MOST_STARTS):
        return f"batches run {REPLICAS} `replicas`"
    if settings.order is None:
        return "the stored run is of a version without batches; a new file would have them"
    if spec.order is None or spec.order.name == "order":
        return "batches follow only the overlap and the plain or staggered magnetisation"
    if spec.order.name == "overlap" and not spec.method.tempering:
        return "batches follow the overlap only under tempering"
    if reason := layout.obstacle(map(model.realisation, range(_DRAWS_TRIED))):
        return reason
    draws = map(model.realisation, range(FEW_REALISATIONS if spec.order.name == "staggered" else 0))
    patterns = {spec.order.patterns(layout.whole_of(draw)).tobytes() for draw in draws}
    return "they order in different patterns" if len(patterns) > 1 else ""


def is_wanted(settings: Settings) -> bool:
    """Whether there are so many realisations that their series would be large."""
    return settings.realisations >= FEW_REALISATIONS and not settings.series


def batched_spec(spec: SamplerSpec) -> SamplerSpec:
    """What a batch makes of a model's own method."""
    assert spec.order
    paired, own = spec.order.name == "overlap", spec.method
    if not own.tempering:
        method = Method("clusters+metropolis", (_SWAPS, CLUSTERS, _SWEEPS), "both")
    elif paired and own.pairs_replicas:
        method = Method("houdayer", (REPLICA_EXCHANGE, HOUDAYER, _SWEEPS))
    else:
        method = Method("tempering", (REPLICA_EXCHANGE, _SWEEPS), "random" if paired else "both")
    starts = NAMED_STARTS[method.start]
    return replace(spec, method=method, starts=starts, replicas=REPLICAS)
