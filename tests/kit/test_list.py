"""`bsmscout list`."""

import pytest

from bsmscout import InputError, catalogue
from bsmscout.registry import KINDS, Registry

REGISTRY = Registry()


def test_everything_is_listed_with_a_description():
    lines = catalogue.overview(REGISTRY).splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines if line[:2] == "  " and line[2] != " ")
    assert rows.keys() >= {*(name for kind in KINDS for name in REGISTRY.names(kind)), *REGISTRY.manifests()}
    assert not [name for name, text in rows.items() if text.startswith(("UNUSABLE", "Options"))]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("python", ["[calculators.NAME]", "function (required)", "vectorized = false", '"always", "others-pass"']),
        ("higgstools", ["scalars.NAME.mass (required)"]),
        ("log", ["a map from bsmscout"]),
        ("seeds", ["[seeds] from Scan folders"]),
        ("3hdm/uniform", ['extends = "3hdm/model"']),
    ],
)
def test_entry(name, parts):
    text = " ".join(catalogue.entry(REGISTRY, name).split())
    assert [part for part in parts if part not in text] == []


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'cmaes'"):
        catalogue.entry(REGISTRY, "cmeas")
