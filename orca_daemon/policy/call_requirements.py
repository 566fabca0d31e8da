"""This module works out which permissions a call of each kind of tool needs, and how to describe the call to the
user.
"""

import asyncio
import json
from dataclasses import replace

from harness.kernel import Call, ToolContext
from harness.tools import Subagent
from harness.tools.fetch import Fetch, address, host_of
from harness.tools.interpreters import CodeTool
from harness.tools.process import Process
from harness.tools.shell import Shell
from harness.workspace import Workspace
from harness.workspace.processes.confinement import Access
from orca_daemon.policy import requirements, sensitive_paths
from orca_daemon.policy.command_requirements import of_command
from orca_daemon.policy.grants import Grant
from orca_daemon.policy.requirements import (
    PROJECT_CODE,
    CallRequirements,
    MayRunProject,
    Requirement,
    StatesRequirements,
    Surroundings,
)

_HOW = {"network": " with the network", "full": " outside the sandbox"}


async def of_call(call: Call, context: ToolContext, around: Surroundings, access: Access | None) -> CallRequirements:
    """Returns the permissions that `call` needs in order to run with `access`.

    `access` is None where commands are not confined. Raises `ToolError` for bad arguments.
    """
    found = await _unconfined(
        call, context, replace(around, leaves_sandbox=access == "full"), _HOW.get(access or "", "")
    )
    return replace(found, needs=[_with_access(need, access) for need in found.needs]) if access else found


def _with_access(need: Requirement, access: Access) -> Requirement:
    if need.kind != "command":
        return need if access == "full" else replace(need, passes="always")  # the sandbox limits access to files
    if access in ("read", "confined"):
        return replace(need, passes="always")
    level = "project" if access == "full" and need.caution == PROJECT_CODE else access
    also = tuple(replace(each, access=level) for each in need.also)
    return replace(need, grant=need.grant and replace(need.grant, access=level), also=also)


async def _unconfined(call: Call, context: ToolContext, around: Surroundings, how: str) -> CallRequirements:
    async def running(command: str, where: str = "") -> CallRequirements:

        needs = await asyncio.to_thread(of_command, command, around)
        comma = "," if where and how else ""
        return CallRequirements(needs, f"Run `{command}`{where}{comma}{how}", command)

    match tool := context.tool:
        case Shell():
            return await running(tool.parse(call.arguments).command)
        case Process() if call.arguments.get("action") == "start":
            return await running(tool.parse(call.arguments).command, " in the background")
        case Process() if call.arguments.get("action") == "write":  # the process may be a shell
            given = tool.parse(call.arguments)
            command = tool.find(given.id, context).command
            need = Requirement("command", given.input, Grant("input", command))
            title = f"Send {json.dumps(given.input, ensure_ascii=False)} to `{command}`"
            return CallRequirements([need], f"{title}, which runs{how}" if how else title)
        case CodeTool():
            return _code(tool, tool.parse(call.arguments).code, around.workspace)
        case Fetch():
            url = address(tool.parse(call.arguments).url)
            return CallRequirements([Requirement("host", host_of(url), Grant("host", host_of(url)))], f"Fetch {url}")
        case StatesRequirements():
            return tool.call_requirements(call.arguments)
        case Process() | Subagent():
            return CallRequirements([])
    assert tool
    needs = requirements.of_call(call, tool, around)
    is_projects = isinstance(tool, MayRunProject) and tool.may_run_project(around.workspace.root)
    return CallRequirements([replace(need, caution=PROJECT_CODE) for need in needs] if is_projects else needs)


def _code(tool: CodeTool, code: str, workspace: Workspace) -> CallRequirements:
    """Returns the permissions that are needed to run `code` in an interpreter.

    The code counts as a command, so that deny rules are matched against its words.
    """
    program = tool.argv()[0]
    own = f" ({workspace.files.label(program)})" if sensitive_paths.is_inside(workspace.roots(), program) else ""
    need = Requirement("command", f"{tool.name} {code}", Grant("tool", tool.name))
    return CallRequirements([need], f"Run `{code}` in {tool.language}{own}", code)
