"""This benchmark measures the time that long sessions take to resume, to list, and on each turn."""

import os
import shutil
import statistics
import subprocess
from collections.abc import Callable
from time import perf_counter

from _rig import Rig, report, rig

from harness.environment import Clock
from orca_daemon.storage.store import SessionStore

WIDE = "--context-window", "2000000"  # so that nothing is compacted, and every message is sent


def run(model: Rig, *flags: str) -> float:
    """Runs one prompt, and returns the milliseconds from the start of the process to its first request."""
    model.asked_at.clear()
    start = perf_counter()
    argv = model.argv("run", "Go.", "--json", "--max-turns", "2000", *flags)
    subprocess.run(argv, cwd=model.project, env=model.env, stdout=subprocess.DEVNULL, check=True)
    model.bodies.clear()
    return (model.asked_at[0] - start) * 1e3


def store_of(model: Rig) -> SessionStore:
    return SessionStore(model.home / "sessions", Clock())


def record(model: Rig, turns: int, *flags: str) -> str:
    """Records a session that reads one of 50 ten-line files in each turn, and returns the session's id."""
    model.batches = [[("read_file", {"path": f"{n % 50}.py"})] for n in range(turns)]
    run(model, *flags)
    return next(store_of(model).summaries()).id


def resuming(model: Rig, *flags: str) -> tuple[float, float]:
    path = store_of(model).log_path(record(model, 999, *flags))
    stored, pairs = path.read_bytes(), []
    for _ in range(21):
        path.write_bytes(stored)
        pairs.append((run(model, *flags), run(model, "--resume", path.stem, *flags)))
    return statistics.median(cold for cold, _ in pairs), statistics.median(resumed / cold for cold, resumed in pairs)


def turns(model: Rig) -> dict[str, float]:
    """Compares the time from one request to the next around turn 5 and around turn 500, with a model that answers at
    once. Each figure is the median over nine turns in each of five runs.
    """
    early, late = [], []
    for _ in range(5):
        record(model, 510, *WIDE)
        gaps = [(after - before) * 1e3 for before, after in zip(model.asked_at, model.asked_at[1:], strict=False)]
        early += gaps[1:10]
        late += gaps[496:505]
    fifth, last = statistics.median(early), statistics.median(late)
    return {"turn5Ms": fifth, "turn500Ms": last, "turnRatio": last / fifth}


def listing(model: Rig) -> dict[str, float]:
    store = store_of(model)
    shutil.rmtree(store.folder)
    source = store.log_path(record(model, 25))
    for number in range(999):
        shutil.copy(source, store.log_path(f"{number:016x}"))
    ids = [each.id for each in store.summaries()]
    listed, parsed = best(lambda: list(store.summaries())), best(lambda: [len(store.read(id).entries) for id in ids])
    return {"list1000Ms": listed, "parse1000Ms": parsed, "listRatio": listed / parsed}


def best(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = perf_counter()
        work()
        times.append((perf_counter() - start) * 1e3)
    return min(times)


def main() -> None:
    with rig() as model:
        os.environ["ORCA_DAEMON_HOME"] = str(model.home)
        for number in range(50):
            (model.project / f"{number}.py").write_text(
                "".join(f"value_{n} = compute({n}, 'text')\n" for n in range(10))
            )
        cold, ratio = resuming(model)
        figures = {"coldStartMs": cold, "resumeRatio": ratio, "resumeUncompactedRatio": resuming(model, *WIDE)[1]}
        report({**figures, **turns(model), **listing(model)})


if __name__ == "__main__":
    main()
