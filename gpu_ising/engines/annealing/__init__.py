"""Searches for ground states: annealed chains, whose best states are crossed into one."""
