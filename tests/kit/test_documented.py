"""Every plugin, option, command and contract is explained: in the manual, or where the manual says to look."""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path

import pytest
import typer

from bsmscout import catalogue, plugin, testing
from bsmscout.cli import app
from bsmscout.manifest.tables import TABLES
from bsmscout.plugin import hooks
from bsmscout.registry import KINDS, Registry

REGISTRY = Registry()
DOCS = Path(__file__).parents[2] / "docs"
BUILT_IN = [(k, name) for k in KINDS for name in REGISTRY.names(k) if REGISTRY.packages(k, name) == ["bsmscout"]]


def words_in_code(text):
    code = " ".join(match[2] for match in re.finditer(r"(`+)(.+?)\1", text, re.DOTALL))
    return {*re.findall(r"[\w-]+", code), *re.findall(r"\w+", code)}


MANUAL = words_in_code("\n".join(path.read_text() for path in DOCS.glob("*.md")))


def unexplained_options(name, model):
    """Those for which `bsmscout list NAME` prints no description."""
    printed = " ".join(catalogue.entry(REGISTRY, name).split())
    options = catalogue.options_of(model)
    return [
        key for key, field in options if not field.description or " ".join(field.description.split()) not in printed
    ]


def unexplained_members(contract):
    """The public names in a class that neither their own docstring nor that of the class explains."""
    body = ast.parse(inspect.getsource(contract)).body[0].body
    bare = set()
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef) and not inspect.getdoc(getattr(contract, node.name)):
            bare.add(node.name)
        elif isinstance(node, ast.AnnAssign) and not isinstance(following, ast.Expr):
            bare.add(node.target.id)
    return {name for name in bare - words_in_code(contract.__doc__ or "") if not name.startswith("_")}


def commands(group):
    for name, command in group.commands.items():
        yield name, command
        if hasattr(command, "commands"):
            yield from commands(command)


class Careless(plugin.Options):
    """Options with gaps."""

    bare: int = 0
    told: int = 0
    """`bsmscout list random` does not print this."""

    def method(self):
        return self.bare


def test_a_gap_is_noticed():
    assert unexplained_options("random", Careless) == ["bare", "told"]
    assert unexplained_members(Careless) == {"bare", "method"}
    assert words_in_code("the step of `sampler.use`\n```toml\nsigned-log\n```") >= {"use", "signed-log"}
    assert "step" not in words_in_code("`a` step `b`")


def test_the_manual_says_where_to_look():
    assert "`bsmscout list NAME`" in (DOCS / "manifest.md").read_text()
    assert "`bsmscout COMMAND --help`" in (DOCS / "commands.md").read_text()
    assert "source of `bsmscout.plugin`" in (DOCS / "plugins.md").read_text()


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_each_plugin_is_in_the_manual_and_lists_its_options(kind, name):
    assert name in MANUAL
    assert not unexplained_options(name, getattr(REGISTRY.load(kind, name), "options_model", plugin.Options))


@pytest.mark.parametrize("table", TABLES)
def test_each_table_is_in_the_manual_and_lists_its_keys(table):
    assert table in MANUAL
    assert not (TABLES[table] and unexplained_options(table, TABLES[table]))


def test_each_command_is_in_the_manual_and_has_help_for_its_options():
    page = words_in_code((DOCS / "commands.md").read_text())
    for name, command in commands(typer.main.get_command(app)):
        assert name in page
        assert not [option.name for option in command.params if not option.help], name


def test_each_hook_and_suite_is_in_the_guide_and_each_member_of_a_contract_is_explained():
    guide = words_in_code((DOCS / "plugins.md").read_text())
    suites = [name for name in testing.__all__ if name.endswith("Suite")]
    bases = [base.__name__ for each in KINDS.values() for base in each]
    assert not {*(name for name in vars(hooks) if name.startswith("bsmscout_")), *suites, *bases} - guide

    public = [*(getattr(plugin, name) for name in plugin.__all__), *(getattr(testing, name) for name in suites)]
    classes = {base for each in public if inspect.isclass(each) for base in each.__mro__}
    gaps = {
        f"{each.__name__}.{name}"
        for each in classes
        if each.__module__.startswith("bsmscout.plugin.") or each.__name__ in suites
        for name in unexplained_members(each)
        if name not in guide and not (each.__name__ in suites and callable(getattr(each, name, None)))
    }
    assert not gaps, " ".join(sorted(gaps))
