"""This module works out the permissions that a command line needs for the files that it names or may reach."""

import fnmatch
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from harness.kernel import ToolError
from harness.workspace.files import paths
from harness.workspace.snapshots import git
from orca_daemon.policy import requirements, sensitive_paths
from orca_daemon.policy.grants import Grant
from orca_daemon.policy.requirements import Requirement, Surroundings
from orca_daemon.policy.shell import expansion, looking, programs
from orca_daemon.policy.shell.bash import Script, Word
from orca_daemon.policy.shell.looking import ReadScope

MAX_CHANGED = 20_000

_FILTERS = "grep", "head", "sort", "tail", "uniq"


class NamedFiles:
    """This class finds the files that one command line may read or change, and the permissions that they need.

    `marked` returns the project's secret, denied and protected paths, or None if the project is too large to tell.
    """

    def __init__(self, line: str, script: Script, around: Surroundings) -> None:
        self.folders = [around.workspace.root]
        """These are all the folders that a part of the line might run in, since any `cd` may be skipped or fail."""
        self._exactly = Grant("exact", line)
        self._script = script
        self._around = around
        self._workspace = around.workspace
        self._environment = around.workspace.environment
        self._roots = around.workspace.roots()

    @cached_property
    def marked(self) -> list[str] | None:
        return self._around.marked()

    def of_part(self, words: tuple[Word, ...]) -> Iterator[Requirement]:
        """Yields the permissions for the files that one part of the command line reads or changes.

        A granted program may be given any path, but a secret or protected path still needs approval, and deny rules
        still apply.
        """
        look = looking.look_of(words)
        for word in look.paths if look else words[1:] if words[0].text not in ("echo", "printf") else ():
            for spelled, path in self._named(word):
                need = requirements.reading(self._roots, path, self._environment, spelled)
                is_shown = need.is_special and not (look and look.reach == "names")
                yield need if is_shown else Requirement("read", path, passes="always")
        if (reader := look or looking.widest_look(words)) and reader.reach == "content":
            yield from self._reached(words, reader)
        if changed := list(itertools.islice(self._changed(words), MAX_CHANGED + 1)):
            for need in requirements.writing(self._around, changed):
                yield need if need.is_special else Requirement("write", need.subject, passes="always")
        if len(changed) > MAX_CHANGED:
            yield self._unknown(words, "it changes too many files to check")

    def is_within_project(self, look: ReadScope) -> bool:
        """Returns whether every path that `look` covers is known in advance and lies in the project."""
        for word in look.paths:
            if self.paths(word) is None:
                if not self._listers(word):
                    return False
            elif not all(sensitive_paths.is_inside(self._roots, path) for _, path in self._spellings(word)):
                return False
        return all(sensitive_paths.is_inside(self._roots, folder) for folder in self.folders)

    def paths(self, word: Word) -> list[str] | None:
        """Returns the resolved paths that `word` may stand for, in any folder that the command might run in.

        Returns None if they cannot be known, or if a pattern matches a name that would be taken for an option.
        """
        found = [expansion.names(word, folder, self._environment) for folder in self.folders]
        if any(each is None or (not word.is_literal and any(name[:1] == "-" for name in each)) for each in found):
            return None
        with suppress(ToolError):
            pairs = zip(self.folders, found, strict=True)
            return list(dict.fromkeys(self._resolved(folder, name) for folder, each in pairs for name in each or ()))
        return None

    def _spellings(self, word: Word) -> Iterator[tuple[str, str]]:
        """Yields each name that `word` may stand for, with the name's resolved path.

        A name may also follow an option or a revision, as in `--file=PATH` and `HEAD:PATH`.
        """
        for folder in self.folders:
            for name in expansion.names(word, folder, self._environment) or ():
                for each in filter(None, dict.fromkeys([name, re.split("[=:]", name)[-1]])):
                    with suppress(ToolError):
                        yield each, self._resolved(folder, each)

    def _named(self, word: Word) -> Iterator[tuple[str, str]]:
        return ((name, path) for name, path in self._spellings(word) if os.path.lexists(path))

    def _reached(self, words: tuple[Word, ...], look: ReadScope) -> Iterator[Requirement]:
        """Yields the permissions for the concealed files that the command may show without naming them."""
        searches = [] if look.descends == "no" else [look]
        for word in look.paths:
            if self.paths(word) is None:
                searches += (listers := self._listers(word))
                if not listers:
                    yield self._unknown(words, "its files are not known before it runs")
        for search in searches:
            named = [path for word in search.paths for path in self.paths(word) or ()] if search.paths else self.folders
            if not (folders := [each for each in named if os.path.isdir(each)]):
                continue
            if self.marked is None or not all(sensitive_paths.is_inside(self._roots, each) for each in folders):
                yield self._unknown(words, "it may come upon secrets")
                continue
            for path in self._concealed(folders, search):
                yield Requirement("read", path, self._exactly, is_special=True)

    def _unknown(self, words: tuple[Word, ...], caution: str) -> Requirement:
        return Requirement(
            "command", self._exactly.subject, self._exactly, is_special=True, words=words, caution=caution
        )

    def _listers(self, word: Word) -> list[ReadScope]:
        """Returns the file-listing commands that supply `word` through `xargs` or `$(...)`, each as a `ReadScope`.

        The result is empty unless nothing but lists of the project's files can supply the word.
        """
        if not word.is_computed or not re.fullmatch(r'"?(?:\$\(.*\)|`.*`)"?|\(the input of xargs\)', word.text):
            return []
        found = []
        for command in self._script.commands:
            if word in command.words or command.words[0].text == "cd":
                continue
            if (look := looking.look_of(command.words)) is None or any(each.is_computed for each in look.paths):
                return []
            is_whole_lines = not any(re.match(r"-\w*[oc]|--only|--byte", each.text) for each in command.words[1:])
            if look.lists_files and self.is_within_project(look):
                found.append(replace(look, descends="all") if look.descends == "no" else look)
            elif not (command.words[0].text in _FILTERS and not look.paths and is_whole_lines):
                return []
        return [] if self._script.reads or "<<" in self._exactly.subject else found

    def _concealed(self, folders: Sequence[str], search: ReadScope) -> list[str]:
        found = []
        for path in self.marked or ():
            below = [paths.label(folder, path) for folder in folders if paths.is_within(folder, path)]
            if search.descends == "visible":
                below = [each for each in below if "/." not in f"/{each}"]
            name, patterns = os.path.basename(path), search.only_named or ("*",)
            is_chosen = os.path.isdir(path) or any(fnmatch.fnmatchcase(name, each) for each in patterns)
            if below and is_chosen and self._workspace.conceals(path):
                found.append(path)
        return self._unignored(found) if found and search.descends != "all" else found

    def _unignored(self, found: list[str]) -> list[str]:
        root = self._workspace.root
        if program := self._environment.find_program("git", [root]):
            with suppress(git.GitError):
                argv = [program, "-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin"]
                asking = git.GitProcess(
                    argv, root, git.user_variables(self._environment), os.fsencode("\0".join(found))
                )
                ignored = os.fsdecode(asking.output(may_fail=True)).split("\0")
                return [path for path in found if path not in ignored]
        return found

    def _changed(self, words: tuple[Word, ...]) -> Iterator[str]:
        for word in programs.changed_paths(words):
            yield from self.paths(word) or ()
        sources, targets = programs.copies(words)
        for target in (path for word in targets for path in self.paths(word) or ()):
            for name, source in (each for word in sources for each in self._spellings(word)):
                place = os.path.join(target, os.path.basename(name.rstrip("/"))) if os.path.isdir(target) else target
                inside = (os.path.join(folder, each) for folder, _, files in os.walk(source) for each in files)
                for path in itertools.chain([source], inside):
                    yield os.path.realpath(os.path.join(place, os.path.relpath(path, source)))

    def _resolved(self, folder: str, name: str) -> str:
        return paths.resolve(folder, os.path.join(folder, name), self._environment)
