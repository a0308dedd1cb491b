"""Houdayer's move: two replicas at one temperature exchange clusters of sites where they differ.

The sum of their energies stays as it is, in any field, so the move is always accepted. It is of
use only where those clusters do not span the graph.

J. Houdayer, "A cluster Monte Carlo algorithm for 2-dimensional spin glasses", Eur. Phys. J. B 22,
479 (2001).
"""

from typing import TYPE_CHECKING

from gpu_ising.moves.move import BoundMove, Move
from gpu_ising.moves.replica_exchange import TEMPERING

if TYPE_CHECKING:
    from gpu_ising.backends.stream import Stream
    from gpu_ising.engines.engine import Engine, Indices
    from gpu_ising.models import Model

# Tempering alone is as quick on a smaller model, and no ladder fits a larger one.
_LEAST_SITES, _LEAST_PACKED_SITES, _MOST_SITES = 256, 512, 2**14
_MOST_EDGES_A_SITE = 4
# Just under a half, which is the threshold of site percolation on the triangular lattice.
_OCCUPIED = 0.45


def _bind(engine: "Engine", chains: "Indices") -> BoundMove:
    """Replica 0 is always paired with 1, and 2 with 3, so that the pairs stay independent."""
    from gpu_ising.engines.overlap_clusters import OverlapClusters

    pairs = chains[:, : chains.shape[1] // 2 * 2].reshape(-1, 2)
    clusters = OverlapClusters(engine.model, engine.backend, pairs)

    def exchange(stream: "Stream") -> None:
        spins = engine.spins()
        clusters.exchange(spins.reshape(len(spins), -1), stream)
        engine.set_spins(spins)

    return exchange


# It costs as much as 30 to 70 bit-packed sweeps, and more of them gain less than they cost.
HOUDAYER = Move(
    "houdayer", "a Houdayer move every 16th step", bind=_bind, couples="replicas", interval=16
)
ALGORITHMS = {"houdayer": (*TEMPERING, HOUDAYER)}


def helps(model: "Model") -> bool:
    """Whether `auto` adds the move to tempering: the same for every draw of the disorder.

    It does for a glass or a random field of middling size, on a graph where half the sites do not
    form one cluster. That holds for planar lattices, and not for the cubic one.
    """
    import numpy as np

    from gpu_ising.backends.stream import Purpose, Stream
    from gpu_ising.engines.components import least_sites
    from gpu_ising.engines.select import has_packed_sweeps

    clean = model.clean  # a diluted model counts as its whole
    sites = clean.n_sites
    if not _LEAST_SITES <= sites <= _MOST_SITES or clean.n_edges > _MOST_EDGES_A_SITE * sites:
        return False
    if not _is_random(model) or (sites < _LEAST_PACKED_SITES and has_packed_sweeps(model)):
        return False
    edges = clean.edges()[clean.couplings() != 0]
    draws = Stream(np.zeros(2, np.uint32), 0, Purpose.PILOT).draw(np.arange(sites))
    occupied = np.array(draws) < _OCCUPIED * 2**32
    labels = least_sites(edges, occupied[:, edges[:, 0]] & occupied[:, edges[:, 1]], sites)
    return bool(sum(np.bincount(own).max() for own in labels) < occupied.sum() / 2)


def _is_random(model: "Model") -> bool:
    """Whether the fields or the signs of the couplings are drawn, or look as if they were."""
    if model.disordered or model.uniform_field is None:
        return True
    couplings = model.couplings()
    return bool(couplings.sum() ** 2 < 16 * (couplings**2).sum()) and not model.competing_orders
