"""What the user can start a prompt with, after a slash."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class SlashCommand:
    name: str
    """Without the slash, and without spaces."""
    description: str
    source: Literal["skill", "mcp"]
    expand: Callable[[str], Awaitable[str]]
    """Takes what the user typed after the name, and returns the text that goes to the model with the prompt. Raises
    `RunError`."""
    hint: str = ""
    """What to type after the name."""
