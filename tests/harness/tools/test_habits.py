"""These tests make tool calls in the forms that other harnesses have taught models to write."""

import pytest

from harness.kernel import ToolCallEvent
from support.tools import call

EDIT = {"path": "a", "old_text": "x", "new_text": "y"}


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("read_file", {"file_path": "a", "offset": "2", "limit": ""}, {"path": "a", "offset": 2}),
        ("read_file", {"filePath": "a", "start_line": 2, "end_line": "3"}, {"path": "a", "offset": 2, "limit": 2}),
        ("read_file", {"path": "a", "view_range": [2, -1], "explanation": "To see"}, {"path": "a", "offset": 2}),
        ("edit_file", {"file_path": "a", "old_string": "x", "new_string": "y"}, EDIT),
        ("edit_file", {"command": "str_replace", "path": "a", "old_str": "x", "new_str": "y"}, EDIT),
        ("edit_file", {"path": "a", "edits": '[{"oldText": "x", "newText": "y"}]'}, EDIT),
        ("edit_file", {**EDIT, "replaceAll": "True"}, {**EDIT, "replace_all": True}),
        ("write_file", {"path": "b", "file_path": "b", "file_text": ""}, {"path": "b", "content": ""}),
        ("shell", {"command": "true", "description": "Check", "timeout": 120000}, {"command": "true", "timeout": 120}),
        (
            "shell",
            {"cmd": ["bash", "-lc", "true"], "workdir": ".", "timeout_ms": 500},
            {"command": "true", "timeout": 0.5},
        ),
        ("shell", {"command": ["echo", "a b"], "cwd": "sub", "access": ""}, {"command": "cd sub && echo 'a b'"}),
        ("shell", {"command": "true; true", "workdir": "sub"}, {"command": "cd sub && { true; true\n}"}),
        ("shell", {"command": "true", "run_in_background": False}, {"command": "true"}),
        (
            "shell",
            {"command": "true", "sandbox_permissions": "require_escalated"},
            {"command": "true", "access": "full"},
        ),
        (
            "grep",
            {"pattern": "x", "-C": 1, "-n": True, "-i": True},
            {"pattern": "x", "context": 1, "ignore_case": True},
        ),
        ("grep", {"query": "x", "output_mode": "files_with_matches"}, {"pattern": "x", "files_only": True}),
        ("glob", {"pattern": "*", "directory": "sub"}, {"pattern": "*", "path": "sub"}),
        ("process", {"action": "LIST"}, {"action": "list"}),
    ],
)
async def test_what_is_plainly_meant_is_what_hooks_see(bench, name, given, meant):
    bench.put("a", "x\n2\n3\n"), bench.put("sub/c")
    await bench.ok("read_file", path="a")
    await bench.ok(name, **given)
    assert [event for event in bench.events if isinstance(event, ToolCallEvent)][-1].arguments == meant


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("read_file", {"path": "a", "file_path": "b"}, "file_path means path, which has another value"),
        ("read_file", {"path": "a", "ofset": 2}, "For ofset, write offset. Call it as read_file(path,"),
        ("read_file", {"path": "a", "end_line": 3, "limit": 1}, "Call it as read_file("),
        ("grep", {"pattern": "a", "-v": True}, "Call it as grep(pattern, path?, glob?, context?, files_only?)"),
        ("write_file", {"path": "b", "content": "x", "append": True}, "append: Extra"),
    ],
)
async def test_what_is_ambiguous_is_refused_with_the_right_call(bench, name, given, said):
    assert said in await bench.refused(name, **given)


async def test_a_command_for_the_background_becomes_a_process(bench):
    assert "[Process 1: running.]" in await bench.ok("shell", command="sleep 60", run_in_background=True)
    assert "stopped by you" in await bench.ok("call_tool", name="process", action="kill", shell_id="1")


async def test_several_edits_in_one_call_are_made_together_or_not_at_all(bench):
    file = bench.put("a", "x\ny\n")
    await bench.ok("read_file", path="a")
    edits = [{"old_string": "x", "new_string": "1"}, {"old_string": "z", "new_string": "2"}]
    assert "in edit 2" in await bench.refused("edit_file", path="a", edits=edits) and file.read_text() == "x\ny\n"
    await bench.batch(call("edit_file", path="a", edits=[edits[0], {"old_string": "y", "new_string": "2"}]))
    assert file.read_text() == "1\n2\n"
