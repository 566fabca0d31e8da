"""Picks the implementations and builds the agent, for every front door."""

from collections.abc import Sequence
from dataclasses import replace

from harness.context import system_prompt
from harness.extensions import ModelRetry, RepetitionGuard, ToolPolicy, ToolRetry, Truncation, UsageMeter
from harness.kernel import Agent, Extension, Model, Tool
from harness.tools import core_tools
from orca_daemon.host.config import ConfigError
from orca_daemon.host.desk import Desk
from orca_daemon.host.diagnostics import Diagnostics, NewProblems
from orca_daemon.host.masking import Masking
from orca_daemon.host.saving import SaveBeforeCommands
from orca_daemon.host.settings import Settings


def build_agent(
    settings: Settings, model: Model, desk: Desk, first: Sequence[Extension], last: Sequence[Extension]
) -> Agent:
    """`first` and `last` are the session's own extensions, which go before and after all others."""
    workspace, door = desk.workspace, desk.door
    tools = core_tools(workspace)
    extensions = [*first, ToolPolicy(desk.policy.objection), desk.briefing, desk.outside, Masking(workspace.secrets)]
    if door.editor:
        extensions.append(SaveBeforeCommands(workspace, settings.save_before_commands))
    if door.has_diagnostics:
        tools.append(Diagnostics(workspace, door))
        extensions.append(NewProblems(workspace, door))
    extensions += ModelRetry(), ToolRetry(), Truncation(workspace.outputs), RepetitionGuard(), UsageMeter()
    return Agent(
        model,
        tools=_promoted(tools, settings.promote_tools),
        extensions=[*extensions, *last],
        system=system_prompt(tools),
        max_turns=settings.max_turns,
        max_parallel_tools=settings.max_parallel_tools,
    )


def _promoted(tools: list[Tool], names: Sequence[str]) -> list[Tool]:
    by_name = {tool.spec.name: tool for tool in tools}
    for name in names:
        if name in by_name:
            by_name[name].spec = replace(by_name[name].spec, deferred=False)
        elif name != Diagnostics.name:  # which only some clients have
            raise ConfigError(f"promote_tools: there is no tool named {name!r}.")
    return tools
