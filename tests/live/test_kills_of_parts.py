"""These tests kill one part of the product while a confined command changes files and downloads through the proxy.
`ORCA_KILLS` sets the number of kills. The tests work only on Linux.
"""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from support.daemon import eventually, is_running, results, working_in
from support.git import commit_all, tree
from support.model_server import tool
from support.windows import Window

pytestmark = pytest.mark.live

KILLS = int(os.environ.get("ORCA_KILLS", "10"))
WORK = "for f in ?.txt; do sed -i s/old/new/ $f; done; rm gone.bin; mv here there"


def descendants(pid):
    """Returns the command line of each process below `pid`, by process id."""
    found = {}
    with suppress(OSError):
        for child in (
            int(n) for each in Path(f"/proc/{pid}/task").glob("*/children") for n in each.read_text().split()
        ):
            with suppress(OSError):
                found |= {child: Path(f"/proc/{child}/cmdline").read_bytes(), **descendants(child)}
    return found


class Scene:
    """A scene is a window of the shared daemon, on a project with uncommitted work and unsaved typing."""

    def __init__(self, sandbox):
        self.sandbox, self.files = sandbox, [sandbox.write(f"{number}.txt", "top\n\n\nold\n") for number in range(8)]
        commit_all(sandbox.project)
        for file in self.files[::2]:
            file.write_text(f"top\n\n\nold\n\n\nmine {file.name}\n")
        sandbox.write("gone.bin", bytes(range(256)) * 400), sandbox.write("here", "to be moved\n")
        sandbox.configure('[sandbox]\nhosts = ["127.0.0.1"]')
        sandbox.model.pages["/v1/large"] = "x" * 2_000_000
        self.download = f"curl -sS --noproxy '' -o fetched {sandbox.model.url}/large"
        self.before, self.window = tree(sandbox.project), Window(sandbox, mode="sandbox")

    def prepare(self, seed):
        """Starts a session, has the user type, and returns the process of each part, by its name."""
        window, file = self.window, self.files[0]
        window.session = None
        (result,) = results(window.prompt(tool("shell", command=f"{self.download} && rm fetched")))
        assert not result["isError"], result
        window.open(file), window.type(file, "top", f"top {seed}")
        self.before[file.name] = window.text(file).encode(), False
        self.helpers = descendants(daemon := self.sandbox.shared_pid())
        return {
            "daemon": daemon,
            "relay": window.process.pid,
            "tracer": max(pid for pid, line in self.helpers.items() if b"tracer.serving" in line),
            # The proxy listens in the network that this process holds. Its code runs in the daemon.
            "proxy": max(pid for pid, line in self.helpers.items() if line.endswith(b"echo; read _\0")),
        }

    def reopen(self):
        dead, self.window = self.window, Window(self.sandbox, mode="sandbox")
        self.window.session, file = dead.session, self.files[0]
        self.window.open(file, dead.text(file), dirty=dead.text(file) != file.read_text())
        self.window.orca("session/open")
        eventually(lambda: self.window.standing(dead.session) != "working")

    def undo_all(self):
        """Undoes the uncertain changes too, since a write that a kill has cut short is one of them."""
        window, file = self.window, self.files[0]
        assert window.orca("review/undo", includeUncertain=True)["conflicts"] == []
        window.save(file), window.close(file)
        assert tree(self.sandbox.project) == self.before
        window.orca("session/delete")


@pytest.mark.timeout(60 + 10 * KILLS)
@pytest.mark.parametrize("victim", ["daemon", "relay", "tracer", "proxy"])
def test_no_byte_is_lost_and_nothing_is_left_running(sandbox, victim):
    scene, seconds, moments = Scene(sandbox), None, Counter()
    for seed in range(KILLS + 1):
        try:
            pid = scene.prepare(seed)[victim]
            command = tool("shell", command=f"{scene.download} & {WORK}; wait")
            reply, began = scene.window.begin(command), time.monotonic()
            if seconds is None:  # the first round runs to its end, to measure how long the command takes
                reply.result(60)
                seconds = time.monotonic() - began
            else:
                time.sleep(random.Random(seed).random() * seconds)
                moments["after its end" if reply.done() else "during it"] += 1
            os.kill(pid, signal.SIGKILL)
            if victim in ("daemon", "relay"):
                scene.window.process.wait(30)
            else:
                assert reply.result(30)["result"]["status"] == "completed"
                assert not results(scene.window.prompt(tool("shell", command=scene.download)))[0]["isError"]
            if victim == "daemon":
                eventually(lambda: not any(map(is_running, scene.helpers)) and not working_in(sandbox.project))
            if victim in ("daemon", "relay"):
                scene.reopen()
            eventually(lambda: working_in(sandbox.project).keys() <= {scene.window.process.pid})
            scene.undo_all()
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    helpers = descendants(sandbox.shared_pid())
    sandbox.command("stop")
    eventually(lambda: not any(map(is_running, helpers)))
    print(victim, dict(moments))
