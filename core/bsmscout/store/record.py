"""The record of the physics that a scan started with, beside its manifest."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bsmscout.errors import InputError
from bsmscout.plugin import Discovery, Variable
from bsmscout.plugin.variables import variables_of
from bsmscout.store.commits import replace_file
from bsmscout.store.folder import FORMAT, MANIFEST, RECORD, read_json
from bsmscout.store.inputs import digest, physics_digest


@dataclass
class Record:
    """The file `state/record.json`, which says with which physics a scan started."""

    folder: Path
    manifest: dict[str, Any] = field(default_factory=dict)
    """Resolved, and without the paths that belong to the machine."""
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each copy in the folder, its "origin" and its "sha256"."""
    outputs: dict[str, list[str]] = field(default_factory=dict)
    """Each calculator's columns."""
    isolation: dict[str, Any] = field(default_factory=dict)
    """What the scan does about calculators whose results depend on more than the point."""
    variables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Each calculator's outputs that are not one real number, as the fields of a `Variable`."""
    derived: dict[str, Any] = field(default_factory=dict)
    """For a scan that a recast or a merge has made: its `sources`, and whether their points were `unbiased`."""
    refusal: str = ""
    """Why the scan cannot go on, if a check that a resume cannot repeat has failed."""

    @classmethod
    def read(cls, folder: Path) -> "Record":
        """Fields that an earlier release did not write keep their defaults."""
        return cls(folder, **{name: each for name, each in read_json(folder, RECORD).items() if name != "format"})

    def write(self, manifest_text: str) -> None:
        saved = {"format": FORMAT, **asdict(self)}
        del saved["folder"]
        files = [(MANIFEST, manifest_text), (RECORD, json.dumps(saved, indent=1))]
        # Whichever write a kill cuts off, the folder resumes: the manifest marks a new scan, and leads an extension.
        for name, text in files if (self.folder / MANIFEST).exists() else reversed(files):
            replace_file(self.folder / name, text.encode())

    def add_outputs(self, calculator: str, columns: Sequence[str], variables: Sequence[Variable]) -> None:
        self.outputs[calculator], self.variables[calculator] = list(columns), list(map(asdict, variables))

    def discovery(self, calculator: str) -> Discovery:
        """The outputs that a calculator had when the scan started."""
        return Discovery(tuple(variables_of(self.outputs[calculator], self.variables_of(calculator))))

    def variables_of(self, calculator: str) -> list[Variable]:
        """Its outputs that are not one real number."""
        return [Variable(it["name"], it["kind"], tuple(it["shape"])) for it in self.variables.get(calculator, ())]

    def add_input(self, name: str, origin: str = "") -> None:
        self.inputs[name] = {"origin": origin, "sha256": digest(self.folder / name)}

    @property
    def origins(self) -> dict[Path, Path]:
        """For each copy, where the user's own file was."""
        return {self.folder.resolve() / name: Path(known["origin"]) for name, known in self.inputs.items()}

    def follow_move(self) -> Callable[[str], str]:
        """Find the user's files again if the project has moved. Returns what gives the new place of any old path.

        A missing file has moved if a folder above the scan or the working directory has it, under the same last names.
        """
        old, new = next(filter(None, map(self._find_move, self.inputs.values())), (None, None))

        def moved(name: str) -> str:
            path = Path(name)
            if old is None or new is None or not path.is_relative_to(old) or path.exists():
                return name
            return str(new / path.relative_to(old))

        for known in self.inputs.values():
            known["origin"] = known["origin"] and moved(known["origin"])
        return moved

    def _find_move(self, known: dict[str, str]) -> tuple[Path, Path] | None:
        origin, scan = Path(known["origin"]), self.folder.resolve()
        if not known["origin"] or origin.exists():
            return None
        for new in (*scan.parents, Path.cwd(), *Path.cwd().parents):
            for old in origin.parents:
                place = new / origin.relative_to(old)
                if os.access(place, os.R_OK) and place.is_file() and digest(place) == known["sha256"]:
                    while old.name == new.name != "":  # it may be a folder further up that has moved
                        old, new = old.parent, new.parent
                    return old, new
        return None

    def refuse_changed_inputs(self, originals: bool) -> None:
        problems = []
        for name, known in self.inputs.items():
            copy, origin = self.folder / name, Path(known["origin"])
            if not copy.is_file() or digest(copy) != known["sha256"]:
                problems.append(f"{copy} is missing or has changed. Restore it, or start a new scan.")
            elif originals and origin.is_file() and physics_digest(origin) != physics_digest(copy):
                hint = "Start a new scan, or add --saved-inputs to go on with the scan's own copy."
                problems.append(f"{origin} has changed. {hint}")
        if problems:
            raise InputError("\n  ".join(["the physics is not what this scan started with", *problems]))
