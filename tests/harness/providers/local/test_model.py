import asyncio
import os
import subprocess
import sys
import threading
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from harness.environment import Environment
from harness.kernel import Agent, ModelError, NoticeEvent, Request
from harness.providers.local import LocalModel
from harness.providers.local import model as module
from support.model_server import ModelServer

REQUEST = Request("Be brief.", [])


@pytest.fixture
def rig(monkeypatch, model, tmp_path):
    """Puts the scripted server in the place of the engine. Loading the model lasts until the fixture's `release` event
    is set.
    """
    rig = SimpleNamespace(started=[], closed=0, release=threading.Event(), failure=None)

    class Engine:
        url, key, context_window = model.url.removesuffix("/v1"), "secret", 8192

        def __init__(self, path, context_window, progress):
            rig.started.append(progress)
            progress.begin("Loading")
            while not rig.release.wait(0.01):
                progress.check()
            if rig.failure:
                raise rig.failure

        def close(self):
            rig.closed += 1

    monkeypatch.setattr(module, "_EXTRA", ())
    monkeypatch.setitem(sys.modules, "harness.providers.local.engine", SimpleNamespace(Engine=Engine))
    monkeypatch.setitem(sys.modules, "harness.providers.local.store", SimpleNamespace(fetch=lambda *_: tmp_path))
    return rig


@pytest.fixture
async def local(rig, tmp_path):
    made = LocalModel(None, folder=tmp_path, options={"temperature": 0.5})
    yield made
    await made.aclose()


async def collect(local):
    return [item async for item in local.stream(REQUEST)]


async def loading(local):
    """Starts a request, and returns its stream once the request is waiting for the model to load."""
    stream = local.stream(REQUEST)
    while (await anext(stream)).message != "Loading...":
        pass
    return stream


def test_importing_and_asking_for_problems_loads_nothing_heavy():
    code = (
        "import sys; from harness.providers.local import LocalModel; LocalModel.problems(None); LocalModel(None);"
        "print(*{'xllamacpp', 'numpy', 'gguf', 'huggingface_hub'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_problems(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "_EXTRA", ())
    (file := tmp_path / "here.gguf").touch()
    assert [LocalModel.problems(name) for name in (None, "owner/name", str(file))] == [[], [], []]
    assert str(tmp_path / "gone.gguf") in LocalModel.problems(str(tmp_path / "gone.gguf"))[0]
    assert "not a local model" in LocalModel.problems("gpt-5")[0]


async def test_a_missing_extra_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "_EXTRA", ("a_module_that_is_not_installed",))
    with pytest.raises(ModelError, match=r"pip install '\.\[local\]'"):
        await collect(LocalModel(None, folder=tmp_path))


async def test_requests_side_by_side_share_one_load_and_one_warning(local, rig):
    assert await local.window_tokens() == 16_384
    rig.release.set()
    replies = [*await asyncio.gather(collect(local), collect(local)), await collect(local)]
    assert [items[-1].text for items in replies] == ["Finished."] * 3
    assert sum("tiny" in item.message for items in replies for item in items if isinstance(item, NoticeEvent)) == 1
    assert (len(rig.started), await local.window_tokens()) == (1, 8192)
    await local.aclose()
    assert rig.closed == 1


async def test_the_starter_has_defaults_that_the_user_overrides(local, rig, model):
    rig.release.set()
    await Agent(local).run("Hello")
    assert (model.requests[0]["temperature"], model.requests[0]["stop"]) == (0.5, ["</tool_call>"])
    assert model.headers[0]["Authorization"] == "Bearer secret"


async def test_another_model_has_no_defaults_and_no_warning(rig, model, tmp_path):
    rig.release.set()
    items = await collect(local := LocalModel("owner/name", folder=tmp_path))
    await local.aclose()
    assert [item.message for item in items if isinstance(item, NoticeEvent)] == ["Loading..."]
    assert not {"temperature", "stop"} & model.requests[0].keys()


@pytest.mark.parametrize("name", ["work.gguf", "~/home.gguf"])
async def test_a_model_file_is_found_from_the_folders_of_the_client(rig, model, tmp_path, name):
    for folder in "work", "home":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{folder}.gguf").touch()
    rig.release.set()
    local = LocalModel(name, environment=Environment({}, str(tmp_path / "home"), str(tmp_path / "work")))
    async with aclosing(local):
        assert (await collect(local))[-1].text and model.requests


async def test_the_engine_is_not_reached_through_a_proxy(local, rig, model, monkeypatch):
    rig.release.set()
    with ModelServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "example.com")
        await collect(local)
    assert (len(proxy.requests), len(model.requests)) == (0, 1)
    assert os.environ["no_proxy"] == "example.com"


async def test_the_load_stops_with_the_last_request_and_can_start_again(local, rig):
    first, second = await loading(local), await loading(local)
    await first.aclose()
    assert not rig.started[0].stopped
    await second.aclose()
    assert rig.started[0].stopped
    again = await loading(local)
    assert len(rig.started) == 2
    rig.release.set()
    assert [item async for item in again][-1].text == "Finished."


async def test_a_failed_load_is_a_model_error_and_is_tried_again(local, rig):
    rig.release.set()
    rig.failure = MemoryError("no room")
    with pytest.raises(ModelError, match="no room"):
        await collect(local)
    rig.failure = None
    assert (await collect(local))[-1].text == "Finished."


@pytest.mark.parametrize(("content", "reason"), [(b"<html>", "not a GGUF file"), (b"GGUF and junk", "cannot load")])
async def test_the_real_engine_refuses_a_bad_file_without_logging(tmp_path, capfd, content, reason):
    pytest.importorskip("xllamacpp")
    (file := tmp_path / "bad.gguf").write_bytes(content)
    with pytest.raises(ModelError, match=reason):
        await collect(LocalModel(str(file)))
    assert capfd.readouterr() == ("", "")


async def test_another_effort_runs_on_the_same_engine(local, rig, model):
    rig.release.set()
    before_loading = local.with_effort("low")
    for each in local, before_loading, local.with_effort("high"):
        await collect(each)
    await before_loading.aclose()
    assert len(rig.started) == 1 and [each.get("reasoning_effort") for each in model.requests] == [None, "low", "high"]
