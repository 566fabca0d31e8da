"""This module groups the parts of a session that belong to the checkout in which the session works."""

import os
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace

from harness.workspace import Workspace
from harness.workspace.recording.recorder import CommandRecorder
from harness.workspace.recording.typing_guard import TypingGuard
from orca_daemon.addons.addons import Addons
from orca_daemon.config import Config
from orca_daemon.policy import sensitive_paths
from orca_daemon.policy.approval import Answer, Question
from orca_daemon.policy.hosts import HostGate
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.policy import Policy
from orca_daemon.policy.sandboxing import Sandboxing
from orca_daemon.project.programs import Programs
from orca_daemon.project.project import Project
from orca_daemon.services.services import Services
from orca_daemon.session.checkout.configured_command import CommandRunner
from orca_daemon.session.checkout.hooks import Hooks
from orca_daemon.session.checkout.language_setup import LanguageSetup
from orca_daemon.session.events import Events
from orca_daemon.session.extensions.external_changes import ExternalChanges
from orca_daemon.session.extensions.record_commands import RecordCommands
from orca_daemon.session.sender import CurrentSender
from orca_daemon.session.settings import SessionSettings
from orca_daemon.session.tools.built_in import BUILT_IN_TOOLS


class SessionCheckout:
    """A checkout holds the workspace, journal, policy, sandbox and add-ons for work in one checkout. Each session has
    a checkout, and so has each isolated subagent. `approve` and `choose_sandbox` are passed on to `Policy`.
    """

    def __init__(
        self,
        session_id: str,
        project: Project,
        sender: CurrentSender,
        events: Events,
        settings: SessionSettings,
        approve: Callable[[Question], Coroutine[None, None, Answer]],
        choose_sandbox: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.session_id = session_id
        self.project = project
        self.sender = sender
        self.events = events
        self._settings = settings
        self._config: tuple[Config, Config] | None = None
        services = sender.services  # the parts take from it only what all clients have in common
        originals = [copy.original_top for copy in project.copies()]
        self.permissions = permissions = Permissions(
            session_id,
            self.config,
            self.roots,
            services.grants,
            events.warn_once,
            services.launch,
            project.home,
            originals,
        )
        self.workspace = workspace = Workspace(
            project.root,
            files=project.files,
            other_roots=self.roots,
            session_folder=services.store.files_folder,
            hidden_variables=services.keys.variables,
            secrets=services.secrets,
            conceals=permissions.conceals,
            journal_folder=os.path.join(project.copy.folder, "journal") if project.copy else None,
            adjust_variables=project.adjust_variables,
            environment=sender.environment,
        )
        self.writer = workspace.writer(session_id)
        self.command_recorder = command_recorder = CommandRecorder(session_id, self.writer, project.observer)
        hosts = HostGate(session_id, permissions, lambda *asked: self.policy.ask_about(*asked), events.emit)
        self.sandboxing = Sandboxing(
            lambda: self.programs.sandbox(),
            project.observer,
            permissions,
            workspace,
            events.warn_once,
            hosts,
            project.copy,
        )
        self.typing = TypingGuard(
            session_id, self.writer, lambda path: sensitive_paths.is_secret(path) or permissions.conceals(path)
        )
        self.record_commands = RecordCommands(
            workspace, project.observer, command_recorder, self.typing, self.sandboxing, events.emit
        )
        self.policy: Policy = Policy(permissions, workspace, approve, events.emit, self.sandboxing, choose_sandbox)
        self.runner = CommandRunner(
            lambda: self.programs.sandbox_problem(), workspace, self.sandboxing, self.record_commands
        )
        self.hooks = Hooks(session_id, self.runner, self.config, events)
        self.external = ExternalChanges(workspace, session_id, project.watcher, events.emit)
        self.addons = Addons(
            workspace, lambda: self.programs.mcp.servers(), BUILT_IN_TOOLS, events.warn_once, services.folders, self.ask
        )
        self.language = LanguageSetup(project, sender, workspace, command_recorder, self.sandboxing)
        workspace.processes.leftovers_changed.connect(self.record_commands.processes_changed)
        command_recorder.changed.connect(self.external.observed)
        self._stop_listening = settings.changed.connect(self.policy.reconsider)

    @property
    def services(self) -> Services:
        return self.sender.services

    @property
    def programs(self) -> Programs:
        return self.project.programs(self.services)

    def roots(self) -> list[str]:
        return self.project.roots(self.sender.now.folders)

    async def ask(self, question: Question) -> Answer | None:
        """Puts a question of the model's or of a server's to the user. Returns None if the client takes none."""
        return await self.policy.ask(question) if self.sender.now.client.takes_questions else None

    def config(self) -> Config:
        """Returns the session's config. In a copy, each rule that denies or hides a path of the original also covers
        the matching path in the copy.
        """
        given = self._settings.config
        if not self.project.copy:
            return given
        if not (self._config and self._config[0] is given):
            deny, sandbox = given.settings.deny, given.settings.sandbox
            changes = {
                "deny": deny.model_copy(
                    update={"read": self._also_in_copies(deny.read), "write": self._also_in_copies(deny.write)}
                ),
                "sandbox": sandbox.model_copy(update={"hidden": self._also_in_copies(sandbox.hidden)}),
            }
            self._config = given, replace(given, settings=given.settings.model_copy(update=changes))
        return self._config[1]

    def for_subagent(self, copy: Project) -> "SessionCheckout":
        """Returns the same session's parts for a subagent that works in `copy`. Its questions wait in line with the
        session's.
        """
        return SessionCheckout(self.session_id, copy, self.sender, self.events, self._settings, self.policy.ask)

    async def close(self) -> None:
        self._stop_listening()
        await self.hooks.close()
        self.language.forget()
        self.workspace.close()
        await self.sandboxing.close()
        await self.record_commands.close()
        self.external.close()

    def _also_in_copies(self, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for copy in reversed(self.project.copies()):
            patterns = tuple(
                dict.fromkeys(
                    [*patterns, *(copy.moved(self.services.environment.expand_home(each)) for each in patterns)]
                )
            )
        return patterns
