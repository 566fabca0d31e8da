import math
from dataclasses import dataclass

import pytest

from harness.environment import Environment
from harness.kernel import ToolError
from harness.workspace.files import files
from harness.workspace.text.strings import Splice, spliced


@dataclass(frozen=True)
class Unsaved:
    text: str
    unsaved = True


class Losing:
    """This editor refuses the first `losses` edits, and the user types `key` into its buffer each time."""

    def __init__(self, losses, key):
        self.now, self.losses, self.key = Unsaved("old "), losses, key

    def can_edit(self, path):
        return True

    def buffer(self, path):
        return self.now

    def disk_changed(self, path):
        return False

    async def apply(self, path, buffer, splices, landed):
        self.losses -= 1
        self.now = Unsaved(spliced(buffer.text, splices) if self.losses < 0 else buffer.text + self.key)
        return self.losses < 0


async def rewrite(folder, editor):
    project = files.Files(str(folder), Environment.of_process(), editor)
    async for document in project.attempts(str(folder / "a.txt"), "utf-8"):
        if await project.commit(document, [Splice(0, 3, "new")], lambda: None):
            break
    return editor.now.text


async def test_typing_keeps_an_edit_waiting_and_a_refusal_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "REFUSAL_SECONDS", 0)
    assert await rewrite(tmp_path, Losing(200, "x")) == "new " + "x" * 200
    with pytest.raises(ToolError, match="refuses the edit of a"):
        await rewrite(tmp_path, Losing(math.inf, ""))


async def test_endless_typing_ends_the_edit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "RACE_SECONDS", 0.01)
    with pytest.raises(ToolError, match="keeps changing"):
        await rewrite(tmp_path, Losing(math.inf, "x"))
