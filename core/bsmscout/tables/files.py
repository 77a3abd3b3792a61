"""The tables in a text file: one, or those of HEPData's CSV or YAML (hepdata-submission, docs/data_yaml.rst)."""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.layout import Layout
from bsmscout.tables.lines import Lines, reading

MAX_DEPTH = 30
"""The most levels of nesting in YAML. HEPData's own files have 8."""
MAX_YAML = 20_000_000
"""The most characters of a YAML file. Its nodes take about a hundred times its size in memory."""
MAX_CELLS = 10**7
"""The most values in a YAML file. An alias can repeat a long column many times."""


def is_hepdata(name: str, start: bytes) -> bool:
    return name.lower().endswith((".yaml", ".yml")) or re.match(rb"\W{0,4}#: (table_doi|name):", start) is not None


def parse_blocks(data: bytes, name: str, expected: Collection[str] = ()) -> list[Block]:
    """Every table in a text file. `name` is for messages, and `expected` names tell the header from like lines."""
    with reading(io.BytesIO(data), name) as lines:
        if not is_hepdata(name, data):
            return [_block(lines, expected)]
        text = lines.stream.read()
        blocks = list(_yaml(text, name) if name.lower().endswith(("yaml", "yml")) else _csv(text, name, expected))
    if not blocks:
        raise InputError(f"{name}: there is no table in it. Take a data file of the HEPData record")
    return blocks


def parse_block(data: bytes, name: str, expected: Collection[str] = ()) -> Block:
    """The only table in a text file: the light form of `parse_table`."""
    block, *others = parse_blocks(data, name, expected)
    if others:
        raise InputError(f"{name}: it holds {len(others) + 1} tables. Keep one, and delete the others")
    return block


def _block(lines: Lines, expected: Collection[str]) -> Block:
    records, comments = lines.sift(lines.stream)
    layout = Layout(records, comments, lines.source, expected)
    return layout.block(layout.rows(records, comments))


def _csv(text: str, name: str, expected: Collection[str]) -> Iterator[Block]:
    """Empty lines part the tables. A description may run over several lines, with no # before them."""
    description = r'(?ms)^"?#: description.*?(?=^"?#: data_file|\Z)'
    text = re.sub(description, lambda match: "#\n" * match[0].count("\n"), text) if "#: data_file" in text else text
    before = 0
    for part in re.split(r"(?m)^[ \t,;]*\n", text):
        if re.search(r'(?m)^"?[^#"\n]', part):
            title = "; ".join(map(" = ".join, re.findall(r"(?m)^#: ([^:,\n]*),+(.*)", part)))
            yield replace(_block(Lines(io.StringIO(part), name, before), expected), title=title)
        before += part.count("\n") + 1


def _yaml(text: str, name: str) -> Iterator[Block]:
    """One table for each dependent variable, after the independent ones. The nodes know their lines."""
    import yaml

    if len(text) > MAX_YAML:
        raise InputError(f"{name}: a YAML file may have {MAX_YAML:,} characters at most. Take the record's CSV file")
    loader, cells = getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0
    try:
        opens, closes = yaml.CollectionStartEvent, yaml.CollectionEndEvent
        steps = (isinstance(event, opens) - isinstance(event, closes) for event in yaml.parse(text, loader))
        if any(depth > MAX_DEPTH for depth in accumulate(steps)):
            raise InputError(f"{name}: it is nested more than {MAX_DEPTH} levels deep")
        documents = list(yaml.compose_all(text, loader))
    except yaml.YAMLError as error:
        raise InputError(f"{name}: this is not YAML: {' '.join(str(error).split())}") from None
    for document in documents:
        axes, quantities = _list(document, "independent_variables"), _list(document, "dependent_variables")
        for variables in [[*axes, each] for each in quantities] if axes else filter(None, [quantities]):
            values = [_list(variable, "values") for variable in variables]
            if (cells := cells + sum(map(len, values)) + len(values)) > MAX_CELLS:
                raise InputError(f"{name}: it has more than {MAX_CELLS:,} values")
            if len(set(map(len, values))) > 1:
                cause = f"the variables have {' and '.join(str(len(each)) for each in values)} values"
                raise InputError(f"{name}, line {variables[-1].start_mark.line + 1}: {cause}. They must have as many")
            names = [_label(_entry(each, "header")) or str(place + 1) for place, each in enumerate(variables)]
            qualifiers = [f"{_label(each)} = {_text(each, 'value')}" for each in _list(variables[-1], "qualifiers")]
            columns = [list(map(_value, each)) for each in values]
            yield Block(
                name, names, columns, [at.start_mark.line + 1 for at in values[-1]], [names], "; ".join(qualifiers)
            )


def _entry(node: Any, key: str) -> Any:
    return (
        next((value for own, value in node.value if own.value == key), None) if node and node.id == "mapping" else None
    )


def _list(node: Any, key: str) -> list[Any]:
    return entry.value if (entry := _entry(node, key)) and entry.id == "sequence" else []


def _text(node: Any, key: str) -> str:
    return entry.value if (entry := _entry(node, key)) and entry.id == "scalar" else ""


def _label(node: Any) -> str:
    return _text(node, "name") + (f" [{units}]" if (units := _text(node, "units")) else "")


def _value(node: Any) -> str:
    """A bin with no central value stands at its middle. Anything else without `value` is refused as text."""
    if (entry := _entry(node, "value")) and entry.id == "scalar":
        return re.sub(r"(?i)\.(?=inf|nan)|^~$", "", entry.value)
    try:
        return repr((float(_text(node, "low")) + float(_text(node, "high"))) / 2)
    except ValueError:
        return "an entry without `value`"
