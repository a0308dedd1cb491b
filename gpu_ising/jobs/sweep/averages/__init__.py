"""Disorder averages over many realisations, which run in batches and keep moments, not series."""
