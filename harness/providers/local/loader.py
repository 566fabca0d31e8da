"""This module fetches and loads a model in the background, only once however many requests wait for it."""

import asyncio
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TYPE_CHECKING

from harness.environment import Environment
from harness.kernel import ModelError, NoticeEvent
from harness.providers.local.names import HubName
from harness.providers.local.progress import Progress, ProgressDisplay, Stopped

if TYPE_CHECKING:
    from harness.providers.local.engine import Engine

_POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 0.5


class Loader:
    """A loader loads one model in a background thread, which stops when the last request stops waiting for the model.

    After such a stop, or a failure, the next request starts the loading again.
    """

    def __init__(
        self, source: Path | HubName, folder: Path, context_window: int, environment: Environment | None
    ) -> None:
        self.engine: Engine | None = None
        self._source = source
        self._folder = folder
        self._environment = environment
        self._context_window = context_window
        self._attempt: tuple[Progress, Future[None]] | None = None
        self._waiting = 0
        self._loading = threading.Lock()

    async def load(self) -> AsyncGenerator[NoticeEvent, None]:
        """Loads the model and sets `engine`, yielding progress notices meanwhile. Raises `ModelError` if loading
        fails.
        """
        if self.engine:
            return
        if not self._attempt or self._attempt[0].stopped or self._attempt[1].done():
            self._attempt = Progress(), Future()
            # An executor's thread would be waited for at exit, however long its download had stalled.
            threading.Thread(target=self._work, args=self._attempt, name="local model", daemon=True).start()
        progress, outcome = self._attempt
        display = ProgressDisplay(progress)
        self._waiting += 1
        try:
            while True:
                is_done = outcome.done()
                for notice in display.update():
                    yield notice
                if is_done:
                    break
                await asyncio.sleep(_POLL_SECONDS)
            outcome.result()
        finally:
            self._waiting -= 1
            if not self._waiting:
                progress.stopped = True
            display.clear()

    async def aclose(self) -> None:
        if self._attempt:
            progress, outcome = self._attempt
            progress.stopped = True
            # The thread gets a moment to delete a half-written file. The next fetch deletes whatever is left.
            await asyncio.to_thread(wait, [outcome], _CLEAN_UP_SECONDS)
        engine, self.engine = self.engine, None
        if engine:
            engine.close()

    def _work(self, progress: Progress, outcome: Future[None]) -> None:
        try:
            self._prepare(progress)
        except ModelError as error:
            outcome.set_exception(error)
        except Stopped:
            outcome.set_exception(ModelError("The local model was closed while it was loading.", code="engine"))
        except ImportError as error:
            message = f"The local engine does not run on this machine: {error}. Install the `local` extra again."
            outcome.set_exception(ModelError(message, code="engine"))
        except Exception as error:
            message = f"Cannot start {self._source}: {type(error).__name__}: {error}. Try again, or pick another model."
            outcome.set_exception(ModelError(message, code="engine"))
        else:
            outcome.set_result(None)

    def _prepare(self, progress: Progress) -> None:
        from harness.providers.local.engine import Engine

        path = self._source
        if isinstance(path, HubName):
            from harness.providers.local.store import fetch

            path = fetch(path, self._folder, progress, self._environment)
        with self._loading:  # an attempt that was stopped too late still delivers its engine
            self.engine = self.engine or Engine(path, self._context_window, progress)
