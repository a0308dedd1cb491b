"""The inverse temperatures of a tempering ladder: the user's, and hidden ones that connect them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpu_ising.engines.engine import Floats
from gpu_ising.errors import InputError
from gpu_ising.models import Model
from gpu_ising.notation import Numbers
from gpu_ising.temperatures import read_temperatures

MAX_HIDDEN_RUNGS = 96
MAX_GIVEN_RUNGS = 1024

# Rungs this many standard deviations of the energy apart swap about four times in ten.
_SPACING = 1.2
# A generous specific heat a spin for frustrated models, var(H) = c N T^2. Below T = |J| it falls
# in proportion to T, which is as slowly as any glass's does.
_SPECIFIC_HEAT = 0.5
# With disorder it also falls so below this share of the root-mean-square local field.
_PEAK_OF_HEAT = 0.65
# The sites of models with lean ladders: smaller ones would gain nothing, and larger ones have none.
_LEAN_SITES = range(37, 2**17)
# A glass that needs more of those is past what tempering can bring to equilibrium.
_MOST_LEAN_RUNGS = 64
# Lattices with up to so many neighbours order well below their Bethe temperature; others need room.
_FEW_NEIGHBOURS, _MARGIN = 6, 1.25
# A bond of this many T still breaks in about one step of ten.
_BREAKABLE = 2.5
# A rung is cold below this share of the temperature at which the model melts.
_COLD = 2 / 3
# No result is taken from a ladder that ends below this share of the model's own hot end.
_COLDEST_HOT_END = 0.6


class Ladder(NamedTuple):
    """The rungs that run. With no flag, all are so hot that heat-bath mixes by itself."""

    betas: Floats
    unbroken: bool = False  # configurations are expected to travel it from `hot_end` down
    too_long: bool = False  # hidden rungs are needed, but no configuration would cross them
    # The rung at which round trips turn. Hotter ones mix by themselves, and may be out of reach.
    hot_end: int = 0
    # The user's own ladder ends where a part of the model may not yet have melted.
    ends_cold: bool = False
    # How many of the last rungs lie well below the hot end, where heat-bath is slow.
    cold_rungs: int = 0


class _Scales(NamedTuple):
    """What a ladder follows from. Each has three digits, which keeps the last bits of a sum out of
    the rungs, and so out of the random keys."""

    hot_spread: float  # of H at beta = 0
    melts: float  # the temperature at which the average part does
    melts_all: float  # the same for the stiffest part
    typical: float  # a weak |J|
    peak: float = 0.0  # the temperature of the largest specific heat, if it is known


def read_ladder(models: Sequence[Model], ladder: Numbers | None) -> tuple[float, ...] | None:
    """The ascending betas of the temperatures that a user gave as `ladder`."""
    if ladder is None:
        return None
    try:
        betas = read_temperatures(models, ladder, None)[1]
    except InputError as error:
        raise InputError(f"in `ladder`, {error}") from None
    if len(betas) > MAX_GIVEN_RUNGS:
        raise InputError(f"`ladder` takes at most {MAX_GIVEN_RUNGS:,} rungs, not {len(betas):,}")
    return tuple(sorted(betas.tolist()))


def build_ladder(model: Model, betas: Floats, given: tuple[float, ...] | None = None) -> Ladder:
    """Ascending betas that include `betas`, and the user's `given` rungs or else hidden ones.

    Hidden rungs reach up to a temperature at which heat-bath mixes by itself, even in the stiffest
    part of the model, and fill the gaps. If that calls for too many, none is added.
    """
    scales = _lean_scales(model)
    if given is None:
        ladder = _filled(model, scales, betas, _MOST_LEAN_RUNGS)
        if ladder.too_long and _filled(model, _cautious_scales(model), betas).unbroken:
            ladder = _filled(model, scales, betas)
    else:
        rungs = np.union1d(betas, given)
        ends_cold = bool(scales.melts_all and rungs[0] > 1 / scales.melts_all)
        ladder = Ladder(rungs, len(rungs) > 1, ends_cold=ends_cold)
    return ladder._replace(cold_rungs=int((_COLD * scales.melts * ladder.betas > 1).sum()))


def earlier_rungs(model: Model, betas: Floats) -> Floats:
    """All rungs that a run stored by an earlier version may have."""
    return _filled(model, _cautious_scales(model), betas, 4 * MAX_HIDDEN_RUNGS).betas


def hottest_beta(model: Model) -> float:
    """A beta at which a model with couplings is far from any order, by mean-field theory."""
    return 1 / _cautious_scales(model).melts_all


def too_cold(model: Model, ladder: Ladder) -> str:
    """Why no estimate could be trusted on the user's own ladder; empty if one can.

    Its configurations would travel up and down without ever leaving their valleys.
    """
    if not ladder.ends_cold:
        return ""
    needed, hottest = _lean_scales(model).melts_all, 1 / ladder.betas[0]
    if hottest >= _COLDEST_HOT_END * needed:
        return ""
    return (
        f"the ladder ends at T = {hottest:.4g}, too cold to melt {model.name}; "
        f"add rungs up to about T = {needed:g}, or leave out `ladder`"
    )


def _filled(model: Model, scales: _Scales, betas: Floats, most: int = MAX_HIDDEN_RUNGS) -> Ladder:
    """The spread of the energy is taken as min(sqrt(sum J^2 + sum h^2), sqrt(c N) T)."""
    rungs = sorted(betas.tolist())
    if scales.melts == 0 or rungs[-1] <= (hottest := 1 / scales.melts_all):
        return Ladder(np.array(rungs))
    # The rung at which the average part melts stays, so a stored ladder that ends there goes on.
    hidden = [beta for beta in sorted({hottest, 1 / scales.melts}) if beta < rungs[-1]]
    ends = sorted({*hidden, *(beta for beta in rungs if beta > hottest)})

    for beta, end in pairwise(ends):
        while len(hidden) <= most:
            heat = _SPECIFIC_HEAT * model.n_sites / max(1, beta * scales.typical)
            heat /= max(1, beta * scales.peak)
            gap = _SPACING * max(1 / scales.hot_spread, beta / math.sqrt(heat))
            if beta + gap >= end:
                break
            beta = min(beta + gap, (beta + end) / 2)
            hidden.append(beta)
    if len(hidden) > most:
        return Ladder(np.array(rungs), too_long=True)
    every = np.unique(rungs + hidden)
    return Ladder(every, unbroken=True, hot_end=int(np.searchsorted(every, hottest)))


def _cautious_scales(model: Model) -> _Scales:
    """Those that hold for any model: from mean-field theory."""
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
    melts = _rounded(max(1.5 * math.sqrt(2 * squares / sites), 2 * abs(total) / sites, strongest))
    spread = _rounded(math.sqrt(squares + field_squares))
    return _Scales(spread, melts, melts and model.melting_temperature(melts), _rounded(typical))


def _lean_scales(model: Model) -> _Scales:
    """Closer ones for a disordered model whose couplings are of one scale; else the cautious."""
    cautious, sites = _cautious_scales(model), model.n_sites
    regular = model.all_to_all_coupling is not None or (model.homogeneous and not model.disordered)
    if regular or sites not in _LEAN_SITES or not cautious.melts:
        return cautious
    couplings = model.couplings()
    total, squares = abs(couplings.sum()), np.square(couplings).sum()
    strengths, ends = np.abs(couplings[couplings != 0]), model.edges()[couplings != 0].T
    strength = math.sqrt(squares / len(strengths))
    if 4 * cautious.typical < strength or not (model.disordered or total**2 < 16 * squares):
        return cautious

    def at_sites(weights: Floats) -> Floats:
        return np.asarray(sum(np.bincount(end, weights, sites) for end in ends), float)

    def is_stable(temperature: float) -> bool:
        """The Bethe approximation: (z - 1) <tanh^2(J/T)> < 1 and (z - 1) <tanh(J/T)> < 1."""
        passed = np.tanh(strengths / temperature)
        for weights in (passed**2, bias * passed):
            summed = at_sites(weights)
            if summed @ summed - 2 * weights @ weights > summed.sum():
                return False
        return True

    if uniform := model.disordered and model.statistically_uniform:
        bias, least = abs(model.mean_sign), max(strength, strengths.max() / _BREAKABLE)
    else:  # no part of a graph becomes a glass above its largest local field
        bias, least = 0, max(math.sqrt(at_sites(strengths**2).max()), 2 * total / sites)
    margin = 1 if uniform and 2 * model.n_edges <= _FEW_NEIGHBOURS * sites else _MARGIN
    low, high = least / margin, 2 * cautious.melts_all
    while high > 1.004 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_stable(middle) else (middle, high)
    melts = min(_rounded(margin * high), cautious.melts_all)
    peak = _rounded(_PEAK_OF_HEAT * math.sqrt(2 * squares / sites))
    if not uniform:
        melts = min(melts, cautious.melts)
        # A graph that has a stiff part keeps all the heat that this asks for.
        if model.melting_temperature(melts) > melts:
            return cautious
    return cautious._replace(melts=melts, melts_all=melts, peak=peak)


def _rounded(scale: float) -> float:
    return float(f"{scale:.3g}")
