"""The files that a command depends on besides those that the scan copies, as far as its words and scripts name them."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bsmscout_plugins.calculators.command.arguments import SCRIPTS
from bsmscout_plugins.calculators.programs import is_program
from bsmscout_plugins.calculators.python.loading import neighbours

_MAX_FILES, _MAX_SCRIPT_BYTES = 1000, 2**20
_SYSTEM = ("/bin/", "/sbin/", "/usr/bin/", "/usr/lib", "/usr/share/", "/lib", "/etc/", "/dev/", "/proc/", "/sys/")
_NAME = re.compile(r"[\w.+~/-]+")
_QUOTED = re.compile(r"""["'](?:[^"'\n]*[$)}]\w*/)?([\w.+/ -]+)["']""")
_DOCSTRING = re.compile(r'^[ \t]*""".*?"""', re.DOTALL | re.MULTILINE)
_SUBSHELL = re.compile(r"\$\(dirname [^)]*\)")
_NOT_READ = re.compile(
    r"""(?:^|\s)\#.*  # a comment
    | .*\bopen\(.*["'][wax][bt+]?["'].*  # a line that opens a file to write it
    | (?:\s|\d|&)>>?[ ]*[^\s(;|&]+(?![^\s;|&])  # a redirection""",
    re.VERBOSE,
)


def dependencies(given: Sequence[Path], unwatched: Collection[Path], began: int) -> Iterator[Path]:
    """`given` and the files that the scripts among them name, directly or through other scripts.

    A file that was written since `began`, a time in nanoseconds, is the program's output, unless it is a compiled
    program itself. So draw from this only when the program has run.
    """
    files = [path for path in dict.fromkeys(given) if _counts(path)]
    for path in files:
        with suppress(OSError), path.open("rb") as file:  # another point may have just removed it
            start = file.read(_MAX_SCRIPT_BYTES)
            if len(files) < _MAX_FILES and (start.startswith(b"#!") or path.suffix.lower() in SCRIPTS):
                found = [*neighbours(path), *_named(start.decode(errors="replace"), path.parent)]
                files += [each for each in dict.fromkeys(found) if each not in files]
            if path not in unwatched and (path.stat().st_mtime_ns < began or (is_program(path) and b"\0" in start)):
                yield path


def _counts(path: Path) -> bool:
    readable = os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113  it never raises
    return readable and path.suffix != ".log" and not str(path).startswith(_SYSTEM)


def _named(text: str, home: Path) -> Iterator[Path]:
    """A name counts as it stands, beside the script, or in a folder there that is named too."""
    lines = _SUBSHELL.sub("$HERE", _DOCSTRING.sub("", text)).splitlines()
    text = "\n".join(_NOT_READ.sub(" ", line[:500]) for line in lines)
    words = dict.fromkeys([*_NAME.findall(re.sub(r"\$\w+", " ", text)), *_QUOTED.findall(text)])
    names = [name for word in words if (name := word.strip("/")).strip(".")]
    folders = [home, *(home / name for name in names if os.path.isdir(home / name))]  # noqa: PTH112
    absolute = (os.path.expanduser(word) for word in words if word[0] in "/~")  # noqa: PTH111
    places = [*absolute, *(folder / name for folder in folders for name in names)]
    return filter(_counts, (Path(os.path.normpath(place)) for place in places))
