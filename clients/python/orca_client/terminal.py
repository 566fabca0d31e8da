"""This module asks the person at a terminal to approve a tool call, or to answer a question from the model."""

import asyncio
import sys
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from orca_client import answers
from orca_client.printer import diff_colour, harmless, paint

_MAX_DIFF_LINES = 200
_DECISIONS = {
    "s": "session",
    "session": "session",
    "w": "workspace",
    "workspace": "workspace",
    "b": "sandbox",
    "sandbox": "sandbox",
}
SANDBOX_OFFER = "b switches this session to the sandbox, where edits and confined commands need no question."


def is_attended() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


async def ask(params: Mapping[str, Any]) -> dict[str, str]:
    """Answers `orca/approval` by asking at the terminal.

    Only an explicit yes allows the call, and any words after an `n` go to the model. After a mistyped answer, the
    question is asked again.
    """
    preview = params["preview"]
    _say(f"\n{preview['title']}", "1")
    if (offered := preview.get("choices")) is not None:
        for line in numbered(offered):
            _say(line, "")
        return chosen_in(await read_line(f"{how_to_answer(offered)} > "), offered)
    if folder := preview.get("cwd"):
        _say(f"  in {folder}", "2")
    lines = [line for change in preview.get("changes", ()) for line in change["diff"].split("\n")]
    _show(lines[:_MAX_DIFF_LINES])
    if rest := lines[_MAX_DIFF_LINES:]:
        _say(f"  ... {len(rest)} more lines, which v shows", "2")
    if grant := preview.get("grant"):
        _say(f"s and w also allow {grant}.", "2")
    if "sandbox" in (allowed := decisions(preview)):
        _say(SANDBOX_OFFER, "2")
    while True:
        answer = answer_in(typed := await read_line(f"{choices(allowed)} > ") or "n")
        if answer and answer["decision"] in allowed:
            return answer
        if rest and typed.lower() == "v":
            _show(rest)
        else:
            is_lasting = answer and answer["decision"] != "sandbox"
            _say(
                "This can be allowed only once." if is_lasting else "Type one of the letters. A reason follows n.", "2"
            )


def decisions(preview: Mapping[str, Any]) -> list[str]:
    """Returns the decisions that are valid answers to a question with this `preview`."""
    allowed = ["once"]
    if preview.get("grant"):
        allowed += ["session", "workspace"]
    if preview.get("offersSandbox"):
        allowed.append("sandbox")
    return [*allowed, "deny"]


def choices(allowed: Collection[str]) -> str:
    lasting = ", s: this session, w: this workspace" if "session" in allowed else ""
    sandbox = ", b: sandbox" if "sandbox" in allowed else ""
    return f"Allow? y: once{lasting}{sandbox}, n [reason]: no"


def numbered(offered: Sequence[str]) -> list[str]:
    is_numbered = answers.has_positions(offered)
    return [f"  {number}. {each}" if is_numbered else f"  - {each}" for number, each in enumerate(offered, 1)]


def how_to_answer(offered: Sequence[str]) -> str:
    if not offered:
        return "Your answer"
    return f"{'A number' if answers.has_positions(offered) else 'One of these'}, or your own answer"


def chosen_in(typed: str, offered: Sequence[str]) -> dict[str, str]:
    """Returns the answer to a question from the model. Empty text declines."""
    return {"decision": "once" if typed else "deny", "message": answers.choice_in(typed, offered)}


def answer_in(typed: str) -> dict[str, str] | None:
    if (reason := answers.refusal_in(typed)) is not None:
        return {"decision": "deny", "message": reason}
    decision = "once" if answers.is_yes(typed) else _DECISIONS.get(typed.lower())
    return {"decision": decision} if decision else None


async def read_line(prompt: str) -> str:
    """Prints `prompt` and returns the line that the user types.

    The line is read in a thread of its own, which does not keep the process from ending.
    """
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()

    def read() -> None:
        line = b""
        with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
            line = terminal.read(4096)
        if not line.endswith(b"\n"):  # after Ctrl+D the cursor is still beside the prompt
            print(file=sys.stderr)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(lines.put_nowait, line.decode(sys.stdin.encoding, "replace").strip())

    _drop_typed_ahead()
    print(prompt, end="", file=sys.stderr, flush=True)
    threading.Thread(target=read, daemon=True).start()
    try:
        return await lines.get()
    except asyncio.CancelledError:
        print(file=sys.stderr)
        raise


def _drop_typed_ahead() -> None:
    """Discards pending keyboard input, since what was typed before a question was shown is not an answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _show(diff: list[str]) -> None:
    for line in diff:
        _say(f"  {line}", diff_colour(line))


def _say(text: str, colour: str) -> None:
    print(paint(harmless(text), colour, sys.stderr), file=sys.stderr)
