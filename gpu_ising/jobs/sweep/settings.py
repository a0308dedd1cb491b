"""The choices that decide a sweep's numbers, apart from its models and temperatures."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from gpu_ising.checks import whole_number
from gpu_ising.errors import InputError
from gpu_ising.jobs.defaults import MAX_SWEEPS, REPLICAS

# Enough to find a transition. From here on their spread outweighs the thermal noise of short runs,
# and they run in batches where they can.
FEW_REALISATIONS = 32
MOST_REALISATIONS = 10**5
_MOST = {"replicas": 2**16, "realisations": MOST_REALISATIONS}


@dataclass(frozen=True)
class Settings:
    """Checked settings; see `gpu_ising.sweep` for their meaning."""

    seed: int
    algorithm: str = "auto"
    start: str | None = None
    replicas: int = REPLICAS
    realisations: int = 1
    sweeps: int | None = None
    burn_in: int | None = None
    precision: float | None = None
    max_sweeps: int | None = None
    tc_precision: float | None = None
    # None in runs from before there was a choice, which took every frustrated model for a glass.
    order: str | None = "auto"
    # The betas of the user's own rungs, ascending.
    ladder: tuple[float, ...] | None = None
    # Whether many realisations run one at a time. The record has this in its models.
    series: bool = False

    def __post_init__(self) -> None:
        for name in ("replicas", "realisations"):
            self._check_count(name, least=1)
        for name, least in (("sweeps", 1), ("max_sweeps", 1), ("burn_in", 0)):
            if getattr(self, name) is not None:
                self._check_count(name, least)
        if not isinstance(self.series, bool):
            raise InputError(f"series is True or False, not {self.series!r:.60}")
        if self.precision is not None:
            if not (isinstance(self.precision, Real) and 0 < self.precision < 1):
                raise InputError(
                    f"precision is a relative error between 0 and 1, not {self.precision!r}"
                )
            object.__setattr__(self, "precision", float(self.precision))
        if (goal := self.tc_precision) is not None:
            if not (isinstance(goal, Real) and 0 < goal < math.inf):
                raise InputError(f"tc_precision is a positive error of Tc, not {goal!r}")
            object.__setattr__(self, "tc_precision", float(goal))
        if self.sweeps is None:
            object.__setattr__(self, "max_sweeps", self.max_sweeps or MAX_SWEEPS)
            return
        for name in ("precision", "tc_precision", "max_sweeps"):
            if getattr(self, name) is not None:
                raise InputError(
                    f"`{name}` does not apply with `sweeps`, which fixes the run's length"
                )

    def record(self) -> dict[str, Any]:
        """The settings, fit for JSON. One that is newer than stored runs is left out if unused."""
        record = asdict(self) | {"ladder": self.ladder and list(self.ladder)}
        unused = ["series", *(name for name in ("order", "ladder") if record[name] is None)]
        return {name: value for name, value in record.items() if name not in unused}

    def _check_count(self, name: str, least: int) -> None:
        count = whole_number(name, getattr(self, name), least, _MOST.get(name, 10**15))
        object.__setattr__(self, name, count)
