"""This module reads and checks the `plugin.json` of a plugin."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from harness.kernel.frozen import frozen
from orca_daemon.addons import claude_plugins, reading
from orca_daemon.common.errors import UnusableError
from orca_daemon.config.other_agents.translation import value_in

_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/{}.schema.json"
_MAX_CHARS = 1_000_000
_TEXTS = "version", "description", "homepage", "repository", "license"
_FIELDS = {"$schema", "name", "author", "keywords", "extensions", *_TEXTS}


@frozen
class Plugin:
    name: str
    version: str
    description: str
    root: str
    """This is the plugin's folder, with links resolved."""
    is_claudes: bool = False
    """This is true if the plugin is made for Claude Code, and is no Agent Plugin."""


def load(folder: str, warn: Callable[[str], object]) -> Plugin:
    """Reads and checks the `plugin.json` in `folder`. Raises `UnusableError`."""
    root = os.path.realpath(folder)
    if is_claudes(root):
        return _load_claudes(root)
    try:
        fields = document(root, "plugin")
        _check(fields)
    except UnusableError as error:
        raise UnusableError(f"plugin.json: {error}") from None
    ignored = fields.keys() - _FIELDS
    if not isinstance(fields.get("extensions", {}), dict):
        ignored.add("extensions")
    if ignored:
        warn(f"Ignored in the plugin.json of {fields['name']}: {', '.join(map(ascii, sorted(ignored))):.500}.")
    return Plugin(fields["name"], fields.get("version", ""), fields.get("description", ""), root)


def is_claudes(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, claude_plugins.MANIFEST)) and not os.path.lexists(
        os.path.join(folder, "plugin.json")
    )


def _load_claudes(root: str) -> Plugin:
    fields = claude_plugins.document(root, claude_plugins.MANIFEST)
    name, version, description = (str(value_in(fields, key, "")) for key in ("name", "version", "description"))
    if not is_name(name := re.sub(r"[\s_]+", "-", name.strip().lower())):
        raise UnusableError(f"{claude_plugins.MANIFEST}: name must be up to 64 letters, digits and hyphens")
    return Plugin(name, version, description, root, is_claudes=True)


def document(root: str, kind: str) -> dict[str, Any]:
    """Returns the content of `KIND.json` in the plugin folder `root`.

    Raises `UnusableError` unless the file is a JSON object that declares the supported schema version.
    """
    text, is_whole = reading.read(reading.inside(root, os.path.join(root, f"{kind}.json")), _MAX_CHARS)
    if not is_whole:
        raise UnusableError(f"it is longer than {_MAX_CHARS:,} characters")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnusableError(f"it is not JSON ({error})") from None
    if not isinstance(fields, dict):
        raise UnusableError("it must hold an object")
    if fields.get("$schema") != _SCHEMA.format(kind):
        raise UnusableError(f"$schema must be {_SCHEMA.format(kind)}, not {fields.get('$schema')!r:.100}")
    return fields


def is_name(value: object) -> bool:
    pattern = r"(?!.*(?:--|\.\.))[a-z0-9](?:[a-z0-9.-]{0,62}[a-z0-9])?"
    return isinstance(value, str) and bool(re.fullmatch(pattern, value))


def is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def is_text_map(value: object) -> bool:
    return isinstance(value, dict) and is_text_list(list(value.values()))


def _check(fields: dict[str, Any]) -> None:
    if not is_name(fields.get("name")):
        raise UnusableError("name must be up to 64 small letters and digits, with single hyphens or dots between them")
    for key in _TEXTS:
        if not isinstance(fields.get(key, ""), str):
            raise UnusableError(f"{key} must be a string")
    if not is_text_list(fields.get("keywords", [])):
        raise UnusableError("keywords must be a list of strings")
    if not is_text_map(author := fields.get("author", {})) or author.keys() - {"name", "email", "url"}:
        raise UnusableError("author must be an object with only the strings name, email and url")
