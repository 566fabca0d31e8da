"""This module finds markers in streamed text, wherever the stream is cut into pieces. It does no I/O."""

from collections.abc import Collection


class Until:
    """This class passes streamed text through until the first of `markers` appears. It holds back any trailing text
    that may be the start of a marker.
    """

    def __init__(self, markers: Collection[str]) -> None:
        self.found: str | None = None
        self.rest = ""
        """This is the text that is held back. Once a marker is found, this is the marker and the text after it."""
        self._markers = markers

    def feed(self, piece: str, *, is_last: bool = False) -> str:
        text = self.rest + piece
        end, marker = min(
            ((at, each) for each in self._markers if (at := text.find(each)) >= 0), default=(len(text), None)
        )
        begun = () if is_last else (at for each in self._markers for at in _beginnings(each, text))
        held = min(begun, default=len(text))
        if held >= end:  # otherwise a longer marker may yet start before this one
            self.found = marker
        end = min(end, held)
        self.rest = text[end:]
        return text[:end]


def _beginnings(marker: str, text: str) -> list[int]:
    first = max(0, len(text) - len(marker) + 1)
    return [at for at in range(first, len(text)) if marker.startswith(text[at:])]
