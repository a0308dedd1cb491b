"""Kernel backends that launch in unusual shapes. None of them may change a bit of any result."""

import math
import os
import sys
from copy import copy
from functools import cache

import pytest
from numpy._core._multiarray_umath import __cpu_features__

from gpu_ising.backends import gpus, select_backend
from gpu_ising.backends.cuda import CudaBackend
from gpu_ising.backends.host import HostBackend
from tests import strict_cupy

# These run on small inputs, so compiling is most of their time.
QUICK = ("-DQUICK_BUILD", "-O0")
REAL_BLOCKS = ("-DREAL_BLOCKS", "-DSCALAR_WORDS", "-pthread", *QUICK)
NO_AVX512 = ("-mno-avx512f",) if __cpu_features__.get("AVX512F") else ()
# Without AVX-512 this is the default build, which is there already.
QUICK_NARROW = NO_AVX512 and (*NO_AVX512, "-DQUICK_BUILD", "-O1")
SLOW_SHAPES = {"narrow-vectors-optimised"}
TSAN = ("-fsanitize=thread", "-g1", *QUICK)
ASAN = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g1", *QUICK)

# For each value of --backend: name -> (compiler flags, host threads, block threads, blocks wanted).
# One block wanted runs each chain by itself. Many run as teams in one launch, or, in the shapes
# called "split", with a launch for each phase.
SHAPES = {
    "cpu": {
        "default": ((), None, None, None),
        "narrow-vectors-teams": (QUICK_NARROW, 3, None, 23),
        "narrow-vectors-optimised": (NO_AVX512, 3, None, 23),
        "5-threads-whole": (REAL_BLOCKS, 1, 5, 1),
        "3-threads-split": (REAL_BLOCKS, 1, 3, 11),
        "strict-cupy": None,
    },
    "thread-sanitizer": {
        "racing-threads-whole": (REAL_BLOCKS + TSAN, 1, 4, 1),
        "racing-threads-teams": (REAL_BLOCKS + TSAN, 1, 3, 11),
        "racing-blocks": (("-DSCALAR_WORDS", *TSAN), 3, None, 23),
    },
    "address-sanitizer": {
        "threads-split": (REAL_BLOCKS + ASAN, 1, 3, 11),
        "vectors-whole": (ASAN, 2, None, 1),
    },
    "cuda": {
        "default": (None, None, None, None),
        "32-threads-whole": (None, None, 32, 1),
        "256-threads-split": (None, None, 256, 997),
        "45-threads-teams": (None, None, 45, 97),
    },
}


@cache
def cuda_without_a_gpu():
    """The `cuda` backend itself, over the stand-in for CuPy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", strict_cupy)
        patch.setattr(gpus, "_started_by", None)
        return CudaBackend()


@cache
def shaped_backend(kind, name):
    if name == "strict-cupy":
        return cuda_without_a_gpu()
    flags, host_threads, block_threads, blocks = SHAPES[kind][name]
    backend = copy(select_backend("cuda")) if kind == "cuda" else HostBackend(host_threads, flags)
    if kind == "cuda" and os.environ.get("GPU_ISING_TEST_UNPOOLED"):
        backend.xp.cuda.set_allocator(None)
    if block_threads:
        backend.block_threads = lambda useful: block_threads
    if blocks:
        backend.parallel_blocks = blocks
        backend.updates_per_block = backend.updates_per_launch = backend.updates_per_task = 1
        backend.updates_to_fill_a_block = 0 if "split" in name else math.inf
    return backend
