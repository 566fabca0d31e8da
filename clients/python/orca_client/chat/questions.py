"""This module asks the user questions. An answer is typed into the prompt, so that no stray key can give one."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orca_client.chat import drawing
from orca_client.chat.drawing import styled
from orca_client.chat.transcript import Transcript
from orca_client.terminal import SANDBOX_OFFER, answer_in, choices, chosen_in, decisions, how_to_answer, numbered

_MAX_DIFF_LINES = 2000
_NEAR_ROWS = 10
_UNSEEN_SECONDS = 0.35  # an answer that was meant for the last question must not go to this one
_JUST_ANSWERED_SECONDS = 1
_BARE_ANSWERS = "y", "yes", "n", "no", "s", "w", "b"


@dataclass(slots=True)
class _Question:
    title: str
    choices: str
    decisions: list[str]
    offered: list[str] | None = None
    """These are the suggested answers to a question that accepts any text. Other questions have None."""
    is_line: bool = False
    """This is true if the question asks for a line of text, which may be empty."""
    may_be_given_up: bool = False
    """This is true if Escape leaves the question unanswered, instead of answering no."""
    item_count: int = 0
    """If the question asks the user to pick from a numbered list, this is the length of the list."""
    is_secret: bool = False
    is_from_daemon: bool = False
    rows: range = range(0)
    """These are the rows of the transcript that the question was printed in."""
    answer: asyncio.Future[dict[str, str]] = field(default_factory=asyncio.Future)
    asked_at: float = field(default_factory=time.monotonic)


class Questions:
    def __init__(self, transcript: Transcript, on_change: Callable[[], object], on_asked: Callable[[], object]) -> None:
        self._on_asked = on_asked
        self._transcript = transcript
        self._on_change = on_change
        self._open: _Question | None = None
        self.turn = asyncio.Lock()
        """Whoever asks holds this lock, so that one question is open at a time."""
        self._answered_at = -math.inf
        self._title_row = 0

    @property
    def choices(self) -> str:
        """Returns the text that says how to answer the open question, or an empty string if no question is open."""
        return self._open.choices if self._open else ""

    @property
    def reminder(self) -> str:
        """Returns the open question's title if its length or later output separates it from the prompt, or else ""."""
        if not (asked := self._open):
            return ""
        return asked.title if len(asked.rows) > _NEAR_ROWS or asked.rows.stop != self._transcript.row_count else ""

    @property
    def row_count(self) -> int:
        """Returns how many rows the open question took to print, or 0 if no question is open."""
        return len(self._open.rows) if self._open else 0

    @property
    def wants_line(self) -> bool:
        return bool(self._open and self._open.is_line)

    @property
    def wants_pick(self) -> bool:
        return bool(self._open and self._open.item_count)

    @property
    def is_secret(self) -> bool:
        return bool(self._open and self._open.is_secret)

    async def approve(self, params: Mapping[str, Any]) -> dict[str, str]:
        """Asks the user about an `orca/approval` request, and returns the answer, which is empty if the question was
        put off.
        """
        preview, say = params["preview"], self._transcript.say
        async with self.turn:
            self._say_title(title := preview["title"])
            if (offered := preview.get("choices")) is not None:
                for line in numbered(offered):
                    say(drawing.indented(line.lstrip(), ""), close=True)
                answer = await self._ask(_Question(title, how_to_answer(offered), decisions({}), offered))
                self._transcript.asked(params["callId"], with_diff=False)
                return answer
            rows = [
                row for change in preview.get("changes", ()) if change["diff"] for row in change["diff"].split("\n")
            ]
            if rows:
                more = [f"... {len(rows) - _MAX_DIFF_LINES:,} more lines"] if len(rows) > _MAX_DIFF_LINES else []
                say(drawing.diff(rows[:_MAX_DIFF_LINES] + more), close=True)
            if how := preview.get("accessLabel"):
                say(drawing.indented(f"How it runs: {how}.", "dim"), close=True)
            if grant := preview.get("grant"):
                say(drawing.indented(f"A lasting yes (s or w) allows {grant}.", "dim"), close=True)
            if "sandbox" in (allowed := decisions(preview)):
                say(drawing.indented(SANDBOX_OFFER, "dim"), close=True)
            answer = await self._ask(_Question(title, choices(allowed), allowed))
        self._transcript.asked(params["callId"], with_diff=bool(rows))
        return answer

    async def yes_or_no(self, message: str, *, is_from_daemon: bool = False) -> bool | None:
        """Asks a yes-or-no question, and returns the answer, or None if the user gives up."""
        async with self.turn:
            self._say_title(message)
            question = _Question(message, "y: yes, n: no", decisions({}), may_be_given_up=True)
            question.is_from_daemon = is_from_daemon
            answer = await self._ask(question)
            return answer["decision"] == "once" if answer else None

    async def pick(self, title: str, labels: Sequence[str]) -> list[int]:
        """Asks a question that can be answered with yes for all of `labels` or for some. Returns the indices of those
        that the user picks.
        """
        async with self.turn:
            self._say_title(title)
            for number, label in enumerate(labels, 1):
                self._transcript.say(styled((f"  {number}. ", "cyan"), (label, "")), close=True)
            how = "Ctrl+Y or y: all, numbers: only those" if len(labels) > 1 else "Ctrl+Y or y: yes"
            question = _Question(title, f"{how}, Enter: no", [], may_be_given_up=True, item_count=len(labels))
            return [int(word) - 1 for word in (await self._ask(question)).get("message", "").split()]

    async def line(self, title: str, hint: str, *, is_secret: bool = False) -> str | None:
        """Asks for a line of text, and returns the line, or None if the user gives up. The line is kept in no
        history. The caller must hold `turn`.
        """
        self._say_title(title)
        question = _Question(title, hint, [], is_line=True, may_be_given_up=True, is_secret=is_secret)
        return (await self._ask(question)).get("message")

    async def choose(self, params: Mapping[str, Any]) -> object:
        """Answers `window/showMessageRequest` as a yes-or-no question. The daemon lists its "no" action first."""
        is_yes = await self.yes_or_no(params["message"].removeprefix("Orca: "), is_from_daemon=True)
        return params["actions"][-1 if is_yes else 0]

    def is_stray(self, typed: str, begun_at: float) -> bool:
        """Returns whether `typed` is a bare answer that was meant for another question than the open one: it was begun
        before that came, or it follows close on the last answer. The model could only misread it.
        """
        if typed.lower() not in _BARE_ANSWERS or self.wants_line or self.wants_pick:
            return False
        if self._open:
            return begun_at < self._open.asked_at
        return time.monotonic() - self._answered_at < _JUST_ANSWERED_SECONDS

    def take(self, typed: str, begun_at: float = math.inf) -> bool | None:
        """Tries to answer the open question with `typed`, and returns True if the answer was accepted.

        Returns None if no question is open, or the text is no answer or was begun before the question came. Returns
        False if the text is an answer that is not allowed or came too soon, and so should stay in the prompt.
        `begun_at` is the monotonic time at which the user began to type the text.
        """
        if not (question := self._open) or question.answer.done():
            return None
        if question.is_line:
            return self._settle(question, {"message": typed}, "•" * 8 if question.is_secret and typed else typed)
        if question.item_count:
            return self._take_pick(question, typed, begun_at)
        if not (answer := _answer_to(question, typed, begun_at)):
            return None
        is_unseen = answer["decision"] != "deny" and time.monotonic() - question.asked_at < _UNSEEN_SECONDS
        if is_unseen or answer["decision"] not in question.decisions:
            return False
        shown = typed.strip() if question.offered is None else ""  # the call's result has the answer to the model
        return self._settle(question, answer, shown)

    def is_answer(self, typed: str, begun_at: float) -> bool:
        """Returns whether `typed` is meant for the open question, and is no prompt."""
        return self._open is not None and (self._open.is_line or bool(_answer_to(self._open, typed, begun_at)))

    def put_off(self) -> None:
        """Closes the open question without an answer."""
        if self._open and not self._open.answer.done():
            self._open.answer.set_result({})

    def move_on(self, *, is_running: bool) -> None:
        """Gives up the open question, so that a later yes to the model cannot answer it. A run's question stays."""
        if self._open and not (is_running and self._open.is_from_daemon):
            self._give_up()

    def _give_up(self) -> bool:
        """Leaves the open question unanswered if it allows that, and returns whether it did."""
        if self._open and self._open.may_be_given_up and not self._open.answer.done():
            return self._settle(self._open, {}, "")
        return False

    def dismiss(self) -> bool:
        """Answers no to the open question, or gives it up if it allows that. Returns whether a question was closed."""
        return self._give_up() or bool(self.take("n" if self._open is None or self._open.offered is None else ""))

    def _take_pick(self, question: _Question, typed: str, begun_at: float) -> bool | None:
        """Does what `take` does, for a question of `pick`. Text that is no answer closes it with nothing picked."""
        words, known = typed.lower().replace(",", " ").split(), [str(n + 1) for n in range(question.item_count)]
        if words in ([], ["n"], ["no"]):
            return self._settle(question, {}, "n")
        picked = known if words in (["y"], ["yes"]) else words
        if not all(word.isdecimal() for word in picked):
            self._settle(question, {}, "n")
            return None
        is_unseen = begun_at < question.asked_at or time.monotonic() - question.asked_at < _UNSEEN_SECONDS
        if is_unseen or not set(picked) <= set(known):
            return False
        return self._settle(question, {"message": " ".join(picked)}, typed)

    def _say_title(self, title: str) -> None:
        self._title_row = self._transcript.row_count + 1  # after the blank row
        self._transcript.say(drawing.question(title))

    def _settle(self, question: _Question, answer: dict[str, str], shown: str) -> bool:
        self._open, self._answered_at = None, time.monotonic()
        if shown:
            self._transcript.say(styled((f"  {shown}", "yellow")), close=True)
        question.answer.set_result(answer)
        return True

    async def _ask(self, question: _Question) -> dict[str, str]:
        self._open, question.rows = question, range(self._title_row, self._transcript.row_count)
        self._transcript.hold_results()
        self._on_asked()
        self._on_change()
        try:
            return await question.answer
        finally:
            self._open = None
            self._transcript.passing.pop("", None)
            self._transcript.release()
            self._on_change()


def _answer_to(question: _Question, typed: str, begun_at: float) -> dict[str, str] | None:
    if begun_at < question.asked_at:
        return None
    is_free = question.offered is not None and not typed.startswith("/")
    return chosen_in(typed.strip(), question.offered or ()) if is_free else answer_in(typed.strip())
