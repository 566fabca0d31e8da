"""This script installs Windows' own Python under Wine, once, and runs it where only loopback can be reached.

The arguments go to that Python, as in `windows.py -m pytest tests/windows`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from editors import ROOT, cached, dependencies, isolated, run

PROGRAMS = ["python=3.11.16", "powershell=7.5.4"]
"""These are conda-forge's builds for Windows."""
TEST_PACKAGES = [
    "agent-client-protocol==1.2.0",
    "anthropic==2.25.0",
    "hatchling==1.33.0",
    "hypothesis==6.179.0",
    "openai==3.77.0",
    "openrouter==1.3.277",
    "pytest==9.2.0",
    "pytest-asyncio==1.5.0",
    "pytest-timeout==2.4.0",
    "trustme==1.2.1",
]
EXTRA_WHEELS = ["colorama", "editables", "pywin32", "pywin32-ctypes", "tzdata"]
"""pip on Linux would not fetch these, because they are needed only on Windows or only to build the daemon."""
SYSTEM_PACKAGES = {
    "wine": "wine and wine64",
    "wineserver": "wine",
    "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64-win32",
    "unshare": "util-linux",
    "ip": "iproute2",
}
"""Each of these programs has the Debian packages that bring it."""

# Wine 8 has no bcryptprimitives.dll, from which every extension that is written in Rust takes its random numbers.
_RANDOM_NUMBERS = """
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return SystemFunction036(buffer, (ULONG)size);
}
"""
_PYTHON = "C:\\venv\\Scripts\\python.exe"


def main(arguments: list[str]) -> int:
    if missing := _missing():
        print("The Windows tests need what is missing here:", *missing, sep="\n  ", file=sys.stderr)
        return 2
    wanted = [*TEST_PACKAGES, *dependencies()]
    folder = cached("windows", [*PROGRAMS, *wanted, _RANDOM_NUMBERS, str(ROOT)], lambda to: _install(to, wanted))
    return _wine(folder, _PYTHON, *arguments).returncode


def _missing() -> list[str]:
    if sys.platform != "linux":
        return ["Linux"]
    else:  # noqa: RET505 - mypy would call the rest unreachable on other systems
        sources = {name: f"on Debian, install {packages}" for name, packages in SYSTEM_PACKAGES.items()}
        sources["micromamba"] = "it installs conda-forge's packages"
        return [f"`{name}`: {source}" for name, source in sources.items() if not shutil.which(name)]


def _install(folder: Path, wanted: list[str]) -> None:
    """Makes `folder` a Wine prefix, with a virtual environment in which Windows' own pip has installed the daemon."""
    folder.mkdir()
    drive = folder / "drive_c"
    _wine(folder, "winecfg", "-v", "win10", without="mscoree,mshtml").check_returncode()
    (source := drive / "random.c").write_text(_RANDOM_NUMBERS)
    library = drive / "windows" / "system32" / "bcryptprimitives.dll"
    run("x86_64-w64-mingw32-gcc", "-shared", "-o", str(library), str(source), "-ladvapi32")
    create = "micromamba", "create", "-q", "-y", "--platform", "win-64", "-c", "conda-forge"
    run(*create, "-p", str(drive / "programs"), *PROGRAMS)
    shutil.rmtree(drive / "programs" / "lib")  # micromamba puts pip there, and Wine would confuse it with `Lib`
    download = sys.executable, "-m", "pip", "download", "-q", "--only-binary", ":all:", "-d", str(drive / "wheels")
    run(*download, "--platform", "win_amd64", "--python-version", "3.11", *wanted, *EXTRA_WHEELS)
    _wine(folder, "C:\\programs\\python.exe", "-m", "venv", "C:\\venv").check_returncode()
    install = "-m", "pip", "install", "-q", "--no-index", "--find-links", "C:\\wheels"
    _wine(folder, _PYTHON, *install, "-e", ".", *TEST_PACKAGES).check_returncode()


def _wine(folder: Path, *argv: str, without: str = "mshtml") -> subprocess.CompletedProcess[bytes]:
    """Runs a Windows program in the repository's root, with neither the user's variables nor their home.

    `without` names libraries that are turned off. While Wine makes a prefix, mscoree and mshtml would each offer a
    download. PowerShell needs mscoree afterwards.
    """
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(folder),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{without},winemenubuilder.exe,winedbg.exe=",
        "WINEPATH": "C:\\venv\\Scripts;C:\\programs\\powershell",
    }
    # As the server ends, it saves the registry and stops what still runs. `cat` gives the program a pipe to print to.
    script = 'set -o pipefail; { wine "$@"; code=$?; wineserver -k; exit $code; } 2>&1 | cat'
    command = isolated(["bash", "-c", script, "-", *argv])
    return subprocess.run(command, cwd=ROOT, env=variables, stdin=subprocess.DEVNULL, check=False)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
