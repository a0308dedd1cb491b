"""A plan as the manifest of its run: the coordinates and attributes of the result."""

import json
import math
from typing import Any

import numpy as np

from gpu_ising import __version__
from gpu_ising.jobs.sweep.naming import model_keys
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.models import Model
from gpu_ising.observables import measured_on, order_parameter
from gpu_ising.observables.order import OrderParameter
from gpu_ising.observables.staggered import STAGGERED
from gpu_ising.storage.older_streams import stream_attributes
from gpu_ising.storage.sweeps.manifest import Manifest
from gpu_ising.storage.sweeps.results_file import FORMAT, FORMAT_VERSION


def describe(plan: Plan) -> Manifest:
    """The manifest of a run of this plan, as yet without groups."""
    keys = model_keys(plan.models)
    models = [
        {
            "key": keys[index],
            "betas": plan.betas[list(plan.planned[index])].tolist(),
            "has_field": bool(model.has_field),
            "tempering": plan.methods[index].couples == "temperatures",
            "least_steps": [plan.least_steps[index].get(at, 0) for at in plan.planned[index]],
        }
        for index, model in enumerate(plan.models)
    ]
    for index, own in enumerate(plan.planned):
        if plan.specs[index].batched:
            models[index]["batched"] = True
        counts = [plan.realisations_at(index, at) for at in own]
        if any(count < plan.settings.realisations for count in counts):
            models[index]["realisations"] = counts
    return Manifest(_coordinates(plan), _attributes(plan), models)


def _coordinates(plan: Plan) -> dict[str, Any]:
    models = plan.models
    pairs = list(zip(models, plan.specs, strict=True))
    orders = [order_parameter(measured_on(one, spec.replicas, spec.order)) for one, spec in pairs]
    # A uniform field leaves the two ordered states of an antiferromagnet alike.
    ordering = [
        (spec.order or OrderParameter("staggered" if one == STAGGERED else "overlap")).feels_field(
            model
        )
        for (model, spec), one in zip(pairs, orders, strict=True)
    ]
    coordinates: dict[str, Any] = {
        "size": ("size", [model.size for model in models]),
        "temperature": ("temperature", plan.temperatures.tolist()),
        "beta": ("temperature", plan.betas.tolist()),
        "model": ("size", plan.names),
        "sides": ("size", [_sides(model) for model in models]),
        "n_sites": ("size", [model.n_sites for model in models]),
        "algorithm": ("size", [method.algorithm for method in plan.methods]),
        "start": ("size", [spec.start_names for spec in plan.specs_run]),
        "step": ("size", [method.description for method in plan.methods]),
        "critical_temperature": ("size", [one.critical_temperature or np.nan for one in models]),
        "exact_solution": ("size", [_exact_solution(model) for model in models]),
        "order_parameter": ("size", [order.mean for order in orders]),
        "ordering_field": ("size", ordering),
        "frustrated": ("size", [bool(model.frustrated) for model in models]),
        "disordered": ("size", [model.disordered for model in models]),
        "family": ("size", [_family(model) for model in models]),
        "fingerprint": ("size", [model.fingerprint.hex() for model in models]),
    }
    if any(spec.order and (spec.order.tile or spec.order.periods) for spec in plan.specs):
        chosen = [spec.order or OrderParameter("overlap") for spec in plan.specs]
        coordinates["order_name"] = "size", [one.description for one in chosen]
        coordinates["order_components"] = "size", [one.components for one in chosen]
    sizes = models[:: len(plan.scan.values) if plan.scan else 1]
    labels: list[list[Any]] = [
        [] if model.labels is None else model.labels.tolist() for model in sizes
    ]
    if len(sizes) == 1 and labels[0] and np.asarray(models[0].labels).dtype.kind in "iuf":
        coordinates["node"] = ("node", labels[0])
    elif len(sizes) == 1 and labels[0]:
        coordinates["node"] = ("node", [str(label) for label in labels[0]])
    elif longest := max(map(len, labels)):
        padded = [[*map(str, row), *[""] * (longest - len(row))] for row in labels]
        coordinates["node_label"] = (("size", "node"), padded)
    return coordinates


def _sides(model: Model) -> str:
    return "x".join(map(str, np.atleast_1d(model.settings().get("size", model.size))))


def _family(model: Model) -> str:
    """JSON that is the same for the sizes of one model and shape, and for draws of its disorder."""
    settings = model.settings()
    if "family" in settings:
        return json.dumps({"family": settings["family"]})
    if "lattice" not in settings or any(isinstance(v, dict) for v in settings.values()):
        return json.dumps({"fingerprint": model.fingerprint.hex()})
    sides = settings.pop("size")
    settings.pop("disorder_seed", None)
    return json.dumps(settings | {"shape": [side // math.gcd(*sides) for side in sides]})


def _exact_solution(model: Model) -> str:
    """'kaufman' if this very model is solved, 'onsager' if only its infinite limit is."""
    settings = model.settings()
    square = settings.get("lattice") in ("square", "hypercubic") and len(model.shape) == 2
    if not square or model.disordered or model.critical_temperature is None:
        return ""
    return "kaufman" if all(settings["periodic"]) and not model.frustrated else "onsager"


def _attributes(plan: Plan) -> dict[str, Any]:
    seed, notes = plan.settings.seed, {"choices": plan.choices, "sources": plan.sources}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **stream_attributes(),
        "package_version": __version__,
        "seed": seed if seed < 2**63 else str(seed),  # netCDF has no wider integer
        "replicas": plan.settings.replicas,
        "realisations": plan.settings.realisations,
        "settings": json.dumps(plan.record(), allow_nan=False),
        **{name: json.dumps(note) for name, note in notes.items() if note},
    }
