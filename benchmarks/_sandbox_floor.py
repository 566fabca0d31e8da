"""This module times commands in our sandbox with no daemon around them: no policy, no tracing and no session."""

import statistics
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

from harness.environment import Environment
from harness.workspace.sandbox.bubblewrap import Bubblewrap
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox


def least_ms(command: str, count: int = 1, *, is_built_once: bool = False) -> float:
    """Returns the milliseconds that `count` confined commands take at once, as the median of five tries.

    With `is_built_once`, they enter mounts that are there already. Each still needs bubblewrap, to get a user namespace
    of its own and to lose its capabilities.
    """
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as store:
        environment, limits = Environment.of_process(), Limits(lambda path: None)
        sandbox = ProjectSandbox(root, store, environment)
        sandbox.check()
        backend = Bubblewrap(store, [root], environment)
        prefix = backend.prefix(sandbox.walls("confined", limits, {}, ()), root)
        pipe = subprocess.PIPE
        with subprocess.Popen([*prefix, "sh", "-c", "echo; read _"], stdin=pipe, stdout=pipe) as waiting:
            assert waiting.stdout and waiting.stdout.readline()
            if is_built_once:
                joining = [word for word in prefix[: prefix.index("--unshare-user")] if word != "--mount"]
                joining.insert(1, f"--mount=/proc/{_last_descendant(waiting.pid)}/ns/mnt")
                prefix = [*joining, "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/", "--chdir", root]
            times = [_ms([*prefix, "bash", "-c", command], count) for _ in range(5)]
        backend.close()
    return statistics.median(times)


def _last_descendant(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return _last_descendant(int(children[0])) if children else pid


def _ms(argv: list[str], count: int) -> float:
    began = perf_counter()
    for child in [subprocess.Popen(argv, stdout=subprocess.DEVNULL) for _ in range(count)]:
        assert child.wait() == 0
    return (perf_counter() - began) * 1e3
