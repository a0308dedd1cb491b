"""Replica exchange (parallel tempering), by which cold chains of a glass leave their valleys.

Neighbours on a ladder of temperatures swap their spins with probability
min(1, exp((beta - beta') (H - H'))). Engines make the swaps inside their launch.

K. Hukushima and K. Nemoto, "Exchange Monte Carlo method and application to spin glass
simulations", J. Phys. Soc. Jpn. 65, 1604 (1996).
"""

from gpu_ising.moves.heat_bath import heat_bath
from gpu_ising.moves.move import Move

REPLICA_EXCHANGE = Move("replica-exchange", "a round of tempering swaps", couples="temperatures")
TEMPERING = heat_bath(10), REPLICA_EXCHANGE
ALGORITHMS = {"tempering": TEMPERING}
