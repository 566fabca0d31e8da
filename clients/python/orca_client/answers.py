"""This module reads typed text as the answer to a question, and never guesses. It does no I/O."""

import re
from collections.abc import Sequence

_YES = re.compile(r"(?i)(?:y|yes|yep|ok|okay|sure|go ahead)(?:,? (?:please|go ahead|do it|thanks))?[.!]*")
_NO = re.compile(r"(?i)(?:n|no|nope)(?:,? (?:thanks|thank you))?[.!]*")
_NO_BECAUSE = re.compile(r"(?is)(?:n\s|(?:n|no|nope)\s*[,:.!;-])\s*(.+)")


def is_yes(typed: str) -> bool:
    return bool(_YES.fullmatch(typed))


def refusal_in(typed: str) -> str | None:
    """Returns the reason that follows a plain no, which may be empty, or None if the text is no refusal.

    "no, use make" and "n use make" refuse. "no problem" and "no need to ask" may mean anything.
    """
    if _NO.fullmatch(typed):
        return ""
    return found[1] if (found := _NO_BECAUSE.fullmatch(typed)) else None


def choice_in(typed: str, offered: Sequence[str]) -> str:
    """Returns the choice that the text is, in any letter case, or whose position it gives, or else the text itself."""
    by_text = {each.casefold(): each for each in reversed(offered)}
    by_position = {str(number): each for number, each in enumerate(offered, 1)} if has_positions(offered) else {}
    return typed if typed in offered else by_text.get(typed.casefold()) or by_position.get(typed, typed)


def has_positions(offered: Sequence[str]) -> bool:
    """Returns whether a typed number picks by position. Among choices that start with numbers, it means itself."""
    return not any(each[:1].isdigit() for each in offered)
