import time

import pytest

from support.daemon import eventually
from support.neovim import Neovim


class Reviewing(Neovim):
    """This adds ways to read the plugin's review."""

    def offer(self):
        """Waits until the offer to undo uncertain changes can be answered, and returns its text."""
        eventually(lambda: self.call("bufname") == "orca://offer")
        time.sleep(0.4)
        return "\n".join(self.lines())

    def rows(self):
        return [each["text"] for each in self.call("getqflist")]

    def hears(self, text):
        """Waits for a notice that holds `text`, and returns the notice."""
        return eventually(lambda: [each for each in self.notices() if text in each])[-1]


@pytest.fixture(params=["0.10", "0.12"])
def version(request):
    return request.param


@pytest.fixture
def nvim(version, sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    made = Reviewing(version, sandbox)
    try:
        yield made
        assert made.errors() == []
    finally:
        made.close()
