"""This module lists and downloads the files of a Hugging Face repository, and turns each failure into a
`ModelError`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import huggingface_hub

from harness.environment import Environment
from harness.kernel import ModelError
from harness.providers.local.progress import Progress, Stopped


class HubRepository:
    """This class reaches the repository `repo` with the token and at the address that `environment` names. The library
    would read those from this process, which in a shared daemon has no client's variables.
    """

    def __init__(self, repo: str, environment: Environment) -> None:
        self._repo = repo
        self._api = huggingface_hub.HfApi(
            endpoint=environment.get("HF_ENDPOINT").rstrip("/") or None,
            token=environment.get("HF_TOKEN").strip() or None,
        )

    def list_files(self) -> list[str]:
        with _explained(self._repo):
            return [file.rfilename for file in self._api.model_info(self._repo, timeout=30).siblings or ()]

    def download(self, file: str, folder: Path, progress: Progress) -> Path:
        """Downloads `file` into `folder`, unless it is already there, and returns its path. The file appears whole or
        not at all.
        """
        with _explained(self._repo):
            return Path(self._api.hf_hub_download(self._repo, file, local_dir=folder, tqdm_class=_meter(progress)))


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
