"""This module prints a batch's progress on standard error, and its results on standard output."""

import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness.environment import Environment
from orca_client.printer import harmless, paint
from orca_daemon.fleet.batch import TaskBatch
from orca_daemon.fleet.results import TaskRecord
from orca_daemon.wire.events import json_line


class BatchReport:
    def __init__(self, as_json: bool, environment: Environment) -> None:
        self._as_json = as_json
        self._has_status_line = sys.stderr.isatty() and environment.variables.get("TERM") != "dumb"

    def say(self, text: str, status: str = "") -> None:
        """Prints `text` on standard error. On a terminal, `status` is shown below it until the next call."""
        text = f"{text}\n" if text else ""
        with suppress(OSError):  # the batch goes on without a reader
            print(f"\r\x1b[K{text}{status}" if self._has_status_line else text, end="", file=sys.stderr, flush=True)

    def begin(self, batch: TaskBatch) -> None:
        skipped = len(batch.records) - len(batch.due)
        self.say(f"Skipping {skipped:,} that completed before." if skipped else "", _status(batch))

    def changed(self, batch: TaskBatch, record: TaskRecord) -> None:
        if record.id in batch.running:
            retry = f"{record.id}: trying again, on a new worker" if record.attempts > 1 else ""
            return self.say(retry, _status(batch))
        word = paint(record.status, "32" if record.status == "completed" else "31", sys.stderr)
        why = " ".join(harmless(record.message).split())[:400]
        self.say(f"[{batch.ended}/{len(batch.due)}] {record.id}: {word}{f'. {why}' if why else ''}", _status(batch))
        if self._as_json:
            with suppress(OSError):
                os.write(1, json_line(record.model_dump()))
        return None

    def end(self, batch: TaskBatch, folder: Path) -> None:
        records = list(batch.records.values())
        self.say("")
        if not self._as_json:
            with suppress(OSError):
                print(_table(records), flush=True)
        if denied := sum(each.denied for each in records):
            self.say(f"Calls denied, with nobody to ask: {denied:,}. Pass --mode auto, or add allow rules.")
        is_complete = all(each.status == "completed" for each in records)
        left = "" if is_complete else " The same command runs those that did not complete."
        self.say(f"Patches and events are in {folder}.{left}")


def _status(batch: TaskBatch) -> str:
    return f"{batch.ended}/{len(batch.due)} ended, {len(batch.running)} running, {batch.tokens:,} tokens"


def _table(records: list[TaskRecord]) -> str:
    costs = [each.cost for each in records if each.cost is not None]
    counts = ", ".join(f"{count} {status}" for status, count in Counter(each.status for each in records).items())
    rows = [
        ("task", "patch", "tokens", "cost", "status"),
        *((r.id, _size(r.patch_bytes), f"{r.tokens:,}", _money(r.cost), r.status) for r in records),
        ("", "", f"{sum(each.tokens for each in records):,}", _money(sum(costs) if costs else None), counts),
    ]
    a, b, c, d = (max(len(row[column]) for row in rows) for column in range(4))
    return "\n".join(f"{row[0]:<{a}}  {row[1]:>{b}}  {row[2]:>{c}}  {row[3]:>{d}}  {row[4]}" for row in rows)


def _size(count: int | None) -> str:
    return "-" if count is None else f"{count:,} B" if count else "empty"


def _money(cost: float | None) -> str:
    return "-" if cost is None else f"${cost:.4f}"
