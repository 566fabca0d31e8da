"""What a call of each kind of tool needs, and how that is put to the user."""

import json
from dataclasses import dataclass

from harness.kernel import Call, ToolContext
from harness.tools.fetch import Fetch, address, host_of
from harness.tools.interpreters import CodeTool
from harness.tools.process import Process
from harness.tools.shell import Shell
from harness.tools.subagent import Subagent
from harness.workspace import Workspace
from orca_daemon.host.memory.tool import Memory
from orca_daemon.host.policy import command_needs, needs, places
from orca_daemon.host.policy.grants import Grant
from orca_daemon.host.policy.needs import Need


@dataclass(frozen=True, slots=True)
class Demand:
    needs: list[Need]
    title: str = ""
    """Empty if it follows from the needs."""
    command: str | None = None
    """What would run. The title holds it too, in backticks."""


def of_call(call: Call, context: ToolContext, workspace: Workspace, is_trusted: bool) -> Demand:
    """Raises `ToolError` for bad arguments."""

    def running(command: str, where: str = "") -> Demand:
        return Demand(command_needs.of_command(command, workspace, is_trusted), f"Run `{command}`{where}", command)

    match tool := context.tool:
        case Shell():
            return running(tool.parse(call.arguments).command)
        case Process() if call.arguments.get("action") == "start":
            return running(tool.parse(call.arguments).command, " in the background")
        case Process() if call.arguments.get("action") == "write":  # the process may be a shell
            given = tool.parse(call.arguments)
            command = tool.find(given.id, context).command
            need = Need("command", given.input, Grant("input", command))
            return Demand([need], f"Send {json.dumps(given.input, ensure_ascii=False)} to `{command}`")
        case CodeTool():
            return _code(tool, tool.parse(call.arguments).code, workspace)
        case Fetch():
            url = address(tool.parse(call.arguments).url)
            return Demand([Need("host", host_of(url), Grant("host", host_of(url)))], f"Fetch {url}")
        case Memory() if not tool.only_reads(call.arguments):
            return _note(tool, call)
        case Process() | Memory() | Subagent():
            return Demand([])
    assert tool
    return Demand(needs.of_call(call, tool, workspace))


def _code(tool: CodeTool, code: str, workspace: Workspace) -> Demand:
    """It counts as a command, so that deny rules see its words."""
    program = tool.argv()[0]
    own = f" ({workspace.files.label(program)})" if places.is_inside(workspace.roots(), program) else ""
    need = Need("command", f"{tool.name} {code}", Grant("tool", tool.name))
    return Demand([need], f"Run `{code}` in {tool.language}{own}", code)


def _note(tool: Memory, call: Call) -> Demand:
    """A note steers later sessions, so it is held like an edit. One for every project is held like one outside."""
    given = tool.parse(call.arguments)
    note = tool.subject(given)
    where = "every project" if note.scope == "user" else "this workspace"
    need = Need("tool", tool.name, Grant("notes", where), "never" if note.scope == "user" else "edit")
    return Demand([need], f"{'Remember' if given.action == 'save' else 'Forget'} for {where}: {note.text}")
