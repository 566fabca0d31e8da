"""This script installs real MCP servers and the conformance suite for the live tests and benchmarks.

They are installed once, into the user's cache.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from platformdirs import user_cache_path

NPM = {
    "everything": ("@modelcontextprotocol/server-everything", "2026.8.31"),
    "filesystem": ("@modelcontextprotocol/server-filesystem", "2026.8.31"),
    "memory": ("@modelcontextprotocol/server-memory", "2026.8.31"),
    "conformance": ("@modelcontextprotocol/conformance", "0.1.16"),
    # The tools of these three reach the network, so they are only ever listed.
    "github": ("@modelcontextprotocol/server-github", "2025.4.8"),
    "playwright": ("@playwright/mcp", "0.0.86"),
    "notion": ("@notionhq/notion-mcp-server", "2.5.2"),
}
PYPI = {"git": ("mcp-server-git", "2026.10.19"), "time": ("mcp-server-time", "2026.10.19")}
SERVERS = [name for name in (*NPM, *PYPI) if name != "conformance"]

_BIN = "Scripts" if os.name == "nt" else "bin"

# server-everything and the conformance suite listen on every interface, and have no option for it.
_ON_LOOPBACK = """
import dns from "node:dns";
import { Server } from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  // A host is looked up before it is bound, but the suite reads its port as soon as this returns.
  const lookup = dns.lookup;
  dns.lookup = (host, options, done = options) =>
    options.all ? done(null, [{ address: host, family: 4 }]) : done(null, host, 4);
  try {
    return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((each) => typeof each === "function"));
  } finally {
    dns.lookup = lookup;
  }
};
"""


@dataclass(frozen=True, slots=True)
class Installed:
    folder: Path

    def argv(self, name: str) -> list[str]:
        """Returns the command that starts the entry `name` of `NPM` or `PYPI`."""
        if name in PYPI:
            return [str(self.folder / "venv" / _BIN / PYPI[name][0])]
        package = self.folder / "node_modules" / NPM[name][0]
        scripts = json.loads((package / "package.json").read_bytes())["bin"]
        node = self._recent_node() if name == "conformance" else _program("node")
        preload = f"--import=data:text/javascript,{quote(_ON_LOOPBACK)}"
        return [node, preload, str(package / next(iter(scripts.values())))]

    def _recent_node(self) -> str:
        """Returns the path of Node 22 or later. If the Node on the PATH is older, conda-forge's is installed and
        used.
        """
        if int(subprocess.check_output([_program("node"), "--version"])[1:].split(b".")[0]) >= 22:
            return _program("node")
        prefix = self.folder / "node"
        node = prefix / ("node.exe" if os.name == "nt" else "bin/node")
        with FileLock(prefix.with_suffix(".lock")):
            if not node.exists():
                if not (micromamba := shutil.which("micromamba")):
                    raise FileNotFoundError("The conformance suite needs Node.js 22, or micromamba to install it.")
                _run(micromamba, "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge", "nodejs=24.16.0")
        return str(node)


def install() -> Installed:
    """Installs the pinned versions, unless they are already in the cache. An install that was cut short starts
    again.
    """
    pins = hashlib.sha256(repr((NPM, PYPI, sys.version_info[:2])).encode()).hexdigest()[:12]
    folder = user_cache_path("orca-daemon", ensure_exists=True) / f"mcp-servers-{pins}"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            with ThreadPoolExecutor() as pool:
                for job in [pool.submit(_install_npm, folder), pool.submit(_install_pypi, folder / "venv")]:
                    job.result()
            (folder / "complete").touch()
    return Installed(folder)


def _install_npm(folder: Path) -> None:
    (folder / "package.json").write_text(json.dumps({"private": True, "dependencies": dict(NPM.values())}))
    _run(_program("npm"), "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund")


def _install_pypi(venv: Path) -> None:
    """Installs the Python servers in a venv of their own, since they may need another version of `mcp` than we do."""
    _run(sys.executable, "-m", "venv", str(venv))
    _run(str(venv / _BIN / "python"), "-m", "pip", "install", "-q", *map("==".join, PYPI.values()))


def _run(*argv: str) -> None:
    # A benchmark's stdout may be JSON.
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=2, cwd=tempfile.gettempdir())


def _program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise FileNotFoundError(f"The MCP servers need `{name}` on the PATH. Install Node.js 20 or later.")
    return path


if __name__ == "__main__":
    print(install().folder)
