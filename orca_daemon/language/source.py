"""This module defines the one interface to language servers, whether the editor or the daemon runs them."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Literal, Protocol

from harness.kernel.frozen import frozen

Method = Literal["documentSymbol", "definition", "references", "hover", "rename"]


@frozen
class Problem:
    """A problem is an error or a warning from a language server."""

    line: int
    """The line number counts from 1."""
    is_error: bool
    message: str


@frozen
class ProblemReport:
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    """These are the problems of each file, by path. A file with an empty list is known to have none."""
    unserved: frozenset[str] = frozenset()
    """These files were asked about, but no server handles them."""


@frozen
class LanguageQuery:
    method: Method
    path: str
    line: int = 0
    """The line number counts from 0."""
    before: str = ""
    """This is the text of the line up to the position that the query is about."""
    new_name: str = ""
    related: Sequence[str] = ()
    """These files contain the name. They are opened too, since some servers know only of files that are open."""

    def characters(self) -> dict[str, int]:
        """Returns the query's column in each encoding whose units a server may count."""
        sizes = {"utf-8": 1, "utf-16": 2, "utf-32": 4}
        codecs = {name: name if size == 1 else f"{name}-le" for name, size in sizes.items()}
        return {name: len(self.before.encode(codecs[name], "replace")) // size for name, size in sizes.items()}


@frozen
class LanguageReply:
    result: Any
    """This is the server's result in the form that LSP gives it, not yet checked."""
    encoding: str = "utf-16"
    """The columns in the result count the units of this encoding."""


class LanguageSource(Protocol):
    async def look(self, files: Sequence[str], *, gone: Sequence[str] = ()) -> ProblemReport:
        """Waits for the servers to report on `files`, and returns the problems of those and of any other reported
        files. Those in `gone` have just been deleted or moved away, which a server may not have noticed.
        """

    async def ask(self, query: LanguageQuery) -> LanguageReply | None:
        """Returns a server's reply to `query`, or None if no server handles the file. Raises `ToolError` if the server
        refuses.
        """


def problems_in(diagnostics: Sequence[Mapping[str, Any]]) -> list[Problem]:
    """Returns the errors and warnings among LSP `diagnostics`, without duplicates.

    Raises `LookupError` or `TypeError` if a diagnostic is malformed.
    """
    found = {
        (each["range"]["start"]["line"], each["range"]["start"]["character"], each["message"]): each
        for each in diagnostics
        if each.get("severity") in (None, 1, 2)
    }
    return [
        Problem(
            line + 1, each.get("severity") != 2, f"{message} ({each['source']})" if each.get("source") else f"{message}"
        )
        for (line, _, message), each in found.items()
    ]
