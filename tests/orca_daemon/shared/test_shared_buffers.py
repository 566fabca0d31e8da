"""These tests have the same file open in several windows, some of which leave, freeze or come back."""

import threading
import time

import pytest

from orca_daemon.server import buffers
from support.daemon import eventually, results
from support.editor import PLUGIN
from support.model_server import edit, tool
from support.windows import WAIT, Window

TEXT = "top\n\nold\n"
READ, EDIT = tool("read_file", path="a.txt"), edit("a.txt", "old", "new")


@pytest.fixture
def file(sandbox):
    return sandbox.write("a.txt", TEXT)


def typing_in(sandbox, file, word, **options):
    window = Window(sandbox, **options)
    window.open(file), window.type(file, "top", f"top {word}"), window.request("orca/status")
    return window


def test_the_window_with_unsaved_text_is_the_truth(sandbox, file):
    typist, runner = typing_in(sandbox, file, "mine"), Window(sandbox)
    runner.open(file)
    assert "top mine" in results(runner.prompt(READ, EDIT))[0]["output"]
    assert (typist.text(file), runner.text(file), file.read_text()) == ("top mine\n\nnew\n", TEXT, TEXT)


def test_an_edit_is_refused_while_two_windows_have_unsaved_text(sandbox, file):
    first, second = typing_in(sandbox, file, "one"), typing_in(sandbox, file, "two")
    refused = results(first.prompt(READ, EDIT))[1]
    assert refused["isError"] and "two editors" in refused["output"]
    assert all("old" in each for each in (first.text(file), second.text(file), file.read_text()))


@pytest.mark.parametrize("is_unsaved", [False, True])
def test_a_silent_window_is_passed_by_unless_it_has_unsaved_text(sandbox, file, is_unsaved, monkeypatch):
    for name in "CLEAN_PATIENCE_SECONDS", "UNSAVED_PATIENCE_SECONDS":
        monkeypatch.setattr(buffers, name, 0.1)
    silent, runner = typing_in(sandbox, file, "mine"), Window(sandbox)
    if not is_unsaved:
        silent.save(file), silent.request("orca/status")
    with silent.lock:  # which keeps it from sending anything
        running = runner.begin(READ, WAIT, EDIT)
        eventually((sandbox.folder / "waiting").exists)
        time.sleep(0.3)  # a window that has just spoken is not asked whether it is there
        runner.go_on(), running.result(60)
    assert results(runner.events())[2]["isError"] == is_unsaved
    assert ("new" in file.read_text()) != is_unsaved and "new" not in silent.text(file)


def test_an_edit_that_only_a_leaving_window_has_is_written_without_the_typing(sandbox, file):
    typist = typing_in(sandbox, file, "mine")
    gate = threading.Event()
    typist.begin(READ, EDIT, lambda _: gate.wait(30) and "Done.")
    eventually(lambda: len(sandbox.model.requests) == 3)
    assert file.read_text() == TEXT
    typist.leave(), gate.set()
    assert file.read_text() == "top\n\nnew\n"


@pytest.mark.parametrize("is_new_daemon", [False, True])
def test_unsaved_text_that_comes_back_after_the_agent_has_changed_the_file_is_merged(sandbox, file, is_new_daemon):
    first = typing_in(sandbox, file, "mine")
    first.begin_waiting(READ, EDIT)
    first.leave(), first.go_on()
    eventually(lambda: "new" in file.read_text() and not sandbox.shared.sharing.daemon.sessions)
    if is_new_daemon:
        sandbox.close()
    second = Window(sandbox, plugin=(*PLUGIN, "reloads"))
    second.open(file, first.text(file), dirty=True)
    second.session = first.session
    second.orca("session/open")
    eventually(lambda: second.text(file) == "top mine\n\nnew\n")
    second.orca("review/undo")
    assert second.text(file) == "top mine\n\nold\n"


@pytest.mark.parametrize("is_denied", [False, True])
def test_what_a_left_buffer_started_from_is_not_stored_for_a_denied_path(sandbox, file, is_denied):
    sandbox.configure(f'[deny]\nread = ["{"a.txt" if is_denied else "other"}"]')
    window = typing_in(sandbox, file, "mine")
    window.prompt("Hello.")
    window.leave()
    eventually(lambda: not sandbox.shared.sharing.daemon.sessions)
    file.write_text("changed since\n")
    sandbox.close()
    assert len(list(sandbox.home.glob("unsaved/*"))) == (0 if is_denied else 1)


def test_an_edit_that_was_written_for_a_leaving_window_does_not_come_back_with_it(sandbox, file):
    first, gate = typing_in(sandbox, file, "mine"), threading.Event()
    adding, changing = edit("a.txt", "old", "old\nmax = 9"), edit("a.txt", "max = 9", "max = 10\nmin = 1")
    first.begin(READ, adding, lambda _: gate.wait(30) and READ, changing)
    eventually(lambda: len(sandbox.model.requests) == 3)
    first.leave(), gate.set()
    eventually(lambda: "min" in file.read_text())
    second = Window(sandbox)
    second.open(file, first.text(file), dirty=True)
    eventually(lambda: second.text(file) == "top mine\n\nold\nmax = 10\nmin = 1\n")


def test_a_command_sees_the_edit_although_a_second_window_has_begun_to_type(sandbox, file):
    first, second, gate = typing_in(sandbox, file, "one"), Window(sandbox), threading.Event()
    second.open(file)
    running = second.begin(READ, EDIT, lambda _: gate.wait(30) and tool("shell", command="cat a.txt"))
    eventually(lambda: "new" in first.text(file))
    second.type(file, "top", "top two"), second.request("orca/status"), gate.set(), running.result(30)
    assert "new" in results(second.events())[2]["output"] and "two" in second.text(file)
