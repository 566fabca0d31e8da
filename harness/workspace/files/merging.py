"""This module brings what the agent has changed on disk into the editor's buffers, without losing unsaved text."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Literal, NamedTuple

from harness.kernel import ToolError
from harness.workspace.files import content
from harness.workspace.files.editor import Editor, MergingEditor, PolledEditor
from harness.workspace.files.history import BufferHistory
from harness.workspace.processes.tasks import threaded_if_large, uninterrupted
from harness.workspace.signals import Signal
from harness.workspace.text import diff, matching
from harness.workspace.text.merge import Merged, base_with_held, merged
from harness.workspace.text.strings import Splice

_MAX_REFINED_HUNKS = 1000
_RETRY_SECONDS = 0.25
_RELOAD_SECONDS = 2.0

_Attempt = Literal["done", "overtaken", "refused", "reloading"]
"""An attempt to merge is `overtaken` by a keystroke, `refused` by the editor, or left to an editor that is `reloading`
the buffer by itself.
"""


class BufferMerges:
    """This class merges files into their buffers. A merge that cannot be made at once waits, and never gives up.

    `holding` locks a file for as long as one attempt takes.
    """

    def __init__(
        self, editor: Editor | None, history: BufferHistory, holding: Callable[[str], AbstractAsyncContextManager[None]]
    ) -> None:
        self.overlapped: Signal[[str]] = Signal()
        """This signal sends the path of a file whose change overlaps typing, if nobody has asked to be told of that."""
        self.caught_up: Signal[[str]] = Signal()
        """This signal sends the path of a file whose merge has had to wait, and is now made."""
        self._editor = editor
        self._merging = editor if isinstance(editor, MergingEditor) else None
        self._polled = editor if isinstance(editor, PolledEditor) else None
        self._history = history
        self._holding = holding
        self._waiting: dict[str, _Waiting] = {}
        self._saving: dict[str, _ExpectedSave] = {}
        """The editor has announced a save of these files, and has not reported it yet."""
        if self._merging:
            self._merging.changed.connect(self._wake)
            self._merging.changed.connect(self._end_wait_for_save)
            self._merging.saved.connect(self._saved)

    def is_due(self, path: str) -> bool:
        """Returns whether the file has a change of the agent's that its buffer lacks.

        The buffer may also have lost one: over a slow link, we hear late that it has loaded an earlier state. Or it
        has loaded the middle of a command that has changed nothing in the end, such as a stash with its pop.
        """
        if path in self._waiting:
            return True
        is_known = self._history.is_as_command_left_it(path) or self._history.is_as_last_saved(path)
        return bool(self._editor and is_known and self._editor.disk_changed(path))

    def is_behind(self, path: str) -> bool:
        """Returns whether the file's unsaved buffer lacks a change only because its merge waits for a pause."""
        return path in self._waiting and bool(self._editor and (buffer := self._editor.buffer(path)) and buffer.unsaved)

    async def take_in(self, path: str, on_overlap: Callable[[], object] | None = None) -> None:
        """Merges the file into its buffer if it is open, now or else as soon as that can be done.

        The caller must be holding the file. Where the change overlaps unsaved typing, the typing stays, and
        `on_overlap` is called.
        """
        if waiting := self._waiting.get(path):
            on_overlap = waiting.on_overlap = on_overlap or waiting.on_overlap
        if await self._attempt(path, on_overlap) != "done":
            self._wait(path, on_overlap)
        self._wake(path)

    async def before_save(self, path: str) -> None:
        """Has a waiting merge tried once more, while the editor holds back a save."""
        if earlier := self._saving.pop(path, None):
            earlier.ended.set()
        if self.is_due(path):
            waiting = self._wait(path, None)
            waiting.tried.clear()
            waiting.changed.set()
            await waiting.tried.wait()

    def expect_save(self, path: str) -> None:
        """Notes that the editor is about to save the file. Over a slow link, we hear of the save itself much later."""
        if self._editor and (buffer := self._editor.buffer(path)) and buffer.unsaved:
            self._saving.setdefault(path, _ExpectedSave())

    async def expected_saves(self) -> None:
        """Waits for the reports of the saves that are expected now. The editor may have refused one, so not
        for long.
        """
        expected = dict(self._saving)
        with suppress(TimeoutError):
            async with asyncio.timeout(_RELOAD_SECONDS):
                for save in expected.values():
                    await save.ended.wait()
        self._saving = {path: each for path, each in self._saving.items() if expected.get(path) is not each}

    async def finished(self, path: str) -> None:
        """Waits until no merge of the file is waiting. An editor can miss a change on disk, so a buffer that it does
        not reload soon gets the change as an edit.
        """
        if self.is_due(path):
            self._wait(path, None)
        while waiting := self._waiting.get(path):
            await self.expected_saves()
            await asyncio.wait([waiting.task], timeout=_RELOAD_SECONDS)
            waiting.expects_reload = False
            waiting.changed.set()

    async def close(self) -> None:
        tasks = [each.task for each in self._waiting.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _wait(self, path: str, on_overlap: Callable[[], object] | None) -> "_Waiting":
        if path not in self._waiting:
            waiting = self._waiting[path] = _Waiting(on_overlap)
            waiting.task = asyncio.create_task(self._keep_trying(path, waiting))
        return self._waiting[path]

    def _saved(self, path: str, before: bytes | None, after: bytes) -> None:
        if save := self._saving.get(path):
            save.is_seen = True
            self._end_wait_for_save(path)

    def _end_wait_for_save(self, path: str) -> None:
        """The file can show a save before we have heard of all the keys in it, so the wait lasts until its report."""
        if (save := self._saving.get(path)) and save.is_seen and not (self._merging and self._merging.is_saving(path)):
            self._saving.pop(path).ended.set()

    def _wake(self, path: str) -> None:
        if waiting := self._waiting.get(path):
            waiting.changed.set()

    async def _keep_trying(self, path: str, waiting: "_Waiting") -> None:
        try:
            while True:
                waiting.changed.clear()
                result: _Attempt = "refused"
                with suppress(ToolError):
                    async with self._holding(path):
                        if (result := await uninterrupted(self._attempt(path, waiting.on_overlap))) == "done":
                            return
                waiting.tried.set()
                with suppress(TimeoutError):  # right after a keystroke is the best time for the next try
                    await asyncio.wait_for(waiting.changed.wait(), None if result == "reloading" else _RETRY_SECONDS)
                await asyncio.sleep(0.01)  # whoever waits for the file gets a turn
        finally:
            del self._waiting[path]
            waiting.tried.set()
            self.caught_up.send(path)

    async def _attempt(self, path: str, on_overlap: Callable[[], object] | None) -> _Attempt:
        editor, merging = self._editor, self._merging
        if self._polled:
            await self._polled.refresh(path)
        if not (editor and merging and editor.can_edit(path) and (buffer := editor.buffer(path))):
            return "done"
        if (now := content.read(path)) is None or (on_disk := _plain_text(now)) is None:
            return "done"
        if (last_taken := merging.base(path)) is None or not editor.disk_changed(path):
            return "done"
        if (save := self._saving.get(path)) and save.is_seen:
            return "overtaken"  # the file may have keys that we have yet to hear of
        wanted = matching.overwritten(last_taken, on_disk)
        expects_reload = path not in self._waiting or self._waiting[path].expects_reload
        if (
            expects_reload
            and not buffer.unsaved
            and (merging.reloads(path) or (editor.can_save(path) and wanted != on_disk))
        ):
            return "reloading"  # the user may type before the editor has reloaded it
        splices, (text, accepted), is_overlap_new = await self._plan(path, last_taken, buffer.text, wanted)
        if editor.buffer(path) is not buffer:
            return "overtaken"

        def landed() -> None:
            if merging.base(path) == buffer.text != last_taken and not editor.disk_changed(path):
                self._history.note_merge(path, text, buffer.text, None)  # a save has overwritten the change meanwhile
            else:
                merging.merged(path, now.data, wanted)
                is_reloaded = (shown := editor.buffer(path)) is not None and shown.text == wanted != text
                self._history.note_merge(path, wanted if is_reloaded else text, wanted, accepted)

        try:
            with self._history.merging(path):
                if not splices:
                    landed()
                elif not await editor.apply(path, buffer, splices, landed):
                    return "overtaken" if editor.buffer(path) is not buffer else "refused"
        except ToolError:
            return "refused"
        if is_overlap_new:
            (on_overlap or partial(self.overlapped.send, path))()
        if not buffer.unsaved and editor.can_save(path) and (loaded := editor.buffer(path)) and loaded.text == on_disk:
            await editor.save(path, loaded)  # or the editor would show it as unsaved
        return "done"

    async def _plan(self, path: str, last_taken: str, typed: str, wanted: str) -> "_Plan":
        """Works out how `wanted`, the text on disk, goes into `typed`, a buffer that is built on `last_taken`."""
        if self._history.of(path):
            self._history.note_buffer(path)
        taken = self._history.accepted(path)
        base = last_taken if taken is None else matching.overwritten(last_taken, taken)
        if held_lines := self._history.held_lines(path):
            reloaded, held = (matching.overwritten(typed, each) for each in held_lines)
            base = base_with_held(base, wanted, reloaded, held)
        merge = partial(_merge_edits, base, typed, wanted, self._history.is_returning(path, wanted))
        splices, result = await threaded_if_large(len(base), merge)
        if result.accepted is None or taken is None:
            return _Plan(splices, result, result.accepted is not None)
        again = await threaded_if_large(len(base), partial(merged, last_taken, typed, wanted))
        return _Plan(splices, result, again.accepted is not None)


class _Plan(NamedTuple):
    splices: list[Splice]
    merge: Merged
    is_overlap_new: bool
    """This is true if the change overlaps typing, and not just where an earlier merge has left something out."""


class _ExpectedSave:
    def __init__(self) -> None:
        self.is_seen = False
        self.ended = asyncio.Event()


class _Waiting:
    task: asyncio.Task[None]

    def __init__(self, on_overlap: Callable[[], object] | None) -> None:
        self.on_overlap = on_overlap
        self.changed = asyncio.Event()
        self.tried = asyncio.Event()
        self.expects_reload = True


def _plain_text(found: content.Content) -> str | None:
    """Returns the content as text if it is UTF-8, which an editor shows exactly as we read it, and otherwise None."""
    with suppress(UnicodeError):
        if not found.is_link and b"\0" not in found.data:
            return found.data.decode("utf-8-sig")
    return None


def _merge_edits(base: str, typed: str, wanted: str, is_older: bool) -> tuple[list[Splice], Merged]:
    """Returns the splices that merge `wanted` into `typed`, and the merge. Text that `is_older` than the typing goes
    before it.

    The splices are made small, which keeps the cursor in its place, unless there are very many: an editor is slow to
    apply thousands.
    """
    result = merged(base, typed, wanted, theirs_first=is_older)
    splices = diff.hunks(typed, result.text)
    return diff.refined(typed, splices) if len(splices) <= _MAX_REFINED_HUNKS else splices, result
