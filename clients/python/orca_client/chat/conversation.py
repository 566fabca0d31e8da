"""This module keeps the chat connected to the daemon, and tracks the session that the chat shows."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from orca_client import Client, DaemonError, Event
from orca_client.chat.attachments import Attachments
from orca_client.chat.drafts import DraftKeeper
from orca_client.chat.questions import Questions
from orca_client.chat.transcript import Transcript

_REPLAYED_PROMPTS = 20
_NOTABLE_STANDINGS = "waiting", "failed", "finished", "working"
_STANDINGS_WITH_WORK = "unapplied", "unreviewed"


class Conversation:
    """A conversation connects the chat to the daemon, and holds the state of the session that is shown.

    `request`, and the methods that use it, wait until the daemon is ready. A request that fails raises `DaemonError`.
    """

    def __init__(
        self,
        transcript: Transcript,
        questions: Questions,
        on_change: Callable[[], object],
        on_start: Callable[[], object],
        give_back: Callable[[str], None],
    ) -> None:
        self._give_back = give_back
        self._on_start = on_start
        self.id = ""
        self.mode = self.model = self.effort = ""
        self._chosen_mode: str | None = None
        self.plan_mode: str | None = None
        """This is the mode in which a plan that awaits approval would be carried out, or None if no plan is waiting."""
        self.todo: list[dict[str, str]] = []
        self.prompts: list[str] = []
        self.waiting: list[str] = []
        """These prompts have been sent and are queued, but are not in the conversation yet."""
        self._sent_ids = set[str]()
        self.is_running = self.is_isolated = False
        self.unapplied_count = 0
        self.context = 0.0
        self.usage = Counter[str]()
        """This adds up the fields of the session's `usage` events."""
        self.processes: list[dict[str, Any]] = []
        self.subagents: list[dict[str, str]] = []
        self.others = Counter[str]()
        """This counts, by their standing, the sessions that are not shown and are at work or have ended unseen."""
        self.leaving_note = ""
        """This is what to tell a user who leaves now."""
        self.attachments = Attachments()
        self._opening = asyncio.Lock()
        self.drafts = DraftKeeper(self.request, give_back)
        self.is_ready = asyncio.Event()
        self._transcript = transcript
        self._questions = questions
        self._on_change = on_change
        self._client: Client
        self._held: list[dict[str, Any]] | None = None
        self._last_seq = 0
        self._activities: dict[str, str] = {}
        self._left_at_work = set[str]()
        """These sessions were running when the user left them, and have not been shown since."""
        self._is_shown = asyncio.Event()
        self._is_stopping = False
        self._tasks = set[asyncio.Task[None]]()

    async def serve(
        self, flags: Sequence[str], session_id: str | None, chosen: Mapping[str, object], commands: Collection[str]
    ) -> None:
        """Connects to the daemon, and again whenever that dies. Returns if the user stops it.

        `commands` are the built-in slash commands that the chat carries out. Raises `DaemonError` if a daemon cannot
        start or cannot open the session.
        """
        while True:
            with tempfile.TemporaryFile() as log:
                handlers = {"window/showMessageRequest": self._questions.choose}
                client = Client(
                    flags=[*flags, "--shared", *([f"--session={session_id}"] if session_id else [])],
                    approve=self._approve,
                    handlers=handlers,
                    on_notification=self._take,
                    stderr=log,
                    capabilities={"questions": True, "commands": list(commands)},
                )
                try:
                    async with client as self._client:
                        await self._begin(session_id, chosen)
                        await client.wait_ended()
                except DaemonError as error:
                    log.seek(0)
                    said = log.read().decode(errors="replace")[-2000:]
                    raise DaemonError(f"{error}\n{said}".strip(), cause=error.cause) from None
            self.is_ready.clear()
            self._transcript.end_run()
            self.leaving_note = "The daemon was stopped." if self._is_stopping else ""
            if self._is_stopping:
                return
            advice = "\nThe run was cut off. /retry goes on." if self.is_running and self.prompts else ""
            self._transcript.note(f"The daemon has ended. Starting it again.{advice}", "error")
            session_id, chosen = self.id if self.prompts else None, {"mode": self._chosen_mode}
            self.is_running, self.processes, self.waiting, self._activities = False, [], [], {}
            self.subagents = []
            self._forget_outputs()

    async def request(self, method: str, /, **params: object) -> Any:
        """Sends the request `orca/<method>` about the shown session once the daemon is ready, and returns the
        result.
        """
        await self.is_ready.wait()
        return await self._client.request(f"orca/{method}", **{"sessionId": self.id, **params})

    async def send(
        self, text: str, place: Mapping[str, object], *, queue: bool = False, typing_seconds: float = 0
    ) -> dict[str, Any]:
        """Sends `text` to the session, and returns the daemon's answer. Text that was not sent goes back into the
        input.

        Raises `DaemonError` if the answer has a message for the user.
        """
        async with self._opening:  # the text is meant for a chat that is being opened
            attached = self.attachments.take()
        try:
            sent: dict[str, Any] = await self.request(
                "session/send",
                text=text,
                attachments=attached,
                mentions=True,
                place=place,
                queue=queue,
                typingSeconds=typing_seconds,
            )
        except DaemonError as error:
            sent = {"outcome": "unsent", "message": error.code and str(error)}  # a daemon that died is reported anyway
        if prompt_id := sent.get("promptId"):
            self._sent_ids.add(prompt_id)
        if sent["outcome"] in ("unsent", "command", "done"):
            self.attachments.add(attached)
        elif sent["outcome"] != "answered":
            self.attachments.commands = []
        if sent["outcome"] == "unsent":
            self._give_back(text)
        if sent["message"]:
            if not self.is_running:
                self._transcript.passing.clear()  # it was about the command that has failed
            raise DaemonError(sent["message"])
        return sent

    async def stop(self) -> None:
        await self.take_back()
        await self.request("session/cancel")

    async def take_back(self, prompt_ids: Sequence[str] | None = None) -> None:
        """Moves the queued prompts with these ids into the input. Without ids, it moves all of them."""
        withdrawn = await self._client.request("orca/session/withdraw", sessionId=self.id, promptIds=prompt_ids)
        for each in reversed(withdrawn["prompts"]):
            self.give_back(each)

    def give_back(self, prompt: Mapping[str, Any] | None) -> None:
        """Puts a prompt that the daemon has returned into the input, with its attachments."""
        if prompt:
            self.attachments.add(prompt["attachments"])
            self._give_back(prompt["text"])

    async def open(
        self, session_id: str | None, *, replay: bool = True, isolated: bool = False, banner: str = ""
    ) -> None:
        """Shows the session `session_id`, or a new session if there is no id.

        If the session that was shown before is running, it runs on in the background. A `banner` is printed once the
        session has proved to open, and the open question is then put off.
        """
        async with self._opening:
            await self._open(session_id, replay, isolated, banner)

    async def _open(self, session_id: str | None, replay: bool, isolated: bool, banner: str) -> None:
        request, previous = self._client.request, self.id
        if not session_id:
            session_id = (await request("orca/session/new", mode=self._chosen_mode, isolated=isolated))["sessionId"]
        assert session_id
        self._held, self._is_shown = [], asyncio.Event()
        try:
            opened = await request("orca/session/open", sessionId=session_id, summary=True)
            if banner:
                self._questions.put_off()
                self._transcript.end_run()  # so that a half-written answer stands above the banner
                self._transcript.note(banner)
            self._show(session_id, opened, replay)
        finally:
            held, self._held = self._held, None
            for params in held:
                self._take("orca/event", params)
            self._is_shown.set()
        if self.waiting and not self.is_running:
            await self.take_back()
        if previous and previous != session_id:
            with suppress(DaemonError):  # it may have gone with an earlier daemon
                await request("orca/session/close", sessionId=previous, whenIdle=True)

    async def _approve(self, params: Mapping[str, Any]) -> dict[str, str]:
        """Answers `orca/approval` by asking the user.

        If the question is put off, or its session is not shown, the user is told and the request is left waiting. The
        daemon asks again when that session is opened.
        """
        await self._is_shown.wait()
        if params["sessionId"] == self.id and (answer := await self._questions.approve(params)):
            return answer
        if params["sessionId"] != self.id:
            self._transcript.note(f"Another session needs your answer: /sessions {params['sessionId']}", "warning")
        return await asyncio.Future[dict[str, str]]()

    async def _begin(self, session_id: str | None, chosen: Mapping[str, object]) -> None:
        is_first = not self.id
        if session_id and chosen:
            await self._client.request("orca/session/configure", sessionId=session_id, **chosen)
        await self.open(session_id, replay=is_first, isolated=self.is_isolated)
        self.is_ready.set()
        self._on_change()
        if is_first:
            self._on_start()

    def _show(self, session_id: str, opened: Mapping[str, Any], replay: bool) -> None:
        events = opened["events"]
        if self.id != session_id:
            self._transcript.end_run()  # only on screen: the previous session's run goes on
            if self.is_running:
                self._left_at_work.add(self.id)
            self._forget_outputs()
            self.attachments.add(opened["draft"]["attachments"] if opened["draft"] else [])
        self._left_at_work.discard(session_id)
        self.id = session_id
        self.prompts, self.context, self._last_seq = [], 0, events[-1]["seq"] if events else 0
        starts = [index for index, event in enumerate(events) if event["type"] == "user" and not event["steered"]]
        first = starts[-_REPLAYED_PROMPTS] if len(starts) > _REPLAYED_PROMPTS else 0
        if replay and first:
            self._transcript.note(
                f"Earlier prompts are not shown. To read all: orca-daemon sessions --export {self.id}"
            )
        for index, event in enumerate(events):
            self._absorb(event)
            if replay and index >= first:
                self._transcript.take(event)
        self.usage = _counted(opened["usage"])
        self._take_state(opened["state"])
        self.drafts.take_opened(session_id, opened["draft"]["text"] if opened["draft"] else "")
        self.processes = []
        self._start(self._list_processes())
        self._start(self._list_others())

    def _forget_outputs(self) -> None:
        for command in self.attachments.commands:
            self._transcript.note(f"The output of !{command} will not go with your next prompt.", "warning")
        self.attachments.commands = []

    def _take_state(self, state: Mapping[str, Any]) -> None:
        self.mode, self.model, self.is_running = state["mode"], state["model"] or "", state["activity"] != "idle"
        self.waiting, self.todo = [each["text"] for each in state["queue"]], state["todo"]
        self.plan_mode, self.leaving_note = state["planMode"], state["leavingNote"] or ""
        self._chosen_mode, self.effort = state["chosenMode"], state["effort"] or ""
        self.is_isolated, self.unapplied_count = state["isolated"], state["unappliedCount"]
        self.subagents, self._transcript.waiting_call_ids = state["subagents"], state["waitingCallIds"]
        if held := self._sent_ids & {each["promptId"] for each in state["queue"] if each["status"] == "held"}:
            self._sent_ids -= held
            self._start(self.take_back(list(held)))  # their run has failed, and nothing would send them
        self._transcript.name_subagents({each["callId"]: each["name"] for each in self.subagents})
        self._on_change()

    def _take(self, method: str, params: Any) -> None:
        if method == "orca/event" and self._held is not None:
            self._held.append(params)
        elif method == "orca/event" and params["sessionId"] == self.id and params["event"]["seq"] > self._last_seq:
            event = params["event"]
            self._absorb(event)
            self._transcript.take(event)
            self._on_change()
        elif method == "orca/session/state":
            if params["sessionId"] == self.id:
                self._take_state(params)
            elif params["activity"] == "idle" or params["activity"] != self._activities.get(params["sessionId"]):
                self._start(self._list_others())
            self._activities[params["sessionId"]] = params["activity"]
        elif method == "orca/process/changed":
            self._start(self._list_processes())
        elif method == "orca/session/rebuilt" and params["sessionId"] == self.id:
            self._transcript.note("── Another window has rewound this session ──")
            self._start(self.open(self.id, replay=False))
        elif method == "orca/stopping":
            self._is_stopping = True

    def _absorb(self, event: Event) -> None:
        match event["type"]:
            case "user" if not event["steered"]:
                self.prompts.append(event["text"])
            case "usage":
                self.usage += _counted(event)
            case "context":
                self.context = event["usedTokens"] / event["windowTokens"]

    def _start(self, work: Awaitable[None]) -> None:
        async def redrawing() -> None:
            with suppress(DaemonError):  # a daemon that has died is reported anyway
                await work
                self._on_change()

        self._tasks.add(task := asyncio.create_task(redrawing()))
        task.add_done_callback(self._tasks.discard)

    async def _list_processes(self) -> None:
        self.processes = [each for each in (await self.request("process/list"))["processes"] if each["running"]]

    async def _list_others(self) -> None:
        listed = (await self.request("session/list"))["sessions"]
        standings = [self._standing(each) for each in listed if each["sessionId"] != self.id]
        self.others = +Counter({each: standings.count(each) for each in _NOTABLE_STANDINGS})

    def _standing(self, listed: Mapping[str, str]) -> str:
        """Returns a session's standing. One that has ended unseen counts as finished, even if it has left work."""
        is_news = listed["sessionId"] in self._left_at_work and listed["standing"] in _STANDINGS_WITH_WORK
        return "finished" if is_news else listed["standing"]


def _counted(usage: Mapping[str, Any]) -> Counter[str]:
    return Counter({name: usage.get(name) or 0 for name in ("inputTokens", "cachedTokens", "cost")})
