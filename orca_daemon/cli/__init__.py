"""This package is the `orca-daemon` command. Each subcommand is a module here, which is imported only when it is
chosen.

`serve --shared`, `run` and `review` first offer their command line to the shared daemon, before anything slow is
imported.
"""

import os
import sys

from orca_daemon.joining import control
from orca_daemon.joining.hello import CannotShareError, Joined, join
from orca_daemon.joining.relay import relay


def main() -> None:
    arguments, why_private = sys.argv[1:], ""
    try:
        if arguments[:1] in (["run"], ["review"]):
            _print_run(join(arguments, may_start=arguments[0] == "run" and "--detach" in arguments))
        elif arguments[:1] == ["serve"] and "--shared" in arguments and {"-h", "--help"}.isdisjoint(arguments):
            os._exit(relay(join(arguments, may_start=True, address=_holder(arguments))))
    except CannotShareError as error:
        why_private = str(error)
    except KeyboardInterrupt:
        sys.exit(130)
    from orca_daemon.cli.dispatch import dispatch

    dispatch(arguments, why_private)


def _print_run(joined: Joined) -> None:
    from orca_daemon.cli.joined_run import show  # the daemon is at work already

    sys.exit(show(joined))


def _holder(arguments: list[str]) -> str | None:
    """Returns the address of the daemon that has the session open which `--session` names, if there is one."""
    named = (each.partition("=")[2] for each in arguments if each.startswith("--session="))
    holder = next(map(control.holder_of, named), None)
    return holder.address if holder else None
