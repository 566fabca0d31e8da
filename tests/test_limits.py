"""These tests go far past each limit, and check that the answer names the cause within 500 MB of memory and 10 s of CPU
time.
"""

import json
import os
import subprocess
import threading

import pytest

from support.daemon import eventually
from support.editor import Wire
from support.model_server import END, Http, delta, held, tool

CAPPED = "sh", "-c", 'ulimit -d 500000; ulimit -t 10; exec "$@"', "-"
HUGE = object()
DEEP = "[" * 40_000
SKILL = ".agents/skills/a/SKILL.md"
BOMB = "a: &a [x, x]\n" + "".join(f"{'a' * (n + 1)}: &{'a' * (n + 1)} [*{'a' * n}, *{'a' * n}]\n" for n in range(1, 60))
RUN = "run", "Go.", "--mode", "auto"
BATCH = "batch", "tasks.jsonl", "--out", "../out"


def said(sandbox, *words, **options):
    process = sandbox.spawn(*words, *sandbox.flags, through=CAPPED, stderr=subprocess.STDOUT, **options)
    output = process.communicate()[0].decode()
    assert process.returncode in (0, 1, 2) and "Traceback" not in output and "MemoryError" not in output, output[-2000:]
    return output + (sandbox.model.sent() if sandbox.model.requests else "")


def put(sandbox, name, content):
    path = sandbox.write(name, "a" * 200_000 if content is HUGE else content)
    if content is HUGE:
        os.truncate(path, 4 * 10**9)
    return path


@pytest.mark.parametrize(
    ("name", "content", "words", "expected"),
    [
        ("../home/config.toml", HUGE, RUN, "larger than 1,000,000 bytes"),
        (".orca/config.toml", f"a = {DEEP}", RUN, "config.toml: it is nested too deeply"),
        ("../home/trust.json", HUGE, RUN, "larger than 50,000,000 bytes"),
        ("../home/memory/user.md", HUGE, RUN, "larger than 4,000,000 bytes"),
        (".mcp.json", HUGE, RUN, "at most 100,000 bytes"),
        (".mcp.json", DEEP, RUN, ".mcp.json: it is nested too deeply"),
        ("AGENTS.md", HUGE, RUN, "32,000"),
        (SKILL, HUGE, RUN, "SKILL.md"),
        (SKILL, f"---\n{BOMB}description: *{'a' * 60}\n---\n", RUN, "skill__a: *aaa"),
        ("tasks.jsonl", HUGE, BATCH, "larger than 100,000,000 bytes"),
        ("tasks.jsonl", DEEP, BATCH, "line 1"),
    ],
    ids=lambda value: "huge" if value is HUGE else str(value)[:20],
)
def test_a_file(sandbox, name, content, words, expected):
    put(sandbox, name, content)
    assert expected in said(sandbox, *words)


def test_piped_input(sandbox):
    with put(sandbox, "input", HUGE).open() as file:
        assert "over 1,000,000 bytes" in said(sandbox, *RUN, stdin=file)


def test_what_the_model_asks_for(sandbox):
    put(sandbox, "huge", HUGE)
    calls = {
        "over the limit of 20 MB": tool("read_file", path="huge"),
        "at most 120,000 bytes": tool("shell", command="x" * 5_000_000),
        "Only the first 100 MB are stored": tool("shell", command="head -c 700000000 /dev/zero | tr '\\0' x"),
        "256": tool("glob", pattern="{a,b}" * 100),
        "nested more than 100 deep": {"name": "glob", "arguments": '{"a":' * 200 + "1" + "}" * 200},
    }
    sandbox.model.play(list(calls.values()))
    said(sandbox, *RUN, "--context-window", "9000000")
    answers = [each["content"] for each in sandbox.model.requests[-1]["messages"] if each["role"] == "tool"]
    assert [words for words, answer in zip(calls, answers, strict=True) if words not in answer] == []


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (lambda: Http(b"x" * 10**6 for _ in range(4000)), "128 MB"),
        (lambda: delta(tool_calls=[{"index": n, "function": tool("glob")} for n in range(50_000)]) + END, "10,000"),
    ],
)
def test_a_reply(sandbox, reply, expected):
    sandbox.model.play(reply())
    assert expected in said(sandbox, *RUN)


def test_messages_from_an_editor(sandbox):
    wire = Wire(sandbox, process=sandbox.spawn("serve", *sandbox.flags, through=CAPPED, stdin=subprocess.PIPE))
    wire.request("initialize", capabilities={})
    wire.write(b"Content-Length: 700000000\r\n\r\n")
    assert "at most 64,000,000 bytes" in wire.strays.get(timeout=30)["error"]["message"]
    for _ in range(700):
        wire.write(b" " * 10**6)
    wire.send(DEEP.encode() * 100)
    assert wire.strays.get(timeout=30)["error"]["code"] == -32700
    session, file = wire.request("orca/session/new"), {"uri": put(sandbox, "huge", HUGE).as_uri()}
    assert "4000000" in wire.refusal("orca/session/prompt", **session, text="x" * 10**7)["message"]
    assert "50" in wire.refusal("orca/session/prompt", **session, text="x", attachments=[file] * 10**5)["message"]
    assert "20 MB" in json.dumps(wire.request("orca/session/prompt", **session, text="x", attachments=[file]))


def test_a_full_queue_is_stopped_and_taken_back(sandbox):
    wire = Wire(sandbox, process=sandbox.spawn("serve", *sandbox.flags, through=CAPPED, stdin=subprocess.PIPE))
    wire.request("initialize", capabilities={})
    session = wire.request("orca/session/new")
    wire.request("orca/session/prompt", **session, text="First.")
    wire.request("orca/session/close", **session)
    prompts = [{"id": f"{n:012x}", "prompt": {"text": f"Task {n}."}} for n in range(1000)]
    stored = sandbox.write(
        f"../home/sessions/{session['sessionId']}/queue.json", json.dumps({"version": 1, "prompts": prompts})
    )
    wire.request("orca/session/open", **session)
    assert "1,000 prompts" in wire.request("orca/session/send", **session, text="More.")["message"]
    sandbox.model.play(held(delta(content="Working"), may_end := threading.Event(), END))
    wire.request("orca/session/resume", **session)
    eventually(lambda: len(sandbox.model.requests) == 2)
    wire.request("orca/session/cancel", **session)
    eventually(lambda: wire.request("orca/session/open", **session)["state"]["activity"] == "idle")
    may_end.set()
    taken = wire.request("orca/session/withdraw", **session)["prompts"]
    assert [each["text"] for each in taken] == [f"Task {n}." for n in range(1, 1000)] and not stored.exists()
