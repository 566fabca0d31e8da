"""This module runs llama.cpp's server inside this process, on a loopback port.

The binding holds the interpreter's lock while the server starts and while it stops, and nothing else in the process
runs meanwhile, not even a signal handler. Much of this module keeps those two moments short.
"""

import re
import secrets
from pathlib import Path

import httpx2
import xllamacpp

from harness.kernel import ModelError
from harness.providers.local.progress import Progress

_CPU_BATCH_TOKENS = 64
_FIRST_PART = re.compile(r"(.*)-00001(-of-(\d{5})\.gguf)")


class Engine:
    """An engine is a running llama.cpp server. The constructor blocks until the model is loaded, and raises
    `ModelError` if loading fails.
    """

    def __init__(self, path: Path, context_window: int, progress: Progress) -> None:
        self.key = secrets.token_urlsafe(32)
        _read_ahead(path, progress)
        try:
            self._server = xllamacpp.Server(_parameters(path, context_window, self.key))
        except RuntimeError as error:
            raise ModelError(
                f"llama.cpp cannot load {path}. If memory is short, lower context_window (now {context_window:,}) or "
                "pick a smaller model. Otherwise the file is damaged, or needs a newer xllamacpp.",
                code="engine",
            ) from error
        self.url = str(self._server.listening_address)
        # The server never goes past the window that the model was trained with.
        headers = {"Authorization": f"Bearer {self.key}"}
        properties = httpx2.get(f"{self.url}/props", headers=headers, trust_env=False, verify=False, timeout=60).json()
        self.context_window = int(properties["default_generation_settings"]["n_ctx"])

    def close(self) -> None:
        """Stops the server. Blocks until it has finished its current batch of tokens."""
        del self._server


def _parameters(path: Path, context_window: int, key: str) -> xllamacpp.CommonParams:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(path)
    parameters.n_ctx = context_window
    parameters.hostnames = ["127.0.0.1"]
    parameters.port = 0
    parameters.api_keys = [key]
    parameters.ui = parameters.endpoint_slots = False
    parameters.verbosity = -1
    parameters.warmup = False
    parameters.cache_ram_mib = 1024  # for the prompts of sessions that take turns; the default is 8 GiB
    kinds = xllamacpp.ggml_backend_dev_type
    gpus = kinds.GGML_BACKEND_DEVICE_TYPE_GPU, kinds.GGML_BACKEND_DEVICE_TYPE_IGPU
    if not any(device["type"] in gpus for device in xllamacpp.get_device_info()):
        # The engine stops only between batches, and a CPU takes many seconds over the default of 2,048 tokens.
        parameters.n_batch = parameters.n_ubatch = _CPU_BATCH_TOKENS
        parameters.fit_params = False  # a trial load, to share out the layers among GPUs
    return parameters


def _read_ahead(path: Path, progress: Progress) -> None:
    """Reads the weights into the operating system's cache before the server starts, so that the wait for the disk can
    be cancelled.
    """
    parts = [path]
    if match := _FIRST_PART.fullmatch(path.name):
        parts = [path.with_name(f"{match[1]}-{number + 1:05}{match[2]}") for number in range(int(match[3]))]
    buffer = bytearray(8 << 20)
    try:
        progress.begin("Loading the model", sum(part.stat().st_size for part in parts))
        for part in parts:
            with part.open("rb") as stream:
                if stream.read(4) != b"GGUF":
                    raise ModelError(f"{part} is not a GGUF file. Download it again.", code="engine")
                while count := stream.readinto(buffer):
                    progress.advance(count)
    except OSError as error:
        raise ModelError(f"Cannot read the model: {error}. Check model in the settings.", code="engine") from error
    progress.check()
