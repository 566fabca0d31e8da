"""These tests cover how the `orca-daemon` command chooses a provider and reaches it."""

import json
import select
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from support.daemon import KEY, of_type
from support.editor import Editor
from support.model_server import ModelServer, tool
from support.stand_ins import SIGNATURE, STAND_INS, Answer, refusal

ANTHROPIC = STAND_INS["anthropic"]


@pytest.fixture
def bare(sandbox):
    """Returns the sandbox without its API key and its flags."""
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.flags = []
    return sandbox


def test_one_session_passes_through_every_provider(sandbox, model):
    sandbox.write("a.txt", "the word\n")
    for number, protocol in enumerate([*STAND_INS.values(), ANTHROPIC]):
        sandbox.env |= protocol.prepare(model, sandbox.folder)
        model.requests.clear()
        model.play(*map(protocol.stream, [Answer("", [("read_file", {"path": "a.txt"})], "Hm"), Answer("Done.")]))
        done = sandbox.command(
            "run", "Go.", "--provider", protocol.name, *sandbox.flags, *(["--continue"] if number else [])
        )
        assert (done.returncode, done.stdout.strip()) == (0, "Done."), done.stderr
        for request in model.requests:
            protocol.check(request)
        assert json.dumps(model.requests[1]).count("the word") == number + 1
    assert json.dumps(model.requests[0]).count(SIGNATURE) == 1  # only Anthropic's own signature is sent back


@pytest.mark.parametrize(
    ("keys", "name", "chosen"),
    [
        (["ANTHROPIC"], "m", "anthropic"),
        (["ANTHROPIC", "OPENAI"], "m", "openai"),
        (["ANTHROPIC", "OPENAI"], "claude-x", "anthropic"),
    ],
)
def test_a_provider_is_picked_from_the_keys(bare, model, keys, name, chosen):
    bare.env |= {f"{each}_API_KEY": f"key-of-{each.lower()}" for each in keys} | {"ANTHROPIC_BASE_URL": model.url}
    bare.env |= {"HTTPS_PROXY": "http://127.0.0.1:1"}  # so that OpenAI's own address leads nowhere
    assert Editor(bare, flags=["--model", name]).request("orca/status")["provider"] == chosen
    if chosen == "anthropic":
        model.play(ANTHROPIC.stream(Answer("Hi")))
        done = bare.command("run", "Go.", "--model", name)
        assert "Using anthropic" in done.stderr and model.headers[0]["x-api-key"] == "key-of-anthropic"


def test_a_local_server_is_found_and_named(bare, model):
    model.pages["/v1/models"] = {"data": [{"id": "nomic-embed"}, {"id": "coder:latest"}, {"id": "other"}]}
    with ModelServer() as something_else:
        bare.env["ORCA_DAEMON_LOCAL_SERVERS"] = f"{something_else.url}, {model.url}"
        (notice,) = of_type(bare.run("Hi"), "notice")
        assert f"coder:latest on the server at {model.url}" in notice["message"]
        bare.run("Hi", flags=["--model", "other"])
        assert [request["model"] for request in model.requests] == ["coder:latest", "other"]
        assert "No API key" in bare.command("run", "Go.", "--model", "gpt").stderr
        assert bare.command("models").stdout.split() == ["nomic-embed", "coder:latest", "other"]


def test_a_key_never_goes_to_another_providers_address(sandbox, model):
    with ModelServer() as other:
        sandbox.configure(f'model = "theirs"\nbase_url = "{other.url}"\n[request]\nseed = 1\n')
        sandbox.env |= {
            "OPENAI_BASE_URL": other.url,
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "key-of-anthropic",
        }
        assert "No model is set for anthropic" in sandbox.command("run", "Go.", "--provider", "anthropic").stderr
        model.play(ANTHROPIC.stream(Answer("Hi")))
        assert sandbox.command("run", "Go.", "--provider", "anthropic", "--model", "m").returncode == 0
        assert not other.requests and KEY not in str(model.headers) and "seed" not in model.requests[0]


def test_the_codex_login_is_read_only_for_codex_and_is_masked(bare, model):
    codex = STAND_INS["codex"]
    bare.env |= codex.prepare(model, bare.folder, "made-up-access")
    assert "No API key" in bare.command("run", "Go.", "--model", "m").stderr
    show = Answer(calls=[("shell", {"command": 'cat "$CODEX_HOME/auth.json"'})])
    model.play(codex.stream(show), codex.stream(Answer("Done.")))
    bare.command("run", "Go.", "--provider", "codex", "--model", "m", "--base-url", model.url, "--mode", "auto")
    assert "acct" in json.dumps(model.requests[1]) and "made-up" not in json.dumps(model.requests[1])


def test_profiles(sandbox, model):
    sandbox.env["FAST_KEY"] = "the-fast-key"
    sandbox.configure(
        f"""profile = "fast"
        model = "plain"
        temperature = 1
        [profiles.fast]  # mine
        model = "small"
        base_url = "{model.url}"
        key_variable = "FAST_KEY"
        stop = "\\n\\n"
        [profiles.deep]
        provider = "anthropic"
        model = "large"
        base_url = "{model.url}"
        reasoning_effort = "High"
        """
    )
    sandbox.flags = []
    sandbox.run(tool("shell", command="echo key=$FAST_KEY"))
    first = model.requests[0]
    assert (first["model"], first["stop"], "temperature" in first) == ("small", ["\n\n"], False)
    assert model.headers[0]["Authorization"] == "Bearer the-fast-key" and "the-fast-key" not in model.sent()
    model.play(*[ANTHROPIC.stream(Answer("Hi"))] * 2)
    sandbox.command("run", "Go.", "--profile", "deep", "--model", "larger")
    assert (model.requests[-1]["model"], model.requests[-1]["output_config"]) == ("larger", {"effort": "high"})
    assert "There are: fast, deep" in sandbox.command("run", "Go.", "--profile", "slow").stderr
    editor = Editor(sandbox, flags=[])
    assert [each["id"] for each in editor.request("orca/model/list")["models"]] == ["profile:fast", "profile:deep"]
    editor.orca("config/set", model="profile:deep")
    assert editor.orca("config/set", model="largest")["overridden"] == []
    assert editor.orca("session/prompt", text="Go.")["text"] == "Hi"
    saved = (sandbox.home / "config.toml").read_text()
    assert model.requests[-1]["model"] == "largest" and model.requests[-1]["output_config"]
    assert (
        all(each in saved for each in ('profile = "deep"', "# mine", '"plain"', '"largest"')) and '"large"' not in saved
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[profiles.a]\nmodle = 'x'", "profiles.a.modle: no such setting. Did you mean model?"),
        ("key_variable = 'sk-pasted-secret'", "key_variable: must be the name of an environment variable"),
        ("reasoning_effort = 'hard'", "reasoning_effort"),
        ("temperature = 7", "temperature"),
        ("provider = 'raw'\nchat_template = 'nowhere.jinja'", "chat_template: must be chatml, llama3"),
    ],
)
def test_a_wrong_setting_is_named(sandbox, text, said):
    sandbox.configure(text)
    done = sandbox.command("run", "Go.", *sandbox.flags)
    assert done.returncode == 2 and said in done.stderr and "pasted" not in done.stderr


def test_a_template_file_as_windows_saves_it(sandbox, model):
    raw = STAND_INS["raw"]
    raw.prepare(model, sandbox.folder)
    (sandbox.home / "mine.jinja").write_bytes(
        b"\xef\xbb\xbfQ:\r\n{{ messages[-1].content.split('\\n\\n[')[0][-3:] }}\r\nA:"
    )
    sandbox.configure(f'provider = "raw"\nbase_url = "{model.url}"\nchat_template = "mine.jinja"')
    model.play(raw.stream(Answer("Hi")))
    assert sandbox.command("run", "Go.").stdout.strip() == "Hi" and model.requests[0]["prompt"] == "Q:\nGo.\nA:"


@pytest.mark.parametrize(
    ("provider", "variable"), [("anthropic", "ANTHROPIC_API_KEY"), ("responses", "OPENAI_API_KEY")]
)
def test_a_wrong_key_names_its_variable(sandbox, model, provider, variable):
    model.play(refusal(401, {"error": {"message": "invalid key"}}))
    (line,) = sandbox.command("run", "Go.", "--provider", provider, *sandbox.flags).stderr.strip().split("\n")
    assert "invalid key" in line and variable in line


class _Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.asked.append(self.path)
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            while data := (source := select.select([far, self.connection], [], [])[0][0]).recv(65536):
                (self.connection if source is far else far).sendall(data)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_proxy_and_a_private_certificate_authority(sandbox, variable):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("models.test").configure_cert(context)
    authority.cert_pem.write_to_path(bundle := sandbox.folder / "ca.pem")
    secure = ModelServer()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure, ThreadingHTTPServer(("127.0.0.1", 0), _Tunnel) as proxy:
        proxy.asked, proxy.target = [], secure.server_port
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        sandbox.env["https_proxy"] = f"http://127.0.0.1:{proxy.server_port}"

        def run(**env):
            sandbox.env |= env
            return sandbox.command("run", "Go.", "--model", "m", "--base-url", "https://models.test/v1")

        assert "SSL_CERT_FILE" in run().stderr
        (system := sandbox.folder / "authorities").mkdir()  # where OpenSSL looks for the system's own
        shutil.copy(bundle, system)
        subprocess.run(["openssl", "rehash", system], check=True)
        assert run(SSL_CERT_DIR=str(system)).stdout.strip() == "Finished." and sandbox.env.pop("SSL_CERT_DIR")
        assert "Cannot read the certificates" in run(**{variable: "missing.pem"}).stderr
        assert run(**{variable: str(bundle)}).stdout.strip() == "Finished." and set(proxy.asked) == {"models.test:443"}
        refused = run(https_proxy="gopher://user:hunter2@127.0.0.1:1").stderr
        assert "HTTPS_PROXY" in refused and "hunter2" not in refused
        proxy.shutdown()
