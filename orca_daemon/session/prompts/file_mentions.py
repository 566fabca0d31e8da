"""This module finds the files that the text of a prompt names with `@`."""

import os
import re
from typing import NamedTuple

from harness.kernel import Json
from harness.workspace import Workspace
from orca_daemon.policy import sensitive_paths
from orca_daemon.wire import uris

MAX_MENTIONS = 50
_LIKE_A_FILE = re.compile(
    r"[\w./ -]*(?:/[\w -]*\.\w{1,9}|\.(?:py|[cm]?[jt]sx?|json|toml|ya?ml|md|txt|rs|go|java|lua|sh|c|h))"
)
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|([^\s"]{1,1000}))')
_WITH_LINES = re.compile(r"(.+?)(?::|#L)([1-9]\d{0,8})(?:-L?([1-9]\d{0,8}))?")


class Mentions(NamedTuple):
    attachments: list[Json]
    missing: list[str]
    """These names look like paths, but do not exist."""
    withheld: list[str]
    """These name files that the model could not read without asking. The text may have been pasted, so none of them is
    attached.
    """


def mentions_in(text: str, workspace: Workspace) -> Mentions:
    """Returns what `text` names with `@path`, `@"a path"` or `@path:2-4`."""
    found = Mentions([], [], [])
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)[: 20 * MAX_MENTIONS]):
        readings = [(quoted, None)] if quoted else _readings(bare)
        places = ((name, os.path.join(workspace.root, name.replace("\0", "")), span) for name, span in readings)
        name, path, span = next((each for each in places if each[0] and os.path.exists(each[1])), ("", "", None))
        if not name:
            if _LIKE_A_FILE.fullmatch(likeliest := readings[-1][0]):
                found.missing.append(likeliest)
        elif _may_read_unasked(path := os.path.realpath(path), workspace):
            attachment = {"uri": uris.to_uri(path), **({"range": span} if span else {})}
            if attachment not in found.attachments and len(found.attachments) < MAX_MENTIONS:
                found.attachments.append(attachment)
        elif os.path.isfile(path):
            found.withheld.append(name)
    return found


def _may_read_unasked(path: str, workspace: Workspace) -> bool:
    return sensitive_paths.is_inside(workspace.roots(), path) and not workspace.conceals(path)


def _readings(word: str) -> list[tuple[str, Json | None]]:
    """Returns the names, each with its range, that a word may stand for. The most literal one comes first."""
    readings: list[tuple[str, Json | None]] = [(word, None), (word := word.rstrip(".,;:!?)'`"), None)]
    if match := _WITH_LINES.fullmatch(word):
        first, last = sorted([int(match[2]), int(match[3] or match[2])])
        readings.append(
            (match[1], {"start": {"line": first - 1, "character": 0}, "end": {"line": last, "character": 0}})
        )
    return readings
