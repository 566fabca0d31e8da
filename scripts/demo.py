"""`make demo`: a real model, through the real daemon, fixes a failing test in a copy of the example project."""

import argparse
import asyncio
import difflib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

from harness.providers.local import LocalModel
from orca_client import Client, DaemonError, terminal
from orca_client.printer import Printer, diff_colour, harmless, paint
from orca_daemon.config.providers import KEY_OWNERS

CHECKOUT = Path(__file__).resolve().parent.parent
EXAMPLE = CHECKOUT / "examples" / "calculator"
TEST_FILE = "test_calculator.py"
PROMPT = "Read the file `calculator.py` and fix the bug in the add function, so that its test passes."

_TEST_SECONDS = 30
# Once the small starter model goes wrong it does not recover, so more turns would not help.
_STARTER_LIMIT = "--max-turns", "5"
_NO_MODEL = {"config", "download", "engine", "not_found", "unsupported"}
# Through these, PROMPT and DIR would override the variables of any Makefile that the agent runs.
_MAKE_VARIABLES = {"MAKEFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "MFLAGS", "DEMO_PROMPT", "DEMO_DIR"}


class CannotStart(Exception):
    """The demo cannot start. The message says what the user has to put right."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", default="", help="your own task, which runs in your configured mode")
    parser.add_argument("--dir", default="", help="your own project, which is changed in place")
    options = parser.parse_args()
    try:
        return 0 if _demo(options.prompt, options.dir) else 1
    except (CannotStart, DaemonError) as error:
        print(harmless(str(error)), file=sys.stderr)
        return 2 if isinstance(error, CannotStart) else 1
    except KeyboardInterrupt:
        print("\nCancelled.", file=sys.stderr)
        return 130


def _demo(prompt: str, folder: str) -> bool:
    if folder:
        project = Path(os.path.expanduser(folder))
        if not prompt.strip():
            raise CannotStart("DIR needs a task too: make demo DIR=path/to/project PROMPT='Explain this project'")
        if not project.is_dir():
            raise CannotStart(f"DIR is not a folder: {project.absolute()}")
        return _ask(_client(project, _choose_model(project)), prompt, mode=None)
    flags = _choose_model(EXAMPLE)
    if prompt.strip():
        with _copy_of_example() as project:
            completed = _ask(_client(project, flags), prompt, mode=None)
            _show_diff(project)
        return completed
    with _copy_of_example() as project:
        return _fix_example(project, flags)


@contextmanager
def _copy_of_example() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="orca-demo-") as folder:
        shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        yield Path(folder)


def _fix_example(project: Path, flags: list[str]) -> bool:
    _heading(f"The tests of {EXAMPLE.relative_to(CHECKOUT)}, in a temporary copy")
    _run_tests(project)
    # The copy is ours to write in. Commands could reach beyond it, so they still need approval.
    # The starter needs none, and keeps to the task far more often when it is told that nobody is there to approve one.
    client = _client(project, [*flags, *_STARTER_LIMIT], may_ask=False) if flags else _client(project, [])
    _ask(client, PROMPT, mode="edit")
    _show_diff(project)
    if _files(project).get(TEST_FILE) != _files(EXAMPLE)[TEST_FILE]:
        _heading(f"Not fixed: the model changed {TEST_FILE}.")
        return False
    _heading("The tests again")
    passed = _run_tests(project)
    _heading("Fixed: the tests pass." if passed else "Not fixed: the tests still fail.")
    return passed


def _ask(client: Client, prompt: str, mode: str | None) -> bool:
    """Runs `prompt`, prints its events, and returns whether the run completed.

    If `mode` is None, the user's configured mode applies.
    """
    _heading(f"Prompt: {prompt}")
    return asyncio.run(_stream(client, prompt, mode))


async def _stream(client: Client, prompt: str, mode: str | None) -> bool:
    printer, completed = Printer(), False
    async with client:
        session = await client.new_session(mode=mode)
        async with aclosing(session.stream(prompt)) as events:
            async for event in events:
                printer.show(event)
                if event["type"] == "result":
                    completed = event["status"] == "completed"
                elif event["type"] == "error" and event["code"] in _NO_MODEL:
                    raise CannotStart("The model did not start, so the demo cannot go on.")
    return completed


def _choose_model(project: Path) -> list[str]:
    """Returns the flags that give the daemon a working model. There are none if the user has configured a model.

    Installs the local engine if it is needed. Raises `CannotStart` if the settings need fixing or the install fails.
    """
    flags = []
    provider, model, problems = asyncio.run(_status(project, []))
    if provider in KEY_OWNERS and not model:  # the defaults; a config that cannot be read has no provider
        _heading("Your settings name no model, so the demo uses the local starter model.")
        provider, flags = "local", ["--provider", "local"]
    if provider == "local":
        _install_engine()
        provider, model, problems = asyncio.run(_status(project, flags))
    if problems:
        raise CannotStart("\n".join(["The demo uses your settings, and they need fixing:", *problems]))
    if not flags:
        _heading(f"Using your configured model: {model or 'the starter'} ({provider}).")
    return flags


async def _status(project: Path, flags: list[str]) -> tuple[str | None, str | None, list[str]]:
    async with _client(project, flags) as client:
        status = await client.status()
    return status.get("provider"), status.get("model"), status["problems"]


def _client(project: Path, flags: list[str], *, may_ask: bool = True) -> Client:
    env = {name: value for name, value in os.environ.items() if name not in _MAKE_VARIABLES}
    return Client(project, flags=flags, env=env, approve=terminal.ask if may_ask and terminal.is_attended() else None)


def _install_engine() -> None:
    if not LocalModel.problems(None):
        return
    _heading("Installing the local engine, once...")
    command = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", ".[local]"]
    if subprocess.run(command, cwd=CHECKOUT).returncode:
        raise CannotStart("The local engine did not install. See pip's message above, or configure another provider.")


def _run_tests(project: Path) -> bool:
    """Runs the example's tests in `project`, prints the failures and the verdict, and returns whether they passed."""
    # -I keeps a file in the project from standing in for unittest; -B leaves no bytecode to outlive a quick edit.
    command = [sys.executable, "-I", "-B", "-m", "unittest", "discover", "--pattern", TEST_FILE]
    try:
        done = subprocess.run(
            command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        print(f"The tests did not end within {_TEST_SECONDS} s.", flush=True)
        return False
    lines = harmless(done.stderr.decode(errors="replace")).splitlines()
    print("\n".join(line for line in lines[1:] if line.strip("=-") and not line.startswith((" ", "Trace"))), flush=True)
    return done.returncode == 0 and lines[-1:] == ["OK"]


def _show_diff(project: Path) -> None:
    _heading("The diff")
    before, after = _files(EXAMPLE), _files(project)
    if before == after:
        print("No file was changed.", flush=True)
    for name in sorted(before.keys() | after.keys()):
        old, new = (files.get(name, b"").decode(errors="replace").splitlines() for files in (before, after))
        for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm=""):
            print(paint(harmless(line), diff_colour(line), sys.stdout), flush=True)


def _files(folder: Path) -> dict[str, bytes]:
    paths = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _heading(text: str) -> None:
    print(paint(f"\n{harmless(text)}", "1;36", sys.stdout), flush=True)


if __name__ == "__main__":
    sys.exit(main())
