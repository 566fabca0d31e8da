"""This module finds the installed dependencies that a copy needs, and makes a virtual environment that was brought into
the copy run the copy's code. All I/O here blocks.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from harness.workspace.copies.checkout import explained
from harness.workspace.copies.copy import Copy
from harness.workspace.files import virtual_environment

_INSTALLED_IN = {
    "package.json": ("node_modules",),
    "composer.json": ("vendor",),
    "Gemfile.lock": ("vendor/bundle",),
    **dict.fromkeys(("pyproject.toml", "setup.py", "requirements.txt", "Pipfile"), virtual_environment.USUAL_NAMES),
}
_INSTALLED_BY = {
    "package-lock.json": ("node_modules", "npm ci"),
    "pnpm-lock.yaml": ("node_modules", "pnpm install"),
    "yarn.lock": ("node_modules", "yarn install"),
    "bun.lock": ("node_modules", "bun install"),
    "uv.lock": (".venv", "uv sync"),
    "poetry.lock": (".venv", "poetry install"),
    "composer.lock": ("vendor", "composer install"),
}
_NAMING_PATHS = "pyvenv.cfg", "bin/*", "Scripts/*"
_IN_SITE_PACKAGES = "*.pth", "*.egg-link", "__editable__*.py", "_editable_*.py", "*.dist-info/direct_url.json"
_MAX_SCRIPT_BYTES = 1_000_000


def installed(copy: Copy) -> list[str]:
    """Returns the project's folders that hold what its manifests call for, by their paths from its root."""
    with explained("read the copy"):
        manifests = copy.checkout.names("ls-files", "-z", "--", *(f":(glob)**/{name}" for name in _INSTALLED_IN))
    folders = {
        copy.original_path(posixpath.join(posixpath.dirname(manifest), name))
        for manifest in manifests
        for name in _INSTALLED_IN[posixpath.basename(manifest)]
    }
    return sorted(os.path.relpath(each, copy.original_root) for each in folders if _is_installation(each, copy))


def missing(copy: Copy) -> Iterator[str]:
    """Yields the command that would install each lock file's dependencies, where the copy lacks them."""
    for lock, (folder, command) in _INSTALLED_BY.items():
        if Path(copy.root, lock).exists() and not Path(copy.root, folder).exists():
            yield command


def adopt_environment(copy: Copy, folder: Path) -> None:
    """Makes the scripts and the editable installs of the virtual environment in `folder` name the copy."""
    sites = [site for way in ("lib/*", "Lib") for site in folder.glob(f"{way}/site-packages")]
    files = [each for pattern in _NAMING_PATHS for each in folder.glob(pattern)]
    files += (each for site in sites for pattern in _IN_SITE_PACKAGES for each in site.glob(pattern))
    old, new = Path(copy.original_top), Path(copy.top)
    for file in files:
        if file.is_file() and file.resolve() == file and file.stat().st_size < _MAX_SCRIPT_BYTES:
            data = moved = file.read_bytes()
            if b"\0" in data and file.suffix != ".exe":  # a program for Windows ends with the path of its Python
                continue
            for one, other in (old.as_uri(), new.as_uri()), (old, new):
                moved = _with_path(moved, os.fsencode(one), os.fsencode(other))
            if moved != data:
                file.write_bytes(_with_working_first_line(moved))


def _is_installation(folder: str, copy: Copy) -> bool:
    is_environment = os.path.basename(folder) in virtual_environment.USUAL_NAMES
    if is_environment or os.path.islink(folder):
        return os.path.isfile(os.path.join(folder, "pyvenv.cfg")) and not os.path.islink(folder)
    return os.path.isdir(folder) and not os.path.exists(copy.moved(folder))


def _with_path(data: bytes, old: bytes, new: bytes) -> bytes:
    return re.sub(rb"(?<![\w.-])" + re.escape(old) + rb"(?![\w.-])", lambda _: new, data)


def _with_working_first_line(script: bytes) -> bytes:
    """Returns a script that starts its Python even if the path of that has a space, which `#!` does not allow."""
    first, _, rest = script.partition(b"\n")
    if not (first.startswith(b"#!") and b" " in first and os.path.isfile(python := os.fsdecode(first[2:]))):
        return script
    return b"#!/bin/sh\n'''exec' " + os.fsencode(shlex.quote(python)) + b" \"$0\" \"$@\"\n' '''\n" + rest
