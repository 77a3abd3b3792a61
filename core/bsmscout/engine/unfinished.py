"""Finished work on points that are not stored yet, in a form that can be saved and taken up again."""

from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from bsmscout.engine.segments import Piece
from bsmscout.plugin import Bools, Ints, Outcome, Status, encode_text
from bsmscout.store.packing import pack, read_state

SAVE_EVERY = 2.0
"""Seconds between two saves. A kill loses at most the work that ended in this time."""


def _part(piece: Piece, chosen: Bools) -> Piece:
    places = {int(old): new for new, old in enumerate(np.flatnonzero(chosen))}

    def cut(outcome: Outcome) -> Outcome:
        tables = {name: getattr(outcome, name) for name in ("rejected", "files", "evidence")}
        moved = {name: {places[row]: it for row, it in each.items() if row in places} for name, each in tables.items()}
        return replace(outcome, values=outcome.values[:, chosen], **moved)  # type: ignore[arg-type]

    return piece if chosen.all() else Piece(piece.ids[chosen], list(map(cut, piece.outcomes)), piece.blamed)


def _worth_keeping(piece: Piece) -> Bools:
    """The rows to save. Failures and rows without any value run again: an outage may have caused them."""
    first = piece.outcomes[0].values
    keep = (~np.isnan(first)).sum(axis=0) >= min(len(first), 1)
    for outcome in piece.outcomes:
        for row, (status, _) in outcome.rejected.items():
            keep[row] = status == Status.UNPHYSICAL
    return keep


class Unfinished:
    """The results that each segment has given for points that are not stored yet."""

    def __init__(self) -> None:
        self._unsaved: deque[tuple[str, Piece]] = deque()
        self._restored: dict[str, list[Piece]] = {}
        self.saved: dict[str, Ints] = {}
        """For each file that the owner has saved, the ids in it."""

    @property
    def changed(self) -> bool:
        return bool(self._unsaved)

    def add(self, segment: str, piece: Piece) -> None:
        self._unsaved.append((segment, piece))

    def offer(self, segment: str, piece: Piece) -> None:
        """Results from elsewhere, which need not be computed."""
        self._restored.setdefault(segment, []).append(piece)

    def restored(self, segment: str, ids: Ints) -> list[Piece]:
        """What was loaded of these points. Each is given once."""
        if not (loaded := self._restored.get(segment)) or not len(ids):
            return []
        found, self._restored[segment] = [], []
        for piece in loaded:
            near = piece.ids[0] <= ids[-1] and piece.ids[-1] >= ids[0]
            wanted = np.isin(piece.ids, ids) if near else np.zeros(len(piece.ids), dtype=bool)
            found += [_part(piece, wanted)] if wanted.any() else []
            self._restored[segment] += [] if wanted.all() else [_part(piece, ~wanted)]
        return found

    def clear(self) -> None:
        self._unsaved, self._restored, self.saved = deque(), {}, {}

    def forget_before(self, lowest: int) -> None:
        """No point with a lower id is open any more."""
        while self._unsaved and self._unsaved[0][1].ids[-1] < lowest:
            self._unsaved.popleft()

    def save_as(self, name: str, open_ids: Ints) -> bytes | None:
        """A file with the new pieces of the open points, if there are any. Needless files leave `saved`."""
        self.saved = {file: ids for file, ids in self.saved.items() if np.isin(ids, open_ids).any()}
        pieces = []
        while self._unsaved:
            segment, piece = self._unsaved.popleft()
            if (chosen := np.isin(piece.ids, open_ids) & _worth_keeping(piece)).any():
                pieces.append((segment, _part(piece, chosen)))
        if not pieces:
            return None
        self.saved[name] = np.concatenate([piece.ids for _, piece in pieces])
        return pack({"pieces": [[each, piece.ids, list(map(_to_state, piece.outcomes))] for each, piece in pieces]})

    def load(self, path: Path) -> None:
        pieces = read_state(path)["pieces"]
        self.saved[path.name] = np.concatenate([ids for _, ids, _ in pieces])
        for segment, ids, outcomes in pieces:
            self.offer(segment, Piece(ids, list(map(_from_state, outcomes))))


def _to_state(outcome: Outcome) -> dict:
    return {
        "values": outcome.values,
        "unphysical": [[row, reason] for row, (_, reason) in outcome.rejected.items()],
        "files": list(outcome.files.items()),
        "evidence": list(outcome.evidence.items()),
        "texts": outcome.texts,
    }


def _from_state(state: dict) -> Outcome:
    for word in state["texts"]:
        encode_text(word)
    rejected = {row: (Status.UNPHYSICAL, reason) for row, reason in state["unphysical"]}
    return Outcome(state["values"], rejected, dict(state["files"]), dict(state["evidence"]), state["texts"])
