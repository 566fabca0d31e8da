"""These tests cover the permissions, hooks and servers that people bring from Claude Code, Codex and opencode."""

import json
import tomllib
from pathlib import Path

import pytest

from orca_daemon.config import other_agents
from support.daemon import errors, of_type, results
from support.model_server import edit, tool


def shell(command):
    return tool("shell", command=command)


def of_user(sandbox, name, text):
    (path := Path(sandbox.env["HOME"], name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def translated(sandbox, name, content):
    sandbox.write(name, content if isinstance(content, str) else json.dumps(content))
    [found] = other_agents.translations(str(sandbox.project), sandbox.launch().environment, of_user=False)
    return found


def test_deny_rules_hold_with_no_import_and_no_trust(sandbox):
    rules = '\ufeff{"permissions": {"deny": ["Bash(touch claude:*)", "Read(private/**)", "Bash(* x)",],},} // mine\r\n'
    sandbox.write(".claude/settings.json", rules), sandbox.write("a/private/notes.txt", "hidden\n")
    of_user(sandbox, ".codex/rules/default.rules", 'prefix_rule(["touch", ["codex", "b"]], decision = "forbidden")')
    sandbox.write("opencode.json", '{"permission": {"bash": {"*": "ask", "touch opencode*": "deny"}}}')
    touches = [shell(f"touch {name}") for name in ("claude", "codex", "opencode", "other")]
    events = sandbox.run(*touches, tool("read_file", path="a/private/notes.txt"))
    assert errors(events) == [True, True, True, False, True]
    [warning] = of_type(events, "notice")
    assert "The deny rule Bash(* x)" in warning["message"] and "does not hold here" in warning["message"]


def test_no_rule_of_claude_codes_comes_to_allow_more(sandbox):
    allow = ["Bash(npm run *)", "Bash(npm test)", "Bash", "Edit(/src/**)", "Read(//etc/hosts)", "mcp__Shop"]
    deny = ["WebFetch(domain:example.com)", "Edit(~/notes)", "WebSearch", "Agent(Explore)"]
    found = translated(sandbox, ".claude/settings.json", {"permissions": {"allow": allow, "deny": deny}})
    assert found.allow == {
        "commands": ["npm run *"],
        "write": ["./src/**"],
        "read": ["/etc/hosts"],
        "tools": ["Shop__*"],
    }
    assert found.deny == {"hosts": ["example.com"], "write": ["~/notes"]}
    assert list(found.left_out) == ["The allow rule Bash(npm test)", "The allow rule Bash"]
    assert list(found.unheld) == ["The deny rule Agent(Explore)"]


def test_an_exception_in_opencodes_rules_is_named_and_never_turned_round(sandbox):
    bash = {"git *": "deny", "git status*": "allow", "npm *": "allow", "npm publish*": "ask", "ls *": "allow"}
    found = translated(sandbox, "opencode.jsonc", {"permission": {"bash": bash, "webfetch": "deny"}})
    assert found.allow == {"commands": ["git status*", "ls *"]} and found.deny == {"tools": ["fetch"]}
    assert list(found.unheld) == ['The deny rule bash: "git *"']


def test_code_in_codexs_rules_is_never_run(sandbox):
    text = 'prefix_rule(pattern=open("made", "w"), decision="forbidden")\nprefix_rule(pattern=["gh", "pr view"])\n'
    found = translated(sandbox, ".codex/rules/a.rules", text)
    assert found.allow == {"commands": ["gh 'pr view'"]} and len(found.unheld) == 1
    assert not (sandbox.project / "made").exists()


@pytest.mark.parametrize("text", ["```json\n{}\n```", '{"permissions": []}', "[1]", '{"permissions": {"deny": ['])
def test_a_file_that_cannot_be_read_is_named(sandbox, text):
    [why] = translated(sandbox, ".claude/settings.json", text).unheld.values()
    assert "Markdown fence" in why or "```" not in text


def test_import_shows_a_diff_and_writes_it_only_on_a_yes(sandbox):
    hooks = {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "guard", "timeout": 5}]}],
        "SessionStart": [{"hooks": [{"type": "command", "command": "greet"}]}],
    }
    permissions = {"allow": ["Bash(make:*)", "Bash(git *)"], "ask": ["Bash(git push *)"]}
    of_user(sandbox, ".claude/settings.json", json.dumps({"permissions": permissions, "hooks": hooks}))
    of_user(
        sandbox, ".codex/config.toml", '[mcp_servers.docs]\nurl = "https://a.example"\nbearer_token_env_var = "T"\n'
    )
    server = {"type": "local", "command": ["run", "it"], "environment": {"KEY": "{env:KEY}"}}
    sandbox.write("opencode.json", json.dumps({"mcp": {"shop": server}}))
    sandbox.configure(before := '# Mine.\r\nmodel = "test"\r\n[Allow]\r\ncommands = ["ls"]\r\n')
    sandbox.command("trust")
    shown = sandbox.command("import", input="maybe\n").stdout
    assert '+commands = ["ls", "make:*"]' in shown and "the ask rule git push * may make an exception" in shown
    assert "The SessionStart hook `greet`" in shown and (sandbox.home / "config.toml").read_bytes() == before.encode()
    assert not (sandbox.project / ".orca").exists()
    sandbox.command("import", input="y\nyes\n")
    written = (sandbox.home / "config.toml").read_bytes().decode()
    assert written.startswith("# Mine.\r\n") and "\n" not in written.replace("\r\n", "")
    own = tomllib.loads(written)
    assert own["hooks"] == [
        {"on": "before_tool", "command": "guard", "dialect": "claude", "tools": ["Bash"], "timeout": 5}
    ]
    assert own["mcp_servers"]["docs"] == {"url": "https://a.example", "headers": {"Authorization": "Bearer ${T}"}}
    servers = tomllib.loads((sandbox.project / ".orca/config.toml").read_text())["mcp_servers"]
    assert servers == {"shop": {"command": "run", "args": ["it"], "env": {"KEY": "${KEY}"}}}
    assert [each.name for each in (sandbox.project / ".orca").iterdir()] == ["config.toml"]
    assert sandbox.command("import").stdout.count("has all that can be imported") == 2


GUARD = """import json, sys
event = json.load(sys.stdin)
print("checking", file=sys.stderr)
if event["tool_input"]["file_path"].endswith("lock.txt"):
    print(json.dumps({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Locked."}}))
elif event["tool_input"]["file_path"].endswith("odd.txt"):
    sys.exit(1)
"""


def test_a_hook_in_claude_codes_dialect_gets_its_event_and_is_understood(sandbox):
    sandbox.write("guard.py", GUARD), sandbox.write("lock.txt", "old\n")
    sandbox.configure(
        '[[hooks]]\non = "PreToolUse"\ndialect = "claude"\ntools = "Edit|Write"\n'
        "command = 'python3 \"$CLAUDE_PROJECT_DIR/guard.py\"'\n"
    )
    patch = "*** Begin Patch\n*** Add File: new.txt\n+a\n*** Update File: lock.txt\n@@\n-old\n+new\n*** End Patch"
    steps = tool("read_file", path="lock.txt"), edit("lock.txt", "old", "new"), tool("apply_patch", input=patch)
    events = sandbox.run(*steps, tool("write_file", path="odd.txt", content=""))
    assert errors(events) == [False, True, True, False] and "Locked." in results(events)[2]["denial"]
    assert (sandbox.project / "lock.txt").read_text() == "old\n" and "failed" in of_type(events, "notice")[0]["message"]
