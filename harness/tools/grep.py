"""The `grep` tool searches the text of files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from pydantic import Field

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, WorkspaceTool
from harness.workspace.files import paths
from harness.workspace.search.globs import Glob
from harness.workspace.search.search import MAX_FOUND, Context, Match, SearchQuery

MAX_SHOWN = 200
MAX_CONTEXT = 200

_PIECE = re.compile(r"\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*+\]|\\.|\n", re.DOTALL)
_LINE_BREAKS = "\n", "\\n"
_TYPES = {
    "c": "c,h", "cpp": "cpp,cc,cxx,hpp,hh,h", "csharp": "cs", "javascript": "js,jsx,mjs,cjs", "js": "js,jsx,mjs,cjs",
    "kotlin": "kt,kts", "markdown": "md,markdown", "py": "py,pyi", "python": "py,pyi", "ruby": "rb", "rust": "rs",
    "ts": "ts,tsx,mts,cts", "typescript": "ts,tsx,mts,cts", "yaml": "yaml,yml",
}  # fmt: skip


class GrepArguments(Arguments):
    pattern: str = Field(max_length=10_000)
    path: str = Field("", description="File or folder")
    glob: str = Field("", max_length=1000, description="Like *.py")
    context: int = Field(0, ge=0, le=MAX_CONTEXT, description="Lines around a match")
    files_only: bool = False
    before: int = Field(0, ge=0, le=MAX_CONTEXT)
    after: int = Field(0, ge=0, le=MAX_CONTEXT)
    count: bool = False
    ignore_case: bool = False
    literal: bool = False
    multiline: bool = False
    limit: int = Field(0, ge=0)

    def query(self) -> SearchQuery:
        pattern = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", self.pattern) if self.literal else self.pattern
        has_break = any(each in _LINE_BREAKS for each in _PIECE.findall(pattern))
        spans_lines = has_break or self.multiline or bool(re.match(r"\(\?\w*s|.*\[\\s\\S\]", pattern))
        pattern = _PIECE.sub(lambda found: r"(?:\r?\n)" if found[0] in _LINE_BREAKS else found[0], pattern)
        if self.multiline:
            pattern = f"(?s){pattern}"
        if self.ignore_case:
            pattern = f"(?i){pattern}"
        if self.files_only or self.count:
            return SearchQuery(pattern, spans_lines=spans_lines, only_first=not self.count)
        return SearchQuery(pattern, self.before or self.context, self.after or self.context, spans_lines)


class Grep(WorkspaceTool[GrepArguments]):
    name = "grep"
    verb = "Search"
    kind = "search"
    description = "Search file contents with a regex, which may span lines with \\n. Skips ignored files."
    arguments = GrepArguments
    read_only = True
    unlisted = "before", "after", "count", "ignore_case", "literal", "multiline", "limit"
    other_names: ClassVar = {
        "pattern": "query regex regexp search",
        "path": f"{habits.PATH} directory dir dir_path folder",
        "glob": "include file_pattern include_pattern glob_pattern",
        "context": "-C context_lines",
        "before": "-B before_context",
        "after": "-A after_context",
        "files_only": "-l files_with_matches list_files",
        "count": "-c",
        "ignore_case": "-i case_insensitive",
        "literal": "-F fixed_strings",
        "limit": "head_limit max_results max_matches",
        "output_mode": "output_mode",
        "case_sensitive": "case_sensitive",
        "": "-n -r -E line_numbers recursive",
    }

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if (mode := arguments.get("output_mode")) in ("content", "files_with_matches", "count", ""):
            del arguments["output_mode"]
            arguments |= (
                {"files_only": True} if mode == "files_with_matches" else {"count": True} if mode == "count" else {}
            )
        if str(arguments.pop("case_sensitive", "")).lower() == "false":
            arguments["ignore_case"] = True
        if isinstance(kind := arguments.get("type"), str) and not (kind and arguments.get("glob")):
            del arguments["type"]
            arguments |= {"glob": f"*.{{{_TYPES.get(kind, kind)},{kind}}}"} if kind else {}
        return arguments

    def path_read(self, arguments: GrepArguments) -> str:
        return arguments.path

    async def execute(self, arguments: GrepArguments, context: ToolContext) -> ToolResult:
        if "\0" in arguments.pattern:
            raise ToolError("A pattern matches text, so it cannot hold a NUL.")
        targets, query, search = self.workspace.places(arguments.path), arguments.query(), self.workspace.search
        glob, limit = Glob(arguments.glob) if arguments.glob else None, min(arguments.limit or MAX_SHOWN, MAX_SHOWN)
        found = list(dict.fromkeys([line for each in targets for line in await search.lines(each, query, glob)]))
        if arguments.files_only or arguments.count:
            counts = Counter(each.path for each in found)
            rows = [
                f"{self._name(path)}: {n}" if arguments.count else self._name(path)
                for path, n in list(counts.items())[:limit]
            ]
            total, unit = len(counts), "files"
        else:
            rows = list(self._rows(found, limit, has_gaps=bool(query.before or query.after)))
            total, unit = sum(not isinstance(each, Context) for each in found), "matches"
        if total > limit or len(found) >= MAX_FOUND:
            count = f"at least {total:,}" if len(found) >= MAX_FOUND else f"{total:,}"
            rows.append(f"[The first {min(limit, total)} of {count} {unit}. Narrow the pattern, path or glob.]")
        text = "\n".join(rows) or "No matches."
        return ToolResult(self.workspace.outputs.cap(context.session_id, context.call_id, text))

    def _rows(self, found: Sequence[Match], limit: int, has_gaps: bool) -> Iterator[str]:
        last = Match("", 0, "")
        for each in found:
            is_next = each[:2] == (last.path, last.number + 1)
            if not isinstance(each, Context):
                limit -= 1
            if limit < 0 or (not limit and isinstance(each, Context) and not is_next):
                return
            if each.path != last.path:
                yield self._name(each.path)
            elif has_gaps and not is_next:
                yield "--"
            yield f"{each.number}|{each.line}"
            last = each

    def _name(self, path: str) -> str:
        return paths.listed(self.files.label(path))
