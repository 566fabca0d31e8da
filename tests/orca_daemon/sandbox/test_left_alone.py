"""These tests cover what makes it safe to leave the agent alone: the default mode, and what it is told."""

import os

import pytest

from harness.platform import system
from harness.workspace.sandbox.hints import ConfinedRun, hints
from support.confining import needs_sandbox
from support.daemon import of_type, results
from support.git import git
from support.model_server import tool


def shell(command, **more):
    return tool("shell", command=command, **more)


@needs_sandbox
@pytest.mark.parametrize(
    ("config", "is_trusted", "mode"),
    [("", True, "sandbox"), ("", False, "ask"), ('mode = "ask"', True, "ask"), ("trace_commands = false", True, "ask")],
)
def test_a_chat_starts_in_the_sandbox_where_it_is_trusted_and_traced(sandbox, start, config, is_trusted, mode):
    sandbox.configure(config)
    editor = start(mode=None)
    editor.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=is_trusted)
    state = editor.orca("session/open")["state"]
    assert (editor.request("orca/status")["mode"], state["mode"], state["chosenMode"]) == (mode, mode, None)
    assert editor.shell("touch a")["isError"] == editor.shell("touch b")["isError"] == (mode == "ask")
    assert sum("/mode ask" in each for each in editor.notices()) == (mode == "sandbox")
    assert sandbox.run(shell("touch c"), mode=None)[-1]["denied"] == 1


def test_without_bubblewrap_a_trusted_chat_starts_by_asking(sandbox, start):
    sandbox.env["PATH"] = str(sandbox.home)
    editor = start(mode=None)
    editor.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=True)
    assert editor.orca("session/open")["mode"] == "ask"


def test_the_model_is_told_that_nobody_is_there_and_each_denial_says_what_passes(sandbox, start):
    sandbox.configure('[allow]\ncommands = ["make test"]')
    events = sandbox.run(shell("touch a"), mode="edit")
    assert "Nobody is here" in sandbox.model.sent(0) and "`make test`" in sandbox.model.sent(0)
    assert "What passes: reading and editing the project; `make test`" in results(events)[0]["output"]
    assert "Pass --mode sandbox" in of_type(events, "notice")[0]["message"]
    start(mode="edit").prompt()
    assert "Nobody is here" not in sandbox.model.sent()


@needs_sandbox
def test_a_denied_way_out_of_the_sandbox_names_the_way_that_is_open(sandbox):
    steps = shell("pip install x", access="network"), shell("git commit", access="full"), shell("git commit -am x")
    events = sandbox.run(*steps, mode="sandbox", flags=["--allow-host", "files.test"])
    network, full, walled = (each["output"] for each in results(events))
    assert "reaches files.test" in network and "in the sandbox" in full and "Nobody is here" in walled
    first, second = (each["message"] for each in of_type(events, "notice"))
    assert "--allow-host" in first and "--worktree" in second and events[-1]["denied"] == 2


@pytest.mark.parametrize(
    ("output", "hint"),
    [
        ("ModuleNotFoundError: No module named 'x'", ""),
        ("Cannot connect to the Docker daemon at unix:///var/run/docker.sock.", 'access: "full"'),
        ('connection to server on socket "/run/.s.PGSQL.5432" failed: No such file or directory', 'access: "full"'),
        ("FATAL:zygote_host_impl_linux.cc(128)] No usable sandbox!", "Pass it --no-sandbox"),
        ("ssh: Could not resolve hostname git.test", "$HTTPS_PROXY"),
        ("npm error code E401", "passwords for registries"),
    ],
)
def test_a_hint_names_the_wall_that_was_really_hit(output, hint):
    found = hints(ConfinedRun("tool", output, "confined", True))
    assert len(found) == bool(hint) and hint in "".join(found)


@needs_sandbox
def test_a_copy_of_a_hidden_file_is_said_to_be_the_placeholder(sandbox, start):
    sandbox.write(".env", "MARKER")
    editor = start()
    assert ".env is hidden" in editor.says("cp .env backup") and "hidden" not in editor.says("touch .env.example")


@needs_sandbox
def test_a_secret_of_the_system_that_has_gone_stops_no_command(sandbox, start, monkeypatch):
    (folder := sandbox.folder / "etc").mkdir()
    (secret := folder / "shadow-").write_text("MARKER")
    monkeypatch.setattr(system, "SYSTEM_PATHS", (*system.SYSTEM_PATHS, str(folder)))
    monkeypatch.setattr(system, "SYSTEM_SECRETS", (str(secret),))
    editor = start()
    assert "MARKER" not in editor.says(f"cat {secret}")
    secret.unlink()
    assert editor.says("echo fine > a.txt; cat a.txt").startswith("fine")


@needs_sandbox
def test_git_has_the_files_that_the_users_config_includes_and_maven_has_its_repository(sandbox, start):
    (sandbox.folder / "more").write_text("[alias]\nhello = !echo included\n")
    (sandbox.folder / ".gitconfig").write_text("[include]\npath = ~/more\n")
    sandbox.write("../.m2/repository/a.jar", "jar")
    assert start().says("git hello; cat ~/.m2/repository/a.jar") == "included\njar"


@needs_sandbox
def test_a_filter_that_writes_in_lfs_storage_does_not_break_git_status(sandbox, start):
    sandbox.write(".gitattributes", "a.txt filter=stand-in\n"), (sandbox.project / "a.txt").write_text("two\n")
    clean = 'mkdir -p "$(git config --default .git/lfs lfs.storage)/tmp" && cat'
    git(sandbox.project, "config", "filter.stand-in.clean", clean)
    git(sandbox.project, "config", "filter.stand-in.required", "1")
    assert "+two" in start().says("git diff")


@pytest.mark.parametrize("mode", ["auto", pytest.param("sandbox", marks=needs_sandbox)])
def test_a_search_for_processes_does_not_find_its_own_shell(start, mode):
    word = f"absent-{os.getpid()}"
    assert (
        start(mode=mode).says(f"pgrep -f {word} && echo RUNNING; pkill -f {word}; echo 'it''s' $_ORCA_ alive")
        == "its alive"
    )


@needs_sandbox
def test_a_tool_that_writes_in_the_home_folder_is_shown_the_way(start):
    editor = start()
    assert (
        "HOME=/tmp" in editor.says("mkdir ~/.tool") and not editor.shell("HOME=/tmp sh -c 'mkdir ~/.tool'")["isError"]
    )


@needs_sandbox
def test_a_cache_that_is_filled_under_another_name_is_no_change(start):
    editor = start()
    tag = "echo Signature: 8a477f597d28d172789f06886806bc55 > new/CACHEDIR.TAG"
    editor.says(f"mkdir new; echo x > new/README; {tag}; mv new cache")
    assert editor.orca("review/list")["changes"] == []
