import gc
import signal

import pytest
from hypothesis import settings

from support.daemon import Sandbox
from support.model_server import ModelServer
from support.systems import IS_WINDOWS

# The providers' SDKs make a million objects. By default the garbage collector spends much of a run scanning them.
gc.set_threshold(100_000)

# A shell ignores Ctrl+C for a background job, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if IS_WINDOWS:
        config.pluginmanager.import_plugin("support.left_out")


def pytest_collection_finish():
    gc.freeze()  # the server collects garbage whenever it closes a session


@pytest.fixture(autouse=True)
def no_local_servers(monkeypatch):
    monkeypatch.setenv("ORCA_DAEMON_LOCAL_SERVERS", "none")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def sandbox_folder(tmp_path):
    return tmp_path


@pytest.fixture
def sandbox(sandbox_folder, model, request):
    made = Sandbox(sandbox_folder, model)
    made.has_own_processes = any(map(request.node.get_closest_marker, ("own_processes", "live", "editors")))
    yield made
    made.close()
