"""This module tests each part of the user's setup. It sends no prompt, so it costs nothing."""

import asyncio
import difflib
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from harness.platform import link, system
from harness.workspace import Workspace
from orca_daemon import config
from orca_daemon.addons import inventory
from orca_daemon.addons.addons import Addons
from orca_daemon.common.launch import Folders, Launch
from orca_daemon.config import Config
from orca_daemon.config.providers import KEY_OWNERS, address_of
from orca_daemon.config.schema import Settings
from orca_daemon.joining import control
from orca_daemon.language.definitions import definitions
from orca_daemon.mcp.server import McpServer
from orca_daemon.policy.permissions import Permissions
from orca_daemon.project.programs import Programs
from orca_daemon.project.project import Project
from orca_daemon.project.watcher import DEAF_SECONDS, Watcher
from orca_daemon.services.services import Services, why_private
from orca_daemon.session.tools.built_in import BUILT_IN_TOOLS
from orca_daemon.storage import sizes

ANSWER_SECONDS = 20


@frozen
class Finding:
    level: Literal["ok", "note", "FAULT"]
    subject: str
    text: str
    fix: str = ""


async def examine(launch: Launch) -> AsyncIterator[Finding]:
    services, root = Services(launch), launch.environment.working_folder
    project = Project(root, launch)
    try:
        async for each in _configured(services, project):
            yield Finding(each.level, each.subject, services.secrets.mask(each.text), each.fix)
        yield await _sandbox(project.programs(services))
    finally:
        await project.close()
    yield _storage(launch.folders)
    yield await asyncio.to_thread(_sharing, services)
    yield await _watcher(root)
    if ripgrep := services.environment.find_program("rg", [root]):
        yield Finding("ok", "search", ripgrep)
    else:
        yield Finding("note", "search", "ripgrep is not on the PATH, so searches are slower.", "Install ripgrep.")


async def _configured(services: Services, project: Project) -> AsyncIterator[Finding]:
    root = project.root
    try:
        now = services.load_config(root)
    except RunError as error:
        yield Finding("FAULT", "config", str(error), "Correct that. The model and MCP servers are checked after it.")
        return
    files = [str(path) for path in (services.folders.config_file, config.workspace_file(root)) if path.is_file()]
    yield Finding("ok", "config", ", ".join(files) or f"none yet; yours would be {services.folders.config_file}")
    warnings = now.shell_warnings
    servers = project.programs(services).update_servers(now, warnings.append)
    for warning in warnings:
        yield Finding("note", "config", warning)
    for finding in await _addons(services, project, now):
        yield finding
    found = ", ".join(
        f"{each.name} ({each.argv[0]})"
        for each in definitions(now.settings.language_servers, root, False, services.environment)
    )
    if found and not now.is_trusted:
        yield Finding(
            "note", "language", f"Not started in a folder that is not trusted: {found}.", "Run: orca-daemon trust"
        )
    else:
        yield Finding("ok", "language", found or "no language server is on the PATH or configured")
    try:
        async for finding in _model(services, now.settings):
            yield finding
    except RunError as error:
        yield Finding("FAULT", "provider", str(error))
    for finding in await asyncio.gather(*map(_server, servers)) or [Finding("ok", "MCP", "no server is configured")]:
        yield finding


async def _addons(services: Services, project: Project, now: Config) -> list[Finding]:
    permissions = Permissions(
        "", lambda: now, lambda: [project.root], services.grants, lambda warning: None, services.launch
    )
    workspace = Workspace(
        project.root, files=project.files, secrets=services.keys.secrets, conceals=permissions.conceals
    )
    addons = Addons(workspace, list, BUILT_IN_TOOLS, lambda warning: None, services.folders)
    await addons.refresh(replace(now, settings=now.settings.model_copy(update={"packages": ()})))
    loaded = [Finding("ok", each.kind, str(each)) for each in await inventory.loaded(addons, now)]
    return loaded + [
        Finding("note", "not used", f"{what}: {why}.") for what, why in inventory.unused(addons, now).items()
    ]


async def _model(services: Services, settings: Settings) -> AsyncIterator[Finding]:
    settings, picked = await services.discovery.completed(settings)
    name = settings.provider
    if problems := await services.models.problems(settings):
        for problem in problems:
            yield Finding("FAULT", "provider", problem)
        return
    address = address_of(name, settings.base_url)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            listed = [each.id for each in await services.models.listing(settings)]
    except TimeoutError:
        yield Finding("FAULT", "provider", f"{address} does not answer.", "Check base_url, and your proxy settings.")
        return
    except RunError as error:
        yield _refusal(error, name)
        return
    yield Finding("ok", "provider", picked or name + (f" at {address}" if address else ""))
    if name in KEY_OWNERS:
        source = (await services.keys.for_request(settings)).source
        yield Finding("ok", "key", f"{source}, which the list of models did not refuse" if source else "none is sent")
    model = settings.model or ""
    if not listed or not model or name == "local" or {model, f"{model}:latest"} & set(listed):
        yield Finding("ok", "model", model or "the server's own")
    else:  # some servers take any name, and some list no aliases
        close = ", ".join(difflib.get_close_matches(model, listed, 3, 0))
        yield Finding(
            "note", "model", f"{model} is not among those listed.", f"If it fails, set model to one like: {close}"
        )


def _refusal(error: RunError, provider: str) -> Finding:
    if error.code == "auth":
        fix = f"Get a valid key, and run: orca-daemon login {KEY_OWNERS[provider]}" if provider in KEY_OWNERS else ""
        return Finding("FAULT", "key", str(error), fix)
    if error.code == "unreachable":
        return Finding("FAULT", "provider", str(error), "Start the server, or correct base_url.")
    return Finding(
        "note", "provider", f"It lists no models: {error}", "If prompts fail too, check base_url: most end in /v1."
    )


async def _server(server: McpServer) -> Finding:
    with suppress(TimeoutError):
        await asyncio.wait_for(server.settled(), ANSWER_SECONDS)
    if server.state == "ready" and server.catalogue:
        return Finding("ok", "MCP", f"{server.name}: {server.catalogue.tool_count} tools")
    if server.needs_user:
        return Finding("FAULT", "MCP", f"{server.name}: {server.error}.", f"Run: orca-daemon mcp --login {server.name}")
    why = server.error or f"it has not started after {ANSWER_SECONDS} s"
    return Finding("FAULT", "MCP", f"{server.name}: {why}", 'Correct its entry, or add "disabled": true to it.')


async def _sandbox(programs: Programs) -> Finding:
    if error := await programs.sandbox_problem():
        return Finding("note", "sandbox", f"Commands cannot be confined, so they ask first: {error}.", error.fix)
    works = f"{system.SANDBOX} passed its self-test, so --mode sandbox works"
    if problem := await asyncio.to_thread(programs.sandbox().tracing_problem):
        return Finding(
            "note", "sandbox", f"{works}. Commands are not traced, so their changes are uncertain: {problem}."
        )
    return Finding("ok", "sandbox", f"{works}, and traces what commands change")


def _sharing(services: Services) -> Finding:
    log = f"Its log is {services.folders.log_file}"
    try:
        link.shared_folder()
    except OSError as error:
        return Finding("note", "daemon", f"Windows cannot share a daemon, so runs end with them: {error}.")
    if (reason := why_private(services.launch)) is not None:
        return Finding("note", "daemon", reason or "Sharing is turned off, so runs end with their windows.")
    running = [f"{each.version} runs as process {each.process_id}" for each in control.running()]
    return Finding("ok", "daemon", f"{', and '.join(running) or 'none is running; a window starts it'}. {log}")


def _storage(folders: Folders) -> Finding:
    folder = folders.state
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        fix = "Make it writable, or point ORCA_DAEMON_HOME at another folder."
        return Finding("FAULT", "storage", f"Cannot write in {folder}: {error.strerror}.", fix)
    taken = sizes.measure(folders)
    return Finding("note" if taken.warning() else "ok", "storage", f"{folder}. {taken.warning() or taken}")


async def _watcher(root: str) -> Finding:
    """Tests that the watcher notices a new file. The file is made in the workspace itself, since only certain mounts
    fail to send events.
    """
    heard, troubles = asyncio.Queue[str](), list[str]()
    watcher = Watcher(heard.put_nowait, troubles.append)
    path = Path(root, f".orca-doctor-{os.urandom(4).hex()}")
    try:
        watcher.add(str(path))
        await asyncio.wait_for(heard.get(), ANSWER_SECONDS / 4)  # the watch is in place
        path.touch(exist_ok=False)
        await asyncio.wait_for(heard.get(), DEAF_SECONDS)
    except TimeoutError:
        fix = (
            "On Linux, raise fs.inotify.max_user_watches and max_user_instances. On a network mount, use a local copy."
        )
        return Finding("FAULT", "watcher", "".join(troubles) or "No event comes when a file here changes.", fix)
    except OSError as error:
        return Finding("note", "watcher", f"Not tried, since no file can be made here: {error.strerror}.")
    finally:
        with suppress(OSError):
            path.unlink()
        await watcher.close()
    return Finding("ok", "watcher", "changes to files are noticed")
