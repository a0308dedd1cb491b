"""The interface of a backend, and the launch code that `cuda` and `cpu` share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import compress, count, repeat
from operator import is_not
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_ising.backends.limits import available_memory
from gpu_ising.backends.signature import read_signatures
from gpu_ising.backends.source import MAX_BLOCK_THREADS, Defines, assemble
from gpu_ising.errors import InputError

MAX_BLOCKS = 2**31 - 1
_COUNTER_STRIDE, _CACHE_LINE = 16, 64
# What a multiprocessor holds.
_REGISTERS, _BLOCKS = 2**16, 32
# No larger array is kept alive for having been an argument.
_MOST_REMEMBERED_BYTES = 2**16

# A NumPy array, or a CuPy array on the `cuda` backend.
Array = Any
# Takes the number of blocks, the threads in a block, and each checked argument `as_argument`.
Launch = Callable[[int, int, Sequence[Any]], None]


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """A host array that begins a cache line, so that no vector of a kernel straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


class Backend:
    """An array module on a device. As it stands, this is the `numpy` backend."""

    name = "numpy"
    xp: ModuleType = np
    # Bit-packed spin updates between two returns to Python, which is when Ctrl-C is noticed.
    updates_per_call = 2**27
    # The same for updates that one thread must make one after another.
    serial_updates_per_call = 2**20
    # Why `auto` chose this backend, if it had to pass over a faster one.
    note = ""
    _queued = 0

    def describe(self) -> str:
        """One line on the hardware and software in use."""
        return f"NumPy {np.__version__}, one thread"

    def free_memory(self) -> int:
        """Bytes that arrays may still take."""
        return available_memory()

    def to_host(self, array: Array) -> NDArray[Any]:
        """The array as a NumPy array, copied only if it lives on a GPU."""
        return np.asarray(array)

    def is_on_gpu(self, given: object, what: str) -> bool:
        """Whether a user's array is on a GPU. Raises InputError if this backend cannot reach it."""
        on_gpu = hasattr(given, "__cuda_array_interface__")
        if on_gpu and self.xp is np:
            raise InputError(f"{what} on a GPU need the cuda backend, not {self.name}")
        return on_gpu

    def synchronize(self) -> None:
        """Wait until all launched work is done."""

    def pace(self, updates: int) -> None:
        """Note work that was launched, and wait once a call's worth is queued."""
        self._queued += updates
        if self._queued >= self.updates_per_call:
            self._queued = 0
            self.synchronize()


class KernelBackend(Backend, ABC):
    """A backend that runs the files of cuda_kernels/."""

    # Blocks that keep the whole device busy.
    parallel_blocks: int
    # How many times that many to launch, so that a worker which starts late holds up no other.
    waves = 1
    # Spin updates of the cheapest kind that make a block, or a launch, worth starting.
    updates_per_block: int
    updates_per_launch: int
    # The same for a task of a team, whose blocks are running already.
    updates_per_task = 2**15
    # With this many for each of `parallel_blocks`, a launch outlasts the Python that makes it.
    updates_to_fill_a_block: float = 2**14
    words_cleared_at_once = 2**15

    def __init__(self) -> None:
        self._modules: dict[tuple[Any, ...], Module] = {}

    def block_threads(self, useful: int) -> int:
        """The threads to give a block that has work for `useful` of them."""
        return min(-(-useful // 32) * 32, MAX_BLOCK_THREADS)

    def resident_blocks(self, threads: int, registers: int = 128) -> int:
        """Blocks of this size that run at once, if each thread takes so many registers."""
        each = max(_REGISTERS // (registers * max(threads, 32)), 1)
        return max(1, self.parallel_blocks * min(each, _BLOCKS) // _BLOCKS)

    def useful_blocks(self, tasks: int, updates: int, steps: int) -> int:
        """The blocks worth starting for steps of so many updates, in `tasks` at a time."""
        return tasks

    def parts_for(self, cost: int, chains: int) -> int:
        """The blocks that share a chain's pass of this cost, in bit-packed spin updates."""
        return max(1, min(-(-self.parallel_blocks // chains), cost // self.updates_per_block))

    def team_counters(self, teams: int) -> Array:
        """What cuda_kernels/team.cuh counts in. Each launch leaves it fit for the next."""
        return self.xp.zeros((teams, _COUNTER_STRIDE), np.uint64)

    def chains_paid_for(self, chains: int, one_block_each: bool) -> int:
        """A lone block is little quicker for having the rest of the device idle."""
        return max(chains, self.parallel_blocks // 8) if one_block_each else chains

    def module(self, file: str, defines: Defines) -> "Module":
        """The kernels of a file, compiled on first use."""
        key = (file, *defines.items())
        if key not in self._modules:
            self._modules[key] = Module(self, assemble(file, defines))
        return self._modules[key]

    def forget_arguments(self) -> None:
        """Let go of the small arrays that launches remember."""
        for module in list(self._modules.values()):
            module.last_arguments.clear()

    def as_argument(self, checked: Any) -> Any:
        """A NumPy scalar, an array or None, as a launch function takes it."""
        return checked

    @abstractmethod
    def compile(self, source: str, kernels: Sequence[str]) -> dict[str, Launch]:
        """A launch function for each kernel. Raises BackendError if that is impossible."""


class Module:
    """Compiled kernels whose launches are checked."""

    def __init__(self, backend: KernelBackend, source: str) -> None:
        self._array_type, self._as_argument = backend.xp.ndarray, backend.as_argument
        self._signatures = read_signatures(source)
        self._launches = backend.compile(source, list(self._signatures))
        # Each kernel's last arguments, as given and as passed. On a small model checking them is
        # most of a step, and nearly all come again.
        self.last_arguments: dict[str, tuple[Sequence[Any], list[Any]]] = {}

    def launch(self, kernel: str, blocks: int, threads: int, *arguments: Any) -> None:
        """Run a kernel on a 1-D grid. Shared memory is static, so the compiler checks it.

        A dict that has been given for a struct must not be changed.
        """
        parameters = self._signatures[kernel]
        if len(arguments) != len(parameters):
            raise TypeError(f"{kernel} takes {len(parameters)} arguments, not {len(arguments)}")
        if not (1 <= blocks <= MAX_BLOCKS and 1 <= threads <= MAX_BLOCK_THREADS):
            raise ValueError(f"{kernel} cannot run as {blocks} blocks of {threads} threads")
        # Taken out, so that no other thread uses them meanwhile.
        before, passed = self.last_arguments.pop(kernel, None) or (repeat(self), list(arguments))
        largest = 0
        for index in compress(count(), map(is_not, arguments, before)):
            checked = parameters[index].convert(arguments[index], self._array_type)
            passed[index] = self._as_argument(checked)
            largest = max(largest, getattr(checked, "nbytes", 0))
        self._launches[kernel](blocks, threads, passed)
        if largest <= _MOST_REMEMBERED_BYTES:
            self.last_arguments[kernel] = arguments, passed
