"""This module builds the parts of a message from the events of OpenAI's Responses protocol. It does no I/O."""

from collections.abc import Iterator

from harness.kernel import AssistantDelta, Delta, Json, Part, Reasoning, ReasoningDelta, Text, Usage
from harness.providers.arguments import is_json, make_call, require_room
from harness.providers.encoding import joined
from harness.providers.replies import cache_writes, checking_shape, output_tokens, reported_usage, require_text

_REPLAYED = "type", "id", "summary", "content", "encrypted_content"


class ResponsesReply:
    """A reply collects the streamed events of one answer. The deltas are for display, and the message is built from the
    finished items. The methods raise `ModelError` if an event has the wrong shape.
    """

    def __init__(self) -> None:
        self.ending: str | None = None
        """This is the reason why the response is incomplete, or else its status. It is None until the response has
        ended.
        """
        self.usage: Usage | None = None
        self.cache_writes = 0
        self._items: list[Json] = []
        self._unfinished: Json | None = None
        self._said: list[str] = []
        self._has_thought = False

    @property
    def open_call(self) -> str:
        """Returns the name of the tool whose call the model is writing, or an empty string if there is no such call."""
        return str(self._unfinished.get("name") or "") if self._unfinished else ""

    def add(self, event: Json) -> list[Delta]:
        with checking_shape():
            match event.get("type") or event.get("object"):
                case "response.output_text.delta" | "response.refusal.delta":
                    self._said.append(require_text(event["delta"]))
                    return [AssistantDelta(event["delta"])]
                case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                    self._has_thought = True
                    return [ReasoningDelta(require_text(event["delta"]))]
                case "response.reasoning_summary_part.added" if self._has_thought:
                    return [ReasoningDelta("\n\n")]
                case "response.output_item.added":
                    self._unfinished = event["item"]
                    return self._gap(event["item"])
                case "response.output_item.done":  # only here is the encrypted reasoning whole
                    require_room(len(self._items))
                    self._items.append(event["item"])
                    self._unfinished = None
                case "response.completed" | "response.incomplete" | "response.cancelled":
                    self._end(event["response"])
                case "response":
                    self._end(event)
            return []

    def parts(self) -> tuple[Part, ...]:
        with checking_shape():
            parts, has_text = list[Part](), False
            for part in (part for item in self._items for part in self._parts(item)):
                parts.append(Text(f"\n\n{part.text}", part.extra) if has_text and isinstance(part, Text) else part)
                has_text |= isinstance(part, Text)
            return (*parts, Text(joined(self._said))) if self._said and not has_text else tuple(parts)

    def _gap(self, item: Json) -> list[Delta]:
        """Returns a delta with a blank line if `item` starts a message that follows earlier text. A turn can hold
        several messages, such as commentary and then the answer.
        """
        return [AssistantDelta("\n\n")] if item["type"] == "message" and self._said else []

    def _end(self, response: Json) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.ending = str(reason or response.get("status") or "completed")
        if not self._items and response.get("output"):
            self._items = list(response["output"])
        elif self._unfinished and self._unfinished["type"] == "function_call":
            self._items.append({**self._unfinished, "status": "incomplete"})
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            self.cache_writes = cache_writes(usage.get("input_tokens_details"))
            received = output_tokens(usage, "input_tokens", "output_tokens")
            self.usage = reported_usage(usage.get("input_tokens"), cached, received)

    def _parts(self, item: Json) -> Iterator[Part]:
        match item["type"]:
            case "message":
                text = "".join(each.get("text") or each.get("refusal") or "" for each in item["content"])
                if text:
                    yield Text(text, {"phase": item["phase"]} if item.get("phase") else None)
            case "function_call":
                arguments = item.get("arguments") or ""
                cut_off = item.get("status") == "incomplete" or (self.ending != "completed" and not is_json(arguments))
                yield make_call(str(item.get("call_id") or ""), str(item["name"]), arguments, cut_off=cut_off)
            case "reasoning":
                text = "\n\n".join(each["text"] for each in item.get("summary") or item.get("content") or ())
                kept = {name: item[name] for name in _REPLAYED if item.get(name) is not None}
                # An item without content is not sent back: the server would look up its id, and has stored nothing.
                yield Reasoning(text, kept if item.get("encrypted_content") or item.get("content") else None)
