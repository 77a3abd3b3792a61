"""What a whole scan does with programs: absent outputs, decay tables, and every kind of parameter."""

import cmath

import pytest

import bsmscout
from bsmscout import slha
from bsmscout.errors import ScanError
from bsmscout.export import export
from programs.fixtures import needs_spheno, script

# The decay to a pair of neutralinos, whose mass is x, is open below 62.5. The neutrino has the wrong flavour.
DECAYS = r"""printf 'BLOCK MASS\n 25 125\n 1000022 %s\nDECAY 37 1\n 1.0 2 -15 12\nDECAY 25 1\n 0.5 2 5 -5\n' $1
case $1 in [1-5]?.*) echo ' 0.5 2 1000022 1000022';; esac"""
# Like SPheno, it writes decay tables only if flag 11 is 1.
SPHENO = r"""printf 'Block MASS\n 25 125\n' > $2
if grep -qE '^ +11 +1 ' $1; then printf 'DECAY 25 1\n 0.5 2 5 -5\n' >> $2; fi"""
FEW = {"sampler": {"use": "random"}, "run": {"evaluations": 4, "seed": 1}}
QUIET = {"workers": 1, "quiet": True}


def decaying(tmp_path, entry, on="br", low=70):
    tool = {"use": "command", "run": [script(tmp_path / "tool", DECAYS), "{x}"], "format": "slha"}
    tool |= {"outputs": {"br": entry, "mh": "MASS[25]"}, "absent": {"br": 0}}
    manifest = {"parameters": {"x": {"range": [low, 99]}}, "calculators": {"tool": tool}, "derived": {"twice": "2*br"}}
    return manifest | {"constraints": {on: {"max": 0.1}}} | FEW


NEVER = r"(?s)'br' has never occurred.*BR\[37, -15, 12\].*rare_outputs"


@pytest.mark.parametrize("work", ["evaluate", "check"])
def test_a_default_that_alone_decides_a_constraint_stops_the_work(tmp_path, work):
    manifest = decaying(tmp_path, "BR[37, -15, 16]", on="twice")
    arguments = {"evaluate": {"points": {"x": [80.0]}}, "check": {}}[work]
    with pytest.raises(ScanError, match=NEVER):
        getattr(bsmscout, work)(manifest, **arguments, **QUIET)


def test_an_output_that_is_declared_rare_lets_the_scan_go_on(tmp_path):
    with pytest.raises(ScanError, match=NEVER):
        bsmscout.run(decaying(tmp_path, "BR[37, -15, 16]", on="twice"), out=tmp_path / "scan", **QUIET)
    changes = {"run.rare_outputs": ["br"], "run.evaluations": 6}
    assert len(bsmscout.resume(tmp_path / "scan", set=changes, **QUIET).points(status="valid")) == 6


def test_any_other_output_that_never_occurs_is_named_and_counted_across_a_resume(tmp_path, capsys):
    manifest = decaying(tmp_path, "BR[25, 1000022, 1000022]")
    manifest["calculators"]["tool"]["outputs"]["unused"] = "BR[37, -15, 16]"
    manifest["calculators"]["tool"]["absent"]["unused"] = 0
    named = bsmscout.run(manifest, out=tmp_path / "scan", workers=2, quiet=True).summary["absent_outputs"]
    shown = capsys.readouterr().err
    for column, words in ("unused", "does occur is BR[37, -15, 12]"), ("br", "was closed"):
        assert words in named[column] and words in shown
    result = bsmscout.resume(tmp_path / "scan", set={"run.evaluations": 6}, **QUIET)
    assert "absent at 6 points" in result.summary["absent_outputs"]["unused"]


def test_an_output_that_occurs_at_some_points_is_not_reported(tmp_path, capsys):
    manifest = decaying(tmp_path, "BR[25, 1000022, 1000022]", low=10)
    assert bsmscout.evaluate(manifest, {"x": [61.0, 20.0]}, **QUIET).br.tolist() == [0, 0.5]
    assert "never occurred" not in capsys.readouterr().err


def spectra(tmp_path, **options):
    blocks = {"MODSEL": {"1": 1}, "SMINPUTS": {"6": 173}, "MINPAR": {"1": "x"}}
    spheno = {"use": "spheno", "path": script(tmp_path / "SPheno", SPHENO), "blocks": blocks}
    spheno |= {"outputs": {"mh": "MASS[25]"}, **options}
    return {
        "parameters": {"x": {"range": [0, 1]}},
        "calculators": {"spheno": spheno},
        "constraints": {"mh": {"min": 1}},
    }


LATER = {"use": "command", "run": ["cat", "in"], "takes": {"in": "spheno/SPheno.spc"}, "outputs": {"br": "BR[25,5,-5]"}}


def test_a_spectrum_that_is_handed_on_has_its_decay_tables(tmp_path):
    manifest = spectra(tmp_path)
    manifest["calculators"]["later"] = LATER
    assert bsmscout.evaluate(manifest, {"x": [0.5]}, **QUIET).br[0] == 0.5


@pytest.mark.parametrize("kept", [[], ["SPheno.spc"]])
def test_a_spectrum_that_is_kept_or_exported_has_its_decay_tables(tmp_path, kept):
    bsmscout.run(spectra(tmp_path, keep_files=kept) | FEW, out=tmp_path / "scan", **QUIET)
    export(tmp_path / "scan", tmp_path / "spectra", workers=1)
    assert slha.read(tmp_path / "spectra/0.slha")["BR[25, 5, -5]"] == 0.5


@needs_spheno
def test_the_real_spectrum_is_handed_on_with_its_decay_tables():
    point = {"m0": [2000], "m12": [1500], "A0": [-3000], "tanb": [20]}
    found = bsmscout.evaluate({"extends": "cmssm/higgs", "calculators": {"later": LATER}}, point, **QUIET)
    assert found.br[0] == pytest.approx(0.517, abs=1e-3)


def test_every_kind_of_parameter_reaches_a_template_and_a_card(tmp_path):
    (tmp_path / "in").write_text("BLOCK Y\n{Y.imag:slha}\n")
    manifest = spectra(tmp_path, keep_files=["LesHouches.in"]) | FEW
    manifest["parameters"] |= {
        "n": {"range": [1, 3], "integer": True},
        "order": {"choices": ["NO", "IO"]},
        "Y": {"range": [1, 2], "shape": [2, 2], "complex": True},
    }
    manifest["calculators"]["spheno"]["blocks"] |= {"YIN": "Y", "EXTPAR": {"1": "where(order == 'IO', -n, n)"}}
    echo = {"use": "command", "run": ["sh", "-c", "echo {order} {n}; cat in"], "keep_files": ["stdout"]}
    manifest["calculators"]["echo"] = echo | {"inputs": {"in": str(tmp_path / "in")}}
    for point in bsmscout.run(manifest, out=tmp_path / "scan", **QUIET).points().itertuples():
        y12 = cmath.rect(point.Y_1_2_abs, point.Y_1_2_arg)
        card = slha.read(tmp_path / f"scan/files/spheno/{point.point}/LesHouches.in")
        assert complex(card["YIN[1, 2]"], card["IMYIN[1, 2]"]) == pytest.approx(y12)
        assert card["EXTPAR[1]"] == (-point.n if point.order == "IO" else point.n)
        printed = tmp_path / f"scan/files/echo/{point.point}/stdout"
        assert printed.read_text().startswith(f"{point.order} {point.n}\n")
        assert slha.read(printed)["Y[1, 2]"] == pytest.approx(y12.imag)
