"""Remembers what the user typed, once it has been saved under a run, so that a command cannot wipe it unnoticed."""

from collections import defaultdict

from harness.workspace.changes import hunks
from harness.workspace.changes.hunks import Piece, Pieces
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.text import diff
from harness.workspace.text.strings import Splice, spliced

_MAX_STATES = 8

_State = tuple[str, Pieces]


class SavedTyping:
    """It follows the typing in the way that the journal follows the agent's hunks."""

    def __init__(self, writer: ChangeWriter) -> None:
        self._writer = writer
        self._typing: defaultdict[str, list[_State]] = defaultdict(list)
        """By path, the text as last saved with the typing in it. Before that come those that a program replaced."""
        self.saved_by_user: set[str] = set()
        """The files in which the user or auto-save has saved typing, and so would again."""

    def saved(self, path: str, old: bytes | None, new: bytes, *, is_wanted: bool) -> None:
        """Hears that the editor has saved `new` over `old`. The difference is typing, but for the agent's edits."""
        journal, ids = self._writer.journal, self._writer.unsaved_ids.pop(path, None)
        if not is_wanted or old is None:
            return
        before, text = (each.decode("utf-8-sig", "surrogateescape") for each in (old, new))
        own = text
        if ids and journal.knows(path):
            own = spliced(text, hunks.undone(journal.matched(journal.at(path), text).pieces, text, ids)[1])
        if own != before:
            self.saved_by_user |= {path} - self._writer.files.saving
            states = self._typing[path]
            known, pieces = states[-1] if states else (before, ())
            pieces = hunks.recorded(_at((known, pieces), before), before, diff.hunks(before, own), 0)
            kept = states[:-1] if known == before else states[1 - _MAX_STATES :]
            self._typing[path] = [*kept, (text, hunks.caught_up(pieces, own, text))]

    def restored(self, path: str, old: str, new: str, *, was_saved_over: bool = False) -> str:
        """`new`, with the typing that was in `old` and that has been taken back or deleted since.

        With `was_saved_over`, the editor has saved more typing on top of `new`.
        """
        states = self._typing.get(path, [])[0 if was_saved_over else -1 :]
        return spliced(new, max((_removed(each, old, new) for each in reversed(states)), key=len, default=[]))

    def forget(self) -> None:
        self._typing.clear()
        self.saved_by_user.clear()


def _removed(state: _State, old: str, new: str) -> list[Splice]:
    """The splices of `new` that bring typing back."""
    pieces = tuple(piece for piece in _at(state, old) if piece.is_intact(old))
    return [
        Splice(piece.start, piece.end, piece.hunk.new)
        for piece in hunks.caught_up(pieces, old, new)
        if _is_taken_back(piece, new)
    ]


def _is_taken_back(piece: Piece, text: str) -> bool:
    """Whether it is gone, or as it was at an earlier save."""
    content, hunk = text[piece.start : piece.end], piece.hunk
    is_gone = content in ("", hunks.original((piece,), text, {hunk.id, *hunk.buried}))
    return is_gone or hunks.peeled_to(hunk, content) is not None


def _at(state: _State, text: str) -> Pieces:
    known, pieces = state
    return pieces if known == text else hunks.caught_up(pieces, known, text)
