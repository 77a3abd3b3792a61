"""Running a user's script as it was when the scan began."""

import filecmp
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.python.loading import neighbours


class Script:
    """A script runs where the user keeps it, so that it finds the files beside it. After an edit, a copy runs."""

    def __init__(self, path: Path, context: CalculatorContext) -> None:
        """`path` may be the scan's copy."""
        self.own = context.origins.get(path, path)
        names = [file.relative_to(path.parent) for file in (path, *neighbours(path))]
        self.files = [self.own.parent / name for name in names]
        """The user's own script, and the modules that it imports."""
        self.stamps = self._stamps()
        self.copy = Path(tempfile.mkdtemp(dir=context.scratch), path.name)
        for name in names:
            (self.copy.parent / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path.parent / name, self.copy.parent / name)
        self.edited = False
        if any(filecmp.cmpfiles(self.own.parent, self.copy.parent, names, shallow=False)[1:]):
            self._turn_to_copy()

    def _stamps(self) -> list[int | None]:
        return [file.stat().st_mtime_ns if file.exists() else None for file in self.files]

    def _turn_to_copy(self) -> None:
        """Run the copy from now on. Links let it find the files that lie beside the original."""
        self.edited = True
        for folder in {file.parent for file in self.files}:
            for entry in folder.glob("*"):
                with suppress(FileExistsError):
                    if entry.name != "__pycache__":
                        (self.copy.parent / entry.relative_to(self.own.parent)).symlink_to(entry)

    def fill(self, point: object) -> str:
        if not self.edited and self._stamps() != self.stamps:
            self._turn_to_copy()
        return str(self.copy if self.edited else self.own)
