import json
import os
import re

import pytest

from support.tools import not_as_root


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"a\nb\n", "1|a\n2|b"),
        (b"a\r\nb", "1|a\n2|b"),
        (b"\xef\xbb\xbfa\n\n", "1|a\n2|"),
        ("a\fb\u2028c\n", "1|a\fb\u2028c"),
        (b"", "[The file is empty.]"),
    ],
)
async def test_lines_are_numbered(bench, data, shown):
    bench.put("a", data)
    assert await bench.ok("read_file", path="a") == shown


async def test_offset_and_limit(bench):
    bench.put("a", "a\nb\nc\nd\n")
    assert await bench.ok("read_file", path="a", offset=2, limit=2) == "2|b\n3|c\n[Lines 2-3 of 4. More from offset=4.]"
    assert await bench.ok("read_file", path="a", offset=4, limit=10**30) == "4|d"
    assert (await bench.ok("read_file", path="a", offset=0)).startswith("1|a")
    assert "only 4 lines" in await bench.refused("read_file", path="a", offset=5)


@pytest.mark.parametrize(("width", "count"), [(1, 30_000), (70, 1500), (7000, 12)])
async def test_pages_hold_every_line_once(bench, width, count):
    lines = [f"{number}{'é' * width}" for number in range(count)]
    bench.put("a", "\n".join(lines))
    seen, offset = [], 1
    while offset:
        page = await bench.ok("read_file", path="a", offset=offset)
        seen += re.findall(r"(?m)^(?:\d+\|)?(\d.*)$", page)
        offset = (more := re.search(r"offset=(\d+)", page)) and int(more[1])
    assert seen == lines


async def test_a_page_with_long_line_numbers_is_not_truncated(bench):
    bench.put("a", "\n" * 1_010_000)
    assert "read_tool_result" not in await bench.ok("read_file", path="a", offset=1_000_000, limit=10_000)


async def test_an_endless_line_is_cut(bench):
    bench.put("a", "x" * 5_000_000 + "\nnext\n")
    page = await bench.ok("read_file", path="a")
    assert len(page) < 1200
    assert "cut" in page
    assert await bench.ok("read_file", path="a", offset=2) == "2|next"


def huge(path):
    with path.open("wb") as file:
        file.truncate(3 * 10**9)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (huge, "3,000 MB"),
        (lambda path: path.write_bytes(b"\x89PNG\0\0"), "binary"),
        (lambda path: path.write_text("hi", "utf-16"), "utf-16"),
        (os.mkdir, "folder"),
        (lambda path: os.mkfifo(path), "pipe"),
        (lambda path: path.symlink_to("/dev/zero"), "device"),
        (lambda path: path.symlink_to(path), "symbolic links"),
    ],
    ids=["huge", "binary", "utf-16", "folder", "fifo", "device", "loop"],
)
async def test_what_is_not_a_text_file_is_named_and_left(bench, make, said):
    make(path := bench.root / "a")
    before = path.lstat()
    assert said in await bench.refused("read_file", path="a")
    assert said in await bench.refused("write_file", path="a", content="x")
    assert said in await bench.refused("edit_file", path="a", old_text="x", new_text="y")
    assert (path.lstat().st_ino, path.lstat().st_size) == (before.st_ino, before.st_size)


@not_as_root
async def test_an_unreadable_file(bench):
    bench.put("a", "x").chmod(0)
    assert "Permission denied" in await bench.refused("read_file", path="a")


async def test_undecoded_bytes_name_the_remedy(bench):
    bench.put("a", b"caf\xe9\n")
    page = await bench.ok("read_file", path="a")
    assert page.startswith("1|caf\ufffd\n")
    assert "`encoding`" in page
    assert await bench.ok("read_file", path="a", encoding="Windows-1252") == "1|café"


async def test_a_read_says_when_it_reuses_an_encoding(bench):
    bench.put("a", b"caf\xe9\n")
    await bench.ok("read_file", path="a", encoding="cp1252")
    bench.put("a", "café\n")
    assert "Read as cp1252" in await bench.ok("read_file", path="a")
    assert await bench.ok("read_file", path="a", encoding="utf8") == "1|café"


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "a\0b"])
async def test_what_is_not_an_encoding(bench, name):
    bench.put("a", "x")
    assert "not a text encoding" in await bench.refused("read_file", path="a", encoding=name)


@pytest.mark.parametrize(
    ("real", "asked"),
    [
        ("shot 9.41\u202fAM.txt", "shot 9.41 AM.txt"),
        ("a\u200b.py", "a.py"),
        ("\u0430.py", "a.py"),
        ("my\u00a0docs/notes.md", "my docs/notes.md"),
        ("notes.md ", "notes.md"),
    ],
)
async def test_a_look_alike_name_is_spelled_out_and_the_exact_one_wins(bench, real, asked):
    bench.put(real, "near")
    assert json.dumps(real) in await bench.refused("read_file", path=asked)
    bench.put(asked, "exact")
    assert await bench.ok("read_file", path=asked) == "1|exact"
    assert await bench.ok("read_file", path=real) == "1|near"


async def test_a_missing_file(bench):
    bench.put("src/parser.py")
    assert "Did you mean src/parser.py?" in await bench.refused("read_file", path="src/praser.py")
    assert "Use glob" in await bench.refused("read_file", path="src/other.txt")
    assert "does not exist" in await bench.refused("read_file", path="src/parser.py/x")


@pytest.mark.parametrize("path", ["", "a\0b", "x" * 5000, "\ud800"], ids=["empty", "nul", "long", "surrogate"])
async def test_an_unusable_path(bench, path):
    assert "not a usable path" in await bench.refused("read_file", path=path)


async def test_every_tenth_line_has_its_number_unless_there_are_few_or_the_text_looks_numbered(bench):
    lines = [f"    value_{number} = compute(value_{number - 1})" for number in range(1, 301)]
    bench.put("a", text := "\n".join(lines))
    page = await bench.ok("read_file", path="a", offset=3)
    assert re.findall(r"(?m)^(\d+)\|    value_\1 ", page) == ["3", *map(str, range(10, 301, 10))]
    assert page.count("|") == 31 and len(page) < 1.02 * len(text)
    assert (await bench.ok("read_file", path="a", offset=41, limit=20)).count("|") == 20
    bench.put("b", "7|x\n" + text)
    assert (await bench.ok("read_file", path="b")).startswith("1|7|x\n2|    value_1 ")


async def test_text_that_is_still_in_the_request_is_not_sent_again_unless_the_model_insists(bench):
    file = bench.put("a", "a line of some length\n" * 200)
    whole = await bench.ok("read_file", path="a")
    said = await bench.ok("read_file", path="a", offset=11, limit=100)
    assert said == "[Lines 11-110 of 200 are unchanged since they were shown above. More from offset=111.]"
    assert "unchanged" in await bench.ok("read_file", path="a")
    assert await bench.ok("read_file", path="a") == whole
    file.write_text("another line, as long\n" * 200)
    assert "another line" in await bench.ok("read_file", path="a")
