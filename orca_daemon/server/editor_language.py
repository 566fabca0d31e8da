"""This module reaches an editor's own language servers, through our plugin in the editor."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from harness.kernel import ToolError
from orca_client.rpc import RpcError
from orca_daemon.language.source import LanguageQuery, LanguageReply, Problem, ProblemReport, problems_in
from orca_daemon.protocol import lsp, orca
from orca_daemon.server.buffers import OpenBuffers
from orca_daemon.wire import uris
from orca_daemon.wire.connection import Connection

ANSWER_SECONDS = 60

_MAX_OTHERS = 30


class EditorLanguage:
    def __init__(self, connection: Connection, buffers: OpenBuffers) -> None:
        self._connection = connection
        self._buffers = buffers

    async def look(self, files: Sequence[str], *, gone: Sequence[str] = ()) -> ProblemReport:
        with suppress(RpcError, ValidationError, TimeoutError):
            params = {"uris": [*map(self._buffers.uri, files)], "gone": [*map(self._buffers.uri, gone)]}
            asking = self._connection.request("orca/editor/problems", params)
            answer = orca.ProblemsResult.model_validate(await asyncio.wait_for(asking, ANSWER_SECONDS))
            found = {path: _problems(each.diagnostics) for each in answer.files if (path := uris.to_path(each.uri))}
            return ProblemReport(found, frozenset(filter(None, map(uris.to_path, answer.unserved))))
        return ProblemReport()

    async def ask(self, query: LanguageQuery) -> LanguageReply | None:
        params = {
            "uri": self._buffers.uri(query.path),
            "method": query.method,
            "line": query.line,
            "characters": query.characters(),
            "newName": query.new_name,
            "related": list(map(self._buffers.uri, query.related)),
        }
        try:
            asking = self._connection.request("orca/editor/language", params)
            answer = orca.LanguageResult.model_validate(await asyncio.wait_for(asking, ANSWER_SECONDS))
        except (RpcError, ValidationError, TimeoutError) as error:
            raise ToolError(f"The editor's language server says: {str(error)[:500] or 'nothing'}") from None
        return LanguageReply(answer.result, answer.encoding) if answer.is_served else None


class PerFileDiagnostics:
    """This class asks for diagnostics one file at a time, for a plugin that answers only `orca/editor/diagnostics`."""

    def __init__(self, connection: Connection, buffers: OpenBuffers) -> None:
        self._connection = connection
        self._buffers = buffers

    async def look(self, files: Sequence[str], *, gone: Sequence[str] = ()) -> ProblemReport:
        asked = list(dict.fromkeys([*files, *list(self._buffers.paths())[-_MAX_OTHERS:]]))
        answers = dict(zip(asked, await asyncio.gather(*map(self._of, asked)), strict=True))
        return ProblemReport({path: found for path, found in answers.items() if found is not None})

    async def ask(self, query: LanguageQuery) -> LanguageReply | None:
        return None

    async def _of(self, path: str) -> list[Problem] | None:
        with suppress(RpcError, ValidationError, TimeoutError):
            asking = self._connection.request("orca/editor/diagnostics", {"uri": self._buffers.uri(path)})
            listed = orca.DiagnosticsResult.model_validate(await asyncio.wait_for(asking, 3)).diagnostics
            return None if listed is None else _problems(listed)
        return None


def _problems(diagnostics: list[lsp.Diagnostic]) -> list[Problem]:
    return problems_in([each.model_dump() for each in diagnostics])
