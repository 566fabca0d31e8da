"""This module presents a session's mode, model and reasoning effort as ACP config options."""

from collections.abc import Mapping
from typing import Any

from orca_daemon.common.errors import UsageError
from orca_daemon.config.merge import PROFILE_PREFIX
from orca_daemon.host.host import Host
from orca_daemon.models import efforts
from orca_daemon.policy import modes
from orca_daemon.session.session import Session

Option = dict[str, Any]


class Pickers:
    """This class builds the options with which a client picks one session's mode, model and effort.

    Until the provider has listed its models, only the current model is offered.
    """

    def __init__(self) -> None:
        self.shown: list[Option] = []
        """These are the options that `of` last returned."""
        self._models: dict[str, str] = {}

    async def list_models(self, host: Host, session: Session) -> None:
        """Fetches the profiles and the provider's models for the model picker to offer. Raises `RunError`."""
        settings, _ = await host.services.discovery.completed(session.settings.peek())
        self._models = {PROFILE_PREFIX + name: f"Profile {name}" for name in settings.profiles}
        await session.settings.look_up_model()
        self._models |= {each.id: each.name or each.id for each in await host.services.models.listing(settings)}

    def of(self, state: Mapping[str, Any]) -> list[Option]:
        model = state["model"] or ""
        models = {model: model or "Choose a model"} | self._models
        offered = [{"value": m["id"], "name": m["name"], "description": m["description"]} for m in modes.listed()]
        levels = [
            {"value": name, "name": f"Effort: {name}", "description": about} for name, about in efforts.EFFORTS.items()
        ]
        self.shown = [
            _select("mode", state["mode"], offered),
            _select("model", model, [{"value": value, "name": name} for value, name in models.items()]),
            _select("effort", state["effort"] or efforts.DEFAULT, levels, category="thought_level"),
        ]
        return self.shown


async def choose(session: Session, picker: str, value: object) -> None:
    """Sets the session's mode, model or effort, as `picker` says, to `value`. A model with the profile prefix selects
    a profile.

    Raises `UsageError` for an unknown picker, mode or effort, and `RunError` if the session cannot be configured.
    """
    if picker not in ("mode", "model", "effort") or not (isinstance(value, str) and value):
        raise UsageError("The options are mode, model and effort, and each takes a name.")
    if picker == "model" and value.startswith(PROFILE_PREFIX):
        picker, value = "profile", value.removeprefix(PROFILE_PREFIX)
    elif picker == "mode" and value not in modes.MODES:
        raise UsageError(f"The modes are {', '.join(modes.MODES)}.")
    await session.configure(efforts.as_change(value) if picker == "effort" else {picker: value})


def _select(name: str, current: str, options: list[Option], category: str = "") -> Option:
    return {
        "id": name,
        "name": name.title(),
        "category": category or name,
        "type": "select",
        "currentValue": current,
        "options": options,
    }
