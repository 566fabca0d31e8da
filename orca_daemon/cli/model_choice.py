"""This module lets the user at a terminal choose a model when a key is set but no model is."""

import asyncio
from contextlib import suppress

from harness.kernel import RunError
from orca_client.printer import harmless
from orca_daemon import config
from orca_daemon.cli.models import rows
from orca_daemon.cli.terminal import Terminal
from orca_daemon.config import writer
from orca_daemon.host import readiness
from orca_daemon.host.host import Host

_MAX_SHOWN = 30


async def offer_models(host: Host, terminal: Terminal) -> None:
    """If no model is set, asks the user to pick one and saves it in their config.

    Does nothing if the models cannot be listed or the user gives no answer.
    """
    with suppress(RunError):
        settings = await readiness.settings(host)
        if settings.model or settings.provider in ("local", "raw"):
            return
        listed = await host.services.models.listing(settings)
        names = [each.id for each in listed]
        shown = list(enumerate(rows(listed), 1))
        while shown:
            for number, row in shown[:_MAX_SHOWN]:
                terminal.write(f"{number:4}  {row}\n", False)
            more = f" {len(shown) - _MAX_SHOWN} more: type part of a name." if len(shown) > _MAX_SHOWN else ""
            if not (typed := await terminal.read_line(f"Which of {settings.provider}'s models?{more} > ")):
                return
            model = names[int(typed) - 1] if typed.isdecimal() and 0 < int(typed) <= len(names) else typed
            if model in names:
                await _save(host, settings.provider, model)
                terminal.write(harmless(f"Saved {model} in {host.services.folders.config_file}.\n"), False)
                return
            shown = [(n, row) for n, row in enumerate(rows(listed), 1) if typed.lower() in row.lower()] or shown


async def _save(host: Host, provider: str, model: str) -> None:
    """Saves `model` with its provider, so that a key that is added later does not pair it with another provider."""
    profile = (await readiness.settings(host)).profile
    is_users_own = profile in config.read_table(host.services.folders.config_file).get("profiles", ())
    await asyncio.to_thread(
        writer.save,
        host.services.folders.config_file,
        {"provider": provider, "model": model},
        profile if is_users_own else None,
    )
