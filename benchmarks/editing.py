"""This benchmark measures what a keystroke costs the daemon, and whether a large repository slows the start of a
session.

A keystroke is timed from the bytes of `didChange` and `orca/editor/state` to the end of their handling, in a session
that has read the file and has 100 changes pending in it.
"""

import asyncio
import json
import os
import random
import statistics
import tempfile
from pathlib import Path
from time import perf_counter

from _rig import Rig, report, rig

from harness.workspace.changes.records import Author
from orca_client import Client
from orca_client.rpc import refuse_request
from orca_daemon.common.launch import Launch
from orca_daemon.server.router import Router
from orca_daemon.wire.connection import Connection


async def keystrokes(folder: Path, lines: int, in_hunks: bool) -> list[float]:
    """Returns the microseconds that each of 2,000 keystrokes takes in a file of `lines` lines."""
    file, step = folder / f"{lines}-{in_hunks}.py", lines // 100
    file.write_text("".join(f"value_{n} = compute({n}, 'some text 😀')\n" for n in range(lines)), "utf-8")
    connection = Connection(lambda data: None, refuse_request, lambda method, params: router.take(method, params))
    router: Router = Router(connection, Launch.of_process({}), {"rootUri": folder.as_uri()}, lambda: None)
    session = router._host.new_session()
    rows = file.read_text("utf-8").split("\n")
    text = "\n".join(row.replace("compute", "changed") if n % step == 0 else row for n, row in enumerate(rows))
    await session.workspace.writer(session.id).write(str(file), "utf-8", lambda _: text, Author())
    session.reads.note(str(file), text, "utf-8")
    router.take("textDocument/didOpen", {"textDocument": {"uri": file.as_uri(), "version": 0, "text": text}})
    chance, times = random.Random(1), []
    for version in range(1, 2001):
        line = chance.randrange(100) * step + (0 if in_hunks else step // 2)
        place = {"line": line, "character": len(f"value_{line} = cha")}
        document = {"uri": file.as_uri(), "version": version}
        change = {"textDocument": document, "contentChanges": [{"range": {"start": place, "end": place}, "text": "x"}]}
        messages = ("textDocument/didChange", change), ("orca/editor/state", {**document, "dirty": True})
        bodies = [json.dumps({"method": method, "params": params}).encode() for method, params in messages]
        start = perf_counter()
        for body in bodies:
            connection.receive_frame(body)
        times.append((perf_counter() - start) * 1e6)
    changes = await session.changes.listed()
    assert [change.conflict for change in changes] == [in_hunks] * 100
    await router.close()
    return times


async def session_start(model: Rig, project: Path) -> float:
    """Returns the milliseconds from starting the daemon to the end of a first run, which reads a file."""
    model.batches = [[("read_file", {"path": "a.py"})]]
    start = perf_counter()
    async with Client(project, command=model.argv("serve"), env=model.env) as client:
        end = await (await client.new_session()).prompt("Go.")
        assert end["status"] == "completed"
        return (perf_counter() - start) * 1e3


async def figures(folder: Path) -> dict[str, float]:
    results = {}
    for name, in_hunks in (("keystroke", False), ("keystrokeInHunk", True)):
        small, large = await keystrokes(folder, 10_000, in_hunks), await keystrokes(folder, 100_000, in_hunks)
        results[f"{name}P50Us"] = statistics.median(small)
        results[f"{name}P99Us"] = statistics.quantiles(small, n=100)[98]
        results[f"{name}TenTimesRatio"] = statistics.median(large) / statistics.median(small)
    with rig() as model:
        big = folder / "big"
        for number in range(100_000):
            if number % 100 == 0:
                (package := big / f"package_{number}").mkdir(parents=True)
            (package / f"{number}.py").touch()
        for project in (model.project, big):
            (project / "a.py").write_text("x = 1\n")
        pairs = [[await session_start(model, project) for project in (model.project, big)] for _ in range(11)]
    empty, full = (statistics.median(times) for times in zip(*pairs, strict=True))
    return {**results, "startEmptyMs": empty, "start100kFilesMs": full, "startRatio": full / empty}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ORCA_DAEMON_HOME"] = os.path.join(scratch, "home")
        report(asyncio.run(figures(Path(scratch).resolve())))
