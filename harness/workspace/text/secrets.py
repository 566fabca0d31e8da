"""This module masks known secrets in text and in streams. It does no I/O."""

from collections.abc import Callable, Collection

MASK = "[hidden key]"

_MIN_CHARS = 12  # shorter ones are placeholders such as "ollama", and masking those would garble ordinary text


class Secrets:
    """This class replaces known secrets with `MASK`. The collection `values` may grow at any time."""

    def __init__(self, values: Collection[str] = ()) -> None:
        self._values = values

    def mask(self, text: str) -> str:
        for value in self._known():
            text = text.replace(value, MASK)
        return text

    def masking(self, on_output: Callable[[bytes], object]) -> Callable[[bytes], None]:
        """Returns a function that masks the secrets in a stream and passes the stream on to `on_output`.

        That function holds back any final bytes that could begin a secret, until more data comes or it is given b"".
        """
        held = b""

        def take(data: bytes) -> None:
            nonlocal held
            values, text = [value.encode("utf-8", "replace") for value in self._known()], held + data
            for value in values:
                text = text.replace(value, MASK.encode())
            keep = max((_overlap(text, value) for value in values), default=0) if data else 0
            text, held = text[: len(text) - keep], text[len(text) - keep :]
            if text:
                on_output(text)

        return take

    def _known(self) -> list[str]:
        return sorted((value for value in self._values if len(value) >= _MIN_CHARS), key=len, reverse=True)


def _overlap(text: bytes, value: bytes) -> int:
    """Returns the length of the longest suffix of `text` that is a proper prefix of `value`."""
    start = text.find(value[:1], max(len(text) - len(value) + 1, 0))
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(value[:1], start + 1)
    return len(text) - start if start >= 0 else 0
