import gc

import pytest
from hypothesis import settings

from support.daemon import Sandbox
from support.model_server import ModelServer

# The makers' packages bring a million objects, and by default much of a run goes to looking through them.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_local_servers(monkeypatch):
    monkeypatch.setenv("ORCA_DAEMON_LOCAL_SERVERS", "none")


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def sandbox(tmp_path, model):
    made = Sandbox(tmp_path, model)
    yield made
    made.close()
