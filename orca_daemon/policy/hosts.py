"""This module decides which hosts the confined commands of one session may reach, and asks the user about new ones."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from harness.kernel import Call, Event, NoticeEvent
from harness.workspace.sandbox.outbound import RefusedError
from orca_daemon.policy import rules
from orca_daemon.policy.approval import NOBODY_TO_ASK, UNASKED, Answer, Question
from orca_daemon.policy.grants import Grant
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.requirements import Requirement

MAX_NEW_HOSTS = 20
"""This is the most hosts that the user is asked about in one run."""

_MAX_NOTES = 10


class HostGate:
    """This class is the `Gate` of one session's sandbox. `ask` puts a question about a requirement to the user, and
    returns None if a new grant or rule has settled it.

    A connection does not say which command made it, so it is put down to the call that began last.
    """

    def __init__(
        self,
        session_id: str,
        permissions: Permissions,
        ask: Callable[[Requirement, Question], Awaitable[Answer | None]],
        emit: Callable[[Event], object],
    ) -> None:
        self._session_id = session_id
        self._permissions = permissions
        self._ask = ask
        self._emit = emit
        self._latest = Call("", "shell", {})
        self._running = set[str]()
        self._answers: dict[str, asyncio.Task[str]] = {}
        """Each task ends with the reason why its host is refused, or with "" after a yes."""
        self._notes: dict[str, None] = {}
        self._reported = set[str]()
        """The user has been told that these hosts were denied, since the last call ended."""

    async def admit(self, host: str) -> None:
        need = Requirement("connection", host, Grant("connection", host))
        if rule := self._permissions.denial(need):
            raise self._refused(f"the user's config has a deny rule for {host}: `{rule}`. Do not work around it.")
        if self._permissions.config().settings.mode == "plan":
            raise self._refused("plan mode has no network.")
        if self._permissions.passes(need):
            return
        if host not in self._answers:
            if len(self._answers) >= MAX_NEW_HOSTS:
                raise self._refused(f"commands have tried over {MAX_NEW_HOSTS} hosts that are not allowed.")
            self._answers[host] = asyncio.create_task(self._find_out(need))
        await asyncio.wait([answer := self._answers[host]])
        if answer.cancelled():
            raise RefusedError("the question was withdrawn.")
        if reason := answer.result():
            raise self._refused(reason)

    def admit_local(self, host: str, addresses: Sequence[str]) -> list[str]:
        settings = self._permissions.config().settings
        listed = [each for each in addresses if rules.lists_address(settings.sandbox.hosts, each)]
        if settings.mode != "plan" and listed and not self._permissions.denial(Requirement("connection", host)):
            return listed
        self._report_denied(host, "Denied, since it is on this machine or link-local", addresses[0])
        what = "is" if host == addresses[0] else f"leads to {addresses[0]}, which is"
        advice = f"Only the user can open it, with --allow-host {addresses[0]} or under [sandbox] hosts."
        raise self._refused(f"{host} {what} on this machine or link-local. {advice}")

    def begin(self, call: Call) -> None:
        self._latest = call
        self._running.add(call.id)

    async def end(self, call: Call, *, has_failed: bool, has_processes: bool) -> list[str]:
        """Returns what to tell the model about hosts. If the call `has_failed`, this waits for the answers to open
        questions. Otherwise it withdraws those, unless other commands or processes may be waiting for them.
        """
        late = {host: task for host, task in self._answers.items() if not task.done()}
        if late and has_failed:
            await asyncio.wait(late.values())
        self._running.discard(call.id)
        for host, task in late.items():
            if task.done() and not task.cancelled():
                self._note(task.result() or f"the user has allowed {host}, after the command gave up. Run it again.")
            elif not (self._running or has_processes) and host in self._answers:
                del self._answers[host]
                task.cancel()
                self._note(f"the command did without {host}, which is not allowed.")
        if not self._running and not late:  # a yes for once has been used up
            self._answers = {host: task for host, task in self._answers.items() if not _is_yes(task)}
        notes, self._notes, self._reported = self._notes, {}, set()
        return [f"[Sandbox: {each}]" for each in notes]

    def reset(self) -> None:
        """Withdraws the open questions, and forgets the answers that were only for one run."""
        for task in self._answers.values():
            task.cancel()
        self._answers, self._running = {}, set()

    async def _find_out(self, need: Requirement) -> str:
        host, call = need.subject, self._latest
        command = str(call.arguments.get("command") or call.arguments.get("code") or "")
        title = f"Let `{command}` connect to {host}" if command else f"Let a command connect to {host}"
        answer = await self._ask(need, Question(self._session_id, call, title, (), str(need.grant), command or None))
        if answer is None or answer.decision not in ("deny", "sandbox"):
            return ""
        if answer is not NOBODY_TO_ASK:
            return f"{host} is not allowed: {answer.denial.for_model}"
        self._report_denied(host, UNASKED, host)
        return f"{host} is not allowed, and there is nobody to ask. The user can pass --allow-host {host}."

    def _report_denied(self, host: str, why: str, to_allow: str) -> None:
        if host not in self._reported:
            self._reported.add(host)
            message = f"{why}: connecting to {host}. Pass --allow-host {to_allow}, or list it under [sandbox] hosts."
            self._emit(NoticeEvent("warning", message, code="host_denied"))

    def _refused(self, reason: str) -> RefusedError:
        self._note(reason)
        return RefusedError(reason)

    def _note(self, note: str) -> None:
        if len(self._notes) < _MAX_NOTES:
            self._notes[note] = None


def _is_yes(task: "asyncio.Task[str]") -> bool:
    return task.done() and not task.cancelled() and not task.result()
