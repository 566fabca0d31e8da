"""This module decides which settings a request carries, from what the user wants, what is known of the model, and what
the server has refused. It does no I/O.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.kernel import ModelError
from harness.kernel.frozen import frozen
from harness.providers import wordings
from harness.providers.failures import OverAllowanceError
from harness.providers.model_facts import ModelFacts
from harness.providers.tuning import EFFORTS, USUAL_EFFORTS, Effort, Tuning, nearest_effort

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}
_LEAST_OUTPUT = 1000


@frozen
class Terms:
    """These are the settings of one request. Each protocol turns them into its own fields."""

    tuning: Tuning
    reasons: bool
    """This is true if the request asks the model to reason."""
    shows_reasoning: bool
    takes_budget: bool
    streams_calls: bool

    @property
    def budget_tokens(self) -> int:
        """Returns the number of tokens to think in that stands for the effort."""
        return _BUDGETS.get(self.tuning.reasoning_effort or "medium", 0)


@frozen
class Lessons:
    """This records what a server has refused for one model."""

    efforts: frozenset[Effort] = frozenset(EFFORTS)
    """These efforts have not been ruled out."""
    takes_budget: bool | None = None
    takes_summaries: bool = True
    takes_temperature: bool = True
    takes_eager_calls: bool = True
    output_tokens: int | None = None
    affordable_tokens: int | None = None
    conversation_bars_reasoning: bool = False

    def lasting(self) -> "Lessons":
        """Returns the lessons that hold for later requests too. Credit and the conversation change with each turn."""
        return replace(self, affordable_tokens=None, conversation_bars_reasoning=False)


def terms_for(wanted: Tuning, facts: ModelFacts, lessons: Lessons) -> Terms:
    """Returns the terms that are nearest to `wanted`, of those that the model is thought to take."""
    efforts = [] if lessons.conversation_bars_reasoning else [each for each in facts.efforts if each in lessons.efforts]
    effort = nearest_effort(wanted.reasoning_effort or facts.default_effort, efforts)
    reasons = effort != "none" and bool(effort or (facts.reasons and efforts))
    limits = wanted.max_output_tokens, lessons.output_tokens, lessons.affordable_tokens
    tuning = replace(
        wanted,
        temperature=wanted.temperature if lessons.takes_temperature else None,
        max_output_tokens=min(filter(None, limits), default=None),
        reasoning_effort=effort,
    )
    takes_budget = facts.takes_budget if lessons.takes_budget is None else lessons.takes_budget
    return Terms(tuning, reasons, reasons and lessons.takes_summaries, takes_budget, lessons.takes_eager_calls)


def learned(lessons: Lessons, sent: Terms, error: ModelError, names: Sequence[str]) -> Lessons:
    """Returns `lessons` with what `error` says about the terms that were `sent`, if it says anything.

    `names` are the names of the server and the model, whose words must not be taken for the name of a setting.
    """
    words, limit = str(error), sent.tuning.max_output_tokens
    for name in filter(None, names):
        words = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", words)
    if isinstance(error, OverAllowanceError):
        # The context leaves a fifth of a small window free for the answer.
        share = error.allowed_tokens if error.is_for_output else error.allowed_tokens // 5
        may_help = error.is_for_output or (limit is not None and share < limit <= error.requested_tokens)
        return replace(lessons, output_tokens=share) if may_help and share < (limit or share + 1) else lessons
    if error.code == "credit" and (affordable := re.search(wordings.AFFORDABLE, words)):
        tokens = int(affordable[1]) * 9 // 10  # other requests spend the same credit meanwhile
        return (
            replace(lessons, affordable_tokens=tokens) if _LEAST_OUTPUT <= tokens < (limit or tokens + 1) else lessons
        )
    if error.code != "bad_request" and not (error.status == 500 and re.search(wordings.EFFORT_IN_TEMPLATE, words)):
        return lessons
    if re.search(wordings.EAGER_CALLS, words):
        return replace(lessons, takes_eager_calls=False)
    if sent.tuning.temperature is not None and "temperature" in words:
        return replace(lessons, takes_temperature=False)
    return _about_reasoning(lessons, sent, words) if sent.reasons or sent.tuning.reasoning_effort else lessons


def differences(wanted: Tuning, terms: Terms, lessons: Lessons, model: str) -> Iterator[str]:
    """Yields a sentence for the user about each way in which `terms` fall short of `wanted`."""
    effort = terms.tuning.reasoning_effort
    if wanted.reasoning_effort and effort and effort != wanted.reasoning_effort:
        yield f"{model} does not have the effort {wanted.reasoning_effort}, so it runs at {effort}."
    elif wanted.reasoning_effort and not effort and not lessons.conversation_bars_reasoning:
        yield f"{model} takes no reasoning effort, so none is sent."
    if terms.reasons and not terms.shows_reasoning:
        yield f"The server does not show the reasoning of {model} to this account."
    if wanted.temperature != terms.tuning.temperature:
        yield f"{model} refuses the temperature, so none is sent."
    if lessons.affordable_tokens:
        yield "The account's credit is low, so answers are limited to what it can pay for."
    elif lessons.output_tokens:
        yield f"Answers are limited to {lessons.output_tokens:,} tokens, to stay within the account's rate limit."


def _about_reasoning(lessons: Lessons, sent: Terms, words: str) -> Lessons:
    effort = sent.tuning.reasoning_effort
    if re.search(wordings.THINKING_MUST_LEAD, words):
        return replace(lessons, conversation_bars_reasoning=True)
    if re.search(wordings.PART_OF_CONVERSATION, words):
        return lessons
    if sent.shows_reasoning and re.search(wordings.SUMMARY_FIELD, words):
        return replace(lessons, takes_summaries=False)
    if sent.reasons and lessons.takes_budget is None and re.search(wordings.KIND_OF_THINKING, words):
        return replace(lessons, takes_budget=not sent.takes_budget)
    if not re.search(wordings.REASONING_FIELD, words):
        return lessons
    named = {each for each in EFFORTS if re.search(rf"\b({each}|{each.upper()})\b", words)}
    if effort == "none" and "disabled" in words:
        named.add("none")
    if effort and named - {effort}:  # the server lists what it takes
        return replace(lessons, efforts=(lessons.efforts & named) - {effort})
    if named and effort and effort not in USUAL_EFFORTS:
        unusual = {"none", "minimal"} if effort in ("none", "minimal") else {"xhigh", "max"}
        return replace(lessons, efforts=lessons.efforts - unusual)
    return replace(lessons, efforts=frozenset())
