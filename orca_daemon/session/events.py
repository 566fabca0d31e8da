"""This module numbers a session's events, sends them on, and keeps the events that a replay needs."""

from collections.abc import Callable
from dataclasses import replace

from harness.kernel import ErrorEvent, Event, NoticeEvent, ResultEvent, Usage, UsageEvent, UserEvent
from harness.workspace.signals import Signal
from harness.workspace.text.secrets import Secrets
from orca_daemon.storage.history import History
from orca_daemon.storage.log import Log
from orca_daemon.storage.replay import replay
from orca_daemon.wire.events import WireEvent, make_ready_to_show, to_wire

_EPOCH = 10**8  # a daemon that takes a session up again starts above any number that the last one can have sent
_STORED = {"notice", "usage", "result", "error"}  # a replay derives other events from the messages
_STREAMED = {"assistant_delta", "reasoning_delta", "tool_progress"}  # a subagent's other events are stored


class Events:
    """This class sends and stores the events of one session, and adds up its usage. `describe` returns further fields
    for a `tool_call` event; its second argument is true for a live call and false in a replay.
    """

    def __init__(
        self,
        session_id: str,
        log: Log,
        secrets: Secrets,
        history: History | None,
        describe: Callable[[WireEvent, bool], dict[str, str]],
    ) -> None:
        self.sent: Signal[[WireEvent]] = Signal()
        self._describe = describe
        self._warned: set[str] = set()
        self.usage = history.usage if history else Usage()
        self.context = history.context if history else None
        """This is the newest `context` event, if there has been one."""
        self._session_id = session_id
        self._log = log
        self._secrets = secrets
        self._run_usage = Usage()
        self._denied = 0
        self._has_run_begun = False
        self._deltas: list[WireEvent] = []
        self._gauge: WireEvent | None = None
        self._seq = 0
        if history:
            self._seq = (history.epoch + 1) * _EPOCH
            log.note({"type": "resumed", "epoch": history.epoch + 1}, now=False)

    def emit(self, event: Event, *, store: bool = True) -> WireEvent:
        if isinstance(event, NoticeEvent | ErrorEvent):
            event = replace(event, message=self._secrets.mask(event.message))
        if isinstance(event, NoticeEvent) and event.remedy:
            event = replace(event, remedy={**event.remedy, "text": self._secrets.mask(event.remedy["text"])})
        self._seq += 1
        wire = self._described(to_wire(event, self._seq), True)
        if isinstance(event, UsageEvent):
            used = Usage(event.input_tokens, event.cached_tokens, event.output_tokens, event.cost)
            self.usage += used
            self._run_usage += used
        elif isinstance(event, UserEvent) and not event.steered and event.parent_call_id is None:
            self._run_usage, self._denied = Usage(), 0  # a compaction between two runs counts towards neither run
            self._has_run_begun = True
        elif isinstance(event, ResultEvent | ErrorEvent) and event.parent_call_id is None:
            wire |= {"usage": usage_to_wire(self._run_usage), "sessionUsage": usage_to_wire(self.usage)}
            wire |= {"denied": self._denied} if isinstance(event, ResultEvent) else {}
            wire |= {"canRetry": False} if isinstance(event, ErrorEvent) and not self._has_run_begun else {}
            self._run_usage, self._denied, self._has_run_begun = Usage(), 0, False
        elif wire.get("denial") or wire.get("code") == "host_denied":
            self._denied += 1
        if event.parent_call_id:
            if event.type not in _STREAMED:
                self._log.note({"type": "event", "event": wire})
        else:
            self._keep(wire, store)
        self.sent.send(wire)
        return wire

    def warn_once(self, warning: str | NoticeEvent) -> None:
        notice = NoticeEvent("warning", warning) if isinstance(warning, str) else warning
        if notice.message not in self._warned:
            self._warned.add(notice.message)
            self.emit(notice)

    def replay(self, history: History, is_running: bool, in_full: int | None = None) -> list[WireEvent]:
        """Returns the session's events so far. They are numbered so that the last has the number of the newest event
        sent, because a view drops the live events up to that number.
        """
        unstored = filter(None, [self._gauge, *self._deltas])
        events = [*replay(history, self._session_id, is_running, in_full), *map(dict, unstored)]
        self._seq = max(self._seq, len(events))
        for seq, event in enumerate(events, self._seq - len(events) + 1):
            self._described(event, False)["seq"] = seq
        return events

    def _described(self, wire: WireEvent, is_live: bool) -> WireEvent:
        if wire["type"] == "tool_call":
            wire |= self._describe(wire, is_live)
        make_ready_to_show(wire)
        return wire

    def _keep(self, wire: WireEvent, store: bool) -> None:
        kind = wire["type"]
        if kind in ("assistant_delta", "reasoning_delta"):
            self._deltas.append(wire)
        elif kind in ("assistant", "retry", "result", "error"):
            self._deltas.clear()
        if kind == "context":
            self._gauge = self.context = wire
        elif store and kind in _STORED and wire.get("code") != "passing" and self._log.has_records:
            if self._gauge and kind in ("result", "error"):  # a view needs only a run's last `context` event
                self._log.note({"type": "event", "event": self._gauge}, now=False)
                self._gauge = None
            self._log.note({"type": "event", "event": wire})


def usage_to_wire(usage: Usage) -> dict[str, float]:
    counts = {
        "inputTokens": usage.input_tokens,
        "cachedTokens": usage.cached_tokens,
        "outputTokens": usage.output_tokens,
    }
    return {**counts, **({} if usage.cost is None else {"cost": usage.cost})}
