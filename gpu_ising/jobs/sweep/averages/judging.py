"""Whether a disorder average is in equilibrium and precise, and its estimates.

The tests are those of the field (Katzgraber, Körner and Young, Phys. Rev. B 73, 224432 (2006)),
made on the average: single realisations are too noisy for them.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_ising.analysis import Assessment, Estimate
from gpu_ising.analysis.averages import DisorderSample, Sample
from gpu_ising.analysis.glass import overlap_densities
from gpu_ising.analysis.moments import Moments
from gpu_ising.analysis.rare_events import SMALL_SET, Excitation
from gpu_ising.engines.engine import Floats
from gpu_ising.engines.realisations.engine import cell_shift
from gpu_ising.engines.realisations.moments import GAPS, REPLICAS
from gpu_ising.jobs.sweep.averages.records import Record, ensemble_of, joined, round_trips
from gpu_ising.jobs.sweep.averages.schedule import few, needed_trips
from gpu_ising.jobs.sweep.settings import FEW_REALISATIONS, MOST_REALISATIONS, Settings
from gpu_ising.jobs.sweep.stopping import NO_LADDER, advice
from gpu_ising.models import Model
from gpu_ising.observables import of_series, order_parameter
from gpu_ising.observables.magnetization import MAGNETIZATION
from gpu_ising.samplers import SamplerSpec
from gpu_ising.samplers.excitations import rare_domains, rare_excitations
from gpu_ising.storage.sweeps.chain_groups import Outcome

Flags = NDArray[np.bool_]

_SHORTEST_BIN = 32
# A change counts from so many of its own errors, if it is this share of the average's error too.
_SIGNIFICANT, _MATERIAL = 3.5, 0.5
# The identity holds only on average, so no longer run would mend a failure by chance.
_SIGNIFICANT_IDENTITY = 4.5
# A realisation is slow with under this share of the round trips by which it would have settled.
_SLOW = 0.5
# Without a `precision`, thermal noise may outweigh the realisations' spread below these relative
# errors. That of an energy near zero is taken of the strongest coupling.
_FINE_ENOUGH = {"energy": 0.002, "order_2": 0.005}
_DRAWS = 3
_WORDS = {"energy": "energy", "order": "order parameter", "order_2": "order parameter's square"}


class Judgement:
    """Of all the batches of a ladder."""

    def __init__(
        self, records: Sequence[Record], model: Model, spec: SamplerSpec, settings: Settings
    ) -> None:
        self._records, self._model, self._settings = records, model, settings
        self._observables = of_series(spec.recorded(model), model.has_field)
        self._order = order_parameter(self._observables)
        self._ensemble: DisorderSample = ensemble_of(records)
        self._tallies = joined(records, "tallies")
        self._slow = int((round_trips(self._tallies) < _SLOW * needed_trips(records[0])).sum())

    def outcomes(self, betas: Sequence[float], is_rough: bool) -> tuple[list[Outcome], bool]:
        """Those at these betas, and whether longer runs would improve any.

        Points that are rough, as those by which a search finds its way, need only equilibrium.
        """
        ensemble, first = self._ensemble, self._records[0]
        rungs = np.searchsorted(ensemble.betas, betas).tolist()
        is_cold = np.arange(len(ensemble.betas))[::-1] < first["cold_rungs"]
        # With no other start to disagree with, a frozen glass would pass every test.
        is_stranded = is_cold & first["too_long"] & self._order.paired
        failures = list(self._failures(is_cold))
        found, steps = self._assessments(), int(joined(self._records, "steps").max())
        outcomes, wants_more = [], False
        for rung in rungs:
            failure = next((reason for reason, failed in failures if failed[rung]), "")
            converged = not (failure or is_stranded[rung])
            message, is_thermal = self._shortfall(rung) if converged else (failure, True)
            wants_more |= is_thermal and bool(message or not is_rough) and not is_stranded[rung]
            if is_stranded[rung]:
                message = NO_LADDER
            elif message and is_thermal:
                message += f"; {advice(self._settings)}"
            assessment = (
                found[rung]
                if converged
                else Assessment(False, message, found[rung].burn_in, 0, {}, {})
            )
            lowest = np.concatenate([one["sums"][:, rung, -1] for one in self._records]).mean()
            outcomes.append(
                Outcome(
                    steps,
                    assessment,
                    converged,
                    message,
                    self._tempering(rung),
                    float(lowest * ensemble.energy_scale) if math.isfinite(lowest) else None,
                    self._overlap_distribution(rung) if converged else None,
                )
            )
        return outcomes, wants_more

    def _failures(self, is_cold: Flags) -> Iterator[tuple[str, Flags]]:
        """Each test, and the rungs that fail it."""
        ensemble, moments = self._ensemble, self._ensemble.moments
        count = ensemble.lengths.shape[1]
        is_short = ensemble.lengths[0].min() < _SHORTEST_BIN or not ensemble.lengths.all()
        yield "the run is too short to show equilibrium", np.full(len(is_cold), is_short)
        trips = f"{self._slow} of {count} realisations have made too few round trips"
        yield trips + self._sparse_gap(), is_cold & (self._slow > few(count))
        for earlier in ensemble.bins[1:]:
            for name, before in earlier.items():
                change = moments[name].plus(before, -1)
                yield f"the average {_WORDS[name]} still drifts", _is_clear(change, moments[name])
        for gap, name in zip(GAPS, ("energy", "order", "order"), strict=True):
            if gap in moments and (self._model.has_field or gap != "sign_gap"):
                yield (
                    "replicas from different starts disagree",
                    _is_clear(moments[gap], moments[name]),
                )
        if (excess := self._excess_energy()) is not None:
            value, error = excess.estimate()
            above = "the energy is still above what the link overlap gives"
            yield above, value > _SIGNIFICANT_IDENTITY * error

    def _excess_energy(self) -> Sample | None:
        """Gaussian couplings have e + h m = -beta (sum of J^2 / N) (1 - q_l) in equilibrium.

        Before it, the left side is too high and the right one too low (Katzgraber, Palassini and
        Young, Phys. Rev. B 63, 184422 (2001)).
        """
        model, ensemble, moments = self._model, self._ensemble, self._ensemble.moments
        field, sizes = model.uniform_field, np.unique(abs(model.clean.couplings()))
        is_gaussian = (
            model.settings().get("disorder") == "gaussian" and "family" not in model.settings()
        )
        if not (is_gaussian and len(sizes) == 1 and field is not None and self._order.paired):
            return None
        scale = ensemble.energy_scale
        factor = ensemble.betas * sizes[0] * (sizes[0] / scale) * model.n_edges / model.n_sites
        excess = moments["energy"].plus(moments["magnetization"], field / scale)
        excess = excess.plus(moments["link_overlap"], -factor)
        return excess._replace(values=excess.values + factor)

    def _shortfall(self, rung: int) -> tuple[str, bool]:
        """How the precision is missed, and whether the thermal noise is what stands in the way."""
        ensemble, goal = self._ensemble, self._settings.precision
        if goal is None:
            return "", any(self._is_noisy(name, rung) for name in _FINE_ENOUGH)
        misses = []
        for name, variances in self._variances().items():
            value, error = (one[rung] for one in ensemble.moments[name].estimate())
            if error > goal * (scale := max(abs(value), math.sqrt(variances[:, rung].mean()))):
                misses.append((ensemble.thermal_share(name)[rung] > 0.5, error / scale, name))
        if not misses:
            return "", False
        is_thermal, relative, name = max(misses)
        message = f"the {_WORDS[name]} has a relative error of {relative:.2g}, not {goal:g}"
        needed = float(f"{ensemble.lengths.shape[1] * (relative / goal) ** 2:.2g}")
        cure = "; that is the spread of the disorder, " + (
            f"so raise `realisations` to about {needed:,.0f}"
            if needed <= MOST_REALISATIONS
            else f"and even {MOST_REALISATIONS:,} `realisations` would leave more"
        )
        return (message, True) if is_thermal else (message + cure, False)

    def _is_noisy(self, name: str, rung: int) -> bool:
        value, error = (one[rung] for one in self._ensemble.moments[name].estimate())
        scale = max(abs(value), 1 if name == "energy" else 0)
        return bool(
            error > _FINE_ENOUGH[name] * scale and self._ensemble.thermal_share(name)[rung] > 0.5
        )

    def _variances(self) -> dict[str, Floats]:
        """Each realisation's thermal ones, of single measurements."""
        of = {name: sample.values for name, sample in self._ensemble.moments.items()}
        order = of.get("order_variance", np.maximum(of["order_2"] - of["order"] ** 2, 0))
        return {"energy": of["energy_variance"], "order": order}

    def _assessments(self) -> list[Assessment]:
        ensemble, model = self._ensemble, self._model
        samples = REPLICAS * float(ensemble.lengths[0].mean())
        estimates = ensemble.estimates(
            self._observables, self._order, model.size, self._mean_fields(), self._shared_domains()
        )
        with np.errstate(invalid="ignore"):
            times = {
                name: ensemble.autocorrelation_times(name, variances, REPLICAS)
                for name, variances in self._variances().items()
            }
        squares, errors = ensemble.moments["magnetization_2"].estimate()
        found = []
        for rung in range(len(ensemble.betas)):
            own = {n: Estimate(float(v[rung]), float(e[rung])) for n, (v, e) in estimates.items()}
            taus = {name: one[rung] for name, one in times.items()}
            second = Moments(
                float(squares[rung]), math.nan, float(errors[rung]) ** 2, math.nan, math.nan
            )
            found.append(
                Assessment(
                    True,
                    "",
                    int(joined(self._records, "bin_starts").max()),
                    samples / (2 * max(tau.value for tau in taus.values())),
                    own,
                    taus,
                    {MAGNETIZATION.binder: second},
                )
            )
        return found

    def _mean_fields(self) -> Floats:
        model = self._model
        count = FEW_REALISATIONS if model.uniform_field is None else int(model.has_field)
        return np.array([model.realisation(number).fields().mean() for number in range(count)])

    def _shared_domains(self) -> list[Excitation]:
        """At each rung, the worst domain of the mildest of a few draws: all have one like it."""
        samples, is_small = round(self._ensemble.samples), self._model.n_sites <= SMALL_SET
        draws = [] if self._order.paired else list(map(self._model.realisation, range(_DRAWS)))

        def harm(one: Excitation) -> float:
            return one.share(samples) * one.spins**2

        def worst(draw: Model, beta: float) -> Excitation:
            every = *rare_excitations(draw, beta), *rare_domains(draw, beta)
            # Droplets that frustration alone makes cheap differ from draw to draw.
            known = [one for one in every if one.probability < 1 or is_small]
            return max(known, key=harm, default=Excitation(0))

        return [
            min((worst(draw, beta) for draw in draws), key=harm, default=Excitation(0))
            for beta in self._ensemble.betas.tolist()
        ]

    def _swap_rates(self) -> Floats:
        """With the next hotter rung, which is tried at every other step."""
        tried = REPLICAS * joined(self._records, "steps").sum() / 2
        return np.append(np.nan, self._tallies[:, 1:, 0].sum(axis=(0, 2)) / tried)

    def _sparse_gap(self) -> str:
        rates, betas = self._swap_rates(), self._ensemble.betas
        if not self._settings.ladder or len(rates) == 1:
            return ""
        rung = int(np.nanargmin(rates))
        return (
            f" (the ladder accepts {rates[rung]:.2%} of the swaps above T = {1 / betas[rung]:.4g})"
        )

    def _tempering(self, rung: int) -> dict[str, float]:
        rates = self._swap_rates()
        return {
            "swap_rate": float(rates[rung]),
            "round_trips": float(round_trips(self._tallies).min()) if len(rates) > 1 else math.nan,
            "slow_realisations": float(self._slow),
        }

    def _overlap_distribution(self, rung: int) -> tuple[list[float], list[float]] | None:
        if not self._order.paired:
            return None
        sites, counts = self._model.n_sites, [one["histograms"][:, rung] for one in self._records]
        each = overlap_densities(
            np.concatenate(counts), sites, 1 << cell_shift(sites), has_field=self._model.has_field
        )
        return each.mean(axis=0).tolist(), (
            each.std(axis=0, ddof=1) / math.sqrt(len(each))
        ).tolist()


def _is_clear(change: Sample, of: Sample) -> Flags:
    value, error = change.estimate()
    return np.asarray(
        abs(value) > np.maximum(_SIGNIFICANT * error, _MATERIAL * of.estimate()[1]) + 1e-12
    )
