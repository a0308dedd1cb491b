"""A finished file takes more draws, and ends as one long run would have."""

import pytest

import gpu_ising as gi
from gpu_ising.jobs.sample.writing import Writer

SQUARE = gi.lattice("square", 6)
FIXED = {"temperature": [2.5, 3], "burn_in": 4, "thinning": 3}
RUNS = {
    "pilot": (SQUARE, {"temperature": 3}, "run.nc"),
    "huber": (SQUARE, FIXED | {"algorithm": "huber", "representation": "subgraphs"}, "run.npy"),
    "tempering": (gi.lattice("square", 3, coupling=-1), FIXED | {"store": "packed"}, "run.nc"),
    "perfect": (SQUARE, {"temperature": 3, "perfect": True, "show": "representations"}, "run.nc"),
}


@pytest.mark.parametrize("case", RUNS)
def test_an_extended_file_is_that_of_one_run(case, tmp_path, monkeypatch):
    (model, options, name), firsts, write = RUNS[case], [], Writer.draws
    out = tmp_path / name
    gi.sample(model, draws=9, out=out, **options).close()
    gi.sample(model, draws=10, out=out, **options).close()

    def noted(self, index, first, *rest):
        firsts.append(first)
        write(self, index, first, *rest)

    monkeypatch.setattr(Writer, "draws", noted)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            gi.sample(model, draws=200, out=out, max_time=1e-9, threads=1, **options)
    with gi.open_samples(out) as old:
        assert old.sizes["draw"] == 10
    with gi.sample(model, draws=200, out=out, **options) as data:
        assert min(firsts) == 10
        chains = {} if case == "perfect" else {"replicas": 4}
        assert data.equals(
            gi.sample(model, draws=200, seed=data.attrs["seed"], **options, **chains)
        )
    firsts.clear()
    gi.sample(model, draws=200, out=out, **options).close()
    assert not firsts


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        (FIXED, {"draws": 3}, "draws was 4 and is now 3"),
        (FIXED, {"thinning": 2}, "thinning was 3"),
        (FIXED | {"store": "none"}, {}, "store='none'"),
        ({"temperature": 3, "burn_in": 5}, {}, "no thinning was found"),
        ({"temperature": 3, "quench": True, "sweeps": 9}, {}, "a quench"),
    ],
)
def test_what_cannot_be_extended_is_refused(options, change, cause, tmp_path):
    out = tmp_path / "run.nc"
    gi.sample(SQUARE, draws=4, out=out, **options).close()
    before = out.read_bytes()
    with pytest.raises(gi.InputError, match=cause):
        gi.sample(SQUARE, out=out, **options | {"draws": 8} | change)
    assert out.read_bytes() == before


def test_a_file_swapped_during_its_extension_is_kept(tmp_path):
    out, other = tmp_path / "run.nc", tmp_path / "other.nc"
    for seed, path in enumerate((out, other)):
        gi.sample(SQUARE, draws=4, out=path, seed=seed, **FIXED).close()
    with pytest.raises(KeyboardInterrupt):
        gi.sample(SQUARE, draws=40, out=out, max_time=1e-9, **FIXED)
    other.replace(out)
    with pytest.raises(gi.InputError, match="no longer"):
        gi.sample(SQUARE, draws=40, out=out, **FIXED)


@pytest.mark.parametrize("labels", [[*"cba"], [0, 1, 3], None])
def test_a_file_is_neither_given_nor_extended_for_other_labels(labels, tmp_path):
    first, other = (gi.graph([(0, 1), (1, 2)], labels=own) for own in ([*"abc"], labels))
    options = FIXED | {"out": tmp_path / "run.nc"}
    gi.sample(first, draws=4, **options).close()
    for draws in 4, 8:
        with pytest.raises(gi.InputError, match="its nodes have other labels"):
            gi.sample(other, draws=draws, **options)
    with gi.sample(first, draws=4, **options) as again:
        assert not again.encoding["written"]
