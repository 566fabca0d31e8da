"""OpenAI's Responses protocol, with nothing stored on the server."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from harness.kernel import AssistantMessage, Json, Request, StreamItem
from harness.providers.http import Endpoint
from harness.providers.http_model import HttpModel, bearer
from harness.providers.replies import ending_notices
from harness.providers.responses_reply import Reply
from harness.providers.responses_request import encode_request
from harness.providers.tuning import Tuning


class Responses(HttpModel):
    """A `Model` on OpenAI's Responses API. The arguments are those of `ChatCompletions`.

    Reasoning comes encrypted, and is sent back with each request. The protocol has no stop strings.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.openai.com/v1",
        api_key: str | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        key_name: str = "the API key",
    ) -> None:
        endpoint = Endpoint(base_url.rstrip("/").removesuffix("/responses"), bearer(api_key), key_name)
        super().__init__("responses", model, endpoint)
        effort = tuning.reasoning_effort
        self._fields = {
            "model": model,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            **tuning.fields(temperature="temperature", max_output_tokens="max_output_tokens"),
            **({"reasoning": {"effort": effort, "summary": "auto"}} if effort else {}),
            **(options or {}),
        }

    async def _turn(self, request: Request, origin: str) -> AsyncGenerator[StreamItem, None]:
        reply = Reply()
        async with aclosing(
            self._endpoint.events("responses", encode_request(request, self._fields, origin))
        ) as events:
            async for event in events:
                for delta in reply.add(event):
                    yield delta
        if not (ending := reply.ending):
            raise self._broken_off()
        message, is_filtered = AssistantMessage(reply.parts(), reply.usage, origin), ending == "content_filter"
        for notice in ending_notices(
            message, is_cut=ending != "completed" and not is_filtered, is_filtered=is_filtered
        ):
            yield notice
        yield message
