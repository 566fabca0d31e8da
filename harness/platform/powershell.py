"""This module hands a command to PowerShell. It is separate from `windows.py` so that it can be run on any system."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PureWindowsPath

_SETTINGS = (
    "$ProgressPreference='SilentlyContinue';$OutputEncoding=[Console]::OutputEncoding=[Text.UTF8Encoding]::new($false)"
)
# PowerShell would exit with 1 whatever code a program failed with. `exit` would drop a table that is not printed yet.
_PASS_ON_FAILURE = "if (-not $?) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }"
_QUOTE = re.compile("['\u2018-\u201b]")


@dataclass(frozen=True)
class Shell:
    """This shell is PowerShell 7, or the Windows PowerShell that comes with the system."""

    name: str
    program: str

    def launch(self, command: str, *, tells_of_pipes: bool = False) -> tuple[list[str], dict[str, str]]:
        """Returns the command line that runs `command`, and no variables. PowerShell always tells of a failed pipe.

        The command is written to a temporary file, which PowerShell reads and deletes before it runs any of the
        command. A file is used because a command line holds only 32,767 characters, and has quoting rules of its own.
        The file is not run as a script, which a group policy could forbid. The execution policy is lifted for scripts
        that the command starts, such as `npm`.
        """
        with tempfile.NamedTemporaryFile("wb", prefix="orca-", suffix=".txt", delete=False) as file:
            file.write(f"{command}\n\n{_PASS_ON_FAILURE}".encode("utf-8", "replace"))
        path = "'" + _QUOTE.sub(r"\g<0>\g<0>", file.name) + "'"
        take = f"[IO.File]::ReadAllText({path});[IO.File]::Delete({path})"
        flags = "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"
        return [self.program, *flags, "-Command", f"{_SETTINGS};. ([scriptblock]::Create($({take})))"], {}

    @property
    def description(self) -> str:
        """Returns what the model is told of this shell."""
        if PureWindowsPath(self.program).stem.lower() == "pwsh":
            return "PowerShell 7"
        return "PowerShell 5.1 (it has no && or ||: write a; if ($?) { b })"


def for_model(find_program: Callable[[str], str | None], wanted: str) -> Shell:
    """Returns the newest PowerShell that is installed. There is no other shell to be `wanted`."""
    return Shell("PowerShell", find_program("pwsh") or find_program("powershell") or "powershell.exe")


def shell_argv(command: str, find_program: Callable[[str], str | None]) -> list[str]:
    return for_model(find_program, "").launch(command)[0]
