"""This module keeps every request small enough to be cheap, and inside the model's context window."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from harness.context import tokens, view
from harness.context.abilities import HasCutoff, HasPricing, HasWindow
from harness.context.compaction import Compaction
from harness.context.recovery import Recovery
from harness.context.tally import Tally
from harness.context.trimming import plan_for_cost
from harness.context.view import CompactionPlan
from harness.context.working_set import DEFAULT_TOKENS, WorkingSet
from harness.kernel import (
    AssistantMessage,
    ContextEvent,
    ContextOverflowError,
    Extension,
    Model,
    ModelError,
    NoticeEvent,
    Request,
    Run,
    UserMessage,
)
from harness.pricing import Pricing

DEFAULT_WINDOW = 128_000

_MAX_RESERVE = 20_000
_FITS_ANY_WINDOW = 1600
_SMALLEST_GUESS = 8000  # if a request smaller than this is refused, its size is not taken for the window
_LEAST_ROOM = 500
_ASKING_TOKENS = 300  # the message that asks for a summary
_REQUESTS_BETWEEN_PLANS = 3


class ContextBudget(Extension):
    """This extension derives each request from the transcript, and compacts the context when a request would not leave
    room for an answer.

    A context of more than `working_set_tokens` is also trimmed whenever that lowers the bill, by the prices that the
    model's optional `async pricing()` gives. This needs the tool `read_tool_result`, with which the model can fetch
    what was dropped. `now` gives the time, which tells whether the provider's cache has expired.

    Without `window_tokens`, the window is what the model's optional `async window_tokens()` returns, or else 128,000.
    An overflow error lowers the window. Token counts come from the model's optional `async count_tokens(text)`, or else
    from an estimate, and the usage that the server reports corrects either. The optional `async cutoff_tokens()` gives
    a window that no setting can raise. All these methods may return None.

    A request that the server refuses for its content is sent again with less in it, a bounded number of times. A
    subagent on another model has the window `subagent_window_tokens`, if that attribute is set.
    """

    def __init__(
        self,
        window_tokens: int | None = None,
        *,
        working_set_tokens: int = DEFAULT_TOKENS,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.window_tokens = window_tokens
        self.working_set_tokens = working_set_tokens
        self.subagent_window_tokens: int | None = None
        self.answered_at: float | None = None
        """This is when the model last answered outside a subagent. Set it when you take up a stored session."""
        self._answered_by: Model | None = None
        self._now = now
        self._learned: list[tuple[Model, int]] = []
        self._recovery = Recovery()

    async def admit(self, prompt: UserMessage, run: Run) -> None:
        """Checks the size of `prompt` before it enters the transcript. Raises `ContextOverflowError` if the prompt can
        never fit in the window.
        """
        overhead = tokens.overhead(_request(run))
        if overhead + tokens.estimate(prompt.text) > _FITS_ANY_WINDOW or len(prompt.parts) > 1:
            window = await self._window(run)  # first, since the model finds its tokenizer during this call
            await tokens.measure([prompt], run.agent.model)
            _require_fit(overhead + tokens.size(prompt), window)

    async def compact(self, run: Run, focus: str = "") -> None:
        """Summarises the older turns now, however full the window is. `run` may be a new `Run(agent, transcript)`.

        `focus` is the user's instruction on what the summary should keep. Raises `RunError` if the model writes none.
        """
        tally = await self._tally(run)
        if tally.sent and not view.is_compaction(run.transcript.messages[-1]):
            await self._compact(run, tally, _request(run), thorough=True, focus=focus, may_drop=False)
        else:
            run.emit(NoticeEvent("info", "There is nothing to compact."))
        await self.after_turn(run)

    async def before_model(self, request: Request, run: Run) -> Request:
        tally = await self._tally(run)
        # A small request does not wait for the server to report its window.
        if tally.used > min(_FITS_ANY_WINDOW, _limit(self._given(run) or DEFAULT_WINDOW)):
            window = await self._window(run)
            if tally.used > _limit(window):
                tally = await self._compact(run, tally, request, thorough=False)
                _require_fit(tally.used, window)
            elif "read_tool_result" in run.agent.tools and not self._recovery.is_trying(run):
                tally = await self._trim(run, tally, request, window)
        return replace(request, messages=tuple(self._recovery.rewritten(tally.sent, run)))

    async def retry_model(self, error: ModelError, attempt: int, run: Run) -> bool:
        tally = await self._tally(run)
        if not isinstance(error, ContextOverflowError) or tally.has_overflowed:
            return await self._recovery.try_again(error, tally.sent, run)
        if window := error.window_tokens or (tally.used >= _SMALLEST_GUESS and tally.used):
            self._learned.append((run.agent.model, window))
        # Our count was wrong by an unknown amount, so the target is a share of the size that was refused.
        tally = await self._compact(run, tally, None, thorough=False, at_most=tally.size * 3 // 4)
        tally.has_overflowed = True
        return True

    async def after_model(self, message: AssistantMessage, run: Run) -> AssistantMessage:
        if plan := self._recovery.accept(run):
            run.append(plan.to_message())
            del run.state[self]
        if not run.parent:
            self.answered_at, self._answered_by = self._now(), run.agent.model
        return message

    async def after_turn(self, run: Run) -> None:
        window, tally = await self._window(run), await self._tally(run)
        tally.has_overflowed = False
        if not run.parent:
            run.emit(ContextEvent(min(tally.used, window), window, contents=tally.contents()))

    async def _trim(self, run: Run, tally: Tally, request: Request, window: int) -> Tally:
        """Trims the context if that lowers the bill, and returns the tally of what is then sent."""
        model = run.agent.model
        pricing = (await model.pricing() if isinstance(model, HasPricing) else None) or Pricing()
        working_set = WorkingSet(min(self.working_set_tokens, (pricing.dearer_past or 2 * window) // 2))
        is_cached = bool(run.parent) or self._is_cached(model, pricing)
        is_due = not is_cached or len(tally.earlier_sizes) % _REQUESTS_BETWEEN_PLANS == 0
        if tally.used <= working_set.tokens or not (is_due or tally.used > (pricing.dearer_past or window)):
            return tally
        room = int(min(_limit(window), pricing.dearer_past or window) / tally.scale) - tally.overhead
        compaction = Compaction(run, room, working_set, partial(self._cached_request, run, tally, request, window))
        plan = await plan_for_cost(compaction, tally, working_set, pricing, is_cached=is_cached)
        return await self._apply(plan, run, tally) if plan else tally

    async def _compact(
        self,
        run: Run,
        tally: Tally,
        request: Request | None,
        *,
        thorough: bool,
        at_most: int | None = None,
        focus: str = "",
        may_drop: bool = True,
    ) -> Tally:
        """Compacts the context so that it fits the window. `request` has the system prompt and the tools of the last
        request, and is None if the server has refused that.
        """
        window = await self._window(run)
        asked = [run.transcript.messages[n] for n in view.latest_request(run.transcript.messages, tally.seen)]
        _require_fit(round((tally.overhead + tokens.total(asked)) * tally.scale), window)
        room = int(_limit(window) / tally.scale) - tally.overhead
        if at_most is not None:
            room = min(room, max(at_most, tokens.total(asked) + _LEAST_ROOM))
        cached = partial(self._cached_request, run, tally, request, window)
        compaction = Compaction(run, room, WorkingSet(self.working_set_tokens), cached, focus)
        if thorough and compaction.is_all_recent():
            run.emit(NoticeEvent("info", "There is nothing to compact: the context holds only the newest turns."))
            return tally
        plan, action = await compaction.to_fit(thorough=thorough, may_drop=may_drop)
        after = await self._apply(await compaction.with_files(plan), run, tally)
        run.emit(NoticeEvent("info", f"Compacted the context from {tally.used:,} to {after.used:,} tokens: {action}."))
        return after

    async def _apply(self, plan: CompactionPlan, run: Run, before: Tally) -> Tally:
        run.append(plan.to_message())
        del run.state[self]
        after = await self._tally(run)
        after.scale = before.scale
        return after

    def _cached_request(
        self, run: Run, tally: Tally, request: Request | None, window: int, spare: int
    ) -> Request | None:
        """Returns `request` with the messages that are being sent, or else with those of the request before, if they
        leave room to ask for a summary and lack at most `spare` messages.
        """
        answers = (index for index in reversed(range(len(tally.sent))) if type(tally.sent[index]) is AssistantMessage)
        for count in len(tally.sent), next(answers, 0):
            needed = (tally.overhead + tokens.total(tally.sent[:count]) + _ASKING_TOKENS) * tally.scale
            if request and len(tally.sent) - count <= spare and needed <= _limit(window):
                return replace(request, messages=tuple(self._recovery.rewritten(tally.sent[:count], run)))
        return None

    def _is_cached(self, model: Model, pricing: Pricing) -> bool:
        """Returns whether the provider is likely to have the session's last request in its cache."""
        has_expired = self.answered_at is not None and self._now() - self.answered_at > pricing.cache_seconds
        return not has_expired and (self._answered_by is None or self._answered_by is model)

    async def _tally(self, run: Run) -> Tally:
        messages, tally = run.transcript.messages, run.state.get(self)
        if not isinstance(tally, Tally):
            index, plan = view.latest(messages)
            tally = run.state[self] = Tally(index + 1, tokens.overhead(_request(run)))
            tally.extend(view.head(run.transcript, index, plan) if index >= 0 else ())
        new = messages[tally.seen :]
        if new:
            if not tally.sent and len(new) > 2 and isinstance(run.agent.model, HasCutoff):
                await run.agent.model.cutoff_tokens()  # a resumed session is counted with the same caution
            await tokens.measure(new, run.agent.model)
        for message in new:
            tally.add(message)
        tally.seen += len(new)
        return tally

    async def _window(self, run: Run) -> int:
        """Returns the model's window in tokens.

        The result is not cached, since a server that is still loading may not know its window yet.
        """
        model, given = run.agent.model, self._given(run)
        cutoff = await model.cutoff_tokens() if isinstance(model, HasCutoff) else None
        # If the window is configured, asking the model only finds its tokenizer, so the first request skips that.
        reported = await model.window_tokens() if isinstance(model, HasWindow) and (run.turn > 1 or not given) else None
        told = min(filter(None, (given or reported, cutoff)), default=DEFAULT_WINDOW)
        return min(told, next((window for each, window in reversed(self._learned) if each is model), told))

    def _given(self, run: Run) -> int | None:
        return self.window_tokens if run.agent.model is run.root.agent.model else self.subagent_window_tokens


async def window_of(model: Model) -> int:
    """Returns the window that the model reports, in tokens, or else the default."""
    return (await model.window_tokens() if isinstance(model, HasWindow) else None) or DEFAULT_WINDOW


def _request(run: Run) -> Request:
    listed = [tool.spec for tool in run.agent.tools.values() if not tool.spec.deferred]
    return Request(run.agent.system, (), listed, run.transcript.session_id)


def _limit(window: int) -> int:
    """Returns how many tokens of `window` the input may take. The rest is reserved for the answer."""
    return window - min(window // 5, _MAX_RESERVE)


def _require_fit(needed: int, window: int) -> None:
    if needed > _limit(window):
        raise ContextOverflowError(
            f"The prompt needs about {needed:,} tokens with the instructions and tools. The model's window is "
            f"{window:,}, of which {_limit(window):,} can be input. Send less, or raise context_window.",
            window_tokens=window,
        )
