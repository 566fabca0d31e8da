"""This module fills what the user typed after a slash command into that command's text. It does no I/O."""

import re

from orca_daemon.common.slash_command import arguments

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
_SLOT = re.compile(
    r"(?P<program>'[^'\n]*\{[^'\n]*\$\d[^'\n]*')|"
    r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|(?P<all>\$ARGUMENTS\b)|\$(?P<number>\d)(?![\d]|[.,]\d)"
    r"|\$\{input:(?P<input>[\w-]+)(?::[^}]*)?\}|\$\{(?P<place>file|fileBasename|selection|selectedText|workspaceFolder)\}"
)
_PLACES = {"workspaceFolder": ".", **dict.fromkeys(("selection", "selectedText"), "the selected text")}
_RUNS = re.compile(r"(?<!\S)!`[^`\n]+`")
_RUN_FIRST = "\n[First run each !`command` above with shell. Its output belongs in its place.]"


def filled(template: str, typed: str, *, is_skill: bool = False) -> str:
    """Returns `template` with its placeholders filled from `typed`. No command in the template is run.

    `$1` is the first word, unless the template has a `$0` too. In a quoted program, such as `'{print $2}'`, it stays.
    `${input:NAME}` takes `NAME=value`, or else the words in order, and the last input takes all that is left.
    """
    words = ["".join(parts) for parts in _WORD.findall(typed)]
    slots = list(_SLOT.finditer(template))
    first = 0 if any(each["number"] == "0" for each in slots) else 1
    inputs = arguments(list(dict.fromkeys(each["input"] for each in slots if each["input"])), typed)

    def value(slot: re.Match[str]) -> str:
        if slot["program"]:
            return slot[0]
        if slot["all"]:
            return typed
        if slot["input"]:
            return inputs.get(slot["input"]) or f"[{slot['input']}, which the user has not given]"
        if slot["place"]:
            return slot[0] if is_skill else _PLACES.get(slot["place"], "the file that the user is in")
        index = int(slot["index"]) if slot["index"] else int(slot["number"]) - first
        if index < len(words):
            return words[index]
        return slot[0] if slot["number"] else ""

    text = _SLOT.sub(value, template)
    return text + _RUN_FIRST if _RUNS.search(template) else text
