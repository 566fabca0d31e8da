"""These tests check what the modes that confine commands let through, and what a command needs to leave the sandbox. No
command is really run.
"""

import pytest

from harness.workspace.processes.background import BackgroundProcess
from harness.workspace.processes.confinement import Confinement

WARNING = "the project's code may run with it"


@pytest.fixture
def judge(judge, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    judge.configure(mode="sandbox", trusted=True)
    return judge


async def verdicts(judge, command):
    return [await judge.verdict("shell", command=command, access=access) for access in (None, "network", "full")]


async def test_a_grant_lifts_the_sandbox_only_as_far_as_it_says(judge):
    words = await judge.grant("shell", command="pip install a", access="network")
    assert words == "`pip install` with any arguments, with the network"
    assert await verdicts(judge, "pip install b > log && ls") == ["passes", "passes", "asks"]
    assert await verdicts(judge, "pip install b && sh x") == ["passes", "asks", "asks"]
    judge.configure(mode="ask")
    assert await judge.verdict("shell", command="pip install a") == "asks"


async def test_no_grant_or_rule_from_outside_the_sandbox_lifts_it(judge):
    judge.configure(mode="ask")
    await judge.grant("shell", command="npm test")
    judge.configure(mode="sandbox", allow={"commands": ["make"]})
    assert await verdicts(judge, "npm test") == await verdicts(judge, "make") == ["passes", "asks", "asks"]


@pytest.mark.parametrize(
    "planted", [".git/hooks/pre-commit", "src/.git/hooks/pre-commit", ".venv/bin/git", ".venv/bin/gpg"]
)
async def test_a_yes_to_commits_ends_when_the_projects_code_may_run_with_them(judge, monkeypatch, planted):
    words = await judge.grant("shell", command="git commit -m a", access="full")
    assert words == "`git commit` with any arguments, outside the sandbox" and WARNING not in judge.questions[-1].title
    assert await judge.verdict("shell", command="git commit -m b", access="full") == "passes"
    (judge.root / planted).parent.mkdir(parents=True)
    (judge.root / planted).touch(0o755)
    if planted.startswith(".venv"):
        monkeypatch.setenv("PATH", str(judge.root / ".venv/bin"), prepend=":")
    assert "the project's code" in await judge.grant("shell", command="git commit -m b", access="full")
    assert WARNING in judge.questions[-1].title
    assert await judge.verdict("shell", command="git commit -m c", access="full") == "passes"


async def test_a_git_of_the_projects_own_is_not_the_git_that_was_granted(judge, monkeypatch):
    judge.configure(mode="ask", allow={"commands": ["git"]})
    (judge.root / "src/git").touch(0o755)
    monkeypatch.setenv("PATH", str(judge.root / "src"), prepend=":")
    assert await judge.verdict("shell", command="git status") == "asks"


async def test_deny_rules_hold_for_confined_commands(judge):
    judge.configure(mode="sandbox", deny={"commands": ["make deploy"], "read": ["src"]})
    for command in ("make deploy", "cat src/a.py", "$X"):
        assert await judge.verdict("shell", command=command) == "denied"
    assert await judge.verdict("shell", command="make") == "passes"


async def test_input_asks_only_for_a_process_with_more_access_than_the_mode_gives(judge):
    for number, access in enumerate(("read", "confined", "network", "full")):
        judge.workspace.background.of("session")[number] = BackgroundProcess("sh", Confinement(access))
    for mode, wanted in ("sandbox", "passes passes asks asks"), ("plan", "passes denied denied denied"):
        judge.configure(mode=mode)
        assert [await judge.verdict("process", action="write", id=n, input="x") for n in range(4)] == wanted.split()


async def test_without_a_sandbox_commands_ask_and_a_plan_can_still_look(judge):
    judge.can_confine = False
    assert await verdicts(judge, "make") == ["asks"] * 3 and judge.questions[-1].access == "full"
    assert await judge.verdict("python", code="1") == "asks"
    assert await judge.verdict("write_file", path="new.txt", content="") == "passes"
    judge.configure(mode="plan", trusted=True)
    assert [await judge.verdict("shell", command=c) for c in ("git log", "cat .env", "make")] == [
        "passes",
        "asks",
        "denied",
    ]
    assert await judge.verdict("python", code="1") == "denied"
