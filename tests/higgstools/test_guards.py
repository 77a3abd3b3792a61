"""What HiggsTools would get wrong without a word, on the real module."""

import math
import os
import shutil
from pathlib import Path

import pytest

from bsmscout.plugin import OptionError
from higgstools.scalars import calculator, particle, ready, real, results, singlet

pytestmark = real


@pytest.fixture(scope="module")
def mixed():
    return ready({"H": singlet("m", "k", widths={"h h": "w"})})


def test_the_standard_model_passes_with_no_excess():
    (result,) = results(ready({}))
    assert 0 < result["hb_ratio"] < 1  # though some limit that is not the most sensitive one is exceeded
    assert result["hs_delta_chi2"] == pytest.approx(0, abs=1e-6)


def test_couplings_above_the_width_tables_are_never_allowed(mixed):
    below, above = results(mixed, m=[999, 1001], k=[0.5, 0.5], w=[0, 0])
    assert below["hb_ratio_H"] > 1
    assert "only from 1 to 1000 GeV" in above


def test_explicit_widths_reach_above_the_tables():
    heavy = singlet("m", 0.5, decays_from_couplings=False, widths={"WW": 2, "ZZ": 1})
    (tested,) = results(ready({"H": heavy}), m=[1100])
    assert tested["hb_ratio_H"] > 1


def test_a_neutral_scalar_beyond_the_cross_sections_passes_only_under_their_upper_bound():
    heavy = singlet("m", "k", decays_from_couplings=False, widths={"WW": 2, "ZZ": 1})
    weak, strong, unreached = results(ready({"H": heavy}), m=[3200, 3200, 9000], k=[0.1, 10, 10])
    assert 0 < weak["hb_ratio_H"] < 1
    assert "no cross section for H above 2950 GeV" in strong
    assert unreached["hb_ratio_H"] == 0


def test_a_charged_scalar_beyond_the_cross_sections_passes_only_under_their_upper_bound():
    charged = {"mass": "m", "charge": "single", "widths": {"tb": 10}, "tb": {"right": "k", "left": 0}}
    charged |= {"cross_sections": {"LHC13": {"brtHpb": 0}}, "w_couplings": {"h": 1}}
    made = ready({"C": charged}, signals=False, neglect_charged_loops=True)
    inside, beyond, weak = results(made, m=[1990, 2010, 2010], k=[20, 20, 1])
    assert inside["hb_ratio_C"] > 1 > weak["hb_ratio_C"] > 0
    assert "no cross section for C above 2000 GeV" in beyond
    rates = [particle(made, "C", m=m, k=1.0)[1].bsmPairCxn("LHC13", "C", "h") for m in (90.0, 100.0, 500.0, 600.0)]
    assert rates[0] > rates[1] > rates[2] == rates[3] > 0


def test_a_scalar_that_no_limit_sees_has_ratio_zero_and_no_limit(mixed):
    (result,) = results(mixed, m=[500], k=[0], w=[0])
    assert result["hb_ratio_H"] == 0
    assert math.isnan(result["hb_limit_H"])
    assert result["hb_limit_h"] > 0


def test_the_total_width_is_right_in_every_version(mixed):
    """A SM Higgs boson of 300 GeV is 8.2 GeV wide. Version 1.1.3 makes it 0.005 GeV, which 1 GeV more would swamp."""
    heavy, _owner = particle(mixed, "H", m=300.0, k=1.0, w=1.0)
    assert heavy.totalWidth() == pytest.approx(9.23, rel=0.01)


@pytest.mark.parametrize("mixing", [1e-3, 3e-4, 5e-5])
def test_a_narrow_scalar_keeps_its_small_channels(mixed, mixing):
    (wide, _first), (narrow, _second) = (particle(mixed, "H", m=110.0, k=k, w=0.0) for k in (1.0, mixing))
    assert narrow.totalWidth() == pytest.approx(max(wide.totalWidth() * mixing**2, 2e-10), rel=1e-6, abs=0)
    assert [narrow.br(d) for d in ("cc", "ss", "bb")] == pytest.approx([wide.br(d) for d in ("cc", "ss", "bb")])


def test_a_scalar_that_is_produced_must_decay(mixed):
    assert "no prompt decays" in results(mixed, m=[110], k=[1e-5], w=[0])[0]
    assert "not positive" in results(mixed, m=[0], k=[1], w=[0])[0]


def test_given_loop_couplings_are_used():
    def rates(**loops):
        scalar = singlet(200, 1)
        heavy, _owner = particle(ready({"H": scalar | {"couplings": scalar["couplings"] | loops}}, signals=False), "H")
        return heavy.cxn("LHC13", "ggH"), heavy.br("gamgam") * heavy.totalWidth()

    gluons, photons = rates()
    assert rates(gg=2, gamgam=3) == pytest.approx((4 * gluons, 9 * photons))


def test_the_total_width_dilutes_the_listed_decays():
    scalar = singlet(400, 1, decays_from_couplings=False, widths={"ZZ": 1}, total_width="total")
    made = ready({"H": scalar}, signals=False)
    heavy, _owner = particle(made, "H", total=4.0)
    assert (heavy.totalWidth(), heavy.br("ZZ")) == pytest.approx((4, 0.25))
    assert "more than its total width" in results(made, total=[0.9])[0]


def test_charged_scalars_are_produced_in_every_way_given():
    charged = {"mass": 150, "charge": "single", "widths": {"taunu": 1e-3}, "tb": {"right": 1, "left": 0}}
    charged |= {"cross_sections": {"LHC13": {"brtHpb": "br"}}, "w_couplings": {"h": 0.5}}
    made = ready({"C": charged}, pairs={"LEP": {"C C": 1}}, signals=False, neglect_charged_loops=True)
    light, owner = particle(made, "C", br=0.1)
    assert min(light.cxn("LHC13", "Hpmtb"), owner.bsmPairCxn("LHC13", "C", "h")) > 0
    assert (light.cxn("LHC8", "brtHpb"), owner.bsmPairCxn("LEP", "C", "C")) == (0.1, 1)
    excluded, impossible = results(made, br=[0.1, 1.2])
    assert excluded["hb_ratio_C"] > 1
    assert "top quark" in impossible


def test_a_point_does_not_depend_on_the_one_before(mixed):
    first, _, again = results(mixed, m=[400, 260, 400], k=[0.1, 0.6, 0.1], w=[0, 5, 0])
    assert first == again


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"widths": {"tautua": 1}}, "Did you mean 'tautau'"),
        ({"widths": {"taunu": 1}}, "cannot set 'taunu'"),
        ({"widths": {"none": 1}}, "cannot set 'none'"),
        ({"cross_sections": {"LHC13": {"HZ": 1}}}, "cannot set 'HZ'"),
        ({"cross_sections": {"LEP": {"ggH": 1}}}, "cannot set 'ggH'"),
    ],
)
def test_channels_are_checked_before_the_first_point(more, message):
    with pytest.raises(OptionError, match=message):
        ready({"H": singlet(300, 1, **more)})


@pytest.mark.parametrize("option", ["hb_dataset", "hs_dataset"])
def test_a_dataset_must_load_whole(option, tmp_path):
    def setup():
        return calculator({}, **{option: tmp_path}).setup()

    with pytest.raises(OptionError, match=r"no \.json files"):
        setup()
    dataset = Path(os.environ["BSMSCOUT_" + option.replace("_", "").upper()])
    shutil.copy(min(dataset.rglob("*.json"), key=lambda file: file.stat().st_size), tmp_path)
    if option == "hb_dataset":
        before, file = setup(), next(tmp_path.glob("*.json"))
        file.write_text(file.read_text() + " ")
        assert before["HiggsBounds dataset"] == "1 limits"
        assert before["HiggsBounds checksum"] != setup()["HiggsBounds checksum"]
    (tmp_path / "cut short.json").write_text('{"id": 1')
    with pytest.raises(OptionError, match=r"skipped 1 of the 2 .*cut short"):
        setup()


def test_the_datasets_cannot_be_exchanged():
    with pytest.raises(OptionError, match="hb_dataset"):
        ready({}, hb_dataset=os.environ["BSMSCOUT_HSDATASET"])
    with pytest.raises(OptionError, match="hs_dataset"):
        ready({}, hs_dataset=os.environ["BSMSCOUT_HBDATASET"])
