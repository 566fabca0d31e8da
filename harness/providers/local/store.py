"""This module keeps a GGUF copy of each Hugging Face model that has been asked for."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from harness import atomic
from harness.environment import Environment
from harness.kernel import ModelError
from harness.providers.local.convert import convert
from harness.providers.local.hub import HubRepository
from harness.providers.local.names import HubName, choose_gguf
from harness.providers.local.progress import Progress
from harness.providers.local.recipe import DESCRIPTION_FILES, GgufMetadata, Unsupported

_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")


def fetch(name: HubName, folder: Path, progress: Progress, environment: Environment | None = None) -> Path:
    """Returns the model's GGUF file, or its first part, and downloads the model on the first call. Raises `ModelError`
    if the model cannot be fetched.
    """
    home = folder / "--".join([*name.repo.split("/"), *([name.quant] if name.quant else [])])
    try:
        if ready := _ready(home):
            return ready
        home.mkdir(parents=True, exist_ok=True)
        with _locked(home, f"Waiting for another download of {name}", progress):
            hub = HubRepository(name.repo, environment or Environment.of_process())
            return _ready(home) or _fill(hub, name, home, progress)
    except OSError as error:
        message = f"Cannot keep {name} in {home}: {error}. Check the folder's permissions and free space."
        raise ModelError(message, code="download") from error


def _ready(home: Path) -> Path | None:
    """Returns the model's first file if the model was fetched completely, and otherwise None. The file `ready`, which
    lists the model's files, is written last.
    """
    with suppress(FileNotFoundError):
        files = [home / line for line in (home / "ready").read_text("utf-8").splitlines()]
        if files and all(file.is_file() for file in files):
            return files[0]
    return None


@contextmanager
def _locked(home: Path, waiting: str, progress: Progress) -> Iterator[None]:
    lock = FileLock(home / "lock")
    if not _acquire(lock):
        progress.begin(waiting)
        while not _acquire(lock):
            progress.check()
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(timeout=0.1)
    return lock.is_locked


def _fill(hub: HubRepository, name: HubName, home: Path, progress: Progress) -> Path:
    for leftover in home.rglob("*.incomplete"):  # left by a killed process; the client never reuses them
        leftover.unlink()
    progress.begin(f"Fetching {name} from Hugging Face, once, into {home}")
    files = hub.list_files()
    if parts := choose_gguf(name, files):
        _download(hub, parts, home, progress)
    else:
        parts = [_converted(hub, name, files, home, progress).name]
    atomic.write(home / "ready", "\n".join(parts).encode(), 0o666)
    shutil.rmtree(home / "source", ignore_errors=True)
    return home / parts[0]


def _converted(hub: HubRepository, name: HubName, files: list[str], home: Path, progress: Progress) -> Path:
    source, draft = home / "source", home / "model.incomplete"
    try:
        if name.quant not in (None, "Q8_0"):
            raise Unsupported(f"it converts to Q8_0 only, not {name.quant}")
        if not (weights := sorted(filter(_WEIGHTS.fullmatch, files))):
            raise Unsupported("there are no safetensors weights")
        for file in DESCRIPTION_FILES:
            if file in files:
                hub.download(file, source, progress)
        recipe = GgufMetadata.read(source)  # before the weights, so that a refusal costs no large download
        convert(recipe, _download(hub, weights, source, progress), draft, progress)
        return draft.replace(home / "model.gguf")
    except Unsupported as error:
        shutil.rmtree(source, ignore_errors=True)
        raise ModelError(
            f"{name.repo} has no GGUF files, and the built-in converter cannot make one: {error}. Name a repository "
            "that has them; such names usually end in -GGUF.",
            code="unsupported",
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _download(hub: HubRepository, files: list[str], folder: Path, progress: Progress) -> list[Path]:
    paths = []
    for file in files:
        progress.begin(f"Downloading {file}")
        paths.append(hub.download(file, folder, progress))
    return paths
