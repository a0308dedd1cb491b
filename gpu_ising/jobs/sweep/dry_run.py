"""What a dry run says of a sweep."""

from collections.abc import Mapping

from gpu_ising.backends import joined_names
from gpu_ising.jobs.sweep import resources
from gpu_ising.jobs.sweep.forecast import Forecast, StoredSeriesOf
from gpu_ising.jobs.sweep.plan import Plan
from gpu_ising.jobs.sweep.stopping import last_check
from gpu_ising.names import BACKENDS
from gpu_ising.notation import counted, format_bytes
from gpu_ising.runs.clock import Clock
from gpu_ising.runs.needs import Needs
from gpu_ising.runs.placement import Placement
from gpu_ising.storage.sweeps.chain_groups import ChainGroup


def needs(
    plan: Plan,
    placement: Placement,
    groups: Mapping[str, ChainGroup],
    series: StoredSeriesOf,
) -> Needs:
    """What a dry run says of a sweep that goes on from these groups."""
    with placement.stand_ins() as pools:
        forecast = Forecast(pools, Clock(), is_running=False)
        whole = forecast.whole(plan)
        # What does not fit is refused before any trial of it.
        backends, memory = resources.room(whole, pools)
        found = forecast.predict(plan, groups, series)
    plan, names = found.plan, [backend.name for backend in backends]
    seconds = {"least": found.least, "expected": found.likely, "most": found.most}
    seconds = {name: value - found.made for name, value in seconds.items()}
    last = [last_check(plan.settings) * len(own) for own in plan.planned]
    steps = {"least": resources.first_checks(plan), "expected": found.likely_steps, "most": last}
    disk = {name: resources.disk_bytes(plan, counts) for name, counts in steps.items()}
    used = sorted(set(backends), key=lambda backend: BACKENDS.index(backend.name))
    free = " and ".join(format_bytes(backend.free_memory()) for backend in used)
    stored, most = (format_bytes(disk[name]) for name in ("expected", "most"))
    lines = {
        "points": f"{'about ' if plan.search else ''}{plan.n_points}, "
        f"with {plan.settings.replicas} replicas each",
        "backend": f"{resources.what_runs_where(plan, names)}, with {free} free",
        "time": f"{found.left}{' more' if found.made else ''}",
        "memory": f"{format_bytes(memory)} for the chains",
        "disk": f"{stored} to {most}" if found.doubt and stored != most else f"about {stored}",
    }
    remarks = [*plan.why_not_batched(), *filter(None, [found.doubt])]
    if placement.scheduler is not None:
        workers = counted(placement.workers or 1, "worker")
        remarks.append(f"The time is that on {workers} like this machine; see `workers`.")
    unknown = {"expected": None} if found.doubt else {}
    record = {"n_points": plan.n_points, "backend": joined_names(names), "backends": names}
    figures = {"seconds": seconds | unknown, "memory_bytes": memory, "disk_bytes": disk | unknown}
    return Needs(record | figures, lines, remarks)
