"""This module builds a message from the chunks of a chat-completions stream. It does no I/O."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from harness.kernel import (
    AssistantDelta,
    AssistantMessage,
    Call,
    Delta,
    Json,
    ModelError,
    Reasoning,
    ReasoningDelta,
    Text,
    Usage,
)
from harness.providers import wordings
from harness.providers.arguments import MAX_DEPTH, make_call, require_room
from harness.providers.catalogue import at
from harness.providers.encoding import joined
from harness.providers.endings import ending_of
from harness.providers.replies import cache_writes, checking_shape, output_tokens, reported_usage

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_NOT_REPLAYED = {"role", "content", "refusal", "tool_calls", "index"}
_STRUCTURE = re.compile(r'\\.?|["{}]', re.DOTALL)


class _Pieces(list[str]):
    """This list holds the fragments of a string that is still arriving. Appending to a `str` would copy the whole
    string for each fragment.
    """


@dataclass(slots=True)
class _Draft:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)
    _scanned: int = 0
    _depth: int = 0
    _quoted: bool = False
    _last: str = ""

    def is_whole(self) -> bool:
        """Returns whether the arguments have closed their outermost brace. Each fragment is scanned only once, however
        often this method is called.
        """
        fresh = "".join(self.arguments[self._scanned :])
        self._scanned = len(self.arguments)
        for mark in _STRUCTURE.findall("\\" + fresh if self._last == "\\" else fresh):
            self._last = mark
            if mark == '"':
                self._quoted = not self._quoted
            elif mark == "{" and not self._quoted:
                self._depth += 1
            elif mark == "}" and not self._quoted:
                self._depth -= 1
        return self._last == "}" and not self._depth and not self._quoted


class ChatReply:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.cache_writes = 0
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_fields: dict[str, None] = {}
        self._drafts: list[_Draft] = []
        self._by_index: dict[object, _Draft] = {}
        self._by_id: dict[str, _Draft] = {}
        self._extra: dict[str, Any] = {}
        self._usage: Usage | None = None

    @property
    def open_call(self) -> str:
        """Returns the name of the tool whose call the model is writing, or an empty string if there is no such call."""
        return self._drafts[-1].name if self._drafts else ""

    def add(self, chunk: Json) -> list[Delta]:
        """Returns what the chunk adds to the text and the reasoning. Raises `ModelError` if its shape is wrong."""
        with checking_shape():
            if chunk.get("usage"):
                self._usage = _usage(chunk["usage"])
                self.cache_writes = cache_writes(chunk["usage"].get("prompt_tokens_details"))
            if not chunk.get("choices"):
                return []
            choice = chunk["choices"][0]
            if ending_of(self.finish_reason) == "done":  # a later "stop" does not make up for a failure
                self.finish_reason = _finish_reason(choice) or self.finish_reason
            streamed = self._text or self._reasoning or self._drafts  # a `message` after deltas only repeats them
            return self._add_delta(choice.get("delta") or (not streamed and choice.get("message")) or {})

    def message(self, origin: str) -> AssistantMessage:
        parts: list[Text | Reasoning | Call] = []
        if self._reasoning:
            parts.append(Reasoning(joined(self._reasoning), {"fields": list(self._reasoning_fields)}))
        if self._text:
            parts.append(Text(joined(self._text)))
        drafts = [draft for draft in self._drafts if draft.name or draft.arguments]
        for draft in drafts:
            cut_off = ending_of(self.finish_reason) == "cut" and draft is drafts[-1] and not draft.is_whole()
            parts.append(
                make_call(draft.id, draft.name, joined(draft.arguments), _settled(draft.extra) or None, cut_off)
            )
        if isinstance(marks := at(self._extra, "extra_content", "google"), dict):
            marks.pop("thought", None)  # this marked single chunks as reasoning, and must not mark the whole answer
        return AssistantMessage(tuple(parts), self._usage, origin, _settled(self._extra) or None)

    def _add_delta(self, delta: Json) -> list[Delta]:
        fields = [name for name in _REASONING_FIELDS if isinstance(delta.get(name), str)]
        self._reasoning_fields.update(dict.fromkeys(name for name in fields if delta[name]))
        text, thought = _split_content(delta.get("content") or delta.get("refusal") or "")
        thought += next((delta[name] for name in fields if delta[name]), "") or _detailed_reasoning(delta)
        for fragment in delta.get("tool_calls") or ():
            self._add_fragment(fragment)
        _merge(self._extra, {k: v for k, v in delta.items() if k not in _NOT_REPLAYED and k not in fields})
        deltas: list[Delta] = []
        if thought:
            self._reasoning.append(thought)
            deltas.append(ReasoningDelta(thought))
        if text:
            self._text.append(text)
            deltas.append(AssistantDelta(text))
        return deltas

    def _add_fragment(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call_id, name = str(fragment.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        index = fragment.get("index")
        draft = self._continued(index, call_id, name, arguments)
        if draft is None:
            require_room(len(self._drafts))
            self._drafts.append(draft := _Draft())
        draft.id = draft.id or call_id
        if name != draft.name:
            draft.name += name
        self._by_index[index] = self._by_index[None] = self._by_id[draft.id] = draft
        if arguments:
            draft.arguments.append(arguments)
        _merge(draft.extra, {k: v for k, v in fragment.items() if k not in ("id", "index", "type", "function")})
        if unknown := {k: v for k, v in function.items() if k not in ("name", "arguments")}:
            _merge(draft.extra, {"function": unknown})

    def _continued(self, index: object, call_id: str, name: str, arguments: str) -> _Draft | None:
        """Returns the draft of the call that a streamed fragment continues, or None if the fragment starts a new call.

        Servers repeat, omit and invent both `index` and `id`, so neither field decides alone.
        """
        draft = self._by_index.get(index)
        if call_id in self._by_id and call_id and (draft is None or draft.id != call_id):
            if index is None or draft is not None or not name:
                draft = self._by_id[call_id]
        elif draft is None and not name and not call_id and self._drafts and not self._drafts[-1].is_whole():
            draft = self._drafts[-1]
        if draft is None or not (name and draft.name):
            return draft
        if name != draft.name:
            rest_of_name = index is not None and draft.id and not call_id and not draft.arguments
            return draft if rest_of_name else None
        starts_again = arguments.lstrip().startswith("{") or not arguments
        if call_id and draft.id and call_id != draft.id:
            return None if starts_again or draft.is_whole() else draft
        return None if starts_again and draft.is_whole() and (arguments or not call_id) else draft


def _finish_reason(choice: Json) -> str:
    native = str(choice.get("native_finish_reason") or "")
    return native if re.search(wordings.FAILED_NATIVE_REASON, native) else str(choice.get("finish_reason") or "")


def _split_content(content: Any) -> tuple[str, str]:
    """Returns the text and the reasoning in `content`. Some servers send a list of typed parts instead of a string."""
    if isinstance(content, str):
        return content, ""
    text = "".join(part.get("text") or "" for part in content)
    return text, "".join(_split_content(part.get("thinking") or "")[0] for part in content)


def _detailed_reasoning(delta: Json) -> str:
    return "".join(part.get("text") or part.get("summary") or "" for part in delta.get("reasoning_details") or ())


def _merge(into: dict[str, Any], fields: Json) -> None:
    """Merges streamed `fields` that we do not know into `into`, assuming the usual way of splitting them: strings and
    lists are appended, and objects are merged. A value that only repeats the known value is not appended again.
    """
    for name, value in fields.items():
        known = into.get(name)
        if name == "reasoning_details" and value:
            _merge_details(into.setdefault(name, []), value)
        elif isinstance(known, dict) and isinstance(value, dict):
            _merge(known, value)
        elif isinstance(known, str | _Pieces) and isinstance(value, str):
            if value and value != known:
                _append(into, name, value)
        elif type(known) is list and isinstance(value, list):
            if value != known:
                into[name] += value
        elif value is not None:
            into[name] = value


def _merge_details(details: list[dict[str, Any]], fragments: list[Json]) -> None:
    for fragment in fragments:
        last = details[-1] if details else {}
        same_block = all(fragment.get(name) == last.get(name) for name in ("type", "index"))
        if not same_block or fragment.get("type") not in ("reasoning.text", "reasoning.summary"):
            details.append(dict(fragment))
            continue
        for name, value in fragment.items():
            if value and name in ("text", "summary"):
                _append(last, name, value)
            elif value:
                last[name] = value


def _append(into: dict[str, Any], name: str, text: str) -> None:
    if not isinstance(into.get(name), _Pieces):
        into[name] = _Pieces([into.get(name) or ""])
    into[name].append(text)


def _settled(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ModelError(f"The server sent a field nested more than {MAX_DEPTH} deep.", code="protocol")
    if isinstance(value, _Pieces):
        return joined([str(piece) for piece in value])
    if isinstance(value, dict):
        return {name: _settled(item, depth + 1) for name, item in value.items()}
    return [_settled(item, depth + 1) for item in value] if isinstance(value, list) else value


def _usage(usage: Json) -> Usage:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    cost = usage.get("cost")
    if usage.get("is_byok"):  # OpenRouter then charges only its fee, and the user's own account the rest
        cost = (cost or 0) + ((usage.get("cost_details") or {}).get("upstream_inference_cost") or 0)
    received = output_tokens(usage, "prompt_tokens", "completion_tokens")
    return reported_usage(usage.get("prompt_tokens"), cached, received, cost)
