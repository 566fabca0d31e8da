"""This module runs a list of tasks, each on a worker of its own."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.attempt import MAX_MESSAGE_CHARS, Attempt, WorkerSettings
from orca_daemon.fleet.launchers import Launcher, WorkerSpec
from orca_daemon.fleet.link import PATIENCE_SECONDS, TOKEN_VARIABLE, LinkError, WorkerLink, first_of
from orca_daemon.fleet.listener import Listener
from orca_daemon.fleet.results import Results, TaskRecord
from orca_daemon.fleet.tasks import Task

MAX_ATTEMPTS = 3

_TRANSFER_SECONDS = 900
_EXIT_SECONDS = 5


@frozen
class BatchOptions:
    jobs: int
    start_timeout: float
    max_tokens: int | None
    worker_flags: Sequence[str]
    worker_variables: Mapping[str, str]


class TaskBatch:
    """A batch runs the tasks that have not completed before, and calls `on_change` when a task starts, is retried or
    ends.

    Construction raises `UsageError` if a task completed on another commit, since the patches of a batch must fit
    together.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        settings: WorkerSettings,
        plan: BatchOptions,
        results: Results,
        on_change: Callable[["TaskBatch", TaskRecord], None],
    ) -> None:
        finished = {task.id: results.finished(task) for task in tasks}
        if stale := next((each for each in finished.values() if each and each.commit != settings.head.commit), None):
            raise UsageError(
                f"{stale.id} in {results.folder} was done on commit {stale.commit[:12]}, and HEAD is now "
                f"{settings.head.commit[:12]}. Check that commit out to go on, or choose another --out."
            )
        self.records = {
            task.id: finished[task.id] or TaskRecord(id=task.id, digest=task.digest, commit=settings.head.commit)
            for task in tasks
        }
        self.due = [task for task in tasks if not finished[task.id]]
        self.running: set[str] = set()
        """These are the ids of the tasks that have a worker now."""
        self.ended = self.tokens = 0
        self._settings = settings
        self._plan = plan
        self._results = results
        self._on_change = on_change
        self._out_of_tokens: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self, listener: Listener, launcher: Launcher) -> None:
        """Runs the tasks in `due`. However the batch ends, no worker is left running and the summary is written.

        Raises `OSError` if the results cannot be written.
        """

        async def lane(waiting: Iterator[Task]) -> None:
            while not self._out_of_tokens.done() and (task := next(waiting, None)):
                await self._carry_out(task, listener, launcher)

        waiting = iter(self.due)
        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(self._plan.jobs, len(self.due))):
                    lanes.create_task(lane(waiting))
        except* OSError as errors:
            raise errors.exceptions[0] from None
        finally:
            self._results.summarise(self.records.values())

    async def _carry_out(self, task: Task, listener: Listener, launcher: Launcher) -> None:
        record = self.records[task.id]
        while record.status in ("not_started", "lost") and record.attempts < MAX_ATTEMPTS:
            if self._out_of_tokens.done():
                break
            self._results.clear(task)
            record.attempts += 1
            record.status, record.message, record.patch_bytes, record.denied = "cancelled", "", None, 0
            try:
                await self._attempt(task, record, listener, launcher)
            except LinkError as error:
                record.status, record.message = "lost", f"The worker was lost: {error}"[:MAX_MESSAGE_CHARS]
            except (RunError, UsageError) as error:
                record.status, record.message = "failed", str(error)[:MAX_MESSAGE_CHARS]
            finally:
                self.running.discard(task.id)
        self._results.close_task(task, record)
        self.ended += 1
        self._on_change(self, record)

    async def _attempt(self, task: Task, record: TaskRecord, listener: Listener, launcher: Launcher) -> None:
        link = WorkerLink(PATIENCE_SECONDS, self._plan.start_timeout)
        limit = 2 * self._settings.timeout + _TRANSFER_SECONDS
        attempt = Attempt(task, record, link, self._spend, self._out_of_tokens)
        order = WorkerSpec(
            name=f"{task.id}-{os.urandom(4).hex()}",
            url=listener.url,
            flags=self._plan.worker_flags,
            variables={**self._plan.worker_variables, TOKEN_VARIABLE: listener.admit(link)},
            lifetime=round(self._plan.start_timeout + limit),
        )
        worker = asyncio.create_task(launcher.run(order))
        worker.add_done_callback(lambda _: link.end(_last_words(worker)))
        try:
            await first_of(link.joined, link.ended, self._out_of_tokens)
            if self._out_of_tokens.done():
                record.status = "not_started"
                return
            if link.ended.done():
                raise LinkError(link.ended.result())
            self.running.add(task.id)
            self._on_change(self, record)
            watchdog = asyncio.get_running_loop().call_later(limit, link.end, "it stopped answering")
            start = time.monotonic()
            try:
                await attempt.run(self._settings, self._results)
            finally:
                watchdog.cancel()
                record.seconds = round(record.seconds + time.monotonic() - start, 2)
        finally:
            await uninterrupted(_dismiss(link, worker))

    def _spend(self, tokens: int) -> None:
        self.tokens += tokens
        if self._plan.max_tokens and self.tokens >= self._plan.max_tokens and not self._out_of_tokens.done():
            self._out_of_tokens.set_result(None)


def _last_words(worker: asyncio.Task[str]) -> str:
    if worker.cancelled():
        return "it was stopped"
    return f"{type(error).__name__}: {error}" if (error := worker.exception()) else worker.result()


async def _dismiss(link: WorkerLink, worker: asyncio.Task[str]) -> None:
    """Ends the link and stops the worker. A worker that is still connected gets a few seconds to exit by itself."""
    can_hear = link.joined.done() and not link.ended.done()
    link.end()
    await asyncio.wait([worker], timeout=_EXIT_SECONDS if can_hear else 0)
    worker.cancel()
    await asyncio.wait([worker])
