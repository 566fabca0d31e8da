"""This module talks to models over OpenAI's Responses protocol, and has the server store nothing."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from harness.environment import Environment
from harness.kernel import AssistantMessage, Delta, Json, Request
from harness.providers.http import Endpoint, KeySource
from harness.providers.http_model import Ended, HttpModel
from harness.providers.responses_reply import ResponsesReply
from harness.providers.responses_request import encode_request
from harness.providers.services import SERVICES, service_at
from harness.providers.terms import Terms
from harness.providers.tuning import Tuning


class Responses(HttpModel):
    """This `Model` uses OpenAI's Responses API. The arguments mean the same as in `ChatCompletions`.

    Reasoning arrives encrypted, and is sent back with each request. The protocol has no stop strings.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = SERVICES["openai"].base_url,
        api_key: str | KeySource | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        key_name: str = "the API key",
        headers: Mapping[str, str] | None = None,
        service: str | None = None,
        environment: Environment | None = None,
    ) -> None:
        rules = service_at(base_url, service)
        address = base_url.rstrip("/").removesuffix("/responses")
        endpoint = Endpoint(address, api_key, {**rules.headers, **(headers or {})}, key_name, environment=environment)
        super().__init__("responses", model, endpoint, rules, tuning)
        self._options = options or {}

    def _fields(self, terms: Terms) -> Json:
        reasoning = terms.tuning.fields(reasoning_effort="effort")
        if terms.shows_reasoning:
            reasoning["summary"] = "auto"
        return {
            "model": self._model,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            **terms.tuning.fields(temperature="temperature", max_output_tokens="max_output_tokens"),
            **({"reasoning": reasoning} if reasoning else {}),
            **self._options,
        }

    async def _turn(self, request: Request, terms: Terms, origin: str) -> AsyncGenerator[Delta | Ended, None]:
        reply, service = ResponsesReply(), self._service
        body = encode_request(request, self._fields(terms), origin, system_as_item=service.system_as_item)
        headers = {service.session_header: request.session_id} if service.session_header and request.session_id else {}
        async with aclosing(self._endpoint.events("responses", body, headers)) as events:
            async for event in events:
                for delta in reply.add(event):
                    yield delta
                if request.on_call and reply.open_call:
                    request.on_call(reply.open_call)
        if not (ending := reply.ending):
            raise self._broken_off()
        message = AssistantMessage(reply.parts(), await self._priced(reply.usage, reply.cache_writes), origin)
        yield Ended(message, ending)
