import asyncio
import json
import sys
import threading

import pytest

from harness.context import view
from harness.kernel import RunError, Transcript
from orca_daemon.addons import front_matter

SKILLS = "project/.agents/skills"


def test_a_few_are_listed_and_the_body_loads_on_use(bench):
    bench.skill("deploy", "Ships a release.", f"Run ship with {bench.key}.")
    bench.run(("call_tool", {"name": "skill__deploy", "arguments": {}}))
    assert "skill__deploy: Ships a release." in bench.addons.system() and "Run ship" not in bench.addons.system()
    assert bench.results[0].text.endswith("\nRun ship with [hidden key].")
    assert asyncio.run(asyncio.run(bench.addons.commands())[0].expand("now")) == bench.results[0].text


def test_a_skill_in_use_outlasts_a_summary(bench):
    bench.skill("deploy", "Ships a release.", "Run ship.")
    bench.run(("skill__deploy", {}))
    messages = bench.transcript.messages
    for plan in view.CompactionPlan(0, 0, summary="Earlier."), view.CompactionPlan(len(messages), len(messages)):
        assert (
            repr(view.head(Transcript(messages), len(messages), plan)).partition("receipts=({")[0].count("Run ship.")
            == 1
        )


def test_many_cost_one_line_and_are_found_by_search(bench):
    for number in range(20):
        bench.skill(f"filler-{number}")
    bench.skill("pdf", "Extracts tables from documents.")
    bench.run(("search_tools", {"query": "extract a table"}))
    assert "search_tools" in bench.addons.system() and "\n" not in bench.addons.system()
    assert json.loads(bench.results[0].text.splitlines()[0])["name"] == "skill__pdf"


def test_the_project_wins_over_the_home_folder(bench):
    bench.skill("a", "Home.", under="user/.agents/skills")
    bench.skill("b", "Linked.", under="dotfiles")
    bench.link("user/.agents/skills/b", "dotfiles/b")
    bench.skill("a", "Project.")
    assert bench.skills() == {"a": "Project.", "b": "Linked."}


def test_one_that_comes_or_goes_in_mid_session_is_a_notice(bench):
    bench.refresh()
    path = bench.skill("late")
    assert "skill__late" in bench.run()[0] and (bench.addons.system(), bench.addons.tools) == ("", [])
    path.unlink()
    with pytest.raises(RunError, match="no such file"):
        asyncio.run(asyncio.run(bench.addons.commands())[0].expand(""))
    assert bench.run() == ["[There are no skills any more.]"]


def test_its_files_can_be_read_and_no_others(bench):
    bench.skill("a")
    for name in "a/references/guide.md", "a/.env", "a/denied.md", "other.md":
        bench.write(f"{SKILLS}/{name}", "Content.")
    bench.link(f"{SKILLS}/a/link.md", f"{SKILLS}/other.md")
    refused = ["../other.md", str(bench.folder / SKILLS / "other.md"), "link.md", ".env", "denied.md", "none", "\0", 1]
    bench.run(*(("skill__a", {"file": name}) for name in ["references/guide.md", "references", *refused]))
    assert [result.text for result in bench.results[:2]] == ["Content.", "guide.md"]
    assert [result.is_error for result in bench.results[2:]] == [True] * len(refused)


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("\ufeff---\r\nname: a\r\ndescription: Café.\r\n---\r\nBody", "Café."),
        ("\n--- \nName: a\nDescription:\tUse when: it's issue #1\n---", "Use when: it's issue #1"),
        ("---\ndescription: [beta] One:\n  two\n\n  three\nmetadata:\n  x: y\n---\n", "[beta] One: two three"),
        ("---\nname:\xa0a\ndescription:\xa0Pasted.\n---\n", "Pasted."),
        ("---\nname: a # short\ndescription:\n  Use when: asked\n---\n", "Use when: asked"),
        ("---\nname: A Title\ndescription: >-\n  One: 1\n  two\n---\n---\n", "One: 1 two"),
        ('---\nname: "a"\ndescription: "Say \\"no\\" \\ud800"\nallowed-tools: [Read]\n---\n', 'Say "no" ?'),
    ],
)
def test_front_matter_as_people_write_it(bench, text, description):
    bench.write(f"{SKILLS}/a/skill.md", text)
    assert (bench.skills(), bench.warnings) == ({"a": description}, [])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("# Only a title", "must start with"),
        ("---\nname: bad\n---\n", "no description"),
        ('---\ndescription: "open\n---\n', "not YAML"),
        ("---\nname: a\ndescription: Twin.\n---\n", "same name"),
        (b"---\ndescription: caf\xe9\n---\n", "UTF-8"),
    ],
)
def test_a_bad_one_is_skipped_alone_with_one_notice(bench, content, reason):
    bench.skill("a")
    bench.write(f"{SKILLS}/bad/SKILL.md", content)
    bench.write(f"{SKILLS}/README.md", "Not a skill.")
    assert list(bench.skills()) == list(bench.skills()) == ["a"]
    [warning] = bench.warnings
    assert "bad" in warning and reason in warning


def test_one_of_the_project_stays_inside_it(bench):
    bench.skill("out", under="elsewhere")
    bench.link(f"{SKILLS}/out", "elsewhere/out")
    bench.skill("denied")
    path = bench.skill("swapped")
    assert list(bench.skills()) == ["swapped"] and len(bench.warnings) == 2
    path.unlink()
    path.symlink_to(bench.folder / "elsewhere/out/SKILL.md")
    with pytest.raises(RunError, match="outside"):
        asyncio.run(asyncio.run(bench.addons.commands())[0].expand(""))


def test_a_second_start_parses_no_yaml_until_a_file_changes(bench, monkeypatch):
    bench.skill("a", f"First {bench.key}")
    bench.write(f"{SKILLS}/bad/SKILL.md", "---\n---\n")
    bench.refresh()
    assert bench.key not in next((bench.folder / "state/cache").iterdir()).read_text()
    bench.restart()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "yaml", None)
        assert bench.skills() == {"a": "First [hidden key]"} and len(bench.warnings) == 1
    bench.skill("a", "Second.")
    assert bench.skills() == {"a": "Second."}


def test_front_matter_is_parsed_once_and_never_on_the_loop(bench, monkeypatch):
    bench.skill("a")
    bench.refresh()
    bench.skill("b")
    bench.write(f"{SKILLS}/bad/SKILL.md", "---\n---\n")
    for name in ".cursor/rules/rule.mdc", ".claude/agents/agent.md", ".claude/commands/command.md":
        bench.write(f"project/{name}", "---\ndescription: Does it.\n---\nBe brief.\n")
    threads, parse = [], front_matter.parse
    monkeypatch.setattr(front_matter, "parse", lambda text: threads.append(threading.current_thread()) or parse(text))
    assert list(bench.skills()) == ["a", "b", "rule", "command"] and len(bench.warnings) == 1
    assert list(bench.addons.agents.found) == ["agent"]
    assert len(threads) == 5 and threading.current_thread() not in threads


def test_a_broken_or_unwritable_cache_is_harmless(bench):
    path = bench.skill("a")
    bench.refresh()
    [cache] = (bench.folder / "state/cache").iterdir()
    newer = cache.read_text().replace('"version": 2', '"version": 3').replace("Does it.", "Stale.")
    for content in "{", "[]", newer, json.dumps({"version": 2, "files": {str(path): [1]}}):
        cache.write_text(content)
        bench.restart()
        assert bench.skills() == {"a": "Does it."}
    cache.unlink()
    cache.mkdir()
    bench.restart()
    assert (bench.skills(), bench.warnings, list(cache.parent.iterdir())) == ({"a": "Does it."}, [], [cache])
