"""This module turns events into the lines that are printed for good, and into the few lines that are still changing."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rich.console import RenderableType

from orca_client.chat import drawing
from orca_client.chat.blocks import Blocks
from orca_client.chat.drawing import styled
from orca_client.printer import harmless, retry_note, shortened

_MAX_DIFF_LINES = 40
_LIVE_OUTPUT_LINES = 3
_OWN_OUTPUT_LINES = 40
_PROMPT_LINES = 12
_KEPT_OUTPUTS = 200
_LEVELS = {"info": "dim", "warning": "yellow", "error": "red"}
_ENDINGS = {"cancelled": "Stopped.", "max_turns": "It has used all its turns. Say “go on” to continue."}
_SETUP_ADVICE = "/provider sets up a model, and `orca-daemon doctor` checks it."


@dataclass(slots=True)
class _Call:
    verb: str
    kind: str
    summary: str
    subagent: str
    """This is the name of the subagent that made the call, or empty for a call of the main agent."""
    access: str
    question: str
    """If the call puts a question to the user, this is all of it."""
    started: float = field(default_factory=time.monotonic)
    output: str = ""
    was_asked: bool = False
    has_shown_diff: bool = False

    def row(self, mark: str, style: str, note: str = "") -> RenderableType:
        return styled(
            (f"{mark} ", style),
            (f"{self.subagent}: " if self.subagent else "", "cyan"),
            (f"{self.verb} ", "bold"),
            (f"[{self.access}] " if self.access else "", "dim"),
            (self.summary, ""),
            (note, "dim"),
            cut=True,
        )


@dataclass(frozen=True, slots=True)
class Output:
    number: int
    title: str
    text: str
    is_diff: bool


class Transcript:
    """A transcript prints a session's events.

    A call is printed when it ends, so a subagent's calls appear above the line of the call that started the subagent.
    Those of several subagents mix, so each bears its subagent's name.
    """

    def __init__(self, show: Callable[[list[str]], None]) -> None:
        self.outputs: deque[Output] = deque(maxlen=_KEPT_OUTPUTS)
        """These are the full outputs of the latest calls, and the model's latest reasoning."""
        self.row_count = 0
        """This counts the rows that have been printed."""
        self.passing: dict[str, str] = {}
        """These notices hold only until their agent's next event. The key is the call of a subagent, or else empty."""
        self.waiting_call_ids: list[str] = []
        self._show = show
        self._held: list[Mapping[str, Any]] | None = None
        self._answer: Blocks | None = None
        self._thought: list[str] = []
        self._calls: dict[str, _Call] = {}
        self._is_after_row = False

    def say(self, what: RenderableType, *, is_row: bool = False, close: bool = False) -> None:
        """Prints `what` with a blank line above it, unless `close` is true or it is a row that follows another row."""
        lines = drawing.lines(what)
        while lines and not lines[0]:
            del lines[0]
        if not close and not (is_row and self._is_after_row):
            lines.insert(0, "")
        self._show(lines)
        self._is_after_row = is_row
        self.row_count += len(lines)

    def note(self, message: str, level: str = "info") -> None:
        self.say(styled((message, _LEVELS.get(level, "dim"))))

    def asked(self, call_id: str, *, with_diff: bool) -> None:
        """Notes that the user has answered a question about the call `call_id`.

        The call's timer restarts, so that the wait is not counted. With `with_diff`, the question showed the call's
        diff, which is then not shown again.
        """
        if call := self._calls.get(call_id):
            call.started, call.was_asked, call.has_shown_diff = time.monotonic(), True, with_diff

    def name_subagents(self, names: Mapping[str, str]) -> None:
        """Gives the calls that started subagents the names that `/subagents` lists. The keys are call ids."""
        for call_id in names.keys() & self._calls.keys():
            self._calls[call_id].summary = names[call_id]

    def hold_results(self) -> None:
        """Holds back tool results until `release`, so that none is printed between a question and its answer."""
        self._held = []

    def release(self) -> None:
        held, self._held = self._held or [], None
        for event in held:
            self.take(event)

    def show_output(self, output: Output) -> None:
        self.say(styled((f"{output.number}  ", "cyan"), (output.title, "bold")))
        self.say(drawing.diff(output.text.split("\n"), "") if output.is_diff else styled((output.text, "")), close=True)

    def take(self, event: Mapping[str, Any]) -> None:
        parent_id = event.get("parentCallId", "")
        is_own = not parent_id
        if event["type"] == "tool_result" and self._held is not None:
            self._held.append(event)
            return
        for agent in parent_id, event.get("callId", parent_id):
            self.passing.pop(agent, None)
        match event["type"]:
            case "user":
                lines = shortened([line[:2000] for line in event["text"].split("\n")], _PROMPT_LINES, 2)
                self.say(styled(("> ", "cyan bold"), ("\n  ".join(lines), "bold")))
            case "reasoning_delta" if is_own:
                self._thought.append(event["text"])
            case "assistant_delta" if is_own:
                self._end_thought()
                self._answer = self._answer or Blocks()
                for block in self._answer.add(event["text"]):
                    self.say(drawing.markdown(block))
            case "assistant" if is_own:
                self._end_turn(event["text"])
            case "retry":
                if is_own:
                    self._answer, self._thought = None, []
                self.note(retry_note(event), "warning")
            case "tool_call":
                parent = self._calls.get(parent_id)
                subagent, access = parent.summary if parent else "", event.get("accessLabel", "")
                asked = event.get("inputText", event["summary"]) if event["name"] == "ask_user" else ""
                self._calls[event["callId"]] = _Call(
                    event["verb"], event["kind"], event["summary"], subagent, access, asked
                )
            case "tool_progress" if call := self._calls.get(event["callId"]):
                call.output = (call.output + event["text"])[-2000:]
            case "tool_result" if call := self._calls.pop(event["callId"], None):
                self._finish(call, event)
            case "notice" if event.get("code") == "passing":
                self.passing[parent_id] = event["message"]
            case "notice" if remedy := event.get("remedy"):
                self.note(remedy["text"], event["level"])
                self.say(styled((f"{remedy['label']}: ", ""), (remedy["command"], "cyan")), close=True)
                if warning := remedy.get("warning"):
                    self.say(styled((f"If you do: {warning}", "dim")), close=True)
            case "notice":
                self.note(event["message"], event["level"])
            case "result" | "error":
                self.end_run()
                if event["type"] == "error":
                    advice = (
                        _SETUP_ADVICE
                        if event.get("needsSetup")
                        else "/retry goes on."
                        if event.get("canRetry", True)
                        else "Nothing was sent."
                    )
                    self.note(f"{event['message']}\n{advice}", "error")
                elif event["status"] in _ENDINGS:
                    self.note(_ENDINGS[event["status"]], "warning")

    def end_run(self) -> None:
        self.release()
        self._end_turn("")
        self._calls.clear()
        self.passing.clear()

    def live(self, height: int) -> list[str]:
        parts: list[RenderableType] = []
        if latest := " ".join("".join(self._thought[-100:])[-400:].split())[-60:]:
            parts.append(styled((f"Thinking: {latest}", "dim italic"), cut=True))
        if self._answer:
            parts.append(drawing.markdown(self._answer.tail(height)))
        for call_id, call in list(self._calls.items())[:height]:
            if call_id in self.waiting_call_ids:
                parts.append(call.row("?", "yellow", "  waits for an answer"))
                continue
            seconds = time.monotonic() - call.started
            parts.append(call.row("…", "dim", f"  {seconds:.0f} s" if seconds >= 2 else ""))
            tail = harmless(call.output.replace("\r", "\n")).strip().split("\n")[-_LIVE_OUTPUT_LINES:]
            parts += (styled((f"  {line}", "dim"), cut=True) for line in tail if line)
        return [line for part in parts for line in drawing.lines(part)][-height:]

    def _end_thought(self) -> None:
        """Prints how the model's reasoning began, and keeps all of it among the outputs."""
        text, self._thought = "".join(self._thought).strip(), []
        if text:
            number, start = self._keep("Thought", text, is_diff=False), " ".join(text[:400].split())
            shown = start if len(start) <= 60 else f"{start[:60]}… (/output {number})"
            self.say(styled((f"Thought: {shown}", "dim italic")))

    def _keep(self, title: str, text: str, *, is_diff: bool) -> int:
        """Keeps an output for `/output`, and returns its number."""
        number = self.outputs[-1].number + 1 if self.outputs else 1
        self.outputs.append(Output(number, title, text, is_diff))
        return number

    def _end_turn(self, whole: str) -> None:
        self._end_thought()
        rest = self._answer.rest() if self._answer else whole
        self._answer = None
        if rest.strip():
            self.say(drawing.markdown(rest))

    def _finish(self, call: _Call, result: Mapping[str, Any]) -> None:
        display = result.get("display") or {}
        diff, call.access = display.get("diff", ""), display.get("accessLabel", call.access)
        rows, indent = diff.split("\n"), "  "
        counts = f"  +{sum(row[:1] == '+' for row in rows)} -{sum(row[:1] == '-' for row in rows)}" if diff else ""
        if denial := result.get("denial"):
            self.say(call.row("⊘", "yellow", "  denied"), is_row=True)
            self.say(drawing.indented(denial, "dim", len(indent)), is_row=True)
            return
        if display.get("kind") == "answer":
            self._say_answer(call, display["text"], len(indent))
            return
        text = result["output"].replace("\r\n", "\n")
        number = self._keep(f"{call.verb} {call.summary}", diff or text, is_diff=bool(diff))
        self.say(call.row(*(("✗", "red") if result["isError"] else ("✓", "green")), counts), is_row=True)
        if diff and not call.has_shown_diff:
            self.say(drawing.diff(_excerpt(rows, _MAX_DIFF_LINES, 0, number), indent), is_row=True)
        elif display.get("kind") == "own":
            lines = _excerpt(text.split("\n"), 0, _OWN_OUTPUT_LINES, number)
            self.say(styled(("\n".join(indent + line for line in lines), "")), is_row=True)
        elif result["isError"] or (call.kind == "execute" and text != "(no output)"):
            said = [line for line in text.split("\n") if line.strip()]
            for line in _excerpt(said, 1 if result["isError"] else 0, _LIVE_OUTPUT_LINES, number):
                cut = styled((indent + line, "dim"), cut=True)
                self.say(cut if call.kind == "execute" else drawing.indented(line, "dim", len(indent)), is_row=True)

    def _say_answer(self, call: _Call, answer: str, indent: int) -> None:
        """Prints what the user answered below its question, or below the row of the subagent that they stopped."""
        if not call.question:
            self.say(call.row("⊘", "yellow"), is_row=True)
        elif not call.was_asked or self._is_after_row:
            self.say(drawing.question(call.question))
        self.say(drawing.indented(answer, "yellow", indent), is_row=not call.question, close=True)


def _excerpt(lines: list[str], head: int, tail: int, number: int) -> list[str]:
    shown = [line[:500] for line in shortened(lines, head, tail)]
    if len(shown) < len(lines):
        shown[head] += f" (/output {number})"
    return shown
