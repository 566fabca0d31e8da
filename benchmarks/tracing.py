"""This benchmark measures what tracing adds to confined commands on real projects.

Each command runs by turns in the same sandbox with a tracer and without, and a figure is the median of the differences.
`run` is the time until the command has ended. `all` also has the time to enter its changes in the journal.
"""

import asyncio
import itertools
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from _rig import report
from recording import git

from harness import Workspace
from harness.workspace.changes.records import Author
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.processes.confinement import Confinement
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.observer import Observer
from harness.workspace.recording.recorder import CommandRecorder
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox
from harness.workspace.sandbox.self_test import new_backend

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
NPM_CACHE = Path.home() / ".npm"


class Job(NamedTuple):
    command: str
    rounds: int
    reset: str = "true"
    """This command runs before each round, and is not timed."""


def pytest_run(project: Path) -> Job:
    for name in "harness", "orca_daemon", "clients/python", "tests":
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", project)
    tests = "tests/harness/kernel tests/harness/workspace/test_review.py tests/harness/workspace/test_diff.py"
    return Job(f"PYTHONPATH=.:clients/python {sys.executable} -m pytest -q {tests}", 5)


def npm_ci(project: Path) -> Job:
    """Installs the VS Code extension's dependencies from npm's cache, which `make vsix` has filled."""
    for name in "package.json", "package-lock.json":
        shutil.copy(ROOT / "vscode-extension" / name, project)
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    return Job(f"npm ci --offline --ignore-scripts --no-audit --cache {NPM_CACHE} --registry {registry}", 3)


def c_build(project: Path) -> Job:
    """Builds the C sources of LZ4, as a package on npm has them."""
    subprocess.run(
        "tar xzf $(npm pack -s lz4@0.6.5) --strip-components=3 package/deps/lz4", shell=True, cwd=project, check=True
    )
    objects = " ".join(str(each.relative_to(project).with_suffix(".o")) for each in project.glob("[lp]*/*.c"))
    (project / ".gitignore").write_text("*.o\n*.tgz\n")
    return Job(f"make -sB -j2 -f /dev/null CFLAGS='-O1 -Ilib' {objects}", 5)


def formatter(project: Path) -> Job:
    """Formats 2,000 files of Python's library and of the installed packages, with a style that changes nearly all."""
    sources = (each for key in ("stdlib", "purelib") for each in sorted(Path(sysconfig.get_path(key)).rglob("*.py")))
    usable = (each for each in sources if 500 < each.stat().st_size < 30_000 and "test" not in str(each).lower())
    for number, source in enumerate(itertools.islice(usable, 2000)):
        (folder := project / str(number // 40)).mkdir(exist_ok=True)
        shutil.copy(source, folder / f"m{number}.py")
    return Job(f"{BIN}/ruff format -qn --line-length 70 || true", 3, "git checkout -q .")


def one_file(count: int) -> Callable[[Path], Job]:
    def make(project: Path) -> Job:
        for number in range(count):
            if number % 100 == 0:
                (folder := project / str(number // 10_000) / str(number)).mkdir(parents=True)
            (folder / f"{number}.py").touch()
        return Job("echo x >> 0/0/0.py", 41)

    return make


async def measure(folder: Path, make: Callable[[Path], Job]) -> dict[str, float]:
    (project := folder / "project").mkdir()
    job, root, state = make(project), str(project), str(folder / "state")
    for arguments in ("init", "-q"), ("add", "-A"), ("commit", "-qm", "all"):
        git(project, *arguments)
    workspace = Workspace(root)
    observer, sandbox = (
        Observer(workspace.files, f"{state}/snapshots", state),
        ProjectSandbox(root, state, workspace.environment),
    )
    sandbox.check()
    walls = sandbox.walls("confined", Limits(lambda path: None, writable=[str(NPM_CACHE)]), {}, ())
    rounds = []
    with closing(new_backend(f"{state}/own", [root], workspace.environment)) as backend:
        for number, is_traced in itertools.product(range(job.rounds + 1), (False, True)):
            subprocess.run(job.reset, shell=True, cwd=project, check=True)
            writer = ChangeWriter(workspace.files, f"{state}/journal-{number}")
            call = RecordedCall(CommandRecorder("session", writer, observer), Author("p", "c", "command"), is_traced)
            walls.is_traced, output, began = is_traced, bytearray(), perf_counter()
            if is_traced:
                await observer.begin(call)
            confinement = Confinement("confined", tuple(backend.prefix(walls, root)), launcher=call.launcher)
            code = await workspace.processes.run(
                ["sh", "-c", job.command], root, output.extend, confinement=confinement
            )
            ended = perf_counter()
            assert code == 0, output.decode()
            if is_traced:
                await observer.end(call)
            rounds.append(((ended - began) * 1e3, (perf_counter() - began) * 1e3, len(call.changed)))
            await writer.journal.sync()
        await observer.close()
    pairs = list(zip(rounds[2::2], rounds[3::2], strict=True))
    return {
        "untracedMs": statistics.median(plain[0] for plain, _ in pairs),
        "addedToRunMs": statistics.median(traced[0] - plain[0] for plain, traced in pairs),
        "addedInAllMs": statistics.median(traced[1] - plain[0] for plain, traced in pairs),
        "files": pairs[-1][1][2],
    }


def figures() -> Iterator[tuple[str, float]]:
    jobs: dict[str, Callable[[Path], Job]]
    jobs = {"pytest": pytest_run, "npmCi": npm_ci, "cBuild": c_build, "formatter": formatter}
    jobs |= {f"oneFileOf{count}": one_file(count) for count in (5000, 500_000)}
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            yield from ((f"{name}.{key}", each) for key, each in asyncio.run(measure(Path(folder), jobs[name])).items())


if __name__ == "__main__":
    report(dict(figures()))
