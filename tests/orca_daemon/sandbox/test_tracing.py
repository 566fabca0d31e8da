"""These tests show that no write of a confined command gets past the tracer, by whatever way it is made."""

import os
import signal
import sys

import pytest

from support.commands import changes, go_on, paused, reached, rewind, rows, shell, wait
from support.confining import needs_sandbox
from support.daemon import eventually, is_running, of_type, results
from support.git import tree
from support.model_server import tool

pytestmark = needs_sandbox

PRELUDE = """
import ctypes, mmap, os, struct, threading
libc = ctypes.CDLL(None, use_errno=True)
folder = os.open('dir', os.O_RDONLY)
def how(flags, resolve=0): return struct.pack('3Q', flags, 0, resolve)
"""
WAYS = {
    "a descriptor's folder": "os.write(os.open('b.txt', os.O_WRONLY, dir_fd=folder), b'x')",
    "dot-dot": "os.chdir('dir'); open('../dir/./../a.txt', 'w').close()",
    "dot-dot after a link": "os.symlink('dir/deep', 'l'); open('l/../b.txt', 'w').close()",
    "a link to the file": "os.symlink('a.txt', 'l'); open('l', 'w').close()",
    "a link that leads nowhere yet": "os.symlink('new.txt', 'l'); open('l', 'w').close()",
    "a link in /tmp": "os.symlink(os.getcwd(), '/tmp/l'); open('/tmp/l/a.txt', 'w').close()",
    "a link in node_modules": "os.symlink('../dir', 'node_modules/l'); os.unlink('node_modules/l/b.txt')",
    "a new hard link": "os.link('a.txt', 'node_modules/h'); open('node_modules/h', 'w').close()",
    "an old hard link": "open('twin.txt', 'w').close()",
    "/proc/self/fd": "open(f'/proc/self/fd/{os.open(\"a.txt\", os.O_RDONLY)}', 'w').close()",
    "/dev/fd": "open(f'/dev/fd/{folder}/b.txt', 'w').close()",
    "/proc/self/cwd": "os.truncate('/proc/self/cwd/a.txt', 1)",
    "the shell's root": "open(f'/proc/{os.getppid()}/root{os.getcwd()}/a.txt', 'w').close()",
    "a map without a descriptor": "f = open('a.txt', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close(); m[:1] = b'X'",
    "a thread": "threading.Thread(target=os.unlink, args=['a.txt']).start()",
    "fchmod": "os.fchmod(os.open('a.txt', os.O_RDONLY), 0o600)",
    "a moved folder": "os.rename('dir', 'moved'); open('moved/b.txt', 'a').write('x')",
    "a folder that moves under a descriptor": "os.rename('dir', 'moved'); os.unlink('b.txt', dir_fd=folder)",
    "a file that moves while open": "f = open('new', 'w'); os.rename('new', 'a.txt'); f.write('late'); f.close()",
    "a move into node_modules": "os.rename('dir', 'node_modules/dir')",
    "an exchange": "assert libc.renameat2(-100, b'dir', -100, b'a.txt', 2) == 0",
    "a nameless file": "f = os.open('.', os.O_TMPFILE | os.O_WRONLY); "
    "libc.linkat(-100, b'/proc/self/fd/%d' % f, -100, b'n', 0x400); os.write(f, b'x')",
    "openat2": "os.write(libc.syscall(437, folder, b'b.txt', how(os.O_WRONLY), 24), b'x')",
    "openat2 in a root": "os.write(libc.syscall(437, folder, b'/../b.txt', how(os.O_WRONLY, 0x10), 24), b'x')",
    "a tool's marker in the user's folder": "open('dir/CACHEDIR.TAG', 'w').close(); os.unlink('dir/b.txt')",
    "many small writes": "[print(n, file=open('a.txt', 'a')) for n in range(300)]",
    "a long name": "open('dir/' + 'é' * 120, 'w').close()",
}


@pytest.fixture
def project(sandbox):
    sandbox.write("dir/b.txt", "b\n"), sandbox.write("dir/deep/c.txt", "c\n"), sandbox.write("node_modules/kept", "")
    os.link(sandbox.project / "dir/deep/c.txt", sandbox.project / "twin.txt")
    return sandbox.project


def files(project):
    return {
        name: (each, os.lstat(project / name).st_mode)
        for name, each in tree(project).items()
        if "node_modules" not in name
    }


def tracers(sandbox):
    named = (pid for pid in os.listdir("/proc") if pid.isdigit() and is_running(pid))
    return [
        int(pid) for pid in named if b"tracer.serving" in (line := command_line(pid)) and bytes(sandbox.project) in line
    ]


def command_line(pid):
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read()
    except OSError:
        return b""


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_write_is_seen_as_certain_and_undone(sandbox, project, start, way):
    sandbox.write("node_modules/way.py", PRELUDE + WAYS[way])
    before, editor = files(project), start()
    result = editor.shell(f"{sys.executable} node_modules/way.py; status=$?; exit $status")
    assert not result["isError"], result["output"]
    assert files(project) != before and not any(each["uncertain"] for each in changes(editor))
    assert editor.orca("review/undo")["notUndone"] == [] and files(project) == before


@pytest.mark.parametrize(
    "way",
    [
        "assert libc.syscall(425, 1, ctypes.create_string_buffer(120)) >= 0",
        "assert libc.unshare(0x10020000) == 0 and libc.mount(b'dir', b'/tmp', None, 4096, None) == 0",
    ],
    ids=["io_uring", "a mount"],
)
def test_the_ways_round_the_tracer_are_refused(sandbox, project, start, way):
    sandbox.write("node_modules/way.py", PRELUDE + way)
    assert "AssertionError" in start().says(f"{sys.executable} node_modules/way.py")


def test_a_write_that_fails_does_not_make_the_users_next_save_the_agents(sandbox, project, start):
    editor, secret = start(), sandbox.write(".env", "A=1\n")
    with paused(editor, sandbox, "set -C; echo x > a.txt; echo x >> .env; rm .env; mv a.txt missing/a; rmdir dir"):
        (project / "a.txt").write_text("mine\n"), secret.write_text("A=2\n")
    assert changes(editor) == []


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_file_that_somebody_else_writes_at_the_same_time_is_uncertain(sandbox, project, start, when):
    editor = start()
    with (
        open(project / ("a.txt" if when == "before" else "other"), "a"),
        paused(editor, sandbox, "exec 3>> a.txt; echo x >&3"),
        open(project / "a.txt", "a") as file,
    ):
        file.write("mine\n")
    assert [each["uncertain"] for each in changes(editor)] == [True]


def test_a_removed_file_is_kept_whatever_its_size(sandbox, project, start):
    with open(large := project / "large.bin", "wb") as file:
        file.write(b"start"), file.truncate(30_000_000)
    editor = start()
    editor.shell("mv large.bin moved.bin; echo more >> moved.bin; rm moved.bin")
    assert editor.orca("review/undo")["conflicts"] == [] and large.stat().st_size == 30_000_000
    assert editor.orca("review/redo")["left"] == [] and not large.exists()


def test_a_write_fails_if_the_old_content_cannot_be_kept(sandbox, project, start):
    os.truncate(huge := sandbox.write("huge.bin", b""), 3_000_000_000)
    said = start().says("echo x > huge.bin")
    assert "did not let the command change huge.bin" in said and 'access: "full"' in said
    assert huge.stat().st_size == 3_000_000_000


def test_what_tools_and_builds_make_is_not_listed(sandbox, project, start):
    (
        sandbox.write(".gitignore", "dist/\n*.o\n"),
        sandbox.write("target/CACHEDIR.TAG", ""),
        sandbox.write("target/old", ""),
    )
    editor = start()
    for _ in range(3):
        editor.shell(
            "rm -rf dist target/old; mkdir dist; date +%N | tee dist/app.js a.o node_modules/kept; "
            "mkdir -p env; touch env/pyvenv.cfg env/x"
        )
    assert changes(editor) == []
    (project / "a.o").write_text("the user's now")
    editor.shell("rm a.o")
    assert rows(editor) == [("delete", "a.o")]


def test_each_call_of_the_interpreter_has_its_own_changes(sandbox, project, start):
    editor = start()
    editor.prompt(tool("python", code="log = open('log.txt', 'w', buffering=1); print(1, file=log)"))
    second = editor.prompt(tool("python", code="print(2, file=log); open('a.txt', 'w').close()"))
    assert (
        "log.txt" in results(second)[0]["output"]
        and changes(editor)[-1]["callId"] == of_type(second, "tool_call")[0]["callId"]
    )
    assert rewind(editor, 1)["conflicts"] == [] and (project / "log.txt").read_text() == "1\n"
    assert (project / "a.txt").read_text() == "one\n"


def test_a_traced_write_is_not_listed_again_by_a_call_that_is_compared(sandbox, project, start):
    editor = start()
    editor.decision = "once"
    editor.shell(f"({wait('late')}; echo x > late.txt; touch __pycache__/done) >/dev/null 2>&1 &")
    run = editor.begin(shell(wait(), access="full"))
    (
        reached(sandbox),
        reached(sandbox, "late"),
        go_on(sandbox, "late"),
        reached(sandbox, "done"),
        go_on(sandbox),
        run.result(30),
    )
    assert [(each["kind"], each["uncertain"]) for each in changes(editor)] == [("create", False)]


def test_a_tracer_that_is_killed_lets_no_write_through_and_the_next_command_gets_a_new_one(sandbox, project, start):
    editor = start()
    run = editor.begin(shell(f"echo two > a.txt; {wait()}; rm dir/b.txt"))
    reached(sandbox)
    os.kill(*tracers(sandbox), signal.SIGKILL)
    eventually(lambda: not tracers(sandbox)), go_on(sandbox), run.result(30)
    assert (project / "dir/b.txt").exists() and not editor.shell("touch new")["isError"]
    assert rows(editor) == [("create", "new"), ("edit", "a.txt")]


@pytest.mark.own_processes
def test_the_tracer_serves_while_the_daemon_stands_still_and_ends_with_it(sandbox, project, start):
    editor = start()
    editor.begin(shell(f"{wait()}; echo two > a.txt; {wait('written')}"))
    reached(sandbox), editor.process.send_signal(signal.SIGSTOP), go_on(sandbox), reached(sandbox, "written")
    editor.process.kill()
    eventually(lambda: not tracers(sandbox))
