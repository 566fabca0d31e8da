import os
import re
import signal
import subprocess
import threading
import time

import pytest

from support.confining import needs_sandbox
from support.daemon import eventually
from support.editor import Editor
from support.git import commit_all
from support.model_server import END, delta, edit, held, tool, usage
from support.terminal import answer, enter, refused

pytestmark = pytest.mark.editors


def test_a_prompt_an_approval_an_edit_a_cancel_and_a_resume(chat, sandbox, model):
    file, gate = sandbox.write("my file.py", "x = 1\n"), threading.Event()
    done = delta(content="All **done**.", finish="stop") + usage(2000, cost=0.25) + END
    model.play(edit("my file.py", "1", "2"), tool("shell", command="touch never"), done)
    with chat("--context-window", "8000", rows=50) as terminal:
        terminal.wait_for("Starting…")
        terminal.type("Fix @myf")
        assert "Starting…" in terminal.wait_for("> Fix @myf")
        terminal.wait_for('@"my file.py"')
        terminal.press("Tab", "Enter", "C-j")
        terminal.type("now\r")
        terminal.wait_for("Allow?")
        terminal.type("yes and a draft")
        terminal.wait_for("Ctrl+S sets your draft aside")
        terminal.press("Tab", "C-s")
        answer(terminal, "? Edit my file.py", "y")
        terminal.wait_for("? Run `touch never`")
        terminal.wait_for("> yes and a draft")
        terminal.press("C-u")
        screen = enter(terminal, "n not that", "All done.")
        assert "✓ Edit my file.py  +1 -1" in screen and screen.count("+x = 2") == 1 and file.read_text() == "x = 2\n"
        assert re.search(r"\x1b\[32m *\+x = 2", terminal.screen(colours=True))
        assert "the user said no: not that" in model.sent() and '\\"my file.py\\" \\nnow' in model.sent()
        terminal.wait_for("ask · test · ▰▱▱▱▱ 25% · $0.25 · /help")

        model.play(
            held(delta(content="Half"), gate, delta("stop") + END), held(delta(content="Endless"), threading.Event())
        )
        enter(terminal, "Again.", "Half")
        enter(terminal, "And this.", "↳ And this.")
        gate.set()
        terminal.wait_for("Endless")
        terminal.press("Escape")
        terminal.wait_for("Stopped.")
        assert "And this." in model.sent()
        terminal.press("C-d")
        session = re.search(r"--resume (\w+)", terminal.wait_for("To go on"))[1]

    editor = Editor(sandbox)
    editor.session = session
    editor.prompt("From the editor.", text="Asked in an editor.")
    assert "And this." in model.sent()
    editor.orca("session/close")
    with chat("--continue", "--mode", "plan", rows=50) as terminal:
        assert "+x = 2" in terminal.wait_for("From the editor.")
        terminal.wait_for("plan · test")
        model.play(held(delta(content="Slow"), threading.Event()))
        enter(terminal, "Once more.", "Slow")
        terminal.press("C-c")
        eventually(lambda: terminal.screen().count("Stopped.") == 2)
        terminal.press("Up", "Up")
        eventually(lambda: terminal.screen().count("> Asked in an editor.") == 2)


def test_a_provider_is_set_up_from_nothing(chat, sandbox, model):
    sandbox.configure("# mine\n")
    del sandbox.env["OPENAI_API_KEY"]
    model.pages["/v1/models"] = {"data": [{"id": "served"}]}
    with chat(rows=50) as terminal:
        assert "--" not in terminal.wait_for("anthropic")
        refused(terminal, "nowhere", "The providers are openai, anthropic")
        enter(terminal, "/provider anthropic", "API key?")
        terminal.type("half a key")
        terminal.press("Escape")
        assert "half" not in terminal.wait_for("Nothing has changed.")
        assert (sandbox.home / "config.toml").read_text() == "# mine\n"
        enter(terminal, "/provider OpenAI", "its address?")
        enter(terminal, bare := model.url.removeprefix("http://"), "must be an address")
        terminal.wait_for(f"> {bare}")
        enter(terminal, "\x01http://", "API key?")
        terminal.type("typed-secret")
        terminal.wait_for("> " + "•" * 12)
        enter(terminal, "", " served")
        terminal.press("Down", "Enter")
        terminal.wait_for("The model is served. The key holds until you close this window.")
        for _ in range(2):  # the sandbox, where it works, and trust
            screen = eventually(lambda: (now := terminal.screen()).count("y: yes, n: no") and now)
            is_trust = screen.rindex("? ") > screen.find("Trust ") > 0
            answer(terminal, "y: yes", "y" if is_trust else "n")
            time.sleep(0.5)
            if "y: yes" not in terminal.screen():
                break
        terminal.wait_for("Trusted.")
        assert "typed-secret" not in enter(terminal, "Hello.", "Finished.")
        assert model.headers[-1]["Authorization"] == "Bearer typed-secret"
        terminal.type(f"/provider openai {model.url}\r")
        terminal.wait_for("Paste it. Enter alone uses")
        terminal.type("unused\r")
        terminal.wait_for("> /model")
        enter(terminal, "\x15/cost", "You chose no model")
        terminal.press("Up", "Up", "Up")
        assert "typed-secret" not in terminal.screen()
    assert sandbox.command("run", "Again.").returncode == 0
    assert [request["model"] for request in model.requests] == ["served", "served"]


@pytest.mark.parametrize("command", [[], ["run", "Hello."]])
def test_with_a_key_and_no_model_the_list_is_offered_and_the_choice_is_kept(chat, sandbox, model, command):
    sandbox.configure('mode = "ask"\n')  # or the sandbox is offered next
    sandbox.env["OPENAI_BASE_URL"] = model.url
    model.pages["/v1/models"] = {"data": [{"id": "small"}, {"id": "large"}]}
    with chat(*command) as terminal:
        terminal.wait_for(" large")
        if command:
            enter(terminal, "LAR", "> LAR\n   2  large")
            enter(terminal, "2", "Finished.")
        else:
            terminal.press("Down", "Down", "Enter")
            terminal.wait_for("The model is large.")
    assert sandbox.command("run", "Again.").returncode == 0 and model.requests[-1]["model"] == "large"


def test_the_commands(chat, sandbox, model):
    file = sandbox.write("a.py", "x = 1\n")
    model.pages["/v1/models"] = {"data": [{"id": "test"}, {"id": "other"}]}
    model.play(
        edit("a.py", "1", "2"), "First answer.", tool("process", action="start", command="sleep 60"), "Second answer."
    )
    with chat("chat") as terminal:
        terminal.wait_for("/help")
        enter(terminal, "/help", "/processes")
        refused(terminal, "/revew", "There is no command /revew.")
        refused(terminal, "/mode yolo", "The modes are")
        assert not model.requests
        enter(terminal, "/mode AUTO", "auto · test")
        enter(terminal, "/model", " other")
        terminal.press("Down", "Down", "Enter")
        terminal.wait_for("auto · other")
        enter(terminal, "/mcp", "No MCP server")
        enter(terminal, "Change @a.py", "First answer.")
        assert "-x = 1\n  +x = 2\n\n/undo" in enter(terminal, "/review", "/undo and /keep")
        refused(terminal, "/undo 99 because it is wrong", "There is no change 99.")
        refused(terminal, "/quit and tidy up", "/quit takes no text")
        enter(terminal, "/undo all", "Undid changes to a.py.")
        assert file.read_text() == "x = 1\n"
        enter(terminal, "Serve.", "Second answer.")
        terminal.wait_for("1 running · /help")
        enter(terminal, "/stop 1", "Stopped process 1.")
        enter(terminal, "/fork", "Forked as")
        terminal.type("/rewind 2\r")
        terminal.wait_for("y: yes, n: no")
        terminal.press("Escape")
        assert "Back to before" not in terminal.wait_for("Nothing has changed.")
        terminal.type("/rewind 2\r")
        terminal.wait_for("y: yes, n: no")
        answer(terminal, "Also undo", "y")
        terminal.wait_for("── Back to before prompt 2 ──\n\nNothing was undone.")
        terminal.wait_for("> Serve.")
        enter(terminal, " Or not.", "Finished.")
        assert "Second answer." not in model.sent()
        enter(terminal, "/compact", "Compacted the context")
        enter(terminal, "/new", "New session")
        enter(terminal, "/sessions", "Fork of Change @a.py")
        terminal.press("Down", "Down", "Enter")
        eventually(lambda: re.search(r"── Session [^─]*──.*Second answer", terminal.screen(), re.S))
        enter(terminal, "/quit", "To go on")


def test_no_colour_controls_a_paste_a_resize_and_a_killed_daemon(chat, sandbox, model):
    sandbox.env["NO_COLOR"], gate = "1", threading.Event()
    hostile = "\x1b]2;pwned\x07\x1b[31mA\x1b[2J&#x202e;B Vec<T>\n\n```python\nimport os\n```\n\nStill "
    shell = tool("shell", command=r"printf '\033]2;pwned\007\033[31mC\n'; false")
    model.play(shell, held(delta(content=hostile), gate, delta(content="here " * 12 + "END", finish="stop") + END))
    with chat("--mode", "auto", columns=100) as terminal:
        terminal.wait_for("/help")
        terminal.paste("line one\nline two")
        terminal.wait_for("  line two")
        assert not model.requests
        assert "AB Vec<T>" in enter(terminal, "", "Still") and "line one\\nline two" in model.sent()
        terminal.resize(40, 20)
        terminal.type("draft")
        terminal.wait_for("> draft")
        gate.set()
        terminal.wait_until_gone("Escape")
        screen = terminal.wait_for("END\n\n> draft")
        assert screen.count("Still") == screen.count("auto · test") == 1 and terminal.ask("pane_title") != "pwned"
        assert not re.search(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]", terminal.screen(colours=True))
        daemon = subprocess.check_output(["ps", "-o", "pid=", "--ppid", terminal.ask("pane_pid")])
        os.kill(int(daemon), signal.SIGKILL)
        terminal.wait_for("The daemon has ended.")
        enter(terminal, "", "Finished.")
        assert "line two" in model.sent() and "draft" in model.sent()


@needs_sandbox
def test_the_first_question_offers_the_sandbox_and_rows_say_how_they_ran(chat, sandbox, model):
    model.play(tool("shell", command="touch b"), tool("shell", command="touch ../b"))
    with chat() as terminal:
        terminal.wait_for("ask · test")
        terminal.type("Go.\r")
        answer(terminal, "b: sandbox", "b\ry")
        assert "✓ Run [sandbox] touch b" in terminal.wait_for("Finished.")
        assert "“y” came too soon" in terminal.wait_for("sandbox · test")
    assert (sandbox.project / "b").exists() and not (sandbox.folder / "b").exists()


def test_a_plan_is_a_checklist_and_a_question_takes_only_what_was_meant_as_its_answer(chat, model):
    asking, typing = tool("ask_user", question="Which one?", choices=["The first", "The second"]), threading.Event()
    model.play(
        tool("todo", items=[{"text": "Find it", "status": "completed"}, {"text": "Fix it", "status": "in_progress"}]),
        lambda _: typing.wait(30) and asking,
        tool("ask_user", question="How wide?\nThink of the tabs.", choices=["2", "4", "8"]),
    )
    with chat(rows=40) as terminal:
        terminal.wait_for("ask · test")
        enter(terminal, "Go.", "▸ Fix it")
        terminal.type("Be br")
        terminal.wait_for("> Be br")
        typing.set()
        answer(terminal, "2. The second", "ief.")
        terminal.wait_for("not taken as an answer")
        enter(terminal, "2", "You answered: The second")
        answer(terminal, "  - 8", "2")
        assert "? How wide?\nThink of the tabs.\n  - 2\n  - 4\n  - 8\n  You answered: 2" in terminal.wait_for(
            "Finished."
        )
        terminal.wait_for("☑ Find it\n▸ Fix it")
        assert "answered: 2" in model.sent() and "Be brief." in model.sent()
        enter(terminal, "/rewind 1", "y: yes, n: no")
        enter(terminal, "/mode", "Nothing has changed.")
        terminal.wait_for("> /mode")
        terminal.type("\x15/rewind 1\r")
        answer(terminal, "y: yes, n: no", "n")
        terminal.wait_for("> Go.\n  Be brief.")


def test_a_subagent_stops_alone_and_new_settings_lead_to_trust(chat, sandbox, model):
    sandbox.command("trust")
    read = tool("read_file", path=sandbox.write("a.txt", "a").name)
    model.play(tool("subagent", task="Mend it.", name="Mender"), read, tool("shell", command="touch a"))
    with chat("--mode", "ask", columns=80, rows=24) as terminal:
        terminal.wait_for("/help")
        enter(terminal, "/new Delegate.", "? Subagent “Mender”: Run `touch a`")
        terminal.wait_for("1 in /subagents · Escape stops")
        enter(terminal, "/subagents", "stop Mender")
        terminal.press("Down", "Enter")
        assert "✓ Mender: Read a.txt" in terminal.screen()
        assert "⊘ Subagent Mender\n  You stopped it." in terminal.wait_for("Finished.")
        sandbox.write(".mcp.json", '{"mcpServers": {"one": {"command": "absent-one"}}}')
        assert "orca-daemon" not in enter(terminal, "Again.", "Review them: /trust")
        enter(terminal, "/trust", "absent-one")
    assert "Delegate." in model.sent(0)


def test_a_session_in_a_copy_goes_on_out_of_sight_and_is_applied(chat, sandbox, model):
    file, gate = sandbox.write("a.txt", "old\n"), threading.Event()
    commit_all(sandbox.project)
    model.play(lambda _: gate.wait(60) and tool("shell", command="echo new > a.txt"))
    with chat("--worktree", rows=40) as terminal:
        terminal.wait_for("in a copy")
        enter(terminal, "Go.", "Escape stops")
        enter(terminal, "/new", "1 working in /sessions")
        gate.set()
        terminal.wait_for("answer: /sessions ")
        other = re.search(r"answer: (/sessions \w+)", terminal.wait_for("1 waiting in /sessions"))[1]
        terminal.type(f"{other}\r")
        answer(terminal, "? Run `echo new", "y")
        terminal.wait_for("1 to /apply")
        assert "+new" in enter(terminal, "/diff", "-old") and file.read_text() == "old\n"
        enter(terminal, "/apply", "Applied a.txt.")
        assert file.read_text() == "new\n"


def test_the_effort_is_picked_and_reasoning_is_shown(chat, model):
    model.play(f"<think>Two and two. {'And so on. ' * 9}That settles it.</think>It is 4.")
    with chat() as terminal:
        terminal.wait_for("/help")
        enter(terminal, "/effort", "For hard problems")
        enter(terminal, "high", "test · effort high")
        assert "Thought: Two and two." in enter(terminal, "Add.", "It is 4.")
        enter(terminal, "/output 1", "settles")
    assert model.requests[-1]["reasoning_effort"] == "high"
