"""This module gets a session past a request that the server refuses, without needing to understand the refusal.

The request is sent again in simpler and simpler forms. The first steps lose no content, and the last step leaves little
more than the prompt. The steps are cumulative, so only the step after which the server answered is known to be needed,
and only that step is kept for later turns. If an earlier step was needed too, the next refusal finds it. The transcript
keeps everything.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from harness import rewrites
from harness.context import tokens, view
from harness.context.compaction import Compaction
from harness.context.view import CompactionPlan
from harness.context.working_set import WorkingSet
from harness.kernel import (
    AssistantMessage,
    ContextOverflowError,
    Message,
    Model,
    ModelError,
    NoticeEvent,
    RetryEvent,
    Run,
    ToolMessage,
    ToolResult,
    UserMessage,
)


class RecoveryStep(Enum):
    """A step is a way to simplify a refused request. Steps are tried in this order, and their values are shown to the
    user.
    """

    PLAIN_IDS = "plainer ids for the calls"
    ALTERNATING_ROLES = "strictly alternating roles"
    NO_BLANK_ANSWERS = "a word before each call"
    NO_REASONING = "no earlier reasoning"
    NO_OLDER_IMAGES = "only the newest images"
    NO_IMAGES = "no images"
    NO_UNANSWERED = "nothing of the request that failed before"
    ONE_MESSAGE = "the conversation as one message"
    HALF = "half of the conversation"
    EIGHTH = "an eighth of the conversation"
    PROMPT_ALONE = "only the latest prompt"


_OF_FORM = {RecoveryStep.PLAIN_IDS, RecoveryStep.ALTERNATING_ROLES, RecoveryStep.NO_BLANK_ANSWERS}
"""These steps change only the form of a request, and lose none of its content."""
_SHARES = {RecoveryStep.HALF: 2, RecoveryStep.EIGHTH: 8}
_OF_IMAGES = RecoveryStep.NO_OLDER_IMAGES, RecoveryStep.NO_IMAGES
_DOUBTFUL_STATUSES = 403, 404, 500
"""These HTTP statuses usually mean something else, but some servers and gateways use them to refuse a request's
content.
"""


@dataclass(slots=True, eq=False)
class _Lessons:
    """This class records the steps that one model's server has turned out to need.

    Steps that only one message needs are kept in that message's memo, with this object as the key.
    """

    model: Model
    always: set[RecoveryStep] = field(default_factory=set)
    last_needed: RecoveryStep | None = None
    """This is the step that the previous turn needed, or None if that turn needed no step."""


@dataclass(slots=True)
class _Attempt:
    """An attempt holds the state of the retries that follow a refusal, within one turn."""

    error: ModelError
    sent: Sequence[Message]
    """These are the request's messages as they were before any rewrite."""
    remaining: Iterator[RecoveryStep]
    taken: list[RecoveryStep] = field(default_factory=list)
    plan: CompactionPlan | None = None


class Recovery:
    """This class retries a refused request in simpler forms, and remembers which form worked. `ContextBudget` calls
    it.
    """

    def __init__(self) -> None:
        self._lessons: list[_Lessons] = []

    def rewritten(self, sent: Sequence[Message], run: Run) -> Sequence[Message]:
        """Returns `sent`, rewritten with the steps that are being tried now and the steps that this server needed
        before.
        """
        attempt, lessons = self._attempt(run), self._known(run)
        if lessons is None:
            return sent
        steps = attempt.taken if attempt else []
        if attempt and attempt.plan:
            sent = view.head(run.transcript, len(run.transcript.messages), attempt.plan)
        rewritten = (
            _shed(message, {*lessons.always, *message.memo.get(lessons, ()), *own})
            for message, own in zip(sent, _by_message(sent, steps), strict=True)
        )
        messages = [message for message in rewritten if message]
        if RecoveryStep.ONE_MESSAGE in (*lessons.always, *steps):
            return rewrites.as_one_message(messages)
        if RecoveryStep.ALTERNATING_ROLES in (*lessons.always, *steps):
            return rewrites.with_alternating_roles(messages)
        return messages

    async def try_again(self, error: ModelError, sent: Sequence[Message], run: Run) -> bool:
        """Moves on to the next step that changes the request, and returns whether to retry.

        Returns False if no step is left, or if the request's content did not cause `error`.
        """
        if not (steps := _steps_for(error, sent)):
            return False
        if self._known(run) is None:
            self._lessons.append(_Lessons(run.agent.model))
        is_first = self._attempt(run) is None
        attempt = run.state[self] = self._attempt(run) or _Attempt(error, sent, iter(steps))
        refused = list(self.rewritten(sent, run))
        if RecoveryStep.ONE_MESSAGE in attempt.taken:  # this step makes models work worse, so it stays only if it helps
            attempt.taken.remove(RecoveryStep.ONE_MESSAGE)
        plain = list(self.rewritten(sent, run))
        for step in attempt.remaining:
            plan, attempt.plan = attempt.plan, await _plan(step, attempt, run) or attempt.plan
            attempt.taken.append(step)
            if list(self.rewritten(sent, run)) not in (refused, plain):
                if is_first:
                    run.emit(
                        RetryEvent(
                            1, 0, f"{str(error).rstrip('.')}. Looking for a form of the conversation that it takes."
                        )
                    )
                return True
            attempt.taken.pop()
            attempt.plan = plan
        return False

    def accept(self, run: Run) -> CompactionPlan | None:
        """Remembers the step that made the server answer. Returns a compaction to add to the transcript, if any."""
        attempt, lessons = self._attempt(run), self._known(run)
        run.state.pop(self, None)
        if lessons is None:
            return None
        before, lessons.last_needed = lessons.last_needed, attempt.taken[-1] if attempt and attempt.taken else None
        if attempt is None or (step := lessons.last_needed) is None:
            return None
        run.emit(NoticeEvent("warning", _report(attempt.taken)))
        if step in _OF_FORM or (step is before and step is RecoveryStep.NO_REASONING):
            lessons.always.add(step)
        elif attempt.error.status in _DOUBTFUL_STATUSES and before is None:
            return None  # the server may just have recovered, so nothing is given up until it happens again
        elif step is RecoveryStep.ONE_MESSAGE:
            lessons.always.add(step)
        elif step in _SHARES or step is RecoveryStep.PROMPT_ALONE:
            return attempt.plan
        else:
            for message, own in zip(attempt.sent, _by_message(attempt.sent, [step]), strict=True):
                message.memo[lessons] = {*message.memo.get(lessons, ()), *own}
        return None

    def is_trying(self, run: Run) -> bool:
        """Returns whether the server has refused this turn's request, so that simpler forms of it are being tried."""
        return self._attempt(run) is not None

    def _attempt(self, run: Run) -> _Attempt | None:
        attempt = run.state.get(self)
        return attempt if isinstance(attempt, _Attempt) else None

    def _known(self, run: Run) -> _Lessons | None:
        return next((each for each in self._lessons if each.model is run.agent.model), None)


def _steps_for(error: ModelError, sent: Sequence[Message]) -> list[RecoveryStep]:
    """Returns the steps to try for `error`, likeliest first, or none if changing the request cannot help."""
    if error.code == "policy":  # what a policy has refused is not sent again, but it must not block the next prompt
        return [RecoveryStep.NO_UNANSWERED, RecoveryStep.PROMPT_ALONE] if _unanswered(sent) else []
    if isinstance(error, ContextOverflowError):
        first = [*_SHARES]
    elif error.code == "too_large":
        first = [*_OF_IMAGES, *_SHARES]
    elif error.code in ("bad_request", "stale_reasoning") or error.status in _DOUBTFUL_STATUSES:
        first = [*_OF_IMAGES] if "image" in str(error).lower() else []
    else:
        return []
    return list(dict.fromkeys([*first, *RecoveryStep]))


async def _plan(step: RecoveryStep, attempt: _Attempt, run: Run) -> CompactionPlan | None:
    """Returns the compaction plan that `step` needs, or None. The model is not asked for a summary, since that request
    would be refused too.
    """
    messages = run.transcript.messages
    request = view.latest_request(messages, len(messages))
    if step in _SHARES:
        fixed = tokens.total(messages[index] for index in request)
        room = fixed + (tokens.total(attempt.sent) - fixed) // _SHARES[step]
        plan = (await Compaction(run, room, WorkingSet(room * 2)).to_fit(thorough=False))[0]
        return (
            plan if tokens.total(view.head(run.transcript, len(messages), plan)) < tokens.total(attempt.sent) else None
        )
    if step is not RecoveryStep.PROMPT_ALONE:
        return None
    # In mid-run the last calls stay, or the model would make them again, and be refused again.
    answers = (
        n for n in reversed(range(min(request, default=0), len(messages))) if type(messages[n]) is AssistantMessage
    )
    kept = len(messages) - next(answers, len(messages))
    return CompactionPlan(kept, kept, 0)


def _by_message(sent: Sequence[Message], steps: Sequence[RecoveryStep]) -> list[set[RecoveryStep]]:
    """Returns, for each message in `sent`, the subset of `steps` that applies to that message."""
    spared: dict[RecoveryStep, set[int]] = {}
    if RecoveryStep.NO_OLDER_IMAGES in steps:
        spared[RecoveryStep.NO_OLDER_IMAGES] = set([n for n, each in enumerate(sent) if rewrites.images_of(each)][-1:])
    if RecoveryStep.NO_UNANSWERED in steps:
        spared[RecoveryStep.NO_UNANSWERED] = set(range(len(sent))) - set(_unanswered(sent))
    return [{step for step in steps if index not in spared.get(step, ())} for index in range(len(sent))]


def _unanswered(sent: Sequence[Message]) -> range:
    """Returns the indexes of the messages between the last answer and the latest prompt, which no server has accepted
    yet.
    """
    last_answer = max((n for n, each in enumerate(sent) if isinstance(each, AssistantMessage)), default=-1)
    return range(last_answer + 1, min(view.latest_request(sent, len(sent)), default=0))


def _shed(message: Message, steps: set[RecoveryStep]) -> Message | None:
    if RecoveryStep.NO_UNANSWERED in steps:
        if isinstance(message, UserMessage):
            return None
        message = _without_output(message)
    if steps.intersection(_OF_IMAGES):
        message = rewrites.without_images(message)
    if RecoveryStep.NO_REASONING in steps:
        message = rewrites.without_reasoning(message)
    if RecoveryStep.NO_BLANK_ANSWERS in steps:
        message = rewrites.with_text_before_calls(message)
    return rewrites.with_plain_ids(message) if RecoveryStep.PLAIN_IDS in steps else message


@rewrites.remembered
def _without_output(message: Message) -> Message:
    assert isinstance(message, ToolMessage)
    return replace(message, result=ToolResult("[Left out: the server refused this output.]", message.result.is_error))


def _report(taken: Sequence[RecoveryStep]) -> str:
    """Returns a notice for the user that names the step that helped, and any earlier step that left content out."""
    if taken[-1] is RecoveryStep.PROMPT_ALONE:
        taken = taken[-1:]
    elif RecoveryStep.EIGHTH in taken:
        taken = [step for step in taken if step is not RecoveryStep.HALF]
    named = [step.value for step in taken if step is taken[-1] or step not in _OF_FORM]
    advice = " If the model's window is the cause, set context_window." if taken[-1] in _SHARES else ""
    return f"The server took the request with {', '.join(named)}. The session still holds everything.{advice}"
