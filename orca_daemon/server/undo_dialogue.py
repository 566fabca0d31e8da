"""This module undoes and brings back for an editor without our plugin, with standard messages and questions."""

import asyncio
from collections.abc import Coroutine, Sequence

from harness.kernel import Call
from orca_daemon.common.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.methods import review
from orca_daemon.policy.approval import Question
from orca_daemon.protocol import orca
from orca_daemon.server.messages import PlainLspDisplay

_LEAVE, _UNDO, _UNDO_ALL, _ONE_BY_ONE, _OLDER = "Leave", "Undo", "Undo all", "Choose file by file", "Older entries"
_PAGE_ENTRIES = 7  # with two more buttons, every answer is still one digit


class UndoDialogue:
    """This class tells the user what an undo did, and asks what follows from it. Its questions wait in the background,
    since some editors block until a command is answered.
    """

    def __init__(self, host: Host, messages: PlainLspDisplay) -> None:
        self._host = host
        self._messages = messages
        self._asking: asyncio.Task[None] | None = None

    async def undo(self, which: orca.UndoParams) -> orca.UndoResult:
        result = await review.undo(self._host, which)
        self._report(result)
        if result.uncertain:
            self._ask_later(self._offer(which.session_id, result))
        return result

    async def redo(self, session: orca.SessionRef) -> orca.Redone:
        redone = await review.redo(self._host, session)
        self._messages.show("warning" if redone.left else "info", redone.summary)
        return redone

    async def list_undone(self, session: orca.SessionRef) -> orca.UndoneFiles:
        """Asks the user which entry to bring back. Raises `UsageError` if there is none."""
        undone = await review.list_undone(self._host, session)
        if not undone.files:
            raise UsageError("No undo has replaced anything.")
        self._ask_later(self._pick_undone(session.session_id, undone.files))
        return undone

    async def bring_back(self, which: orca.BringBackParams) -> orca.BroughtBack:
        brought = await review.bring_back(self._host, which)
        self._messages.show("info", brought.summary)
        return brought

    def withdraw(self) -> None:
        """Withdraws the open question, if there is one, which leaves all files as they are."""
        if self._asking:
            self._asking.cancel()

    def _report(self, result: orca.UndoResult) -> None:
        self._messages.show("warning" if result.not_undone else "info", " ".join([result.summary, *result.not_undone]))

    def _ask_later(self, asking: Coroutine[None, None, None]) -> None:
        self.withdraw()
        self._asking = asyncio.create_task(asking)
        self._asking.add_done_callback(self._show_failure)

    def _show_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._messages.show("error", str(error))

    async def _offer(self, session_id: str, result: orca.UndoResult) -> None:
        """Offers the uncertain files. The question repeats the summary, which it replaces in a status line."""
        files = result.uncertain
        answers = [_LEAVE, _UNDO_ALL, _ONE_BY_ONE] if len(files) > 1 else [_LEAVE, _UNDO]
        answer = await self._choose(session_id, f"{result.summary} {result.offer}", answers)
        if answer == _ONE_BY_ONE:
            files = await self._pick_files(session_id, files)
        if files and answer not in (_LEAVE, ""):
            ids = [id for each in files for id in each.change_ids]
            self._report(await review.undo(self._host, orca.UndoParams(session_id=session_id, change_ids=ids)))

    async def _pick_files(self, session_id: str, files: Sequence[orca.UncertainFile]) -> list[orca.UncertainFile]:
        """Asks about each file, and returns those to undo. Skipping a question leaves the rest of the files."""
        picked = []
        for file in files:
            if not (answer := await self._choose(session_id, f"Undo the changes to {file.label}?", [_LEAVE, _UNDO])):
                break
            if answer == _UNDO:
                picked.append(file)
        return picked

    async def _pick_undone(self, session_id: str, files: Sequence[orca.UndoneFile]) -> None:
        for start in range(0, len(files), _PAGE_ENTRIES):
            end = start + _PAGE_ENTRIES
            page = {f"{each.label} ({each.undone_id})": each.undone_id for each in files[start:end]}
            answers = [*page, _OLDER] if end < len(files) else [*page]
            answer = await self._choose(session_id, "Which file should be brought back?", answers)
            if answer in page:
                await self.bring_back(orca.BringBackParams(session_id=session_id, undone_id=page[answer]))
            if answer != _OLDER:
                return

    async def _choose(self, session_id: str, title: str, answers: Sequence[str]) -> str:
        """Returns the one of `answers` that the user picks, or "" if they pick none."""
        question = Question(session_id, Call("undo", "undo", {}), title, answers=tuple(answers))
        answer = await self._host.client.approve(question)
        return answer.said if answer.decision == "once" and answer.said in answers else ""
