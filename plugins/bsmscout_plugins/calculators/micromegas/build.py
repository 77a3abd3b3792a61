"""Compiling our driver against the user's micrOMEGAs."""

import hashlib
import re
import subprocess
import uuid
from pathlib import Path

from bsmscout.plugin import CalculatorContext, OptionError, suggest
from bsmscout_plugins.calculators.micromegas.model_files import ModelFiles
from bsmscout_plugins.calculators.programs import installation, is_program

_ADVICE = (
    "Install micrOMEGAs 5.2 or later from https://lapth.cnrs.fr/micromegas, and set BSMSCOUT_MICROMEGAS to its folder"
)


def model_folder(path: Path | None, model: str) -> Path:
    """The folder of a model that is ready to link against. `path` may be the installation, or that folder itself."""
    place = installation(path, "BSMSCOUT_MICROMEGAS", _ADVICE).resolve()
    root = next((folder for folder in (place, place.parent) if (folder / "include/micromegas.h").is_file()), None)
    if root is None:
        raise OptionError("path", f"{place} is not micrOMEGAs: it has no include/micromegas.h", _ADVICE)
    folder = root / model if place == root else place
    if not (folder / "work/models").is_dir():
        models = sorted(found.parents[1].name for found in root.glob("*/work/models"))
        raise OptionError("model", f"{root} has no model '{folder.name}'", suggest(folder.name, models))
    if not (folder / "work/work_aux.a").is_file():
        raise OptionError("path", f"{folder} is not compiled", "Compile micrOMEGAs and then this model's main program")
    return folder


def version(model: Path) -> str:
    """micrOMEGAs has no version in its code: its folder's name has one, and its manual has the first two figures."""
    if named := re.search(r"\d+\.\d+[\w.]*", model.parent.name):
        return named[0]
    manuals = re.findall(r"manual_(\d+\.\d+)", " ".join(file.name for file in model.parent.glob("man/manual_*")))
    return f"{max(manuals)} or later" if manuals else "unknown"


def header(model: Path) -> str:
    return (model.parent / "include/micromegas.h").read_text(errors="replace")


def driver(description: ModelFiles, context: CalculatorContext) -> Path:
    """The driver, compiled if need be. Its name changes with its source and with the libraries that it is made of."""
    model = description.folder
    features = {
        "HAS_LESHINPUT": description.is_mssm,
        "HAS_READSLHA": description.is_nmssm,
        "DARKOMEGA2_HAS_ERROR": re.search(r"darkOmega2\([^)]*\*", header(model)),
    }
    source = "".join(f"#define {name}\n" for name, present in features.items() if present).encode()
    source += Path(__file__).with_name("driver.c").read_bytes()
    libraries = [*model.glob("lib/*.a"), *model.glob("work/*.a"), *model.parent.glob("lib/*.a")]
    state = sorted((str(library), library.stat().st_mtime_ns) for library in libraries)
    program = model / f"bsmscout_{hashlib.sha256(source + repr(state).encode()).hexdigest()[:12]}"
    if not is_program(program):
        with context.preparing("compiling the driver for micrOMEGAs"):
            _compile(source, program)
    return program


def _compile(source: bytes, program: Path) -> None:
    """Workers may do this at once: each has a name of its own, and the last step is atomic."""
    draft = program.with_name(f"bsmscout_draft_{uuid.uuid4().hex}")
    main = draft.with_suffix(".c")
    try:
        main.write_bytes(source)
        # -o: link only. Remaking the libraries would disturb those who are using them.
        command = ["make", "-o", "libs", "-o", "work/bin", f"main={main.name}"]
        made = subprocess.run(command, cwd=program.parent, capture_output=True, text=True, errors="replace")
        if made.returncode or not is_program(draft):
            said = " ".join(made.stderr.split())[-600:]
            raise OptionError("path", f"our driver does not compile in {program.parent}: {said}", _ADVICE)
        draft.replace(program)
    except OSError as error:
        cause = f"cannot compile our driver in {program.parent}: {error.strerror}: {error.filename}"
        raise OptionError("path", cause, "micrOMEGAs needs make, a C compiler and a writable folder") from error
    finally:
        main.unlink(missing_ok=True)
        draft.unlink(missing_ok=True)
