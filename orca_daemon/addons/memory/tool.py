"""This module has the tool that lets the model save, search and forget notes."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field

from harness.kernel import Concurrency, Json, Keyed, RunError, ToolContext, ToolError, ToolResult, ToolSpec
from harness.tools.base import Arguments, WorkspaceTool
from harness.tools.ranking import Index
from harness.workspace import Workspace
from orca_daemon.addons.memory.notes import MAX_NOTE_CHARS, Note, Scope, notebooks
from orca_daemon.common.launch import Launch
from orca_daemon.policy.grants import Grant
from orca_daemon.policy.requirements import CallRequirements, Requirement, StatesRequirements

MAX_FOUND = 20


class MemoryArguments(Arguments):
    action: Literal["save", "search", "forget"]
    text: str = Field("", max_length=MAX_NOTE_CHARS, description="For save: one short fact")
    scope: Scope = Field("workspace", description="For save; user is for all projects")
    query: str = Field("", max_length=2000, description="For search; without it, the newest notes")
    id: str = Field("", description="For forget")


class Memory(WorkspaceTool[MemoryArguments], StatesRequirements):
    name = "memory"
    verb = "Memory"
    description = "Remember a fact or a preference for later sessions, recall saved notes, or forget one."
    arguments = MemoryArguments
    other_names: ClassVar = {"text": "note fact content"}
    deferred = True

    def __init__(self, workspace: Workspace, launch: Launch, root: str = "") -> None:
        """Creates the tool for the notes about the folder `root`, which is the workspace's root by default."""
        super().__init__(workspace)
        self._root = root or workspace.root
        self._launch = launch

    def classify(self, arguments: Json) -> Concurrency:
        return Keyed((Memory,))

    def only_reads(self, arguments: Json) -> bool:
        return arguments.get("action") == "search"

    def call_requirements(self, arguments: Json) -> CallRequirements:
        """Returns the approval that a call needs. A search needs none, and changing a workspace note counts as an edit.

        Changing a note for all projects needs the same approval as a write outside the workspace.
        """
        if self.only_reads(arguments):
            return CallRequirements([])
        given = self.parse(arguments)
        note = self.subject(given)
        where = "every project" if note.scope == "user" else "this workspace"
        need = Requirement("tool", self.name, Grant("notes", where), "never" if note.scope == "user" else "edit")
        verb = "Remember" if given.action == "save" else "Forget"
        return CallRequirements([need], f"{verb} for {where}: {note.text}")

    def subject(self, arguments: MemoryArguments) -> Note:
        """Returns the note that a call would save or forget. Blocks. Raises `ToolError` if the call names no note."""
        if arguments.action == "save":
            if not arguments.text.strip():
                raise ToolError("save needs a text.")
            return Note(arguments.scope, self.workspace.secrets.mask(" ".join(arguments.text.split())))
        if note := next((note for note in self._notes() if note.id == arguments.id.strip("[] ")), None):
            return note
        raise ToolError(f"There is no note with the id {arguments.id!r}. Search for it first.")

    async def execute(self, arguments: MemoryArguments, context: ToolContext) -> ToolResult:
        try:
            return ToolResult(await asyncio.to_thread(self._carry_out, arguments))
        except RunError as error:
            raise ToolError(str(error)) from None

    def _carry_out(self, arguments: MemoryArguments) -> str:
        if arguments.action == "search":
            found = _search(self._notes()[::-1], (arguments.query or arguments.text).strip())
            return "\n".join(f"[{note.id}] ({note.scope}) {note.text[:2000]}" for note in found) or "No note matches."
        note = self.subject(arguments)
        book = notebooks(self._root, self._launch)[note.scope]
        if arguments.action == "save":
            return f"Saved as [{book.add(note.text).id}]."
        book.remove([note])
        return f"Forgot: {note.text}"

    def _notes(self) -> list[Note]:
        try:
            return [note for book in reversed(notebooks(self._root, self._launch).values()) for note in book.notes()]
        except RunError as error:
            raise ToolError(str(error)) from None


def _search(notes: Sequence[Note], query: str) -> list[Note]:
    """Returns up to `MAX_FOUND` notes: first those that contain `query`, then those that share words with it."""
    found = [note for note in notes if query.casefold() in note.text.casefold()]
    if len(found) < MAX_FOUND and notes:
        by_id = {note.id: note for note in notes}
        ranked = Index([ToolSpec(note.id, note.text, {}) for note in notes]).search(query, MAX_FOUND)
        found += [by_id[spec.name] for spec in ranked]
    return list(dict.fromkeys(found))[:MAX_FOUND]
