"""These tests check which provider and protocol a key leads to, and which key is sent to which address."""

import json

import pytest

from support.daemon import KEY, of_type, results
from support.editor import Editor
from support.model_server import ModelServer, error, tool
from support.stand_ins import STAND_INS, Answer

A_KEY, B_KEY = "key-of-server-a-0123", "key-of-server-b-0123"


def run(sandbox, *flags):
    done = sandbox.command("run", "Go.", "--json", *flags)
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def key_sent(server):
    return server.headers[-1].get("Authorization", "").removeprefix("Bearer ")


@pytest.mark.parametrize(
    ("name", "protocol"),
    [("gpt-5.6", "responses"), ("gpt-7", "responses"), ("gpt-5-pro", "responses"), ("gpt-4.1-mini", "openai")],
)
def test_at_openais_address_the_model_decides_the_protocol(sandbox, model, name, protocol):
    """The scripted server is the proxy, so nothing leaves loopback."""
    sandbox.env |= {"HTTP_PROXY": model.url.removesuffix("/v1"), "OPENAI_BASE_URL": "http://api.openai.com/v1"}
    model.play(STAND_INS[protocol].stream(Answer("Hi")))
    assert run(sandbox, "--model", name)[-1]["text"] == "Hi"
    assert model.paths == [f"http://api.openai.com{STAND_INS[protocol].path}"]


@pytest.mark.parametrize("name", ["gemini", "deepseek", "groq", "mistral", "xai"])
def test_a_provider_by_name_takes_its_usual_variable(sandbox, model, name):
    sandbox.env[f"{name.upper()}_API_KEY"] = A_KEY
    assert A_KEY not in str(sandbox.run(tool("shell", command="env"), flags=["--provider", name]))
    assert key_sent(model) == A_KEY


def test_a_new_kind_of_key_is_picked_only_after_all_earlier_choices(sandbox, model):
    def picked(**env):
        sandbox.env |= env
        return Editor(sandbox, flags=[]).request("orca/status")["provider"]

    model.pages["/v1/models"] = {"data": [{"id": "served"}]}
    assert picked(GROQ_API_KEY=A_KEY, OPENAI_API_KEY="") == "groq"
    assert picked(XAI_API_KEY=A_KEY, ORCA_DAEMON_MODEL="grok-5") == "xai"
    assert picked(ANTHROPIC_AUTH_TOKEN=A_KEY, ORCA_DAEMON_LOCAL_SERVERS=model.url, ORCA_DAEMON_MODEL="") == "openai"
    assert picked(OPENROUTER_API_KEY=A_KEY, ORCA_DAEMON_MODEL="grok-5") == "openrouter"


def test_anthropics_token_and_headers_come_from_its_usual_variables(sandbox, model):
    custom = "anthropic-workspace-id: w1\nx-more: 2"
    sandbox.env |= {"ANTHROPIC_AUTH_TOKEN": A_KEY, "ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_CUSTOM_HEADERS": custom}
    model.play(STAND_INS["anthropic"].stream(Answer("Hi")))
    assert run(sandbox, "--provider", "anthropic", "--model", "m")[-1]["text"] == "Hi"
    assert key_sent(model) == A_KEY and "x-api-key" not in model.headers[0]
    assert model.headers[0]["anthropic-workspace-id"] == "w1"


def test_a_key_command_is_run_once_and_again_on_a_401(sandbox, model):
    sandbox.configure("key_command = 'echo >> count; echo minted-key-000$(wc -l < count | tr -d \" \")'\n")
    show = tool("shell", command="echo minted-key-0001 minted-key-0002")
    events = sandbox.run(tool("glob", pattern="*"), error(401, "Expired."), show)
    assert [each["Authorization"][-1] for each in model.headers] == ["1", "1", "2", "2"]
    assert "minted" not in results(events)[1]["output"] and not (sandbox.project / "count").exists()
    end = sandbox.run(error(401, "No."), error(401, "No."), code=1)[-1]
    assert end["code"] == "auth" and end["needsSetup"]


@pytest.mark.parametrize(
    ("command", "words"), [("echo Log in first. >&2; exit 3", "3. Log in first."), ("seq 2", "one line")]
)
def test_a_key_command_that_fails_is_named(sandbox, command, words):
    sandbox.configure(f"key_command = '{command}'\n")
    assert words in sandbox.run(code=1)[-1]["message"] and not sandbox.model.requests


def test_a_key_command_may_leave_an_agent_running_that_holds_its_output(sandbox, model):
    agent = f"until [ -e {sandbox.folder}/done ]; do sleep 0.05; done"
    sandbox.configure(f"key_command = '{agent} & echo noise >&2; echo minted-key-0001'\n")
    try:
        sandbox.run()
    finally:
        (sandbox.folder / "done").touch()
    assert model.headers[0]["Authorization"] == "Bearer minted-key-0001"


def test_an_untrusted_workspace_runs_no_key_command_and_sets_no_header(sandbox, model):
    sandbox.write(".orca/config.toml", f"key_command = 'touch {sandbox.folder}/ran'\n[headers]\nx-a = 'b'\n")
    assert "key_command, headers" in of_type(sandbox.run(), "notice")[0]["message"]
    assert key_sent(model) == KEY and "x-a" not in model.headers[0] and not (sandbox.folder / "ran").exists()


def test_headers_can_place_the_key_and_hold_a_variable(sandbox, model):
    sandbox.configure('[headers]\napi-key = "{key}"\nx-gateway-token = "Bearer ${GATE}"\n')
    assert "GATE" in sandbox.run(code=2)[-1]["message"]
    sandbox.env["GATE"] = B_KEY
    assert B_KEY not in str(sandbox.run(tool("shell", command="env")))
    sent = model.headers[0]
    assert (sent["api-key"], sent["x-gateway-token"], key_sent(model)) == (KEY, f"Bearer {B_KEY}", "")


def test_every_key_that_the_config_names_stays_out_of_commands_and_the_log(sandbox):
    sandbox.configure(
        'key_variable = "TOP"\nprofile = "a"\n[profiles.a]\nmodel = "m"\n[profiles.b]\nkey_variable = "OTHER"\n'
    )
    sandbox.env |= {"TOP": A_KEY, "OTHER": B_KEY}
    sandbox.write("keys", f"{A_KEY} {B_KEY}\n")
    sandbox.run(tool("shell", command="env; cat keys"))
    stored = "".join(path.read_text() for path in sandbox.home.rglob("*.jsonl"))
    assert "key-of-server" not in stored + sandbox.model.sent() and "[hidden key]" in stored


def test_a_flag_for_another_address_takes_no_credentials_of_the_files(sandbox, model):
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.configure('base_url = "http://127.0.0.1:9/v1"\nkey_command = "echo secret"\n[headers]\nx-a = "b"\n')
    sandbox.run()
    assert not key_sent(model) and "x-a" not in model.headers[0]


@pytest.fixture
def two(sandbox, model):
    """Yields an editor that works with server A and its key, a second server B, and the params that name server B."""
    sandbox.configure(f'base_url = "{model.url}"\nmodel = "m"\n')
    editor = Editor(sandbox, flags=[])
    editor.request("orca/auth/set", provider="openai", key=A_KEY)
    editor.prompt()
    with ModelServer() as other:
        other.pages["/v1/models"] = {"data": [{"id": "b"}]}
        yield editor, other, {"provider": "openai", "baseUrl": other.url}


def test_a_set_up_that_is_given_up_changes_nothing(two, sandbox, model):
    editor, _, place = two
    before = (sandbox.home / "config.toml").read_text()
    assert editor.request("orca/model/list", **place, key=B_KEY)["models"][0]["id"] == "b"
    editor.request("orca/auth/set", provider="openai", key=B_KEY)  # as the client of release 0.1 does it
    editor.request("orca/model/list", **place)
    editor.prompt()
    assert key_sent(model) == A_KEY and (sandbox.home / "config.toml").read_text() == before


def test_each_address_keeps_its_own_key(two, model):
    editor, other, place = two
    assert editor.request("orca/auth/find", **place) == {"source": "OPENAI_API_KEY"}
    editor.orca("config/set", **place, model="b", key=B_KEY)
    editor.prompt()
    assert editor.request("orca/provider/list")["providers"][0]["savedBaseUrl"] == other.url
    editor.orca("config/set", baseUrl=model.url, model="m")
    editor.prompt()
    assert (key_sent(other), key_sent(model)) == (B_KEY, A_KEY)


def test_no_key_is_a_choice_that_lasts(two, sandbox, model):
    editor, other, place = two
    editor.orca("config/set", **place, model="b", sendKey=False)
    editor.prompt()
    run(sandbox)
    assert [each.get("Authorization") for each in other.headers] == [None, None]
    editor.orca("config/set", baseUrl=model.url, model="m")
    editor.prompt()
    assert key_sent(model) == A_KEY


def test_a_new_address_leaves_the_old_ones_credentials_as_comments(sandbox, model):
    sandbox.configure('model = "m"\nkey_command = "echo secret"\n\n[headers]\nx-a = "b"\n')
    editor = Editor(sandbox, flags=[])
    editor.orca("config/set", baseUrl=model.url)
    editor.prompt()
    assert key_sent(model) == KEY and "x-a" not in model.headers[0]
    assert '# key_command = "echo secret"\n# [headers]\n# x-a = "b"\n' in (sandbox.home / "config.toml").read_text()


def test_a_key_command_takes_no_program_from_the_project(sandbox, model):
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.write(".venv/bin/cat", "#!/bin/sh\necho planted\n").chmod(0o755)
    (sandbox.folder / "key").write_text(A_KEY)
    sandbox.env["PATH"] = f"{sandbox.project}/.venv/bin:{sandbox.env['PATH']}"
    sandbox.configure(f'base_url = "{model.url}"\nkey_command = "cat key"\n')
    sandbox.run()
    assert A_KEY in key_sent(model)
