"""Workers on all nodes of the Slurm job in which the driver runs. `srun` starts this file once on each."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from distributed import Security

from bsmscout.errors import OptionError, ScanError, require
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.cluster.scheduler import KEY_FILES, PRIVATE_HTTP, OwnScheduler, Provider
from bsmscout.workers.cores import allowed_cores

_SRUN = ("--ntasks-per-node=1", "--overlap", "--cpu-bind=none", "--export=ALL", "--input=none")
"""One task on each node, with all the job's cores there."""
_GO_ON = ("--kill-on-bad-exit=0", "--no-kill", "--wait=0")
"""The end of one task or node does not end the others."""
_PER_TASK = ("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK")
"""These describe the job's own tasks, which may be many to a node. srun would give each worker only that share."""
_DEATH_TIMEOUT = 60
"""Seconds for which a worker tries to reach the scheduler."""
_GOODBYE = 5.0
"""Seconds for srun to end the workers. It would wait much longer for a node that does not answer."""


class Allocation(Provider):
    """One worker on each node, through dask-jobqueue's runner."""

    def __init__(self, table: ClusterTable) -> None:
        require("dask_jobqueue", "cluster")
        self._given = table.model_extra or {}
        self._own = OwnScheduler(table, self._given.get, (), {})
        if table.jobs != 1:
            raise OptionError("jobs", "with srun, the workers are the nodes of the running job", "Remove it.")
        if not shutil.which("srun"):
            raise OptionError("kind", "there is no program 'srun' on the PATH", "Add --set cluster=false.")

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[str, Security]]:
        if not (nodes := os.environ.get("SLURM_JOB_NUM_NODES")):
            raise ScanError('cluster.kind = "srun" works only inside a Slurm job. Start the scan with sbatch or salloc')
        async with self._own.running() as (scheduler, security):
            keys = {key: getattr(self._own.worker_keys, key) for key in KEY_FILES}
            note = {"address": scheduler.contact_address or scheduler.address, "keys": keys}
            (path := self._own.folder / "scheduler.json").write_text(json.dumps({**self._given, **note}))
            line = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", *_SRUN, *_GO_ON, sys.executable, "-m", __name__]
            environment = {name: value for name, value in os.environ.items() if name not in _PER_TASK}
            self._output = self._own.folder / "srun.log"
            with self._output.open("wb") as output:  # Ctrl-C is for the driver alone
                self._srun = subprocess.Popen(
                    [*line, path], stdout=output, stderr=output, env=environment, process_group=0
                )
            try:
                yield scheduler.address, security
            finally:
                self._srun.terminate()
                with suppress(subprocess.TimeoutExpired):
                    await asyncio.to_thread(self._srun.wait, _GOODBYE)
                self._srun.kill()
                self._srun.wait()

    async def tend(self) -> None:
        if self._srun.poll() is not None:
            raise ScanError(f"all the workers have ended:\n{self._output.read_text(errors='replace')[-1500:].rstrip()}")

    def awaited(self) -> str:
        return "srun to start the workers"


def _work(path: Path) -> None:
    from dask_jobqueue.slurm import SLURMRunner

    note = json.loads(path.read_text())
    protocol = note["address"].partition(":")[0]
    options = {
        "nthreads": allowed_cores(),
        "protocol": protocol,
        "security": Security(require_encryption=True, **note["keys"]) if protocol == "tls" else None,
        "interface": note.get("interface"),
        "dashboard_address": PRIVATE_HTTP,
        "death_timeout": _DEATH_TIMEOUT,
    }
    name = str(path).replace("{", "{{").replace("}", "}}")  # the runner takes it for a template
    SLURMRunner(scheduler=False, client=False, scheduler_file=name, worker_options=options)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
