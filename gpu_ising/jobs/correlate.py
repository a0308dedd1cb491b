"""`gpu_ising.correlations`: correlations by distance and on each edge, and sizes of clusters."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Unpack

import numpy as np
import xarray as xr

from gpu_ising.analysis.rare_events import Excitation
from gpu_ising.analysis.resampling import replicates
from gpu_ising.analysis.reweighting.curves import jackknife_error
from gpu_ising.backends import Backend
from gpu_ising.checks import whole_number
from gpu_ising.engines.costs import cluster_loads, step_load
from gpu_ising.engines.engine import Floats
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import CORRELATION_DRAWS, MAX_SWEEPS
from gpu_ising.jobs.pilot import Pilot
from gpu_ising.jobs.sweep.naming import full_names
from gpu_ising.jobs.sweep.settings import Settings
from gpu_ising.jobs.sweep.stopping import advice
from gpu_ising.models import Model
from gpu_ising.models.labels import labels_setting, storable
from gpu_ising.models.model import require_model
from gpu_ising.names import Algorithm
from gpu_ising.notation import Numbers, counted
from gpu_ising.observables.fourier_mode import correlation_length, is_a_length
from gpu_ising.observables.observable import binder
from gpu_ising.runs.job import Runner
from gpu_ising.runs.needs import Needs
from gpu_ising.runs.placement import Placement
from gpu_ising.runs.runner import RunOptions, run
from gpu_ising.runs.task_job import Resumable, StoredTask, TableJob, place
from gpu_ising.samplers import Sampler, SamplerSpec, seconds_per_step, structure
from gpu_ising.samplers.configurations import GivenStart, count_given, start_setting
from gpu_ising.samplers.excitations import rare_domains, rare_excitations
from gpu_ising.samplers.resources import require_memory
from gpu_ising.samplers.thermalisation import Spacing, trial_runs
from gpu_ising.storage.task_store import Arrays, TaskStore, nested, part
from gpu_ising.temperatures import read_temperatures

# The method, as docs/correlations.md states it. Each of these decides the result of a seed.
_BLOCKS = 32
_SPINS_IN_ALL_REPLICAS = 2**22
# In an average each realisation has a pilot, whose cost grows with its replicas.
_REPLICAS_OF_A_REALISATION = 8
# Draws are two autocorrelation times apart, so ten of them make a block of twenty.
_SPACING_IN_TAUS, _LEAST_DRAWS_IN_A_BLOCK = 2, 10

_MOST_DRAWS, _MOST_REALISATIONS = 10**9, 10**4
# Measurements whose means are results, and those that enter formulas.
_PLAIN_MEANS = "correlation", "cluster_density", "largest_cluster"
_MOMENTS = "m2", "m4", "fourier_mode"
_MEANS = {"mean_spin": ("node",), "edge_correlation": ("edge",)}
_AXES = {"correlation": ("distance",), "cluster_density": ("cluster_size",), **_MEANS}
# The blocks' sums, their copies in a checkpoint, and the jackknife's.
_COPIES_OF_THE_SUMS = 5

_Work = Callable[..., Resumable]


def correlations(
    model: Model,
    temperature: Numbers | None = None,
    *,
    beta: Numbers | None = None,
    draws: int = CORRELATION_DRAWS,
    realisations: int = 1,
    algorithm: Algorithm = "auto",
    start: GivenStart = None,
    max_sweeps: int | None = None,
    seed: int | str | None = None,
    report: Callable[[str], None] | None = None,
    **options: Unpack[RunOptions],
) -> xr.Dataset:
    """Measure the spatial structure of a model in `draws` configurations at each temperature.

    The chains first run for at most `max_sweeps` steps; where they do not converge, `converged` is
    false and the estimates are NaN. The Dataset has, each with its `_error` and as far as they
    apply, `correlation` over `distance` (for a glass, its connected square), `correlation_length`,
    `cluster_density` over `cluster_size`, `largest_cluster`, `mean_cluster_size`, `binder`,
    `mean_spin` over `node`, and `edge_correlation`, which is <s s'>, over `edge`.
    With `realisations`, all but the last two are averaged over so many draws of the disorder.
    `options` are those of every job; see `RunOptions`. `report` is another name for `progress`.
    """
    given = temperature, beta, draws, algorithm, start, max_sweeps, seed, realisations
    return run(lambda: CorrelateJob(model, *given), {"progress": report} | options)


class CorrelateJob(TableJob):
    """For each temperature and realisation, a pilot, and then the same chains to measure them."""

    command, kind = "correlate", "correlations"

    def __init__(
        self,
        model: Model,
        temperature: Numbers | None,
        beta: Numbers | None,
        draws: int,
        algorithm: str,
        start: GivenStart,
        max_sweeps: int | None,
        seed: int | str | None,
        realisations: int = 1,
    ) -> None:
        super().__init__(seed)
        start = start_setting(start)
        given = count_given(start, require_model(model))
        structure.check_measurable(model)
        draws = whole_number("draws", draws, _BLOCKS * _LEAST_DRAWS_IN_A_BLOCK, _MOST_DRAWS)
        realisations = whole_number("realisations", realisations, 1, _MOST_REALISATIONS)
        self._model, self._draws = model, -(-draws // _BLOCKS) * _BLOCKS
        self._typical = model = _typical_draw(model, realisations)
        self._survey = survey = structure.Survey.of(model, averaged=realisations > 1)
        if not (survey.clusters or survey.means or len(structure.distances(model))):
            raise InputError(
                f"{model.name} has no distances, and its edges differ between `realisations`; "
                "leave those out, or run a sweep"
            )
        replicas = _replicas(model, survey, realisations)
        self._settings = Settings(
            self.seed, algorithm, start, replicas, realisations, max_sweeps=max_sweeps
        )
        # The pilot tries every configuration that was given, however few replicas measure.
        spec = SamplerSpec.of(model, algorithm, start, max(replicas, given), self.seed)
        self._spec, method = replace(spec, replicas=replicas), spec.method
        self._temperatures, self._betas = read_temperatures([model], temperature, beta)
        self.points = len(self._betas) * realisations
        step = step_load(model, method.moves, replicas, method.tempering)
        self._loads = [step, *cluster_loads(model, replicas)]
        self._memory = partial(structure.probe_memory, model, method, chains=replicas)
        self._means = (model.n_sites + model.n_edges) * survey.means
        for_means = 8 * self._means * (_COPIES_OF_THE_SUMS * _BLOCKS + 4 * self.points)
        require_memory(Backend(), for_means, f"the mean of each site and edge of {model.name}")

    def settings(self) -> dict[str, Any]:
        described = {**self._model.settings(), "fingerprint": self._model.fingerprint.hex()}
        record = {"models": [described], "betas": self._betas.tolist(), "draws": self._draws}
        return record | labels_setting(self._model.labels) | self._settings.record()

    def needs(self, placement: Placement) -> Needs:
        (backend,), spec = placement.local_backends([self._loads]), self._spec
        require_memory(backend, self._memory(backend), f"the clusters of {self._model.name}")
        steps = max(trial_runs(spec).values()) + self._draws // spec.replicas
        each = steps * seconds_per_step(self._model, spec.method, backend, spec.replicas)
        numbers = len(structure.distances(self._model)) + len(structure.size_bins(self._model))
        chains, source = spec.replicas * self._model.n_sites // 8, counted(spec.replicas, "chain")
        if (count := self._settings.realisations) > 1:
            source += f" in each of {count:,} realisations"
        return Needs(
            {"n_points": len(self._betas), "draws": self._draws, "replicas": spec.replicas},
            {"draws": f"{self._draws:,} at each temperature, from {source}"},
        ).on(
            backend,
            self.points * each,
            True,
            self._memory(backend),
            chains
            + 8 * _BLOCKS * (self.points * numbers + self._means)
            + 16 * self.points * self._means,
        )

    def compute(self, runner: Runner, store: TaskStore) -> xr.Dataset:
        model, spec, draws = self._model, replace(self._spec, seed=self.seed), self._draws
        backend = place(runner, self._loads, self._memory, f"the clusters of {model.name}")
        count, betas = self._settings.realisations, self._betas.tolist()
        what = counted(len(betas), "temperature") + (
            f" in {count:,} realisations" if count > 1 else ""
        )
        runner.say(f"measuring {what}, backend {backend}, seed {self.seed}")

        def task(
            kind: str, at: tuple[int, int], work: _Work, *more: Any, **rest: Any
        ) -> StoredTask:
            (index, draw), doing = at, "converging" if kind == "pilot" else "measuring"
            name, label = f"{kind} {index}", f"T = {self._temperatures[index]:g}"
            if count > 1:
                name, label = f"{name} {draw}", f"{label}, realisation {draw}"
            build = partial(_of_a_draw, work, model, draw if count > 1 else None, spec, *more)
            cost = spec.replicas * model.n_sites
            return StoredTask(store, name, f"{label}: {doing}, step", build, step_cost=cost, **rest)

        cap, loads = self._settings.max_sweeps or MAX_SWEEPS, Pilot.loads(self._typical, spec)
        goal = max(trial_runs(spec).values())
        pilots = {
            at: task("pilot", at, Pilot, [betas[at[0]]], cap, loads=loads, goal=goal)
            for at in product(range(len(betas)), range(count))
        }
        runner.complete(list(pilots.values()))
        points: list[dict[str, Any]] = []
        measuring: dict[int, list[StoredTask]] = {}
        for index, beta in enumerate(betas):
            own = [pilots[index, draw] for draw in range(count)]
            if failed := [draw for draw, pilot in enumerate(own) if "reason" in pilot.result]:
                message = f"{own[failed[0]].result['reason']}; {advice(self._settings)}"
                which = f"{len(failed)} of {count} realisations, such as number {failed[0]}: "
                points.append(
                    {"converged": False, "message": (which if count > 1 else "") + message}
                )
                store.done |= {pilot.name: 1 for pilot in own}
                continue
            found = [Spacing.of(pilot.result["spacing"]) for pilot in own]
            spacings = [
                one._replace(thinning=math.ceil(_SPACING_IN_TAUS * one.tau)) for one in found
            ]
            longest = Spacing(*map(max, zip(*spacings, strict=True)))
            points.append({"converged": True, "message": ""} | longest._asdict())
            measuring[index] = [
                task(
                    "draws",
                    (index, draw),
                    _Measuring,
                    *(beta, spacing, draws, self._survey),
                    loads=self._loads,
                    goal=_Measuring.length(self._survey, spec, spacing, draws),
                    points=1,
                )
                for draw, spacing in enumerate(spacings)
            ]
        runner.complete([one for own in measuring.values() for one in own])
        for index, own in measuring.items():
            results = [one.result for one in own]
            points[index] |= _averaged(self._typical, betas[index], results, draws)
        return _dataset(model, self._temperatures, self._betas, points).assign_attrs(
            correlation_is_squared=int(self._survey.together > 1),
            correlation_is_connected=int(self._survey.together > 2),
            spins_are_staggered=int(self._typical.staggered and self._survey.together == 1),
            draws=draws,
            replicas=spec.replicas,
            realisations=count,
            backend=backend,
        )


def _typical_draw(model: Model, realisations: int) -> Model:
    """If one draw is a glass, or frustrated, all are sampled and measured as it is."""
    if realisations == 1:
        return model
    if not model.disordered:
        raise InputError(
            "`realisations` applies only to models with `disorder` or a `random_field`"
        )
    typical = model
    for draw in map(model.realisation, range(realisations)):
        if structure.is_glass(draw):
            return draw
        typical = typical if typical.frustrated or not draw.frustrated else draw
    return typical


def _of_a_draw(work: _Work, model: Model, draw: int | None, *more: Any) -> Resumable:
    return work(model if draw is None else model.realisation(draw), *more)


def _replicas(model: Model, survey: structure.Survey, realisations: int) -> int:
    """The largest power of two that holds at most 2^22 spins, and makes a measurement."""
    fitting = max(_SPINS_IN_ALL_REPLICAS // model.n_sites, survey.together)
    most = _BLOCKS if realisations == 1 else _REPLICAS_OF_A_REALISATION
    return min(most, 1 << fitting.bit_length() - 1)


class _Measuring(Resumable):
    """Sums each measurement in 32 blocks, each a stretch of one of its rows, for `_estimates`."""

    def __init__(
        self,
        model: Model,
        spec: SamplerSpec,
        beta: float,
        spacing: Spacing,
        draws: int,
        survey: structure.Survey,
        backend: Backend,
    ) -> None:
        self._sampler = Sampler.from_spec(spec, model, beta=beta, backend=backend)
        self._probe, self._spacing = structure.StructureProbe(self._sampler, survey=survey), spacing
        self._in_a_block, self.goal = draws // _BLOCKS, self.length(survey, spec, spacing, draws)
        self._beta, self._sums = float(beta), Arrays()

    @staticmethod
    def length(survey: structure.Survey, spec: SamplerSpec, spacing: Spacing, draws: int) -> int:
        rows = spec.replicas // survey.together
        return spacing.burn_in + draws // rows * spacing.thinning

    @property
    def steps(self) -> int:
        return self._sampler.steps

    def advance(self, most: int) -> None:
        burn_in, thinning, _ = self._spacing
        made = max(0, self.steps - burn_in) // thinning
        due = burn_in + (made + 1) * thinning
        self._sampler.step(min(most, due - self.steps))
        if self.steps == due:
            for name, values in self._probe.measure().items():
                if made and name not in self._sums:  # a stored run that began without it
                    continue
                sums = self._sums.setdefault(name, np.zeros((_BLOCKS, *values.shape[1:])))
                sums[made // self._in_a_block * len(values) :][: len(values)] += values

    def state(self) -> Arrays:
        return self._sampler.state() | nested("sums", self._sums)

    def restore(self, state: Arrays) -> None:
        self._sums = part("sums", state)
        self._sampler.restore({name: state[name] for name in state if "/" not in name})

    def result(self) -> Arrays:
        blocks = {name: sums.T / self._in_a_block for name, sums in self._sums.items()}
        found = _estimates(self._sampler.model, self._beta, blocks, self._in_a_block * _BLOCKS)
        moments = {name: blocks[name].mean(axis=-1) for name in _MOMENTS if name in blocks}
        return found | nested("moments", moments)


def _averaged(model: Model, beta: float, results: list[Arrays], draws: int) -> Arrays:
    """Each realisation is a block of the jackknife. No error is below the thermal one."""
    each = [{name: one[name] for name in one if "/" not in name} for one in results]
    if len(each) == 1:
        return each[0]
    means = [
        {name: own[name] for name in _PLAIN_MEANS if name in own} | part("moments", result)
        for own, result in zip(each, results, strict=True)
    ]
    shared = [name for name in means[0] if all(name in one for one in means)]
    blocks = {name: np.stack([one[name] for one in means], axis=-1) for name in shared}
    found = _estimates(model, beta, blocks, draws * len(each))
    for name in (name for name in found if name.endswith("_error")):
        thermal = np.hypot.reduce([one[name] for one in each]) / len(each)
        found[name] = np.maximum(found[name], np.nan_to_num(thermal))
    return found


def _estimates(
    model: Model, beta: float, blocks: dict[str, Floats], draws: int
) -> dict[str, Floats]:
    """Values and their jackknife errors."""
    found = {name: replicates(means, np.ones(means.shape[-1])) for name, means in blocks.items()}
    unseen = [Excitation(1), *rare_excitations(model, beta)]
    if "m2" in found:
        second = found.pop("m2")
        unseen += [one.scaled(math.sqrt(second[0])) for one in rare_domains(model, beta)]
        found["mean_cluster_size"] = model.n_sites * second
        found["binder"] = binder(second, found.pop("m4"))
        if "fourier_mode" in found:
            mode = found.pop("fourier_mode")
            found["correlation_length"] = correlation_length(second, mode, model.size)
    estimates = {}
    for name, values in found.items():
        estimates[name] = values[..., 0]
        error = jackknife_error(values)
        events = unseen[:1] if name in _AXES else unseen
        spins = max(one.share(draws) * one.spins for one in events)
        least = spins * _smallest_event(model, name, values[..., 0])
        estimates[f"{name}_error"] = np.maximum(error, least)
    if "mean_spin" in found and not model.has_field:  # by symmetry
        estimates |= dict.fromkeys(("mean_spin", "mean_spin_error"), np.zeros(model.n_sites))
    xi = "correlation_length", "correlation_length_error"
    if xi[0] in found and not is_a_length(estimates[xi[0]], estimates[xi[1]], model.size):
        estimates |= dict.fromkeys(xi, np.array(np.nan))
    return estimates


def _smallest_event(model: Model, name: str, value: Floats) -> Floats | float:
    """How far one draw's measurement moves with one more cluster, or one site more in it."""
    sites = model.n_sites
    if name in _MEANS:  # or with one spin turned
        return 2.0
    if name == "cluster_density":
        return np.asarray(1 / (sites * np.diff(structure.size_bins(model), append=sites + 1)))
    if name == "correlation":  # G(0) is exact; a cluster that spans r cells has r + 1 sites
        distances = structure.distances(model)
        return np.where(distances > 0, np.maximum(distances + 1, 4) / sites, 0.0)
    return (1 if name == "largest_cluster" else 4 * abs(float(value))) / sites


def _dataset(
    model: Model,
    temperatures: Floats,
    betas: Floats,
    points: list[dict[str, Any]],
) -> xr.Dataset:
    variables: dict[str, Any] = {}
    for name, example in max(points, key=len).items():
        values = [point.get(name, np.full(np.shape(example), np.nan)) for point in points]
        axes = ("temperature", *_AXES.get(name.removesuffix("_error"), ()))
        variables[name] = (axes, np.array(values))
    coordinates: dict[str, Any] = {"temperature": temperatures, "beta": ("temperature", betas)}
    if "correlation" in variables:
        coordinates["distance"] = structure.distances(model)
    if "cluster_density" in variables:
        coordinates["cluster_size"] = structure.size_bins(model)
    if "mean_spin" in variables:
        coordinates |= _nodes_and_edges(model)
    attributes = {"model": full_names([model])[0], "n_sites": model.n_sites}
    return xr.Dataset(variables, coordinates, attributes)


def _nodes_and_edges(model: Model) -> dict[str, Any]:
    """Each node's label and field, and each edge's two nodes and coupling."""
    nodes = np.arange(model.n_sites) if model.labels is None else storable(model.labels)
    first, second = nodes[model.edges().T]
    return {
        "node": nodes,
        "node_field": ("node", model.fields()),
        "first_node": ("edge", first),
        "second_node": ("edge", second),
        "edge_coupling": ("edge", model.couplings()),
    }
