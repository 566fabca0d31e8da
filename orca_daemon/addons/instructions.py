"""This module gives the model the instructions that apply, and tells it when they change."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

from harness.context import view
from harness.kernel import AssistantMessage, Extension, Message, Run, ToolError, UserMessage
from harness.workspace.files import paths
from harness.workspace.search.globs import Glob
from orca_daemon.addons.finder import Finder, SearchFolder
from orca_daemon.addons.instruction_files import Instruction, PathRule, read_folder, with_imports
from orca_daemon.addons.skills import Skill
from orca_daemon.common.notices import has_extra, lasting_notice

MAX_GENERAL_CHARS = 200_000

_LISTS = "skills", "agents"
_NESTED = ", for the files in {}. There they win over more general ones"


@dataclass(slots=True)
class _Known:
    """This records which instructions the model has seen, as a digest for each file's path and each of `_LISTS`."""

    digests: dict[str, int]
    scanned: int
    """This is the number of transcript messages that have been scanned."""
    bodies: dict[int, str] = field(default_factory=dict)
    """This maps the digest of each text, without its heading, to the file that the text was first sent from."""


class Instructions(Extension):
    def __init__(self, finder: Finder) -> None:
        self.general: dict[str, str] = {}
        """This maps the path of each instruction file that applies everywhere to its heading and text."""
        self.by_path: list[PathRule] = []
        self._finder = finder
        self._workspace = finder.workspace
        self._general_bodies: set[str] = set()
        self._boundary = ""
        self._in_system: dict[str, str] = {}

    def refresh(self, places: Sequence[SearchFolder]) -> list[Skill]:
        """Rereads the instructions that apply everywhere, and returns the rules that are loaded only on request."""
        first: dict[str, str] = {}
        self._boundary = places[-1].boundary or ""
        general, by_path = dict[str, str](), list[PathRule]()
        on_request, room = list[Skill](), MAX_GENERAL_CHARS
        for place in places:
            found = read_folder(self._finder, place)
            by_path += found.by_path
            on_request += found.on_request
            for each in found.always:
                if each.text in first:
                    self._finder.unused[each.path] = f"it says the same as {first[each.text]}"
                elif (room := room - len(each.text)) < 0:
                    self._finder.skip(each.path, f"all instructions together are over {MAX_GENERAL_CHARS:,} characters")
                else:
                    first[each.text] = each.path
                    own = "[The user's instructions for all projects:]"
                    heading = self._heading(each, "") if place.boundary else own
                    general[each.path] = f"{heading}\n{each.text}"
        self.general, self.by_path = general, by_path
        self._general_bodies = set(first)
        return on_request

    def system_text(self, lists: Mapping[str, str]) -> str:
        """Returns the instructions and `lists` for the system prompt, as they were at the first call.

        `lists` holds the current lists of skills and agents, which are added to `general`.
        """
        self.general |= lists
        # Masked each time, since a key from the keyring or the client may not have been known at first.
        first = self._in_system or self.general
        self._in_system = {subject: self._workspace.secrets.mask(text) for subject, text in first.items()}
        return "\n\n".join(filter(None, self._in_system.values()))

    async def before_turn(self, run: Run) -> None:
        messages, known = run.transcript.messages, run.state.get(self)
        if is_first := not isinstance(known, _Known):
            index, plan = view.latest(messages)
            digests = {subject: _digest(text) for subject, text in self._in_system.items()}
            known = run.state[self] = _Known(digests, max(index - plan.whole, 0))
            _note_sent([messages[each] for each in run.transcript.places(has_extra) if each < known.scanned], known)
        assert isinstance(known, _Known)
        near = dict(self._near(_scan(messages, known), known))
        texts = {subject: (text, 0) for subject, text in self.general.items()} if is_first else {}
        gone: list[str] = []
        if is_first:
            gone = [path for path in known.digests if path in self._in_system or not os.path.lexists(path)]
        for subject, (text, body) in (dict.fromkeys(gone, ("", 0)) | near | texts).items():
            if (digest := _digest(text)) != (before := known.digests.get(subject, 0)):
                message = lasting_notice(
                    f"instructions {subject}", self._news(subject, text, bool(before)), self._workspace.secrets
                )
                run.append(replace(message, extra={"instructions": subject, "digest": digest, "body": body}))

    def _near(self, files: Sequence[str], known: _Known) -> Iterator[tuple[str, tuple[str, int]]]:
        """Yields the instructions that apply to one of `files` but not everywhere.

        Each item is the instruction file's path, paired with its headed text and the digest of its body.
        """
        applying, rules = list[tuple[Instruction, str]](), list(self.by_path)
        for place in self._places_over(files):
            found = read_folder(self._finder, place)
            rules += found.by_path
            label = paths.label(self._workspace.root, place.folder)
            for each in found.always:
                applying.append(
                    (each, _NESTED.format("its folder" if os.path.dirname(each.path) == place.folder else label))
                )
        for rule in (rule for rule in rules if any(_matches(rule, path) for path in files)):
            read = with_imports(self._finder, rule.file.path, rule.file.boundary, may_import=False)
            applying += ((each, f", for {', '.join(rule.globs)}") for each in read)
        for each, scope in applying:
            if each.text not in self._general_bodies:
                first = known.bodies.setdefault(body := _digest(each.text), each.path)
                same = f"The same as in {paths.label(self._workspace.root, first)}."
                yield each.path, (f"{self._heading(each, scope)}\n{each.text if first == each.path else same}", body)

    def _places_over(self, files: Sequence[str]) -> Iterator[SearchFolder]:
        """Returns a place for each folder that holds one of `files`, at any depth, except the project's own folder.

        The nearest folder comes last, since its instructions win.
        """
        roots, folders = self._workspace.roots() if files else [], dict[str, str]()
        for folder in dict.fromkeys(map(os.path.dirname, files)):
            while folder not in folders and (root := next((r for r in roots if paths.is_within(r, folder)), "")):
                folders[folder] = self._boundary or root if root == roots[0] else root
                folder = os.path.dirname(folder)
        return (SearchFolder(folder, folders[folder]) for folder in sorted(folders) if folder != self._workspace.root)

    def _heading(self, instruction: Instruction, scope: str) -> str:
        def label(path: str) -> str:
            is_above = self._boundary and paths.is_within(self._boundary, path)
            return os.path.relpath(path, self._workspace.root).replace(os.sep, "/") if is_above else path

        imported = instruction.importer and f", which {label(instruction.importer)} imports"
        return f"[Instructions from {label(instruction.path)}{imported}{scope}:]"

    def _news(self, subject: str, text: str, replaces: bool) -> str:
        if subject in _LISTS:
            return text or f"[There are no {subject} any more.]"
        label = paths.label(self._workspace.root, subject)
        if not text:
            return f"[The instructions from {label} no longer apply.]"
        return f"[{label} has changed. This replaces what it said.]\n{text}" if replaces else text


def _matches(rule: PathRule, path: str) -> bool:
    with suppress(ToolError):
        if paths.is_within(rule.folder, path):
            return any(_glob(each).matches(paths.label(rule.folder, path)) for each in rule.globs)
    return False


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> Glob:
    return Glob(f".{pattern}" if pattern.startswith("/") else pattern)


def _scan(messages: Sequence[Message], known: _Known) -> list[str]:
    """Updates `known` from the messages that it has not seen, and returns the files that those messages are about.

    Everything is derived from the transcript, so that it is right after a restart or a rewind.
    """
    new, known.scanned = messages[known.scanned :], len(messages)
    _note_sent(new, known)
    receipts = (receipt for each in new if not isinstance(each, AssistantMessage) for receipt in each.receipts)
    return list(dict.fromkeys(path for receipt in receipts if isinstance(path := receipt.get("file"), str)))


def _note_sent(messages: Sequence[Message], known: _Known) -> None:
    """Records the instructions in `messages`. They are sent again if their record is damaged, or has no receipt that
    would carry them past a trim.
    """
    for message in messages:
        if isinstance(message, UserMessage) and message.extra and message.receipts:
            match {"body": 0, **message.extra}:
                case {"instructions": str(subject), "digest": int(digest), "body": int(body)}:
                    known.digests[subject] = digest
                    known.bodies.setdefault(body, subject)


def _digest(text: str) -> int:
    """Returns a checksum of `text`, which is 0 for empty text."""
    return zlib.crc32(text.encode("utf-8", "replace"))
