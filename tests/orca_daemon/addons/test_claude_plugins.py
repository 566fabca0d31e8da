"""These tests install plugins and marketplaces that are made for Claude Code, and use what they bring."""

import json
import sys
from pathlib import Path

import pytest

from orca_daemon.addons.tool_lists import ToolList
from support.confining import needs_sandbox
from support.daemon import errors, results
from support.git import commit_all, git
from support.model_server import tool

SERVER = str(Path(__file__).parents[2] / "support/mcp_server.py")
HOOKS = {
    "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh"}]}],
    "Stop": [{"hooks": [{"type": "command", "command": 'sh "${CLAUDE_PLUGIN_ROOT}/loop.sh"'}, {"type": "prompt"}]}],
}
FILES = {
    ".claude-plugin/plugin.json": '{"name": "Shop_Tools", "commands": ["./extra/count.md"],}',
    "commands/ship.md": "---\nallowed-tools: Bash(git add:*)\n---\nShip $1 with ${CLAUDE_PLUGIN_ROOT}/x.",
    "extra/count.md": "Count.",
    "extra/README.md": "This is no command.",
    "agents/checker.md": "---\ndescription: Checks.\ntools: Read, BashOutput\n---\nCheck well.",
    "skills/Pack It/SKILL.md": "---\ndescription: Packs.\n---\nPack.",
    "hooks/hooks.json": json.dumps({"hooks": HOOKS}),
    "guard.sh": "if grep -q forbidden; then echo 'Not that.' >&2; exit 2; fi",
    "loop.sh": "jq -r .transcript_path",
    ".mcp.json": json.dumps({"till": {"command": sys.executable, "args": [SERVER, "${ABSENT:-a}"]}}),
}


def make(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("mode", ["auto", pytest.param("sandbox", marks=needs_sandbox)])
def test_a_plugin_brings_its_commands_agents_skills_servers_and_hooks(sandbox, model, mode):
    sandbox.env["ORCA_DAEMON_HOME"] = str(sandbox.folder / "Application Support")
    shown = sandbox.command("plugin", "add", str(make(sandbox.folder / "source", FILES))).stdout
    for part in "Added shop-tools", "commands: ship, count\n", "agents: checker", "skills: Pack-It", "server till":
        assert part in shown
    assert "reads the other agent's transcript" in shown and "only commands run as hooks" in shown
    steps = tool("shell", command="echo forbidden"), tool("shell", command="touch made")
    events = sandbox.run(*steps, prompt="/ship today", mode=mode)
    assert errors(events) == [True, False] and "Not that." in results(events)[0]["denial"]
    sent = model.sent(0)
    assert "Ship today with " in sent and "plugins/shop-tools/x" in sent
    assert "agent__checker" in sent and "skill__Pack-It" in sent and "shop-tools-till" in sent


def test_a_marketplace_lists_its_plugins_and_installs_those_that_are_named(sandbox):
    far = make(sandbox.folder / "far", {"inner/commands/old.md": "Old."})
    commit_all(far), git(far, "tag", "v1")
    (far / "inner/commands/old.md").rename(far / "inner/commands/new.md"), commit_all(far)
    entries = [
        {"name": "near", "source": "./plugins/near", "description": "Is near."},
        {"name": "far", "source": {"source": "git-subdir", "url": far.as_uri(), "path": "inner", "ref": "v1"}},
        {"name": "outside", "source": "./../far"},
        {"name": "packed", "source": {"source": "npm", "package": "x"}},
    ]
    files = {".claude-plugin/marketplace.json": json.dumps({"plugins": entries}), "plugins/near/commands/a.md": "A."}
    commit_all(market := make(sandbox.folder / "market", files))
    assert "near: Is near." in sandbox.command("plugin", "add", market.as_uri()).stderr
    shown = sandbox.command("plugin", "add", market.as_uri(), "near", "Far@market").stdout
    assert shown == "Added near: Is near.\n  commands: a\nAdded far\n  commands: old\n"
    assert "leads outside" in sandbox.command("plugin", "add", str(market), "outside").stderr
    assert "neither from a folder nor from git" in sandbox.command("plugin", "add", str(market), "packed").stderr


@pytest.mark.parametrize(
    ("entry", "ours"),
    [("BashOutput", "process"), ("KillShell", "process"), ("runTests", "shell"), ("Edit(docs/**)", "edit_file")],
)
def test_a_name_for_less_than_our_tool_can_do_denies_it_but_never_allows_it(entry, ours):
    assert ToolList.of([entry]) == ToolList() and ToolList.of([entry], widely=True).has(ours)
