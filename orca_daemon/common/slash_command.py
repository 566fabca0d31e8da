"""This module defines and parses slash commands, with which the user can start a prompt."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from harness.kernel import Extension
from harness.kernel.frozen import frozen

_VALUE = re.compile(r"""\s*(?:([\w-]+)=)?(?:"([^"]*)"|'([^']*)'|(\S+))""")

GO_ON, CARRY_OUT = STOCK_PROMPTS = "Go on.", "Carry out the plan."
"""The commands `/retry` and `/approve` send these prompts. The user has not typed them."""


@frozen
class SlashCommand:
    name: str
    """The name does not include the slash, and has no spaces."""
    description: str
    source: Literal["skill", "command", "mcp"]
    expand: Callable[[str], Awaitable[str]]
    """This function takes what the user typed after the name, and returns the text that goes to the model with the
    prompt. It may raise `RunError`.
    """
    hint: str = ""
    """The hint tells the user what to type after the name."""
    narrowing: Extension | None = None
    """This extension limits the command's run to certain tools."""


def split(text: str) -> tuple[str, str] | None:
    """Returns the command's name and the rest of `text`, or None if `text` does not start like a command. A path such
    as /etc/hosts does not count as a command.
    """
    match = re.match(r"/([^\s/]+)(?:\s+|\Z)(.*)", text, re.DOTALL)
    return (match[1], match[2].strip()) if match else None


def is_path(name: str) -> bool:
    """Returns whether `/name`, which is not a known command, is probably meant as a path."""
    return not re.fullmatch(r"[\w:-]+", name) or os.path.exists(f"/{name}")


def arguments(names: Sequence[str], typed: str) -> dict[str, str]:
    """Parses `typed` into values for `names`, by position or as `name=value`, with quotes around spaces.

    The last argument takes the rest of the line.
    """
    given: dict[str, str] = {}
    position = 0
    while (match := _VALUE.match(typed, position)) and (left := [name for name in names if name not in given]):
        value = next(each for each in match.groups()[1:] if each is not None)
        if match[1] in names:
            given[match[1]] = value
        elif match[1] or (len(left) == 1 and match[4]):
            given[left[0]] = typed[position:].strip() if len(left) == 1 else match[0].strip()
        else:
            given[left[0]] = value
        position = match.end()
    return given
