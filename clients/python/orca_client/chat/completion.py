"""This module completes files, commands and their arguments, and recalls earlier prompts."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory

from orca_client import DaemonError
from orca_client.chat.commands import Commands, Options
from orca_client.chat.conversation import Conversation
from orca_client.printer import harmless

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"]*)|([^\s"]*))$')
_COMMAND = re.compile(r"/(\S*)(?: (.*))?")


class Completions(Completer):
    def __init__(self, conversation: Conversation, commands: Commands) -> None:
        self.offered: dict[str, Options] = {}
        """This caches each command's options until the next line is entered, so that a provider is not asked at each
        key.
        """
        self._request = conversation.request
        self._commands = commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        with suppress(DaemonError):
            typed, found = await self._find(document)
            for text, meaning in found.items():
                yield Completion(text, -len(typed), _one_line(text), _one_line(meaning))

    async def options(self, name: str) -> Options:
        if name not in self.offered and (command := self._commands.table.get(name)) and command.options:
            self.offered[name] = await command.options()
        return self.offered.get(name, {})

    async def _find(self, document: Document) -> tuple[str, Options]:
        if mention := _MENTION.search(document.current_line_before_cursor[-200:]):
            files = (await self._request("file/search", query=mention[1] or mention[2] or ""))["files"]
            return mention[0], {f"{each['mention']} ": "" for each in files}
        if not (command := _COMMAND.fullmatch(document.text_before_cursor)):
            return "", {}
        name, argument = command.groups()
        if argument is not None:
            options = (await self.options(name)).items()
            return argument, {key: about for key, about in options if argument.lower() in f"{key} {about}".lower()}
        known = {each["name"]: each["description"] for each in (await self._request("command/list"))["commands"]}
        return f"/{name}", {f"/{key}": known[key] for key in sorted(known) if key.startswith(name)}


class Prompts(InMemoryHistory):
    """This history gives the lines entered in this chat, and then the prompts of this folder's sessions from any
    editor.
    """

    def __init__(self, conversation: Conversation) -> None:
        super().__init__()
        self._conversation = conversation
        self._stored: list[str] | None = None

    def has(self, text: str) -> bool:
        return text in self.get_strings() or text in (self._stored or ())

    async def load(self) -> AsyncGenerator[str, None]:
        entered = [text async for text in super().load()]
        for text in entered:
            yield text
        with suppress(DaemonError):
            if self._stored is None:
                self._stored = (await self._conversation.request("prompt/list"))["prompts"]
        for text in self._stored or ():
            if text not in entered:
                yield text


def _one_line(text: str) -> str:
    return " ".join(harmless(text[:200]).split())
