"""This module makes sure that a command finds the text that the model would read, or else that the model is told which
files differ.
"""

import itertools
import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from harness.kernel import Call, Event, Extension, NoticeEvent, ToolContext, ToolResult
from harness.tools.base import TypedTool, only_reads
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.files.files import Files
from harness.workspace.files.history import TextVersion
from harness.workspace.text import diff
from orca_daemon.common.showing import visible

_MAX_FILES = 5
_REFUSAL = re.compile(r"would be overwritten|does not apply|hunks? FAILED|CONFLICT \(")
"""This matches what git and patch say when they cannot bring a change back into a file."""


class _Before(NamedTuple):
    notes: list[str]
    latest: dict[str, TextVersion]
    """This has the last version in each file's history as the call began."""


class SaveBeforeCommands(Extension):
    """This extension saves the buffers that a call needs on disk before it runs code, if `enabled` is true.

    The call's result names the files that stayed unsaved, and says where the user is in the middle of typing.
    """

    def __init__(self, workspace: Workspace, enabled: bool, emit: Callable[[Event], object]) -> None:
        self._files = workspace.files
        self._enabled = enabled
        self._emit = emit
        self._last_notes: list[str] = []

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        tool = context.tool
        if tool is None or only_reads(tool, call.arguments) or (isinstance(tool, TypedTool) and not tool.runs_code):
            return
        behind = await save_edits(self._files, self._enabled)
        await self._files.merges.expected_saves()  # one that is under way would land on top of the command's change
        latest = {path: versions[-1] for path, versions in self._files.history.items()}
        context.run.state[self, call.id] = _Before(list(self._notes(behind)), latest)

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        match context.run.state.pop((self, call.id), None):
            case _Before(notes, latest):
                told = notes if result.is_error else [each for each in notes if each not in self._last_notes]
                self._last_notes = notes
            case _:
                return result
        if raced := self._saved_during(call, latest):
            named = paths.named(self._files.root, raced)
            told = [*told, f"The user saved {named} while this ran. If it was to change that, check whether it has."]
        saved_over = self._saved_over(context.session_id) if _REFUSAL.search(result.text) else []
        if refused := [path for path in saved_over if self._files.label(path) in result.text]:
            said = (
                f"The editor saved {paths.named(self._files.root, refused)} after a command had changed it, "
                "so a stash or a patch may no longer apply. Nothing is lost: what was not applied is still "
                "where it was."
            )
            self._emit(NoticeEvent("warning", visible(said)))
            told = [*told, f"{said} Do not discard the user's text to get past that."]
        return replace(result, text="\n".join([result.text, *(f"[{each}]" for each in told)])) if told else result

    def _notes(self, behind: list[str]) -> Iterator[str]:
        files, root = self._files, self._files.root
        if behind:
            named = paths.named(root, behind)
            yield f"The disk is behind: your edits to {named} are unsaved in the editor, so this did not see them."
        if unsaved := [path for path in files.unsaved() if paths.is_within(root, path) and path not in behind]:
            yield f"This saw {paths.named(root, unsaved)} without the user's unsaved typing, which read_file shows."
        ours = (path for path, versions in files.history.items() if versions[-1].source == "saved for a command")
        lines = ((path, _line_of_typing(files.history.of(path))) for path in files.among_open(ours))
        places = [f"{files.label(path)}:{line}" for path, line in lines if line]
        if places:
            where = ", ".join(places[:_MAX_FILES])
            yield f"The user is in the middle of typing at {where}. Leave errors there to them."

    def _saved_during(self, call: Call, latest: Mapping[str, TextVersion]) -> list[str]:
        """Returns the files that the call names, that were saved after their `latest` versions, and that it was not
        seen to change. A save that lands just after a command's write leaves no trace of that write.
        """
        found = []
        for path, versions in self._files.history.items():
            since = itertools.takewhile(partial(operator.is_not, latest.get(path)), reversed(versions))
            sources = {each.source for each in since}
            if "saved" in sources and "command" not in sources and os.path.basename(path) in str(call.arguments):
                found.append(path)
        return found

    def _saved_over(self, session_id: str) -> list[str]:
        """Returns the files that have been saved since one of the session's commands last changed them."""
        found = []
        for path, versions in self._files.history.items():
            last = max((index for index, each in enumerate(versions) if each.session_id == session_id), default=None)
            if last is not None and any(
                each.source == "saved" and each.text != versions[last].text for each in versions[last:]
            ):
                found.append(path)
        return found


async def save_edits(files: Files, may_save: bool) -> list[str]:
    """Saves the buffers that a command needs on disk, if `may_save` is true. Returns the files with an edit of the
    agent's that is still not on disk.
    """
    for path in files.among_open(files.history.due_for_save()) if may_save else ():
        if not path.startswith(paths.UNTITLED):
            await files.merges.before_save(path)
            await files.save(path)
    return [
        path for path in files.among_open(files.history.with_unsaved_edits()) if not path.startswith(paths.UNTITLED)
    ]


def _line_of_typing(versions: list[TextVersion]) -> int:
    """Returns the number of the line at which the user's latest typing in the history ends, or 0 if there is none."""
    texts = [each for each in versions if each.source != "command"]
    for before, after in zip(reversed(texts[:-1]), reversed(texts), strict=False):
        if after.source in ("typed", "saved") and after.text != before.text:
            start = diff.common_prefix(before.text, after.text)
            end = len(after.text) - diff.common_suffix(before.text, after.text, start)
            return after.text.count("\n", 0, max(start, end - 1)) + 1
    return 0
