"""This is a stateful property test, in which the user, other programs, the agent and undo take random turns on one
file.

Text is made of atoms. Each atom starts and ends with a symbol that occurs nowhere else, and may hold a line ending, a
tab or a form feed, so the test can tell from the text alone who wrote what. ORCA_SEQUENCES sets how many sequences run.
"""

import itertools
import os
import random
import re

import pytest

from harness.kernel import ToolError
from harness.workspace import Workspace
from harness.workspace.changes.records import Author
from harness.workspace.changes.review import Review
from orca_daemon.server import echo
from orca_daemon.server.document import OpenDocument
from orca_daemon.wire.rope import Rope
from support.late_editor import LateEditor

SEQUENCES = int(os.environ.get("ORCA_SEQUENCES", "120"))
SHARDS = 4
LAYOUT = ["", "", "", "\r\n", "\r\n", "\n", "\t", "\f", " ", "\u2028"]
ATOM = re.compile(r"\S\s*\S")
START = "start"


class World:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.symbols = itertools.chain.from_iterable(zip(range(0x1F300, 0x1F900), itertools.count(0xE000)))
        self.path = folder / f"{seed}.txt"
        self.client = LateEditor(self, has_plugin=self.chance(0.6))
        self.writer = Workspace(folder, editor=self.client.buffers).writer("s")
        self.review, self.journals = Review(self.writer), [self.writer]
        self.path.write_bytes("".join(self.fresh(self.random.randint(0, 14))).encode())
        self.users = set(self.atoms())  # what the user has written and not deleted
        self.orders = [self.atoms()]
        self.owner, self.removed_by, self.glued = {}, {}, {}  # the agent's edits, by atom
        self.group, self.touched = {}, set()
        self.may_race, self.plan = True, None

    def chance(self, odds):
        return self.random.random() < odds

    def fresh(self, count):
        return [chr(next(self.symbols)) + self.random.choice(LAYOUT) + chr(next(self.symbols)) for _ in range(count)]

    def disk(self):
        return self.path.read_bytes().decode()

    def truth(self):
        return self.client.text if self.client.text is not None and self.client.dirty else self.disk()

    def atoms(self, text=None):
        text = self.truth() if text is None else text
        atoms = ATOM.findall(text)
        assert "".join(atoms) == text
        return atoms

    def root(self, edit):
        while self.group[edit] != edit:
            edit = self.group[edit]
        return edit

    def pick(self, atoms):
        """Returns a random range of `atoms`, and new atoms to put in its place. The range often starts at the edge of a
        hunk, or inside a hunk.
        """
        hot = [n + side for n, atom in enumerate(atoms) if atom in self.owner or atom in self.glued for side in (0, 1)]
        start = self.random.choice(hot) if hot and self.chance(0.5) else self.random.randint(0, len(atoms))
        end = min(len(atoms), start + self.random.choice([0, 0, 0, 1, 1, 2, 4]))
        return start, end, self.fresh(self.random.randint(1 if start == end else 0, 3))

    def met(self, atoms, start, end):
        """Returns the agent's edits that a change from `start` to `end` runs into. Touching only the edge of an edit
        does not count.
        """
        edits = {self.owner[atom] for atom in atoms[start:end] if atom in self.owner}
        edits.update(edit for atom in atoms[start:end] for edit in self.glued.get(atom, ()))
        if 0 < start == end < len(atoms):
            left, right = (self.owner.get(atom) for atom in atoms[start - 1 : start + 1])
            edits |= {left} if left and right and self.root(left) == self.root(right) else set()
        return edits

    def inherit(self, atoms, start, new):
        """Marks the `new` atoms as neighbours of any deletion at `start`, because text that is put where something was
        deleted may lie on either side of the deletion.
        """
        if edits := self.glued.get(atoms[start - 1] if start else START):
            self.glued.update({atom: list(edits) for atom in new})

    def users_change(self):
        atoms = self.atoms()
        start, end, new = self.pick(atoms)
        self.touched |= self.met(atoms, start, end)
        self.inherit(atoms, start, new)
        self.users = self.users - set(atoms[start:end]) | set(new)
        self.orders.append([*atoms[:start], *new, *atoms[end:]])
        return len("".join(atoms[:start])), len("".join(atoms[:end])), "".join(new)

    def type(self):
        if self.client.text is not None:
            self.client.reload()
            self.client.splice(*self.users_change())

    def write_from_outside(self):
        if self.client.text is None or not self.client.dirty:
            (start, end, new), text = self.users_change(), self.disk()
            self.path.write_bytes((text[:start] + new + text[end:]).encode())

    def landed(self):
        if self.plan:
            (atoms, start, end, new), self.plan = self.plan, None
            edit = len(self.group) + 1
            self.group[edit] = edit
            for other in self.met(atoms, start, end):
                self.group[self.root(other)] = edit
            self.inherit(atoms, start, new)
            self.owner.update(dict.fromkeys(new, edit))
            self.removed_by.update(dict.fromkeys(atoms[start:end], edit))
            if not new:
                self.glued.setdefault(atoms[start - 1] if start else START, []).append(edit)

    async def edit(self):
        def change(document):
            atoms = self.atoms(document.text)
            start, end, new = self.pick(atoms)
            self.plan = atoms, start, end, new
            return "".join([*atoms[:start], *new, *atoms[end:]])

        try:
            await self.writer.write(str(self.path), "utf-8", change, Author())
            self.landed()
        except ToolError as error:
            assert "typed in the text being edited" in str(error) and self.plan
            self.plan = None

    async def undo_one(self):
        if changes := await self.review.changes():
            before = set(self.atoms())
            await self.review.undo([self.random.choice(changes).id])
            # A deletion that was next to text that has now gone has lost the neighbour that this test knows it by.
            self.touched.update(edit for atom in before - set(self.atoms()) for edit in self.glued.get(atom, ()))

    async def step(self):
        client = self.client
        is_open = client.text is not None
        actions = [self.edit] * 5 + [self.type] * 5 + [self.write_from_outside, self.undo_one, self.review.changes]
        actions += [client.save, client.save, client.reload, client.close] if is_open else [client.open] * 4
        if (work := self.random.choice(actions)()) is not None:
            await work
        client.flush()
        if client.text is not None and client.text == self.disk():
            client.dirty = False
        present = set(self.atoms())
        assert all(atom in present or atom in self.removed_by for atom in self.users), "typed text was lost"

    async def check(self):
        self.may_race = False
        conflicts = [each.id for each in (await self.review.undo()).conflicts]
        self.client.flush()
        final, left = self.atoms(), await self.review.changes()
        assert sorted(conflicts) == sorted(change.id for change in left)
        touched = set(map(self.root, self.touched))
        assert touched or not conflicts
        assert len(final) == len(set(final))
        for atom in set(final) - self.users:
            assert self.root(self.owner[atom]) in touched and {atom[0], atom[-1]} <= set("".join(c.new for c in left))
        for atom in self.users - set(final):
            assert self.root(self.removed_by[atom]) in touched and {atom[0], atom[-1]} <= set(
                "".join(c.old for c in left)
            )
        users = [atom for atom in final if atom in self.users]
        for order in self.orders:
            assert [atom for atom in order if atom in users] == [atom for atom in users if atom in order]


@pytest.mark.timeout(60 + SEQUENCES)
@pytest.mark.parametrize("shard", range(SHARDS))
async def test_no_typing_is_lost_and_undo_leaves_exactly_the_users_text(tmp_path, monkeypatch, shard):
    monkeypatch.setattr(echo, "DOUBT_SECONDS", 0.002)
    monkeypatch.setattr(echo, "CATCH_UP_SECONDS", 0.002)
    for seed in range(shard, SEQUENCES, SHARDS):
        world = World(tmp_path.resolve(), seed)
        try:
            for _ in range(world.random.randint(3, 30)):
                await world.step()
            await world.check()
        except (AssertionError, ToolError, KeyError) as error:
            raise AssertionError(f"seed {seed}") from error


def test_a_key_that_comes_during_a_save_stays_unsaved_although_vs_code_calls_the_buffer_clean(tmp_path):
    (file := tmp_path / "a.txt").write_text("top\n")
    document = OpenDocument(file.as_uri(), str(file), "top\n", 1, lambda *saved: None)
    document.change(Rope.of("top\nsaved\n"), 2), document.change(Rope.of("top\nsaved\nc"), 3)
    file.write_text("top\nsaved\n")
    document.saved("top\nsaved\n"), document.saved(), document.report(dirty=False)
    assert document.now.unsaved and document.merge_base() == "top\nsaved\n"
