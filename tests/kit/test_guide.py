"""The examples of docs/plugins.md pass the contract suites, as the page says. Its test classes are collected here."""

import atexit
import importlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

# The examples become a real module, because workers import it and pydantic reads the options' docstrings from it.
PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
FOLDER = tempfile.mkdtemp()
atexit.register(shutil.rmtree, FOLDER)
Path(FOLDER, "guide_examples.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)))
sys.path.append(FOLDER)
SUITES = {name: each for name, each in vars(importlib.import_module("guide_examples")).items() if name[:4] == "Test"}
globals().update(SUITES)


def test_there_is_an_example_of_each_kind():
    assert len({suite.__base__ for suite in SUITES.values()}) == 6
