"""This module hands a command to PowerShell. It is separate from `windows.py` so that it can be run on any system."""

import re
import tempfile
from collections.abc import Callable

_SETTINGS = (
    "$ProgressPreference='SilentlyContinue';$OutputEncoding=[Console]::OutputEncoding=[Text.UTF8Encoding]::new($false)"
)
# PowerShell would exit with 1 whatever code a program failed with. `exit` would drop a table that is not printed yet.
_PASS_ON_FAILURE = "if (-not $?) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }"
_QUOTE = re.compile("['\u2018-\u201b]")


def shell_argv(command: str, find_program: Callable[[str], str | None]) -> list[str]:
    """Returns the command line that runs `command` in PowerShell.

    The command is written to a temporary file, which PowerShell reads and deletes before it runs any of the command. A
    file is used because a command line holds only 32,767 characters, and has quoting rules of its own. The file is not
    run as a script, which a group policy could forbid. The execution policy is lifted for scripts that the command
    starts, such as `npm`.
    """
    with tempfile.NamedTemporaryFile("wb", prefix="orca-", suffix=".txt", delete=False) as file:
        file.write(f"{command}\n\n{_PASS_ON_FAILURE}".encode("utf-8", "replace"))
    path = "'" + _QUOTE.sub(r"\g<0>\g<0>", file.name) + "'"
    take = f"[IO.File]::ReadAllText({path});[IO.File]::Delete({path})"
    program = find_program("pwsh") or find_program("powershell") or "powershell.exe"
    flags = "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"
    return [program, *flags, "-Command", f"{_SETTINGS};. ([scriptblock]::Create($({take})))"]
