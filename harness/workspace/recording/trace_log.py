"""This module turns a log of the tracer into what each trace has done. Its functions block."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harness.tool_folders import ToolFolders
from harness.tracer.log import KeptVersion, LogReader, Stamp, version_from_json
from harness.workspace.files import content, disk
from harness.workspace.files.content import Content
from harness.workspace.recording.calls import is_among
from harness.workspace.snapshots.differences import Difference, Outcome, is_older

_MAX_LOADED_BYTES = 600_000_000


@dataclass(slots=True)
class TraceLog:
    outcomes: defaultdict[int, Outcome] = field(default_factory=lambda: defaultdict(Outcome))
    """This has what each trace did, by its number."""
    ended: list[int] = field(default_factory=list)
    """The number of a trace is here once for each of its commands whose last process has ended."""


@dataclass(slots=True)
class _Segment:
    """A segment is what one trace did to one file, with no write by anybody else in between."""

    trace: int
    path: str
    old: KeptVersion | None
    is_made: bool
    new: KeptVersion | None = None
    is_finished: bool = False
    is_shared: bool = False
    following: "_Segment | None" = None
    moved_from: str = ""


def read(
    log: LogReader, root: str, tool_folders: ToolFolders, importing: dict[int, int], began_ns: dict[int, int]
) -> TraceLog:
    """Returns what the log says. `began_ns` has the time at which each trace began, and `importing` has it for those
    that can move in files from elsewhere.
    """
    found, segments, latest = TraceLog(), list[_Segment](), dict[str, _Segment]()
    importing = dict(importing)
    for kind, trace, *details in log.entries():
        if kind == "old":
            segments.append(segment := _Segment(trace, details[0], version_from_json(details[1]), details[2]))
            if segment.path in latest:
                latest[segment.path].following = segment
            latest[segment.path] = segment
        elif kind == "new" and (last := latest.get(details[0])):
            last.new, last.is_shared, last.is_finished = version_from_json(details[1]), details[2], True
        elif kind == "moved" and (source := latest.get(details[0])) and (target := latest.get(details[1])):
            target.moved_from = source.moved_from or (source.path if source.old else target.moved_from)
        elif kind == "refused":
            found.outcomes[trace].refused[details[0]] = details[1]
        elif kind == "imported":
            importing[trace] = began_ns.get(trace, 0)
        elif kind == "distrusted":
            tool_folders.distrust(details[0])
        elif kind == "ended":
            found.ended.append(trace)
    loader = _Loader(log)
    tool_folders.forget()
    repositories = {
        each.path.partition("/.git/")[0]: each.trace
        for each in segments
        if each.path.endswith("/.git/HEAD") and not each.old
    }
    unlisted = {f"{folder}/.git" if folder == root else folder for folder in repositories}
    for folder, trace in repositories.items():
        if folder != root and os.path.isdir(folder):
            found.outcomes[trace].new_repositories.append(folder)
    for segment in segments:
        if segment.old or not (tool_folders.covers(os.path.dirname(segment.path)) or is_among(segment.path, unlisted)):
            loader.add(segment, found.outcomes[segment.trace], importing.get(segment.trace, 0))
    return found


class _Loader:
    def __init__(self, log: LogReader) -> None:
        self._log = log
        self._room = _MAX_LOADED_BYTES

    def add(self, segment: _Segment, outcome: Outcome, importing_since_ns: int) -> None:
        path, is_certain = segment.path, segment.is_finished and not segment.is_shared
        if segment.is_finished and _stamp(segment.old) == _stamp(segment.new) and not _is_loadable(segment.new):
            return
        try:
            if segment.old and segment.old.place is None:
                self._add_unkept(segment, segment.old.stamp, outcome)
                return
            old = self._content(segment.old)
            new, is_known = self._new_content(segment)
        except OSError:
            outcome.not_covered.append(path)
            return
        if old != new:
            came_in = not old and is_older(path, importing_since_ns)
            found = Difference(path, old, new, is_certain and is_known, came_in, segment.is_made)
            outcome.differences.append(replace(found, moved_from=segment.moved_from) if segment.moved_from else found)
        elif old:
            outcome.passed_through.add(path)

    def _add_unkept(self, segment: _Segment, old: Stamp, outcome: Outcome) -> None:
        """Adds a change whose old bytes were not kept: one of the mode alone, or one to a large file of the agent's."""
        if (new := _stamp(segment.new)) and new._replace(mode=old.mode) == old:
            before, after = (content.unloaded(old.size, old.modified_ns, each.mode, "") for each in (old, new))
            outcome.differences.append(Difference(segment.path, before, after, not segment.is_shared))
        elif not segment.is_made:
            outcome.not_covered.append(segment.path)

    def _new_content(self, segment: _Segment) -> tuple[Content | None, bool]:
        """Returns the content that the segment left, and True. If that is not known, returns what came next instead."""
        if segment.is_finished and (segment.new is None or segment.new.place is not None):
            return self._content(segment.new), True
        if (following := segment.following) and not (following.old and following.old.place is None):
            return self._content(following.old), _stamp(following.old) == _stamp(segment.new)
        now = Stamp.at(segment.path)
        return self._content(now and KeptVersion(now, segment.path)), now == _stamp(segment.new)

    def _content(self, version: KeptVersion | None) -> Content | None:
        if version is None:
            return None
        (_, size, _, mode), place = version
        self._room -= size if size <= disk.MAX_FILE_BYTES else 0
        if isinstance(place, tuple):
            return Content(self._log.read(*place), mode)
        assert place
        with suppress(OSError):
            if found := (self._room > 0 and content.read(place)) or content.identify(place):
                return found._replace(mode=mode)
        raise FileNotFoundError(place)


def _stamp(version: KeptVersion | None) -> Stamp | None:
    return version.stamp if version else None


def _is_loadable(version: KeptVersion | None) -> bool:
    return version is not None and isinstance(version.place, tuple)
