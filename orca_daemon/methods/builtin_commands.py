"""This module defines the built-in slash commands, which all clients share."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from harness.kernel import NoticeEvent, UserMessage
from harness.kernel.frozen import frozen
from orca_daemon.addons import inventory
from orca_daemon.addons.addons import OWN_PREFIX
from orca_daemon.addons.commands import INIT
from orca_daemon.common import slash_command
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.common.slash_command import SlashCommand
from orca_daemon.host.host import Host
from orca_daemon.methods import comment_commands, copies, mcp_servers, models, processes, review
from orca_daemon.methods.table import parse
from orca_daemon.models import efforts
from orca_daemon.policy.modes import MODES
from orca_daemon.protocol import orca
from orca_daemon.session.client import Client
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.session.running import code_review
from orca_daemon.session.session import Session
from orca_daemon.storage import copies as stored_copies
from orca_daemon.storage.history import is_prompt

_CHANGE_NUMBERS = re.compile(r"(?i)(?:all|g?\d|[\s,-])*")


@frozen
class Invocation:
    host: Host
    session: Session
    argument: str
    place: orca.Choice | None = None
    """This says where a model that the command chooses runs. If it is given, the choice is also saved for new
    sessions.
    """


@frozen
class BuiltIn:
    """This describes a built-in slash command. A command without `run` changes what a client shows, so it exists only
    for a client that carries it out.
    """

    name: str
    description: str
    hint: str = ""
    run: Callable[[Invocation], Awaitable[str]] | None = None
    """This function carries the command out in the daemon, and returns a message for the user. It raises `UsageError`
    or `RunError`.
    """
    aliases: tuple[str, ...] = ()
    needs_copy: bool = False
    """This is true if the command exists only in an isolated session."""
    can_wait: bool = False
    """This is true if the command takes its turn like a prompt, and so can be queued. The others act at once."""

    def is_for(self, client: Client, argument: str) -> bool:
        """Returns whether the client, and not the daemon, carries out this use of the command. If both can carry out a
        command that takes an argument, the client gets it only without the argument, so that it can offer a list to
        pick from.
        """
        return self.name in client.commands and not (self.run and self.hint and argument)


def available(client: Client, is_isolated: bool) -> list[BuiltIn]:
    offered = (each for each in _ALL if each.run or each.name in client.commands)
    return [each for each in offered if is_isolated or not each.needs_copy]


def find(client: Client, session: Session, text: str) -> tuple[BuiltIn, str] | None:
    """Returns the built-in command that `text` starts with, in any letter case, and its argument. Returns None if there
    is no such command. `/review` with the name of a branch is `/code-review`.
    """
    name, argument = slash_command.split(text.strip()) or ("", "")
    if name.lower() == "review" and "review" in client.commands and not _CHANGE_NUMBERS.fullmatch(argument):
        name = code_review.COMMAND
    offered = available(client, session.copy_work is not None)
    return next(((each, argument) for each in offered if name.lower() in (each.name, *each.aliases)), None)


async def of_addons(session: Session, built_in: Sequence[BuiltIn]) -> list[SlashCommand]:
    """Returns the slash commands that are not built in. A command whose name a built-in command has taken is listed as
    `/project:NAME`.
    """
    taken, others = {name for each in built_in for name in (each.name, *each.aliases)}, await session.commands()
    if all(each.name != INIT.name for each in others):
        others.append(INIT)
    return [replace(each, name=OWN_PREFIX + each.name) if each.name.lower() in taken else each for each in others]


async def _mode(call: Invocation) -> str:
    if call.argument:
        if call.argument.lower() not in MODES:
            raise UsageError(f"The modes are {', '.join(MODES)}.")
        await call.session.configure({"mode": call.argument.lower()})
    mode = call.session.settings.peek().mode
    return f"The mode is {mode}. {MODES[mode]}."


async def _effort(call: Invocation) -> str:
    if call.argument:
        await call.session.configure(efforts.as_change(call.argument))
    if effort := call.session.settings.peek().reasoning_effort:
        return f"The reasoning effort is {effort}."
    return "The reasoning effort is what is usual for the model."


async def _approve(call: Invocation) -> str:
    if not (mode := call.session.plan_mode()):
        raise UsageError("No plan waits to be approved. In the mode plan, ask for one.")
    if call.argument.lower() == "plan":
        raise UsageError("Name the mode to carry it out in, or none.")
    await _mode(replace(call, argument=call.argument or mode))
    await call.session.runs.send(Prompt(slash_command.CARRY_OUT), call.host.sender, may_steer=False)
    return ""


async def _retry(call: Invocation) -> str:
    if call.session.is_running or not call.session.transcript.messages:
        raise UsageError("There is nothing to try again.")
    from_user = (each for each in reversed(call.session.transcript.messages) if isinstance(each, UserMessage))
    last = next((each.text for each in from_user if is_prompt(each)), "")
    text = slash_command.GO_ON if code_review.base_in(last) is None else last  # reviewers are not in the conversation
    await call.session.runs.send(Prompt(text), call.host.sender, may_steer=False)
    return ""


async def _earlier(call: Invocation) -> str:
    call.session.replayed_records *= 4
    call.host.client.rebuilt(call.session.id)
    return ""


async def _code_review(call: Invocation) -> str:
    prompt = Prompt(f"/{code_review.COMMAND} {call.argument}".strip())
    outcome, _ = await call.session.runs.send(prompt, call.host.sender, may_steer=False)
    if outcome == "unsent":
        raise UsageError("Nothing was reviewed.")
    return ""


async def _comment(call: Invocation) -> str:
    return await comment_commands.add(call.host, call.session, call.argument)


async def _comments(call: Invocation) -> str:
    return await comment_commands.act(call.host, call.session, call.argument)


async def _commit_message(call: Invocation) -> str:
    call.session.events.emit(NoticeEvent("info", "Drafting a commit message...", code="passing"))
    drafted = await review.draft_commit_message(call.host, orca.SessionRef(session_id=call.session.id))
    return visible(f"{drafted.about}\n\n{drafted.message}")


async def _cost(call: Invocation) -> str:
    used, context = call.session.events.usage, call.session.events.context
    share = used.cached_tokens / max(used.input_tokens, 1)
    tokens = f"{used.input_tokens:,} tokens in, {share:.0%} of them from the cache, and {used.output_tokens:,} out"
    price = f"That is ${used.cost:.4f}." if used.cost else "Its price is not known."
    rows = [
        f"This chat has used {tokens}. {price}"
        if used.input_tokens
        else "This chat has used no tokens that its server has reported."
    ]
    if context:
        contents = f": {context['contentsText']}" if "contentsText" in context else ""
        rows.append(f"The context has {context['usedTokens']:,} of {context['windowTokens']:,} tokens{contents}.")
        rows.append(f"Past {call.session.settings.peek().working_set:,}, it is trimmed when that pays (working_set).")
    return "\n".join(rows)


async def _model(call: Invocation) -> str:
    name, remark = call.argument, ""
    if len(name.split()) > 1:
        raise UsageError("/model takes one name. Send the prompt apart.")
    if name and call.place:
        choice = orca.ConfigParams(model=name, session_id=call.session.id, **call.place.model_dump())
        saved = await models.set_config(call.host, choice)
        if saved.overridden:
            remark += " In new chats, a flag, a variable or the workspace comes first."
        if saved.key_note:
            remark += f" {saved.key_note}"
    elif name:
        await call.session.configure({"model": name})
    await call.session.settings.look_up_model()
    return f"The model is {call.session.settings.model_name or 'not set'}.{remark}"


async def _compact(call: Invocation) -> str:
    if call.session.is_running:
        raise UsageError("A run is under way. Send /compact when it has ended.")
    await call.session.compact(call.argument)
    return ""  # the compaction reports itself


async def _rename(call: Invocation) -> str:
    if not call.argument:
        raise UsageError("Type /rename and the title.")
    call.host.rename(call.session.id, call.argument)
    return "Renamed."


async def _mcp(call: Invocation) -> str:
    if call.argument:
        action, _, name = call.argument.partition(" ")
        if action.lower() not in ("restart", "login", "off", "on"):
            raise UsageError("Type /mcp, or /mcp restart, login, off or on, and a server's name.")
        params = {"sessionId": call.session.id, "action": action.lower(), "name": name.strip()}
        if url := (await mcp_servers.control(call.host, parse(orca.McpControlParams, params))).url:
            return f"To log in, open this in a browser on this machine: {url}"
    await call.session.commands()  # which starts the servers that are new in the config
    programs = call.session.checkout.programs
    rows = [
        f"{each.name}: {each.state.replace('_', ' ')}, {each.catalogue.tool_count if each.catalogue else 0} tools. "
        f"{each.error}".strip()
        + (f". Type /mcp login {each.name}" if each.state == "needs_login" else "")
        for each in programs.mcp.servers()
    ]
    rows += (f"{name}: off." for name in programs.mcp_off)
    if why_ignored := call.session.settings.config.why_ignored:
        rows.append(f"{why_ignored} /trust shows them.")
    return "\n".join(rows) or "No MCP server is configured."


async def _context(call: Invocation) -> str:
    await call.session.commands()
    addons, config = call.session.checkout.addons, call.session.settings.config
    rows = [f"{each.kind}: {each}" for each in await inventory.loaded(addons, config)]
    unused = [f"{what}: {why}" for what, why in inventory.unused(addons, config).items()]
    rows = ["Loaded:", *(f"- {each}" for each in rows)] if rows else ["No instructions are loaded. /init drafts some."]
    if unused:
        rows += ["Found, and not used:", *(f"- {each}" for each in unused)]
    return visible("\n".join(rows))


async def _apply(call: Invocation) -> str:
    how, _, name = call.argument.partition(" ")
    if (how := how.lower()) not in ("", "redo", "mine", "theirs") or (name and how == "redo"):
        raise UsageError("Type /apply, /apply redo, or /apply mine or /apply theirs with a file or without.")
    named = (
        [call.host.client.uri(os.path.realpath(os.path.join(call.session.project.root, name.strip())))] if name else []
    )
    params = {"redo": how == "redo", "overlaps": how if how in ("mine", "theirs") else None, "uris": named}
    await copies.apply(call.host, parse(orca.ApplyParams, {"sessionId": call.session.id, **params}))
    return ""  # the apply sends its own notice


async def _open(call: Invocation) -> str:
    opened = await processes.open_servers(call.host, orca.SessionRef(session_id=call.session.id))
    return f"Open this in your browser: {', '.join(opened.urls)}"


async def _diff(call: Invocation) -> str:
    found = await copies.diff(call.host, orca.SessionRef(session_id=call.session.id))
    return found.diff or (
        "The project has all of the copy's work." if call.session.copy_work else "Nothing is changed."
    )


async def _branch(call: Invocation) -> str:
    if not call.argument:
        raise UsageError("Type /branch and a name for the new branch.")
    params = parse(orca.BranchParams, {"sessionId": call.session.id, "name": call.argument})
    return (await copies.branch(call.host, params)).summary


async def _discard(call: Invocation) -> str:
    work = call.session.copy_work
    if work and call.argument != "force" and (await work.proposals() or await work.isolation.has_commits()):
        raise UsageError("The copy has work that the project does not have. /diff shows it; /discard force drops it.")
    await call.host.discard(call.session.id)
    return ""


async def _subagents(call: Invocation) -> str:
    subagents = call.session.subagents
    match call.argument.lower().split():
        case []:
            return "\n".join(f"- {name}" for name in subagents.names.values()) or "No subagent is at work."
        case ["stop", *words] if words:
            _stop_subagent(call, " ".join(words))
            return ""  # its call reports that
        case ["discard", copy_id]:
            return await _discard_copy(call, copy_id)
    raise UsageError("Type /subagents, or /subagents stop and the start of a name.")


def _stop_subagent(call: Invocation, wanted: str) -> None:
    """Stops the subagent whose name starts with `wanted`."""
    names = call.session.subagents.names
    found = [id for id, name in names.items() if name.lower() == wanted]
    found = found or [id for id, name in names.items() if name.lower().startswith(wanted)]
    if len(found) != 1:
        raise UsageError(f"{'More than one' if found else 'No'} subagent at work has such a name.")
    call.session.subagents.stop(found[0])


async def _discard_copy(call: Invocation, copy_id: str) -> str:
    if not copy_id.isalnum() or call.host.store.log_path(copy_id).exists():
        raise UsageError("That is no subagent's copy.")
    was_there = await asyncio.to_thread(stored_copies.remove, copy_id, call.host.services.launch, discard=True)
    return "The copy and its work are gone." if was_there else "That copy is gone already."


async def _help(call: Invocation) -> str:
    own = available(call.host.client, call.session.copy_work is not None)
    rows = [(each.name, each.hint, each.description) for each in own]
    rows += [(each.name, each.hint, each.description[:100]) for each in await of_addons(call.session, own)]
    return "\n".join(f"{f'/{name} {hint}'.strip()}: {description}" for name, hint, description in rows)


_ALL = (
    BuiltIn("mode", "Choose what asks first", "MODE", _mode),
    BuiltIn("model", "Choose the model", "NAME", _model),
    BuiltIn("effort", "Choose how hard the model thinks", "[LEVEL]", _effort),
    BuiltIn("approve", "Leave plan mode, and carry out the plan", "[MODE]", _approve),
    BuiltIn("retry", "Go on after an error or a stop", run=_retry),
    BuiltIn("cost", "Show what this chat has cost, and what fills its context", run=_cost),
    BuiltIn("provider", "Choose where the model runs"),
    BuiltIn("new", "Start a new chat", "[PROMPT]", aliases=("clear",)),
    BuiltIn("isolated", "Start a chat that works in its own copy of the project", "[PROMPT]", aliases=("worktree",)),
    BuiltIn("apply", "Bring this chat's work into the project", "[mine|theirs [FILE]|redo]", _apply, needs_copy=True),
    BuiltIn("diff", "Show all unreviewed changes; in a copy, what /apply would bring", run=_diff),
    BuiltIn("branch", "Keep this chat's work as a new branch", "NAME", _branch, needs_copy=True),
    BuiltIn("discard", "Throw this chat's copy away, with its work", "[force]", _discard, needs_copy=True),
    BuiltIn("sessions", "Go on with an earlier chat", aliases=("history", "resume")),
    BuiltIn("rewind", "Go back to before a prompt"),
    BuiltIn("fork", "Go on in a copy of this chat"),
    BuiltIn("rename", "Give this chat a title", "TITLE", _rename),
    BuiltIn("export", "Show this chat as Markdown"),
    BuiltIn("earlier", "Show the steps of more of a long chat's earlier runs", run=_earlier),
    BuiltIn("compact", "Summarise the conversation, to free the context", "WHAT TO KEEP", _compact),
    BuiltIn("review", "Show the changes to files"),
    BuiltIn(
        code_review.COMMAND,
        "Have your branch, or the uncommitted work, reviewed",
        "[BASE]",
        _code_review,
        can_wait=True,
    ),
    BuiltIn("comment", "Comment on lines, to send with your other comments", "FILE:LINE TEXT", _comment),
    BuiltIn(
        "comments", "List the comments and findings, or act on them", "[send|fix N|dismiss N|edit N TEXT]", _comments
    ),
    BuiltIn("commit-message", "Draft a commit message for what you have kept", run=_commit_message),
    BuiltIn("keep", "Take changes off the list to review"),
    BuiltIn("undo", "Undo the agent's changes; your own stay"),
    BuiltIn("redo", "Reverse the last undo or rewind of files"),
    BuiltIn("undone", "List what undos have replaced, and bring a file back"),
    BuiltIn("output", "Show all that a call put out"),
    BuiltIn("processes", "Show the live output of a background process", aliases=("ps",)),
    BuiltIn("open", "Open the agent's dev server in your browser", run=_open),
    BuiltIn("stop", "Stop a background process"),
    BuiltIn("subagents", "List the subagents at work, or stop one", "[stop NAME]", _subagents),
    BuiltIn("mcp", "Show the MCP servers; log in to one, restart it, or turn it off", "[ACTION NAME]", _mcp),
    BuiltIn("context", "Show which instructions, skills and hooks are loaded, and which are not", run=_context),
    BuiltIn("trust", "Apply this folder's own settings"),
    BuiltIn("help", "List the commands", run=_help),
    BuiltIn("quit", "Leave", aliases=("exit",)),
)
