"""What the comparisons of sizes show where they give no critical point, and nothing more."""

import math
from collections.abc import Sequence

from gpu_ising.analysis.scaling.crossings import Comparison

FIELD_ON_A_FERROMAGNET = (
    "A field acts on the order parameter, so crossings give no Tc: "
    "a ferromagnet in a uniform field has no transition."
)
RANDOM_FIELD = (
    "No Tc: with disorder and a field, the Binder cumulants cross far from it, so it takes the "
    "connected correlation length. A periodic lattice with 32 `realisations` or more has that."
)
RANDOM_FIELD_IN_A_PLANE = (
    "No Tc: in two dimensions any random field breaks the order into domains (Imry and Ma), as "
    "does a uniform field with disorder. Sizes smaller than a domain may cross all the same."
)
FIELD_ON_THE_ORDER = (
    "A field acts on the order parameter that was measured, so its crossings give no Tc. "
    "There may still be a transition: see whether the specific heat has a peak that grows."
)
FIT_THE_ORDER = " If the model orders in a pattern, use sizes that all fit the period of that."
MORE_REALISATIONS = " A disorder average gains from more `realisations`, not from more steps."
UNLIKE_ORDERS = "The sizes have different order parameters, so they do not compare." + FIT_THE_ORDER

# Corrections to scaling move the crossing of even the smallest sizes by a few percent only.
_WELL_BELOW = 0.9


def bracket(comparisons: Sequence[Comparison]) -> tuple[float, float]:
    """Where a crossing can lie, by the largest sizes that bound it on either side."""
    low = next((one.ordered for one in reversed(comparisons) if one.ordered), 0.0)
    highs = (one.disordered for one in reversed(comparisons) if low < one.disordered < math.inf)
    return low, next(highs, math.inf)


def contradiction(comparisons: Sequence[Comparison]) -> str:
    """How order grows with the size for one pair and falls for another, if it does."""
    growing = max(comparisons, key=lambda one: one.ordered, default=None)
    if growing is None:
        return ""
    for one in reversed(comparisons):
        if not one.ordered and one.disordered < _WELL_BELOW * growing.ordered:
            return f"The sizes follow no common trend: {_more(growing)}, but {_less(one)}."
    return ""


def why_no_crossing(comparisons: Sequence[Comparison]) -> str:
    """What the largest sizes that differ show instead, and what would help."""
    if not comparisons:
        return (
            "No two sizes have curves at the same temperature; run them over one range, "
            "in which they converge and their energy fluctuates."
        )
    ordered = [one for one in comparisons if one.ordered]
    disordered = [one for one in comparisons if one.disordered < math.inf]
    if gaps := [one for one in ordered if one.disordered < math.inf and not one.joined]:
        (small, large), low, high, _ = gaps[-1]
        return (
            f"Sizes {small:g} and {large:g} change order between T = {low:.5g} and {high:.5g}, "
            "where their converged points leave a gap; add temperatures there."
        )
    if ordered and disordered:
        return (
            f"No clear crossing: {_more(ordered[-1])}, and {_less(disordered[-1])}; "
            "run all sizes for longer, over a range that holds both."
        )
    if ordered and (alike := [one for one in comparisons if not one.ordered]):
        small, large = alike[-1].sizes
        return (
            f"No crossing in range: {_more(ordered[-1])}, but size {large:g} is nowhere clearly "
            f"more ordered than size {small:g}; run for longer or hotter."
        )
    if ordered or disordered:
        seen, side = (_more(ordered[-1]), "above") if ordered else (_less(disordered[-1]), "below")
        return (
            f"No crossing in range: {seen}, so a transition of this order parameter, "
            f"if there is one, lies {side} that or needs longer runs to show."
        )
    return (
        "No crossing in range: this order parameter does not tell the sizes apart, as happens "
        "far from a transition or without one; widen the range of temperatures or run for longer."
    )


def _more(one: Comparison) -> str:
    small, large = one.sizes
    return f"size {large:g} is more ordered than size {small:g} at T = {one.ordered:.5g}"


def _less(one: Comparison) -> str:
    small, large = one.sizes
    return f"size {large:g} is less ordered than size {small:g} at T = {one.disordered:.5g}"
