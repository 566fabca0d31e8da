"""This module has an editor for property tests, which runs in the same process as the buffers that it reports to."""

import asyncio
from collections import deque

from orca_daemon.methods.table import parse
from orca_daemon.protocol import lsp, orca
from orca_daemon.server.buffers import OpenBuffers
from support.editor import index_of, span


class LateEditor:
    """This editor's reports arrive late. It refuses some edits, and only claims to have made others."""

    def __init__(self, world, has_plugin, reloads=False):
        self.world, self.has_plugin = world, has_plugin
        self.uri = world.path.as_uri()
        self.text, self.version, self.dirty = None, 0, False
        self.outbox = deque()
        self.buffers = OpenBuffers(
            self.answer, self.typed, self.settled, can_edit=True, can_save=has_plugin, reloads=reloads
        )

    def typed(self, *arguments):
        for writer in self.world.journals:
            writer.journal.follow(*arguments)

    def settled(self, path):
        pass

    def post(self, handler, model, **params):
        self.outbox.append((handler, parse(model, params)))

    def report(self, dirty):
        self.dirty = dirty
        if self.has_plugin:
            self.post(self.buffers.did_report, orca.EditorState, uri=self.uri, version=self.version, dirty=dirty)

    def flush(self):
        while self.outbox:
            handler, params = self.outbox.popleft()
            handler(params)

    def open(self):
        self.text = self.world.disk()
        document = {"uri": self.uri, "version": self.version, "text": self.text}
        self.post(self.buffers.did_open, lsp.DidOpenParams, textDocument=document)
        self.report(False)

    def close(self):
        self.save()
        self.text = None
        self.post(self.buffers.did_close, lsp.DocumentParams, textDocument={"uri": self.uri})

    def splice(self, start, end, new, dirty=True):
        change = {"range": span(self.text, start, end), "text": new}
        self.text = self.text[:start] + new + self.text[end:]
        self.version += 1
        document = {"uri": self.uri, "version": self.version}
        self.post(self.buffers.did_change, lsp.DidChangeParams, textDocument=document, contentChanges=[change])
        self.report(dirty)

    def is_behind(self):
        return not self.dirty and self.world.path.exists() and self.text != self.world.disk()

    def reload(self):
        if self.is_behind():
            self.splice(0, len(self.text), self.world.disk(), dirty=False)

    def save(self, before_report=lambda: None):
        if self.dirty:
            self.world.path.write_bytes((saved := self.text).encode())
            before_report()
            self.post(self.buffers.did_save, lsp.DocumentParams, textDocument={"uri": self.uri})
            self.report(self.text != saved)

    def race(self):
        if self.world.may_race and not self.is_behind() and self.world.chance(0.25):
            self.world.type()

    async def answer(self, method, params):
        world = self.world
        await asyncio.sleep(0)
        text = self.text
        self.race()
        if method == "orca/editor/save":
            if saved := params["version"] == self.version and self.dirty:
                self.save()
            self.flush()
            return {"saved": saved}
        (change,) = params["edit"]["documentChanges"]
        is_stale = change["textDocument"]["version"] != self.version
        applied = not is_stale and (self.is_behind() or not world.chance(0.1))
        edits = [
            (*(index_of(text, e["range"][side]) for side in ("start", "end")), e["newText"]) for e in change["edits"]
        ]
        # Nothing could expose a false claim if the user had happened to delete what the edit deletes.
        may_lie = is_stale and set(world.atoms(text)) <= set(world.atoms(self.text))
        if applied:
            was_behind = self.is_behind()
            for edit in reversed(edits):
                self.splice(*edit)
            self.dirty = self.has_plugin or not was_behind
            world.landed()
            self.race()
        if world.chance(0.5):
            self.flush()
        else:
            asyncio.get_running_loop().call_soon(self.flush)
        return {"applied": applied or (may_lie and world.chance(0.3))}
