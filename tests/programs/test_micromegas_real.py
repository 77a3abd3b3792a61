"""`micromegas` with the real library. Expected values are from each model's own main program, unless stated."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.plugin import Status
from bsmscout_plugins.calculators.micromegas import MicrOMEGAs
from programs.fixtures import RECORDED, TOOLS, needs_micromegas, needs_records, needs_sarah, needs_spheno, started
from programs.test_micromegas import evaluate

INERT = {"MHX": "m", "MH3": "m + gap", "MHC": "m + gap", "laL": 0.002, "Mh": 125}
VERSIONS = 0.015
"""The relative tolerance. It covers three printed digits, and the difference between versions at these points."""


def needs_model(name):
    compiled = Path(os.environ.get("BSMSCOUT_MICROMEGAS", ""), name, "work/work_aux.a")
    return pytest.mark.skipif(not compiled.exists(), reason=f"micrOMEGAs has no compiled model {name}")


def point(manifest, **values):
    return bsmscout.evaluate(manifest, pd.DataFrame([values]), all_stages=True, workers=1, quiet=True).iloc[0]


@needs_model("IDM")
def test_the_inert_doublet_above_540_gev():
    found = point("idm/relic", m=600, gap=1, laL=0.01)
    expected = {"Omega": 0.136, "sigma_v": 5.52e-26, "sigma_si": 9.767e-48, "br_inv": 0, "lep": 0}
    assert dict(found[list(expected)]) == pytest.approx(expected, rel=VERSIONS, abs=0)


@needs_model("IDM")
def test_decays_and_lep_need_no_relic_density(tmp_path):
    """The cross section at LEP is that of LspNlsp_LEP in version 5.2.13, where the Z is real."""
    outputs = {"inv": "BR[25, 35, 35]", "lep": "lep_pb", "z": "z_invisible_width"}
    calculator = started(MicrOMEGAs, tmp_path, model="IDM", variables=INERT, outputs=outputs)
    assert calculator.evaluate_point({"m": 58, "gap": 150})["inv"] == pytest.approx(7.222e-3, rel=0.15)
    real, virtual = (calculator.evaluate_point({"m": 40, "gap": gap}) for gap in (100, 60))
    assert virtual["lep"] > real["lep"] == pytest.approx(2.598e-2, rel=VERSIONS) and real["z"] == 0


@needs_model("IDM")
@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ({"variables": INERT | {"MHC": 50}}, Status.UNPHYSICAL, "charged or coloured: 37"),
        ({"variables": INERT | {"Q": "m"}}, Status.FAILED, "sets the variable Q by itself"),
        ({}, Status.FAILED, "does not read SPheno.spc"),
    ],
)
def test_a_point_that_the_model_does_not_take(tmp_path, options, status, reason):
    calculator = started(MicrOMEGAs, tmp_path, model="IDM", **options)
    default_mass = np.array([b"BLOCK MASS\n 35 111\n"], dtype=object)
    columns = {"m": np.array([600.0]), "gap": np.array([1.0]), "spheno/SPheno.spc": default_mass}
    found = calculator.evaluate(columns, 1).rejected[0]
    assert found[0] == status and reason in found[1]


@needs_model("Z5M")
def test_two_dark_sectors(tmp_path):
    variables = {
        "Mdm1": "m",
        "Mdm2": 350,
        "laS1": 0.1,
        "laS2": 0.2,
        "la412": 0,
        "muSS1": 0,
        "muSS2": 0,
        "la31": 0,
        "la32": 0,
    }
    outputs = ["Omega", "Omega_1", "Omega_2", "dm_mass_2", "si_proton_pb_2"]
    found = started(MicrOMEGAs, tmp_path, model="Z5M", variables=variables, outputs=outputs).evaluate_point({"m": 200})
    assert list(found.values()) == pytest.approx([0.152, 0.0861, 0.0659, 350, 2.863e-9], rel=VERSIONS)


@needs_sarah
@needs_model("Scotogenic")
def test_a_sarah_model():
    assert point("sarah/scotogenic", M1=300, meta=360, y=1.05).Omega == pytest.approx(0.11686, rel=VERSIONS)


@pytest.mark.skipif(not shutil.which("nmhdecay"), reason="NMSSMTools is not on the PATH")
@needs_model("NMSSM")
def test_the_nmssm_through_nmssmtools():
    found = point("nmssm/higgs-dm", lam=0.1, kappa=0.2, mu=300, M1=250, tanb=10)
    assert [found.mh, found.Omega] == pytest.approx([124.516, 0.1581], rel=VERSIONS)
    assert point("nmssm/higgs-dm", lam=0.7, kappa=0.05, mu=300, M1=250, tanb=20).reason == "nmssmtools: M_H1^2<1"


@needs_spheno
@needs_micromegas
def test_a_neutralino_above_a_gravitino_has_no_relic_density():
    blocks = {"MODSEL": {"1": 2}, "SMINPUTS": {"6": 173.1}, "MINPAR": dict(enumerate(["L", 1e6, 10, 1, 1, 1], 1))}
    calculators = {"spheno": {"use": "spheno", "blocks": blocks}, "micromegas": {"use": "micromegas"}}
    manifest = {"parameters": {"L": {"range": [1e5, 4e5]}}, "calculators": calculators}
    found = point(manifest | {"constraints": {"Omega": {"max": 100}}}, L=2e5)
    assert found.status == "failed" and "1000039" in found.reason


def spectrum(case):
    return next(RECORDED.glob(f"{case:02d}_*/SPheno.spc")).read_bytes()


@needs_records
@needs_micromegas
def test_recorded_spectra(tmp_path):
    outcome = evaluate(started(MicrOMEGAs, tmp_path), *map(spectrum, (1, 2, 6, 8, 9, 13, 11, 12, 15, 25)))
    expected = [72.91245, 0.09293414, 0.1034059, 0.1947924, 0.1947924, 0.1721207]  # decay tables change nothing
    np.testing.assert_allclose(outcome.values[0, :6], expected, rtol=1e-5)
    assert [outcome.rejected[row][0] for row in range(6, 10)] == [Status.UNPHYSICAL] * 3 + [Status.FAILED]
    chosen = evaluate(started(MicrOMEGAs, tmp_path, slha_widths=True, lsp=[1000022]), spectrum(9), spectrum(13))
    assert chosen.values[0, 0] == pytest.approx(0.1612067, rel=1e-5)
    assert chosen.rejected == {1: (Status.UNPHYSICAL, "the LSP is 1000014")}


@needs_records
@needs_micromegas
def test_nothing_leaks_from_one_spectrum_to_the_next(tmp_path):
    whole = spectrum(1)
    edited = whole.replace(b"8.94239364E+02", b"5.00000000E+02")
    calculator = started(MicrOMEGAs, tmp_path)
    outcome = evaluate(calculator, whole, edited, whole[:7000], b"", whole)
    assert list(outcome.rejected) == [2, 3]
    assert (
        outcome.values[0, 0]
        == outcome.values[0, 4]
        != outcome.values[0, 1]
        == evaluate(calculator, edited).values[0, 0]
    )


@needs_records
@needs_micromegas
def test_cross_sections(tmp_path):
    """The reference is the output of micrOMEGAs' own example program, which prints four digits."""
    names = [f"{kind}_{nucleon}_pb" for nucleon in ("proton", "neutron") for kind in ("si", "sd")]
    outcome = evaluate(started(MicrOMEGAs, tmp_path, outputs=names), spectrum(6))
    np.testing.assert_allclose(outcome.values[:, 0], [1.278e-9, 3.602e-8, 1.413e-9, 2.757e-8], rtol=1e-3)


@needs_records
@needs_spheno
@needs_micromegas
@pytest.mark.parametrize("model", ["cmssm", "pmssm"])
def test_the_shipped_manifests_give_the_recorded_points(model):
    recorded = pd.read_csv(TOOLS / f"random_{model}.csv", nrows=20)
    points = bsmscout.evaluate(f"{model}/higgs-dm", recorded.drop(columns="Omega"), workers=2, quiet=True)
    np.testing.assert_allclose(points.Omega, recorded.Omega.where(recorded.outcome == "ok"), rtol=1e-4)


@needs_records
@needs_spheno
@needs_micromegas
def test_only_a_light_candidate_annihilates_to_virtual_bosons():
    recorded = pd.read_csv(TOOLS / "random_pmssm.csv").query("outcome == 'ok'")
    chosen = recorded.loc[[(recorded.lsp_mass - mass).abs().idxmin() for mass in (66.0364, 707.1385)]]
    light = {"calculators.micromegas.virtual_bosons": "light"}
    points = bsmscout.evaluate("pmssm/higgs-dm", chosen.drop(columns="Omega"), set=light, workers=1, quiet=True)
    # The first ratio is that of the library with VWdecay and VZdecay set from the start.
    np.testing.assert_allclose(points.Omega / chosen.Omega.to_numpy(), [0.956703, 1], rtol=1e-4)
