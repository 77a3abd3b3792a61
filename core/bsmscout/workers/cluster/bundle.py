"""All that a worker on another machine needs to build a scan's calculators."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.manifest.plan import Stage
from bsmscout.manifest.source import located
from bsmscout.plugin.interface import Interface
from bsmscout.store.inputs import Inputs, digest
from bsmscout.workers.messages import Spec
from bsmscout.workers.pools import Pools

MAX_BYTES = 256 * 2**20


def plugin_packages() -> dict[str, str]:
    """The version of each installed package that offers plugins."""
    return {entry.dist.name: entry.dist.version for entry in entry_points(group="bsmscout") if entry.dist}


@dataclass(frozen=True)
class InputCopy:
    """A file that is sent to the workers."""

    content: bytes
    mode: int
    origin: Path
    """The user's own file."""


@dataclass(frozen=True)
class Bundle:
    """The calculators of a scan, with the files and versions that they need."""

    specs: dict[str, Spec]
    """Their options name the files by their keys in `files`."""
    files: dict[str, InputCopy]
    interfaces: dict[str, Interface]
    packages: dict[str, str]
    together: dict[str, list[str]]
    """For each calculator, those that share its processes."""

    def originals(self) -> list[str | None]:
        """What this machine has, at this moment, in the places of the user's own files."""
        places = [file.origin for file in self.files.values()]
        return [digest(path) if os.access(path, os.R_OK) and path.is_file() else None for path in places]

    def unpack(self, folder: Path, originals: list[str | None]) -> dict[str, Spec]:
        """Write the files into a folder, and give the specs that use them. `originals` is what the driver sees.

        A calculator may look for data around the user's own file. It is sent there only if this machine sees what the
        driver sees: an outdated folder of the same name must not lend it anything.
        """
        for name, file in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(file.content)
            (folder / name).chmod(file.mode)
        shared = originals == self.originals()
        origins = {folder / name: file.origin for name, file in self.files.items() if shared}
        return {
            name: replace(spec, options=located(spec.options, folder), origins=origins)
            for name, spec in self.specs.items()
        }

    def refuse_other_packages(self) -> None:
        for name, version in plugin_packages().items():
            if version != self.packages.get(name, version):
                raise InputError(f"it has {name} {version}, and this scan uses {self.packages[name]}")

    def refuse_other_calculator(self, name: str, found: Interface) -> None:
        expected = self.interfaces[name]
        for program, version in found.versions.items():
            if version != expected.versions.get(program):
                raise InputError(f"it has {program} {version}, and this scan uses {expected.versions.get(program)}")
        if not found.discovers and found.provides != expected.provides:
            raise InputError(f"the calculator '{name}' gives other columns there")


def pack_bundle(pools: Pools, stages: Iterable[Stage]) -> Bundle:
    specs, inputs, portable = pools.specs, Inputs(Path(os.devnull)), {}
    for name, spec in specs.items():
        options = spec.plugin.options_model.model_validate(spec.options)
        dumped = options.model_dump(by_alias=True, exclude_none=True, context=inputs)
        portable[name] = replace(spec, options=dumped, origins={})
    if (size := sum(path.stat().st_size for path in inputs.origins.values())) > MAX_BYTES:
        raise InputError(
            f"the calculators' files hold {size >> 20:,} MiB, and at most {MAX_BYTES >> 20} MiB go to a cluster. "
            "Put large data where the workers can read it, and open it by its absolute path"
        )
    origins = {copy: origin for spec in specs.values() for copy, origin in spec.origins.items()}
    files = {
        name: InputCopy(path.read_bytes(), path.stat().st_mode & 0o777, origins.get(path, path))
        for name, path in inputs.origins.items()
    }
    together = {name: [other for other in specs if pools.local[other] is pools.local[name]] for name in specs}
    return Bundle(portable, files, {stage.name: stage.interface for stage in stages}, plugin_packages(), together)
