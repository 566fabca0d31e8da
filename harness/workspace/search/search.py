"""This module finds files and lines, with ripgrep if it is on the PATH.

A buffer's unsaved text is searched in place of its file.
"""

import asyncio
import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.files.files import Files
from harness.workspace.processes.children import Processes
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.search.globs import Glob

MAX_FOUND = 20_000
SEARCH_SECONDS = 60

_LINE_CHARS = 300
_PLAIN_GLOB = re.compile(r"(?!.*\*\*)[\w.*-]+", re.ASCII)  # ripgrep reads such a glob as `Glob` does
_RIPGREP = ["--no-config", "--hidden", "--no-ignore-global", "--no-messages", "--null", "--glob=!.git"]
_RIPGREP_LINES = ["-Hnb", "--column", "--no-heading", "--color=never", "--crlf", "--no-context-separator"]
_RIPGREP_LINES += "--max-columns=1200", "--max-columns-preview"
_ROW = re.compile(rb"(\d+)(?::(\d+):(\d+):|-\d+-)(.*)", re.DOTALL)
"""This pattern parses a row of ripgrep's output, after the file's name.

Its groups are the line's number, the column of the match, the offset of the line, and the line's text. The column and
the offset count bytes, and only a line that matches has them.
"""
_LEAD_BYTES = 100
_MAX_DEPTH = 100


class Match(NamedTuple):
    path: str
    number: int
    line: str


class Context(Match):
    """This is a line that does not match, but is shown because it is near a match."""


@frozen
class SearchQuery:
    pattern: str
    before: int = 0
    after: int = 0
    spans_lines: bool = False
    only_first: bool = False
    """If this is true, the search of each file stops at its first match."""


class _Enough(Exception):
    pass


class Search:
    """This class searches the workspace for files and lines.

    It skips `.git` and whatever ignore files exclude, and follows no links. A search stops after `MAX_FOUND` results.
    """

    def __init__(self, files: Files, processes: Processes, conceals: Callable[[str], bool]) -> None:
        self._conceals = conceals
        self._files = files
        self._processes = processes

    async def files(self, folder: str, glob: Glob, limit: int = MAX_FOUND, shallowest: int = 0) -> list[str]:
        """Returns the files under `folder` that match `glob`, the shallowest first.

        If more than `limit` files match, some are missing, but the first `shallowest` files are never among the
        missing.
        """
        found = await self._listed(folder, glob, limit, 0)
        for depth in range(1, _MAX_DEPTH) if shallowest and len(found) >= limit else ():
            found |= (near := await self._listed(folder, glob, limit, depth))
            if len(near) >= shallowest:
                break
        return await threaded_if_large(10 * len(found), partial(_shallowest_first, found))

    async def lines(self, target: str, pattern: str | SearchQuery, glob: Glob | None) -> list[Match]:
        query = SearchQuery(pattern) if isinstance(pattern, str) else pattern
        await self._files.refresh(*{*self._files.unsaved(), *filter(os.path.isfile, [target])})
        everywhere = target == self._files.root
        may_show = cache(lambda path: path == target or not self._conceals(path))
        unsaved = {
            path: buffer.text
            for path, buffer in self._files.unsaved().items()
            if _selects(target, glob, path) or (everywhere and not glob and path.startswith(paths.UNTITLED))
            if may_show(path)
        }
        found = await self._in_buffers(unsaved, query) if unsaved else []
        if os.path.isdir(target) or os.path.isfile(target):
            found += await self._on_disk(
                target, query, glob, lambda p: p not in unsaved and _selects(target, glob, p) and may_show(p)
            )
            if not found and not unsaved and os.path.isfile(target):
                self._require_text(target)
        elif not unsaved:
            if os.path.exists(target):
                raise ToolError(f"{self._files.label(target)} is a device, pipe or socket, not a file.")
            raise paths.not_found(self._files.root, target)
        return sorted(found)

    async def _listed(self, folder: str, glob: Glob, limit: int, depth: int) -> set[str]:
        found = {path for path in self._files.unsaved() if _selects(folder, glob, path)}

        def take(record: bytes) -> None:
            if _selects(folder, glob, path := os.fsdecode(record)):
                found.add(path)
                if len(found) >= limit:
                    raise _Enough

        if os.path.isdir(folder):
            await self._scan(_argv(self._files, folder, None, glob, depth), b"\0", take)
        return found

    def _require_text(self, path: str) -> None:
        """Raises `ToolError` if the file is binary, so that a skipped file does not pass for a file without a match."""
        with self._files.explained(path), open(path, "rb") as file:
            if b"\0" in file.read(65536):
                raise ToolError(f"{self._files.label(path)} is binary or UTF-16. Use read_file or shell.")

    async def _in_buffers(self, texts: dict[str, str], query: SearchQuery) -> list[Match]:
        """Searches temporary copies of unsaved texts, so that a pattern means the same in a buffer as on disk."""
        with tempfile.TemporaryDirectory(prefix="orca-search-") as folder:
            copies = {os.path.join(folder, f"{number}.buffer"): path for number, path in enumerate(texts)}
            for copy, path in copies.items():
                with open(copy, "w", encoding="utf-8", errors="replace", newline="") as file:
                    file.write(texts[path])
            found = await self._on_disk(folder, query, None, lambda _: True)
        return [match._replace(path=copies[match.path]) for match in found]

    async def _on_disk(
        self, target: str, query: SearchQuery, glob: Glob | None, wanted: Callable[[str], bool]
    ) -> list[Match]:
        found: list[Match] = []
        stray: list[bytes] = []  # messages, or the start of a name that has a newline in it

        def take(record: bytes) -> None:
            name, _, rest = record.partition(b"\0")
            if not (row := _ROW.fullmatch(rest)):
                stray.append(record)
                return
            if stray:
                joined = b"\n".join([b"", *stray, name])
                name = joined[joined.rfind(b"\n" + os.fsencode(target)) + 1 :]
                stray.clear()
            if wanted(path := os.fsdecode(name)):
                found.append((Match if row[2] else Context)(path, int(row[1]), _excerpt(path, row)))
                if len(found) >= MAX_FOUND:
                    raise _Enough

        code = await self._scan(_argv(self._files, target, query, glob), b"\n", take)
        if code and stray and not found:
            raise ToolError(_without_flags(b"\n".join(stray[-12:]).decode("utf-8", "replace")))
        return found

    async def _scan(self, argv: list[str], separator: bytes, take: Callable[[bytes], None]) -> int:
        rest = b""

        def split(data: bytes) -> None:
            nonlocal rest
            *records, rest = (rest + data).split(separator)
            for record in records:
                take(record)

        try:
            with suppress(_Enough):
                async with asyncio.timeout(SEARCH_SECONDS):
                    code = await self._processes.run(argv, self._files.root, split)
                if code < 0 or (code and rest):
                    raise ToolError(f"The search failed with code {code}. {rest[-1000:].decode('utf-8', 'replace')}")
                return code
        except TimeoutError:
            raise ToolError(f"The search took over {SEARCH_SECONDS} s. Narrow it, or simplify the pattern.") from None
        return 0


def _excerpt(path: str, row: re.Match[bytes]) -> str:
    """Returns the text of the row's line. If the line is long, returns only the part around the match."""
    text = row[4].decode("utf-8", "replace").removesuffix("\r")
    if len(text) <= _LINE_CHARS:
        return text
    lead, skipped = "", int(row[2] or 0) - 1 - _LEAD_BYTES
    if skipped > _LEAD_BYTES:
        with suppress(OSError), open(path, "rb") as file:
            file.seek(int(row[3]) + skipped)
            lead, text = "...", file.readline(4 * _LINE_CHARS + 4).decode("utf-8", "ignore").rstrip("\r\n")
    return f"{lead}{text[:_LINE_CHARS]}..." if len(text) > _LINE_CHARS else lead + text


def _without_flags(message: str) -> str:
    """Returns ripgrep's error without the paragraphs that advise flags, since the `grep` tool does not take them."""
    kept = [each for each in message.strip().split("\n\n") if not each.startswith("Consider enabling")]
    advice = "\nRewrite the pattern, or run rg in the shell." if "Consider enabling" in message else ""
    return "\n\n".join(kept) + advice


def _argv(files: Files, target: str, query: SearchQuery | None, glob: Glob | None, depth: int = 0) -> list[str]:
    if (ripgrep := files.environment.find_program("rg", [files.root])) is None:
        script = os.path.join(os.path.dirname(__file__), "scan.py")
        return [sys.executable, "-E", "-P", script, target, json.dumps(asdict(query) if query else {"depth": depth})]
    argv = [ripgrep, *_RIPGREP]
    if depth:
        argv.append(f"--max-depth={depth}")
    if not any(os.path.exists(folder / ".git") for folder in (Path(target), *Path(target).parents)):
        argv.append("--no-require-git")  # in a repository, this would let in the ignore files above it
    if glob and glob.is_names_only and all(map(_PLAIN_GLOB.fullmatch, glob.names)):
        argv += [f"--type-add=wanted:{name}" for name in glob.names] + ["--type=wanted"]  # -g would beat .gitignore
    if query is None:
        return [*argv, "--files", "--", target]
    argv += f"-B{query.before}", f"-A{query.after}"
    if query.spans_lines:
        argv.append("--multiline")
    if query.only_first:
        argv.append("-m1")
    return [*argv, *_RIPGREP_LINES, f"--regexp={query.pattern}", "--", target]


def _selects(target: str, glob: Glob | None, path: str) -> bool:
    if path == target:
        return True
    return paths.is_within(target, path) and (glob is None or glob.matches(paths.label(target, path)))


def _shallowest_first(found: Iterable[str]) -> list[str]:
    """Returns the paths sorted by depth, and then by name.

    Each depth is sorted separately to keep the sorts short, since no other thread runs during a sort.
    """
    by_depth: defaultdict[int, list[str]] = defaultdict(list)
    for path in found:
        by_depth[path.count(os.sep)].append(path)
    return [path for depth in sorted(by_depth) for path in sorted(by_depth[depth])]
