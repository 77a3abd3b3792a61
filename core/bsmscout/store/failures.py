"""Keeping the input and the error text of the first few failures of each kind."""

import json
import re
import zlib
from collections.abc import Mapping
from pathlib import PurePath

from bsmscout.status import kind_of
from bsmscout.store.commits import Commits, Content

EACH = 3
MAX_KINDS = 50
MAX_BYTES = 1_000_000


class Failures:
    """The folder `failures/`, with the first few points of each kind of failure."""

    def __init__(self, commits: Commits) -> None:
        self.commits = commits
        self.kept: dict[str, int] = {}

    def wants(self, reason: str) -> bool:
        return self.kept.get(kind_of(reason), 0 if len(self.kept) < MAX_KINDS else EACH) < EACH

    def keep(self, reason: str, point: object, inputs: Mapping[str, float], evidence: Mapping[str, bytes]) -> None:
        if not self.wants(reason):
            return
        kind = kind_of(reason)
        self.kept[kind] = self.kept.get(kind, 0) + 1
        words = "-".join(re.findall(r"[A-Za-z0-9]+", kind))[:60]
        folder = f"failures/{words}-{zlib.crc32(kind.encode(errors='replace')):08x}/{point}"
        files = {PurePath(name).name: content[-MAX_BYTES:] for name, content in evidence.items()}
        files["reason.txt"] = f"{reason}\n".encode(errors="replace")
        if inputs:
            files["point.json"] = json.dumps(inputs, indent=1).encode()
        placed: dict[str, Content] = {f"{folder}/{name}": content for name, content in files.items()}
        self.commits.put(placed, durable=False)
