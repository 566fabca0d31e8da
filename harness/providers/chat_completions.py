"""The chat-completions protocol: OpenAI, llama.cpp, Ollama, vLLM and many more."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from harness.kernel import AssistantMessage, Json, ModelError, NoticeEvent, Request, StreamItem
from harness.providers.catalogue import ModelInfo, read_models
from harness.providers.chat_reply import Reply
from harness.providers.chat_request import encode_request
from harness.providers.http import DONE, Endpoint
from harness.providers.server_facts import ServerFacts
from harness.providers.text_calls import OPEN_TAG, with_text_calls


class ChatCompletions:
    """A `Model` on any chat-completions server. Call `aclose` when done with it.

    `options` are further fields of the request, such as `temperature`. Set `text_tool_calls` for a model that writes
    its calls as `<tool_call>` text, on a server that does not parse them.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.openai.com/v1",
        api_key: str | None = None,
        options: Json | None = None,
        text_tool_calls: bool = False,
    ) -> None:
        self._endpoint = Endpoint(base_url, {"Authorization": f"Bearer {api_key}"} if api_key else {})
        self._fields = {"model": model, "stream": True, "stream_options": {"include_usage": True}, **(options or {})}
        self._origin = f"chat/{model}@{self._endpoint.name}"
        self._facts = ServerFacts(self._endpoint, model)
        self._text_tool_calls = text_tool_calls
        self._warned_of_window = False

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def window_tokens(self) -> int | None:
        """From llama.cpp's `/props`, or the list of models. None if the server does not say."""
        return await self._facts.window_tokens()

    async def list_models(self) -> list[ModelInfo]:
        """Raises `ModelError`."""
        return read_models(await self._endpoint.page("models"))

    async def count_tokens(self, text: str) -> int | None:
        return await self._facts.count_tokens(text)

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        body, has_images = encode_request(request, self._fields, self._origin)
        reply, done = Reply(), False
        async with aclosing(self._endpoint.events("chat/completions", body)) as events:
            async for event in events:
                done = event is DONE
                for delta in reply.add(event):
                    yield delta
        if reply.finish_reason == "error" or not (done or reply.finish_reason):
            raise ModelError(f"The reply from {self._endpoint.name} broke off.", code="connection", transient=True)
        message = reply.message(self._origin)
        if self._text_tool_calls:
            message = with_text_calls(message)
        for warning in self._warnings(message, reply.finish_reason, 0 if has_images else len(body)):
            yield NoticeEvent("warning", warning)
        yield message

    def _warnings(self, message: AssistantMessage, finish_reason: str | None, text_bytes: int) -> Iterator[str]:
        if finish_reason == "length":
            yield "The model reached its output limit, so its answer is cut short."
        elif finish_reason == "content_filter":
            yield "The provider's content filter cut the answer short."
        elif not message.calls and not message.text.strip():
            yield "The model gave an empty answer."
        if not message.calls and OPEN_TAG in message.text:
            yield (
                "The run stopped because the model wrote a tool call as text, which the server did not parse. Turn "
                "on the server's tool calling (llama.cpp: --jinja), or set text_tool_calls = true."
            )
        # Real text has 3 to 5 bytes to a token. Far more means that the server dropped part of the prompt.
        counted = message.usage.input_tokens if message.usage else 0
        if counted >= 1000 and text_bytes > counted * 8 and not self._warned_of_window:
            self._warned_of_window = True
            yield (
                f"The server counted {counted:,} input tokens of about {text_bytes // 4:,} sent, so the model sees "
                "only part of the conversation. Raise the server's window (Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx)."
            )
