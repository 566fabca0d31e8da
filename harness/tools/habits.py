"""This module corrects the names and types of a call's arguments where the model's meaning is plain. It does no I/O."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from harness.kernel import Json, ToolError

PATH = "file_path filename file_name file target_file absolute_path relative_path notebook_path"
"""These are the other names that models use for a `path` argument, separated by spaces."""

_REMARKS = {"comment", "description", "explanation", "instruction", "instructions", "intent", "justification"}
_REMARKS |= {"purpose", "reason", "reasoning", "summary", "thought", "title"}
_KINDS = {"integer": (int,), "number": (int, float), "boolean": (bool,), "object": (dict,), "array": (list,)}


def spellings(other_names: Mapping[str, str], own: Mapping[str, object]) -> dict[str, str]:
    """Returns a map from each accepted name, normalised by `_plain`, to the argument that the name stands for.

    A name that maps to "" is to be dropped.
    """
    found = dict.fromkeys(_REMARKS, "")
    found |= {_plain(each): name for name, others in other_names.items() for each in others.split()}
    return found | {_plain(name): name for name in own}


def renamed(arguments: Json, names: Mapping[str, str]) -> dict[str, Any]:
    """Returns the arguments under their proper names, according to `names`, which is a map from `spellings`.

    Raises `ToolError` if two names for one argument have different values.
    """
    found: dict[str, Any] = {}
    for given, value in arguments.items():
        if not (name := names.get(_plain(given), given)) or value is None or (value == "" and name in found):
            continue
        if found.get(name, "") not in ("", value):
            raise ToolError(f"Bad arguments. {given} means {name}, which has another value. Pass only {name}.")
        found[name] = value
    return found


def with_types(arguments: Json, schema: Json) -> dict[str, Any]:
    """Returns the arguments, with each string converted to the type or the enum value that `schema` wants, if it can
    be.

    An optional argument is dropped if it is a blank string and `schema` wants something else.
    """
    properties, required, found = schema.get("properties"), schema.get("required"), dict(arguments)
    for name, value in arguments.items():
        about = properties.get(name) if isinstance(properties, Mapping) else None
        if not isinstance(value, str) or not isinstance(about, Mapping):
            continue
        kinds = _KINDS.get(str(about.get("type")), ())
        choices = (
            [each for each in about["enum"] if isinstance(each, str)] if isinstance(about.get("enum"), list) else []
        )
        is_optional = not (isinstance(required, list) and name in required)
        if is_optional and not value.strip() and (kinds or (choices and value not in choices)):
            del found[name]
        elif kinds:
            with suppress(ValueError, RecursionError):
                decoded = json.loads(value.lower() if bool in kinds else value, parse_constant=int)
                found[name] = decoded if type(decoded) in kinds else value
        elif value not in choices:
            found[name] = next((each for each in choices if _plain(each) == _plain(value)), value)
    return found


def _plain(name: str) -> str:
    """Normalises a name, so that `filePath` and `file_path` are equal. Flags such as `-c` and `-C` stay distinct."""
    return name if name.startswith("-") else re.sub(r"[_ -]", "", name).lower()
