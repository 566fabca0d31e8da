"""This module works out the permissions that each part of a shell command line needs."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from harness.environment import Environment
from harness.platform import system
from harness.workspace.files import paths
from orca_daemon.policy import git_programs, requirements, sensitive_paths
from orca_daemon.policy.grants import Grant
from orca_daemon.policy.named_files import NamedFiles
from orca_daemon.policy.requirements import PROJECT_CODE, Requirement, Surroundings
from orca_daemon.policy.shell import expansion, families, looking, programs, wrappers
from orca_daemon.policy.shell.bash import Command, Word

_MAX_FOLDERS = 16
_PROGRAM_ON_INPUT = {"-", "-s", "-i", "/dev/stdin"}


def of_command(line: str, surroundings: Surroundings) -> list[Requirement]:
    """Returns the permissions that the command line needs, in order and without duplicates. This function blocks."""
    return list(dict.fromkeys(_Line(line, surroundings).needs()))


class _Line:
    def __init__(self, line: str, surroundings: Surroundings) -> None:
        self._line = line.strip()
        self._around = surroundings
        self._workspace = surroundings.workspace
        self._environment = surroundings.workspace.environment
        self._roots = self._workspace.roots()
        self._script = wrappers.flattened(line, system.SHELL_NAME == "bash")
        self._files = NamedFiles(self._line, self._script, surroundings)

    def needs(self) -> Iterator[Requirement]:
        script = self._script
        commands = [command for command in script.commands if not self._follow_cd(command)]
        if not script.is_clear:
            yield Requirement("command", self._line)
        if not all(_is_harmless_in_script(each, self._environment) for each in script.variables):
            yield self._whole((Word("="),))
        for command in commands:
            rounds = expansion.rounds(command, script.assigned, self._files.folders, self._environment)
            is_known = all(
                words[0].is_literal and (families.family(words) or looking.look_of(words)) for words in rounds
            )
            for words in rounds if is_known else [command.words]:
                yield from map(self._with_caution, self._of_part(words, command.variables))
            for words in rounds:
                yield from self._files.of_part(words)
        for word in script.reads:
            yield from self._of_redirect(word, False)
        for word in script.writes:
            yield from self._of_redirect(word, True)

    def _follow_cd(self, command: Command) -> bool:
        """Notes the folders that `command` may change to, if it is a `cd`.

        Returns True for a plain `cd` within the workspace, which needs no permission of its own.
        """
        words, files = command.words, self._files
        if len(words) != 2 or words[0] != Word("cd") or not words[1].is_literal or command.variables:
            return False
        target, reached = words[1].text, files.paths(words[1])
        if not target or target.startswith("-") or not reached or len(reached) > _MAX_FOLDERS:
            return False
        files.folders = list(dict.fromkeys([*files.folders, *reached]))
        if ".." in target or self._script.has_loop or "CDPATH" in self._environment.variables:
            return False
        return all(sensitive_paths.is_inside(self._roots, each) for each in reached)

    def _of_part(self, words: tuple[Word, ...], variables: tuple[str, ...]) -> Iterator[Requirement]:
        if not words[0].is_literal:
            yield Requirement("command", self._line)
            return
        is_plain = all(map(programs.HARMLESS_VARIABLES.fullmatch, variables))
        if is_plain and programs.does_nothing(words):
            return
        if (own := self._from_project(words[0].text)) and (
            self._around.leaves_sandbox or looking.is_known(words[0].text)
        ):
            words = Word(own), *words[1:]  # so that no grant or rule for the usual program covers it
        has_moved = len(self._files.folders) > 1
        text = " ".join(shlex.quote(word.text) if word.is_literal else word.text for word in words)
        exactly = Grant("exact", text)
        is_told_by_words = not has_moved and not _depends_on_the_rest(words, self._script.has_input)
        if not is_plain or (has_moved and "/" in words[0].text and not os.path.isabs(words[0].text)):
            yield self._whole(words)
        elif self._around.is_trusted and self._only_looks(words):
            yield Requirement("command", text, exactly, "always", words=words)
        elif (family := families.family(words)) and not families.may_check_out_files(words, self._exists):
            wider = [Grant("command", each) for each in {families.first_level(words)} - {family} if each]
            also = *wider, exactly if is_told_by_words else Grant("exact", self._line)
            yield Requirement("command", text, Grant("command", family), words=words, also=also)
        elif is_told_by_words:
            yield Requirement("command", text, exactly, words=words)
        else:
            yield replace(self._whole(words), is_special=programs.name_of(words[0].text) in programs.SHELL_STATE)

    def _exists(self, name: str) -> bool:
        return any(os.path.lexists(os.path.join(folder, name)) for folder in self._files.folders)

    def _whole(self, words: tuple[Word, ...]) -> Requirement:
        """Returns a requirement for the exact whole line, for a part whose own words do not say what the part does."""
        return Requirement("command", self._line, Grant("exact", self._line), is_special=True, words=words)

    def _with_caution(self, need: Requirement) -> Requirement:
        if not need.words or need.passes == "always":
            return need
        program, may_run = need.words[0].text, False
        if programs.name_of(program) == "git":
            runs = partial(git_programs.runs_when_changing, environment=self._environment)
            may_run = not self._git_runs_nothing(runs) or "-C" in need.subject.split()
        if self._around.leaves_sandbox:
            named = self._files.paths(need.words[0]) if "/" in program else []
            places = [
                *(named or ()),
                *(os.path.realpath(os.path.join(self._workspace.root, p)) for p in self._environment.path_folders()),
            ]
            may_run |= programs.runs_the_project(need.words) or any(map(self._is_inside, places))
        return replace(need, caution=PROJECT_CODE) if may_run else need

    def _of_redirect(self, word: Word, is_write: bool) -> Iterator[Requirement]:
        if word.is_literal and word.text in looking.NO_FILE:
            return
        is_one_file = word.is_literal or (word.text.startswith("~/") and not set(word.text) & set("*?[{$`'\"\\"))
        if not (found := self._files.paths(word) if is_one_file else None):
            yield Requirement("command", self._line)
        elif is_write:  # unlike an edit, this is not guarded, so nothing that allows edits allows it
            for need in requirements.writing(self._around, found):
                yield replace(need, grant=Grant("write", need.subject), passes="never")
        else:
            yield from (requirements.reading(self._roots, path, self._environment, word.text) for path in found)

    def _only_looks(self, words: tuple[Word, ...]) -> bool:
        if (look := looking.look_of(words)) is None or self._from_project(words[0].text):
            return False
        if words[0].text == "git" and not self._git_runs_nothing(git_programs.runs_when_looking):
            return False
        return self._files.is_within_project(look)

    def _from_project(self, program: str) -> str | None:
        """Returns the path of the project's own program named `program`, if the PATH leads there first, or else
        None.
        """
        folders = [os.path.join(self._workspace.root, each) for each in self._environment.path_folders()]
        found = None if "/" in program or "\0" in program else shutil.which(program, path=os.pathsep.join(folders))
        return found if found and (self._is_inside(found) or self._is_inside(os.path.realpath(found))) else None

    def _is_inside(self, path: str) -> bool:
        return sensitive_paths.is_inside(self._roots, path)

    def _git_runs_nothing(self, runs: Callable[[str], bool]) -> bool:
        """Returns whether git is sure to run no program that a repository names, as `runs` judges each checkout.

        Nested repositories are checked too, since git also enters the repositories inside the one that it starts in.
        """
        tops = [_checkout_of(folder) for folder in self._files.folders]
        if not all(top and paths.is_within(top, self._workspace.root) for top in tops):
            return False
        tops += [os.path.dirname(each) for each in self._files.marked or () if os.path.basename(each) == ".git"]
        return not any(map(runs, filter(None, set(tops))))


def _checkout_of(folder: str) -> str | None:
    """Returns the top folder of the git checkout that holds `folder`, or None if there is no checkout.

    The result is also None if ordinary files on the way up could make git see a bare repository.
    """
    while not os.path.lexists(os.path.join(folder, ".git")):
        if os.path.lexists(os.path.join(folder, "HEAD")) or folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def _depends_on_the_rest(words: tuple[Word, ...], has_input: bool) -> bool:
    if any(word.is_computed for word in words) or programs.name_of(words[0].text) in programs.SHELL_STATE:
        return True
    texts = [word.text for word in words[1:]]
    takes_input = all(text.startswith("-") for text in texts) or not _PROGRAM_ON_INPUT.isdisjoint(texts)
    return (takes_input and programs.runs_its_arguments(words)) or (has_input and programs.may_run_its_input(words))


def _is_harmless_in_script(variable: str, environment: Environment) -> bool:
    """Returns whether a script can set `variable` without changing what its commands do.

    A new lower-case variable counts as the script's own, since neither bash nor a program reads it.
    """
    is_own = (
        variable.islower()
        and variable not in environment.variables
        and "proxy" not in variable
        and "config" not in variable
    )
    return is_own or bool(programs.HARMLESS_VARIABLES.fullmatch(variable))
