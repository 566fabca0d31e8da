"""This module checks JSON against the TypedDicts of a provider's official SDK. Unlike pydantic, it refuses unknown keys
at any depth.
"""

import types
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def require(kind, value):
    assert (problem := _problem(kind, value, "request")) is None, problem


@cache
def _fields(kind):
    hints = get_type_hints(kind, include_extras=True)
    return hints, {
        name
        for name, hint in hints.items()
        if get_origin(hint) is Required or (name in kind.__required_keys__ and get_origin(hint) is not NotRequired)
    }


def _problem(kind, value, where):
    origin, arguments = get_origin(kind), get_args(kind)
    if hasattr(origin or kind, "__value__"):  # an alias, perhaps with arguments
        inner = (origin or kind).__value__
        return _problem(inner[arguments] if arguments else inner, value, where)
    if origin in (Required, NotRequired, Annotated):
        return _problem(arguments[0], value, where)
    if origin in (Union, types.UnionType):
        problems = [_problem(each, value, where) for each in arguments]
        return None if None in problems else max(problems, key=lambda each: len(each.split(":")[0]))
    if is_typeddict(kind) and isinstance(value, dict):
        hints, required = _fields(kind)
        if wrong := (value.keys() - hints.keys()) | (required - value.keys()):
            return f"{where}: {wrong} missing or unknown for {kind.__name__}"
        return _first(_problem(hints[name], each, f"{where}.{name}") for name, each in value.items())
    if origin not in (None, Literal) and isinstance(value, dict if issubclass(origin, Mapping) else list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return _first(_problem(arguments[-1], each, f"{where}.{key}") for key, each in items)
    if origin is Literal:
        fits = value in arguments
    else:
        fits = kind in (Any, object) or type(value) is kind or (kind, type(value)) == (float, int)
    return None if fits else f"{where}: {value!r:.60} is no {kind}"


def _first(problems):
    return next(filter(None, problems), None)
