"""This module sets up the sandbox for each call that the policy has confined, and tells the model what the sandbox
blocked.
"""

import asyncio
import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from harness.environment import Environment
from harness.kernel import (
    Call,
    ErrorEvent,
    Event,
    Extension,
    NoticeEvent,
    Request,
    ResultEvent,
    Run,
    ToolContext,
    ToolResult,
)
from harness.tools.process import Process
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.processes.confinement import UNCONFINED, Access, Confinement
from harness.workspace.sandbox.hints import ConfinedRun, hints
from harness.workspace.sandbox.session_sandbox import Prepared
from harness.workspace.sandbox.walls import SandboxError, Walls
from orca_daemon.policy.sandboxing import Sandboxing, described

_PATH = re.compile(r"(?<![\w/.:])(?:~|\$HOME|\.\.)?/[\w@+./-]{1,300}")
_MAX_PATHS = 50
_THINKING_SECONDS = 0.2
_READ_CHARS = 8000


class ConfineCommands(Extension):
    def __init__(
        self, sandboxing: Sandboxing, workspace: Workspace, emit: Callable[[Event], object], is_attended: bool
    ) -> None:
        self._sandboxing = sandboxing
        self._root = workspace.root
        self._background = workspace.background
        self._environment = workspace.environment
        self._emit = emit
        self._is_attended = is_attended

    async def before_model(self, request: Request, run: Run) -> Request:
        """Schedules the sandbox's self-test for the time when the model is thinking, so that the test competes with
        neither the request nor a call.
        """
        self._stop_waiting(run)
        run.state[self] = asyncio.get_running_loop().call_later(_THINKING_SECONDS, self._sandboxing.start_check)
        return request

    def on_batch(self, calls: Sequence[Call], run: Run) -> None:
        self._stop_waiting(run)

    def on_end(self, end: ResultEvent | ErrorEvent, run: Run) -> None:
        self._stop_waiting(run)
        if not run.parent and not (isinstance(end, ResultEvent) and end.status == "completed"):
            self._sandboxing.hosts.reset()

    async def before_tool(self, call: Call, context: ToolContext) -> ToolResult | None:
        if (access := Confinement.of(context).access) == "full" or call.arguments.get("action") == "stop":
            return None

        try:
            prepared = await self._sandboxing.sandbox.prepare(access, Confinement.of(context).launcher)
        except SandboxError as error:
            return ToolResult(f"Not run, since it cannot be confined: {error}. Call it again to ask the user.", True)
        prepared.confinement.assign(context)
        context.run.state[self, call.id] = prepared
        if access == "confined":
            self._sandboxing.hosts.begin(call)
        return None

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        prepared = cast("Prepared | None", context.run.state.pop((self, call.id), None))
        if (access := self._access(call, context)) is None:
            return result
        notes = []
        if access == "confined":
            has_processes = any(each.is_running for each in self._background.of(context.session_id).values())
            notes = await self._sandboxing.hosts.end(call, has_failed=result.is_error, has_processes=has_processes)
        if access != "full":
            notes += await self._hints(call, result, access, prepared, bool(notes))
        if prepared and access != "read" and (created := await self._sandboxing.sandbox.created(prepared)):
            named = paths.named(self._root, created)
            self._emit(
                NoticeEvent("warning", f"A command created {named}. Look at that before a program of yours uses it.")
            )
            notes.append(f"[Sandbox: {named} is protected from now on, and the user has been told.]")
        display = result.display or {"kind": "command", **described(access)}
        return replace(result, text="\n".join([result.text, *notes]), display=display)

    def _stop_waiting(self, run: Run) -> None:
        if timer := cast("asyncio.TimerHandle | None", run.state.pop(self, None)):
            timer.cancel()

    def _access(self, call: Call, context: ToolContext) -> Access | None:
        """Returns the access with which the call ran, or for a call about a background process, the access of that
        process. Returns None where the sandbox plays no part.
        """
        if (confinement := Confinement.of(context)) is not UNCONFINED:
            return confinement.access if confinement.prefix or confinement.access == "full" else None
        if isinstance(tool := context.tool, Process) and isinstance(number := call.arguments.get("id"), int):
            process = tool.workspace.background.of(context.session_id).get(number)
            return process.confinement.access if process and process.confinement.prefix else None
        return None

    async def _hints(
        self, call: Call, result: ToolResult, access: Access, prepared: Prepared | None, was_host_refused: bool
    ) -> list[str]:
        output, command = result.text, str(call.arguments.get("command", ""))
        if len(output) > 2 * _READ_CHARS:
            output = output[:_READ_CHARS] + output[-_READ_CHARS:]
        ran = ConfinedRun(
            command, output, access, result.is_error, was_host_refused=was_host_refused, home=self._environment.home
        )
        if prepared:
            walls, text = prepared.walls, f"{command}\n{output}"
            unseen = await asyncio.to_thread(_unseen, text, self._root, walls, self._environment) if "/" in text else ""
            may_write_git = any(path.endswith(".git") and right == "write" for path, right in walls.rights.items())
            masked = _masked(command, self._root, prepared)
            ran = replace(ran, unseen=unseen, masked=masked, may_write_git=may_write_git)
        if self._sandboxing.mode == "plan":
            return hints(ran, "Plan mode allows no more.")
        return hints(ran, "" if self._is_attended else "Nobody is here to allow more.")


def _unseen(text: str, root: str, walls: Walls, environment: Environment) -> str:
    """Returns the first path in `text` that exists but that the sandbox hid from the command, or "" if there is
    none.
    """
    for found in itertools.islice(_PATH.finditer(text), _MAX_PATHS):
        path = os.path.realpath(os.path.join(root, environment.expand_home(found[0].replace("$HOME", "~"))))
        is_on_the_way = any(paths.is_within(path, each) for each in (root, "/tmp")) or path.startswith(
            ("/dev", "/proc")
        )
        if not is_on_the_way and walls.right_at(path) == "none" and os.path.exists(path):
            return found[0]
    return ""


def _masked(command: str, root: str, prepared: Prepared) -> str:
    """Returns the first hidden file of the project that `command` names, or "" if there is none."""
    walls = prepared.walls
    for path in prepared.marked:
        name = paths.label(root, path)
        is_named = name in command and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w./-])", command)
        if is_named and walls.right_at(path) == "none" and path not in walls.stand_ins and os.path.isfile(path):
            return name
    return ""
