"""These tests run the starter model on real engines: llama.cpp with each of its four protocols, Ollama, and MLX."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path

import demo
import httpx2
import pytest

import editors
from harness.kernel import ContextOverflowError, Request, Text, UserMessage
from harness.providers import AnthropicMessages, ChatCompletions, Responses
from harness.providers.bare import ChatTemplate, TemplateModel
from harness.providers.bare.llama_server import LlamaServer
from harness.providers.local import names
from support.daemon import eventually, of_type, results

# The first test of each engine installs it, and the first of all downloads the model.
pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]

ROOT = Path(__file__).parents[2]
PROTOCOLS = ["openai", "anthropic", "responses", "raw"]
NAME = "granite"
KEY = "the-key-of-this-server"
WINDOW = 4096
WORD = "marzipan"
QUESTION = "Read the file `note.txt` and tell me the secret word in it."
SETTINGS = 'temperature = 0\nmax_output_tokens = 256\nstop = ["</tool_call>"]\n'
# These protocols lack these request fields, but llama.cpp accepts the fields on every protocol.
NOT_IN_THE_PROTOCOL = {"anthropic": "temperature = 0", "responses": 'stop = ["</tool_call>"]'}


@pytest.fixture(scope="module")
def gguf(pytestconfig):
    pytest.importorskip("gguf")
    from harness.providers.local import progress, store

    return store.fetch(names.STARTER, pytestconfig.cache.mkdir("local-model") / "models", progress.Progress())


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def status(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).status_code


@contextmanager
def running(argv, home, **env):
    with (home / "engine.log").open("wb") as log:
        env = {"PATH": os.environ["PATH"], "HOME": str(home), **env}
        process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


@contextmanager
def llama_server(gguf, home):
    host, port = free_address().split(":")
    program = editors.prefix("llama.cpp") / "bin" / "llama-server"
    serving = ["--host", host, "--port", port, "--api-key", KEY, "--parallel", "1"]
    with running([program, "-m", gguf, "--alias", NAME, "--jinja", "-c", str(WINDOW), *serving], home):
        yield f"http://{host}:{port}"


def go_template(gguf):
    """Returns a Go template that does what the model's own chat template does, because Ollama cannot run Jinja."""
    from gguf import GGUFReader

    own = ChatTemplate(GGUFReader(gguf).fields["tokenizer.chat_template"].contents())
    opening = own.render(messages=[{"role": "system", "content": "{{ .System }}"}], tools=["TOOLS"])
    start, end = "<|start_of_role|>{}<|end_of_role|>".format, "<|end_of_text|>\n"
    call = '<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>'
    calls = (
        "{{ if .ToolCalls }}{{ range .ToolCalls }}" + call + "{{ end }}{{ end }}"
    )  # Ollama finds the tag by the `if`
    turns = {
        "user": start("user") + "{{ .Content }}",
        "assistant": start("assistant") + "{{ .Content }}" + calls,
        "tool": start("user") + "\n<tool_response>\n{{ .Content }}\n</tool_response>",
    }
    each = "".join(f'{{{{ if eq .Role "{role}" }}}}{turn}{end}{{{{ end }}}}' for role, turn in turns.items())
    system = opening.removesuffix(start("assistant")).replace('\n"TOOLS"', "{{ range .Tools }}\n{{ . }}{{ end }}")
    return system + "{{ range .Messages }}" + each + "{{ end }}" + start("assistant")


@contextmanager
def ollama_server(gguf, home):
    program, address = editors.prefix("ollama") / "bin" / "ollama", free_address()
    env = {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f'FROM {gguf}\nTEMPLATE """{go_template(gguf)}"""\n')
    with running([program, "serve"], home, **env):
        eventually(lambda: status(f"http://{address}") == 200, 60)
        subprocess.run([program, "create", NAME], cwd=home, env={"HOME": str(home), **env}, check=True)
        yield f"http://{address}"


@pytest.fixture(scope="module")
def llama(gguf, tmp_path_factory):
    with llama_server(gguf, tmp_path_factory.mktemp("llama")) as url:
        eventually(lambda: status(f"{url}/health") == 200, 120)
        yield url


@pytest.fixture(scope="module")
def ollama(gguf, tmp_path_factory):
    with ollama_server(gguf, tmp_path_factory.mktemp("ollama")) as url:
        yield url


@pytest.fixture(params=[*(f"llama/{each}" for each in PROTOCOLS), "ollama/openai"])
def route(request, sandbox):
    engine, provider = request.param.split("/")
    point(sandbox, provider, request.getfixturevalue(engine))
    return request.param


def point(sandbox, provider, url, key=KEY):
    sandbox.env["ENGINE_KEY"] = key
    sandbox.configure(
        f'provider = "{provider}"\nbase_url = "{url}/v1"\nmodel = "{NAME}"\nkey_variable = "ENGINE_KEY"\n'
        f"{SETTINGS}[request]\n{NOT_IN_THE_PROTOCOL.get(provider, '')}\n"
    )


def run(sandbox, prompt, *flags):
    process = sandbox.spawn("run", prompt, "--json", "--mode", "edit", "--max-turns", "5", *flags)
    return [json.loads(line) for line in process.stdout]


def test_the_model_calls_a_tool_and_uses_its_result(sandbox, route):
    sandbox.write("note.txt", f"The secret word is {WORD}.\n")
    events = run(sandbox, QUESTION)
    assert events[-1].get("status") == "completed" and WORD in events[-1]["text"].lower(), events[-1]
    assert WORD in results(events)[0]["output"]
    assert all(each["inputTokens"] > 500 and each["outputTokens"] for each in of_type(events, "usage"))


def test_whether_it_fixes_the_example(sandbox, route, capsys):
    """A model this small may fail to fix the example, so the outcome is only reported. The test requires only that the
    protocol carries the attempt.
    """
    shutil.copytree(demo.EXAMPLE, sandbox.project, dirs_exist_ok=True)
    # llama.cpp's cache shifts the arithmetic, so the model's first choice would depend on the tests that ran before.
    sandbox.configure(f"{(sandbox.home / 'config.toml').read_text()}cache_prompt = false\n")
    events = run(sandbox, demo.PROMPT)
    assert events[-1]["type"] == "result" and "a - b" in results(events)[0]["output"], events[-1]
    tests = subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=sandbox.project, capture_output=True)
    with capsys.disabled():
        print(f"\n{route}: the example is {'not fixed' if tests.returncode else 'fixed'}")


def test_one_session_passes_through_all_four_protocols(sandbox, llama):
    sandbox.write("note.txt", f"The secret word is {WORD}.\n")
    for number, provider in enumerate(PROTOCOLS):
        point(sandbox, provider, llama)
        last = run(sandbox, *(["Say the secret word again.", "--continue"] if number else [QUESTION]))[-1]
        assert WORD in last.get("text", "").lower(), (provider, last)


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_wrong_key_is_named(sandbox, llama, provider):
    point(sandbox, provider, llama, key="not-the-key")
    last = run(sandbox, "Hello.")[-1]
    assert last["code"] == "auth" and "ENGINE_KEY" in last["message"]


def test_a_wrong_model_is_named(sandbox, ollama):
    point(sandbox, "openai", ollama)
    last = run(sandbox, "Hello.", "--model", "granit")[-1]
    assert last["code"] == "not_found" and "'granit'" in last["message"] and "check model" in last["message"]


def test_ollama_is_found(sandbox, ollama):
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.env["ORCA_DAEMON_LOCAL_SERVERS"] = f"{ollama}/v1"
    sandbox.configure(SETTINGS)
    events = run(sandbox, "Say hello.")
    assert f"Using {NAME}:latest" in of_type(events, "notice")[0]["message"] and events[-1]["type"] == "result"


def test_ollamas_window_is_learned_and_the_task_is_never_dropped(sandbox, ollama):
    point(sandbox, "openai", ollama)
    sandbox.write("note.txt", f"The secret word is {WORD}.\n" + "".join(f"{n * 7919} {n}\n" for n in range(900)))
    events = run(sandbox, QUESTION, "--context-window", "100000")
    assert {each["windowTokens"] for each in of_type(events, "context")} == {4096}
    assert any("OLLAMA_CONTEXT_LENGTH" in each["message"] for each in of_type(events, "notice"))
    first, *later = (each["inputTokens"] for each in of_type(events, "usage"))
    assert later and all(first < each < 4096 for each in later)


@pytest.mark.parametrize("kind", [ChatCompletions, AnthropicMessages, Responses, TemplateModel])
async def test_overflow_is_recognised(llama, kind):
    server = {"base_url": f"{llama}/v1", "api_key": KEY}
    async with aclosing(kind(LlamaServer(**server)) if kind is TemplateModel else kind(NAME, **server)) as model:
        assert await model.window_tokens() == WINDOW
        with pytest.raises(ContextOverflowError):
            async for _ in model.stream(Request("", [UserMessage((Text("word " * 2 * WINDOW),))])):
                pass


def test_the_example_backend_on_mlx():
    python = editors.python_with("mlx", ["mlx-lm==0.32.2", "mlx[cpu]==0.32.5" if sys.platform == "linux" else "mlx"])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "examples")])}
    argv = [python, Path(__file__).with_name("mlx_agent.py"), str(names.STARTER), WORD]
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *events, answer = done.stdout.strip().split("\n")
    assert WORD in answer.lower() and "which is loading its model" in "".join(events), done.stdout
