"""This module gathers what all the projects and sessions of one client share."""

from collections.abc import Mapping
from functools import cached_property

from harness.kernel import RunError
from harness.workspace.text import passwords
from orca_daemon import config
from orca_daemon.addons import plugins
from orca_daemon.common.launch import Launch
from orca_daemon.config.trust import Trust
from orca_daemon.models.discovery import Discovery
from orca_daemon.models.headers import secrets_in
from orca_daemon.models.keys import Keys, KnownKeys
from orca_daemon.models.pool import Models
from orca_daemon.policy.grants import Grants
from orca_daemon.services import git_passwords
from orca_daemon.services.user_path import UserPath
from orca_daemon.storage import sizes
from orca_daemon.storage.store import SessionStore


class Services:
    """This class holds the keys, models, grants, trust and stored sessions of the client that `launch` describes."""

    def __init__(self, launch: Launch, known_keys: KnownKeys | None = None, *, has_setup: bool = False) -> None:
        self.launch = launch
        self.programs_key = frozenset(launch.environment.variables.items()), launch.flags.get("mcp_config")
        """Two clients may share a program that we start only if this value is the same for both."""
        self.environment = launch.environment
        self.folders = launch.folders
        self.store = SessionStore(launch.folders.sessions, launch.environment.clock)
        self._known = known_keys or KnownKeys()
        self._known.passwords.update(passwords.masks_for_variables(launch.environment.variables))
        self.keys = Keys(launch, self._known)
        self.secrets = self._known.masking()
        self.user_path = UserPath(launch.environment)
        self.grants = Grants(launch)
        self.trust = Trust(launch)
        self.models = Models(self.keys, launch, has_setup=has_setup)
        self.discovery = Discovery(self.keys, launch.environment)

    @cached_property
    def storage_warning(self) -> str | None:
        """Returns a warning if what is stored has grown large. The first use measures it, and blocks."""
        return sizes.measure(self.folders).warning()

    def load_config(self, root: str, chosen: Mapping[str, object] | None = None) -> config.Config:
        """Loads the config for the folder `root`, and from now on hides every key that the config names, and the
        passwords in git's settings. Raises `ConfigError`.
        """
        now = plugins.with_hooks(config.load(self.launch, root, self.trust, chosen), self.folders)
        self.models.projects.add(root)
        self._known.passwords.update(git_passwords.masks(root, self.environment))
        self.keys.hide_variables(each.key_variable for each in now.profiles if each.key_variable)
        self.keys.secrets.update(
            secret for each in now.profiles for secret in secrets_in(each.headers, self.environment)
        )
        return now


def why_private(launch: Launch) -> str | None:
    """Returns why the client with this `launch` must have a daemon of its own, or None if it may share one. The reason
    is empty if the user has turned sharing off.
    """
    try:
        settings = config.load(launch, launch.environment.working_folder, Trust(launch)).settings
    except RunError:  # the client hears of that when it asks for the status
        return None
    if not settings.shared:
        return ""
    if settings.packages:
        return "The config names packages, which run inside the daemon and so would miss this window's variables."
    return None
