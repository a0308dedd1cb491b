"""A batch of Markov chains of one model: every temperature and replica, advanced together."""

import logging
import zlib
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_ising.backends import Backend
from gpu_ising.backends.backend import Array
from gpu_ising.engines.engine import Floats, Indices
from gpu_ising.errors import InputError, cuda_errors
from gpu_ising.models import Model
from gpu_ising.models.model import require_model
from gpu_ising.names import Algorithm, BackendName, spelt_like
from gpu_ising.notation import Numbers
from gpu_ising.observables.observable import SpinFunction
from gpu_ising.samplers import scales
from gpu_ising.samplers.chain_table import Member, nearest
from gpu_ising.samplers.changes import GivenClamp
from gpu_ising.samplers.changing_chains import ChangingChains
from gpu_ising.samplers.configurations import GivenStart
from gpu_ising.samplers.ladder import Ladder, build_ladder, read_ladder, too_cold
from gpu_ising.samplers.order_choice import GivenOrder
from gpu_ising.samplers.resources import require_memory
from gpu_ising.samplers.spec import SamplerSpec
from gpu_ising.samplers.tempering import SwapCounter
from gpu_ising.samplers.values import as_spins
from gpu_ising.temperatures import Temperatures, as_temperatures

_Value = TypeVar("_Value", bound=np.generic)
_ANOTHERS_STATE = "that state belongs to another seed, model, temperature or algorithm"


class Sampler(ChangingChains):
    """Markov chains for each temperature and replica of a model.

    Give `temperature` or `beta`, as a number or a list. A chain's spins depend only on the seed,
    the model, the method, its temperature and its replica number: not on the backend, nor (except
    under tempering) on the other chains. By default, replicas start from the states that compete in
    the model; `start` names one instead, or gives configurations for the first replicas. Without a
    seed, one is drawn and kept in `seed`. `record` also measures `observables`, functions from
    spins (chain, *shape) to one number a chain. `order` overrides the model's order parameter.
    `clamp` holds spins fixed; it, the `model` and the temperatures can be assigned between steps.
    """

    def __init__(
        self,
        model: Model,
        temperature: Temperatures = None,
        *,
        beta: Temperatures = None,
        algorithm: Algorithm = "auto",
        replicas: int = 1,
        start: GivenStart = None,
        seed: int | str | None = None,
        backend: BackendName | Backend = "auto",
        threads: int | None = None,
        observables: Mapping[str, SpinFunction] | None = None,
        order: GivenOrder = "auto",
        clamp: GivenClamp = None,
        ladder: Numbers | None = None,
    ) -> None:
        dynamics = algorithm not in ("auto", "tempering", "houdayer")
        spec = SamplerSpec.of(
            model,
            algorithm,
            start,
            replicas,
            seed,
            dynamics=dynamics,
            observables=observables,
            order=order,
            ladder=read_ladder([require_model(model)], ladder),
            independent=False,
        )
        own = as_temperatures(temperature, beta, model.critical_temperature)
        self._set_up([Member(spec, model)], [own], backend, threads)
        if reason := too_cold(model, self._table.ladder):
            logging.getLogger(__name__).warning("%s", reason)
        self._order, self._is_auto = order, spelt_like(algorithm, ("auto",)) is not None
        self._change_clamp(clamp)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name not in ("temperature", "beta", "model", "clamp"):
            raise AttributeError(
                f"a sampler's {name} cannot be assigned, only its temperature, beta, model or "
                "clamp; make a new Sampler, and give it these spins with set_spins"
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return (
            f"<Sampler of {self.model.name}: {len(self._table.betas)} x {self.replicas} chains, "
            f"{self.method.algorithm} on {self.backend.name}, seed {self.seed}, step {self.steps}>"
        )

    @property
    def model(self) -> Model:
        """The model. Assign one on the same nodes and edges to carry on from the present spins."""
        model: Model = vars(self)["model"]
        return model

    @model.setter
    def model(self, model: Model) -> None:
        self._change_model(model)

    @property
    def clamp(self) -> NDArray[np.int8] | None:
        """The spins that are held, with 0 for the free ones: (temperature, replica, *model.shape).

        Assign such an array, whose leading axes may be left out; or a mapping from a node's label
        to its spin or spins; or None to free all. The array that is returned is read-only.
        """
        if self._clamp is None:
            return None
        signs = self.backend.to_host(self._clamp).reshape(*self._clamp.shape[:2], *self.model.shape)
        return np.broadcast_to(signs, (len(self._table.betas), self.replicas, *self.model.shape))

    @clamp.setter
    def clamp(self, clamp: GivenClamp) -> None:
        self._change_clamp(clamp)

    @property
    def temperature(self) -> Floats:
        """The temperatures. Assign as many new ones to carry on from the present spins."""
        return self._table.temperatures.copy()

    @temperature.setter
    def temperature(self, temperature: Temperatures) -> None:
        self._change_temperatures(
            *as_temperatures(temperature, None, self.model.critical_temperature)
        )

    @property
    def beta(self) -> Floats:
        """1 / `temperature`; it can be assigned in the same way."""
        return self._table.betas.copy()

    @beta.setter
    def beta(self, beta: Temperatures) -> None:
        self._change_temperatures(*as_temperatures(None, beta, self.model.critical_temperature))

    @property
    def ladder(self) -> Floats:
        """The beta of every rung that runs, which under tempering includes hidden ones."""
        return self._table.ladder.betas.copy()

    @property
    def ladder_is_unbroken(self) -> bool:
        """Whether configurations are expected to travel the whole ladder."""
        return self._table.ladder.unbroken

    @property
    def swap_rates(self) -> Floats | None:
        """Under tempering, each temperature's share of accepted swaps with the next hotter rung."""
        return self._swaps.rates()[self._table.rung_of] if self._swaps else None

    @property
    def ladder_swap_rates(self) -> Floats | None:
        """The same for every rung of `ladder`."""
        return self._swaps.rates() if self._swaps else None

    @property
    def round_trips(self) -> NDArray[np.int64] | None:
        """Under tempering, each replica's completed trips from the hot end to the cold and back."""
        return self._swaps.round_trips.copy() if self._swaps else None

    @cuda_errors()
    def energy(self) -> Floats:
        """H / N, shape (temperature, replica)."""
        return self._by_temperature(self._engine.measure().energy[0])

    @cuda_errors()
    def magnetization(self) -> Floats:
        """sum(s) / N with its sign, shape (temperature, replica)."""
        return self._by_temperature(self._engine.measure().magnetization[0])

    @cuda_errors()
    def staggered_magnetization(self) -> Floats:
        """sum(s times the model's order pattern) / N, shape (temperature, replica)."""
        return self._by_temperature(self._engine.measure().order[0])

    @cuda_errors()
    def spins(self, *, packed: bool = False, device: bool = False) -> Array:
        """A copy of the spins: int8 of +1 and -1, shape (temperature, replica, *model.shape).

        With `packed`, the last axis is as `numpy.packbits(spins > 0, axis=-1, bitorder="little")`
        gives it. With `device`, it is a CuPy array under `cuda`, and under `auto` given a GPU.
        """
        needed = len(self._table) * self.model.n_sites * (3 if packed else 11) // 8
        require_memory(
            self.backend, needed, "a copy of the spins" + ("" if packed else " (try packed=True)")
        )
        spins = self._by_temperature(
            self._engine.packed_spins() if packed else self._engine.spins()
        )
        return self._device.xp.asarray(spins) if device else self.backend.to_host(spins)

    @cuda_errors()
    def bonds(self) -> tuple[Array, Array | None]:
        """The bonds that a Swendsen-Wang move would now open, as arrays of `backend`.

        They are bool (temperature, replica, edge) and, in a field, each site's tie to the ghost.
        """
        bonds, ties = self._engine.open_bonds(self.steps)
        return self._by_temperature(bonds), None if ties is None else self._by_temperature(ties)

    @cuda_errors()
    def set_spins(self, spins: Any, *, packed: bool = False) -> None:
        """Replace the spins by an array such as `spins` returns; leading axes may be left out."""
        xp = self.backend.xp
        if self._device.is_on_gpu(spins, "spins") and xp is np:
            spins = self._device.to_host(spins)
        every = as_spins(
            self.backend, spins, (len(self._table.betas), self.replicas), self.model, packed
        )
        if self._swaps:
            every = every[xp.asarray(nearest(self._table.betas, self._table.ladder.betas))]
        write = self._engine.set_packed_spins if packed else self._engine.set_spins
        write(xp.ascontiguousarray(every).reshape(-1, *every.shape[2:]))
        self._awaits_annealing = False
        self._hold()

    @cuda_errors()
    def keep(self, temperatures: ArrayLike) -> None:
        """Drop all but the temperatures with these indices. The remaining chains are unaffected."""
        if self._swaps:
            raise InputError("temperatures cannot be dropped from a tempering ladder")
        table, count = self._table, len(self._table.betas)
        try:
            kept = np.arange(count)[np.atleast_1d(np.asarray(temperatures))]
        except (IndexError, ValueError):
            raise InputError(
                f"keep takes indices from 0 to {count - 1}, not {temperatures!r:.60}"
            ) from None
        member_of = table.member_of[kept]
        for member in set(member_of.tolist()) or {0}:
            as_temperatures(beta=table.betas[kept[member_of == member]])
        self._engine.take(table.chains_of(kept))
        if self._scales:
            self._scales.take(table.chains_of(kept))
        self._assign(
            member_of, table.temperatures[kept], table.betas[kept], Ladder(table.betas[kept])
        )
        if self._clamp is not None and len(self._clamp) > 1:
            self._clamp = self._clamp.take(self.backend.xp.asarray(kept), axis=0)
        self._hold()

    @cuda_errors()
    def state(self) -> dict[str, NDArray[Any]]:
        """All that changes as chains run, as arrays that `restore` takes on any backend."""
        chains = self._engine.state()
        counters = self._swaps.counters if self._swaps else {}
        state = {"steps": np.array(self.steps), "keys": self._table.keys, **counters}
        state |= self._scales.state() if self._scales else {}
        state["method"] = np.array(self._method_digest)
        if self._changing:  # the keys no longer tell the model
            state["model"] = self._model_digest
        return chains | {name: values.copy() for name, values in state.items()}

    @cuda_errors()
    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Go on from the `state` of a sampler with the same settings, bit for bit.

        The model and the clamp are settings: give it those that the other had at the time.
        """
        changing = isinstance(state, Mapping) and "model" in state
        if changing and not np.array_equal(state["model"], self._model_digest):
            raise InputError(_ANOTHERS_STATE)
        if changing == self._changing:
            return self._restore(state)
        self._change(self.model, self._clamp, changing)
        try:
            self._restore(state)
        except InputError:
            self._change(self.model, self._clamp, not changing)
            raise

    def _restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        counters = self._swaps.counters if self._swaps else {}
        expected = {"steps", "keys", *counters, *self._engine.state_names}
        # The first release stored neither the method nor the scales.
        if (
            not isinstance(state, Mapping)
            or set(state) - {"method", "model", *scales.STATE_NAMES} != expected
            or not np.array_equal(state.get("method", self._method_digest), self._method_digest)
            or (sources := self._stored_chains(state)) is None
        ):
            raise InputError(_ANOTHERS_STATE)
        shape = (len(state["keys"]), *self.model.shape[:-1], -(-self.model.shape[-1] // 8))
        if "spins" in state and np.shape(state["spins"]) != shape:
            raise InputError(f"the spins of that state must have the shape {shape}")
        if np.array_equal(state["keys"], self._table.keys):
            self._engine.restore(state)
            for name, values in counters.items():
                values[...] = state[name]
        else:
            self._engine.restore({"spins": state["spins"][sources]})
            ladder = self._table.ladder
            self._swaps = SwapCounter(len(ladder.betas), self.replicas, ladder.hot_end)
            if len(state["keys"]) > len(self._table):  # trips on a longer ladder still count
                self._swaps.round_trips[...] = state["round_trips"]
        if self._scales:
            self._scales.restore(state)
        self._steps = int(state["steps"])
        self._hold()

    @property
    def _model_digest(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.model.fingerprint, np.uint8)

    @property
    def _method_digest(self) -> int:
        moves = self.method.moves
        own = "".join(move.name for move in self.method.step if move.has_own_launch)
        return zlib.crc32(f"{moves.cluster} {moves.local} {moves.sweeps}{own}".encode())

    def _stored_chains(self, state: Mapping[str, NDArray[Any]]) -> Indices | None:
        """Which chain of a state each chain goes on from; None if the state is another's."""
        keys = np.asarray(state["keys"])
        if np.array_equal(keys, self._table.keys):
            return np.arange(len(keys))
        if not self._swaps or keys.ndim != 2 or np.size(state["round_trips"]) != self.replicas:
            return None
        return self._table.sources_in(keys)

    @cuda_errors()
    def _change_temperatures(self, temperatures: Floats, betas: Floats) -> None:
        if len(betas) != len(self._table.betas):
            raise InputError(f"expected {len(self._table.betas)} temperatures, not {len(betas)}")
        ladder = Ladder(betas)
        if self._swaps:
            ladder = build_ladder(self.model, betas, self.spec.ladder)
            self._require_memory(
                len(ladder.betas), self.model, self.method, self._clamp is not None
            )
            self._engine.take(
                self._table.chains_of(self._table.rung_of[nearest(betas, ladder.betas)])
            )
        self._assign(self._table.member_of, temperatures, betas, ladder)
        self._hold()

    def _by_temperature(self, values: NDArray[_Value]) -> NDArray[_Value]:
        if self._swaps:
            values = values[self._table.shown]
        return values.reshape(len(self._table.betas), self.replicas, *values.shape[1:])
