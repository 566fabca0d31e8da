"""This module learns from the operating system when a file that the model has read changes."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

DEAF_SECONDS = 2.0

_STEP_MS = 30
_LONGEST_PAUSE_SECONDS = 1.0
_Watches = Generator[set[tuple[Any, str]], None, None]


class Watcher:
    """A watcher calls `on_change` when a file that was added to it may have changed.

    It watches only the folders of the added files, without recursion, so the size of the repository does not matter. A
    watch on a file itself would go silent after one atomic save.
    """

    def __init__(self, on_change: Callable[[str], None], on_trouble: Callable[[str], None]) -> None:
        self._on_change = on_change
        self._on_trouble = on_trouble
        self._files: set[str] = set()
        self._unwatched: set[str] = set()
        self._folders: frozenset[str] = frozenset()
        self._watched_since: dict[str, float] = {}
        self._heard: dict[str, float] = {}
        self._active_at = 0.0
        self._has_warned = False
        self._is_closed = False
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None

    def add(self, path: str) -> None:
        self._files.add(path)
        if (folder := os.path.dirname(path)) not in self._watched_since:
            self._unwatched.add(path)
            self._watch(self._folders | {folder})

    def keep_only(self, files: set[str]) -> None:
        self._files &= files
        self._unwatched &= files
        self._heard = {path: when for path, when in self._heard.items() if path in files}
        self._watch(frozenset(map(os.path.dirname, self._files)))

    def expect(self, path: str, since: float) -> None:
        """Warns if no event arrives for `path`, which the caller has found to have changed after the time `since`."""

        def check() -> None:
            if self._heard.get(path, 0) < since:
                self._trouble(f"no event came for {path}, as happens on some container and network mounts")

        if self._watched_since.get(os.path.dirname(path), since) < since:
            self._loop.call_later(DEAF_SECONDS, check)

    async def close(self) -> None:
        self._is_closed = True
        self._wake.set()
        if self._thread:
            await asyncio.to_thread(self._thread.join)

    def _watch(self, folders: frozenset[str]) -> None:
        self._folders = folders
        self._watched_since = {folder: when for folder, when in self._watched_since.items() if folder in folders}
        self._wake.set()
        if self._thread is None and folders and not self._is_closed:
            self._loop = asyncio.get_running_loop()
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def _run(self) -> None:
        """Watches the folders until the watcher is closed, on the watcher's own thread. A set of watches cannot grow,
        so a new set replaces it when the folders change, and the old set is closed only once the new set is in place.
        """
        watches: _Watches | None = None
        while not self._is_closed:
            self._wake.clear()
            folders = [folder for folder in self._folders if os.path.isdir(folder)]
            previous, watches = watches, _watching(folders) if folders else None
            if watches and self._pass_on(watches):  # its first answer shows that the watches are in place
                self._post(self._started, folders, time.monotonic())
            if previous:
                self._pass_on(previous)
                previous.close()
            self._active_at = time.monotonic()
            while watches and not self._wake.wait(self._pause()) and self._pass_on(watches):
                pass
            self._wake.wait()
        if watches:
            watches.close()

    def _pause(self) -> float:
        """Returns how many seconds to wait before asking for events again. The library gathers events by itself, so the
        longer no event has come, the less often it is asked.
        """
        return min((time.monotonic() - self._active_at) / 20, _LONGEST_PAUSE_SECONDS)

    def _pass_on(self, watches: _Watches) -> bool:
        """Waits a moment for events, and passes them to the event loop. Returns whether the watches still work."""
        try:
            events = next(watches, None)
        except (OSError, RuntimeError) as error:
            self._post(self._trouble, str(error))
            return False
        if events:
            self._active_at = time.monotonic()
            self._post(self._changed, {path for _, path in events})
        return events is not None

    def _post(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _started(self, folders: list[str], when: float) -> None:
        self._watched_since = dict.fromkeys(self._folders.intersection(folders), when)
        for path in [path for path in self._unwatched if os.path.dirname(path) in self._watched_since]:
            self._unwatched.remove(path)
            self._on_change(path)  # it may have changed before its watch was in place

    def _changed(self, paths: set[str]) -> None:
        if paths & self._folders:  # a folder that was replaced needs a new watch
            self._unwatched |= self._files
            self._watched_since = {}
            self._wake.set()
        for path in paths & self._files:
            self._heard[path] = time.monotonic()
            self._on_change(path)

    def _trouble(self, reason: str) -> None:
        if not self._has_warned and not self._is_closed:
            self._has_warned = True
            self._on_trouble(
                f"Cannot watch for changes to files ({reason}). They are still noticed before each turn, and nothing "
                "unseen is overwritten."
            )


def _watching(folders: list[str]) -> _Watches:
    from watchfiles import watch

    return watch(
        *folders,
        watch_filter=None,
        debounce=200,
        step=_STEP_MS,
        rust_timeout=3 * _STEP_MS,
        yield_on_timeout=True,
        force_polling=False,
        recursive=False,
        ignore_permission_denied=True,
    )
