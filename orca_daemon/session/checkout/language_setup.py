"""This module gives a session the language servers that its client and its settings allow."""

import asyncio
from collections.abc import Sequence
from functools import partial

from harness.kernel import Extension, Tool
from harness.workspace import Workspace
from harness.workspace.recording.recorder import CommandRecorder
from orca_daemon.config import Config
from orca_daemon.language.definitions import definitions
from orca_daemon.language.language import Language
from orca_daemon.language.own_servers import OwnServers
from orca_daemon.language.rename import RenameSymbol
from orca_daemon.language.tools import Diagnostics, Symbols
from orca_daemon.policy.sandboxing import CONFINING, Sandboxing
from orca_daemon.project.project import Project
from orca_daemon.session.extensions.new_problems import NewProblems
from orca_daemon.session.sender import CurrentSender


class LanguageSetup:
    """This class builds a session's language tools, if the session has any language server."""

    def __init__(
        self,
        project: Project,
        sender: CurrentSender,
        workspace: Workspace,
        command_recorder: CommandRecorder,
        sandboxing: Sandboxing,
    ) -> None:
        self._project = project
        self._sender = sender
        self._workspace = workspace
        self._command_recorder = command_recorder
        self._sandboxing = sandboxing
        self._jobs: list[asyncio.Task[list[str]]] = []

    def parts(self, config: Config) -> tuple[Sequence[Tool], Extension | None]:
        """Returns the language tools for one prompt, and the extension that reports new problems. Without a language
        server, it returns no tools and None.
        """
        client = self._sender.now.client
        editor = None if self._project.copy else client.language  # the editor knows only the original
        own = self._own(config) if config.is_trusted else None
        if not (editor or own):
            return (), None

        language = Language(self._workspace, editor, own)
        naming: list[Tool] = [Symbols(language), RenameSymbol(language)] if own or client.relays_language else []
        watching = NewProblems(language, self._command_recorder.changed, self._project.typed, self._jobs)
        return [Diagnostics(language), *naming], watching

    def forget(self) -> None:
        """Cancels the reports of new problems that are still being prepared."""
        for job in self._jobs:
            job.cancel()

    def _own(self, config: Config) -> OwnServers | None:
        settings = config.settings
        if not (
            found := definitions(
                settings.language_servers, self._project.root, settings.mode in CONFINING, self._workspace.environment
            )
        ):
            return None

        programs = self._project.programs(self._sender.services)
        return OwnServers(programs.language_servers(), found, partial(programs.confine_server, self._sandboxing.limits))
