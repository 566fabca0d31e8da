"""These tests check what an edit or an overwrite does to the bytes of a file."""

import re

import pytest

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nB", b"a\r\nx\r\nB\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nB\nC\nD", b"A\r\nB\nC\r\nD\n"),
        (b"a\r\nb\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
        (b"a\nb\n", "a\r\nb", "a\r\nx\r\nb", b"a\nx\nb\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\rb\x0cc\n", "b", "B", b"a\rB\x0cc\n"),
        (BOM + b"a\n", "a\n", "b\n", BOM + b"b\n"),
        (b"\xff\xc3 a\n", "a", "e", b"\xff\xc3 e\n"),
        (b"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2\n"),
        (b'say("hi")  \nnext \n', "say(“hi”)\n", "say(“bye”)\n", b'say("bye")  \nnext \n'),
    ],
)
async def test_an_edit_changes_only_what_it_names(bench, before, old, new, after):
    file = bench.put("a", before)
    await bench.edit("a", old, new)
    assert file.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (BOM + b"a\r\nb\r\n", "x\ny\nz\n", BOM + b"x\r\ny\r\nz\r\n"),
        (BOM + b"a\n", "\ufeffb\n", BOM + b"b\n"),
        (b"a\n", "b\r\n", b"b\n"),
        (b"a\r\nb\nc\r\n", "b\nc\n", b"b\nc\r\n"),
        (b"a\r\n", "", b""),
        (b"# caf\xe9\nx = 1\n", "# caf\ufffd\nx = 2\n", b"# caf\xe9\nx = 2\n"),
        (b"# caf\xe9\r\n", "# cafe\n", b"# cafe\r\n"),
    ],
)
async def test_an_overwrite_keeps_the_style_of_the_file(bench, before, content, after):
    file = bench.put("a", before)
    await bench.ok("read_file", path="a")
    await bench.ok("write_file", path="a", content=content)
    assert file.read_bytes() == after


async def test_undecoded_bytes_are_never_written_as_their_placeholder(bench):
    file = bench.put("a", data := b"caf\xe9\none\ntwo\n")
    await bench.ok("read_file", path="a")
    old, new = "caf\ufffd\none\ntwo\n", "one\ntwo\ncaf\ufffd\n"
    assert "`encoding`" in await bench.refused("edit_file", path="a", old_text=old, new_text=new)
    assert "`encoding`" in await bench.refused("write_file", path="a", content=new)
    assert file.read_bytes() == data


@pytest.mark.parametrize(
    ("encoding", "stored", "mark"),
    [
        ("cp1252", "cp1252", ""),
        ("utf-16", "utf-16", ""),
        ("utf-16-le", "utf-16-le", "\ufeff"),
        ("utf-16-be", "utf-16-be", "\ufeff"),
        ("utf-16-le", "utf-16-le", ""),
        ("utf-8-sig", "utf-8", ""),
    ],
)
async def test_later_changes_reuse_the_encoding(bench, encoding, stored, mark):
    file = bench.put("a", f"{mark}café\r\n".encode(stored))
    assert await bench.ok("read_file", path="a", encoding=encoding) == "1|café"
    await bench.ok("edit_file", path="a", old_text="café", new_text="thé\n€")
    assert file.read_bytes() == f"{mark}thé\r\n€\r\n".encode(stored)
    await bench.ok("move_file", path="a", to="b")
    await bench.ok("write_file", path="b", content="à\n")
    assert (bench.root / "b").read_bytes() == f"{mark}à\r\n".encode(stored)


async def test_a_character_that_the_encoding_lacks_is_refused(bench):
    file = bench.put("a", b"caf\xe9")
    await bench.ok("read_file", path="a", encoding="cp1252")
    assert "cp1252, which has no" in await bench.refused("edit_file", path="a", old_text="caf", new_text="→")
    assert file.read_bytes() == b"caf\xe9"


async def test_an_encoding_that_would_change_other_bytes_is_refused(bench):
    file = bench.put("a", data := "\ufeffab".encode("utf-16-be"))
    await bench.ok("read_file", path="a", encoding="utf-16")
    assert "utf-16-be" in await bench.refused("edit_file", path="a", old_text="a", new_text="x")
    assert file.read_bytes() == data


async def test_two_matches_need_replace_all(bench):
    file = bench.put("a", "x\ny\nx\n")
    await bench.ok("read_file", path="a")
    assert "lines 1, 3" in await bench.refused("edit_file", path="a", old_text="x", new_text="z")
    await bench.ok("edit_file", path="a", old_text="x", new_text="z", replace_all=True)
    assert file.read_text() == "z\ny\nz\n"


async def test_a_change_is_displayed_as_a_diff(bench):
    file = bench.put("a", "x\ny\n")
    await bench.edit("a", "y", "z")
    diff = "@@ -1,2 +1,2 @@\n x\n-y\n+z"
    assert bench.results()[-1].display == {"kind": "diff", "path": str(file.resolve()), "diff": diff}


async def test_any_part_of_a_long_line_can_be_reached(bench):
    line = "".join(f"{n:07} " for n in range(3000))
    bench.put("a", f"first\r\n{line}\r\n")
    page, seen = (await bench.ok("read_file", path="a")).split("\n")[1], ""
    while found := re.fullmatch(r"2\|(?:\[\.{3}\])?(.*)\[\.{3} cut: .* offset=2, column=(\d+)\]", page):
        seen, page = seen + found[1], await bench.ok("read_file", path="a", offset=2, column=int(found[2]))
    assert seen + page.removeprefix("2|[...]") == line


async def test_text_in_another_normalisation_is_found_and_keeps_its_form(bench):
    file = bench.put("a", "cafe\u0301 \u00fc = 1\n")
    await bench.edit("a", "caf\u00e9 u\u0308 = 1", "caf\u00e9 u\u0308 = 2")
    assert file.read_text("utf-8") == "cafe\u0301 \u00fc = 2\n"


async def test_utf8_is_never_mixed_into_a_legacy_encoding(bench):
    file = bench.put("a", "name = 表示\nb = 1\n".encode("cp932"))
    await bench.ok("read_file", path="a")
    assert "is not UTF-8" in await bench.refused("edit_file", path="a", old_text="b = 1", new_text="b = 二")
    await bench.ok("read_file", path="a", encoding="cp932")
    await bench.ok("edit_file", path="a", old_text="b = 1", new_text="b = 二")
    assert file.read_text("cp932") == "name = 表示\nb = 二\n"
