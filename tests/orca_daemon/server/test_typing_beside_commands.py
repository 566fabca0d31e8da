"""This is a stateful property test, in which the user types, saves, formats and stashes while two sessions edit and run
commands.

Each line has one word that occurs nowhere else, so the text alone tells who wrote what. One file can be open in the
editor, and commands also move, delete and make other files. ORCA_SEQUENCES sets how many sequences run.
"""

import asyncio
import itertools
import os
import random
import re
import shutil
from collections import Counter

import pytest

from harness.environment import Environment
from harness.kernel import ToolError
from harness.workspace.changes.records import Author
from harness.workspace.changes.review import Review
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import files as files_module
from harness.workspace.files.files import Files
from harness.workspace.recording.observer import Activity, Observer
from harness.workspace.recording.recorder import CommandRecorder
from orca_daemon.protocol import lsp
from orca_daemon.server import echo
from support.git import commit_all, git
from support.late_editor import LateEditor

SEQUENCES = int(os.environ.get("ORCA_SEQUENCES", "80"))
SHARDS = 4
RARE = 4865, 6673, 8746
"""With these seeds, the user types among deleted lines, in a buffer that was not reloaded."""
WORD = re.compile(r"[ua]\d+x")


def formatted(text):
    return text.replace("( ", "(").replace(" )", ")").replace("'", '"')


class World:
    def __init__(self, folder, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.state, self.root = folder / "state", folder / "project"
        self.root.mkdir(parents=True)
        self.path, self.users, self.removed, self.may_race = self.root / "open.txt", set(), set(), False
        for name in "open.txt", "b.txt", "c.txt":
            (self.root / name).write_text("".join(self.line("u") for _ in range(self.random.randint(3, 9))))
        self.has_git = seed % 20 == 0
        if self.has_git:
            commit_all(self.root)
        self.start()

    def start(self):
        self.client = LateEditor(self, has_plugin=True, reloads=self.chance(0.5))
        self.files = Files(str(self.root), Environment.of_process(), self.client.buffers)
        self.observer = Observer(self.files, str(self.state / "snapshots"), str(self.state))
        self.journals = [ChangeWriter(self.files, str(self.state / name)) for name in "12"]
        self.sessions = [
            CommandRecorder(name, each, self.observer) for name, each in zip("12", self.journals, strict=True)
        ]
        for session in self.sessions:
            self.client.buffers.saved.connect(lambda *save, to=session: to.typing.saved(*save, is_wanted=True))

    def chance(self, odds):
        return self.random.random() < odds

    def line(self, author):
        word = f"{author}{next(self.numbers)}x"
        self.users |= {word} if author == "u" else set()
        return f"f( '{word}' )\n"

    def atoms(self, text):
        return WORD.findall(text)

    def landed(self):
        pass

    def disk(self):
        return self.path.read_text()

    def words(self):
        texts = {path: path.read_text() for path in self.root.rglob("*.txt")}
        if self.client.text is not None and self.client.dirty:
            texts[self.path] = self.client.text
        return Counter(WORD.findall("".join(texts.values())))

    def rewritten(self, text):
        """Returns `text` with a random range of lines replaced by lines that the agent wrote."""
        lines = text.splitlines(True)
        start = self.random.randint(0, len(lines))
        end = min(len(lines), start + self.random.choice([0, 1, 1, 2]))
        self.removed.update(WORD.findall("".join(lines[start:end])))
        lines[start:end] = [self.line("a") for _ in range(self.random.randint(1 if start == end else 0, 2))]
        return "".join(lines)

    def type(self):
        if self.client.text is not None:
            at = len("".join((lines := self.client.text.splitlines(True))[: self.random.randint(0, len(lines))]))
            self.client.splice(at, at, self.line("u"))

    async def save(self):
        """Saves the buffer as auto-save does, so the `didSave` message can come before or after the next keystroke."""
        client, path = self.client, str(self.path)
        if client.text is None or not client.dirty:
            return
        client.flush()
        await self.observer.catch_up(path)
        if path in self.files.ahead:
            async with self.files.holding(path):
                await self.files.take_in(path)
        client.flush()
        assert not client.buffers.disk_changed(path), "the save would end in a conflict"
        if self.chance(0.2) and formatted(client.text) != client.text:
            client.splice(0, len(client.text), formatted(client.text))
        if self.chance(0.5):
            client.save()
        else:
            self.path.write_text(client.text)
            self.type()
            client.post(client.buffers.did_save, lsp.DocumentParams, textDocument={"uri": client.uri})

    def act(self):
        """Makes one random change to the files, as a command might."""
        others = sorted(set(self.root.rglob("*.txt")) - {self.path})
        file = self.random.choice([self.path] * 3 + others)
        match self.random.choice(["rewrite", "rewrite", "format", "move", "delete", "create"]):
            case "format":
                file.write_text(formatted(file.read_text()))
            case "move" if file != self.path:
                (target := self.root / f"d{self.random.randint(0, 2)}/{next(self.numbers)}.txt").parent.mkdir(
                    exist_ok=True
                )
                file.rename(target)
            case "delete" if file != self.path:
                self.removed.update(WORD.findall(file.read_text()))
                file.unlink()
            case "create":
                (self.root / f"{next(self.numbers)}.txt").write_text(self.line("a"))
            case _:
                file.write_text(self.rewritten(file.read_text()))

    async def command(self):
        running = [Activity(each, Author("p", "c", "command")) for each in self.sessions if self.chance(0.55)]
        for activity in running:
            await self.observer.begin(activity, self.client.buffers.paths())
        turns = self.random.randint(1, 4)  # always drawn, because the seeds in RARE depend on the order of draws
        for _ in range(turns if running else 0):
            await self.take_turn([self.act] * 3 + [self.type, self.save, self.reload, self.look])
        if len(running) == 1 and self.client.text is None and self.chance(0.2):
            return await self.kill()
        for activity in running:
            await self.observer.end(activity)
            for path in activity.merged:
                await self.files.save(path)
        return None

    async def kill(self):
        self.observer._snapshot.close()
        os.close(self.observer._folder._lock)
        self.observer._folder = None
        self.start()
        for session in self.sessions:
            await session.recover()

    async def edit(self):
        def change(document):
            return self.rewritten(document.text)

        try:
            await self.random.choice(self.journals).write(str(self.path), "utf-8", change, Author("p", "c"))
        except ToolError as error:
            assert "typed in the text being edited" in str(error)

    async def look(self):
        await Review(self.random.choice(self.journals)).changes()

    def reload(self):
        if self.client.text is not None:
            self.client.reload()

    async def open_or_close(self):
        if self.client.text is None:
            return self.client.open()
        while self.client.dirty:
            await self.save()
        return self.client.close()

    async def stash_and_pop(self):
        if self.client.text is not None and self.client.dirty:
            return
        text = self.disk()
        if self.has_git:
            git(self.root, "stash", "push", "-q", "--", self.path.name)
        else:
            self.path.write_text("".join(line for line in text.splitlines(True) if "a" not in line))
        await self.take_turn([self.reload, self.look])
        await self.take_turn([self.look])
        self.path.write_text(text)
        self.reload()

    async def take_turn(self, actions):
        if asyncio.iscoroutine(work := self.random.choice(actions)()):
            await work
        self.client.flush()

    async def step(self):
        actions = [self.command] * 5 + [self.type] * 4 + [self.edit] * 2 + [self.save, self.reload, self.look]
        await self.take_turn([*actions, self.stash_and_pop, self.open_or_close, self.open_or_close])
        assert self.users - self.removed <= self.words().keys(), "typed text was lost"

    async def check(self):
        """Undoes every change, and asserts that any text that is lost, left over or doubled is reported. Returns
        whether the undo was complete. The sessions take turns to undo, since the changes of one session can lie over
        the changes of the other.
        """
        reviews, before = list(map(Review, self.journals)), None
        while before != (before := (self.words(), [await each.changes() for each in reviews])):
            for review in reviews:
                await review.undo([change.id for change in await review.changes()])
                self.client.flush()
        words, left = before[0], [change for changes in before[1] for change in changes]
        dormant = [
            each.hunk for writer in self.journals for record in writer.journal.records() for each in record.dormant
        ]
        # A conflict covers all that the agent wrote in its hunks, even text that the listed change no longer shows.
        records = [each for writer in self.journals for each in writer.journal.records()]
        conflicts = {(change.path, id) for change in left if change.conflict for id in change.ids}
        dormant += [p.hunk for each in records for p in each.pieces if (each.path, p.hunk.id) in conflicts]
        reported = set(WORD.findall(" ".join(f"{each.old} {each.new}" for each in (*left, *dormant))))
        assert self.users - words.keys() <= reported, "the user's text is missing"
        assert words.keys() - self.users <= reported, "the agent's text has stayed"
        assert {word for word, count in words.items() if count > 1} <= reported, "text is there twice"
        await self.observer.close()
        return not left and words == Counter(self.users)


@pytest.mark.timeout(60 + SEQUENCES)
@pytest.mark.parametrize("shard", range(SHARDS))
async def test_no_typing_is_lost_and_undo_leaves_the_users_work_or_says_what_stays(tmp_path, monkeypatch, shard):
    for module, names in (
        (echo, ("DOUBT_SECONDS", "CATCH_UP_SECONDS")),
        (files_module, ("_QUIET_SECONDS", "_SAVE_SECONDS")),
    ):
        for name in names:
            monkeypatch.setattr(module, name, 0.002)
    exact, failed = [], {}
    for seed in sorted({*range(SEQUENCES), *RARE})[shard::SHARDS]:
        world = World(folder := tmp_path.resolve() / str(seed), seed)
        try:
            for _ in range(world.random.randint(3, 16)):
                await world.step()
            exact.append(await world.check())
        except AssertionError as error:
            failed[seed] = str(error).partition("\n")[0]
        shutil.rmtree(folder)
    print(f"{sum(exact)} of {len(exact)} ended as exactly the user's work")
    assert failed == {}
    assert sum(exact) > len(exact) / 2
