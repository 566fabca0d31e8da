"""These tests cover our own standard streams, to which Windows gives a code page when they are redirected."""


def test_a_run_reads_and_prints_any_character(sandbox):
    sandbox.model.play("Done ✓")
    done = sandbox.command("run", "Check ✓", *sandbox.flags, input="Piped ✓")
    assert done.stdout == "Done ✓\n" and "Check ✓" in sandbox.model.sent() and "Piped ✓" in sandbox.model.sent()
    assert "Check ✓" in sandbox.command("sessions").stdout


def test_a_mistake_is_printed_with_any_character(sandbox):
    assert "'✓'" in sandbox.command("stop", "✓").stderr
    assert "✓" in sandbox.command("stop", "one", "✓").stderr
