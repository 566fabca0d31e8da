"""This module keeps keys, and the diffs of secret files, out of the transcript and the events."""

import os
import re
from dataclasses import replace

from harness.kernel import Call, Extension, ToolContext, ToolResult
from harness.workspace import Workspace, guard
from harness.workspace.files.checkouts import top_of

_FILE_DIFF = re.compile(
    r'^(diff --git "?\w/(.{1,1000}?)"? "?\w/(.+?)"?\n(?:(?!diff )[a-z+-].*\n)*)(?:@@ .*\n?(?:[ +\\-].*\n?)*)+',
    re.MULTILINE,
)
"""This matches one file's part of what git prints for a diff. Its groups are the heading and the file's two names."""


class Masking(Extension):
    """This extension masks the secrets in each tool result. The output of commands is masked earlier, where it is read
    from the process.

    Commands such as `git show` run unasked, and would print a secret file that is under version control. So the lines
    of such a file's diff are taken out.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        mask = self._workspace.secrets.mask
        if result.display:
            display = {name: mask(value) if isinstance(value, str) else value for name, value in result.display.items()}
            result = replace(result, display=display)
        text = mask(result.text)
        if call.name != "read_file":
            text = _FILE_DIFF.sub(self._unless_secret, text)
        if text == result.text:
            return result
        return replace(result, text=text, receipts=tuple(map(guard.in_part, result.receipts)))

    def _unless_secret(self, diff: re.Match[str]) -> str:
        root = self._workspace.root
        top = top_of(root, self._workspace.environment.real_home) or root
        if any(self._workspace.conceals(os.path.normpath(os.path.join(top, name))) for name in diff.group(2, 3)):
            return f"{diff[1]}[The lines are hidden, since the file is secret or denied.]\n"
        return diff[0]
