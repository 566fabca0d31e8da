"""This module completes the name of a file or a folder that the user types after `@`."""

import asyncio
import heapq
import os
import re
from collections.abc import Iterator, Sequence

from harness.kernel import ToolError
from harness.workspace.files.files import Files
from harness.workspace.search.globs import Glob
from harness.workspace.search.search import Search

MAX_FILES = 200_000

_FRESH_SECONDS = 5


class FileFinder:
    """This class finds the project's files and folders by a part of their path. It lists the files only once for a
    burst of keystrokes.
    """

    def __init__(self, files: Files, search: Search) -> None:
        self._files = files
        self._search = search
        self._roots: Sequence[str] = ()
        self._listing: tuple[float, asyncio.Task[list[str]]] | None = None

    async def find(self, query: str, count: int, roots: Sequence[str]) -> list[str]:
        """Returns the labels of at most `count` files and folders in `roots` that match `query`, best match first."""
        if roots != self._roots:
            self._roots, self._listing = roots, None
        now = self._files.environment.clock.monotonic()
        if self._listing is None or (self._listing[1].done() and now > self._listing[0]):
            self._listing = now + _FRESH_SECONDS, asyncio.create_task(self._list())
        return await asyncio.to_thread(ranked, await asyncio.shield(self._listing[1]), query, count)

    async def _list(self) -> list[str]:
        found: list[str] = []
        try:
            for root in self._roots:
                found += await self._search.files(root, Glob("*"), MAX_FILES)
        except ToolError:
            pass  # completion is a convenience: a name can still be typed out
        return await asyncio.to_thread(self._with_folders, found)

    def _with_folders(self, files: Sequence[str]) -> list[str]:
        labels, folders = [self._files.label(path) for path in dict.fromkeys(files)], set[str]()
        for folder in {label.rpartition("/")[0] for label in labels if not os.path.isabs(label)}:
            while folder and folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
        return labels + [f"{folder}/" for folder in folders]


def ranked(labels: Sequence[str], query: str, count: int) -> list[str]:
    """Returns the best `count` labels that contain the letters of `query` in order, ignoring case. A label ranks higher
    if the letters are adjacent, and highest if they start the file's name.
    """
    query = query.lower().replace("\\", "/")
    scattered = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in query))

    def scored() -> Iterator[tuple[int, int, str]]:
        for label in labels:
            if scattered.match(path := label.lower().replace("\\", "/")) and label.isprintable() and '"' not in label:
                name = path.rstrip("/").rpartition("/")[2]
                hits = name.startswith(query), query in name, query in path, bool(scattered.match(name)), True
                yield hits.index(True), len(label) if query else path.count("/"), label

    return [label for _, _, label in heapq.nsmallest(count, scored())]


def mention(label: str) -> str:
    return f'@"{label}"' if re.search(r"\s", label) else f"@{label}"
