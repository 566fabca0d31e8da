"""This module asks the user about a call, through our plugin or with a standard message and a code action."""

import asyncio
import itertools
from collections.abc import Awaitable
from typing import Any

from pydantic import ValidationError

from orca_client.rpc import METHOD_NOT_FOUND, RpcError
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.policy.approval import NO_ANSWER, Answer, Question
from orca_daemon.protocol import orca
from orca_daemon.server.greeting import Greeting
from orca_daemon.wire.connection import Connection

_MAX_DIFF_LINES = 12


class Approvals:
    def __init__(self, connection: Connection, greeting: Greeting) -> None:
        self.open: dict[int, tuple[Question, asyncio.Future[Answer]]] = {}
        self._connection = connection
        self._greeting = greeting
        self._numbers = itertools.count(1)

    async def ask(self, question: Question, params: dict[str, Any]) -> Answer:
        """Asks the user `question`, and returns the first answer, whether it comes from the plugin, a message or a code
        action. `params` are the params of the `orca/approval` request.
        """
        number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
        self.open[number] = question, answer
        request = self._by_plugin(params) if self._greeting.answers("approval") else self._by_message(question)
        asking = asyncio.create_task(self._settle(number, request))
        try:
            result: Answer = await answer
            return result
        finally:
            del self.open[number]
            asking.cancel()

    def answer(self, number: int, answer: Answer) -> None:
        if number in self.open and not self.open[number][1].done():
            self.open[number][1].set_result(answer)

    async def show(self) -> None:
        """Shows the oldest open question as a message with buttons, at the user's request. Raises `UsageError` if no
        question is open, or if the client cannot show the message.
        """
        if (number := min(self.open, default=None)) is None:
            raise UsageError("There is no question.")
        try:
            answer = await self._by_choice(self.open[number][0], None)
        except RpcError:
            raise UsageError("Answer with a code action.") from None
        if answer:
            self.answer(number, answer)

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        try:
            return await self._choose(message, [no, yes]) == yes
        except RpcError:
            return False

    async def _settle(self, number: int, request: Awaitable[Answer | None]) -> None:
        try:
            answer = await request
        except (RpcError, ValidationError):
            answer = NO_ANSWER
        if answer:
            self.answer(number, answer)

    async def _by_plugin(self, params: dict[str, Any]) -> Answer:
        try:
            said = orca.ApprovalResult.model_validate(await self._connection.request("orca/approval", params))
        except asyncio.CancelledError:
            self._connection.notify("orca/approval/withdrawn", {name: params[name] for name in ("sessionId", "callId")})
            raise
        return Answer.of_user(said.decision, said.message)

    async def _by_message(self, question: Question) -> Answer | None:
        """Asks `question` with a standard LSP message. Returns None if the user was told to answer with a code action
        instead.
        """
        has_actions = self._greeting.offers("textDocument", "codeAction")
        try:
            if not (has_actions and self._greeting.takes_keys_for_questions):
                return await self._by_choice(question)
        except RpcError as error:
            if error.code != METHOD_NOT_FOUND or not has_actions:
                raise
        title = " ".join(visible(question.title).split())
        self._connection.notify(
            "window/showMessage", {"type": 2, "message": f"Orca asks: {title}. Answer with a code action."}
        )
        return None

    async def _by_choice(self, question: Question, otherwise: Answer | None = NO_ANSWER) -> Answer | None:
        choices = question.buttons()
        return choices.get(await self._choose(_message(question), list(choices)), otherwise)

    async def _choose(self, message: str, titles: list[str]) -> str:
        params = {"type": 2, "message": f"Orca: {message}", "actions": [{"title": title} for title in titles]}
        chosen: Any = await self._connection.request("window/showMessageRequest", params)
        return str(chosen.get("title")) if isinstance(chosen, dict) else ""


def _message(question: Question) -> str:
    if question.answers is not None:
        return visible(question.title)
    lines = [f"{question.title}{f' in {question.folder}' if question.folder else ''}?"]
    changed = [line[:200] for line in question.diff(context=0).split("\n") if line[:1] in ("+", "-")]
    lines += changed[:_MAX_DIFF_LINES]
    if len(changed) > _MAX_DIFF_LINES:
        lines.append(f"... {len(changed) - _MAX_DIFF_LINES} more changed lines")
    if question.grant:
        lines.append(f"A lasting yes covers {question.grant}.")
    return visible("\n".join(lines))
