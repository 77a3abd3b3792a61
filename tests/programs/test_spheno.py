"""`spheno` on made-up outputs, on recorded runs, and with the real program."""

import csv

import numpy as np
import pandas as pd
import pyslha
import pytest

import bsmscout
from bsmscout import slha
from bsmscout.plugin import InputError, Status
from programs.fixtures import RECORDED, TOOLS, needs_records, needs_spheno, script, spheno

POINT = {"m0": 3000.0, "m12": 2000.0, "A0": -4000.0, "tanb": 20.0}
OUTPUTS = {"mh": "MASS[25]", "lsp": "LSP[pdg]", "m_lsp": "LSP[mass]"}
GOOD = "Block SPINFO\n 1 SPheno\nBlock MASS\n 25 125.0\n 1000015 300.0\n 1000014 400.0\n 1000022 -200.0\n"
PROBLEM = "Block SPINFO\n 4 # internal problem\n"
TACHYON = " Warning from routine StopMass!\n in the calculation of the masses\n occurred a negative mass squared!!!\n"
SARAH_TACHYON = " Warning from routine MetR2\n in the calculation of the masses\n occurred a negative mass squared!\n"
HARMLESS = " LesHouches_Input: model has not been specified completly           1\n"


def one(calculator, **changes):
    """The status, reason and values of one point."""
    point = {name: 1.0 for name in calculator.needs} | POINT | changes
    outcome = calculator.evaluate({name: np.array([value]) for name, value in point.items()}, 1)
    values = dict(zip(calculator.provides, outcome.values[:, 0], strict=True))
    return (*outcome.rejected.get(0, (Status.VALID, "")), values | outcome.files.get(0, {}))


@pytest.fixture
def replay(tmp_path):
    """A program that leaves the given files and ends with the given status."""

    def calculator(spectrum=GOOD, messages="", code=0, printed="", **options):
        (tmp_path / "spectrum").write_text(spectrum or "")
        (tmp_path / "messages").write_text(messages)
        body = f"cp {tmp_path}/messages Messages.out; {'cp' if spectrum else ':'} {tmp_path}/spectrum $2"
        body += f"; echo '{printed}'; exit {code}"
        return spheno(tmp_path, **{"path": script(tmp_path / "SPheno", body), "outputs": OUTPUTS, **options})

    return calculator


def test_the_card(replay):
    status, _, values = one(replay(messages=TACHYON), m0=0.1 + 0.2)
    assert (status, values["mh"], values["lsp"], values["m_lsp"]) == (Status.VALID, 125, 1000022, 200)
    text = values["LesHouches.in"].decode()
    blocks = pyslha.readSLHA(text, ignorenomass=True).blocks
    assert text.startswith("BLOCK MODSEL\n")
    assert all(line.startswith("BLOCK") or len(line.split()) > 2 for line in text.splitlines())  # SPheno reads three
    assert dict(blocks["MINPAR"].items()) == {1: 0.1 + 0.2, 2: 2000, 4: 1, 5: -4000}
    assert dict(blocks["SPHENOINPUT"].items()) == {1: -1, 2: 0, 11: 0, 80: 1}


def test_decays_are_computed_only_when_an_output_needs_them(replay):
    card = one(replay(outputs={"width": "DECAY[25]"}))[2]["LesHouches.in"].decode()
    assert pyslha.readSLHA(card, ignorenomass=True).blocks["SPHENOINPUT"][11] == 1


@pytest.mark.parametrize(
    ("given", "status", "reason"),
    [
        ({"spectrum": GOOD.replace("300.0", "100.0")}, Status.UNPHYSICAL, "charged or coloured: 1000015"),
        ({"spectrum": GOOD.replace("300.0", "100.0"), "lsp": "neutral"}, Status.UNPHYSICAL, "charged"),
        ({"spectrum": GOOD.replace("300.0", "100.0"), "lsp": "any"}, Status.VALID, ""),
        ({"spectrum": GOOD.replace("400.0", "100.0")}, Status.UNPHYSICAL, "the LSP is 1000014"),
        ({"spectrum": GOOD.replace("400.0", "100.0"), "lsp": "neutral"}, Status.VALID, ""),
        ({"spectrum": GOOD.replace("300.0", "NaN")}, Status.FAILED, "not a number"),
        ({"spectrum": GOOD + " 1000038 50.0\n", "lsp": "neutral"}, Status.FAILED, "1000038 is not known"),
        ({"spectrum": GOOD + " 1000038 50.0\n", "lsp": [1000038]}, Status.VALID, ""),
        ({"spectrum": GOOD[:-4]}, Status.FAILED, "incomplete"),
        ({"code": 99}, Status.FAILED, "incomplete"),
        ({"spectrum": GOOD + "Block SPINFO\n 3 # numerical problem\n"}, Status.FAILED, "numerical problem"),
        ({"spectrum": PROBLEM, "code": 99}, Status.UNPHYSICAL, "internal problem"),
        (
            {"spectrum": PROBLEM, "messages": " Routine R: no EWSB       4\n" + HARMLESS},
            Status.UNPHYSICAL,
            "R: no EWSB",
        ),
        ({"spectrum": PROBLEM, "messages": " LesHouches_Input: bad      1\n"}, Status.FAILED, "Input: bad"),
        ({"spectrum": PROBLEM, "messages": HARMLESS, "model": "pmssm"}, Status.FAILED, "not been specified"),
        ({"spectrum": None, "messages": TACHYON + "\0\0"}, Status.UNPHYSICAL, "StopMass: negative mass squared"),
        ({"spectrum": None, "messages": " Step of 1.5E-9 too small\n"}, Status.FAILED, "spectrum: Step of too small"),
        ({"spectrum": GOOD + "Block MINPAR\n 1 3E3\n 2 2E3\n 5 -4E3\nBlock EXTPAR\n 25 20\n"}, Status.VALID, ""),
        ({"spectrum": GOOD + "Block MINPAR\n 1 3E3\n 2 2E3\n 5 0\n"}, Status.FAILED, "another value for MINPAR[5]"),
        ({"spectrum": GOOD + "Block MINPAR\n 1 3E3\n 2 2E3\n"}, Status.FAILED, "does not use MINPAR[5]"),
        ({"spectrum": GOOD + "Block SMINPUTS\n 6 172.5\n"}, Status.FAILED, "another value for SMINPUTS[6]"),
        ({"spectrum": None, "messages": SARAH_TACHYON}, Status.UNPHYSICAL, "MetR2: negative mass squared"),
        ({"spectrum": GOOD + " 1001 1.0\n", "messages": SARAH_TACHYON}, Status.UNPHYSICAL, "MetR2"),
        ({"spectrum": None, "printed": "Still a negative |mu|^2 after 5 iterations"}, Status.UNPHYSICAL, "|mu|^2"),
        ({"spectrum": None, "printed": "No GUT scale found."}, Status.UNPHYSICAL, "No GUT scale"),
        ({"spectrum": None, "printed": "Calculating\nNaN appearing in Mhh2"}, Status.FAILED, "NaN appearing in Mhh2"),
        ({"code": 2}, Status.FAILED, "status 2"),
        ({"messages": " Warning, the following block is ignored\n BLOCK MINPRA\n"}, Status.FAILED, "MINPRA"),
    ],
)
def test_outcomes(replay, given, status, reason):
    found = one(replay(**given))
    assert found[0] == status and reason in found[1]


def test_the_executable_is_guarded(replay, tmp_path):
    outcome = replay().evaluate({name: np.array([value]) for name, value in POINT.items()}, 1)
    assert outcome.paths == {str(tmp_path / "SPheno"): "input"}


def test_an_infinite_input_never_reaches_the_program(replay):
    assert one(replay(), m12=np.inf)[:2] == (Status.FAILED, "m12 is not finite")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"blocks": {"MODSEL": {"1": 1}}}, "SMINPUTS"),
        ({"more_blocks": {"MINPAR": {"m0": 1}}}, "an index"),
        ({"more_blocks": {"minpar": {"1": 1}}}, "twice"),
        ({"outputs": {"a": "LSP[spin]"}}, "LSP"),
        ({"more_blocks": {"MINPAR": {"1": "2 m0"}}}, "MINPAR.1: unexpected 'm0'"),
        ({"path": "/no/such/SPheno"}, "spheno.hepforge.org"),
    ],
)
def test_mistakes(replay, changes, message):
    with pytest.raises(InputError, match=message):
        replay(**changes)


def test_a_missing_program_is_explained(monkeypatch, tmp_path):
    monkeypatch.delenv("BSMSCOUT_SPHENO", raising=False)
    monkeypatch.delenv("BSMSCOUT_MICROMEGAS", raising=False)
    with pytest.raises(InputError, match=r"(?s)Install SPheno.*BSMSCOUT_SPHENO.*Install micrOMEGAs"):
        bsmscout.run("pmssm/higgs-dm", out=tmp_path / "scan", quiet=True)


REASONS = {
    "11": "1000015", "12": "1000021", "13": "1000014", "14": "1000015", "15": "negative sneutrino mass squared",
    "16": "negative sneutrino mass squared", "17": "|mu|^2 < 0", "18": "did not converge", "19": "100% corrections",
    "20": "internal problem", "21": "negative mass squared",
}  # fmt: skip


@needs_records
@pytest.mark.parametrize("number", [f"{case:02d}" for case in (*range(1, 22), 24, 25)])
def test_recorded_runs(tmp_path, number):
    record = next(
        row for row in csv.DictReader((RECORDED / "index.csv").read_text().splitlines()) if row["case"][:2] == number
    )
    program = script(tmp_path / "SPheno", f"cp -f {RECORDED / record['case']}/* .; exit {record['exit_code']}")
    calculator = spheno(tmp_path, record["model"], path=program)
    card = slha.read(RECORDED / record["case"] / "LesHouches.in")
    lines = [(block, line) for block, lines in calculator.card.blocks.items() for line in lines if line.value.columns]
    point = {line.value.given: card.block(block).get(line.indices, 1.0) for block, line in lines}
    status, reason, values = one(calculator, **{name: 1.0 if np.isnan(x) else x for name, x in point.items()})
    assert status == (Status.FAILED if number == "24" else Status.UNPHYSICAL if number in REASONS else Status.VALID)
    assert REASONS.get(number, "") in reason
    if record["m_h"]:
        assert (values["mh"], values["lsp_pdg"]) == (float(record["m_h"]), float(record["lsp_pdg"]))
    if number == "01":
        assert [values[name] for name in ("At", "mu", "M1", "M2")] == [-4731.81604, 2799.12818, 898.812454, 1607.64091]


@needs_records
@needs_spheno
@pytest.mark.parametrize("model", ["cmssm", "pmssm"])
def test_the_real_program_gives_the_recorded_points(model):
    recorded = pd.read_csv(TOOLS / f"random_{model}.csv", nrows=40)
    points = bsmscout.evaluate(f"{model}/higgs", recorded.drop(columns=["lsp_pdg", "lsp_mass"]), quiet=True)
    assert (points.status.isin(["valid", "excluded"]) == (recorded.outcome == "ok")).all()
    assert "failed" not in set(points.status)
    np.testing.assert_allclose(points.mh, recorded.m_h, rtol=1e-6)
    np.testing.assert_array_equal(points.lsp_pdg, recorded.lsp_pdg)


@needs_spheno
@pytest.mark.parametrize(
    ("model", "blocks"),
    [
        ("cmssm", {"MINPRA": {"1": 1}}),
        ("cmssm", {"SPhenoInput": {"977": 1}}),
        ("cmssm", {"EXTPAR": {"977": 1}}),
        ("pmssm", {"EXTPAR": {"43": False}}),
    ],
)
def test_the_real_program_may_not_pass_over_a_wrong_card(tmp_path, model, blocks):
    calculator = spheno(tmp_path, model, blocks)
    assert one(calculator, **{name: 1500.0 for name in calculator.needs if name != "tanb"})[0] == Status.FAILED
    assert calculator.versions["SPheno"][0] == "4"
