"""This module splits a Markdown file into its front matter and its body. It does no I/O."""

import re
from collections.abc import Mapping

from orca_daemon.common.errors import UnusableError

Fields = Mapping[str, str | list[str]]
"""This type maps the names of front matter fields to their values. Names are in lower case, without `-` and `_`."""

OPENING = "#opening"
"""`parse` returns the first line of the body under this field name."""
HAS_MATTER = "#matter"

_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(
    r"""^([\w-]+):(?: *\n(?! +- ))? +((?:[^\s"'|>]|["'][^"'\n]*["'] *,).*(?:\n(?: *\n)* +\S.*)*)""", re.MULTILINE
)
_ITEM = re.compile(r"(?:[^,{(]|\{[^{}]*\}|\([^()]*\)|[{(])+")
_MAX_CHARS = 20_000


def body(text: str) -> str:
    return text[match.end() if (match := _FENCED.match(text)) else 0 :].strip()


def parse(text: str) -> Fields:
    """Returns the fields of the front matter in `text`, and the body's first line under `OPENING`.

    Raises `UnusableError` if the front matter is too long or is not YAML.
    """
    opening = {OPENING: _printable(body(text).partition("\n")[0].lstrip("# ")[:200])}
    if not (match := _FENCED.match(text)):
        return opening
    import yaml  # too slow to import at every startup, so callers cache what this function returns

    # YAML takes neither a tab nor the no-break space of pasted text for indentation.
    matter = match[1].expandtabs(2).replace("\xa0", " ")
    if len(matter) > _MAX_CHARS:
        raise UnusableError(f"its front matter is longer than {_MAX_CHARS:,} characters")
    try:
        # The base loader makes only strings, lists and maps, so that a skill can be named `no` or `2048`.
        given = yaml.load(_PLAIN_VALUE.sub(_quoted, matter), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise UnusableError(f"its front matter is not YAML ({problem})") from None
    pairs = given.items() if isinstance(given, dict) else ()
    return {re.sub("[-_]", "", key.lower()): _plain(value) for key, value in pairs} | opening | {HAS_MATTER: "true"}


def text_of(fields: Fields, *names: str) -> str:
    """Returns the value of the first field among `names` that is not empty, as one line, or else an empty string."""
    value = next(filter(None, map(fields.get, names)), "")
    return value if isinstance(value, str) else " ".join(value)


def list_of(fields: Fields, *names: str) -> list[str] | None:
    """Returns the items of the first field among `names` that is present, or None if there is none or it is blank.

    The field may be a YAML list, or text with commas between the items.
    """
    if (value := next((fields[name] for name in names if name in fields), "")) == "":
        return None
    if isinstance(value, str):
        line = re.sub(r" #.*", "", value).strip()
        value = _ITEM.findall(line[1:-1] if line.startswith("[") and line.endswith("]") else line)
    return [item for each in value if (item := each.strip().strip("\"'"))]


def is_on(fields: Fields, *names: str, default: bool = False) -> bool:
    word = text_of(fields, *names).partition(" #")[0].lower()
    return word in ("true", "yes", "on", "1") if word else default


def _plain(value: object) -> str | list[str]:
    if isinstance(value, list | dict):  # only one level is taken, since aliases can make a deeper one endless
        return [_printable(each) for each in value if isinstance(each, str)]
    return _printable(str(value))


def _printable(text: str) -> str:
    """Returns `text` on one line, with `?` in place of each unpaired surrogate.

    An escape in YAML can spell half of a surrogate pair, which no request can carry.
    """
    return " ".join(text.split()).encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\ufffd", "?")


def _quoted(match: re.Match[str]) -> str:
    """Returns the matched field with its value in quotes, unless the field is `name`.

    Without quotes, YAML fails at `: ` and `*.py`, and cuts the value at ` #`.
    """
    if match[1].lower() == "name":
        return match[0]
    return f"{match[1]}: '" + match[2].replace("'", "''") + "'"
