"""This package has a model class for each wire protocol, and a scripted model for tests. The `bare` subpackage serves
engines that only complete text.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.providers.anthropic import AnthropicMessages
    from harness.providers.chat_completions import ChatCompletions
    from harness.providers.codex import Codex
    from harness.providers.openrouter import OpenRouter
    from harness.providers.responses import Responses
    from harness.providers.scripted import ScriptedModel
    from harness.providers.tuning import Tuning

__all__ = ["AnthropicMessages", "ChatCompletions", "Codex", "OpenRouter", "Responses", "ScriptedModel", "Tuning"]

_HOMES = {"AnthropicMessages": "anthropic", "ChatCompletions": "chat_completions", "ScriptedModel": "scripted"}


def __getattr__(name: str) -> object:
    """Imports an exported class on first use, since a run needs only one protocol."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, name.lower())}"), name)
