"""A folder that the agent works in."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import cast

from harness.kernel import Run
from harness.workspace import paths
from harness.workspace.background import Background
from harness.workspace.editor import Editor
from harness.workspace.files import Files
from harness.workspace.journal import Journal
from harness.workspace.outputs import Outputs
from harness.workspace.processes import Processes
from harness.workspace.reads import Reads
from harness.workspace.search import Search
from harness.workspace.secrets import Secrets


class Workspace:
    """What the tools share. One workspace can serve several agents and sessions.

    It is not a sandbox: paths outside `root` work, and it takes a policy to refuse them.

    `editor` lets the tools see open buffers. `other_roots` gives the further folders that a search covers.
    `session_folder` maps a session id to where its journal and capped outputs are kept; without it they last as long
    as this object. Commands get neither the `hidden_variables` nor any that holds one of the `secrets`, and those are
    masked in their output. A search shows nothing from a file for which `conceals` is true, unless it names that file.

    `root`, `outputs`, `resolve` and `close` are public. The rest serves this package's own tools.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        editor: Editor | None = None,
        other_roots: Callable[[], Iterable[str]] = tuple,
        session_folder: Callable[[str], str] | None = None,
        hidden_variables: Collection[str] = (),
        secrets: Collection[str] = (),
        conceals: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self.root = os.path.realpath(root)
        if not os.path.isdir(self.root):
            raise NotADirectoryError(f"{self.root} is not a folder")
        self.outputs = Outputs(session_folder and (lambda id: os.path.join(session_folder(id), "outputs")))
        self.files = Files(self.root, editor)
        self.secrets = Secrets(secrets)
        self.conceals = conceals
        self.processes = Processes(hidden_variables, self.secrets)
        self.background = Background(self.processes)
        self.interpreters: dict[object, object] = {}
        self.search = Search(self.files, self.processes, conceals)
        self.reads: defaultdict[str, Reads] = defaultdict(Reads)
        self._other_roots = other_roots
        self._session_folder = session_folder
        self._journals: dict[str, Journal] = {}

    def resolve(self, path: str, *, follow: bool = True) -> str:
        """The absolute path, with links resolved. Without `follow`, a link at its end stays."""
        return paths.resolve(self.root, path, follow=follow)

    def roots(self) -> list[str]:
        """`root` first."""
        return list(dict.fromkeys([self.root, *self._other_roots()]))

    def places(self, path: str) -> list[str]:
        """Where a search of `path` looks: there, or without a path in every root."""
        return [self.resolve(path)] if path else [root for root in self.roots() if os.path.isdir(root)]

    def reads_of(self, run: Run) -> Reads:
        """A subagent's last as long as its run."""
        if run.parent is None:
            return self.reads[run.transcript.session_id]
        return cast(Reads, run.state.setdefault(Reads, Reads()))

    def journal(self, session_id: str) -> Journal:
        if session_id not in self._journals:
            folder = self._session_folder and os.path.join(self._session_folder(session_id), "journal")
            self._journals[session_id] = Journal(self.files, folder)
        return self._journals[session_id]

    def close(self) -> None:
        """Ends every child, and what commands left running. That also happens when this process ends."""
        self.processes.close()
