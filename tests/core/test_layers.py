"""The structure that docs/architecture.md describes."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from harness import write_scan

ROOT = Path(__file__).parents[2]


def parts_imported(path):
    """Of the core, at run time."""
    tree = ast.parse(path.read_text())
    tree.body = [
        node for node in tree.body if not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test))
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in (f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names):
                if name.startswith("bsmscout_plugins"):
                    yield "bsmscout_plugins"
                elif name.startswith("bsmscout."):
                    yield name.split(".")[1]


def test_a_part_imports_only_those_listed_before_it():
    rows = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text().partition("| In `engine`")[0], re.MULTILINE
    )
    order = re.findall(r"`(\w+)`", " ".join(rows))
    core = ROOT / "core/bsmscout"
    files = [path for path in core.rglob("*.py") if "templates" not in path.parts and not path.match("bsmscout/__*")]
    assert {path.relative_to(core).parts[0].removesuffix(".py") for path in files} == set(order)
    for path in files:
        place = order.index(path.relative_to(core).parts[0].removesuffix(".py"))
        assert set(parts_imported(path)) <= set(order[: place + 1]), path


def test_plugins_import_only_the_public_parts():
    for path in (ROOT / "plugins").rglob("*.py"):
        assert set(parts_imported(path)) <= {"plugin", "tables", "slha", "bsmscout_plugins"}, path


def test_a_random_scan_loads_no_slow_library(tmp_path):
    code = (
        f"import sys, bsmscout; bsmscout.run({str(write_scan(tmp_path))!r}, 'out', quiet=True); "
        "print(*{'numba', 'pandas', 'scipy', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == ""
