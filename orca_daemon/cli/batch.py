"""`orca-daemon batch` runs many tasks, each on its own copy of HEAD, and collects their patches."""

import argparse
import asyncio
import logging
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from harness.kernel import RunError
from harness.platform import system
from orca_daemon.cli.batch_report import BatchReport
from orca_daemon.common.errors import UsageError, require_extra
from orca_daemon.common.launch import Launch
from orca_daemon.fleet import packed_head
from orca_daemon.fleet.address import CA_VARIABLE
from orca_daemon.fleet.batch import BatchOptions, TaskBatch
from orca_daemon.fleet.listener import Listener, ListenOptions
from orca_daemon.fleet.results import Results
from orca_daemon.fleet.scratch import scratch_folder, sweep
from orca_daemon.fleet.tasks import read_tasks
from orca_daemon.fleet.worker_settings import worker_settings

MAX_JOBS = 1000

_JOBS, _START_SECONDS, _QUEUE_SECONDS = 4, 300, 86_400
_HOSTED = "e2b", "daytona"


def main(options: argparse.Namespace, launch: Launch) -> int:
    _check(options)
    logging.basicConfig(format="orca-daemon: %(message)s")
    sweep()
    with scratch_folder() as scratch:
        return asyncio.run(_run(options, scratch, launch))


def _check(options: argparse.Namespace) -> None:
    if options.launcher in ("ray", *_HOSTED):
        require_extra(options.launcher, options.launcher)
    if (options.jobs or 0) > MAX_JOBS:
        raise UsageError(f"--jobs can be at most {MAX_JOBS:,}.")
    if options.template and options.launcher != "command":
        raise UsageError("--command goes with --launcher command.")
    if options.launcher not in _HOSTED:
        if options.image:
            raise UsageError("--image goes with --launcher e2b or daytona.")
    elif not (options.image and options.url):
        raise UsageError(
            "Pass --image, which must hold orca-daemon and git, and --url, where workers reach this machine."
        )


async def _run(options: argparse.Namespace, scratch: Path, launch: Launch) -> int:
    tasks, plan, report = read_tasks(options.tasks), _plan(options), BatchReport(options.json, launch.environment)
    settings, warnings, problems = await worker_settings(
        launch, packed_head.take(scratch / "pack", launch.environment), options.timeout
    )
    if problems and options.launcher == "local":
        raise UsageError(" ".join(problems))
    for warning in (*warnings, *problems):  # other machines may have a key of their own
        report.say(warning)
    results = Results(options.out, tasks, options.tasks)
    batch, listener = TaskBatch(tasks, settings, plan, results, report.changed), Listener()
    listening = ListenOptions(options.listen, options.url, options.tls_cert, options.tls_key, options.insecure)
    launchers = import_module(f"orca_daemon.fleet.launchers.{options.launcher}")
    async with listener.open(listening), launchers.open_launcher(options.template or options.image) as launcher:
        report.begin(batch)
        running = asyncio.create_task(batch.run(listener, launcher))
        system.on_stop_signal(lambda: running.cancelling() or running.cancel())
        try:
            with suppress(asyncio.CancelledError):
                await running
        except OSError as error:
            raise RunError(f"Cannot write in {options.out}: {error.strerror}.", code="storage") from None
    report.end(batch, options.out)
    return 130 if running.cancelled() else int(any(each.status != "completed" for each in batch.records.values()))


def _plan(options: argparse.Namespace) -> BatchOptions:
    is_queued = options.launcher == "ray"
    try:
        authority = {CA_VARIABLE: options.tls_ca.read_text("utf-8-sig")} if options.tls_ca else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"--tls-ca: {error}") from None
    return BatchOptions(
        jobs=options.jobs or (MAX_JOBS if is_queued else _JOBS),
        start_timeout=options.start_timeout or (_QUEUE_SECONDS if is_queued else _START_SECONDS),
        max_tokens=options.max_tokens,
        worker_flags=["--insecure"] if options.insecure else [],
        worker_variables=authority,
    )
