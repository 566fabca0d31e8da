"""Picks the implementations and builds the agent, for every front door."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from harness.context import system_prompt
from harness.extensions import ModelRetry, RepetitionGuard, ToolPolicy, ToolRetry, Truncation, UsageMeter
from harness.kernel import Agent, Extension, Model, Tool
from harness.tools import Subagent, core_tools
from harness.tools.interpreters import Bun
from orca_daemon.host.config import ConfigError
from orca_daemon.host.desk import Desk
from orca_daemon.host.diagnostics import Diagnostics, NewProblems
from orca_daemon.host.kit import Kit
from orca_daemon.host.masking import Masking
from orca_daemon.host.memory.digest import Digest
from orca_daemon.host.memory.tool import Memory
from orca_daemon.host.pacing import Pacing
from orca_daemon.host.saving import SaveBeforeCommands
from orca_daemon.host.settings import Settings


async def build_agent(
    settings: Settings,
    model: Model,
    cheap_model: Callable[[], Awaitable[Model]],
    desk: Desk,
    kit: Kit,
    first: Sequence[Extension],
    last: Sequence[Extension],
) -> Agent:
    """`first` and `last` are the session's own extensions, which go before and after all others."""
    workspace, door = desk.workspace, desk.door
    subagent = Subagent(
        cheap_model=cheap_model if settings.cheap_model else None,
        max_width=settings.max_subagents,
        max_total_turns=settings.max_subagent_turns,
    )
    tools = [*core_tools(workspace, subagent=subagent), Memory(workspace)]
    extensions = list(first)
    if door.stays_open:
        extensions.append(Pacing())
    extensions += ToolPolicy(desk.policy.objection), desk.briefing, desk.outside, kit.mcp
    extensions += *kit.extras.extensions, Digest(workspace, kit.warn), Masking(workspace.secrets)
    if door.editor:
        extensions.append(SaveBeforeCommands(workspace, settings.save_before_commands))
    if door.has_diagnostics:
        tools.append(Diagnostics(workspace, door))
        extensions.append(NewProblems(workspace, door))
    extensions += ModelRetry(), ToolRetry(), Truncation(workspace.outputs), RepetitionGuard(), UsageMeter()
    for tool in tools:
        if not kit.offers(tool.spec.name):
            tool.spec = replace(tool.spec, deferred=True)
    taken = {tool.spec.name for tool in tools}
    tools = await _promoted(
        tools + [t for t in kit.extras.tools if t.spec.name not in taken], settings.promote_tools, kit
    )
    offered = [tool for tool in tools if kit.offers(tool.spec.name)]
    return Agent(
        model,
        tools=tools,
        tool_sources=[kit.mcp, *kit.extras.sources],
        extensions=[*extensions, *last],
        system="\n".join(filter(None, [system_prompt(offered), kit.system()])),
        max_turns=settings.max_turns,
        max_parallel_tools=settings.max_parallel_tools,
    )


async def _promoted(tools: list[Tool], names: Sequence[str], kit: Kit) -> list[Tool]:
    by_name = {tool.spec.name: tool for tool in tools}
    for name in names:
        if name in by_name:
            by_name[name].spec = replace(by_name[name].spec, deferred=False)
        elif tool := await kit.mcp.promoted(name):
            by_name[name] = tool
        elif "__" in name:  # a server that is down must not stop the run
            kit.warn(f"promote_tools: {name} is on no MCP server, or its name is not one that models take.")
        elif name not in (Diagnostics.name, Bun.name):  # which are not always there
            raise ConfigError(f"promote_tools: there is no tool named {name!r}.")
    return list(by_name.values())
