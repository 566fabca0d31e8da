"""This module groups the parts of a session that belong to the checkout in which the session works."""

import os
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.workspace import Workspace
from harness.workspace.changes.recording import Recording
from orca_daemon.addons.addons import Addons
from orca_daemon.config import Config
from orca_daemon.policy.approval import Answer, Question
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.policy import Policy
from orca_daemon.policy.sandboxing import Sandboxing
from orca_daemon.project.project import Project
from orca_daemon.services import Services
from orca_daemon.session.built_in_tools import BUILT_IN_TOOLS
from orca_daemon.session.client import Client
from orca_daemon.session.events import Events
from orca_daemon.session.extensions.external_changes import ExternalChanges
from orca_daemon.session.extensions.record_commands import RecordCommands
from orca_daemon.session.language_setup import LanguageSetup
from orca_daemon.session.overrides import Overrides
from orca_daemon.storage import store

if TYPE_CHECKING:
    from orca_daemon.session.hooks import Hooks


class Workplace:
    """A workplace holds the workspace, journal, policy, sandbox and add-ons for work in one checkout. Each session has
    a workplace, and so has each isolated subagent. `approve` and `choose_sandbox` are passed on to `Policy`.
    """

    def __init__(
        self,
        session_id: str,
        project: Project,
        services: Services,
        client: Client,
        events: Events,
        overrides: Overrides,
        approve: Callable[[Question], Coroutine[None, None, Answer]],
        choose_sandbox: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.session_id = session_id
        self.project = project
        self._events = events
        self._hooks: Hooks | None = None
        self._overrides = overrides
        self._config: tuple[Config, Config] | None = None
        originals = [copy.original_top for copy in project.copies()]
        self.permissions = permissions = Permissions(
            session_id, self.config, project.roots, services.grants, events.warn_once, project.home, originals
        )
        self.workspace = workspace = Workspace(
            project.root,
            files=project.files,
            other_roots=project.roots,
            session_folder=store.files_folder,
            hidden_variables=services.keys.variables,
            secrets=services.keys.secrets,
            conceals=permissions.conceals,
            journal_folder=os.path.join(project.copy.folder, "journal") if project.copy else None,
            adjust_variables=project.adjust_variables,
        )
        self.journal = workspace.journal(session_id)
        self.recording = recording = Recording(session_id, self.journal, project.observer)
        self.commands = RecordCommands(
            workspace, project.observer, recording, lambda: overrides.config.settings.save_before_commands, events.emit
        )
        self.sandboxing = Sandboxing(project.sandbox, project.observer, permissions, workspace, events.warn_once)
        self.policy = Policy(permissions, workspace, approve, events.emit, self.sandboxing, choose_sandbox)
        self.external = ExternalChanges(workspace, session_id, project.watcher, events.emit)
        ask = self.policy.ask if client.takes_questions else None
        self.addons = Addons(workspace, project.mcp.servers, BUILT_IN_TOOLS, events.warn_once, ask)
        self.language = LanguageSetup(project, client, workspace, recording, self.sandboxing)
        workspace.background.changed.connect(self.commands.processes_changed)
        recording.changed.connect(self.external.observed)
        self._stop_listening = overrides.changed.connect(self.policy.reconsider)

    def config(self) -> Config:
        """Returns the session's config. In a copy, each rule that denies or hides a path of the original also covers
        the matching path in the copy.
        """
        given = self._overrides.config
        if not self.project.copy:
            return given
        if not (self._config and self._config[0] is given):
            deny, sandbox = given.settings.deny, given.settings.sandbox
            changes = {
                "deny": deny.model_copy(update={"read": self._twice(deny.read), "write": self._twice(deny.write)}),
                "sandbox": sandbox.model_copy(update={"hidden": self._twice(sandbox.hidden)}),
            }
            self._config = given, replace(given, settings=given.settings.model_copy(update=changes))
        return self._config[1]

    def hooks(self) -> "Hooks":
        from orca_daemon.session.hooks import Hooks

        self._hooks = self._hooks or Hooks(self, self._events)
        return self._hooks

    async def close(self) -> None:
        self._stop_listening()
        if self._hooks:
            await self._hooks.close()
        self.language.forget()
        self.workspace.close()
        await self.sandboxing.close()
        await self.commands.close()
        self.external.close()

    def _twice(self, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for copy in reversed(self.project.copies()):
            patterns = tuple(dict.fromkeys([*patterns, *(copy.moved(os.path.expanduser(each)) for each in patterns)]))
        return patterns
