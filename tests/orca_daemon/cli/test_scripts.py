"""These tests use `orca-daemon run` as a script does."""

import json
import subprocess
import threading

import pytest

from orca_daemon.cli import parser
from orca_daemon.cli.stored import chosen_session
from support.daemon import of_type
from support.editor import Editor
from support.model_server import END, delta, held, tool

SCHEMA = '{"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}'


def test_a_pipe_gets_the_final_answer_alone_and_denials_are_said_on_standard_error(sandbox):
    call = {"index": 0, "id": "c", "function": {"name": "shell", "arguments": '{"command": "touch a"}'}}
    looking = delta(content="Let me look.") + delta(tool_calls=[call]) + delta("tool_calls") + END
    (gate := threading.Event()).set()
    sandbox.model.play(held(looking, gate), "Fix the sum")
    done = sandbox.command("run", "Go.", *sandbox.flags)
    assert (
        done.stdout == "Fix the sum\n" and "Let me look.\n> shell" in done.stderr and "Fix the sum" not in done.stderr
    )
    assert done.stderr.endswith("Calls denied, with nobody to ask: 1.\n")


@pytest.mark.parametrize("text", [SCHEMA, f"\ufeff// The count\r\n{SCHEMA[:-1]},}}\r\n"])
def test_an_answer_that_does_not_fit_the_schema_is_tried_again(sandbox, text):
    flags = ["--output-schema", sandbox.write("schema.json", text).name]
    events = sandbox.run("Three.", '{"count": "3"}', 'Here:\n```json\n{"count": 3}\n```', flags=flags)
    assert json.loads(events[-1]["text"]) == {"count": 3} and len(of_type(events, "notice")) == 2
    assert "required" in sandbox.model.sent(0) and "at $.count, '3' is not of type 'integer'" in sandbox.model.sent()


def test_the_tries_are_bounded(sandbox):
    flags = ["--output-schema", sandbox.write("schema.json", SCHEMA)]
    assert sandbox.run(*['{"count": NaN}'] * 9, flags=flags, code=1)[-1]["code"] == "schema"
    assert len(sandbox.model.requests) == 4


@pytest.mark.parametrize(
    ("text", "said"),
    [("{", "cannot read"), ("[]", "JSON object"), ('{"type": 3}', "no JSON Schema"), ('{"$ref": "b.json"}', "outside")],
)
def test_a_schema_that_cannot_be_used_is_named(sandbox, text, said):
    assert said in sandbox.run("{}", flags=["--output-schema", sandbox.write("a.json", text)], code=2)[-1]["message"]


def test_an_ephemeral_run_leaves_its_work_and_nothing_else(sandbox):
    sandbox.run(tool("write_file", path="a.txt", content="MARKER"), prompt="MARKER", flags=["--ephemeral"])
    assert (sandbox.project / "a.txt").exists()
    assert not [each for each in sandbox.home.rglob("*") if each.is_file() and b"MARKER" in each.read_bytes()]
    assert "keeps no session" in sandbox.run(flags=["--ephemeral", "--worktree"], code=2)[-1]["message"]


def test_the_chat_continues_a_persons_session_and_a_script_the_latest(sandbox):
    editor = Editor(sandbox)
    editor.prompt()
    scripted = sandbox.run()[-1]["sessionId"]
    found = [chosen_session(parser.parse([each, "--continue"]), sandbox.launch()) for each in ("chat", "run")]
    assert found == [editor.session, scripted]


def test_bash_completes_commands_and_flags(sandbox):
    script = sandbox.command("completion", "bash").stdout
    asking = "COMP_WORDS=(orca-daemon run --eph); COMP_CWORD=2; _shtab_orca_daemon; echo ${COMPREPLY[@]}"
    assert (
        subprocess.run(["bash"], input=f"{script}\n{asking}", capture_output=True, text=True).stdout == "--ephemeral\n"
    )
