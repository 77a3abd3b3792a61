"""`micromegas` on made-up output of its driver, and with the real library."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.plugin import InputError, Status
from bsmscout_plugins.calculators.micromegas import MicrOMEGAs, build
from programs.fixtures import RECORDED, TOOLS, needs_micromegas, needs_records, needs_spheno, script, started

SPECTRUM = b"BLOCK MASS\n 1000022 -200.0\n"
GOOD = ["dm_pdg 1000022", "dm_mass 200", "Omega 0.12", "si_proton_pb 1e-9", "done"]


def evaluate(calculator, *spectra):
    return calculator.evaluate({"spheno/SPheno.spc": np.array(spectra, dtype=object)}, len(spectra))


@pytest.fixture
def installation(tmp_path):
    root = tmp_path / "micromegas_5.9.1"
    for name in ("include/micromegas.h", "MSSM/work/models/vars1.mdl", "MSSM/work/work_aux.a", "IDM/work/models/x"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.fixture
def replay(installation, tmp_path):
    """An installation whose Makefile makes a driver that prints these lines."""

    def calculator(lines, ending="", **options):
        script(installation / "MSSM/replay", "".join(f"echo '@bsmscout {line}'\n" for line in lines) + ending)
        (installation / "MSSM/Makefile").write_text("all:\n\tcp replay $(main:.c=) && echo made >> log\n")
        return started(MicrOMEGAs, tmp_path, path=installation, **options)

    return calculator


def test_values_and_units(replay):
    calculator = replay(GOOD, "echo error in simpson", outputs={"O": "Omega", "s": "si_proton_cm2"})
    assert evaluate(calculator, SPECTRUM).values[:, 0].tolist() == [0.12, 1e-9 * 1e-36]
    assert calculator.versions == {"micrOMEGAs": "5.9.1"}


@pytest.mark.parametrize(
    ("lines", "ending", "status", "reason"),
    [
        ([*GOOD, "Omega -1"], "", Status.FAILED, "negative"),
        ([*GOOD, "Omega -nan"], "", Status.FAILED, "not a number"),
        (GOOD, "echo ' Can not compile ~o1,~o1->AllEven'", Status.FAILED, "C compiler"),
        (GOOD, "echo ' Can not load the compiled library x.so'", Status.FAILED, "C compiler"),
        (GOOD, "exit 10", Status.FAILED, "status 10"),
        (GOOD[:-1], "", Status.FAILED, "without a result"),
        ([*GOOD, "dm_mass 100"], "", Status.FAILED, "not that of the spectrum"),
        (["failed darkOmega gave error code 1"], "", Status.FAILED, "error code 1"),
        (["unphysical the LSP is 1000012"], "", Status.UNPHYSICAL, "1000012"),
    ],
)
def test_no_doubtful_result_passes(replay, lines, ending, status, reason):
    found = evaluate(replay(lines, ending), SPECTRUM).rejected[0]
    assert found[0] == status and reason in found[1]


def test_the_clock_stops_only_while_compiling(replay, monkeypatch):
    calculator, events = replay(["compiling", "compiled", "compiling", "compiled", *GOOD]), []

    @contextmanager
    def preparing(message):
        events.append("stop")
        yield
        events.append("go")

    monkeypatch.setattr(calculator.context, "preparing", preparing)
    assert not evaluate(calculator, SPECTRUM).rejected
    assert events == ["stop", "go"] * 2


def test_the_driver_is_compiled_once_for_each_state_of_the_libraries(replay, installation):
    assert replay(GOOD).command == replay(GOOD).command
    assert (installation / "MSSM/log").read_text() == "made\n"
    (installation / "MSSM/work/more.a").touch()
    replay(GOOD)
    assert (installation / "MSSM/log").read_text() == "made\n" * 2
    assert not list(installation.glob("MSSM/*draft*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "MSM"}, "Did you mean 'MSSM'"),
        ({"model": "IDM"}, "not compiled"),
        ({"path": "/"}, "is not micrOMEGAs"),
        ({"outputs": ["omega"]}, "Did you mean 'Omega'"),
        ({}, "does not compile"),
    ],
)
def test_mistakes(installation, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        started(MicrOMEGAs, tmp_path, **{"path": installation, **options})


def test_the_models_own_folder_will_do(installation):
    assert build.model_folder(installation / "MSSM", "other") == installation / "MSSM"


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
