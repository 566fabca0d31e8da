"""This module defines the values in which the journal records what has happened to each file."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness.kernel import ToolContext
from harness.kernel.frozen import frozen
from harness.workspace.changes.dormancy import Dormant
from harness.workspace.changes.hunks import Pieces

StepKind = Literal["create", "move", "delete", "replace", "mode"]
RemarkKind = Literal["switch", "commit", "not_covered", "shared", "command", "head", "typing"]


class Author(NamedTuple):
    """An author identifies the call that made a change and the prompt that the call answered, and says what is known
    of how the change came about.
    """

    prompt_id: str = ""
    call_id: str = ""
    title: str = ""
    """This is the command that made the change. It is empty if a file tool made the change."""
    is_uncertain: bool = False
    """This is true if the change happened while the command ran, but another program may have made it."""
    tool: str = ""
    is_layout: bool = False
    """This is true if the command changed only what a formatter changes."""
    needs_naming: bool = False
    """This is true if an undo could take the user's work, as with a file that was moved in from elsewhere."""
    ignored_in: str = ""
    """For a change to a file that git ignores, this is the folder whose ignored files are undone together."""
    recorded_at: float = 0
    """For a change to a file that git ignores, this is when the change was recorded."""
    is_by_switch: bool = False
    """This is true if git overwrote uncommitted work as it moved HEAD. That HEAD has the result keeps nothing."""

    @staticmethod
    def of(context: ToolContext) -> "Author":
        return Author(context.run.root.prompt.prompt_id, context.call_id, tool=context.call.name)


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
    """This is the name under which the journal has stored the old bytes, if they are too many to hold in the step.
    If `data` is set as well, they are too many to load, and `data` only identifies them.
    """
    result: str = ""
    """This is the digest of the content that a `create` or `replace` left, if that content is not text."""
    new_mode: int = 0
    """This is the mode that a `mode` step left, or 0 if it is not known."""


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
    coarse_id: int = 0
    """If a change to the file was first recorded as one coarse hunk, this is the id of that hunk."""

    @property
    def is_coarse(self) -> bool:
        return len(self.pieces) == 1 and self.pieces[0].hunk.id == self.coarse_id

    @property
    def is_deleted(self) -> bool:
        return bool(self.steps) and self.steps[-1].kind == "delete"

    @property
    def is_empty(self) -> bool:
        return not (self.pieces or self.steps or self.dormant)

    def present_ids(self) -> set[int]:
        """Returns the ids of the steps, and of the hunks that are not dormant."""
        return {step.id for step in self.steps}.union(*({p.hunk.id, *p.hunk.buried} for p in self.pieces))


class TypingPlace(NamedTuple):
    """This says where lines of the user's belong that are missing, so that they can be put back."""

    row: int
    above: list[str]
    stand_ins: list[str]
    """These earlier forms of the missing lines stand in their place."""
    below: list[str]
    occurrences: int
    """This is how often the file has the same text elsewhere."""


class Remark(NamedTuple):
    """A remark records something about a call that is not a change to a file."""

    id: int
    kind: RemarkKind
    """A `switch` remark says that git changed files along with its own state. A `shared` remark names files whose
    changes another session lists. A `command` remark says only that a command ran. A `head` remark has the commit at
    which a repository was last seen. A `typing` remark has lines of the user's that went missing during the call.
    """
    author: Author
    text: str
    folder: str = ""
    """This is the folder of the repository or, for a `typing` remark, the path of the file."""
    is_kept: bool = False
    place: TypingPlace | None = None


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
    undone_at: float = 0
