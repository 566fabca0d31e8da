import itertools
import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from harness.kernel import AssistantMessage, Call, Image, Reasoning, Text, ToolMessage, ToolResult, Usage, UserMessage
from orca_daemon.storage import history, records
from orca_daemon.storage.log import Log, is_held, line
from support.daemon import errors, eventually, of_type, results
from support.model_server import END, delta, tool

KILLS = int(os.environ.get("ORCA_KILLS", "4"))
CONTINUE = ["--continue"]


def log_of(sandbox):
    (path,) = (sandbox.home / "sessions").glob("*.jsonl")
    return path


def damage_log(sandbox, intact, damaged):
    stored = log_of(sandbox).read_bytes()
    assert intact in stored
    log_of(sandbox).write_bytes(stored.replace(intact, damaged))


def test_every_field_survives_the_file():
    image, extra = Image("image/png", "AAAA", {"a": 1}), {"k": [1, None]}
    messages = [
        UserMessage((Text("bad \udce9 \u2028"), image), "prompt", "p", ({"uri": "u"},), ({"file": "f"},), extra),
        AssistantMessage(
            (Reasoning("r", extra), Text("t"), Call("c", "n", {"x": {}}, "why", extra)), Usage(3, 2, 1, 0.5), "o", extra
        ),
        ToolMessage("c", "n", ToolResult("", True, {"kind": "diff"}, ({"file": "f"},), (image,))),
    ]
    assert history.parse(b"".join(line(records.to_record(m)) for m in messages), "").messages() == messages


def test_a_resumed_session_sends_the_same_prefix_and_keeps_its_reads(sandbox):
    file = sandbox.write("a.txt", b"caf\xe9\n")
    first = sandbox.run(
        [tool("read_file", path="a.txt", encoding="cp1252"), tool("shell", command="seq 50000")], "Seen."
    )
    before = sandbox.model.requests[-1]["messages"]
    steps = tool("write_file", path="a.txt", content="thé\n"), tool("read_tool_result", id="c0_1", offset=25_000)
    second = sandbox.run(*steps, flags=["--resume", first[-1]["sessionId"]])
    assert sandbox.model.requests[2]["messages"][:-2] == before and second[0]["seq"] > first[-1]["seq"]
    assert file.read_bytes() == b"th\xe9\n" and results(second)[1]["output"].startswith("25000\n")
    assert all(path.stat().st_mode & 0o077 == 0 for path in (sandbox.home / "sessions").rglob("*") if path.is_file())


def test_the_model_hears_what_changed_while_the_session_was_closed(sandbox):
    file = sandbox.write("a.txt", "one\n")
    sandbox.run(tool("read_file", path="a.txt"))
    file.write_text("two\n")
    assert errors(sandbox.run(tool("write_file", path="a.txt", content=""), flags=CONTINUE)) == [True]
    assert "a.txt has changed" in sandbox.model.sent()


def test_after_a_kill_each_call_says_how_far_it_got(sandbox):
    sandbox.configure("max_parallel_tools = 1")
    commands = "echo finished", "echo so far; sleep 99", "touch never"
    sandbox.model.play([tool("shell", command=command) for command in commands])
    process = sandbox.spawn("run", "Go.", "--mode", "auto", "--json", *sandbox.flags)
    next(each for each in process.stdout if b"tool_progress" in each and b"so far" in each)
    process.kill()
    process.wait()
    sandbox.run(flags=CONTINUE)
    done, cut, never = (m["content"] for m in sandbox.model.requests[-1]["messages"] if m["role"] == "tool")
    assert done == "finished" and cut.startswith("Interrupted") and cut.endswith("so far\n") and "Not started" in never


@pytest.mark.timeout(60 + 5 * KILLS)
@pytest.mark.parametrize("shard", range(2))
def test_a_run_that_is_killed_anywhere_resumes_with_all_that_finished(sandbox, shard):
    for seed in range(shard, KILLS, 2):
        chance = random.Random(seed)
        shutil.rmtree(sandbox.home / "sessions", ignore_errors=True)
        batches = [
            [tool("shell", command=f"echo out-{n}"), tool("write_file", path=f"{seed}/{n}", content=f"{n}\n" * 999)]
            for n in range(12)
        ]
        calls = [[{"index": k, "function": each} for k, each in enumerate(batch)] for batch in batches]
        sandbox.model.play(*(delta(content=f"said-{n}") + delta(tool_calls=c) + END for n, c in enumerate(calls)))
        process = sandbox.spawn("run", f"prompt-{seed}", "--mode", "auto", "--json", *sandbox.flags)
        seen = [process.stdout.readline() for _ in range(chance.randint(1, 90))]
        time.sleep(chance.random() * 0.01)  # so that the kill is not tied to an event
        process.kill()
        events = [json.loads(each) for each in [*seen, *process.stdout] if each.endswith(b"\n")]
        process.wait()
        resumed = sandbox.run(prompt="Go on.", flags=CONTINUE)
        sent = next(r for r in reversed(sandbox.model.requests) if "Go on." in json.dumps(r))["messages"]
        contents = [message["content"] or "" for message in sent]
        finished = [e["text"] for e in events if e["type"] in ("user", "assistant") and e["text"]]
        assert all(any(text in content for content in contents) for text in finished), seed
        by_id = {message.get("tool_call_id"): message["content"] for message in sent}
        assert all(by_id[e["callId"]] == e["output"] for e in of_type(events, "tool_result")), seed
        assert not of_type(resumed, "notice"), seed
        for path in (sandbox.project / str(seed)).glob("[0-9]*"):
            assert path.read_text() == f"{path.name}\n" * 999, seed
        sandbox.model.requests.clear()


def test_a_damaged_line_anywhere_costs_only_itself(sandbox):
    sandbox.run(
        [tool("shell", command="echo first-out"), tool("shell", command="echo second-out")], "said", prompt="asked"
    )
    lines = log_of(sandbox).read_bytes().split(b"\n")[:-1]
    words = ["asked", "first-out", "second-out", "said"]
    for number, intact in enumerate(lines):
        for damage in (intact[:20], b"\xff\x00", b"[]", b'{"type": "result", "callId": [], "name": 1}'):
            read = history.parse(b"\n".join([*lines[:number], damage, *lines[number + 1 :]]), "")
            texts = [m.result.text if isinstance(m, ToolMessage) else m.text for m in read.messages()]
            assert read.damaged == [number + 1]
            assert all(any(word in text for text in texts) for word in words if word.encode() not in intact)
    log_of(sandbox).write_bytes(b"\r\n".join([*lines[:2], b"{broken", *lines[3:], b'{"type": "us']))
    events = sandbox.run(flags=CONTINUE)
    assert f"line 3, {len(lines) + 1}." in of_type(events, "notice")[0]["message"]
    assert all(word in sandbox.model.sent() for word in words)


def test_an_answer_that_has_a_stray_call_id_is_still_an_answer():
    asking = records.to_record(AssistantMessage((Call("c", "shell", {}),)))
    answer = records.to_record(AssistantMessage((Text("said"),)))
    for stray in {"callId": "c"}, {"callId": "c", "text": {}}, {"callId": []}:
        read = history.parse(line(asking) + line(answer | stray), "")
        assert read.messages()[-1].text == "said"


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [
        (b'"fields":', b'"field":'),
        (b'["reasoning_content"]', b"[[]]"),
        (b'["reasoning_content"]', b"5"),
        (b'"digest":', b'"diges":'),
        (b'"body":', b'"body":[],"was":'),
        (b'"briefing":', b'"briefing":5,"was":'),
    ],
)
def test_a_session_goes_on_after_damage_to_what_a_message_carries_beside_its_text(sandbox, intact, damaged):
    (sandbox.project / "sub").mkdir()
    (sandbox.project / "sub" / "AGENTS.md").write_text("Be brief.")
    (sandbox.project / "sub" / "a.txt").write_text("a")
    thinking = delta(reasoning_content="Hm.") + delta(content="said") + END
    sandbox.run([tool("read_file", path="sub/a.txt")], thinking)
    damage_log(sandbox, intact, damaged)
    assert sandbox.run(flags=CONTINUE)[-1]["status"] == "completed"
    assert "said" in sandbox.model.sent()


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [
        (b'"digest":', b'"diges":'),
        (b'"encoding":', b'"encodin":'),
        (b'"utf-8"', b'"utf-9"'),
        (b'"total":', b'"total":[],"was":'),
        (b'"lines":[[1,1]]', b'"lines":[[1]]'),
        (b'"over":', b'"ove":'),
        (b'"over":', b'"wroteLines":5,"over":'),
    ],
)
def test_a_file_can_be_read_and_written_again_after_damage_to_its_receipts(sandbox, intact, damaged):
    file = sandbox.write("a.txt", "one\n")
    read = [tool("read_file", path="a.txt")]
    sandbox.run(read, [tool("edit_file", path="a.txt", old_text="one", new_text="two")])
    damage_log(sandbox, intact, damaged)
    events = sandbox.run(read, [tool("write_file", path="a.txt", content="three\n")], flags=CONTINUE)
    assert errors(events) == [False, False]
    assert file.read_text() == "three\n"


def test_a_newer_format_is_refused_by_name_and_left(sandbox):
    sandbox.run()
    newer = log_of(sandbox).read_bytes().replace(b'"format":3', b'"format":4') + b'{"torn'
    log_of(sandbox).write_bytes(newer)
    end = sandbox.run(flags=CONTINUE, code=1)[-1]
    assert end["code"] == "format" and f"{log_of(sandbox)} is in session format 4" in end["message"]
    assert log_of(sandbox).read_bytes() == newer


def test_a_full_disk_is_an_error_and_loses_nothing(sandbox):
    resource = pytest.importorskip("resource")
    sandbox.run(prompt="kept")
    room = log_of(sandbox).stat().st_size + 2000
    sandbox.model.play(tool("shell", command="seq 3000"), tool("shell", command="touch never"))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = sandbox.spawn("run", "More.", "--json", "--mode", "auto", *CONTINUE, *sandbox.flags, preexec_fn=limit)
    end = json.loads(process.communicate()[0].splitlines()[-1])
    assert (process.returncode, end["code"]) == (1, "storage") and len(sandbox.model.steps) == 1
    assert not of_type(sandbox.run(flags=CONTINUE), "notice") and "kept" in sandbox.model.sent()


def test_without_a_place_for_the_session_nothing_runs(sandbox):
    (sandbox.home / "sessions").write_text("")
    assert sandbox.run(code=1)[-1]["code"] == "storage" and not sandbox.model.requests


def test_empty_turns_and_broken_text_leave_later_requests_valid(sandbox):
    lone = b'data: {"choices": [{"delta": {"content": "bad \\ud83d"}, "finish_reason": "stop"}]}\n\n'
    for steps in ([delta("stop") + END], [tool("shell", command="printf '\\377'; true"), lone], []):
        sandbox.run(*steps, flags=CONTINUE if sandbox.model.requests else [])
    messages = sandbox.model.requests[-1]["messages"]
    assert all(message["content"] or message["tool_calls"] for message in messages)
    assert all(a["role"] != b["role"] for a, b in itertools.pairwise(messages))


@pytest.mark.skipif(os.name == "nt", reason="No child gets a copy of a descriptor there.")
def test_a_closed_session_is_free_although_a_starting_child_has_its_descriptor(tmp_path):
    (path := tmp_path / "session.jsonl").write_text("{}\n")
    (log := Log(path)).open()
    in_child = os.dup(log._descriptor)
    log.close()
    assert not is_held(path)
    os.close(in_child)


def test_a_second_process_is_offered_a_fork(sandbox):
    sandbox.model.play(tool("shell", command="touch started; sleep 99"))
    sandbox.spawn("run", "First.", "--mode", "auto", *sandbox.flags)
    eventually((sandbox.project / "started").exists)
    refusal = sandbox.run(flags=CONTINUE, code=1)[-1]
    assert refusal["code"] == "locked" and "--fork" in refusal["message"]
    assert sandbox.command("sessions", "--delete", log_of(sandbox).stem).returncode == 1
    sandbox.run(flags=[*CONTINUE, "--fork"])
    assert "First." in sandbox.model.sent() and "Interrupted" in sandbox.model.sent()


@pytest.mark.parametrize("flags", [CONTINUE, ["--resume", "../../x"], ["--resume", "0" * 16], ["--fork"]])
def test_resuming_what_is_not_there_is_bad_usage(sandbox, flags):
    assert sandbox.run(flags=flags, code=2)[-1]["type"] == "error"


def test_sessions_are_listed_renamed_exported_and_deleted(sandbox):
    sandbox.write("a.txt", "```\nold\n")
    edit = tool("edit_file", path="a.txt", old_text="old", new_text="new")
    id = sandbox.run(tool("read_file", path="a.txt"), edit, "It is *done*.", prompt="Fix\n  it.")[-1]["sessionId"]
    assert sandbox.command("sessions").stdout.split("  ")[2:] == ["Fix it.", "[done, with changes to review]\n"]
    sandbox.command("sessions", "--rename", id, "A new name")
    exported = sandbox.command("sessions", "--export", id).stdout
    assert exported.startswith("# A new name\n\n## You\n\nFix\n  it.") and exported.endswith("It is *done*.\n")
    assert '````diff\n> edit_file {"path": "a.txt"}\n' in exported and "+new\n````" in exported
    sandbox.project, project = sandbox.folder, sandbox.project
    assert id not in sandbox.command("sessions").stdout and id in sandbox.command("sessions", "--all").stdout
    assert str(project) in sandbox.run(flags=["--resume", id], code=2)[-1]["message"]
    assert sandbox.command("sessions", "--delete", id).returncode == 0
    assert not list(Path(sandbox.home, "sessions").iterdir())


def test_storing_an_output_deletes_those_that_are_too_old_or_too_many(sandbox):
    first = sandbox.run([tool("shell", command="seq 50000")] * 4)[-1]["sessionId"]
    fresh, large, behind, ancient = paths = sorted((sandbox.home / "sessions" / first / "outputs").iterdir())
    for days, path in zip((0, 1, 2, 31), paths, strict=True):
        os.utime(path, (time.time() - days * 86_400,) * 2)
    sandbox.run(tool("shell", command="seq 50000"))
    assert behind.exists() and not ancient.exists()
    os.truncate(large, 10**9 - 1)
    os.utime(large, (time.time() - 86_400,) * 2)
    sandbox.run(tool("shell", command="seq 50000"))
    assert list(fresh.parent.iterdir()) == [fresh]
    (paged,) = results(sandbox.run(tool("read_tool_result", id=large.stem), flags=["--resume", first]))
    assert paged["isError"] and "no longer" in paged["output"]
