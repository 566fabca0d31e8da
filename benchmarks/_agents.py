"""This module says how to start each agent headless, with a private home, against a scripted model server."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from _installs import editors, installed

_NOT_FILE_TOOLS = "shell process python bun subagent memory fetch search_tools call_tool move_file delete_file"
_CODEX_CONFIG = """model = "scripted"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.local = {{ name = "local", base_url = "{url}", wire_api = "responses" }}
"""


@dataclass(frozen=True, slots=True)
class Job:
    prompt: str
    url: str
    home: Path
    files_only: bool = False
    window: int = 2_000_000
    """This is the context window in tokens. The default is so large that no agent compacts its conversation."""
    config: str = ""
    """These are further lines for Orca's config."""


Call = tuple[str, dict[str, object]]
Launch = tuple[list[str], dict[str, str]]


class Contender(Protocol):
    name: str
    read: str

    def command(self, line: str, *, parallel: bool = False) -> Call:
        """Returns the tool call that runs the command `line`. With `parallel`, the call says that it may overlap other
        calls, if the agent needs to be told so.
        """

    def launch(self, job: Job) -> Launch:
        """Writes the agent's config for `job`, and returns the agent's command line and environment."""


class Orca:
    """This contender is Orca Daemon. By default every feature is on, so commands are confined and recorded."""

    name, read = "orca", "read_file"

    def __init__(self, program: Path | None = None, mode: str = "sandbox") -> None:
        self.program = program or installed()
        self._mode = mode

    def command(self, line: str, *, parallel: bool = False) -> Call:
        return "shell", {"command": line} | ({"parallel": True} if parallel else {})

    def launch(self, job: Job) -> Launch:
        job.home.mkdir(exist_ok=True)
        denied = f"\n[deny]\ntools = {json.dumps(_NOT_FILE_TOOLS.split())}" if job.files_only else ""
        if job.config or denied:
            (job.home / "config.toml").write_text(job.config + denied)
        flags = ["--mode", "edit" if job.files_only else self._mode, "--max-turns", "1000"]
        flags += "--base-url", job.url, "--model", "scripted", "--context-window", str(job.window)
        return [str(self.program), "run", job.prompt, *flags], _env(job, ORCA_DAEMON_HOME=str(job.home))


class Floor(Orca):
    """This contender runs `_floor.py`, which uses our Python and our three libraries, and none of our code."""

    name = "floor"

    def __init__(self, orca: Orca) -> None:
        super().__init__(orca.program.with_name("python"))

    def launch(self, job: Job) -> Launch:
        return [str(self.program), str(Path(__file__).with_name("_floor.py")), job.url], _env(job)


class Pi:
    name, read = "pi", "read"

    def __init__(self) -> None:
        self._argv = [str(editors.prefix("node") / "bin/node"), str(editors.node_modules("pi") / ".bin/pi")]

    def command(self, line: str, *, parallel: bool = False) -> Call:
        return "bash", {"command": line}

    def launch(self, job: Job) -> Launch:
        tools = ["--tools", "read,edit,write,grep,find,ls"] if job.files_only else []
        env = _env(job, PI_OFFLINE="1", PI_SKIP_VERSION_CHECK="1", PI_TELEMETRY="0")
        return [*self._argv, *_chosen(job, ".pi/agent/models.json"), *tools, "-p", job.prompt], env


class OhMyPi:
    name, read = "oh-my-pi", "read"

    def __init__(self) -> None:
        bun = editors.node_modules("oh-my-pi") / "@oven/bun-linux-x64/bin/bun"
        self._argv = [str(bun), str(editors.node_modules("oh-my-pi") / ".bin/omp")]

    def command(self, line: str, *, parallel: bool = False) -> Call:
        return "bash", {"command": line}

    def launch(self, job: Job) -> Launch:
        tools = ["--tools", "read,edit,write,grep,glob"] if job.files_only else []
        env = _env(job, PI_OFFLINE="1", PI_SKIP_VERSION_CHECK="1", PI_TELEMETRY="0")
        return [*self._argv, *_chosen(job, ".omp/agent/models.yml"), *tools, "--no-title", "-p", job.prompt], env


class Codex:
    """This contender is Codex, in its own sandbox. Codex has no tool for reading files, and speaks only the Responses
    protocol.
    """

    name, read = "codex", ""

    def __init__(self) -> None:
        self._program = next(editors.node_modules("codex").glob("@openai/codex-linux-*/vendor/*/bin/codex"))

    def command(self, line: str, *, parallel: bool = False) -> Call:
        return "exec_command", {"cmd": line, "login": False}

    def launch(self, job: Job) -> Launch:
        (job.home / ".codex").mkdir(parents=True, exist_ok=True)
        (job.home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=job.url))
        return [str(self._program), "exec", "--sandbox", "workspace-write", job.prompt], _env(job)


def _chosen(job: Job, config: str) -> list[str]:
    model = {"id": "scripted", "contextWindow": job.window, "maxTokens": 1024}
    provider = {"baseUrl": job.url, "api": "openai-completions", "apiKey": "dummy", "models": [model]}
    (job.home / config).parent.mkdir(parents=True, exist_ok=True)
    (job.home / config).write_text(json.dumps({"providers": {"local": provider}}))
    return ["--provider", "local", "--model", "scripted"]


def _env(job: Job, **more: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": str(job.home), "LANG": "C.UTF-8", **more}
