"""Houdayer's move: two replicas at one temperature exchange clusters of sites where they differ.

The sum of their energies stays as it is, in any field, so the move is always accepted. It is of
use only where those clusters do not span the graph.

J. Houdayer, "A cluster Monte Carlo algorithm for 2-dimensional spin glasses", Eur. Phys. J. B 22,
479 (2001).
"""

from typing import TYPE_CHECKING

from gpu_ising.moves.heat_bath import heat_bath
from gpu_ising.moves.move import BoundMove, Move
from gpu_ising.moves.replica_exchange import REPLICA_EXCHANGE

if TYPE_CHECKING:
    from gpu_ising.backends.stream import Stream
    from gpu_ising.engines.engine import Engine, Indices
    from gpu_ising.models import Model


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


HOUDAYER = Move("houdayer", "a Houdayer move", bind=_bind, couples="replicas")
ALGORITHMS = {"houdayer": (HOUDAYER, heat_bath(10), REPLICA_EXCHANGE)}


def helps(model: "Model") -> bool:
    """Whether `auto` adds the move to tempering: the same for every draw of the disorder."""
    return model.disordered and model.n_edges <= 2 * model.n_sites
