"""This module reads and writes a batch's output folder.

A task's record is appended as the last line of its events file, so recording an outcome never rewrites a file.
"""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from harness import atomic
from harness.platform import system
from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.tasks import Task
from orca_daemon.wire.events import json_line

FORMAT = 1

Status = Literal[
    "completed", "check_failed", "failed", "max_turns", "timeout", "over_budget", "lost", "cancelled", "not_started"
]

_MAX_RECORD_BYTES = 100_000


class TaskRecord(BaseModel):
    """A record holds the outcome of one task. Its tokens and cost are the sums over all attempts."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)

    type: Literal["task"] = "task"
    version: int = FORMAT
    id: str
    digest: str
    commit: str
    status: Status = "not_started"
    message: str = ""
    attempts: int = 0
    seconds: float = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    denied: int = 0
    patch_bytes: int | None = None
    check_exit_code: int | None = None
    check_output: str | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Results:
    """This class holds a batch's output folder, and locks it against other batches.

    Construction raises `UsageError` if the folder cannot be used, and the methods raise `OSError`.
    """

    def __init__(self, folder: Path, tasks: Sequence[Task], task_file: Path) -> None:
        self.folder = folder.resolve()
        source = task_file.resolve()
        if source.parent == self.folder and source.name.lower() in {f"{task.id.lower()}.jsonl" for task in tasks}:
            raise UsageError(f"A task's events would be written over {task_file}. Choose another --out.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.folder / ".lock", os.O_RDWR | os.O_CREAT)
        except OSError as error:
            raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from None
        if not system.try_lock(self._lock):
            raise UsageError(f"Another batch is writing in {folder}.")

    def events(self, task: Task) -> Path:
        return self.folder / f"{task.id}.jsonl"

    def patch(self, task: Task) -> Path:
        return self.folder / f"{task.id}.patch"

    def finished(self, task: Task) -> TaskRecord | None:
        """Returns the task's stored record if it has already completed with the same prompt and check."""
        with suppress(FileNotFoundError, ValidationError), self.events(task).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_RECORD_BYTES))
            record = TaskRecord.model_validate_json(file.read().rstrip().rpartition(b"\n")[2])
            if record.version > FORMAT:
                raise UsageError(f"{file.name} has version {record.version}, and this orca-daemon reads {FORMAT}.")
            if (record.status, record.digest) == ("completed", task.digest) and self.patch(task).exists():
                return record
        return None

    def clear(self, task: Task) -> None:
        self.events(task).write_bytes(b"")
        self.patch(task).unlink(missing_ok=True)

    def close_task(self, task: Task, record: TaskRecord) -> None:
        with self.events(task).open("ab") as file:
            file.write(json_line(record.model_dump()))

    def summarise(self, records: Iterable[TaskRecord]) -> None:
        listed = [record.model_dump(exclude={"type", "version"}) for record in records]
        summary = json.dumps({"version": FORMAT, "tasks": listed}, indent=1)
        atomic.write(self.folder / "summary.json", summary.encode(), 0o666)
