"""Whether a plan goes on from a stored run, and the groups that it then has."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise, repeat
from typing import Any

from gpu_ising.storage.older_streams import first_version, stream_attributes
from gpu_ising.storage.state_file import first_difference
from gpu_ising.storage.sweeps.chain_groups import BATCH, ChainGroup, ladders_of
from gpu_ising.storage.sweeps.manifest import Manifest

_LENGTHS = ("sweeps", "max_sweeps", "precision")
_MAY_GROW = ("models", "temperatures", "betas", "planned", "least_steps", "realisations", *_LENGTHS)
_OF_A_SEARCH = ("search", "tc_precision")
_OF_A_SCAN = ("scan", "ladder_cap")
_OF_BATCHES = ("batched", "a step")
_NO_DIGEST = {"fingerprint": None}


def obstacle(stored: Manifest, new: Manifest, finished: bool) -> str | None:
    """The first setting that keeps `new` from resuming or extending `stored`, in words.

    A run that has not `finished` may be asked for less: points past the new end stop at once.
    """
    before, now = _fixed_settings(stored), _fixed_settings(new)
    other = (
        _other_observables(stored, new)
        or first_difference(before, now)
        or _fewer_realisations(stored, new)
        or _missing(stored, new)
        or other_labels(stored, new)
    )
    return other or (_shortened(stored, new) if finished else None)


def carried_over(stored: Manifest, new: Manifest) -> dict[str, ChainGroup]:
    """The stored groups, reopened where more is asked of them, and new ones for new points.

    If they come from an older random stream, that is noted in the attributes of `new`.
    """
    new.attributes |= stream_attributes(first_version(stored.attributes))
    groups, stricter = dict(stored.groups), _is_stricter(stored, new)
    least = new.least_steps()
    covered: dict[tuple[str, int], set[float]] = defaultdict(set)
    batched = {model["key"] for model in new.models if "batched" in model}
    for key, group in stored.groups.items():
        if group.model in batched and not group.count:  # its series stay, but it goes no further
            groups[key] = replace(group, finished=True)
            if not group.steps:
                del groups[key]
            continue
        covered[group.model, group.realisation].update(group.betas)
        if stricter or group.steps < least(group):
            groups[key] = replace(group, finished=False)
    for model in new.models:
        if "batched" in model:
            added = sorted(set(model["betas"]) - covered[model["key"], 0], reverse=True)
            groups |= _further_batches(groups, model["key"], added, new.attributes["realisations"])
            continue
        most = new.attributes["realisations"]
        counts = dict(zip(model["betas"], model.get("realisations") or repeat(most), strict=False))
        for realisation in range(max(counts.values(), default=0)):
            wanted = {beta for beta, count in counts.items() if realisation < count}
            # Temperatures ascend, so that a ladder does not depend on the order given.
            added = sorted(wanted - covered[model["key"], realisation], reverse=True)
            ladders = [tuple(added)] if added and model["tempering"] else list(zip(added))
            for betas in ladders:
                group = ChainGroup(model["key"], realisation, betas)
                groups[group.key] = group
    return groups


def _further_batches(
    groups: dict[str, ChainGroup], model: str, added: list[float], realisations: int
) -> dict[str, ChainGroup]:
    """Those of new betas and of new realisations. An average that gains any is withdrawn."""
    ladders = ladders_of(group for group in groups.values() if group.model == model)
    ends = {own[0].betas: (own[:1], own[-1].realisation + own[-1].count) for own in ladders}
    further = []
    for betas, (first, end) in (ends | ({tuple(added): ([], 0)} if added else {})).items():
        if end < realisations:
            further += [replace(group, outcomes=(), finished=False) for group in first]
            bounds = [end, *range(end - end % BATCH + BATCH, realisations, BATCH), realisations]
            further += [ChainGroup(model, a, betas, count=b - a) for a, b in pairwise(bounds)]
    return {group.key: group for group in further}


def asks_the_same(stored: Manifest, new: Manifest) -> bool:
    """Whether the two run their points for as long, and to the same precision of Tc."""
    goals = (one.settings.get("tc_precision") for one in (stored, new))
    counts = {one.settings["realisations"] for one in (stored, new)}
    return len(set(goals)) == len(counts) == 1 and not _is_stricter(stored, new)


def _is_stricter(stored: Manifest, new: Manifest) -> bool:
    uncapped = "ladder_cap" in stored.settings and "ladder_cap" not in new.settings
    return uncapped or _lengths(stored) != _lengths(new)


def _fixed_settings(manifest: Manifest) -> dict[str, Any]:
    settings = manifest.settings
    fixed = {
        name: value
        for name, value in settings.items()
        if name not in (*_MAY_GROW, *_OF_A_SEARCH, *_OF_A_SCAN)
    }
    rungs = (f"{1 / beta:.12g}" if beta else "inf" for beta in settings.get("ladder", ()))
    fixed["ladder"] = ",".join(rungs) or "left to the sampler"
    given = "`beta`" if "betas" in settings else "`temperature`"
    fixed["the list of points"] = "left to the search" if "search" in settings else given
    return fixed


def _lengths(manifest: Manifest) -> dict[str, Any]:
    settings = manifest.settings
    return {name: settings[name] for name in _LENGTHS}


def _models(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """What defines each model's chains, by its key."""
    rows = zip(
        manifest.models, manifest.settings["models"], manifest.coordinates["step"][1], strict=True
    )
    return {model["key"]: {**settings, "a step": step} for model, settings, step in rows}


def _other_observables(stored: Manifest, new: Manifest) -> str | None:
    before, now = (", ".join(one.settings.get("observables", ())) for one in (stored, new))
    if before != now:
        return f"observables= had {before or 'nothing'} and now has {now or 'nothing'}"
    models = _models(new)
    for key, model in _models(stored).items():
        for name, fingerprint in model.get("observables", {}).items():
            if key in models and models[key]["observables"][name] != fingerprint:
                return f"the observable {name!r} was another function"
    return None


def other_labels(stored: Manifest, new: Manifest) -> str | None:
    """The settings do not tell, since a model's fingerprint leaves its labels out."""
    before, now = _labels(stored), _labels(new)
    differ = any(before[key] != now[key] for key in before.keys() & now.keys())
    return "its nodes have other labels" if differ else None


def _labels(manifest: Manifest) -> dict[str, list[str]]:
    """Each model's by its key, as text and without padding. The values of a scan share a row."""
    known, models = manifest.coordinates, manifest.models
    rows = [known["node"][1]] if "node" in known else known.get("node_label", (None, [[]]))[1]
    texts = [list(filter(None, map(str, row))) for row in rows]
    return {one["key"]: texts[at * len(rows) // len(models)] for at, one in enumerate(models)}


def _fewer_realisations(stored: Manifest, new: Manifest) -> str | None:
    before, now = ({"realisations": one.settings["realisations"]} for one in (stored, new))
    return first_difference(before, now) if now["realisations"] < before["realisations"] else None


def _missing(stored: Manifest, new: Manifest) -> str | None:
    before, now = _models(stored), _models(new)
    for name, values in stored.settings.get("scan", {}).items():
        kept = new.settings.get("scan", {}).get(name)
        if kept is None:
            return f"it scans the {name}"
        if lacking := [value for value in values if value not in kept]:
            return f"the {name} list now lacks {lacking[0]:.12g}"
    planned = {model["key"]: set(model["betas"]) for model in new.models}
    added = [settings for key, settings in now.items() if key not in before]
    for model, name in zip(stored.models, stored.coordinates["model"][1], strict=True):
        settings = before[model["key"]]
        if model["key"] in now:
            if "batched" in settings and "batched" not in now[model["key"]]:
                return "its realisations ran in batches, which keep no `series`"
            if "batched" in now[model["key"]].keys() - settings.keys():
                settings = settings | {name: now[model["key"]][name] for name in _OF_BATCHES}
            if difference := first_difference(settings, now[model["key"]]):
                return difference
        elif like := [one for one in added if one.get("size") == settings.get("size")]:
            difference = first_difference(settings | _NO_DIGEST, like[0] | _NO_DIGEST)
            return difference or f"the couplings or fields of {name} have changed"
        else:
            return f"the size list now lacks {name}"
        for beta in model["betas"]:
            if beta not in planned[model["key"]]:
                if "betas" in stored.settings:
                    return f"the beta list now lacks {beta:.12g}"
                return f"the temperature list now lacks {1 / beta if beta else float('inf'):.12g}"
    return None


def _shortened(stored: Manifest, new: Manifest) -> str | None:
    """A run may go from a fixed length to convergence or back, if no point is past the new end."""
    before, now = _lengths(stored), _lengths(new)
    made = max((group.steps for group in stored.groups.values()), default=0)
    made -= stored.settings["burn_in"] or 0
    cap = "sweeps" if now["sweeps"] else "max_sweeps"
    if before[cap] is None:
        past = f"{cap} is {now[cap]}, and a point has already made {made}"
        return past if made > now[cap] else None
    if now[cap] < before[cap] and "ladder_cap" not in stored.settings:
        return first_difference({cap: before[cap]}, {cap: now[cap]})
    if (now["precision"] or 1) > (before["precision"] or 1):
        return first_difference({"precision": before["precision"]}, {"precision": now["precision"]})
    return None
