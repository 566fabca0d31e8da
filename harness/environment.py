"""This module holds what a program inherits from whoever starts it: variables, a home, a working folder and a clock.

No other module reads these from the process. Each part is handed an `Environment`, so that one process can serve
several clients, and a test can run the product without a process of its own.
"""

import os
import time
from collections.abc import Callable, Collection, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.platform import programs


@dataclass(frozen=True, slots=True)
class Clock:
    """A clock gives the times that users see and that ages are measured by, in seconds.

    Timeouts run on the event loop's clock instead, and the times of files are compared with the system's.
    """

    now: Callable[[], float] = time.time
    monotonic: Callable[[], float] = time.monotonic


@dataclass(frozen=True, eq=False)
class Environment:
    """An environment belongs to one client. All its parts share it, so each sees a change to `variables`."""

    variables: MutableMapping[str, str] = field(repr=False)
    home: str
    working_folder: str
    """This is the folder that the client was started in, with links resolved."""
    clock: Clock = field(default_factory=Clock)

    @staticmethod
    def of_process() -> "Environment":
        """Returns this process's own environment. If its working folder is gone, the home folder stands in."""
        home = working_folder = os.path.expanduser("~")
        with suppress(FileNotFoundError):
            working_folder = os.path.realpath(os.getcwd())
        return Environment(os.environ, home, working_folder)

    @cached_property
    def real_home(self) -> str:
        """Returns the home folder with links resolved."""
        return os.path.realpath(self.home)

    def get(self, name: str) -> str:
        """Returns the value of a variable, or the empty string if it is not set."""
        return self.variables.get(name, "")

    def expand_home(self, path: str) -> str:
        """Returns `path` with a leading `~` replaced by the home folder, or `~NAME` by that user's."""
        if path == "~" or path.startswith(("~/", f"~{os.sep}")):
            return self.home.rstrip(os.sep) + path[1:] or os.sep
        return os.path.expanduser(path)

    def path_folders(self) -> list[str]:
        """Returns the entries of the PATH, as they are written."""
        return os.get_exec_path(self.variables)

    def search_path(self, excluded: Collection[str]) -> list[str]:
        """Returns the PATH without the `excluded` folders, and without relative entries, which lead into the
        project.
        """
        return [each for each in self.path_folders() if os.path.isabs(each) and not self._is_in(excluded, each)]

    def find_program(self, name: str, excluded: Collection[str] = ()) -> str | None:
        """Returns the path of a program on the `search_path`, unless it is a link into the `excluded` folders."""
        for folder in filter(os.path.isabs, self.path_folders()):
            path = programs.find(name, [folder])
            if path and os.path.isabs(path) and not self._is_in(excluded, folder) and not self._is_in(excluded, path):
                return path
        return None

    def which(self, name: str) -> str | None:
        """Returns the path of the program that a shell would run for `name`, wherever on the PATH it is."""
        return programs.find(name, self.path_folders())

    def _is_in(self, folders: Collection[str], path: str) -> bool:
        """Returns whether `path` lies in one of `folders`.

        A folder that holds the whole home folder does not count, since the user's own programs are there.
        """
        places = Path(path), Path(os.path.realpath(path))
        holding = [each for each in folders if any(place.is_relative_to(each) for place in places)]
        return any(not Path(self.real_home).is_relative_to(each) for each in holding)
