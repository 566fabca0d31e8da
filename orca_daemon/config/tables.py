"""This module reads one table of our own settings, checks its values, and words what is wrong with them."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from harness.kernel import RunError
from orca_daemon.config.reading import fence_note
from orca_daemon.config.schema import Hook, LanguageServer, Profile, Rules, SandboxRules, Settings, Worktree

FORMAT = 1
MAX_BYTES = 1_000_000

_TABLES: dict[object, type[BaseModel]] = {
    "allow": Rules,
    "deny": Rules,
    "profiles": Profile,
    "sandbox": SandboxRules,
    "worktree": Worktree,
    "hooks": Hook,
    "language_servers": LanguageServer,
}


class ConfigError(RunError):
    """The settings cannot be used. If the fault is in one config file, `file` is that file."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="config")
        self.file: Path | None = None


def read_table(path: Path) -> dict[str, Any]:
    """Returns a TOML config file's content, or {} if there is no such file. Raises `ConfigError`.

    Top-level keys are changed to lower case, with `_` for `-`.
    """
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES:,} bytes.")
        written = tomllib.loads(text := path.read_text("utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {fence_note(text) or error}{_odd_character(text, str(error))}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{path}: it is nested too deeply.") from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path}: {error}") from None
    table = {plain_key(key): value for key, value in written.items()}
    if len(table) < len(written):
        raise ConfigError(f"{path} sets one key twice, in two spellings.")
    version = table.pop("version", FORMAT)
    if version != FORMAT:
        raise ConfigError(f"{path}: version is {version!r}, and this orca-daemon reads version {FORMAT}.")
    return table


def _odd_character(text: str, error: str) -> str:
    """Returns a hint that names an odd character on the line that `error` is about, or an empty string.

    Pasting can leave a character that only looks like a space or a quote.
    """
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    odd = next((c for c in line if c > "~" and unicodedata.category(c) in ("Zs", "Cf", "Pi", "Pf")), "")
    return odd and f". That line has a {unicodedata.name(odd).lower()} (U+{ord(odd):04X}). Type it again."


def plain_key(key: str) -> str:
    return key.lower().replace("-", "_")


def checked(values: Mapping[str, object], source: str) -> dict[str, Any]:
    """Returns `values`, validated and converted.

    Raises `ConfigError` with a message that names `source`. If `source` ends with `{}`, the bad key is filled in there.
    """
    if not values:
        return {}
    try:
        settings = _model_for(frozenset(values).intersection(Settings.model_fields)).model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(
            part
            for part in first["loc"][: 3 if first["loc"][0] in ("profiles", "language_servers", "hooks") else 2]
            if isinstance(part, str)
        )
        if first["type"] == "extra_forbidden":
            close = difflib.get_close_matches(
                str(first["loc"][-1]).lower(), _TABLES.get(first["loc"][0], Settings).model_fields, 1
            )
            reason = "no such setting" + (f". Did you mean {close[0]}?" if close else "")
        else:
            reason = f"{first['msg'].removeprefix('Value error, ')}, not {first['input']!r:.80}"
        if "headers" in first["loc"]:  # a header's value may be an API key, so it is not shown
            reason = "must be a table of text values, whose names have only letters, digits and hyphens"
        if key.endswith("key_variable"):  # people paste the API key itself, so the value is not shown
            reason = "must be the name of an environment variable, such as GROQ_API_KEY"
        where = source.removesuffix("{}") + key if source.endswith("{}") else source
        raise ConfigError(f"{where}: {reason}") from None
    return {key: getattr(settings, key) for key in values}


@cache
def _model_for(names: frozenset[str]) -> type[BaseModel]:
    """Returns a model of only the named settings. A validator for all settings takes much longer to build."""
    fields: dict[str, Any] = {
        name: (each.annotation, each) for name, each in Settings.model_fields.items() if name in names
    }
    return create_model("Settings", __config__=Settings.model_config, **fields)
