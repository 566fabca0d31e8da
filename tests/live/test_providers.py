"""The starter model behind real engines: llama.cpp on each of its four protocols, Ollama, and MLX."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

import editors
from harness.kernel import ContextOverflowError, Request, Text, UserMessage
from harness.providers import AnthropicMessages, ChatCompletions, Responses
from harness.providers.bare import LlamaServer, TemplateModel
from support.daemon import eventually, of_type, results

# The first test of each engine installs it, and the first of all downloads the model.
pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]

PROTOCOLS = ["openai", "anthropic", "responses", "raw"]
NAME = "granite"
KEY = "the-key-of-this-server"
WINDOW = 4096
WORD = "marzipan"
QUESTION = "Read the file `note.txt` and tell me the secret word in it."
SETTINGS = 'temperature = 0\nmax_output_tokens = 256\nstop = ["</tool_call>"]\n'
# llama.cpp takes these on every protocol.
NOT_IN_THE_PROTOCOL = {"anthropic": "temperature = 0", "responses": 'stop = ["</tool_call>"]'}


@pytest.fixture(scope="module")
def gguf(pytestconfig):
    pytest.importorskip("gguf")
    from harness.providers.local import names, progress, store

    return store.fetch(names.STARTER, pytestconfig.cache.mkdir("local-model") / "models", progress.Progress())


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def status(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).status_code


@contextmanager
def running(argv, home, **env):
    with (home / "engine.log").open("wb") as log:
        env = {"PATH": os.environ["PATH"], "HOME": str(home), **env}
        process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


@contextmanager
def llama_server(gguf, home):
    """Its address, and its process, which may not listen yet."""
    host, port = free_address().split(":")
    program = editors.prefix("llama.cpp") / "bin" / "llama-server"
    serving = ["--host", host, "--port", port, "--api-key", KEY, "--parallel", "1"]
    with running([program, "-m", gguf, "--alias", NAME, "--jinja", "-c", str(WINDOW), *serving], home) as process:
        yield f"http://{host}:{port}", process


@contextmanager
def ollama_server(gguf, home):
    program, address = editors.prefix("ollama") / "bin" / "ollama", free_address()
    env = {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f"FROM {gguf}\n")
    with running([program, "serve"], home, **env):
        eventually(lambda: status(f"http://{address}") == 200, 60)
        subprocess.run([program, "create", NAME], cwd=home, env={"HOME": str(home), **env}, check=True)
        yield f"http://{address}"


def flags(sandbox, provider, url, key=KEY):
    """Also sets the sandbox up for that server."""
    sandbox.env["ENGINE_KEY"] = key
    sandbox.configure(
        f'provider = "{provider}"\nbase_url = "{url}/v1"\nmodel = "{NAME}"\nkey_variable = "ENGINE_KEY"\n'
        f"{SETTINGS}[request]\n{NOT_IN_THE_PROTOCOL.get(provider, '')}\n"
    )
