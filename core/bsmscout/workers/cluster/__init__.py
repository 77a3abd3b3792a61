"""Running calculators on Dask workers. Nothing here imports Dask until a manifest has a [cluster] table.

The workers are those of a running `scheduler`, `jobs` in a queue, or the nodes of a Slurm `allocation`. The
`connection` sends each the scan's `bundle`, which its `worker_plugin` loads. Dask then places and retries the `tasks`.
"""

from typing import TYPE_CHECKING

from bsmscout.errors import InputError, OptionError, require
from bsmscout.manifest.tables import ClusterTable

if TYPE_CHECKING:
    from bsmscout.workers.cluster.scheduler import Provider


def check_cluster(table: ClusterTable) -> "Provider":
    """The source of the workers. Raises `InputError` if the table cannot work. Nothing is submitted or contacted."""
    if table.address is None and table.kind is None:
        raise InputError('it needs either address = "tls://host:8786" or a queue such as kind = "slurm"')
    if table.address is not None and table.kind is not None:
        raise OptionError("kind", "a cluster has an address or a kind, not both", "Remove one.")
    require("distributed", "cluster")
    from bsmscout.workers.cluster import allocation, jobs, scheduler

    if table.kind is None:
        return scheduler.RunningScheduler(table)
    return allocation.Allocation(table) if table.kind == "srun" else jobs.Queue(table)
