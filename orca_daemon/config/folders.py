"""This module says in which folders the config and the state are kept."""

import os
from pathlib import Path

from harness.kernel import RunError

_NAME = "orca-daemon"


def config_folder() -> Path:
    return _folder(is_config=True)


def state_folder() -> Path:
    return _folder(is_config=False)


def snapshots_folder() -> str:
    return str(state_folder() / "snapshots")


def copies_folder() -> str:
    return os.path.realpath(state_folder() / "copies")


def _folder(*, is_config: bool) -> Path:
    try:
        if moved := os.environ.get("ORCA_DAEMON_HOME"):
            return Path(moved).expanduser().absolute()
        import platformdirs

        return (platformdirs.user_config_path if is_config else platformdirs.user_data_path)(_NAME, appauthor=False)
    except RuntimeError:
        raise RunError("There is no home folder. Set HOME, or ORCA_DAEMON_HOME.", code="config") from None
