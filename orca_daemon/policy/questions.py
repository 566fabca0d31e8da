"""This module turns a tool call into a question for the user."""

import json
from collections.abc import Sequence

from harness.kernel import Json, ToolContext, ToolError
from harness.tools.base import ProposedChange, WritingTool
from harness.tools.write_file import WriteFile
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.text import diff
from harness.workspace.text.strings import shown
from orca_daemon.policy import sensitive_paths
from orca_daemon.policy.approval import Question
from orca_daemon.policy.requirements import CallRequirements, Requirement

_MAX_ARGUMENT_CHARS = 4000
_ONE_LINE_CHARS = 80
_MAX_CAUTIONS = 8
_MAX_PREVIEW_CHARS = 2_000_000


async def question(
    context: ToolContext, required: CallRequirements, workspace: Workspace, warning: str = ""
) -> Question:
    """Returns the question that asks the user to approve the call, with a preview of any changes.

    If a write in the workspace would fail anyway, its `ToolError` is raised here, to spare the user a question.
    """
    call, open_needs, command = context.call, required.needs, required.command
    changes = await _changes(context, open_needs)
    grants = [need.grant for need in open_needs]
    lasting = ", ".join(map(str, dict.fromkeys(grants))) if all(grants) else None
    if lasting and command and len(command) > _ONE_LINE_CHARS:
        lasting = lasting.replace(f"exactly `{command}`", "exactly this command")
    title = required.title or _title(context, open_needs, changes, workspace)
    cautions = dict.fromkeys(
        filter(None, (warning, *(_caution(need, workspace, bool(command)) for need in open_needs)))
    )
    if len(cautions) > _MAX_CAUTIONS:
        cautions = dict.fromkeys([*[*cautions][:_MAX_CAUTIONS], f"and {len(cautions) - _MAX_CAUTIONS:,} more"])
    return Question(
        context.session_id,
        call,
        title + (f" ({'; '.join(cautions)})" if cautions else ""),
        tuple(_fitted(change, workspace) for change in changes),
        lasting,
        command,
        workspace.root if command else None,
    )


async def _changes(context: ToolContext, needs: Sequence[Requirement]) -> list[ProposedChange]:
    if not isinstance(tool := context.tool, WritingTool):
        return []
    try:
        return await tool.preview(tool.parse(context.call.arguments), context)
    except ToolError:
        if all(need.passes == "edit" for need in needs):
            raise
        return []  # the error could tell the model about a place where it may not look


def _title(
    context: ToolContext, needs: Sequence[Requirement], changes: Sequence[ProposedChange], workspace: Workspace
) -> str:
    assert context.tool
    call, spec, label = context.call, context.tool.spec, workspace.files.label
    if spec.kind == "move" and needs[0].kind != "tool":
        source, target = (label(workspace.resolve(call.arguments[name], follow=False)) for name in ("path", "to"))
        return f"Move {source} to {target}"
    if needs[0].kind == "tool":
        return f"Call {call.name} with{_listed(call.arguments)}"
    verb = spec.verb if spec.kind != "other" else "Read"
    if isinstance(context.tool, WriteFile) and changes:
        verb = "Replace" if changes[0].old else "Create"
    named = tool.targets(tool.parse(call.arguments)) if isinstance(tool := context.tool, WritingTool) else []
    return f"{verb} {paths.named(workspace.root, named, 20) or label(needs[0].subject)}"


def _listed(arguments: Json) -> str:
    """Returns a call's arguments: on the same line if they are few, and otherwise each on lines of its own, the
    shortest first.
    """
    if len(given := json.dumps(arguments, ensure_ascii=False)) <= _ONE_LINE_CHARS:
        return f" {given}"
    texts = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in arguments.values())
    rows = (f"{name}: {text}".replace("\n", "\n    ") for name, text in zip(arguments, texts, strict=True))
    given = "\n".join(sorted(rows, key=len))
    left_out = len(given) - _MAX_ARGUMENT_CHARS
    return f":\n{given[:_MAX_ARGUMENT_CHARS]}" + (f"... ({left_out:,} more characters)" if left_out > 0 else "")


def _caution(need: Requirement, workspace: Workspace, in_command: bool) -> str:
    if need.kind not in ("read", "write"):
        return "too complex to check" if need.grant is None else need.caution
    subject = f"{workspace.files.label(need.subject)} " if in_command else ""
    if need.is_special:
        return subject + ("may hold secrets" if need.kind == "read" else "can change what runs, or what is allowed")
    return (
        ""
        if sensitive_paths.is_inside(workspace.roots(), need.subject)
        else f"{subject}is outside the workspace".removeprefix("is ")
    )


def _fitted(change: ProposedChange, workspace: Workspace) -> ProposedChange:
    """Returns `change` as the user is to see it, with secrets masked.

    A very large file is cut down to the lines from the first change to the last.
    """
    old, new = change.old, change.new
    if len(old) + len(new) > _MAX_PREVIEW_CHARS and (hunks := diff.hunks(old, new)):
        start, end = old.rfind("\n", 0, hunks[0].start) + 1, old.find("\n", hunks[-1].end) + 1 or len(old)
        old, new = old[start:end], new[start : len(new) - (len(old) - end)]
    return ProposedChange(change.path, *(shown(workspace.secrets.mask(text)) for text in (old, new)))
