"""This module defines the values in which the journal records what has happened to each file."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness.kernel import ToolContext
from harness.kernel.frozen import frozen
from harness.workspace.changes.dormancy import Dormant
from harness.workspace.changes.hunks import Pieces

StepKind = Literal["create", "move", "delete", "replace", "mode"]
RemarkKind = Literal["switch", "commit", "not_covered", "shared", "command"]


class Author(NamedTuple):
    """An author identifies the call that made a change, and the prompt that the call answered."""

    prompt_id: str = ""
    call_id: str = ""
    title: str = ""
    """This is the command that made the change. It is empty if a file tool made the change."""
    is_uncertain: bool = False
    """This is true if another program may well have made the change. Such a change is undone only if the user names
    it.
    """

    @staticmethod
    def of(context: ToolContext) -> "Author":
        return Author(context.run.root.prompt.prompt_id, context.call_id)


@frozen
class FileStep:
    """A step is something that happened to a file as a whole. The `create` step of a text file shares its id with the
    hunk of that text.

    A `replace` step is for links and for files that are not text. `data`, `mode` and `link` describe the file as it was
    before the step.
    """

    id: int
    kind: StepKind
    path: str
    """This is where the file was before the step or, for a `create`, where the file was made."""
    folders: tuple[str, ...] = ()
    """These folders were created for the file. The deepest comes first."""
    data: bytes = b""
    mode: int = 0
    link: str | None = None
    data_file: str = ""
    """This is the name under which the journal has stored `data`, if the data is too large to hold in the step."""
    result: str = ""
    """This is the digest of the content that a `create` or `replace` left, if that content is not text."""


@dataclass(frozen=True, slots=True, eq=False)
class FileRecord:
    number: int
    path: str
    encoding: str = "utf-8"
    text: str = ""
    """This is the version of the file's text that the offsets in `pieces` refer to."""
    pieces: Pieces = ()
    steps: tuple[FileStep, ...] = ()
    kept: frozenset[int] = frozenset()
    authors: dict[int, Author] = field(default_factory=dict)
    """This maps the id of each hunk and step to its author."""
    dormant: tuple[Dormant, ...] = ()

    @property
    def is_deleted(self) -> bool:
        return bool(self.steps) and self.steps[-1].kind == "delete"

    @property
    def is_empty(self) -> bool:
        return not (self.pieces or self.steps or self.dormant)

    def present_ids(self) -> set[int]:
        """Returns the ids of the steps, and of the hunks that are not dormant."""
        return {step.id for step in self.steps}.union(*({p.hunk.id, *p.hunk.buried} for p in self.pieces))


class Remark(NamedTuple):
    """A remark records something that a call did and that no undo can take back."""

    id: int
    kind: RemarkKind
    """A `switch` remark says that git's HEAD moved to other content. A `shared` remark names files whose changes
    another session lists. A `command` remark says only that a command ran.
    """
    author: Author
    text: str
    folder: str = ""
    is_kept: bool = False


class Reversal(NamedTuple):
    """A reversal is one thing that an undo did, with everything that is needed to redo it."""

    record: FileRecord
    """This is the file's record as it was before the undo."""
    undone: FileStep | None = None
    """This is the step that was undone. It is None for an undo of hunks, or for a file that was in the way."""
    replaced: FileStep | None = None
    """This step holds the bytes and the mode that the file had before the undo, unless the record's text is enough to
    restore the file.
    """
    text: str = ""
    """This is the text that an undo of hunks left in the file."""
