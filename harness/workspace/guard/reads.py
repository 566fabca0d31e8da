"""This module remembers what a session's model last saw of each file, so that it can be told what others changed."""

from collections.abc import Mapping

from harness.kernel.frozen import frozen
from harness.workspace.signals import Signal
from harness.workspace.text import diff
from harness.workspace.text.strings import digest

_MAX_KEPT_CHARS = 500_000
_MAX_DIFF_CHARS = 2000


@frozen
class SeenText:
    digest: str
    encoding: str
    text: str | None
    """This is the text that the model saw, or None if it is too large to keep or was read by an earlier process."""


class Reads:
    def __init__(self) -> None:
        self.files: dict[str, SeenText] = {}
        self.noted: Signal[[str]] = Signal()
        """This signal sends the path of a file each time that the model has seen the file."""

    def note(self, path: str, text: str, encoding: str, known_digest: str = "") -> str:
        """Records `text` as what the model last saw of the file, and returns the digest of `text`."""
        kept = text if len(text) <= _MAX_KEPT_CHARS else None
        read = self.files[path] = SeenText(known_digest or digest(text), encoding, kept)
        self.noted.send(path)
        return read.digest

    def change(self, path: str, text: str, known_digest: str = "") -> str | None:
        """Returns a diff from what the model last saw of the file to `text`.

        Returns None if the two are the same, or if the model has not seen the file. The diff is empty if the change is
        large, or if the earlier text was not kept.
        """
        read = self.files.get(path)
        if read is None or read.digest == (known_digest or digest(text)):
            return None
        change = "" if read.text is None else diff.unified(read.text, text, context=1)
        return change if len(change) <= _MAX_DIFF_CHARS else ""

    def move(self, source: str, target: str) -> None:
        if read := self.files.pop(source, None):
            self.files[target] = read
            self.noted.send(target)

    def take_over(self, other: "Reads") -> None:
        """Adds the reads in `other`, which were made for a prompt. Call this when that prompt reaches the model."""
        for path, read in other.files.items():
            self.files[path] = read
            self.noted.send(path)

    def recall(self, seen: Mapping[str, tuple[str, str]]) -> None:
        """Replaces all the recorded reads with `seen`, which maps each path to a digest and an encoding."""
        self.files = {path: SeenText(digest, encoding, None) for path, (digest, encoding) in seen.items()}
