"""This module holds the methods that send what the user typed to a session, and that withdraw it."""

import asyncio
from dataclasses import replace

from harness.kernel import NoticeEvent, RunError, UserMessage
from orca_daemon.common import slash_command
from orca_daemon.common.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.methods import builtin_commands
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty
from orca_daemon.session.prompts.draft import drop_draft
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.session.review.comment_prompt import without_comments
from orca_daemon.session.session import Session
from orca_daemon.storage.history import as_entered
from orca_daemon.wire.events import WireEvent

_NO_ANSWER = "That was not taken as an answer, so the question is still open. The model gets your words after it."


async def send(host: Host, params: orca.SendParams) -> orca.Sent:
    """Handles whatever the user entered: a slash command, a prompt, or an answer or steering message for the run that
    is under way.
    """
    session, prompt = host.session(params.session_id), _prompt(params)
    shown = list(session.user_commands.unsent)
    if session.drafts.of(host.sender).text.strip() == params.text.strip():
        session.drafts.set(host.sender, "", [])
    try:
        policy, text = session.checkout.policy, params.text.strip()
        found = builtin_commands.find(host.client, session, text)
        is_words = text and (policy.offers_choice(text) or not (found or _is_command(text)))
        may_answer = is_words and not (params.queue or params.edit_in_place)

        async def send_attachments() -> None:
            if prompt.attachments:
                await session.runs.send(prompt, host.sender, may_steer=True)

        if may_answer and await policy.take_typed(text, params.typing_seconds, send_attachments):
            return orca.Sent(outcome="answered")
        if found and params.queue and session.is_running and not found[0].can_wait:
            raise UsageError(f"/{found[0].name} cannot be queued. Send it now, or when the run has ended.")
        if found:
            return await _carry_out(host, session, *found, params.place or orca.Choice())
        prompt = replace(prompt, attachments=[*prompt.attachments, *shown])
        outcome, entry = await session.runs.send(
            prompt, host.sender, may_steer=not (params.queue or params.edit_in_place)
        )
    except (UsageError, RunError) as error:
        return orca.Sent(outcome="unsent", message=session.workspace.secrets.mask(str(error)))
    if outcome == "steering" and session.checkout.policy.is_asking:
        session.events.emit(NoticeEvent("info", _NO_ANSWER, code="passing"))
    if outcome != "unsent":
        del session.user_commands.unsent[: len(shown)]
    return orca.Sent(outcome=outcome, prompt_id=entry.id)


async def shell(host: Host, params: orca.ShellParams) -> None:
    session = host.session(params.session_id)
    await host.services.user_path.ready()
    if session.copy_work:
        await session.copy_work.isolation.make()
    await host.session(session.id).user_commands.run(params.command)


async def detach(host: Host, params: orca.SessionRef) -> None:
    host.session(params.session_id).user_commands.unsent.clear()


async def prompt(host: Host, params: orca.PromptParams) -> WireEvent:
    return await host.session(params.session_id).prompt(_prompt(params), host.sender)


async def steer(host: Host, params: orca.SteerParams) -> None:
    await host.session(params.session_id).runs.steer(_prompt(params), host.sender)


async def withdraw(host: Host, params: orca.QueueParams) -> dict[str, object]:
    taken = (session := host.session(params.session_id)).runs.withdraw(params.prompt_ids)
    typed = {each.id: replace(each.prompt, text=without_comments(each.prompt.text)) for each in taken}
    if any(typed[each.id].text != each.prompt.text for each in taken):
        session.events.emit(NoticeEvent("info", "The comments were not sent, and wait on their lines again."))
    typed = {id: each for id, each in typed.items() if each.text or each.attachments}  # comments wait on their lines
    session.drafts.put_back(host.sender, list(typed.values()))
    return {
        "prompts": [{"promptId": id, "text": each.text, "attachments": each.attachments} for id, each in typed.items()]
    }


async def set_draft(host: Host, params: orca.DraftParams) -> None:
    attachments = params.model_dump(by_alias=True, exclude_none=True).get("attachments")
    is_cleared = not params.text and attachments == [] and params.session_id not in host.daemon.sessions
    if is_cleared and drop_draft(host.services.folders.drafts, params.session_id):
        return  # a session that closed before its first prompt is gone, but a new one would take over its draft
    async with host.looking_at(params.session_id) as session:
        session.drafts.set(host.sender, params.text, attachments)


async def resume(host: Host, params: orca.QueueParams) -> None:
    host.session(params.session_id).runs.resume(params.prompt_ids, host.sender)


async def cancel(host: Host, params: orca.SessionRef) -> None:
    if session := host.daemon.sessions.get(params.session_id):
        session.cancel()
    else:
        host.store.existing(params.session_id)


async def stop_subagent(host: Host, params: orca.CallRef) -> None:
    host.session(params.session_id).subagents.stop(params.call_id)


async def get_prompt(host: Host, params: orca.PromptRef) -> dict[str, object]:
    for each in host.session(params.session_id).transcript.messages:
        if isinstance(each, UserMessage) and each.prompt_id == params.prompt_id:
            return as_entered(each)
    raise UsageError("That prompt is no longer in this chat.")


async def list_prompts(host: Host, params: Empty) -> orca.PromptList:
    return orca.PromptList(prompts=await asyncio.to_thread(host.store.recent_prompts, host.roots()))


async def list_commands(host: Host, params: orca.SessionRef) -> orca.CommandList:
    is_isolated = bool((held := host.daemon.sessions.get(params.session_id)) and held.copy_work)
    own = builtin_commands.available(host.client, is_isolated)
    listed = [orca.SlashCommand(name=c.name, description=c.description, hint=c.hint, source="builtin") for c in own]
    async with host.looking_at(params.session_id) as session:
        for each in await builtin_commands.of_addons(session, own):
            listed.append(
                orca.SlashCommand(name=each.name, description=each.description, hint=each.hint, source=each.source)
            )
    return orca.CommandList(commands=listed)


async def _carry_out(
    host: Host, session: Session, command: builtin_commands.BuiltIn, argument: str, place: orca.Choice
) -> orca.Sent:
    if not command.run or command.is_for(host.client, argument):
        return orca.Sent(outcome="command", command=command.name, argument=argument)
    if argument and not command.hint:
        raise UsageError(f"/{command.name} takes no text, so nothing was done.")
    if said := await command.run(builtin_commands.Invocation(host, session, argument, place)):
        session.events.emit(NoticeEvent("info", said), store=False)
    return orca.Sent(outcome="done", command=command.name, argument=argument)


def _is_command(text: str) -> bool:
    typed = slash_command.split(text)
    return typed is not None and not slash_command.is_path(typed[0])


def _prompt(params: orca.SteerParams) -> Prompt:
    if not params.text.strip() and not params.attachments:
        raise UsageError("text: the prompt is empty")
    given = params.model_dump(by_alias=True, exclude_none=True)
    return Prompt(
        params.text, given["attachments"], given.get("active"), params.mentions, given.get("editInPlace", False)
    )


METHODS = {
    "orca/session/send": Method(orca.SendParams, send),
    "orca/session/prompt": Method(orca.PromptParams, prompt),
    "orca/session/shell": Method(orca.ShellParams, shell),
    "orca/session/detach": Method(orca.SessionRef, detach),
    "orca/session/steer": Method(orca.SteerParams, steer),
    "orca/session/withdraw": Method(orca.QueueParams, withdraw),
    "orca/session/draft": Method(orca.DraftParams, set_draft),
    "orca/session/resume": Method(orca.QueueParams, resume),
    "orca/session/cancel": Method(orca.SessionRef, cancel),
    "orca/subagent/stop": Method(orca.CallRef, stop_subagent),
    "orca/prompt/get": Method(orca.PromptRef, get_prompt),
    "orca/prompt/list": Method(Empty, list_prompts),
    "orca/command/list": Method(orca.SessionRef, list_commands),
}
