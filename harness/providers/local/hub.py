"""This module lists and downloads the files of a Hugging Face repository, and turns each failure into a
`ModelError`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, Self

import httpx2
import huggingface_hub
from huggingface_hub import constants

from harness import network
from harness.environment import Environment
from harness.kernel import ModelError
from harness.providers.local.progress import Progress, Stopped

_caller: ContextVar[Environment | None] = ContextVar("caller", default=None)


class HubRepository:
    """This class reaches `repo` with the token, address, proxy and certificates that `environment` names.
    The library would read those from this process, which in a shared daemon has no client's variables.
    """

    def __init__(self, repo: str, environment: Environment) -> None:
        self._repo = repo
        self._environment = environment
        _route_requests()
        if network.named_bundle(environment) or network.proxy_for("https", "huggingface.co", environment):
            constants.HF_HUB_DISABLE_XET = True  # that downloader follows only the variables of this process
        self._api = huggingface_hub.HfApi(
            endpoint=environment.get("HF_ENDPOINT").rstrip("/") or None,
            token=environment.get("HF_TOKEN").strip() or None,
        )

    def list_files(self) -> list[str]:
        with _routed_for(self._environment), _explained(self._repo):
            return [file.rfilename for file in self._api.model_info(self._repo, timeout=30).siblings or ()]

    def download(self, file: str, folder: Path, progress: Progress) -> Path:
        """Downloads `file` into `folder`, unless it is already there, and returns its path. The file appears whole or
        not at all.
        """
        with _routed_for(self._environment), _explained(self._repo):
            return Path(self._api.hf_hub_download(self._repo, file, local_dir=folder, tqdm_class=_meter(progress)))


class _CallersTransport(httpx2.BaseTransport):
    """This transport sends each request as its caller's environment says, since the library has one client for all."""

    def __init__(self) -> None:
        self._transports: dict[tuple[str | None, str | None], httpx2.HTTPTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        environment, url = _caller.get() or Environment.of_process(), request.url
        proxy = network.proxy_for(url.scheme, url.netloc.decode(), environment)
        if (route := (proxy, network.named_bundle(environment))) not in self._transports:
            self._transports[route] = httpx2.HTTPTransport(verify=network.tls_context(environment), proxy=proxy)
        return self._transports[route].handle_request(request)


@cache
def _route_requests() -> None:
    huggingface_hub.set_client_factory(
        lambda: httpx2.Client(transport=_CallersTransport(), follow_redirects=True, timeout=None, trust_env=False)
    )


@contextmanager
def _routed_for(environment: Environment) -> Iterator[None]:
    before = _caller.set(environment)
    try:
        yield
    finally:
        _caller.reset(before)


def _meter(progress: Progress) -> Any:
    """Returns a tqdm-like class that reports to `progress`. The client has no other hook into a running download."""

    class Meter:
        def __init__(self, *, total: int | None = None, initial: int = 0, **style: object) -> None:
            self.total = progress.steps[-1].total = total or 0
            self.n = progress.steps[-1].done = initial

        def __enter__(self) -> Self:
            return self

        def __exit__(self, *exception: object) -> None:
            return None

        def update(self, count: int = 1) -> None:
            self.n += count
            progress.advance(count)

        def update_transfer(self, count: int) -> None:
            """Checks whether the download has been stopped, and counts nothing.

            Without this method, the Hugging Face client makes a second meter and counts each byte twice.
            """
            progress.check()

        def __getattr__(self, name: str) -> object:
            """Returns a function that does nothing for every other tqdm method, since those methods only draw the
            bar.
            """
            return lambda *arguments, **options: None

    return Meter


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except Stopped:
        raise
    except Exception as error:  # the client lets through the errors of several transports, with no common base
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise ModelError(
                f"Hugging Face answered {status} for {repo}. Check the name. If the model is private or gated, get "
                "access on its page and set HF_TOKEN.",
                code="not_found",
            ) from error
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelError(
            f"Cannot download {repo}: {reason}. Check the network and the free disk space, then try again; or set "
            "model to a .gguf file that you have.",
            code="download",
        ) from error
