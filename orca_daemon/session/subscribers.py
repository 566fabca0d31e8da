"""This module passes one session's events and questions on to the clients that have it open."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial

from harness.workspace.signals import Signal
from orca_daemon.common.errors import contained
from orca_daemon.policy.approval import NO_ANSWER, Answer, Question
from orca_daemon.session.sender import Sender
from orca_daemon.wire.events import WireEvent


class Subscribers:
    """This class has the clients that hear all of a session. One that is hidden no longer shows the session, but still
    gets its questions.

    `onlookers` returns the other clients that have the session's folder open. They hear of its state and its files.
    """

    def __init__(self, session_id: str, onlookers: Callable[[], Iterable[Sender]] = tuple) -> None:
        self.changed: Signal[[]] = Signal()
        self._session_id = session_id
        self._onlookers = onlookers
        self._is_watching: dict[Sender, bool] = {}
        self._open: tuple[Question, asyncio.Future[Answer]] | None = None
        self._asking: dict[Sender, asyncio.Task[Answer]] = {}

    def __contains__(self, sender: object) -> bool:
        return sender in self._is_watching

    @property
    def watchers(self) -> list[Sender]:
        return [each for each, is_watching in self._is_watching.items() if is_watching]

    def with_onlookers(self) -> list[Sender]:
        return list(dict.fromkeys([*self._is_watching, *self._onlookers()]))

    def add(self, sender: Sender, *, is_watching: bool = True) -> None:
        if sender.is_present:
            self._is_watching[sender] = is_watching
        self.changed.send()

    def remove(self, sender: Sender) -> None:
        self._stop_asking(sender)
        self._is_watching.pop(sender, None)
        self.changed.send()

    def emit(self, event: WireEvent) -> None:
        for each in self.with_onlookers() if event["type"] == "file_changed" else list(self._is_watching):
            contained(each.client.emit)(self._session_id, event)

    async def approve(self, question: Question) -> Answer:
        """Asks every subscriber, and returns the first answer. With none, it waits for one to open the session."""
        self._open = question, (answer := asyncio.Future[Answer]())
        try:
            for each in self._is_watching:
                self.ask_again(each)
            return await answer
        finally:
            if self._open and self._open[1] is answer:  # a question that replaces this one may be open already
                self._open = None
                for each in list(self._asking):
                    self._stop_asking(each)

    def ask_again(self, sender: Sender) -> None:
        """Puts the open question, if there is one, to a subscriber that has not had it or has lost it."""
        self._stop_asking(sender)
        if self._open and sender in self and (self._open[0].answers is None or sender.client.takes_questions):
            task = self._asking[sender] = asyncio.create_task(sender.client.approve(self._open[0]))
            task.add_done_callback(partial(self._take_answer, sender, self._open[1]))

    def _take_answer(self, sender: Sender, answer: asyncio.Future[Answer], task: asyncio.Task[Answer]) -> None:
        """Settles the question, unless the client has given no answer and another may still give one."""
        if self._asking.get(sender) is not task or task.cancelled() or answer.done():
            return
        del self._asking[sender]
        if error := task.exception():
            answer.set_exception(error)
        elif task.result() is not NO_ANSWER or not self._asking:
            answer.set_result(task.result())

    def _stop_asking(self, sender: Sender) -> None:
        if task := self._asking.pop(sender, None):
            task.cancel()
