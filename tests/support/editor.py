"""This module has a small editor that talks to the real server over pipes. It shares no code with the daemon."""

import itertools
import json
import os
import queue
import re
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

PLUGIN = ("approval", "save", "diagnostics")


def position(text, index):
    *above, line = re.split("\r\n|\r|\n", text[:index])
    return {"line": len(above), "character": len(line.encode("utf-16-le")) // 2}


def index_of(text, place):
    parts = re.split("(\r\n|\r|\n)", text)
    if 2 * place["line"] >= len(parts):
        return len(text)
    units = parts[2 * place["line"]].encode("utf-16-le")[: 2 * place["character"]]
    return sum(map(len, parts[: 2 * place["line"]])) + len(units.decode("utf-16-le"))


def span(text, start, end):
    return {"start": position(text, start), "end": position(text, end)}


def uri_of(file):
    return file if isinstance(file, str) else file.as_uri()


class Wire:
    """A wire speaks JSON-RPC with a `serve` process. The functions in `handlers` answer the server's requests, each
    request in a thread of its own.
    """

    def __init__(self, sandbox, *flags, process=None):
        self.process = process or sandbox.serve(*flags)
        self.handlers = {}
        self.received = []
        self.strays = queue.Queue()
        self.lock = threading.RLock()
        self._numbers = itertools.count(1)
        self._waiting = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def write(self, data):
        with self.lock:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def send(self, message):
        body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.write(b"Content-Length: %d\r\n\r\n" % len(body) + body)

    def notify(self, method, /, **params):
        self.send({"method": method, "params": params})

    def start(self, method, /, **params):
        future = Future()
        future.number = next(self._numbers)
        self._waiting[future.number] = future
        self.send({"id": future.number, "method": method, "params": params})
        return future

    def request(self, method, /, **params):
        reply = self.start(method, **params).result(30)
        assert "error" not in reply, reply
        return reply["result"]

    def refusal(self, method, /, **params):
        return self.start(method, **params).result(30)["error"]

    def got(self, method):
        return [message.get("params") for message in self.received if message["method"] == method]

    def messages(self):
        while (header := self.process.stdout.readline()) and header[0]:  # a NUL is for the relay
            self.process.stdout.readline()
            yield json.loads(self.process.stdout.read(int(header.split(b":")[1])).decode())

    def _listen(self):
        for message in self.messages():
            if "method" in message:
                self.received.append(message)
                if "id" in message:
                    threading.Thread(target=self._answer, args=(message,), daemon=True).start()
            elif message["id"] in self._waiting:
                self._waiting.pop(message["id"]).set_result(message)
            else:
                self.strays.put(message)

    def _answer(self, request):
        try:
            reply = {"result": self.handlers.get(request["method"], lambda params: None)(request.get("params"))}
        except LookupError as error:
            reply = {"error": {"code": -32603, "message": repr(error)}}
        with suppress(OSError, ValueError):  # the server has ended, or the test has closed its input
            self.send({"id": request["id"], **reply})


class Editor(Wire):
    """This editor has buffers, refuses an edit that was made for an older version, and never reloads a file by
    itself.
    """

    def __init__(self, sandbox, *, mode="auto", plugin=PLUGIN, folders=None, flags=None, capabilities=None):
        super().__init__(sandbox, *(sandbox.flags if flags is None else flags), *(["--mode", mode] if mode else []))
        self.model = sandbox.model
        self.plugin = plugin
        self.texts, self.versions = {}, {}
        self.handlers = {"workspace/applyEdit": self.apply_edit, "orca/editor/save": self._save_if_current}
        folders = [sandbox.project] if folders is None else folders
        self.greeting = self.request(
            "initialize",
            processId=os.getpid(),
            rootUri=None,
            workspaceFolders=[{"uri": folder.as_uri(), "name": folder.name} for folder in folders],
            capabilities={
                "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}},
                "experimental": {"orca": dict.fromkeys(plugin, True)},
                **(capabilities or {}),
            },
        )
        self.notify("initialized")
        self.session = None

    def orca(self, method, /, **params):
        return self.request(f"orca/{method}", sessionId=self.session_id(), **params)

    def session_id(self):
        self.session = self.session or self.request("orca/session/new")["sessionId"]
        return self.session

    def events(self, session=None):
        return [each["event"] for each in self.got("orca/event") if each["sessionId"] == (session or self.session)]

    def begin(self, *steps, text="Do it.", **params):
        self.model.play(*steps)
        return self.start("orca/session/prompt", sessionId=self.session_id(), text=text, **params)

    def prompt(self, *steps, **params):
        """Runs a prompt that the model answers with `steps`, asserts that the run completes, and returns the run's
        events.
        """
        self.session_id()
        before = len(self.events())
        reply = self.begin(*steps, **params).result(60)
        assert reply.get("result", {}).get("status") == "completed", reply
        self.model.check_pairs()
        return self.events()[before:]

    def text(self, file):
        return self.texts[uri_of(file)]

    def open(self, file, text=None, dirty=False):
        uri = uri_of(file)
        self.texts[uri] = file.read_bytes().decode("utf-8-sig") if text is None else text
        self.versions[uri] = 1
        document = {"uri": uri, "languageId": "text", "version": 1, "text": self.texts[uri]}
        self.notify("textDocument/didOpen", textDocument=document)
        self._report(uri, dirty)
        return file

    def close(self, file):
        del self.texts[uri_of(file)]
        self.notify("textDocument/didClose", textDocument={"uri": uri_of(file)})

    def type(self, file, old, new):
        with self.lock:
            start = self.text(file).index(old)
            self.splice(uri_of(file), start, start + len(old), new)

    def reload(self, file):
        with self.lock:
            self.splice(file.as_uri(), 0, len(self.text(file)), file.read_bytes().decode(), dirty=False)

    def splice(self, uri, start, end, new, dirty=True):
        text = self.texts[uri]
        self.texts[uri] = text[:start] + new + text[end:]
        self.versions[uri] += 1
        document = {"uri": uri, "version": self.versions[uri]}
        changes = [{"range": span(text, start, end), "text": new}]
        self.notify("textDocument/didChange", textDocument=document, contentChanges=changes)
        self._report(uri, dirty)

    def save(self, file):
        with self.lock:
            uri = uri_of(file)
            Path(url2pathname(urlsplit(uri).path)).write_bytes(self.texts[uri].encode())
            self.notify("textDocument/didSave", textDocument={"uri": uri})
            self._report(uri, False)

    def apply_edit(self, params):
        with self.lock:
            (change,) = params["edit"]["documentChanges"]
            uri = change["textDocument"]["uri"]
            if change["textDocument"]["version"] != self.versions[uri] or uri not in self.texts:
                return {"applied": False}
            text = self.texts[uri]
            for edit in reversed(change["edits"]):
                start, end = (index_of(text, edit["range"][side]) for side in ("start", "end"))
                self.splice(uri, start, end, edit["newText"])
            return {"applied": True}

    def _save_if_current(self, params):
        with self.lock:
            if current := params["version"] == self.versions[params["uri"]]:
                self.save(params["uri"])
            return {"saved": current}

    def _report(self, uri, dirty):
        if self.plugin:
            self.notify("orca/editor/state", uri=uri, version=self.versions[uri], dirty=dirty)


def reopened(sandbox, editor):
    """Ends the editor's daemon, and returns a new editor that uses the same session in a new daemon."""
    editor.process.stdin.close()
    editor.process.wait(20)
    later = Editor(sandbox)
    later.session = editor.session
    return later
