"""The `shell` tool runs a command and waits for it to end."""

import asyncio
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from harness.kernel import Call, Concurrency, Json, Parallel, Serial, ToolContext, ToolError, ToolResult
from harness.platform import system
from harness.tools.base import Arguments, WorkspaceTool
from harness.tools.commands import DEFAULT_SECONDS, MAX_SECONDS, Capture, exit_words, in_seconds, require_runnable
from harness.workspace import Workspace
from harness.workspace.processes.children import model_shell
from harness.workspace.processes.confinement import Confinement

_PATCHING = re.compile(
    r"""\s*(?:cd (?P<folder>'[^']+'|"[^"$`]+"|[\w./-]+) *&&\s*)?apply_?patch\b[ \t]*(?P<rest>.*)""", re.DOTALL
)
_GIVEN_PATCH = re.compile(
    r"""<<-? *(['"]?)(\w+)\1 *\r?\n(?P<text>.*?)\n[ \t]*\2\b(?P<then>\s*|\r?\n.*)|(['"])(?P<quoted>.*)\5\s*""",
    re.DOTALL,
)


class ShellArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float = Field(DEFAULT_SECONDS, gt=0, description=f"Seconds, default {DEFAULT_SECONDS}")
    parallel: bool = Field(False, description="Overlap with this turn's other calls")
    access: Literal["network", "full"] | None = None


class Shell(WorkspaceTool[ShellArguments]):
    """This tool runs a shell command in the workspace's root.

    A command for which `may_overlap` returns false runs alone and in call order, unless the call sets `parallel`.
    Without `may_overlap`, all commands may overlap.
    """

    name = "shell"
    verb = "Run"
    kind = "execute"
    description = (
        f"Run a {system.SHELL_NAME} command with no input. Each starts anew in the project folder: cd does not last."
    )
    arguments = ShellArguments
    other_names: ClassVar = {
        "command": "cmd script",
        "folder": "workdir cwd directory dir_path working_directory",
        "background": "run_in_background is_background",
        "unconfined": "dangerously_disable_sandbox with_escalated_permissions sandbox_permissions",
        "": "max_output_tokens yield_time_ms login prefix_rule require_user_approval",
    }
    runs_code = True

    def __init__(self, workspace: Workspace, may_overlap: Callable[[str], bool] | None = None) -> None:
        super().__init__(workspace)
        self._may_overlap = may_overlap

    def resolve(self, call: Call) -> Call:
        """Redirects a command that applies a patch to `apply_patch`, and a background command to `process`."""
        arguments = dict((call := super().resolve(call)).arguments)
        command = str(arguments.get("command"))
        if (patching := _PATCHING.fullmatch(command)) and (given := _GIVEN_PATCH.fullmatch(patching["rest"])):
            text = given["text"] or (given["quoted"] or "").replace("'\"'\"'", "'").replace("'\\''", "'")
            more = {"folder": shlex.split(patching["folder"] or "''")[0], "skipped": (given["then"] or "").strip()}
            return replace(call, name="apply_patch", arguments={"input": text, **{k: v for k, v in more.items() if v}})
        if re.search(r"(?m)(?:^|[;&|] *)apply_?patch *<<", command) and "*** Begin Patch" in command:
            raise ToolError("Nothing ran. Give apply_patch a call of its own, with no command before it.")
        if "background" not in arguments:
            return call
        if str(arguments.pop("background")).lower() == "true":
            return replace(call, name="process", arguments={"action": "start", **arguments})
        return replace(call, arguments=arguments)

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if str(arguments.pop("unconfined", "")).lower() in ("true", "require_escalated"):
            arguments["access"] = "full"
        if isinstance(words := arguments.get("command"), list) and all(isinstance(each, str) for each in words):
            is_script = len(words) == 3 and re.fullmatch(r"(?:.*/)?(?:ba|z)?sh -l?c", " ".join(words[:2]))
            arguments["command"] = words[-1] if is_script or len(words) == 1 else shlex.join(words)
        if isinstance(arguments.get("folder"), str) and isinstance(arguments.get("command"), str):
            arguments["command"] = self._in_folder(arguments["command"], arguments.pop("folder"))
        return in_seconds(arguments)

    def _in_folder(self, command: str, folder: str) -> str:
        if not folder or (path := self.workspace.resolve(folder)) == self.workspace.root:
            return command
        if system.SHELL_NAME != "bash":
            raise ToolError("Bad arguments. There is no argument for the folder: start the command with cd.")
        is_one_chain = _PATCHING.fullmatch(command) or not re.search(r"[;\n]|\|\||(?<![&>])&(?![&>])", command)
        place = shlex.quote(os.path.join(".", name) if (name := self.files.label(path))[0] == "-" else name)
        return f"cd {place} && " + (command if is_one_chain else f"{{ {command}\n}}")

    def classify(self, arguments: Json) -> Concurrency:
        if self._may_overlap is None or (given := self.parse(arguments)).parallel:
            return Parallel(after_keyed=True)
        return super().classify(arguments) if self._may_overlap(given.command) else Serial()

    async def execute(self, arguments: ShellArguments, context: ToolContext) -> ToolResult:
        require_runnable(arguments.command)
        seconds, output = min(arguments.timeout, MAX_SECONDS), Capture(self.workspace, context)
        root = self.workspace.root
        try:
            async with asyncio.timeout(seconds):
                shell = model_shell([root], self.workspace.environment)
                argv, variables = shell.launch(arguments.command, tells_of_pipes=True)
                confinement = Confinement.of(context).with_variables(variables)
                code = await self.workspace.processes.run(argv, root, output.add, confinement=confinement)
            ending = f"[{exit_words(code)}]" if code else ""
        except TimeoutError:
            ending = f"[Stopped after {seconds:g} s. Raise timeout (at most {MAX_SECONDS}), or use the process tool.]"
        finally:
            output.finish()
        return ToolResult(output.text(ending), is_error=bool(ending))
