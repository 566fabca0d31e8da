"""This module has the user fill in an MCP server's form, one question at a time."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

Ask = Callable[[str, Sequence[str]], Awaitable[str | None]]
"""This callback takes a question and the choices to offer. It returns the answer, or None if the user declines."""

MAX_FIELDS = 30

_MAX_CHOICES = 9
_TRIES = 3
_KINDS = {"integer": "a whole number", "number": "a number"}
_BOUNDS = {
    "minimum": "{} or more",
    "maximum": "{} or less",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "pattern": "matching {}",
}
_LEAVE_OUT, _GO_ON = "Leave it out", "Go on"


async def filled(server: str, message: str, schema: Mapping[str, Any], ask: Ask) -> dict[str, Any] | None:
    """Asks the user for each field of `schema`, and returns the values. An empty answer takes the field's default.

    Returns None if the user declines, keeps giving answers that do not fit, or the form has too many fields.
    """
    opening, fields = f"The MCP server {server} asks: {message[:2000]}", schema.get("properties") or {}
    values: dict[str, Any] = {}
    if not fields:
        return {} if await ask(opening, [_GO_ON]) == _GO_ON else None
    if len(fields) > MAX_FIELDS:
        return None
    for name, field in fields.items():
        is_needed, options = name in schema.get("required", ()), _options(field)
        about = " ".join(str(field[key]) for key in ("title", "description") if field.get(key)) or name
        listed = f" ({'any' if field.get('type') == 'array' else 'one'} of: {', '.join(options)})"
        question = f"{opening}\n{about}"[:3000] + _what_fits(field)
        if len(options) >= _MAX_CHOICES or (options and field.get("type") == "array"):
            question += listed
        if values and not is_needed:
            question += f"\nTo keep your earlier answers, choose “{_LEAVE_OUT}”. Skipping declines the whole form."
        usual = [_label(field["default"], options)] if "default" in field else []
        choices = list(dict.fromkeys([*usual, *options]))[: _MAX_CHOICES - 1]
        if not is_needed:
            choices.append(_LEAVE_OUT)
        answer = None
        for _ in range(_TRIES):
            refusal = "" if answer is None else f"“{answer:.100}” does not fit. "
            if (answer := await ask(refusal + question, choices)) is None:
                return None
            if answer in (*usual, "") and usual:
                values[name] = field["default"]
            elif is_needed or answer not in (_LEAVE_OUT, ""):
                try:
                    values[name] = _value(answer, field, options)
                except ValueError:
                    continue
            break
        else:
            return None
    return values


def _what_fits(field: Mapping[str, Any]) -> str:
    """Returns the kind and the bounds of the values that `field` takes, in brackets, or "" if it takes any text."""
    facts = [_KINDS.get(str(field.get("type"))), field.get("format") and f"as {field['format']}"]
    facts += (words.format(field[key]) for key, words in _BOUNDS.items() if key in field)
    return f" ({said:.300})" if (said := ", ".join(filter(None, facts))) else ""


def _options(field: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values that `field` can have, by their labels. The result is empty if the field lists none."""
    if field.get("type") == "boolean":
        return {"Yes": True, "No": False}
    inner = field.get("items") or field
    if titled := inner.get("oneOf") or inner.get("anyOf"):
        return {str(each.get("title", each.get("const"))): each.get("const") for each in titled}
    values = inner.get("enum") or ()
    return dict(zip(map(str, inner.get("enumNames") or values), values, strict=False))


def _label(value: object, options: Mapping[str, Any]) -> str:
    if isinstance(value, list):
        return ", ".join(_label(each, options) for each in value)
    return next((label for label, each in options.items() if each == value), str(value))


def _value(answer: str, field: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """Converts the user's `answer` to a value for `field`. Raises `ValueError` if the answer does not fit."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    known = {str(word).lower(): value for label, value in options.items() for word in (label, value)}
    if (kind := field.get("type")) == "array":
        value: Any = [known.get(each.strip().lower(), each.strip()) for each in answer.split(",")]
    else:
        value = known.get(
            answer.lower(), int(answer) if kind == "integer" else float(answer) if kind == "number" else answer
        )
    fits = True
    with suppress(Exception):  # a schema that cannot be applied leaves the checking to the server
        fits = Draft202012Validator(dict(field), registry=Registry()).is_valid(value)
    if not (fits and answer):
        raise ValueError(answer)
    return value
