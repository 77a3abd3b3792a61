"""Which calculators of a new manifest are the same as in a stored scan, so that their results still hold."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bsmscout.capture.versions import only_adds
from bsmscout.engine.inspection import PoolInspector
from bsmscout.errors import InputError
from bsmscout.manifest.changes import MACHINE, is_new_version
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.resolved import dump_table
from bsmscout.manifest.tables import RUNNING_KEYS, CalculatorTable
from bsmscout.plugin import Discovery, State
from bsmscout.plugin.interface import Interface
from bsmscout.reader.folder import ScanFolder
from bsmscout.store.commits import saved_scan
from bsmscout.store.inputs import Inputs
from bsmscout.store.record import Record
from bsmscout.store.watchlist import InputChanged, Usage, Watchlist
from bsmscout.workers.pools import Pools

log = logging.getLogger("bsmscout")


class EarlierScan:
    """What a stored scan's results were computed with."""

    def __init__(self, folder: ScanFolder) -> None:
        self.folder, self.record = folder, Record.read(folder.path)
        moved, copied = self.record.follow_move(), list(map(str, self.record.origins.values()))
        self.record.refuse_changed_inputs(originals=False)
        self.watchlist: State = Watchlist().state()
        self.change = ""
        """A change of the data that its calculators read. It is not known which of them read it."""
        if saved := saved_scan(folder.path):
            try:
                self.watchlist = Watchlist.resumed(saved["watchlist"], (), copied, True, moved).state()
            except InputChanged as error:
                self.change = error.changes[0]

    def has_same_table(self, table: PluginTable[CalculatorTable]) -> bool:
        """Whether it had this calculator, with the same options and files."""
        if (old := self.record.manifest.get("calculators", {}).get(table.key[-1])) is None:
            return False
        inputs = Inputs(machine_text=MACHINE)
        new = dump_table(table, inputs)
        keys = [key for key in {**old, **new} if key not in RUNNING_KEYS and (key in old or key in table.given)]
        keys = [key for key in keys if MACHINE not in (old.get(key), new.get(key))]
        theirs, ours = (json.dumps([each.get(key) for key in keys], sort_keys=True) for each in (old, new))
        homes = {"inputs/", *(f"inputs/{name.split('/')[1]}/" for name in self.record.inputs)}
        return any(
            all(self._has_file(home + name.removeprefix("inputs/"), path) for name, path in inputs.origins.items())
            for home in homes
            if ours.replace('"inputs/', f'"{home}') == theirs
        )

    def _has_file(self, name: str, path: Path) -> bool:
        if name not in self.record.inputs:
            return path.suffix == ".py"  # a module that only added code imports
        old, new = (self.folder.path / name).read_bytes(), path.read_bytes()
        return old == new or (path.suffix == ".py" and only_adds(old, new))

    def why_not(self, stage: Stage, model: Model, packages: dict[str, str]) -> str:
        """Why the stored results of a calculator do not hold. Empty if they do, wherever its inputs are the same."""
        versions, interface = self.folder.summary["versions"], stage.interface
        if stage.name not in self.record.outputs:
            return "it is new"
        if not self.has_same_table(stage.table) or list(interface.provides) != self.record.outputs[stage.name]:
            return "its options or its files have changed"
        for name, now in interface.versions.items():
            if name in versions and is_new_version(str(now), versions[name]):
                return f"{name} was '{versions[name]}' and is now '{now}'"
        gone = set(self.folder.schema.names).difference(model.columns)
        if gone.intersection(self.record.manifest["parameters"] if "*" in stage.named else stage.named):
            return "it has lost an input"
        if not set(interface.needs).issubset(self.folder.schema.names):
            return "it has a new input"
        with suppress(InputChanged):
            Watchlist(self.watchlist).see(Usage(packages=packages))
            return self.change if stage.table.plugin.runs_in == "process" else ""
        return "a package that it imports has another version"


class RecastInspector(PoolInspector):
    """An inspector that does not try a calculator which is unchanged. Its program then need not be installed."""

    def __init__(self, pools: Pools, earlier: Sequence[EarlierScan], origins: dict[Path, Path]) -> None:
        super().__init__(pools)
        self.scans, self.origins = earlier, origins
        self.obstacles: dict[str, InputError] = {}

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, InputError | None]:
        interface, obstacle = super().describe(table)
        if obstacle and all(scan.has_same_table(table) for scan in self.scans):
            self.obstacles[str(table.key[-1])], obstacle = obstacle, None
        return interface, obstacle

    def discover(self, before: Model, stage: Stage) -> Discovery | str:
        if (scan := self.scans[0]).has_same_table(stage.table):
            return scan.record.discovery(stage.name)
        return super().discover(before, stage)
