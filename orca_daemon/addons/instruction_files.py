"""This module reads the instruction files of one folder: AGENTS.md, and the files that other agents use."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from orca_daemon.addons import front_matter
from orca_daemon.addons.finder import Finder, FoundFile, SearchFolder
from orca_daemon.addons.skills import MAX_DESCRIPTION_CHARS, Skill, usable_name
from orca_daemon.common.errors import UnusableError

MAX_CHARS = 32_000
MAX_IMPORT_DEPTH = 5
MAX_IMPORTS = 100

_OF_A_FOLDER = (
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "GEMINI.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
    "CLAUDE.local.md",
)
_OF_THE_USER = ".codex/AGENTS.md", ".claude/CLAUDE.md", ".gemini/GEMINI.md"
_RULES = {".claude/rules": (".md",), ".cursor/rules": (".mdc", ".md"), ".github/instructions": (".instructions.md",)}
_IMPORTING = "claude.md", "claude.local.md", "gemini.md"
_CODE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s`])+)")
_EVERYWHERE = {"*", "**", "**/*"}
_LONG_ENOUGH_TO_CUT = 200


@frozen
class Instruction:
    path: str
    text: str
    importer: str = ""


@frozen
class PathRule:
    """A path rule is an instruction file that applies only to the files below `folder` that match one of `globs`."""

    file: FoundFile
    folder: str
    globs: tuple[str, ...]


@dataclass(slots=True)
class FolderInstructions:
    always: list[Instruction] = field(default_factory=list)
    """These instructions apply to the whole folder. They are in the order of reading, and no two have the same text."""
    by_path: list[PathRule] = field(default_factory=list)
    on_request: list[Skill] = field(default_factory=list)


def read_folder(finder: Finder, place: SearchFolder) -> FolderInstructions:
    made, read = FolderInstructions(), list[Instruction]()
    if place.boundary is None:
        files = [str(finder.folders.config / "AGENTS.md"), *(os.path.join(place.folder, each) for each in _OF_THE_USER)]
        tops = {".claude"}
    else:
        spelled = _spellings(place.folder)
        tops = {name for name in spelled if name.startswith(".")}
        files = [_spelled(place.folder, spelled, name) for name in _OF_A_FOLDER]
    for path in filter(os.path.lexists, files):
        read += with_imports(finder, path, place.boundary, may_import=os.path.basename(path).lower() in _IMPORTING)
    main_count = len(read)
    for below, endings in _RULES.items():
        for file in finder.files(place, below, *endings) if below.partition("/")[0] in tops else ():
            globs = front_matter.list_of(file.fields, "paths", "globs", "applyto") or []
            is_default = below == ".claude/rules" and not globs
            if is_default or front_matter.is_on(file.fields, "alwaysapply") or _EVERYWHERE.intersection(globs):
                read += with_imports(finder, file.path, file.boundary, may_import=is_default)
            elif globs:
                made.by_path.append(
                    PathRule(file, place.folder if place.boundary else finder.workspace.root, (*globs,))
                )
            else:
                made.on_request += _as_skill(finder, file)
    made.always = list(_distinct(finder, read, main_count))
    return made


def with_imports(finder: Finder, path: str, boundary: str | None, *, may_import: bool) -> list[Instruction]:
    """Returns the instructions in the file at `path`, and then those in the files that it imports with `@path`."""
    found, seen, waiting = [], {os.path.realpath(path)}, [(path, "", 0)]
    for each, importer, depth in waiting:
        try:
            text, is_whole = finder.read(each, boundary, MAX_CHARS)
        except UnusableError as error:
            finder.skip(each, error)
            continue
        if not is_whole:
            finder.warn(f"{each} is long: the model gets only its first {MAX_CHARS:,} characters.")
        text = front_matter.body(text) if each.lower().endswith((".md", ".mdc")) else text.strip()
        is_link = _names_file(each, text)  # where links are not supported, git checks one out as such a file
        named = [text] if is_link else _IMPORT.findall(_CODE.sub("", text)) if may_import and "@" in text else []
        targets = [target for name in named if (target := _target(finder, each, name))]
        for target in targets:
            if depth >= MAX_IMPORT_DEPTH or len(waiting) > MAX_IMPORTS:
                finder.skip(target, f"imports go only {MAX_IMPORT_DEPTH} deep, and to {MAX_IMPORTS} files")
            elif (real := os.path.realpath(target)) not in seen:
                seen.add(real)
                waiting.append((target, each, depth + 1))
        if text and len(targets) < len(text.split()):
            if not is_whole:
                text += "\n[The rest of this file is not shown.]"
            found.append(Instruction(each, text, importer))
    return found


def _target(finder: Finder, importer: str, name: str) -> str | None:
    """Returns the path of the file that `@name` in `importer` refers to, or None if there is no such file.

    A user's handle or a package's scope looks like an import, but names no file.
    """
    name = name.replace("\\ ", " ").partition("#")[0]
    for spelling in name, name.rstrip(".,;:!?)*_"):
        with suppress(ValueError):
            path = os.path.normpath(
                os.path.join(os.path.dirname(importer), finder.workspace.environment.expand_home(spelling))
            )
            # A network path is never looked at, since that may involve a login.
            if not spelling.startswith(("//", "\\\\")) and os.path.isfile(path):
                return path
    if name.rstrip(".,;:!?)").lower().endswith(".md"):
        finder.skip(f"@{name[:200]} in {importer}", "there is no such file")
    return None


def _names_file(path: str, text: str) -> bool:
    is_name = bool(re.fullmatch(r"[\w./-]{1,200}\.md", text, re.IGNORECASE)) and not os.path.isabs(text)
    return is_name and os.path.isfile(os.path.join(os.path.dirname(path), text))


def _distinct(finder: Finder, read: list[Instruction], main_count: int) -> Iterator[Instruction]:
    """Yields the instructions in `read`, without those whose text has come before.

    If one of the first `main_count` files repeats a long earlier text among other text, the repeated part is cut out.
    """
    first: dict[str, str] = {}
    for number, each in enumerate(read):
        text = each.text
        for earlier in first if number < main_count else ():
            text = text.replace(earlier, "").strip() if len(earlier) >= _LONG_ENOUGH_TO_CUT else text
        if (twin := first.get(each.text)) is None:
            first[each.text] = each.path
            if text:
                yield Instruction(each.path, text, each.importer)
        elif twin != each.path:
            finder.unused[each.path] = f"it says the same as {paths.label(finder.workspace.root, twin)}"


def _as_skill(finder: Finder, file: FoundFile) -> list[Skill]:
    """Turns a rule file that names no paths into a skill, and returns it in a list, which is empty if the name is
    unusable.

    The user may load any such skill. The model may load it only if it has a description.
    """
    description = front_matter.text_of(file.fields, "description")
    try:
        name = usable_name("", file.name.rpartition("/")[2].partition(".")[0])
    except UnusableError as error:
        finder.skip(file.path, error)
        return []
    shown = description or front_matter.text_of(file.fields, front_matter.OPENING)
    return [Skill(name, shown[:MAX_DESCRIPTION_CHARS], file.path, file.boundary, is_for_model=bool(description))]


def _spellings(folder: str) -> dict[str, str]:
    """Returns the names in `folder` by their lower-case form. If two differ only in case, the one in capitals wins."""
    try:
        return {name.lower(): name for name in sorted(os.listdir(folder), reverse=True)}
    except OSError:
        return {}


def _spelled(folder: str, spellings: dict[str, str], name: str) -> str:
    """Returns the path of `name` in `folder`, with the first part of `name` spelled as it is on disk.

    Returns an empty string if the folder has no such entry in any letter case.
    """
    first, _, rest = name.partition("/")
    return os.path.join(folder, spellings[first.lower()], *filter(None, [rest])) if first.lower() in spellings else ""
