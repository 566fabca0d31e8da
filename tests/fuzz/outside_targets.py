"""This module asserts what must hold for the readers of what other programs write, or of files that may be damaged."""

import asyncio
import json
import socket
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.environment import Environment
from harness.kernel import RunError
from harness.tool_folders import ToolFolders
from harness.tracer.log import LogReader
from harness.workspace.recording import trace_log
from harness.workspace.sandbox.outbound import RefusedError
from harness.workspace.sandbox.proxy import Proxy
from orca_daemon.addons import claude_plugins
from orca_daemon.common.errors import UnusableError
from orca_daemon.config import other_agents
from orca_daemon.session.review import comment_file
from orca_daemon.session.review.anchors import Anchors

_JSON_SETTINGS = ".claude/settings.json", ".claude.json", ".codex/hooks.json", ".config/opencode/opencode.json"


def other_settings(data):
    """Checks that other agents' settings in JSON are translated or named, and never raise."""
    _translate(dict.fromkeys(_JSON_SETTINGS, data))


def codex_settings(data):
    """Checks the same for Codex's TOML and for its rules."""
    _translate({".codex/config.toml": data, ".codex/rules/a.rules": data})


def plugins(data):
    """Checks that a plugin's or a marketplace's manifest is either read or refused with a reason."""
    names = claude_plugins.MANIFEST, claude_plugins.MARKETPLACE, ".mcp.json", "hooks/hooks.json"
    with _folder(dict.fromkeys(names, data)) as root, suppress(UnusableError):
        claude_plugins.places(root, "commands")
        json.dumps(claude_plugins.servers(root, Path(root), str))
        claude_plugins.hooks(root, Path(root))
        assert all(isinstance(each, dict) for each in claude_plugins.catalogue(root).values())


def comments(data):
    """Checks that stored comments are refused with a reason, or else can be placed in a file."""
    with _folder({"a.json": data}) as root, suppress(RunError):
        anchors = Anchors()
        anchors.places = {each.id: each.place for each in comment_file._read(Path(root, "a.json"))[0]}
        anchors.match("one\ntwo\n")
        assert all(0 <= each.row <= 2 for each in anchors.places.values())


def trace_logs(data):
    """Checks that a tracer's log which a kill or a full disk has cut at some places can still be read. `data` says
    where to cut.
    """
    version = [[1, 4, 0, 0o100644], [0, 4]]
    entries = [["old", 1, "/p/a", version, False], ["new", 1, "/p/a", None, False, 0], ["old", 1, "/p/b", None, True]]
    entries += [["moved", 1, "/p/a", "/p/b"], ["new", 1, "/p/b", version, False, 0], ["refused", 1, "/p/c", "full"]]
    lines = [
        json.dumps(entries[kind % len(entries)]).encode()[:size]
        for kind, size in zip(data[::2], data[1::2], strict=False)
    ]
    with _folder({"1.index": b"\n".join(lines), "1.data": b"old\n"[: len(data) % 8]}) as root:
        for outcome in trace_log.read(LogReader(root, 1), "/p", ToolFolders("/p"), {}, {}).outcomes.values():
            assert all(
                each.data == b"old\n" for found in outcome.differences for each in (found.old, found.new) if each
            )


def proxy_requests(data):
    """Checks that whatever a command sends to the proxy is answered with a refusal, or with nothing."""

    class ClosedGate:
        async def admit(self, host):
            raise RefusedError("no host is allowed")

        def admit_local(self, host, addresses):
            raise RefusedError("no host is allowed")

    async def exchange():
        failures = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: failures.append(context))
        proxy = Proxy(socket.create_server(("127.0.0.1", 0)), ClosedGate(), Environment({}, "/", "/"))
        reader, writer = await asyncio.open_connection(*proxy.listener.getsockname())
        writer.write(data), writer.write_eof()
        with suppress(ConnectionError):
            assert (await reader.read())[:12] in (b"", b"HTTP/1.1 400", b"HTTP/1.1 403")
        writer.close()
        await proxy.close()
        assert not failures

    asyncio.run(exchange())


ALL = other_settings, codex_settings, plugins, comments, trace_logs, proxy_requests


def _translate(files):
    with _folder(files) as home:
        environment = Environment({}, home, home)
        for each in other_agents.translations(home, environment, of_user=True):
            json.dumps([each.allow, each.deny, each.hooks, list(each.servers), each.left_out, each.unheld])
        other_agents.denials(home, environment, str)


@contextmanager
def _folder(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        yield folder
