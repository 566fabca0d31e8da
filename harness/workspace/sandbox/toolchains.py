"""This module finds the folders that programs need to read in order to run confined."""

import glob
import os
import sys
from collections.abc import Collection, Iterator

from harness.environment import Environment
from harness.network import BUNDLE_VARIABLES
from harness.platform import system
from harness.workspace.files import paths
from harness.workspace.sandbox.walls import Walls

_IN_HOME = """
    .asdf .tool-versions .bun/bin .bun/install/global .cargo/bin .cargo/registry .deno/bin .m2/repository .m2/wrapper
    .dotnet .fnm .gem/ruby .ghcup .goenv .jenv .nodenv .nvm .opam .pixi/envs .pyenv .rbenv .rustup .rvm .rye .sdkman
    .volta go/pkg/mod .gradle/caches .local/bin .local/lib .local/pipx .local/share/fnm .local/share/mise
    .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs
    .config/mise .cache/ms-playwright .cache/node/corepack .cache/pypoetry/virtualenvs
    .gitignore .gitignore_global .config/git/ignore .config/git/attributes
"""
_NAMING_A_FOLDER = "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "SSL_CERT_DIR"
_NAMING_CERTIFICATES = *BUNDLE_VARIABLES, "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO"


def system_walls() -> Walls:
    walls = Walls()
    for path in system.SYSTEM_PATHS:
        walls.open(path, "read")
    for pattern in system.SYSTEM_SECRETS:
        for path in glob.glob(pattern):
            if os.access(path, os.R_OK):  # each wall slows every command
                walls.limit(path, "none")
    return walls


def installed(roots: Collection[str], environment: Environment) -> Iterator[str]:
    """Yields the paths of the user's toolchains, which confined commands may read.

    No path comes from within the project's `roots`, where a command could make it a link to some other place.
    """
    home = environment.home
    named = [environment.get(name) for name in (*_NAMING_A_FOLDER, *_NAMING_CERTIFICATES)]
    for path in (*(os.path.join(home, each) for each in _IN_HOME.split()), *named, sys.prefix, sys.base_prefix):
        if _is_toolchain(path, roots, environment):
            yield path
    for folder in environment.path_folders():
        if _is_toolchain(folder, roots, environment):
            prefix = os.path.dirname(folder.rstrip(os.sep))
            is_install = os.path.isdir(os.path.join(prefix, "lib")) and prefix != os.path.join(home, ".local")
            is_manager = os.path.basename(folder.rstrip(os.sep)) in ("shims", ".bin")  # as pyenv and npm have
            is_whole = is_manager or (is_install and not _is_checkout(prefix))
            yield prefix if is_whole and _is_toolchain(prefix, roots, environment) else folder
            yield from python_of(prefix, environment)


def python_of(folder: str, environment: Environment) -> list[str]:
    """Returns a list of the Python installation that the virtual environment was made from.

    The list is empty if the environment's `python` link does not really lead to an installation.
    """
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(os.path.join(folder, system.VENV_PYTHON))))
    return (
        [prefix] if _is_toolchain(prefix, (), environment) and glob.glob("lib/python3*/os.py", root_dir=prefix) else []
    )


def _is_toolchain(path: str, roots: Collection[str], environment: Environment) -> bool:
    """Returns whether `path` exists and is safe to open as a toolchain.

    A folder that holds the home folder or the project is not safe, and neither is a path in the project.
    """
    if not os.path.isabs(path) or not os.path.exists(path):
        return False
    real, home = os.path.realpath(path), environment.real_home
    is_inside = any(paths.is_within(root, each) for root in roots for each in (path, real))
    return not is_inside and not any(paths.is_within(real, each) for each in (home, *roots))


def _is_checkout(folder: str) -> bool:
    """Returns whether `folder` is another project's git checkout, which may have `bin` and `lib` as a toolchain does.

    Homebrew does not count: it is a checkout, but it is a toolchain all the same.
    """
    return os.path.exists(os.path.join(folder, ".git")) and not os.path.isdir(os.path.join(folder, "Cellar"))
