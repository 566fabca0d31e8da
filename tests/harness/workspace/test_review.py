import json
import os
from dataclasses import replace

import pytest

from harness.kernel import RunError
from harness.platform import system
from harness.workspace import Workspace
from harness.workspace.changes import hunks, records
from harness.workspace.changes.review import Review
from harness.workspace.changes.storage import Storage
from harness.workspace.files import content, disk
from harness.workspace.text.strings import Splice


class Project:
    def __init__(self, folder, session="s"):
        self.folder, self.root = folder, folder.resolve() / "project"
        self.root.mkdir(exist_ok=True)
        self.writer = Workspace(self.root, session_folder=lambda id: str(folder / id)).writer(session)
        self.review = Review(self.writer)
        self.file, self.author = self.root / "a.txt", records.Author()

    async def edit(self, old, new, name="a.txt"):
        await self.writer.write(
            str(self.root / name), "utf-8", lambda document: document.text.replace(old, new), self.author
        )

    async def create(self, name, content):
        await self.writer.write(str(self.root / name), "utf-8", None, self.author, content)

    async def move(self, name, to):
        await self.writer.move(str(self.root / name), str(self.root / to), self.author)

    def outside(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new, 1), newline="")

    async def listed(self):
        return [(change.kind, change.old, change.new) for change in await self.review.changes()]

    def tree(self):
        return {str(p.relative_to(self.root)): p.is_file() and p.read_text() for p in self.root.rglob("*")}


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    made.file.write_text("one\ntwo\nthree\nfour\n", newline="")
    return made


async def test_each_hunk_is_kept_or_undone_alone(project):
    await project.edit("one\ntwo\nthree", "ONE\ntwo\nTHREE")
    first, second = await project.review.changes()
    await project.review.keep([first.id])
    assert await project.listed() == [("edit", "three", "THREE")]
    assert (await project.review.undo([first.id, second.id])).conflicts == []
    assert project.file.read_text() == "ONE\ntwo\nthree\nfour\n" and await project.listed() == []


async def test_edits_of_the_same_text_are_one_change(project):
    await project.edit("two", "2 and 2")
    await project.edit("and 2\nthree", "or 3")
    assert await project.listed() == [("edit", "two\nthree", "2 or 3")]
    await project.edit("2 or 3", "two\nthree")
    assert await project.listed() == []


@pytest.mark.skipif(not system.HAS_FILE_MODES, reason="needs file modes")
async def test_a_redo_changes_no_mode_through_a_link(project):
    (private := project.folder / "private").touch(0o600)
    await project.writer.set_mode(str(project.file), 0o755, project.author)
    await project.review.undo()
    project.file.unlink()
    project.file.symlink_to(private)
    assert await project.review.redo() == (set(), {str(project.file)})
    assert private.stat().st_mode & 0o777 == 0o600


async def test_a_kept_file_does_not_swallow_later_edits(project):
    await project.create("b.txt", "x\ny\nz\n")
    await project.review.keep()
    await project.edit("x\ny\nz", "X\ny\nZ", "b.txt")
    assert await project.listed() == [("edit", "x", "X"), ("edit", "z", "Z")]


@pytest.mark.parametrize(("old", "new"), [("two", "2"), ("two\n", ""), ("two\n", "two\ntwo\n"), ("three", "t\nthree")])
async def test_a_change_that_was_taken_back_is_gone(project, old, new):
    original = project.file.read_text()
    await project.edit(old, new)
    project.file.write_text(original, newline="")
    assert await project.listed() == [] and (await project.review.undo()).conflicts == []
    assert project.file.read_text() == original


async def test_repeated_text_beside_a_hunk_does_not_touch_it(project):
    await project.edit("two\n", "two\nx\ny\n")
    project.outside("x\n", "x\nx\n")
    assert (await project.review.undo()).conflicts == []
    assert project.file.read_text() == "one\ntwo\nx\nthree\nfour\n"


async def test_changes_on_both_sides_in_one_line_do_not_touch_it(project):
    await project.edit("two", "a two b")
    await project.review.keep()
    await project.edit("two", "TWO")
    project.outside("a TWO b", "c TWO d")
    assert (await project.review.undo()).conflicts == [] and "c two d" in project.file.read_text()


async def test_another_sessions_change_is_left(project):
    other = Project(project.folder, "other")
    await project.edit("one\ntwo\nthree", "1\ntwo\n3")
    await other.edit("3\nfour", "III\nIV")
    assert len((await project.review.undo()).conflicts) == 1
    assert project.file.read_text() == "one\ntwo\nIII\nIV\n"


async def test_creates_moves_and_deletes_are_undone_in_order(project):
    project.file.chmod(0o751)
    (project.root / "link").symlink_to("nowhere")
    (project.root / "b.txt").write_text("b")
    before = project.tree()
    await project.edit("two", "2")
    await project.move("a.txt", "deep/er/c.txt")
    await project.edit("four", "4", "deep/er/c.txt")
    await project.move("b.txt", "a.txt")
    await project.create("b.txt", "new b")
    await project.create("new/d.txt", "")
    for name in ("deep/er/c.txt", "link"):
        await project.writer.delete(str(project.root / name), project.author)
    assert sorted(kind for kind, _, _ in await project.listed()) == ["create"] * 2 + ["delete"] * 2 + ["move"] * 2
    assert (await project.review.undo()).conflicts == []
    assert project.tree() == before and await project.listed() == []
    assert project.file.stat().st_mode & 0o777 == 0o751 and os.readlink(project.root / "link") == "nowhere"


@pytest.mark.parametrize(("module", "name"), [(disk, "move"), (os, "unlink")])
async def test_an_undo_that_died_in_a_step_is_finished_by_the_next(project, monkeypatch, module, name):
    class Died(BaseException):
        pass

    act = getattr(module, name)

    def then_die(*paths):
        act(*paths)
        raise Died

    (binary := project.root / "c.bin").write_bytes(b"\0mine")
    before, journal = project.tree(), project.writer.journal
    await project.move("a.txt", "b.txt")
    old = content.read(str(binary))
    binary.write_bytes(b"\0new")
    step = records.FileStep(journal.next_id(), "replace", str(binary), result=content.read(str(binary)).digest)
    journal.put(
        replace(journal.at(str(binary)), steps=(journal.with_content(step, old),), authors={step.id: project.author})
    )
    with monkeypatch.context() as patch, pytest.raises(Died):
        patch.setattr(module, name, then_die)
        await project.review.undo()
    later = Project(project.folder)
    assert (await later.review.undo()).conflicts == [] and await later.listed() == [] and later.tree() == before


async def test_a_move_that_never_happened_or_was_taken_back_by_hand_is_no_conflict(project):
    before = project.tree()
    await project.edit("two", "2")
    await project.move("a.txt", "b.txt")
    (project.root / "b.txt").rename(project.file)
    assert (await project.review.undo()).conflicts == [] and await project.listed() == [] and project.tree() == before


async def test_undo_replaces_no_file_of_the_users(project):
    await project.move("a.txt", "b.txt")
    await project.writer.delete(str(project.root / "b.txt"), project.author)
    (project.root / "b.txt").write_text("mine")
    assert len((await project.review.undo()).conflicts) == 2
    assert project.tree() == {"b.txt": "mine"}


@pytest.mark.parametrize(("now", "left", "conflicts"), [("x\ny\nmine\n", "mine\n", 0), ("x\nmine\ny\n", None, 1)])
async def test_a_created_file_with_the_users_text_stays(project, now, left, conflicts):
    await project.create("b.txt", "x\ny\n")
    (project.root / "b.txt").write_text(now, newline="")
    assert len((await project.review.undo()).conflicts) == conflicts == len(await project.listed())
    assert (project.root / "b.txt").read_text() == (left or now)


async def test_rewind_takes_back_later_prompts_only_kept_or_not(project):
    project.author = records.Author("first")
    await project.create("b.txt", "x\ny\nz\n")
    project.author = records.Author("second")
    await project.edit("y", "Y", "b.txt")
    await project.review.keep()
    (project.root / "b.txt").write_text("mine\nY\nz\n", newline="")
    assert (await project.review.rewind({"second"})).conflicts == []
    assert (project.root / "b.txt").read_text() == "mine\ny\nz\n"


async def test_the_journal_outlives_the_process_and_meets_todays_text(project):
    await project.edit("one", "v0")
    await project.edit("v0", "v1")
    await project.edit("four", "4")
    await project.create("b.txt", "b")
    project.outside("three", "mine\nthree")
    later = Project(project.folder)
    assert await later.listed() == [("edit", "one", "v1"), ("edit", "four", "4"), ("create", "", "b")]
    assert (await later.review.undo()).conflicts == []
    assert later.tree() == {"a.txt": "one\ntwo\nmine\nthree\nfour\n"} and await Project(project.folder).listed() == []


async def test_a_change_that_cannot_be_recorded_is_not_made(project):
    (project.folder / "s").write_text("in the way of the folder")
    with pytest.raises(RunError, match="journal"):
        await project.edit("two", "2")
    assert "two" in project.file.read_text()


async def test_a_damaged_record_costs_only_itself_and_a_newer_one_is_refused(project):
    await project.edit("two", "2")
    await project.create("b.txt", "b")
    first, second = sorted((project.folder / "s" / "journal").iterdir())
    first.write_text("{")
    later, reports = Project(project.folder), []
    later.writer.journal.damaged.connect(reports.append)
    assert await later.listed() == [("create", "", "b")] and str(first) in reports[0]
    second.write_text(json.dumps({"format": 4}))
    with pytest.raises(RunError, match="format 4"):
        await Project(project.folder).listed()


def test_hunks_can_lie_deeper_than_python_recurses(tmp_path):
    text, pieces = "v0", ()
    for number in range(1, 1200):
        pieces, text = hunks.recorded(pieces, text, [Splice(0, len(text), f"v{number}")], number), f"v{number}"
    Storage(str(tmp_path)).save(records.FileRecord(1, "a.txt", text=text, pieces=pieces))
    (loaded,) = Storage(str(tmp_path)).records()
    assert hunks.undone(loaded.pieces, text, range(1200)) == ((), [Splice(0, 5, "v0")], set())
