import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

pytest.importorskip("gguf")
huggingface_hub = pytest.importorskip("huggingface_hub")

from harness.environment import Environment  # noqa: E402
from harness.kernel import Agent, ModelError  # noqa: E402
from harness.providers.local import LocalModel  # noqa: E402
from harness.providers.local.names import HubName  # noqa: E402
from harness.providers.local.progress import Progress, Stopped  # noqa: E402
from harness.providers.local.store import fetch  # noqa: E402
from support.daemon import eventually  # noqa: E402

NAME = HubName("owner/name")


class Hub:
    def __init__(self):
        self.files = {}
        self.asked = []
        self.on_download = lambda file: None

    def hold(self, folder):
        self.files = {file.name: file.read_bytes() for file in folder.iterdir()}

    def model_info(self, repo, timeout):
        self.asked.append(repo)
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in self.files])

    def hf_hub_download(self, repo, file, *, local_dir, tqdm_class):
        self.asked.append(file)
        with tqdm_class(total=len(self.files[file]), unit="B") as meter:
            self.on_download(file)
            meter.update(len(self.files[file]))
        (local_dir / file).parent.mkdir(parents=True, exist_ok=True)
        (local_dir / file).write_bytes(self.files[file])
        return str(local_dir / file)


@pytest.fixture
def hub(monkeypatch):
    made = Hub()
    monkeypatch.setattr(huggingface_hub, "HfApi", lambda **access: made)
    return made


def test_all_parts_are_fetched_once_and_again_if_one_is_lost(hub, tmp_path):
    hub.files = {"q/m-Q4_0-00001-of-00002.gguf": b"1", "q/m-Q4_0-00002-of-00002.gguf": b"2", "m-F16.gguf": b"3"}
    first = fetch(NAME, tmp_path, Progress())
    assert first.read_bytes() == b"1"
    assert fetch(NAME, tmp_path, Progress()) == first
    assert hub.asked == ["owner/name", *list(hub.files)[:2]]
    (second := first.with_name("m-Q4_0-00002-of-00002.gguf")).unlink()
    fetch(NAME, tmp_path, Progress())
    assert second.read_bytes() == b"2"


def test_an_interrupted_conversion_is_redone_and_leaves_only_the_model(hub, write_model, tmp_path):
    class Interrupted(Progress):
        def advance(self, count):
            self.stopped = self.steps[-1].title.startswith("Converting")
            super().advance(count)

    hub.hold(write_model()[0])
    with pytest.raises(Stopped):
        fetch(NAME, tmp_path, Interrupted())
    home = tmp_path / "owner--name"
    assert not list(home.glob("model*"))
    (home / "of-a-killed-process.incomplete").touch()
    assert fetch(NAME, tmp_path, Progress()).read_bytes().startswith(b"GGUF")
    assert {file.name for file in home.iterdir()} - {"lock"} == {"model.gguf", "ready"}


def test_two_at_once_share_one_download(hub, tmp_path):
    hub.files, release, waiting = {"m.gguf": b"1"}, threading.Event(), Progress()
    hub.on_download = lambda file: release.wait(30)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(fetch, NAME, tmp_path, Progress())
        eventually(lambda: hub.asked)
        second = pool.submit(fetch, NAME, tmp_path, waiting)
        assert eventually(lambda: waiting.steps)[0].title.startswith("Waiting")
        release.set()
    assert first.result() == second.result()
    assert hub.asked == ["owner/name", "m.gguf"]


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, write_model, tmp_path):
    hub.hold(write_model(model_type="bert")[0])
    with pytest.raises(ModelError, match=r"not bert.*-GGUF"):
        fetch(NAME, tmp_path, Progress())
    assert "model.safetensors" not in hub.asked


@pytest.mark.parametrize(("status", "advice"), [(404, "Check the name"), (None, "Check the network")])
def test_a_failed_download_says_what_to_do(hub, tmp_path, status, advice):
    def fail(file):
        error = OSError("no luck")
        error.response = SimpleNamespace(status_code=status)
        raise error

    hub.files, hub.on_download = {"m.gguf": b"1"}, fail
    with pytest.raises(ModelError, match=advice):
        fetch(NAME, tmp_path, Progress())


async def test_a_download_uses_the_token_and_the_address_of_the_client(tmp_path, monkeypatch):
    seen = []

    class Gated(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            self.send_error(403)

    monkeypatch.setattr("harness.providers.local.model._EXTRA", ())
    monkeypatch.setitem(sys.modules, "harness.providers.local.engine", SimpleNamespace(Engine=None))
    with HTTPServer(("127.0.0.1", 0), Gated) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"{address}/of-the-process")
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", f"{address}/of-the-process")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        client = Environment({"HF_ENDPOINT": f"{address}/", "HF_TOKEN": "hf_own"}, str(tmp_path), str(tmp_path))
        with pytest.raises(ModelError, match="HF_TOKEN"):
            await Agent(LocalModel("owner/name", folder=tmp_path, environment=client)).run("Hello")
        server.shutdown()
    assert ("/api/models/owner/name", "Bearer hf_own") in seen


def test_a_download_takes_the_proxy_of_the_client(tmp_path, monkeypatch):
    seen = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_error(404)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        variables = {"HF_ENDPOINT": "http://127.0.0.2:9", "ALL_PROXY": f"http://127.0.0.1:{proxy.server_port}"}
        with pytest.raises(ModelError, match="answered 404"):
            fetch(NAME, tmp_path, Progress(), Environment(variables, str(tmp_path), str(tmp_path)))
        proxy.shutdown()
    assert seen == ["http://127.0.0.2:9/api/models/owner/name"]
    assert huggingface_hub.constants.HF_HUB_DISABLE_XET
