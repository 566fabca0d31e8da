from importlib import import_module

from promises.surface import CONTRACTS, PACKAGES, RELEASED, broken, facts, shown_names

KNOWN = set(RELEASED.read_text("utf-8").splitlines())


def test_nothing_that_was_released_has_gone_and_all_that_is_new_is_on_record():
    assert broken(KNOWN, current := facts()) == []
    assert sorted(current - KNOWN) == [], "Run tests/promises/surface.py. What it records must keep working for good."


def test_a_lost_name_and_a_new_requirement_are_breaks_and_an_addition_is_none(monkeypatch):
    from harness.kernel import Agent
    from orca_daemon.cli import parser

    async def run(self, text, *, parent=None, deadline, extra=None): ...

    monkeypatch.setattr(Agent, "run", run)
    monkeypatch.delitem(parser._SETTINGS, "max_turns")
    found = broken(KNOWN, facts())
    assert {"harness.kernel.Agent.run takes prompt at 0", "harness.kernel.Agent.run needs deadline"} < set(found)
    assert "orca-daemon:run takes --max-turns" in found and "extra" not in str(found)


def test_every_exported_name_is_shown_in_the_manual():
    exported = {name for package in PACKAGES if package != CONTRACTS for name in import_module(package).__all__}
    assert exported - shown_names() == set()
