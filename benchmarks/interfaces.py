"""This benchmark times the same everyday calls through an editor, `run`, the chat and ACP, on two real projects.

One is Django. The other is a JavaScript monorepo made of published packages, with this project's `node_modules`. Each
figure is a median in milliseconds, from the model's answer to its next request. It works only on Linux.
"""

import asyncio
import json
import os
import pty
import select
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from _installs import ROOT, editors
from _rig import Batch, Rig, report, rig
from _scenes import commit, settle
from real_project import write_django

from orca_client import Client

assert sys.platform == "linux"

ROUNDS = 5


def write_monorepo(model: Rig) -> None:
    for name in "acp-sdk", "typescript":
        shutil.copytree(editors.node_modules(name), model.project / "packages" / name, symlinks=True)
    shutil.copytree(ROOT / "vscode-extension/node_modules", model.project / "node_modules", symlinks=True)
    (model.project / "package.json").write_text('{"workspaces": ["packages/*/*"]}\n')
    (model.project / ".gitignore").write_text("node_modules\n")
    commit(model)
    settle(model)


def calls(number: int) -> dict[str, Batch]:
    notes = f"notes-{os.urandom(4).hex()}.txt"
    return {
        "grep": [("grep", {"pattern": f"timeout_?{number}"})],
        "glob": [("glob", {"pattern": f"**/*{number}*.json"})],
        "write": [("write_file", {"path": notes, "content": "one\n"})],
        "read": [("read_file", {"path": notes})],
        "edit": [("edit_file", {"path": notes, "old_text": "one", "new_text": "two"})],
        "command": [("shell", {"command": f"sed -i s/two/three/ {notes}"})],
    }


def confined(model: Rig, *arguments: str) -> list[str]:
    return [*model.argv(*arguments)[:-1], "sandbox"]


def through_editor(model: Rig) -> None:
    async def converse() -> None:
        async with Client(model.project, command=confined(model, "serve"), env=model.env) as client:
            events = [each async for each in (await client.new_session()).stream("Go.")]
            assert not any(each.get("isError") for each in events), events

    asyncio.run(converse())


def through_run(model: Rig) -> None:
    subprocess.run(confined(model, "run", "Go."), input=b"", cwd=model.project, env=model.env, capture_output=True)


def through_chat(model: Rig) -> None:
    screen, terminal = pty.openpty()
    env, count, shown = {**model.env, "TERM": "xterm"}, len(model.batches), b""
    with subprocess.Popen(
        confined(model), cwd=model.project, env=env, stdin=terminal, stdout=terminal, stderr=terminal
    ) as chat:
        while b"/help" not in shown:
            shown += os.read(screen, 1 << 16)
        os.write(screen, b"Go.\r")
        while len(model.asked_at) <= count:
            if select.select([screen], [], [], 0.1)[0]:
                os.read(screen, 1 << 16)
        chat.kill()
    os.close(screen)
    os.close(terminal)
    subprocess.run([model.argv()[0], "stop"], cwd=model.project, env=model.env, check=True, capture_output=True)


def through_acp(model: Rig) -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(confined(model, "acp"), cwd=model.project, env=model.env, stdin=pipe, stdout=pipe) as agent:

        def request(method: str, **params: object) -> Any:
            assert agent.stdin and agent.stdout
            agent.stdin.write(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode())
            agent.stdin.write(b"\n")
            agent.stdin.flush()
            return next(each["result"] for each in map(json.loads, agent.stdout) if each.get("id") == method)

        request("initialize", protocolVersion=1, clientCapabilities={})
        session_id = request("session/new", cwd=str(model.project), mcpServers=[])["sessionId"]
        request("session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": "Go."}])


INTERFACES: dict[str, Callable[[Rig], None]] = {
    "editor": through_editor,
    "run": through_run,
    "chat": through_chat,
    "acp": through_acp,
}


def main() -> None:
    figures = dict[str, float]()
    for project, write in ("django", write_django), ("monorepo", write_monorepo):
        with rig() as model:
            write(model)
            subprocess.run(
                [model.argv()[0], "trust"], cwd=model.project, env=model.env, check=True, capture_output=True
            )
            for interface, converse in INTERFACES.items():
                model.play([batch for number in range(ROUNDS) for batch in calls(number).values()])
                converse(model)
                assert [each.read_text() for each in model.project.glob("notes-*")] == ["three\n"] * ROUNDS
                for each in model.project.glob("notes-*"):
                    each.unlink()
                for index, name in enumerate(names := calls(0)):
                    figures[f"{project}.{interface}.{name}"] = statistics.median(model.waits()[index :: len(names)])
                figures[f"{project}.{interface}.firstCommand"] = model.waits()[len(names) - 1]
    report(figures)


if __name__ == "__main__":
    main()
