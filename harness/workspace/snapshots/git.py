"""This module runs git for the harness's own needs. All I/O here blocks."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from harness.environment import Environment
from harness.platform import system

_SECONDS = 60


class GitError(Exception):
    """This error means that git could not be started, failed or took too long."""


class GitProcess:
    """This is a git command that starts on construction and runs in the background, so that several commands can
    overlap.
    """

    def __init__(
        self,
        argv: Sequence[str],
        folder: str,
        variables: Mapping[str, str],
        given: bytes | None = None,
        seconds: int = _SECONDS,
    ) -> None:
        self._given = given
        self._seconds = seconds
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=folder,
                env={**variables, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"},
                stdin=subprocess.DEVNULL if given is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                creationflags=system.NO_WINDOW,
            )
        except OSError as error:
            raise GitError(str(error)) from None
        system.lower_priority(self._process.pid)

    def output(self, *, may_fail: bool = False) -> bytes:
        """Waits for the command to end, and returns its standard output. Raises `GitError` if the command times out, or
        if it fails and `may_fail` is false.
        """
        try:
            output, errors = self._process.communicate(self._given, self._seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
            raise GitError(f"git took over {self._seconds} s") from None
        if self._process.returncode and not may_fail:
            raise GitError(errors.decode("utf-8", "replace").strip()[-300:])
        return output


def outputs(processes: Sequence[GitProcess]) -> list[bytes]:
    """Returns the output of each process. All of them have ended by the time that a `GitError` is raised."""
    found, failure = [], None
    for process in processes:
        try:
            found.append(process.output())
        except GitError as error:
            failure = error
    if failure:
        raise failure
    return found


def objects_in(output: bytes) -> Iterator[bytes | None]:
    """Yields the bytes of each object in the output of `cat-file --batch`, or None for one that git does not have."""
    at = 0
    while at < len(output):
        start = output.index(b"\n", at) + 1
        size = output[at : start - 1].rpartition(b" ")[2]
        if size.isdigit():
            at = start + int(size) + 1
            yield output[start : at - 1]
        else:
            at = start
            yield None


def settings_in(output: bytes) -> dict[str, str]:
    """Returns the settings in the output of `config -z`. A setting without a value is "true"."""
    pairs = (each.partition("\n") for each in os.fsdecode(output).split("\0"))
    return {name: value or "true" for name, _, value in pairs if name}


def user_variables(environment: Environment) -> dict[str, str]:
    """Returns the environment for git commands that read the user's own settings and refs. Such commands run none of
    the user's programs.
    """
    return {
        name: value
        for name, value in environment.variables.items()
        if name.startswith("GIT_CONFIG") or name[:4] != "GIT_"
    }


def private_variables(git_folder: str, top: str, objects: str, environment: Environment) -> dict[str, str]:
    """Returns the environment for running git with a git folder of our own. Git then reads none of the user's config,
    so it runs no filter, hook or file system monitor.
    """
    kept = {name: environment.variables[name] for name in ("PATH", "SYSTEMROOT") if name in environment.variables}
    places = {"GIT_DIR": git_folder, "GIT_WORK_TREE": top, "GIT_OBJECT_DIRECTORY": objects}
    return {**kept, **places, "HOME": git_folder, "GIT_CONFIG_NOSYSTEM": "1"}
