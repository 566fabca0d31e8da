"""This module follows each write of a traced command, from the moment that it is held until the command has finished.

A write is finished when its system calls have returned and nobody has the file open for writing. The new content is
taken then, so that whatever somebody else writes later stays theirs. A write is shared, and so not certainly the
command's alone, if the file was open elsewhere, or was closed, moved or deleted more often than the command did that.
"""

import itertools
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

assert sys.platform == "linux"

from harness import tool_folders
from harness.tracer import keeping
from harness.tracer.keeping import Danger, Keeper
from harness.tracer.leases import is_open_for_writing
from harness.tracer.log import KeptVersion, LogWriter, Stamp
from harness.tracer.system_calls import Operation, has_returned
from harness.tracer.watching import FolderEvents

_NEW_FILE_BYTES = 1_000_000
_COPIES_OF_ONE_FILE = 4  # a loop that appends to a file must not have the whole file copied each time round
_MAX_REMEMBERED = 500_000


class _Write:
    """This is the work of one trace on one file, as far as one log has it."""

    __slots__ = ("due_events", "finish_count", "is_logged", "is_shared", "left", "old", "path", "threads", "trace")

    def __init__(self, trace: int, path: str, old: KeptVersion | None, is_shared: bool) -> None:
        self.trace = trace
        self.path = path
        self.old = old
        self.is_shared = is_shared
        self.is_logged = False
        self.threads: dict[int, int] = {}
        """These threads may still be in a call on the file. The value counts the events that will tell of its end."""
        self.due_events = 0
        self.left: Stamp | None = None
        """This is the file's stamp from when the write was last finished."""
        self.finish_count = 0


class Writes:
    """This class keeps and logs the writes under `root`, in logs that it puts into `folder`."""

    def __init__(self, root: str, folder: str) -> None:
        self.events = FolderEvents()
        self.has_news = False
        """This is true if the log has something for the daemon."""
        self._root = root
        self._has_own_git = os.path.isfile(f"{root}/.git/commondir")
        """This is true in a copy, where commands may commit. Git's own state is never undone."""
        self._folder = folder
        self._keeper = Keeper(LogWriter(folder, 1))
        self._tool_folders = tool_folders.ToolFolders(root)
        self._unfinished: dict[str, _Write] = {}
        self._finished: dict[str, _Write] = {}
        self._calls: dict[int, tuple[int, list[_Write]]] = {}
        """This maps a thread to the number of its latest system call, and to the writes that the call belongs to."""
        self._made: dict[str, Stamp | None] = {}
        """This holds the files that traced commands made and nobody else has changed, each as it was last left."""
        self._disposable: set[str] = set()
        self._hard_links: dict[int, list[str]] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._unfinished)

    def begin_trace(self) -> None:
        self._tool_folders.forget()
        self._hard_links = None

    def end_trace(self, trace: int) -> None:
        for write in [each for each in self._unfinished.values() if each.trace == trace]:
            write.is_shared |= is_open_for_writing(write.path)
            self._finish(write)
        self._keeper.log.add("ended", trace)
        self.has_news = True

    def dispose_of(self, paths: Iterable[str]) -> None:
        """Stops keeping these ignored files, for as long as only traced commands change them."""
        self._disposable.update(paths)

    def before(self, trace: int, thread: int, number: int, operation: Operation | None) -> None:
        """Keeps all that `operation` may destroy. Raises `OSError` if that fails, and then the call must not go on."""
        if operation and (self._unfinished or self._finished):
            self.take_events()  # those of the thread's last call must not be counted against this one
        self.returned(thread)
        if operation is None:
            return
        writes: list[_Write] = []
        self._calls[thread] = number, writes
        for path, danger, event_count in self._affected(trace, thread, operation):
            try:
                write = self._begin(trace, path, danger)
            except OSError as error:
                self._keeper.log.add("refused", trace, path, error.strerror)
                self.has_news = True
                raise
            writes.append(write)
            write.due_events += event_count - write.threads.get(thread, 0)  # a swap names each of its files twice
            write.threads[thread] = event_count
            self.events.watch(os.path.dirname(path))
        if not writes:
            del self._calls[thread]
        elif operation.effect == "move":
            self._carry_open_files(operation.source, operation.path, thread)

    def returned(self, thread: int, *, has_run: bool = True) -> None:
        """Notes that the thread has left its latest system call, which was not carried out unless `has_run`."""
        for write in self._calls.pop(thread, (0, []))[1]:
            event_count = write.threads.pop(thread, 0)
            if not has_run:
                write.due_events -= event_count
            self._finish_if_done(write)

    def take_events(self) -> None:
        heard = {}
        for path in self.events.take():
            if write := self._unfinished.get(path):
                write.due_events -= 1
                write.is_shared |= write.due_events < 0
                heard[path] = write
        for write in heard.values():
            if write.due_events <= 0:
                write.threads = {thread: 0 for thread, event_count in write.threads.items() if not event_count}
            self._finish_if_done(write)

    def check(self) -> None:
        """Finishes the writes whose end no event has told of."""
        self.take_events()
        for thread, (number, writes) in list(self._calls.items()):
            if not any(thread in each.threads for each in writes) or has_returned(thread, number):
                self.returned(thread)
        for write in list(self._unfinished.values()):
            self._finish_if_done(write)

    def turn_log(self) -> LogWriter:
        """Closes the log and returns it. A file that is still being written is in it as it is now, and goes on from
        there in the next log.
        """
        self.check()
        closed, going_on = self._keeper, list(self._unfinished.values())
        self._keeper = Keeper(LogWriter(self._folder, closed.log.number + 1))
        for write in going_on:
            with suppress(OSError):
                self._carry_over(write, closed)
        self._finished.clear()
        self.events.keep_only({os.path.dirname(each.path) for each in going_on})
        if len(self._made) > _MAX_REMEMBERED:
            self._made.clear()
            self._disposable.clear()
        self.has_news = False
        closed.log.close()
        return closed.log

    def _affected(self, trace: int, thread: int, operation: Operation) -> Iterator[tuple[str, Danger, int]]:
        """Yields each file that the operation may change, the danger to it, and how many events will follow."""
        effect, path, source = operation
        if self._hard_links is not None and self._is_in_project(source) and (stamp := Stamp.at(source)):
            self._hard_links.setdefault(stamp.inode, [source]).append(path)
        if effect == "move":
            yield from self._moved(trace, source, path)
        elif effect == "swap":
            for each, danger, _ in itertools.chain(self._moved(trace, source, path), self._moved(trace, path, source)):
                yield each, danger, 2 if each in (source, path) else 0
        elif not self._is_in_project(path):
            return
        elif effect in ("create", "link"):
            if self._is_kept(path) and not os.path.lexists(path):
                yield path, "none", 0
        elif effect == "remove":
            if self._is_kept(path) and Stamp.at(path):
                yield path, "removed", 1
        else:
            for name in filter(self._is_kept, self._names_of(path)):
                if effect == "chmod":
                    yield name, "none", 0
                elif _can_write(thread, path):
                    yield name, "overwritten", 1 if effect == "open" and name == path else 0

    def _moved(self, trace: int, source: str, target: str) -> Iterator[tuple[str, Danger, int]]:
        if not (self._is_in_project(source) and self._is_in_project(target)):
            return  # the project is a mount of its own, so such a move fails, and the program copies instead
        is_folder = os.path.isdir(source) and not os.path.islink(source)
        keeps_source, keeps_target = (self._is_kept(f"{each}/" if is_folder else each) for each in (source, target))
        is_tools = is_folder and self._has_trusted_marker(source)
        if is_tools:  # pytest and Cargo fill a folder under another name, before its marker exempts it
            made = dict.fromkeys([*self._made, *self._unfinished])
            yield from ((each, "removed", 0) for each in made if each.startswith(f"{source}/"))
        if is_tools or not (keeps_source or keeps_target):
            self._forget_folders(is_folder)
            return
        if not keeps_source:
            self._keeper.log.add("imported", trace)
        inside = (each[len(source) :] for each in self._files_in(source, keeps_source))
        for rest in inside if is_folder else [""] if Stamp.at(source) else []:
            if keeps_source:
                yield source + rest, "removed", 0 if is_folder else 1
            if keeps_target:
                yield target + rest, "removed", 0 if is_folder else 1
                self._keeper.log.add("moved", trace, source + rest, target + rest)
        self._forget_folders(is_folder)

    def _forget_folders(self, has_moved_folder: bool) -> None:
        if has_moved_folder:
            self._tool_folders.forget()
            self._hard_links = None

    def _has_trusted_marker(self, folder: str) -> bool:
        has_marker = any(os.path.isfile(os.path.join(folder, name)) for name in tool_folders.MARKERS)
        return has_marker and self._tool_folders.covers(folder)

    def _carry_open_files(self, source: str, target: str, thread: int) -> None:
        """Expects the closing of files that are moved while they are open under their new names."""
        for path in [each for each in self._unfinished if each == source or each.startswith(f"{source}/")]:
            old, new = self._unfinished[path], self._unfinished.get(target + path[len(source) :])
            if new and (closings := old.due_events - old.threads.get(thread, 0)) > 0:
                old.due_events -= closings
                new.due_events += closings
                new.is_shared |= old.is_shared

    def _begin(self, trace: int, path: str, danger: Danger) -> _Write:
        stamp = Stamp.at(path)
        if stamp and danger == "overwritten":
            self._keeper.protect(stamp)
        if (write := self._unfinished.get(path)) and write.trace != trace:
            self.check()
        write = self._unfinished.get(path)
        if write is None and (last := self._finished.get(path)) and (last.trace, last.left) == (trace, stamp):
            write, last.due_events = last, 0
            write.is_shared |= stamp is not None and is_open_for_writing(path)
        if write is None:
            if self._made.get(path, 0) != stamp:
                self._made.pop(path, None)
                self._disposable.discard(path)
            if stamp is None:
                self._note_new(trace, path)
            write = _Write(trace, path, None, stamp is not None and is_open_for_writing(path))
            self._log_old(write, stamp, danger)
        elif danger != "none" and write.old and write.old.place is None and path not in self._made:
            self._log_new(write, self._keeper)  # so far only its mode was changed, which needed no copy
            self._log_old(write, stamp, danger)
        write.is_shared |= write.trace != trace
        self._unfinished[path] = write
        return write

    def _note_new(self, trace: int, path: str) -> None:
        self._made[path] = None
        folder, name = os.path.split(path)
        if name in tool_folders.MARKERS and any(each not in self._made for each in self._files_in(folder, True)):
            self._tool_folders.distrust(folder)
            self._keeper.log.add("distrusted", trace, folder)

    def _log_old(self, write: _Write, stamp: Stamp | None, danger: Danger) -> None:
        """Keeps the file's present version as the one that `write` replaces. What a traced command made needs no
        copy if it is large, since an undo of that command only deletes it.
        """
        path = write.path
        write.is_logged = path not in self._disposable
        if write.is_logged:
            is_needed = stamp and not (path in self._made and stamp.size > keeping.SMALL_BYTES)
            write.old = stamp and self._keeper.old_version(path, stamp, danger if is_needed else "none")
            self._keeper.log.add("old", write.trace, path, write.old, path in self._made)

    def _log_new(self, write: _Write, keeper: Keeper) -> None:
        path = write.path
        write.left, write.finish_count = (stamp := Stamp.at(path)), write.finish_count + 1
        if path in self._made:
            self._made[path] = stamp
        if write.is_shared or (stamp is None and path not in self._disposable):
            self._made.pop(path, None)
        if write.is_logged:
            limit = keeping.SMALL_BYTES if write.old else _NEW_FILE_BYTES
            new = stamp and keeper.new_version(path, stamp, limit if write.finish_count <= _COPIES_OF_ONE_FILE else -1)
            if path not in self._unfinished:
                write.is_shared |= self._has_other_writer(write)
            keeper.log.add("new", write.trace, path, new, write.is_shared, time.time())
            self.has_news = True

    def _has_other_writer(self, write: _Write) -> bool:
        """Returns whether somebody else's write may be in the content that has just been read for a finished write.
        Such a writer either still has the file open, or has caused an event.
        """
        return is_open_for_writing(write.path) or self.events.peek().count(write.path) > write.due_events

    def _carry_over(self, write: _Write, closed: Keeper) -> None:
        if write.old and isinstance(write.old.place, str):  # it is too large to copy again, so it is listed at its end
            write.old = write.old._replace(place=self._keeper.log.keep_link(write.old.place))
            closed.log.add("new", write.trace, write.path, write.old, False, time.time())
            self._keeper.log.add("old", write.trace, write.path, write.old, False)
        else:
            write.finish_count = 0
            self._log_new(write, closed)
            self._log_old(write, write.left, "overwritten")

    def _finish_if_done(self, write: _Write) -> None:
        if not write.threads and self._unfinished.get(write.path) is write and not is_open_for_writing(write.path):
            self._finish(write)

    def _finish(self, write: _Write) -> None:
        self._finished[write.path] = self._unfinished.pop(write.path)
        write.threads.clear()
        with suppress(OSError):  # without a "new" entry, the daemon takes the file as it is then, as uncertain
            self._log_new(write, self._keeper)
        if os.path.basename(write.path) in tool_folders.MARKERS:
            self._tool_folders.forget()

    def _is_in_project(self, path: str) -> bool:
        return path.startswith(self._root) and path[len(self._root) : len(self._root) + 1] == "/"

    def _is_kept(self, path: str) -> bool:
        is_gits = self._has_own_git and path.startswith(f"{self._root}/.git/")
        return not (is_gits or self._tool_folders.covers(path.rpartition("/")[0]))

    def _names_of(self, path: str) -> list[str]:
        """Returns `path` and the other hard links to its file, all of which change when it is written."""
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return [path]
        if not stat.S_ISREG(status.st_mode):
            return []
        if status.st_nlink == 1:
            return [path]
        if self._hard_links is None:
            self._hard_links = {}
            for each in self._files_in(self._root, True):
                with suppress(OSError):
                    if (other := os.lstat(each)).st_nlink > 1:
                        self._hard_links.setdefault(other.st_ino, []).append(each)
        others = set(self._hard_links.get(status.st_ino, ())) - {path}
        return [path, *(each for each in others if (stamp := Stamp.at(each)) and stamp.inode == status.st_ino)]

    def _files_in(self, top: str, skips_tool_folders: bool) -> Iterator[str]:
        waiting = [top]
        while waiting:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry.path
                    elif not (skips_tool_folders and self._tool_folders.covers(entry.path)):
                        waiting.append(entry.path)


def _can_write(thread: int, path: str) -> bool:
    """Returns whether the thread could write to the file, which it may see on a read-only mount."""
    seen = f"/proc/{thread}/root{path}"
    return os.access(seen if os.path.lexists(path) else os.path.dirname(seen), os.W_OK)
