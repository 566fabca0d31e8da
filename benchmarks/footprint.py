"""The size of the first request, and the memory of a headless run that reads, edits, searches and runs a command."""

import json
import os
import subprocess
import sys

from _rig import report, rig

assert sys.platform != "win32", "Windows has no wait4"


def main() -> None:
    with rig() as model:
        (model.project / "a.py").write_text("x = 1\n" + "pass\n" * 500)
        model.batches = [
            [("read_file", {"path": "a.py"}), ("grep", {"pattern": "x ="})],
            [("edit_file", {"path": "a.py", "old_text": "1", "new_text": "2"}), ("shell", {"command": "seq 100000"})],
        ]
        argv = model.argv("run", "Go.", "--json")
        process = subprocess.Popen(argv, cwd=model.project, env=model.env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0 and (model.project / "a.py").read_text().startswith("x = 2")
        first = json.loads(model.bodies[0])
    overhead = sum(len(json.dumps(part, separators=(",", ":"))) for part in (first["messages"][:1], first["tools"]))
    report(
        {"promptAndToolsBytes": overhead, "peakMiB": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)}
    )


if __name__ == "__main__":
    main()
