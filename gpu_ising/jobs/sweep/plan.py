"""A sweep before it runs, with every input checked. Nothing in it depends on the machine."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends import Backend, select_backend
from gpu_ising.errors import InputError
from gpu_ising.jobs import defaults
from gpu_ising.jobs.sweep.averages import method as batches
from gpu_ising.jobs.sweep.naming import full_names, model_keys
from gpu_ising.jobs.sweep.scans import IN_A_SCAN, ScanAxis
from gpu_ising.jobs.sweep.settings import FEW_REALISATIONS, Settings
from gpu_ising.models import Model
from gpu_ising.notation import Numbers
from gpu_ising.observables.functions import fingerprint, own_observables
from gpu_ising.observables.observable import SpinFunction
from gpu_ising.samplers import Method, SamplerSpec
from gpu_ising.samplers.configurations import count_given
from gpu_ising.samplers.ladder import build_ladder, too_cold
from gpu_ising.samplers.sharing import batch_key, most_models
from gpu_ising.temperatures import as_temperatures, read_temperatures


@dataclass(frozen=True)
class Plan:
    """What to run.

    `temperatures` and `betas` are those of all models together. For each model, `planned` holds
    the indices of its own, and `least_steps`, by such an index, the steps before which a point does
    not stop (within the cap). With `search`, more stages may follow. `choices` and `sources` are
    JSON that is stored with the run: what a search has decided, and the options that name files.
    """

    models: tuple[Model, ...]
    specs: tuple[SamplerSpec, ...]
    temperatures: NDArray[np.float64]
    betas: NDArray[np.float64]
    given_as_beta: bool
    settings: Settings
    planned: tuple[tuple[int, ...], ...]
    least_steps: tuple[Mapping[int, int], ...]
    seed_drawn: bool = False
    search: bool = False
    choices: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, Any] = field(default_factory=dict)
    replicas_chosen: bool = False
    # For each model, the `fingerprint` of each of the user's observables.
    functions: tuple[Mapping[str, str], ...] = ()
    scan: ScanAxis | None = None
    # In a scan: for each model, the value whose order parameter it records, if not its own; and
    # what stands for `max_sweeps` in the models that need tempering.
    order_sources: tuple[float | None, ...] = ()
    ladder_cap: int | None = None
    # For the forecast alone: the squared error of Tc, times the steps of the long run that gave it.
    tc_variance: float | None = None

    @cached_property
    def names(self) -> list[str]:
        """Those of the result's coordinate `model`."""
        return full_names(self.models, self.scan)

    @cached_property
    def places(self) -> dict[str, int]:
        """The index of each model, by the key under which it is stored."""
        return {key: index for index, key in enumerate(model_keys(self.models))}

    @cached_property
    def companions(self) -> list[Sequence[int]]:
        """For each model, those whose points may run in one batch with its own, itself included."""
        shapes, alike = Counter(model.shape for model in self.models), defaultdict(list)
        for index, (model, spec) in enumerate(zip(self.models, self.specs, strict=True)):
            may_share = (
                shapes[model.shape] > 1 and not spec.batched and self._most_models(index) > 1
            )
            alike[(may_share and batch_key(spec, model)) or index].append(index)
        found: dict[int, Sequence[int]] = {}
        for indices in alike.values():
            count = -(-len(indices) // min(map(self._most_models, indices))) if indices[1:] else 1
            for part in np.array_split(indices, count):
                found |= dict.fromkeys(part.tolist(), part.tolist())
        return [found[index] for index in range(len(self.models))]

    def _most_models(self, index: int) -> int:
        return most_models(self.specs[index], self.models[index], len(self.planned[index]) or 1)

    def shared_points(self, model: int) -> int:
        """The points of a model's `companions`."""
        return sum(len(self.planned[index]) for index in self.companions[model])

    def settings_of(self, model: int) -> Settings:
        """The settings as they hold for the model with this index."""
        is_capped = self.ladder_cap and self.methods[model].tempering
        return replace(self.settings, max_sweeps=self.ladder_cap) if is_capped else self.settings

    @cached_property
    def specs_run(self) -> tuple[SamplerSpec, ...]:
        """The `specs`, with what batches of realisations make of theirs."""
        return tuple(batches.batched_spec(spec) if spec.batched else spec for spec in self.specs)

    @cached_property
    def methods(self) -> tuple[Method, ...]:
        """What a step of each model is."""
        return tuple(spec.method for spec in self.specs_run)

    def why_not_batched(self) -> list[str]:
        """A sentence for each model whose many realisations run one at a time, unasked."""
        return [
            f"The realisations of {model.name} run one at a time: "
            f"{batches.obstacle(model, spec, self.settings)}."
            for model, spec in zip(self.models, self.specs, strict=True)
            if batches.is_wanted(self.settings) and not spec.batched
        ]

    @property
    def n_points(self) -> int:
        """The number of cells of the result that are run."""
        return sum(map(len, self.planned))

    def realisations_at(self, model: int, index: int) -> int:
        """The draws of a point. Those by which a search only finds its way need few."""
        settings, is_glass = self.settings, self.methods[model].couples == "temperatures"
        is_full = (
            not self.search or is_glass or settings.sweeps or self.least_steps[model].get(index)
        )
        return settings.realisations if is_full else min(settings.realisations, FEW_REALISATIONS)

    @cached_property
    def given_values(self) -> dict[float, float]:
        """For each beta, the temperature or beta as the user gave it."""
        given = self.betas if self.given_as_beta else self.temperatures
        return dict(zip(self.betas.tolist(), given.tolist(), strict=True))

    def measuring(
        self, given: Mapping[str, SpinFunction] | None, backend: str | Backend, is_remote: bool
    ) -> "Plan":
        """The plan with a user's observables, which are first tried in this process."""
        if not (own := own_observables(given)):
            return self
        if self.scan and (taken := {one.series for one in own} & {self.scan.name, *IN_A_SCAN}):
            raise InputError(f"the result of a scan has its own {min(taken)!r}; rename yours")
        if is_remote:
            pickle.dumps([one.measure for one in own])  # Dask would hide why it cannot
        on_host = is_remote or backend in ("auto", "cpu", "numpy")
        here = Backend() if on_host else select_backend(backend)
        return replace(
            self,
            specs=tuple(replace(spec, observables=own, batched=False) for spec in self.specs),
            functions=tuple(
                {one.series: fingerprint(one, model, here) for one in own} for model in self.models
            ),
        )

    def with_stored_defaults(self, stored: Mapping[str, Any]) -> "Plan":
        """The plan with a stored `record`'s seed, replicas and order, where those are open."""
        taken = {"seed": stored["seed"]} if self.seed_drawn else {}
        # The stored run may have had fewer starts to try.
        if (
            self.replicas_chosen
            and defaults.REPLICAS <= stored["replicas"] < self.settings.replicas
        ):
            taken["replicas"] = stored["replicas"]
        settings, specs = replace(self.settings, **taken), self.specs
        if kept_series(stored):
            settings = replace(settings, series=True)
            specs = tuple(replace(spec, batched=False) for spec in specs)
        if "order" not in stored and settings.order == "auto":
            settings = replace(settings, order=None)
            pairs = zip(self.models, specs, strict=True)
            specs = tuple(replace(_spec(m, settings), observables=s.observables) for m, s in pairs)
            glassy = any(spec.method.tempering for spec in specs)
            if glassy and self.search and settings.max_sweeps == defaults.MAX_SWEEPS:
                settings = replace(settings, max_sweeps=stored["max_sweeps"])
        return replace(self, settings=settings, specs=tuple(replace(s, **taken) for s in specs))

    def with_stored_moves(self, steps: Mapping[str, str]) -> "Plan":
        """The plan without Houdayer's moves where a run began without them.

        `steps` holds the description of each stored model's step, by its key.
        """
        specs = list(self.specs)
        for key, index in self.places.items():
            plain = specs[index].method.unpaired
            if self.settings.algorithm == "auto" and steps.get(key) == plain.description:
                specs[index] = replace(specs[index], method=plain)
        return replace(self, specs=tuple(specs))

    def with_only(self, values: Sequence[float]) -> "Plan":
        """This plan with other temperatures (or betas), as yet planned for no model."""
        temperatures, betas, _ = _distinct(list(values), self.given_as_beta)
        count = len(self.models)
        return replace(
            self,
            temperatures=temperatures,
            betas=betas,
            planned=((),) * count,
            least_steps=({},) * count,
        )

    def extended(self, points: Mapping[int, Mapping[float, int]]) -> "Plan":
        """This plan with more temperatures (or betas) and their least steps, by model index."""
        known = self.betas if self.given_as_beta else self.temperatures
        given = [*known.tolist(), *(value for added in points.values() for value in added)]
        temperatures, betas, places = _distinct(given, self.given_as_beta)
        planned, least = list(self.planned), [dict(own) for own in self.least_steps]
        for model, added in points.items():
            planned[model] = tuple(sorted({*planned[model], *(places[value] for value in added)}))
            for value, steps in added.items():
                if steps > least[model].get(places[value], 0):
                    least[model][places[value]] = steps
        return replace(
            self,
            temperatures=temperatures,
            betas=betas,
            planned=tuple(planned),
            least_steps=tuple(least),
        )

    def ordered(self) -> "Plan":
        """The same plan with its temperatures rising."""
        given = sorted(self.given_values.values(), reverse=self.given_as_beta)
        return self.with_only(given).extended(dict(enumerate(self.points())))

    def points(self) -> list[dict[float, int]]:
        """Each model's temperatures (or betas), with their least steps."""
        given = list(self.given_values.values())
        return [
            {given[index]: least.get(index, 0) for index in own}
            for own, least in zip(self.planned, self.least_steps, strict=True)
        ]

    def record(self) -> dict[str, Any]:
        """Everything that decides the numbers, fit for JSON."""
        record: dict[str, Any] = {
            "models": [
                {**model.settings(), "fingerprint": model.fingerprint.hex()}
                for model in self.models
            ],
            "betas" if self.given_as_beta else "temperatures": [
                value if np.isfinite(value) else "inf" for value in self.given_values.values()
            ],
            **self.settings.record(),
        }
        if self.n_points < len(self.models) * len(self.betas):
            record["planned"] = self.planned
        if any(self.least_steps):
            record["least_steps"] = [sorted(own.items()) for own in self.least_steps]
        for model, own in zip(record["models"], self.functions, strict=False):
            model["observables"], record["observables"] = own, list(own)
        for model, source in zip(record["models"], self.order_sources, strict=False):
            if source is not None:
                model["order_from"] = source
        for model, spec in zip(record["models"], self.specs, strict=True):
            if spec.batched:
                model["batched"] = True
        if self.search:
            record["search"] = True
        if self.scan:
            record["scan"] = {self.scan.name: self.scan.values}
        if self.ladder_cap:
            record["ladder_cap"] = self.ladder_cap
        return record


def kept_series(record: Mapping[str, Any]) -> bool:
    """Whether a stored run has so many realisations that it could have gone without series."""
    is_batched = any("batched" in model for model in record["models"])
    return record["realisations"] >= FEW_REALISATIONS and not is_batched


def with_every_start(models: Sequence[Model], settings: Settings, patterns: Any = None) -> Settings:
    """The settings with a replica for each start: the models' own, and the user's on top."""
    given = count_given(settings.start, models[0])
    settings = replace(settings, replicas=defaults.REPLICAS + given)
    starts = (len(_spec(model, settings, patterns).starts) for model in models)
    return replace(settings, replicas=max(settings.replicas, *starts))


def make_plan(
    models: Sequence[Model],
    settings: Settings,
    *,
    temperatures: Numbers | None = None,
    betas: Numbers | None = None,
    planned: Sequence[Sequence[int]] | None = None,
    seed_drawn: bool = False,
    replicas_chosen: bool = False,
    patterns: Any = None,
) -> Plan:
    """Check a sweep. Every model gets every temperature, unless `planned` lists its indices.

    `patterns` are those of the order parameter, of which the settings hold only a digest.
    """
    if settings.realisations > 1 and not all(model.disordered for model in models):
        raise InputError(
            "`realisations` applies only to models with `disorder` or a `random_field`, or to a "
            "family that draws from its rng"
        )
    given = _temperatures(models, temperatures, betas)[betas is not None].tolist()
    temperature_values, beta_values, places = _distinct(given, betas is not None)
    own = [range(len(given))] * len(models) if planned is None else planned
    plan = Plan(
        tuple(models),
        tuple(_spec(model, settings, patterns) for model in models),
        temperature_values,
        beta_values,
        betas is not None,
        settings,
        planned=tuple(tuple(sorted({places[given[index]] for index in one})) for one in own),
        least_steps=({},) * len(models),
        seed_drawn=seed_drawn,
        replicas_chosen=replicas_chosen,
    )
    for model, method, indices in zip(models, plan.methods, plan.planned, strict=True):
        if not (method.tempering and indices and (settings.replicas == 1 or settings.ladder)):
            continue
        ladder = build_ladder(model, beta_values[list(indices)], settings.ladder)
        if reason := too_cold(model, ladder):
            raise InputError(reason)
        if ladder.too_long:
            raise InputError(
                f"{model.name} is too large or too cold for tempering, and one replica cannot "
                "show that it is stuck; use more `replicas`, a smaller size or a higher temperature"
            )
    return plan


def _temperatures(
    models: Sequence[Model], temperatures: Numbers | None, betas: Numbers | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if temperatures is not None and betas is not None:
        raise InputError("give `temperature` or `beta`, not both")
    return read_temperatures(models, () if temperatures is betas is None else temperatures, betas)


def _spec(model: Model, settings: Settings, patterns: Any = None) -> SamplerSpec:
    """Some draws of a small model may be frustrated and some not. If one is, all run as it does."""
    first, is_wanted = model, batches.is_wanted(settings)
    tried = FEW_REALISATIONS if is_wanted else settings.realisations
    for draw in map(model.realisation, range(1, tried)):
        if model.frustrated:
            break
        model = draw if draw.frustrated or (draw.staggered and not model.staggered) else model
    order = settings.order if patterns is None else patterns
    spec = SamplerSpec.of(
        model,
        settings.algorithm,
        settings.start,
        settings.replicas,
        settings.seed,
        order=order,
        ladder=settings.ladder,
        independent=False,
    )
    if settings.order == "overlap" and settings.replicas == 1:
        raise InputError("the overlap is between two replicas; give more `replicas`")
    return replace(
        spec, bulk=True, batched=is_wanted and not batches.obstacle(first, spec, settings)
    )


def _distinct(
    given: list[float], as_beta: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64], dict[float, int]]:
    """Temperatures and betas without repeats of a beta, and the place of each given value."""
    values = list(dict.fromkeys(given))
    temperatures, betas = as_temperatures(beta=values) if as_beta else as_temperatures(values)
    _, firsts, groups = np.unique(betas, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    places = np.searchsorted(kept, firsts[groups]).tolist()
    return temperatures[kept], betas[kept], dict(zip(values, places, strict=True))
