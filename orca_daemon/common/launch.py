"""This module describes how a client was started, which is all that the daemon knows of the world outside it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.environment import Environment
from orca_daemon.common.errors import UsageError

_NAME = "orca-daemon"


@dataclass(frozen=True, slots=True)
class Folders:
    """These are the folders where one user's config and state are kept."""

    config: Path
    state: Path
    ephemeral: Path | None = None
    """For `run --ephemeral`, sessions and comments are stored in this folder, where nobody else lists them."""

    @staticmethod
    def of_process(environment: Environment) -> "Folders":
        """Returns the folder that ORCA_DAEMON_HOME names, or else the system's usual ones. Raises `UsageError`."""
        if moved := environment.get("ORCA_DAEMON_HOME"):
            folder = Path(environment.working_folder, environment.expand_home(moved))
            return Folders(folder, folder)
        import platformdirs

        try:
            config = platformdirs.user_config_path(_NAME, appauthor=False)
            return Folders(config, platformdirs.user_data_path(_NAME, appauthor=False))
        except RuntimeError:
            raise UsageError("There is no home folder. Set HOME, or ORCA_DAEMON_HOME.") from None

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def sessions(self) -> Path:
        return self.ephemeral or self.state / "sessions"

    @property
    def drafts(self) -> Path:
        return self.state / "drafts"

    @property
    def comments(self) -> Path:
        return (self.ephemeral or self.state) / "comments"

    @property
    def log_file(self) -> Path:
        """Returns the file that the shared daemon logs to."""
        return self.state / "daemon.log"

    @property
    def snapshots(self) -> str:
        return str(self.state / "snapshots")

    @property
    def copies(self) -> str:
        return os.path.realpath(self.state / "copies")

    @property
    def plugins(self) -> Path:
        return self.state / "plugins"

    def plugin_data(self, name: str) -> Path:
        """Returns the folder for a plugin's data. It is outside the plugin's own, so that it survives an update."""
        return self.state / "plugin-data" / name


@dataclass(frozen=True, slots=True)
class Launch:
    """A launch holds one client's flags, environment and folders. The `flags` are settings that win over all others."""

    flags: Mapping[str, object]
    environment: Environment
    folders: Folders

    @staticmethod
    def of_process(flags: Mapping[str, object]) -> "Launch":
        """Returns the launch of this process, for a client that it serves alone. Raises `UsageError`."""
        environment = Environment.of_process()
        return Launch(flags, environment, Folders.of_process(environment))
