"""This module has the tools that ask language servers about problems and names."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import ClassVar

from pydantic import Field

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, WorkspaceTool
from orca_daemon.language import answers
from orca_daemon.language.language import Language, listing, shortened
from orca_daemon.language.locating import TwinsError, locate
from orca_daemon.language.source import LanguageQuery

MAX_PROBLEMS = 100
MAX_REFERENCES = 100
MAX_OUTLINE_ROWS = 300

_MAX_FILES = 30


class DiagnosticsArguments(Arguments):
    path: str = Field("", description="One file; by default, all that are open or that you have read")


class Diagnostics(WorkspaceTool[DiagnosticsArguments]):
    name = "diagnostics"
    verb = "Problems"
    description = "List the errors and warnings (problems) that the language servers and linters report."
    arguments = DiagnosticsArguments
    read_only = True
    deferred = True
    other_names: ClassVar = {"path": habits.PATH}

    def __init__(self, language: Language) -> None:
        super().__init__(language.workspace)
        self._language = language

    def path_read(self, arguments: DiagnosticsArguments) -> str:
        return arguments.path

    async def execute(self, arguments: DiagnosticsArguments, context: ToolContext) -> ToolResult:
        language = self._language
        files = [self.workspace.resolve(arguments.path)] if arguments.path else self._known_files(context)
        found = (await language.look(files)).problems
        shown = [path for path in sorted(found) if path in files or (not arguments.path and language.may_show(path))]
        if not shown:
            return ToolResult("No language server has diagnostics to give. Run the project's own checks instead.")
        rows = [row for path in shown for row in language.problem_rows(path, found[path])]
        return ToolResult(listing(rows, MAX_PROBLEMS) or "No problems.")

    def _known_files(self, context: ToolContext) -> list[str]:
        opened: Iterable[str] = self.files.editor.paths() if self.files.editor else ()
        known = dict.fromkeys([*opened, *self.workspace.reads_of(context.run).files])
        return list(filter(self._language.may_show, known))[-_MAX_FILES:]


class SymbolsArguments(Arguments):
    name: str = Field("", max_length=300, description="Such as total or Shop.total")
    path: str = Field("", description="Alone: the file to outline. With name: only to tell twins apart")
    line: int = Field(0, ge=0, description="With path, to tell twins apart")


class Symbols(WorkspaceTool[SymbolsArguments]):
    name = "symbols"
    verb = "Symbols"
    kind = "search"
    description = "Ask the language server for a name's type, definition and references (usages), or a file's outline."
    arguments = SymbolsArguments
    read_only = True
    deferred = True
    other_names: ClassVar = {
        "name": "symbol symbol_name query",
        "path": habits.PATH,
        "": "action operation column character",
    }

    def __init__(self, language: Language) -> None:
        super().__init__(language.workspace)
        self._language = language

    def path_read(self, arguments: SymbolsArguments) -> str:
        return arguments.path

    async def execute(self, arguments: SymbolsArguments, context: ToolContext) -> ToolResult:
        if not arguments.name:
            return ToolResult(await self._outline(arguments.path))
        try:
            query, defined = await locate(self._language, arguments.name, arguments.path, arguments.line)
        except TwinsError as error:
            return ToolResult(str(error))
        rows = []
        with suppress(ToolError):
            if kind := answers.hover_text((await self._language.ask(replace(query, method="hover"))).result):
                rows.append(f"Type: {kind[:600]}")
        used = answers.places((await self._language.ask(replace(query, method="references"))).result)
        used = [each for each in used if each not in defined and self._language.may_show(each.path)]
        rows += (
            "Defined:",
            *await self._rows(defined),
            f"References: {len(used)}",
            *await self._rows(used[:MAX_REFERENCES]),
        )
        if len(used) > MAX_REFERENCES:
            rows.append(f"[and {len(used) - MAX_REFERENCES} more]")
        return ToolResult("\n".join(rows))

    async def _outline(self, path: str) -> str:
        if not path:
            raise ToolError("Call it as symbols(name) for a name, or symbols(path) for a file's outline.")
        document = await self.files.read(self.workspace.resolve(path))
        symbols = answers.outline((await self._language.ask(LanguageQuery("documentSymbol", document.path))).result)
        lines = await self._language.lines(document.path)
        by_line = {each.line: each for each in reversed(symbols) if each.line <= len(lines)}
        rows = []
        for each in reversed(by_line.values()):
            span = f"{each.line}-{each.last_line}" if each.last_line > each.line else str(each.line)
            rows.append(f"{span}|{shortened(lines[each.line - 1])}")
        return listing(rows, MAX_OUTLINE_ROWS) or "No symbols."

    async def _rows(self, places: list[answers.Location]) -> list[str]:
        rows = []
        for path, own in groupby(places, key=lambda each: each.path):
            lines = await self._language.lines(path) if self._language.may_show(path) else []
            rows.append(self.files.label(path))
            rows += (f"{each.line}|{shortened(''.join(lines[each.line - 1 : each.line]))}" for each in own)
        return rows
