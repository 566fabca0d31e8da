"""This module carries out the commands of code actions and code lenses."""

import asyncio
from collections.abc import Coroutine

from harness.workspace.text.strings import Splice
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods import comment_commands, comments, review
from orca_daemon.methods.table import parse
from orca_daemon.policy.approval import Answer
from orca_daemon.protocol import lsp, orca
from orca_daemon.protocol.comments import AddCommentParams, RemoveCommentsParams, SendCommentsParams
from orca_daemon.server.approvals import Approvals
from orca_daemon.server.messages import PlainLspDisplay
from orca_daemon.server.undo_dialogue import UndoDialogue
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.session.running import code_review
from orca_daemon.wire import uris

_PATIENCE_SECONDS = 1.0
_AFTER_REPLY_SECONDS = 0.15
_TASKS = {
    "orca.ask": "",
    "orca.fix": "Fix the problem in the selected code.",
    "orca.explain": "Explain the selected code, or the function that it is in. Change nothing.",
    "orca.addTests": "Add tests for the selected code, or the function that it is in, in this project's own way.",
    "orca.doComment": "Do what the selected comment says.",
}
_ON_COMMENTS = "orca.comment", "orca.sendComments", "orca.dismiss"
_REVIEWS = "orca.keep", "orca.undo", "orca.redo", "orca.undone", "orca.bringBack"


class ActionCommands:
    def __init__(self, host: Host, messages: PlainLspDisplay, approvals: Approvals) -> None:
        self._approvals = approvals
        self._host = host
        self._messages = messages
        self._undos = UndoDialogue(host, messages)
        self._late: set[asyncio.Task[object]] = set()

    async def execute(self, params: lsp.ExecuteCommandParams) -> object:
        argument = params.arguments[0] if params.arguments else {}
        if params.command in _TASKS:
            given = {"text": argument} if isinstance(argument, str) else argument
            return self._start(_TASKS[params.command], parse(orca.CommandArgument, given))
        if params.command in _REVIEWS:
            return await self._promptly(self._review(params.command, argument))
        if params.command in _ON_COMMENTS:
            return await self._promptly(self._on_comments(params.command, argument))
        if params.command == "orca.codeReview":
            base = argument if isinstance(argument, str) else ""
            return self._start("", orca.CommandArgument(text=f"/{code_review.COMMAND} {base}"))
        if params.command == "orca.commitMessage":
            return await self._promptly(self._draft_commit_message(parse(lsp.DocumentId, argument).uri), 0)
        if params.command == "orca.open":
            self._messages.open_answer()
            return None
        if params.command == "orca.answer" and not argument:
            return await self._promptly(self._show_question(), 0)
        if params.command == "orca.answer":
            said = parse(orca.AnswerArgument, argument)
            self._approvals.answer(said.question, Answer.of_user(said.decision, said.message))
            return None
        if params.command != "orca.stop":
            raise UsageError(f"There is no command {params.command[:80]!r}.")
        for session in self._host.sessions.values():
            session.cancel()
        return None

    def _start(self, task: str, argument: orca.CommandArgument) -> orca.SessionRef:
        """Starts a run of `task` and returns at once, because some editors block until a command is answered."""
        text = "\n".join(filter(None, (task, argument.text.strip())))
        if not text:
            raise UsageError("text: the prompt is empty")
        place = argument.model_dump(exclude_none=True, exclude={"text"})
        session = self._host.session_for(argument.uri and uris.to_path(argument.uri))
        self._undos.withdraw()
        self._messages.follow(session)
        session.runs.start(Prompt(text, [place] if argument.uri else []), self._host.sender)
        return orca.SessionRef(session_id=session.id)

    async def _on_comments(self, command: str, argument: object) -> object:
        """Carries out one of `_ON_COMMENTS`, in the latest session unless `argument` names one. A comment can be given
        as the text `FILE:LINE TEXT`, by an editor that cannot pass a place.
        """
        given = argument if isinstance(argument, dict) else {}
        which = given if "sessionId" in given else {"sessionId": self._host.session_for(None).id, **given}
        session = self._host.session(parse(orca.SessionRef, which).session_id)
        if command == "orca.dismiss":
            await comments.remove(self._host, parse(RemoveCommentsParams, which))
            return None
        if command == "orca.sendComments":
            self._messages.follow(session)
            return await comments.send(self._host, parse(SendCommentsParams, which))
        if isinstance(argument, str):
            return await comment_commands.add(self._host, session, argument)
        return await comments.add(self._host, parse(AddCommentParams, which))

    async def _draft_commit_message(self, uri: str) -> None:
        """Puts a message at the start of the buffer `uri`, or else shows it."""
        session, editor, path = self._host.session_for(None), self._host.client.editor, uris.to_path(uri)
        self._messages.follow(session)
        drafted = await review.draft_commit_message(self._host, orca.SessionRef(session_id=session.id))
        buffer = editor.buffer(path) if editor and path and editor.can_edit(path) else None
        splices = [Splice(0, 0, f"{drafted.message}\n")]
        is_put = editor and path and buffer and await editor.apply(path, buffer, splices, lambda: None)
        self._messages.show("info", drafted.about if is_put else visible(drafted.message))

    async def _show_question(self) -> None:
        await asyncio.sleep(_AFTER_REPLY_SECONDS)  # eglot drops a question that comes while it waits for a reply
        await self._approvals.show()

    async def _promptly(self, work: Coroutine[None, None, object], seconds: float = _PATIENCE_SECONDS) -> object:
        """Returns the result of `work`, or None if it takes longer than `seconds`. The work then goes on in the
        background.

        This avoids a deadlock: an undo waits for the editor to report the edit, and eglot reports nothing until its
        command is answered.
        """
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([task], timeout=seconds)
        finally:
            if not task.done():
                self._late.add(task)
                task.add_done_callback(self._end_late)
        return task.result() if task.done() else None

    def _end_late(self, task: asyncio.Task[object]) -> None:
        self._late.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._messages.show("error", str(error))

    async def _review(self, command: str, argument: object) -> object:
        """Carries out one of `_REVIEWS` on what `argument` names, or on all of the latest session if it is empty."""
        which = argument or {"sessionId": self._host.session_for(None).id}
        self._undos.withdraw()
        match command:
            case "orca.keep":
                return await review.keep(self._host, parse(orca.UndoParams, which))
            case "orca.undo":
                return await self._undos.undo(parse(orca.UndoParams, which))
            case "orca.redo":
                return await self._undos.redo(parse(orca.SessionRef, which))
            case "orca.undone":
                return await self._undos.list_undone(parse(orca.SessionRef, which))
            case _:
                return await self._undos.bring_back(parse(orca.BringBackParams, which))
