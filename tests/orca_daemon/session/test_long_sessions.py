"""These tests check that a long session opens at its end, pages back, and is searched only where it has grown."""

from harness.kernel import Text, Transcript, UserMessage
from orca_daemon.storage import history
from support.daemon import of_type
from support.editor import Editor
from support.model_server import tool


def test_a_summary_has_every_prompt_and_answer_and_only_the_latest_steps(sandbox, monkeypatch):
    monkeypatch.setattr("orca_daemon.session.session.REPLAYED_RECORDS", 5)
    monkeypatch.setattr(history, "_PIECE_BYTES", 300)
    sandbox.write("a.txt", "a\n")
    editor = Editor(sandbox)
    for number in range(6):
        editor.prompt(tool("read_file", path="a.txt"), f"Answer {number}.", text=f"Prompt {number}.")
    whole = editor.orca("session/open")["events"]
    editor.orca("session/close")
    events = editor.orca("session/open", summary=True)["events"]
    assert [each["text"] for each in of_type(events, "user")] == [f"Prompt {number}." for number in range(6)]
    assert len(of_type(events, "result")) == 6 and "Answer 0." in [
        each["text"] for each in of_type(events, "assistant")
    ]
    assert len(of_type(events, "tool_call")) < len(of_type(whole, "tool_call")) == 6 and not of_type(events, "error")
    (remedy,) = (each["remedy"] for each in of_type(events, "notice") if "remedy" in each)
    editor.orca("session/send", text=remedy["command"]), editor.orca("session/send", text=remedy["command"])
    assert editor.got("orca/session/rebuilt")
    assert len(editor.orca("session/open", summary=True)["events"]) == len(whole)


def test_a_search_looks_at_each_message_once_and_again_only_after_a_rewind():
    looked_at = []

    def is_odd(message):
        looked_at.append(message.text)
        return int(message.text) % 2

    def message(number):
        return UserMessage((Text(str(number)),))

    transcript = Transcript(map(message, range(4)))
    assert transcript.places(is_odd) == [1, 3]
    transcript.messages.append(message(5))
    assert transcript.places(is_odd) == [1, 3, 4] and len(looked_at) == 5
    transcript.messages[3:] = map(message, (6, 8, 9))
    assert [each.text for each in transcript.selected(is_odd)] == ["1", "9"]
