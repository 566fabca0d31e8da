"""This module reads and writes the small state files that several daemons share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness import atomic
from harness.kernel import RunError
from harness.workspace.files.stamps import Stamp, stamp

MAX_BYTES = 50_000_000

T = TypeVar("T")


class StoredFile(Generic[T]):
    """This is a JSON file of the form `{"version": 1, KEY: ...}`. A file that cannot be read is never overwritten.

    `decode` gets the value under `key`, or None if there is no file. It must raise if the value's shape is wrong.
    """

    def __init__(self, path: Path, key: str, decode: Callable[[Any], T], encode: Callable[[T], object]) -> None:
        self.path = path
        self._key = key
        self._decode = decode
        self._encode = encode
        self._known: tuple[Stamp, T] | None = None

    def read(self) -> T:
        """Returns the decoded value, and reads the file again only if it has changed. Raises `RunError`."""
        now = stamp(str(self.path))
        if self._known is None or self._known[0] != now:
            self._known = now, self._load()
        return self._known[1]

    def update(self, change: Callable[[T], T]) -> None:
        """Replaces the stored value with `change(value)`, under a lock. Blocks. Raises `RunError`."""

        def content() -> bytes:
            return json.dumps({"version": 1, self._key: self._encode(change(self._load()))}, indent=1).encode() + b"\n"

        rewrite(self.path, content)
        self._known = None

    def _load(self) -> T:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
            content = json.loads(self.path.read_text("utf-8-sig"))
            if content["version"] != 1:
                raise ValueError(f"its version is {content['version']!r}, and this orca-daemon reads 1")
            return self._decode(content[self._key])
        except (FileNotFoundError, NotADirectoryError):
            return self._decode(None)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            message = f"Cannot read {self.path} ({error}). It counts for nothing until it is fixed or deleted."
            raise RunError(message, code="storage") from error


def rewrite(path: Path, content: Callable[[], bytes]) -> None:
    """Atomically replaces the file with `content()`, which is called under a lock. Blocks. Raises `RunError`."""
    from filelock import FileLock

    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path = path.resolve()
        with FileLock(path.with_suffix(".lock"), timeout=10):
            atomic.write(path, content(), durable=True)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.", code="storage") from error
