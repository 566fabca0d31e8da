"""Reads the settings from files, the environment and flags."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.kernel import RunError
from orca_daemon.host import home
from orca_daemon.host.settings import Settings

FORMAT = 1
MAX_BYTES = 1_000_000

_VARIABLES = {
    "OPENAI_BASE_URL": "base_url",
    **{
        f"ORCA_DAEMON_{key.upper()}": key
        for key in ("provider", "model", "base_url", "mode", "context_window", "max_turns")
    },
}
_HARMLESS = {"max_turns", "max_parallel_tools", "promote_tools"}


class ConfigError(RunError):
    def __init__(self, message: str) -> None:
        super().__init__(message, code="config")


@dataclass(frozen=True, slots=True)
class Config:
    settings: Settings
    warnings: tuple[str, ...] = ()


def user_file() -> Path:
    return home.config_folder() / "config.toml"


def load(flags: Mapping[str, object], root: str | None) -> Config:
    """Later wins: the user's file, the workspace's, the environment, flags. Raises `ConfigError`."""
    values = _checked(read_table(user_file()), f"{user_file()}: {{}}")
    warnings = []
    if root is not None:
        path = Path(root, ".orca", "config.toml")
        own = read_table(path)
        values |= _checked({key: own[key] for key in own.keys() & _HARMLESS}, f"{path}: {{}}")
        if ignored := sorted(own.keys() - _HARMLESS):
            warnings.append(f"Ignored in {path}, because this workspace is not trusted: {', '.join(ignored)}.")
    for variable, key in _VARIABLES.items():
        if value := os.environ.get(variable):
            values |= _checked({key: value}, variable)
    for key, flag in flags.items():
        values |= _checked({key: flag}, f"--{key.replace('_', '-')}")
    return Config(Settings.model_construct(**values), tuple(warnings))


def read_table(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. Letter case and `-` for `_` make no difference in its top-level keys."""
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES:,} bytes.")
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None
    table = {key.lower().replace("-", "_"): value for key, value in written.items()}
    if len(table) < len(written):
        raise ConfigError(f"{path} sets one key twice, in two spellings.")
    version = table.pop("version", FORMAT)
    if version != FORMAT:
        raise ConfigError(f"{path}: version is {version!r}, and this orca-daemon reads version {FORMAT}.")
    return table


def _checked(values: Mapping[str, object], source: str) -> dict[str, Any]:
    """`source` says where the values came from, with `{}` for the key."""
    if not values:
        return {}
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key, Settings.model_fields, 1)
            reason = "no such setting" + (f". Did you mean {close[0]}?" if close else "")
        else:
            reason = f"{first['msg'].removeprefix('Value error, ')}, not {first['input']!r:.80}"
        where = source.removesuffix("{}") + key if source.endswith("{}") else source
        raise ConfigError(f"{where}: {reason}") from None
    return {key: getattr(settings, key) for key in values}
