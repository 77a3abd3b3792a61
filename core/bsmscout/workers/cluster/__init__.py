"""Running calculators on Dask workers. Nothing here imports Dask until a manifest has a [cluster] table.

On the driver, each calculator's `remote` lane turns tasks into `orders`, a `roster` gives each to a worker, and the
`link` carries it there. The workers are those of a running `scheduler`, or `jobs` in a queue, set up by `job_settings`.
On each, an `outpost` unpacks the scan's `parcel` and runs the tasks in processes of its own.
"""

from bsmscout.errors import InputError, OptionError, require
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.pools import Cluster, Pools


def check_cluster(table: ClusterTable) -> None:
    """Raise `InputError` if the table cannot work. Nothing is submitted, and no connection is made."""
    if table.address is None and table.kind is None:
        raise InputError('it needs either address = "tls://host:8786" or a queue such as kind = "slurm"')
    if table.address is not None and table.kind is not None:
        raise OptionError("kind", "a cluster has an address or a kind, not both", "Remove one.")
    require("distributed", "cluster")
    from bsmscout.workers.cluster.link import provider_of

    provider_of(table)


def join_cluster(pools: Pools, plan: Plan) -> Cluster:
    """The plan's cluster, which is contacted only once there is work for it."""
    from bsmscout.workers.cluster.link import Link
    from bsmscout.workers.cluster.parcel import pack_parcel
    from bsmscout.workers.cluster.remote import Remote

    assert plan.cluster is not None
    link = Link(plan.cluster, pack_parcel(pools, plan.model.stages))
    pools.callback(link.close)
    return Remote(link)
