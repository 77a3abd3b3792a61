"""micrOMEGAs (arXiv:1801.03509): the relic density and direct-detection cross sections of a spectrum."""

import math
import re
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from bsmscout.plugin import (
    CalculatorContext,
    InputError,
    MachinePath,
    OptionError,
    Options,
    PointFailed,
    Unphysical,
    suggest,
)
from bsmscout.slha import Document
from bsmscout_plugins.calculators.micromegas import build
from bsmscout_plugins.calculators.outputs import named_outputs
from bsmscout_plugins.calculators.programs import ProgramCalculator
from bsmscout_plugins.calculators.workplace import Workplace, describe_exit

_MARK = b"@bsmscout "
_NO_LIBRARY = re.compile(rb"Can not (?:compile|load)")  # micrOMEGAs carries on without that channel
_VIRTUAL_BELOW = {False: 0.0, "light": 110.0, True: math.inf}  # GeV; at 108, W W, Z Z and Z h are all open
_CM2_PER_PB = 1e-36
_CROSS_SECTIONS = [f"{kind}_{nucleon}" for kind in ("si", "sd") for nucleon in ("proton", "neutron")]
_RELIC = ["Omega", "Xf", "dm_pdg", "dm_mass"]
QUANTITIES = [*_RELIC, *(f"{name}_{unit}" for name in _CROSS_SECTIONS for unit in ("pb", "cm2"))]


class MicrOMEGAsOptions(Options):
    path: MachinePath | None = None
    """The folder of micrOMEGAs, or of its model. By default, the environment variable BSMSCOUT_MICROMEGAS."""
    model: str = "MSSM"
    """The model's folder in the installation."""
    spectrum: str = Field("spheno/SPheno.spc", pattern=r"^[^/]+/[^/]+$")
    """The SLHA file to read, as "calculator/file"."""
    read_as: str | None = Field(None, pattern=r"^[^/]+$")
    """The name under which a model from SARAH looks for the spectrum, such as "SPheno.spc.BLSSM"."""
    outputs: Annotated[dict[str, str], BeforeValidator(named_outputs)] = Field(
        default={name: name for name in ("Omega", "dm_pdg", "dm_mass")}
    )
    """For each new column: Omega, Xf, dm_pdg, dm_mass, or (si|sd)_(proton|neutron)_(pb|cm2)."""
    lsp: Literal["neutral"] | Annotated[list[int], Field(min_length=1)] = "neutral"
    """Which candidate is physical: any without charge or colour, or such a one among these PDG codes."""
    fast: bool = True
    """darkOmega's fast integration. The other takes 11 times as long."""
    beps: float = Field(1e-5, gt=0, lt=1)
    """The Boltzmann suppression below which a coannihilation is left out."""
    virtual_bosons: bool | Literal["light"] = "light"
    """Include final states with a virtual W or Z (VWdecay, VZdecay), which takes many times as long. With "light",
    only for a candidate below 110 GeV, which may lack the energy for real ones."""
    slha_widths: bool = False
    """Take widths from the spectrum's decay tables (useSLHAwidth), so that Omega depends on whether it has any."""


class MicrOMEGAs(ProgramCalculator):
    """The relic density, the dark-matter candidate and its cross sections on nucleons, from micrOMEGAs."""

    options_model = MicrOMEGAsOptions
    default_timeout = 120.0
    citations = (
        """@article{Belanger:2018ccd,
  author = {B{\\'e}langer, G. and Boudjema, F. and Goudelis, A. and Pukhov, A. and Zald{\\'i}var, B.},
  title = {{micrOMEGAs5.0: Freeze-in}},
  journal = {Comput. Phys. Commun.}, volume = {231}, pages = {173--186}, year = {2018}, eprint = {1801.03509}
}""",
    )
    options: MicrOMEGAsOptions

    def __init__(self, options: MicrOMEGAsOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        for column, quantity in options.outputs.items():
            if quantity not in QUANTITIES:
                raise OptionError(f"outputs.{column}", f"there is no '{quantity}'", suggest(quantity, QUANTITIES))
        self.needs_files = [options.spectrum]
        self.provides = list(options.outputs)
        self.file = options.read_as or options.spectrum.partition("/")[2]

    def setup(self) -> Mapping[str, str]:
        options = self.options
        model = build.model_folder(options.path, options.model)
        direct = any(quantity not in _RELIC for quantity in options.outputs.values())
        virtual_below = _VIRTUAL_BELOW[options.virtual_bosons]
        settings = [int(options.fast), options.beps, virtual_below, int(options.slha_widths), int(direct)]
        candidates = [] if options.lsp == "neutral" else options.lsp
        self.command = [str(word) for word in (build.driver(model, self.context), self.file, *settings, *candidates)]
        self.depends_on = sorted(model.glob("work/models/*.mdl"))
        return {"micrOMEGAs": build.version(model)}

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        data = point[self.options.spectrum]
        with Workplace(self.context.scratch, {self.file: data}) as place:
            try:
                spectrum = Document(data, self.file)
                if problems := spectrum.texts("SPINFO", 4):
                    raise Unphysical(problems[0] or "the spectrum has SPINFO 4")
                values = _values(place, self._run(place))
                given = spectrum[f"MASS[{values['dm_pdg']:.0f}]"]
            except InputError as error:
                raise PointFailed(str(error)) from error
            if given is None or not math.isclose(abs(given), values["dm_mass"], rel_tol=1e-4):
                raise PointFailed("the candidate's mass is not that of the spectrum. Does the model read this file?")
        return {column: values[quantity] for column, quantity in self.options.outputs.items()}

    def _run(self, place: Workplace) -> dict[str, str]:
        """The driver's own lines, by their first word. The clock stops while it compiles a process."""
        said, printed = {}, []
        with (
            subprocess.Popen(
                self.command,
                cwd=place.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as driver,
            ExitStack() as pause,
        ):
            for line in driver.stdout or ():
                printed.append(line)
                if line.startswith(_MARK):
                    word, _, rest = line.removeprefix(_MARK).decode(errors="replace").strip().partition(" ")
                    said[word] = rest
                    pause.close()
                    if word == "compiling":
                        pause.enter_context(self.context.preparing("micrOMEGAs is compiling a process for first use"))
        place.code, place.stdout = driver.returncode, b"".join(printed)
        return said


def _values(place: Workplace, said: dict[str, str]) -> dict[str, float]:
    if _NO_LIBRARY.search(place.stdout):
        raise PointFailed("micrOMEGAs could not compile a process. It needs a C compiler and a writable installation")
    if place.code:
        raise PointFailed(f"micrOMEGAs {describe_exit(place.code)}")
    if "unphysical" in said:
        raise Unphysical(said["unphysical"])
    if "done" not in said:
        raise PointFailed(f"micrOMEGAs: {said.get('failed', 'stopped without a result')}")
    values = {name: float(text) for name, text in said.items() if name in QUANTITIES}
    if not 0 <= values["Omega"] < math.inf:  # one of darkOmega's failures leaves its error code at 0
        raise PointFailed("micrOMEGAs: the relic density is negative or not a number")
    for name in _CROSS_SECTIONS:
        values[f"{name}_cm2"] = values.get(f"{name}_pb", math.nan) * _CM2_PER_PB
    return values
