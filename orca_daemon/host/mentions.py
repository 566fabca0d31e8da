"""Files that the user names in a prompt with `@`: completes them, and finds them in the text."""

import asyncio
import heapq
import os
import re
import time
from collections.abc import Iterator, Sequence

from harness.kernel import ToolError
from harness.workspace import Workspace
from harness.workspace.globs import Glob
from orca_daemon.host.policy import places

MAX_FILES = 200_000
MAX_MENTIONS = 50

_FRESH_SECONDS = 5
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|([^\s"]{1,1000}))')


class FileFinder:
    """Lists the files once for a burst of keystrokes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._listing: tuple[float, asyncio.Task[list[str]]] | None = None

    async def find(self, query: str, count: int) -> list[str]:
        """Labels, best first."""
        if self._listing is None or (self._listing[1].done() and time.monotonic() > self._listing[0]):
            self._listing = time.monotonic() + _FRESH_SECONDS, asyncio.create_task(self._list())
        return await asyncio.to_thread(ranked, await asyncio.shield(self._listing[1]), query, count)

    async def _list(self) -> list[str]:
        workspace, found = self._workspace, list[str]()
        try:
            for root in workspace.places(""):
                found += await workspace.search.files(root, Glob("*"), MAX_FILES)
        except ToolError:
            pass  # completion is a convenience: a name can still be typed out
        return await asyncio.to_thread(lambda: [workspace.files.label(path) for path in dict.fromkeys(found)])


def ranked(labels: Sequence[str], query: str, count: int) -> list[str]:
    """The letters of `query` in order, in any case. A run of them wins, most of all at the start of the file's name."""
    query = query.lower().replace("\\", "/")
    scattered = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in query))

    def scored() -> Iterator[tuple[int, int, str]]:
        for label in labels:
            if scattered.match(path := label.lower().replace("\\", "/")) and label.isprintable() and '"' not in label:
                name = path.rpartition("/")[2]
                hits = name.startswith(query), query in name, query in path, bool(scattered.match(name)), True
                yield hits.index(True), len(label) if query else path.count("/"), label

    return [label for _, _, label in heapq.nsmallest(count, scored())]


def mention(label: str) -> str:
    return f'@"{label}"' if re.search(r"\s", label) else f"@{label}"


def mentioned(text: str, workspace: Workspace) -> list[str]:
    """Only what the model could read unasked, since the text may have been pasted from anywhere."""
    found: dict[str, None] = {}
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)[: 20 * MAX_MENTIONS]):
        for name in (quoted,) if quoted else (bare, bare.rstrip(".,;:!?)'`")):
            path = os.path.realpath(os.path.join(workspace.root, name.replace("\0", "")))
            if name and places.is_inside(workspace.roots(), path) and os.path.exists(path):
                if not workspace.conceals(path):
                    found[path] = None
                break
    return list(found)[:MAX_MENTIONS]
