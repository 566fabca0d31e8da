"""This module runs the commands of the config's `[[hooks]]` at their points in a run."""

import asyncio
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.kernel import (
    AssistantMessage,
    Call,
    Extension,
    NoticeEvent,
    Run,
    RunError,
    Text,
    ToolContext,
    ToolResult,
    UserMessage,
)
from harness.kernel.messages import Denial
from harness.workspace.changes.records import Author
from harness.workspace.files import paths
from harness.workspace.search.globs import Glob
from orca_daemon.addons.tool_lists import ToolList
from orca_daemon.common.notices import notice
from orca_daemon.common.showing import visible
from orca_daemon.config import Config
from orca_daemon.config.schema import Hook, HookPoint
from orca_daemon.session.checkout import claude_hooks
from orca_daemon.session.checkout.configured_command import REFUSES, CommandResult, CommandRunner, ConfiguredCommand
from orca_daemon.session.events import Events
from orca_daemon.session.extensions.save_before_commands import save_edits

MAX_EXTRA_TURNS = 5
MAX_EDITED_FILES = 50

_SECONDS: dict[HookPoint, float] = {"before_end": 600, "notify": 10}
_USUAL_SECONDS = 60


class Hooks:
    """This class runs the hooks of one checkout, as the config names them at each moment. Hooks run one at a time,
    except for `notify` hooks.
    """

    def __init__(self, session_id: str, runner: CommandRunner, config: Callable[[], Config], events: Events) -> None:
        self.session_id = session_id
        self.workspace = runner.workspace
        self.config = config
        self._runner = runner
        self._events = events
        self._turn = asyncio.Lock()
        self._notifying: set[asyncio.Task[None]] = set()

    def extensions(self, hooks: Sequence[Hook]) -> tuple[Extension | None, Extension]:
        """Returns two extensions. The first runs the `before_tool` hooks, and is None if there are none. The second
        runs the hooks that follow a call, a turn or a run.
        """
        return _Guards(self) if any(each.on == "before_tool" for each in hooks) else None, _Reactions(self)

    def at(self, point: HookPoint, tool: str = "") -> list[Hook]:
        hooks = (each for each in self.config().settings.hooks if each.on == point)
        return [each for each in hooks if not tool or _may_be_for(each, tool)]

    async def run(self, hook: Hook, author: Author, facts: Mapping[str, object]) -> CommandResult:
        async with self._turn:
            return await self._run(hook, author, facts)

    async def admitted(self, prompt: UserMessage) -> UserMessage:
        """Runs the `prompt` hooks, and returns the prompt with their output appended. Raises `RunError` if a hook
        refuses the prompt or fails.
        """
        for hook in self.at("prompt"):
            done = await self.run(hook, Author(prompt.prompt_id), {"prompt": prompt.text})
            if done.ending:
                raise RunError(visible(f"The prompt was not sent. {_denial(hook, done).for_user}"), code="hook")
            if done.output:
                prompt = replace(prompt, parts=(*prompt.parts, Text(f"[From the user's hook:]\n{done.output}")))
        return prompt

    def notify(self, message: str) -> None:
        async def run() -> None:
            for hook in self.at("notify"):
                self.report(hook, await self._run(hook, Author(), {"message": message}))

        if self.at("notify"):
            self._notifying.add(task := asyncio.create_task(run()))
            task.add_done_callback(self._notifying.discard)

    def report(self, hook: Hook, done: CommandResult) -> None:
        """Warns the user if the hook has failed."""
        if done.ending:
            self._events.warn_once(
                visible(f"The hook `{_title(hook)}` failed. {done.ending} {done.output[-500:]}".strip())
            )

    def say(self, message: str) -> None:
        self._events.emit(NoticeEvent("warning", visible(message)))

    async def close(self) -> None:
        await asyncio.gather(*self._notifying, return_exceptions=True)

    async def _run(self, hook: Hook, author: Author, facts: Mapping[str, object]) -> CommandResult:
        root = self.workspace.root
        if hook.dialect == "orca":
            event: Mapping[str, object] = {"event": hook.on, "sessionId": self.session_id, "cwd": root, **facts}
            return await self._run_once(hook, author, facts, event)
        done = CommandResult(0, "")
        for event in claude_hooks.events(hook, facts, self.session_id, root):
            done = claude_hooks.verdict(hook, await self._run_once(hook, author, facts, event))
            if done.code == REFUSES:
                break
            if done.ending:  # in that dialect, a hook that merely fails stops nothing
                self.report(hook, done)
                done = CommandResult(0, "")
        return done

    async def _run_once(
        self, hook: Hook, author: Author, facts: Mapping[str, object], event: Mapping[str, object]
    ) -> CommandResult:
        given = self.workspace.secrets.mask(json.dumps(event, ensure_ascii=False)).encode("utf-8", "replace")
        variables = {f"ORCA_{name.upper()}": str(facts[name]) for name in ("file", "tool", "message") if name in facts}
        variables |= hook.env | ({"CLAUDE_PROJECT_DIR": self.workspace.root} if hook.dialect == "claude" else {})
        seconds = hook.timeout or _SECONDS.get(hook.on, _USUAL_SECONDS)
        own_files = (str(facts["file"]),) if "file" in facts else ()
        command = ConfiguredCommand(
            hook.command, seconds, "confined" if hook.sandbox else "full", given + b"\n", variables, own_files
        )
        return await self._runner.run(command, author._replace(title=f"hook: {_title(hook)}"))


class _Guards(Extension):
    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks

    async def before_tool(self, call: Call, context: ToolContext) -> ToolResult | None:
        for hook in self._hooks.at("before_tool", call.name):
            done = await self._hooks.run(hook, Author.of(context), {"tool": call.name, "arguments": call.arguments})
            if done.ending:
                if done.code != REFUSES:
                    self._hooks.report(hook, done)
                return ToolResult.denied(_denial(hook, done))
        return None


@dataclass(slots=True)
class _Progress:
    calls: set[str] = field(default_factory=set)
    """These are the ids of the calls in the current turn."""
    extra_turns: int = 0


class _Reactions(Extension):
    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        self._workspace = hooks.workspace

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        self._progress(context.run).calls.add(call.id)
        for hook in self._hooks.at("after_tool", call.name):
            await self._save()
            facts = {"tool": call.name, "arguments": call.arguments, "output": result.text, "isError": result.is_error}
            if said := self._complaint(hook, await self._hooks.run(hook, Author.of(context), facts)):
                result = replace(result, text=f"{result.text}\n{said}")
        return result

    async def after_turn(self, run: Run) -> None:
        progress, last = self._progress(run), run.transcript.messages[-1]
        calls, progress.calls = progress.calls, set()
        if calls and (hooks := self._hooks.at("after_edit")):
            if said := await self._after_edits(hooks, calls):
                run.append(notice("\n".join(said), self._workspace.secrets))
        elif isinstance(last, AssistantMessage) and not run.parent and self._hooks.config().settings.mode != "plan":
            await self._before_end(run, progress, last.text)

    async def _after_edits(self, hooks: Sequence[Hook], calls: set[str]) -> list[str]:
        """Runs the `after_edit` hooks on the files that `calls` edited, and returns their objections. They run once for
        a whole batch, since a formatter that ran between two edits of one file would keep the second edit from
        matching.
        """
        records = [
            each for each in self._workspace.writer(self._hooks.session_id).journal.records() if not each.is_deleted
        ]
        edited = {r.path: author for r in records for author in r.authors.values() if author.call_id in calls}
        behind, said = await self._save() if edited else [], []
        for hook in hooks:
            chosen = [path for path in edited if path not in behind and self._is_chosen(hook, path)]
            if len(chosen) > MAX_EDITED_FILES:
                self._hooks.say(f"The hook `{_title(hook)}` runs for only {MAX_EDITED_FILES} of {len(chosen):,} files.")
            for path in chosen[:MAX_EDITED_FILES]:
                said.append(self._complaint(hook, await self._hooks.run(hook, edited[path], {"file": path})))
        return list(filter(None, said))

    async def _before_end(self, run: Run, progress: _Progress, answer: str) -> None:
        for hook in self._hooks.at("before_end"):
            await self._save()
            facts = {"answer": answer, "extraTurns": progress.extra_turns}
            if not (done := await self._hooks.run(hook, Author(run.prompt.prompt_id), facts)).ending:
                continue
            if progress.extra_turns == MAX_EXTRA_TURNS:
                self._hooks.say(
                    f"The run ends although `{_title(hook)}` still fails, after {MAX_EXTRA_TURNS} more tries."
                )
                return
            progress.extra_turns += 1
            self._hooks.say(f"The run goes on, since `{_title(hook)}` failed. {done.ending}")
            text = f"[You are not done: the user's check `{_title(hook)}` failed. {done.ending}]\n{done.output}"
            run.append(notice(text.strip(), self._workspace.secrets))
            return

    def _complaint(self, hook: Hook, done: CommandResult) -> str:
        """Returns the text that tells the model of an objection by a hook that cannot block a call, or "" if the hook
        does not object. Any other failure of the hook is reported to the user.
        """
        if done.code == REFUSES:
            return f"[The user's hook `{_title(hook)}` objects:]\n{done.output}".strip()
        self._hooks.report(hook, done)
        return ""

    def _is_chosen(self, hook: Hook, path: str) -> bool:
        label = paths.label(self._workspace.root, path)
        return os.path.isfile(path) and (not hook.paths or any(Glob(each).matches(label) for each in hook.paths))

    async def _save(self) -> list[str]:
        return await save_edits(self._workspace.files, self._hooks.config().settings.save_before_commands)

    def _progress(self, run: Run) -> _Progress:
        progress = run.state.setdefault(self, _Progress())
        assert isinstance(progress, _Progress)
        return progress


def _may_be_for(hook: Hook, tool: str) -> bool:
    """Returns whether a hook may apply to a call. In Claude Code's dialect, that also depends on the
    call's arguments.
    """
    return not hook.tools or hook.dialect == "claude" or ToolList.of(hook.tools, widely=True).has(tool)


def _denial(hook: Hook, done: CommandResult) -> Denial:
    if done.code == REFUSES:
        what = f"refuses it. {done.output}".strip()
    else:
        what = f"`{_title(hook)}` must agree, and it failed. {done.ending} {done.output}".strip()
    return Denial(f"the user's hook {what}", f"Your hook {what}")


def _title(hook: Hook) -> str:
    return " ".join(hook.command[:120].split())
