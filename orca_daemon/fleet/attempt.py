"""This module takes one worker through one task."""

import asyncio
import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from harness import atomic
from harness.kernel import RunError
from harness.kernel.frozen import frozen
from orca_daemon.fleet.link import WorkerLink, first_of
from orca_daemon.fleet.link_peer import LinkPeer
from orca_daemon.fleet.packed_head import PackedHead
from orca_daemon.fleet.results import Results, Status, TaskRecord
from orca_daemon.fleet.tail import TAIL_BYTES
from orca_daemon.fleet.tasks import Task
from orca_daemon.methods.table import parse
from orca_daemon.policy.approval import UNASKED
from orca_daemon.protocol import worker
from orca_daemon.wire.events import json_line

MAX_PATCH_BYTES = 1_000_000_000
MAX_MESSAGE_CHARS = 2000


@frozen
class WorkerSettings:
    """These are the settings that all the tasks of a batch share."""

    head: PackedHead
    settings: Mapping[str, object]
    key: str
    trusted: Mapping[str, object] | None
    timeout: float


class Attempt:
    """An attempt is one try at one task on one worker. Its outcome is written into `record`.

    `spend` is called with the token count of each model call. The future `out_of_tokens` is done once the batch has
    used up its own.
    """

    def __init__(
        self,
        task: Task,
        record: TaskRecord,
        link: WorkerLink,
        spend: Callable[[int], None],
        out_of_tokens: asyncio.Future[None],
    ) -> None:
        self._task = task
        self._record = record
        self._link = link
        self._spend = spend
        self._out_of_tokens = out_of_tokens
        self._peer = LinkPeer(link, take=self._take)
        self._events: BinaryIO | None = None
        self._disk_error: OSError | None = None

    async def run(self, settings: WorkerSettings, results: Results) -> None:
        """Sets up the worker, runs the prompt, fetches the patch and runs the task's check.

        Raises `LinkError` if the worker is lost, and `OSError` if the runner cannot read or write a file. Raises
        `RunError` or `UsageError` if the worker refuses a request or gives a malformed answer.
        """
        try:
            with results.events(self._task).open("wb") as self._events:
                await self._prepare(settings)
                status, message = await self._prompt(settings.timeout)
        finally:
            self._events = None
            if self._disk_error:
                raise self._disk_error
        await self._fetch_patch(results.patch(self._task))  # before the check, whose files must stay out of it
        if status == "completed" and self._task.check:
            status, message = await self._check(settings.timeout)
        self._record.status, self._record.message = status, message[:MAX_MESSAGE_CHARS]

    async def _prepare(self, settings: WorkerSettings) -> None:
        request, head = self._peer.request, settings.head
        await request("initialize", settings=settings.settings, key=settings.key)
        with head.pack.open("rb") as pack:
            while chunk := pack.read(worker.CHUNK_BYTES):
                await request("orca/worker/upload", data=base64.b64encode(chunk).decode())
        place = {"commit": head.commit, "folder": head.folder, "excludes": head.excludes}
        await request("orca/worker/checkout", **place, original=head.top, trusted=settings.trusted)

    async def _prompt(self, timeout: float) -> tuple[Status, str]:
        request = self._peer.request
        session = _as_object(await request("orca/session/new"))
        run = asyncio.create_task(request("orca/session/prompt", **session, text=self._task.prompt, mentions=True))
        try:
            await first_of(run, self._out_of_tokens, timeout=timeout)
            if not run.done():
                await request("orca/session/cancel", **session)
            end = _as_object(await run)
        finally:
            run.cancel()
            await asyncio.gather(run, return_exceptions=True)
        await request("orca/session/close", **session)  # which ends its background processes
        match end.get("status"):
            case "completed":
                return "completed", ""
            case "max_turns":
                return "max_turns", "It used all of its turns."
            case "cancelled" if self._out_of_tokens.done():
                return "over_budget", "The batch has used its tokens."
            case "cancelled":
                return "timeout", f"It took more than {timeout:g} s."
        return "failed", str(end.get("message"))

    async def _fetch_patch(self, path: Path) -> None:
        with atomic.replacing(path, 0o666) as file:
            while True:
                piece = parse(worker.PatchResult, await self._peer.request("orca/worker/patch", offset=file.tell()))
                if piece.size > MAX_PATCH_BYTES:
                    raise RunError(f"The patch is larger than {MAX_PATCH_BYTES:,} bytes.", code="storage")
                if not file.write(piece.data) or file.tell() >= piece.size:
                    break
        self._record.patch_bytes = path.stat().st_size

    async def _check(self, timeout: float) -> tuple[Status, str]:
        answer = await self._peer.request("orca/worker/check", command=self._task.check, timeout=timeout)
        done = parse(worker.CheckResult, answer)
        self._record.check_exit_code, self._record.check_output = done.exit_code, done.output[-TAIL_BYTES:]
        if done.exit_code is None:
            return "check_failed", f"The check took more than {timeout:g} s."
        last_line = done.output.rstrip().rpartition("\n")[2][-300:]
        why = f"The check exited with {done.exit_code}. {last_line}".rstrip()
        return ("check_failed", why) if done.exit_code else ("completed", "")

    def _take(self, method: str, params: Any) -> None:
        if method != "orca/event" or self._events is None:
            return
        event, record = params["event"], self._record
        if event["type"] == "usage":
            before = record.tokens
            record.input_tokens += max(0, int(event["inputTokens"]))
            record.cached_tokens += max(0, int(event["cachedTokens"]))
            record.output_tokens += max(0, int(event["outputTokens"]))
            if "cost" in event:
                record.cost = (record.cost or 0) + float(event["cost"])
            self._spend(record.tokens - before)
        elif event["type"] == "notice" and event["message"].startswith(UNASKED):
            record.denied += 1
        elif event["type"] == "task":
            raise ValueError("only the runner writes a record")
        try:
            self._events.write(json_line(event))
            self._events.flush()
        except OSError as error:
            self._disk_error = error
            self._link.end("the runner cannot write")


def _as_object(result: object) -> dict[str, Any]:
    if not isinstance(result, dict):
        raise RunError(f"The worker answered {result!r:.60}.", code="format")
    return result
