"""The finished part of the batch under evaluation, in a form that can be saved and taken up again."""

from pathlib import Path

from bsmscout.plugin import Outcome, Status
from bsmscout.store.packing import pack, read_state
from bsmscout.workers.dispatch import Piece

SAVE_EVERY = 2.0
"""Seconds: the most finished work that a kill should lose."""


class Memo:
    def __init__(self) -> None:
        self._pieces: dict[str, list[Piece]] = {}
        self._unsaved: list[tuple[str, Piece]] = []
        self.saved: list[str] = []
        """The names under which its owner has saved the earlier pieces."""

    @property
    def changed(self) -> bool:
        return bool(self._unsaved)

    def pieces(self, stage: str) -> list[Piece]:
        return self._pieces.setdefault(stage, [])

    def rows_done(self, stage: str) -> int:
        return sum(piece.stop - piece.start for piece in self._pieces.get(stage, ()))

    def add(self, stage: str, piece: Piece) -> None:
        self.pieces(stage).append(piece)
        self._unsaved.append((stage, piece))

    def clear(self) -> None:
        self._pieces, self._unsaved, self.saved = {}, [], []

    def distrust_failures(self) -> None:
        """Keep recent failures, and all that followed from them, unsaved: a signal may have hit their programs too."""
        stages = list(self._pieces)  # in the order that they ran
        doubtful = [
            (stages.index(stage), id(piece))
            for stage, piece in self._unsaved
            if any(status == Status.FAILED for status, _ in piece.outcome.rejected.values())
        ]
        if doubtful:
            first = min(doubtful)[0]
            places = ((stages.index(stage), stage, piece) for stage, piece in self._unsaved)
            self._unsaved = [(stage, p) for at, stage, p in places if at <= first and (at, id(p)) not in doubtful]

    def save_as(self, name: str) -> bytes:
        """The content of a file with the pieces that are not saved yet."""
        pieces = [
            {
                "stage": stage,
                "start": piece.start,
                "values": piece.outcome.values,
                "rejected": [[row, int(status), reason] for row, (status, reason) in piece.outcome.rejected.items()],
                "files": list(piece.outcome.files.items()),
                "evidence": list(piece.outcome.evidence.items()),
            }
            for stage, piece in self._unsaved
        ]
        self.saved.append(name)
        self._unsaved = []
        return pack({"pieces": pieces})

    def load(self, path: Path) -> None:
        self.saved.append(path.name)
        for saved in read_state(path)["pieces"]:
            rejected = {row: (Status(status), reason) for row, status, reason in saved["rejected"]}
            outcome = Outcome(saved["values"], rejected, dict(saved["files"]), dict(saved["evidence"]))
            self.pieces(saved["stage"]).append(Piece(saved["start"], outcome))
