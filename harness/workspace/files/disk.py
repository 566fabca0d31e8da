"""This module reads and writes bytes on disk in such a way that a failed write leaves the old file whole. All I/O here
blocks.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from harness.kernel import ToolError
from harness.platform import link, system

MAX_FILE_BYTES = 20_000_000

_COPY_SUFFIX = ".orca"
_NOTES_FOLDER = "orca-writing"


class ChangedMeanwhileError(Exception):
    """This error means that the file no longer holds the bytes that the write was planned on."""


def size(path: str, label: str) -> int | None:
    """Returns the size of the file in bytes, or None if there is no such file. Raises `ToolError`, naming the file as
    `label`, for anything but an ordinary file within the size limit.
    """
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{label} is a folder.", advice="Use glob to list its files.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{label} is a device, pipe or socket, not a file.")
    if status.st_size > MAX_FILE_BYTES:
        limit = f"{status.st_size / 1e6:,.0f} MB, over the limit of {MAX_FILE_BYTES // 10**6} MB"
        raise ToolError(f"{label} is {limit}.", advice="Use grep or shell.")
    return status.st_size


def tree_size(folder: str) -> int:
    """Returns how many bytes deleting the folder would free. A file that has another hard link does not count."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += status.st_size if (status := os.lstat(os.path.join(parent, name))).st_nlink == 1 else 0
    return total


def read(path: str) -> bytes:
    """Returns the bytes of the file, but stops reading once it is past the size limit. Checking the size beforehand is
    not enough, because a file can grow and some files report a size of 0.
    """
    descriptor = os.open(path, system.READ_FLAGS)
    try:
        chunks, total = [], 0
        while total <= MAX_FILE_BYTES and (chunk := os.read(descriptor, max(total, 65536))):
            chunks.append(chunk)
            total += len(chunk)
        return b"".join(chunks)
    finally:
        os.close(descriptor)


def create(path: str, data: bytes, mode: int | None = None) -> None:
    """Creates a file that holds `data`, and any missing parent folders. Raises `FileExistsError` instead of replacing
    anything.
    """
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _copy_beside(path, data, 0o666 if mode is None else 0o600) as copy:
        if mode is not None:
            os.chmod(copy, mode)
        system.rename_new(copy, path)


def create_copy(path: str, source: str, mode: int) -> None:
    """Does what `create` does, with the bytes and the modification time of the file `source`."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _copy_beside(path, b"") as copy:
        shutil.copy2(source, copy)
        os.chmod(copy, mode)
        system.rename_new(copy, path)


def replace(path: str, old: bytes, new: bytes) -> None:
    """Replaces the bytes of the file with `new`, and keeps its hard links, owner, mode and attributes. Raises
    `ChangedMeanwhileError` unless the file still holds `old`.
    """
    if not os.access(path, os.W_OK) or not os.stat(path).st_mode & 0o222:
        raise PermissionError("the file is read-only")
    can_copy = os.access(os.path.dirname(path), os.W_OK)
    if can_copy and os.stat(path).st_nlink == 1 and not system.is_open_for_writing(path):
        with _copy_beside(path, new) as copy:
            _expect(path, old)
            if system.replace_file(copy, path):
                return
    # A rename would lose the owner, or cut off hard links or a program that is writing, so write in place. A backup of
    # the old content is left behind only after a crash.
    with _copy_beside(path if can_copy else os.path.join(link.shared_folder(), "backup"), old, is_backup=True) as copy:
        _expect(path, old)
        _overwrite(path, old, new, copy)


def move(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if is_respelling(source, target):
        os.rename(source, target)
    else:
        system.rename_new(source, target)


def is_respelling(source: str, target: str) -> bool:
    """Returns whether `target` names the same file as `source` in another letter case, on a file system that ignores
    case.
    """
    folder, name = os.path.split(target)
    return source.casefold() == target.casefold() and os.path.lexists(target) and name not in os.listdir(folder)


def missing_folders(path: str) -> list[str]:
    """Returns the parent folders of `path` that do not exist yet, deepest first."""
    missing = []
    while not os.path.lexists(parent := os.path.dirname(path)) and parent != path:
        missing.append(path := parent)
    return missing


def remove_empty(folders: Iterable[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            os.rmdir(folder)


def remove_tree(folder: str) -> None:
    """Deletes the folder, including anything read-only, such as git's objects and Go's modules."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in (*folders, *(() if system.HAS_FILE_MODES else files))):
            if not os.path.islink(path):
                os.chmod(path, stat.S_IRWXU)
    if os.path.lexists(folder):
        shutil.rmtree(folder)


def remove_stray_copies() -> None:
    """Deletes the temporary files that killed processes left beside the files that they were writing."""
    with suppress(OSError):
        for note in Path(link.shared_folder(_NOTES_FOLDER)).iterdir():
            with suppress(OSError):
                with note.open("r+b", buffering=0) as file:
                    if not system.try_lock(file.fileno()):
                        continue
                    file.seek(0)
                    if (copy := Path(os.fsdecode(file.read()))).suffix == _COPY_SUFFIX:
                        copy.unlink(missing_ok=True)
                note.unlink()


def _expect(path: str, old: bytes) -> None:
    if read(path) != old:
        raise ChangedMeanwhileError


def _overwrite(path: str, old: bytes, new: bytes, backup: str) -> None:
    mode = os.stat(path).st_mode
    with open(path, "r+b", buffering=0) as file:

        def put(offset: int, data: bytes) -> None:
            file.seek(offset)
            rest = memoryview(data)
            while rest:
                rest = rest[file.write(rest) :]

        try:
            put(len(old), new[len(old) :])  # growth first: a full disk then fails before any old byte is touched
            put(0, new[: len(old)])
            file.truncate(len(new))
            os.fsync(file.fileno())
        except OSError:
            try:
                file.truncate(len(old))
                put(0, old)
            except OSError as error:
                os.rename(backup, kept := f"{backup}.old")
                raise ToolError(f"{path} may be damaged: {error.strerror}. Its old content is in {kept}.") from error
            raise
        finally:
            with suppress(OSError):
                if os.stat(path).st_mode != mode:  # a write clears the set-id bits
                    os.chmod(path, stat.S_IMODE(mode))


@contextmanager
def _copy_beside(path: str, data: bytes, mode: int = 0o600, *, is_backup: bool = False) -> Iterator[str]:
    """Writes `data` to a temporary file beside `path`, yields that file's path, and deletes the file afterwards.

    With `is_backup`, `remove_stray_copies` never deletes a copy that a killed process leaves behind, because the file
    at `path` may be half written.
    """
    folder, name = os.path.split(path)
    copy = os.path.join(folder, f".{name[:40]}.{os.urandom(4).hex()}{_COPY_SUFFIX}")
    with nullcontext() if is_backup else _noted(copy):
        try:
            with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield copy
        finally:
            with suppress(FileNotFoundError):
                os.unlink(copy)


@contextmanager
def _noted(copy: str) -> Iterator[None]:
    """Leaves a note that lets `remove_stray_copies` find `copy` if this process dies within the block.

    A lock on the note shows that this process is still alive. A process id would mean nothing to a process in another
    container.
    """
    with ExitStack() as undoing:
        with suppress(OSError):  # a full temporary folder must not stop a write
            note = Path(link.shared_folder(_NOTES_FOLDER), os.urandom(8).hex())
            undoing.callback(_remove, note)
            if system.try_lock((file := undoing.enter_context(note.open("xb", buffering=0))).fileno()):
                file.seek(0)
                file.write(os.fsencode(copy))
        yield


def _remove(note: Path) -> None:
    with suppress(OSError):
        note.unlink()


def is_locked(path: Path) -> bool:
    """Returns whether any process holds the lock of the file at `path`. Raises `OSError`."""
    with path.open("r+b") as file:
        is_free = system.try_lock(file.fileno())
        system.unlock(file.fileno())
        return not is_free
