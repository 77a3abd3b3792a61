"""micrOMEGAs (arXiv:1801.03509) with any of its models: the relic density, and the searches for dark matter."""

import math
import re
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from bsmscout.plugin import CalculatorContext, InputError, MachinePath, OptionError, PointFailed, Unphysical, Variable
from bsmscout.slha import Document
from bsmscout_plugins.calculators.inputs import InputValue
from bsmscout_plugins.calculators.micromegas import build, papers, quantities, spectrum
from bsmscout_plugins.calculators.micromegas.model_files import ModelFiles
from bsmscout_plugins.calculators.outputs import SLHA, Named, OutputColumns, OutputOptions
from bsmscout_plugins.calculators.point_folder import PointFolder, describe_exit
from bsmscout_plugins.calculators.programs import ProgramCalculator
from bsmscout_plugins.option_parts import EarlierFile, without_dropped

_MARK = b"@bsmscout "
_NO_LIBRARY = re.compile(rb"Can not (?:compile|load)")  # micrOMEGAs carries on without that channel
_VIRTUAL_BELOW = {False: 0.0, "light": 110.0, True: math.inf}  # GeV; at 108, W W, Z Z and Z h are all open


class MicrOMEGAsOptions(OutputOptions):
    """The model, how it gets the point, and what to calculate."""

    path: MachinePath | None = None
    """The folder of micrOMEGAs, or of its model. By default, the environment variable BSMSCOUT_MICROMEGAS."""
    model: str = "MSSM"
    """The model's folder in the installation."""
    variables: dict[str, float | str] = Field(default_factory=dict)
    """For variables of the model, a number, a column or an expression. The others keep the model's own values."""
    spectrum: EarlierFile | None = None
    """The SLHA file to read, as "calculator/file". Without `variables`, it is "spheno/SPheno.spc" by default."""
    read_as: str | None = Field(None, pattern=r"^[^/]+$")
    """The name under which the model looks for the spectrum. By default, the one in the model's files."""
    outputs: Annotated[dict[str, str], Named] = Field(default={name: name for name in ("Omega", "dm_pdg", "dm_mass")})
    """For each new column, a quantity such as Omega, sigma_v, si_proton_cm2, dd_pvalue or BR[25, 35, 35]."""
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

    @model_validator(mode="before")
    @classmethod
    def _source_of_the_point(cls, table: Any) -> Any:
        """`false` drops an inherited variable."""
        if not isinstance(table, dict):
            return table
        variables = without_dropped(table.get("variables", {}))
        return {**({} if variables else {"spectrum": "spheno/SPheno.spc"}), **table, "variables": variables}


class MicrOMEGAs(ProgramCalculator):
    """Dark matter from micrOMEGAs, in any model, from a spectrum or from the model's variables."""

    options_model = MicrOMEGAsOptions
    default_timeout = 120.0
    citations = papers.citations(())
    options: MicrOMEGAsOptions
    columns: OutputColumns

    def __init__(self, options: MicrOMEGAsOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        self.quantities = {column: name for column, name in options.outputs.items() if name in quantities.TASKS}
        entries = {column: text for column, text in options.outputs.items() if column not in self.quantities}
        # The library lists every decay that it finds open.
        closed = {column: 0.0 for column, text in entries.items() if text.strip().upper().startswith("BR")}
        self.columns = OutputColumns(entries, closed | options.absent, SLHA._replace(parse=quantities.parse_entry))
        self.inputs = {name: InputValue(f"variables.{name}", given) for name, given in options.variables.items()}
        self.needs = list(dict.fromkeys(column for value in self.inputs.values() for column in value.columns))
        self.needs_files = [options.spectrum] if options.spectrum else []
        self.provides = list(options.outputs)
        self.variables = [
            Variable(column, "text") for column, name in self.quantities.items() if name in quantities.TEXTS
        ]
        self.tasks = list(dict.fromkeys(task for name in self.quantities.values() for task in quantities.TASKS[name]))
        self.citations = papers.citations(self.tasks)
        if not self.needs and not self.needs_files:
            raise OptionError("variables", "every point would be the same", 'Name a column, as in MHX = "m"')

    def setup(self) -> Mapping[str, str]:
        options = self.options
        self.model = model = ModelFiles(build.model_folder(options.path, options.model))
        self._check_options(model)
        self.file = options.read_as or model.spectrum_file or (options.spectrum or "").partition("/")[2]
        self.needs_whole_files = options.slha_widths or not model.is_mssm  # SARAH writes couplings with the decays
        self.command = [str(build.driver(model, self.context)), *self._settings(), "--"]
        self.depends_on = sorted(model.folder.glob("work/models/*.mdl"))
        return {"micrOMEGAs": build.version(model.folder)}

    def _check_options(self, model: ModelFiles) -> None:
        for name in self.inputs:
            model.check_variable(name)
        for column, entry in self.columns.entries.items():
            model.check_particles(f"outputs.{column}", entry.indices)
        if (model.is_mssm or model.spectrum_file) and not self.options.spectrum:
            raise OptionError("spectrum", f"the model {model.name} needs one", 'Write, say, "spheno/SPheno.spc"')
        if (file := model.spectrum_file or "").startswith(("/", "..")):
            raise OptionError("model", f"{model.name} reads {file} at every point", "Leave only the name in func1.mdl")
        if model.sectors > 2:
            raise OptionError("model", f"{model.name} has {model.sectors} dark sectors", "Two are supported")
        for column, name in self.quantities.items():
            if name in (quantities.OF_ONE_SECTOR if model.sectors == 2 else quantities.OF_TWO_SECTORS):
                sectors = "one dark sector" if model.sectors == 2 else "two dark sectors"
                raise OptionError(f"outputs.{column}", f"{name} needs a model with {sectors}")
            if name == "dd_pvalue_lz" and "LZ5Tmedian " not in build.header(model.folder):
                raise OptionError(f"outputs.{column}", "the limit of LZ needs micrOMEGAs 6")

    def _settings(self) -> list[str]:
        """The driver's arguments that are the same at every point."""
        options, entries = self.options, self.columns.entries.values()
        parents = [entry.indices[0] for entry in entries if entry.needs_decays]
        settings = {
            "fast": int(options.fast),
            "beps": options.beps,
            "virtual_below": _VIRTUAL_BELOW[options.virtual_bosons],
            "slha_widths": int(options.slha_widths),
            "spectrum": self.file if options.spectrum else None,
            "lsp": None if options.lsp == "neutral" else _codes(options.lsp),
            "decays": _codes(parents) if parents else None,
            "sectors": 2 if self.model.sectors == 2 else None,
            "slha": 1 if entries else None,
        }
        return [*(f"{name}={value}" for name, value in settings.items() if value is not None), *self.tasks]

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        variables = [f"{name}={value.real_number(point)!r}" for name, value in self.inputs.items()]
        data = point[self.options.spectrum] if self.options.spectrum else None
        with PointFolder(self.context.scratch, {} if data is None else {self.file: spectrum.MARKER + data}) as place:
            try:
                if given := None if data is None else Document(data, self.file):
                    spectrum.check_before(given, self.model, self.options.lsp)
                said = self._run(place, variables)
                _check_run(place, said)
                values = quantities.values_of(said)
                if given:
                    spectrum.check_after(given, float(values["dm_pdg"]), float(values["dm_mass"]))
                entries = self.columns.read(quantities.particle_tables(said)) if self.columns.entries else {}
            except InputError as error:
                raise PointFailed(str(error)) from error
        found = {column: values[name] for column, name in self.quantities.items() if name in values}
        return {**self.options.absent, **entries, **found}

    def _run(self, place: PointFolder, variables: list[str]) -> dict[str, str]:
        """The driver's own lines, by their first word. The clock stops while it compiles a process."""
        said, printed = {"slha": ""}, []
        with (
            subprocess.Popen(
                [*self.command, *variables],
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
                    said[word] = f"{said[word]}{rest}\n" if word == "slha" else rest
                    pause.close()
                    if word == "compiling":
                        pause.enter_context(self.context.preparing("micrOMEGAs is compiling a process for first use"))
        place.code, place.stdout = driver.returncode, b"".join(printed)
        return said


def _codes(codes: list[int]) -> str:
    return "".join(f",{abs(code)}" for code in codes) + ","


def _check_run(place: PointFolder, said: dict[str, str]) -> None:
    if _NO_LIBRARY.search(place.stdout):
        raise PointFailed("micrOMEGAs could not compile a process. It needs a C compiler and a writable installation")
    if place.code:
        raise PointFailed(f"micrOMEGAs {describe_exit(place.code)}")
    if "unphysical" in said:
        own = place.read("spectr")  # The NMSSM model runs NMSSMTools itself if it gets no spectrum.
        raise Unphysical((own and Document(own).problems()) or said["unphysical"])
    if "done" not in said:
        raise PointFailed(f"micrOMEGAs: {said.get('failed', 'stopped without a result')}")
