"""Models: one module for each wire protocol, and a scripted one for tests."""

from harness.providers.chat_completions import ChatCompletions
from harness.providers.scripted import ScriptedModel

__all__ = ["ChatCompletions", "ScriptedModel"]
