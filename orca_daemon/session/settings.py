"""This module holds one session's settings, which are the config with the session's own choices laid over it."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from harness.kernel import Event, Model, NoticeEvent, RunError
from harness.workspace.signals import Signal
from orca_daemon import config
from orca_daemon.common.showing import visible, with_remedy
from orca_daemon.config import Config
from orca_daemon.config.loading import HOW_TO_TRUST
from orca_daemon.config.merge import PROFILE_PREFIX, without_model
from orca_daemon.config.providers import origin_of
from orca_daemon.config.schema import Mode, Settings
from orca_daemon.project import default_mode
from orca_daemon.project.project import Project
from orca_daemon.session.sender import CurrentSender, Sender

_SANDBOX_BY_DEFAULT = (
    "Edits and commands run unasked here, in a sandbox, and can be undone. "
    'To be asked each time, use /mode ask, or put mode = "ask" in your config.'
)


class SessionSettings:
    """This class loads the config of a session's current sender with the session's own choices, and provides the model
    that the result names. Its methods raise `RunError`.
    """

    def __init__(
        self, project: Project, sender: CurrentSender, own: Mapping[str, object], emit: Callable[[Event], object]
    ) -> None:
        self.own = dict(own)
        self.config = Config(Settings.model_construct())
        """This is the config as it was last loaded."""
        self.changed: Signal[[]] = Signal()
        self.chosen_before_plan: object = None
        """This is the mode that the session had chosen before plan mode, or None if it had chosen none."""
        self._project = project
        self._root = project.root
        self._sender = sender
        self._emit = emit
        self._declined = set[str]()
        self._picked = ""
        self._found_model: str | None = None

    @property
    def current(self) -> Settings:
        """Returns the settings as they were last loaded."""
        return self.config.settings

    @property
    def model_name(self) -> str | None:
        return self.current.model or self._found_model

    def mode_before_plan(self) -> Mode:
        with suppress(RunError):
            if (mode := self._load_before_plan().settings.mode) != "plan":
                return mode
        return "ask"

    def reload(self) -> Config:
        previous, self.config = self.config, self._load(self.own)
        for warning in self.config.warnings:
            if warning not in previous.warnings:
                self._emit(NoticeEvent("warning", warning))
        if (why := self.config.why_ignored) and why != previous.why_ignored:
            self._emit(with_remedy(why, HOW_TO_TRUST, label="Review them", command="/trust"))
        self.changed.send()
        return self.config

    async def settle_mode(self) -> Config:
        """Reloads the config. If a chat's mode depends on whether commands can be traced, that is found out first."""
        now, programs = self.reload(), self._project.programs(self._sender.services)
        working = self._load_before_plan() if now.settings.mode == "plan" else now  # a plan says how it will go on
        if self._sender.now.client.stays_open and default_mode.depends_on_tracing(working) and not programs.can_trace:
            await programs.test_tracing()
            return self.reload()
        return now

    async def look_up_model(self) -> None:
        """Reloads the config, and finds out which model and which mode would be used if the settings name none."""
        await self.settle_mode()
        self._found_model = (await self._sender.services.discovery.completed(self.current))[0].model

    def peek(self, sender: Sender | None = None) -> Settings:
        """Returns the settings as they are now, or as they would be for `sender`. Unlike `reload`, it changes no state
        and emits no warnings.
        """
        return self._load(self.own, sender).settings

    async def for_run(self) -> Settings:
        """Reloads the config and returns the settings for a run, so that a fix to the config needs no restart. If the
        folder's settings have changed since it was trusted, the user is first asked whether to trust them.
        """
        await self._sender.services.user_path.ready()
        now, root = await self.settle_mode(), self._root
        if now.trust_state == "changed" and (listing := config.describe(now.ignored)) not in self._declined:
            message = f"The settings of {root} have changed since you trusted it:\n{listing}\nTrust them?"
            if await self._sender.now.client.confirm(visible(message), "Trust", "Ignore them"):
                await asyncio.to_thread(self._sender.services.trust.give, root, now.ignored)
            else:
                self._declined.add(listing)
            now = await self.settle_mode()
        if now.unconfirmed:
            await self._confirm_address(now.unconfirmed)
        self._tell_of_default()
        return self.current

    async def change(self, changes: Mapping[str, object]) -> Model | None:
        """Applies `changes` to the session's own settings, or changes nothing if they cannot be used. Returns the model
        to use if `changes` sets anything but the mode, and otherwise None.
        """
        self._sender.now.winning_flags -= changes.keys()
        own = {**self.own, **changes}
        if "base_url" in changes and "send_key" not in changes:
            own.pop("send_key", None)
        if "profile" in changes:
            is_same = changes["profile"] in (None, self.current.profile)  # as when only the model is picked
            effort = own.get("reasoning_effort") if is_same else None
            own = {**without_model(own), "reasoning_effort": effort, **changes}
        elif "provider" in changes and self._load(own).settings.provider != await self._provider():
            own = {**own, "model": None, "base_url": None, **changes}  # the old ones belong to the old provider
        if not own.get("reasoning_effort"):
            own.pop("reasoning_effort", None)  # the config's effort then applies
        model = await self.model(self._load(own).settings) if changes.keys() - {"mode"} else None
        if self.own.get("mode") != "plan":
            self.chosen_before_plan = self.own.get("mode")
        self.own = own
        self.reload()
        return model

    async def model(self, settings: Settings) -> Model:
        settings, picked = await self._sender.services.discovery.completed(settings)
        if picked and picked != self._picked:
            self._emit(NoticeEvent("info", picked))
        self._picked, self._found_model = picked, settings.model
        self.changed.send()
        return await self._sender.services.models.get(settings)

    async def cheap_model(self) -> tuple[Model, int | None]:
        """Returns the model for cheap subagents, and the size of its context window if the settings give it."""
        name = self.current.cheap_model or ""
        if name.startswith(PROFILE_PREFIX):
            settings = self._load({"profile": name.removeprefix(PROFILE_PREFIX)}).settings
        else:
            settings, _ = await self._sender.services.discovery.completed(self.current)
            settings = settings.model_copy(update={"model": name})
        return await self._sender.services.models.get(settings), settings.context_window

    async def _confirm_address(self, wanted: Settings) -> None:
        """Asks whether the user's key may go to the address that the workspace names, if there is a key to send."""
        services, origin = self._sender.services, origin_of(wanted.provider, wanted.base_url)
        has_key = wanted.send_key and (await services.keys.find(wanted)).source
        if origin in self._declined or not (has_key or wanted.headers or wanted.provider == "codex"):
            return
        message = f"The settings of {self._root} name the model server {origin}. Send your API key there?"
        if await self._sender.now.client.confirm(visible(message), "Send the key", "Go on without it"):
            await asyncio.to_thread(services.trust.agree_to, self._root, [origin])
            self.reload()
        else:
            self._declined.add(origin)
            said = f"Your API key is not sent to {origin}, which only this folder's settings name."
            self._emit(
                with_remedy(said, "To send it: orca-daemon trust", label="Ask again in a new chat", command="/new")
            )

    def _tell_of_default(self) -> None:
        if self.current.mode == "sandbox" and default_mode.depends_on_tracing(self.config):
            with suppress(OSError):
                (self._sender.services.folders.state / "sandbox-announced").touch(exist_ok=False)
                self._emit(NoticeEvent("info", _SANDBOX_BY_DEFAULT))

    def _load_before_plan(self) -> Config:
        own = {name: value for name, value in self.own.items() if name != "mode"}
        return self._load(own | ({"mode": self.chosen_before_plan} if self.chosen_before_plan else {}))

    async def _provider(self) -> str:
        return (await self._sender.services.discovery.completed(self.peek()))[0].provider

    def _load(self, own: Mapping[str, object], sender: Sender | None = None) -> Config:
        sender = sender or self._sender.now
        chosen = {name: value for name, value in own.items() if name not in sender.winning_flags}
        loaded = sender.services.load_config(self._root, chosen)
        return (
            default_mode.for_chat(loaded, self._project.programs(sender.services))
            if sender.client.stays_open
            else loaded
        )
