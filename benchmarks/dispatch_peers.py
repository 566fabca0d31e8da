"""This benchmark takes the measurements of `dispatch.py` with the daemon's own extensions, on the newest Python, and
against pydantic-ai.
"""

import asyncio
import json
import os
import subprocess
from pathlib import Path

from _installs import ROOT, editors
from _rig import report, rig
from dispatch import compare

from orca_daemon.common.launch import Launch
from orca_daemon.host.host import Host
from orca_daemon.session.client import Client


async def with_extensions(rounds: int = 200) -> dict[str, float]:
    """Returns the dispatch figures with the daemon's extensions. Each call is checked by the policy, is written to the
    session's file twice, and makes two events.

    `logAloneRatio` is the floor. It includes only the two writes, which are needed to recognise a call that a crash has
    cut off.
    """
    with rig() as model:
        os.environ["ORCA_DAEMON_HOME"] = str(model.home)
        host = Host(Launch.of_process({"base_url": model.url, "model": "scripted", "mode": "auto"}), Client())
        session = host.new_session(str(model.project))
        session.recorder.begin("")
        try:
            figures = await compare(rounds, (await session._builder.build(session.events.emit)).extensions)
            floor = await compare(rounds, [session.recorder, session.recorder.starts])
            return figures | {"logAloneRatio": floor["ratio"]}
        finally:
            await host.close()


def under(python: Path, script: str) -> dict[str, float]:
    argv = python, ROOT / "benchmarks" / script, "--json"
    return dict(json.loads(subprocess.check_output(argv, env={**os.environ, "PYTHONPATH": str(ROOT)})))


def main() -> None:
    groups = {
        "extensions": asyncio.run(with_extensions()),
        "newest": under(
            editors.python_with("newest", [], editors.prefix("newest-python") / "bin/python"), "dispatch.py"
        ),
        "pydanticAi": under(editors.python_with("pydantic-ai", ["pydantic-ai-slim==2.82.0"]), "_pydantic_ai.py"),
    }
    report({f"{group}.{name}": value for group, figures in groups.items() for name, value in figures.items()})


if __name__ == "__main__":
    main()
