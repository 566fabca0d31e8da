"""This module knows which subagents of a session are at work, and whose call each question is about."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from harness.workspace.signals import Signal
from orca_daemon.common.errors import UsageError
from orca_daemon.policy.approval import Question
from orca_daemon.wire.events import WireEvent


class Subagents:
    """This class follows a session's events to learn which calls are subagents, and which calls those have made."""

    def __init__(self) -> None:
        self.changed: Signal[[]] = Signal()
        self.names: dict[str, str] = {}
        """This maps the call of each subagent that has not ended to its name, oldest first."""
        self.stoppers: dict[str, Callable[[], None]] = {}
        """The `subagent` tool fills this with a function that stops each of them."""
        self._parents: dict[str, str] = {}
        self._numbered: dict[str, str] = {}

    def name_for(self, call: WireEvent, is_live: bool) -> str:
        """Returns the name to show for a `subagent` call. It has a number if another at work has the same name."""
        if is_live and call["summary"] in self.names.values():
            numbered = (f"{call['summary']} ({number})" for number in itertools.count(2))
            self._numbered[call["callId"]] = next(each for each in numbered if each not in self.names.values())
        return self._numbered.get(call["callId"], str(call["summary"]))

    def note_event(self, event: WireEvent) -> None:
        if event["type"] == "tool_call":
            if parent := event.get("parentCallId"):
                self._parents[event["callId"]] = parent
            if event["name"] == "subagent":
                self.names[event["callId"]] = event["summary"]
                self.changed.send()
        elif event["type"] == "tool_result":
            self._parents.pop(event["callId"], None)
            if self.names.pop(event["callId"], None) is not None:
                self.changed.send()

    def with_asker(self, question: Question) -> Question:
        """Returns the question with the name of the subagent that it comes from, if it comes from one."""
        name = self.names.get(self._parents.get(question.call.id, ""))
        return replace(question, title=f"Subagent “{name}”: {question.title}") if name else question

    def with_parents(self, call_ids: Iterable[str]) -> list[str]:
        """Returns the calls, and the subagents above each of them."""
        return list(dict.fromkeys(each for call_id in call_ids for each in self._upwards(call_id)))

    def stop(self, call_id: str) -> None:
        """Stops one subagent, and those below it. The run goes on. Raises `UsageError`."""
        if call_id not in self.stoppers:
            raise UsageError("That subagent is not at work.")
        self.stoppers[call_id]()

    def _upwards(self, call_id: str) -> Iterator[str]:
        yield call_id
        if parent := self._parents.get(call_id):
            yield from self._upwards(parent)
