"""This module recognizes the command lines that name all that they write. It lists folders to expand their patterns."""

import os
import re
from collections.abc import Sequence

from harness.environment import Environment
from harness.platform import system
from harness.workspace.files import paths
from orca_daemon.policy.shell import expansion, looking, programs, wrappers
from orca_daemon.policy.shell.bash import Word

_MAX_FOLDERS = 16
_CHANGING_OPERANDS = programs.name_set("chmod mkdir rm rmdir tee touch truncate unlink")
_SED_RUNS_CODE = re.compile(r"(?:^|[;\n{/|#\d$])[gpiI]*e(?:$|[\s;}])")


class _UnknownError(Exception):
    """This error means that a part of the line may wait, run other code, or write what it does not name."""


def written_places(line: str, root: str, environment: Environment) -> frozenset[str] | None:
    """Returns the files and folders that the line may change, if each of its parts only looks or names what it writes.

    Returns None for any other line, such as one that waits or runs other code.
    """
    script = wrappers.flattened(line, system.SHELL_NAME == "bash")
    if (
        not script.is_clear
        or not looking.has_harmless_variables(script)
        or re.search(r"\b(?:while|until)\b.*\bdo\b", line, re.DOTALL)
    ):
        return None
    places = _Places(root, environment)
    try:
        for command in script.commands:
            for words in expansion.rounds(command, script.assigned, places.folders, environment):
                places.add_part(words)
        places.add([word for word in script.writes if word.text not in looking.NO_FILE])
    except _UnknownError:
        return None
    return frozenset(places.found)


class _Places:
    def __init__(self, root: str, environment: Environment) -> None:
        self.found: set[str] = set()
        self.folders = [root]
        """These are all the folders that a part might run in, since any `cd` may be skipped or fail."""
        self._root = root
        self._environment = environment

    def add(self, words: Sequence[Word], suffix: str = "") -> None:
        for path in self._paths(words):
            self.found |= {path + suffix, os.path.realpath(path + suffix)}

    def add_part(self, words: Sequence[Word]) -> None:
        name, arguments = words[0].text if words[0].is_literal else "", programs.arguments_of(words)
        if name == "cd":
            self.folders += (each for each in map(os.path.realpath, self._paths(arguments)) if os.path.isdir(each))
            if len(self.folders) > _MAX_FOLDERS or len(arguments) != 1:
                raise _UnknownError
        elif name == "sleep":
            raise _UnknownError
        elif name == "echo" or programs.does_nothing(words) or looking.look_of(words):
            return
        elif name in _CHANGING_OPERANDS:
            self.add(_operands(arguments))
        elif name in ("cp", "ln", "mv"):
            self._add_copy(words)
        elif name == "sed":
            self._add_sed(arguments)
        elif name == "git" and arguments:
            self._add_git(arguments[0].text, arguments[1:])
        else:
            raise _UnknownError

    def _add_copy(self, words: Sequence[Word]) -> None:
        sources, targets = programs.copies(words)
        if words[0].text == "mv":
            self.add(sources)
        names = [os.path.basename(each) for each in self._paths(sources)]
        merges = any(re.fullmatch(r".*/\.|-\w*T|--no-t.*", word.text) for word in words)
        for target in map(os.path.realpath, self._paths(targets)):
            is_folder = os.path.isdir(target) and not merges
            self.found.update((os.path.join(target, name) for name in names) if is_folder else [target])

    def _add_sed(self, arguments: Sequence[Word]) -> None:
        if any(_SED_RUNS_CODE.search(word.text) or re.match(r"-\w*f$|--file", word.text) for word in arguments):
            raise _UnknownError
        in_place = (re.fullmatch(r"-[nErsuz]*i(.*)|--in-place(?:=(.*))?", word.text) for word in arguments)
        if option := next(filter(None, in_place), None):
            files = [word for word in _operands(arguments) if word.text][1:]
            self.add(files)
            self.add(files, option[1] or option[2] or "")

    def _add_git(self, subcommand: str, arguments: Sequence[Word]) -> None:
        if subcommand == "checkout" and Word("--") in arguments:
            self.add(arguments[arguments.index(Word("--")) + 1 :])
        elif subcommand == "checkout" and arguments and all(map(os.path.exists, self._paths(arguments))):
            self.add(arguments)
        elif subcommand in ("restore", "rm"):
            self.add(_operands(arguments))
        elif subcommand == "mv":
            self._add_copy([Word("mv"), *arguments])
        elif subcommand != "add":
            raise _UnknownError

    def _paths(self, words: Sequence[Word]) -> list[str]:
        """Returns each path that the words may stand for. A link at the end of a path is not followed."""
        found = []
        for word in words:
            for folder in self.folders:
                if (names := expansion.names(word, folder, self._environment)) is None or "\0" in word.text:
                    raise _UnknownError
                for parent, name in (os.path.split(os.path.join(folder, each).rstrip("/")) for each in names if each):
                    found.append(
                        paths.as_stored(self._root, os.path.normpath(os.path.join(os.path.realpath(parent), name)))
                    )
        return found


def _operands(arguments: Sequence[Word]) -> list[Word]:
    return [word for word in arguments if not word.text.startswith("-")]
