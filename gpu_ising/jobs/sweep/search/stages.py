"""The stages of a search. Each follows from the plan and its finished points, and nothing else."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gpu_ising.analysis import CriticalEstimate, next_temperatures
from gpu_ising.checks import as_seed
from gpu_ising.errors import InputError
from gpu_ising.jobs import defaults
from gpu_ising.jobs.sweep.analyzing import Analysis, analyze, obstacle_to_scaling
from gpu_ising.jobs.sweep.description import describe
from gpu_ising.jobs.sweep.families import unlike
from gpu_ising.jobs.sweep.loading import rows_of
from gpu_ising.jobs.sweep.phases import may_be_first_order
from gpu_ising.jobs.sweep.plan import Plan, make_plan, with_every_start
from gpu_ising.jobs.sweep.result import assemble
from gpu_ising.jobs.sweep.search import coexisting, long_runs
from gpu_ising.jobs.sweep.search.scan import (
    MOST_POINTS,
    Scan,
    energy_scale,
    first_temperatures,
    rounded,
    typical_temperatures,
)
from gpu_ising.jobs.sweep.settings import Settings
from gpu_ising.models import Model
from gpu_ising.notation import Numbers
from gpu_ising.samplers import SamplerSpec
from gpu_ising.samplers.configurations import GivenStart, start_setting
from gpu_ising.samplers.order_choice import GivenOrder, order_setting
from gpu_ising.storage.sweeps.manifest import Manifest

_MOST_STAGES = 60
# A second look, at sizes that do not clearly cross, takes this share of a long run.
_SECOND_LOOK = 1 / 4
_OFF_CENTRE = 0.4  # of the largest size's reweighting window
# Drift counts once it is most of the error; before that, noise can feign it.
_CLEAR_DRIFT = 0.6


class SearchStage(NamedTuple):
    """What to run next: by a model's index, temperatures and the least steps for each."""

    aim: str
    points: Mapping[int, Mapping[float, int]]
    choices: Mapping[str, Any] = {}  # what later stages must remember


def plan_sweep(
    models: Sequence[Model],
    temperatures: Numbers | None,
    betas: Numbers | None,
    seed: int | str | None,
    start: GivenStart = None,
    replicas: int | None = None,
    order: GivenOrder = "auto",
    **options: Any,
) -> Plan:
    """The plan of a sweep with these `Settings` or, without temperatures, its first stage."""
    settings = Settings(seed=as_seed(seed), start=start_setting(start), **options)
    settings = replace(settings, order=order_setting(order))
    patterns = None if isinstance(order, str) else order
    if replicas is None:
        settings = with_every_start(models, settings, patterns)
    else:
        settings = replace(settings, replicas=replicas)
    left_open: dict[str, Any] = {"seed_drawn": seed is None, "replicas_chosen": replicas is None}
    left_open["patterns"] = patterns
    if temperatures is not None or betas is not None:
        if settings.tc_precision is not None:
            raise InputError("`tc_precision` chooses the temperatures itself; leave them out")
        return make_plan(models, settings, temperatures=temperatures, betas=betas, **left_open)

    if settings.ladder:
        raise InputError("`ladder` goes with given temperatures; a search builds its own ladders")
    tempers = [
        method.tempering
        for method in make_plan(models, settings, temperatures=[math.inf], **left_open).methods
    ]
    if any(tempers) and not any(map(options.get, ("sweeps", "max_sweeps", "tc_precision"))):
        settings = replace(settings, max_sweeps=defaults.MAX_SWEEPS_OF_A_GLASSY_SCAN)
    smallest = _smallest(models)
    first = first_temperatures(energy_scale(models[smallest], tempers[smallest]), tempers[smallest])
    planned = [range(len(first) * (index == smallest)) for index in range(len(models))]
    plan = make_plan(models, settings, temperatures=first, planned=planned, **left_open)
    if settings.tc_precision and (reason := obstacle_to_scaling(assemble(describe(plan)))):
        raise InputError(f"`tc_precision` cannot be met. {reason}")
    plan = replace(
        plan,
        specs=tuple(map(SamplerSpec.with_wrapping, plan.specs, models)),
        choices={"stages": [], "since": 0, "done": False, "shortfall": ""},
    )
    return _with(
        replace(plan, search=True), SearchStage("scan", {smallest: dict.fromkeys(first, 0)})
    )


def resumed(plan: Plan, stored: Manifest) -> Plan:
    """A search at the stage that a stored one has reached. It goes on if more is asked of it."""
    if not (plan.search and stored.settings.get("search")):
        return plan
    temperatures = stored.settings["temperatures"]
    given = dict(zip(stored.coordinates["beta"][1], temperatures, strict=True))
    least = {
        model["key"]: {
            given[beta]: n for beta, n in zip(model["betas"], model["least_steps"], strict=True)
        }
        for model in stored.models
    }
    points = {at: least.get(model["key"], {}) for at, model in enumerate(describe(plan).models)}
    choices = json.loads(stored.attributes["choices"])
    plan = replace(plan.with_only(temperatures).extended(points), choices=choices)
    if stored.describes_same_plan(describe(plan)):
        return plan
    reopened = {"since": len(choices["stages"]), "done": False, "shortfall": ""}
    return replace(plan, choices=choices | reopened)


def following(plan: Plan, result: xr.Dataset) -> Plan:
    """The plan with its next stage, or marked as done, given the result of all its points."""
    after = _following(plan, result)
    thin = {
        model: {
            plan.temperatures[at].item(): 1
            for at in own
            if plan.realisations_at(model, at) < plan.settings.realisations
        }
        for model, own in enumerate(plan.planned)
    }
    # Without a Tc to show for them, the realisations that were asked for go to every point.
    if after.choices["done"] and any(thin.values()) and not analyze(result).critical:
        return _with(plan, SearchStage("average", thin))
    return after


def _following(plan: Plan, result: xr.Dataset) -> Plan:
    if len(plan.choices["stages"]) - plan.choices["since"] >= _MOST_STAGES:
        return ended(plan, f"The search stopped after {_MOST_STAGES} stages.")
    scales = _scales(plan, result)
    scans = {
        index: Scan(result.isel(size=index), scales[index])
        for index, own in enumerate(plan.planned)
        if own
    }
    if stage := _scan(plan, scans, scales):
        return _with(plan, stage)
    goal, recent = plan.settings.tc_precision, plan.choices["stages"][plan.choices["since"] :]
    sharpened = any(stage["aim"] == "sharpen" for stage in recent)
    finished = obstacle_to_scaling(result, least_sizes=2) or (sharpened and not goal)
    if finished and not may_be_first_order(rows_of(result)):
        return ended(plan)
    found = analyze(result)
    aim, points = coexisting.next_points(plan, found, [stage["aim"] for stage in recent])
    if points:
        return _with(plan, SearchStage(aim, points))
    if finished or found.discontinuity:
        return ended(plan, coexisting.shortfall(found, goal))
    estimate = found.scaling.estimates.get("temperature")
    if goal and estimate and estimate.error <= goal:
        return ended(plan)
    if goal and estimate and estimate.drift > max(goal, _CLEAR_DRIFT * estimate.error):
        cause = f"corrections to scaling leave {estimate.drift:.2g}; add larger sizes"
        return ended(plan, _missed(goal, estimate, cause))

    if estimate and sharpened:
        plan = replace(plan, tc_variance=estimate.error**2 * long_runs.made(plan))
    stages = [_at_crossing(plan, found, estimate)]
    if not estimate:
        stages = [_across_bracket(plan, found), _second_look(plan, scans), *stages]
    for stage in stages:
        if (larger := _with(plan, stage)).record() != plan.record():
            return larger
    cause = "only more `realisations` lower that" if plan.settings.realisations > 1 else ""
    return ended(plan, _missed(goal, estimate, cause or "raise `max_sweeps`") if goal else "")


def ended(plan: Plan, shortfall: str = "") -> Plan:
    """The search with no further stage, and what kept it from its goal."""
    return replace(plan, choices={**plan.choices, "done": True, "shortfall": shortfall})


def foreseen(
    plan: Plan, critical_beta: float | None, tc_variance: float | None, taus: dict[str, float]
) -> Plan:
    """For a forecast: the plan with about the stages that it still lacks.

    It takes guesses of Tc, of the `Plan`'s `tc_variance` and of `taus_at`, until it has its own.
    """
    choices, goal = plan.choices, plan.settings.tc_precision
    sharpened = any(stage["aim"] == "sharpen" for stage in choices["stages"][choices["since"] :])
    if choices["done"] or (sharpened and not goal):
        return plan
    plan = replace(plan, choices={"taus": taus, **choices})
    guess = 1 / critical_beta if critical_beta else float(np.median(plan.temperatures))
    centre, steps = choices.get("centre", guess), long_runs.default_steps(plan)
    if goal and (variance := plan.tc_variance or tc_variance):
        steps = long_runs.final_steps(plan, variance, goal)
    points, spacing = {}, choices.get("spacing") or long_runs.spacing(centre / 100)
    for index, long in long_runs.spread(plan, steps, centre, spacing).items():
        typical = typical_temperatures(plan.models[index], plan.temperatures.max(), guess)
        points[index] = dict.fromkeys(() if sharpened else typical[len(plan.planned[index]) :], 0)
        if critical_beta and len(plan.models) > 1:
            points[index] |= long
    return plan.extended(points)


def _smallest(models: Sequence[Model]) -> int:
    return min(range(len(models)), key=lambda index: models[index].n_sites)


def _scales(plan: Plan, result: xr.Dataset) -> list[float]:
    """Sizes of one model share the scale of the smallest, and so their temperatures."""
    own = range(len(plan.models))
    sources = [_smallest(plan.models)] * len(own) if not unlike(rows_of(result)) else own
    scales = {at: energy_scale(plan.models[at], plan.methods[at].tempering) for at in set(sources)}
    return [scales[at] for at in sources]


def _scan(plan: Plan, scans: dict[int, Scan], scales: list[float]) -> SearchStage | None:
    """Widen, then refine; sizes without points start from what the smallest has found."""
    aim, added = "scan", {index: scan.wider() for index, scan in scans.items()}
    if not any(added.values()):
        aim, added = "refine", {index: scan.finer() for index, scan in scans.items()}
    if not any(added.values()):
        aim, guide = "scan", min(scans, key=lambda index: plan.models[index].n_sites)
        for index in sorted(set(range(len(plan.models))) - set(scans)):
            tempering = plan.methods[index].tempering
            added[index] = first_temperatures(scales[index], tempering)
            if scales[index] == scales[guide] and not tempering:
                added[index] = scans[guide].coarse()
    points = {index: dict.fromkeys(values, 0) for index, values in added.items() if values}
    return SearchStage(aim, points) if points else None


def _across_bracket(plan: Plan, found: Analysis) -> SearchStage:
    """The sizes change order within a gap of their histograms: fill it."""
    (low, high), points = found.scaling.bracket, {}
    for index, name in enumerate(plan.names):
        if low > 0 and high < math.inf and (joined := found.reweightings.get(name)):
            wanted = next_temperatures(joined, low, high).tolist()
            if len(wanted) + len(plan.planned[index]) <= MOST_POINTS:
                points[index] = {rounded(t, min(joined.window(t), t) / 10): 0 for t in wanted}
    return SearchStage("fill the gap", points)


def _second_look(plan: Plan, scans: dict[int, Scan]) -> SearchStage:
    """Sizes that are close together, or small, cross only weakly."""
    points = {
        index: dict.fromkeys(scans[index].at_transition(), math.ceil(steps * _SECOND_LOOK))
        for index, steps in enumerate(long_runs.default_steps(plan))
        if not plan.methods[index].tempering
    }
    return SearchStage("look again", points)


def _at_crossing(plan: Plan, found: Analysis, estimate: CriticalEstimate | None) -> SearchStage:
    """The long runs at Tc, which give the crossing and the slopes alike."""
    if not found.scaling.crossings:
        return SearchStage("", {})
    largest = max(found.scaling.crossings, key=lambda crossing: crossing.sizes[::-1])
    centre = (estimate or largest.temperature).value
    window = min(centre / 10, *(one.window(centre) for one in found.reweightings.values()))
    chosen: dict[str, Any] = {}
    moved = abs(plan.choices.get("centre", math.inf) - centre) > _OFF_CENTRE * window
    if moved or len(plan.choices.get("taus", ())) < len(found.reweightings):
        chosen = {
            "centre": rounded(centre, window / 10),
            "spacing": long_runs.spacing(window),
            "taus": long_runs.taus_at(found.results[0], centre),
        }
        plan = replace(plan, choices={**plan.choices, **chosen})
    steps = long_runs.default_steps(plan)
    if (goal := plan.settings.tc_precision) and estimate:
        steps = long_runs.lengthened(plan, estimate.error / goal)
    points = long_runs.spread(plan, steps, plan.choices["centre"], plan.choices["spacing"])
    return SearchStage("sharpen", points, chosen)


def _with(plan: Plan, stage: SearchStage) -> Plan:
    names = plan.names
    points = {names[index]: list(map(list, own.items())) for index, own in stage.points.items()}
    choices = {**plan.choices, **stage.choices}
    choices["stages"] = [*choices["stages"], {"aim": stage.aim, "points": points}]
    return replace(plan.extended(stage.points).ordered(), choices=choices)


def _missed(goal: float, estimate: CriticalEstimate | None, cause: str) -> str:
    if estimate is None:
        return f"Tc is not known to {goal:g}, since the sizes give no Tc."
    return f"Tc is known to {estimate.error:.2g}, not {goal:g}: {cause}."
