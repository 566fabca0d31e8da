"""This module tells the model which of its changes the user has undone, so that it can tell a rejection from
an edit.
"""

import asyncio
import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from harness.kernel import Extension, Message, Run, UserMessage
from harness.workspace import Workspace
from harness.workspace.changes.journal import Journal
from harness.workspace.changes.records import Reversal
from harness.workspace.text import diff
from orca_daemon.common.notices import has_extra, notice

_UNDONE = "[The user has rejected these changes of yours, and undone them. Do not make them again unless asked:]"
_REDONE = "[The user has brought back changes of yours that they had undone, so those are wanted after all.]"
_EFFECTS = {"create": "is deleted again", "delete": "is back", "move": "is moved back"}
_MAX_CHARS = 6000
_MAX_FILES = 50


class Rejections(Extension):
    """This extension compares the undos in `journal` with those that the transcript has told of. So it is right after a
    restart, a redo or a rewind too. `told` gets the path, the old text and the new text of each undo that it shows.
    """

    reaches_subagents = False

    def __init__(self, workspace: Workspace, journal: Journal, told: Callable[[str, str, str], None]) -> None:
        self._workspace = workspace
        self._journal = journal
        self._told = told

    async def before_turn(self, run: Run) -> None:
        if self not in run.state:
            run.state[self] = _last_told(run.transcript.selected(has_extra))
        known, undos = cast("_Told", run.state[self]), self._journal.undos()
        if not undos and not known.seen:
            return
        new = [number for number in undos if number not in known.seen]
        rejected = await asyncio.to_thread(list, self._rejected(new, list(run.transcript.messages))) if new else []
        parts = [_REDONE] if known.shown - {*undos} else []
        parts += [_UNDONE, *self._rows([each for _, each in rejected])] if rejected else []
        now = run.state[self] = _Told({*undos}, (known.shown & {*undos}) | {number for number, _ in rejected})
        if parts:
            message = notice("\n".join(parts), self._workspace.secrets)
            run.append(replace(message, extra={"undos": sorted(now.seen), "rejected": sorted(now.shown)}))

    def _rejected(self, undos: Sequence[int], messages: Sequence[Message]) -> Iterator[tuple[int, Reversal]]:
        """Yields what the undos did to the work in `messages`. The model knows nothing of what a rewind has dropped."""
        prompts = {each.prompt_id for each in messages if isinstance(each, UserMessage)}
        for number in undos:
            for reversal in self._journal.reversals(number).values():
                authors = (reversal.record.authors[id] for id in _undone_ids(reversal))
                if any(each.prompt_id in prompts and not each.is_uncertain for each in authors):
                    yield number, reversal

    def _rows(self, reversals: Sequence[Reversal]) -> Iterator[str]:
        room = _MAX_CHARS
        for record, step, _, text, _ in reversals[:_MAX_FILES]:
            label = self._workspace.files.label(record.path)
            if step:
                yield f"{label} {_EFFECTS.get(step.kind, 'is as it was')}."
                continue
            is_hidden = room <= 0 or self._workspace.conceals(record.path)
            change = "" if is_hidden else diff.unified(record.text, text, 1)
            if change and (room := room - len(change)) > 0:
                self._told(record.path, record.text, text)
                yield f"{label}\n{change}"
            else:
                yield label
        if len(reversals) > _MAX_FILES:
            yield f"[and {len(reversals) - _MAX_FILES:,} more]"


class _Told(NamedTuple):
    seen: set[int]
    """These are the numbers of the undos that have been looked at."""
    shown: set[int]
    """These are the numbers of those that the model was told of."""


def _last_told(messages: Sequence[Message]) -> _Told:
    for message in reversed(messages):
        match message:
            case UserMessage(extra={"undos": [*seen], "rejected": [*shown]}):
                return _Told({*seen}, {*shown})
    return _Told(set(), set())


def _undone_ids(reversal: Reversal) -> list[int]:
    if reversal.undone or reversal.replaced:
        return [reversal.undone.id] if reversal.undone else []
    if reversal.record.is_coarse:
        return [reversal.record.coarse_id]
    splices = diff.hunks(reversal.record.text, reversal.text)
    ends = [each.end for each in splices]
    found = ((piece, bisect.bisect_left(ends, piece.start)) for piece in reversal.record.pieces)
    return [piece.hunk.id for piece, at in found if at < len(splices) and splices[at].start <= piece.end]
