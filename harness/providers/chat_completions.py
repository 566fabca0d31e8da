"""This module talks to models over the chat-completions protocol, which OpenAI, llama.cpp, Ollama, vLLM and many other
servers speak.
"""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from dataclasses import replace

from harness.environment import Environment
from harness.kernel import AssistantMessage, Delta, Json, NoticeEvent, Request
from harness.providers.chat_reply import ChatReply
from harness.providers.chat_request import encode_request, reasoning_fields
from harness.providers.http import DONE, Endpoint, KeySource
from harness.providers.http_model import Ended, HttpModel
from harness.providers.services import service_at
from harness.providers.terms import Terms
from harness.providers.text_calls import OPEN_TAG, with_text_calls
from harness.providers.tuning import Tuning


class ChatCompletions(HttpModel):
    """This `Model` works with any chat-completions server. Call `aclose` when you are done with it.

    `options` are further fields of the request, and override `tuning`. `api_key` may be a coroutine function, which is
    called before each request, and is given the old key if the server has refused that key. In `headers`, `{key}`
    stands for the key. `key_name` is what error messages call the key. `service` names the service whose rules apply,
    for when the address does not identify it. Set `text_tool_calls` for a model that writes its calls as `<tool_call>`
    text, on a server that does not parse them.
    """

    _PROTOCOL = "chat"
    _SERVICE: str | None = None

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | KeySource | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        key_name: str = "the API key",
        text_tool_calls: bool = False,
        headers: Mapping[str, str] | None = None,
        service: str | None = None,
        environment: Environment | None = None,
    ) -> None:
        service = service or self._SERVICE
        base_url = service_at("", service or "openai").base_url if base_url is None else base_url
        endpoint = Endpoint(base_url, api_key, headers, key_name, environment=environment)
        super().__init__(self._PROTOCOL, model, endpoint, service_at(base_url, service), tuning)
        self._options = options or {}
        self._text_tool_calls = text_tool_calls
        self._warned_of_window = False

    def _fields(self, request: Request, terms: Terms) -> Json:
        service = self._service
        tuned = terms.tuning.fields(
            temperature="temperature", max_output_tokens=service.output_limit_field, stop="stop"
        )
        own = {"model": self._model, "stream": True, **service.fields, **tuned, **reasoning_fields(terms, service)}
        return {**own, **self._options}

    async def _turn(
        self, request: Request, terms: Terms, origin: str
    ) -> AsyncGenerator[Delta | NoticeEvent | Ended, None]:
        body, has_images = encode_request(request, self._fields(request, terms), origin, self._service)
        reply, done = ChatReply(), False
        async with aclosing(self._endpoint.events("chat/completions", body)) as events:
            async for event in events:
                done = event is DONE
                for delta in reply.add(event):
                    yield delta
                if request.on_call and reply.open_call:
                    request.on_call(reply.open_call)
        reason = reply.finish_reason
        if reason == "error" or not (done or reason):
            raise self._broken_off()
        message = reply.message(origin)
        if self._service.prices:
            message = replace(message, usage=await self._priced(message.usage, reply.cache_writes))
        for notice in self._window_notices(message, 0 if has_images else len(body)):
            yield notice
        yield Ended(message, reason)

    def _conclusion(self, message: AssistantMessage, reason: str | None) -> tuple[list[NoticeEvent], AssistantMessage]:
        notices, message = super()._conclusion(with_text_calls(message) if self._text_tool_calls else message, reason)
        if not message.calls and OPEN_TAG in message.text:
            warning = (
                "The run stopped because the model wrote a tool call as text, which the server did not parse. Turn "
                "on the server's tool calling (llama.cpp: --jinja), or set text_tool_calls = true."
            )
            notices.append(NoticeEvent("warning", warning))
        return notices, message

    def _window_notices(self, message: AssistantMessage, text_bytes: int) -> Iterator[NoticeEvent]:
        # Real text has 3 to 5 bytes to a token. Far more means that the server dropped part of the prompt.
        counted = message.usage.input_tokens if message.usage else 0
        if counted >= 1000 and text_bytes > counted * 8 and not self._warned_of_window:
            self._warned_of_window = True
            yield NoticeEvent(
                "warning",
                f"The server counted {counted:,} input tokens of about {text_bytes // 4:,} sent, so the model sees "
                "only part of the conversation. Raise the server's window (Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx).",
            )
