import os
import re
from dataclasses import replace

import pytest

from harness.kernel import Extension, ToolMessage
from support.tools import Bench, call

TEXT = "one\ntwo\nthree\nfour\n"
READ = call("read_file", path="a")
WRITE = call("write_file", path="a", content="new\n")
EDIT = call("edit_file", path="a", old_text="two", new_text="2")


@pytest.fixture(autouse=True)
def file(bench):
    return bench.put("a", TEXT)


async def fails(bench, *calls):
    return [result.is_error for result in await bench.batch(*calls)]


async def test_creating_needs_no_read(bench):
    assert await bench.ok("write_file", path="x/y/z", content="a\r\nb") == "Created x/y/z."
    assert (bench.root / "x/y/z").read_bytes() == b"a\r\nb"


async def test_an_empty_file_needs_no_read(bench, file):
    file.write_text("")
    assert await fails(bench, WRITE) == [False]


@pytest.mark.parametrize("change", [WRITE, EDIT], ids=["write", "edit"])
async def test_a_read_counts_from_the_next_turn(bench, file, change):
    assert await fails(bench, READ, call("write_file", path="other", content=""), change) == [False, False, True]
    assert file.read_text() == TEXT
    assert await fails(bench, change) == [False]
    assert file.read_text() != TEXT


async def test_grep_and_shell_allow_an_edit_but_no_overwrite(bench):
    await bench.batch(call("grep", pattern="."), call("shell", command="cat a"))
    assert await fails(bench, EDIT, WRITE) == [False, True]


async def test_pages_add_up(bench):
    await bench.batch(call("read_file", path="a", offset=4), call("read_file", path="a", limit=2))
    assert "not seen" in await bench.refused("write_file", **WRITE.arguments)
    await bench.ok("read_file", path="a", offset=3, limit=1)
    assert await fails(bench, WRITE) == [False]


async def test_pages_of_different_contents_do_not_add_up(bench, file):
    await bench.ok("read_file", path="a", limit=2)
    file.write_text(TEXT.replace("one", "1"))
    await bench.ok("read_file", path="a", offset=3)
    assert await fails(bench, WRITE) == [True]


async def test_part_of_a_file_allows_an_edit_and_still_no_overwrite(bench):
    await bench.ok("read_file", path="a", limit=2)
    assert await fails(bench, EDIT, WRITE) == [False, True]


@pytest.mark.parametrize("text", ["{}\nb\n", "a\n{}\nb\n", "a\n{}"])
async def test_a_cut_line_is_not_seen(bench, file, text):
    file.write_text(text.format("x" * 9000))
    assert "cut" in await bench.ok("read_file", path="a")
    assert await fails(bench, WRITE) == [True]


async def test_a_read_that_left_the_context_allows_an_edit_but_no_overwrite(bench):
    class Forgetful(Extension):
        async def before_model(self, request, run):
            return replace(request, messages=[m for m in request.messages if not isinstance(m, ToolMessage)])

    await bench.batch(READ)
    bench.extensions.append(Forgetful())
    assert await fails(bench, EDIT, WRITE) == [False, True]


async def test_a_truncated_read_does_not_count(bench, monkeypatch):
    monkeypatch.setattr(bench.workspace.outputs, "cap", lambda session_id, call_id, text: text[:5])
    await bench.batch(READ)
    assert await fails(bench, WRITE) == [True]


async def test_a_read_by_another_session_does_not_count(bench):
    await Bench(bench.root, bench.workspace).batch(READ)
    assert await fails(bench, EDIT, WRITE) == [True, True]


async def test_own_writes_and_edits_count(bench, file):
    file.unlink()
    assert await fails(bench, call("write_file", path="a", content=TEXT), EDIT, WRITE) == [False] * 3
    await bench.ok("edit_file", path="a", old_text="new", new_text="newer")
    await bench.ok("write_file", path="a", content="last\n")
    assert file.read_text() == "last\n"


async def test_touch_changes_nothing(bench, file):
    await bench.batch(READ)
    os.utime(file, (1, 1))
    assert await fails(bench, WRITE) == [False]


async def test_a_change_that_keeps_size_and_time_is_noticed(bench, file):
    await bench.batch(READ)
    before = file.stat()
    file.write_text(TEXT.upper())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed" in await bench.refused("write_file", **WRITE.arguments)


async def test_the_check_comes_after_any_wait(bench, file):
    class Approval(Extension):
        async def before_tool(self, call, context):
            file.write_text("typed meanwhile\n")

    await bench.batch(READ)
    bench.extensions.append(Approval())
    assert await fails(bench, WRITE) == [True]
    assert file.read_text() == "typed meanwhile\n"


async def test_an_edit_keeps_and_reports_an_outside_change(bench, file):
    await bench.batch(READ)
    file.write_text(TEXT + "five\n")
    assert "+five" in await bench.ok("edit_file", **EDIT.arguments)
    assert await fails(bench, WRITE) == [True]
    assert file.read_text() == "one\n2\nthree\nfour\nfive\n"


async def test_a_failed_edit_blames_an_outside_change(bench, file):
    await bench.batch(READ)
    file.write_text("other\n")
    assert "changed since you read it" in await bench.refused("edit_file", **EDIT.arguments)


async def test_any_spelling_of_the_path_counts(bench, file):
    (bench.root / "link").symlink_to("a")
    await bench.ok("read_file", path="./link")
    await bench.ok("write_file", path=str(file), content="new\n")
    assert file.read_text() == "new\n"


async def test_a_read_follows_its_file_through_moves(bench):
    await bench.batch(READ)
    await bench.ok("move_file", path="a", to="b")
    assert await fails(bench, call("move_file", path="b", to="a"), WRITE) == [False, False]


async def test_a_read_does_not_stay_behind_after_a_move(bench, file):
    await bench.batch(READ)
    await bench.ok("move_file", path="a", to="b")
    file.write_text("two, in another file\n")
    assert await fails(bench, EDIT) == [True]


async def test_a_move_is_not_a_read(bench):
    bench.put("b", "two, unread\n")
    await bench.batch(READ)
    moves = call("delete_file", path="a"), call("move_file", path="b", to="a")
    assert await fails(bench, *moves, EDIT, WRITE) == [False, False, True, True]


async def test_a_refused_overwrite_is_repeated_without_its_content_and_checked_again(bench, file):
    content = "a new line\n" * 100
    refusal = await bench.refused("write_file", path="a", content=content)
    named = re.search(r'call_tool\(name="write_again", arguments={"id": "(\w+)"}\)', refusal)[1]
    again = call("call_tool", name="write_again", arguments={"id": named})
    assert await fails(bench, again) == [True] and file.read_text() == TEXT
    await bench.batch(READ)
    assert await fails(bench, again) == [False] and file.read_text() == content
    assert "No content is kept" in await bench.refused("write_again", id="other")


@pytest.mark.parametrize(
    "change",
    [
        call("write_file", path="a", content="one\n2|two\n"),
        call("edit_file", path="a", old_text="one", new_text="4|four"),
    ],
)
async def test_a_line_is_not_written_with_its_number(bench, file, change):
    await bench.batch(READ)
    assert "leave out the line numbers" in (await bench.batch(change))[0].text and file.read_text() == TEXT
