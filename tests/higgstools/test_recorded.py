"""Replays cases that were recorded by calling HiggsTools 1.1.3 and 1.2 directly."""

import json
from pathlib import Path

import pytest

from bsmscout_plugins.calculators.higgstools.installation import has_self_coupling
from bsmscout_plugins.calculators.higgstools.particles import Particle
from bsmscout_plugins.calculators.higgstools.tables import Tables
from higgstools.scalars import calculator, real, results

CASES = sorted((Path(__file__).parents[3] / "shared/tools/recorded_higgstools").glob("*.json"))
RECORDED_DATASET = "306 limits"  # version 1.7, less its four largest files

pytestmark = [real, pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)]


def name(text):
    return text.replace("+", "p")


def scalar(recorded):
    made = {key: recorded[key] for key in ("mass", "charge", "cp")}
    made["widths"] = {name(" ".join(width["into"])): width["value"] for width in recorded["widths"]}
    made["cross_sections"] = {"LHC13": {"brtHpb": 0}} if recorded["charge"] == "single" else {}
    for rate in recorded.get("cxns", ()):
        made["cross_sections"][rate["collider"]][rate["mode"]] = rate["value"]
    if tb := recorded.get("ppHpmtb"):
        made["tb"] = {"right": tb["cHpmtbR"], "left": tb["cHpmtbL"]}
    if given := recorded.get("effective_couplings"):
        derived = {"gg": recorded["calcggH"], "gamgam": recorded["calcHgamgam"]}
        yukawas = {key: {"even": value[0], "odd": value[1]} for key, value in given.items() if isinstance(value, list)}
        bosonic = {key: value for key, value in given.items() if key not in yukawas and not derived.get(key)}
        made["couplings"] = bosonic | {"flavours": yukawas, "lam": 0}
    return made


def replay(case):
    recorded = json.loads(case.read_text())
    pairs = {name(" ".join(pair["ids"])): pair["value"] for pair in recorded["input"].get("pair_cxns", ())}
    scalars = {name(each["id"]): scalar(each) for each in recorded["input"]["particles"]}
    made = calculator(scalars, pairs={"LEP": pairs}, neglect_charged_loops=True)
    if made.setup()["HiggsBounds dataset"] != RECORDED_DATASET:
        pytest.skip("the cases were recorded with another dataset")
    return made, recorded["output"]


def test_recorded_output(case, monkeypatch):
    """The recordings hold the faults of the width tables, so the guard against those is off here."""
    monkeypatch.setattr(Particle, "_check_sm_decays", lambda *_: None)
    made, outputs = replay(case)
    if "above_width_tables" in case.stem:
        monkeypatch.setattr(type(made.options), "producers", lambda *_: ())
    expected = outputs["1.2" if has_self_coupling() else "1.1.3"]
    (result,) = results(made)
    predictions = made.model.predictions(made.inputs.at({}), Tables())
    assert (result["hb_ratio"] < 1) == expected["allowed"]
    assert result["hs_chi2"] == pytest.approx(expected["hs_chi2"], rel=1e-10)
    assert len(made.bounds(predictions).appliedLimits) == expected["n_applied_limits"]
    for each, width in expected["total_width"].items():
        limit = expected["selected"].get(each, {"obsRatio": 0, "limit_id": float("nan")})
        assert result[f"hb_ratio_{name(each)}"] == pytest.approx(limit["obsRatio"], rel=1e-10)
        assert result[f"hb_limit_{name(each)}"] == pytest.approx(limit["limit_id"], abs=0, rel=0, nan_ok=True)
        assert predictions.particle(name(each)).totalWidth() == pytest.approx(width, rel=1e-10, abs=0)
        for mode, rate in expected["cxn_lhc13_pb"][each].items():
            assert predictions.particle(name(each)).cxn("LHC13", mode) == pytest.approx(rate, rel=1e-10, abs=0)


def test_with_every_guard_both_versions_give_the_widths_of_the_newer(case):
    made, outputs = replay(case)
    if "above_width_tables" in case.stem:
        assert "only from 1 to 1000 GeV" in results(made)[0]
        return
    predictions = made.model.predictions(made.inputs.at({}), Tables())
    for each, width in outputs["1.2"]["total_width"].items():
        assert predictions.particle(name(each)).totalWidth() == pytest.approx(width, rel=1e-4, abs=0)
