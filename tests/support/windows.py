"""This module has an editor that is one window of the shared daemon."""

from support.daemon import eventually
from support.editor import Editor
from support.model_server import tool

WAIT = tool("shell", command="touch ../waiting; until [ -e ../go ]; do sleep 0.01; done")


class Window(Editor):
    def __init__(self, sandbox, *, showing=None, flags=(), **options):
        """Connects, and opens the session that the window `showing` shows, if one is given."""
        super().__init__(sandbox, flags=[*sandbox.flags, "--shared", *flags], **options)
        self.sandbox = sandbox
        if showing:
            self.session = showing.session_id()
            self.opened = self.orca("session/open")

    def begin_waiting(self, *steps):
        """Starts a run, and returns while its first command waits for `go_on`. The `steps` come after that."""
        running = self.begin(WAIT, *steps)
        eventually((self.sandbox.folder / "waiting").exists)
        return running

    def go_on(self):
        (self.sandbox.folder / "go").touch()

    def leave(self):
        self.process.stdin.close()
        self.process.wait(30)

    def state(self, session=None):
        return [each for each in self.got("orca/session/state") if each["sessionId"] == (session or self.session)][-1]

    def standing(self, session):
        listed = self.request("orca/session/list")["sessions"]
        return next((each["standing"] for each in listed if each["sessionId"] == session), None)

    def ending(self):
        """Waits for the event that ends the shown session's run, and returns it."""
        return eventually(lambda: [each for each in self.events() if each["type"] in ("result", "error")])[-1]
