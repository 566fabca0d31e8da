"""This module lets one session ask language servers: first the editor's, and then the daemon's own."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace import Workspace
from harness.workspace.text.strings import bare_lines
from orca_daemon.language.own_servers import OwnServers
from orca_daemon.language.source import LanguageQuery, LanguageReply, LanguageSource, Problem, ProblemReport
from orca_daemon.policy import sensitive_paths

_MAX_LINE_CHARS = 200


@frozen
class Language:
    workspace: Workspace
    editor: LanguageSource | None
    own: OwnServers | None

    async def look(self, files: Sequence[str]) -> ProblemReport:
        report = await self.editor.look(files) if self.editor else ProblemReport(unserved=frozenset(files))
        if not (self.own and report.unserved):
            return report
        more = await self.own.look(sorted(report.unserved))
        return replace(more, problems=more.problems | report.problems)

    async def ask(self, query: LanguageQuery) -> LanguageReply:
        """Returns the first reply to `query`, asking the editor's servers before the daemon's.

        Raises `ToolError` if no server answers, or if a server refuses.
        """
        for source in self.editor, self.own:
            if source and (reply := await source.ask(query)):
                return reply
        raise ToolError(f"No language server here answers that for {self.label(query.path)}. Use grep instead.")

    def label(self, path: str) -> str:
        return self.workspace.files.label(path)

    def may_show(self, path: str) -> bool:
        return sensitive_paths.is_inside(self.workspace.roots(), path) and not self.workspace.conceals(path)

    async def lines(self, path: str) -> list[str]:
        """Returns the file's lines without their endings, or an empty list if the file cannot be read."""
        with suppress(ToolError):
            return bare_lines((await self.workspace.files.read(path)).text)
        return []

    async def uses(self, names: Sequence[str], place: str = "") -> list[tuple[str, int, str]]:
        """Returns the path, number and text of each line that has one of `names` as a whole word.

        It searches under `place`, or in the whole project if `place` is empty.
        """
        pattern = rf"(?:^|[^\w$])(?:{'|'.join(map(re.escape, names))})(?:$|[^\w$])"
        found = [
            line
            for each in self.workspace.places(place)
            for line in await self.workspace.search.lines(each, pattern, None)
        ]
        return [(path, number, line) for path, number, line in found if os.path.splitext(path)[1]]

    def problem_rows(self, path: str, problems: Sequence[Problem]) -> list[str]:
        said = (("error" if each.is_error else "warning", " ".join(each.message[:400].split())) for each in problems)
        return [
            f"{self.label(path)}:{each.line}: {level}: {text}"
            for each, (level, text) in zip(problems, said, strict=True)
        ]


def listing(rows: list[str], limit: int) -> str:
    more = [f"[and {len(rows) - limit} more]"] if len(rows) > limit else []
    return "\n".join(rows[:limit] + more)


def shortened(line: str) -> str:
    return f"{line[:_MAX_LINE_CHARS]}..." if len(line) > _MAX_LINE_CHARS else line
