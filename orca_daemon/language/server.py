"""This module talks to one language server that the daemon has started, and tracks its open texts and problems."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from harness.kernel import ToolError
from harness.workspace.processes.confinement import Confinement
from orca_daemon.language.definitions import LANGUAGES, LanguageDefinition
from orca_daemon.language.link import LanguageConnection
from orca_daemon.language.source import LanguageQuery, Problem, problems_in
from orca_daemon.wire import uris

ANSWER_SECONDS = 60.0
"""A server that takes longer than this to answer is assumed to hang."""

_FIRST_REPORT_SECONDS, _REPORT_SECONDS, _QUIET_SECONDS = 15.0, 2.0, 0.15
_TSSERVER = "typescript.tsserverRequest"
_CAPABILITIES = {
    "window": {"workDoneProgress": True},
    "workspace": {"configuration": True, "workspaceFolders": True, "workspaceEdit": {"documentChanges": True}},
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        **{name: {} for name in ("definition", "references", "rename")},
    },
}


class LanguageServerProcess:
    """This class talks to one language server. Calls of its methods must not overlap.

    If the server becomes unusable, `on_failure` gets the reason once, and requests raise `ToolError` from then on.
    """

    def __init__(self, definition: LanguageDefinition, root: str, on_failure: Callable[[str], object]) -> None:
        self.definition = definition
        self.failure = ""
        self.texts: dict[str, str] = {}
        """These are the texts of the files that are open in the server, by path. The most recently used comes last."""
        self._root = root
        self._on_failure = on_failure
        self._link = LanguageConnection(self._answer, self._take, self.fail)
        self._capabilities: dict[str, Any] = {}
        self._versions: dict[str, int] = {}
        self._pulled: dict[str, list[Problem]] = {}
        self._pushed: dict[str, list[Problem]] = {}
        self._awaited: dict[str, float] = {}
        """This maps a path to the time until which to wait for the server to publish that file's problems."""
        self._work: set[object] = set()
        self._news = asyncio.Event()

    async def launch(self, confinement: Confinement, variables: dict[str, str]) -> None:
        try:
            await self._link.start(confinement.argv(self.definition.argv), self._root, confinement.variables(variables))
        except OSError as error:
            self.fail(f"it cannot be started: {error.strerror}")

    async def initialize(self) -> None:
        uri = uris.to_uri(self._root)
        params = {
            "processId": None,
            "rootUri": uri,
            "workspaceFolders": [{"uri": uri, "name": os.path.basename(self._root)}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": dict(self.definition.options),
        }
        try:
            self._capabilities |= (await self._request("initialize", params))["capabilities"]
        except (ToolError, LookupError, TypeError, ValueError) as error:
            self.fail(f"it did not start: {error}")
            raise ToolError(self.failure) from None
        self._notify("initialized", {})
        self._notify("workspace/didChangeConfiguration", {"settings": dict(self.definition.settings)})

    def offers(self, method: str) -> bool:
        return self._capabilities.get(f"{method}Provider") not in (None, False)

    def show(self, texts: Mapping[str, str | None]) -> None:
        """Opens or updates each file in the server with the given text. A text of None closes the file."""
        for path, text in texts.items():
            named = {"uri": uris.to_uri(path)}
            if (old := self.texts.pop(path, None)) != text:
                self._pulled.clear()
                self._versions[path] = version = self._versions.get(path, 0) + 1
                self._awaited[path] = time.monotonic() + (_FIRST_REPORT_SECONDS if old is None else _REPORT_SECONDS)
                if text is None:
                    del self._awaited[path]
                    self._pushed.pop(path, None)
                    self._notify("textDocument/didClose", {"textDocument": named})
                elif old is None:
                    ending = os.path.splitext(path)[1].lower()
                    item = {**named, "languageId": LANGUAGES.get(ending, ending[1:]), "version": version, "text": text}
                    self._notify("textDocument/didOpen", {"textDocument": item})
                else:
                    change = {"textDocument": {**named, "version": version}, "contentChanges": [{"text": text}]}
                    self._notify("textDocument/didChange", change)
            if text is not None:
                self.texts[path] = text

    def tell_of(self, created: Sequence[str], deleted: Sequence[str]) -> None:
        """Tells the server of files that were created or deleted on disk, since not every server watches the disk."""
        kinds = (1, created), (3, deleted)
        if changes := [{"uri": uris.to_uri(path), "type": kind} for kind, files in kinds for path in files]:
            self._pulled.clear()
            self._notify("workspace/didChangeWatchedFiles", {"changes": changes})

    async def problems(self) -> dict[str, list[Problem]]:
        """Returns the problems of the open files, and of any other file that the server has published problems for."""
        await self._until(lambda: not self._work, time.monotonic() + ANSWER_SECONDS)
        if self._pulls_from_tsserver or self.offers("diagnostic"):
            missing = [path for path in self.texts if path not in self._pulled]
            pulled = dict(zip(missing, await asyncio.gather(*map(self._pull, missing)), strict=True))
            self._pulled |= pulled
            pushed = {} if self._pulls_from_tsserver else self._pushed
            return pushed | {path: [*pushed.get(path, ()), *self._pulled[path]] for path in self.texts}
        if self._awaited:
            await self._until(lambda: not self._awaited or self.offers("diagnostic"), max(self._awaited.values()))
            if self.offers("diagnostic"):  # some servers register this only after they have started
                return await self.problems()
            self._awaited.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_REPORT_SECONDS):
                    while True:  # reports on files that depend on the changed ones come a moment later
                        await asyncio.wait_for(self._news.wait(), _QUIET_SECONDS)
        return {path: [] for path in self.texts} | self._pushed

    async def ask(self, query: LanguageQuery) -> Any:
        await self._until(lambda: not self._work, time.monotonic() + ANSWER_SECONDS)
        params: dict[str, object] = {"textDocument": {"uri": uris.to_uri(query.path)}}
        if query.method != "documentSymbol":
            params["position"] = {"line": query.line, "character": query.characters()["utf-16"]}
        if query.method == "references":
            params["context"] = {"includeDeclaration": True}
        elif query.method == "rename":
            params["newName"] = query.new_name
        return await self._request(f"textDocument/{query.method}", params)

    async def close(self) -> None:
        self.failure = self.failure or "It has been stopped."
        await self._link.close()

    @property
    def _pulls_from_tsserver(self) -> bool:
        """Returns whether problems must be fetched with the tsserver command of typescript-language-server.

        That server offers no pull diagnostics, and publishes nothing when nothing is wrong.
        """
        return _TSSERVER in (self._capabilities.get("executeCommandProvider") or {}).get("commands", ())

    async def _pull(self, path: str, tries: int = 5) -> list[Problem]:
        uri = uris.to_uri(path)
        try:
            if not self._pulls_from_tsserver:
                return problems_in(
                    (await self._request("textDocument/diagnostic", {"textDocument": {"uri": uri}}))["items"]
                )
            found = []
            for kind in "syntactic", "semantic":
                command = {"command": _TSSERVER, "arguments": [f"{kind}DiagnosticsSync", {"file": uri}]}
                found += (await self._request("workspace/executeCommand", command))["body"]
            serious = (each for each in found if each["category"] in ("error", "warning"))
            return [Problem(each["start"]["line"], each["category"] == "error", each["text"]) for each in serious]
        except (ToolError, LookupError, TypeError):
            if self.failure:
                raise ToolError(self.failure) from None
            await asyncio.sleep(0.1)  # a server drops a request when it finds that something has changed
            return await self._pull(path, tries - 1) if tries else []

    async def _request(self, method: str, params: object) -> Any:
        with suppress(TimeoutError):
            if not self.failure:
                return await asyncio.wait_for(self._link.request(method, params), ANSWER_SECONDS)
        self.fail(f"it gave no answer in {ANSWER_SECONDS:g} s")
        raise ToolError(self.failure)

    async def _until(self, condition: Callable[[], bool], deadline: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                while not condition() and not self.failure:
                    await self._news.wait()
        self._work.clear()  # what has not ended by now is not waited for again
        if self.failure:
            raise ToolError(self.failure)

    def _notify(self, method: str, params: object) -> None:
        if not self.failure:
            self._link.notify(method, params)

    def _answer(self, method: str, params: Any) -> object:
        if method == "workspace/configuration":
            return [_section(self.definition.settings, each.get("section") or "") for each in params["items"]]
        if method == "client/registerCapability":
            for each in params["registrations"]:
                self._capabilities[f"{each['method'].removeprefix('textDocument/')}Provider"] = True
        self._wake()
        return {"applied": False} if method == "workspace/applyEdit" else None

    def _take(self, method: str, params: Any) -> None:
        if method == "textDocument/publishDiagnostics" and (path := uris.to_path(params["uri"])):
            if params.get("version") in (None, self._versions.get(path)):
                self._pushed[path] = problems_in(params["diagnostics"])
                self._awaited.pop(path, None)
        elif method == "$/progress" and params["value"].get("kind") in ("begin", "end"):
            (self._work.add if params["value"]["kind"] == "begin" else self._work.discard)(params["token"])
        else:
            return
        self._wake()

    def _wake(self) -> None:
        self._news.set()
        self._news.clear()

    def fail(self, why: str) -> None:
        if not self.failure:
            self.failure = f"The language server {self.definition.name} is left out from now on: {why}."
            self._on_failure(self.failure)
            self._link.kill()
            self._wake()


def _section(settings: object, name: str) -> object:
    for part in filter(None, name.split(".")):
        settings = settings.get(part) if isinstance(settings, Mapping) else None
    return settings
