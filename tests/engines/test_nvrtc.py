"""Every kernel compiles for current GPUs, with CuPy's options and no register spills."""

from itertools import product

import pytest

import gpu_ising as gi
from gpu_ising.backends import Backend
from gpu_ising.backends.signature import read_signatures
from gpu_ising.backends.source import KERNEL_FOLDER, MAX_BLOCK_THREADS, assemble
from gpu_ising.engines import pyramid
from gpu_ising.engines.edge_chains import launches as edge_chains
from gpu_ising.engines.engine import Moves
from gpu_ising.engines.general import launches as general
from gpu_ising.engines.packed import cell_kernels, dual_kernels, wolff_kernels
from gpu_ising.engines.packed.launches import defines
from gpu_ising.engines.packed.supercells import supercell_of
from gpu_ising.engines.realisations import kernels as realisations
from gpu_ising.engines.subgraphs import kernels as subgraph_kernels
from gpu_ising.models import Torus
from tests.engines.packed.test_cells import j1_j2
from tests.engines.realisations.test_kernels import CASES, gpu_defines

nvrtc = pytest.importorskip("scripts.nvrtc", reason="needs the nvrtc extra, which is for Linux")

ARCHITECTURES = ["sm_75", "sm_89", "sm_90", "sm_120"]
TORI = [
    Torus(sides, coupling, field, mixed)
    for sides, field, (coupling, mixed) in product(
        ((128, 128), (64, 64, 64), (8, 8, 8), (16, 16), (20, 30, 32)),
        (0, 1),
        ((1, False), (-1, False), (1, True)),
    )
]
CELLS = [
    gi.lattice("triangular", 512),
    gi.lattice("triangular", 12, disorder="pm"),
    gi.lattice("dice", 512, field=1),
    *(j1_j2((side, side), field=field) for side, field in product((32, 512), (0, 1))),
]
LOCAL = Moves(), Moves(local="metropolis")
CLUSTERS = Moves(cluster="swendsen-wang")
MOVES = *LOCAL, Moves(local="random-site"), CLUSTERS, Moves(cluster="wolff")
GRAPHS = [
    *(
        general.defines(moves, False, general.WIDE, depth, byte_fields)
        for moves, depth, byte_fields in product(LOCAL, (general.DEEP, 1), (False, True))
    ),
    *(general.defines(moves, False, 1, general.DEEP) for moves in (*LOCAL, CLUSTERS)),
    *(general.defines(moves, complete) for moves, complete in product(MOVES, (False, True))),
]
CLAMPED = [one | {"CLAMPED": 1} for one in GRAPHS if one["CLUSTER_MOVE"] == "NO_CLUSTERS"]
GRAPHS += [variant | {"MANY_MODELS": 1} for variant in GRAPHS]
# Every (file, defines) that can be asked for.
VARIANTS = [
    ("probe.cu", {}),
    ("pairs.cu", {}),
    ("annealing.cu", {}),
    ("projections.cu", {}),
    ("components.cu", {}),
    *((realisations.KERNELS, variant) for variant in map(gpu_defines, CASES)),
    ("overlap_clusters.cu", {}),
    *(
        (file, pyramid.Pyramid(model, Backend()).defines(file == pyramid.PLANE_KERNELS))
        for file, model in [
            (pyramid.PLANE_KERNELS, gi.lattice("square", 32)),
            (pyramid.PLANE_KERNELS, gi.lattice("cubic", 16, coupling=-1, field=1)),
            (pyramid.BYTE_KERNELS, gi.lattice("honeycomb", 32, coupling=(1, 2, 3))),
            (pyramid.BYTE_KERNELS, gi.lattice("diamond", 16)),
        ]
    ),
    *(("packed/kernels.cu", defines(t)) for t in TORI),
    *(
        ("packed/kernels.cu", {**defines(t), "WRAPPING": 1})
        for t in TORI
        if not t.field and not t.mixed_signs
    ),
    *((cell_kernels.KERNELS, cell_kernels.defines(supercell_of(m), 2)) for m in CELLS),
    (general.REGROUP_KERNELS, {}),
    (general.JUMP_KERNELS, {}),
    *((general.KERNELS, variant) for variant in GRAPHS),
    (edge_chains.KERNELS, {}),
    *((dual_kernels.KERNELS, defines(t)) for t in TORI[:2]),
    *(
        (wolff_kernels.KERNELS, wolff_kernels.defines(t))
        for t in TORI
        if not t.field and not t.mixed_signs
    ),
    (subgraph_kernels.KERNELS, subgraph_kernels.DEFINES),
    (general.CHANGE_KERNELS, {}),
    *((general.KERNELS, variant) for variant in CLAMPED),
]


def cases():
    """Each file's first variant on sm_90, and some others on one architecture. Most are slow."""
    seen = set()
    for number, (file, variant) in enumerate(VARIANTS):
        for place, architecture in enumerate(ARCHITECTURES):
            first = file not in seen and architecture == "sm_90"
            sampled = number % 7 == 0 and place == number % len(ARCHITECTURES)
            quick = first or (
                sampled and not (variant.get("MANY_MODELS") or variant.get("CLAMPED"))
            )
            marks = () if quick else pytest.mark.slow
            name = f"{file}-{'-'.join(map(str, variant.values()))}-{architecture}"
            yield pytest.param(file, variant, architecture, marks=marks, id=name)
        seen.add(file)


@pytest.mark.parametrize(("file", "variant", "architecture"), list(cases()))
def test_kernels_compile_without_spills(file, variant, architecture):
    _, usage = nvrtc.compile_kernels(file, variant, architecture)
    assert usage.keys() == read_signatures(assemble(file, variant)).keys()
    for kernel, used in usage.items():
        assert used.spilled_bytes == 0, kernel
        assert used.shared_bytes <= 48 * 1024, kernel
        assert used.registers * MAX_BLOCK_THREADS <= 65536, kernel


def test_no_kernel_file_is_left_out():
    files = {path.relative_to(KERNEL_FOLDER).as_posix() for path in KERNEL_FOLDER.rglob("*.cu")}
    assert files == {file for file, _ in VARIANTS}


def test_a_spill_would_be_reported():
    crowded = {**subgraph_kernels.DEFINES, "MAX_BLOCK_THREADS": 1024}
    _, usage = nvrtc.compile_kernels(subgraph_kernels.KERNELS, crowded, "sm_90")
    assert usage["subgraph_steps"].spilled_bytes > 0


def test_glauber_executes_at_most_six_instructions_a_spin():
    from scripts.count_instructions import count

    parts, _ = count(gi.lattice("square", 32768))
    assert 2 < sum(parts.values()) <= 6
