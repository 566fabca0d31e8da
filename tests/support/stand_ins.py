"""This module has a stand-in for each provider's server. A stand-in opens the provider on the loopback server, builds
what the real server would send, and checks that the real server would accept a request.
"""

import json
from dataclasses import dataclass, field

from harness.providers import AnthropicMessages, ChatCompletions, Codex, OpenRouter, Responses
from harness.providers.bare import TemplateModel
from harness.providers.bare.llama_server import LlamaServer
from support.daemon import KEY
from support.model_server import END, Http, delta, sse, usage
from support.sdk_types import require

SIGNATURE = "c2lnbmVk"


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each call is a pair of a tool's name and its arguments."""
    thought: str = ""
    is_cut: bool = False
    """If this is true, the answer stops at the output limit, and the last call's arguments lack their end."""

    def written_calls(self):
        for index, (name, arguments) in enumerate(self.calls):
            text = json.dumps(arguments, ensure_ascii=False)
            yield f"id{index}", name, text[:-3] if self.is_cut and index == len(self.calls) - 1 else text


def halves(text):
    return list(filter(None, [text[: len(text) // 2], text[len(text) // 2 :]]))


def named(events):
    return b"".join(b"event: %b\n%b" % (event["type"].encode(), sse(event)) for event in events)


def refusal(status, body):
    return Http(json.dumps(body).encode(), status, {"Content-Type": "application/json"})


class Chat:
    """This is the stand-in for OpenAI's chat completions, and the base of the other stand-ins. Every stand-in reports
    100 input tokens, 60 of them cached, and 7 output tokens.
    """

    name, path, kind = "openai", "/v1/chat/completions", ChatCompletions
    signs = False
    broken_inside = sse({"error": {"message": "Overloaded", "type": "server_error"}})
    overflow = refusal(400, {"error": {"message": "This model's maximum context length is 8192 tokens."}})
    no_credit = refusal(429, {"error": {"message": "You exceeded your quota.", "code": "insufficient_quota"}})
    no_model = refusal(404, {"error": {"message": "The model `m` does not exist", "code": "model_not_found"}})

    def prepare(self, server, folder):
        """Sets up what the provider needs, and returns the variables to add to the daemon's environment."""
        return {}

    def open(self, server, folder, **options):
        self.prepare(server, folder)
        return self.kind("m", base_url=server.url, api_key=KEY, **options)

    def stream(self, answer):
        chunks = [self._thinking(piece) for piece in halves(answer.thought)]
        chunks += [delta(content=piece) for piece in halves(answer.text)]
        for index, (call_id, name, arguments) in enumerate(answer.written_calls()):
            chunks.append(delta(tool_calls=[{"index": index, "id": call_id, "function": {"name": name}}]))
            chunks += [delta(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in halves(arguments)]
        counted = usage(100, 7, prompt_tokens_details={"cached_tokens": 60})
        return b"".join(chunks) + delta("length" if answer.is_cut else "stop") + counted + END

    def _thinking(self, piece):
        return delta(reasoning_content=piece)

    def check(self, request):
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

        # A server that sends this field wants it back, and OpenAI sends none.
        messages = [{k: v for k, v in each.items() if k != "reasoning_content"} for each in request["messages"]]
        require(CompletionCreateParamsStreaming, {**request, "messages": messages})


class Router(Chat):
    name, kind, signs = "openrouter", OpenRouter, True
    broken_inside = sse({"error": {"code": 502, "message": "Overloaded"}, "choices": [{"finish_reason": "error"}]})
    no_credit = refusal(402, {"error": {"code": 402, "message": "Insufficient credits."}})
    no_model = refusal(400, {"error": {"code": 400, "message": "m is not a valid model ID"}})

    def _thinking(self, piece):
        detail = {"type": "reasoning.text", "index": 0}
        signed = delta(reasoning_details=[{**detail, "signature": SIGNATURE}])
        return (
            b": OPENROUTER PROCESSING\n\n"
            + delta(reasoning=piece, reasoning_details=[{**detail, "text": piece}])
            + signed
        )

    def check(self, request):
        from openrouter.components import ChatRequestTypedDict

        require(ChatRequestTypedDict, request)


def _anthropic_error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


class Anthropic(Chat):
    name, path, kind, signs = "anthropic", "/v1/messages", AnthropicMessages, True
    broken_inside = named([_anthropic_error("overloaded_error", "Overloaded")])
    overflow = refusal(400, _anthropic_error("invalid_request_error", "prompt is too long: 9000 tokens > 8192 maximum"))
    no_credit = refusal(400, _anthropic_error("invalid_request_error", "Your credit balance is too low."))
    no_model = refusal(404, _anthropic_error("not_found_error", "model: m"))

    def stream(self, answer, reason=None, more_blocks=()):
        return named(self.events(answer, reason, more_blocks))

    def events(self, answer, reason=None, more_blocks=()):
        blocks = [(block, []) for block in more_blocks]
        if answer.thought:
            pieces = [{"type": "thinking_delta", "thinking": piece} for piece in halves(answer.thought)]
            signed = {"type": "signature_delta", "signature": SIGNATURE}
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [*pieces, signed]))
        if answer.text:
            blocks.append(
                ({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in halves(answer.text)])
            )
        for call_id, name, arguments in answer.written_calls():
            pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *halves(arguments)]]
            blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, pieces))
        counts = {
            "input_tokens": 10,
            "cache_creation_input_tokens": 30,
            "cache_read_input_tokens": 60,
            "output_tokens": 1,
        }
        message = {"id": "msg", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": counts}
        yield {"type": "message_start", "message": message}
        for index, (block, pieces) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces)
            yield {"type": "content_block_stop", "index": index}
        reason = reason or ("max_tokens" if answer.is_cut else "tool_use" if answer.calls else "end_turn")
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": 7, "input_tokens": None},
        }
        yield {"type": "message_stop"}

    def check(self, request):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        require(MessageCreateParamsStreaming, request)
        due = []
        for message in request["messages"]:
            blocks = message["content"]
            assert [block.get("tool_use_id") for block in blocks[: len(due)]] == due, "results must come first"
            assert blocks and all(block["text"].strip() for block in blocks if block["type"] == "text")
            due = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert not due and json.dumps(request).count('"cache_control"') <= 4


class OpenAIResponses(Chat):
    name, path, kind, signs = "responses", "/v1/responses", Responses, True
    broken_inside = named(
        [{"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Overloaded"}}}]
    )
    overflow = named([{"type": "error", "code": "context_length_exceeded", "message": "Your input is too large."}])
    no_model = refusal(400, {"error": {"message": "The requested model does not exist.", "code": "model_not_found"}})

    def stream(self, answer):
        return named(self.events(answer))

    def events(self, answer):
        items = []
        if answer.thought:
            item = {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": answer.thought}]}
            items.append(({**item, "encrypted_content": SIGNATURE}, "reasoning_summary_text", answer.thought))
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            item = {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content}
            items.append(
                ({**item, "phase": "commentary" if answer.calls else "final_answer"}, "output_text", answer.text)
            )
        for call_id, name, arguments in answer.written_calls():
            item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
            items.append(({**item, "arguments": arguments}, "function_call_arguments", arguments))
        for index, (item, kind, text) in enumerate(items):
            place = {"output_index": index, "sequence_number": index}
            unwritten = {"encrypted_content": "partial", "summary": [], "content": [], "arguments": ""}
            early = {key: unwritten.get(key, value) for key, value in item.items()}
            yield {"type": "response.output_item.added", **place, "item": early}
            within = {**place, "item_id": item["id"], "content_index": 0, "summary_index": 0, "logprobs": []}
            yield from ({"type": f"response.{kind}.delta", **within, "delta": piece} for piece in halves(text))
            yield {"type": "response.output_item.done", **place, "item": item}
        status = "incomplete" if answer.is_cut else "completed"
        counts = {
            "input_tokens": 100,
            "output_tokens": 7,
            "total_tokens": 107,
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        counts["input_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 0}
        response = {"id": "r", "object": "response", "created_at": 0, "model": "m", "output": [], "tools": []}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "status": status, "usage": counts}
        response["incomplete_details"] = {"reason": "max_output_tokens"} if answer.is_cut else None
        yield {"type": f"response.{status}", "sequence_number": 99, "response": response}

    def check(self, request):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        require(ResponseCreateParamsStreaming, request)
        items = request["input"]
        calls, results = (
            [i["call_id"] for i in items if i["type"] == k] for k in ("function_call", "function_call_output")
        )
        assert calls == results and request["store"] is False
        assert all(tool["strict"] is False for tool in request.get("tools", ()))


class ChatGPT(OpenAIResponses):
    name = "codex"
    no_credit = refusal(429, {"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached"}})
    no_model = refusal(400, {"detail": "The 'm' model is not supported when using Codex with a ChatGPT account."})

    def prepare(self, server, folder, token=KEY):
        """Writes a made-up Codex login, and returns the environment variable that points to the login."""
        tokens = {
            "id_token": "made-up-id-token",
            "access_token": token,
            "refresh_token": "made-up-refresh",
            "account_id": "acct",
        }
        (folder / "codex").mkdir(exist_ok=True)
        (folder / "codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": None, "tokens": tokens}))
        return {"CODEX_HOME": str(folder / "codex")}

    def open(self, server, folder, **options):
        self.prepare(server, folder)
        return Codex("m", base_url=server.url, home=folder / "codex", **options)

    def check(self, request):
        super().check(request)
        assert not request.keys() & {"instructions", "temperature", "max_output_tokens"}


class Raw(Chat):
    name, path = "raw", "/completion"
    overflow = refusal(400, {"error": {"type": "exceed_context_size_error", "message": "too much", "n_ctx": 8192}})

    def prepare(self, server, folder):
        server.pages |= {"/props": {"default_generation_settings": {"n_ctx": 100_000}}, "/tokenize": {"tokens": [1]}}
        return {}

    def open(self, server, folder, **options):
        self.prepare(server, folder)
        return TemplateModel(LlamaServer(server.url, api_key=KEY), **options)

    def stream(self, answer):
        text = f"<think>{answer.thought}</think>{answer.text}" if answer.thought else answer.text
        for _, name, arguments in answer.written_calls():
            text += f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'
        text = text.removesuffix("}</tool_call>") if answer.is_cut else text
        pieces = [sse({"content": text[at : at + 9], "stop": False}) for at in range(0, len(text), 9)]
        counts = {"tokens_evaluated": 100, "tokens_predicted": 7, "timings": {"cache_n": 60}}
        return b"".join(pieces) + sse(
            {"content": "", "stop": True, "stop_type": "limit" if answer.is_cut else "eos", **counts}
        )

    def check(self, request):
        assert request["prompt"].endswith("<|im_start|>assistant\n")


STAND_INS = {each.name: each() for each in (Chat, Router, Anthropic, OpenAIResponses, ChatGPT, Raw)}
