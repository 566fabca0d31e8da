"""This module decides what becomes of typing that commands have removed, going by a file's history. It does no I/O."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.workspace.changes import typed_lines
from harness.workspace.changes.hunks import Hunk
from harness.workspace.changes.records import TypingPlace
from harness.workspace.changes.typed_lines import Loss
from harness.workspace.files.history import TextVersion
from harness.workspace.text.lines import without_layout, words_of
from harness.workspace.text.merge import merged

_CONTEXT_LINES = 3


class Missing(NamedTuple):
    """This is typing that a command removed, and that cannot simply be put back."""

    command: TextVersion
    lines: str
    """These are the whole lines that held the typing."""
    place: TypingPlace


class Settlement(NamedTuple):
    text: str
    """This is the last text of the history, with the typing that can be put back."""
    missing: list[Missing]
    typed: str
    """This has every line that the user typed in, in each form that it had."""


class _Repair(NamedTuple):
    """A repair puts `line` in the place of `size` lines at `row`. A line of None only removes."""

    row: int
    size: int
    line: str | None
    command: TextVersion
    is_safe: bool


def settled(versions: Sequence[TextVersion], session_id: str, *, may_put_back: bool = True) -> Settlement:
    """Returns what to do at the end of a run about the typing that the session's commands have removed.

    With `may_put_back`, typing is put back if a command certainly removed it and it still has its place. Any other
    typing that went missing is listed, unless no command can have done it: what the user discarded stays gone.
    """
    lines, present, losses = typed_lines.followed(versions)
    removers = {loss: each for loss in losses if (each := _remover(versions, loss)) and each.session_id == session_id}
    repairs, replaced = list[_Repair](), set[int]()
    for loss in sorted(removers, key=lambda each: (each.row, each.stand_in is not None)):
        if loss.part_of in removers:
            continue
        repair = _repair(loss, lines, command := removers[loss], loss.row not in replaced)
        if repair.size:
            replaced.add(loss.row)
        is_safe = may_put_back and repair.is_safe and command.is_certain and command.parent is not None
        if is_safe or (loss.line and loss.line.has_new_text):
            repairs.append(repair._replace(is_safe=is_safe))
    done, listed = list[_Repair](), list[list[_Repair]]()
    for group in _side_by_side(repairs):  # half of a block would be worse than none of it
        if all(each.is_safe for each in group):
            done += group
        else:
            listed += _side_by_side([each for each in group if each.line is not None])
    result = list(lines)
    for row, count, line, _, _ in reversed(done):
        result[row : row + count] = [] if line is None else [line]
    missing = [
        *(_as_missing(group, lines) for group in listed if any((each.line or "").strip() for each in group)),
        *_kept_out(versions, [*result, *(each.line or "" for group in listed for each in group)], session_id),
    ]
    typed = [*present, *(each.line for each in losses if each.line)]
    return Settlement(
        "\n".join(result), missing, "\n".join(text for each in typed for text in (each.text, *each.forms))
    )


def took_only_typing(first_text: str, typed: str, hunks: Iterable[Hunk]) -> set[int]:
    """Returns the ids of the hunks that did nothing but remove what was `typed` since the file had `first_text`.

    That typing is put back or listed, so an undo of such a hunk would put it in a second time.
    """
    found = set[int]()
    for hunk in hunks:
        parts = hunk.old.split("\n")
        is_removal = hunk.new.strip() in hunk.old and not hunk.under
        if is_removal and max(parts, key=len) not in first_text and all(each in typed for each in parts):
            found.add(hunk.id)
    return found


def saved_over(versions: Sequence[TextVersion], base: str) -> TextVersion | None:
    """Returns the command whose change the last version, a save, has overwritten before the buffer had taken it in.

    `base` is the file's text that the buffer was built on. It is the parent of the returned version.
    """
    *earlier, save = versions
    last = next((each for each in reversed(earlier) if each.source not in ("typed", "tool")), None)
    if last is None or last.source != "command" or last.parent is None:
        return None
    return last._replace(parent=base) if merged(base, save.text, last.text).text != save.text else None


def is_back(text: str, lines: str, place: TypingPlace) -> bool:
    """Returns whether `text` has the missing `lines` again."""
    return without_layout(text).count(without_layout(lines)) > place.occurrences


def with_restored(text: str, lines: str, place: TypingPlace) -> str:
    """Returns `text` with the missing `lines` as near to their old place as can be found. They take the place of what
    stood in for them if that is still there, together with whatever has been typed on in it.
    """
    now, restored = text.split("\n"), lines.removesuffix("\n")
    row = max(range(len(now)), key=lambda row: (_fit(now, row, place), -abs(row - place.row)))
    stand_ins, count = "\n".join(place.stand_ins), len(place.stand_ins)
    found = "\n".join(now[row : row + count])
    added = found.removeprefix(stand_ins) if stand_ins.strip() and found.startswith(stand_ins) else None
    if count and (found == stand_ins or (added and set(words_of(added)).isdisjoint(words_of(restored)))):
        restored += added or ""
    else:
        count = 0
    now[row : row + count] = restored.split("\n")
    return "\n".join(now)


def _fit(lines: list[str], row: int, place: TypingPlace) -> int:
    """Returns how many lines around `row` are as they were around the missing typing."""
    below = [*place.stand_ins, *place.below]
    pairs = (
        zip(reversed(lines[max(row - _CONTEXT_LINES, 0) : row]), reversed(place.above), strict=False),
        zip(lines[row : row + len(below)], below, strict=False),
    )
    return sum(len([*itertools.takewhile(lambda pair: pair[0] == pair[1], side)]) for side in pairs)


def _repair(loss: Loss, lines: list[str], command: TextVersion, is_row_free: bool) -> _Repair:
    text, row = loss.line.text if loss.line else None, loss.row
    if loss.stand_in is None:
        return _Repair(row, 0, text, command, loss.has_place)
    joined = None if text is None else _joined(text, loss.stand_in, lines[row], not loss.is_edited_by_other)
    if loss.has_place and is_row_free and (lines[row] == loss.stand_in if text is None else joined is not None):
        return _Repair(row, 1, joined, command, True)
    return _Repair(row, 0, text, command, False)


def _joined(typed: str, stand_in: str, now: str, is_typed_on: bool) -> str | None:
    """Returns the lost line `typed` with what has been added to its stand-in since, or None if that is not possible.

    Two additions at one place have an order only if both are the user's, as `is_typed_on` says.
    """
    if now == stand_in or set(words_of(now)) <= set(words_of(typed)):
        return typed
    text, accepted = merged(stand_in, now, typed, theirs_first=is_typed_on)
    return text if accepted is None and set(words_of(stand_in)) <= set(words_of(now)) else None


def _side_by_side(repairs: list[_Repair]) -> list[list[_Repair]]:
    groups: list[list[_Repair]] = []
    for repair in repairs:
        if groups and groups[-1][-1].row + groups[-1][-1].size == repair.row:
            groups[-1].append(repair)
        else:
            groups.append([repair])
    return groups


def _as_missing(group: list[_Repair], lines: list[str]) -> Missing:
    text, count = "".join(f"{each.line}\n" for each in group), group[-1].row + group[-1].size - group[0].row
    command = next(each.command for each in sorted(group, key=lambda each: each.is_safe))
    return _missing(command, text, lines, group[0].row, count)


def _missing(command: TextVersion, text: str, lines: list[str], row: int, count: int) -> Missing:
    above, below = lines[max(row - _CONTEXT_LINES, 0) : row], lines[row + count : row + count + _CONTEXT_LINES]
    occurrences = without_layout("\n".join(lines)).count(without_layout(text))
    return Missing(command, text, TypingPlace(row, above, lines[row : row + count], below, occurrences))


def _kept_out(versions: Sequence[TextVersion], lines: list[str], session_id: str) -> Iterator[Missing]:
    """Yields the lines that a command took away and brought back, and that typing has kept out of the buffer. They are
    the user's earlier work, which the next save would overwrite.
    """
    taken, command, left_out = set[str](), None, dict[str, TextVersion]()
    for each in versions:
        if each.source == "command":
            taken.update(set((each.parent or "").split("\n")) - set(each.text.split("\n")))
            command = each
        elif each.source == "merged" and each.parent and command and command.session_id == session_id:
            new = Counter(command.text.split("\n")) - Counter(each.parent.split("\n"))
            left_out |= dict.fromkeys(filter(taken.__contains__, new), command)
    present = [set(words_of(line)) for line in lines] if left_out else []
    absent = (line for line in left_out if not any(map(set(words_of(line)).issubset, present)))
    for command, group in itertools.groupby(absent, left_out.__getitem__):
        own, theirs = list(group), command.text.split("\n")
        others = [each for each in theirs if each not in own]
        yield _missing(command, "".join(f"{line}\n" for line in own), others, theirs.index(own[0]), 0)


def _remover(versions: Sequence[TextVersion], loss: Loss) -> TextVersion | None:
    """Returns the command that undid the typing, or None if the user did.

    If no command is seen to have done it, but one has changed the file since, that one is returned as uncertain.
    """
    line = loss.line
    gone = set(line.words if line else ()) - set(words_of(loss.stand_in or ""))
    longest = max(gone, key=len, default="")

    def presence(text: str) -> int:
        if gone:
            return sum(gone.issubset(words_of(each)) for each in text.split("\n") if longest in each)
        return text.split("\n").count(line.text) if line else -text.split("\n").count(loss.stand_in or "")

    commands = [each for each in reversed(versions[loss.versions.start :]) if each.source == "command"]
    for command in commands:
        if command.parent is None or (growth := presence(command.text) - presence(command.parent)) < 0:
            return command
        if growth:
            break
    sources = [versions[index].source for index in loss.versions]
    was_on_disk = sources[0] == "loaded" or any(each.startswith("saved") for each in sources)
    if not was_on_disk and versions[loss.versions.stop].source == "loaded":
        return None  # no command can reach unsaved text, so the user has reverted or closed the buffer
    return commands[0]._replace(is_certain=False) if commands else None
