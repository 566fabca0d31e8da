"""This script installs real editors into the user's cache, once, and runs a command that can reach only loopback."""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "code-server": ["code-server=4.114.0"],
    "nvim-0.10": ["nvim=0.10.4"],
    "nvim-0.12": ["nvim=0.12.2"],
    "bun": ["bun=1.3.11"],
    "lua-tools": ["stylua=2.5.2", "lua-language-server=3.17.1"],
}
"""These packages come from conda-forge, and are installed before the editor tests run."""
LIVE_PACKAGES = {
    "helix": ["helix=25.07.1"],
    "emacs": ["emacs=30.2"],
    "vim": ["vim=9.2.0193"],
    "llama.cpp": ["llama.cpp=9222=cpu*"],
    "ollama": ["ollama=0.24.0=cpu*"],
    "node": ["nodejs=24"],
    "powershell": ["powershell=7.6.6"],
    "newest-python": ["python=3.15", "pip"],
}
"""These conda-forge packages are needed only by the live tests, and each is installed when it is first asked for."""
NPM_PACKAGES = {
    "acp-sdk": ["@agentclientprotocol/sdk@2.12.1", "zod@4.6.7"],
    "typescript": ["typescript-language-server@6.1.0", "typescript@5.9.3"],
    "pi": ["@earendil-works/pi-coding-agent@1.11.0"],
    "codex": ["@openai/codex@0.177.4"],
    "oh-my-pi": ["@oh-my-pi/pi-coding-agent@18.2.3", "@oven/bun-linux-x64@1.4.5"],
}


def prefix(name: str) -> Path:
    """Returns the folder of an entry of `PACKAGES` or `LIVE_PACKAGES`, which is installed first if it is missing."""
    pins = (PACKAGES | LIVE_PACKAGES)[name]

    def install(folder: Path) -> None:
        micromamba = program("micromamba")
        run(micromamba, "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge", *pins)

    return cached(name, pins, install)


def python_with(name: str, pins: list[str], base: Path | None = None) -> Path:
    """Returns the Python of a cached virtual environment that has `pins` and the daemon's dependencies, but not the
    daemon.
    """
    wanted = [*pins, *dependencies()]

    def install(folder: Path) -> None:
        run(str(base or sys.executable), "-m", "venv", str(folder))
        run(str(folder / "bin" / "python"), "-m", "pip", "install", "-q", *wanted)

    return cached(name, [*wanted, str(base or sys.version)], install) / "bin" / "python"


def node_modules(name: str) -> Path:
    """Returns the `node_modules` folder of an entry of `NPM_PACKAGES`, which is installed first if it is missing."""
    quiet = "--ignore-scripts", "--no-audit", "--no-fund"
    pins = NPM_PACKAGES[name]
    return (
        cached(name, pins, lambda to: run(program("npm"), "install", "--prefix", str(to), *quiet, *pins))
        / "node_modules"
    )


def source_of(requirement: str) -> Path:
    """Returns the unpacked source distribution of a pinned package from PyPI, which is fetched first if it
    is missing.
    """

    def install(folder: Path) -> None:
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "-q",
            "--no-deps",
            "--no-binary=:all:",
            "-d",
            str(folder),
            requirement,
        )
        shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder / "source")

    return next((cached("source", [requirement], install) / "source").iterdir())


def language_servers() -> list[Path]:
    """Returns the folders that have basedpyright, ruff and typescript-language-server, and installs any that is
    missing.
    """
    pins = ["basedpyright==1.40.2", "ruff==0.17.8"]

    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", str(folder))
        run(str(folder / "bin" / "python"), "-m", "pip", "install", "-q", *pins)

    return [cached("python-servers", [*pins, sys.version], install) / "bin", node_modules("typescript") / ".bin"]


def wheelhouse() -> Path:
    """Returns a folder with wheels of the daemon's dependencies, but not of the daemon, for the extension's first
    run.
    """
    wanted = dependencies()
    return cached(
        "wheels",
        [*wanted, sys.version],
        lambda folder: run(sys.executable, "-m", "pip", "wheel", "-q", "--wheel-dir", str(folder), *wanted),
    )


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise FileNotFoundError(f"The editor tests need `{name}` on the PATH.")
    return path


def isolated(argv: list[str]) -> list[str]:
    """Returns a command that runs `argv` in Linux namespaces of its own, or `argv` unchanged on other systems.

    In the namespaces an editor cannot reach the network, and no process is left running afterwards.
    """
    if sys.platform != "linux":
        return argv
    else:  # noqa: RET505 - mypy would call the rest unreachable on other systems
        spaces = ["--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        if os.geteuid() != 0:
            spaces.append("--map-root-user")
        # The shell stays, as process 1, to reap the orphans that tests look for.
        return [program("unshare"), *spaces, "sh", "-c", f'{program("ip")} link set lo up && "$@"; exit', "-", *argv]


def dependencies() -> list[str]:
    return list(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])


def cached(name: str, pins: list[str], install: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(repr(pins).encode()).hexdigest()[:12]
    folder = user_cache_path("orca-daemon", ensure_exists=True) / f"{name}-{digest}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / "complete").touch()
    return folder


def run(*argv: str) -> None:
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=2)


if __name__ == "__main__":
    program("chromium")
    wheelhouse()
    node_modules("acp-sdk")
    language_servers()
    for each in PACKAGES:
        prefix(each)
    sys.exit(subprocess.call(isolated([sys.executable, *sys.argv[1:]])))
