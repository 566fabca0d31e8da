"""This module stores a journal on disk. Its functions block, and raise `RunError` if they cannot write."""

import base64
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

from harness import atomic
from harness.kernel import RunError
from harness.platform import system
from harness.workspace.changes.dormancy import Dormant
from harness.workspace.changes.hunks import Hunk, Piece, Pieces, covering
from harness.workspace.changes.records import Author, FileRecord, FileStep, Remark, Reversal, TypingPlace

FORMAT = 3

_DAMAGE = OSError, ValueError, LookupError, TypeError


class DamagedCopyError(OSError):
    """This error means that a stored copy no longer has the bytes that it was stored with."""


class Storage:
    """This class reads and writes the folder of one journal. In that folder, `N.json` is the record of one file,
    `bytes/` has large old contents, and `undone/N/` has what one undo replaced.
    """

    def __init__(self, folder: str, listed_in: str | None = None) -> None:
        self.folder = folder
        self._listed_in = [listed_in] if listed_in else []
        self._unsynced: set[str] = set()
        self._syncing = threading.Lock()

    def sync(self) -> None:
        """Makes everything that has been stored outlast a power cut, along with the file `listed_in`, through which the
        journal is found.
        """
        with self._syncing:
            if files := [self._unsynced.pop() for _ in range(len(self._unsynced))]:
                files += self._listed_in
                for path in (*files, *{*map(os.path.dirname, [*files, self.folder]), self.folder}):
                    with suppress(OSError):  # it is gone by now, or its file system cannot sync
                        system.sync(path)

    def save(self, record: FileRecord) -> None:
        if not record.is_empty:
            self._write(f"{record.number}.json", {"format": FORMAT, **_record_to_json(record)})
            return
        with self._explained(), suppress(FileNotFoundError):
            os.unlink(os.path.join(self.folder, f"{record.number}.json"))

    def records(self) -> Iterator[FileRecord | int]:
        """Yields each stored record, or only its number if the record is damaged. Raises `RunError` for a record in a
        newer format.
        """
        for number in self._numbers(""):
            try:
                yield _record_from_json(number, self._read(f"{number}.json"))
            except _DAMAGE:
                yield number

    def save_bytes(self, data: bytes) -> str:
        """Stores `data` in a file of its own, and returns the name to pass to `read_bytes`."""
        name = hashlib.sha256(data).hexdigest()
        with self._explained():
            os.makedirs(folder := os.path.join(self.folder, "bytes"), 0o700, exist_ok=True)
            atomic.write(path := os.path.join(folder, name), data)
        self._unsynced.add(path)
        return name

    def read_bytes(self, name: str) -> bytes:
        """Returns the bytes that `save_bytes` stored under `name`. Raises `OSError` if they are missing or damaged."""
        with open(self.path_of(name), "rb") as file:
            if hashlib.sha256(data := file.read()).hexdigest() != name:
                raise DamagedCopyError
        return data

    def save_file(self, source: str) -> str:
        """Stores a file that is too large to load, by a hard link where that works, and returns its name."""
        with self._explained():
            os.makedirs(os.path.dirname(path := self.path_of(name := f"large-{os.urandom(8).hex()}")), 0o700, True)
            try:
                os.link(source, path)
            except OSError:
                shutil.copy2(source, path)
        self._unsynced.add(path)
        return name

    def path_of(self, name: str) -> str:
        return os.path.join(self.folder, "bytes", os.path.basename(name))

    def add_remark(self, remark: Remark) -> None:
        """Stores the remark, which supersedes any earlier remark with the same id."""
        with self._explained():
            os.makedirs(self.folder, 0o700, exist_ok=True)
            with open(path := os.path.join(self.folder, "remarks.jsonl"), "a", encoding="ascii") as file:
                file.write(f"\n{json.dumps({'format': FORMAT, **remark._asdict()})}")
        self._unsynced.add(path)

    def remarks(self) -> Iterator[Remark]:
        with suppress(*_DAMAGE), open(os.path.join(self.folder, "remarks.jsonl"), "rb") as file:
            for line in file:
                with suppress(*_DAMAGE):
                    stored = json.loads(line)
                    if stored.pop("format") <= FORMAT:
                        place = stored.get("place") and TypingPlace(*stored["place"])
                        yield Remark(**stored | {"author": Author(*stored["author"]), "place": place})

    def undos(self) -> list[int]:
        """Returns the numbers of the stored undos, oldest first."""
        return self._numbers("undone")

    def save_reversal(self, undo: int, index: int, reversal: Reversal) -> None:
        stored = {"number": reversal.record.number, "record": _record_to_json(reversal.record), "text": reversal.text}
        stored["steps"] = [step and _step_to_json(step) for step in (reversal.undone, reversal.replaced)]
        self._write(f"undone/{undo}/{index}.json", {"format": FORMAT, "undoneAt": reversal.undone_at, **stored})

    def reversals(self, undo: int) -> Iterator[tuple[int, Reversal]]:
        """Yields the reversals of one undo with their indexes, in order. A damaged reversal is skipped."""
        for index in self._numbers(f"undone/{undo}"):
            with suppress(*_DAMAGE):
                stored = self._read(f"undone/{undo}/{index}.json")
                record = _record_from_json(stored["number"], stored["record"])
                undone, replaced = (each and _step_from_json(each) for each in stored["steps"])
                yield index, Reversal(record, undone, replaced, stored["text"], stored.get("undoneAt", 0))

    def drop_reversal(self, undo: int, index: int) -> None:
        with suppress(OSError):
            os.unlink(os.path.join(self.folder, "undone", str(undo), f"{index}.json"))
            os.rmdir(os.path.join(self.folder, "undone", str(undo)))

    def _numbers(self, part: str) -> list[int]:
        names = os.listdir(folder) if os.path.isdir(folder := os.path.join(self.folder, part)) else []
        return sorted(int(stem) for name in names if (stem := name.removesuffix(".json")).isdecimal())

    def _write(self, name: str, stored: dict[str, Any]) -> None:
        with self._explained():
            os.makedirs(os.path.dirname(path := os.path.join(self.folder, name)), 0o700, exist_ok=True)
            atomic.write(path, json.dumps(stored, separators=(",", ":")).encode())
        self._unsynced.add(path)

    def _read(self, name: str) -> Any:
        with open(path := os.path.join(self.folder, name), encoding="ascii") as file:
            stored = json.load(file)
        if stored["format"] > FORMAT:
            raise RunError(f"{path} is in journal format {stored['format']}. Upgrade orca-daemon.", code="format")
        return stored

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"Cannot write the change journal in {self.folder}: {error.strerror}. The file was not changed."
            raise RunError(message, code="storage") from error


def _record_to_json(record: FileRecord) -> dict[str, Any]:
    """Returns the record in its stored form. The hunks are in a flat list, each before the hunks under it, because they
    can nest deeper than JSON may. A hunk whose new text is the whole file has null in its place.
    """
    hunks = [each.hunk for each in record.dormant]
    authors = {author: index for index, author in enumerate(dict.fromkeys(record.authors.values()))}

    def placed(pieces: Pieces) -> list[tuple[int, int, int]]:
        hunks.extend(piece.hunk for piece in pieces)
        return [(start, end, index) for index, (start, end, _) in enumerate(pieces, len(hunks) - len(pieces))]

    return {
        "path": record.path,
        "encoding": record.encoding,
        "text": record.text,
        "pieces": placed(record.pieces),
        "hunks": [
            [hunk.id, hunk.old, None if hunk.new is record.text else hunk.new, hunk.lost, placed(hunk.under), hunk.part]
            for hunk in hunks
        ],
        "coarseId": record.coarse_id,
        "dormant": [each[1:] for each in record.dormant],
        "steps": list(map(_step_to_json, record.steps)),
        "kept": sorted(record.kept),
        "authors": list(authors),
        "authorOf": {id: authors[author] for id, author in record.authors.items()},
    }


def _record_from_json(number: int, stored: dict[str, Any]) -> FileRecord:
    stored = _upgraded(stored) if stored.get("format") == 1 else stored
    hunks: dict[int, Hunk] = {}

    def pieces(placed: list[list[int]]) -> Pieces:
        return tuple(Piece(start, end, hunks[index]) for start, end, index in placed)

    for index, (id, old, new, lost, under, part) in reversed(list(enumerate(stored["hunks"]))):
        hunks[index] = covering(id, old, stored["text"] if new is None else new, pieces(under), lost, part)
    authors = [Author(*each) for each in stored["authors"]]
    return FileRecord(
        number,
        stored["path"],
        stored["encoding"],
        stored["text"],
        pieces(stored["pieces"]),
        tuple(map(_step_from_json, stored["steps"])),
        frozenset(stored["kept"]),
        {int(id): authors[index] for id, index in stored["authorOf"].items()},
        tuple(
            Dormant(hunks[index], text, tuple(map(tuple, surroundings)), digest, start)
            for index, (text, surroundings, digest, start) in enumerate(stored["dormant"])
        ),
        stored.get("coarseId", 0),
    )


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Converts a stored record from format 1, which knows only the prompt of each change and has no dormant hunks."""
    return stored | {
        "hunks": [[*each, index << 32] for index, each in enumerate(stored["hunks"])],
        "authors": [[prompt] for prompt in stored["prompts"].values()],
        "authorOf": {id: index for index, id in enumerate(stored["prompts"])},
        "dormant": [],
    }


def _step_to_json(step: FileStep) -> dict[str, Any]:
    return {**asdict(step), "data": base64.b64encode(step.data).decode()}


def _step_from_json(stored: dict[str, Any]) -> FileStep:
    return replace(FileStep(**stored), folders=tuple(stored["folders"]), data=base64.b64decode(stored["data"]))
