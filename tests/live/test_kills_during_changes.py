"""These tests kill the daemon during a recorded command, an undo, a merge or an apply. `ORCA_KILLS` sets the number of
kills.
"""

import os
import random
import time
from collections import Counter

import pytest

from support.daemon import Sandbox, eventually, of_type, working_in
from support.editor import Editor
from support.git import commit_all, tree
from support.model_server import tool

pytestmark = pytest.mark.live

KILLS = int(os.environ.get("ORCA_KILLS", "10"))
NAMES = [f"{number}.txt" for number in range(8)]
COMMAND = tool(
    "shell", command="for f in ?.txt; do sed -i s/old/new/ $f; done; rm gone.bin; mv here there; echo made > made"
)


class Scene:
    """A scene is a project in which the user has uncommitted work. Each subclass has a `begin` that starts the
    operation to interrupt.
    """

    def __init__(self, sandbox):
        self.sandbox, self.files = sandbox, [sandbox.write(name, "top\n\n\nold\n") for name in NAMES]
        commit_all(sandbox.project)
        for file in self.files[::2]:
            file.write_text(f"top\n\n\nold\n\n\nmine {file.name}\n")
        sandbox.write("gone.bin", bytes(range(256)) * 400), sandbox.write("here", "to be moved\n")
        self.before, self.editor = tree(sandbox.project), self.window()

    def window(self):
        return Editor(self.sandbox)

    def reopen(self):
        dead, self.editor = self.editor, self.window()
        self.editor.session = dead.session
        for file in self.files:
            if file.as_uri() in dead.texts:
                self.editor.open(file, dead.text(file), dirty=dead.text(file) != file.read_text())
        self.editor.orca("session/open")

    def undo_all(self):
        assert self.editor.orca("review/undo")["conflicts"] == []


class Command(Scene):
    def begin(self):
        self.editor.prompt()
        return self.editor.begin(COMMAND)

    def check(self):
        has_changed, replayed = tree(self.sandbox.project) != self.before, self.editor.orca("session/open")["events"]
        self.undo_all()
        told = [each["message"] for each in of_type(self.editor.events(), "notice")]
        has_ended = any(not each["isError"] for each in of_type(replayed, "tool_result"))
        is_interrupted = any("interrupted" in (each.get("status"), each.get("code")) for each in replayed)
        assert not has_changed or has_ended or is_interrupted or any("The daemon ended" in each for each in told)


class Undo(Scene):
    def begin(self):
        self.editor.prompt(COMMAND)
        return self.editor.start("orca/review/undo", sessionId=self.editor.session)

    def check(self):
        self.undo_all()


class Merge(Command):
    def begin(self):
        for file in self.files:
            self.editor.open(file), self.editor.type(file, "top", "top typed")
            self.before[file.name] = self.editor.text(file).encode(), False
        return super().begin()

    def check(self):
        self.undo_all()
        for file in self.files:
            self.editor.save(file)


class Apply(Scene):
    def begin(self):
        self.editor.session = self.editor.request("orca/session/new", isolated=True)["sessionId"]
        self.editor.prompt(COMMAND)
        return self.editor.start("orca/session/apply", sessionId=self.editor.session)

    def check(self):
        assert self.editor.orca("session/apply")["conflicts"] == []
        wanted = {name: (data.replace(b"old", b"new"), False) for name, (data, _) in self.before.items()}
        del wanted["gone.bin"]
        wanted |= {"there": wanted.pop("here"), "made": (b"made\n", False)}
        assert tree(self.sandbox.project) == wanted
        self.undo_all()


@pytest.mark.timeout(60 + 10 * KILLS)
@pytest.mark.parametrize("kind", [Command, Undo, Merge, Apply], ids=lambda kind: kind.__name__)
def test_after_a_kill_at_a_random_point_every_byte_comes_back(tmp_path, model, kind):
    seconds, moments = None, Counter()
    for seed in range(KILLS + 1):
        (folder := tmp_path / str(seed)).mkdir()
        scene = kind(sandbox := Sandbox(folder, model))
        try:
            reply, began = scene.begin(), time.monotonic()
            if seconds is None:  # the first round runs to its end, to measure how long the operation takes
                reply.result(60)
                seconds = time.monotonic() - began
            else:
                time.sleep(random.Random(seed).random() * seconds)
                moments["after its end" if reply.done() else "during it"] += 1
            scene.editor.process.kill(), scene.editor.process.wait()
            eventually(lambda sandbox=sandbox: not working_in(sandbox.project))
            scene.reopen()
            scene.check()
            assert tree(sandbox.project) == scene.before
            assert scene.editor.orca("review/list")["changes"] == []
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        finally:
            sandbox.close()
    print(kind.__name__, dict(moments))
