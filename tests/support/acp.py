"""This module has an ACP editor whose side of the protocol is the official TypeScript SDK."""

import json
import subprocess
from functools import cache
from pathlib import Path

import jsonschema

import editors
from support.editor import Wire

_RESULTS = {
    "initialize": "InitializeResponse",
    "session/new": "NewSessionResponse",
    "session/load": "LoadSessionResponse",
    "session/set_config_option": "SetSessionConfigOptionResponse",
}


def sdk():
    return editors.node_modules("acp-sdk") / "@agentclientprotocol/sdk"


@cache
def _validator(shape):
    shapes = json.loads((sdk() / "schema/v1/schema.json").read_bytes())["$defs"]
    return jsonschema.Draft202012Validator({"$ref": f"#/$defs/{shape}", "$defs": shapes})


class AcpEditor(Wire):
    """This editor behaves like Zed. It hands over text with LF line endings, and a write replaces the buffer and saves
    it with the file's own line endings.
    """

    def __init__(self, sandbox, *, mode="auto", capabilities=None):
        bridge = [editors.program("node"), Path(__file__).with_name("acp_client.mjs"), sdk()]
        process = sandbox.spawn("acp", *sandbox.flags, "--mode", mode, through=bridge, stdin=subprocess.PIPE)
        super().__init__(sandbox, process=process)
        self.model, self.buffers, self.session = sandbox.model, {}, None
        self.place = {"cwd": str(sandbox.project), "mcpServers": []}
        self.handlers = {"fs/read_text_file": self.read, "fs/write_text_file": self._write}
        files = {"fs": {"readTextFile": True, "writeTextFile": True}}
        offered = files if capabilities is None else capabilities
        self.greeting = self.request("initialize", protocolVersion=1, clientCapabilities=offered)

    def request(self, method, **params):
        result = super().request(method, **params)
        if method in _RESULTS:
            _validator(_RESULTS[method]).validate(result)
        return result

    def send(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    def messages(self):
        return map(json.loads, self.process.stdout)

    def read(self, params):
        path = Path(params["path"])
        return {
            "content": path.read_text("utf-8-sig") if path not in self.buffers and path.exists() else self.buffers[path]
        }

    def answer_with(self, label):
        outcome = {"outcome": "selected", "optionId": label}
        self.handlers["session/request_permission"] = lambda params: {"outcome": outcome}

    def begin(self, *steps, prompt="Do it."):
        self.session = self.session or self.request("session/new", **self.place)["sessionId"]
        self.model.play(*steps)
        blocks = [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
        return self.start("session/prompt", sessionId=self.session, prompt=blocks)

    def prompt(self, *steps, **options):
        assert self.begin(*steps, **options).result(30).get("result") == {"stopReason": "end_turn"}

    def updates(self, kind):
        return [each["update"] for each in self.got("session/update") if each["update"]["sessionUpdate"] == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(each["content"]["text"] for each in self.updates(kind))

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(20) == 0
        for each in self.got("session/update"):
            _validator("SessionNotification").validate(each)

    def _write(self, params):
        path = Path(params["path"])
        self.buffers[path] = params["content"]
        path.write_text(params["content"], "utf-8", newline="\r\n" if b"\r\n" in path.read_bytes() else "\n")
        return {}
