"""`gpu_ising.correlations`: correlations by distance and on each edge, and sizes of clusters."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import xarray as xr

from gpu_ising.analysis.rare_events import Excitation
from gpu_ising.analysis.resampling import replicates
from gpu_ising.backends import Backend
from gpu_ising.checks import whole_number
from gpu_ising.engines.costs import cluster_loads, step_load
from gpu_ising.engines.engine import Floats
from gpu_ising.jobs.defaults import CORRELATION_DRAWS, MAX_SWEEPS
from gpu_ising.jobs.pilot import Pilot
from gpu_ising.jobs.sweep.naming import full_names
from gpu_ising.jobs.sweep.settings import Settings
from gpu_ising.jobs.sweep.stopping import advice
from gpu_ising.models import Model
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
# Draws are two autocorrelation times apart, so ten of them make a block of twenty.
_SPACING_IN_TAUS, _LEAST_DRAWS_IN_A_BLOCK = 2, 10

_MOST_DRAWS = 10**9
_MEANS = {"mean_spin": ("node",), "edge_correlation": ("edge",)}
_AXES = {"correlation": ("distance",), "cluster_density": ("cluster_size",), **_MEANS}
# The blocks' sums, their copies in a checkpoint, and the jackknife's.
_COPIES_OF_THE_SUMS = 5


def correlations(
    model: Model,
    temperature: Numbers | None = None,
    *,
    beta: Numbers | None = None,
    draws: int = CORRELATION_DRAWS,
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
    apply, `correlation` over `distance` (for a glass, its mean square), `correlation_length`,
    `cluster_density` over `cluster_size`, `largest_cluster`, `mean_cluster_size`, `binder`,
    `mean_spin` over `node`, and `edge_correlation`, which is <s s'>, over `edge`.
    `options` are those of every job; see `RunOptions`. `report` is another name for `progress`.
    """
    given = temperature, beta, draws, algorithm, start, max_sweeps, seed
    return run(lambda: CorrelateJob(model, *given), {"progress": report} | options)


class CorrelateJob(TableJob):
    """For each temperature, a pilot, and then the same chains again to measure them."""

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
    ) -> None:
        super().__init__(seed)
        start = start_setting(start)
        given = count_given(start, require_model(model))
        structure.check_measurable(model)
        draws = whole_number("draws", draws, _BLOCKS * _LEAST_DRAWS_IN_A_BLOCK, _MOST_DRAWS)
        self._model, self._draws, replicas = model, -(-draws // _BLOCKS) * _BLOCKS, _replicas(model)
        self._settings = Settings(self.seed, algorithm, start, replicas, max_sweeps=max_sweeps)
        # The pilot tries every configuration that was given, however few replicas measure.
        spec = SamplerSpec.of(model, algorithm, start, max(replicas, given), self.seed)
        self._spec, method = replace(spec, replicas=replicas), spec.method
        self._temperatures, self._betas = read_temperatures([model], temperature, beta)
        self.points = len(self._betas)
        step = step_load(model, method.moves, replicas, method.tempering)
        self._loads = [step, *cluster_loads(model, replicas)]
        self._memory = partial(structure.probe_memory, model, method, chains=replicas)
        self._means = (model.n_sites + model.n_edges) * structure.has_means(model)
        for_means = 8 * self._means * (_COPIES_OF_THE_SUMS * _BLOCKS + 4 * self.points)
        require_memory(Backend(), for_means, f"the mean of each site and edge of {model.name}")

    def settings(self) -> dict[str, Any]:
        described = {**self._model.settings(), "fingerprint": self._model.fingerprint.hex()}
        record = {"models": [described], "betas": self._betas.tolist(), "draws": self._draws}
        return record | self._settings.record()

    def needs(self, placement: Placement) -> Needs:
        (backend,), spec = placement.local_backends([self._loads]), self._spec
        require_memory(backend, self._memory(backend), f"the clusters of {self._model.name}")
        steps = max(trial_runs(spec).values()) + self._draws // spec.replicas
        each = steps * seconds_per_step(self._model, spec.method, backend, spec.replicas)
        numbers = len(structure.distances(self._model)) + len(structure.size_bins(self._model))
        chains, source = spec.replicas * self._model.n_sites // 8, counted(spec.replicas, "chain")
        return Needs(
            {"n_points": self.points, "draws": self._draws, "replicas": spec.replicas},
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
        runner.say(
            f"measuring {counted(self.points, 'temperature')}, backend {backend}, seed {self.seed}"
        )
        task = partial(StoredTask, store, step_cost=spec.replicas * model.n_sites)
        cap, loads = self._settings.max_sweeps or MAX_SWEEPS, Pilot.loads(model, spec)
        places = [f"T = {temperature:g}" for temperature in self._temperatures]
        pilots = [
            task(
                f"pilot {index}",
                f"{places[index]}: converging, step",
                partial(Pilot, model, spec, [beta], cap),
                loads,
                goal=max(trial_runs(spec).values()),
            )
            for index, beta in enumerate(self._betas.tolist())
        ]
        runner.complete(pilots)
        points: list[dict[str, Any]] = []
        measuring = {}
        for index, pilot in enumerate(pilots):
            if "reason" in pilot.result:
                message = f"{pilot.result['reason']}; {advice(self._settings)}"
                points.append({"converged": False, "message": message})
                store.done[pilot.name] = 1
                continue
            found = Spacing.of(pilot.result["spacing"])
            spacing = found._replace(thinning=math.ceil(_SPACING_IN_TAUS * found.tau))
            points.append({"converged": True, "message": ""} | spacing._asdict())
            measuring[index] = task(
                f"draws {index}",
                f"{places[index]}: measuring, step",
                partial(_Measuring, model, spec, self._betas[index], spacing, draws),
                self._loads,
                goal=_Measuring.length(model, spec, spacing, draws),
                points=1,
            )
        runner.complete(list(measuring.values()))
        for index, done in measuring.items():
            points[index] |= done.result
        return _dataset(model, self._temperatures, self._betas, points).assign_attrs(
            draws=draws, replicas=spec.replicas, backend=backend
        )


def _replicas(model: Model) -> int:
    """The largest power of two, up to 32, that holds at most 2^22 spins; a glass needs two."""
    fitting = max(_SPINS_IN_ALL_REPLICAS // model.n_sites, 1 + structure.is_glass(model))
    return min(_BLOCKS, 1 << fitting.bit_length() - 1)


class _Measuring(Resumable):
    """Sums each measurement in 32 blocks, each a stretch of one of its rows, for `_estimates`."""

    def __init__(
        self,
        model: Model,
        spec: SamplerSpec,
        beta: float,
        spacing: Spacing,
        draws: int,
        backend: Backend,
    ) -> None:
        self._sampler = Sampler.from_spec(spec, model, beta=beta, backend=backend)
        self._probe, self._spacing = structure.StructureProbe(self._sampler), spacing
        self._in_a_block, self.goal = draws // _BLOCKS, self.length(model, spec, spacing, draws)
        self._beta, self._sums = float(beta), Arrays()

    @staticmethod
    def length(model: Model, spec: SamplerSpec, spacing: Spacing, draws: int) -> int:
        rows = spec.replicas // 2 if structure.is_glass(model) else spec.replicas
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
        return _estimates(self._sampler.model, self._beta, blocks, self._in_a_block * _BLOCKS)


def _estimates(
    model: Model, beta: float, blocks: dict[str, Floats], draws: int
) -> dict[str, Floats]:
    """Values and their jackknife errors."""
    found = {name: replicates(means, np.ones(_BLOCKS)) for name, means in blocks.items()}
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
        error = values[..., 1:].std(axis=-1) * math.sqrt(_BLOCKS - 1)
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
    attributes = {
        "model": full_names([model])[0],
        "n_sites": model.n_sites,
        "correlation_is_squared": int(structure.is_glass(model)),
        "spins_are_staggered": int(model.staggered and not structure.is_glass(model)),
    }
    return xr.Dataset(variables, coordinates, attributes)


def _nodes_and_edges(model: Model) -> dict[str, Any]:
    """Each node's label and field, and each edge's two nodes and coupling."""
    nodes = np.arange(model.n_sites) if model.labels is None else model.labels
    nodes = nodes if nodes.dtype.kind in "iu" else np.array(list(map(str, nodes)))
    first, second = nodes[model.edges().T]
    return {
        "node": nodes,
        "node_field": ("node", model.fields()),
        "first_node": ("edge", first),
        "second_node": ("edge", second),
        "edge_coupling": ("edge", model.couplings()),
    }
