"""This module has the tool that renames a symbol, either in all files or in none."""

from dataclasses import replace
from itertools import pairwise
from typing import ClassVar, cast

from pydantic import Field

from harness.kernel import Concurrency, Json, Serial, ToolContext, ToolError, ToolResult
from harness.kernel.frozen import frozen
from harness.tools import habits
from harness.tools.apply_patch import joined
from harness.tools.base import Arguments, ProposedChange, WritingTool
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.text.merge import merged
from harness.workspace.text.strings import Splice, spliced
from orca_daemon.language import answers
from orca_daemon.language.language import Language, listing, shortened
from orca_daemon.language.locating import locate, occurrences, word

MAX_FILES = 500

_MAX_NAMED = 15
_STALE = "has changed since the language server looked at it. Call again."


class RenameArguments(Arguments):
    name: str = Field(min_length=1, max_length=300, description="Such as total or Shop.total")
    new_name: str = Field(min_length=1, max_length=300, pattern=r"^\S+$")
    path: str = Field("", description="Only to tell twins apart")
    line: int = Field(0, ge=0, description="With path, to tell twins apart")
    files: tuple[str, ...] = ()
    """These are the files that the server would change. The tool adds them, and then has the policy check the call
    again.
    """


@frozen
class _Renaming:
    name: str
    old: str
    new: str

    def applied_to(self, text: str) -> str:
        """Returns `text`, the file's current text, with the renaming merged in.

        Raises `ToolError` if the user's typing overlaps the renaming, or has added or removed a use of the name. Other
        typing is kept.
        """
        result, overlap = merged(self.old, text, self.new)
        if overlap is not None or len({len(occurrences(self.name).findall(each)) for each in (text, self.old)}) > 1:
            raise ToolError(f"it {_STALE}")
        return result


class RenameSymbol(WritingTool[RenameArguments]):
    name = "rename_symbol"
    verb = "Rename"
    kind = "edit"
    description = (
        "Rename a symbol (a function, class, method or variable) wherever it is used, with the language server."
    )
    arguments = RenameArguments
    deferred = True
    unlisted = ("files",)
    other_names: ClassVar = {
        "name": "symbol old_name old from",
        "new_name": "new to",
        "path": habits.PATH,
        "": "column character",
    }

    def __init__(self, language: Language) -> None:
        super().__init__(language.workspace)
        self._language = language

    def classify(self, arguments: Json) -> Concurrency:
        self.parse(arguments)
        return Serial()

    def targets(self, arguments: RenameArguments) -> list[str]:
        return list(map(self.workspace.resolve, arguments.files))

    async def preview(self, arguments: RenameArguments, context: ToolContext) -> list[ProposedChange]:
        plan = cast(dict[str, _Renaming], context.run.state.get((self, context.call_id), {}))
        return [ProposedChange(path, each.old, each.new) for path, each in plan.items()]

    async def execute(self, arguments: RenameArguments, context: ToolContext) -> ToolResult:
        if arguments.path and not self._language.may_show(self.workspace.resolve(arguments.path)):
            raise ToolError("path must be an ordinary file or folder of the project.")
        plan = context.run.state[self, context.call_id] = await self._plan(arguments)
        try:
            if refusal := await context.check({**context.call.arguments, "files": list(plan)}):
                return refusal
        finally:
            del context.run.state[self, context.call_id]
        title = f"rename {word(arguments.name)} to {word(arguments.new_name)}"
        result = joined(await uninterrupted(self._apply(plan, title, context)), self.files)
        left = [
            f"{self.files.label(p)}:{n}|{shortened(text.strip())}"
            for p, n, text in await self._language.uses([word(arguments.name)])
        ]
        noun = "files" if len(plan) > 1 else "file"
        report = f"Renamed in {len(plan)} {noun}: {', '.join([*map(self.files.label, plan)][:100])}."
        still = f"\nThe old word still stands here:\n{listing(left, _MAX_NAMED)}" if left else ""
        others = [line for line in result.text.split("\nEdited ") if "Someone else" in line]
        return replace(result, text="\n".join([report + still, *others]))

    async def _plan(self, arguments: RenameArguments) -> dict[str, _Renaming]:
        name = word(arguments.name)
        query, _ = await locate(self._language, arguments.name, arguments.path, arguments.line)
        before = {path: buffer.text for path, buffer in self.files.unsaved().items()}
        reply = await self._language.ask(replace(query, method="rename", new_name=word(arguments.new_name)))
        if not 0 < len(edits := answers.edits(reply.result)) <= MAX_FILES:
            raise ToolError(f"Nothing changed: the server would change {len(edits)} files, not 1 to {MAX_FILES}.")
        plan = {}
        # The definition goes first, or a server may keep the errors of a file that used the new name too early.
        for path, listed in sorted(edits.items(), key=lambda each: (each[0] != query.path, each[0])):
            texts = [(await self.files.read(path)).text, *filter(None, [before.get(path)])]
            fitting = (text for text in texts if _fits(text, answers.splices(text, listed, reply.encoding), name))
            if (text := next(fitting, None)) is None:
                raise ToolError(f"Nothing changed: {self.files.label(path)} {_STALE}")
            plan[path] = _Renaming(name, text, spliced(text, answers.splices(text, listed, reply.encoding)))
        return plan

    async def _apply(self, plan: dict[str, _Renaming], title: str, context: ToolContext) -> list[ToolResult]:
        results, path = [], ""
        try:
            for path, each in plan.items():
                each.applied_to((await self.files.agreed(await self.files.read(path))).text)
            for path, each in plan.items():
                results.append(await self.workspace.editing(path, context).edit_unseen(each.applied_to, title))
        except ToolError as error:
            outcome = (
                "Nothing changed." if await self.workspace.take_back(context) else "Some files have stayed renamed."
            )
            raise ToolError(f"{outcome} In {self.files.label(path)}: {error}") from None
        return results


def _fits(text: str, splices: list[Splice], name: str) -> bool:
    """Returns whether the edits do not overlap and each is at `name`, as holds if the server worked from `text`."""
    names = {found.span() for found in occurrences(name).finditer(text)}
    ends = {edge for span in names for edge in span}
    is_apart = all(one.end <= other.start for one, other in pairwise(splices))
    return is_apart and all(
        (start, end) in names
        or (start == end and start in ends)
        or (end - start > len(name) and name in text[start:end])
        for start, end, _ in splices
    )
