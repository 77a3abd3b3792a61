"""What a scan's saved manifest says without its calculators: the box, the axes, the planes and the constraints."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyarrow as pa

from bsmscout.errors import InputError
from bsmscout.manifest.planes import Plane, choose_planes
from bsmscout.manifest.reading import Settings, read_source
from bsmscout.manifest.space import read_axes, read_space
from bsmscout.manifest.tables import BOOKKEEPING, ConstraintTable
from bsmscout.plugin import Bound, Combination, Variable
from bsmscout.reader.folder import ScanFolder
from bsmscout.registry import Registry
from bsmscout.store.folder import MANIFEST
from bsmscout.store.record import Record

log = logging.getLogger("bsmscout")


def _outputs(folder: ScanFolder, schema: pa.Schema) -> list[Variable]:
    """Text is known by its type, and complex numbers from the record. The points can be read without that."""
    texts = [field.name for field in schema if pa.types.is_string(field.type) and field.name not in BOOKKEEPING]
    outputs = [Variable(name, "text") for name in texts]
    with suppress(InputError):
        record = Record.read(folder.path)
        outputs += [each for calculator in record.variables for each in record.variables_of(calculator)]
    return outputs


class SavedManifest:
    """The manifest of a scan folder, changed by `settings` and by other `ranges`. `schema` is that of its points."""

    def __init__(
        self,
        folder: ScanFolder,
        schema: pa.Schema,
        plugins: Iterable[object] | Registry,
        settings: Settings = (),
        ranges: Mapping[str, Any] | None = None,
    ) -> None:
        self.registry = plugins if isinstance(plugins, Registry) else Registry(plugins)
        source = read_source(folder.path / MANIFEST, settings, self.registry)
        self.tables: dict[str, Any] = source.data
        for name, ends in (ranges or {}).items():
            self.tables["parameters"][name]["range"] = ends
        self.space = read_space(source, self.registry)
        columns = [name for name in schema.names if name not in BOOKKEEPING]
        self.axes = read_axes(source, self.registry, self.space, columns, _outputs(folder, schema))
        source.refuse_if_mistaken()

    @property
    def _constraints(self) -> dict[str, tuple[Mapping[str, Any], tuple[str, ...]]]:
        """Each constraint's table, and the columns or expressions that it is on."""
        each = ((name, table, table.get("on", name)) for name, table in self.tables.get("constraints", {}).items())
        return {name: (table, (on,) if isinstance(on, str) else tuple(on)) for name, table, on in each}

    @property
    def named_planes(self) -> list[list[str]]:
        return [*self.tables.get("report", {}).get("planes", ()), *self.tables["sampler"].get("planes", ())]

    @property
    def planes(self) -> list[Plane]:
        return choose_planes(
            self.named_planes, self.space.box.names, [on for _, on in self._constraints.values()], self.axes
        )

    @cached_property
    def bounds(self) -> list[tuple[Bound, bool]]:
        """Each constraint with whether it is enforced. One that cannot be set up here is left out, with a warning."""
        bounds: dict[str, Bound] = {}
        # A combination needs its members first. It has no `on`, and its name is no column.
        for name, (table, on) in sorted(
            self._constraints.items(), key=lambda item: not {*item[1][1]} <= self.axes.keys() and "on" not in item[1][0]
        ):
            options = {key: value for key, value in table.items() if key not in ConstraintTable.model_fields}
            try:
                plugin = self.registry.load("constraint", table["use"])
                constraint = plugin(plugin.options_model.model_validate(options))
                if isinstance(constraint, Combination):
                    on = constraint.join([bounds[member] for member in constraint.names])
                bounds[name] = Bound(name, tuple(map(str, on)), constraint)
            except (ValueError, KeyError) as error:
                log.warning("The constraint '%s' is not shown: %s", name, error)
        return [
            (bounds[name], table.get("enforce", True))
            for name, (table, _) in self._constraints.items()
            if name in bounds
        ]
