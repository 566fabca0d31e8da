"""This module prepares text and warnings that are shown to the user."""

import re

from harness.kernel import NoticeEvent

_NOT_PLAIN_ASCII = re.compile(r"[^ -~\n\t]")


def visible(text: str) -> str:
    """Returns `text` with each character that could hide or reorder what the user sees written out, as in `\\u202e`.

    All text that the daemon sends only to be shown has passed through this function.
    """
    return _NOT_PLAIN_ASCII.sub(lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)


def with_remedy(text: str, for_shell: str, *, label: str, command: str, warning: str | None = None) -> NoticeEvent:
    """Returns a warning with its remedy in two forms: as advice `for_shell`, and as a slash `command` for a client."""
    remedy = {"text": text, "label": label, "command": command, **({"warning": warning} if warning else {})}
    return NoticeEvent("warning", f"{text} {for_shell}".rstrip(), remedy=remedy)
