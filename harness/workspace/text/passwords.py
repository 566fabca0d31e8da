"""This module recognises passwords and tokens in variables, addresses and settings files. It does no I/O."""

import os
import re
from collections.abc import Mapping

HIDDEN = "[hidden password]"

_MIN_BARE_CHARS = 12  # a shorter one could be an ordinary word, and is known only by what stands around it
_SECRET_NAME = re.compile(
    r"(?i).*(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|PRIVATE)_?KEY)(?:_.*)?"
    r"|.*_(?:KEY|PWD|PASS|PAT|AUTH)"
)
_IN_ADDRESS = re.compile(r"(?<=://)(?:([^\s/:@]{0,200}):([^\s/@]{1,2000})|([^\s/:@]{16,2000}))@")
"""This matches a user and a password, or else a token that stands in the user's place."""
_IN_CONNECTION_STRING = re.compile(r"(?i)\b((?:password|pwd)=)([^\s;&]+)")
_SECRET_SETTING = re.compile(
    r"(?im)^[ \t]*(?:[^\s=]*(?:auth|token|pass|password|secret|extraheader)|key|otp)[ \t]*="
    r"""[ \t"']*([^\r\n"']*)[^\r\n]*|<(?:password|passphrase)>([^<]*)</\w+>"""
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name))


def has_password(value: str) -> bool:
    """Returns whether the value of a variable is an address or a connection string with a password in it."""
    return bool(_IN_ADDRESS.search(value) or _IN_CONNECTION_STRING.search(value))


def without_passwords(text: str) -> str:
    """Returns a settings file or a variable's value without its passwords and tokens."""
    return _IN_CONNECTION_STRING.sub(r"\1", _IN_ADDRESS.sub("", _SECRET_SETTING.sub("", text)))


def masks_for_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Maps each text that would give away a password in `variables` to what is shown in its place."""
    masks = dict[str, str]()
    for name, value in variables.items():
        masks |= _masks_for_addresses(value)
        for found in _IN_CONNECTION_STRING.finditer(value):
            masks |= _masks(found[1], found[2], "")
        if value.strip() and is_secret_name(name) and not (os.path.isabs(value) or "://" in value):
            masks |= _masks(f"{name}=", value.strip(), "")
    return masks


def masks_for_settings(text: str) -> dict[str, str]:
    """Maps each text that would give away a password in a settings file to what is shown in its place."""
    masks = _masks_for_addresses(text)
    for found in _SECRET_SETTING.finditer(text):
        if len(value := (found[1] or found[2] or "").strip().rpartition(" ")[2]) >= _MIN_BARE_CHARS:
            masks[value] = HIDDEN
    return masks


def _masks_for_addresses(text: str) -> dict[str, str]:
    masks = dict[str, str]()
    for user, password, token in _IN_ADDRESS.findall(text):
        masks |= _masks("//", token, "@") if token else _masks(f"//{user}:", password, "@")
    return masks


def _masks(before: str, password: str, after: str) -> dict[str, str]:
    if len(password) >= _MIN_BARE_CHARS:
        return {password: HIDDEN}
    return {before + password + after: before + HIDDEN + after}
