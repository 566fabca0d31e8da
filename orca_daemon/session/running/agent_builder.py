"""This module builds a session's agent: it chooses the tools, and puts the extensions in their order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from harness.context import ContextBudget
from harness.context.prompt import system_prompt
from harness.extensions import (
    EventStream,
    ModelRetry,
    RepetitionGuard,
    ToolPolicy,
    ToolRetry,
    Truncation,
    UnfinishedAnswers,
    UsageMeter,
)
from harness.kernel import Agent, Event, Extension, Model, Tool, ToolContext
from harness.kernel.frozen import frozen
from harness.providers.services import writes_patches
from harness.tools import Subagent, core_tools
from harness.tools.apply_patch import ApplyPatch
from harness.tools.interpreters import Bun
from harness.tools.shell import Shell
from harness.tools.subagent import IsolatedCopy
from orca_daemon.addons.addons import Addons
from orca_daemon.addons.memory.digest import RecentNotes
from orca_daemon.addons.memory.tool import Memory
from orca_daemon.config import ConfigError
from orca_daemon.config.schema import Settings
from orca_daemon.policy.in_place import RememberSelection
from orca_daemon.policy.shell import looking
from orca_daemon.session.checkout.session_checkout import SessionCheckout
from orca_daemon.session.events import Events
from orca_daemon.session.extensions.briefing import Briefing
from orca_daemon.session.extensions.confine_commands import ConfineCommands
from orca_daemon.session.extensions.masking import Masking
from orca_daemon.session.extensions.pacing import Pacing
from orca_daemon.session.extensions.project_check import ProjectCheck
from orca_daemon.session.extensions.record_commands import FinishRecording
from orca_daemon.session.extensions.rejections import Rejections
from orca_daemon.session.extensions.save_before_commands import SaveBeforeCommands
from orca_daemon.session.extensions.steering import Steering
from orca_daemon.session.isolated.subagent import IsolatedSubagent
from orca_daemon.session.review.comment_tool import LeaveComment
from orca_daemon.session.review.comments import Comments
from orca_daemon.session.settings import SessionSettings
from orca_daemon.session.subagents import Subagents
from orca_daemon.session.tools.ask_user import AskUser
from orca_daemon.session.tools.built_in import LANGUAGE_TOOLS
from orca_daemon.session.tools.other_names import OtherToolNames
from orca_daemon.session.tools.todo import Todo, TodoChanges
from orca_daemon.storage.recorder import TranscriptRecorder
from orca_daemon.storage.sweeping import Sweeper


@frozen
class AgentBuilder:
    """A builder holds the parts that last as long as the session, and builds a new agent from them for each
    prompt.
    """

    session_id: str
    is_paced: bool
    """This is true if the daemon has other things to answer during a run, such as keystrokes."""
    checkout: SessionCheckout
    settings: SessionSettings
    events: Events
    recorder: TranscriptRecorder
    steering: Steering
    todo_changes: TodoChanges
    budget: ContextBudget
    comments: Comments | None
    """This is None for an isolated subagent, whose files will not last."""
    subagents: Subagents

    async def build(self, forward: Callable[[Event], object], *own: Extension | None) -> Agent:
        """Builds an agent from the config as it is now. `forward` gets the agent's events, and `own` are extensions for
        this run alone. Raises `RunError`.
        """
        self.checkout.project.files.require_root()
        settings = await self.settings.for_run()
        self.budget.window_tokens, self.budget.working_set_tokens = settings.context_window, settings.working_set
        self.checkout.sandboxing.begin_run()
        await self._refresh_addons()
        model = await self.settings.model(settings)
        language_tools, new_problems = self.checkout.language.parts(self.settings.config)
        tools = await self._tools(settings, language_tools, forward)
        offered = [tool for tool in tools if self.checkout.addons.offers(tool.spec.name)]
        return Agent(
            model,
            tools=tools,
            tool_sources=[*self.checkout.addons.sources, OtherToolNames()],
            extensions=filter(None, self._extensions(settings, forward, new_problems, own)),
            system="\n".join(filter(None, [system_prompt(offered), self.checkout.addons.system()])),
            max_turns=settings.max_turns,
            max_parallel_tools=settings.max_parallel_tools,
        )

    async def fresh_addons(self) -> Addons:
        """Reloads the config, and returns the add-ons, refreshed to match it. Raises `RunError`."""
        self.settings.reload()
        await self._refresh_addons()
        return self.checkout.addons

    async def _refresh_addons(self) -> None:
        await self.checkout.addons.refresh(self.settings.config)
        self.checkout.programs.update_servers(self.settings.config, self.events.warn_once)

    def _extensions(
        self,
        settings: Settings,
        forward: Callable[[Event], object],
        new_problems: Extension | None,
        own: Sequence[Extension | None],
    ) -> list[Extension | None]:
        workspace, services = self.checkout.workspace, self.checkout.services
        sandboxing, is_copy = self.checkout.sandboxing, self.checkout.project.copy is not None
        is_attended = self.checkout.sender.now.client.is_attended
        guards, reactions = self.checkout.hooks.extensions(settings.hooks) if settings.hooks else (None, None)
        return [
            self.recorder,  # a message is stored before anybody hears of it
            EventStream(forward),
            Pacing() if self.is_paced else None,  # before the policy, whose work it spreads out too
            ProjectCheck(workspace.files),
            UnfinishedAnswers(),  # before all that takes an answer for the end of the run
            *own,
            guards,  # before the policy, so that nobody is asked about what a hook refuses
            ToolPolicy(self.checkout.policy.objection),  # before all that acts on a call, which it may deny
            Briefing(self.checkout.permissions, workspace, sandboxing, is_copy=is_copy, is_attended=is_attended),
            FinishRecording(self.checkout.record_commands),  # before all that may run after a call, and take time
            self.todo_changes,
            RememberSelection(workspace),  # before the model is told of what has been typed since
            Rejections(workspace, self.checkout.writer.journal, self.checkout.external.told),
            self.checkout.external,  # after the rejections, so that it tells only of the rest
            self.checkout.addons.mcp,
            *self.checkout.addons.extensions,  # before the masking, which then covers what they add
            RecentNotes(workspace, services.launch, self.checkout.project.home, self.events.warn_once),
            reactions,
            Masking(workspace),  # before the truncation, which stores what it cuts
            SaveBeforeCommands(workspace, settings.save_before_commands, self.events.emit)
            if workspace.files.editor
            else None,
            self.checkout.record_commands,  # after the save, so that the save is not recorded as the command's change
            ConfineCommands(sandboxing, workspace, self.events.emit, is_attended),  # once recording has begun
            new_problems,
            ModelRetry(),
            ToolRetry(),
            Truncation(workspace.outputs),
            RepetitionGuard(),
            UsageMeter(),
            self.recorder.starts,  # after all that can refuse a call, so that it notes only calls that run
            Sweeper(self.session_id, services.store, services.environment.clock),
            self.budget,  # after all that adds to a request, so that it measures the whole
            self.steering,  # nothing is awaited between its last look at the queue and the end of the run
        ]

    async def _tools(
        self, settings: Settings, language_tools: Sequence[Tool], forward: Callable[[Event], object]
    ) -> list[Tool]:
        subagent = Subagent(
            cheap_model=self._cheap_model if settings.cheap_model else None,
            max_width=settings.max_subagents,
            max_total_turns=settings.max_subagent_turns,
            roles={name: each.role for name, each in self.checkout.addons.agents.found.items()},
            isolate=partial(self._isolate, forward),
            stoppers=self.subagents.stoppers,
        )
        shell = Shell(self.checkout.workspace, None if settings.parallel_commands else looking.changes_nothing)
        tools = [
            *core_tools(self.checkout.workspace, subagent=subagent, shell=shell),
            Memory(self.checkout.workspace, self.checkout.services.launch, self.checkout.project.home),
        ]
        tools += Todo(self.checkout.workspace.secrets), AskUser(self.checkout.ask, self.checkout.workspace.secrets)
        tools += language_tools
        if self.comments:
            tools.append(LeaveComment(self.checkout.workspace, self.comments))
        for tool in tools:
            if not self.checkout.addons.offers(tool.spec.name):
                tool.spec = replace(tool.spec, deferred=True)
            elif isinstance(tool, ApplyPatch) and writes_patches(self.settings.model_name or ""):
                tool.spec = replace(tool.spec, deferred=False)
        return await self._promoted(tools + self.checkout.addons.tools, settings.promote_tools)

    async def _promoted(self, tools: list[Tool], names: Sequence[str]) -> list[Tool]:
        by_name = {tool.spec.name: tool for tool in tools}
        for name in names:
            if name in by_name:
                by_name[name].spec = replace(by_name[name].spec, deferred=False)
            elif tool := await self.checkout.addons.mcp.promoted(name):
                by_name[name] = tool
            elif "__" in name:  # a server that is down must not stop the run
                self.events.warn_once(
                    f"promote_tools: {name} is on no MCP server, or its name is not one that models take."
                )
            elif all(name != tool.name for tool in (*LANGUAGE_TOOLS, Bun)):  # these tools are not always available
                raise ConfigError(f"promote_tools: there is no tool named {name!r}.")
        return list(by_name.values())

    async def _isolate(self, forward: Callable[[Event], object], context: ToolContext) -> IsolatedCopy:
        return await IsolatedSubagent.start(
            self.checkout, lambda copy: replace(self, checkout=copy, comments=None).build(forward), context
        )

    async def _cheap_model(self) -> Model:
        model, self.budget.subagent_window_tokens = await self.settings.cheap_model()
        return model
