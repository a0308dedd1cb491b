"""A sampling run before it starts: every input checked and every default resolved."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends import Backend
from gpu_ising.backends.costs import Load
from gpu_ising.backends.stream import Purpose, Stream, chain_keys
from gpu_ising.checks import as_seed
from gpu_ising.engines.costs import cluster_loads, serial_load, step_load
from gpu_ising.engines.engine import Floats
from gpu_ising.engines.subgraphs.ghost_graph import count_edges
from gpu_ising.errors import InputError
from gpu_ising.jobs.sample.settings import DRAWS, DYNAMICS_SWEEPS, SampleSettings
from gpu_ising.models import Model
from gpu_ising.models.model import require_model
from gpu_ising.models.values import finite_reals
from gpu_ising.notation import Numbers, parse_numbers
from gpu_ising.representations import check_model
from gpu_ising.representations.perfect import reduction_seed
from gpu_ising.samplers import Method, Sampler, SamplerSpec, choose_method, memory_needed
from gpu_ising.samplers.configurations import count_given, start_setting
from gpu_ising.samplers.images import View, view_of
from gpu_ising.samplers.ladder import build_ladder
from gpu_ising.samplers.starts import Start
from gpu_ising.samplers.thermalisation import trial_runs
from gpu_ising.temperatures import as_temperatures, read_temperatures

_DEFAULT_SPINS = 2**26  # large lattices get fewer draws by default
_SIDE_BY_SIDE_SITES, _SIDE_BY_SIDE_CHAINS = 2**24, 4096
_LEAST_CHAINS = 4
_DRAWS_PER_CHAIN = 64  # enough for a chain's pilot to be the smaller part of its work
_DYNAMICS_FRAMES = 4
_SATURATED: tuple[Start, ...] = ("field",)
_PERFECT_EDGES, _PERFECT_DRAWS = 2**24, 2**14
_BYTES_PER_EDGE, _TABLE_BYTES_PER_EDGE = 16, 64


@dataclass(frozen=True)
class SamplePlan:
    """What to run. `sweeps` is None for equilibrium draws; `schedule` is empty without one."""

    model: Model
    # A stored run may replace `replicas` and `seed`, so `spec` has the last word on those.
    chosen: SamplerSpec
    settings: SampleSettings
    temperatures: Floats
    betas: Floats
    schedule: tuple[float, ...]
    sweeps: int | None
    draws: int
    replicas: int
    frames: int
    view: View | None
    seed: int
    seed_is_drawn: bool
    field_schedule: tuple[float, ...] = ()

    @property
    def stages(self) -> int:
        """Of the schedules; 0 without one."""
        return len(self.schedule or self.field_schedule)

    def model_in(self, stage: int) -> Model:
        """The model with the field of a stage."""
        fields = self.field_schedule
        return self.model.varied(field=fields[stage]) if fields else self.model

    @property
    def spec(self) -> SamplerSpec:
        return replace(self.chosen, replicas=self.replicas, seed=self.seed)

    @property
    def method(self) -> Method:
        return self.chosen.method

    @cached_property
    def jobs(self) -> list[list[int]]:
        """The temperatures that share a sampler: each alone, or all in one tempering ladder."""
        indices = list(range(len(self.betas)))
        return [indices] if self.method.tempering else [[index] for index in indices]

    @property
    def needs_pilot(self) -> bool:
        """Whether the burn-in, or a thinning that matters, is left to be found."""
        thinning_open = self.settings.thinning is None and self.draws > self.replicas
        return self.is_thinned and (self.settings.burn_in is None or thinning_open)

    @property
    def is_thinned(self) -> bool:
        """Whether draws come from chains in equilibrium."""
        return self.sweeps is None and not self.settings.perfect

    @property
    def keeps_chains(self) -> bool:
        """Whether the file holds the chains' last state, from which more draws can follow."""
        return self.is_thinned and self.settings.store != "none"

    @property
    def has_edges(self) -> bool:
        """Whether edge states are stored, as draws or for a picture."""
        return _has_edges(self.settings)

    @property
    def algorithm(self) -> str:
        return "coupling from the past" if self.settings.perfect else self.method.algorithm

    @cached_property
    def rungs(self) -> int:
        """The chains that run for each replica of a job."""
        return _rungs(self.model, self.method, self.betas)

    @property
    def step_cost(self) -> int:
        """The spin updates in a step of one job."""
        return self.rungs * self.replicas * self.model.n_sites

    @property
    def loads(self) -> list[Load]:
        model, method, chains = self.model, self.method, self.rungs * self.replicas
        if self.settings.perfect:
            return [serial_load(count_edges(model), min(self.draws, perfect_batch(model)))]
        step = step_load(model, method.moves, chains, method.tempering)
        return [step, *cluster_loads(model, chains)] if self.has_edges else [step]

    def steps(self, burn_in: float, thinning: float) -> float:
        """Of each chain, up to its last draw."""
        return self.sweeps or burn_in + (self.draws - 1) // self.replicas * thinning

    def memory_bytes(self, backend: Backend) -> int:
        """For the chains, on the backend's device."""
        replicas = max(trial_runs(self.spec)) if self.needs_pilot else self.replicas
        needed = memory_needed(self.model, self.method, backend, self.rungs * replicas)
        if self.has_edges or self.settings.perfect:
            each = _TABLE_BYTES_PER_EDGE + _BYTES_PER_EDGE * self.replicas
            needed += count_edges(self.model) * each
        # A new field has new chains, which get a copy of the old ones' spins.
        return 3 * needed if self.field_schedule else needed

    @property
    def draw_steps(self) -> list[int]:
        """In dynamics, the steps after which spins are stored: evenly spaced, up to the last."""
        return [(self.sweeps or 0) * (k + 1) // self.draws for k in range(self.draws)]

    @property
    def frame_steps(self) -> list[int]:
        """In dynamics, the steps of the pictures. Domains grow as the root of a quench's time."""
        if self.frames == 1:
            return [self.sweeps or 0]
        shares = np.linspace(0, 1, self.frames) ** (1 if self.stages else 2)
        return [max(k, round(share * (self.sweeps or 0))) for k, share in enumerate(shares)]

    @property
    def stage_ends(self) -> list[int]:
        """In dynamics, the last step of each stage."""
        stages = max(1, self.stages)
        return [(self.sweeps or 0) * (k + 1) // stages for k in range(stages)]

    def sampler(self, betas: Any, backend: Backend) -> Sampler:
        """The chains at their start."""
        return Sampler.from_spec(self.spec, self.model_in(0), beta=betas, backend=backend)

    def derived_seed(self, use: int) -> int:
        """0 gives the seed itself, and each number from 2 on one picture's."""
        return self.seed + (use << max(128, self.seed.bit_length()))

    def stream(self, index: int, number: int | NDArray[np.int64], purpose: Purpose) -> Stream:
        """Random numbers that belong to no chain, for one temperature's round `number`."""
        named = [(float(self.betas[index]), 0)]
        keys = chain_keys(self.seed, b"sample:" + self.model.fingerprint, named)
        return Stream(keys, number, purpose)

    def reduction_seed(self, index: int) -> int:
        """For one temperature's reductions."""
        return reduction_seed(self.model, float(self.betas[index]), self.seed)

    def record(self) -> dict[str, Any]:
        """Everything that decides the result, fit for JSON. The cap on sweeps decides none."""
        given = asdict(self.settings)
        del given["max_sweeps"]
        return {
            "model": {**self.model.settings(), "fingerprint": self.model.fingerprint.hex()},
            "temperature": [finite_or_text(value) for value in self.temperatures.tolist()],
            "schedule": [finite_or_text(value) for value in self.schedule],
            **({"field_schedule": self.field_schedule} if self.field_schedule else {}),
            **given,
            "draws": self.draws,
            "sweeps": self.sweeps,
            "start": self.settings.start
            or ("field" if self.chosen.starts == _SATURATED else self.method.start),
            "replicas": self.replicas,
            "frames": self.frames,
            "seed": self.seed,
        }


def finite_or_text(value: float) -> float | str:
    """JSON has no infinity."""
    return value if math.isfinite(value) else "inf"


def make_plan(
    model: Model,
    settings: SampleSettings,
    seed: int | str | None,
    *,
    temperature: Numbers | None = None,
    beta: Numbers | None = None,
    schedule: Numbers | None = None,
    field_schedule: Numbers | None = None,
) -> SamplePlan:
    """Check a run and resolve its defaults. Raises InputError; starts no work."""
    seed, seed_is_drawn = as_seed(seed), seed is None
    settings = replace(settings, start=start_setting(settings.start))
    given = count_given(settings.start, require_model(model))
    choose = partial(SamplerSpec.of, model, replicas=settings.replicas or given or 1, seed=seed)
    spec = choose(settings.algorithm, settings.start)
    fields = () if field_schedule is None else _fields(field_schedule)
    dynamics = bool(settings.quench or fields or schedule is not None)
    _check_representation(model, settings, dynamics)
    stages: tuple[float, ...] = ()
    if schedule is None:
        temperatures, betas = _temperatures(model, temperature, beta)
    elif temperature is not None or beta is not None or settings.quench:
        raise InputError("`schedule` takes the place of `temperature`, `beta` and `quench`")
    else:
        stages = _stages(model, schedule)
        temperatures, betas = as_temperatures(stages[-1])

    if stages and fields and len(stages) != len(fields):
        raise InputError(
            f"`schedule` has {len(stages)} stages and `field_schedule` {len(fields)}; give as many"
        )
    if dynamics:
        algorithm, start, sweeps = _dynamics(settings, stages, len(stages or fields))
        spec = choose(algorithm, start, dynamics=True)
        for field in {min(fields), max(fields)} if fields else ():
            choose_method(model.varied(field=field), algorithm, dynamics=True)
        # A loop begins in saturation, and a curve from h = 0 demagnetised.
        if fields and fields[0] and not (settings.start or settings.quench):
            spec = replace(spec, starts=_SATURATED)
        draws, replicas = settings.draws or 1, spec.replicas
        default_frames, most_frames = _DYNAMICS_FRAMES, sweeps + 1
    else:
        settings.refuse("without `quench` or `schedule`; see `draws` and `thinning`", "sweeps")
        sweeps = None
        draws = settings.draws or max(1, min(DRAWS, _DEFAULT_SPINS // model.n_sites))
        side_by_side = 1 if settings.perfect else _side_by_side(model, spec.method, betas, draws)
        replicas = min(draws, settings.replicas or side_by_side)
        default_frames, most_frames = 1, draws

    spec = replace(spec, replicas=replicas)
    view = _view(model, settings)
    frames = min(settings.frames or default_frames, most_frames) if view else 0
    plan = SamplePlan(
        *(model, spec, settings, temperatures, betas, stages, sweeps, draws, replicas),
        *(frames, view, seed, seed_is_drawn, fields),
    )
    if not (plan.needs_pilot or settings.perfect):
        settings.refuse("when no burn-in or thinning has to be found", "max_sweeps")
    return plan


def perfect_batch(model: Model) -> int:
    """The most perfect draws that are made at once."""
    fitting = _PERFECT_EDGES // (count_edges(model) + model.n_sites)
    return max(1, min(_PERFECT_DRAWS, fitting))


def _has_edges(settings: SampleSettings) -> bool:
    return settings.representation != "spins" or settings.show == "representations"


def _check_representation(model: Model, settings: SampleSettings, dynamics: bool) -> None:
    if dynamics:
        settings.refuse("to `quench` or `schedule`", "perfect", "representation")
    if settings.perfect:
        unused = "burn_in", "thinning", "sweeps", "algorithm", "start", "replicas"
        settings.refuse("with `perfect`, whose draws are exact and independent", *unused)
    if settings.store == "none":
        settings.refuse("with `store='none'`", "representation")
    if settings.show == "representations" and (dynamics or settings.frames == 0):
        settings.refuse("with `frames=0`, `quench` or `schedule`: it pictures a draw", "show")
    if settings.perfect or _has_edges(settings):
        check_model(model)
    if _has_edges(settings) and not count_edges(model):
        raise InputError(f"{model.name} has no edges, so its clusters and subgraphs are empty")


def _dynamics(
    settings: SampleSettings, stages: tuple[float, ...], n_stages: int
) -> tuple[str, str, int]:
    """The algorithm, the start and the steps of a quench or a schedule."""
    settings.refuse("to a quench or a schedule", "burn_in", "thinning")
    if settings.algorithm == "tempering":
        raise InputError("tempering swaps temperatures, so it cannot follow a quench or a schedule")
    sweeps = settings.sweeps or max(DYNAMICS_SWEEPS, n_stages)
    for count, what in (
        (n_stages, f"{'temperatures' if stages else 'fields'} in the schedule"),
        (settings.draws, "draws"),
    ):
        if (count or 0) > sweeps:
            raise InputError(f"{count:,} {what} need as many `sweeps`, not {sweeps:,}")
    # A random start would be a quench of its own before the heating had begun.
    heats = next((later > stages[0] for later in stages if later != stages[0]), False)
    start = settings.start or ("ordered" if heats else "random")
    return "glauber" if settings.algorithm == "auto" else settings.algorithm, start, sweeps


def _temperatures(
    model: Model, temperature: Numbers | None, beta: Numbers | None
) -> tuple[Floats, Floats]:
    if temperature is None and beta is None:
        raise InputError("give a `temperature`, such as 2.5 or tc, a `beta` or a `schedule`")
    return read_temperatures([model], temperature, beta)


def _visited(schedule: Numbers, what: str, critical: float | None = None) -> list[float]:
    """Entry by entry, since a schedule may come back to a value."""
    entries = schedule.split(",") if isinstance(schedule, str) else np.ravel(schedule).tolist()  # type: ignore[arg-type]
    return [value for entry in entries or [()] for value in parse_numbers(entry, what, critical)]


def _fields(schedule: Numbers) -> tuple[float, ...]:
    return tuple(finite_reals("field_schedule", _visited(schedule, "field_schedule")).tolist())


def _stages(model: Model, schedule: Numbers) -> tuple[float, ...]:
    stages = _visited(schedule, "schedule", model.critical_temperature or None)
    as_temperatures(list(set(stages)))
    return tuple(stages)


def _rungs(model: Model, method: Method, betas: Floats) -> int:
    return len(build_ladder(model, betas)[0]) if method.tempering else 1


def _side_by_side(model: Model, method: Method, betas: Floats, draws: int) -> int:
    """From the settings alone, never the hardware, since it decides which chain gives a draw."""
    fitting = min(_SIDE_BY_SIDE_CHAINS, _SIDE_BY_SIDE_SITES // model.n_sites)
    wanted = max(_LEAST_CHAINS, draws // _DRAWS_PER_CHAIN)
    return max(1, min(wanted, fitting // _rungs(model, method, betas)))


def _view(model: Model, settings: SampleSettings) -> View | None:
    """None if no picture is wanted, or if none was asked for and none can be drawn."""
    if settings.frames == 0:
        return None
    try:
        return view_of(model, settings.show)
    except InputError:
        if settings.frames or settings.show != "spins":
            raise
        return None
