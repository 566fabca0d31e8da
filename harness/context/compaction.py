"""This module plans how to make the context smaller, choosing the least costly method that frees enough."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from harness import recap
from harness.context import summary, tokens, view
from harness.context.abilities import ShowsFiles
from harness.context.view import CompactionPlan
from harness.context.working_set import WorkingSet
from harness.kernel import AssistantMessage, Message, ModelError, NoticeEvent, Request, Run, RunError

MAX_SUMMARY_TOKENS = 3000

# These are shares of the room that the latest prompt leaves free. A compaction has to end well below the limit, since
# every compaction invalidates the provider's cache.
_ENOUGH = 0.6
_RECENT = 0.25
_WORDS = 0.2
_SUMMARY = 0.12
_LEAST_ANSWERS = 4
"""If the window has room for them, this many of the newest turns stay whole, however large they are."""

CachedRequest = Callable[[int], Request | None]
"""Given how many of the newest messages it may lack, this function returns a request that a provider has cached, if one
fits in the window.
"""


class Compaction:
    """A compaction plans how to shrink a run's messages so that they fit in `room` tokens, as `tokens.size` counts
    them, and so that they keep what belongs in `working_set`.

    The model is asked for a summary only if `cached` is given. `focus` is the user's wish for what a summary keeps.
    """

    def __init__(
        self, run: Run, room: int, working_set: WorkingSet, cached: CachedRequest | None = None, focus: str = ""
    ) -> None:
        self._focus = focus
        self._cached = cached
        self._run = run
        self._room = room
        self._working_set = working_set
        self._messages = run.transcript.messages
        self._end = len(self._messages)
        index, self._earlier = view.latest(self._messages)
        self._start = view.boundary(self._messages, max(index - self._earlier.kept, 0), self._end)
        self._pinned = view.latest_request(self._messages, self._end)
        self._free = max(room - tokens.total(self._messages[index] for index in self._pinned), 0)
        self._words = int(self._free * _WORDS * tokens.BYTES_PER_TOKEN)
        self._recent = self._end - self._first_recent(max(self._start, index - self._earlier.whole))

    def recapping(self) -> CompactionPlan:
        """Returns the plan that recaps all but the newest turns, and needs no new summary."""
        words = min(self._earlier.words, self._words)
        return CompactionPlan(self._end - self._start, self._recent, None, self._earlier.summary, words=words)

    def summarising(self, text: str = "") -> CompactionPlan:
        """Returns the plan in which the summary `text` replaces all but the newest turns."""
        return CompactionPlan(self._recent, self._recent, None, text, words=self._words)

    def head(self, plan: CompactionPlan) -> list[Message]:
        return view.head(self._run.transcript, self._end, plan)

    def is_all_recent(self) -> bool:
        """Returns whether a thorough compaction would find nothing to summarise, and no tool output to cut."""
        kept = self._kept(thorough=True)
        is_short = self._size(CompactionPlan(kept, kept, None, self._earlier.summary, words=self._words)) <= self._room
        return is_short and self._has_nothing_to_summarise(self._messages[self._start : self._end - kept])

    async def to_fit(self, *, thorough: bool, may_drop: bool = True) -> tuple[CompactionPlan, str]:
        """Returns a plan that makes the messages fit, and a description of the plan for the user.

        With `thorough`, the older turns are summarised even if a recap would make enough room. If the model writes no
        summary, they are dropped, or else `RunError` is raised if `may_drop` is false.
        """
        if not thorough and self._size(plan := self.recapping()) <= self._mark(_ENOUGH):
            return plan, "recapped the older turns"
        kept = self._kept(thorough=thorough)
        is_answered = isinstance(last := self._messages[-1], AssistantMessage) and not last.calls
        text, action = await self._summary(kept, may_drop)
        return self._fitted(CompactionPlan(kept, kept, None, text, is_answered, self._words)), action

    async def by_model(self, kept: int, length: int) -> str:
        """Returns the model's summary, of at most `length` bytes, of all but the `kept` newest messages. If the model
        fails, the user is told and "" is returned.
        """
        if self._cached is None:
            return ""
        self._run.emit(NoticeEvent("info", "Summarising the older turns...", code="passing"))
        with suppress(ModelError):  # the plain request below is valid on any server, and fits any window
            request = self._cached(kept)
            if request and (text := await summary.in_conversation(self._run, request, length, self._focus)):
                return text
        older, room = self._messages[self._start : self._end - kept], self._room * _ENOUGH * tokens.BYTES_PER_TOKEN
        try:
            return await summary.from_record(self._run, self._earlier.summary, older, int(room), length, self._focus)
        except ModelError as error:
            self._run.emit(NoticeEvent("warning", f"The model could not write a summary: {error}"))
            return ""

    async def with_files(self, plan: CompactionPlan) -> CompactionPlan:
        """Returns `plan` with the files being worked on, as far as there is room for them."""
        tool = next((each for each in self._run.agent.tools.values() if isinstance(each, ShowsFiles)), None)
        sent = self.head(plan)
        if tool is None or (spare := self._mark(_ENOUGH) - tokens.total(sent)) <= 0:
            return plan
        sizes = self._working_set.files, self._working_set.fresh_files
        usual, most = (int(min(size, spare) * tokens.BYTES_PER_TOKEN) for size in sizes)
        return replace(plan, files=await tool.working_files(self._run, sent, usual, most))

    def _kept(self, *, thorough: bool) -> int:
        """Returns how many of the newest messages a summary leaves in place."""
        # The recent messages are kept only if they can fit with all of their tool output clipped away.
        kept = self._recent if self._size(replace(self.summarising(), clip=0)) <= self._mark(1 - _SUMMARY) else 0
        if thorough and isinstance(self._messages[-1], AssistantMessage):
            return min(kept, 1)  # between runs, the last answer is all that a next prompt is likely to refer to
        return kept

    def _first_recent(self, earliest: int) -> int:
        """Returns the index of the first message to keep whole. The last answer is always among those kept."""
        start, used, answers = self._end, 0, 0
        for index in reversed(range(earliest, self._end)):
            used += 0 if index in self._pinned else tokens.size(self._messages[index])
            if answers and used > self._free * _RECENT:
                break
            if answers >= _LEAST_ANSWERS and used > self._working_set.newest_turns:
                break
            start = index
            answers += isinstance(self._messages[index], AssistantMessage)
        return view.boundary(self._messages, start, self._end)

    async def _summary(self, kept: int, may_drop: bool) -> tuple[str, str]:
        earlier, older = self._earlier.summary, self._messages[self._start : self._end - kept]
        spare = self._room - self._size(CompactionPlan(kept, kept, 0, words=self._words)) - 50
        most = min(self._room * _SUMMARY, self._free * _RECENT, MAX_SUMMARY_TOKENS, spare)
        length = max(int(most * tokens.BYTES_PER_TOKEN), 0)
        if self._has_nothing_to_summarise(older):
            return recap.shortened(earlier, length), "cut the newest tool output"
        if text := await self.by_model(kept, length):
            return text, "summarised the older turns"
        if not may_drop:
            raise RunError("There is no summary, so the context stays as it is.", code="model")
        return summary.without_model(earlier, older, length), "dropped the older turns"

    def _has_nothing_to_summarise(self, older: Sequence[Message]) -> bool:
        pinned = {id(self._messages[index]) for index in self._pinned}
        return all(id(message) in pinned or view.is_compaction(message) for message in older)

    def _fitted(self, plan: CompactionPlan) -> CompactionPlan:
        clip = int(self._room * tokens.BYTES_PER_TOKEN)
        goal = self._room if self._size(plan) <= self._room else self._mark(0.8)
        while self._size(plan) > goal and clip:
            clip = clip * 3 // 4
            plan = replace(plan, clip=clip, words=min(plan.words, clip))
        return plan

    def _mark(self, share: float) -> float:
        """Returns the total size at which the messages fill `share` of the room that the latest prompt leaves free."""
        return self._room - self._free * (1 - share)

    def _size(self, plan: CompactionPlan) -> int:
        return tokens.total(self.head(plan))
