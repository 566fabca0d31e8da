"""These tests show that in a file that the model has not read, the model can edit only the text that it was shown."""

import pytest

from harness import Workspace
from harness.context import ContextBudget, view
from support.tools import Bench

TEXT = "limit = 3\r\n\r\nother = 3\r\n\r\nUNSEEN\r\n"


def editing(old, new, **more):
    return {"path": "a", "old_text": old, "new_text": new, **more}


@pytest.mark.parametrize("look", [("grep", {"pattern": "limit"}), ("shell", {"command": "sed -n 1p a"})])
async def test_a_line_that_was_shown_can_be_edited_again_and_again(bench, look):
    file = bench.put("a", TEXT)
    await bench.ok(look[0], **look[1])
    await bench.ok("edit_file", **editing("t = 3", "t = 4"))
    await bench.ok("edit_file", **editing("limit = 4", "limit = 5\nmore = 1"))
    assert "UNSEEN" not in await bench.refused("edit_file", **editing("UNSEE!", "x"))
    await bench.refused("write_file", path="a", content="x")
    assert file.read_bytes().decode() == TEXT.replace("limit = 3", "limit = 5\r\nmore = 1")


@pytest.mark.parametrize(
    ("change", "quoted"),
    [
        (editing("UNSEEN", "x"), "5|UNSEEN"),
        (editing("UNSEEN", "UNSEEN\nx"), "5|UNSEEN"),
        (editing("= 3", "= 4", replace_all=True), "3|other = 3"),
        (editing("limit = 3\n\nother = 3", "x"), "3|other = 3"),
    ],
)
async def test_an_edit_of_other_lines_is_refused_with_those_lines(bench, change, quoted):
    file = bench.put("a", TEXT)
    await bench.ok("grep", pattern="limit")
    assert quoted in await bench.refused("edit_file", **change) and file.read_bytes().decode() == TEXT
    await bench.ok("edit_file", **change)


async def test_of_a_long_line_the_part_that_was_shown_is_enough(bench):
    file = bench.put("a", "first " + "x " * 5000 + "port: 4711 " + "y " * 5000)
    assert "port: 4711" in await bench.ok("grep", pattern="port")
    await bench.ok("edit_file", **editing("4711", "80"))
    await bench.refused("edit_file", **editing("first", "last"))
    assert "port: 80 " in file.read_text()


async def test_a_concealed_file_gives_no_sign_of_what_it_holds(tmp_path):
    bench = Bench(tmp_path, Workspace(tmp_path, conceals=lambda path: True))
    bench.put("a", "key = 1\n")
    await bench.ok("shell", command="echo key = 1; echo key = 2")
    assert len({await bench.refused("edit_file", **editing(f"key = {n}", "x")) for n in (1, 2)}) == 1


async def test_after_a_compaction_the_refusal_says_why(bench):
    bench.put("a", TEXT + "filler\n" * 100)
    bench.extensions.append(ContextBudget())
    await bench.ok("read_file", path="a")
    bench.transcript.messages.append(view.CompactionPlan(10, 0).to_message())
    assert "removed from your context" in await bench.refused("write_file", path="a", content="x")
