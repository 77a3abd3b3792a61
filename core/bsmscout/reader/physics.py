"""Whether scans have the same physics, so that their points belong in one table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bsmscout.errors import InputError
from bsmscout.expression import constant
from bsmscout.manifest.resolved import SEEDS
from bsmscout.manifest.source import Key, dotted
from bsmscout.manifest.tables import RUNNING_KEYS
from bsmscout.reader.folder import ScanFolder
from bsmscout.store.commits import saved_scan
from bsmscout.store.inputs import physics_digest
from bsmscout.store.record import Record
from bsmscout.store.watchlist import is_general

_PHYSICS = {
    "parameters": ("label", "unit", "range", "map"),
    "calculators": RUNNING_KEYS,
    "derived": (),
    "constraints": ("weight",),
    "likelihood": (),
}
"""The tables that decide a point's columns and status, each with the keys of its entries that do not."""
_SHOWN = 8

Difference = tuple[Key, Any, Any]
"""A key, with its value on either side. None means absent."""


def differences(one: Any, other: Any, key: Key = ()) -> Iterator[Difference]:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        for name in {**one, **other}:
            yield from differences(one.get(name), other.get(name), (*key, name))
    elif one != other:
        yield key, one, other


def manifest_differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> Iterator[Difference]:
    """Where two resolved manifests would give one point other columns or another status. The boxes may differ."""
    for table, harmless in _PHYSICS.items():
        for key, mine, theirs in differences(one.get(table, {}), other.get(table, {}), (table,)):
            if not (len(key) > 2 and key[2] in harmless):
                yield key, mine, theirs


def _shown(value: Any) -> str:
    return "absent" if value is None else text if len(text := repr(value)) <= 70 else f"{text[:67]}..."


def _files(folder: ScanFolder, record: Record) -> dict[str, set[str]]:
    """Checksums of the inputs, of the files that calculators read, and the contents of the folders that they listed.

    The latter two go by their last names, because the scans may have run in different places.
    """
    copies = {name: known["sha256"] for name, known in record.inputs.items() if name != SEEDS}
    files = {
        name: {physics_digest(folder.path / name) if (folder.path / name).is_file() else checksum}
        for name, checksum in copies.items()
    }
    used = saved_scan(folder.path).get("watchlist", {})
    for name, content in {**used.get("reads", {}), **used.get("listings", {})}.items():
        if content not in copies.values():
            files.setdefault(Path(name).name, set()).add(str(content))
    return files


def physics_differences(one: ScanFolder, other: ScanFolder) -> list[str]:
    """A sentence for each difference in the manifests, the input files, the data read, the programs or the outputs."""
    records = Record.read(one.path), Record.read(other.path)
    found = list(manifest_differences(*(record.manifest for record in records)))
    versions = [folder.summary["versions"] for folder in (one, other)]
    for name in sorted(versions[0].keys() & versions[1].keys() - {"python"}):
        # A scan that was resumed with --accept lists each version that it used.
        if not {*versions[0][name].split("; ")} & {*versions[1][name].split("; ")} and not is_general(name):
            found.append(((f"the version of {name}",), versions[0][name], versions[1][name]))
    lines = [
        f"{dotted(key)} is {_shown(mine)} in the first, and {_shown(theirs)} in the second"
        for key, mine, theirs in found
    ]

    # One scan may have come to read more files than the other.
    mine, theirs = _files(one, records[0]), _files(other, records[1])
    lines += [
        f"the file {name} differs"
        for name in sorted(mine.keys() & theirs.keys())
        if mine[name] - theirs[name] and theirs[name] - mine[name]
    ]
    if not lines:
        columns = [{column for names in record.outputs.values() for column in names} for record in records]
        lines += [f"only one of them has the column {name}" for name in sorted(columns[0] ^ columns[1])]
    return lines


def refuse_other_physics(folders: Sequence[ScanFolder]) -> None:
    for other in folders[1:]:
        if lines := physics_differences(folders[0], other):
            more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
            heading = f"{folders[0].name} and {other.name} do not have the same physics:"
            hint = "To compare them, give both to `report`. To judge both by one manifest, use `recast`."
            raise InputError("\n  ".join([heading, *lines[:_SHOWN], *more]) + f"\n{hint}")


def common_box(folders: Sequence[ScanFolder]) -> tuple[dict[str, list[Any]], str]:
    """The ranges that the first scan needs to hold the others, and the name of a parameter whose box differs."""
    first, *others = (Record.read(folder.path).manifest["parameters"] for folder in folders)
    ranges, differing = {}, ""
    for name, table in first.items():
        tables = [table, *(parameters[name] for parameters in others)]
        if not isinstance(table, dict):
            continue
        one_map = all(each.get("map") == table.get("map") for each in tables)
        one_range = all(each.get("range") == table.get("range") for each in tables)
        differing = differing or ("" if one_map and one_range else name)
        if one_map and not one_range and not table.get("periodic"):
            with suppress(InputError):  # an end that depends on other parameters
                ends = [end for each in tables for end in each["range"]]
                ends.sort(key=lambda end: constant(str(end)))
                ranges[name] = [ends[0], ends[-1]]
        if not one_range and name not in ranges:
            found = " and ".join(dict.fromkeys(f"{each.get('range')} ({each.get('map', 'linear')})" for each in tables))
            raise InputError(f"the scans give parameters.{name} the ranges {found}, which make no common range")
    return ranges, differing


def is_narrower(folder: ScanFolder, ranges: Mapping[str, Sequence[Any]]) -> bool:
    """Whether the scan has only a part of these ranges, which are from `common_box`."""
    own = Record.read(folder.path).manifest["parameters"]
    pairs = (pair for name, ends in ranges.items() for pair in zip(ends, own[name]["range"], strict=True))
    return any(constant(str(one)) != constant(str(other)) for one, other in pairs)
