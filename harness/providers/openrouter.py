"""This module talks to OpenRouter over chat completions, with prompt caching and sticky routing for each session."""

from harness.kernel import Json, Request
from harness.providers.chat_completions import ChatCompletions


class OpenRouter(ChatCompletions):
    """This model runs at OpenRouter, whose usage reports include the real cost. It takes the same arguments as
    `ChatCompletions`.
    """

    _PROTOCOL = "openrouter"
    _SERVICE = "openrouter"

    def _fields_for(self, request: Request) -> Json:
        return {"session_id": request.session_id, **self._fields} if request.session_id else self._fields
