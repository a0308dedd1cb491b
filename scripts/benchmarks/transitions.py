"""Transitions from the literature, each found from sizes alone."""

import time

import gpu_ising as gi
from scripts.benchmarks.measuring import group, verdict

_SECONDS, _PRECISION = 120, 0.002
# nu and gamma/nu.
_ISING_2D, _ISING_3D, _POTTS = (1, 1.75), (0.62997, 1.9637), (5 / 6, 26 / 15)


def _j1_j2(j2):
    return {"offsets": {(1, 0): 1, (0, 1): 1, (1, 1): j2, (1, -1): j2}}


def _two_couplings(size, rng):
    return gi.lattice("square", size, coupling=rng.choice([1, 0.25], (2, size, size)))


def _search(name, options, tc=None, tc_error=0, exponents=(), threads=1):
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    found = gi.sweep(**options, seed=1, threads=threads).attrs
    taken = clock() - start
    if "nu" not in found:
        return (
            name,
            f"{taken:.0f} s, no critical point",
            "",
            verdict("none", tc is None and not exponents),
        )
    keys = "tc", "nu", "gamma_over_nu"
    estimates = [gi.analysis.Estimate(found[key], found[f"{key}_error"]) for key in keys]
    known = zip(estimates, (tc, *exponents), (tc_error, 0, 0), strict=False)
    misses = [abs(x.value - y) / (x.error**2 + dy**2) ** 0.5 for x, y, dy in known if y]
    is_met = misses and max(misses) < 3 and estimates[0].error < _PRECISION * estimates[0].value
    figures = ", ".join(f"{key} {one}" for key, one in zip(keys, estimates, strict=True))
    return (
        name,
        f"{taken:.0f} s, {figures}; off by {', '.join(f'{miss:.1f}' for miss in misses)} errors",
        "",
        verdict("0.2% and three errors in 120 s", is_met and taken <= _SECONDS),
    )


@group
def transitions():
    triangular = {"lattice": "triangular", "coupling": -1}
    yield _search("kagome", {"lattice": "kagome"}, 2.143319, 0, _ISING_2D)
    yield _search("diamond", {"lattice": "diamond"}, 1 / 0.3697398, 0, _ISING_3D)
    yield _search("J1-J2 at -0.3", _j1_j2(-0.3), 1.2550, 0.0003, _ISING_2D)
    yield _search("J1-J2 at -1", _j1_j2(-1), 2.08, 0.01)
    yield _search(
        "square antiferromagnet, h = 1", {"coupling": -1, "field": 1}, 2.18127, 0, _ISING_2D
    )
    yield _search("triangular antiferromagnet, h = 3", triangular | {"field": 3}, exponents=_POTTS)
    yield _search("triangular antiferromagnet, h = 0", triangular | {"sizes": [6, 12, 24]})


@group
def disorder():
    many, cubic = {"realisations": 512}, {"lattice": "cubic", "realisations": 512}
    family = {"model": _two_couplings, "sizes": [12, 24, 48]}
    yield _search("J = 1 or 1/4 at random", family | many, 1.239078)
    diluted = {"disorder": "site:0.8", "sizes": [6, 10, 16]}
    yield _search("cubic, 80% of sites", cubic | diluted, 1 / 0.2857429, 0, (0.683, 1.964))
    yield _search(
        "square, 75% of bonds",
        many | {"disorder": "bond:0.75", "sizes": [12, 24, 48]},
        exponents=_ISING_2D,
    )
    yield _search(
        "square, 5% negative bonds",
        many | {"disorder": "pm:0.05", "sizes": [8, 16, 32]},
        exponents=_ISING_2D,
    )
    yield _search(
        "cubic, random fields of 1",
        cubic | {"random_field": "pm:1", "sizes": [4, 6, 8]},
        exponents=(1.38, 2.97),
    )
