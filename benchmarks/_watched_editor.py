"""This module has a minimal editor that drives a daemon, and measures the longest time for which the daemon's event
loop was blocked.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from _rig import Batch, Rig

from orca_client.pipes import DaemonPipes


class WatchedEditor:
    def __init__(self, model: Rig, process: asyncio.subprocess.Process, notes: Path) -> None:
        self.model = model
        self.session = ""
        self.problems: list[object] = []
        """The editor reports these problems for every file, as if they came from its language server."""
        self.stalls: dict[str, float] = {}
        """This holds the longest stall in each `watching` block, in milliseconds, by the name of the block."""
        self.seconds: dict[str, float] = {}
        """This holds how long each `watching` block took, by the name of the block."""
        self.process_id = process.pid
        self._notes = notes
        self._versions: dict[str, int] = {}
        self._errors: list[object] = []
        handlers = {"workspace/applyEdit": self._apply, "orca/editor/problems": self._report_problems}
        self.peer = DaemonPipes(process, self._take, handlers)

    @asynccontextmanager
    async def watching(self, name: str) -> AsyncIterator[None]:
        await asyncio.sleep(0.1)
        if os.environ.get("STALL_STACKS"):
            print("==", name, file=sys.stderr)
        began = monotonic()
        yield
        self.seconds[name] = monotonic() - began
        await asyncio.sleep(0.2)  # to include the work that the daemon does after it has answered
        beats = (map(float, line.split()) for line in self._notes.read_text().splitlines())
        self.stalls[name] = max((late * 1e3 for at, late in beats if at > began), default=0)

    async def orca(self, method: str, **params: object) -> Any:
        return await self.peer.request(f"orca/{method}", {"sessionId": self.session, **params})

    async def prompt(self, *batches: Batch, attachments: Sequence[Mapping[str, str]] = ()) -> None:
        """Sends a prompt that the model answers with `batches`, and asserts that the run and every call succeed."""
        self.model.play(batches)
        result = await self.orca("session/prompt", text="Go.", attachments=attachments)
        assert result["status"] == "completed" and not self._errors, (result, self._errors[:1])

    def open(self, path: Path) -> None:
        """Opens the file, and types a line at its top."""
        self._versions[uri := path.as_uri()] = 1
        document = {"uri": uri, "languageId": "python", "version": 1, "text": path.read_text()}
        self.peer.notify("textDocument/didOpen", {"textDocument": document})
        self.type(path, "# typed\n")

    def type(self, path: Path, text: str) -> None:
        top = {"line": 0, "character": 0}
        self._change(path.as_uri(), [{"range": {"start": top, "end": top}, "text": text}])

    def _change(self, uri: str, changes: list[Any]) -> None:
        self._versions[uri] += 1
        document = {"uri": uri, "version": self._versions[uri]}
        self.peer.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
        self.peer.notify("orca/editor/state", {**document, "dirty": True})

    async def _apply(self, params: Any) -> dict[str, bool]:
        (change,) = params["edit"]["documentChanges"]
        uri = change["textDocument"]["uri"]
        if is_current := change["textDocument"]["version"] == self._versions[uri]:
            self._change(uri, [{"range": each["range"], "text": each["newText"]} for each in change["edits"][::-1]])
        return {"applied": is_current}

    async def _report_problems(self, params: Any) -> object:
        return {"files": [{"uri": uri, "diagnostics": self.problems} for uri in params["uris"]]}

    def _take(self, method: str, params: Any) -> None:
        if method == "orca/event" and params["event"].get("isError"):
            self._errors.append(params["event"])


@asynccontextmanager
async def watched_editor(model: Rig, *flags: str) -> AsyncIterator[WatchedEditor]:
    """Starts a daemon, and yields an editor whose session has already had its first prompt."""
    notes, pipe = model.home.with_name("beats"), asyncio.subprocess.PIPE
    serve = [*model.argv("serve", "--context-window", "2000000", "--max-turns", "10000")[1:], *flags]
    env = model.env | {"STALL_STACKS": os.environ.get("STALL_STACKS", "")}
    argv = [sys.executable, str(Path(__file__).with_name("_heartbeat.py")), str(notes), *serve]
    process = await asyncio.create_subprocess_exec(*argv, cwd=model.project, env=env, stdin=pipe, stdout=pipe)
    assert process.stdin
    editor = WatchedEditor(model, process, notes)
    capabilities = {
        "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}},
        "experimental": {"orca": dict.fromkeys(["approval", "language"], True)},
    }
    try:
        await editor.peer.request("initialize", {"rootUri": model.project.as_uri(), "capabilities": capabilities})
        editor.peer.notify("initialized", {})
        editor.session = (await editor.peer.request("orca/session/new", {}))["sessionId"]
        async with editor.watching("firstPrompt"):
            await editor.prompt()
        yield editor
    finally:
        process.stdin.close()
        await process.wait()
