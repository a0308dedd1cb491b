"""`gpu_ising.sweep`: from sizes and temperatures to estimates with error bars."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import xarray as xr

from gpu_ising.errors import InputError, Interrupted
from gpu_ising.jobs.sweep.job import SweepJob
from gpu_ising.jobs.sweep.scan_plans import plan_scan
from gpu_ising.jobs.sweep.sizes import models_of
from gpu_ising.models import Model
from gpu_ising.models.cells import Cell
from gpu_ising.models.families import FamilyFunction
from gpu_ising.names import Algorithm, LatticeName
from gpu_ising.notation import Numbers, Sizes
from gpu_ising.observables.observable import SpinFunction
from gpu_ising.runs.runner import RunOptions, run
from gpu_ising.samplers.configurations import GivenStart
from gpu_ising.samplers.ladder import read_ladder
from gpu_ising.samplers.order_choice import GivenOrder

# The command line prints its own, fuller summary in the place of these.
_log = logging.getLogger("gpu_ising.summary")


def sweep(
    model: Model | Sequence[Model] | FamilyFunction | None = None,
    temperature: Numbers | None = None,
    *,
    beta: Numbers | None = None,
    sizes: Sizes | None = None,
    temperatures: Numbers | None = None,
    betas: Numbers | None = None,
    lattice: LatticeName | Cell | None = None,
    coupling: Any = None,
    field: Any = None,
    couplings: Numbers | None = None,
    fields: Numbers | None = None,
    periodic: bool | Sequence[bool] | None = None,
    antiperiodic: bool | Sequence[bool] | None = None,
    dimension: int | None = None,
    offsets: Any = None,
    disorder: str | None = None,
    random_field: str | None = None,
    disorder_seed: int | None = None,
    realisations: int = 1,
    series: bool = False,
    observables: Mapping[str, SpinFunction] | None = None,
    order: GivenOrder = "auto",
    algorithm: Algorithm = "auto",
    ladder: Numbers | None = None,
    start: GivenStart = None,
    replicas: int | None = None,
    sweeps: int | None = None,
    burn_in: int | None = None,
    precision: float | None = None,
    tc_precision: float | None = None,
    max_sweeps: int | None = None,
    seed: int | str | None = None,
    sources: Mapping[str, Any] | None = None,
    **options: Unpack[RunOptions],
) -> xr.Dataset:
    """Sample each model at each temperature, and estimate its observables with error bars.

    Args:
        model: one or several ready models; or `family(size, rng)`, which returns a model for each
            of `sizes`, or a draw of one; or leave it out and describe lattices.
        sizes: sides, such as [32, (6, 10)] or '32,6x10'. `lattice` (default 'square'), `coupling`,
            `field`, `periodic`, `antiperiodic`, `dimension`, `offsets`, `disorder`, `random_field`
            and `disorder_seed` go to `gpu_ising.lattice`. The last also seeds a family's `rng`.
        temperature: numbers, 'start:stop:count' or 'tc'; left out, the sweep finds the transition.
        beta: inverse temperatures instead; zero is allowed.
        temperatures, betas: the same two, in the plural.
        fields: uniform fields to scan, as numbers or 'start:stop:count'. They add to a model's own.
        couplings: values of one coupling to scan. They go to the entries of `coupling` or
            `offsets` that are written 'J'; without such entries, they multiply every coupling.
        realisations: draws of the disorder to average over. From 32 on they run in batches, which
            keep each one's `moments` and no series.
        series: keep the raw series however many realisations there are, which is far slower.
        observables: further quantities to estimate, by name: functions from int8 spins
            (chain, *shape), on the backend's device, to one number a chain.
        order: in place of the order parameter that is found: 'magnetization', 'staggered',
            'overlap', a wave vector such as 'k=1/2,0', or patterns with a value for each site.
        algorithm: as for `Sampler`.
        ladder: temperatures to temper on, beside those above, in place of the hidden rungs.
        start: 'ordered', 'random' or 'both' in place of the states that compete in the model; or
            configurations to add to those, as an array or a file. They are stored with the run.
        replicas: chains for each point; by default one for each start, and at least 4.
        sweeps: a fixed number of steps. Without it a point runs until it has converged.
        burn_in: steps to run first and leave out; by default they are detected.
        precision: also run until the energy and the order parameter have this relative error.
        tc_precision: without temperatures, run until the total error of Tc is at most this.
        max_sweeps: the cap on a point's steps without `sweeps` (default 1,000,000).
        seed: drawn if left out, and stored in `attrs['seed']` either way.
        sources: the options that made the models from files, stored for `--print-config`.
        options: where and how long to run, and where to save; see `RunOptions`. The file `out`
            gets the raw series too, and a run that it holds is resumed or extended. After
            `max_time` the result has `attrs['finished'] == 0`, and the same call again goes on.

    Returns:
        A Dataset over (size, temperature), with `field` or `coupling` between them in a scan, of
        `energy`, `energy_error`, ..., `converged` and `message`.
        Estimates are NaN where `converged` is false. `series` reads raw series.
        Three sizes or more give `attrs['tc']`, `attrs['nu']`, ... if they cross; see `analyze`.

    Raises:
        InputError: before any work, if a setting cannot be used.
        Interrupted: on Ctrl-C, after saving; it is a KeyboardInterrupt with a `result`.
    """
    described = {
        "coupling": coupling,
        "field": field,
        "periodic": periodic,
        "antiperiodic": antiperiodic,
        "dimension": dimension,
        "offsets": offsets,
        "disorder": disorder,
        "random_field": random_field,
        "lattice": lattice,
        "disorder_seed": disorder_seed,
    }
    models, axis = models_of(model, sizes, order, fields, couplings, **described)

    def job() -> SweepJob:
        plan = plan_scan(
            models,
            axis,
            _either("temperature", temperature, temperatures),
            _either("beta", beta, betas),
            seed,
            order=order,
            algorithm=algorithm,
            ladder=read_ladder(models, ladder),
            start=start,
            replicas=replicas,
            realisations=realisations,
            series=series,
            sweeps=sweeps,
            burn_in=burn_in,
            precision=precision,
            max_sweeps=max_sweeps,
            tc_precision=tc_precision,
        )
        is_remote = any(map(options.get, ("scheduler", "executor", "workers")))
        plan = plan.measuring(observables, options.get("backend", "auto"), is_remote)
        return SweepJob(replace(plan, sources=sources or {}))

    try:
        result = run(job, options)
    except Interrupted as stop:
        if not stop.out_of_time:
            raise
        result = stop.result
        _log.warning("stopped at max_time: %s", stop)
    else:
        if "message" in result and (notes := list(filter(None, result["message"].values.flat))):
            counts = len(notes), int((result["steps"] > 0).sum())
            _log.warning("%d of %d points fell short (see `message`): %s", *counts, notes[0])
    if shortfall := json.loads(result.attrs.get("choices", "{}")).get("shortfall"):
        _log.warning("%s", shortfall)
    return result


def _either(name: str, singular: Numbers | None, plural: Numbers | None) -> Numbers | None:
    if singular is not None and plural is not None:
        raise InputError(f"give {name} or {name}s, not both")
    return plural if singular is None else singular
