"""The chains whose configurations are kept: in equilibrium, or along a quench or a schedule."""

import bisect
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends import Backend
from gpu_ising.backends.bits import pack_bits
from gpu_ising.backends.stream import Purpose
from gpu_ising.jobs.sample.files import CHAINS, series_names
from gpu_ising.jobs.sample.plan import SamplePlan
from gpu_ising.jobs.sample.writing import Writer
from gpu_ising.samplers import Sampler
from gpu_ising.samplers.thermalisation import Spacing

_MEASURED_AT_ONCE = 2**20
_FLIPS_AT_ONCE = 2**10  # Philox in NumPy takes hardly longer for so many than for one
_METHOD = "method"


def _in_order(state: dict[str, NDArray[Any]]) -> list[tuple[str, NDArray[Any]]]:
    """A state as a file holds it: by name, but with the method last, since older ones lack it."""
    return sorted(state.items(), key=lambda item: (item[0] == _METHOD, item[0]))


class _Drawing(Writer):
    """Whatever is due at `sampler.steps` is written before `advance` returns."""

    sampler: Sampler
    goal: int
    _begun = False

    def __init__(self, plan: SamplePlan, job: list[int], backend: Backend) -> None:
        super().__init__(plan, backend)
        self._job = job

    @property
    def steps(self) -> int:
        return self.sampler.steps

    @property
    def done(self) -> bool:
        return self.sampler.steps == self.goal and self._begun

    def state(self) -> dict[str, NDArray[Any]]:
        return self.sampler.state()

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self.sampler.restore(state)
        self._begun = True

    def _measure(self) -> dict[str, NDArray[np.float64]]:
        return {"energy": self.sampler.energy(), "magnetization": self.sampler.magnetization()}


class Equilibrium(_Drawing):
    """After the burn-in and then after each thinning, every chain gives one draw."""

    def __init__(
        self, plan: SamplePlan, job: list[int], spacing: Spacing, kept: int, backend: Backend
    ) -> None:
        """`kept` draws are taken over from a finished file."""
        super().__init__(plan, job, backend)
        self.sampler = plan.sampler(plan.betas[job], backend)
        self._spacing, self._kept = spacing, kept
        self.goal = int(plan.steps(spacing.burn_in, spacing.thinning))
        self._flips_ahead: dict[int, tuple[int, NDArray[np.bool_]]] = {}

    def advance(self, most: int) -> None:
        """Run up to `most` steps, but no further than the next draw."""
        burn_in, thinning, _ = self._spacing
        steps = self.sampler.steps
        turn = max(0, (steps - burn_in) // thinning + self._begun)
        due = burn_in + turn * thinning
        self.sampler.step(min(most, due - steps))
        self._begun = True
        if self.sampler.steps == due:
            self._write_draws(turn)
        if self.done and self._plan.keeps_chains:
            arrays = [values.reshape(-1).view(np.uint8) for _, values in _in_order(self.state())]
            self.write(CHAINS, (self._job[0], 0), np.concatenate(arrays))

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        if "finished" in state:
            self._go_on_from(state["finished"])
        else:
            super().restore(state)

    def _go_on_from(self, stored: NDArray[np.uint8]) -> None:
        """Take up a finished file's chains. Their last turn may have draws left, so it is due."""
        state, start = self.state(), 0
        state.pop(_METHOD, None)  # the file's settings vouch for it
        lacking = sum(fresh.nbytes for fresh in state.values()) - len(stored)
        if self._plan.method.tempering:
            # An older ladder may have other hidden rungs; the length tells how many.
            rows = dict.fromkeys(("accepted", "progress", "tried"), 1)
            rows |= dict.fromkeys(("keys", "spins"), self._plan.replicas)
            shapes = {name: (count, *state[name].shape[1:]) for name, count in rows.items()}
            a_rung = sum(math.prod(shapes[name]) * state[name].itemsize for name in rows)
            for name, count in rows.items():
                length = len(state[name]) - count * round(lacking / a_rung)
                state[name] = np.empty((length, *shapes[name][1:]), state[name].dtype)
        elif lacking > 0:  # Huber's subgraphs, in an older layout that is not used
            stored = np.pad(stored, (0, lacking))
        for name, fresh in _in_order(state):
            state[name] = stored[start : start + fresh.nbytes].copy().view(fresh.dtype)
            state[name], start = state[name].reshape(fresh.shape), start + fresh.nbytes
        self.sampler.restore(state)

    def _write_draws(self, turn: int) -> None:
        plan, xp = self._plan, self._backend.xp
        before = turn * plan.replicas
        first = max(before, self._kept)
        giving = slice(first - before, min(plan.replicas, plan.draws - before))
        if giving.start == giving.stop:
            return
        spins, measured = self.sampler.spins(packed=True, device=True), self._measure()
        every_site = pack_bits(xp, xp.ones(plan.model.shape[-1], bool))
        for row, index in enumerate(self._job):
            packed, flipped = spins[row, giving], self._flips(index, turn)[giving]
            packed ^= xp.asarray(flipped).reshape(-1, *[1] * len(plan.model.shape)) * every_site
            self.draws(index, first, packed)
            for name, values in measured.items():
                signs = 1 if name == "energy" else np.where(flipped, -1, 1)
                self.write(name, (index, first), values[row, giving] * signs + 0.0)

    def _flips(self, index: int, turn: int) -> NDArray[np.bool_]:
        """Without a field, s and -s are equally likely, but a local chain may never turn over."""
        plan = self._plan
        if plan.model.has_field:
            return np.zeros(plan.replicas, bool)
        first, flips = self._flips_ahead.get(index, (0, np.zeros(0, bool)))
        if not 0 <= turn - first < len(flips):
            turns = turn + np.arange(max(1, _FLIPS_AT_ONCE // plan.replicas))[:, None]
            words = plan.stream(index, turns, Purpose.FLIPS).draw(np.arange(plan.replicas))
            first, flips = self._flips_ahead[index] = turn, (words[0] & 1).astype(bool)
        return np.asarray(flips[turn - first])


class Dynamics(_Drawing):
    """Every step is measured, from the start on; spins and pictures are kept at fixed steps."""

    def __init__(self, plan: SamplePlan, job: list[int], backend: Backend) -> None:
        super().__init__(plan, job, backend)
        self._ends, self._stage = plan.stage_ends, 0
        constant = plan.betas[job].tolist() * len(self._ends)
        self._betas = [1 / value for value in plan.schedule] or constant
        self._draw_at = {step: draw for draw, step in enumerate(plan.draw_steps)}
        self._frame_at = {step: frame for frame, step in enumerate(plan.frame_steps)}
        self._stops = sorted({*self._ends, *self._draw_at, *self._frame_at})
        self.sampler, self.goal = plan.sampler(self._betas[0], backend), self._ends[-1]

    def advance(self, most: int) -> None:
        """Run up to `most` steps, but no further than the next draw, picture or stage."""
        steps, (index,) = self.sampler.steps, self._job
        if self._begun:
            self._enter_stage_of(steps + 1)
            due = self._stops[bisect.bisect_right(self._stops, steps)]
            count = min(most, due - steps, _MEASURED_AT_ONCE // self._plan.replicas)
            series = self.sampler.record(count)
            for name in series_names(self._plan):
                self.write(name, (index, steps + 1), series[name][0].T)
        else:
            order = self.sampler.staggered_magnetization()
            measured = self._measure() | {"staggered_magnetization": order}
            for name in series_names(self._plan):
                self.write(name, (index, 0), measured[name])
        self._begun, steps = True, self.sampler.steps
        if steps in self._draw_at or steps in self._frame_at:
            packed = self.sampler.spins(packed=True, device=True)[0]
            if steps in self._draw_at:
                self.spins(index, self._draw_at[steps], packed)
            if steps in self._frame_at:
                self.picture(index, self._frame_at[steps], packed[0], self.sampler.beta[0])

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._enter_stage_of(int(state["steps"]))
        super().restore(state)

    def _enter_stage_of(self, step: int) -> None:
        before, self._stage = self._stage, bisect.bisect_left(self._ends, step)
        beta, fields = self._betas[self._stage], self._plan.field_schedule
        if fields and fields[self._stage] != fields[before]:
            self.sampler = Sampler.continuing(self.sampler, self._plan.model_in(self._stage), beta)
        elif beta != self.sampler.beta[0]:
            self.sampler.beta = beta
