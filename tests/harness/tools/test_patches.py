import pytest

from harness.kernel import ToolError
from harness.workspace.changes.review import Review
from support.git import tree
from support.tools import call


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


async def updated(bench, before, *lines):
    file = bench.put("a", before)
    await bench.ok("read_file", path="a")
    await bench.ok("apply_patch", input=patch("*** Update File: a", *lines))
    return file.read_bytes().decode()


@pytest.mark.parametrize(
    ("before", "lines", "after"),
    [
        ("a\r\nb\r\n", ["@@", " a", "-b", "+c", "+d"], "a\r\nc\r\nd\r\n"),
        ("\ufeffa\nb", ["-a", "+c"], "\ufeffc\nb"),
        ("def f():\n  x\ndef g():\n  x\n", ["@@ def g():", "-  x", "+  y"], "def f():\n  x\ndef g():\n  y\n"),
        ("def g(a):\n  x\n", ["@@ def g", " def g(a):", "+  y"], "def g(a):\n  y\n  x\n"),
        ("x\na\nx\n", ["@@", "-x", "+y", "*** End of File"], "x\na\ny\n"),
        ("a  \n\nb \u2013 c\n", ["@@ -1,3 +1,3 @@", " a", "", " b - c", "+d", ""], "a  \n\nb \u2013 c\nd\n"),
        ("a\nb\n", ["@@", "+c"], "a\nb\nc\n"),
        ("a\nb\n", ["@@ a", "+c"], "a\nc\nb\n"),
        ("a\nx\nb\nx\n", ["@@", "-a", "+1", "@@", " b", "-x", "+2"], "1\nx\nb\n2\n"),
        ("", ["+a"], "a\n"),
    ],
)
async def test_an_update_changes_only_its_lines(bench, before, lines, after):
    assert await updated(bench, before, *lines) == after


ALL = "*** Add File: new/n", "+n", "*** Delete File: b", "*** Update File: a", "*** Move to: c", "-a", "+A"


async def test_adding_deleting_and_moving_are_changes_that_can_be_undone(bench):
    bench.put("a", "a\n"), bench.put("b", "b\n")
    before = tree(bench.root)
    await bench.ok("read_file", path="a")
    await bench.ok("shell", command=f"cd {bench.root} && apply_patch <<'EOF'\n{patch(*ALL)}\nEOF\n")
    assert tree(bench.root) == {"new/n": (b"n\n", False), "c": (b"A\n", False)}
    await bench.ok("edit_file", path="c", old_text="A", new_text="B")
    undone = await Review(bench.workspace.writer(bench.transcript.session_id)).undo()
    assert undone.conflicts == [] and tree(bench.root) == before


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (patch(*ALL, "*** Update File: d", "-x", "+y"), "matches at lines 1, 2"),
        (patch(*ALL, "*** Update File: d", "-z", "+y"), "A chunk was not found"),
        (patch(*ALL, "*** Update File: unread", "-u", "+y"), "not seen these lines of unread"),
        (patch(*ALL, "*** Add File: unread", "+y"), "you have not read it"),
        (patch(*ALL, "*** Delete File: a"), "names a twice"),
        (patch(*ALL, "oops"), "cannot have the line 'oops'"),
        (patch(*ALL).removesuffix("*** End Patch"), "lacks its first or its last line"),
        ("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n", "*** Update File: PATH"),
    ],
)
async def test_a_patch_with_a_bad_part_changes_nothing(bench, text, said):
    bench.put("a", "a\n"), bench.put("b", "b\n"), bench.put("d", "x\nx\n"), bench.put("unread", "u\n")
    before = tree(bench.root)
    await bench.batch(call("read_file", path="a"), call("read_file", path="d"))
    assert said in await bench.refused("apply_patch", patch=text) and tree(bench.root) == before


async def test_a_failure_after_the_first_writes_takes_them_back(bench, monkeypatch):
    bench.put("a", "a\n"), bench.put("b", "b\n")
    before, writer = tree(bench.root), bench.workspace.writer(bench.transcript.session_id)

    async def refuse(*arguments):
        raise ToolError("the disk is full.")

    monkeypatch.setattr(writer, "move", refuse)
    await bench.ok("read_file", path="a")
    assert (await bench.refused("apply_patch", input=patch(*ALL))).startswith("Nothing changed.")
    assert tree(bench.root) == before and await Review(writer).changes() == []


async def test_the_forms_that_a_shell_call_takes(bench):
    adding = patch("*** Add File: n", "+it's $HOME")
    await bench.ok("shell", command=["apply_patch", adding], workdir="sub")
    assert (bench.root / "sub/n").read_text() == "it's $HOME\n"
    assert "Nothing ran" in await bench.refused("shell", command=f"mkdir x && apply_patch <<E\n{adding}\nE")
    assert await bench.ok("shell", command=f"apply_patch <<E\n{adding}\nE\nmake") == (
        "Created n.\n[What came after the patch has NOT run. Run it now: make]"
    )
