"""This module makes room in the context, choosing the least costly method that frees enough."""

from collections.abc import Sequence
from dataclasses import replace

from harness.context import summary, tokens, view
from harness.context.view import CompactionPlan
from harness.kernel import AssistantMessage, Message, ModelError, NoticeEvent, Run

# These are shares of the room that the latest prompt leaves free. A compaction has to end well below the limit, since
# every compaction invalidates the provider's cache.
_ENOUGH = 0.6
_RECENT = 0.25
_SUMMARY = 0.12
_MAX_SUMMARY_TOKENS = 3000


class Compaction:
    """A compaction plans how to shrink a run's messages so that they fit in `room` tokens, as `tokens.size` counts
    them.
    """

    def __init__(self, run: Run, room: int, *, asks_model: bool = True, focus: str = "") -> None:
        self._focus = focus
        self._asks_model = asks_model
        self._run = run
        self._room = room
        self._messages = run.transcript.messages
        self._end = len(self._messages)
        index, self._earlier = view.latest(self._messages)
        self._start = view.boundary(self._messages, max(index - self._earlier.kept, 0), self._end)
        self._pinned = view.latest_request(self._messages, self._end)
        self._free = max(room - tokens.total(self._messages[index] for index in self._pinned), 0)

    async def plan(self, *, thorough: bool) -> tuple[CompactionPlan, str]:
        """Returns a plan that shrinks the messages, and a description of the plan for the user.

        With `thorough`, the older turns are summarised even if removing old tool output would make enough room.
        """
        recent = self._end - self._recent()
        plan = CompactionPlan(self._end - self._start, recent, None, self._earlier.summary)
        if not thorough and self._size(plan) <= self._mark(_ENOUGH):
            return plan, "removed old tool output"
        # The recent messages are kept only if they can fit with all of their tool output clipped away.
        kept = recent if self._size(CompactionPlan(recent, recent, 0)) <= self._mark(1 - _SUMMARY) else 0
        if thorough and isinstance(self._messages[-1], AssistantMessage):
            kept = min(kept, 1)  # between runs, the last answer is all that a next prompt is likely to refer to
        text, action = await self._summary(self._messages[self._start : self._end - kept], kept)
        is_answered = isinstance(last := self._messages[-1], AssistantMessage) and not last.calls
        return self._fitted(CompactionPlan(kept, kept, None, text, is_answered)), action

    def _recent(self) -> int:
        """Returns the index of the first recent message to keep whole. The last answer is always among those kept."""
        start, used, has_answer = self._end, 0, False
        for index in reversed(range(self._start, self._end)):
            used += 0 if index in self._pinned else tokens.size(self._messages[index])
            if used > self._free * _RECENT and has_answer:
                break
            start = index
            has_answer |= isinstance(self._messages[index], AssistantMessage)
        return view.boundary(self._messages, start, self._end)

    async def _summary(self, older: Sequence[Message], kept: int) -> tuple[str, str]:
        earlier = self._earlier.summary
        pinned = {id(self._messages[index]) for index in self._pinned}
        spare = self._room - self._size(CompactionPlan(kept, kept, 0)) - 30
        length = max(
            int(min(self._room * _SUMMARY, self._free * _RECENT, _MAX_SUMMARY_TOKENS, spare) * tokens.BYTES_PER_TOKEN),
            0,
        )
        if all(id(message) in pinned or view.is_compaction(message) for message in older):
            return summary.shortened(earlier, length), "cut the newest tool output"
        if not self._asks_model:
            return summary.without_model(earlier, older, length), "dropped the older turns"
        self._run.emit(NoticeEvent("info", "Summarising the older turns..."))
        try:
            room = int(self._room * _ENOUGH * tokens.BYTES_PER_TOKEN)
            if text := await summary.by_model(self._run, earlier, older, room, length, self._focus):
                return text, "summarised the older turns"
        except ModelError as error:
            self._run.emit(NoticeEvent("warning", f"The model could not write a summary: {error}"))
        return summary.without_model(earlier, older, length), "dropped the older turns"

    def _fitted(self, plan: CompactionPlan) -> CompactionPlan:
        clip = int(self._room * tokens.BYTES_PER_TOKEN)
        goal = self._room if self._size(plan) <= self._room else self._mark(0.8)
        while self._size(plan) > goal and clip:
            plan = replace(plan, clip=(clip := clip * 3 // 4))
        return plan

    def _mark(self, share: float) -> float:
        """Returns the total size at which the messages fill `share` of the room that the latest prompt leaves free."""
        return self._room - self._free * (1 - share)

    def _size(self, plan: CompactionPlan) -> int:
        return tokens.total(view.head(self._messages, self._end, plan))
