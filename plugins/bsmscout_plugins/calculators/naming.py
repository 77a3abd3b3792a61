"""The files that the words of a script may name."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

SYSTEM = (
    *("/bin/", "/sbin/", "/lib/", "/lib64/", "/usr/bin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/usr/share/"),
    *("/etc/", "/dev/", "/proc/", "/sys/", "/run/", "/var/run/"),
)


def is_users(path: Path) -> bool:
    """Whether it is a readable file that is neither a log nor the system's."""
    readable = os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113  it never raises
    return readable and path.suffix != ".log" and not str(path).startswith(SYSTEM)


def files_named(words: Collection[str], homes: Iterable[Path]) -> Iterator[Path]:
    """A name counts as it stands, in one of these folders, or in a folder there that is named too."""
    names = [name for word in words if (name := word.strip("/")).strip(".")]
    folders = [home / name for home in homes for name in ("", *names) if os.path.isdir(home / name)]  # noqa: PTH112
    absolute = (Path(os.path.expanduser(word)) for word in words if word.startswith(("/", "~")))  # noqa: PTH111
    places = [*absolute, *(folder / name for folder in folders for name in names)]
    return filter(is_users, (Path(os.path.normpath(place)) for place in places))
