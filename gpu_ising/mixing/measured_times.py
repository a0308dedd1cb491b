"""Autocorrelation times against the size, in steps and in seconds, and the dynamic exponent."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpu_ising.analysis import Estimate
from gpu_ising.backends import Backend, backend_for
from gpu_ising.backends.costs import Load
from gpu_ising.checks import as_seed, check_count, one_of
from gpu_ising.engines.costs import serial_load, step_load
from gpu_ising.engines.engine import Floats
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import MAX_SWEEPS
from gpu_ising.mixing.history import History
from gpu_ising.mixing.slopes import measured_slope
from gpu_ising.mixing.study import Case, Models, Row, Study, algorithms, cases, grouped
from gpu_ising.models import Model
from gpu_ising.models.values import finite_number
from gpu_ising.names import (
    MEASURED_CHAINS,
    MIXING_OBSERVABLES,
    Algorithm,
    BackendName,
    MeasuredChain,
    MixingObservable,
)
from gpu_ising.notation import Numbers
from gpu_ising.observables import of_series, order_parameter
from gpu_ising.representations import JerrumSinclair, check_model
from gpu_ising.runs.progress import ProgressOption, line_printer
from gpu_ising.samplers import Sampler, choose_method

RIVALS: tuple[MeasuredChain, ...] = ("huber", "jerrum-sinclair", "swendsen-wang", "glauber")


def autocorrelation(
    model: Models,
    temperature: Numbers | None = None,
    *,
    beta: Numbers | None = None,
    algorithm: MeasuredChain | Iterable[MeasuredChain] = "glauber",
    observable: MixingObservable = "slowest",
    precision: float = 0.05,
    replicas: int = 16,
    max_sweeps: int = MAX_SWEEPS,
    seed: int | str | None = None,
    backend: BackendName | Backend = "auto",
    threads: int | None = None,
    progress: ProgressOption = False,
) -> Study:
    """tau = 1/2 + sum of rho in a sampler's steps, and z from tau ~ L^z; by default at Tc.

    `observable` is "energy", the signed "order" parameter, "abs-order", or the "slowest" of them.
    A point runs until tau has the relative error `precision`, or for `max_sweeps` steps. One that
    has not `converged` has no tau and enters no fit. `seconds_per_step` is that of one chain,
    measurement included: CPU time, or wall time on a GPU. An independent sample takes 2 tau steps.
    """
    report = line_printer(progress)
    names = algorithms(algorithm, MEASURED_CHAINS)
    observable = one_of("observable", observable, MIXING_OBSERVABLES)
    if not 0 < finite_number("precision", precision) < 1:
        raise InputError(f"precision is a relative error between 0 and 1, not {precision:g}")
    if "jerrum-sinclair" in names and observable.endswith("order"):
        raise InputError(f"jerrum-sinclair has no spins, and so no observable {observable!r}")
    listed = cases(model, "tc" if temperature is None and beta is None else temperature, beta)
    for case in listed:
        if {"huber", "jerrum-sinclair"} & set(names):
            check_model(case.model)
    replicas = check_count("replicas", replicas, least=4)
    # One backend for the whole study, since it compares the seconds of its points.
    loads = [_load(case.model, name, replicas) for case in listed for name in names]
    settings = _Effort(
        observable,
        precision,
        replicas,
        check_count("max_sweeps", max_sweeps, least=1),
        as_seed(seed),
        backend_for(loads, backend, threads),
    )
    points = []
    for case in listed:
        for name in names:
            found = _measure(case, name, settings)
            points.append(case.row() | {"algorithm": name} | found)
            tau = Estimate(found["tau"], found["tau_error"]) if found["converged"] else "unknown"
            report(f"{case}, {name}: tau is {tau} after {found['steps']:,} steps")
    shown = vars(settings) | {"backend": settings.backend.name}
    return Study("autocorrelation", points, shown, _exponents(points))


def huber(model: Models, temperature: Numbers | None = None, **options: Any) -> Study:
    """`autocorrelation` of the energy under Huber's chain and its three rivals.

    `steps_over_huber` and `seconds_over_huber` are a sample's cost relative to Huber's chain.
    """
    study = autocorrelation(model, temperature, algorithm=RIVALS, observable="energy", **options)
    for index, point in enumerate(study.points):
        own = study.points[index - index % len(RIVALS)]
        for unit, name in ("steps", "tau"), ("seconds", "seconds_per_sample"):
            known = point[name] and own[name]
            point[f"{unit}_over_huber"] = point[name] / own[name] if known else None
    return replace(study, kind="huber")


def _load(model: Model, algorithm: str, replicas: int) -> Load:
    if algorithm == "jerrum-sinclair":
        return serial_load(model.n_edges, replicas)
    method = choose_method(model, algorithm)
    return step_load(model, method.moves, replicas, method.tempering)


@dataclass(frozen=True)
class _Effort:
    observable: str
    precision: float
    replicas: int
    max_sweeps: int
    seed: int
    backend: Backend


class _TimedChains:
    """Replicas of any algorithm, with the series that must converge, and the time they took."""

    def __init__(self, case: Case, algorithm: MeasuredChain, settings: _Effort) -> None:
        shared: Row = {
            "replicas": settings.replicas,
            "seed": settings.seed,
            "backend": settings.backend,
        }
        self._chains: Sampler | JerrumSinclair
        if algorithm == "jerrum-sinclair":
            self._chains = JerrumSinclair(case.model, beta=case.beta, **shared)
        else:
            unpaired = choose_method(case.model, algorithm).tempering and algorithm == "auto"
            name: Algorithm = "tempering" if unpaired else algorithm
            self._chains = Sampler(case.model, beta=case.beta, algorithm=name, **shared)
        self._signed = settings.observable in ("order", "slowest")
        self._symmetric = not case.model.has_field
        self._clock = time.perf_counter if settings.backend.name == "cuda" else time.process_time
        self._chains.record(1)  # the first step may import or compile something
        self.seconds = 0.0

    def record(self, steps: int) -> dict[str, Floats]:
        began = self._clock()
        series = self._chains.record(steps)
        self.seconds += self._clock() - began
        if "bond_energy" in series:
            return {"energy": series["bond_energy"], "odd-nodes": series["odd_nodes"]}
        found = order_parameter(of_series(series))
        # Neighbouring overlaps share a replica.
        order = series[found.series][0, :-1:2] if found.paired else series[found.series][0]
        measured = {"energy": series["energy"][0], "abs-order": np.abs(order)}
        if self._signed:
            if self._symmetric:
                # A reversed chain is as good as any, and shows it if the sign never turns.
                order[1::2] *= -1
            measured["order"] = order
        return measured


def _measure(case: Case, algorithm: MeasuredChain, settings: _Effort) -> Row:
    chains = _TimedChains(case, algorithm, settings)
    history, precise = History(chains.record, settings.replicas, settings.precision), False
    while not precise and history.extend(settings.max_sweeps):
        verdict = history.judge()
        if verdict.converged:
            slowest = max(verdict.times, key=lambda name: verdict.times[name].value)
            observable = slowest if settings.observable == "slowest" else settings.observable
            tau, error = verdict.times[observable]
            precise = error <= settings.precision * tau

    per_step = chains.seconds / (history.steps * settings.replicas)
    row: Row = {"converged": verdict.converged, "steps": history.steps}
    row["seconds_per_step"] = per_step
    if not verdict.converged:
        unknown = dict.fromkeys(("observable", "tau", "tau_error", "seconds_per_sample"))
        advice = "raise `max_sweeps`"
        if verdict.series == "order":
            advice += ", or pass `observable='abs-order'`, which needs no change of sign"
        return row | unknown | {"message": f"not converged, since {verdict.reason}; {advice}"}
    return row | {
        "observable": observable,
        "tau": tau,
        "tau_error": error,
        "seconds_per_sample": 2 * tau * per_step,
        "message": "" if precise else "the precision was not reached; raise `max_sweeps`",
    }


def _exponents(points: list[Row]) -> list[Row]:
    fits = []
    converged = (point for point in points if point["tau"])
    for (algorithm, temperature), own in grouped(converged, "algorithm", "temperature").items():
        sizes, taus, errors = np.array([[p["size"], p["tau"], p["tau_error"]] for p in own]).T
        if z := measured_slope(np.log(sizes), np.log(taus), errors / taus):
            named = {"algorithm": algorithm, "temperature": temperature}
            fitted = {"z": z.value, "z_error": z.error, "sizes": [p["size"] for p in own]}
            fits.append(named | fitted)
    return fits
