"""The `glob` tool finds files by name."""

import os
import re
from typing import ClassVar

from pydantic import Field

from harness.kernel import ToolContext, ToolResult
from harness.tools.base import Arguments, WorkspaceTool
from harness.workspace.files import paths
from harness.workspace.search.globs import Glob, split_folder
from harness.workspace.search.search import MAX_FOUND

MAX_SHOWN = 300


class GlobArguments(Arguments):
    pattern: str = Field(min_length=1, max_length=1000)
    path: str = ""


class GlobFiles(WorkspaceTool[GlobArguments]):
    name = "glob"
    verb = "List"
    kind = "search"
    description = "List files by name, like *.py (any depth) or src/**/*.ts. Skips ignored files."
    arguments = GlobArguments
    other_names: ClassVar = {
        "pattern": "glob glob_pattern file_pattern query name",
        "path": "directory dir dir_path folder target_directory cwd",
        "": "limit",
    }
    unlisted = ("path",)
    read_only = True

    def path_read(self, arguments: GlobArguments) -> str:
        return os.path.normpath(os.path.join(arguments.path, split_folder(arguments.pattern)[0]))

    async def execute(self, arguments: GlobArguments, context: ToolContext) -> ToolResult:
        folder, pattern, search = self.path_read(arguments), split_folder(arguments.pattern)[1], self.workspace.search
        glob, targets = Glob(pattern), self.workspace.places(folder if folder != "." or "/" in pattern else "")
        named = [path for each in targets if os.path.isfile(path := os.path.normpath(os.path.join(each, pattern)))]
        listed = [path for each in targets for path in await search.files(each, glob, shallowest=MAX_SHOWN)]
        found = list(dict.fromkeys([*named, *listed]))  # a file that is named outright counts even if it is ignored
        rows = [paths.listed(self.files.label(path)) for path in found[:MAX_SHOWN]]
        if len(found) > MAX_SHOWN:
            count = f"at least {len(found):,}" if len(found) >= MAX_FOUND else f"{len(found):,}"
            rows.append(f"[The {MAX_SHOWN} shallowest of {count} files. Narrow the pattern.]")
        if (
            not found
            and pattern != "./"
            and os.path.isdir(os.path.join(self.workspace.root, arguments.path, arguments.pattern))
        ):
            rows.append(f"No files match. That is a folder: {arguments.pattern}/** lists its files.")
        elif not found and re.fullmatch(r"(\*\*/)?[^*?\[{/]+", arguments.pattern):
            rows.append("No files match. An ignored file is found only by its whole path.")
        text = "\n".join(rows) or "No files match."
        return ToolResult(self.workspace.outputs.cap(context.session_id, context.call_id, text))
