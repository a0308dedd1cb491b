"""What a glass has beyond the moments of its overlap q: its susceptibility in a field, and P(q).

The susceptibility is the sum over i and j of (<s_i s_j> - <s_i><s_j>)^2 / N, and without a field
N <q^2>. In a field q has a mean, so that N <q^2> grows as N at every temperature,
and the connected sum is N (<q_12^2> - 2 <q_12 q_23> + <q_12 q_34>).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from gpu_ising.analysis.binning import Bins, Floats, StoredSeries
from gpu_ising.analysis.correlation import Autocorrelation
from gpu_ising.analysis.estimate import Estimate
from gpu_ising.analysis.rare_events import Excitation
from gpu_ising.analysis.resampling import block_replicates, blocks_per_replica, covariance
from gpu_ising.observables.overlap_fluctuations import LEAST_REPLICAS

# P(q) in a result: its variable, its dimension, and the ends of its bins.
DISTRIBUTION, Q = "overlap_distribution", "q"
OVERLAP_EDGES = np.linspace(-1, 1, 65)
_LEAST_CELLS, _WINDOW_SAMPLES = 2**10, 2**17


def connected_overlap(overlap: Floats) -> Floats:
    """A series with the mean chi_SG / N, from the overlaps of each replica with the next."""
    differences = overlap - np.roll(overlap, -1, axis=0)
    return -differences * np.roll(differences, -1, axis=0)


def glass_susceptibility(
    connected: Bins, n_blocks: int, n_sites: int, unseen: Excitation
) -> Estimate:
    """Jackknife a binned `connected_overlap`; NaN with too few replicas.

    No error is smaller than the shift from a few unseen steps at which two replicas are excited.
    """
    if connected.n_replicas < LEAST_REPLICAS:
        return Estimate(math.nan, math.nan)
    values = n_sites * (connected.origin + block_replicates(connected.pooled().merged(n_blocks))[0])
    least = unseen.share(connected.n_steps) * 4 * unseen.spins**2 / n_sites
    return Estimate(float(values[0]), max(math.sqrt(covariance(values, values)), least))


def overlap_densities(
    counts: ArrayLike, n_sites: int, per_cell: int = 1, *, has_field: bool = False
) -> Floats:
    """P(q) between the `OVERLAP_EDGES`, (..., bin), from counts (..., cell) of differing sites.

    Cell c counts the pairs of replicas that differ at c `per_cell` sites, or up to `per_cell` - 1
    more. Each value of q is spread half way to its neighbours, so that no bin gains by holding
    one value more than the next. Without a field, q and -q are equally likely.
    """
    counts = np.asarray(counts, np.float64)[..., : n_sites // per_cell + 1]
    differing = np.clip(np.arange(counts.shape[-1] + 1) * per_cell - 0.5, 0, n_sites)
    below = np.insert(counts.cumsum(axis=-1), 0, 0, axis=-1)
    places = np.interp((1 - OVERLAP_EDGES) * n_sites / 2, differing, np.arange(len(differing)))
    cells = np.minimum(places.astype(np.intp), counts.shape[-1] - 1)
    above = below[..., cells] + (places - cells) * counts[..., cells]
    densities: Floats = (
        (above[..., :-1] - above[..., 1:]) / below[..., -1:] / np.diff(OVERLAP_EDGES)
    )
    return densities if has_field else (densities + densities[..., ::-1]) / 2


def overlap_distribution(
    overlap: Floats | StoredSeries, n_sites: int, tau: float, *, has_field: bool
) -> tuple[Floats, Floats]:
    """`overlap_densities` and their errors, from a series (replica, step) without its burn-in.

    The errors come from blocks of all replicas, which are long against `tau`.
    """
    (replicas, steps), per_cell = overlap.shape, max(n_sites // _LEAST_CELLS, 1)
    n_blocks = min(blocks_per_replica(1, steps, [Autocorrelation(tau, 0.0, 0.0)]), steps)
    counts = np.zeros((n_blocks, n_sites // per_cell + 1))
    for first in range(0, steps, stride := max(_WINDOW_SAMPLES // replicas, 1)):
        window = overlap[:, first : first + stride]
        cells = (((1 - window) * (n_sites / 2) + 0.5) / per_cell).astype(np.intp)
        cells += (first + np.arange(window.shape[1])) * n_blocks // steps * counts.shape[1]
        counts += np.bincount(cells.ravel(), minlength=counts.size).reshape(counts.shape)
    with_whole = np.vstack([counts.sum(axis=0), counts])
    densities = overlap_densities(with_whole, n_sites, per_cell, has_field=has_field)
    return densities[0], densities[1:].std(axis=0, ddof=1) / math.sqrt(n_blocks)
