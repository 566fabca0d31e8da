"""These tests check what can be checked on Linux of the sandbox on macOS and on Ubuntu."""

import os
import re
import subprocess
import sys
from contextlib import closing

import pytest

from harness.environment import Environment
from harness.workspace.sandbox import bubblewrap, self_test, settings_files, variables
from harness.workspace.sandbox.seatbelt import Seatbelt
from harness.workspace.sandbox.walls import SandboxError, Walls
from support.confining import needs_sandbox

_PATH_RULE = re.compile(r'\((allow|deny) ([\w* -]+?)(?: \((subpath|literal) \(param "(\w+)"\)\))?( \(with .*\))?\)')


def verdict(argv, operation, path):
    """Returns "allow", "deny" or "absent", as Seatbelt decides: by the last matching rule that names the operation
    itself, and only without one by the last that names its family.
    """
    parameters = dict(word[2:].split("=", 1) for word in argv[3:-1])
    rules = filter(None, map(_PATH_RULE.fullmatch, reversed(argv[2].splitlines())))
    matching = [
        each
        for each in rules
        if not each[3]
        or path == parameters[each[4]]
        or (each[3] == "subpath" and path.startswith(parameters[each[4]] + "/"))
    ]
    for name in operation, operation.rpartition("-")[0] + "*", "default":
        for each in matching:
            if name in each[2].split():
                return "absent" if each[5] else each[1]
    return None


@pytest.fixture
def seatbelt():
    with closing(Seatbelt()) as made:
        yield made


@pytest.mark.parametrize(
    ("operation", "path", "expected"),
    [
        ("file-write-data", "/p/src/a.py", "allow"),
        ("file-read-data", "/p/.git/HEAD", "allow"),
        ("file-write-data", "/p/.git/HEAD", "deny"),
        ("file-read-data", "/p/.env", "absent"),
        ("file-read-metadata", "/p/.env", "absent"),
        ("file-write-data", "/p/.env", "deny"),
        ("file-read-data", "/Users/me/.gitconfig-work", "absent"),
        ("file-read-data", "/p/state/sessions/one", "absent"),
        ("file-read-data", "/p/state/caches/pip", "allow"),
        ("file-read-metadata", "/p/state", "allow"),
        ("file-write-unlink", "/p/src/a.py", "allow"),
        ("file-write-unlink", "/p/deep", "deny"),
        ("file-write-data", "/private/tmp/other", "deny"),
    ],
)
def test_the_profile_gives_each_path_its_right(seatbelt, operation, path, expected):
    hidden = dict.fromkeys(["/p/.env", "/p/state", "/p/deep/key"], "none")
    walls = Walls({"/p": "write", "/p/.git": "read", "/p/state/caches": "write", **hidden})
    assert verdict(seatbelt.prefix(walls, "/p"), operation, path) == expected


def test_the_profile_closes_both_ways_to_another_environment_and_holds_no_path(seatbelt):
    profile = seatbelt.prefix(Walls({'/p")(allow default': "write"}), "/p")[2]
    assert profile.count("(") == profile.count(")") and "allow default" not in profile
    assert profile.index("(deny process-info*)") < profile.index("process-info* (target same-sandbox)")
    (facts,) = (line for line in profile.splitlines() if "sysctl-read" in line)
    prefixes = re.findall(r'sysctl-name-prefix "(.*?)"', facts)
    assert prefixes and not "kern.procargs2".startswith(tuple(prefixes)) and "procargs" not in facts


def test_the_temporary_folder_is_short_writable_and_removed():
    with closing(Seatbelt()) as seatbelt:
        assert len("/private" + seatbelt.temporary) < 35 and os.path.isdir(seatbelt.temporary)
        assert verdict(seatbelt.prefix(Walls(), "/p"), "file-write-data", f"{seatbelt.temporary}/a") == "allow"
    assert not os.path.exists(seatbelt.temporary)


def test_without_stand_ins_git_finds_its_settings_and_no_password(tmp_path):
    environment = Environment({"PATH": os.environ["PATH"], "HOME": str(tmp_path)}, str(tmp_path), str(tmp_path))
    subprocess.run(["git", "init", "-q", project := tmp_path / "a [project]"], check=True)
    (local := project / ".git/config").write_text('[remote "origin"]\nurl = https://me:hunter2@example.com/a\n')
    (users := tmp_path / ".gitconfig").write_text("[user]\nname = Me\n[http]\nproxy = http://me:hunter2@example.com\n")
    walls = Walls({str(project): "read"})
    settings_files.SettingsFiles(str(tmp_path / "copies")).show(walls, [str(local), str(users)])
    pointers = settings_files.redirect(walls, environment)
    assert not walls.stand_ins and walls.right_at(str(local)) == walls.right_at(str(users)) == "none"
    local.unlink(), users.unlink()  # to a command, they are absent
    shown = variables.with_more(dict(environment.variables), *pointers)
    listed = subprocess.check_output(["git", "config", "--list"], cwd=project, env=shown, text=True)
    assert "user.name=Me" in listed and "example.com/a" in listed and "hunter2" not in listed


class Unconfined:
    """This backend runs a command with nothing around it but the words `before`."""

    temporary = "/tmp"

    def __init__(self, *before):
        self.prefix = lambda walls, folder: list(before)

    def close(self):
        pass


@needs_sandbox
def test_bubblewrap_meets_every_need():
    assert self_test.needs_self_test([], Environment.of_process()) is None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_sandbox_that_shows_another_environment_is_refused(monkeypatch):
    monkeypatch.setattr(self_test, "new_backend", lambda *_: Unconfined())
    with pytest.raises(SandboxError, match="read the environment of another process"):
        self_test.needs_self_test([], Environment.of_process())


@needs_sandbox
def test_a_sandbox_that_breaks_everyday_tools_is_refused_with_the_cause(monkeypatch):
    read_only = "bwrap", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"
    monkeypatch.setattr(self_test, "new_backend", lambda *_: Unconfined(*read_only))
    with pytest.raises(SandboxError, match=r"could not make a temporary file \(.*Read-only.* or run git"):
        self_test.needs_self_test([], Environment.of_process())


@pytest.mark.parametrize(("has_profile", "advice"), [(False, "apparmor_parser -r"), (True, "sudo sysctl")])
def test_ubuntu_gets_the_narrow_remedy_first(monkeypatch, tmp_path, has_profile, advice):
    (limit := tmp_path / "limit").write_text("1\n")
    monkeypatch.setattr(bubblewrap, "_APPARMOR", str(limit))
    monkeypatch.setattr("os.path.exists", lambda path: has_profile and "apparmor.d" in path)
    fix = bubblewrap.refusal("setting up uid map: Permission denied").fix
    assert advice in fix and fix.count("sudo") == 1
