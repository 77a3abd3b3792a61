"""The built-in plugins. They register as any other package does, and load only when a manifest names them."""

from pathlib import Path

from bsmscout.plugin import hookimpl


def _under(package: str, places: dict[str, str]) -> dict[str, str]:
    return {name: f"{__name__}.{package}.{place}" for name, place in places.items()}


@hookimpl
def bsmscout_calculators() -> dict[str, str]:
    places = {
        "python": "python:PythonCalculator",
        "command": "command:Command",
        "3hdm": "threehdm:ThreeHDM",
        "3hdm-collider": "threehdm.collider:ColliderInputs",
        "spheno": "spheno:SPheno",
        "micromegas": "micromegas:MicrOMEGAs",
        "higgstools": "higgstools:HiggsTools",
        "smodels": "smodels:SModelS",
        "flavio": "flavio:Flavio",
    }
    return _under("calculators", places)


@hookimpl
def bsmscout_constraints() -> dict[str, str]:
    places = {
        "interval": "interval:Between",
        "measurement": "measurement:Measurement",
        "curve": "curve:Curve",
        "band": "curve:CurveBand",
        "region": "region:Region",
        "any": "combinations:AnyOf",
        "all": "combinations:AllOf",
    }
    return _under("constraints", places)


@hookimpl
def bsmscout_likelihoods() -> dict[str, str]:
    places = {
        "gaussian": "gaussian:Gaussian",
        "limit": "limit:Limit",
        "table": "table:TabulatedChi2",
        "chi2": "direct:Chi2",
        "loglike": "direct:LogLike",
    }
    return _under("likelihoods", places) | _under("calculators", {"flavio": "flavio.term:FlavioTerm"})


@hookimpl
def bsmscout_maps() -> dict[str, str]:
    places = {"linear": "Linear", "log": "Log", "signed": "Signed", "signed-log": "SignedLog"}
    return {name: f"{__name__}.maps:{place}" for name, place in places.items()}


@hookimpl
def bsmscout_samplers() -> dict[str, str]:
    places = {
        "cover": "cover:Cover",
        "uniform": "uniform:Uniform",
        "profile": "profile:Profile",
        "posterior": "posterior:Posterior",
        "random": "random:Random",
        "sobol": "sobol:Sobol",
        "grid": "grid:Grid",
        "cmaes": "cmaes:LockStepCMAES",
        "pycma": "pycma:PyCMA",
        "tpe": "tpe:TPE",
        "nsga2": "nsga2:NSGA2",
    }
    return _under("samplers", places)


@hookimpl
def bsmscout_detectors() -> dict[str, str]:
    return _under("novelty", {"hbos": "hbos:HBOS", "pyod": "pyod:PyOD"})


@hookimpl
def bsmscout_manifests() -> dict[str, Path]:
    package = Path(__file__).parent
    root = package / "manifests"
    if not root.is_dir():  # an editable install reads them from the checkout
        root = package.parents[1] / "manifests"
    return {folder.name: folder for folder in root.iterdir() if folder.is_dir()}
