"""When a point stops. The rule reads the point's own data, at step counts fixed in advance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu_ising.analysis import Assessment
from gpu_ising.analysis.binning import StoredSeries
from gpu_ising.analysis.glass import overlap_distribution
from gpu_ising.jobs.sweep.settings import FEW_REALISATIONS, Settings
from gpu_ising.models import Model
from gpu_ising.observables import of_series, order_parameter
from gpu_ising.observables.bulk import ScalePowers
from gpu_ising.samplers.convergence import Convergence, Status, judge_given_ladder
from gpu_ising.samplers.excitations import awaits_round_trips
from gpu_ising.samplers.ladder import build_ladder
from gpu_ising.storage.sweeps.chain_groups import ChainGroup, Outcome
from gpu_ising.storage.sweeps.spool import windows

Series = Mapping[str, StoredSeries]

# Small models get a longer first stretch: it costs them little and sharpens every estimate.
_FIRST_CHECK_UPDATES = 2**23
_FIRST_CHECK_RANGE = (1024, 4096)
# Where its errors shrink with the lattice, a large one may stop before that.
_EARLY_CHECK_UPDATES, _EARLIEST_CHECK = 2**28, 64
# Its bulk values must then have these relative errors: with sweeps alone, and with dearer moves.
_EARLY_PRECISION = 0.01, 0.03
_STORED_DECIMALS = 7  # of P(q), which would else double a checkpoint's text
NO_LADDER = "tempering is off at this size; use a smaller size or a higher temperature"


def checks(model: Model, settings: Settings, least: int = 0, bulk: bool = False) -> Iterator[int]:
    """The step counts at which a point is judged: n, 1.5 n, 2 n, 3 n, 4 n, ... and the cap.

    A `least` number of steps below the cap takes the place of the checks before it. Under `auto`,
    points that measure the `bulk` are judged early too, and then twice as often.
    """
    skipped, last = settings.burn_in or 0, last_check(settings)
    if settings.sweeps is None:
        shortest, longest = _FIRST_CHECK_RANGE
        steps = shortest if settings.realisations > FEW_REALISATIONS else longest
        while steps > shortest and steps * model.n_sites > _FIRST_CHECK_UPDATES:
            steps //= 2
        early = bulk and settings.algorithm == "auto"
        while early and steps > _EARLIEST_CHECK and steps * model.n_sites > _EARLY_CHECK_UPDATES:
            steps //= 2
        if skipped + steps <= least < last:
            yield least
        while skipped + steps < last:
            between = range(steps, 2 * steps, steps // (4 if steps < shortest else 2))
            yield from (skipped + n for n in between if least < skipped + n < last)
            steps *= 2
    yield last


def last_check(settings: Settings) -> int:
    """The most steps that a point takes. A burn-in that the user gave comes on top."""
    return (settings.burn_in or 0) + (settings.sweeps or settings.max_sweeps or 0)


def judge_group(
    group: ChainGroup,
    series: Sequence[Series],
    model: Model,
    settings: Settings,
    last: bool,
    scales: ScalePowers | None = None,
    coupled: bool = False,
) -> tuple[Outcome, ...]:
    """The outcomes of a group's points if it ends at this check, and none if it goes on.

    A ladder ends as a whole: every point satisfied or hopeless, and every replica well travelled.
    A move may have `coupled` the replicas.
    """
    swaps, open_ended = group.swaps, settings.sweeps is None
    measured = series[0]["energy"].shape[1] - (settings.burn_in or 0)
    early = not last and measured < _FIRST_CHECK_RANGE[0]
    goal = _EARLY_PRECISION[not group.sweeps_alone] if early else None
    convergence = Convergence(
        settings.burn_in,
        settings.precision,
        await_rare_events=open_ended,
        bulk_precision=goal,
        coupled=coupled,
    )
    steps = series[0]["energy"].shape[1]
    rungs = build_ladder(model, np.array(group.betas), settings.ladder) if swaps else None
    # Paired replicas are half as many witnesses of a missed valley, so each rung must be renewed.
    least = len(rungs.betas) if rungs and coupled else 0
    trips = swaps.round_trips if swaps and swaps.unbroken else None
    ladder = convergence.judge_ladder(trips, least)
    cure, stranded = advice(settings), bool(rungs and (rungs.too_long or rungs.ends_cold))
    if rungs and swaps and settings.ladder:
        ladder = judge_given_ladder(model, rungs, swaps.of_rungs or (), ladder)
        cure = f"add hotter rungs to `ladder`, {cure}" if stranded else cure
    elif stranded:
        cure = NO_LADDER
    unfit = ladder.status is Status.UNFIT_LADDER
    last = last or unfit
    if not (ladder.converged or last):
        return ()
    lone_glass = settings.realisations == 1 and (coupled or model.disordered)
    if rungs and trips and not last and awaits_round_trips(model, rungs, trips, steps, lone_glass):
        return ()
    outcomes = []
    for index, beta in enumerate(group.betas):
        point = convergence.judge_point(
            series[index], model, beta, stranded=stranded, scales=scales
        )
        if stranded or not (swaps and swaps.unbroken):
            horizon = max(last_check(settings) / steps, 1)
            point = convergence.judge_prospects(point, series[index], model, horizon)
        if not (point.status in (Status.CONVERGED, Status.SEPARATED) or last):
            return ()
        blames_ladder = not ladder.converged and (point.converged or settings.ladder)
        verdict = ladder if blames_ladder else point
        message = verdict.reason
        if message and not unfit:
            message += f"; {advice(settings) if verdict.converged else cure}"
        outcome = Outcome(steps, point.assessment, verdict.converged, message)
        if swaps:
            made = float(swaps.round_trips)
            tempering = {"swap_rate": swaps.swap_rates[index], "round_trips": made}
            outcome = replace(outcome, tempering=tempering)
        if settings.realisations > 1 and outcome.converged and point.assessment:
            own = _overlap_distribution(series[index], point.assessment, model)
            outcome = replace(outcome, overlap_distribution=own)
        outcomes.append(outcome)
    return tuple(
        replace(outcome, lowest_energy=_lowest_energy(own))
        for outcome, own in zip(outcomes, series, strict=True)
    )


def ladder_is_off(model: Model, group: ChainGroup, settings: Settings) -> bool:
    """Whether a tempering group runs without the hidden rungs that it needs."""
    return build_ladder(model, np.array(group.betas), settings.ladder).too_long


def _overlap_distribution(
    series: Series, found: Assessment, model: Model
) -> tuple[list[float], list[float]] | None:
    if not (order := order_parameter(of_series(series))).paired:
        return None
    kept, tau = series[order.series].after(found.burn_in), found.autocorrelation_times["order"]
    both = overlap_distribution(kept, model.n_sites, tau.value, has_field=model.has_field)
    densities, errors = np.round(both, _STORED_DECIMALS).tolist()
    return densities, errors


def _lowest_energy(series: Series) -> float:
    replicas, steps = (energy := series["energy"]).shape
    return min(float(energy.read(part).min()) for part in windows(steps, replicas * len(series)))


def advice(settings: Settings) -> str:
    """What to do about a point that needs more steps."""
    action = "raise `max_sweeps`" if settings.sweeps is None else "raise or leave out `sweeps`"
    return action if settings.algorithm == "auto" else f"{action}, or try `algorithm='auto'`"
