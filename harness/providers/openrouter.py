"""OpenRouter: chat completions, with caching and sticky routing."""

from harness.kernel import Json, Request
from harness.providers.chat_completions import ChatCompletions
from harness.providers.tuning import Tuning


class OpenRouter(ChatCompletions):
    """Its usage carries the real cost. The arguments are those of `ChatCompletions`."""

    _PROTOCOL = "openrouter"
    _BASE_URL = "https://openrouter.ai/api/v1"

    def _own_fields(self, tuning: Tuning) -> Json:
        reasoning = {"reasoning": {"effort": tuning.reasoning_effort}} if tuning.reasoning_effort else {}
        tuned = tuning.fields(temperature="temperature", max_output_tokens="max_tokens", stop="stop")
        return {"cache_control": {"type": "ephemeral"}, **reasoning, **tuned}

    def _fields_for(self, request: Request) -> Json:
        return {"session_id": request.session_id, **self._fields} if request.session_id else self._fields
