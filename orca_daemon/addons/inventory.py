"""This module lists what a session has loaded, with its cost in tokens, and what it has found but does not use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.context.tokens import estimate
from harness.kernel.frozen import frozen
from orca_daemon.addons import claude_plugins, plugins
from orca_daemon.addons.addons import Addons
from orca_daemon.addons.finder import SearchFolder
from orca_daemon.config import Config, other_agents
from orca_daemon.config.reading import read_json
from orca_daemon.config.schema import Rules

_SETTINGS = ".gemini/settings.json", ".cursor/cli.json"
_PERMISSIONS = "another agent's permissions are not acted on; write [allow] and [deny] rules"
_HOOKS = "another agent's hooks are not run; write [[hooks]]"
_SERVERS = "its servers are not started; name them in .mcp.json, or pass --mcp-config"
_KEYS = {"permissions": _PERMISSIONS, "hooks": _HOOKS, "mcpServers": _SERVERS}
_OTHERS = {
    ".cursor/hooks.json": _HOOKS,
    ".github/hooks": _HOOKS,
    **dict.fromkeys(
        (".codex/agents", ".opencode/agents", ".opencode/agent"),
        "this format is not read; write Markdown in .agents/agents",
    ),
    **dict.fromkeys(
        (".cursorignore", ".geminiignore", ".aiderignore"), "it hides nothing here; write [deny] read rules"
    ),
    **dict.fromkeys(
        (".windsurfrules", ".windsurf/rules", ".clinerules", "AGENTS.override.md"),
        "this format is not read; import it from CLAUDE.md with @",
    ),
    **dict.fromkeys(
        (".gemini/commands", ".opencode/commands", ".opencode/command"),
        "this format is not read; write Markdown in .agents/commands",
    ),
}
_OF_THE_USER = {".cursor/mcp.json": _SERVERS}


@frozen
class LoadedAddon:
    kind: str
    source: str
    tokens: int
    """This is an estimate of the tokens that the item adds to every request."""
    remark: str = ""

    def __str__(self) -> str:
        cost = f"{self.tokens:,} tokens in each request" if self.tokens else ""
        return f"{self.source} ({', '.join(filter(None, [cost, self.remark]))})"


async def loaded(addons: Addons, config: Config) -> list[LoadedAddon]:
    """Returns the add-ons and hooks that are in use as of the last `Addons.refresh`, grouped by kind."""
    await addons.commands()
    general, label = dict(addons.instructions.general), addons.finder.workspace.files.label
    lists = {name: general.pop(name) for name in ("skills", "agents")}
    items = [LoadedAddon("instructions", label(path), estimate(text)) for path, text in general.items()]
    for rule in addons.instructions.by_path:
        items.append(
            LoadedAddon(
                "instructions", label(rule.file.path), 0, f"{_size(rule.file.path)} for {', '.join(rule.globs)}"
            )
        )
    items += (LoadedAddon(name, "their list", estimate(text)) for name, text in lists.items() if text)
    for each in addons.skills:
        who = "" if each.is_for_model else " by you alone"
        if not each.is_for_user:
            who += " by the model alone"
        items.append(LoadedAddon("skills", label(each.path), 0, f"{each.name}: {_size(each.path)} when used{who}"))
    items += (
        LoadedAddon("agents", label(e.path), 0, f"{n}: {_size(e.path)} when used")
        for n, e in addons.agents.found.items()
    )
    items += (
        LoadedAddon("commands", label(p), 0, f"/{n}: {_size(p)} when used")
        for n, (p, _) in addons.command_files.items()
    )
    items += (LoadedAddon("hooks", each.command, 0, each.on) for each in config.settings.hooks)
    items += [LoadedAddon("MCP", line.partition(": ")[2], estimate(line))] if (line := addons.mcp.line()) else []
    return sorted(items, key=lambda item: [each.kind for each in items].index(item.kind))


def unused(addons: Addons, config: Config) -> dict[str, str]:
    """Returns each thing that was found but is not used, mapped to the reason. Call `loaded` first."""
    root = os.path.join(addons.finder.workspace.root, "")
    found = {**addons.finder.unused, **dict(each for place in addons.places for each in _of_other_agents(place))}
    found |= dict(_not_imported(addons, config))
    found |= {f"{name} of the workspace": "it is not trusted" for name in config.ignored}
    return {what.replace(root, "").replace(os.sep, "/"): why.replace(root, "") for what, why in found.items()}


def _not_imported(addons: Addons, config: Config) -> Iterator[tuple[str, str]]:
    """Yields the parts of plugins that cannot be used, and the settings of other agents that an import would bring."""
    workspace, folders, settings = addons.finder.workspace, addons.finder.folders, config.settings
    for plugin in plugins.installed(lambda warning: None, folders):
        left_out = (
            claude_plugins.hooks(plugin.root, folders.plugin_data(plugin.name)).left_out if plugin.is_claudes else {}
        )
        yield from ((f"{what} of the plugin {plugin.name}", why) for what, why in left_out.items())
    for of_user in True, False:
        for each in other_agents.translations(workspace.root, workspace.environment, of_user=of_user):
            allowed = Rules.model_validate(each.allow)
            lacking = {
                "allow rules": any(set(rules) - set(getattr(settings.allow, kind)) for kind, rules in allowed),
                "hooks": {hook["command"] for hook in each.hooks} - {hook.command for hook in settings.hooks},
                "servers": each.servers.keys() - settings.mcp_servers.keys(),
            }
            yield from (
                (f"{what} in {each.source}", "orca-daemon import adds them") for what in filter(lacking.get, lacking)
            )
            yield from ((f"{what} in {each.source}", why) for what, why in each.left_out.items() if " hook" in what)


def _of_other_agents(place: SearchFolder) -> Iterator[tuple[str, str]]:
    for name, why in (_OTHERS if place.boundary else _OTHERS | _OF_THE_USER).items():
        if os.path.lexists(path := Path(place.folder, name)):
            yield str(path), why
    for path in filter(Path.exists, (Path(place.folder, name) for name in _SETTINGS)):
        try:
            content = read_json(path)
            yield from (
                (f"{key} in {path}", why)
                for key, why in _KEYS.items()
                if isinstance(content, dict) and content.get(key)
            )
        except ValueError:
            yield str(path), "another agent's settings are not acted on"


def _size(path: str) -> str:
    with suppress(OSError):
        return f"{estimate('x' * min(os.path.getsize(path), 1_000_000)):,} tokens"
    return "gone"
