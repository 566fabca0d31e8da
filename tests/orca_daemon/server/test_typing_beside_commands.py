"""This is a stateful property test, in which the user types, saves and deletes while runs edit and run commands.

Commands rewrite, format and remove text, write back any earlier version, stash and pop, change line endings, and may be
slow. The editor's messages are late, and keystrokes overtake edits. Each line has one word that occurs nowhere else, so
the text alone tells who wrote what. ORCA_SEQUENCES sets how many sequences run.
"""

import asyncio
import itertools
import os
import random
import re
import shutil
from collections import Counter

import pytest

from harness.kernel import ToolError
from harness.workspace.changes.records import Author
from harness.workspace.changes.review import Review
from harness.workspace.files import files as files_module
from harness.workspace.files import merging
from orca_daemon.server import echo
from support.late_editor import LateEditor
from support.typing_daemon import Daemon

SEQUENCES = int(os.environ.get("ORCA_SEQUENCES", "120"))
FIRST_SEED = int(os.environ.get("ORCA_FIRST_SEED", "0"))
SEEDS_THAT_ONCE_FAILED = 11566, 12897, 12911, 13737, 15244, 16673, 16897, 17232, 17348, 20939, 22088, 23761
SEEDS_THAT_ONCE_FAILED += 31409, 33855, 45299, 49585, 51501, 52063, 63516, 63976, 68543, 84638
SHARDS = 2
WORD = re.compile(r"[uao]\d+x")


def words(text):
    return set(WORD.findall(text))


def formatted(text):
    return text.replace("( ", "(").replace(" )", ")").replace("'", '"')


class World:
    def __init__(self, folder, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        (root := folder / "project").mkdir(parents=True)
        self.path, self.may_race, self.journals, self.log = root / "open.txt", False, [], []
        self.versions = ["".join(self.line("o") for _ in range(self.random.randint(3, 9)))]
        self.typed, self.deleted, self.agents = set(), set(), set()
        self.comments = {}
        """This has the word of the line at whose end each comment was typed."""
        self.stash = None
        self.write(self.versions[0])
        self.client = LateEditor(self, has_plugin=True, reloads=self.chance(0.5))
        self.daemon = Daemon(root, folder / "state", self.client.buffers)
        self.journals.append(self.daemon.writer)
        self.client.open(), self.client.flush()

    def chance(self, odds):
        return self.random.random() < odds

    def line(self, author):
        return f"f( '{author}{next(self.numbers)}x' )\n"

    def atoms(self, text):
        return WORD.findall(text)

    def landed(self):
        pass

    def disk(self):
        return self.path.read_bytes().decode()

    def write(self, text):
        self.versions.append(text)
        self.path.write_bytes(text.encode())

    def truth(self):
        return self.client.text if self.client.dirty else self.disk()

    def type(self):
        """Types a new line, or a word at the end of a line."""
        lines, new = self.client.text.splitlines(True), self.line("u")
        at = len("".join(lines[: self.random.randint(0, len(lines))]))
        ending = "\r\n" if "\r\n" in self.client.text else "\n"
        if at and self.chance(0.3):
            self.comments[word := WORD.search(new)[0]] = WORD.search(self.client.text[:at].splitlines()[-1])[0]
            at, new = at - len(ending), f" # {word}"
        self.typed |= words(new)
        self.client.splice(at, at, new.replace("\n", ending))

    def delete(self):
        """Deletes a line that has typing."""
        lines = self.client.text.splitlines(True)
        if chosen := [index for index, line in enumerate(lines) if words(line) & self.typed]:
            start = len("".join(lines[: (index := self.random.choice(chosen))]))
            self.deleted |= words(lines[index])
            self.client.splice(start, start + len(lines[index]), "")

    async def save(self):
        """Saves the buffer as auto-save does. If the editor would warn of a newer file, it stays unsaved."""
        client = self.client
        client.flush()
        if client.dirty:
            client.buffers.expect_save(str(self.path))
            await self.daemon.before_save(str(self.path))
            client.flush()
        if client.dirty and not client.buffers.disk_changed(str(self.path)):
            if self.chance(0.2) and formatted(client.text) != client.text:
                client.splice(0, len(client.text), formatted(client.text))
            self.versions.append(client.text)
            client.save(before_report=lambda: self.chance(0.3) and self.type())

    def rewritten(self, text, spared=frozenset()):
        """Returns `text` with a random range of lines replaced by lines that the agent wrote."""
        lines = text.splitlines(True)
        start = self.random.randint(0, len(lines))
        end = min(len(lines), start + self.random.choice([0, 1, 1, 2, 4]))
        end = start if words("".join(lines[start:end])) & spared else end
        new = [self.line("a") for _ in range(self.random.randint(1 if start == end else 0, 2))]
        lines[start:end] = (each.replace("\n", "\r\n") if "\r\n" in text else each for each in new)
        return "".join(lines)

    def note_agents_work(self, old, new):
        self.agents = (self.agents - (words(old) - words(new))) | {
            each for each in words(new) - words(old) if each[0] == "a"
        }

    def act(self, read):
        """Makes one change, as a command might that has `read` the file some time before."""
        old = self.disk()
        match action := self.random.choice(["rewrite", "rewrite", "slow", "format", "earlier", "endings", "stash"]):
            case "stash" if self.stash is None:
                self.stash, new = (old, self.versions[0]), self.versions[0]
            case "stash":
                (popped, left), self.stash = self.stash, None
                new = popped if old == left else old  # git refuses the pop once the file has been saved
            case "earlier":
                new = self.random.choice(self.versions)
            case "endings":
                new = old.replace("\r\n", "\n") if "\r" in old else old.replace("\n", "\r\n")
            case "format":
                new = formatted(old)
            case _:
                new = self.rewritten(read if action == "slow" else old)
        self.log.append((f"disk: {action}", new))
        self.note_agents_work(old, new)
        self.write(new)

    async def command(self):
        self.client.flush()
        async with self.daemon.command(self.path, is_certain=self.chance(0.6)):
            self.client.flush()
            read = self.disk()
            for _ in range(self.random.randint(1, 4)):
                await self.take_turn(
                    [lambda: self.act(read)] * 4 + [self.type, self.save, self.client.reload, self.look]
                )

    async def edit(self):
        """Has a file tool make an edit. The model has seen the text, and leaves the user's new lines alone."""

        def change(document):
            tried[:] = document.text, self.rewritten(document.text, self.typed)
            return tried[1]

        tried = []
        try:
            await self.daemon.writer.write(str(self.path), "utf-8", change, Author("p", "c"))
        except ToolError as error:
            assert re.search("typed in the text being edited|has changed on disk too", str(error))
        else:
            self.note_agents_work(*tried)

    async def look(self):
        return await Review(self.daemon.writer).changes()

    async def take_turn(self, actions):
        action = self.random.choice(actions)
        if asyncio.iscoroutine(work := action()):
            await work
        if action.__name__ != "<lambda>":
            self.log.append((action.__name__, self.client.text))
        if self.chance(0.7):
            self.client.flush()

    async def run(self):
        self.type()
        async with self.daemon.run(while_ending=lambda: (self.client.reload(), self.client.flush())):
            self.may_race = self.chance(0.5)
            for _ in range(self.random.randint(2, 10)):
                by_user = [self.type, self.type, self.delete, self.save, self.save, self.client.reload]
                await self.take_turn([self.command] * 5 + [self.edit, self.edit, self.look, *by_user])
            self.may_race = False
        self.client.flush()

    async def check(self):
        text, rows = self.truth(), [each for each in await self.look() if each.kind == "typing"]
        listed = words("".join(each.old for each in rows))
        assert self.typed - self.deleted <= words(text) | listed, (
            f"typing is lost: {self.typed - self.deleted - words(text) - listed}"
        )
        assert self.daemon.remarks or self.agents - self.deleted <= words(text), (
            "a change of the agent's is gone untold"
        )
        assert all(count == 1 for word, count in Counter(WORD.findall(text)).items() if word in self.typed), "doubled"
        for first, *comments in filter(None, map(WORD.findall, text.splitlines())):
            homes = {self.comments[each] for each in comments} - {first}
            assert homes.isdisjoint(words(text)), "typing has moved off a line that is still there"
        assert not re.sub(r"f\( ?['\"]\w+['\"] ?\)( # \w+)*\r?\n", "", text), "the text is garbled"
        await Review(self.daemon.writer).undo([each.id for each in rows])
        self.client.flush()
        # A typed line may have replaced one that the user deleted, and then does so again.
        assert (words(text) | listed & self.typed) - self.deleted <= words(self.truth()), "a restore has lost text"

    async def round_trip(self):
        """Has one command stash and the next one pop while the user types, which must leave no trace."""
        async with self.daemon.run(while_ending=lambda: (self.client.reload(), self.client.flush())):
            await self.take_turn([self.type]), await self.take_turn([self.edit, self.save, self.look])
            async with self.daemon.command(self.path, is_certain=False):
                before, popped = words(self.truth()), self.disk()
                self.write(self.versions[0])
            self.may_race = self.chance(0.5)
            for _ in range(self.random.randint(0, 3)):
                await self.take_turn([self.type, self.client.reload, self.look])
            async with self.daemon.command(self.path, is_certain=False):
                assert self.disk() == self.versions[0], "the pop would be refused"
                self.write(popped)
            self.may_race = False
        self.client.flush()
        if self.daemon.remarks:  # the user has typed among lines that the pop deletes, which both are told of
            assert "unsaved typing" in self.daemon.remarks[0]
            await self.check()
        else:
            assert sorted(WORD.findall(self.truth())) == sorted(before | self.typed), "the round trip has left a trace"
            assert not any(each.author.title for each in await self.look()), "the round trip is listed"


@pytest.mark.timeout(60 + SEQUENCES)
@pytest.mark.parametrize("shard", range(SHARDS))
async def test_each_typed_word_ends_in_the_buffer_or_in_a_row(tmp_path, monkeypatch, shard):
    for module, names in (
        (echo, ["DOUBT_SECONDS", "CATCH_UP_SECONDS"]),
        (files_module, ["_QUIET_SECONDS", "_SAVE_SECONDS"]),
        (merging, ["_RETRY_SECONDS"]),
    ):
        for name in names:
            monkeypatch.setattr(module, name, 0.002)
    failed = {}
    for seed in sorted({*range(FIRST_SEED, FIRST_SEED + SEQUENCES), *SEEDS_THAT_ONCE_FAILED})[shard::SHARDS]:
        world = World(folder := tmp_path.resolve() / str(seed), seed)
        try:
            if seed % 5 == 0:
                await world.round_trip()
            else:
                await world.run()
                await world.check()
        except AssertionError as error:
            failed[seed] = str(error).partition("\n")[0]
            print(seed, failed[seed], *world.log, ("end", world.truth()), sep="\n")
        await world.daemon.close()
        shutil.rmtree(folder)
    assert failed == {}


async def test_a_merge_that_is_made_and_not_yet_confirmed_does_not_pass_for_typing(tmp_path):
    world = World(tmp_path.resolve(), 1)
    client, history, answer = world.client, world.daemon.writer.files.history, world.client.answer

    async def confirm_late(method, params):
        said = await answer(method, params)
        client.flush(), history.note_buffer(str(world.path))
        return said

    world.chance, client.buffers._request = lambda odds: False, confirm_late
    async with world.daemon.run(while_ending=client.flush):
        world.type(), await world.save(), world.type(), client.flush()
        async with world.daemon.command(world.path, is_certain=True):
            world.write(world.versions[0])
    await world.check()
    await world.daemon.close()
