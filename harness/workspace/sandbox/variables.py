"""This module makes the environment of a confined command."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.environment import Environment
from harness.network import LOOPBACK
from harness.workspace.text import passwords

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
_TEMPORARY = "TMPDIR", "CHROME_CONFIG_HOME", "SPAWN_WRAP_SHIM_ROOT"
"""Without the last two, headless Chromium and nyc keep their scratch files in the home folder."""
_DEFAULTS = {"UV_LINK_MODE": "copy", "npm_config_update_notifier": "false", "GOFLAGS": "-modcacherw"}
_NAMING_A_SOCKET = re.compile(r"SSH_AUTH_SOCK|DBUS_.*|(?:WAYLAND_)?DISPLAY|XDG_RUNTIME_DIR|NVIM|TMUX|VSCODE_.*")
_PROXY_VARIABLES = "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"
_PROXIES_OF_TOOLS = "npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY", "YARN_HTTPS_PROXY"
"""These win over a proxy in the tool's settings file, which a confined command could not reach."""


def confined(
    usual: dict[str, str], *, caches: str, temporary: str, has_network: bool, proxy_port: int | None, home: str
) -> dict[str, str]:
    """Returns the `usual` environment without secrets and sockets, and with toolchains pointed at `caches`.

    Only a command that `has_network` keeps the user's proxy, and the passwords in addresses.
    """
    kept = {
        name: value
        for name, value in usual.items()
        if not (passwords.is_secret_name(name) or _NAMING_A_SOCKET.fullmatch(name))
    }
    if not has_network:
        kept = {
            name: passwords.without_passwords(value) if passwords.has_password(value) else value
            for name, value in kept.items()
            if not name.lower().endswith("_proxy")
        }
    found = {name: path for name, each in _KEPT_IN_USER_CACHE.items() if os.path.isdir(path := f"{home}/{each}")}
    made = found | _DEFAULTS | kept | {name: os.path.join(caches, name.lower()) for name in _CACHES.split()}
    made |= dict.fromkeys(_TEMPORARY, temporary) | {"CARGO_HOME": os.path.join(caches, "cargo")}
    if not has_network and os.path.isdir(modules := f"{home}/go/pkg/mod/cache/download"):
        made["GOPROXY"] = f"file://{modules},{kept.get('GOPROXY') or 'direct'}"
    if not re.search(r"\s", caches + home):  # Maven splits its options at any space
        repositories = f"-Dmaven.repo.local={caches}/maven -Dmaven.repo.local.tail={home}/.m2/repository"
        _append(made, "MAVEN_OPTS", repositories)
    _set_for_git(made, "lfs.storage", f"{temporary}/git-lfs")  # its filter writes there, even for `git status`
    if proxy_port:
        _use_proxy(made, proxy_port)
    return made


def with_more(variables: dict[str, str], more: Mapping[str, str], for_git: Mapping[str, str]) -> dict[str, str]:
    """Returns `variables` with `more` of them, and with those that give git the settings `for_git`."""
    made = {**variables, **more}
    for name, value in for_git.items():
        _set_for_git(made, name, value)
    return made


def seed_cargo(caches: str, environment: Environment) -> None:
    """Gives Cargo a home in `caches` that has the user's settings and the crates that they have downloaded, unless it
    has one. Cargo writes where it reads, so it cannot use the user's own. This function blocks.
    """
    theirs, ours = Path(environment.real_home, ".cargo"), Path(caches, "cargo")
    if os.path.lexists(ours) or not theirs.is_dir():
        return
    # Commands can write in `caches`, so the links are made beside it.
    with suppress(OSError), tempfile.TemporaryDirectory(dir=os.path.dirname(caches)) as scratch:
        (new := Path(scratch, "cargo")).mkdir()
        (new / "config.toml").symlink_to(theirs / "config.toml")
        with suppress(FileNotFoundError):
            shutil.copytree(theirs / "registry/index", new / "registry/index", ignore=shutil.ignore_patterns(".git"))
            shutil.copytree(theirs / "registry/cache", new / "registry/cache", copy_function=os.symlink)
        new.rename(ours)


def _use_proxy(variables: dict[str, str], port: int) -> None:
    address = f"http://127.0.0.1:{port}"
    variables |= dict.fromkeys((*_PROXY_VARIABLES, *_PROXIES_OF_TOOLS), address)
    variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(LOOPBACK)) | {"NODE_USE_ENV_PROXY": "1"}
    _set_for_git(variables, "http.proxy", address)
    for_java = " ".join(f"-D{each}.proxyHost=127.0.0.1 -D{each}.proxyPort={port}" for each in ("http", "https"))
    _append(variables, "MAVEN_OPTS", f"{for_java} -Daether.connector.http.useSystemProperties=true")
    _append(variables, "GRADLE_OPTS", for_java)


def _append(variables: dict[str, str], name: str, options: str) -> None:
    variables[name] = f"{variables.get(name, '')} {options}".strip()


def _set_for_git(variables: dict[str, str], name: str, value: str) -> None:
    count = variables.get("GIT_CONFIG_COUNT", "")
    number = int(count) if count.isdecimal() else 0
    variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    variables["GIT_CONFIG_COUNT"] = str(number + 1)
