"""What a worker makes of the files and versions that it is sent."""

from dataclasses import replace

import pytest

from bsmscout.errors import InputError
from bsmscout.plugin.interface import Interface
from bsmscout.workers.cluster import parcel as parcels
from bsmscout.workers.messages import Spec
from bsmscout_plugins.calculators.python import PythonCalculator
from harness import write_scan


@pytest.fixture
def specs(tmp_path):
    write_scan(tmp_path / "user")
    return {"model": Spec("model", PythonCalculator, {"function": f"{tmp_path}/user/model.py:f"})}


def test_an_outdated_folder_of_the_same_name_is_not_used(specs, tmp_path):
    parcel = parcels.pack_parcel(specs, [])
    drivers_view = parcel.originals()
    shared = parcel.unpack(tmp_path / "shared", drivers_view)["model"]
    assert list(shared.origins.values()) == [tmp_path / "user" / "model.py"]
    (tmp_path / "user" / "model.py").write_text("last year's")
    assert parcel.unpack(tmp_path / "apart", drivers_view)["model"].origins == {}


def test_the_size_is_limited(specs, monkeypatch):
    monkeypatch.setattr(parcels, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="go to a cluster"):
        parcels.pack_parcel(specs, [])


def test_other_programs_columns_and_plugins_are_refused():
    ours = Interface((), (), ("mh", "mA"), (), (), False, None, {"SPheno": "4.0.5"})
    parcel = parcels.Parcel({}, {}, {"spectrum": ours}, {"bsmscout": "0.0.1"})
    parcel.refuse_other_calculator("spectrum", ours)
    with pytest.raises(InputError, match=r"SPheno 4\.0\.4, and this scan uses 4\.0\.5"):
        parcel.refuse_other_calculator("spectrum", replace(ours, versions={"SPheno": "4.0.4"}))
    with pytest.raises(InputError, match="other columns"):
        parcel.refuse_other_calculator("spectrum", replace(ours, provides=("mA", "mh")))
    with pytest.raises(InputError, match=r"this scan uses 0\.0\.1"):
        parcel.refuse_other_packages()
