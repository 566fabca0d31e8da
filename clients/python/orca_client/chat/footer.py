"""This module draws the lines above and below the prompt, and the window's title."""

import os
import shutil
import time

from rich.console import RenderableType

from orca_client.chat import drawing
from orca_client.chat.conversation import Conversation
from orca_client.chat.drawing import styled
from orca_client.chat.questions import Questions
from orca_client.chat.transcript import Transcript
from orca_client.printer import TODO_MARKS, harmless

_SPINNER = "⠋⠙⠸⠴⠦⠇"
_MAX_TODO_ROWS = 8
_MAX_WAITING_ROWS = 3
_GAUGE_CELLS = 5
_DROPPED_FIRST = "cached", "cost", "effort", "context", "model", "processes"
"""A status line that is too long loses these facts, in this order."""


class Footer:
    def __init__(self, conversation: Conversation, transcript: Transcript, questions: Questions) -> None:
        self._conversation = conversation
        self._transcript = transcript
        self._questions = questions
        self._folder = " ".join(harmless(os.path.basename(os.getcwd())).split())

    def title(self) -> str:
        now = self._conversation
        needs_user = self._questions.choices or now.plan_mode or now.others["waiting"]
        return f"Orca {'needs you' if needs_user else 'is working' if now.is_running else 'is ready'}: {self._folder}"

    def above(self, height: int, has_draft_in_the_way: bool) -> list[str]:
        now = self._conversation
        waiting = [styled((f"↳ {' '.join(text[:300].split())}", "dim"), cut=True) for text in now.waiting]
        passing = [styled((text, "dim")) for text in self._transcript.passing.values()]
        if choices := self._questions.choices:
            title = " ".join(self._questions.reminder[:500].replace("\n", " ⏎ ").split())
            hint = "\nCtrl+S sets your draft aside until you have answered." if has_draft_in_the_way else ""
            reminder = drawing.lines(styled((f"? {title}", "bold"), cut=True)) if title else []
            if self._questions.row_count > height:
                above = f"↑ The question has {self._questions.row_count} rows. Scroll up to read all of it."
                reminder += drawing.lines(styled((above, "yellow"), cut=True))
            sent = [line for each in [*waiting[-_MAX_WAITING_ROWS:], *passing] for line in drawing.lines(each)]
            return ["", *sent, *reminder, *drawing.lines(styled((choices, "yellow"), (hint, "dim")))]
        rows = [*self._checklist(min(max(height // 4, 2), _MAX_TODO_ROWS)), *waiting, *passing]
        if labels := now.attachments.labels():
            rows.append(styled((f"With your next prompt: {', '.join(labels)}", "dim")))
        if now.plan_mode:
            rows.append(
                styled((f"Enter approves the plan, in the mode {now.plan_mode}. Or say what to change.", "yellow"))
            )
        lines = [*self._transcript.live(height), *(line for each in rows for line in drawing.lines(each))]
        return ["", *lines[-height:], ""] if lines else [""]

    def below(self, hint: str) -> list[str]:
        """Returns the status line that goes below the prompt. If `hint` is not empty, it is shown instead."""
        now = self._conversation
        if hint or not now.is_ready.is_set():
            return drawing.lines(styled((f"  {hint or 'Starting…'}", "dim"), cut=True))
        facts, room = self._facts(), shutil.get_terminal_size().columns - 3
        for name in _DROPPED_FIRST:
            if len(" · ".join(facts.values())) > room:
                facts.pop(name, None)
        mark = _SPINNER[int(time.monotonic()) % len(_SPINNER)] if now.is_running else " "
        return drawing.lines(styled((f"{mark} ", "cyan"), (" · ".join(facts.values()), "dim"), cut=True))

    def _facts(self) -> dict[str, str]:
        """Returns the parts of the status line in their order, each under a name."""
        now = self._conversation
        full = round(now.context * _GAUGE_CELLS)
        facts = {"mode": now.mode, "model": now.model or "no model"}
        if now.effort:
            facts["effort"] = f"effort {now.effort}"
        facts["context"] = f"{'▰' * full}{'▱' * (_GAUGE_CELLS - full)} {now.context:.0%}"
        if cost := now.usage["cost"]:
            facts["cost"] = f"${cost:.{4 if cost < 0.1 else 2}f}"
        if cached := now.usage["cachedTokens"]:
            facts["cached"] = f"{cached / max(now.usage['inputTokens'], cached):.0%} cached"
        if now.processes:
            facts["processes"] = f"{len(now.processes)} running"
        if now.subagents:
            facts["subagents"] = f"{len(now.subagents)} in /subagents"
        if now.is_isolated:
            facts["copy"] = f"{now.unapplied_count} to /apply" if now.unapplied_count else "in a copy"
        if now.others:
            facts["others"] = f"{', '.join(f'{count} {word}' for word, count in now.others.items())} in /sessions"
        return {**facts, "key": "Escape stops" if now.is_running else "/help"}

    def _checklist(self, most: int) -> list[RenderableType]:
        """Returns the rows of the to-do list. One with more than `most` items is shown from its first unfinished item,
        and its last row counts the rest.
        """
        items, styles = self._conversation.todo, {"pending": "", "in_progress": "bold", "completed": "dim"}
        first_open = next((n for n, each in enumerate(items) if each["status"] != "completed"), len(items))
        start = max(min(first_open, len(items) - most), 0)
        rows = [[(f"{TODO_MARKS[each['status']]} {each['text']}", styles[each["status"]])] for each in items[start:]]
        if len(rows) > most:
            rows[most - 1].append((f"  and {len(rows) - most} more", "dim"))
        return [styled(*row, cut=True) for row in rows[:most]]
