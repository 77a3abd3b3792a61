"""The files that a command depends on besides those that the scan copies, as far as its words and scripts name them."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bsmscout_plugins.calculators.command.arguments import SCRIPTS
from bsmscout_plugins.calculators.naming import files_named, is_users
from bsmscout_plugins.calculators.programs import is_program
from bsmscout_plugins.calculators.python.loading import neighbours

_MAX_FILES, _MAX_SCRIPT_BYTES = 1000, 2**20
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
    files = [path for path in dict.fromkeys(given) if is_users(path)]
    for path in files:
        with suppress(OSError), path.open("rb") as file:  # another point may have just removed it
            start = file.read(_MAX_SCRIPT_BYTES)
            if len(files) < _MAX_FILES and (start.startswith(b"#!") or path.suffix.lower() in SCRIPTS):
                found = [*neighbours(path), *files_named(_words(start.decode(errors="replace")), [path.parent])]
                files += [each for each in dict.fromkeys(found) if each not in files]
            if path not in unwatched and (path.stat().st_mtime_ns < began or (is_program(path) and b"\0" in start)):
                yield path


def _words(text: str) -> list[str]:
    lines = _SUBSHELL.sub("$HERE", _DOCSTRING.sub("", text)).splitlines()
    text = "\n".join(_NOT_READ.sub(" ", line[:500]) for line in lines)
    return list(dict.fromkeys([*_NAME.findall(re.sub(r"\$\w+", " ", text)), *_QUOTED.findall(text)]))
