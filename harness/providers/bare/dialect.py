"""This module finds out what a chat template can express, and renders a request within those limits. It does no I/O."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from harness.kernel import (
    AssistantMessage,
    Call,
    Json,
    Message,
    ModelError,
    Reasoning,
    Request,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from harness.kernel.frozen import frozen
from harness.providers.bare.calls import FORMATS, TAGGED_JSON, Format
from harness.providers.bare.template import ChatTemplate
from harness.providers.chat_request import function_tool

Turn = dict[str, Any]

_CONTROL = re.compile(r"<[|｜][^<>\s]{1,40}>|</?s>|<(?:start|end)_of_turn>|\[/?(?:INST|SYSTEM_PROMPT|\w*TOOL\w*)\]")  # noqa: RUF001
_BREAK = "\u200b"
_HOW_TO_CALL = (
    "You have these tools, one to a line:\n{tools}\n\nTo use one, write "
    '<tool_call>{{"name": "the tool", "arguments": {{...}}}}</tool_call> and stop. '
    "Its result comes back in <tool_response> tags."
)


@frozen
class Dialect:
    template: ChatTemplate
    formats: Sequence[Format] = (TAGGED_JSON,)
    has_tools: bool = False
    """This is true if the template renders tools itself. Otherwise tools, calls and results are written into plain
    turns.
    """
    has_system: bool = True
    has_parallel_calls: bool = True
    has_user_after_result: bool = True

    @staticmethod
    def of(template: ChatTemplate) -> "Dialect":
        """Finds out what `template` supports by rendering sample requests.

        The template's own tool syntax is used only if we can parse a call that the template has rendered.
        """
        plain = Dialect(template)
        plain = replace(plain, has_system=_shows(plain, Request("probe_system", _PROBE.messages[:1]), "probe_system"))
        for parallel, user in product([True, False], repeat=2):
            native = replace(plain, has_tools=True, has_parallel_calls=parallel, has_user_after_result=user)
            if _shows(native, _PROBE, "probe_about", "probe_one", "probe_two", "probe_result", "probe_more"):
                written = native.prompt(_PROBE)
                formats = next((each for each in FORMATS if _reads_back(each[0], written)), None)
                return replace(native, formats=formats) if formats else plain
        return plain

    def prompt(self, request: Request, origin: str = "", **values: object) -> str:
        """Renders `request` as the text for the engine to complete. Raises `ModelError` if the template fails."""
        system, tools = request.system, list(map(function_tool, request.tools))
        if tools and not self.has_tools:
            listed = "\n".join(json.dumps(each["function"], ensure_ascii=False) for each in tools)
            system = f"{system}\n\n{_HOW_TO_CALL.format(tools=listed)}".lstrip()
        turns = [{"role": "system" if self.has_system else "user", "content": system}] if system else []
        for turn in self._turns(request.messages, origin):
            self._add(turns, turn)
        if tools and self.has_tools:
            values["tools"] = self._defused(tools)
        return self.template.render(messages=self._defused(turns), **values)

    def restored(self, call: Call) -> Call:
        """Returns `call` without the zero-width spaces that `_defused` puts in control tokens. The model may have
        copied such tokens from the prompt into the call's arguments.
        """
        text = json.dumps(call.arguments, ensure_ascii=False)
        if _BREAK not in text:
            return call
        for marker in self._markers():
            text = text.replace(marker[0] + _BREAK + marker[1:], marker)
        return replace(call, arguments=json.loads(text))

    def _markers(self) -> set[str]:
        return set(_CONTROL.findall(self.template.source + self.template.bos_token + self.template.eos_token))

    def _defused(self, turns: Sequence[Json]) -> Any:
        """Puts a zero-width space in each control token in `turns`, so that a file's text cannot pose as a turn."""
        markers = self._markers()
        text = json.dumps(turns, ensure_ascii=False)
        return json.loads(_CONTROL.sub(lambda m: m[0][0] + _BREAK + m[0][1:] if m[0] in markers else m[0], text))

    def _turns(self, messages: Sequence[Message], origin: str) -> Iterator[Turn]:
        later_calls: dict[str, Call] = {}
        for message in messages:
            if isinstance(message, AssistantMessage):
                calls = message.calls
                if self.has_tools and not self.has_parallel_calls:
                    calls, later_calls = calls[:1], {call.id: call for call in calls[1:]}
                if calls or message.text.strip():
                    yield self._answer(message.text, calls) | _thought(message, origin)
            elif isinstance(message, ToolMessage):
                if call := later_calls.get(message.call_id):
                    yield self._answer("", [call])
                yield self._result(message)
            else:
                parts = [part.text if isinstance(part, Text) else _NO_IMAGE for part in message.parts]
                yield {"role": "user", "content": "\n\n".join(parts)}

    def _answer(self, text: str, calls: Sequence[Call]) -> Turn:
        functions = [{"name": call.name or "unnamed", "arguments": call.arguments} for call in calls]
        if calls and self.has_tools:
            listed = [
                {"id": _id(c.id), "type": "function", "function": f} for c, f in zip(calls, functions, strict=True)
            ]
            return {"role": "assistant", "content": text, "tool_calls": listed}
        written = (f"<tool_call>{json.dumps(each, ensure_ascii=False)}</tool_call>" for each in functions)
        return {"role": "assistant", "content": "\n".join(filter(None, [text, *written]))}

    def _result(self, message: ToolMessage) -> Turn:
        text = (message.result.text or "(no output)") + f"\n{_NO_IMAGE}" * len(message.result.images)
        if self.has_tools:
            return {"role": "tool", "content": text, "name": message.name, "tool_call_id": _id(message.call_id)}
        return {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"}

    def _add(self, turns: list[Turn], turn: Turn) -> None:
        """Appends `turn` to `turns`, or merges a user's turn into the last turn if the roles would otherwise not
        alternate.
        """
        pair = turns[-1]["role"] if turns else None, turn["role"]
        if pair == ("user", "user") or (pair == ("tool", "user") and not self.has_user_after_result):
            turns[-1]["content"] += f"\n\n{turn['content']}"
        else:
            turns.append(turn)


_NO_IMAGE = "[An image, which this model cannot see.]"


def _thought(message: AssistantMessage, origin: str) -> Turn:
    text = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
    return {"reasoning_content": text} if text and message.origin == origin else {}


def _id(call_id: str) -> str:
    """Returns an id of nine letters and digits for `call_id`, as Mistral's templates require."""
    return f"c{zlib.crc32(call_id.encode()):08x}"


def _shows(dialect: Dialect, request: Request, *words: str) -> bool:
    with suppress(ModelError):
        prompt = dialect.prompt(request)
        return all(word in prompt for word in words)
    return False


def _reads_back(written_as: Format, prompt: str) -> bool:
    after_question = prompt[prompt.index("probe_question") :]
    start = after_question.find(written_as.opener)
    turn = after_question[start:]
    if written_as.only_at_start and (end := _CONTROL.search(turn)):
        turn = turn[: end.start()]
    calls = written_as.read(turn, {_TOOL.name: _TOOL.parameters})[1] if start >= 0 else []
    return bool(calls) and (calls[0].name, calls[0].arguments) == (_CALLS[0].name, _CALLS[0].arguments)


_TOOL = ToolSpec(
    "probe",
    "probe_about",
    {"type": "object", "properties": {"word": {"type": "string", "description": "A word."}}, "required": ["word"]},
)
_CALLS = Call("1", "probe", {"word": "probe_one"}), Call("2", "probe", {"word": "probe_two"})
_PROBE = Request(
    "",
    [
        UserMessage((Text("probe_question"),)),
        AssistantMessage(_CALLS),
        *(ToolMessage(call.id, call.name, ToolResult("probe_result")) for call in _CALLS),
        UserMessage((Text("probe_more"),)),
    ],
    [_TOOL],
)
