"""Every call of the package SModelS (arXiv:1312.4175, arXiv:2409.12942)."""

import fcntl
import importlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bsmscout.plugin import CalculatorContext, InputError, OptionError, PointFailed, suggest

from ..programs import installation
from .options import SModelSOptions

_CONDITIONS = 0.2
"""SModelS's `maxcond`: how far a point may violate the assumptions of a limit."""
_DATABASE_ADVICE = (
    "Download the database of your SModelS version from https://github.com/SModelS/smodels-database-release, "
    "and name its folder or .pcl file"
)


@dataclass(frozen=True)
class AnalysisResult:
    """One analysis at one point: the predicted rate over its observed and its expected 95% limit."""

    analysis: str
    observed: float
    expected: float | None


def _module(name: str) -> Any:
    threads = os.environ.get("OMP_NUM_THREADS", "1")
    try:
        return importlib.import_module(f"smodels.{name}")
    except ImportError as error:
        raise InputError(f'this needs SModelS 3 ({error}). Install it with: pip install "smodels>=3.1"') from error
    finally:
        os.environ["OMP_NUM_THREADS"] = threads  # SModelS sets it on import, which would reach other programs


class SModelSLibrary:
    """SModelS with its database and its list of particles, which load once."""

    def __init__(self, options: SModelSOptions, context: CalculatorContext) -> None:
        self.options, self.scratch = options, context.scratch
        self.units = _module("base.physicsUnits")
        _module("base.smodelsLogging").setLogLevel("error")
        with context.preparing("loading the database of SModelS"):
            self.database = self._load_database()
        self.analyses = self._select()
        self.energies = sorted({self._energy(each) for each in self.database.expResultList})
        self.particles = self._load_particles()
        self.codes = {abs(particle.pdg) for particle in self.particles}
        if options.cross_sections == "pythia6":
            self.pythia = self._pythia(context)

    def versions(self) -> dict[str, str]:
        found = {
            "SModelS": str(_module("installation").version()),
            "SModelS database": f"{self.database.databaseVersion}, {len(self.analyses)} analyses in use",
        }
        return found | ({"Pythia": "6.4.27"} if self.options.cross_sections == "pythia6" else {})

    def _load_database(self) -> Any:
        path = installation(self.options.database, "BSMSCOUT_SMODELS_DATABASE", _DATABASE_ADVICE, "database")
        if not (path.suffix == ".pcl" if path.is_file() else (path / "version").is_file()):
            raise OptionError(
                "database", f"{path} is no .pcl file, and no folder with a file `version`", _DATABASE_ADVICE
            )
        # SModelS splits a path at each +, so it gets a link. From a folder, the first worker makes a .pcl file.
        (link := self.scratch / f"database{path.suffix * path.is_file()}").symlink_to(path)
        lock = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX if path.is_dir() else fcntl.LOCK_SH)
            return _module("experiment.databaseObj").Database(str(link))
        except InputError:  # SModelS is incomplete
            raise
        except (Exception, SystemExit) as error:
            cause = f"SModelS cannot load {path} ({type(error).__name__}: {error})"
            raise OptionError("database", cause, f"A folder must be writable. {_DATABASE_ADVICE}") from error
        finally:
            os.close(lock)
            link.unlink()

    def _energy(self, result: Any) -> float:
        return float(result.globalInfo.sqrts.asNumber(self.units.TeV))

    def _select(self) -> list[str]:
        every = sorted({each.globalInfo.id for each in self.database.expResultList})
        chosen = []
        for pattern in self.options.analyses:
            if not (found := self.database.getExpResults(analysisIDs=[pattern])):
                raise OptionError("analyses", f"the database has no analysis '{pattern}'", suggest(pattern, every))
            chosen += found
        for energy in self.options.energies or ():
            if energy not in map(self._energy, chosen):
                raise OptionError("energies", f"none of the analyses is at {energy:g} TeV")
        wanted = self.options.energies
        names = sorted({each.globalInfo.id for each in chosen if wanted is None or self._energy(each) in wanted})
        self.database.selectExpResults(analysisIDs=names)
        return names

    def _load_particles(self) -> list[Any]:
        if (file := self.options.particles) is None:
            return list(_module(f"share.models.{self.options.model}").BSMList)
        try:
            return list(_module("tools.particlesLoader").getParticlesFromSLHA(str(file)))
        except Exception as error:
            raise OptionError("particles", f"SModelS finds no valid QNUMBERS blocks in {file.name}") from error

    def _pythia(self, context: CalculatorContext) -> Any:
        wrapper = _module("tools.pythia6Wrapper").Pythia6Wrapper()
        lock = os.open(wrapper.srcPath, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.access(wrapper.executablePath, os.X_OK):
                with context.preparing("compiling the Pythia 6 of SModelS"):
                    wrapper.checkInstallation()
        except SystemExit:
            advice = f"Install gfortran, and run make in {wrapper.srcPath}"
            raise OptionError("cross_sections", "SModelS cannot compile its Pythia 6", advice) from None
        finally:
            os.close(lock)
        wrapper.defaulttempdir = str(self.scratch)
        return wrapper

    def cross_sections(self, slha: bytes) -> bytes:
        """The XSECTION blocks that `smodelsTools.py xseccomputer -6` would add. Pythia's seed is fixed."""
        (file := self.scratch / "pythia.slha").write_bytes(slha)
        blocks = []
        for energy in self.energies:
            self.pythia.nevents, self.pythia.sqrts = self.options.events, round(energy) if energy % 1 == 0 else energy
            try:
                rates = self.pythia.run(str(file))
            except (Exception, SystemExit) as error:
                raise PointFailed(f"Pythia 6 gave no cross sections at {energy:g} TeV") from error
            for rate in sorted(rates, key=lambda each: each.pid):
                state = " ".join(map(str, (len(rate.pid), *rate.pid)))
                value = rate.value.asNumber(self.units.pb)
                blocks.append(f"XSECTION {energy * 1000:.0f} 2212 2212 {state}\n 0 0 0 0 0 0 {value:.8E} Pythia 6\n")
        return "".join(blocks).encode()

    def compare(self, slha: bytes) -> Iterable[AnalysisResult]:
        """The steps of `runSModelS.py`, without its checks and printers."""
        options, units, matching = self.options, self.units, _module("matching.theoryPrediction")
        (file := self.scratch / "point.slha").write_bytes(slha)
        model = _module("base.model").Model(self.particles, _module("share.models.SMparticles").SMList)
        model.updateParticles(str(file))
        signatures = _module("decomposition.decomposer").decompose(
            model, options.sigma_cut * units.fb, minmassgap=options.mass_gap * units.GeV, minmassgapISR=units.GeV
        )
        found = matching.theoryPredictionsFor(self.database, signatures, combinedResults=options.combine_regions)
        expected = _module("statistics.basicStats").apriori
        for each in matching.TheoryPredictionList(found, _CONDITIONS):
            if "CR" not in Path(each.dataset.path).name and (ratio := each.getRValue()) is not None:
                yield AnalysisResult(each.analysisId(), ratio, each.getRValue(expected))
