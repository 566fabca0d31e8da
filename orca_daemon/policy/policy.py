"""This module decides whether each call of a session may run, and asks the user where permissions do not settle
that.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace

from harness.kernel import Call, Event, NoticeEvent, ToolContext
from harness.kernel.frozen import frozen
from harness.kernel.messages import Denial
from harness.tools.base import only_reads
from harness.tools.process import Process
from harness.tools.shell import Shell
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.processes.confinement import Access, Confinement
from harness.workspace.signals import Signal
from orca_daemon.config import Config
from orca_daemon.policy import call_requirements, in_place, questions, rules, unattended
from orca_daemon.policy.approval import NOBODY_TO_ASK, Answer, Question
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.requirements import CallRequirements, Requirement, Surroundings
from orca_daemon.policy.sandboxing import CONFINING, Sandboxing, wanted_access
from orca_daemon.policy.shell import looking

_UNSEEN_SECONDS = 1
_PLAN = Denial(
    "plan mode allows only reading. Finish with a plan; the user will switch the mode.",
    "Plan mode allows only reading.",
)
_TOO_COMPLEX = Denial(
    "this command is too complex to check against the user's deny rules. Write it more simply.",
    "This command is too complex to check against your deny rules.",
)


@frozen
class _Verdict:
    """A verdict says that a call may run once the user has agreed to the needs in `open`."""

    open: CallRequirements
    access: Access | None = None
    """This is the access that the call gets, or None if the call runs as it would in a mode that does not confine."""


class Policy:
    """A policy allows or denies each call of one session, or asks the user about the call.

    It asks one question at a time, so that a new grant or mode can settle the questions that are waiting.
    `choose_sandbox` switches the session to sandbox mode. If it is given, the first question that sandbox mode would
    make unnecessary offers that switch.
    """

    def __init__(
        self,
        permissions: Permissions,
        workspace: Workspace,
        approve: Callable[[Question], Coroutine[None, None, Answer]],
        notify: Callable[[Event], object],
        sandboxing: Sandboxing,
        choose_sandbox: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.is_asking = False
        self.asking_changed: Signal[[]] = Signal()
        self.calls_in_line: list[str] = []
        """These are the ids of the call that is being asked about, and of those whose questions come after it."""
        self.line_changed: Signal[[]] = Signal()
        self.remarked: Signal[[str]] = Signal()
        """This signal sends the text that the user has given along with a yes."""
        self._open: tuple[Question, float, asyncio.Future[Answer]] | None = None
        self._permissions = permissions
        self._workspace = workspace
        self._approve = approve
        self._notify = notify
        self._sandboxing = sandboxing
        self._choose_sandbox = choose_sandbox
        self._judging = asyncio.Lock()
        self._asking = asyncio.Lock()
        self._changed = asyncio.Event()

    def reconsider(self) -> None:
        """Has the call behind the open question judged again, because the config has changed."""
        self._changed.set()

    def offers_choice(self, text: str) -> bool:
        """Returns whether `text` is one of the choices of the open question."""
        return self._open is not None and text in (self._open[0].answers or ())

    async def take_typed(self, text: str, typing_seconds: float, first: Callable[[], Awaitable[object]]) -> bool:
        """Takes the typed `text` as the answer to the open question if it reads as one, and returns whether it did.
        Before the answer takes effect, `first` is awaited.

        Text that was begun `typing_seconds` ago, before the question came, never answers it. Until the user can have
        seen the question, only a refusal does.
        """
        if not self._open or self._open[2].done():
            return False
        question, asked_at, given = self._open
        age, answer = self._workspace.environment.clock.monotonic() - asked_at, question.typed_answer(text)
        if answer is None or typing_seconds > age or (age <= _UNSEEN_SECONDS and answer.decision != "deny"):
            return False
        await first()
        if not given.done():
            given.set_result(answer)
        self._changed.set()
        return True

    async def objection(self, call: Call, context: ToolContext) -> Denial | None:
        """Returns the reason to deny `call`, or None if the call may run. The user is asked first if necessary.

        A call that may run is assigned its access. The sandbox itself is set up later.
        """
        async with self._judging:  # so that questions come in the order of the calls
            verdict = await self._judge(call, context)
        if isinstance(verdict, _Verdict) and verdict.open.needs:
            async with self._turn_to_ask(call):
                verdict = await self._settle(call, context)
        if isinstance(verdict, Denial):
            return verdict
        if verdict.access:
            Confinement(verdict.access).assign(context)
        return None

    async def ask(self, question: Question) -> Answer:
        """Puts the model's own question to the user, after any earlier questions, and returns the answer."""

        async def still_stands() -> bool:
            return True

        async with self._turn_to_ask(question.call):
            while (answer := await self._ask(question, still_stands)) is None:
                pass
            return answer

    async def ask_about(self, need: Requirement, question: Question) -> Answer | None:
        """Asks about a need that has come up while a command runs, and stores a lasting yes. Returns None if the need
        passes without an answer.
        """

        async def still_stands() -> bool:
            return not self._permissions.passes(need)

        async with self._turn_to_ask(question.call):
            while await still_stands():
                if (answer := await self._ask(question, still_stands)) is not None:
                    if answer.decision in ("session", "workspace") and need.grant:
                        await self._permissions.grant([need.grant], answer.decision == "session")
                    return answer
        return None

    @asynccontextmanager
    async def _turn_to_ask(self, call: Call) -> AsyncIterator[None]:
        self.calls_in_line.append(call.id)
        self.line_changed.send()
        try:
            async with self._asking:
                yield
        finally:
            self.calls_in_line.remove(call.id)
            self.line_changed.send()

    async def _judge(self, call: Call, context: ToolContext) -> Denial | _Verdict:
        """Returns a verdict on the call, or the reason to deny it.

        If the config changes meanwhile, the call is judged again.
        """
        while True:
            config = self._permissions.config()
            verdict = await self._judge_by(config, call, context)
            if config is self._permissions.config():
                return verdict

    async def _judge_by(self, config: Config, call: Call, context: ToolContext) -> Denial | _Verdict:
        tool, deny, mode = context.tool, config.settings.deny, config.settings.mode
        assert tool
        if rule := rules.denied_tool(deny, call.name):
            return Denial(f"the user's config forbids the tool `{rule}`.", f"Your config forbids the tool `{rule}`.")
        access = await self._access(call, context) if mode in CONFINING else None
        if mode == "plan" and not _only_reads(call, context, access):
            return _PLAN
        is_unasked = mode == "auto" or access in ("read", "confined")
        originals = self._permissions.originals
        if is_unasked and not (deny.commands or deny.read or deny.write or deny.hosts or originals):
            return _Verdict(CallRequirements([]), access)
        around = Surroundings(
            self._workspace, self._permissions.launch.folders, config.is_trusted, self._sandboxing.marked
        )
        required = await call_requirements.of_call(call, context, around, access)
        for need in (wanted := required.needs):
            if need.kind == "write" and any(paths.is_within(each, need.subject) for each in originals):
                advice = f"You work in a copy, {self._workspace.root}: use paths in there."
                return Denial(f"that is the original project. {advice}", "That is the original project.")
            if rule := self._permissions.denial(need):
                fact = f"config has a deny rule for this {need.kind}: `{rule}`."
                return Denial(f"the user's {fact} Do not work around it.", f"Your {fact}")
            if is_unasked and deny.commands and need.kind == "command" and need.grant is None:
                return _TOO_COMPLEX
        if tool.spec.kind == "edit" and mode == "ask" and context.run.root.prompt.extra:
            editable = await in_place.editable_by(context)
            wanted = [need for need in wanted if not (need.passes == "edit" and need.subject in editable)]
        return _Verdict(
            replace(required, needs=[need for need in wanted if not self._permissions.passes(need)]), access
        )

    async def _access(self, call: Call, context: ToolContext) -> Access | None:
        tool = context.tool
        assert tool
        if isinstance(tool, Process) and call.arguments.get("action") in ("write", "stop"):
            return tool.find(tool.parse(call.arguments).id, context).confinement.access
        return await self._sandboxing.access(tool, call.arguments)

    async def _settle(self, call: Call, context: ToolContext) -> Denial | _Verdict:
        """Asks the user about the call's open needs, and returns the verdict or a reason to deny the call.

        The call is judged again after each answer, since the mode may have changed, or a path may lead somewhere else
        by then.
        """
        approved: set[tuple[Requirement, Access | None]] = set()
        while isinstance(verdict := await self._judge(call, context), _Verdict):
            needs = verdict.open.needs
            if (asked := {(need, verdict.access) for need in needs}) <= approved:
                break

            async def still_stands() -> bool:
                return await self._judge(call, context) == verdict

            question = await self._question(call, context, verdict)
            if (answer := await self._ask(question, still_stands)) is None:
                continue
            if question.offers_sandbox and self._choose_sandbox:
                choose, self._choose_sandbox = self._choose_sandbox, None
                if answer.decision == "sandbox":
                    await choose()
                    continue
            if answer is NOBODY_TO_ASK:
                self._notify(NoticeEvent("warning", unattended.warning(question, needs, self._sandboxing.mode)))
                return unattended.denial(needs, verdict.access, self._permissions)
            if answer.decision in ("deny", "sandbox"):
                return answer.denial
            approved = asked
            if answer.said:
                self.remarked.send(answer.said)
            if answer.decision != "once" and question.grant:
                await self._permissions.grant(
                    [need.grant for need in needs if need.grant], answer.decision == "session"
                )
        return verdict

    async def _question(self, call: Call, context: ToolContext, verdict: _Verdict) -> Question:
        command = verdict.open.command if verdict.access in (None, "full") else None
        warning = await self._sandboxing.beyond_undo(command) if command else ""
        question = await questions.question(context, verdict.open, self._workspace, warning)
        mode, there = self._sandboxing.mode, wanted_access("sandbox", context.tool, call.arguments)
        is_spared = there in ("read", "confined") or all(need.passes == "edit" for need in verdict.open.needs)
        may_offer = self._choose_sandbox is not None and mode not in CONFINING and is_spared
        return replace(
            question,
            access=verdict.access or (there and "full"),
            offers_sandbox=may_offer and await self._sandboxing.works(for_writing=False),
        )

    async def _ask(self, question: Question, still_stands: Callable[[], Awaitable[bool]]) -> Answer | None:
        """Asks the user `question`, and returns the answer, or None if the question was withdrawn."""
        self._changed.set()
        asking = asyncio.create_task(self._approve(question))
        asking.add_done_callback(lambda _: self._changed.set())
        self._open = question, self._workspace.environment.clock.monotonic(), (typed := asyncio.Future[Answer]())
        self._set_asking(True)
        try:
            while not asking.done():
                await self._changed.wait()
                self._changed.clear()
                if typed.done():
                    return typed.result()
                if not asking.done() and not await still_stands() and not asking.done():
                    return None
            return asking.result()
        finally:
            asking.cancel()
            self._open = None
            self._set_asking(False)

    def _set_asking(self, is_asking: bool) -> None:
        self.is_asking = is_asking
        self.asking_changed.send()


def _only_reads(call: Call, context: ToolContext, access: Access | None) -> bool:
    assert context.tool
    if access:
        return access == "read"
    if isinstance(context.tool, Shell):
        return looking.changes_nothing(str(call.arguments.get("command")))
    return only_reads(context.tool, call.arguments)
