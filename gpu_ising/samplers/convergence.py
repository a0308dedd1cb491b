"""The one judge of every job's chains: burn-in, agreement of starts, round trips and precision."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from gpu_ising.analysis import Assessment, Estimate, assess
from gpu_ising.analysis.binning import Bins, Floats, StoredSeries, bin_series
from gpu_ising.analysis.bulk import longest_length, with_bulk
from gpu_ising.analysis.equilibration import burn_in_bins
from gpu_ising.analysis.stationarity import MIN_INDEPENDENT, MIN_STEPS, separation, stationarity
from gpu_ising.backends import Backend
from gpu_ising.engines.pyramid import Pyramid
from gpu_ising.models import Model
from gpu_ising.observables import built_in, leading, of_series
from gpu_ising.observables.bulk import BULK_LENGTH, BULK_SUSCEPTIBILITY, ScalePowers
from gpu_ising.observables.observable import Role
from gpu_ising.samplers.excitations import (
    awaits_rare_events,
    ordering_field,
    rare_domains,
    rare_excitations,
)
from gpu_ising.samplers.ladder import Ladder, too_cold

Series = Mapping[str, Floats | StoredSeries]

MIN_ROUND_TRIPS = 10
# A gap in a user's ladder is named below the first share of swaps, and ends a run below the second.
_LOW_SWAP_RATE, _LEAST_SWAP_RATE = 0.05, 0.001

# The F tests take block means to be Gaussian. Among more replicas, one rare event would fail them.
_MOST_COMPARED = 16
_SPREAD_STEPS = 2**14
# A replica may yet escape from its phase all at once. But a phase that has outlasted the run makes
# tau longer than the run, and about so many tau must fit under the cap.
_FURTHEST_HORIZON = 64
# In cells. The error of a shorter correlation length is judged against this.
_SHORT_LENGTH = 0.4
# Nearer than this to the limit on the length, bulk values are too rough for an early stop.
_EARLY_MARGIN = 1.5


class Status(Enum):
    """What a run has reached, or else what it lacks."""

    CONVERGED = auto()
    IMPRECISE = auto()  # it has converged, but its errors are above the goal
    UNSETTLED = auto()  # a series drifts or is too short, or the replicas disagree
    SEPARATED = auto()  # replicas sit in states of their own, and will not agree by the cap
    MOTIONLESS = auto()
    FEW_ROUND_TRIPS = auto()
    LONE_REPLICA = auto()
    UNFIT_LADDER = auto()  # the user's own, which no number of steps would mend


@dataclass(frozen=True)
class Verdict:
    """`status` and `series`, the name of the one at fault, are for code; `reason` is for people.

    `times` are autocorrelation times, in steps. Only `judge_point` gives an `assessment`.
    """

    status: Status
    reason: str = ""
    series: str = ""
    burn_in: int = 0
    times: dict[str, Estimate] = field(default_factory=dict)
    independent_samples: float = 0.0
    assessment: Assessment | None = None

    @property
    def converged(self) -> bool:
        return self.status in (Status.CONVERGED, Status.IMPRECISE)


@dataclass(frozen=True)
class Convergence:
    """What a job asks of its chains. Series are (replica, step), with the burn-in in place.

    A given `burn_in` is used as it is, and `precision` is a relative error. With `must_move`, a
    series that stands still has not converged. With `each_replica`, every replica must be seen to
    reach equilibrium, however many there are. A reason calls the replicas `rows`.
    """

    burn_in: int | None = None
    precision: float | None = None
    min_independent: float = MIN_INDEPENDENT
    must_move: bool = False
    each_replica: bool = False
    rows: str = "replicas"
    # Whether a point is imprecise while more steps would show the events behind a variance.
    await_rare_events: bool = False
    # A point that would stop early is imprecise unless it has bulk values of this relative error.
    bulk_precision: float | None = None
    # Whether a move joins the replicas of a point, so that errors must come from time alone.
    coupled: bool = False

    def judge(self, series: Series) -> Verdict:
        """Judge any series of one shape, each under its own name."""
        start = self.burn_in or 0
        if next(iter(series.values())).shape[1] - start < MIN_STEPS:
            return Verdict(Status.UNSETTLED, "too few steps", burn_in=start)
        binned = {name: bin_series(rows, start=start) for name, rows in series.items()}
        verdict = self.judge_bins(binned, cut=None if self.burn_in is None else 0)
        return replace(verdict, burn_in=start + verdict.burn_in)

    def judge_bins(self, binned: Mapping[str, Bins], cut: int | None = None) -> Verdict:
        """`judge` for series that are binned alike, whose burn-in is `cut` bins if given."""
        counts = next(iter(binned.values())).counts
        if counts.sum() < MIN_STEPS:
            return Verdict(Status.UNSETTLED, "too few steps")
        found = stationarity(
            binned,
            cut=cut,
            min_independent=self.min_independent,
            pooled={one.title for one in built_in() if one.paired} & binned.keys(),
            compared=_MOST_COMPARED if self.each_replica else None,
            rows=self.rows,
        )
        status = Status.UNSETTLED if found.reason else Status.CONVERGED
        reason, culprit = found.reason, found.series
        for name, bins in binned.items():
            if self.must_move and bins.after(found.cut).variance() == 0:
                status, reason, culprit = Status.MOTIONLESS, f"the {name} never moves", name
                break
            if self.each_replica and not reason and burn_in_bins([bins]) >= len(counts) // 2:
                status, culprit = Status.UNSETTLED, name
                reason = f"one of the {self.rows} lags behind in the {name}"
        times = {name: Estimate(one.tau, one.error) for name, one in found.autocorrelations.items()}
        burn_in = int(counts[: found.cut].sum())
        return Verdict(status, reason, culprit, burn_in, times, found.independent_samples)

    def judge_point(
        self,
        series: Series,
        model: Model,
        beta: float,
        *,
        stranded: bool = False,
        scales: ScalePowers | None = None,
    ) -> Verdict:
        """Judge what a `Sampler` recorded at one temperature, and estimate its observables.

        Chains are `stranded` if they need a tempering ladder and none fits. With `scales`, the
        estimates include those of the bulk.
        """
        found = assess(
            series,
            n_sites=model.n_sites,
            beta=beta,
            burn_in=self.burn_in,
            has_field=model.has_field,
            uniform_field=model.uniform_field,
            side=model.size,
            excitations=rare_excitations(model, beta),
            domains=rare_domains(model, beta),
            ordering_field=ordering_field(model),
            fields=model.fields() if model.uniform_field is None else None,
            min_independent=self.min_independent,
            coupled=self.coupled,
        )
        status, reason = Status.CONVERGED, ""
        if stranded and series["energy"].shape[0] == 1:
            status, reason = Status.LONE_REPLICA, "one replica cannot show that it is stuck"
        elif not found.converged:
            status, reason = Status.UNSETTLED, found.reason
        elif self.precision and (reached := _relative_error(found, series)) > self.precision:
            status = Status.IMPRECISE
            reason = f"the relative error is {reached:.2g}, not {self.precision:g}"
        elif self.await_rare_events and awaits_rare_events(
            model, beta, found, series["energy"].shape
        ):
            status, reason = Status.IMPRECISE, "a variance rests on a few rare events"
        if scales and found.converged:
            found = with_bulk(found, scales, model, beta)
        goal = self.bulk_precision
        if goal and status is Status.CONVERGED and not _bulk_error(found) <= goal:
            status, reason = Status.IMPRECISE, "it has no precise bulk values"
        times, samples = found.autocorrelation_times, found.independent_samples
        return Verdict(status, reason, "", found.burn_in, times, samples, found)

    def judge_prospects(
        self, verdict: Verdict, series: Series, model: Model, horizon: float
    ) -> Verdict:
        """The verdict on a `Sampler`'s series, made final if no run `horizon` times as long could
        bring its replicas to agree. That is for chains which no ladder takes out of their phase.
        """
        early = horizon > _FURTHEST_HORIZON or series["energy"].shape[1] < 2 * MIN_STEPS
        if early or verdict.status is not Status.UNSETTLED:
            return verdict
        binned = {
            one.title: bin_series(series[one.series], absolute=one.absolute)
            for one in of_series(series, has_field=model.uniform_field is None)
            if not one.paired and one.role is not Role.AUXILIARY
        }
        if not (name := separation(binned, horizon, _MOST_COMPARED)):
            return verdict
        reason = f"the {self.rows} disagree on the {name}, each staying in a state of its own"
        return replace(verdict, status=Status.SEPARATED, reason=reason, series=name)

    @staticmethod
    def judge_ladder(round_trips: int | None, least: int = 0) -> Verdict:
        """Judge the fewest round trips of any replica; None if no ladder has to be crossed."""
        least = max(least, MIN_ROUND_TRIPS)
        if round_trips is None or round_trips >= least:
            return Verdict(Status.CONVERGED)
        reason = f"a tempering ladder made {round_trips} of {least} round trips"
        return Verdict(Status.FEW_ROUND_TRIPS, reason)


def judge_given_ladder(
    model: Model, ladder: Ladder, swap_rates: Sequence[float], travel: Verdict
) -> Verdict:
    """The verdict on the `travel` along a user's own ladder, with what is wrong with its rungs.

    `swap_rates` are those between each rung and the next.
    """
    if reason := too_cold(model, ladder):
        return Verdict(Status.UNFIT_LADDER, reason)
    if travel.converged or not (rate := min(swap_rates, default=1)) < _LOW_SWAP_RATE:
        return travel
    gap = swap_rates.index(rate)
    hot, cold = (1 / beta if beta else math.inf for beta in ladder.betas[gap : gap + 2])
    sparse = (
        f"the ladder is too sparse: {rate:.2%} of the swaps between T = {cold:.4g} and {hot:.4g} "
        "are accepted; add rungs there, or leave out `ladder`"
    )
    if rate < _LEAST_SWAP_RATE:
        return Verdict(Status.UNFIT_LADDER, sparse)
    return replace(travel, reason=f"{travel.reason}; {sparse}")


def stops_early(model: Model, length: float, disordered: bool) -> bool:
    """For a forecast: whether a point with this correlation length can pass an `early` check."""
    return length * _EARLY_MARGIN < longest_length(Pyramid(model, Backend()).shape[1], disordered)


def judged_series(recorded: Mapping[str, Floats], model: Model) -> dict[str, Floats]:
    """Those of a `Sampler`'s series that must settle, for `Convergence.judge`.

    Without a field, no result depends on the sign of an order parameter.
    """
    judged = {}
    for one in of_series(recorded):
        if one.role is not Role.AUXILIARY:
            judged[one.title] = abs(recorded[one.series]) if one.absolute else recorded[one.series]
        if one.absolute and not one.paired and model.has_field:
            judged[one.series.replace("_", " ")] = recorded[one.series]
    return judged


def _bulk_error(found: Assessment) -> float:
    """The larger relative error of the bulk values; NaN without any."""
    unknown = Estimate(math.nan, math.nan)
    response = found.estimates.get(BULK_SUSCEPTIBILITY.name, unknown)
    length = found.estimates.get(BULK_LENGTH.name, unknown)
    of_length = length.error / max(length.value, _SHORT_LENGTH) if length.value > 0 else 0
    return max(response.error / response.value, of_length)


def _relative_error(found: Assessment, series: Series) -> float:
    """The largest error / max(|mean|, spread) of the energy, the order and a user's observables.

    The spread, the standard deviation of single measurements, takes over where a mean is near
    zero (the energy at beta = 0), whose relative error no run could lower.
    """
    recent = slice(max(found.burn_in, series["energy"].shape[1] - _SPREAD_STEPS), None)
    worst = 0.0
    for one in leading(of_series(series)).values():
        value, error = found.estimates[one.mean]
        values = (
            abs(series[one.series][:, recent]) if one.absolute else series[one.series][:, recent]
        )
        scale = max(abs(value), float(values.std()))
        worst = max(worst, error / scale if scale else 0.0)
    return worst
