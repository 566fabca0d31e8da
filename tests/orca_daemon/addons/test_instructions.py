import os

import pytest

from harness.context import view
from harness.context.view import CompactionPlan
from harness.kernel import Transcript
from orca_daemon.addons.instruction_files import MAX_CHARS

READ = "read_file", {"path": "a/b/code.py"}


def test_nothing_adds_nothing(bench):
    bench.write("project/AGENTS.md", " \n")
    assert bench.run() == []
    assert (bench.addons.system(), bench.addons.tools, bench.warnings) == ("", [], [])
    assert not (bench.folder / "state").exists()


def test_the_system_prompt_goes_from_the_general_to_the_near(bench):
    bench.write("state/AGENTS.md", "Mine.")
    bench.write("AGENTS.md", "Above.")
    bench.write("project/AGENTS.md", f"\ufeffRoot.\r\nUse {bench.key}.\r\n")
    assert "Above." not in bench.refresh().system()
    bench.write(".git", "gitdir: elsewhere")
    bench.restart()
    system = bench.refresh().system()
    assert system.index("Mine.") < system.index("Above.") < system.index("\nRoot.\nUse [hidden key].")
    assert str(bench.folder) not in system and bench.run() == []


def test_a_change_is_a_notice_and_leaves_the_system_prompt(bench):
    path = bench.write("project/AGENTS.md", "Tabs.")
    system = bench.refresh().system()
    path.write_text("Spaces.")
    [told] = bench.run()
    assert "has changed" in told and told.endswith("Spaces.") and bench.run() == []
    path.unlink()
    assert bench.run() == ["[The instructions from AGENTS.md no longer apply.]"]
    assert bench.addons.system() == system


@pytest.fixture
def nested(bench):
    for name, text in {"a/AGENTS.md": "Outer.", "a/b/AGENTS.md": "Inner.", "c/AGENTS.md": "Other."}.items():
        bench.write(f"project/{name}", text)
    bench.write("project/a/b/code.py", "x = 1\n")
    return lambda *calls: [text.splitlines()[-1] for text in bench.run(*calls)]


def test_nested_ones_come_once_after_a_read_or_a_write(bench, nested):
    assert nested() == []
    assert nested(READ, READ) == ["Outer.", "Inner."]
    bench.restart()
    assert nested(READ, ("write_file", {"path": "c/new.py", "content": ""})) == ["Other."]


def test_they_outlast_every_trim_and_come_again_only_after_a_rewind(bench, nested):
    messages = bench.transcript.messages
    nested(READ)
    for plan in CompactionPlan(len(messages), 0), CompactionPlan(0, 0, summary="Earlier."):
        sent = "\n".join(each.text for each in view.head(Transcript(messages), len(messages), plan))
        assert sent.count("Outer.") == sent.count("Inner.") == 1
        messages.append(plan.to_message())
        assert nested(READ) == []
    messages.clear()
    assert nested(READ) == ["Outer.", "Inner."]


@pytest.mark.parametrize(
    ("target", "reason"), [("outside.md", "outside"), ("project/.env", "secret"), ("project/denied.md", "deny rule")]
)
def test_a_link_does_not_bring_in_what_a_read_would_not(bench, target, reason):
    bench.write(target, "Private.")
    bench.write("project/a/b/code.py", "")
    bench.link("project/AGENTS.md", target)
    bench.link("project/a/AGENTS.md", target)
    assert bench.run(READ) == bench.run(READ) == [] and bench.addons.system() == ""
    assert [reason in warning for warning in bench.warnings] == [True, True]


def test_links_within_the_project_and_the_users_own_are_followed(bench):
    bench.write("project/CLAUDE.md", "Shared.")
    bench.write("dotfiles/agents.md", "Mine.")
    bench.link("project/AGENTS.md", "project/CLAUDE.md")
    bench.link("state/AGENTS.md", "dotfiles/agents.md")
    assert "Shared." in bench.refresh().system() and "Mine." in bench.addons.system()


def test_a_long_one_is_cut_and_both_sides_are_told(bench):
    bench.write("project/AGENTS.md", "A rule.\n" * MAX_CHARS)
    assert bench.refresh().system().endswith("A rule.\n[The rest of this file is not shown.]")
    assert len(bench.addons.system()) < MAX_CHARS + 100 and "32,000" in bench.warnings[0]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_what_is_not_text_is_skipped(bench):
    bench.write("state/AGENTS.md", "Rules.".encode("utf-16"))
    os.mkfifo(bench.folder / "project/AGENTS.md")
    assert bench.refresh().system() == ""
    assert "UTF-8" in bench.warnings[0] and "not a file" in bench.warnings[1]


def test_a_key_that_is_learned_later_is_masked_too(bench):
    bench.write("project/AGENTS.md", "Use sk-from-the-keyring.")
    bench.refresh()
    bench.keys.append("sk-from-the-keyring")
    assert bench.run() == [] and bench.addons.system().endswith("Use [hidden key].")
