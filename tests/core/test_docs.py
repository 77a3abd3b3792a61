"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

import bsmscout
from harness import command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:Save this as `(\S+)`[^`]*)?```(\w+)\n(.*?)```", re.DOTALL)


def test_the_tutorial_runs_from_start_to_end(tmp_path):
    for name, language, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if name:
            (tmp_path / name).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        else:
            for line in text.splitlines():
                command(*shlex.split(line)[1:], cwd=tmp_path)
    assert list(tmp_path.glob("first/report-figures/*.pdf"))
    points = bsmscout.load(tmp_path / "first").points(status="valid")
    # The trident rate is 1.38 at g / mZp = 1 / (538.1 GeV), by solving its quadratic.
    assert (points.g / points.mZp).max() == pytest.approx(1 / 538.1, rel=0.005)


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(BLOCK.findall((ROOT / "docs/commands.md").read_text())[0][2], names)
    assert 0 < names["light"].mS.max() < 100


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_toml_examples_are_sound(page):
    text = page.read_text()
    for _, language, block in BLOCK.findall(text):
        assert language != "toml" or tomli.loads(block)
    for target in re.findall(r"\]\((?!http)([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
