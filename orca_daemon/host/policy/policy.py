"""One session's policy."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from harness.kernel import Call, RunError, ToolContext
from harness.tools.base import only_reads
from harness.workspace import Workspace
from orca_daemon.host.config import Config
from orca_daemon.host.door import Answer, Door, Question
from orca_daemon.host.policy import demands, needs, questions, rules
from orca_daemon.host.policy.grants import Grant, Grants
from orca_daemon.host.policy.needs import Need
from orca_daemon.host.settings import Mode, Settings

_STRAY = " That path is outside the project. Use grep to search the project."


class Policy:
    """Asks one question at a time, so that a new grant or mode can settle those that wait."""

    workspace: Workspace

    def __init__(self, session_id: str, grants: Grants, door: Door, warn: Callable[[str], object]) -> None:
        self.config = Config(Settings.model_construct())
        self.editable: frozenset[str] = frozenset()
        """Files that this run may edit unasked, if they are ordinary files of the workspace."""
        self._session_id = session_id
        self._grants = grants
        self._door = door
        self._warn = warn
        self._unsaved: list[Grant] = []
        self._warned: set[str] = set()
        self._asking = asyncio.Lock()
        self._changed = asyncio.Event()
        self._ask_again = False

    @property
    def mode(self) -> Mode:
        return self.config.settings.mode

    def reconsider(self, *, ask_again: bool = False) -> None:
        """The config has changed, or with `ask_again`, the client has lost the open question."""
        self._ask_again |= ask_again
        self._changed.set()

    async def objection(self, call: Call, context: ToolContext) -> str | None:
        verdict = self._judge(call, context)
        if isinstance(verdict, list):
            async with self._asking:
                return await self._settle(call, context)
        return verdict

    def conceals(self, path: str) -> bool:
        """Whether the content of a file must stay out of searches and notices."""
        need = needs.reading(self.workspace, path)
        if rules.denial(self.config.settings.deny, need, self.workspace.roots()):
            return True
        return need.is_special and not self._passes(need)

    def _judge(self, call: Call, context: ToolContext) -> str | list[Need] | None:
        """A reason to deny, what has to be asked, or None to let the call run."""
        tool, deny = context.tool, self.config.settings.deny
        assert tool
        if rule := rules.denied_tool(deny, call.name):
            return f"the user's config forbids the tool `{rule}`."
        if self.mode == "plan" and not only_reads(tool, call.arguments):
            return "plan mode allows only reading. Finish with a plan; the user will switch the mode."
        if self.mode == "auto" and not (deny.commands or deny.read or deny.write or deny.hosts):
            return None
        wanted = self._demand(call, context).needs
        for need in wanted:
            if rule := rules.denial(deny, need, self.workspace.roots()):
                return f"the user's config has a deny rule for this {need.kind}: `{rule}`. Do not work around it."
            if self.mode == "auto" and deny.commands and need.kind == "command" and need.grant is None:
                return "this command is too complex to check against the user's deny rules. Write it more simply."
        if call.name in ("edit_file", "write_file"):
            wanted = [need for need in wanted if not (need.passes == "edit" and need.subject in self.editable)]
        return [need for need in wanted if not self._passes(need)] or None

    def _demand(self, call: Call, context: ToolContext) -> demands.Demand:
        return demands.of_call(call, context, self.workspace, self.config.is_trusted)

    def _passes(self, need: Need) -> bool:
        if self.mode == "auto" or need.passes in ("always", self.mode):
            return True
        if rules.allows(self.config.settings.allow, need, self.workspace.roots()):
            return True
        return need.grant is not None and any(grant.covers(need.grant) for grant in self._held())

    async def _settle(self, call: Call, context: ToolContext) -> str | None:
        """Judges again after the answer: the mode may have changed, or a path may lead somewhere else by now."""
        approved: list[Need] = []
        while isinstance(verdict := self._judge(call, context), list):
            if set(verdict) <= set(approved):
                return None
            question = await questions.question(
                context, replace(self._demand(call, context), needs=verdict), self.workspace
            )
            answer = await self._ask(question, lambda: self._judge(call, context) == verdict)
            if answer is None:
                continue
            if answer.decision == "deny":
                is_stray = all(need.kind == "read" and not need.is_special for need in verdict)
                return answer.reason + _STRAY * (is_stray and not answer.is_from_user)
            approved = verdict
            if answer.decision != "once" and question.grant:
                await self._remember([need.grant for need in verdict if need.grant], answer.decision == "session")
        return verdict

    async def _ask(self, question: Question, still_stands: Callable[[], bool]) -> Answer | None:
        """None if the question was withdrawn."""
        self._ask_again = False
        self._changed.set()
        asking = asyncio.create_task(self._door.approve(question))
        asking.add_done_callback(lambda _: self._changed.set())
        try:
            while not asking.done():
                await self._changed.wait()
                self._changed.clear()
                if not asking.done() and (self._ask_again or not still_stands()):
                    return None
            return asking.result()
        finally:
            asking.cancel()

    async def _remember(self, grants: list[Grant], for_session: bool) -> None:
        try:
            await asyncio.to_thread(
                self._grants.add, grants, self.workspace.root, self._session_id if for_session else None
            )
        except RunError as error:
            self._unsaved += grants
            self._warn_once(f"{error} Your answer holds only until this session is closed.")

    def _held(self) -> list[Grant]:
        try:
            return self._grants.held(self.workspace.root, self._session_id) + self._unsaved
        except RunError as error:
            self._warn_once(str(error))
            return self._unsaved

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)
