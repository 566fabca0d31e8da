"""This module turns the tool list in a command's or an agent's file into a limit on a run. It does no I/O."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.kernel import Call, Tool
from harness.kernel.frozen import frozen
from harness.kernel.messages import Denial
from harness.platform import system
from harness.tools.base import only_reads
from harness.tools.narrowing import ToolRestriction
from orca_daemon.policy.shell import looking, wrappers

_EDITS = "edit_file apply_patch rename_symbol"
_MEANINGS = {
    "read view readfile notebookread": "read_file",
    "ls listdirectory filesearch": "glob",
    "textsearch": "grep",
    "search codebase usages": "grep glob read_file symbols",
    "lsp problems": "diagnostics symbols",
    "edit multiedit notebookedit": _EDITS,
    "write createfile": "write_file apply_patch",
    "editfiles": f"{_EDITS} write_file move_file delete_file",
    "bash powershell runcommands runinterminal execute terminal": "shell process",
    "webfetch web": "fetch",
    "task agent runsubagent": "subagent",
    "todowrite todos": "todo",
    "askuserquestion": "ask_user",
    "skill": "skill__*",
}
_OURS = {name: ours.split() for names, ours in _MEANINGS.items() for name in names.split()}
_PARTS = {"runtests": ["shell"], "bashoutput": ["process"], "killshell": ["process"]}
"""Each of these tools can do only a part of what ours can."""
_ALWAYS = "search_tools", "call_tool", "read_tool_result"
_ENTRY = re.compile(r"([^\s(,]+)(?:\(([^()]*)\))?")


@dataclass(slots=True)
class ToolList:
    names: list[str] = field(default_factory=list)
    """These are the names of the daemon's own tools, and may contain wildcards."""
    commands: list[str] = field(default_factory=list)
    """These are the shell commands that the list names, as in `Bash(git add:*)`.

    In a list of allowed tools, `shell` may run only these, unless `names` has that tool too.
    """

    @staticmethod
    def of(entries: Iterable[str], *, widely: bool = False) -> "ToolList":
        """Builds a list from the daemon's own tool names, and from the names that Claude Code and Copilot use.

        An entry that means nothing here matches no tool. Nor does one that stands for less than our tool can do, such
        as `Edit(docs/**)`, unless the list is read `widely`, as one that denies is.
        """
        made = ToolList()
        for name, detail in _ENTRY.findall(" ".join(entries)):
            group, _, last = (name := name.lower()).rpartition("/")
            if name in ("bash", "shell") and detail.strip("*: "):
                made.commands += (re.sub(r"[: ]\*$", "", each.strip()) for each in detail.split(","))
            elif last in _PARTS or detail.strip("*: "):
                made.names += (_PARTS.get(last) or _OURS.get(last, [name])) if widely else ()
            elif name.startswith("mcp__"):
                made.names.append(tool if "__" in (tool := name.removeprefix("mcp__")) else f"{tool}__*")
            else:
                made.names += _OURS.get(last, ()) or [name, f"{group}__{last}" if group else f"{name}__*"]
        return made

    def has(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name.lower(), each) for each in self.names)


@frozen
class Limit:
    """A limit decides which tools and commands a command file or an agent file lets a run use.

    `allowed` is None if all tools are allowed. With `may_read`, every call that only reads is allowed too.
    """

    allowed: ToolList | None
    denied: ToolList
    may_read: bool

    def lists(self, name: str) -> bool:
        if name in _ALWAYS or self.denied.has(name):
            return name in _ALWAYS
        allowed = self.allowed
        return allowed is None or self.may_read or allowed.has(name) or (name == "shell" and bool(allowed.commands))

    def narrowing(self, owner: str) -> ToolRestriction | None:
        if self.allowed is None and self.denied == ToolList():
            return None
        reason = f"{owner} is limited to the tools and commands that its file lists."
        if self.allowed is not None:
            listed = [*dict.fromkeys(self.allowed.names), *(f"the command `{each}`" for each in self.allowed.commands)]
            if self.may_read:
                listed.append("all that only reads")
            reason += f" It may use: {', '.join(listed) or 'no tool'}."
        return ToolRestriction(self._allows, Denial(reason, reason[:1].upper() + reason[1:]))

    def _allows(self, call: Call, tool: Tool) -> bool:
        command = str(call.arguments.get("command") or "") if call.name in ("shell", "process") else ""
        if call.name in _ALWAYS or self.denied.has(call.name):
            return call.name in _ALWAYS
        if command and self.denied.commands and any(each is not False for each in _fits(command, self.denied.commands)):
            return False
        if self.allowed is None or self.allowed.has(call.name):
            return True
        if self.may_read and (
            only_reads(tool, call.arguments) or (call.name == "shell" and looking.changes_nothing(command))
        ):
            return True
        return call.name == "shell" and bool(self.allowed.commands) and all(_fits(command, self.allowed.commands))


def _fits(line: str, patterns: Sequence[str]) -> list[bool | None]:
    """Returns, for each command in the shell line, whether it starts with one of `patterns`.

    None is added if part of the line cannot be understood, and False is added if the line redirects into a file.
    """

    script = wrappers.flattened(line, system.SHELL_NAME == "bash")
    texts = [" ".join(word.text for word in each.words) for each in script.commands]
    found: list[bool | None] = [
        any(fnmatch.fnmatchcase(f"{text} ", f"{each} *") for each in patterns) for text in texts
    ]
    writes = [word for word in script.writes if word.text != "/dev/null"]
    if not script.is_clear:
        found.append(None)
    if writes:
        found.append(False)
    return found
