"""This module finds what programs need in order to run confined: the folders that they read, and their environment."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

from harness import atomic
from harness.environment import Environment
from harness.platform import system
from harness.workspace.files import paths
from harness.workspace.sandbox.walls import Walls

_IN_HOME = """
    .asdf .tool-versions .bun/bin .bun/install/global .cargo/bin .cargo/registry .cargo/git .cargo/config.toml .deno/bin
    .dotnet .fnm .gem/ruby .ghcup .goenv .jenv .nodenv .nvm .opam .pixi/envs .pyenv .rbenv .rustup .rvm .rye .sdkman
    .volta go/pkg/mod .gradle/caches .local/bin .local/lib .local/pipx .local/share/fnm .local/share/mise
    .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs
    .config/mise .cache/ms-playwright .cache/node/corepack .cache/pypoetry/virtualenvs
    .gitconfig .gitignore .gitignore_global .config/git/config .config/git/ignore .config/git/attributes
"""
_FOR_DOWNLOADS = ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"
_NAMING_A_FOLDER = "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"
_CACHES = """
    XDG_CACHE_HOME PIP_CACHE_DIR UV_CACHE_DIR npm_config_cache YARN_CACHE_FOLDER BUN_INSTALL_CACHE_DIR DENO_DIR GOCACHE
    GOMODCACHE GRADLE_USER_HOME CCACHE_DIR
"""
_KEPT_IN_USER_CACHE = {
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
    "COREPACK_HOME": ".cache/node/corepack",
    "POETRY_VIRTUALENVS_PATH": ".cache/pypoetry/virtualenvs",
    "GRADLE_RO_DEP_CACHE": ".gradle/caches",
}
_DEFAULTS = {"UV_LINK_MODE": "copy", "npm_config_update_notifier": "false"}
_NPM_REGISTRY = re.compile(r"(?m)^ *(?:@[\w.-]+:)?registry *= *[\w:/.%~-]+ *$")
_WITHHELD = re.compile(
    r"(?i).*(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(?:API|ACCESS|PRIVATE)_?KEY)(?:_.*)?|.*_KEY"
    r"|SSH_AUTH_SOCK|DBUS_.*|(?:WAYLAND_)?DISPLAY|XDG_RUNTIME_DIR|NVIM|TMUX|VSCODE_.*"
)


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
    named = [environment.get(name) for name in _NAMING_A_FOLDER]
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


def download_settings(environment: Environment) -> list[str]:
    """Returns the paths of the user's pip and uv settings, which say where packages come from."""
    return [os.path.join(environment.home, each) for each in _FOR_DOWNLOADS]


def variables(
    usual: dict[str, str], caches: str, temporary: str, has_network: bool, environment: Environment
) -> dict[str, str]:
    """Returns the environment of a confined command, which is made from the `usual` environment.

    Variables that look like secrets or name a socket are left out, and toolchains are pointed at `caches`.
    """
    home = environment.home
    kept = {
        name: value
        for name, value in usual.items()
        if not _WITHHELD.fullmatch(name) and (has_network or not name.lower().endswith("_proxy"))
    }
    found = {name: path for name, each in _KEPT_IN_USER_CACHE.items() if os.path.isdir(path := f"{home}/{each}")}
    own = {name: os.path.join(caches, name.lower()) for name in _CACHES.split()}
    # Cargo keeps its cache and its settings in one folder. The user's folder is used, read-only, until a command with
    # the network has filled ours.
    if has_network or os.path.isdir(os.path.join(caches, "cargo", "registry")):
        own["CARGO_HOME"] = os.path.join(caches, "cargo")
    if not has_network:
        own |= {"GOPROXY": f"file://{home}/go/pkg/mod/cache/download", "GOFLAGS": kept.get("GOFLAGS", "-modcacherw")}
    return found | _DEFAULTS | kept | own | {"TMPDIR": temporary}


def npm_stand_in(walls: Walls, copy: str, environment: Environment) -> dict[str, str]:
    """Writes the registry lines of the user's `.npmrc` to `copy`, and returns a mapping from the original to `copy`.

    Without those lines, npm would ask the public registry for every package. The mapping is empty if the command has no
    network, if the walls already decide about `.npmrc`, or if the file cannot be copied.
    """
    own = os.path.join(environment.real_home, ".npmrc")
    if walls.has_network and walls.right_at(own) == "none" and own not in walls.rights:
        with suppress(OSError), open(own, encoding="utf-8-sig", errors="replace") as file:
            atomic.write(copy, "\n".join(_NPM_REGISTRY.findall(file.read(100_000))).encode())
            return {own: copy}
    return {}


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
