"""This is a stateful property test, in which the user's shell and a running app write beside the agent's commands.

The daemon sees neither of them. Each line has one word that occurs nowhere else, so the text alone tells who wrote
what. The commands are real, and so is the tracer. ORCA_SEQUENCES sets how many sequences run for each way of recording.
"""

import itertools
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from harness.environment import Environment
from harness.tracer.client import MOUNT_FILTER
from harness.workspace.changes.records import Author
from harness.workspace.changes.review import Review
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.files import Files
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.observer import Observer
from harness.workspace.recording.recorder import CommandRecorder
from support.git import commit_all, git

SEQUENCES = int(os.environ.get("ORCA_SEQUENCES", "40"))
FIRST_SEED = int(os.environ.get("ORCA_FIRST_SEED", "0"))
WORD = re.compile(r"[ua]\d+x")
AGENTS_FILE = "a file that the agent made"
"""The user alone would not have had such a file, so their words in it may stay under any name that it had."""


class World:
    def __init__(self, files, observer, state, seed, is_traced):
        self.random, self.numbers, self.is_traced = random.Random(seed), itertools.count(), is_traced
        self.root, self.observer = type(state)(files.root), observer
        self.writer = ChangeWriter(files, str(state))
        self.recorder = CommandRecorder(state.name, self.writer, observer)
        self.homes = {}
        """This has the file in which each word of the user's would be, if the agent had done nothing."""
        self.home_of_file = {}
        self.touched = set()
        """The agent has changed these files, by their present paths."""
        self.has_lost_track = False
        """The user has moved or deleted a file that the agent changed, which nobody can follow."""
        self.taken_away = set()
        for name in "a.txt", "b.txt", "dir/c.txt":
            (path := self.root / name).parent.mkdir(exist_ok=True)
            self.home_of_file[path] = path
            path.write_text("".join(self.users_line(path) for _ in range(self.random.randint(2, 6))))
        self.has_git = seed % 10 == 0
        if self.has_git:
            commit_all(self.root)
        self.log = self.root / "app.log"
        self.home_of_file[self.log] = self.log
        self.app = self.log.open("a", buffering=1)

    def word(self, author):
        return f"{author}{next(self.numbers)}x"

    def users_line(self, path):
        self.homes[word := self.word("u")] = self.home_of_file.setdefault(path, path)
        return f"{word}\n"

    def files(self):
        return sorted(self.root.rglob("*.txt"))

    def new_path(self):
        return self.root / self.random.choice(["", "dir/"]) / f"{next(self.numbers)}.txt"

    def places(self):
        return [(word, path) for path in (*self.files(), self.log) for word in WORD.findall(path.read_text())]

    def user_acts(self):
        action = self.random.choice(["edit", "edit", "save", "create", "move", "delete", "append", "commit", "stash"])
        path = self.random.choice(files) if (files := self.files()) else None
        (self.root / "dir").mkdir(exist_ok=True)
        if action == "append":
            self.app.write(self.users_line(self.log))
        elif action == "create" or path is None:
            (path := self.new_path()).write_text(self.users_line(path))
        elif action in ("edit", "save"):
            lines = path.read_text().splitlines(True)
            lines.insert(self.random.randint(0, len(lines)), self.users_line(path))
            (written := path.with_suffix(".new") if action == "save" else path).write_text("".join(lines))
            written.rename(path)
        elif action in ("move", "delete"):
            self.user_takes_away(path, self.new_path() if action == "move" else None)
        elif self.has_git and action == "commit":
            (
                git(self.root, "add", "-A", "--", ".", ":!app.log"),
                git(self.root, "commit", "-q", "--allow-empty", "-m", "mine"),
            )
        elif self.has_git and "Saved" in git(self.root, "stash"):
            git(self.root, "stash", "pop", "-q")

    def user_takes_away(self, path, target):
        words = WORD.findall(path.read_text())
        self.has_lost_track |= path in self.touched
        self.taken_away.update(words)
        if target:
            path.rename(target)
            self.homes |= {word: target for word in words if word in self.homes}
        else:
            path.unlink()
            self.homes = {word: home for word, home in self.homes.items() if word not in words}

    def agents_line(self):
        """Returns one random shell command, and the files that it changes."""
        path = self.random.choice(files) if (files := self.files()) else None
        match self.random.choice(["sed", "sed", "overwrite", "append", "create", "move", "delete", "chmod", "log"]):
            case "log":
                return f"echo {self.word('a')} >> {self.log}", [self.log]
            case action if action == "create" or path is None:
                self.home_of_file[path := self.new_path()] = AGENTS_FILE
                return f"mkdir -p dir; echo {self.word('a')} > {path}", [path]
            case "sed":
                line = self.random.randint(1, max(path.read_text().count("\n"), 1))
                script = self.random.choice([f"{line}d", f"{line}s/.*/{self.word('a')}/", f"{line}a {self.word('a')}"])
                return f"sed -i '{script}' {path}", [path]
            case "overwrite":
                return f'text=$(cat {path}); printf "%s\\n" {self.word("a")} $text > {path}', [path]
            case "append":
                return f"echo {self.word('a')} >> {path}", [path]
            case "move":
                self.home_of_file[target := self.new_path()] = self.home_of_file.get(path, path)
                return f"mkdir -p dir; mv {path} {target}", [path, target]
            case "delete":
                return f"rm {path}", [path]
            case _:
                return f"chmod {self.random.choice(['600', '755'])} {path}", [path]

    async def command(self):
        call = RecordedCall(self.recorder, Author("prompt", self.word("c"), "command"), self.is_traced)
        is_named = not self.is_traced and self.random.random() < 0.4
        if is_named:  # such a command is over at once, so the user can only work on other files
            line, changed = self.agents_line()
            call.named = frozenset(map(str, changed))
        await self.observer.begin(call)
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": self.root, "bufsize": 0}
        argv = ["/bin/sh", "-s", MOUNT_FILTER]
        with call.launcher.launch(argv, options) if self.is_traced else subprocess.Popen(argv, **options) as shell:
            for _ in range(1 if is_named else self.random.randint(1, 6)):
                if is_named or self.random.random() < 0.55:
                    line, changed = (line, changed) if is_named else self.agents_line()
                    self.touched.update(changed)
                    # The tracer has taken in all that came before by the time that it answers the last write.
                    shell.stdin.write(f"{line}; /bin/sleep 0.003; echo > /dev/null; echo\n".encode())
                    shell.stdout.readline()
                else:
                    self.user_acts()
            if is_named:
                (path := self.new_path()).parent.mkdir(exist_ok=True), path.write_text(self.users_line(path))
        await self.observer.end(call)

    async def play(self):
        """Plays one sequence, and returns whether the undo left exactly the user's work."""
        review = Review(self.writer)
        for _ in range(self.random.randint(1, 6)):
            action = self.random.choice([self.command, self.command, review.changes, None])
            await action() if action else self.user_acts()
        before, is_rewind = {word for word, _ in self.places()}, self.random.random() < 0.7
        undone = await (review.rewind({"prompt"}) if is_rewind else review.undo())
        places = self.places()
        after = Counter(word for word, _ in places)
        assert before & self.homes.keys() <= after.keys(), "the undo took the user's text"
        if not (self.is_traced and (is_rewind or not self.has_git)):
            return False
        left = {each.path for each in (*undone.conflicts, *undone.uncertain, *undone.by_name)}
        left |= {each.path for each in self.writer.journal.records() if each.dormant}
        records = [each for each in self.writer.journal.records() if each.path in left]
        texts = [text for each in records for text in (each.text, *(step.data.decode() for step in each.steps))]
        hunks = [piece.hunk for each in records for piece in (*each.pieces, *each.dormant)]
        for hunk in hunks:
            hunks += (piece.hunk for piece in hunk.under)
        reported = set(WORD.findall(" ".join([*texts, *(f"{each.old} {each.new}" for each in hunks)])))
        assert self.homes.keys() - after.keys() <= reported, "the user's text is missing"
        assert after.keys() - self.homes.keys() <= reported | self.taken_away, "the agent's text has stayed"
        assert {word for word, count in after.items() if count > 1} <= reported | self.taken_away, "text is there twice"
        if left or self.has_lost_track:
            return False
        found = Counter(
            (word, path if self.home_of_file.get(path) != AGENTS_FILE else AGENTS_FILE) for word, path in places
        )
        assert found == Counter(self.homes.items()), "the tree is not what the user alone would have made"
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.timeout(60 + SEQUENCES)
@pytest.mark.parametrize("is_traced", [False, True], ids=["compared", "traced"])
async def test_an_undo_leaves_every_byte_of_a_writer_whom_the_daemon_cannot_see(tmp_path, is_traced):
    root, state, exact, failed = tmp_path.resolve() / "project", tmp_path.resolve() / "state", 0, {}
    root.mkdir()
    files = Files(str(root), Environment.of_process())
    observer = Observer(files, str(state / "snapshots"), str(state))
    for seed in range(FIRST_SEED, FIRST_SEED + SEQUENCES):
        world = World(files, observer, state / str(seed), seed, is_traced)
        try:
            exact += await world.play()
        except AssertionError as error:
            failed[seed] = str(error).partition("\n")[0]
        world.app.close()
        shutil.rmtree(root), shutil.rmtree(state / str(seed), ignore_errors=True), root.mkdir()
        if not is_traced:  # a tracer is slow to start, so one serves all sequences
            await observer.close()
            observer = Observer(files := Files(str(root), files.environment), observer.store, str(state))
    await observer.close()
    print(f"{exact} of {SEQUENCES} had nothing to report, and ended as exactly the user's work")
    assert failed == {} and bool(exact) == is_traced
