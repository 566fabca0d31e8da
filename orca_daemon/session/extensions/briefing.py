"""This module tells the model the facts that can change in mid-session, and so cannot be in the system prompt."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from harness.environment import Environment
from harness.kernel import AssistantMessage, Extension, Run, Transcript, UserMessage
from harness.platform import system
from harness.workspace import Workspace
from harness.workspace.files import disk
from harness.workspace.files.checkouts import git_folder_of, top_of
from harness.workspace.processes.children import model_shell
from orca_daemon.common.notices import has_extra, notice
from orca_daemon.policy import unattended
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.sandboxing import Sandboxing

_PLAN = "[Plan mode: you can only read. Investigate, then answer with a plan.]"
_PLAN_OF_PARENT = "[Plan mode: you can only read.]"
_SANDBOX = "[Commands run in a sandbox: they can write in the project"
_NOBODY = "[Nobody is here to answer or approve: whatever needs a yes is denied. What passes: {}.]"
_COPY = (
    "[This folder is your own copy of the project, and your work is merged back for you. Files that git "
    "ignores may be missing.]"
)
_NO_SANDBOX = "[Commands no longer run in a sandbox.]"
_NO_PLAN = "[Plan mode is over. You can make changes now.]"
_MAX_HEAD_BYTES = 1000
_NO_FOLDERS = "[The workspace has no other folders any more.]"


class Briefing(Extension):
    """This extension tells the model its folder, branch and date, what its mode allows, and which of its background
    processes have ended.
    """

    def __init__(
        self,
        permissions: Permissions,
        workspace: Workspace,
        sandboxing: Sandboxing,
        *,
        is_copy: bool,
        is_attended: bool,
    ) -> None:
        self._is_copy = is_copy
        self._workspace = workspace
        self._sandboxing = sandboxing
        self._permissions = permissions
        self._is_attended = is_attended

    async def before_turn(self, run: Run) -> None:
        others = ", ".join(self._workspace.roots()[1:])
        mode = self._sandboxing.mode
        facts = [_place(self._workspace.root, self._workspace.environment)]
        if self._is_copy:
            facts.append(_COPY)
        facts += [
            f"[Other folders in this workspace: {others}]" if others else _NO_FOLDERS,
            _NO_PLAN if mode != "plan" else _PLAN_OF_PARENT if run.parent else _PLAN,
        ]
        if mode == "sandbox" and not self._sandboxing.problem:
            facts.append(self._sandbox())
        if not self._is_attended and mode not in ("auto", "plan"):
            facts.append(_NOBODY.format(unattended.allowed_unasked(self._permissions)))
        told = run.state.get(self) or _told(run.transcript)
        assert isinstance(told, list)
        news = [fact for fact in facts if fact not in told]
        if _has_sandbox(told) and not _has_sandbox(facts) and mode != "plan":
            news.append(_NO_SANDBOX)
        if news:
            standing = [fact for fact in facts if fact not in (_NO_FOLDERS, _NO_PLAN)]
            # Every fact is repeated each time, so that the newest notice alone is enough after a compaction.
            message = notice("\n".join(dict.fromkeys([*standing, *news])), self._workspace.secrets)
            lasting = {"lasting": "briefing", "text": "\n".join(standing)}
            run.append(replace(message, receipts=(lasting,), extra={"briefing": facts}))
        run.state[self] = facts
        processes = () if run.parent else self._workspace.background.of(run.transcript.session_id).values()
        if ended := [each.take_ending() for each in processes if not each.is_running and not each.is_end_shown]:
            run.append(notice("\n".join(ended), self._workspace.secrets))

    def _sandbox(self) -> str:
        writing = ", and commit" if self._is_copy else ", but not in .git"
        if system.TEMPORARY != "/tmp":
            writing = f" and {system.TEMPORARY} (/tmp is closed){writing}"
        hosts = f"Through a proxy they reach {unattended.reachable(self._permissions)}"
        if not self._is_attended:
            return f"{_SANDBOX}{writing}. {hosts}.]"
        leaving = "outside the sandbox" if self._is_copy else "outside the sandbox (git commit)"
        return f'{_SANDBOX}{writing}. {hosts}; for another, the user is asked. To run {leaving}, pass access: "full".]'


def ends_with_plan(transcript: Transcript) -> bool:
    """Returns whether the last message is an answer that the model gave while it was told to plan."""
    messages = transcript.messages
    return bool(messages) and isinstance(messages[-1], AssistantMessage) and _PLAN in _told(transcript)


def _has_sandbox(facts: Sequence[str]) -> bool:
    return any(each.startswith(_SANDBOX) for each in facts)


def _place(root: str, environment: Environment) -> str:
    facts = [
        f"Project folder: {root}",
        _head(root, environment.real_home),
        f"{model_shell([root], environment).description} on {system.NAME_FOR_MODEL}",
        date.fromtimestamp(environment.clock.now()).isoformat(),
    ]
    python = next(
        (each for each in (".venv", "venv") if os.path.exists(os.path.join(root, each, system.VENV_PYTHON))), ""
    )
    if python and os.path.dirname(os.path.join(root, python, system.VENV_PYTHON)) not in environment.path_folders():
        facts.append(f"the project's Python is {os.path.join(python, system.VENV_PYTHON)}, which is not on the PATH")
    return f"[{'; '.join(filter(None, facts))}]"


def _head(root: str, home: str) -> str:
    """Describes the git branch that is checked out at `root`, or returns "" if it cannot be found. It reads git's HEAD
    file instead of running git, since it is called before every turn.
    """
    with suppress(OSError, ValueError):
        head = disk.read(os.path.join(git_folder_of(top_of(root, home) or root), "HEAD"))
        text = " ".join(head[:_MAX_HEAD_BYTES].decode().split())
        if text.endswith("/.invalid"):  # the repository keeps its refs in a format that only git reads
            return "git repository"
        return f"git branch {text.removeprefix('ref: refs/heads/')}" if text.startswith("ref:") else "detached HEAD"
    return ""


def _told(transcript: Transcript) -> list[str]:
    """Returns the facts of the latest briefing. They are read from the transcript, so that they are right after a
    restart or a rewind.
    """
    for message in reversed(transcript.selected(has_extra)):
        match message:
            case UserMessage(extra={"briefing": [*told]}):
                return told
    return [_NO_FOLDERS, _NO_PLAN]
