"""These tests play a tracer that is slow to get its turn, while somebody else writes the same file."""

import os
import sys
import threading

import pytest

from harness.tracer.log import LogReader

if sys.platform != "linux":
    pytest.skip("needs Linux", allow_module_level=True)

from harness.tracer.keeping import Keeper
from harness.tracer.system_calls import Operation
from harness.tracer.writes import Writes


@pytest.fixture
def file(tmp_path):
    (tmp_path / "project").mkdir()
    (made := tmp_path.resolve() / "project/a.txt").write_text("old\n")
    return made


def is_shared(file, effect, act):
    """Holds one call of a command on `file`, runs `act` in its place, and returns what the log then says."""
    writes, thread = Writes(str(file.parent), logs := str(file.parents[1])), threading.get_native_id()
    writes.before(1, thread, 0, Operation(effect, str(file)))
    act()
    writes.take_events(), writes.returned(thread)
    entries = LogReader(logs, writes.turn_log().number).entries()
    os.close(writes.events.descriptor)
    return [each[4] for each in entries if each[0] == "new"][-1]


def test_a_command_alone_is_certain(file):
    assert not is_shared(file, "chmod", lambda: file.chmod(0o600))
    assert not is_shared(file, "open", lambda: file.write_text("the agent's\n"))


def test_a_save_right_after_a_change_of_mode_is_not_the_commands(file):
    assert is_shared(file, "chmod", lambda: (file.chmod(0o600), file.write_text("mine\n")))


def test_a_save_just_before_the_new_content_is_read_is_not_the_commands(file, monkeypatch):
    read = Keeper.new_version
    monkeypatch.setattr(Keeper, "new_version", lambda *given: (file.write_text("mine\n"), read(*given))[1])
    assert is_shared(file, "open", lambda: file.write_text("the agent's\n"))
