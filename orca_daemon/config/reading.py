"""This module reads settings files as people save them, and says what is wrong with one that cannot be read."""

import json
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

MAX_BYTES = 100_000


def read_json(path: Path, max_bytes: int = MAX_BYTES) -> Any:
    """Returns the content of a JSON file, which may have comments and trailing commas.

    Raises `ValueError` with a message that names the file.
    """
    text = read_text(path, max_bytes)
    try:
        return _parse(text) if len(text) <= MAX_BYTES else json.loads(text)  # the lenient parser is slow
    except RecursionError:
        raise ValueError(f"{path}: it is nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {fence_note(text) or str(error).removeprefix('<string>:')}") from None


def read_text(path: Path, max_bytes: int) -> str:
    """Returns the text of a settings file. Raises `ValueError` with a message that names the file."""
    try:
        if not path.is_file() or os.path.getsize(path) > max_bytes:
            raise ValueError(f"it must be a file of at most {max_bytes:,} bytes")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def fence_note(text: str) -> str:
    """Returns the reason why a file cannot be read if it was pasted with its Markdown fence, and otherwise ""."""
    return "it has a Markdown fence. Remove the lines of ```" if re.search(r"(?m)^[ \t]*```", text) else ""


@lru_cache(maxsize=16)
def _parse(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text.strip() or "{}")
    import json5

    return json.loads(json.dumps(json5.loads(text)))  # the round trip joins the two escapes of an emoji
