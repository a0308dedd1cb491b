"""The running part of a sampler: its engine and chains, how they start, and their steps."""

import signal
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from gpu_ising.backends import Backend, backend_for, select_backend
from gpu_ising.backends.backend import Array
from gpu_ising.backends.stream import MAX_STEPS, Purpose, Stream, Words
from gpu_ising.checks import check_count
from gpu_ising.engines.engine import Floats, Indices, ModelBatch, runs_of
from gpu_ising.engines.select import engine_class
from gpu_ising.errors import InputError, cuda_errors
from gpu_ising.models import Model
from gpu_ising.observables.functions import evaluate
from gpu_ising.samplers.annealing import annealed_spins
from gpu_ising.samplers.chain_table import ChainTable, Member
from gpu_ising.samplers.ladder import Ladder, build_ladder
from gpu_ising.samplers.measures import Measures
from gpu_ising.samplers.method import Method
from gpu_ising.samplers.order_choice import GivenOrder, choose_order
from gpu_ising.samplers.resources import memory_needed, require_memory
from gpu_ising.samplers.scales import ScaleBins
from gpu_ising.samplers.signals import StopSignals
from gpu_ising.samplers.spec import SamplerSpec
from gpu_ising.samplers.starts import packed_start
from gpu_ising.samplers.tempering import SwapCounter
from gpu_ising.temperatures import Temperatures, as_temperatures

_MOST_STEPS_IN_A_CALL = 4096
_MOST_MEASUREMENTS_IN_A_CALL = 2**19
# A copy of the spins for a function, and an allowance for its temporaries.
_BYTES_PER_MEASURED_SPIN = 8


class MarkovChains:
    """A chain for each rung and replica of a model. `Sampler` adds what reads and changes them."""

    spec: SamplerSpec
    model: Model
    method: Method
    replicas: int
    seed: int  # given or drawn
    backend: Backend

    _swaps: SwapCounter | None
    _scales: ScaleBins | None = None
    _awaits_annealing: bool
    # The choice of order parameter, to be made anew for another model; None keeps the spec's.
    _order: GivenOrder | None = None
    # Whether the model has been replaced.
    _changing = False
    # int8 (temperature or 1, replica or 1, site) on the device, with 0 for a free spin.
    _clamp: Array = None

    @classmethod
    def from_spec(
        cls,
        spec: SamplerSpec,
        model: Model,
        temperature: Temperatures = None,
        *,
        beta: Temperatures = None,
        backend: str | Backend = "auto",
        threads: int | None = None,
    ) -> Self:
        """The chains of a job, which has decided its moves, starts and seed once for all."""
        own = as_temperatures(temperature, beta, model.critical_temperature)
        return cls.of_members([Member(spec, model)], [own], backend, threads)

    @classmethod
    def of_members(
        cls,
        members: Sequence[Member],
        temperatures: Sequence[tuple[Floats, Floats]],
        backend: str | Backend,
        threads: int | None,
    ) -> Self:
        """The chains of several models in one batch, each at its temperatures and betas in turn.

        `spec` and `model` are then the first's.
        """
        sampler = cls.__new__(cls)
        sampler._set_up(members, temperatures, backend, threads)
        return sampler

    @classmethod
    @cuda_errors()
    def continuing(cls, earlier: Self, model: Model, beta: Temperatures) -> Self:
        """Chains that go on from the spins and the step of these, in another model of one shape."""
        sampler = cls.from_spec(earlier.spec, model, beta=beta, backend=earlier.backend)
        sampler._engine.set_packed_spins(earlier._engine.packed_spins())
        sampler._steps = earlier._steps
        return sampler

    @cuda_errors()
    def _set_up(
        self,
        members: Sequence[Member],
        of_each: Sequence[tuple[Floats, Floats]],
        backend: str | Backend,
        threads: int | None,
    ) -> None:
        (spec, model), self._members = members[0], members
        vars(self).update(spec=spec, model=model, method=spec.method, seed=spec.seed)
        vars(self).update(replicas=spec.replicas)
        self._steps = 0
        temperatures, betas = map(np.concatenate, zip(*of_each, strict=True))
        member_of = np.repeat(np.arange(len(members)), [len(own) for own, _ in of_each])
        # Where the user's device arrays live: under `auto` the GPU, wherever the chains run.
        self._device = select_backend(backend, threads)
        moves = replace(self.method.moves, wrapping=spec.wrapping)
        tempering = self.method.couples == "temperatures"

        def place(rungs: int) -> None:
            load = self.method.load(model, rungs * self.replicas)
            vars(self)["backend"] = backend_for([load], backend, threads)
            self._require_memory(rungs, model, self.method)

        place(len(betas))
        ladder = build_ladder(model, betas, spec.ladder) if tempering else Ladder(betas)
        if len(ladder.betas) > len(betas):
            place(len(ladder.betas))
        self._engine = engine_class(model, moves, self.backend)(model, moves, self.backend)
        self._assign(member_of, temperatures, betas, ladder)
        if spec.measures_bulk(model):
            of_chain = self._table.member_of_chain
            self._scales = ScaleBins(self._engine.models, of_chain, self.backend, self.replicas)
        self._measures = Measures(spec, self._engine, len(self._table))
        self._start()

    @cached_property
    def _measures(self) -> Measures:
        """Those of a new model are found only when they are needed, since that takes long."""
        spec = self.spec
        if self._order is not None:
            spec = replace(spec, order=choose_order(self.model, self._order))
        return Measures(spec, self._engine, len(self._table))

    @property
    def series_names(self) -> tuple[str, ...]:
        """What `record` measures."""
        return self._measures.names

    @property
    def steps(self) -> int:
        """The steps made so far."""
        return self._steps

    @cuda_errors()
    def step(self, steps: int = 1) -> None:
        """Advance every chain. `method.description` says what a step is.

        A GPU may still be working when this returns. To time it, call `backend.synchronize()`.
        """
        for count in self._calls(steps):
            if self._swaps:
                self._record_call(count, overlaps=False)
            else:
                self._engine.advance(self._take_steps(count), count)
                self.backend.pace(count * self._step_cost)

    @cuda_errors()
    def record(self, steps: int) -> dict[str, Floats]:
        """Advance, measuring after each step; series are per spin, (temperature, replica, step).

        The overlap of replica r is with replica r + 1, and that of the last with the first.
        """
        measures = self._measures
        names, functions, projection = measures.names, measures.functions, measures.projection
        shape = (len(self._table.betas), self.replicas, check_count("steps", steps, least=0))
        require_memory(
            Backend(), 8 * len(names) * len(self._table.shown) * shape[2], f"{steps} measurements"
        )
        series = {name: np.empty((len(self._table.shown), steps)) for name in names}
        if functions:
            needed = _BYTES_PER_MEASURED_SPIN * len(self._table) * self.model.n_sites
            require_memory(self.backend, needed, f"the observable {functions[0].series!r}")
        room = projection.room(len(self._table)) if projection else MAX_STEPS
        try:
            for first in range(0, steps, room):
                self._record_into({n: own[:, first : first + room] for n, own in series.items()})
        finally:
            self._engine.trail = None
        if self._scales:
            self._scales.collect(self.steps)
        return {name: values.reshape(shape) for name, values in series.items()}

    def _record_into(self, series: dict[str, Floats]) -> None:
        """Make the steps that fill these series, (chain, step). They fit one trail."""
        measures, engine, scales, shown = (
            self._measures,
            self._engine,
            self._scales,
            self._table.shown,
        )
        first, steps, projection = self.steps, series["energy"].shape[1], measures.projection
        trail = projection and projection.new_trail(first, steps, len(self._table))
        engine.trail, to_mark = (trail, None) if trail and engine.trail_layout else (None, trail)
        singly, to_go = measures.functions or to_mark, scales.steps_to_go if scales else None
        for count in self._calls(steps, (lambda _: 1) if singly else to_go):
            span = slice(self.steps - first, self.steps - first + count)
            measured = self._record_call(count, measures.overlaps)
            for name, total in measures.totals.items():
                series[name][:, span] = measured[total].T[shown]
            if measures.functions:
                spins = engine.spins()[shown] if self._swaps else engine.spins()
                for one in measures.functions:
                    series[one.series][:, span.start] = evaluate(one, spins, self.backend)
            if projection and to_mark:
                projection.mark(to_mark, self.steps - 1)
            if scales:
                scales.measure(engine, self.steps)
        if projection and trail:
            totals = projection.totals(trail, shown.reshape(-1, self.replicas))
            for name, total in measures.projected.items():
                series[name][...] = totals[total]

    def _require_memory(
        self, rungs: int, model: Model, method: Method, clamped: bool = False
    ) -> None:
        chains = rungs * self.replicas
        needed = memory_needed(model, method, self.backend, chains, self.spec.bulk, clamped)
        what = f"{chains:,} chain{'s' if chains > 1 else ''} of {model.name}"
        require_memory(self.backend, needed, what)

    def _assign(
        self, member_of: Indices, temperatures: Floats, betas: Floats, ladder: Ladder
    ) -> None:
        named = self._members, member_of, temperatures, betas, ladder
        self._table = ChainTable(*named, self._changing)
        self._assign_engine()
        tempering = self.method.tempering
        counted = len(ladder.betas), self.replicas, ladder.hot_end
        self._swaps = SwapCounter(*counted) if tempering else None

    def _assign_engine(self) -> None:
        table = self._table
        if len(models := tuple(model for _, model in self._members)) > 1:
            self._engine.batch = ModelBatch(models, table.member_of_chain, self.replicas)
        self._engine.jumps = self.method.jumps and table.stranded
        self._engine.assign(table.keys, each := np.repeat(table.ladder.betas, self.replicas))
        bound = {move: move.bound(self._engine, each, table.cold) for move in self.method.step}
        self._own_moves = {move: apply for move, apply in bound.items() if apply}
        self._step_cost = max(self._engine.step_cost(len(table)), 1)

    def _hold(self) -> None:
        """Impose the clamp, as is needed whenever spins have been written or chains assigned."""
        if (clamp := self._clamp) is not None:
            rows = np.arange(clamp.shape[0] * clamp.shape[1]).reshape(clamp.shape[:2])
            by_chain = np.broadcast_to(rows, (len(self._table.ladder.betas), self.replicas))
            self._engine.clamp(clamp.reshape(rows.size, -1), by_chain.flatten())

    def _start(self) -> None:
        table, random = self._table, []
        for index, chains in runs_of(table.member_of_chain):
            starts = self._members[index].spec.replica_starts
            rungs = (chains.stop - chains.start) // self.replicas
            random += [start in ("random", "annealed") for start in starts] * rungs
        self._engine.start(np.array(random))
        # Annealing takes long, so it waits for the first step: a restored sampler needs none.
        self._awaits_annealing = any("annealed" in spec.replica_starts for spec, _ in self._members)
        self._write_replicas(self._plain_starts)

    def _plain_starts(self, member: Member, keys: Words) -> dict[int, Array]:
        made = ("random", "annealed", *["ordered"] * (member.model is self.model))
        return {
            replica: packed_start(start, member.model, keys[replica :: self.replicas])
            for replica, start in enumerate(member.spec.replica_starts)
            if start not in made
        }

    def _annealed_starts(self, member: Member, keys: Words) -> dict[int, Array]:
        """Chains that are all quenched would agree on a supercooled phase."""
        own = [at for at, start in enumerate(member.spec.replica_starts) if start == "annealed"]
        spins = annealed_spins(member.model, self.backend, self.seed, len(own)) if own else []
        return dict(zip(own, spins, strict=True))

    def _write_replicas(self, starts: Callable[[Member, Words], Mapping[int, Array]]) -> None:
        """Give replicas the packed spins of `starts`, at all temperatures but the ordered ones."""
        xp, table, held = self.backend.xp, self._table, cache(self._engine.packed_spins)
        betas = np.repeat(table.ladder.betas, self.replicas)
        for index, chains in runs_of(table.member_of_chain):
            spec, model = member = self._members[index]
            for replica, own in starts(member, table.keys[chains]).items():
                held()[chains][replica :: self.replicas] = xp.asarray(own)
            cold = chains.start + np.flatnonzero(betas[chains] >= spec.ordered_beta)
            if len(cold := cold[cold % self.replicas >= spec.n_given]):
                held()[xp.asarray(cold)] = xp.asarray(
                    packed_start("ground state", model, table.keys)
                )
        if held.cache_info().currsize:
            self._engine.set_packed_spins(held())
            self._hold()

    def _calls(self, steps: int, to_go: Callable[[int], int] | None = None) -> Iterator[int]:
        """Cut a run into calls that let Ctrl-C be prompt, of at most `to_go(steps made)`."""
        steps = check_count("steps", steps, least=0)
        if self.steps + steps > MAX_STEPS:
            raise InputError(f"a chain can take at most 2^48 steps, not {self.steps + steps}")
        if steps and self.steps == 0 and self._awaits_annealing and self._table.stranded:
            self._write_replicas(self._annealed_starts)
        affordable = self.backend.updates_per_call // self._step_cost
        room = min(_MOST_STEPS_IN_A_CALL, _MOST_MEASUREMENTS_IN_A_CALL // len(self._table))
        most, end = max(min(affordable, room), 1), self.steps + steps
        while self.steps < end:
            due = to_go(self.steps) if to_go else most
            for move, apply in self._own_moves.items():
                if self.steps % move.interval == 0:
                    substep = zlib.crc32(move.name.encode())
                    apply(Stream(self._table.keys[:, None], self.steps, Purpose.OWN_MOVES, substep))
                due = min(due, move.interval - self.steps % move.interval)
            yield min(most, due, end - self.steps)

    def _take_steps(self, count: int) -> int:
        """The first of the next steps. They count before they run, so that an interrupted call
        does not leave its random numbers to be used again."""
        self._steps += count
        return self._steps - count

    def _record_call(self, steps: int, overlaps: bool) -> dict[str, Any]:
        if self._swaps or overlaps:
            joined = replace(self._table.joined, overlaps=overlaps)
            # Until the call has put them back, swapped spins lie at other temperatures' places.
            with StopSignals([signal.SIGINT]) as signals, signals.deferred():
                first = self._take_steps(steps)
                measured, origins, overlap = self._engine.record_jointly(first, steps, joined)
                if self._swaps:
                    self._swaps.count(first, origins)
        else:
            measured, overlap = self._engine.record(self._take_steps(steps), steps), None
        return {**measured._asdict(), "overlap": overlap}
