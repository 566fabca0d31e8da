"""This module offers the code actions and code lenses through which any LSP client can use the agent."""

import os
import re
from collections import Counter
from typing import Any

from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods import change_rows, review
from orca_daemon.protocol import lsp, orca
from orca_daemon.server.comment_display import SOURCE, CommentDisplay
from orca_daemon.server.editor_client import EditorClient
from orca_daemon.server.messages import PlainLspDisplay
from orca_daemon.session.session import Session
from orca_daemon.wire import uris

Command = dict[str, Any]

_COMMENT = re.compile(r"""(?:^\s*(?:[#;%*]+|//+|--+|/\*+|<!--|"{3}|'{3})|\s(?:#|//|--)\s)\s*\w+\W+\w""", re.MULTILINE)
_MAX_FIXES = 5
_MAX_UNDONE = 3


class CodeActions:
    def __init__(
        self, host: Host, client: EditorClient, messages: PlainLspDisplay, comments: CommentDisplay | None
    ) -> None:
        self._comments = comments
        self._messages = messages
        self._host = host
        self._buffers = client.editor
        self._approvals = client.approvals

    async def code_lenses(self, params: lsp.DocumentParams) -> list[object]:
        lenses: list[object] = []
        for change, commands in await self._reviews(params.text_document.uri):
            place = change.range.start.model_dump()
            for command in commands:
                lenses.append({"range": {"start": place, "end": place}, "command": command})
        return lenses

    async def code_actions(self, params: lsp.CodeActionParams) -> list[object]:
        context = params.context or lsp.CodeActionContext()
        uri, first, last = params.text_document.uri, params.range.start.line, params.range.end.line
        if (path := uris.to_path(uri)) is None:
            return []
        offers = [("quickfix", command) for command in self._answers()]
        if self._messages.answer:
            offers.append(("quickfix", _command("Orca: open the answer", "open", {})))
        if any(s.is_running for s in self._host.sessions.values()):
            offers.append(("quickfix", _command("Orca: stop", "stop", {})))
        reviews = [
            command
            for change, commands in await self._reviews(uri)
            if change.kind in ("typing", "ignored") or _is_in_lines(change.range, first, last)
            for command in commands
        ]
        for index, command in enumerate(reviews):
            if command not in reviews[:index]:  # the changes of one call share its undo
                offers.append(("quickfix", {**command, "title": f"Orca: {command['title']}"}))
        offers += [("quickfix", command) for command in await self._undone(path)]
        offers += [("quickfix", command) for command in await self._for_comments(path, first, last)]
        problems = [each for each in context.diagnostics if each.source != SOURCE]
        for problem in problems[:_MAX_FIXES]:
            place = {"uri": uri, "range": problem.range.model_dump(), "text": problem.message}
            offers.append(("quickfix", _command(f"Orca: fix “{_short(problem.message)}”", "fix", place)))
        here = {"uri": uri, "range": params.range.model_dump()}
        if _COMMENT.search(self._lines(path, first, last)):
            offers.append(("refactor", _command("Orca: do what this comment says", "doComment", here)))
        if not problems:  # many editors send a server only the diagnostics that it published
            offers.append(("refactor", _command("Orca: fix this", "fix", here)))
        offers.append(("refactor", _command("Orca: explain this", "explain", here)))
        offers.append(("refactor", _command("Orca: add tests for this", "addTests", here)))
        if os.path.basename(path) == "COMMIT_EDITMSG":
            offers = [("refactor", _command("Orca: draft the commit message", "commitMessage", {"uri": uri}))]
        wanted = [(kind, command) for kind, command in offers if not context.only or kind in context.only]
        return [{"title": command["title"], "kind": kind, "command": command} for kind, command in wanted]

    def _answers(self) -> list[Command]:
        commands = []
        for number, (question, _) in self._approvals.open.items():
            subject = visible(question.title).replace("\n", "\\n")
            for choice, answer in question.buttons().items():
                decision, said = answer.decision, {"message": answer.said} if answer.said else {}
                what = visible(question.grant or "") if decision in ("session", "workspace") else subject
                commands.append(
                    _command(f"Orca: {choice}: {what}", "answer", {"question": number, "decision": decision, **said})
                )
        return commands

    async def _for_comments(self, path: str, first: int, last: int) -> list[Command]:
        commands, listed = [], await self._comments.listed() if self._comments else []
        for session_id, each in listed:
            if uris.to_path(each.uri) == path and each.range.start.line <= last and first <= each.range.end.line:
                which, words = {"sessionId": session_id, "commentIds": [each.comment_id]}, _short(each.shown_text)
                if (each.author, each.status) == ("agent", "waiting"):
                    commands.append(_command(f"Orca: fix the finding “{words}”", "sendComments", which))
                commands.append(_command(f"Orca: dismiss “{words}”", "dismiss", which))
        waiting = Counter(id for id, each in listed if (each.author, each.status) == ("user", "waiting"))
        for session_id, count in waiting.items():
            commands.append(_command(f"Orca: send your comments ({count})", "sendComments", {"sessionId": session_id}))
        return commands

    async def _reviews(self, uri: str) -> list[tuple[orca.Change, list[Command]]]:
        """Returns the changes to the file at `uri`, each with its commands. The user's missing text comes first."""
        if (path := uris.to_path(uri)) is None:
            return []
        found = [each for session in list(self._host.sessions.values()) for each in await self._of(session, path)]
        return sorted(found, key=lambda each: each[0].kind != "typing")

    async def _of(self, session: Session, path: str) -> list[tuple[orca.Change, list[Command]]]:
        """Returns one session's part of `_reviews`. Groups and the rows for ignored files span several files, so they
        come from the list of all the session's changes.
        """
        if not (here := await review.changes_of(self._host, session, path, diffs=True)):
            return []
        rows, groups = await change_rows.listed(self._host, session.id, session.changes, None, False, summary=True)
        row_by_id = {row.change_id: row for row in rows}
        parts = {str(each.id): set(map(str, each.ids)) for each in await session.changes.listed(is_shown=path.__eq__)}
        row_of_part = {part: row_by_id.get(id) for id, ids in parts.items() for part in ids}
        found = {}
        for change in here:
            row = row_of_part.get(change.change_id)
            shown = row if row and row.kind == "ignored" else change
            calls = [each for each in groups if not parts.get(shown.change_id, set()).isdisjoint(each.undo_ids)]
            found[shown.change_id] = shown, _change_commands(shown) + _group_commands(calls)
        return list(found.values())

    async def _undone(self, path: str) -> list[Command]:
        """Returns the commands that bring back what the latest undos have replaced in the file at `path`."""
        commands = []
        for session_id in list(self._host.sessions):
            undone = await review.list_undone(self._host, orca.SessionRef(session_id=session_id))
            for each in [each for each in undone.files if uris.to_path(each.uri) == path][:_MAX_UNDONE]:
                which = {"sessionId": session_id, "undoneId": each.undone_id}
                commands.append(_command(f"Orca: bring back {each.label} ({each.undone_id})", "bringBack", which))
        return commands

    def _lines(self, path: str, first: int, last: int) -> str:
        if (buffer := self._buffers.buffer(path)) is None:
            return ""
        start = buffer.rope.offset(first, 0)
        return buffer.text[start : min(buffer.rope.offset(last + 1, 0), start + 2000)]


def _change_commands(change: orca.Change) -> list[Command]:
    which: dict[str, object] = {"sessionId": change.session_id, "changeIds": [change.change_id]}
    if change.kind == "typing":
        return [
            _command(f"Restore your text “{visible(_short(change.old_text))}”", "undo", which),
            _command("Dismiss", "keep", which),
        ]
    if change.kind == "ignored" or (change.kind == "edit" and change.note and not change.diff):
        what = f"({change.note})"
    elif change.kind == "edit":
        lines = [row[1:] for row in (change.diff or "").split("\n") if row.startswith("-")]
        what = f"(was “{_short(' '.join(lines))}”)" if "".join(lines).strip() else "(added)"
    else:
        what = {"create": "(new file)", "move": "(moved file)"}.get(change.kind, "(deleted file)")
    if change.uncertain:
        what = f"{what[:-1]}; changed while `{_short(change.command or 'a command')}` ran)"
    label = "Undo anyway" if change.conflict else "Undo"
    undo = [_command(f"{label} {what}", "undo", which | {"force": True} if change.conflict else which)]
    return [_command("Keep (you typed over it)" if change.conflict else "Keep", "keep", which), *undo]


def _group_commands(groups: list[orca.ChangeGroup]) -> list[Command]:
    return [
        _command(
            f"Undo all {group.file_count} files: {_short(group.title, 80)}",
            "undo",
            {"sessionId": group.session_id, "changeIds": group.undo_ids},
        )
        for group in groups
        if group.file_count > 1
    ]


def _command(title: str, name: str, argument: object) -> Command:
    return {"title": title, "command": f"orca.{name}", "arguments": [argument]}


def _is_in_lines(span: lsp.Range, first: int, last: int) -> bool:
    ends_at_line_start = span.end.character == 0 and span.end.line > span.start.line
    return span.start.line <= last and first <= (span.end.line - 1 if ends_at_line_start else span.end.line)


def _short(text: str, length: int = 50) -> str:
    words = " ".join(text[:200].split())
    return words if len(words) <= length else f"{words[: length - 1]}…"
