"""This module holds what all the projects and sessions of one process share."""

from collections.abc import Mapping

from harness.workspace import Secrets
from orca_daemon import config
from orca_daemon.config.trust import Trust
from orca_daemon.models.discovery import Discovery
from orca_daemon.models.headers import secrets_in
from orca_daemon.models.keys import Keys
from orca_daemon.models.pool import Models
from orca_daemon.policy.grants import Grants
from orca_daemon.user_path import UserPath


class Services:
    """The services are the keys, models, grants and trust that the whole process shares. `flags` are settings that
    override all other settings.
    """

    def __init__(self, flags: Mapping[str, object]) -> None:
        self.flags = flags
        self.keys = Keys()
        self.secrets = Secrets(self.keys.secrets)
        self.user_path = UserPath()
        self.grants = Grants()
        self.trust = Trust()
        self.models = Models(self.keys)
        self.discovery = Discovery(self.keys)

    def load_config(self, root: str, chosen: Mapping[str, object] | None = None) -> config.Config:
        """Loads the config for the folder `root`, and from now on hides every key that the config names. Raises
        `ConfigError`.
        """
        now = config.load(self.flags, root, self.trust, chosen)
        self.models.projects.add(root)
        self.keys.hide_variables(each.key_variable for each in now.profiles if each.key_variable)
        self.keys.secrets.update(secret for each in now.profiles for secret in secrets_in(each.headers))
        return now
