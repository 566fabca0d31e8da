"""This module guides the user through choosing a provider, a key and a model, and through trusting the folder."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from orca_client import DaemonError
from orca_client.chat.conversation import Conversation
from orca_client.chat.questions import Questions
from orca_client.chat.transcript import Transcript

GIVEN_UP = "given_up"
"""This is the `cause` of the error that ends a set-up which the user has given up."""


class Setup:
    """This class carries out the steps of setting up. Its methods raise `DaemonError`.

    `offer` is called with the name of a slash command to open that command's menu, and `type_in` with a text to put
    into the input.
    """

    def __init__(
        self,
        conversation: Conversation,
        transcript: Transcript,
        questions: Questions,
        offer: Callable[[str], None],
        type_in: Callable[[str], None],
    ) -> None:
        self.place: dict[str, object] = {}
        """This holds the provider, address and key that `/provider` chose.

        They are saved only together with a model, so that giving up halfway changes nothing.
        """
        self.is_first = False
        """This is true if the chat started with no model and none has been chosen yet."""
        self.is_asking = False
        """This is true while the input is for an address or a key."""
        self._conversation = conversation
        self._request = conversation.request
        self._transcript = transcript
        self._questions = questions
        self._offer = offer
        self._type_in = type_in

    async def greet(self) -> None:
        status = await self._request("status")
        self.is_first = bool(status["provider"] and status["problems"] and not self._conversation.model)
        if status["brokenFile"]:
            self.is_first = False
            self._transcript.note("\n".join([*status["problems"], "Correct that file, and go on here."]), "warning")
        elif self.is_first and len(status["problems"]) == 1:  # all else is in place
            self._transcript.note(f"Choose one of {status['provider']}'s models. It is saved for later chats.")
            self._transcript.note("/provider chooses another place for the model to run.")
            self.place = {"provider": status["provider"]}
            self._offer("model")
        elif self.is_first:
            self.offer_providers()
        elif status["problems"]:
            self._transcript.note("\n".join([*status["problems"], "/provider sets up a model."]), "warning")
        elif status["trustQuestion"] and not self._conversation.prompts:
            what = "has new settings" if status["trusted"] else "is not trusted"
            self._transcript.note(f"This folder {what}. /trust shows what trusting it would apply.")

    def offer_providers(self) -> None:
        self._transcript.note("Choose where the model runs, with Down and Enter. /provider does this at any time.")
        self._offer("provider")

    async def providers(self) -> dict[str, str]:
        return {each["id"]: each["description"] for each in (await self._request("provider/list"))["providers"]}

    async def models(self) -> dict[str, str]:
        listed = await self._request("model/list", **{k: v for k, v in self.place.items() if k != "storeKey"})
        if listed["problem"]:
            self._transcript.note(listed["problem"], "warning")
        return {each["id"]: each["name"] or "" for each in listed["models"]}

    async def choose_provider(self, argument: str) -> None:
        name, _, address = argument.partition(" ")
        known = {each["id"]: each for each in (await self._request("provider/list"))["providers"]}
        if not (chosen := known.get(name.lower())):
            raise DaemonError(f"The providers are {', '.join(known)}.")
        if extra := chosen["missingExtra"]:
            raise DaemonError(f"In the checkout of orca-daemon, first run: python -m pip install '.[{extra}]'")
        async with self._questions.turn:  # if a run's question came in between, the key could go to the model
            self.is_asking = True
            try:
                is_address_due = chosen["asksBaseUrl"] and not address
                place = await self._ask_place(chosen) if is_address_due else _place(chosen, address)
                self.place = {**place, **(await self._key(place) if chosen["keyVariable"] else {})}
            finally:
                self.is_asking = False
        self._transcript.note(f"{chosen['name']}: now choose its model. Nothing is saved until you do.")
        self._offer("model")

    def give_up(self) -> None:
        """Drops a choice that still lacks its model, and says so if the user has made it."""
        if "baseUrl" in self.place:
            self._transcript.note("You chose no model, so the provider, address and key are as before.", "warning")
        self.place = {}

    async def offer_trust(self, argument: str = "") -> None:
        """Shows what trusting the folder would apply, and applies it after a yes. The argument `no` takes
        trust back.
        """
        if argument.lower() == "no":
            await self._set_trust(trusted=False)
            self._transcript.note("This folder is not trusted, and its settings are ignored.")
        elif argument:
            raise DaemonError("Type /trust, or /trust no.")
        elif not (question := (await self._request("status"))["trustQuestion"]):
            self._transcript.note("This folder is trusted. /trust no takes that back.")
        elif await self._questions.yes_or_no(question):
            await self._set_trust(trusted=True, question=question)
            self._transcript.note("Trusted. /trust no takes that back.")
        else:
            self._transcript.note("Nothing was applied. /trust asks again.")

    async def _set_trust(self, **params: object) -> None:
        mode = self._conversation.mode
        await self._request("workspace/trust", uri=Path.cwd().as_uri(), **params)
        await self._conversation.open(self._conversation.id, replay=False)
        if self._conversation.mode != mode:
            self._transcript.note(f"The mode is now {self._conversation.mode}.")

    async def _ask_place(self, provider: Mapping[str, Any]) -> dict[str, object]:
        """Asks for the provider's address. One that the daemon refuses goes back into the input, to be corrected."""
        while True:
            address = await self._line("What is its address?", provider["savedBaseUrl"] or provider["baseUrl"] or "")
            try:
                await self._request("auth/find", **(place := _place(provider, address)))
            except DaemonError as error:
                self._transcript.note(str(error), "error")
                self._type_in(address)
            else:
                return place

    async def _key(self, place: Mapping[str, Any]) -> dict[str, object]:
        source = (await self._request("auth/find", **place))["source"]
        hint = f"Paste it. Enter alone uses {source}, and - sends none." if source else "Paste it, or Enter for none."
        if (key := await self._questions.line("What is its API key?", hint, is_secret=True)) is None:
            raise DaemonError("Nothing has changed.", cause=GIVEN_UP)
        return {"sendKey": bool(source and not key)} if key in ("", "-") else {"key": key, "storeKey": True}

    async def _line(self, title: str, default: str) -> str:
        if (
            typed := await self._questions.line(title, f"Enter alone takes {default}" if default else "Type it.")
        ) is None:
            raise DaemonError("Nothing has changed.", cause=GIVEN_UP)
        return typed or default


def _place(provider: Mapping[str, Any], address: str) -> dict[str, object]:
    return {"provider": provider["id"], "baseUrl": "" if address == provider["baseUrl"] else address.strip()}
