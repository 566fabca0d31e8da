"""This module masks known secrets in text and in streams. It does no I/O."""

from collections.abc import Callable, Collection, Mapping

MASK = "[hidden key]"

_MIN_CHARS = 12  # shorter ones are placeholders such as "ollama", and masking those would garble ordinary text


class Secrets:
    """This class replaces each of the keys in `values` with `MASK`, and each text in `passwords` with what that maps
    it to. Both collections may grow at any time.
    """

    def __init__(self, values: Collection[str] = (), passwords: Mapping[str, str] | None = None) -> None:
        self._values = values
        self._passwords = {} if passwords is None else passwords

    def mask(self, text: str) -> str:
        for value, shown in self._known():
            text = text.replace(value, shown)
        return text

    def has_key(self, text: str) -> bool:
        """Returns whether `text` has a key. Unlike a password, that is nothing that the user's programs need."""
        return any(len(value) >= _MIN_CHARS and value in text for value in [*self._values])

    def masking(self, on_output: Callable[[bytes], object]) -> Callable[[bytes], None]:
        """Returns a function that masks the secrets in a stream and passes the stream on to `on_output`.

        That function holds back any final bytes that could begin a secret, until more data comes or it is given b"".
        """
        held = b""

        def take(data: bytes) -> None:
            nonlocal held
            known, text = [[each.encode("utf-8", "replace") for each in pair] for pair in self._known()], held + data
            for value, shown in known:
                text = text.replace(value, shown)
            keep = max((_overlap(text, value) for value, _ in known), default=0) if data else 0
            text, held = text[: len(text) - keep], text[len(text) - keep :]
            if text:
                on_output(text)

        return take

    def _known(self) -> list[tuple[str, str]]:
        known = {**self._passwords, **{value: MASK for value in [*self._values] if len(value) >= _MIN_CHARS}}
        return sorted(known.items(), key=lambda pair: len(pair[0]), reverse=True)


def _overlap(text: bytes, value: bytes) -> int:
    """Returns the length of the longest suffix of `text` that is a proper prefix of `value`."""
    start = text.find(value[:1], max(len(text) - len(value) + 1, 0))
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(value[:1], start + 1)
    return len(text) - start if start >= 0 else 0
