"""These tests check the policy's decisions for subagents, processes, interpreters, notes and fetching. None of those
tools really runs.
"""

import pytest

from harness.workspace.processes.background import BackgroundProcess

PAGE = {"url": "https://docs.example/a"}


@pytest.mark.parametrize(
    ("name", "arguments", "verdicts"),
    [
        ("subagent", {"task": "x"}, "passes passes passes passes passes"),
        ("process", {"action": "list"}, "passes passes passes passes passes"),
        ("process", {"action": "stop", "id": 1}, "denied passes passes passes passes"),
        ("process", {"action": "write", "id": 1, "input": "x"}, "denied asks asks asks passes"),
        ("process", {"action": "start", "command": "npm run dev"}, "passes asks asks passes passes"),
        ("process", {"action": "start", "command": "npm run dev", "access": "network"}, "passes asks asks asks passes"),
        ("python", {"code": "1"}, "passes asks asks passes passes"),
        ("fetch", PAGE, "asks asks asks asks passes"),
        ("memory", {"action": "search"}, "passes passes passes passes passes"),
        ("memory", {"action": "save", "text": "x"}, "denied asks passes passes passes"),
        ("memory", {"action": "save", "text": "x", "scope": "user"}, "denied asks asks asks passes"),
    ],
)
async def test_each_mode(judge, name, arguments, verdicts):
    judge.workspace.background.of("session")[1] = BackgroundProcess("sh")
    for mode, verdict in zip(("plan", "ask", "edit", "sandbox", "auto"), verdicts.split(), strict=True):
        judge.configure(mode=mode)
        assert await judge.verdict(name, **arguments) == verdict, mode


async def test_a_background_command_shares_the_grants_and_rules_of_any_other(judge):
    await judge.grant("shell", command="npm test")
    assert await judge.verdict("process", action="start", command="npm test --watch") == "passes"
    judge.configure(mode="auto", deny={"commands": ["git push"]})
    assert await judge.verdict("process", action="start", command="git push") == "denied"
    assert await judge.verdict("python", code="os.system('git push')") == "denied"
    assert await judge.verdict("python", code="print(1)") == "passes"


async def test_input_is_granted_for_one_command_and_meets_the_deny_rules(judge):
    judge.workspace.background.of("session").update({1: BackgroundProcess("pdb x"), 2: BackgroundProcess("sh")})
    assert await judge.grant("process", action="write", id=1, input="next") == "any input to `pdb x`"
    assert await judge.verdict("process", action="write", id=1, input="step") == "passes"
    assert await judge.verdict("process", action="write", id=2, input="ls") == "asks"
    judge.configure(mode="auto", deny={"commands": ["rm"]})
    assert await judge.verdict("process", action="write", id=2, input="rm a.txt") == "denied"


async def test_code_is_shown_whole_with_the_workspaces_own_interpreter(judge):
    (judge.root / ".venv/bin").mkdir(parents=True)
    (judge.root / ".venv/bin/python").touch()
    assert await judge.verdict("python", code="a\nb") == "asks"
    assert (judge.questions[0].title, judge.questions[0].command) == ("Run `a\nb` in Python (.venv/bin/python)", "a\nb")
    judge.configure(allow={"commands": ["python"]})
    assert await judge.verdict("python", code="1") == "asks"
    judge.configure(allow={"tools": ["python"]})
    assert await judge.verdict("python", code="1") == "passes"


async def test_a_grant_covers_one_host(judge):
    assert await judge.grant("fetch", **PAGE) == "fetching from docs.example"
    for url in ("http://DOCS.example./b", "docs.example", "https://docs.example:443"):
        assert await judge.verdict("fetch", url=url) == "passes"
    for url in (
        "https://docs.example:8443",
        "https://docs.example.other",
        "https://a.docs.example",
        "https://döcs.example",
    ):
        assert await judge.verdict("fetch", url=url) == "asks"
    assert judge.questions[-1].title == "Fetch https://xn--dcs-sna.example"


async def test_a_deny_rule_covers_subdomains_and_ports_and_an_allow_rule_does_not(judge):
    judge.configure(allow={"hosts": ["HTTPS://Docs.example/", "*.wiki.example", "[::1]:80"]})
    verdicts = [
        await judge.verdict("fetch", url=u) for u in ("docs.example", "en.wiki.example", "[::1]:80", "a.docs.example")
    ]
    assert verdicts == ["passes", "passes", "passes", "asks"]
    judge.configure(mode="auto", deny={"hosts": ["docs.example"]})
    verdicts = [await judge.verdict("fetch", url=u) for u in ("docs.example.", "a.docs.example:8", "mydocs.example")]
    assert verdicts == ["denied", "denied", "passes"]
    with pytest.raises(ValueError, match="must be a host"):
        judge.configure(allow={"hosts": ["github.com/us"]})
