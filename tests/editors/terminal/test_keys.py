"""These tests cover the keys and short commands of the terminal chat, on a small screen and a large one."""

import os
import re
import signal
import threading
import time

import pytest

from support.daemon import eventually
from support.git import commit_all
from support.model_server import END, delta, edit, error, held, tool, usage
from support.terminal import answer, enter

pytestmark = pytest.mark.editors

CALL = {"index": 0, "id": "c", "function": tool("shell", command="touch b")}

every_size = pytest.mark.parametrize("size", [{"columns": 80, "rows": 24}, {"columns": 200, "rows": 50}], ids=str)


@every_size
def test_a_question_stays_under_its_call_and_rings(chat, sandbox, model, size, tmp_path):
    sandbox.write("a.txt", "one\n")
    model.play([tool("read_file", path="a.txt"), tool("shell", command="touch b"), tool("glob", pattern="*.txt")])
    with chat(**size) as terminal:
        assert "/trust" in terminal.wait_for("/trust")
        screen = enter(terminal, "Go.", "Allow?")
        eventually(lambda: terminal.ask("pane_title") == "Orca needs you: a project ü")
        assert terminal.ask("window_bell_flag") == "1"
        (tmp_path / "question.txt").write_text(screen := terminal.screen())
        assert "✓" not in screen.partition("? Run `touch b`")[2]
        assert re.search(r"\? Run `touch b`\nAllow\?", enter(terminal, "/cost", "This chat has used"))
        enter(terminal, "and keep it short", "↳ and keep it short")
        terminal.wait_for("not taken as an answer")
        answer(terminal, "Allow?", "n too soon")
        assert "⊘ Run touch b  denied\n  You said no: too soon" in terminal.wait_for("Finished.")
        eventually(lambda: terminal.ask("pane_title").startswith("Orca is ready"))
        assert "not taken as an answer" not in terminal.screen()


@every_size
def test_output_opens_again_and_a_command_of_my_own_reaches_the_model(chat, sandbox, model, size, tmp_path):
    model.play(tool("shell", command="seq 101 112"))
    with chat("--mode", "auto", **size) as terminal:
        terminal.wait_for("/help")
        assert "9 more lines (/output 1)\n  110" in enter(terminal, "Go.", "Finished.")
        terminal.press("C-o")
        terminal.wait_for("101\n102")
        terminal.type("!echo mine$((6 * 7)) | tee own.txt; false")
        terminal.wait_for("Enter runs this in a shell")
        (tmp_path / "own.txt").write_text(enter(terminal, "", "  mine42\n  [Exit code 1]"))
        enter(terminal, "/diff", "This chat has no changes")
        enter(terminal, "!sleep 60", "Escape stops")
        enter(terminal, "Why?", "Your command is still running.")
        terminal.press("Escape")
        terminal.wait_for("…, the output")
        terminal.wait_for("[Stopped]")
        assert len(model.requests) == 2
        model.play("Seen.", "Again.")
        enter(terminal, "", "Seen.")
        enter(terminal, "And?", "Again.")
        assert model.sent().count("mine42") == 1
        enter(terminal, "/rewind 2", "y: yes, n: no")
        enter(terminal, "n", "With your next prompt: The user ran: echo mine")
        terminal.wait_for("> Why?")
        model.play("Once more.")
        enter(terminal, "", "Once more.")
        assert model.sent().count("mine42") == 1
        terminal.wait_until_gone("With your next prompt")
        enter(terminal, "!true", "With your next prompt: the output of !true")
        enter(terminal, "/new", "The output of !true will not go")
        assert "── Session" not in enter(terminal, "/sessions absent", "No session here matches")
        terminal.wait_for("> /sessions absent")
        model.play(tool("shell", command="rm b\n" + "touch a\n" * 60))
        enter(terminal, "\x15/mode ask", "The mode is ask.")
        assert "? Run `rm b ⏎ touch a" in enter(terminal, "Many.", "Scroll up to read all of it.")
        terminal.type("half a sente"), terminal.press("BTab")
        assert "Allow?" in terminal.wait_for("Enter switches to the mode edit. Escape keeps ask.")
        assert "Allow?" in (screen := enter(terminal, "", "edit · test")) and "↳" not in screen
        enter(terminal, "\x15/stop", "Escape stops a run.")
        enter(terminal, "/sessions go.", "── Session")


def test_shift_tab_leads_to_a_plan_that_enter_approves_and_diff_shows_it(chat, sandbox, model):
    sandbox.write("a.txt", "old\n")
    done = delta(content="Done.", finish="stop") + usage(10, cost=0.5) + END
    model.play("First, edit.", tool("read_file", path="a.txt"), edit("a.txt", "old", "new"), done)
    with chat() as terminal:
        terminal.wait_for("ask · test")
        terminal.press("BTab")
        terminal.wait_for("edit · test")
        enter(terminal, "/mode plan", "plan · test")
        enter(terminal, "Plan it.", "Enter approves the plan, in the mode edit.")
        assert "edit · test" in enter(terminal, "", "Done.")
        assert "  a.txt\n" in enter(terminal, "/diff", "a.txt\n  @@")
        enter(terminal, "/cost", "That is $0.5")


def test_a_plan_is_not_carried_out_in_a_mode_that_was_only_passed_through(chat):
    with chat() as terminal:
        terminal.wait_for("ask · test")
        for mode in "edit", "sandbox", "plan":
            terminal.press("BTab")
            terminal.wait_for(f"{mode} · test")
        enter(terminal, "Plan it.", "Enter approves the plan, in the mode ask.")


def test_a_private_chat_is_told_how_to_fork_and_a_new_one_shows_no_call_of_the_old(chat, model, sandbox):
    sandbox.configure(f'shared = false\nmodel = "test"\nbase_url = "{model.url}"\n')
    model.play(tool("shell", command="until [ -e ../go ]; do sleep 0.1; done; touch made"))
    with chat("--mode", "auto") as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "Run until")
        with chat("--continue", columns=200, rows=50) as second:
            second.wait_for("(--fork)")
        enter(terminal, "/new", "1 working in /sessions")
        assert "Run until" not in terminal.screen().partition("New session")[2]
        (sandbox.project.parent / "go").touch()
        terminal.wait_for("1 finished in /sessions")


def test_tab_queues_and_up_or_a_failure_takes_it_back(chat, model):
    gate, failing = threading.Event(), threading.Event()
    first = held(delta(content="Half"), gate, delta("stop") + END)
    model.play(first, "Second answer.", lambda _: failing.wait(30) and error(401, "Bad key."))
    with chat() as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "Half")
        terminal.type("Lat\x13er\t")  # with no question open, Ctrl+S neither hides nor queues the draft
        terminal.wait_for("↳ Later")
        terminal.press("Up")
        terminal.wait_for("> Later")
        terminal.type(" still\t")
        terminal.wait_for("↳ Later still")
        gate.set()
        terminal.wait_for("Second answer.")
        terminal.wait_until_gone("Escape stops")
        enter(terminal, "Fail.", "Escape stops")
        terminal.type("Queued\t")
        terminal.wait_for("↳ Queued")
        failing.set()
        terminal.wait_for("> Queued")


def test_a_long_prompt_is_pasted_or_written_in_an_editor(chat, sandbox, model):
    script = sandbox.write("editor.sh", '#!/bin/sh\nprintf " and more" >> "$1"\n')
    script.chmod(0o755)
    sandbox.env["EDITOR"] = "./editor.sh"
    with chat(columns=80, rows=24) as terminal:
        terminal.wait_for("/help")
        for start in range(0, 3000, 1000):
            terminal.paste("".join(f"line {number}\n" for number in range(start, start + 1000)))
        terminal.wait_for("line 2999")
        terminal.resize(60, 20)
        terminal.press("C-g")
        terminal.wait_for("and more")
        assert "more lines" in enter(terminal, "", "Finished.")
    assert len(model.requests) == 1 and "line 0\\n" in model.sent() and "line 2999\\n and more" in model.sent()


def test_the_terminal_marks_pastes_while_answers_are_printed_and_stops_when_the_chat_ends(chat, tmp_path):
    written, stop_marking = tmp_path / "written", b"\x1b[?2004l"
    with chat() as terminal:
        terminal.wait_for("/help")
        terminal.record(written)
        enter(terminal, "Go.", "Finished.")
        eventually(lambda: b"Finished." in written.read_bytes())
        assert stop_marking not in written.read_bytes()
        terminal.press("C-d")
        eventually(lambda: b"To go on" in written.read_bytes())
    _, after_the_stop = written.read_bytes().split(stop_marking)
    assert b"\x1b[?2004h" not in after_the_stop


def test_the_set_up_for_an_acp_client_ends_with_a_working_model(chat, sandbox, model):
    sandbox.configure('mode = "ask"\n')
    model.pages["/v1/models"] = {"data": [{"id": "served"}]}
    with chat("acp", "--set-up") as terminal:
        terminal.wait_for("anthropic")
        enter(terminal, f"openai {model.url}", "Enter alone uses OPENAI_API_KEY")
        enter(terminal, "-", " served")
        terminal.press("Down", "Enter")
        terminal.wait_for("The model is set up.")
    assert sandbox.command("run", "Go.").returncode == 0 and "Authorization" not in model.headers[-1]


def test_up_never_replaces_unsent_text_and_a_chat_that_is_left_leaves_nothing_behind(chat, sandbox, model):
    gate = threading.Event()
    model.play(held(delta(content="Half"), gate, delta(tool_calls=[CALL], finish="tool_calls") + END))
    with chat(columns=80, rows=24) as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "Half")
        terminal.type("Later\t")
        terminal.wait_for("↳ Later")
        terminal.type("draft")
        terminal.press("Up")
        assert "↳" not in terminal.wait_for("> Later\n  draft")
        terminal.press("Up", "Up", "C-e")
        terminal.type("!")
        terminal.wait_for("> Later!\n  draft")
        terminal.press("C-k", "C-k", "C-u")
        assert "Half" not in enter(terminal, "/new", "1 working").partition("New session")[2]
        enter(terminal, "/sessions go.", "── Session")
        gate.set()
        terminal.wait_for("Allow?")
        terminal.type("/sessions go.\r")
        eventually(lambda: terminal.screen().count("? Run `touch b`") > 1)
        assert "Another session" not in terminal.screen()
        os.kill(sandbox.shared_pid(), signal.SIGKILL)
        terminal.wait_for("The run was cut off. /retry goes on.")
        model.play(error(500, "Down", **{"Retry-After": "0.1"}))
        assert "Down. Trying again" in enter(terminal, "/retry", "Finished.")


def test_review_leads_to_the_work_in_a_copy(chat, sandbox, model):
    sandbox.write("a.txt", "one\n")
    commit_all(sandbox.project)
    model.play(tool("write_file", path="b.txt", content="new\n"))
    with chat("--worktree", "--mode", "edit") as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "1 to /apply")
        assert "no changes" not in enter(terminal, "/review", "/apply brings it here")
        terminal.type("/keep all"), terminal.press("Enter")
        assert "Kept all" not in eventually(lambda: (now := terminal.screen()).count("/apply brings") == 2 and now)


def test_a_question_of_the_run_does_not_come_between_the_address_and_the_key(chat, sandbox, model):
    gate = threading.Event()
    model.play(lambda _: gate.wait(30) and tool("shell", command="touch b"))
    with chat() as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "Escape stops")
        enter(terminal, "/provider openai", "What is its address?")
        gate.set()
        eventually(lambda: "waiting" in sandbox.command("sessions").stdout)
        assert "Allow?" not in enter(terminal, "", "Paste it")
        enter(terminal, "-", "Allow?")


def test_a_prompt_that_comes_back_while_the_editor_is_open_is_kept(chat, sandbox, model):
    script = sandbox.write("editor.sh", '#!/bin/sh\ntouch opened; sleep 1.5; printf " and more" >> "$1"\n')
    script.chmod(0o755)
    sandbox.env["EDITOR"] = "./editor.sh"
    model.play(lambda _: eventually((sandbox.project / "opened").exists) and error(401, "bad key"))
    with chat() as terminal:
        terminal.wait_for("/help")
        terminal.type("Go."), terminal.press("Enter")
        eventually(lambda: model.requests)
        terminal.type("Waiting prompt."), terminal.press("Tab")
        terminal.wait_for("↳ Waiting")
        terminal.type("draft"), terminal.press("C-g")
        eventually(lambda: re.search(r"Waiting prompt\.\s+draft and more", terminal.screen()))


def test_a_prompt_that_comes_back_leaves_the_cursor_where_it_is_in_the_draft(chat, model):
    gate = threading.Event()
    model.play(lambda _: gate.wait(30) and error(401, "bad key"))
    with chat() as terminal:
        terminal.wait_for("/help")
        terminal.type("Go."), terminal.press("Enter")
        eventually(lambda: model.requests)
        terminal.type("Waiting prompt."), terminal.press("Tab")
        terminal.wait_for("↳ Waiting")
        terminal.type("gamma"), terminal.press("Home"), terminal.type("be")
        terminal.wait_for("begamma")
        gate.set()
        terminal.wait_until_gone("↳ Waiting")
        terminal.type("ta ")
        eventually(lambda: re.search(r"Waiting prompt\.\s+beta gamma", terminal.screen()))


@pytest.mark.parametrize("typed", ["key", "command"])
def test_a_prompt_that_comes_back_waits_for_the_key_or_command_that_is_being_typed(chat, model, typed):
    gate = threading.Event()
    model.play(lambda _: gate.wait(30) and error(401, "bad key"))
    with chat() as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "Escape stops")
        terminal.type("Waiting prompt."), terminal.press("Tab")
        terminal.wait_for("↳ Waiting")
        if typed == "key":
            enter(terminal, f"/provider openai {model.url}", "Paste it")
        terminal.type("secret" if typed == "key" else "/mode ed")
        terminal.wait_for("•" * 6 if typed == "key" else "/mode ed")
        gate.set()
        terminal.wait_until_gone("↳ Waiting")
        terminal.press("Escape") if typed == "key" else enter(terminal, "it", "mode is edit")
        terminal.wait_for("Waiting prompt.")
        assert len(model.requests) == 1 and "secret" not in terminal.screen()


def test_output_with_a_mark_after_a_space_is_a_prompt_and_no_command(chat, sandbox, model):
    model.play("Pull first.")
    with chat() as terminal:
        terminal.wait_for("/help")
        enter(terminal, " ! [rejected] main -> main\nWhy?", "Pull first.")
        assert not (sandbox.project / "main").exists() and '" ! [rejected] main -> main\\nWhy?' in model.sent()


def test_ctrl_c_takes_the_output_of_an_own_command_off_the_next_prompt(chat, model):
    with chat() as terminal:
        terminal.wait_for("/help")
        enter(terminal, "!echo $((6 * 7000))", "the output of !echo")
        terminal.press("C-c")
        eventually(lambda: "the output of !echo" not in terminal.screen())
        enter(terminal, "Go.", "Finished.")
    assert "42000" not in model.sent()


def test_a_letter_right_after_escape_is_typed_and_down_keeps_an_edited_prompt(chat, model):
    model.play(lambda _: threading.Event().wait(20) and "Never.")
    with chat() as terminal:
        terminal.wait_for("/help")
        terminal.type("Go."), terminal.press("Enter")
        eventually(lambda: model.requests)
        terminal.press("Escape"), time.sleep(0.12), terminal.type("use make")
        terminal.wait_for("> use make"), terminal.wait_for("Stopped")
        enter(terminal, "", "Finished.")
        terminal.press("Up"), terminal.type(" test"), terminal.press("Down"), terminal.type("s")
        terminal.wait_for("> use make tests")


def test_an_answer_keeps_its_names_and_long_commands_whole(chat, model):
    command, path = "rsync --delete " + "-v " * 30 + "--dry-run", "src/" + "long/" * 20
    model.play(f"See pkg/__init__.py.\n\n```sh\n{command}\n```\n\n|a|b|\n|-|-|\n|{path}one|{path}two|\n\nThe end.")
    with chat(columns=80, rows=24) as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Go.", "The end.")
        screen = terminal.copied()
    assert "pkg/__init__.py" in screen and command in screen and "…" not in screen
