"""How to start each agent headless, with a private home, on a chat-completions server."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from _installs import editors, installed

_NOT_FILE_TOOLS = "shell process python bun subagent memory fetch search_tools call_tool move_file delete_file"


@dataclass(frozen=True, slots=True)
class Job:
    prompt: str
    url: str
    home: Path
    files_only: bool = False
    window: int = 2_000_000
    """By default so wide that no agent compacts."""


Launch = tuple[list[str], dict[str, str]]


class Contender(Protocol):
    name: str
    read: str
    shell: str

    def launch(self, job: Job) -> Launch:
        """Writes its config, and returns its command line and environment."""


class Orca:
    name, read, shell = "orca", "read_file", "shell"

    def __init__(self, command: Path | None = None) -> None:
        self.command = command or installed()

    def launch(self, job: Job) -> Launch:
        job.home.mkdir(exist_ok=True)
        if job.files_only:
            (job.home / "config.toml").write_text(f"[deny]\ntools = {json.dumps(_NOT_FILE_TOOLS.split())}")
        flags = ["--mode", "edit" if job.files_only else "auto", "--max-turns", "1000"]
        flags += "--base-url", job.url, "--model", "scripted", "--context-window", str(job.window)
        return [str(self.command), "run", job.prompt, *flags], _env(job, ORCA_DAEMON_HOME=str(job.home))


class Pi:
    name, read, shell = "pi", "read", "bash"

    def __init__(self) -> None:
        self._argv = [str(editors.prefix("node") / "bin/node"), str(editors.node_modules("pi") / ".bin/pi")]

    def launch(self, job: Job) -> Launch:
        tools = ["--tools", "read,edit,write,grep,find,ls"] * job.files_only
        env = _env(job, PI_OFFLINE="1", PI_SKIP_VERSION_CHECK="1", PI_TELEMETRY="0")
        return [*self._argv, *_chosen(job, ".pi/agent/models.json"), *tools, "-p", job.prompt], env


class OhMyPi:
    name, read, shell = "oh-my-pi", "read", "bash"

    def __init__(self) -> None:
        bun = editors.node_modules("oh-my-pi") / "@oven/bun-linux-x64/bin/bun"
        self._argv = [str(bun), str(editors.node_modules("oh-my-pi") / ".bin/omp")]

    def launch(self, job: Job) -> Launch:
        tools = ["--tools", "read,edit,write,grep,glob"] * job.files_only
        env = _env(job, PI_OFFLINE="1", PI_SKIP_VERSION_CHECK="1", PI_TELEMETRY="0")
        return [*self._argv, *_chosen(job, ".omp/agent/models.yml"), *tools, "--no-title", "-p", job.prompt], env


def _chosen(job: Job, config: str) -> list[str]:
    model = {"id": "scripted", "contextWindow": job.window, "maxTokens": 1024}
    provider = {"baseUrl": job.url, "api": "openai-completions", "apiKey": "dummy", "models": [model]}
    (job.home / config).parent.mkdir(parents=True, exist_ok=True)
    (job.home / config).write_text(json.dumps({"providers": {"local": provider}}))
    return ["--provider", "local", "--model", "scripted"]


def _env(job: Job, **more: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": str(job.home), "LANG": "C.UTF-8", **more}
