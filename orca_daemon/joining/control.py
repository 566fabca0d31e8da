"""This module asks the shared daemons of every version what they are doing, and stops them."""

from orca_daemon.joining import addresses
from orca_daemon.joining.hello import greet


class RunningDaemon:
    def __init__(self, address: str, answer: dict[str, object]) -> None:
        self.address = address
        self.version = str(answer["version"])
        self.process_id = str(answer["processId"])
        sessions = answer["sessions"]
        self.sessions: dict[str, dict[str, object]] = sessions if isinstance(sessions, dict) else {}
        """This says of each open session whether it `isRunning`, and whether it `isServing` with a process."""

    def stop(self, session_id: str | None = None) -> None:
        """Ends the daemon, or only the run and the processes of one session. Returns when they have ended."""
        if joined := greet(self.address, {"kind": "stop", "sessionId": session_id}):
            with joined.reader:
                joined.reader.read()


def running() -> list[RunningDaemon]:
    found = []
    try:
        for address in addresses.of_all_builds():
            if joined := greet(address, {"kind": "status"}):
                joined.link.close()
                found.append(RunningDaemon(address, joined.answer))
    except OSError:  # without the shared folder, none can be running
        pass
    return found


def holder_of(session_id: str) -> RunningDaemon | None:
    return next((each for each in running() if session_id in each.sessions), None)
