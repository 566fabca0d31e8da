"""This module has the built-in slash commands that the chat carries out itself, and the arguments that each offers."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from orca_client import DaemonError
from orca_client.chat import drawing
from orca_client.chat.conversation import Conversation
from orca_client.chat.drawing import styled
from orca_client.chat.processes import Processes
from orca_client.chat.questions import Questions
from orca_client.chat.review import NO_CHANGES, Review
from orca_client.chat.setup import Setup
from orca_client.chat.transcript import Transcript
from orca_client.chat.undos import Undos

Options = dict[str, str]
"""This maps each argument that can be typed after a command to its meaning."""

_SESSION_ID = re.compile(r"[0-9a-f]{16}")
_NO_PROCESS = "This chat has no background process. /sessions shows whether another has one."
_KEYS = {
    "Enter": "Send, steer a run, or answer a question",
    "Tab": "Complete; during a run, queue for after it",
    "Ctrl+J, Alt+Enter": "New line; so does \\ before Enter",
    "Ctrl+G": "Write the prompt in $EDITOR",
    "Ctrl+S": "Set your draft aside while you answer a question",
    "Escape, Ctrl+C": "Stop the run",
    "Shift+Tab": "Next mode",
    "Ctrl+O": "Show all of the last call's output",
    "Up, Down": "Earlier prompts; Up takes back the queue",
    "@, /, !": "A file, a command, or a shell command of your own",
    "Ctrl+D": "Leave; a run goes on",
}


@dataclass(frozen=True, slots=True)
class Command:
    run: Callable[[str], Awaitable[object]] | None
    """This carries out the command. It is None if the daemon carries out the command once there is an argument."""
    options: Callable[[], Awaitable[Options]] | None = None
    """This lists the possible arguments. If it is set and the user gives no argument, they are offered instead of
    running the command.
    """
    when_none: str = ""
    needs_rest: bool = False
    """This is true if the command would stop a run, and so is refused during a run."""
    takes: Literal["nothing", "argument", "prompt"] = "argument"
    """This says what the text after the command is. A prompt is sent once the command has run."""


class Commands:
    """This class holds the chat's slash commands. A command that fails raises `DaemonError` with a message for the
    user.
    """

    def __init__(
        self,
        conversation: Conversation,
        transcript: Transcript,
        questions: Questions,
        setup: Setup,
        leave: Callable[[], None],
    ) -> None:
        self._conversation = conversation
        self._request = conversation.request
        self._transcript = transcript
        self._questions = questions
        self._leave = leave
        self.processes = Processes(conversation, transcript)
        self._undos = undos = Undos(conversation, transcript, questions)
        review, no_prompts = Review(conversation, transcript, undos), "There is no prompt yet."
        self.table = {
            "mode": Command(None, self._modes),
            "model": Command(None, setup.models, "Type /model NAME."),
            "effort": Command(None, self._efforts),
            "provider": Command(setup.choose_provider, setup.providers),
            "sessions": Command(self._resume, self._sessions, "There are no sessions here."),
            "new": Command(lambda _: self._open(""), takes="prompt"),
            "isolated": Command(lambda _: self._open("", isolated=True), takes="prompt"),
            "diff": Command(self._diff, takes="nothing"),
            "rewind": Command(self._rewind, self._prompts, no_prompts, needs_rest=True),
            "fork": Command(self._fork, needs_rest=True),
            "review": Command(review.show),
            "keep": Command(review.keep, review.options, NO_CHANGES),
            "undo": Command(review.undo, review.options, NO_CHANGES),
            "redo": Command(lambda _: undos.redo(), takes="nothing"),
            "undone": Command(undos.bring_back, undos.replaced, "No undo has replaced anything."),
            "output": Command(self._output, self._outputs, "No call has put anything out yet."),
            "stop": Command(self.processes.stop, self.processes.running, f"{_NO_PROCESS} Escape stops a run."),
            "processes": Command(self.processes.follow, self.processes.all, _NO_PROCESS),
            "subagents": Command(None, self._subagents, "No subagent is at work."),
            "earlier": Command(self._earlier, takes="nothing"),
            "trust": Command(setup.offer_trust),
            "help": Command(self._help, takes="nothing"),
            "quit": Command(self._quit, takes="nothing"),
        }

    async def _earlier(self, _: str) -> None:
        """Says how to read the whole chat, since a terminal cannot print above what it has printed."""
        self._transcript.note(f"To read all of this chat: orca-daemon sessions --export {self._conversation.id}")

    async def _modes(self) -> Options:
        return {each["id"]: each["description"] for each in (await self._request("status"))["modes"]}

    async def _efforts(self) -> Options:
        return {each["id"]: each["description"] for each in (await self._request("status"))["efforts"]}

    async def _subagents(self) -> Options:
        return {f"stop {each['name']}": each["status"] for each in self._conversation.subagents}

    async def _outputs(self) -> Options:
        return {str(each.number): each.title for each in reversed(self._transcript.outputs)}

    async def _output(self, number: str) -> None:
        if not (found := next((each for each in self._transcript.outputs if str(each.number) == number), None)):
            raise DaemonError(f"There is no output {number}. /output lists them.")
        self._transcript.show_output(found)

    async def _sessions(self) -> Options:
        listed = (await self._request("session/list"))["sessions"]
        return {
            each["sessionId"]: " · ".join(
                filter(None, [_local(each["updatedAt"]), each["standingLabel"], each["title"]])
            )
            for each in listed
        }

    async def _diff(self, argument: str) -> None:
        if found := (await self._request("session/diff"))["diff"]:
            self._transcript.say(drawing.diff(found.split("\n")))
        else:
            is_isolated = self._conversation.is_isolated
            self._transcript.note("The project has all of the copy's work." if is_isolated else NO_CHANGES)

    async def _open(self, session_id: str, *, isolated: bool = False) -> None:
        await self._conversation.is_ready.wait()
        banner = f"── Session {session_id} ──" if session_id else "── New session ──"
        await self._conversation.open(session_id or None, isolated=isolated, banner=banner)

    async def _resume(self, wanted: str) -> None:
        """Opens the session that has the id `wanted`, or else the only one that the menu shows for that text."""
        found = [id for id, about in (await self._sessions()).items() if wanted.lower() in f"{id} {about}".lower()]
        if _SESSION_ID.fullmatch(wanted):  # it may be of another folder
            found = [wanted]
        if len(found) != 1:
            advice = "Tab lists them." if found else "/sessions lists them."
            raise DaemonError(f"{'More than one' if found else 'No'} session here matches that. {advice}")
        await self._open(found[0])

    async def _prompts(self) -> Options:
        await self._conversation.is_ready.wait()
        return {str(number): text for number, text in reversed(list(enumerate(self._conversation.prompts, 1)))}

    async def _count_before(self, number: str) -> int:
        """Returns how many prompts come before the one that has this number."""
        if number not in await self._prompts():
            raise DaemonError(f"There is no prompt {number}: this session has {len(self._conversation.prompts)}.")
        return int(number) - 1

    async def _rewind(self, number: str) -> None:
        kept = await self._count_before(number)
        preview = await self._request("session/previewRewind", keepPrompts=kept)
        question = f"Also undo what the agent has done to files since? {preview['summary']}"
        if (undo := await self._questions.yes_or_no(question)) is None:
            self._transcript.note("Nothing has changed.")
            return
        done = await self._request("session/rewind", keepPrompts=kept, undoFiles=undo)
        await self._conversation.open(self._conversation.id, replay=False)
        self._transcript.note(f"── Back to before prompt {number} ──")
        self._undos.report(done)
        try:
            await self._undos.offer(done)
        finally:
            self._conversation.give_back(done["prompt"])

    async def _fork(self, number: str) -> None:
        made = await self._request("session/fork", keepPrompts=await self._count_before(number) if number else None)
        old_id, unapplied_count = self._conversation.id, self._conversation.unapplied_count
        await self._conversation.open(made["sessionId"], replay=False)
        self._transcript.note(f"── Forked{f' before prompt {number}' if number else ''} as {made['sessionId']} ──")
        if unapplied_count:
            self._transcript.note(
                f"The fork has a new copy. The work that was not applied stays in /sessions {old_id}."
            )
        self._conversation.give_back(made["prompt"])

    async def _help(self, argument: str) -> None:
        listed = (await self._request("command/list"))["commands"]
        for rows in ({f"/{each['name']}": each["description"][:100] for each in listed}, _KEYS):
            parts = [part for key, meaning in rows.items() for part in ((f"\n{key:<18} ", "cyan"), (meaning, ""))]
            self._transcript.say(styled(*parts))
        self._transcript.note("Outside the chat: orca-daemon grants, memory, login and sessions --export.")

    async def _quit(self, argument: str) -> None:
        self._leave()


def _local(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%b %d %H:%M}"
