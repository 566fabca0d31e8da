"""These tests cover a full disk under the snapshots, killed hooks and language servers, and two windows on one project.
They work only on Linux.
"""

import os
import signal
import subprocess

import pytest

from support.daemon import errors, eventually, of_type, working_in
from support.editor import Editor
from support.git import commit_all, tree
from support.model_server import edit, tool

pytestmark = pytest.mark.live

READ = tool("read_file", path="a.x")


def window(sandbox):
    """Starts an editor that has no language servers of its own."""
    return Editor(sandbox, plugin=("approval",))


def notices(editor):
    return " ".join(each["message"] for each in of_type(editor.events(), "notice"))


def sleeper(sandbox):
    found = (pid for pid, line in working_in(sandbox.project).items() if line.endswith(b"sleep\x00600\0"))
    return next(found, None)


@pytest.mark.isolated
@pytest.mark.parametrize("under_git", [True, False], ids=["git", "no git"])
def test_on_a_full_disk_a_command_can_be_undone_or_the_user_is_told_that_it_cannot(sandbox, under_git):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", sandbox.home], check=True)
    if under_git:
        commit_all(sandbox.project)
    outcomes = set()
    for free in range(0, 320_000, 16_384):
        sandbox.write("a.txt", "old\n" * 5000), sandbox.write("b.bin", os.urandom(70_000))
        before, editor = tree(sandbox.project), window(sandbox)
        editor.prompt()
        (filler := sandbox.home / "filler").write_bytes(b"\0" * (os.statvfs(sandbox.home).f_bavail * 4096 - free))
        end = editor.begin(tool("shell", command="sed -i s/old/new/ a.txt; rm b.bin")).result(30)["result"]
        filler.unlink()
        editor.prompt("There is room again.")
        editor.orca("review/undo")
        is_told = "No space left on device" in notices(editor) + str(end)
        outcomes.add(is_whole := tree(sandbox.project) == before)
        assert is_whole or is_told, (free, editor.events())
        editor.orca("session/delete")
        editor.process.stdin.close(), editor.process.wait()
        assert not [*sandbox.home.glob("snapshots/*")], free
    assert True in outcomes


@pytest.mark.isolated
@pytest.mark.parametrize("place", ["home", "project"])
def test_a_traced_command_on_a_full_disk_can_always_be_undone(sandbox, place):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk := getattr(sandbox, place)], check=True)
    command, outcomes = "sed -i s/old/newer/ a.txt; cat b.bin >> c.txt; rm b.bin; echo > d.txt", set()
    for free in range(0, 420_000, 12_288):
        sandbox.write("a.txt", "old\n" * 5000), sandbox.write("b.bin", os.urandom(70_000))
        sandbox.write("c.txt", "mine\n" * 9000), sandbox.write("d.txt", "mine\n" * 9000)
        before, editor = tree(sandbox.project), Editor(sandbox, mode="sandbox", plugin=("approval",))
        editor.prompt(tool("shell", command="touch /tmp/started"))
        (filler := disk / "filler").write_bytes(b"\0" * (os.statvfs(disk).f_bavail * 4096 - free))
        editor.begin(tool("shell", command=command)).result(30)
        filler.unlink()
        outcomes.add(len(tree(sandbox.project).items() - before.items()))
        editor.prompt("There is room again.")
        assert editor.orca("review/undo")["conflicts"] == []
        assert tree(sandbox.project) == before, (free, editor.events())
        editor.orca("session/delete")
        editor.process.stdin.close(), editor.process.wait()
        assert not working_in(sandbox.project)
    assert len(outcomes) > 1 and 3 in outcomes


@pytest.mark.parametrize(("point", "has_run"), [("before_tool", False), ("after_edit", True)])
def test_a_hook_that_is_killed_is_reported_and_a_guard_then_refuses(sandbox, point, has_run):
    sandbox.configure(f'[[hooks]]\non = "{point}"\ncommand = "sleep 600"\n')
    editor = window(sandbox)
    run = editor.begin(tool("write_file", path="new.txt", content="new"))
    os.kill(eventually(lambda: sleeper(sandbox)), signal.SIGKILL)
    assert run.result(30)["result"]["status"] == "completed" and "sleep 600" in notices(editor)
    assert (sandbox.project / "new.txt").exists() == has_run


def test_a_language_server_that_is_killed_is_reported_and_edits_go_on(sandbox):
    sandbox.configure('[language_servers.x]\ncommand = ["sleep", "600"]\nextensions = [".x"]\n')
    file, _ = sandbox.write("a.x", "a\n"), sandbox.command("trust")
    editor = window(sandbox)
    editor.prompt(READ, edit("a.x", "a", "b"))
    os.kill(eventually(lambda: sleeper(sandbox)), signal.SIGKILL)
    assert errors(editor.prompt(edit("a.x", "b", "c"))) == [False] and file.read_text() == "c\n"
    assert "language server" in notices(editor)


@pytest.mark.parametrize(
    "config",
    [
        '[[hooks]]\non = "after_edit"\ncommand = "sleep 600 | cat"',
        '[language_servers.x]\ncommand = ["sleep", "600"]\nextensions = [".x"]',
    ],
    ids=["hook", "language server"],
)
def test_it_ends_with_a_daemon_that_is_killed(sandbox, config):
    sandbox.configure(config), sandbox.write("a.x", "a\n"), sandbox.command("trust")
    editor = window(sandbox)
    editor.begin(READ, edit("a.x", "a", "b"))
    eventually(lambda: sleeper(sandbox))
    editor.process.kill(), editor.process.wait()
    eventually(lambda: not working_in(sandbox.project))


@pytest.mark.parametrize("first", [0, 1])
def test_two_windows_run_commands_at_once_and_both_undo(sandbox, first):
    sandbox.write("0.txt", "old\n"), sandbox.write("1.txt", "old\n")
    commit_all(sandbox.project)
    before, both = tree(sandbox.project), [window(sandbox), window(sandbox)]

    def step(request):
        side = request["messages"][1]["content"][0]
        meet = f"touch ../{side}; until [ -e ../0 -a -e ../1 ]; do sleep 0.02; done"
        command = f"{meet}; echo new >> {side}.txt; until [ $(cat ?.txt | wc -l) = 4 ]; do sleep 0.02; done"
        return "Done." if len(request["messages"]) > 2 else tool("shell", command=command)

    sandbox.model.play(*[step] * 4)
    runs = [each.start("orca/session/prompt", sessionId=each.session_id(), text=str(n)) for n, each in enumerate(both)]
    assert [run.result(60)["result"]["status"] for run in runs] == ["completed"] * 2
    (sandbox.project / "0.txt").write_text("mine\nold\nnew\n")
    for editor in both[first], both[1 - first]:
        assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == []
    assert tree(sandbox.project) == before | {"0.txt": (b"mine\nold\n", False)}
