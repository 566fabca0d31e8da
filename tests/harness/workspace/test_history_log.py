from harness.workspace.files.history import TextVersion
from harness.workspace.recording.history_log import HistoryLog

VERSIONS = [TextVersion("loaded", "one"), TextVersion("command", "one two", "one"), TextVersion("typed", "one two 3")]


def test_a_history_is_whole_again_after_a_write_has_failed_halfway(tmp_path):
    log = HistoryLog(str(file := tmp_path / "typing.jsonl"))
    log.add("a", VERSIONS[:1])
    stored = file.read_bytes()
    file.unlink(), file.mkdir()
    log.add("a", VERSIONS[1:2])
    assert not log.has("a")
    file.rmdir(), file.write_bytes(stored + b'\n[1, "a", "comm')
    log.add("a", VERSIONS)
    assert HistoryLog(str(file)).read() == {"a": VERSIONS}
