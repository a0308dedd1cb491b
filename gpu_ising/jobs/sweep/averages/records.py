"""What is stored of a batch of realisations, and the `DisorderSample` that a ladder's batches make.

Time is cut into bins that begin at powers of two, counted from the end of any given burn-in. A
realisation is measured in its last bin, and the two before it show whether it had settled.
"""

from collections.abc import Sequence

import numpy as np

from gpu_ising.analysis.averages import TIME_BLOCKS, DisorderSample, Sample, shared_noise
from gpu_ising.engines.engine import Floats, Integers
from gpu_ising.engines.realisations.engine import State, measuring_interval
from gpu_ising.engines.realisations.moments import REPLICAS, moment_names

# A record is an engine's `State`, and these arrays. Over the realisations:
#   steps        that each has made
#   settled      the step by which it had made enough round trips, or 0
#   bin_starts   the first steps of its last bins, the latest first; -1 where there is none
#   earlier      the means of the TRACKED moments in the bins before the last, (bin, rung, moment)
# Over the bins of time that any of them refers to:
#   block_starts the bin's first step
#   block_sums   of two halves of the realisations, (block, half, rung, moment)
#   block_counts of their measurements, (block, half)
# And `betas`, `hot_end`, `cold_rungs`, `unbroken` and `too_long` of the ladder, `n_sites`, and
# the `energy_scale` of the moments.
Record = State

BINS = 3
TRACKED = "energy", "order", "order_2"
ENGINE_STATE = "spins", "headings", "tallies", "sums", "histograms"
OF_REALISATIONS = *ENGINE_STATE, "steps", "settled", "bin_starts", "earlier"
OF_BINS = "block_starts", "block_sums", "block_counts"


def is_paired(record: Record) -> bool:
    """Whether its order parameter is the overlap."""
    return bool(record["sums"].shape[-1] == len(moment_names(True)) + 1)


def measurements(first: Integers | int, end: Integers | int, paired: bool) -> Integers:
    """Those in the steps from `first` up to `end`."""
    interval = measuring_interval(paired)
    return np.asarray(end // interval - first // interval)


def round_trips(tallies: Integers) -> Integers:
    """The fewest of any replica, for each realisation."""
    return np.asarray(tallies[:, :, 1].sum(axis=1).min(axis=-1))


def joined(records: Sequence[Record], name: str) -> Integers:
    return np.concatenate([record[name] for record in records])


def last_means(records: Sequence[Record]) -> Floats:
    """Each realisation's moments in its last bin, (realisation, rung, moment)."""
    first, end = joined(records, "bin_starts")[:, 0], joined(records, "steps")
    counts = np.maximum(measurements(first, end, is_paired(records[0])), 1)
    return np.asarray(joined(records, "sums")[..., :-1] / counts[:, None, None])


def ensemble_of(records: Sequence[Record]) -> DisorderSample:
    """The records are those of one ladder, in the order of their realisations."""
    first, names = records[0], moment_names(is_paired(records[0]))
    starts, earlier = joined(records, "bin_starts"), joined(records, "earlier")
    begun, sums, counts = (joined(records, name) for name in OF_BINS)
    noise = {
        start: shared_noise(sums[begun == start].sum(axis=0), counts[begun == start].sum(axis=0))
        for start in np.unique(begun).tolist()
    }
    bins, means = [], last_means(records)
    for place, own in enumerate(starts.T):
        shared = np.zeros((TIME_BLOCKS, *means.shape[1:]))
        for start in noise.keys() & own.tolist():
            shared += np.mean(own == start) * noise[start]
        values = np.moveaxis(earlier[:, place - 1] if place else means, -1, 0)
        named = zip(TRACKED if place else names, values, strict=True)
        bins.append({name: Sample(one, shared[..., names.index(name)]) for name, one in named})
    lengths = -np.diff(np.column_stack([joined(records, "steps"), np.maximum(starts, 0)])).T
    samples = REPLICAS * float(lengths[0].mean()) / measuring_interval(is_paired(first))
    sites, scale = int(first["n_sites"]), float(first["energy_scale"])
    return DisorderSample(first["betas"], sites, scale, bins, lengths, samples)
