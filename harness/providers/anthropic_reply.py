"""This module builds the parts of a message from the events of Anthropic's Messages protocol. It does no I/O."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from harness.kernel import AssistantDelta, Delta, Json, Part, Reasoning, ReasoningDelta, Text, Usage
from harness.providers.arguments import is_json, make_call, require_room
from harness.providers.encoding import joined, to_json
from harness.providers.endings import ending_of
from harness.providers.replies import checking_shape, reported_usage, require_text

_STREAMED = "text", "thinking", "signature", "partial_json"


@dataclass(slots=True)
class _Block:
    start: Json
    pieces: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def whole(self, name: str) -> str:
        return joined(self.pieces[name])


class AnthropicReply:
    """A reply collects the streamed events of one answer. Its methods raise `ModelError` if the server's events have
    the wrong shape.
    """

    def __init__(self) -> None:
        self.stop_reason: str | None = None
        self.explanation = ""
        self._blocks: dict[int, _Block] = {}
        self._counts: dict[str, int] = {}

    @property
    def open_call(self) -> str:
        """Returns the name of the tool whose call the model is writing, or an empty string if there is no such call."""
        last = next(reversed(self._blocks.values()), None)
        return str(last.start.get("name") or "") if last else ""

    def add(self, event: Json) -> list[Delta]:
        with checking_shape():
            match event.get("type"):
                case "content_block_delta":
                    # llama.cpp can send a block's text before its start.
                    block = self._blocks.get(event["index"]) or self._start(event["index"], {"type": "text"})
                    return _extend(block, event["delta"])
                case "content_block_start":
                    return _extend(self._start(event["index"], event["content_block"]), event["content_block"])
                case "message_start":
                    self._take(event["message"], event["message"])
                case "message_delta":
                    self._take(event["delta"], event)
                case "message":
                    self._take(event, event)
                    return [d for n, each in enumerate(event["content"]) for d in _extend(self._start(n, each), each)]
            return []

    def parts(self) -> tuple[Part, ...]:
        with checking_shape():
            last = next(reversed(self._blocks.values()), None)
            is_cut = ending_of(self.stop_reason) in ("cut", "overflowed")
            return tuple(_part(block, block is last and is_cut) for block in self._blocks.values())

    def usage(self) -> Usage | None:
        count = defaultdict(int, self._counts)
        cached = count["cache_read_input_tokens"]
        sent = count["input_tokens"] + count["cache_creation_input_tokens"] + cached
        return reported_usage(sent, cached, count["output_tokens"]) if self._counts else None

    def cache_writes(self) -> int:
        return self._counts.get("cache_creation_input_tokens", 0)

    def _start(self, index: int, start: Json) -> _Block:
        require_room(len(self._blocks))
        block = self._blocks[index] = _Block(start)
        return block

    def _take(self, ending: Json, holder: Json) -> None:
        """Records the stop reason from `ending` and the token counts from `holder`. The counts are running totals, so
        they replace the earlier counts.
        """
        self._counts |= {name: n for name, n in (holder.get("usage") or {}).items() if isinstance(n, int)}
        self.stop_reason = str(ending.get("stop_reason") or "") or self.stop_reason
        self.explanation = str((ending.get("stop_details") or {}).get("explanation") or "")


def _extend(block: _Block, fields: Json) -> list[Delta]:
    added = {name: require_text(fields[name]) for name in _STREAMED if fields.get(name)}
    for name, piece in added.items():
        block.pieces[name].append(piece)
    kinds: list[tuple[str, Any]] = [("thinking", ReasoningDelta), ("text", AssistantDelta)]
    return [kind(added[name]) for name, kind in kinds if name in added]


def _part(block: _Block, may_be_cut: bool) -> Part:
    start, streamed = block.start, block.whole("partial_json")
    arguments = streamed or to_json(start.get("input") or {})
    match require_text(start["type"]):
        case "text":
            return Text(block.whole("text"))
        case "tool_use":
            cut_off = may_be_cut and not (is_json(streamed) or start.get("input"))
            return make_call(str(start.get("id") or ""), str(start["name"]), arguments, cut_off=cut_off)
        case "thinking":
            signature = block.whole("signature")
            return Reasoning(
                block.whole("thinking"), {"type": "thinking", "signature": signature} if signature else None
            )
    # Redacted thinking, and any kind that we don't know, goes back as it came.
    return Reasoning("", {**start, "input": make_call("", "", streamed).arguments} if streamed else start)
