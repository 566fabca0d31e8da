"""These tests cover the grep and glob tools, with and without ripgrep."""

import json
import os
import shutil
import sys

import pytest

from harness.workspace.search import search
from harness.workspace.search.globs import Glob
from support.tools import call, linux_only, not_as_root


@pytest.fixture(autouse=True, params=["ripgrep", "built in"])
def engine(request, monkeypatch, tmp_path):
    if request.param == "built in":
        monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    return request.param


def put_all(bench, *names):
    for name in names:
        bench.put(name, "needle\n")


async def found(bench, folder="."):
    """Returns the files that grep finds in `folder`, after asserting that glob finds the same files."""
    grep, glob = await bench.batch(call("grep", pattern="needle", path=folder), call("glob", pattern=f"{folder}/**"))
    names = sorted(grep.text.splitlines()[::2])
    assert names == sorted(name for name in glob.text.splitlines() if not name.endswith("ignore"))
    return names


async def test_matches_are_grouped_by_file(bench):
    bench.put("b.py", "x = 1\ny = 2\nx:= 3")
    bench.put("a/c.txt", b"\xef\xbb\xbfx = 4\r\n")
    assert await bench.ok("grep", pattern=r"^x.*\d$") == "a/c.txt\n1|x = 4\nb.py\n1|x = 1\n3|x:= 3"
    assert await bench.ok("grep", pattern="absent") == "No matches."


async def test_patterns(bench):
    bench.put("a", "--flag\nÉcole 42\n")
    patterns = {"--flag": "1", "(?i)école": "2", r"[[:space:]][[:digit:]]+$": "2", r"\bflag|nothing": "1"}
    results = await bench.batch(*(call("grep", pattern=pattern) for pattern in patterns))
    assert [result.text.split("|")[0] for result in results] == [f"a\n{line}" for line in patterns.values()]


async def test_path_and_glob_narrow_a_grep(bench):
    put_all(bench, "a.py", "é.md", "src/b.py", "src/c.ts")
    cases = [
        ({"path": "src"}, ["src/b.py", "src/c.ts"]),
        ({"path": "src/c.ts"}, ["src/c.ts"]),
        ({"glob": "*.py"}, ["a.py", "src/b.py"]),
        ({"glob": "src/*.{py,md}"}, ["src/b.py"]),
        ({"glob": "?.md"}, ["é.md"]),
    ]
    results = await bench.batch(*(call("grep", pattern="needle", **arguments) for arguments, _ in cases))
    assert [result.text.splitlines()[::2] for result in results] == [names for _, names in cases]


async def test_glob_lists_the_shallowest_first(bench):
    put_all(bench, "z.py", "a/b/c.py", "a/d.py", "a/[id]/e.ts")
    cases = {
        "*.py": "z.py\na/d.py\na/b/c.py",
        "./*.py": "z.py",
        "a/b/": "a/b/c.py",
        "a/[id]/e.ts": "a/[id]/e.ts",
        f"{bench.root}/a/*.py": "a/d.py",
        "missing/*": "No files match.",
        "a": "No files match. That is a folder: a/** lists its files.",
    }
    results = await bench.batch(*(call("glob", pattern=pattern) for pattern in cases))
    assert [result.text for result in results] == list(cases.values())


@pytest.mark.parametrize("in_repository", [True, False])
async def test_ignored_files_are_skipped_and_hidden_ones_are_not(bench, in_repository):
    bench.put(".gitignore", "*.log\r\n!keep.log\n/build/\n[\n\\\n")
    bench.put("src/.gitignore", "local\n")
    bench.put(".ignore", "vendor\n")
    put_all(bench, ".env", "keep.log", "local", "src/build/a", "a.log", "build/a", "src/b.log", "src/local", "vendor/a")
    if in_repository:
        put_all(bench, ".git/config", "private")
        bench.put(".git/info/exclude", "private\n")
    assert await found(bench) == [".env", "keep.log", "local", "src/build/a"]
    assert await found(bench, "src") == ["src/build/a"]
    assert await bench.ok("glob", pattern="*.log") == "keep.log"


async def test_an_ignore_file_that_lists_what_to_keep(bench):
    bench.put(".gitignore", "*\n!*/\n!*.py\n")
    put_all(bench, "a.py", "a.txt", "src/b.py", "src/b.txt")
    assert await found(bench) == ["a.py", "src/b.py"]
    assert await found(bench, "src") == ["src/b.py"]


async def test_a_file_can_be_taken_back_from_a_folder_whose_content_is_ignored(bench):
    bench.put(".gitignore", "a/**\n!a/keep\nb/\n!b/keep\nc/*\n!c/keep/\n")
    put_all(bench, "a/keep", "a/other", "b/keep", "c/keep/x", "c/other/x", "d/b")
    assert await found(bench) == ["a/keep", "c/keep/x", "d/b"]


async def test_an_ignored_folder_is_searched_when_it_is_named(bench):
    bench.put(".gitignore", "node_modules/\n*.map\n")
    put_all(bench, "node_modules/x/a.js", "node_modules/x/a.map")
    assert await found(bench, "node_modules/x") == ["node_modules/x/a.js"]


async def test_ignore_files_above_a_repository_do_not_count(bench):
    bench.put("../.gitignore", "*\n")
    put_all(bench, ".git/HEAD", "a")
    assert await found(bench) == ["a"]


async def test_links_and_pipes_are_passed_over(bench):
    put_all(bench, "a")
    (bench.root / "loop").symlink_to(".")
    os.mkfifo(bench.root / "pipe")
    assert await found(bench) == ["a"]
    assert "pipe" in await bench.refused("grep", pattern="x", path="pipe")


@not_as_root
async def test_what_cannot_be_read_is_passed_over(bench):
    put_all(bench, "a")
    bench.put(".gitignore", "a").chmod(0)
    assert await found(bench) == ["a"]
    assert "Permission denied" in await bench.refused("grep", pattern="a", path=".gitignore")


async def test_a_binary_file_is_skipped_but_not_silently_when_named(bench):
    bench.put("a", b"needle\0\n")
    bench.put("b", b"\xff needle\n")
    assert await bench.ok("grep", pattern="needle") == "b\n1|\ufffd needle"
    assert "binary" in await bench.refused("grep", pattern="needle", path="a")


@linux_only
async def test_odd_names_are_listed_so_that_they_can_be_used(bench):
    plain, quoted = ["-rf", "a b:1:c", "é*"], ["new\nline", "end ", os.fsdecode(b"\xff.txt")]
    put_all(bench, *plain, *quoted)
    assert await found(bench) == sorted([*plain, *map(json.dumps, quoted)])
    for name in plain + quoted:
        assert await bench.ok("read_file", path=name) == "1|needle"


async def test_bad_input_says_what_is_wrong(bench):
    put_all(bench, "src/a")
    assert "regex parse error" in await bench.refused("grep", pattern="f(")
    assert "NUL" in await bench.refused("grep", pattern="a\0b")
    assert "Did you mean src?" in await bench.refused("grep", pattern="a", path="srcs")
    assert "alternatives" in await bench.refused("glob", pattern="{a,b}" * 20)
    assert await bench.ok("glob", pattern="[") == "No files match."


async def test_an_endless_line_is_one_short_match(bench):
    bench.put("a", "needle " * 400_000 + "\nneedle\n")
    assert await bench.ok("grep", pattern="needle") == f"a\n1|{('needle ' * 50)[:300]}...\n2|needle"


async def test_limits(bench, monkeypatch):
    put_all(bench, *map(str, range(310)))
    grep, glob = await bench.batch(call("grep", pattern="needle"), call("glob", pattern="*"))
    assert (grep.text.count("|needle"), glob.text.count("\n")) == (200, 300)
    assert "first 200 of 310" in grep.text
    assert "300 shallowest of 310" in glob.text
    bench.put("many", "needle\n" * 30_000)
    assert "at least 20,000" in await bench.ok("grep", pattern="needle")


async def test_a_search_that_runs_away_is_stopped(bench, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    bench.put("a", "a" * 100)
    assert "took over" in await bench.refused("grep", pattern="(a+)+b")


async def test_a_search_that_crashes_is_not_an_empty_answer(bench, monkeypatch):
    monkeypatch.setattr(search, "_argv", lambda *_: [sys.executable, "-c", "import not_installed"])
    assert "not_installed" in await bench.refused("glob", pattern="*")
    assert "not_installed" in await bench.refused("grep", pattern="x")


async def test_a_program_in_the_workspace_is_not_taken_for_ripgrep(bench, monkeypatch):
    bench.put("rg", "#!/bin/sh\nexit 0\n").chmod(0o755)
    monkeypatch.chdir(bench.root)
    monkeypatch.setenv("PATH", ".", prepend=os.pathsep)
    assert await bench.ok("glob", pattern="*") == "rg"


async def test_context_lines_and_lists_of_files(bench):
    bench.put("a", "1\nhit\n3\n4\n5\n6\nHIT(\n"), bench.put("b.py", "hit\nhit\n")
    assert await bench.ok("grep", pattern="(?i)hit", path="a", context=1) == "a\n1|1\n2|hit\n3|3\n--\n6|6\n7|HIT("
    assert await bench.ok("grep", pattern="hit(", literal=True, ignore_case=True, before=1) == "a\n6|6\n7|HIT("
    assert await bench.ok("grep", pattern="hit", files_only=True) == "a\nb.py"
    assert await bench.ok("grep", pattern="hit", output_mode="count", type="py") == "b.py: 2"


@pytest.mark.parametrize("pattern", ["one\ntwo", r"one\ntwo$", r"(?s)ne.*tw", r"one[\s\S]*?two"])
async def test_a_pattern_can_span_lines(bench, pattern):
    bench.put("a", "zero\r\none\r\ntwo\r\nthree\r\n")
    assert await bench.ok("grep", pattern=pattern) == "a\n2|one\n3|two"


async def test_a_match_is_shown_wherever_it_is_in_its_line(bench):
    bench.put("a", "first\n" + "é" * 700_000 + " port=4711 " + "x" * 1000)
    text = await bench.ok("grep", pattern="port")
    assert text.startswith("a\n2|...é") and "port=4711" in text and len(text) < 400


async def test_glob_finds_an_ignored_file_by_its_name_and_takes_a_folder(bench):
    put_all(bench, "build/out.js", "src/deep/a.js")
    bench.put(".gitignore", "build\n")
    assert await bench.ok("glob", pattern="build/out.js") == "build/out.js"
    assert await bench.ok("glob", pattern="*.js", path="src") == "src/deep/a.js"
    assert "ignored file is found only by its whole path" in await bench.ok("glob", pattern="**/out.js")


@pytest.mark.parametrize("pattern", ["(?<=x)=", r"(x)\1", r"x\ny"])
async def test_a_pattern_that_ripgrep_refuses_gets_no_advice_about_flags(bench, pattern):
    bench.put("a", "xx=")
    (result,) = await bench.batch(call("grep", pattern=pattern))
    assert result.text and "--" not in result.text and "Consider" not in result.text


async def test_past_its_limit_glob_still_has_the_shallowest(bench):
    put_all(bench, *(f"{d}/deep/{n}" for d in "az" for n in range(30)), "m", "a/near", "z/near")
    found = await bench.workspace.search.files(str(bench.root), Glob("*"), limit=10, shallowest=3)
    assert [bench.workspace.files.label(each) for each in found[:3]] == ["m", "a/near", "z/near"]
