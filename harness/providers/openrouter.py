"""OpenRouter: chat completions, with caching and sticky routing."""

from harness.kernel import Json, Request
from harness.providers.chat_completions import ChatCompletions
from harness.providers.tuning import Tuning


class OpenRouter(ChatCompletions):
    """Its usage carries the real cost. The arguments are those of `ChatCompletions`."""

    _PROTOCOL = "openrouter"

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://openrouter.ai/api/v1",
        api_key: str | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        key_name: str = "the API key",
        text_tool_calls: bool = False,
    ) -> None:
        super().__init__(
            model,
            base_url=base_url,
            api_key=api_key,
            tuning=tuning,
            options=options,
            key_name=key_name,
            text_tool_calls=text_tool_calls,
        )

    def _own_fields(self, tuning: Tuning) -> Json:
        reasoning = {"reasoning": {"effort": tuning.reasoning_effort}} if tuning.reasoning_effort else {}
        tuned = tuning.fields(temperature="temperature", max_output_tokens="max_tokens", stop="stop")
        return {"cache_control": {"type": "ephemeral"}, **reasoning, **tuned}

    def _fields_for(self, request: Request) -> Json:
        return {"session_id": request.session_id, **self._fields} if request.session_id else self._fields
