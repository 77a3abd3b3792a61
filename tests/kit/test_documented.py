"""Every plugin, option, command, hook and member of a contract must be named in the manual, as code."""

import inspect
import re
from pathlib import Path

import pytest
import typer

from bsmscout import plugin, testing
from bsmscout.catalogue import options_of
from bsmscout.cli import app
from bsmscout.manifest.tables import TABLES
from bsmscout.plugin import hooks
from bsmscout.registry import KINDS, Registry

REGISTRY = Registry()


def words_in_code(text):
    code = " ".join(match[2] for match in re.finditer(r"(`+)(.+?)\1", text, re.DOTALL))
    return {*re.findall(r"[\w-]+", code), *re.findall(r"\w+", code)}


PAGES = {path.name: words_in_code(path.read_text()) for path in (Path(__file__).parents[2] / "docs").glob("*.md")}


def undocumented(subject, names):
    """What is lacking on the page that comes nearest to naming the subject with all these."""
    wanted = {subject, *names}
    return min((wanted - words for words in PAGES.values() if subject in words), key=len, default=wanted)


def keys(model):
    return [key.rpartition(".")[2] for key, _ in options_of(model)]


def commands(group):
    for name, command in group.commands.items():
        yield name, [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
        if hasattr(command, "commands"):
            yield from commands(command)


def test_a_gap_is_noticed():
    assert undocumented("uniform", ["log10_volume", "no_such_option"]) == {"no_such_option"}
    assert words_in_code("the step of `sampler.use`\n```toml\nsigned-log\n```") >= {"use", "signed-log"}
    assert "step" not in words_in_code("`a` step `b`")


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in KINDS for name in REGISTRY.names(kind) if REGISTRY.packages(kind, name) == ["bsmscout"]],
)
def test_plugin_options(kind, name):
    assert not undocumented(name, keys(getattr(REGISTRY.load(kind, name), "options_model", plugin.Options)))


@pytest.mark.parametrize("table", TABLES)
def test_table_keys(table):
    assert not undocumented(table, keys(TABLES[table] or plugin.Options))


@pytest.mark.parametrize(("name", "flags"), list(commands(typer.main.get_command(app))))
def test_commands(name, flags):
    assert not undocumented(name, flags)


def test_hooks_and_contracts():
    names = {name for name in vars(hooks) if name.startswith("bsmscout_")} | {*plugin.__all__, *testing.__all__}
    suites = [getattr(testing, name) for name in testing.__all__ if name.endswith("Suite")]
    bases = [base for each in KINDS.values() for base in each]
    passed = [plugin.CalculatorContext, plugin.Outcome, plugin.SamplerContext, plugin.DetectorContext]
    passed += [plugin.Feedback, plugin.Proposal, plugin.Findings, plugin.PointCalculator]
    for contract in (*bases, *passed):
        names |= {name for name in (*dir(contract), *inspect.get_annotations(contract)) if not name.startswith("_")}
    for suite in suites:
        settings = {name for name, value in vars(suite).items() if isinstance(value, int | tuple | dict | None)}
        names |= {name for name in (*settings, *inspect.get_annotations(suite)) if not name.startswith("_")}
    assert not names - PAGES["plugins.md"]
