"""This module gives a test a project and a home of its own, and runs the product there."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness.environment import Clock, Environment
from harness.platform import system
from orca_daemon.cli import parser
from orca_daemon.common.launch import Folders, Launch
from support import systems
from support.in_process import InProcessDaemon, InProcessServer, run_command, run_prompt

COMMAND = str(Path(sys.executable).with_name("orca-daemon.exe" if systems.IS_WINDOWS else "orca-daemon"))
KEY = "sk-test-0123456789abcdef"

_PF_EXITING = 4


def eventually(condition, seconds=15):
    """Polls `condition` until its value is true, and returns the value, or fails after `seconds`. Use this function to
    wait for another process when there is no event to wait on.
    """
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def is_running(pid):
    """Returns whether a process is running. A zombie does not count, because in a container it may never be reaped. Nor
    does a process that is exiting, whose pipes close a moment before it becomes a zombie.
    """
    if systems.IS_WINDOWS:
        return system.is_running(pid)
    if sys.platform == "linux":
        try:
            flags = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[6])
        except OSError:
            return False
        return not flags & _PF_EXITING
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z") and "E" not in state


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def results(events):
    """Returns the `tool_result` events among `events`, in the order of their calls."""
    by_id = {event["callId"]: event for event in of_type(events, "tool_result")}
    return [by_id[event["callId"]] for event in of_type(events, "tool_call")]


def errors(events):
    return [result["isError"] for result in results(events)]


class Sandbox:
    def __init__(self, folder, model):
        self.folder = folder.resolve()
        self.project = self.folder / "a project ü"
        self.home = self.folder / "home"
        self.project.mkdir()
        self.home.mkdir()
        self.model = model
        self.flags = ["--base-url", model.url, "--model", "test"]
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            **systems.home_variables(self.folder),
            "ORCA_DAEMON_HOME": str(self.home),
            "ORCA_DAEMON_LOCAL_SERVERS": "none",
            "ORCA_DAEMON_SHELL": os.environ.get("ORCA_DAEMON_SHELL", ""),
            "OPENAI_API_KEY": KEY,
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        self.clock = Clock()
        self.has_own_processes = False
        """If this is true, every command starts the installed one. Otherwise most of them run in this process."""
        self._processes = []
        self._servers = []
        self.shared = None
        """This is the daemon in this process that the servers with `--shared` are part of."""

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, text):
        (self.home / "config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())

    def spawn(self, *arguments, through=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "cwd": self.project, **options}
        self._processes.append(subprocess.Popen([*through, COMMAND, *arguments], env=self.env, **options))
        return self._processes[-1]

    def command(self, *arguments, input=""):
        if not self.has_own_processes and arguments[:1] in (("trust",), ("grants",), ("memory",), ("sessions",)):
            return run_command(list(map(str, arguments)), self.launch())
        options = {"cwd": self.project, "env": self.env, "capture_output": True, "timeout": 60}
        return subprocess.run([COMMAND, *arguments], input=input, encoding="utf-8", **options)

    def launch(self, flags=None):
        """Returns what a command that is started in the project would take from its process."""
        environment = Environment(dict(self.env), self.env["HOME"], str(self.project), self.clock)
        return Launch(flags or {}, environment, Folders.of_process(environment))

    def serve(self, *flags):
        """Starts a server, and returns its process, or an `InProcessServer` that stands in for a process."""
        if self.has_own_processes:
            return self.spawn("serve", *flags, stdin=subprocess.PIPE)
        self._outwait_kills()
        launch, is_shared = self.launch(parser.flags(parser.parse(["serve", *flags]))), "--shared" in flags
        if is_shared and not self.shared:
            self.shared = InProcessDaemon(launch)
        self._servers.append(InProcessServer(launch, self.shared if is_shared else None))
        return self._servers[-1]

    def run(self, *steps, prompt="Do it.", mode="auto", flags=(), code=0):
        """Returns the events of one headless run, which must end with the exit code `code`."""
        self.model.play(*steps)
        arguments = ["run", prompt, "--json", *self.flags, *(["--mode", mode] if mode else []), *map(str, flags)]
        if self.has_own_processes:
            done = self.command(*arguments)
            assert done.returncode == code, (done.stdout[-2000:], done.stderr)
            events = [json.loads(line) for line in done.stdout.split("\n") if line]
        else:
            self._outwait_kills()
            options = parser.parse(arguments)
            exit_code, events = run_prompt(options, self.launch(parser.flags(options)))
            assert exit_code == code, events[-3:]
        assert [event for event in events if event["type"] in ("result", "error")] == events[-1:]
        self.model.check_pairs()
        return events

    def shared_pid(self):
        """Returns the process id of the shared daemon that was started last, or None if none was."""
        log = self.launch().folders.state / "daemon.log"
        started = re.findall(r"\[(\d+)\] Version", log.read_text("utf-8")) if log.exists() else []
        return int(started[-1]) if started else None

    def close(self):
        if (pid := self.shared_pid()) and is_running(pid):
            os.kill(pid, systems.KILL)
        for process in self._processes:
            process.kill()
            process.wait()
        for server in self._servers:
            server.close()
        if self.shared:
            self.shared.close()
            self.shared = None

    def _outwait_kills(self):
        """Waits a moment for the locks of killed processes. A child that one was just starting holds them until it runs
        its program, and a server in this process starts sooner than that.
        """
        deadline = time.monotonic() + 2
        if any(each.poll() == -systems.KILL for each in self._processes) and not self._servers:
            for path in self.home.glob("sessions/*.jsonl"):
                with path.open("rb") as log:
                    while not system.try_lock(log.fileno()) and time.monotonic() < deadline:
                        time.sleep(0.01)


def working_in(folder):
    """Returns the command line of each process whose current folder is `folder`, by process id."""
    found = {}
    for each in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (each / "cwd").readlink() == folder:
                found[int(each.name)] = (each / "cmdline").read_bytes()
    return found
