"""This module plays a model that works on real code for a long time, and reads again whatever it needs and has lost.

What it wants to do depends only on its seed, so every agent is put through the same work.
"""

import json
import random
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from _agents import Call, Contender, Orca
from _rig import Batch

Turn = tuple[str, Batch]
"""A turn is what the model says, and its calls."""

_WORDS = [
    "the",
    "this",
    "that",
    "so",
    "now",
    "and",
    "but",
    "test",
    "file",
    "call",
    "check",
    "change",
    "result",
    "error",
    "value",
    "line",
    "returns",
    "needs",
    "should",
]


@dataclass(frozen=True, slots=True)
class Habits:
    """These are the chances of each kind of step, and of turning to a file that has not been used yet."""

    read: float
    edit: float
    command: float
    new_file: float
    reads_by_command: bool = False


HABITS = {
    "building": Habits(read=0.2, edit=0.45, command=0.35, new_file=0.25),
    "debugging": Habits(read=0.25, edit=0.15, command=0.6, new_file=0.3),
    "surveying": Habits(read=0.6, edit=0.15, command=0.25, new_file=0.6),
    "inTheShell": Habits(read=0.3, edit=0.3, command=0.4, new_file=0.3, reads_by_command=True),
}


class Programmer:
    """Set `request` to the text of each request before you take the next turn. `counts` has the changes that were made,
    and the extra reads that they needed.
    """

    def __init__(self, agent: Contender, project: Path, habits: Habits, seed: int) -> None:
        self.request = ""
        self.counts = Counter[str]()
        self._agent, self._project, self._habits = agent, project, habits
        self._chance = random.Random(seed)
        found = (each for each in sorted(project.rglob("*.py")) if 2000 < each.stat().st_size < 30_000)
        self._unused = [each.relative_to(project).as_posix() for each in found]
        self._chance.shuffle(self._unused)
        self._used: list[str] = []

    def words(self, count: int) -> str:
        return " ".join(self._chance.choices(_WORDS, k=count))

    def turns(self, steps: int) -> Iterator[Turn]:
        """Yields the turns for one prompt, which end with an answer."""
        for _ in range(steps):
            habits, says = self._habits, self.words(self._chance.choice([0, 0, 15, 40]))
            kind = self._chance.choices(["read", "edit", "command"], [habits.read, habits.edit, habits.command])[0]
            if kind == "read" or not self._used:
                yield says, [self._read(self._next_file())]
            elif kind == "edit":
                yield from self._edit(says, self._known_file())
            else:
                yield says, [self._command(self._known_file())]
        yield self.words(self._chance.choice([20, 80, 200])), []

    def _next_file(self) -> str:
        if self._unused and (not self._used or self._chance.random() < self._habits.new_file):
            self._used.append(self._unused.pop())
            return self._used[-1]
        return self._known_file()

    def _known_file(self) -> str:
        """Returns a file that has been used, most often a recent one, and now and then one from long ago."""
        weights = [1 / rank**1.5 for rank in range(len(self._used), 0, -1)]
        self._used.remove(path := self._chance.choices(self._used, weights)[0])
        self._used.append(path)
        return path

    def _read(self, path: str) -> Call:
        if self._habits.reads_by_command:
            return self._agent.command(f"cat {path}")
        return self._agent.read, {"path": path}

    def _command(self, path: str) -> Call:
        word = self._chance.choice(["raise", "return None", "async def", "frozen", "suppress"])
        search = f"grep -rn {shlex.quote(word)} {Path(path).parent} --include='*.py' | sort | head -40"
        check = f"python3 -c 'import ast; ast.parse(open(\"{path}\").read())' && echo parsed"
        line = self._chance.choice([search, check, check, f"git diff -- {path} | head -80", "git status --short"])
        return self._agent.command(f"{line} # {self.words(3)}")

    def _edit(self, says: str, path: str) -> Iterator[Turn]:
        """Yields the turns that add comments among some lines, with a read first if the request lacks those lines."""
        text = (self._project / path).read_text()
        lines = text.splitlines(keepends=True)
        start = self._chance.randrange(len(lines) - 20)
        old = lines[start : start + self._chance.choice([4, 8, 20])]
        added = "".join(f"# {self.words(10)}\n" for _ in range(self._chance.choice([1, 3, 10])))
        before, after = "".join(old), "".join([*old[:2], added, *old[2:]])
        if text.count(before) != 1:
            return
        self.counts["changes"] += 1
        if not all(json.dumps(line.strip(), ensure_ascii=False)[1:-1] in self.request for line in old):
            self.counts["extraReads"] += 1
            yield "", [self._read(path)]
        if isinstance(self._agent, Orca):
            yield says, [("edit_file", {"path": path, "old_text": before, "new_text": after})]
        else:
            yield says, [("edit", {"path": path, "edits": [{"oldText": before, "newText": after}]})]
        assert after in (self._project / path).read_text(), f"{self._agent.name} did not edit {path}"
