"""This benchmark puts scripted tasks through `orca-daemon batch`. It checks that no task is lost or run twice, and
measures what the runner and a worker cost.

The runner's own CPU time and the workers' memory are read from /proc, so the benchmark needs Linux.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from _rig import Batch, Rig, report, rig

assert sys.platform == "linux"


def script(body: bytes) -> Batch:
    messages = json.loads(body)["messages"]
    steps: list[Batch] = [
        [("read_file", {"path": "a.py"})],
        [("edit_file", {"path": "a.py", "old_text": "1", "new_text": messages[1]["content"]})],
        [("shell", {"command": "seq 100000"})],
        [],
    ]
    return steps[sum(each["role"] == "assistant" for each in messages)]


def measure(model: Rig, count: int) -> dict[str, float]:
    tasks, out = model.project.with_name("tasks.jsonl"), model.project.with_name(f"out{count}")
    check = "grep VmHWM /proc/$PPID/status"
    tasks.write_text("".join(json.dumps({"id": n, "prompt": f"n{n}", "check": check}) + "\n" for n in range(count)))
    model.bodies.clear()
    argv, start = model.argv("batch", str(tasks), "--out", str(out)), time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, cwd=model.project, env=model.env, stdout=quiet, stderr=quiet) as runner:
        while not (out / "0.jsonl").exists() and runner.poll() is None:
            time.sleep(0.005)
        at_start = cpu_seconds(runner.pid)
        os.waitid(os.P_PID, runner.pid, os.WEXITED | os.WNOWAIT)
        used = cpu_seconds(runner.pid) - at_start
    records = json.loads((out / "summary.json").read_bytes())["tasks"]
    assert runner.returncode == 0 and len(model.bodies) == 4 * count and len(records) == count
    assert all(f"\n+x = n{n}\n" in (out / f"{n}.patch").read_text() for n in range(count))
    return {
        f"runnerCpuMsPerTask{count}": used / count * 1000,
        f"wallMsPerTask{count}": (time.perf_counter() - start) / count * 1000,
        f"workerPeakMiB{count}": max(int(each["checkOutput"].split()[1]) for each in records) / 1024,
    }


def cpu_seconds(pid: int) -> float:
    """Returns the CPU time that a process has used, without the time of its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    with rig() as model:
        model.script = script
        (model.project / "a.py").write_text("x = 1\n" + "pass\n" * 500)
        for words in ("init -q", "add -A", "-c user.name=b -c user.email=b@example.invalid commit -qm Start"):
            subprocess.run(["git", *words.split()], cwd=model.project, env=model.env, check=True)
        figures = measure(model, 20) | measure(model, 200)
    report(figures | {"ratio": figures["runnerCpuMsPerTask200"] / figures["runnerCpuMsPerTask20"]})


if __name__ == "__main__":
    main()
