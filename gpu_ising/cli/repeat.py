"""The run file that repeats a stored sweep."""

import json
from dataclasses import fields
from typing import Any

from gpu_ising.backends import STREAM_VERSION
from gpu_ising.cli.model_choice import ModelChoice
from gpu_ising.cli.scan_headings import scanned_entries
from gpu_ising.errors import InputError
from gpu_ising.jobs.sweep.loading import load_quietly
from gpu_ising.jobs.sweep.plan import kept_series
from gpu_ising.jobs.sweep.settings import Settings
from gpu_ising.jobs.sweep.sizes import models_of
from gpu_ising.storage.older_streams import first_version


def repeating_run_file(path: str) -> str:
    """TOML for `sweep --config`. The models that it describes are checked against the run's."""
    attributes = load_quietly(path).attrs
    record = json.loads(attributes["settings"])
    if {"planned", "least_steps"} & set(record) and "search" not in record:
        raise InputError(f"no run file repeats '{path}': its sizes have different points")
    if "observables" in record:
        raise InputError(f"no run file repeats '{path}': its observables are Python functions")
    if record.get("order", "").startswith("patterns"):
        raise InputError(f"no run file repeats '{path}': its order parameter is an array")
    options = json.loads(attributes.get("sources", "{}")) or _model_options(record)
    _check_models(path, options, record)
    axis = "beta" if "betas" in record else "temperature"
    options[axis] = None if "search" in record else record[f"{axis}s"]
    options |= {field.name: record.get(field.name) for field in fields(Settings)}
    options["ladder"] = [1 / beta if beta else "inf" for beta in record.get("ladder", ())]
    options["series"] = kept_series(record) or None
    if "ladder_cap" in record:
        del options["max_sweeps"]
    if record["seed"] >= 2**63:  # TOML has no wider integer
        options["seed"] = str(record["seed"])
    lines = [
        f"{name.replace('_', '-')} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in options.items()
        if value is not None and value != []
    ]
    if (first := first_version(attributes)) != STREAM_VERSION:
        lines.append(f"# Begun under version {first} of the random stream: the spins may differ.")
    return "\n".join(lines)


def _model_options(record: dict[str, Any]) -> dict[str, Any]:
    models, scan = record["models"], record.get("scan", {})
    values = next(iter(scan.values()), [None])
    options = _lattice_options(models[:: len(values)])
    if not (scan and options):
        return options
    if "field" in scan:
        return options | {"field": values if len(values) > 1 else f"{values[0]}:{values[0]}:1"}
    return options | {"coupling": ",".join(map(str, scanned_entries(record))), "couplings": values}


def _lattice_options(models: list[dict[str, Any]]) -> dict[str, Any]:
    first = models[0]
    if not all(model.get("lattice", "cell") != "cell" for model in models):
        return {}
    couplings = first["coupling"] if isinstance(first["coupling"], list) else [first["coupling"]]
    open_axes = [axis for axis, wraps in enumerate(first.get("periodic", ())) if not wraps]
    twisted = [axis for axis, flag in enumerate(first.get("antiperiodic", ())) if flag]
    return {
        "lattice": first["lattice"],
        "size": ",".join("x".join(map(str, model["size"])) for model in models),
        "dimension": len(first["size"]) if first["lattice"] == "hypercubic" else None,
        "offset": [",".join(map(str, offset)) for offset in first.get("offsets", ())],
        "open": ",".join(map(str, open_axes)) or None,
        "antiperiodic": ",".join(map(str, twisted)) or None,
        "coupling": ",".join(map(str, couplings)),
        "field": str(first["field"]) if first["field"] else None,
        "disorder": first.get("disorder"),
        "random_field": first.get("random_field"),
        "disorder_seed": first.get("disorder_seed"),
    }


def _check_models(path: str, options: dict[str, Any], record: dict[str, Any]) -> None:
    lists = {name: str(one)[1:-1] for name, one in options.items() if isinstance(one, list)}
    choice = ModelChoice.take(options | lists | {"offset": tuple(options.get("offset", ()))})
    try:
        built = models_of(**choice.arguments())[0] if options else []
        same = [one.fingerprint.hex() for one in built] == [
            one["fingerprint"] for one in record["models"]
        ]
    except InputError:
        same = False
    if not same:
        reason = "its models were made in Python, and no options describe them"
        if files := [str(file) for file in choice.inputs if file.is_absolute()]:
            reason = f"{' or '.join(map(repr, files))} is gone or has changed"
        raise InputError(f"no run file repeats '{path}': {reason}")
