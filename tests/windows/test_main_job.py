"""These tests do the main job on Windows, with the paths that editors and models use there."""

import os
from urllib.parse import quote

import pytest

from support.commands import changes, rewind, rows, shell
from support.daemon import errors, results
from support.editor import Editor
from support.model_server import edit, tool


def read(path):
    return tool("read_file", path=str(path))


def as_vscode_writes(file):
    return f"file:///{file.drive[0].lower()}%3A{quote(file.as_posix()[2:])}"


def test_files_a_buffer_and_a_command_are_changed_and_undone(sandbox):
    closed, opened = sandbox.write("src/a.py", "one\r\nold\r\n"), sandbox.write("b.txt", "top\r\n\r\nold\r\n")
    editor = Editor(sandbox)
    editor.open(opened), editor.type(opened, "top", "top unsaved ✓")
    searched, *rest = results(
        editor.prompt(
            tool("grep", pattern="unsaved|one"),
            [read("src\\a.py"), read("b.txt")],
            [edit("src/a.py", "old", "new\nnewer"), edit("b.txt", "old", "new")],
            shell("Set-Content made.txt 'é ✓'; Get-Content src/a.py"),
        )
    )
    assert "src/a.py" in searched["output"] and "top unsaved ✓" in searched["output"]
    assert not any(each["isError"] for each in rest) and "newer" in rest[-1]["output"]
    assert closed.read_bytes() == b"one\r\nnew\r\nnewer\r\n" and editor.text(opened) == "top unsaved ✓\r\n\r\nnew\r\n"
    assert (sandbox.project / "made.txt").read_bytes() == "é ✓\r\n".encode()
    assert sorted(name for _, name in rows(editor)) == ["a.py", "b.txt", "made.txt"]
    assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == []
    assert closed.read_bytes() == b"one\r\nold\r\n" and editor.text(opened) == "top unsaved ✓\r\n\r\nold\r\n"
    assert not (sandbox.project / "made.txt").exists()


def test_what_a_command_changed_moved_and_deleted_comes_back(sandbox):
    before = {sandbox.write(name, f"{name}\r\n\x1a\n"): name for name in ("a.txt", "deep/b.txt", "deep/er/c.txt")}
    editor = Editor(sandbox)
    editor.prompt(shell("Add-Content a.txt more; Move-Item deep/b.txt b.txt; Remove-Item -Recurse deep"))
    assert not (sandbox.project / "deep").exists()
    rewind(editor, includeUncertain=True)
    assert {each: each.read_bytes().decode() for each in sandbox.project.rglob("*.txt")} == {
        file: f"{name}\r\n\x1a\n" for file, name in before.items()
    }


@pytest.mark.parametrize("spell", [as_vscode_writes, lambda file: file.as_uri().replace("Read.Me", "READ.ME")])
def test_every_spelling_of_a_path_finds_the_buffer(sandbox, spell):
    file = sandbox.write("Docs/Read.Me", "a\n\nb\n\nc\n\nd\n")
    editor = Editor(sandbox)
    uri = editor.open(spell(file), file.read_text())
    editor.type(uri, "a", "typed")
    events = editor.prompt(
        read("docs/read.me"),
        edit("DOCS\\READ.ME", "b", "B"),
        edit(str(file).lower(), "c", "C"),
        edit(f"\\\\?\\{file}", "\nd", "\nD"),
    )
    assert "typed" in results(events)[0]["output"] and errors(events) == [False] * 4
    assert editor.text(uri) == "typed\n\nB\n\nC\n\nD\n" and os.listdir(file.parent) == ["Read.Me"]
    assert {each["uri"] for each in changes(editor)} == {uri}


def test_a_folder_as_vscode_names_it_has_the_sessions_of_the_terminal(sandbox):
    class Folder:
        name, as_uri = "project", lambda: as_vscode_writes(sandbox.project)

    sandbox.run(prompt="From the terminal.")
    listed = Editor(sandbox, folders=[Folder]).request("orca/session/list")["sessions"]
    assert [each["title"] for each in listed] == ["From the terminal."]


@pytest.mark.parametrize("path", [".GIT/config", ".git./config", ".git /config", ".git\\hooks\\pre-commit", "..\\out"])
def test_no_spelling_writes_a_protected_file_unasked(sandbox, path):
    sandbox.write(".git/HEAD", "ref: refs/heads/main\n")
    events = sandbox.run(tool("write_file", path=path, content="x"), mode="edit")
    assert errors(events) == [True] and os.listdir(sandbox.project / ".git") == ["HEAD"]


def test_a_path_of_over_260_characters_is_written_found_and_undone(sandbox):
    name, editor = "/".join(["a long folder name"] * 16) + "/file.txt", Editor(sandbox)
    events = editor.prompt(
        tool("write_file", path=name, content="old\n"), edit(name, "old", "new"), tool("grep", pattern="new")
    )
    assert errors(events) == [False] * 3 and name in results(events)[-1]["output"]
    rewind(editor)
    assert os.listdir(sandbox.project) == []
