import json
import os

import pytest

from harness.kernel import RunError
from harness.workspace import Splice, Workspace, hunks, records
from harness.workspace.review import Review


class Desk:
    def __init__(self, folder, session="s"):
        self.folder, self.root = folder, folder.resolve() / "project"
        self.root.mkdir(exist_ok=True)
        self.journal = Workspace(self.root, session_folder=lambda id: str(folder / id)).journal(session)
        self.review = Review(self.journal)
        self.file = self.root / "a.txt"

    async def edit(self, old, new, name="a.txt"):
        await self.journal.write(str(self.root / name), "utf-8", lambda document: document.text.replace(old, new))

    async def create(self, name, content):
        await self.journal.write(str(self.root / name), "utf-8", None, content)

    async def move(self, name, to):
        await self.journal.move(str(self.root / name), str(self.root / to))

    def outside(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new, 1))

    async def listed(self):
        return [(change.kind, change.old, change.new) for change in await self.review.changes()]

    def tree(self):
        return {str(p.relative_to(self.root)): p.is_file() and p.read_text() for p in self.root.rglob("*")}


@pytest.fixture
def desk(tmp_path):
    made = Desk(tmp_path)
    made.file.write_text("one\ntwo\nthree\nfour\n")
    return made


async def test_each_hunk_is_kept_or_undone_alone(desk):
    await desk.edit("one\ntwo\nthree", "ONE\ntwo\nTHREE")
    first, second = await desk.review.changes()
    await desk.review.keep([first.id])
    assert await desk.listed() == [("edit", "three", "THREE")]
    assert await desk.review.undo([first.id, second.id]) == []
    assert desk.file.read_text() == "ONE\ntwo\nthree\nfour\n" and await desk.listed() == []


async def test_edits_of_the_same_text_are_one_change(desk):
    await desk.edit("two", "2 and 2")
    await desk.edit("and 2\nthree", "or 3")
    assert await desk.listed() == [("edit", "two\nthree", "2 or 3")]
    await desk.edit("2 or 3", "two\nthree")
    assert await desk.listed() == []


async def test_a_kept_file_does_not_swallow_later_edits(desk):
    await desk.create("b.txt", "x\ny\nz\n")
    await desk.review.keep()
    await desk.edit("x\ny\nz", "X\ny\nZ", "b.txt")
    assert await desk.listed() == [("edit", "x", "X"), ("edit", "z", "Z")]


@pytest.mark.parametrize(("old", "new"), [("two", "2"), ("two\n", ""), ("two\n", "two\ntwo\n"), ("three", "t\nthree")])
async def test_a_change_that_was_taken_back_is_gone(desk, old, new):
    original = desk.file.read_text()
    await desk.edit(old, new)
    desk.file.write_text(original)
    assert await desk.listed() == [] and await desk.review.undo() == []
    assert desk.file.read_text() == original


async def test_repeated_text_beside_a_hunk_does_not_touch_it(desk):
    await desk.edit("two\n", "two\nx\ny\n")
    desk.outside("x\n", "x\nx\n")
    assert await desk.review.undo() == []
    assert desk.file.read_text() == "one\ntwo\nx\nthree\nfour\n"


async def test_changes_on_both_sides_in_one_line_do_not_touch_it(desk):
    await desk.edit("two", "a two b")
    await desk.review.keep()
    await desk.edit("two", "TWO")
    desk.outside("a TWO b", "c TWO d")
    assert await desk.review.undo() == [] and "c two d" in desk.file.read_text()


async def test_another_sessions_change_is_left(desk):
    other = Desk(desk.folder, "other")
    await desk.edit("one\ntwo\nthree", "1\ntwo\n3")
    await other.edit("3\nfour", "III\nIV")
    assert len(await desk.review.undo()) == 1
    assert desk.file.read_text() == "one\ntwo\nIII\nIV\n"


async def test_creates_moves_and_deletes_are_undone_in_order(desk):
    desk.file.chmod(0o751)
    (desk.root / "link").symlink_to("nowhere")
    (desk.root / "b.txt").write_text("b")
    before = desk.tree()
    await desk.edit("two", "2")
    await desk.move("a.txt", "deep/er/c.txt")
    await desk.edit("four", "4", "deep/er/c.txt")
    await desk.move("b.txt", "a.txt")
    await desk.create("b.txt", "new b")
    await desk.create("new/d.txt", "")
    for name in ("deep/er/c.txt", "link"):
        await desk.journal.delete(str(desk.root / name))
    assert sorted(kind for kind, _, _ in await desk.listed()) == ["create"] * 2 + ["delete"] * 2 + ["move"] * 2
    assert await desk.review.undo() == []
    assert desk.tree() == before and await desk.listed() == []
    assert desk.file.stat().st_mode & 0o777 == 0o751 and os.readlink(desk.root / "link") == "nowhere"


async def test_undo_replaces_no_file_of_the_users(desk):
    await desk.move("a.txt", "b.txt")
    await desk.journal.delete(str(desk.root / "b.txt"))
    (desk.root / "b.txt").write_text("mine")
    assert len(await desk.review.undo()) == 2
    assert desk.tree() == {"b.txt": "mine"}


@pytest.mark.parametrize(("now", "left", "conflicts"), [("x\ny\nmine\n", "mine\n", 0), ("x\nmine\ny\n", None, 1)])
async def test_a_created_file_with_the_users_text_stays(desk, now, left, conflicts):
    await desk.create("b.txt", "x\ny\n")
    (desk.root / "b.txt").write_text(now)
    assert len(await desk.review.undo()) == conflicts == len(await desk.listed())
    assert (desk.root / "b.txt").read_text() == (left or now)


async def test_rewind_takes_back_later_prompts_only_kept_or_not(desk):
    desk.journal.prompt_id = "first"
    await desk.create("b.txt", "x\ny\nz\n")
    desk.journal.prompt_id = "second"
    await desk.edit("y", "Y", "b.txt")
    await desk.review.keep()
    (desk.root / "b.txt").write_text("mine\nY\nz\n")
    assert await desk.review.rewind({"second"}) == []
    assert (desk.root / "b.txt").read_text() == "mine\ny\nz\n"


async def test_the_journal_outlives_the_process_and_meets_todays_text(desk):
    await desk.edit("one", "v0")
    await desk.edit("v0", "v1")
    await desk.edit("four", "4")
    await desk.create("b.txt", "b")
    desk.outside("three", "mine\nthree")
    later = Desk(desk.folder)
    assert await later.listed() == [("edit", "one", "v1"), ("edit", "four", "4"), ("create", "", "b")]
    assert await later.review.undo() == []
    assert later.tree() == {"a.txt": "one\ntwo\nmine\nthree\nfour\n"} and await Desk(desk.folder).listed() == []


async def test_a_change_that_cannot_be_recorded_is_not_made(desk):
    (desk.folder / "s").write_text("in the way of the folder")
    with pytest.raises(RunError, match="journal"):
        await desk.edit("two", "2")
    assert "two" in desk.file.read_text()


async def test_a_damaged_record_costs_only_itself_and_a_newer_one_is_refused(desk):
    await desk.edit("two", "2")
    await desk.create("b.txt", "b")
    first, second = sorted((desk.folder / "s" / "journal").iterdir())
    first.write_text("{")
    later, reports = Desk(desk.folder), []
    later.journal.on_damage = reports.append
    assert await later.listed() == [("create", "", "b")] and str(first) in reports[0]
    second.write_text(json.dumps({"format": 2}))
    with pytest.raises(RunError, match="format 2"):
        await Desk(desk.folder).listed()


def test_hunks_can_lie_deeper_than_python_recurses(tmp_path):
    text, pieces = "v0", ()
    for number in range(1, 1200):
        pieces, text = hunks.recorded(pieces, text, [Splice(0, len(text), f"v{number}")], number), f"v{number}"
    records.save(str(tmp_path), records.Record(1, "a.txt", text=text, pieces=pieces))
    (loaded,) = records.load(str(tmp_path))
    assert hunks.undone(loaded.pieces, text, range(1200)) == ((), [Splice(0, 5, "v0")], set())
