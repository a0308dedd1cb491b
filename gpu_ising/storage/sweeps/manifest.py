"""All that is known of a run but its series and spins: enough to show it without its models."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gpu_ising.storage.sweeps.chain_groups import ChainGroup

# Stored keys are the names of fields, but for this one. Renaming a field must not change them.
_GROUPS_KEY = "units"


@dataclass
class Manifest:
    """`coordinates` and `attributes` are those of the result.

    `models` has, for each size, its `key`, its planned `betas` with their `least_steps`,
    `has_field`, `tempering` and, if its realisations run in batches, `batched`.
    `replaces` says whether the run may replace the file at its output,
    and `extends` whether it began as that file; format version 1 does not say, so there it is None.
    """

    coordinates: dict[str, Any]
    attributes: dict[str, Any]
    models: list[dict[str, Any]]
    replaces: bool = False
    groups: dict[str, ChainGroup] = field(default_factory=dict)
    extends: bool | None = False

    @property
    def settings(self) -> dict[str, Any]:
        """The plan's `record`."""
        record: dict[str, Any] = json.loads(self.attributes["settings"])
        return record

    @property
    def stream_version(self) -> int:
        """The version of the random stream under which the run was last worked on."""
        return int(self.attributes["stream_version"])

    @property
    def finished(self) -> bool:
        """Whether no work is left."""
        searching = not json.loads(self.attributes.get("choices", "{}")).get("done", True)
        groups = self.groups.values()
        return bool(groups) and all(group.finished for group in groups) and not searching

    def least_steps(self) -> Callable[[ChainGroup], int]:
        """What gives the steps before which a group does not stop."""
        least = {
            (model["key"], beta): steps
            for model in self.models
            for beta, steps in zip(model["betas"], model["least_steps"], strict=True)
        }
        return lambda group: max(least[group.model, beta] for beta in group.betas)

    def describes_same_plan(self, other: "Manifest") -> bool:
        """Whether the two runs were asked for the very same result."""
        return all(
            self.attributes.get(n) == other.attributes.get(n) for n in ("settings", "choices")
        )

    def contains(self, earlier: "Manifest") -> bool:
        """Whether this run has the other's seed and all of its groups."""
        same_seed = self.attributes["seed"] == earlier.attributes["seed"]
        return same_seed and self.groups.keys() >= earlier.groups.keys()

    def as_json(self) -> dict[str, Any]:
        """The manifest in plain types. A group's stream is left out if it is the run's."""
        groups = [group.as_json() for group in self.groups.values()]
        for group in groups:
            if group["stream_version"] == self.stream_version:
                del group["stream_version"]
        return {name: value for name, value in vars(self).items() if name != "groups"} | {
            _GROUPS_KEY: groups
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `as_json`."""
        stored = {"extends": None} | stored
        groups = stored.pop(_GROUPS_KEY)
        manifest = cls(**stored)
        of_the_run = {"stream_version": manifest.stream_version}
        groups = [ChainGroup.from_json(of_the_run | group) for group in groups]
        return replace(manifest, groups={group.key: group for group in groups})
