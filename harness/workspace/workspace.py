"""This module defines `Workspace`, the folder that the agent works in."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import cast

from harness.environment import Environment
from harness.kernel import Json, Run, ToolContext, ToolResult
from harness.workspace.changes.undo import Undo
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.editing import Editing
from harness.workspace.files import paths
from harness.workspace.files.editor import Editor
from harness.workspace.files.files import Files
from harness.workspace.guard.reads import Reads
from harness.workspace.processes.background import Background
from harness.workspace.processes.children import Adjust, Processes
from harness.workspace.processes.outputs import Outputs
from harness.workspace.search.search import Search
from harness.workspace.text.secrets import Secrets


class Workspace:
    """A workspace holds the files, processes and journals that tools share. It can serve several agents and sessions.

    It is not a sandbox: paths outside `root` work, and it takes a policy to refuse them.

    `editor` lets the tools see open buffers; several workspaces on one project share `files` instead. `other_roots`
    gives the further folders that a search covers. `session_folder` maps a session id to the folder for the session's
    journal and capped outputs; without `session_folder`, they last as long as this object. Commands get neither the
    `hidden_variables` nor any variable that holds one of the `secrets`, and the secrets are masked in their output. A
    search shows nothing from a file for which `conceals` is true, unless the search names that file. A workspace that
    serves one session can keep the journal apart, in `journal_folder`. `adjust_variables` changes the environment of
    commands.

    A tool of your own needs only `root`, `resolve`, `read_text`, `edit_text` and `write_text`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        editor: Editor | None = None,
        other_roots: Callable[[], Iterable[str]] = tuple,
        session_folder: Callable[[str], str] | None = None,
        hidden_variables: Collection[str] = (),
        secrets: Collection[str] | Secrets = (),
        conceals: Callable[[str], bool] = lambda path: False,
        files: Files | None = None,
        journal_folder: str | None = None,
        adjust_variables: Adjust = dict,
        environment: Environment | None = None,
    ) -> None:
        self.root = os.path.realpath(root)
        if files is None and not os.path.isdir(self.root):
            raise NotADirectoryError(f"{self.root} is not a folder")
        self.outputs = Outputs(session_folder and (lambda id: os.path.join(session_folder(id), "outputs")))
        self.files = files or Files(self.root, environment or Environment.of_process(), editor)
        self.environment = environment or self.files.environment
        self.secrets = secrets if isinstance(secrets, Secrets) else Secrets(secrets)
        self.conceals = conceals
        self.processes = Processes(hidden_variables, self.secrets, self.environment, adjust_variables)
        self.background = Background(self.processes)
        self.interpreters: dict[object, object] = {}
        self.search = Search(self.files, self.processes, conceals)
        self.reads: defaultdict[str, Reads] = defaultdict(Reads)
        self.refused_writes: dict[str, Json] = {}
        """This maps the id of each recent overwrite that the guard refused to its arguments."""
        self._other_roots = other_roots
        self._session_folder = session_folder
        self._journal_folder = journal_folder
        self._writers: dict[str, ChangeWriter] = {}

    def resolve(self, path: str, *, follow: bool = True) -> str:
        """Returns the absolute path, with links resolved. If `follow` is false, a link at the end of the path is
        kept.
        """
        return paths.resolve(self.root, path, self.environment, follow=follow)

    async def read_text(self, path: str, encoding: str = "utf-8") -> str:
        """Returns a file's text, from its buffer if the buffer is unsaved, or raises `ToolError`.

        The file does not count as seen by the model.
        """
        return (await self.files.read(self.resolve(path), encoding)).text

    async def edit_text(self, path: str, change: Callable[[str], str], context: ToolContext) -> ToolResult:
        """Replaces a file's text with what `change` makes of it.

        Raises `ToolError` if the edit fails, as when the model has not seen the text. `change` is called again if the
        user types meanwhile. Your tool should return the result, or at least its `receipts`.
        """
        return await self.editing(path, context).edit(change)

    async def write_text(self, path: str, content: str, context: ToolContext) -> ToolResult:
        """Creates a file, or replaces a file that the model has seen whole. Raises `ToolError` if it cannot."""
        return await self.editing(path, context).write(content)

    async def take_back(self, context: ToolContext) -> bool:
        """Undoes what the call has changed so far. Returns false if some of the changes could not be undone."""
        writer = self.writer(context.session_id)
        authors = (pair for record in writer.journal.records() for pair in record.authors.items())
        undo = Undo(writer, {id for id, author in authors if author.call_id == context.call_id}, False)
        left = await undo.run()
        for path in undo.paths:
            writer.written.send(path)
        return not left

    def editing(self, path: str, context: ToolContext) -> Editing:
        path, writer = self.resolve(path), self.writer(context.session_id)
        return Editing(path, writer, self.reads_of(context.run), context, partial(self.conceals, path))

    def roots(self) -> list[str]:
        """Returns the folders that count as the project, with `root` first."""
        return list(dict.fromkeys([self.root, *self._other_roots()]))

    def places(self, path: str) -> list[str]:
        """Returns the places that a search covers: the resolved `path`, or every root if `path` is empty."""
        return [self.resolve(path)] if path else [root for root in self.roots() if os.path.isdir(root)]

    def reads_of(self, run: Run) -> Reads:
        """Returns what the model of this run has read. A subagent starts with no reads, and they end with its run."""
        if run.parent is None:
            return self.reads[run.transcript.session_id]
        return cast(Reads, run.state.setdefault(Reads, Reads()))

    def writer(self, session_id: str) -> ChangeWriter:
        if session_id not in self._writers:
            folder = self._session_folder and os.path.join(self._session_folder(session_id), "journal")
            self._writers[session_id] = ChangeWriter(self.files, self._journal_folder or folder)
        return self._writers[session_id]

    def close(self) -> None:
        """Ends every child process, and whatever commands left running. The same happens when this process ends."""
        self.processes.close()
