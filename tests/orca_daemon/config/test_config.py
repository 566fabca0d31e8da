import os

import pytest

from orca_daemon import config
from orca_daemon.common.launch import Launch
from orca_daemon.config.trust import Trust


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ORCA_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ORCA_DAEMON_HOME", str(tmp_path))
    return tmp_path / "config.toml"


def load(flags):
    return config.load(launch := Launch.of_process(flags), os.environ["ORCA_DAEMON_HOME"], Trust(launch))


def problem(flags=None):
    with pytest.raises(config.ConfigError) as caught:
        load(flags or {})
    return str(caught.value)


def test_flags_beat_the_environment_which_beats_the_file(file, monkeypatch):
    file.write_text('model = "file"\nmode = "plan"\nmax_turns = 3\n')
    monkeypatch.setenv("ORCA_DAEMON_MODEL", "environment")
    monkeypatch.setenv("ORCA_DAEMON_MODE", "edit")
    settings = load({"model": "flag"}).settings
    assert (settings.model, settings.mode, settings.max_turns, settings.provider) == ("flag", "edit", 3, "openai")


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbfmode = "edit"\r\nmax_turns = 7\r\n',
        b'# mine\nMode = "Edit"\nMAX-TURNS = "7"',
        b'version = 1\nmode = " edit "\nmax_turns = 7\n\n\n',
    ],
)
def test_a_file_as_people_save_it(file, saved):
    file.write_bytes(saved)
    settings = load({}).settings
    assert (settings.mode, settings.max_turns) == ("edit", 7)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (b'mode = "fast"', ["mode", "'fast'", "'auto'"]),
        (b"max_turns = 0", ["max_turns", "greater"]),
        (b"max_turns = true", ["max_turns", "True"]),
        (b'modle = "x"', ["modle", "Did you mean mode"]),
        (b'api_key = "sk-secret"', ["api_key", "no such setting"]),
        (b'base_url = "localhost:8080"', ["base_url", "http://"]),
        (b"model = gpt\n", ["line 1"]),
        (b'mode = "ask"\nMODE = "auto"', ["twice"]),
        (b"version = 2", ["version is 2"]),
        ('model = "x"'.encode("utf-16"), ["UTF-8"]),
        (b"a = " + b"[" * 5000, []),
        (b"#" * 1_000_001, ["larger"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_value_names_its_file_and_key(file, saved, words):
    file.write_bytes(saved)
    message = problem()
    assert all(word in message for word in [str(file), *words]) and "sk-secret" not in message


def test_a_bad_flag_or_variable_is_named(monkeypatch):
    assert problem({"max_turns": "many"}).startswith("--max-turns: ")
    monkeypatch.setenv("ORCA_DAEMON_PROVIDER", "nobody")
    assert problem().startswith("ORCA_DAEMON_PROVIDER: ")


def test_a_pasted_endpoint_becomes_its_base():
    assert load({"base_url": "http://h:1/v1/chat/completions/"}).settings.base_url == "http://h:1/v1"


def test_request_fields_and_promoted_tools_reach_the_server(sandbox):
    sandbox.configure('promote_tools = ["move_file"]\n[request]\ntemperature = 0.2\n')
    sandbox.run()
    request = sandbox.model.requests[0]
    assert request["temperature"] == 0.2 and "move_file" in [tool["function"]["name"] for tool in request["tools"]]
    assert sandbox.model.headers[0]["Authorization"] == f"Bearer {sandbox.env['OPENAI_API_KEY']}"
