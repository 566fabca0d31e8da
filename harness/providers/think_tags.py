"""This module separates the reasoning that a model writes in tags from its answer, for a server that leaves both in
the text. It does no I/O.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from harness.kernel import AssistantDelta, AssistantMessage, Delta, Reasoning, ReasoningDelta, Text
from harness.providers.encoding import joined
from harness.providers.markers import Until

THINKING = {"<think>": "</think>", "[THINK]": "[/THINK]"}

Likelihood = Literal["no", "maybe", "likely"]

_OPENER, _CLOSER = "<think>", "</think>"
_ENDS_THOUGHT = re.compile(r"""[^ \t"'`(\[=>]\Z|\A\s*\Z""")


class ThinkTags:
    """This class reads one streamed answer. A pair of `tags` holds reasoning only at the start of the answer.

    A chat template can open the tag in the prompt, so that only `</think>` comes. `prompt_opens` says how likely that
    is. With "maybe", the text streams as the answer until that tag comes, and with "likely" as reasoning. The message
    that `finish` returns is right either way.
    """

    def __init__(self, tags: Mapping[str, str], prompt_opens: Likelihood) -> None:
        self.was_opened_by_prompt = False
        self._tags = tags
        self._prompt_opens = prompt_opens
        self._state: Literal["start", "thinking", "undecided", "text"] = "start"
        self._until = Until(())
        self._head = ""
        self._has_tags = False
        self._has_text = False
        self._thought: list[str] = []
        self._said: list[str] = []

    def feed(self, delta: Delta) -> list[Delta]:
        if isinstance(delta, ReasoningDelta):  # this server takes the reasoning out by itself
            self._prompt_opens = "no" if self._state == "start" else self._prompt_opens
            return [delta]
        self._has_text = True
        return [each for each in self._read(delta.text, False) if each.text]

    def finish(self, message: AssistantMessage, *, is_cut: bool) -> tuple[list[Delta], AssistantMessage]:
        """Returns the deltas that were held back, and `message` with the tagged text turned into reasoning."""
        if not self._has_text:  # the answer came in one piece, without deltas
            self._read(message.text, False)
        deltas = self._read("", True)
        if self._state == "undecided" and self._prompt_opens == "likely":
            if is_cut:
                self._end_thought()
            else:
                deltas.append(AssistantDelta(joined(self._said)))
        deltas = [each for each in deltas if each.text and self._has_text]
        if not self._has_tags:
            return deltas, message
        written = Reasoning(joined(self._thought).strip()), Text(joined(self._said))
        thoughts = [part for part in message.parts if isinstance(part, Reasoning)]
        rest = [part for part in message.parts if not isinstance(part, Reasoning | Text)]
        return deltas, replace(message, parts=(*thoughts, *(part for part in written if part.text), *rest))

    def _read(self, piece: str, is_last: bool) -> list[Delta]:
        if self._state == "start":
            return self._begin(self._head + piece, is_last)
        if self._state == "text":
            self._said.append(piece)
            return [AssistantDelta(piece)]
        passed, found, rest = self._until.feed(piece, is_last=is_last), self._until.found, self._until.rest
        (self._thought if self._state == "thinking" else self._said).append(passed)
        is_thought = self._state == "thinking" or self._prompt_opens == "likely"
        deltas: list[Delta] = [ReasoningDelta(passed) if is_thought else AssistantDelta(passed)]
        if not found:
            return deltas
        if self._state == "undecided" and not _ends_thought(said := joined(self._said)):
            self._state = "text"
            return [*deltas, AssistantDelta(said if is_thought else ""), *self._read(rest, is_last)]
        if self._state == "undecided":
            self._end_thought()
            deltas.append(AssistantDelta("" if is_thought else "\n\n"))
        self._state, self._tags = "start", {}
        return deltas + self._read(rest.removeprefix(found), is_last)

    def _begin(self, text: str, is_last: bool) -> list[Delta]:
        self._head, bare = "", text.lstrip()
        for opener, closer in self._tags.items():
            if bare.startswith(opener):
                self._state, self._until, self._has_tags = "thinking", Until([closer]), True
                return self._read(bare.removeprefix(opener).lstrip(), is_last)
        if not is_last and (not bare or any(opener.startswith(bare) for opener in self._tags)):
            self._head = text
            return []
        self._state = "text" if self._has_tags or self._prompt_opens == "no" else "undecided"
        self._until = Until([_CLOSER])
        return self._read(bare if self._has_tags else text, is_last)

    def _end_thought(self) -> None:
        self._thought, self._said = self._said, []
        self._has_tags = self.was_opened_by_prompt = True


def _ends_thought(before: str) -> bool:
    """Returns whether a closing tag that follows `before` ends reasoning, and is not quoted or part of some code."""
    is_in_code = (before.count("```") + before.count("~~~")) % 2 or before.rpartition("\n")[2].count("`") % 2
    return not is_in_code and _OPENER not in before and bool(_ENDS_THOUGHT.search(before))
