"""The inverse temperatures of a tempering ladder: the user's, and hidden ones that connect them."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpu_ising.engines.engine import Floats
from gpu_ising.models import Model

MAX_HIDDEN_RUNGS = 96

# Rungs this many standard deviations of the energy apart swap about four times in ten.
_SPACING = 1.2
# A generous specific heat a spin for frustrated models, var(H) = c N T^2. Below T = |J| it falls
# in proportion to T, which is as slowly as any glass's does.
_SPECIFIC_HEAT = 0.5


class Ladder(NamedTuple):
    """The rungs that run. With neither flag, all are so hot that heat-bath mixes by itself."""

    betas: Floats
    unbroken: bool = False  # configurations are expected to travel its whole length
    too_long: bool = False  # hidden rungs are needed, but no configuration would cross them


def build_ladder(model: Model, betas: Floats, given: tuple[float, ...] | None = None) -> Ladder:
    """Ascending betas that include `betas`, and the user's `given` rungs or else hidden ones.

    Hidden rungs reach up to a temperature at which heat-bath mixes by itself, even in the stiffest
    part of the model, and fill the gaps. The spread of the energy is taken as
    min(sqrt(sum J^2 + sum h^2), sqrt(c N) T). If that calls for more than MAX_HIDDEN_RUNGS, none
    is added.
    """
    if given is not None:
        own = np.union1d(betas, given)
        return Ladder(own, unbroken=len(own) > 1)
    hot_spread, average, typical = _energy_scales(model)
    rungs = sorted(betas.tolist())
    if average == 0 or rungs[-1] <= (hottest := 1 / model.melting_temperature(average)):
        return Ladder(np.array(rungs))
    # The rung at which the average part melts stays, so a stored ladder that ends there goes on.
    hidden = [beta for beta in sorted({hottest, 1 / average}) if beta < rungs[-1]]
    ends = sorted({*hidden, *(beta for beta in rungs if beta > hottest)})

    for beta, end in pairwise(ends):
        while len(hidden) <= MAX_HIDDEN_RUNGS:
            heat = _SPECIFIC_HEAT * model.n_sites / max(1, beta * typical)
            gap = _SPACING * max(1 / hot_spread, beta / math.sqrt(heat))
            if beta + gap >= end:
                break
            beta = min(beta + gap, (beta + end) / 2)
            hidden.append(beta)
    if len(hidden) > MAX_HIDDEN_RUNGS:
        return Ladder(np.array(rungs), too_long=True)
    return Ladder(np.unique(rungs + hidden), unbroken=True)


def hottest_beta(model: Model) -> float:
    """Where the ladder of a model with couplings begins."""
    return 1 / model.melting_temperature(_energy_scales(model)[1])


def _energy_scales(model: Model) -> tuple[float, ...]:
    """The spread of H at beta = 0, a temperature that melts the average part, and a typical J."""
    sites, pair = model.n_sites, model.all_to_all_coupling
    if pair is None and (torus := model.torus) and not torus.mixed_signs:
        pair = torus.coupling
    if pair is None:
        couplings = model.couplings()
        total, squares = couplings.sum(), np.square(couplings).sum()
        strengths = np.abs(couplings[couplings != 0])
        strongest = strengths.max(initial=0)
        # Weak bonds stay active to low temperatures, however strong the others are.
        typical = np.quantile(strengths, 0.25) if len(strengths) else 0
    else:
        total, squares = pair * model.n_edges, pair * pair * model.n_edges
        strongest = typical = abs(pair)
    field_squares = np.square(model.fields()).sum() if model.has_field else 0.0
    # Mean-field Tc of a spin glass with a margin, that of a magnet, and the hardest bond to break.
    hottest = max(1.5 * math.sqrt(2 * squares / sites), 2 * abs(total) / sites, strongest)
    # Rounding keeps the last bits of a sum out of the ladder, and so out of the random keys.
    scales = math.sqrt(squares + field_squares), hottest, typical
    return tuple(float(f"{scale:.3g}") for scale in scales)
