"""What a model can do at once that a run may miss, from which the least errors follow."""

import numpy as np

from gpu_ising.analysis import Assessment
from gpu_ising.analysis.rare_events import ENOUGH_EVENTS, SMALL_SET, Excitation, whole_reversal
from gpu_ising.models import Model
from gpu_ising.observables import built_in
from gpu_ising.samplers.cuts import cheapest_domains, has_short_walls
from gpu_ising.samplers.ladder import Ladder

# A reversal that costs less than this, in units of T, shows in any run that converges.
_LEAST_COST = 3
# A point waits for this many reversals, if they come within so many samples.
_AWAITED_REVERSALS, _PATIENCE_FOR_REVERSALS = 25, 2**21
_PATIENCE_FOR_DROPLETS = 2**19
_AWAITED_TRIPS_A_RUNG, _PATIENCE_FOR_TRIPS = 48, 2**15
_TRIPS_A_COLD_RUNG, _PATIENCE_OF_GLASS = 16, 2**17


def _has_only_droplets(model: Model) -> bool:
    """Whether a large excitation always has smaller, more common ones that announce it."""
    return model.homogeneous and not (model.frustrated or model.in_pieces or has_short_walls(model))


def rare_domains(model: Model, beta: float) -> list[Excitation]:
    """The reversals of weakly held domains, with bounds on their weights in the ordered state."""
    if model.n_sites <= SMALL_SET or model.all_to_all_coupling is not None:
        return []
    neel = model.homogeneous and model.staggered and not has_short_walls(model)
    # Frustration can make any droplet cheap, about a ground state that is not known.
    found = [Excitation(SMALL_SET)] if model.frustrated and not neel else []
    for domain in cheapest_domains(model):
        found.append(Excitation(domain.sites, domain.weight(beta)))
    return found


def rare_excitations(model: Model, beta: float) -> list[Excitation]:
    """The reversals of blocks that matter most, with their weights in the ordered state."""
    if _has_only_droplets(model):
        return []
    if model.n_sites <= SMALL_SET:
        return [Excitation(model.n_sites)]
    if not model.blocks:
        return []
    spins, edges = model.ordered_spins(), model.edges()
    bonds, found = model.couplings() * spins[edges].prod(axis=1), []
    for parts in model.blocks:
        ends = parts[edges]
        cut = ends[:, 0] != ends[:, 1]
        held = np.bincount(parts, model.fields() * spins, model.n_sites)
        held += np.bincount(ends[cut].ravel(), np.repeat(bonds[cut], 2), model.n_sites)
        costs, sizes = 2 * beta * abs(held), np.bincount(parts, minlength=model.n_sites)
        variances = np.exp(-costs) * (costs > _LEAST_COST) * sizes**2
        # The block that adds most to the variance stands for all of them.
        size = float(sizes[variances.argmax()]) or 1.0
        found.append(Excitation(size, float(variances.sum()) / size**2))
    return found


def awaits_rare_events(
    model: Model, beta: float, found: Assessment, shape: tuple[int, ...]
) -> bool:
    """Whether a longer run than one of this (replica, step) shape would show what is missing."""
    samples = shape[0] * (shape[1] - found.burn_in)
    if model.n_sites <= SMALL_SET:
        few = found.events is not None and found.events < ENOUGH_EVENTS
        return few and _has_only_droplets(model) and samples < _PATIENCE_FOR_DROPLETS
    excitations, estimates = rare_excitations(model, beta), found.estimates
    if field := ordering_field(model):
        orders = [one.mean for one in built_in() if one.absolute and one.mean in estimates]
        means = [estimates[name].value for name in orders]
        excitations.append(whole_reversal(model.n_sites, beta * field, means[0], means[-1]))
    response = estimates["signed_susceptibility" if model.has_field else "susceptibility"]
    return any(
        samples * probability < _AWAITED_REVERSALS < _PATIENCE_FOR_REVERSALS * probability
        and 4 * beta * probability * spins**2 / model.n_sites > response.value / 10
        and response.error > response.value / 10
        for spins, probability in excitations
    )


def awaits_round_trips(
    model: Model, ladder: Ladder, round_trips: int, steps: int, lone_glass: bool
) -> bool:
    """Whether a ladder has yet to show how slowly its valleys change their weights.

    Swaps alternate a few valleys at the cold end so fast that this slow mode is only faint. That
    matters in a small model, and in a `lone_glass`, which is no part of a disorder average.
    """
    if model.n_sites <= SMALL_SET:
        awaited, patience = _AWAITED_TRIPS_A_RUNG * len(ladder.betas), _PATIENCE_FOR_TRIPS
    else:
        awaited, patience = _TRIPS_A_COLD_RUNG * ladder.cold_rungs * lone_glass, _PATIENCE_OF_GLASS
    return round_trips < awaited and steps < patience


def ordering_field(model: Model) -> float:
    """The mean field along the ordered state, if the fields differ from site to site; else 0."""
    if model.uniform_field is not None:
        return 0.0
    return abs(float(np.mean(model.fields() * model.ordered_spins())))
