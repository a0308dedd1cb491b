"""The names that options accept. No library is imported here, so that `--help` stays quick."""

import re
from collections.abc import Iterable
from typing import Literal, TypeVar, get_args

_Name = TypeVar("_Name", bound=str)

LatticeName = Literal[
    "chain",
    "square",
    "triangular",
    "honeycomb",
    "kagome",
    "dice",
    "cubic",
    "bcc",
    "fcc",
    "diamond",
    "pyrochlore",
    "hypercubic",
    "complete",
    "custom",
]
LATTICES = get_args(LatticeName)
Convention = Literal["physics", "maxcut", "dimod"]
CONVENTIONS = get_args(Convention)
FileConvention = Literal[
    Convention, "network", "qubo-min", "qubo-max", "qubo-min-twice", "qubo-max-twice"
]
FILE_CONVENTIONS = get_args(FileConvention)
GraphFormat = Literal[
    "edgelist",
    "csv",
    "coo",
    "qubo",
    "rudy",
    "dimacs",
    "mtx",
    "matrix",
    "graphml",
    "gml",
    "pajek",
    "dimod",
]
GRAPH_FORMATS = get_args(GraphFormat)
Algorithm = Literal[
    "auto",
    "glauber",
    "metropolis",
    "random-site",
    "swendsen-wang",
    "wolff",
    "huber",
    "tempering",
    "houdayer",
]
ALGORITHMS = get_args(Algorithm)
BackendName = Literal["auto", "cuda", "cpu", "numpy"]
BACKENDS = get_args(BackendName)
PartitionMethod = Literal["auto", "exact", "ladder", "jerrum-sinclair"]
PARTITION_METHODS = get_args(PartitionMethod)
StartName = Literal["ordered", "random", "both"]
STARTS = get_args(StartName)
Representation = Literal["spins", "clusters", "subgraphs"]
REPRESENTATIONS = get_args(Representation)
Store = Literal["int8", "packed", "none"]
STORES = get_args(Store)
Shown = Literal["spins", "clusters", "representations"]
SHOWN = get_args(Shown)
# How a start begins that holds configurations as text.
SPINS_PREFIX = "spins:"
GibbsOrder = Literal["fixed", "random"]
GIBBS_ORDERS = get_args(GibbsOrder)
ExactChain = Literal[
    "random-site", "glauber", "metropolis", "swendsen-wang", "wolff", "huber", "jerrum-sinclair"
]
EXACT_CHAINS = get_args(ExactChain)
MonotoneChain = Literal["glauber", "random-site"]
MONOTONE_CHAINS = get_args(MonotoneChain)
MeasuredChain = Literal[Algorithm, "jerrum-sinclair"]
# The errors of a study count on independent replicas, which Houdayer's moves join.
MEASURED_CHAINS = tuple(name for name in get_args(MeasuredChain) if name != "houdayer")
MixingObservable = Literal["slowest", "energy", "order", "abs-order"]
MIXING_OBSERVABLES = get_args(MixingObservable)


def spelt_like(text: str, names: Iterable[_Name]) -> _Name | None:
    """The name that `text` is, whatever its letter case, hyphens and side of the Atlantic."""

    def key(name: str) -> str:
        joined = re.sub(r"(?<=\w)[-_ \N{EN DASH}]+(?=\w)", "", name.strip().casefold())
        return re.sub(r"(?<=[iy])z", "s", joined)

    return next((name for name in names if key(name) == key(text)), None)
