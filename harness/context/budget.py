"""This module keeps every request inside the model's context window."""

from dataclasses import dataclass, replace

from harness.context import tokens, view
from harness.context.abilities import HasCutoff, HasWindow
from harness.context.compaction import Compaction
from harness.context.recovery import Recovery
from harness.kernel import (
    AssistantMessage,
    ContextEvent,
    ContextOverflowError,
    Extension,
    Message,
    Model,
    ModelError,
    NoticeEvent,
    Request,
    Run,
    UserMessage,
)

DEFAULT_WINDOW = 128_000

_MAX_RESERVE = 20_000
_FITS_ANY_WINDOW = 1600
_SMALLEST_GUESS = 8000  # if a request smaller than this is refused, its size is not taken for the window
_LEAST_ROOM = 500


@dataclass(slots=True)
class _Tally:
    """A tally holds the messages that one run sends to the model, and their size. It is updated as the transcript
    grows.
    """

    sent: list[Message]
    seen: int
    """This is the number of the transcript's messages that the tally has accounted for."""
    overhead: int
    size: int = 0
    scale: float = 1.0
    """This is the ratio of the token count that the server reported to our own count."""
    has_overflowed: bool = False

    @property
    def used(self) -> int:
        return round((self.overhead + self.size) * self.scale)

    def add(self, message: Message) -> None:
        if isinstance(message, AssistantMessage) and message.usage and message.usage.input_tokens:
            self.scale = min(max(message.usage.input_tokens / (self.overhead + self.size + 1), 0.6), 3.0)
        self.sent.append(message)
        self.size += tokens.size(message)


class ContextBudget(Extension):
    """This extension derives each request from the transcript, and compacts the context when a request would not leave
    room for an answer.

    Without `window_tokens`, the window is what the model's optional `async window_tokens()` returns, or else 128,000.
    An overflow error lowers the window. Token counts come from the model's optional `async count_tokens(text)`, or else
    from an estimate, and the usage that the server reports corrects either. The optional `async cutoff_tokens()` gives
    a window that no setting can raise. All three methods may return None.

    A request that the server refuses for its content is sent again with less in it, a bounded number of times. A
    subagent on another model has the window `subagent_window_tokens`, if that attribute is set.
    """

    def __init__(self, window_tokens: int | None = None) -> None:
        self.window_tokens = window_tokens
        self.subagent_window_tokens: int | None = None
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

        `focus` is the user's instruction on what the summary should keep.
        """
        tally = await self._tally(run)
        if tally.sent and not view.is_compaction(run.transcript.messages[-1]):
            await self._compact(run, tally, thorough=True, focus=focus)
        else:
            run.emit(NoticeEvent("info", "There is nothing to compact."))
        await self.after_turn(run)

    async def before_model(self, request: Request, run: Run) -> Request:
        tally = await self._tally(run)
        # A small request does not wait for the server to report its window.
        if tally.used > min(_FITS_ANY_WINDOW, _limit(self._given(run) or DEFAULT_WINDOW)):
            window = await self._window(run)
            if tally.used > _limit(window):
                tally = await self._compact(run, tally, thorough=False)
                _require_fit(tally.used, window)
        return replace(request, messages=tuple(self._recovery.rewritten(tally.sent, run)))

    async def retry_model(self, error: ModelError, attempt: int, run: Run) -> bool:
        tally = await self._tally(run)
        if not isinstance(error, ContextOverflowError) or tally.has_overflowed:
            return await self._recovery.try_again(error, tally.sent, run)
        if window := error.window_tokens or (tally.used >= _SMALLEST_GUESS and tally.used):
            self._learned.append((run.agent.model, window))
        # Our count was wrong by an unknown amount, so the target is a share of the size that was refused.
        tally = await self._compact(run, tally, thorough=False, at_most=tally.size * 3 // 4)
        tally.has_overflowed = True
        return True

    async def after_model(self, message: AssistantMessage, run: Run) -> AssistantMessage:
        if plan := self._recovery.accept(run):
            run.append(plan.to_message())
            del run.state[self]
        return message

    async def after_turn(self, run: Run) -> None:
        window, tally = await self._window(run), await self._tally(run)
        tally.has_overflowed = False
        if not run.parent:
            run.emit(ContextEvent(min(tally.used, window), window))

    async def _compact(
        self, run: Run, tally: _Tally, *, thorough: bool, at_most: int | None = None, focus: str = ""
    ) -> _Tally:
        window = await self._window(run)
        request = [run.transcript.messages[n] for n in view.latest_request(run.transcript.messages, tally.seen)]
        _require_fit(round((tally.overhead + tokens.total(request)) * tally.scale), window)
        room = int(_limit(window) / tally.scale) - tally.overhead
        if at_most is not None:
            room = min(room, max(at_most, tokens.total(request) + _LEAST_ROOM))
        plan, action = await Compaction(run, room, focus=focus).plan(thorough=thorough)
        run.append(plan.to_message())
        del run.state[self]
        after = await self._tally(run)
        after.scale = tally.scale
        run.emit(NoticeEvent("info", f"Compacted the context from {tally.used:,} to {after.used:,} tokens: {action}."))
        return after

    async def _tally(self, run: Run) -> _Tally:
        messages, tally = run.transcript.messages, run.state.get(self)
        if not isinstance(tally, _Tally):
            index, plan = view.latest(messages)
            head = view.head(messages, index, plan) if index >= 0 else []
            tally = run.state[self] = _Tally(head, index + 1, tokens.overhead(_request(run)), tokens.total(head))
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


def _request(run: Run) -> Request:
    return Request(run.agent.system, (), [tool.spec for tool in run.agent.tools.values() if not tool.spec.deferred])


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
