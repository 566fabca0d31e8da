"""This module holds what one settings file of another agent means in the terms of our own config."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from orca_daemon.config.schema import Hook, Rules

Decision = Literal["allow", "ask", "deny"]
Kind = Literal["commands", "read", "write", "tools", "hosts"]


@dataclass(slots=True)
class Translation:
    """A translation never allows more than its source does. What has no such equal is named, with the reason."""

    source: Path
    allow: dict[Kind, list[str]] = field(default_factory=dict)
    ask: dict[Kind, list[str]] = field(default_factory=dict)
    """These only keep allow rules from being imported. Our config has no ask rules, since asking is its default."""
    deny: dict[Kind, list[str]] = field(default_factory=dict)
    hooks: list[dict[str, Any]] = field(default_factory=list)
    servers: dict[str, Any] = field(default_factory=dict)
    unheld: dict[str, str] = field(default_factory=dict)
    """This maps each deny rule that cannot be translated to the reason."""
    left_out: dict[str, str] = field(default_factory=dict)
    """This maps everything else that cannot be translated to the reason."""

    def add_rule(self, decision: Decision, kind: Kind, rule: str, written: str) -> None:
        """Adds a rule, or leaves it out if it is not valid here. `written` is the rule as the source has it."""
        rule = rule.replace("\xa0", " ")  # pasted text has no-break spaces, with which a deny rule would never match
        try:
            Rules.model_validate({kind: [rule]})
        except ValidationError as error:
            self.leave_rule(decision, written, f"a rule {_problem(error)}")
        else:
            {"allow": self.allow, "ask": self.ask, "deny": self.deny}[decision].setdefault(kind, []).append(rule)

    def leave_rule(self, decision: Decision, written: str, why: str) -> None:
        if decision == "ask":  # it might be about anything
            self.ask.setdefault("commands", []).append("*")
        (self.unheld if decision == "deny" else self.left_out)[f"The {decision} rule {written:.200}"] = why

    def add_hook(self, hook: dict[str, Any], written: str) -> None:
        try:
            Hook.model_validate(hook)
        except ValidationError as error:
            self.left_out[written] = _problem(error)
        else:
            self.hooks.append(hook)


Reader = Callable[[Translation], None]
"""A reader fills a translation from its source. It raises `ValueError` if the file as a whole cannot be read."""


def may_overlap(kind: Kind, one: str, other: str) -> bool:
    """Returns whether two rules may cover the same thing. Only commands and tools can be told apart by their starts."""
    first, second = (re.split(r"[*?\[]", each)[0].strip() for each in (one, other))
    return kind not in ("commands", "tools") or first.startswith(second) or second.startswith(first)


def table_in(table: object, key: str) -> dict[str, Any]:
    """Returns the table under `key`, in any letter case, or {} if there is none. Raises `ValueError` for
    other values.
    """
    found = value_in(table, key, {})
    if not isinstance(found, dict):
        raise ValueError(f"{key} must be an object")
    return found


def value_in(table: object, key: str, default: object = None) -> Any:
    if not isinstance(table, dict):
        raise ValueError(f"what holds {key} must be an object")
    return next((value for name, value in table.items() if name.lower() == key.lower() and value is not None), default)


def list_in(table: object, key: str) -> list[Any]:
    """Returns the list under `key`. A single value counts as a list of one."""
    found = value_in(table, key, [])
    return found if isinstance(found, list) else [found]


def _problem(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")
