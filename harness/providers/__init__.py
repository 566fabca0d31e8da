"""This package has a model class for each wire protocol, and a scripted model for tests. The `bare` subpackage serves
engines that only complete text.
"""

from harness.providers.anthropic import AnthropicMessages
from harness.providers.chat_completions import ChatCompletions
from harness.providers.codex import Codex
from harness.providers.openrouter import OpenRouter
from harness.providers.responses import Responses
from harness.providers.scripted import ScriptedModel
from harness.providers.tuning import Tuning

__all__ = ["AnthropicMessages", "ChatCompletions", "Codex", "OpenRouter", "Responses", "ScriptedModel", "Tuning"]
