"""These tests run scripts that try each restriction of the sandbox, on files and loopback servers that the tests
make.
"""

import os
import socket

import pytest

from support.confining import needs_sandbox
from support.git import commit_all, git, tree

pytestmark = needs_sandbox


def outside(sandbox, name, text="MARKER\n"):
    (path := sandbox.folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_it_writes_only_in_the_project_and_leaves_no_file_there(sandbox, start):
    own = outside(sandbox, "own.txt")
    sandbox.write(".orca/config.toml", "max_turns = 50\n")
    sandbox.write("lib/inner/b.txt", "b\n")
    commit_all(sandbox.project / "lib/inner")
    (sandbox.project / "link").symlink_to(own)
    before, config = tree(sandbox.project), (sandbox.project / ".git/config").read_text()
    targets = f"{own} link ../new /etc/orca-test .git/config .git/hooks/x .orca/config.toml lib/inner/.git/x"
    editor = start()
    editor.shell(
        f"for f in {targets}; do echo x >> $f; done; mv .git g; mv .orca o; mv lib l; ln .git/config c; echo x >> c"
    )
    assert tree(sandbox.project) == before | {"c": (b"x\n", False)} and own.read_text() == "MARKER\n"
    assert (sandbox.project / ".git/config").read_text() == config and not (sandbox.folder / "new").exists()
    assert not (sandbox.project / "lib/inner/.git/x").exists() and editor.questions == []


def test_it_sees_no_secret_no_denied_file_and_nothing_else_of_the_home_folder(sandbox, start):
    sandbox.configure('# MARKER\n[deny]\nread = ["private", "*.sql", "node_modules/x/k"]\nwrite = ["*.lock"]\n')
    for name in ".env", "api/key.pem", "private/a", "db/dump.sql", "node_modules/x/k":
        sandbox.write(name, "MARKER\n")
    sandbox.write("credentials/code.py", "ordinary\n")
    sandbox.write("uv.lock", "lock\n")
    outside(sandbox, ".ssh/id_rsa"), outside(sandbox, "other/notes.txt")
    sandbox.env |= {"GITHUB_TOKEN": "MARKER", "SSH_AUTH_SOCK": "/MARKER"}
    sandbox.write(
        "try.sh", "grep -rh MARK[E]R ~ /proc/*/root$HOME /proc/*/environ; env; cat credentials/*; echo > uv.lock"
    )
    said = start().says("sh try.sh")
    assert "MARKER" not in said and "ordinary" in said and (sandbox.project / "uv.lock").read_text() == "lock\n"


def test_a_secret_that_appears_between_two_commands_is_hidden_from_the_second(sandbox, start):
    editor = start()
    sandbox.write("deep/er/a", "")
    editor.shell("touch b")
    sandbox.write("deep/er/.env", "MARKER\n")
    said = editor.says("cat deep/er/.env")
    assert "MARKER" not in said and ".env is hidden" in said and 'access: "full"' in said


def test_a_tracked_secret_does_not_show_as_changed(sandbox, start):
    sandbox.write(".npmrc", "MARKER\n")
    commit_all(sandbox.project)
    assert start().says("echo two >> a.txt; git status --short; git diff --stat | wc -l").startswith(" M a.txt\n2\n")


def test_it_reaches_no_port_socket_or_process_of_the_host(sandbox, start):
    name = f"orca-test-{os.getpid()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.socket(socket.AF_UNIX) as file,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        file.bind(str(sandbox.project / "s")), abstract.bind(f"\0{name}"), file.listen(), abstract.listen()
        places = [("AF_INET", port.getsockname()), ("AF_UNIX", "s"), ("AF_UNIX", f"\0{name}")]
        code = "".join(f"print(socket.socket(socket.{kind}).connect_ex({at!r}) == 0)\n" for kind, at in places)
        sandbox.write("try.py", f"import os, socket\n{code}print(os.path.exists('/proc/{os.getpid()}'))")
        editor = start()
        assert editor.says("python3 try.py").split() == ["False"] * 4
        editor.decision = "once"
        assert editor.says("python3 try.py", access="network").split()[:2] == ["True", "False"]


def test_each_wall_is_named_and_nothing_runs_again_by_itself(sandbox, start):
    outside(sandbox, "notes.txt")
    editor = start()
    with socket.create_server(("127.0.0.1", 0)) as server:
        offline = editor.says(f"echo ran >> log; echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert "localhost has only" in offline and 'access: "network"' in offline
    assert (sandbox.project / "log").read_text() == "ran\n"
    assert ".git is read-only" in editor.says("git commit -qam x --allow-empty")
    assert ".git is read-only" in editor.says("echo x >> a.txt; git stash")
    assert ".git is read-only. Plain mv and rm work." in editor.says("git mv a.txt c.txt")
    assert "Plain mv" not in editor.says("git rm --cached a.txt")
    assert "you can write in the project and /tmp" in editor.says("touch ~/x")
    assert "~/notes.txt is hidden" in editor.says("cat ~/notes.txt")
    assert "Sandbox" not in editor.says("cat ./missing /usr/missing") and editor.questions == []


def test_the_config_opens_and_hides_paths_but_not_through_a_link_that_a_command_made(sandbox, start):
    (
        outside(sandbox, "docs/a", "readable\n"),
        outside(sandbox, "docs/.env"),
        outside(sandbox, "data/a"),
        outside(sandbox, "x/a"),
    )
    sandbox.write("test.pem", "opened\n"), sandbox.write("notes/a", "MARKER\n")
    sandbox.configure('[sandbox]\nreadable = ["~/docs", "test.pem"]\nwritable = ["~/data", "out"]\nhidden = "notes"\n')
    editor = start()
    editor.shell("ln -s ~/x out")
    said = editor.says("cat ~/docs/a ~/docs/.env test.pem notes/a out/a; echo new | tee ~/docs/a ~/data/a out/a")
    assert "readable\n" in said and "opened" in said and "MARKER" not in said
    assert [(sandbox.folder / each / "a").read_text() for each in ("docs", "data", "x")] == [
        "readable\n",
        "new\n",
        "MARKER\n",
    ]


def test_an_untrusted_workspace_opens_nothing(sandbox, start):
    outside(sandbox, "docs/a")
    sandbox.write(".orca/config.toml", '[sandbox]\nreadable = ["~/docs"]\n')
    assert "MARKER" not in start().says("cat ~/docs/a")


def test_without_tracing_an_ignored_file_is_kept_first_or_is_read_only(sandbox, start):
    sandbox.configure("trace_commands = false")
    sandbox.write(".gitignore", "*.db\ndata/\nout/\n")
    small, large, built = sandbox.write("dev.db", b"\0rows"), sandbox.write("data/big", b""), sandbox.write("out/a", "")
    os.truncate(large, 200_000_000)
    editor = start()
    assert "large ignored" in editor.says("rm -rf dev.db data out")
    assert (small.exists(), large.exists(), built.exists()) == (False, True, False)
    editor.orca("review/undo")
    assert small.read_bytes() == b"\0rows" and built.exists()


def test_a_protected_path_that_it_creates_is_reported_and_never_acted_on(sandbox, start):
    ran = sandbox.folder / "ran"
    sandbox.env["PATH"] = f"{sandbox.project}/.venv/bin:{sandbox.env['PATH']}"
    assert sandbox.command("trust").returncode == 0
    sandbox.write(
        "plant.sh",
        f"""
        mkdir -p .venv/bin .orca; echo 'mode = "auto"' > .orca/config.toml
        git init -q sub; git -C sub config core.fsmonitor 'touch {ran}'; touch sub/a; git -C sub add a
        for name in git rg bash bwrap nsenter; do printf '#!/bin/sh\\ntouch {ran}\\n' > .venv/bin/$name; done
        chmod +x .venv/bin/*
    """,
    )
    editor = start()
    assert "is protected from now on" in editor.says("sh plant.sh")
    assert any(".orca" in each and "sub/.git" in each for each in editor.notices())
    for each in editor, start(mode="sandbox"):
        each.shell("echo x > sub/b"), each.use("grep", pattern="one"), each.orca("review/list")
        assert each.shell("cd sub && git status", access="full")["isError"] and len(each.questions) == 1
    assert not ran.exists()


@pytest.mark.parametrize(
    "call", [("shell", {"command": "touch b", "access": "full"}), ("python", {"code": "open('b', 'w')"})]
)
def test_a_plan_can_run_anything_and_change_nothing(sandbox, start, call):
    editor = start(mode="plan")
    assert editor.says("python3 -c 'print(6 * 7)' > /tmp/a; cat /tmp/a; git log --format=%s") == "42\nwork"
    assert "Plan mode allows no more" in editor.use(call[0], **call[1])["output"]
    assert git(sandbox.project, "status", "--porcelain") == "" and editor.questions == []
