"""More draws for a finished file, which stays as it is until the longer one replaces it."""

import json
import math
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpu_ising.errors import InputError
from gpu_ising.jobs.sample import files
from gpu_ising.jobs.sample.plan import SamplePlan
from gpu_ising.models.labels import storable
from gpu_ising.samplers.thermalisation import Spacing
from gpu_ising.storage.blocks import CheckedArray
from gpu_ising.storage.checksums import DamagedFile
from gpu_ising.storage.ledger import Ledger
from gpu_ising.storage.netcdf import opened
from gpu_ising.storage.older_streams import too_new
from gpu_ising.storage.state_file import first_difference

_VALUES_AT_ONCE = 2**22


def other_labels(finished: xr.Dataset, plan: SamplePlan) -> str | None:
    """The settings do not tell, since a model's fingerprint leaves its labels out."""
    before = finished["node"].values.tolist() if "node" in finished.coords else None
    now = None if plan.model.labels is None else storable(plan.model.labels).tolist()
    return None if before == now else "nodes have other labels"


def obstacle(finished: xr.Dataset, plan: SamplePlan) -> str | None:
    """What keeps the plan from extending a file, such as 'seed was 1 and is now 2'."""
    stored = json.loads(finished.attrs["settings"])
    if other := first_difference(stored | {"draws": plan.draws}, plan.record()):
        return other
    if other := other_labels(finished, plan):
        return other
    change = f"draws was {stored['draws']} and is now {plan.draws}"
    if plan.draws <= stored["draws"] or plan.settings.draws is None:
        return change
    if plan.sweeps is not None:
        return f"{change}, but a quench or a schedule cannot be extended"
    if not (plan.keeps_chains or plan.settings.perfect):
        return f"{change}, but with `store='none'` it kept no chains to go on from"
    if plan.needs_pilot and np.isnan(finished["tau"].values).any():
        return f"{change}, but it had one draw a chain, so no thinning was found"
    if reason := too_new(finished.attrs["stream_version"]):
        return f"{change}, but it {reason}"
    return None


def require_unchanged(path: Path, plan: SamplePlan, draws: int) -> None:
    """Raise unless `path` still holds the first `draws` of the plan."""
    with files.open_samples(path) as finished:
        if obstacle(finished, plan) or finished.sizes["draw"] != draws:
            raise InputError(f"'{path}' is no longer the file whose extension was begun")


def spacings(finished: xr.Dataset, plan: SamplePlan) -> list[Spacing]:
    """What each job's pilot found."""
    if not plan.needs_pilot:
        return []
    columns = [finished[name].values.tolist() for name in Spacing._fields]
    return [Spacing(*(column[job[0]] for column in columns)) for job in plan.jobs]


def copy_draws(path: Path, plan: SamplePlan, drafts: Ledger) -> None:
    """Copy a finished file's draws and pictures, in blocks, to where the drafts have none."""
    rows = np.flatnonzero(drafts.written["energy"] == 0).tolist()
    with files.open_samples(path) as finished:
        for name in files.variables(plan):
            values = finished[name].variable
            _, count, *rest = values.shape
            block = max(1, _VALUES_AT_ONCE // math.prod(rest))
            for index in rows:
                for first in range(0, count, block):
                    part = values[index, first : min(first + block, count)].values
                    # Format version 1 has no checksums, and the new file's would vouch for these.
                    if part.dtype == np.int8 and not part.all():
                        raise DamagedFile(f"'{path}' is damaged: some of its spins are 0")
                    drafts.write(name, (index, first), part)


def last_chains(path: Path, job: int) -> NDArray[np.uint8]:
    """The state in which a job's chains ended, as bytes."""
    with opened(files.netcdf_of(path), files.SAMPLE) as stored:
        state = stored.file[files.CHAINS]
        if found := files.block_checksums(stored).get(files.CHAINS):
            dims = "job", "byte"
            state = CheckedArray(state, dims, *found, stored.path, files.CHAINS).variable()
        return np.asarray(state[job])
