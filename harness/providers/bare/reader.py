"""This module reads reasoning, text and calls out of a streamed completion, wherever the stream is cut into pieces. It
does no I/O.
"""

from collections.abc import Sequence
from typing import Literal

from harness.kernel import AssistantDelta, Delta, Part, Reasoning, ReasoningDelta, Text
from harness.providers.bare.calls import Format, Schemas
from harness.providers.encoding import joined
from harness.providers.markers import Until
from harness.providers.think_tags import THINKING


class Reader:
    """A reader splits a streamed completion into reasoning, text and calls.

    Reasoning is recognised only at the start. Once a call begins, `feed` returns no more deltas.
    """

    def __init__(self, formats: Sequence[Format], prompt: str) -> None:
        self._formats = {each.opener: each for each in formats}
        self._state: Literal["start", "thinking", "text", "calls"] = "start"
        self._until = Until(())
        self._head = ""
        self._format: Format | None = None
        self._pieces: dict[str, list[str]] = {"thinking": [], "text": [], "calls": []}
        for opener, closer in THINKING.items():
            if prompt.rstrip().endswith(opener):  # some templates start the thinking for the model
                self._state, self._until = "thinking", Until([closer])

    def feed(self, piece: str, *, is_last: bool = False) -> list[Delta]:
        if self._state == "start":
            return self._begin(piece, is_last)
        if self._state == "calls":
            self._pieces["calls"].append(piece)
            return []
        passed, found, rest = self._until.feed(piece, is_last=is_last), self._until.found, self._until.rest
        self._pieces[self._state].append(passed)
        deltas: list[Delta] = [ReasoningDelta(passed) if self._state == "thinking" else AssistantDelta(passed)]
        if found and self._state == "thinking":
            self._state = "start"
            deltas += self.feed(rest.removeprefix(found), is_last=is_last)
        elif found:
            self._take_calls(found, rest)
        return [delta for delta in deltas if delta.text]

    def parts(self, schemas: Schemas) -> tuple[Part, ...]:
        """Returns the reasoning, text and calls of the whole completion. Call it after the last `feed`."""
        thought, said, held = (joined(self._pieces[name]) for name in ("thinking", "text", "calls"))
        prose, calls = self._format.read(held, schemas) if self._format else ("", [])
        written = Reasoning(thought.strip()), Text((said + prose).strip())
        return (*(part for part in written if part.text), *calls)

    def _begin(self, piece: str, is_last: bool) -> list[Delta]:
        text, self._head = (self._head + piece).lstrip(), ""
        for opener in (*THINKING, *self._formats):
            if text.startswith(opener) and opener in THINKING:
                self._state, self._until = "thinking", Until([THINKING[opener]])
                return self.feed(text.removeprefix(opener), is_last=is_last)
            if text.startswith(opener):
                self._take_calls(opener, text)
                return []
            if opener.startswith(text) and not is_last:
                self._head = text
                return []
        self._state, self._until = "text", Until([o for o, each in self._formats.items() if not each.only_at_start])
        return self.feed(text, is_last=is_last)

    def _take_calls(self, opener: str, text: str) -> None:
        self._state, self._format = "calls", self._formats[opener]
        self._pieces["calls"].append(text)
