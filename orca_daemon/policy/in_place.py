"""This module treats the user's request to change a selection as permission to edit that selection, and nothing
else.
"""

from typing import cast

from harness.kernel import Extension, Run, ToolContext, ToolError
from harness.tools.base import WritingTool
from harness.workspace import Workspace
from harness.workspace.text import diff

EDITABLE = "editable"
"""This key of a prompt's `extra` lists the files that the prompt's run may edit without asking.

The permission applies only to ordinary files of the workspace.
"""
SELECTED = "selected"
"""This key of a prompt's `extra` limits some of the `EDITABLE` files to their selected lines.

Its value maps each such file to the numbers of the first and the last line that may be edited.
"""

_SLACK_LINES = 1  # allows a line to be added just before or after the selected lines


class RememberSelection(Extension):
    """This extension keeps the text of each file in which lines were selected.

    With that text, the selected lines can still be found after the user has typed more.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def before_turn(self, run: Run) -> None:
        if not run.parent and SELECTED not in run.state and (selected := (run.prompt.extra or {}).get(SELECTED)):
            reads = self._workspace.reads_of(run).files
            run.state[SELECTED] = {path: text for path in selected if path in reads and (text := reads[path].text)}


async def editable_by(context: ToolContext) -> list[str]:
    """Returns the files that the call may edit without asking. A file is left out if the edit goes beyond its
    selection.
    """
    root, tool = context.run.root, context.tool
    extra = root.prompt.extra or {}
    files, selected = list(extra.get(EDITABLE, ())), extra.get(SELECTED, {})
    if not (selected and isinstance(tool, WritingTool)):
        return files
    texts = cast(dict[str, str], root.state.setdefault(SELECTED, {}))
    try:
        proposals = await tool.preview(tool.parse(context.call.arguments), context)
    except ToolError:  # the call will fail, or builds on another call of its batch; asking about it shows which
        return [path for path in files if path not in selected]
    for each in (each for each in proposals if each.path in selected):
        first, last = selected[each.path]
        first, last = _followed(first, last, texts.setdefault(each.path, each.old), each.old)
        lines = [
            each.old.count("\n", 0, at) + 1 for start, end, _ in diff.hunks(each.old, each.new) for at in (start, end)
        ]
        if not all(first - _SLACK_LINES <= line <= last + _SLACK_LINES for line in lines):
            files.remove(each.path)
    return files


def _followed(first: int, last: int, old: str, new: str) -> tuple[int, int]:
    """Returns the range in `new` that matches the lines `first` to `last` of `old`, including lines added among
    them.
    """
    line, position, above, within = 1, 0, 0, 0
    for start, end, text in diff.hunks(old, new):
        line, position = line + old.count("\n", position, start), start
        growth = text.count("\n") - old.count("\n", start, end)
        if line < first:
            above += growth
        elif line <= last + _SLACK_LINES:
            within += growth
    return first + above, last + above + within
