import json
import os
import sys
import time
from pathlib import Path

import pytest

import support
from support.daemon import KEY, errors, eventually, is_running, of_type, results
from support.editor import Editor
from support.model_server import tool

SCRIPT = str(Path(support.__file__).with_name("mcp_server.py"))
LONG_NAME = "a.dotted." + "long" * 16
ECHO = tool("call_tool", name="one__echoText", arguments={"text": "hi"})


def server(*quirks, **more):
    return {"command": sys.executable, "args": [SCRIPT, *quirks], **more}


def configure(sandbox, **servers):
    (sandbox.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    sandbox.flags += ["--mcp-config", str(sandbox.folder / "mcp.json")]


def search(query):
    return tool("search_tools", query=query)


def outputs(events):
    return [result["output"] for result in results(events)]


def states(editor):
    return {each["name"]: each for each in editor.request("orca/status")["mcpServers"]}


def test_a_thousand_tools_cost_one_line_and_are_found(sandbox):
    sandbox.run()
    configure(sandbox, one=server("many"))
    found, exact, nothing, ran = outputs(
        sandbox.run(search("repeating a word"), search("one__filler_999"), search("zebra"), ECHO)
    )
    assert (
        json.loads(found.split("\n")[0])["name"] == "one__echoText" and json.loads(exact)["name"] == "one__filler_999"
    )
    assert "one (1007 tools, ready)" in nothing and ran == "echoText: hi"
    bare, first, *_, last = sandbox.model.requests
    assert len(json.dumps(first)) - len(json.dumps(bare)) <= 200 and bare["tools"] == last["tools"]


def test_one_bad_server_or_tool_takes_down_no_other(sandbox):
    bad = {"gone": {"command": "no-such-program"}, "unset": server(env={"A": "${NOT_SET}"}), "empty": {}, "odd": 5}
    dies = {"command": sys.executable, "args": ["-c", "exit('no licence')"]}
    configure(
        sandbox,
        one=server("odd", "stuck", env={"WHO": "1 "}),
        two=server(env={"WHO": "${NOT_SET:-2} "}),
        dies=dies,
        **bad,
    )
    names = "one__echoText", "two__echoText", f"two__{LONG_NAME}", "one__untidy", "one__shapeless", "dies__x", "gone__x"
    events = sandbox.run([tool("call_tool", name=name, arguments={"text": "hi"}) for name in names])
    assert outputs(events)[:4] == ["1 echoText: hi", "2 echoText: hi", f"2 {LONG_NAME}: hi", "1 untidy: hi"]
    assert errors(events)[4:] == [True] * 3 and "no licence" in outputs(events)[5] and "PATH" in outputs(events)[6]
    notices = " ".join(event["message"] for event in of_type(events, "notice"))
    assert all(words in notices for words in ("set aside shapeless", "NOT_SET is not set", "either a command or a url"))
    shown = sandbox.command("mcp", *sandbox.flags[-2:])
    assert shown.returncode == 1 and shown.stdout.split()[:4] == ["one", "ready", "8", "tools"]


def test_results_resources_and_bad_arguments(sandbox):
    configure(sandbox, one=server())
    steps = (
        tool("one__rich"),
        tool("one__echoText", text=1),
        tool("one__list_resources"),
        tool("one__read_resource", uri="note://1"),
    )
    rich, bad, listed, read = outputs(sandbox.run(*steps))
    assert len(rich) < 40_000 and rich.endswith('[Image 1]\n[Resource: note://1 | first]\n{"count":3}')
    assert "data:image/png;base64,iVBOR" in sandbox.model.sent() and "read_tool_result" in rich
    assert bad.startswith("Bad arguments. text: 1 is not of type 'string'") and '"required":["text"]' in bad
    assert (listed, read) == ("note://1 | first", "[note://1]\nthe note")


def test_only_a_call_waits_for_a_slow_server(sandbox):
    configure(sandbox, one=server())
    sandbox.run(ECHO)
    hold = sandbox.write("hold", "")
    assert sandbox.run("At once.")[-1]["text"] == "At once."
    found, ran = outputs(sandbox.run(search("repeat"), lambda request: hold.unlink() or ECHO))
    assert "one__echoText" in found and ran == "echoText: hi"


def test_a_crash_fails_its_call_and_the_server_comes_back(sandbox):
    configure(sandbox, one=server())
    events = sandbox.run(tool("one__crash"), ECHO)
    assert errors(events) == [True, False] and "exited with code 1: out of cheese" in outputs(events)[0]


def test_a_server_that_exits_at_once_is_reported_with_its_code(sandbox):
    configure(sandbox, one={"command": "sh", "args": ["-c", "exit 3"]})
    editor = Editor(sandbox)
    editor.prompt(search("echo"))
    assert "exited with code 3" in eventually(lambda: states(editor)["one"].get("lastError"))


def test_calls_report_progress_time_out_and_are_cancelled(sandbox):
    configure(sandbox, one=server(), quick=server(timeout=0.3))
    editor = Editor(sandbox)
    run = editor.begin(tool("one__hang"))
    assert eventually(lambda: of_type(editor.events(), "tool_progress"))[0]["text"] == "hanging\n"
    editor.orca("session/cancel")
    assert run.result(20)["result"]["status"] == "cancelled" and eventually((sandbox.project / "cancelled").exists)
    assert outputs(editor.prompt(tool("quick__hang"), ECHO)) == ["quick: it did not answer in time", "echoText: hi"]


def test_the_index_follows_a_change_and_the_tool_list_does_not(sandbox):
    configure(sandbox, one=server())
    sandbox.configure('promote_tools = ["one__echoText"]')
    editor = Editor(sandbox)
    editor.prompt(search("seedling"), tool("one__grow"))
    eventually(lambda: states(editor)["one"]["toolCount"] == 8)
    assert "one__sprout" in outputs(editor.prompt(search("seedling")))[0]
    first, last = sandbox.model.requests[0]["tools"], sandbox.model.requests[-1]["tools"]
    assert first == last and first[-1]["function"]["name"] == "one__echoText"


@pytest.mark.parametrize("how", ["close", "kill"])
@pytest.mark.own_processes
def test_a_servers_children_end_with_the_daemon(sandbox, how):
    configure(sandbox, one=server("parent"))
    editor = Editor(sandbox)
    eventually(lambda: states(editor)["one"]["state"] == "ready")
    editor.process.kill() if how == "kill" else editor.process.stdin.close()
    assert eventually(lambda: not is_running(int((sandbox.project / "pid").read_text())))


def test_a_read_only_hint_counts_only_if_the_user_says_so(sandbox):
    configure(sandbox, one=server(), two=server(trustReadOnlyHints=True))
    sandbox.configure('[allow]\ntools = ["one__env*"]')
    steps = search("echo"), ECHO, tool("two__echoText", text=""), tool("two__rich"), tool("one__environment")
    assert errors(sandbox.run(*steps, mode="plan")) == [False, True, False, True, True]
    events = sandbox.run(*steps, mode="ask")
    assert errors(events) == [False, True, False, True, False]
    assert 'Call one__echoText with {"text": "hi"}' in of_type(events, "notice")[0]["message"]
    folder, environment = json.loads(outputs(events)[-1])
    assert folder == str(sandbox.project) and "OPENAI_API_KEY" not in environment and KEY not in environment.values()


def test_prompts_are_slash_commands(sandbox):
    configure(sandbox, one=server())
    editor = Editor(sandbox)
    editor.prompt(text='/one:greet "Ada L" very warmly')
    assert r"Greet {\"who\": \"Ada L\", \"how\": \"very warmly\"}" in sandbox.model.sent()
    assert [each for each in editor.orca("command/list")["commands"] if each["source"] == "mcp"] == [
        {"name": "one:greet", "description": "", "hint": "who [how]", "source": "mcp"}
    ]
    assert editor.begin(text="/one:greet how=x").result(20)["result"]["message"] == "/one:greet needs who."
    assert editor.prompt(text="/usr/bin is a path")[-1]["status"] == "completed"


@pytest.mark.parametrize(("name", "table"), [(".mcp.json", "mcpServers"), (".vscode/mcp.json", "servers")])
def test_workspace_servers_run_only_while_it_is_trusted_as_it_is(sandbox, name, table):
    text = f'\ufeff// mine\r\n{{"{table}": {{"one": {json.dumps(server("parent", cwd="${workspaceFolder}"))},}},}}'
    sandbox.write(name, text)
    editor = Editor(sandbox)
    assert errors(editor.prompt(ECHO)) == [True] and not (sandbox.project / "pid").exists()
    assert name in editor.request("orca/status")["warnings"][0]
    editor.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=True)
    assert errors(editor.prompt(ECHO)) == [False]
    sandbox.write(name, text.replace("parent", "other"))
    assert errors(editor.prompt(ECHO)) == [True] and states(editor) == {}
    eventually(lambda: not is_running(int((sandbox.project / "pid").read_text())))


def test_a_broken_file_stops_a_run_only_if_the_user_named_it(sandbox):
    sandbox.write(".mcp.json", "{oops")
    assert ".mcp.json" in of_type(sandbox.run(), "notice")[0]["message"]
    assert ".mcp.json" in sandbox.run(flags=["--mcp-config", ".mcp.json"], code=2)[-1]["message"]


def test_a_servers_instructions_come_once_with_its_first_tool(sandbox):
    configure(sandbox, one=server())
    sandbox.run(search("repeat words"), ECHO, ECHO)
    assert [sandbox.model.sent(n).count("Echo softly.") for n in range(4)] == [0, 1, 1, 1]


def test_an_entry_as_other_tools_write_it(sandbox):
    sandbox.env["UNWANTED"] = "x"
    sandbox.write("vars.env", '\ufeff# mine\r\nexport FROM_FILE="a b"\r\nON=file\r\n')
    entry = server("shown", "~/a", "--in=~", "${workspaceFolderBasename}${/}", "${input:city}", 7, "😀", timeout="30")
    entry |= {"env": {"UNWANTED": None, "ON": True}, "envFile": "${workspaceFolder}/vars.env", "cwd": None}
    written = {"inputs": [{"id": "city", "default": "Oslo"}], "servers": {"one": entry | {"disabledTools": ["echo*"]}}}
    sandbox.write(".vscode/mcp.json", f"// mine\n{json.dumps(written)}"), sandbox.command("trust")
    found, refused, searched = outputs(sandbox.run(tool("one__environment"), ECHO, search("repeat words back")))
    _, variables, *arguments = json.loads(found)
    home = str(sandbox.folder)
    assert arguments == [f"{home}/a", f"--in={home}", f"{sandbox.project.name}{os.sep}", "Oslo", "7", "😀"]
    assert (variables["FROM_FILE"], variables["ON"]) == ("a b", "true") and "UNWANTED" not in variables
    assert "turned one__echoText off" in refused and "echoText" not in searched


def test_cursors_servers_need_trust_and_older_trust_holds_for_the_rest(sandbox):
    sandbox.write(".orca/config.toml", 'mode = "auto"'), sandbox.command("trust")
    sandbox.write(".cursor/mcp.json", json.dumps({"mcpServers": {"one": server()}}))
    events = sandbox.run([tool("shell", command="touch a"), ECHO], mode=None)
    assert errors(events) == [False, True] and ".cursor/mcp.json" in of_type(events, "notice")[0]["message"]
    sandbox.command("trust")
    assert errors(sandbox.run(ECHO)) == [False]


def test_a_client_gives_inputs_restarts_a_server_and_turns_it_off(sandbox):
    configure(sandbox, one=server(env={"WHO": "${input:who}"}))
    editor = Editor(sandbox)
    assert states(editor)["one"]["inputs"] == [{"id": "who", "description": "who"}]
    assert "needs a value for who" in states(editor)["one"]["lastError"]
    editor.orca("mcp/control", name="one", action="inputs", values={"who": "Me"})
    assert outputs(editor.prompt(ECHO, tool("one__grow")))[0] == "MeechoText: hi"
    eventually(lambda: states(editor)["one"]["toolCount"] == 8)
    editor.orca("session/send", text="/mcp restart one")
    eventually(lambda: (states(editor)["one"]["state"], states(editor)["one"]["toolCount"]) == ("ready", 7))
    editor.orca("mcp/control", name="one", action="off")
    assert editor.request("orca/status")["mcpServersOff"] == ["one"] and errors(sandbox.run(ECHO)) == [True]
    editor.orca("mcp/control", name="one", action="on")
    assert outputs(sandbox.run(ECHO)) == ["MeechoText: hi"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs sh")
def test_two_restarts_at_once_leave_one_server(sandbox):
    configure(
        sandbox, one={"command": "sh", "args": ["-c", 'echo $$ >> pids; exec "$@"', "sh", sys.executable, SCRIPT]}
    )
    editor = Editor(sandbox)
    eventually(lambda: states(editor)["one"]["state"] == "ready")
    params = {"sessionId": editor.session_id(), "name": "one", "action": "restart"}
    for restart in [editor.start("orca/mcp/control", **params) for _ in range(2)]:
        assert restart.result(30)["result"]["message"] is None
    assert sum(is_running(int(pid)) for pid in (sandbox.project / "pids").read_text().split()) == 1


def test_a_resource_is_offered_and_attached_after_an_at_sign(sandbox):
    configure(sandbox, one=server())
    editor = Editor(sandbox)
    eventually(lambda: states(editor)["one"]["state"] == "ready")
    assert editor.orca("file/search", query="one:fir")["files"] == [
        {"path": "one:note://1", "mention": "@one:note://1"}
    ]
    editor.prompt(text="Read @one:note://1, not @two:x.", mentions=True)
    assert "the note" in sandbox.model.sent()
    too_many = " ".join(f"@one:note://{number}" for number in range(21))
    assert "at most 20" in editor.begin(text=too_many, mentions=True).result(30)["result"]["message"]
    sandbox.configure('[deny]\ntools = ["one__*"]')
    assert "denies" in editor.begin(text="@one:note://1", mentions=True).result(30)["result"]["message"]


def test_a_servers_form_is_put_to_the_user_whose_time_does_not_count(sandbox):
    configure(sandbox, one=server(timeout=1))
    editor, answers = Editor(sandbox, plugin=("approval", "questions")), ["L", "0", "3"]
    editor.handlers["orca/approval"] = lambda _: time.sleep(0.5) or {"decision": "once", "message": answers.pop(0)}
    form = tool("one__echoText", text="form")
    assert json.loads(outputs(editor.prompt(form))[0]) == {"action": "accept", "content": {"size": "L", "count": 3}}
    first = editor.got("orca/approval")[0]["preview"]
    assert (first["title"], first["choices"]) == ("The MCP server one asks: Which?\nsize", ["L", "S", "Leave it out"])
    assert json.loads(outputs(sandbox.run(form))[0]) == {"action": "decline"}
