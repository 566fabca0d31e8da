import json

import pytest

from support.confining import needs_sandbox
from support.daemon import errors, eventually, of_type, results
from support.editor import Editor
from support.model_server import edit, tool


def hook(on, command, **more):
    return "[[hooks]]\n" + "".join(
        f"{k} = {json.dumps(v)}\n" for k, v in {"on": on, "command": command, **more}.items()
    )


def shell(command):
    return tool("shell", command=command)


def test_a_formatter_runs_once_for_a_batch_merges_with_typing_and_is_undone_with_the_edit(sandbox, model):
    sandbox.configure(hook("after_edit", 'sed -i "s/=/ = /" "$ORCA_FILE"; echo >> ../runs', paths="*.py"))
    editor = Editor(sandbox)
    file = editor.open(sandbox.write("$(my) file.py", "top\n\na\n\nb\n"))
    editor.type(file, "top", "top typed")
    edits = [
        edit(file.name, "a\n", "a=1\n"),
        edit(file.name, "b\n", "b=2\n"),
        tool("write_file", path="x.md", content="="),
    ]
    assert not any(errors(editor.prompt(tool("read_file", path=file.name), edits)))
    assert editor.text(file) == "top typed\n\na = 1\n\nb = 2\n" and "+a = 1" in model.sent()
    assert (sandbox.folder / "runs").read_text() == "\n" and (sandbox.project / "x.md").read_text() == "="
    assert not editor.orca("review/undo")["conflicts"] and editor.text(file) == "top typed\n\na\n\nb\n"


def test_a_guard_refuses_before_anybody_is_asked_and_in_subagents(sandbox):
    sandbox.configure(
        hook("PreToolUse", "if tee ../seen | grep -q deploy; then echo No. >&2; exit 2; fi", tools="Bash|Edit")
    )
    events = sandbox.run(
        tool("subagent", task="Go."), shell("touch deploy"), "Done.", tool("glob", pattern="deploy"), mode="ask"
    )
    assert results(events)[1]["output"] == "Denied: the user's hook refuses it. No." and not of_type(events, "notice")
    seen = json.loads((sandbox.folder / "seen").read_text())
    assert (seen["event"], seen["tool"], seen["arguments"]) == ("before_tool", "shell", {"command": "touch deploy"})


@pytest.mark.parametrize("command", ["no-such-program", "sleep 60", "kill -9 $$", "exit 1"])
def test_a_guard_that_cannot_run_refuses(sandbox, command):
    sandbox.configure(hook("before_tool", command, timeout=0.5))
    events = sandbox.run(shell("touch a"))
    assert errors(events) == [True] and not (sandbox.project / "a").exists()
    assert "failed" in of_type(events, "notice")[0]["message"]


def test_a_run_goes_on_until_the_check_passes_but_not_for_ever(sandbox, model):
    sandbox.configure(hook("before_end", "ls fixed"))
    assert sandbox.run("Done.", shell("touch fixed"), "Now.")[-1]["text"] == "Now." and "No such file" in model.sent()
    (sandbox.project / "fixed").unlink(), model.requests.clear()
    assert "still fails" in of_type(sandbox.run(), "notice")[-1]["message"] and len(model.requests) == 6


def test_a_prompt_gets_what_its_hook_prints_or_is_handed_back(sandbox, model):
    sandbox.configure(hook("prompt", "if grep -q password; then echo Not that.; exit 2; fi; echo TICKET-7"))
    editor = Editor(sandbox)
    editor.prompt()
    assert "TICKET-7" in model.sent()
    assert editor.orca("session/send", text="My password")["outcome"] == "unsent" and len(model.requests) == 1
    assert "Not that." in of_type(editor.events(), "error")[0]["message"]


def test_the_users_and_the_workspaces_add_up_and_one_after_a_tool_can_object(sandbox):
    sandbox.configure(hook("notify", 'echo "$ORCA_MESSAGE" >> ../told'))
    sandbox.write(".orca/config.toml", hook("after_tool", "echo Too loud.; exit 2")), sandbox.command("trust")
    editor = Editor(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda _: eventually((sandbox.folder / "told").exists) and {"decision": "once"}
    assert results(editor.prompt(shell("touch a")))[0]["output"].endswith("objects:]\nToo loud.")
    eventually(lambda: (sandbox.folder / "told").read_text() == "Orca needs your answer.\nOrca is done.\n")


@needs_sandbox
def test_in_the_sandbox_a_hook_is_confined_unless_it_says_otherwise(sandbox):
    sandbox.configure(hook("prompt", "touch in ~/out; true") + hook("prompt", "touch ~/free", sandbox=False))
    sandbox.run(mode="sandbox")
    assert [each.exists() for each in (sandbox.project / "in", sandbox.folder / "out", sandbox.folder / "free")] == [
        1,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (hook("someday", "x"), "hooks.on: Input should be 'prompt'"),
        (hook("prompt", "x", tools=["shell"]), "tools goes with"),
        (hook("prompt", "x", tool="shell"), "Did you mean tools?"),
        ('mode =\xa0"auto"', "no-break space (U+00A0)"),
        ("mode = \u201cauto\u201d\n", "left double quotation mark"),
    ],
)
def test_a_mistake_in_the_config_is_named(sandbox, text, complaint):
    sandbox.configure(text)
    assert complaint in sandbox.run(code=2)[-1]["message"]


@needs_sandbox
def test_the_users_own_notify_hook_is_never_confined_and_a_workspaces_is(sandbox):
    sandbox.configure(hook("notify", "touch ~/mine"))
    sandbox.write(".orca/config.toml", hook("notify", "touch ~/theirs; touch ran")), sandbox.command("trust")
    Editor(sandbox, mode="sandbox").prompt()
    eventually(lambda: (sandbox.folder / "mine").exists() and (sandbox.project / "ran").exists())
    assert not (sandbox.folder / "theirs").exists()
