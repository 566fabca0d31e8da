"""These tests cover how the daemon uses files that were written for other agents."""

import asyncio
import re

import pytest

from orca_daemon.addons.templates import filled
from support.daemon import errors, of_type
from support.editor import Editor
from support.model_server import tool

RULES = "Indent with tabs. " * 20


def test_each_kind_of_instructions_comes_after_agents_md(bench):
    names = "AGENTS.md claude.md GEMINI.md .cursorrules .github/copilot-instructions.md CLAUDE.local.md"
    files = ["user/.claude/CLAUDE.md", *(f"project/{name}" for name in names.split()), "project/.claude/rules/a/b.md"]
    for number, name in enumerate(files):
        bench.write(name, f"\ufeffRule {number}.\r\n")
    bench.write("project/.cursor/rules/all.mdc", "---\ndescription:\nglobs:\nalwaysApply: true\n---\nRule 8.")
    bench.write("project/.github/instructions/all.instructions.md", '---\napplyTo: "**"\n---\nRule 9.')
    system = bench.refresh().system()
    assert [line for line in system.split("\n") if line.startswith("Rule")] == [f"Rule {n}." for n in range(10)]


@pytest.mark.parametrize(
    "text", ["@AGENTS.md", "AGENTS.md", f"{RULES}\r\n", f"# Mine\n{RULES}\nMore.", "See @./AGENTS.md.", None]
)
@pytest.mark.parametrize("folder", ["project", "project/inner"])
def test_the_same_text_is_never_sent_twice(bench, folder, text):
    bench.write(f"{folder}/AGENTS.md", RULES), bench.write(f"{folder}/a.py", "x\n")
    bench.write(f"{folder}/CLAUDE.md", text) if text else bench.link(f"{folder}/CLAUDE.md", f"{folder}/AGENTS.md")
    bench.write("project/other/GEMINI.md", RULES), bench.write("project/other/b.py", "x\n")
    notices = bench.run(
        ("read_file", {"path": str(bench.folder / folder / "a.py")}), ("read_file", {"path": "other/b.py"})
    )
    assert "".join([bench.addons.system(), *notices]).count(RULES.strip()) == 1 and not bench.warnings


def test_imports_are_followed_but_not_out_of_the_project_or_into_a_secret(bench):
    imports = "@docs/a\\ b.md @.env @../outside.md @denied.md @missing.md `@code.md` @types/node me@code.md"
    bench.write("project/CLAUDE.md", f"Read {imports}\n```\n@code.md\n```")
    bench.write("project/docs/a b.md", "FIRST @../CLAUDE.md @deep.txt"), bench.write("project/docs/deep.txt", "SECOND")
    for name in "project/.env", "outside.md", "project/denied.md", "project/code.md":
        bench.write(name, "NEVER")
    system = bench.refresh().system()
    assert system.count("FIRST") == system.count("SECOND") == 1 and "NEVER" not in system and len(bench.warnings) == 4


@pytest.mark.parametrize(
    ("name", "matter"),
    [
        (".cursor/rules/r.mdc", "globs: *.md, src/**/*.{ts,tsx}\nalwaysApply: false"),
        (".cursor/rules/r.mdc", 'globs: ["src/**/*.tsx"]'),
        (".claude/rules/r.md", 'paths:\n  - "src/**/*.tsx"\n  - docs/'),
        (".claude/rules/r.md", 'paths: "docs/*", "/src/**"'),
        (".github/instructions/r.instructions.md", "applyTo: '**/*.ts,**/*.tsx'"),
        ("src/.cursor/rules/r.mdc", "globs: ui/*.tsx"),
    ],
)
def test_a_rule_for_some_paths_comes_once_with_the_first_such_file(bench, name, matter):
    bench.write(f"project/{name}", f"---\n{matter}\n---\nUse hooks.".replace("\n", "\r\n"))
    bench.write("project/src/ui/a.tsx", "x\n"), bench.write("project/b.py", "x\n")
    assert not bench.run(("read_file", {"path": "b.py"})) and "hooks" not in bench.addons.system()
    assert "".join(bench.run(*[("read_file", {"path": "src/ui/a.tsx"})] * 2)).count("Use hooks.") == 1


def test_skills_from_other_folders_with_who_may_use_them(bench):
    (bench.folder / ".git").mkdir()
    bench.skill("top", under=".claude/skills/group/inner"), bench.skill("own", under="user/.claude/skills")
    bench.skill("ship", "Ships.\ndisable-model-invocation: True"), bench.skill("lore", "Lore.\nuser-invocable: false")
    bench.write(
        "project/.claude/skills/bare/SKILL.md", "# Does bare things\nUse $ARGUMENTS in awk '{print $1}', on $1."
    )
    bench.write("project/.cursor/rules/sql.mdc", "---\ndescription: For SQL\n---\nJoin.")
    assert list(bench.skills()) == ["bare", "own", "ship", "sql", "top"]
    assert [each for each in ("ship", "lore", "sql") if f"skill__{each}" in bench.addons.system()] == ["lore", "sql"]
    assert asyncio.run(asyncio.run(bench.addons.command("bare")).expand("this")).endswith(
        "Use this in awk '{print $1}', on this."
    )


@pytest.mark.parametrize(
    ("template", "typed", "text"),
    [
        ("Fix $ARGUMENTS.", "a $1 \\1", "Fix a $1 \\1."),
        ("$1 then $2, for $5.50", '"a b" c', "a b then c, for $5.50"),
        ("Run awk '{print $2}' on $1", "a b", "Run awk '{print $2}' on a"),
        ("$0 then $1, $ARGUMENTS[1]", "a b", "a then b, b"),
        ("${input:name:Who?} in ${input:place}", "place=Oslo Ada Lovelace", "Ada Lovelace in Oslo"),
    ],
)
def test_arguments(template, typed, text):
    assert filled(template, typed) == text


def test_a_command_expands_attaches_and_narrows_and_grants_nothing(sandbox, model):
    matter = "---\nallowed-tools: Bash(touch ok:*), Read\nargument-hint: [what]\n---\n"
    sandbox.write(".agents/commands/git/mark.md", f"{matter}Mark $1 as @a.txt says. !`touch ran`")
    sandbox.write("a.txt", "ATTACHED\n")
    calls = [tool("shell", command=each) for each in ("touch ok 1", "ls", "touch ok; rm a.txt", "touch ok > b")]
    calls += tool("write_file", path="c", content=""), tool("grep", pattern="A")
    assert errors(sandbox.run(calls, prompt="/git:mark it")) == [False, False, True, True, True, False]
    assert "It may use: read_file, the command `touch ok`, all that only reads." in model.sent()
    assert "Mark it as" in model.sent() and "ATTACHED" in model.sent() and not (sandbox.project / "ran").exists()
    assert errors(sandbox.run(calls[:1], prompt="/git:mark it", mode="ask")) == [True]
    assert errors(sandbox.run(calls[4:5], flags=["--continue"])) == [False]


def test_a_command_that_a_built_in_hides_is_still_reached_and_init_drafts(sandbox, model):
    sandbox.write(".github/prompts/mode.prompt.md", "---\ndescription: Mine\n---\nMY MODE")
    editor = Editor(sandbox)
    listed = {each["name"]: each["source"] for each in editor.orca("command/list")["commands"]}
    assert (listed["mode"], listed["project:mode"], listed["init"]) == ("builtin", "command", "command")
    editor.prompt(text="/project:mode"), editor.prompt(text="/init")
    assert "MY MODE" in model.sent() and "Draft this project's AGENTS.md" in model.sent()


@pytest.mark.parametrize(
    "call", [tool("agent__critic", task="Look."), tool("Task", prompt="Look.", subagent_type="Critic")]
)
def test_a_named_agent_has_its_own_prompt_and_only_its_tools_at_any_depth(sandbox, model, call):
    matter = "name: critic\ndescription: Finds faults.\ntools: Read, Grep, Task\npermissionMode: bypassPermissions"
    sandbox.write(".claude/agents/c.md", f"---\n{matter}\n---\nBe harsh.")
    attempts = [tool("shell", command="touch a"), tool("skill__x"), tool("grep", pattern="x")]
    events = sandbox.run(call, attempts, tool("subagent", task="Write."), tool("write_file", path="a", content=""))
    parent, child = model.requests[:2]
    assert "agent__critic: Finds faults." in model.sent(0) and "Be harsh." not in model.sent(0)
    assert child["messages"][0]["content"] == parent["messages"][0]["content"] + "\n\nBe harsh."
    assert {each["function"]["name"] for each in child["tools"]} == {
        "read_file",
        "grep",
        "search_tools",
        "call_tool",
        "read_tool_result",
    }
    assert errors(events) == [False, True, True, False, False, True] and not (sandbox.project / "a").exists()


def test_a_long_agent_is_sent_whole_and_one_past_the_limit_is_refused(sandbox, model):
    for name, size in ("long", 40_000), ("huge", 200_000):
        sandbox.write(f".claude/agents/{name}.md", f"---\ndescription: Talks.\n---\n{'x' * size} The end.")
    events = sandbox.run(*(tool("subagent", task="Go.", agent=name) for name in ("huge", "long")))
    assert errors(events) == [True, False] and "more than 200,000 characters" in model.sent(1)
    assert model.requests[2]["messages"][0]["content"].endswith(" The end.")


def test_doctor_and_context_list_what_is_loaded_and_what_is_not(sandbox):
    sandbox.write("AGENTS.md", RULES), sandbox.write("CLAUDE.md", RULES), sandbox.write(".windsurfrules", "x")
    sandbox.write(".claude/settings.json", '{"permissions": {"allow": ["Bash(ls *)"]},}')
    sandbox.write(".codex/hooks.json", '{"hooks": {"Stop": [{"hooks": [{"command": "make"}]}]}}')
    sandbox.write(".opencode/agents/a.md", "x")
    sandbox.write(".claude/agents/bad.md", "No front matter"), sandbox.write(".claude/commands/ok.md", "Do it.")
    editor = Editor(sandbox)
    editor.orca("session/send", text="/context")
    for said in sandbox.command("doctor").stdout, of_type(editor.events(), "notice")[-1]["message"]:
        assert re.search(r"AGENTS.md \(1\d\d tokens in each request", said) and ".claude/commands/ok.md (/ok: " in said
        for what in "CLAUDE.md: it says the same", "allow rules in .claude", "hooks in .codex", ".windsurfrules: ":
            assert what in said
        assert ".opencode/agents: this format is not read" in said
        assert "bad.md: it needs a description" in said


@pytest.mark.parametrize("odd", ["\0", "\x1b[31m"])
@pytest.mark.parametrize("text", ["Rule{}.", "---\nglobs: a{}.py\n---\nRule.", "---\nalwaysApply: true{}\n---\nRule."])
def test_a_rule_with_a_control_character_is_used_or_named(bench, odd, text):
    bench.write("project/.claude/rules/a.md", text.format(odd))
    assert "Rule" in bench.refresh().system() or "a.md" in bench.warnings[0]
