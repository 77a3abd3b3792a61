"""The manual's examples run, and its links lead somewhere."""

import math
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


def follow(page, tmp_path):
    for name, language, text in BLOCK.findall((ROOT / "docs" / page).read_text()):
        if name:
            (tmp_path / name).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        elif language == "console":
            for line in re.findall(r"^\$ bsmscout (.*)", text, re.MULTILINE):
                command(*shlex.split(line), cwd=tmp_path)


def sections(page):
    """The anchors that GitHub gives to its headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_the_tutorial_of_a_fit_runs_from_start_to_end(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling would take longer than this fit
    follow("fit-tutorial.md", tmp_path)
    fit = bsmscout.load(tmp_path / "fit").summary["fit"]
    assert fit["converged"] and len(fit["intervals"]["C9"]["95"]) == 2 and (tmp_path / "contours.pdf").exists()
    # C9 absorbs the ratios, so C10 follows from BR_Bs alone, with the error of fBs added in quadrature.
    error = (0.27**2 + (3.34 * 2 * 1.3 / 230.3) ** 2) ** 0.5
    ends = [4.1 * (1 - ((3.34 + side * error) / 3.66) ** 0.5) for side in (1, -1)]
    assert fit["intervals"]["C10"]["68"] == [pytest.approx(ends, abs=0.003)]


def test_the_tutorial_runs_from_start_to_end(tmp_path):
    follow("tutorial.md", tmp_path)
    assert list(tmp_path.glob("first/report-figures/*.pdf"))
    result = bsmscout.load(tmp_path / "first")
    assert not result.summary["unsettled"]
    # The trident rate is 1.38 at g / mZp = 1 / (538.1 GeV), by solving its quadratic.
    high = result.summary["extremes"]["delta_a_mu"]["high"]
    assert high["value"] == pytest.approx((0.10566 / 538.1) ** 2 / (12 * math.pi**2), rel=0.001)
    assert high["limited_by"][0] == "trident"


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
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
        linked = page.parent / (target or page.name)
        assert linked.exists() and (not section or section in sections(linked)), (target, section)
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
