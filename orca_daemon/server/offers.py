"""This module offers the code actions and code lenses through which any LSP client can use the agent."""

import re
from typing import Any

from orca_daemon.common.notices import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.review import changes_of
from orca_daemon.protocol import lsp, orca
from orca_daemon.server.editor_client import EditorClient
from orca_daemon.server.messages import PlainLspDisplay
from orca_daemon.wire import uris

Command = dict[str, Any]

_COMMENT = re.compile(r"""(?:^\s*(?:[#;%*]+|//+|--+|/\*+|<!--|"{3}|'{3})|\s(?:#|//|--)\s)\s*\w+\W+\w""", re.MULTILINE)
_MAX_FIXES = 5


class CodeActions:
    def __init__(self, host: Host, client: EditorClient, messages: PlainLspDisplay) -> None:
        self._messages = messages
        self._host = host
        self._buffers = client.editor
        self._approvals = client.approvals

    async def code_lenses(self, params: lsp.DocumentParams) -> list[object]:
        lenses: list[object] = []
        for session_id, change in await self._changes(params.text_document.uri):
            place = change.range.start.model_dump()
            for command in _review_commands(session_id, change):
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
        for session_id, change in await self._changes(uri):
            if change.range.start.line <= last and first <= _last_line(change.range):
                offers += [
                    ("quickfix", {**c, "title": f"Orca: {c['title']}"}) for c in _review_commands(session_id, change)
                ]
        for problem in context.diagnostics[:_MAX_FIXES]:
            place = {"uri": uri, "range": problem.range.model_dump(), "text": problem.message}
            offers.append(("quickfix", _command(f"Orca: fix “{_short(problem.message)}”", "fix", place)))
        here = {"uri": uri, "range": params.range.model_dump()}
        if _COMMENT.search(self._lines(path, first, last)):
            offers.append(("refactor", _command("Orca: do what this comment says", "doComment", here)))
        if not context.diagnostics:  # many editors send a server only the diagnostics that it published
            offers.append(("refactor", _command("Orca: fix this", "fix", here)))
        offers.append(("refactor", _command("Orca: explain this", "explain", here)))
        offers.append(("refactor", _command("Orca: add tests for this", "addTests", here)))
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

    async def _changes(self, uri: str) -> list[tuple[str, orca.Change]]:
        path = uris.to_path(uri)
        sessions = list(self._host.sessions.values()) if path else []
        return [
            (session.id, change)
            for session in sessions
            for change in await changes_of(self._host, session, path, diffs=True)
        ]

    def _lines(self, path: str, first: int, last: int) -> str:
        if (buffer := self._buffers.buffer(path)) is None:
            return ""
        start = buffer.rope.offset(first, 0)
        return buffer.text[start : min(buffer.rope.offset(last + 1, 0), start + 2000)]


def _review_commands(session_id: str, change: orca.Change) -> list[Command]:
    which: dict[str, object] = {"sessionId": session_id, "changeIds": [change.change_id]}
    if change.kind == "typing":
        return [
            _command(f"Restore your text “{_short(change.old_text)}”", "undo", which),
            _command("Dismiss", "keep", which),
        ]
    if change.kind == "edit":
        lines = [row[1:] for row in (change.diff or "").split("\n") if row.startswith("-")]
        what = f"(was “{_short(' '.join(lines))}”)" if "".join(lines).strip() else "(added)"
    else:
        what = {"create": "(new file)", "move": "(moved file)"}.get(change.kind, "(deleted file)")
    if change.uncertain:
        what = f"{what[:-1]}; changed while a command ran)"
    label = "Undo anyway" if change.conflict else "Undo"
    undo = [_command(f"{label} {what}", "undo", which | {"force": True} if change.conflict else which)]
    return [_command("Keep (you typed over it)" if change.conflict else "Keep", "keep", which), *undo]


def _command(title: str, name: str, argument: object) -> Command:
    return {"title": title, "command": f"orca.{name}", "arguments": [argument]}


def _last_line(span: lsp.Range) -> int:
    if span.end.character == 0 and span.end.line > span.start.line:
        return span.end.line - 1
    return span.end.line


def _short(text: str) -> str:
    words = " ".join(text[:200].split())
    return words if len(words) <= 50 else f"{words[:49]}…"
